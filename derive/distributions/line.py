"""Laws on the whole real line."""

from collections.abc import Iterator
from types import MappingProxyType

from sympy import Abs, Expr, Piecewise, S, exp, gamma, log, pi, sqrt

from derive.distributions.law import LocationScale, Transform
from derive.functions import Phi, Phi_inv, phi, sigmoid, student_cdf, student_quantile
from derive.functions.record import POSITIVE


class Normal(LocationScale):
    ranges = MappingProxyType({"mean": S.Reals, "sd": POSITIVE})
    in_words = "normal"
    tex = r"\mathcal{N}"
    is_normal = True

    @property
    def shown(self) -> tuple[Expr, ...]:
        return self.location, self.scale**2

    def density(self, x: Expr) -> Expr:
        return phi(self.score(x)) / self.scale

    def cdf(self, x: Expr) -> Expr:
        return Phi(self.score(x))

    def quantile(self, p: Expr) -> Expr:
        return self.location + self.scale * Phi_inv(p)

    def transforms(self, x: Expr, s: Expr, t: Expr) -> Iterator[Transform]:
        precision, half = 1 - 2 * t, (s + 1) / 2
        yield Transform((x, x**2), exp(s**2 / (2 * precision)) / sqrt(precision), (precision,))
        value = 2 ** (s / 2) * gamma(half) / (sqrt(pi) * precision**half)
        yield Transform((log(Abs(x)), x**2), value, (s + 1, precision))


class Logistic(LocationScale):
    ranges = MappingProxyType({"loc": S.Reals, "scale": POSITIVE})
    in_words = "logistic"

    def density(self, x: Expr) -> Expr:
        return sigmoid(self.score(x)) * sigmoid(-self.score(x)) / self.scale

    def cdf(self, x: Expr) -> Expr:
        return sigmoid(self.score(x))

    def quantile(self, p: Expr) -> Expr:
        return self.location + self.scale * (log(p) - log(1 - p))

    def transforms(self, x: Expr, s: Expr, t: Expr) -> Iterator[Transform]:
        value = gamma(1 + s) * gamma(1 - s - t) / gamma(2 - t)
        yield Transform((x, log(1 + exp(x))), value, (1 + s, 1 - s - t))


class Laplace(LocationScale):
    ranges = MappingProxyType({"loc": S.Reals, "scale": POSITIVE})

    def density(self, x: Expr) -> Expr:
        return exp(-Abs(x - self.location) / self.scale) / (2 * self.scale)

    def cdf(self, x: Expr) -> Expr:
        z = self.score(x)
        return Piecewise((exp(z) / 2, x < self.location), (1 - exp(-z) / 2, True))

    def quantile(self, p: Expr) -> Expr:
        z = Piecewise((log(2 * p), p < S.Half), (-log(2 * (1 - p)), True))
        return self.location + self.scale * z

    def transforms(self, x: Expr, s: Expr, t: Expr) -> Iterator[Transform]:
        yield Transform((x,), 1 / (1 - s**2), (1 - s, 1 + s))
        yield Transform((Abs(x), log(Abs(x))), gamma(1 + t) / (1 - s) ** (1 + t), (1 - s, 1 + t))


class StudentT(LocationScale):
    ranges = MappingProxyType({"df": POSITIVE, "loc": S.Reals, "scale": POSITIVE})
    in_words = "Student"

    def density(self, x: Expr) -> Expr:
        df = self.args[0]
        weight = gamma((df + 1) / 2) / (gamma(df / 2) * sqrt(pi * df) * self.scale)
        return weight * (1 + self.score(x) ** 2 / df) ** (-(df + 1) / 2)

    def cdf(self, x: Expr) -> Expr:
        return student_cdf(self.args[0], self.score(x))

    def quantile(self, p: Expr) -> Expr:
        return self.location + self.scale * student_quantile(self.args[0], p)

    def transforms(self, x: Expr, s: Expr, t: Expr) -> Iterator[Transform]:
        df = self.args[0]
        above = df ** (s / 2) * gamma((s + 1) / 2) * gamma((df - s) / 2 - t) * gamma((df + 1) / 2)
        value = above / (sqrt(pi) * gamma(df / 2) * gamma((df + 1) / 2 - t))
        yield Transform((log(Abs(x)), log(1 + x**2 / df)), value, (s + 1, df - s - 2 * t))
