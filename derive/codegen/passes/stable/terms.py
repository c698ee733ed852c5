"""What the rules ask of a formula: its sign, its terms, and which of them cancel."""

import itertools
import math
from collections.abc import Callable, Iterator
from functools import lru_cache

import sympy as sp
from sympy import Expr, S

from derive.core import nodes
from derive.core.expressions import leaves
from derive.core.symbols import Ends, Quantity, bounds
from derive.core.variable import Var
from derive.functions import record_of

_MOST_TERMS = 32


def span(expr: Expr) -> Ends:
    """Bounds from the inputs' domains and the functions' ranges. SymPy knows only their signs."""
    if expr.is_Rational:
        return Ends(expr, expr, False, False)
    if expr.is_Add:
        lows, highs, low_opens, high_opens = zip(*map(span, expr.args), strict=True)
        return Ends(sp.Add(*lows), sp.Add(*highs), any(low_opens), any(high_opens))
    weight, rest = expr.as_coeff_Mul()
    if weight != 1:
        low, high, low_open, high_open = span(rest)
        if weight > 0:
            return Ends(weight * low, weight * high, low_open, high_open)
        return Ends(weight * high, weight * low, high_open, low_open)
    if isinstance(expr, nodes.Read):
        return span(expr.args[0])
    if isinstance(expr, nodes.Delta | nodes.Iverson | sp.Heaviside):
        return Ends(S.Zero, S.One, False, False)
    record = record_of(expr)
    known = expr.domain if isinstance(expr, Var) else S.Reals
    if record is not None and record.is_entire:
        known = record.range
    if known != S.Reals and not known.free_symbols:
        return bounds(known)
    if expr.is_nonnegative:
        return Ends(S.Zero, low_open=bool(expr.is_positive))
    return Ends()


@lru_cache(maxsize=20000)
def is_positive(expr: Expr, or_zero: bool = False) -> bool:
    if expr.is_positive or (or_zero and expr.is_nonnegative):
        return True
    if isinstance(expr, Quantity):
        return is_positive(expr.definition, or_zero)
    if isinstance(expr, nodes.Mean | nodes.Read | sp.Pow):
        return is_positive(expr.args[0], or_zero)
    if isinstance(expr, nodes.Cases | sp.Piecewise):
        return all(is_positive(branch, or_zero) for branch in branches(expr))
    if expr.is_Mul:
        signs = [
            1 if is_positive(f, or_zero) else -1 if _is_negative(f, or_zero) else 0
            for f in expr.args
        ]
        return math.prod(signs) > 0
    if expr.is_Add and all(is_positive(term, True) for term in expr.args):
        return or_zero or any(map(is_positive, expr.args))
    record = record_of(expr)
    if record is not None and record.logarithm and record.sign is None:
        return or_zero or record.range.inf > 0 or record.range.left_open
    if record is not None and record.sign and is_positive(expr.args[-1]):
        return True
    known = span(expr)
    return bool(known.low > 0 or (known.low == 0 and (or_zero or known.low_open)))


def _is_negative(factor: Expr, or_zero: bool) -> bool:
    known = span(factor)
    return bool(known.high < 0 or (known.high == 0 and (or_zero or known.high_open)))


def branches(expr: Expr) -> list[Expr]:
    return list(expr.args[1:]) if isinstance(expr, nodes.Cases) else [x.expr for x in expr.args]


def by_branch(cases: Expr, change: Callable[[Expr], Expr]) -> Expr:
    if isinstance(cases, nodes.Cases):
        return nodes.Cases(cases.args[0], *map(change, cases.args[1:]))
    return sp.Piecewise(*((change(value), test) for value, test in cases.args))


def spread(expr: Expr) -> Expr:
    """With products of sums multiplied out, unless they are long. Functions stay as they are."""
    if expr.is_Add:
        return sp.Add(*map(spread, expr.args))
    if not expr.is_Mul:
        return expr
    sums = [sp.Add.make_args(spread(factor)) for factor in expr.args]
    if math.prod(map(len, sums)) > _MOST_TERMS:
        return expr
    return sp.Add(*itertools.starmap(sp.Mul, itertools.product(*sums)))


def monomials(expr: Expr) -> set[Expr]:
    """Its terms without their coefficients, and without the constant."""
    return set(spread(expr).as_coefficients_dict()) - {S.One, S.Zero}


def cancels(first: Expr, second: Expr) -> bool:
    """Whether adding them makes some term vanish."""
    return bool((monomials(first) | monomials(second)) - monomials(first + second))


def plain_calls(expr: Expr) -> Iterator[Expr]:
    """The calls that `expr` is a polynomial in, once for each time that they occur."""
    return (leaf for leaf in leaves(expr) if leaf.is_Function)


def linear(expr: Expr, call: Expr) -> tuple[Expr, Expr]:
    """(a, b) with expr = a * call + b. Other factors are not multiplied out."""
    if expr == call:
        return S.One, S.Zero
    if expr.is_Add:
        slopes, rests = zip(*(linear(term, call) for term in expr.args), strict=True)
        return sp.Add(*slopes), sp.Add(*rests)
    for factor in expr.args if expr.is_Mul else ():
        slope, rest = linear(factor, call)
        if slope != 0:
            others = sp.Mul(*(other for other in expr.args if other is not factor))
            return others * slope, others * rest
    return S.Zero, expr


def are_equal(first: Expr, second: Expr) -> bool:
    """As rational functions of the inputs, behind one layer of temporaries."""
    gap = first - second
    if spread(gap) == 0:
        return True
    if sp.count_ops(gap) > 60:
        return False
    opened = {q: q.definition for q in gap.atoms(Quantity) if q.floor is None}
    quotients = {q: x for q, x in opened.items() if x.is_Mul or x.is_Add}
    gap = gap.xreplace(quotients)
    gap = gap.xreplace({x: sp.Dummy() for x in sp.ordered(gap.atoms(nodes.Node, sp.Function))})
    # One point tells most unequal pairs apart, at a fraction of the cost.
    point = {x: sp.Rational(k + 7, 2 * k + 3) for k, x in enumerate(gap.free_symbols)}
    if (value := gap.xreplace(point)).is_Rational and value != 0:
        return False
    return bool(sp.cancel(gap) == 0)
