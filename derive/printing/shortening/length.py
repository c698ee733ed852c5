"""How long a formula reads: about one unit for each symbol."""

from collections.abc import Callable, Iterator

import sympy as sp
from sympy import Expr, S

from derive.core import nodes
from derive.core.expressions import as_power, has_minus
from derive.core.graph import free_axes
from derive.core.indices import Position, Size
from derive.core.memo import memoised
from derive.core.variable import Var
from derive.printing.arrangement import is_bracket, is_dot
from derive.printing.symbols import Bit

SIGN, BRACKETS, FRACTION, POWER, CALL, SUM, CASES = 0.3, 0.4, 0.3, 0.8, 1.2, 3.0, 4.0
NESTING, MIRROR = 0.9, 0.5  # brackets in brackets or a fraction below a bar; f(-x) for f(x)
CHOSEN = 0.4  # an index with an index of its own
UNFACTORED = 0.6  # c**4 - c**2 x
UNDONE = 2.0  # x (1 / x + ...)


class Length:
    def __init__(self, of_symbol: Callable[[Var], float]) -> None:
        self._of_symbol = of_symbol

    @memoised
    def __call__(self, expr: Expr) -> float:
        if isinstance(expr, Var):
            return self._of_symbol(expr)
        if expr.is_Rational:
            return 0.7 if expr.q == 1 else 1.2
        if not expr.args or isinstance(expr, Bit):
            return 1.0
        if expr.is_Add:
            complement = 0.6 * (S.One in expr.args)
            signs = SIGN * (len(expr.args) - 1)
            return (
                sum(map(self, expr.args)) + signs - complement + UNFACTORED * _shares_a_power(expr)
            )
        if expr.is_Mul or expr.is_Pow:
            return self._product(expr)
        if isinstance(expr, nodes.Read):
            is_chosen = not all(isinstance(place, Position) for place in expr.args[2])
            return self(expr.args[0]) + (CHOSEN if is_chosen else 0.05)
        if isinstance(expr, nodes.Delta | nodes.Iverson):
            return 1.1 if isinstance(expr, nodes.Delta) else 2.0
        if isinstance(expr, nodes.Reduction):
            size = 1.3 * isinstance(expr, nodes.Mean)
            terms = [term for term in sp.Add.make_args(expr.body) if not term.is_number]
            stray = 2 * sum(expr.range.axis not in free_axes(term) for term in terms)
            return (0.3 if is_dot(expr) else SUM) + size + stray + self.as_factor(expr.body)
        if isinstance(expr, sp.Piecewise):
            parts = [self(part) for pair in expr.args for part in pair]
            return sum(parts) - 2.5 if is_bracket(expr) else CASES + sum(parts)
        if isinstance(expr, nodes.Cases):
            return CASES + sum(map(self, expr.args[1:]))
        if isinstance(expr, nodes.At):
            return self(expr.args[0]) + sum(map(self, expr.args[2])) - 0.5
        is_mirrored = len(expr.args) == 1 and expr.args[0].is_Mul and has_minus(expr.args[0])
        own = CALL * (not isinstance(expr, sp.Tuple)) + MIRROR * is_mirrored
        return own + sum(map(self, expr.args))

    def as_factor(self, expr: Expr) -> float:
        if not expr.is_Add:
            return self(expr)
        nested = [factor for factor in _factors_of_terms(expr) if factor.is_Add]
        is_deep = any(x.is_Add for total in nested for x in _factors_of_terms(total))
        return (
            self(expr) + BRACKETS + NESTING * (any(S.One in f.args for f in nested) + 2 * is_deep)
        )

    def _product(self, expr: Expr) -> float:
        weight, rest = expr.as_coeff_Mul()
        total = 0.1 * bool(weight < 0) + (0.0 if abs(weight) == 1 else self(weight))
        sides: tuple[list[Expr], list[Expr]] = ([], [])
        for factor in sp.Mul.make_args(rest):
            base, power = as_power(factor)
            sides[bool(power.is_Rational and power < 0)].append(factor)
            total += self.as_factor(base)
            if base.is_Add and power.is_Integer and power < 0:
                total += 2 * NESTING * any(map(_is_fraction, base.args))
            if abs(power) != 1:
                total += POWER if power.is_Rational else POWER + self(power) - 0.5
        inside = (f for x in (*sides[0], *sides[1]) if x.is_Add for f in _factors_of_terms(x))
        undone = {f for f in inside if isinstance(f, Size) or (f.is_Pow and f.exp == -1)}
        undone = {f for f in undone if 1 / f in (*sides[0], *sides[1])}
        total += UNDONE * len(undone)
        if any(factor.exp == -1 and factor.base.is_Add for factor in sides[1]):
            above = (term for factor in sides[0] if factor.is_Add for term in factor.args)
            total += NESTING * any(map(_is_fraction, above))
        sums = [set(factor.args) for factor in sides[0] if factor.is_Add]
        total += UNDONE * any(a < b for a in sums for b in sums)  # (x - m)(x - m + c)
        if sides[1]:  # a fraction's bar does the work of brackets
            lone = [side[0] for side in sides if len(side) == 1]
            bare = sum(f.is_Add or (f.is_Pow and f.exp == -1 and f.base.is_Add) for f in lone)
            total += FRACTION + 0.3 * (not sides[0]) - BRACKETS * bare
        return float(total)


def _shares_a_power(total: Expr) -> bool:
    """Whether one symbol's square or higher power is a factor of every term."""
    powers = (
        {x.base for x in sp.Mul.make_args(term) if x.is_Pow and x.exp.is_Integer and x.exp > 1}
        for term in total.args
    )
    return bool(set.intersection(*powers))


def _is_fraction(term: Expr) -> bool:
    return any(f.is_Pow and f.exp.is_Rational and f.exp.p < 0 for f in sp.Mul.make_args(term))


def _factors_of_terms(total: Expr) -> Iterator[Expr]:
    return (factor for term in total.args for factor in sp.Mul.make_args(term))
