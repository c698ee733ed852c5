"""Laws of positive numbers."""

from collections.abc import Iterator
from types import MappingProxyType

from sympy import Expr, S, exp, gamma, log, oo, sqrt

from derive.distributions.law import Law, Transform
from derive.distributions.line import Normal
from derive.functions import Phi, Phi_inv, gammainc, gammaincinv, phi
from derive.functions.record import POSITIVE


class LogNormal(Law):
    """The mean and the sd are those of its logarithm."""

    ranges = MappingProxyType({"mean": S.Reals, "sd": POSITIVE})
    in_words = "log-normal"
    support = (S.Zero, oo)

    @property
    def shown(self) -> tuple[Expr, ...]:
        return Normal(*self.args).shown

    @property
    def location(self) -> Expr:
        return exp(self.args[0])

    @property
    def scale(self) -> Expr:
        return self.args[1] * self.location

    def standardised(self, z: Expr) -> tuple[Expr, Law]:
        mean, sd = self.args
        return exp(mean + sd * z), Normal(0, 1)

    def density(self, x: Expr) -> Expr:
        mean, sd = self.args
        return phi((log(x) - mean) / sd) / (sd * x)

    def cdf(self, x: Expr) -> Expr:
        mean, sd = self.args
        return Phi((log(x) - mean) / sd)

    def quantile(self, p: Expr) -> Expr:
        return self.standardised(Phi_inv(p))[0]


class Gamma(Law):
    ranges = MappingProxyType({"shape": POSITIVE, "rate": POSITIVE})
    in_words = "gamma"
    support = (S.Zero, oo)

    @property
    def location(self) -> Expr:
        shape, rate = self.args
        return shape / rate

    @property
    def scale(self) -> Expr:
        shape, rate = self.args
        return sqrt(shape) / rate

    def standardised(self, z: Expr) -> tuple[Expr, Law]:
        shape, rate = self.args
        return z / rate, Gamma(shape, 1)

    def density(self, x: Expr) -> Expr:
        shape, rate = self.args
        return rate**shape * x ** (shape - 1) * exp(-rate * x) / gamma(shape)

    def cdf(self, x: Expr) -> Expr:
        shape, rate = self.args
        return gammainc(shape, rate * x)

    def quantile(self, p: Expr) -> Expr:
        shape, rate = self.args
        return gammaincinv(shape, p) / rate

    def transforms(self, x: Expr, s: Expr, t: Expr) -> Iterator[Transform]:
        shape = self.args[0]
        value = gamma(shape + t) / gamma(shape) * (1 - s) ** -(shape + t)
        yield Transform((x, log(x)), value, (1 - s, shape + t))


class Exponential(Law):
    ranges = MappingProxyType({"rate": POSITIVE})
    in_words = "exponential"
    support = (S.Zero, oo)
    has_its_ends = True

    @property
    def location(self) -> Expr:
        return 1 / self.args[0]

    scale = location

    def standardised(self, z: Expr) -> tuple[Expr, Law]:
        return z / self.args[0], Exponential(1)

    def density(self, x: Expr) -> Expr:
        return self.args[0] * self.tail(x)

    def cdf(self, x: Expr) -> Expr:
        return 1 - self.tail(x)

    def tail(self, x: Expr) -> Expr:
        return exp(-self.args[0] * x)

    def quantile(self, p: Expr) -> Expr:
        return -log(1 - p) / self.args[0]

    def transforms(self, x: Expr, s: Expr, t: Expr) -> Iterator[Transform]:
        return Gamma(1, 1).transforms(x, s, t)
