"""The order in which a person writes terms and factors. SymPy's own gives -mu1 + tau."""

from functools import lru_cache
from typing import Any

import sympy as sp
from sympy import Expr, S
from sympy.core.symbol import Str

from derive.core import nodes
from derive.core.graph import free_axes
from derive.core.indices import Axis, Position, Size
from derive.core.symbols import Labels, Quantity
from derive.core.variable import Var
from derive.functions import phi
from derive.printing.letters import is_hidden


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

    def key(term: Expr) -> tuple[Any, ...]:
        rest = term.as_coeff_Mul()[1]
        is_last = bool(term.is_Rational and term < 0)
        return is_last, _bulk(rest), _seniority(rest)

    terms = sorted(expr.args, key=key)
    lead = next((k for k, term in enumerate(terms) if term.as_coeff_Mul()[0] > 0), 0)
    return [terms.pop(lead), *terms]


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
    base = factor.base if factor.is_Pow else factor
    if factor.is_Rational:
        return 0
    hidden = [axis for axis in free_axes(base) if is_hidden(axis)]
    if len(hidden) == 1 and hidden[0].base is not hidden[0]:
        return 11  # a row follows the column of its outer product
    if isinstance(base, nodes.Read):
        return 9 if any(map(is_hidden, base.moves)) else _rank(base.args[0])
    if is_dot(base) or is_bracket(base):
        return 5
    if isinstance(base, nodes.Delta):
        return 9 if any(map(is_hidden, free_axes(base))) else 1
    if isinstance(base, nodes.Reduction | sp.Integral | nodes.Cases | sp.Piecewise | sp.Limit):
        return 10
    if isinstance(base, Var) and any(map(is_hidden, base.axes)):
        return 8
    is_slope = isinstance(base, Quantity) and isinstance(base.definition, nodes.Slope)
    if isinstance(base, nodes.Slope) or (is_slope and not base.tex):
        return 7
    if isinstance(base, Size | nodes.Iverson):
        return 1
    if base.is_Atom and not (factor.is_Pow and factor.is_number):
        return 2
    if factor.is_number:
        return 3
    return (
        6 if base.is_Add and base.has(sp.Pow, sp.Function, nodes.Node) else 4 if base.is_Add else 5
    )


def ordered_factors(factors: list[Expr]) -> list[Expr]:
    def key(factor: Expr) -> tuple[Any, ...]:
        """y s, u_i v_j and f(x) f(-x)."""
        is_signs = isinstance(factor, Labels)
        is_mirrored = isinstance(factor, sp.Function) and _is_negative(factor.args[0])
        habits = isinstance(factor, phi), isinstance(factor, nodes.Read), is_mirrored
        return _rank(factor) - 0.5 * is_signs, *habits, _seniority(factor)

    return sorted(factors, key=key)


def _is_negative(expr: Any) -> bool:
    return isinstance(expr, Expr) and bool(expr.as_coeff_Mul()[0] < 0)


def balanced(test: Any) -> Any:
    """`1 - x > 0` as `x < 1`: no zero side, and what varies on the left."""
    if 0 in test.args and (gap := test.lhs - test.rhs).is_Add:
        below, above = sp.sift(gap.args, _is_negative, binary=True)
        if above and below:
            test = test.func(sp.Add(*above), -sp.Add(*below), evaluate=False)
    left, right = (
        (len(free_axes(side)), not side.is_number, _bulk(side) > 1) for side in test.args
    )
    return test.reversed if left < right else test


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
        base, power = factor.args if factor.is_Pow else (factor, S.One)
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
