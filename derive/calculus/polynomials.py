"""A formula as a polynomial or a quotient of two, with all that is not arithmetic left whole."""

import itertools
from collections.abc import Callable, Collection

import sympy as sp
from sympy import Expr, S

from derive.calculus.work import Stuck
from derive.core.expressions import is_arithmetic, is_power

Terms = dict[Expr, Expr]  # the weight of each function

MOST_TERMS = 2000
_HIGHEST_POWER = 300


class Masks:
    """A plain symbol for each part that is no rational function, so that SymPy cannot see it."""

    def __init__(self, seen: Collection[Expr] = ()) -> None:
        self._seen = seen
        self.symbols: dict[Expr, Expr] = {}

    def put_on(self, part: Expr) -> Expr:
        if part.is_Rational or part in self._seen:
            return part
        if is_arithmetic(part):
            return part.func(*map(self.put_on, part.args))
        return self.symbols.setdefault(part, sp.Symbol(f"#{len(self.symbols):03}"))

    def take_off(self, expr: Expr) -> Expr:
        return expr.xreplace({symbol: part for part, symbol in self.symbols.items()})


def on_arithmetic(expr: Expr, change: Callable[[Expr], Expr]) -> Expr:
    """Changes the arithmetic, and nothing inside a call, a root or a node."""
    masks = Masks(expr.free_symbols)
    return masks.take_off(change(masks.put_on(expr)))


def terms_in(expr: Expr, x: Expr) -> Terms:
    """What is constant is never multiplied out, so (a - b + x)**2 keeps its (a - b)**2."""
    if not expr.has(x):
        return {S.One: expr} if expr != 0 else {}
    if expr.is_Add:
        return _added([pair for arg in expr.args for pair in terms_in(arg, x).items()])
    if not (expr.is_Mul or (is_power(expr) and expr.base.is_Add and expr.exp <= _HIGHEST_POWER)):
        return {expr: S.One}
    found: Terms = {S.One: S.One}
    for factor in expr.args if expr.is_Mul else [expr.base] * int(expr.exp):
        pairs = itertools.product(found.items(), terms_in(factor, x).items())
        found = _added([(f * g, a * b) for (f, a), (g, b) in pairs])
    return found


def _added(pairs: list[tuple[Expr, Expr]]) -> Terms:
    if len(pairs) > MOST_TERMS:
        raise Stuck(f"it has more than {MOST_TERMS} terms")
    total: Terms = {}
    for function, weight in pairs:
        total[function] = total.get(function, S.Zero) + weight
    return {function: weight for function, weight in total.items() if weight != 0}


def distributed(expr: Expr, x: Expr) -> list[Expr]:
    """The terms of `expr`, with products of the sums that hold `x` multiplied out."""
    return [weight * function for function, weight in terms_in(expr, x).items()]


def coefficients(expr: Expr, x: Expr, degree: int = _HIGHEST_POWER) -> list[Expr] | None:
    """From the constant up, if it is a polynomial in `x` of at most this degree."""
    if not isinstance(expr, Expr):  # a condition, or a row of a case distinction
        return None
    repeated = (power.exp for power in expr.atoms(sp.Pow) if is_power(power) and power.has(x))
    if not expr.is_polynomial(x) or max(repeated, default=0) > degree:
        return None
    terms, found = terms_in(expr, x), list[Expr]()
    while (terms or not found) and len(found) <= degree:
        found.append(terms.pop(x ** len(found), S.Zero))
    return None if terms else found


def quadratic_in(expr: Expr, x: Expr) -> list[Expr] | None:
    """The coefficients of a constant, a line or a parabola."""
    return coefficients(expr, x, 2)
