"""Sums and products of brackets as one distinction of cases, which is how a clip is written.

The cases come from the brackets' truth table, so they are equal to the formula by construction.
"""

import itertools
from typing import Any

import sympy as sp
from sympy import Expr, S

from derive.calculus.rewriting import factored, rebuild
from derive.core import nodes
from derive.printing.ordered import counts_positions

_MOST_TESTS, _MOST_CASES = 5, 4


def as_cases(expr: Expr) -> Expr:
    if len(_brackets(expr)) < 2:
        return rebuild(expr, as_cases) if nodes.is_linear(expr) or _is_arithmetic(expr) else expr
    gated, others = sp.sift(expr.args, lambda arg: bool(_brackets(arg)), binary=True)
    if expr.is_Add and others:
        return sp.Add(*others, as_cases(sp.Add(*gated)))
    if len(gated) == 1 and gated[0].is_Add and not all(map(_brackets, gated[0].args)):
        return as_cases(sp.Add(*(sp.Mul(*others, term) for term in gated[0].args)))
    return _tabulated(expr)


def _is_arithmetic(expr: Expr) -> bool:
    return bool(expr.is_Add or expr.is_Mul)


def _brackets(expr: Expr) -> list[Expr]:
    """The distinctions among its terms and factors. Those of the ends of an axis stay apart."""
    if isinstance(expr, sp.Piecewise) and not counts_positions(expr.args[0].cond):
        return [expr, *(inner for pair in expr.args for inner in _brackets(pair.expr))]
    return [x for arg in expr.args for x in _brackets(arg)] if _is_arithmetic(expr) else []


def _tabulated(expr: Expr) -> Expr:
    tests: dict[Any, sp.Symbol] = {}

    def letter(test: Any) -> Any:
        """One letter for a comparison and its opposite."""
        is_weak = test.rel_op in ("<=", ">=", "!=")
        strict = (test.negated if is_weak else test).canonical
        symbol = tests.setdefault(strict, sp.Symbol(f"t{len(tests)}"))
        return ~symbol if is_weak else symbol

    def logic(test: Any) -> Any:
        test = _without_extremes(test) if test.is_Relational else test
        if test.is_Relational:
            return letter(test)
        return test.func(*map(logic, test.args)) if test.args else test

    conditions = {pair.cond: logic(pair.cond) for x in _brackets(expr) for pair in x.args}
    if len(tests) > _MOST_TESTS:
        return expr

    def value(part: Expr, truth: dict[sp.Symbol, Any]) -> Expr:
        if isinstance(part, sp.Piecewise) and _brackets(part):
            met = (x for x, test in part.args if conditions[test].xreplace(truth) == sp.true)
            return value(next(met, S.NaN), truth)
        return rebuild(part, lambda arg: value(arg, truth)) if _is_arithmetic(part) else part

    letters, rows = list(tests.values()), dict[Expr, list[Any]]()
    for bits in itertools.product((1, 0), repeat=len(letters)):
        truth = {x: sp.true if bit else sp.false for x, bit in zip(letters, bits, strict=True)}
        rows.setdefault(value(expr, truth), []).append(list(bits))
    if len(rows) > _MOST_CASES or S.NaN in rows:
        return expr
    *first, last = sorted(rows, key=lambda form: (form == 0, len(rows[form])))
    back = {x: test for test, x in tests.items()} | {~x: test.negated for test, x in tests.items()}
    cases = [(factored(form), sp.SOPform(letters, rows[form]).xreplace(back)) for form in first]
    return sp.Piecewise(*cases, (last, True), evaluate=False)


def _without_extremes(test: Any) -> Any:
    """max(a, b) < c as a < c and b < c."""
    gap = test.lhs - test.rhs
    for term in sp.Add.make_args(gap) if test.rel_op not in ("==", "!=") else ():
        weight, extreme = term.as_coeff_Mul()
        if isinstance(extreme, sp.Max | sp.Min):
            parts = (test.func(gap - term + weight * arg, 0) for arg in extreme.args)
            is_any = (isinstance(extreme, sp.Max) == bool(weight > 0)) == (">" in test.rel_op)
            return (sp.Or if is_any else sp.And)(*parts)
    return test
