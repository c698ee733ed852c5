"""A formula as a sum of constants times functions of one variable, and such a sum put together."""

import itertools
import sys
from collections.abc import Callable
from functools import lru_cache

import sympy as sp
from sympy import Expr, S

from derive.calculus.rewriting import factored
from derive.calculus.work import Stuck
from derive.core.chance import StandIn
from derive.core.nodes import Node
from derive.core.symbols import assumptions_of
from derive.core.variable import Var
from derive.distributions import Law

Terms = dict[Expr, Expr]  # the weight of each function

MOST_TERMS = 2000
KINKED = (sp.Piecewise, sp.Abs, sp.sign, sp.Heaviside, sp.Max, sp.Min)
JUMPS = (sp.Piecewise, sp.sign, sp.Heaviside, sp.floor, sp.ceiling)
_LONGEST = 400  # operations in a formula that is still worth factoring


def is_power(expr: Expr) -> bool:
    """Whether it is a product of copies of its base."""
    return bool(expr.is_Pow and expr.exp.is_Integer and expr.exp > 0)


def terms_in(expr: Expr, x: Expr) -> Terms:
    """What is constant is never multiplied out, so (a - b + x)**2 keeps its (a - b)**2."""
    if not expr.has(x):
        return {S.One: expr} if expr != 0 else {}
    if expr.is_Add:
        return _added([pair for arg in expr.args for pair in terms_in(arg, x).items()])
    if not (expr.is_Mul or (is_power(expr) and expr.base.is_Add)):
        return {expr: S.One}
    found: Terms = {S.One: S.One}
    for factor in expr.args if expr.is_Mul else [expr.base] * int(expr.exp):
        pairs = itertools.product(found.items(), terms_in(factor, x).items())
        found = _added([(f * g, a * b) for (f, a), (g, b) in pairs])
    return found


def _added(pairs: list[tuple[Expr, Expr]]) -> Terms:
    if len(pairs) > MOST_TERMS:
        raise Stuck(f"an expectation has more than {MOST_TERMS} terms")
    total: Terms = {}
    for function, weight in pairs:
        total[function] = total.get(function, S.Zero) + weight
    return {function: weight for function, weight in total.items() if weight != 0}


def tidied(expr: Expr) -> Expr:
    """The shortest of a few forms that differ by the laws of arithmetic alone."""
    forms = [_merged(expr)]
    if sp.count_ops(expr) <= _LONGEST:
        opened = sp.Add(*map(_merged, sp.Add.make_args(_outside(expr, _multiplied_out))))
        forms += [opened, _outside(opened, sp.factor)]
    return min((*forms, *map(factored, forms)), key=sp.count_ops)


def _multiplied_out(expr: Expr) -> Expr:
    """Divisors stay as they are."""
    held = {p: sp.Dummy() ** -p.exp for p in sp.ordered(expr.atoms(sp.Pow)) if p.exp.is_negative}
    back = {new.as_base_exp()[0]: 1 / old.base for old, new in held.items()}
    return sp.expand(expr.xreplace(held), power_exp=False).xreplace(back)


def _outside(expr: Expr, change: Callable[[Expr], Expr]) -> Expr:
    """Changes the arithmetic, and nothing inside a call, a root or a node."""
    calls = expr.atoms(sp.Function, Node, sp.Max, sp.Min, sp.Integral)
    calls |= {power for power in expr.atoms(sp.Pow) if not power.exp.is_Integer}
    marks = {call: sp.Dummy() for call in sp.ordered(calls)}
    return change(expr.xreplace(marks)).xreplace({mark: call for call, mark in marks.items()})


def _merged(expr: Expr) -> Expr:
    """With one exponential in each product."""
    if not (expr.is_Add or expr.is_Mul):
        return expr
    parts = [_merged(arg) for arg in expr.args]
    powers, others = sp.sift(parts, lambda part: isinstance(part, sp.exp), binary=True)
    if expr.is_Add or len(powers) < 2:
        return expr.func(*parts)
    return sp.Mul(*others, sp.exp(tidied(sp.Add(*(power.args[0] for power in powers)))))


def standardised(law: Law, *beside: Expr) -> tuple[Var, Expr, Law]:
    """A variable with the law's standard form, the law's own variable in it, and that form."""
    standard = law.standardised(sp.Dummy())[1]
    symbols = sp.Tuple(law, *beside).atoms(Var)
    taken = {text for x in symbols if not x.is_local for text in (x.name, x.tex[:1])}
    letters = "nmj" if law.is_discrete else "zuvw"
    z = _variable(next((letter for letter in letters if letter not in taken), "xi"), standard, None)
    return z, law.standardised(z)[0], standard


def stand_in(entry: Expr, law: Law) -> Var:
    """A scalar for an expectation to bind, in place of a random variable or one of its entries."""
    name = entry if isinstance(entry, Var) else entry.args[0]
    return _variable(name.name, law, entry)


@lru_cache(maxsize=1024)
def _variable(name: str, law: Law, entry: Expr | None) -> Var:
    """The same each time, so that equal expectations are equal formulas."""
    ends = zip(law.support, (-sp.oo, sp.oo), strict=True)
    low, high = (end if end.is_number else far for end, far in ends)
    domain = S.Naturals0 if law.is_discrete else sp.Interval.open(low, high)
    var = StandIn(name, **assumptions_of(domain))
    var.domain, var.entry, var.is_local = domain, entry, True
    var.serial = sys.maxsize  # it outlives a derivation, so its age may not decide any order
    return var
