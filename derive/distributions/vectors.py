"""Laws whose parameters run along an axis: of a position on it, or of a vector along it."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import Any, ClassVar, NamedTuple

import sympy as sp
from mpmath import mp
from sympy import Expr, S, log, loggamma

from derive.core.indices import Axis
from derive.core.matrices import Determinant, Inverse
from derive.core.nodes import Delta, Read, Total
from derive.core.variable import Structure
from derive.distributions.bounded import Beta
from derive.distributions.law import Law
from derive.distributions.line import Normal
from derive.functions.record import POSITIVE, UNIT

Reader = Callable[..., Expr]  # a formula, read with the law's own indices at these positions


class Conditional(NamedTuple):
    """An entry is `stretch` times a variable of this law. With no law it is `stretch` itself."""

    kind: type[Law] | None
    parameters: tuple[Any, ...] = ()
    stretch: Any = 1


class OverAnAxis(Law):
    """After its parameters come the indices along which they run. Other axes make a stack."""

    ranks: ClassVar[tuple[int, ...]] = (1,)  # how many of those indices each parameter has

    @property
    def indices(self) -> tuple[Axis, ...]:
        return tuple(position.axis for position in self.args[len(self.ranges) :])

    @property
    def axis(self) -> Axis:
        return self.indices[0]

    def total(self, term: Expr) -> Expr:
        return Total(term, self.axis.whole.marker)

    def restrictions(self, x: Expr) -> Iterator[tuple[Expr, str]]:
        """For x to be in the support, besides the bounds on its entries: relations to 0."""
        yield from ()


class Categorical(OverAnAxis):
    """A position on the axis of p, counted from 0."""

    ranges = MappingProxyType({"p": UNIT})
    in_words = "categorical"
    is_discrete = has_its_ends = True

    def conditions(self) -> Iterator[tuple[str, Expr, str]]:
        yield "p must add up to 1", self.total(self.args[0]) - 1, "="

    @property
    def support(self) -> tuple[Expr, Expr]:
        return S.Zero, self.axis.whole.size - 1

    def density(self, x: Expr) -> Expr:
        return Read.of(self.args[0], {self.axis: x})

    def log_density(self, x: Expr) -> Expr:
        return log(self.density(x))

    def cdf(self, x: Expr) -> Expr:
        return self.total(sp.Piecewise((self.args[0], self.axis.position <= x), (0, True)))

    def quantile(self, p: Expr) -> Expr:
        other = next(axis for axis in self.axis.family() if axis is not self.axis)
        below = sp.Piecewise((1, self.cdf(other.position) < p), (0, True))
        return Total(below, other.whole.marker)


class VectorLaw(OverAnAxis):
    """`support` bounds each entry."""

    def density(self, x: Expr) -> Expr:
        return sp.exp(self.log_density(x))

    @staticmethod
    def conditional(parameters: Sequence[Any], known: Mapping[int, Any], k: int) -> Conditional:
        """The factor of the density that belongs to entry k, given some others. All are numbers."""
        raise NotImplementedError

    def marginal(self, read: Reader, position: Expr) -> Law:
        raise NotImplementedError

    def product_moment(self, read: Reader, positions: Sequence[Expr]) -> Expr:
        """The expectation of the product of these entries, which may coincide."""
        raise NotImplementedError


class Dirichlet(VectorLaw):
    ranges = MappingProxyType({"a": POSITIVE})
    support = (S.Zero, S.One)

    def restrictions(self, x: Expr) -> Iterator[tuple[Expr, str]]:
        yield self.total(x) - 1, "="

    def log_density(self, x: Expr) -> Expr:
        a = self.args[0]
        return loggamma(self.total(a)) - self.total(loggamma(a)) + self.total((a - 1) * log(x))

    @staticmethod
    def conditional(parameters: Sequence[Any], known: Mapping[int, Any], k: int) -> Conditional:
        (a,) = parameters
        others = [weight for j, weight in enumerate(a) if j != k and j not in known]
        left = mp.fsub(1, mp.fsum(known.values()), exact=True)
        return Conditional(Beta if others else None, (a[k], mp.fsum(others)), left)

    def marginal(self, read: Reader, position: Expr) -> Law:
        own = read(self.args[0], position)
        return Beta(own, read(self.total(self.args[0])) - own)

    def product_moment(self, read: Reader, positions: Sequence[Expr]) -> Expr:
        """Polya's urn: each draw adds 1 to the weight of what was drawn."""
        a, whole = self.args[0], read(self.total(self.args[0]))
        return math.prod(
            (read(a, at) + sum(Delta(at, earlier) for earlier in positions[:k])) / (whole + k)
            for k, at in enumerate(positions)
        )


class MultivariateNormal(VectorLaw):
    ranges = MappingProxyType({"mean": S.Reals, "covariance": Structure.PositiveDefinite})
    in_words = "multivariate normal"
    ranks = (1, 2)
    tex = r"\mathcal{N}"
    is_normal = True

    def log_density(self, x: Expr) -> Expr:
        (row, column), gap = self.indices, x - self.args[0]
        across = Inverse(*self.args[1:]) * Read.of(gap, {row: column.position})
        distance = self.total(gap * Total(across, column.whole.marker))
        return -(distance + log(Determinant(*self.args[1:])) + row.whole.size * log(2 * sp.pi)) / 2

    @staticmethod
    def conditional(parameters: Sequence[Any], known: Mapping[int, Any], k: int) -> Conditional:
        """By completing the square in one known entry after another."""
        mean, rows = parameters
        for j, value in known.items():
            gains = [row[j] / rows[j][j] for row in rows]
            mean = [m + gain * (value - mean[j]) for m, gain in zip(mean, gains, strict=True)]
            rows = [
                [x - gain * y for x, y in zip(row, rows[j], strict=True)]
                for row, gain in zip(rows, gains, strict=True)
            ]
        return Conditional(Normal, (mean[k], mp.sqrt(rows[k][k])))

    def marginal(self, read: Reader, position: Expr) -> Law:
        mean, covariance = self.parameters
        return Normal(read(mean, position), sp.sqrt(read(covariance, position, position)))

    def product_moment(self, read: Reader, positions: Sequence[Expr]) -> Expr:
        """Isserlis' theorem: the first entry stands alone, or is paired with one of the others."""
        if not positions:
            return S.One
        (mean, covariance), (first, *rest) = self.parameters, positions
        return read(mean, first) * self.product_moment(read, rest) + sum(
            read(covariance, first, other) * self.product_moment(read, rest[:k] + rest[k + 1 :])
            for k, other in enumerate(rest)
        )
