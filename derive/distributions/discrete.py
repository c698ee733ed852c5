"""Laws of counts."""

from collections.abc import Iterator
from types import MappingProxyType

import sympy as sp
from sympy import Expr, Piecewise, S, exp, sqrt

from derive.distributions.law import Law, Transform
from derive.functions import gammainc
from derive.functions.record import NONNEGATIVE, UNIT


class CountLaw(Law):
    is_discrete = has_its_ends = True

    @property
    def scale(self) -> Expr:
        return sqrt(self.location)


class Bernoulli(CountLaw):
    ranges = MappingProxyType({"p": UNIT})
    support = (S.Zero, S.One)

    @property
    def location(self) -> Expr:
        return self.args[0]

    def density(self, x: Expr) -> Expr:
        (p,) = self.args
        return p**x * (1 - p) ** (1 - x)

    def cdf(self, x: Expr) -> Expr:
        return 1 - self.args[0] * (1 - x)

    def quantile(self, p: Expr) -> Expr:
        return Piecewise((0, p <= 1 - self.args[0]), (1, True))


class Binomial(CountLaw):
    ranges = MappingProxyType({"n": S.Naturals0, "p": UNIT})
    in_words = "binomial"

    @property
    def support(self) -> tuple[Expr, Expr]:
        return S.Zero, self.args[0]

    @property
    def location(self) -> Expr:
        n, p = self.args
        return n * p

    @property
    def scale(self) -> Expr:
        return sqrt(self.location * (1 - self.args[1]))

    def density(self, x: Expr) -> Expr:
        n, p = self.args
        return sp.binomial(n, x) * p**x * (1 - p) ** (n - x)

    def cdf(self, x: Expr) -> Expr:
        n, p = self.args
        return Piecewise((sp.betainc_regularized(n - x, x + 1, 0, 1 - p), x < n), (1, True))

    def transforms(self, x: Expr, s: Expr, t: Expr) -> Iterator[Transform]:
        n, p = self.args
        yield Transform((x,), (1 - p + p * exp(s)) ** n)


class Poisson(CountLaw):
    ranges = MappingProxyType({"rate": NONNEGATIVE})
    support = (S.Zero, sp.oo)

    @property
    def location(self) -> Expr:
        return self.args[0]

    def density(self, x: Expr) -> Expr:
        (rate,) = self.args
        return rate**x * exp(-rate) / sp.factorial(x)

    def cdf(self, x: Expr) -> Expr:
        return 1 - gammainc(x + 1, self.args[0])

    def transforms(self, x: Expr, s: Expr, t: Expr) -> Iterator[Transform]:
        yield Transform((x,), exp(self.args[0] * (exp(s) - 1)))
