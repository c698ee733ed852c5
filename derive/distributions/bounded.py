"""Continuous laws on an interval."""

from collections.abc import Iterator
from types import MappingProxyType

import sympy as sp
from sympy import Expr, S, besseli, cos, exp, gamma, log, pi, sin, sqrt

from derive.distributions.law import Law, Transform
from derive.functions import betaincinv
from derive.functions.record import POSITIVE


class Beta(Law):
    ranges = MappingProxyType({"a": POSITIVE, "b": POSITIVE})
    in_words = "beta"
    support = (S.Zero, S.One)

    @property
    def location(self) -> Expr:
        a, b = self.args
        return a / (a + b)

    @property
    def scale(self) -> Expr:
        a, b = self.args
        return sqrt(a * b / (a + b + 1)) / (a + b)

    def density(self, x: Expr) -> Expr:
        a, b = self.args
        return x ** (a - 1) * (1 - x) ** (b - 1) / sp.beta(a, b)

    def cdf(self, x: Expr) -> Expr:
        return sp.betainc_regularized(*self.args, 0, x)

    def quantile(self, p: Expr) -> Expr:
        return betaincinv(*self.args, p)

    def transforms(self, x: Expr, s: Expr, t: Expr) -> Iterator[Transform]:
        a, b = self.args
        above = gamma(a + s) * gamma(b + t) * gamma(a + b)
        value = above / (gamma(a) * gamma(b) * gamma(a + b + s + t))
        yield Transform((log(x), log(1 - x)), value, (a + s, b + t))


class Uniform(Law):
    ranges = MappingProxyType({"low": S.Reals, "high": S.Reals})
    in_words = "uniform"
    has_its_ends = True

    def conditions(self) -> Iterator[tuple[str, Expr, str]]:
        yield "low must be below high", self.scale, ">"

    @property
    def support(self) -> tuple[Expr, Expr]:
        return self.args

    @property
    def location(self) -> Expr:
        return sum(self.args) / 2

    @property
    def scale(self) -> Expr:
        low, high = self.args
        return high - low

    def standardised(self, z: Expr) -> tuple[Expr, Law]:
        return self.quantile(z), Uniform(0, 1)

    def density(self, x: Expr) -> Expr:
        return 1 / self.scale

    def cdf(self, x: Expr) -> Expr:
        return (x - self.args[0]) / self.scale

    def quantile(self, p: Expr) -> Expr:
        return self.args[0] + self.scale * p

    def transforms(self, x: Expr, s: Expr, t: Expr) -> Iterator[Transform]:
        return Beta(1, 1).transforms(x, s, t)


class VonMises(Law):
    """An angle, taken within pi of the mean."""

    ranges = MappingProxyType({"mean": S.Reals, "concentration": POSITIVE})
    in_words = "von Mises"
    is_symmetric = is_periodic = has_its_ends = True

    @property
    def support(self) -> tuple[Expr, Expr]:
        return self.location - pi, self.location + pi

    @property
    def location(self) -> Expr:
        return self.args[0]

    @property
    def scale(self) -> Expr:
        return 1 / sqrt(1 + self.args[1])

    def standardised(self, z: Expr) -> tuple[Expr, Law]:
        return self.location + z, VonMises(0, self.args[1])

    def density(self, x: Expr) -> Expr:
        mean, concentration = self.args
        return exp(concentration * cos(x - mean)) / (2 * pi * besseli(0, concentration))

    def transforms(self, x: Expr, s: Expr, t: Expr) -> Iterator[Transform]:
        concentration = self.args[1]
        value = besseli(0, sqrt((concentration + s) ** 2 + t**2)) / besseli(0, concentration)
        yield Transform((cos(x), sin(x)), value)
