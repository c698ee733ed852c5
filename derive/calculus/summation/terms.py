"""Reads a summand as a rational function times powers and gamma functions of its variable."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import sympy as sp
from sympy import Expr, S

from derive.calculus.polynomials import distributed
from derive.calculus.signs import Signs
from derive.core.summation import MOST_TERMS
from derive.core.variable import is_whole
from derive.functions import record_of


class NoClosedForm(Exception):
    """The sum is of no kind that is known here, so it stays as it is."""


@dataclass(frozen=True)
class Kernel:
    """rising**j * falling**(high - j) * the gammas of `above` / the gammas of `below`."""

    rising: Expr = S.One
    falling: Expr = S.One
    above: tuple[Expr, ...] = ()
    below: tuple[Expr, ...] = ()


@dataclass
class Reader:
    """For a sum over `j` from `low` to `high`. What it assumes, `signs` leaves to be proved."""

    j: Expr
    low: Expr
    high: Expr
    signs: Signs
    _groups: dict[Kernel, Expr] = field(default_factory=dict)

    def read(self, body: Expr) -> dict[Kernel, Expr]:
        """Each kernel in `body`, with the rational function that multiplies it."""
        for term in distributed(body, self.j):
            kernel, weight = Kernel(), S.One
            for base, power in self._factors(term):
                kernel, factor = self._take(kernel, base, power)
                weight *= factor
            above, below = (tuple(sp.ordered(args)) for args in (kernel.above, kernel.below))
            kernel = replace(kernel, above=above, below=below)
            self._groups[kernel] = self._groups.get(kernel, S.Zero) + weight
        return self._groups

    def _factors(self, term: Expr) -> Iterator[tuple[Expr, Expr]]:
        for factor in sp.Mul.make_args(term):
            base, power = factor.as_base_exp()
            if not factor.has(self.j) or factor.is_rational_function(self.j):
                yield factor, S.One
            elif isinstance(base, sp.factorial | sp.binomial | sp.beta) and power.is_Integer:
                if isinstance(base, sp.binomial):
                    self._need_positive(base.args[0] + 1)
                record = record_of(base)
                assert record and record.expansion
                yield from self._factors(record.expansion(*base.args) ** power)
            else:
                yield base, power

    def _take(self, kernel: Kernel, base: Expr, power: Expr) -> tuple[Kernel, Expr]:
        """The kernel with one more factor in it, and what is left of that factor."""
        if power == 1 and (not base.has(self.j) or base.is_rational_function(self.j)):
            return kernel, base
        if isinstance(base, sp.gamma) and power.is_Integer:
            args = (sp.expand(base.args[0]),) * abs(power)
            if power < 0:
                self.slope(args[0])
                return replace(kernel, below=kernel.below + args), S.One
            self._need_positive(args[0])
            return replace(kernel, above=kernel.above + args), S.One
        if base.has(self.j):
            raise NoClosedForm
        slope, start = self.slope(power), sp.expand(power.xreplace({self.j: 0}))
        if not (slope.is_Integer and is_whole(start)) and self.signs(base) != 1:
            raise NoClosedForm
        if slope.is_negative and self.high.has(*start.free_symbols):
            falling = kernel.falling * base**-slope
            return replace(kernel, falling=falling), base ** sp.expand(start + slope * self.high)
        return replace(kernel, rising=kernel.rising * base**slope), base**start

    def slope(self, line: Expr) -> Expr:
        polynomial = sp.expand(line).as_poly(self.j)
        if polynomial is None or polynomial.degree() > 1:
            raise NoClosedForm
        return polynomial.coeff_monomial(self.j)

    def _need_positive(self, line: Expr) -> None:
        """For every j. A pole above the line could otherwise hide behind one below it."""
        slope = self.slope(line)
        end = self.high if slope.is_negative else self.low
        if not slope.is_Integer or end.is_infinite or not self.is_positive_at(line, end):
            raise NoClosedForm

    def is_positive_at(self, line: Expr, value: Expr) -> bool:
        return self.signs(sp.expand(line.xreplace({self.j: value}))) == 1

    def cancelled(self, kernel: Kernel, weight: Expr) -> tuple[Kernel, Expr]:
        """The same term with a polynomial for a weight, and with gammas that are a whole number
        apart divided out.
        """
        top, bottom = sp.fraction(sp.together(weight))
        constant, bottom = sp.factor(bottom).as_independent(self.j, as_Add=False)
        above, below, top = [*kernel.above], [*kernel.below], top / constant
        for factor in sp.Mul.make_args(bottom) if bottom != 1 else ():
            line, count = factor.as_base_exp()
            slope = self.slope(line)
            self._need_positive(line := sp.expand(line / slope))
            above, below, top = (
                above + [line] * count,
                below + [line + 1] * count,
                top / slope**count,
            )
        while pairs := [(a, b) for a in above for b in below if _is_count(a - b)]:
            a, b = min(pairs, key=lambda pair: pair[0] - pair[1])
            above.remove(a)
            below.remove(b)
            top *= sp.Mul(*(b + k for k in range(a - b)))
        return replace(kernel, above=tuple(above), below=tuple(below)), top


def _is_count(gap: Expr) -> bool:
    return bool(gap.is_Integer and 0 <= gap <= MOST_TERMS)
