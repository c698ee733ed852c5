"""The order in which a person writes terms and factors. SymPy's own gives -mu1 + tau."""

import sys
from functools import lru_cache
from typing import Any

import sympy as sp
from sympy import Expr, S
from sympy.core.symbol import Str

from derive.core import nodes
from derive.core.expressions import as_power, has_minus, is_open_ended, unindexed
from derive.core.graph import free_axes
from derive.core.indices import Axis, Position, Size
from derive.core.record import Record
from derive.core.symbols import Given, Labels, Quantity
from derive.core.variable import Var
from derive.functions import phi
from derive.printing.letters import is_hidden
from derive.printing.ordered import counts_positions
from derive.printing.symbols import slope_behind, subject_of


@lru_cache(maxsize=1 << 12)
def _seniority(expr: Expr) -> tuple[Any, ...]:
    """Per-sample things after scalars, and otherwise the order of declaration."""
    symbols = [v for v in expr.atoms(Var) if not _counts_features(v)]
    return any(var.axes for var in symbols), sorted(var.serial for var in symbols), str(expr)


def _bulk(expr: Expr) -> int:
    is_name = isinstance(expr, nodes.Node) and isinstance(expr.args[0], Str)  # a runtime call
    if isinstance(expr, nodes.Read):
        return _bulk(expr.args[0])
    if is_dot(expr):
        return _bulk(expr.body)
    return 1 if is_name else 1 + sum(map(_bulk, expr.args))


def ordered_terms(expr: Expr) -> list[Expr]:
    """Simple terms first, a positive one in front, and a number that is taken away last."""

    has_names = any(isinstance(term, Quantity) for term in expr.args)

    def key(term: Expr) -> tuple[Any, ...]:
        rest = term.as_coeff_Mul()[1]
        is_last = bool(term.is_Rational and (term < 0 or counts_positions(expr)))
        is_offset = isinstance(term, Given) and has_names  # v + epsilon
        is_offset |= any(getattr(factor, "is_identity", None) is True for factor in term.args)
        return is_last, is_offset, _bulk(rest), _seniority(rest)

    terms = sorted(expr.args, key=key)
    lead = next((k for k, term in enumerate(terms) if term.as_coeff_Mul()[0] > 0), 0)
    return [terms.pop(lead), *terms]


@lru_cache(maxsize=8)
def typed_differences(record: Record) -> frozenset[Expr]:
    """What keeps its direction beside a sign: each a - b that was typed, 1 - p and x - mean."""
    typed = sp.Tuple(*(e.definition for e in record.equations if isinstance(e, Quantity)))
    found = {unindexed(total) for total in typed.atoms(sp.Add) if len(total.args) == 2}
    names = [name for name in record.equations if isinstance(name, Quantity)]
    usual = {1 - name for name in names}
    usual |= {x - name for x in record.inputs for name in names if x.axes and not name.axes}
    found |= usual - {-x for x in found}
    return frozenset(x for x in found if -x not in found and sum(map(has_minus, x.args)) == 1)


def is_dot(expr: Expr) -> bool:
    """Whether it is a sum over the hidden axis of `dot`."""
    return isinstance(expr, nodes.Reduction) and is_hidden(expr.range.axis)


def gate_of(expr: Expr) -> tuple[Expr, Any] | None:
    """(value, condition), if `expr` is that value under that condition and otherwise 0."""
    if isinstance(expr, sp.Piecewise) and len(expr.args) == 2 and expr.args[1].cond == sp.true:
        (value, test), (other, _) = expr.args
        if other == 0:
            return value, test
        if value == 0 and test.is_Relational:
            return other, test.negated
    return None


def is_bracket(expr: Expr) -> bool:
    """Whether it is an Iverson bracket of any condition."""
    gate = gate_of(expr)
    return gate is not None and gate[0] == 1


def vectors_of(body: Expr, axis: Axis) -> tuple[list[Expr], list[Expr]]:
    """A product's factors that do not vary along `axis`, and those that do, weights first."""
    scalars, vectors = [], []
    for factor in sp.Mul.make_args(body):
        if axis not in free_axes(factor):
            scalars.append(factor)
        else:
            vectors += [factor.base] * 2 if factor.is_Pow and factor.exp == 2 else [factor]
    return scalars, sorted(vectors, key=lambda v: (len(free_axes(v)), _bulk(v), str(v)))


def _rank(factor: Expr) -> int:
    base = as_power(factor)[0]
    if factor.is_Rational:
        return 0
    if factor.is_Pow and counts_positions(factor.exp):
        return 1  # a discount
    hidden = [axis for axis in free_axes(base) if is_hidden(axis)]
    if len(hidden) == 1 and hidden[0].base is not hidden[0]:
        return 11  # a row follows the column of its outer product
    if isinstance(base, nodes.Read):
        return 9 if any(map(is_hidden, base.moves)) else _rank(base.args[0])
    if is_dot(base) or is_bracket(base):
        return 5
    if isinstance(base, nodes.Delta):
        return 9 if any(map(is_hidden, free_axes(base))) else 1
    if is_open_ended(base) or isinstance(base, nodes.ACCUMULATIONS):
        return 10
    if isinstance(base, Var) and any(map(is_hidden, base.axes)):
        return 8
    if _is_derivative(base):
        return 7
    if isinstance(base, Size | nodes.Iverson | sp.binomial):
        return 1
    if base.is_Atom and not (factor.is_Pow and (factor.is_number or factor.exp == S.Half)):
        return 2
    if factor.is_number or base.is_Atom:
        return 3
    return (
        6 if base.is_Add and base.has(sp.Pow, sp.Function, nodes.Node) else 4 if base.is_Add else 5
    )


def _is_derivative(expr: Expr) -> bool:
    return isinstance(expr, nodes.Slope) or (slope_behind(expr) is not None and not expr.tex)


def _chain_place(factor: Expr) -> int:
    """Along the chain rule, the derivative of what was defined last comes first."""
    base = nodes.symbol_of(as_power(factor)[0])
    if not _is_derivative(base):
        return 0
    subject = nodes.symbol_of(subject_of(base))
    return -subject.serial if isinstance(subject, Var) else -sys.maxsize


def ordered_factors(factors: list[Expr]) -> list[Expr]:
    def key(factor: Expr) -> tuple[Any, ...]:
        """y s, w s, u_i v_j and f(x) f(-x)."""
        is_signs = isinstance(factor, Labels)
        is_mirrored = isinstance(factor, sp.Function) and has_minus(factor.args[0])
        is_weight = isinstance(factor, Var) and bool(factor.is_nonnegative)
        is_late = isinstance(factor, Var) and bool(factor.axes) and not is_weight
        habits = isinstance(factor, phi), isinstance(factor, nodes.Read), is_mirrored, is_late
        return _rank(factor) - 0.5 * is_signs, _chain_place(factor), *habits, _seniority(factor)

    return sorted(factors, key=key)


def balanced(test: Any) -> Any:
    """`1 - x > 0` as `x < 1`: no zero side, and what varies on the left."""
    if 0 in test.args and (gap := test.lhs - test.rhs).is_Add:
        below, above = sp.sift(gap.args, has_minus, binary=True)
        varying = [term for term in gap.args if free_axes(term)]
        if len(varying) == 1 and len(gap.args) > 2:
            rest = gap - varying[0]
            is_below = varying[0] in below
            sides = (rest, -varying[0]) if is_below else (varying[0], -rest)
            test = test.func(*sides, evaluate=False)
        elif above and below:
            test = test.func(sp.Add(*above), -sp.Add(*below), evaluate=False)
    if counts_positions(test) and sum(isinstance(side, Position) for side in test.args) == 1:
        return test if isinstance(test.lhs, Position) else test.reversed
    left, right = (
        (len(free_axes(side)), not side.is_number, _bulk(side) > 1) for side in test.args
    )
    return test.reversed if left < right else test


def interval_of(test: Any) -> tuple[Any, Any] | None:
    """a < x and x < b, if the test is that one thing lies between two others."""
    if not isinstance(test, sp.And) or len(test.args) != 2:
        return None
    if not all(part.is_Relational and part.rel_op not in ("==", "!=") for part in test.args):
        return None
    rising = [part.reversed if ">" in part.rel_op else part for part in map(balanced, test.args)]
    pairs = (rising, rising[::-1])
    return next(((below, above) for below, above in pairs if below.rhs == above.lhs), None)


def decimal(number: Expr) -> tuple[str, int] | None:
    """A fraction that was surely typed as a decimal: its digits, and the places after the point."""
    if not number.is_Rational or number.q % 5:
        return None
    places = max(sp.multiplicity(2, number.q), sp.multiplicity(5, number.q))
    return None if 10**places % number.q else (str(abs(number) * 10**places), places)


def decimal_factor(total: Expr) -> Expr | None:
    """The long decimal that SymPy has multiplied into a sum, if it has."""
    weights = [term.as_coeff_Mul()[0] for term in total.args]

    def digits(numbers: list[Expr]) -> int:
        return sum(len((decimal(x) or (f"{x.p}{x.q}" * 2,))[0]) for x in numbers if abs(x) != 1)

    for weight in (abs(weight) for weight in weights if decimal(weight)):
        if digits([weight, *(other / weight for other in weights)]) + 4 < digits(weights):
            return weight
    return None


def split_fraction(expr: Expr) -> tuple[bool, list[Expr], list[Expr]]:
    """(is negative, numerator's factors, denominator's), with sqrt(2) / 2 as 1 / sqrt(2)."""
    weight, rest = expr.as_coeff_Mul()
    if not weight.is_Rational:
        weight, rest = S.One, expr
    sides: tuple[list[Expr], list[Expr]] = ([], [])
    roots: tuple[list[Expr], list[Expr]] = ([], [])
    for factor in sp.Mul.make_args(rest):
        base, power = as_power(factor)
        below = bool(power.is_Rational and power < 0)
        if base.is_number and abs(power) == S.Half:
            if base.is_Integer and not below and weight.q % base == 0:
                weight, below = weight * base, True
            roots[below].append(base)
        elif factor != 1:
            sides[below].append(base**-power if below else factor)
    for side, under, whole in zip(sides, roots, (abs(weight.p), weight.q), strict=True):
        side += [sp.Integer(whole)] * (whole != 1)
        side += [sp.Pow(sp.Mul(*under), S.Half, evaluate=False)] * bool(under)
    return bool(weight < 0), *sides


def _counts_features(var: Var) -> bool:
    if isinstance(var, Size):
        return var.range.axis.hidden
    return isinstance(var, Position) and var.axis.hidden
