"""Keeps products in range when the scores are near 1e200 or 1e-200.

A formula's degree is the power of the scores' scale that it carries: 1 for a standard deviation,
0 for z. A product is safe if its factors are taken in an order that keeps the degree near 0.
"""

from collections.abc import Callable
from fractions import Fraction

import sympy as sp
from sympy import Expr

from derive.calculus.rewriting import rebuild
from derive.codegen.ir import Field, Value
from derive.codegen.passes import primitives as p
from derive.core import nodes
from derive.core.memo import memoised
from derive.core.recurrences import Recurrence
from derive.core.symbols import Column, Quantity
from derive.functions import phi

_LIKE_ARGUMENT = (sp.Add, sp.Abs, sp.Max, sp.Min, p.Gap, p.Hypot)
_MOST_UNITS = 16


class Degrees:
    def __init__(self, formula: Callable[[Quantity], Expr]) -> None:
        self.formula = formula

    @memoised
    def __call__(self, expr: Expr) -> Fraction:
        if isinstance(expr, Value):
            return expr.degree
        if isinstance(expr, Quantity):
            return self(self.formula(expr))
        if type(expr) is Column or isinstance(expr, nodes.Root | p.SmoothQuantile):
            return Fraction(1)
        if isinstance(
            expr, nodes.Reduction | nodes.Read | p.Nonzero | p.Intermediate | p.Patch | Field
        ):
            return self(expr.args[0])
        if isinstance(expr, Recurrence):
            return max(self(expr.start), self(expr.step), key=abs)
        if isinstance(expr, _LIKE_ARGUMENT):
            return max(map(self, expr.args), key=abs)
        if isinstance(expr, sp.Mul | p.Scaled):
            return sum(map(self, expr.args), Fraction(0))
        if expr.is_Pow and expr.exp.is_Rational:
            return self(expr.base) * Fraction(expr.exp.p, expr.exp.q)
        return Fraction(0)

    def chain(self, factors: list[Expr]) -> list[Expr]:
        """These factors, with powers spelled out, in the order in which to multiply them."""
        units: list[Expr] = []
        for factor in factors:
            whole = factor.is_Pow and factor.exp.is_Integer and abs(factor.exp) <= _MOST_UNITS
            units += [factor.base ** sp.sign(factor.exp)] * abs(factor.exp) if whole else [factor]
        ordered: list[Expr] = []
        running = Fraction(0)
        while units:
            best = min(units, key=lambda unit: (abs(running + self(unit)), -self(unit)))
            units.remove(best)
            ordered.append(best)
            running += self(best)
        return ordered

    def absorb(self, expr: Expr) -> Expr:
        """Let a density take in the divisors that can bring it back from underflow."""
        if expr.is_Mul:
            units = self.chain([factor for factor in expr.args if self(factor)])
            net = sum(map(self, units))
            divisors = [u for u in reversed(units) if u.is_Pow and u.exp == -1 and self(u) == -1]
            divisors = divisors[: min(2, max(0, int(-net)))]
            for factor in expr.args if divisors else ():
                rest = expr / (factor * sp.Mul(*divisors))
                if isinstance(factor, phi | p.Hazard):
                    return self.absorb(rest) * p.Scaled(factor, *divisors)
                on_grid = isinstance(factor, nodes.Mean) and factor.range.points is not None
                if on_grid and factor.body.has(phi):
                    body = self.absorb(factor.body * sp.Mul(*divisors))
                    return self.absorb(rest) * nodes.Mean(body, factor.args[1])
        return expr if isinstance(expr, p.Scaled) else rebuild(expr, self.absorb)
