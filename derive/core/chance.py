"""The nodes that average over random variables. Their laws are in `derive.distributions`."""

from collections.abc import Iterable
from typing import Any

import sympy as sp
from sympy import Expr

from derive.core.graph import Graph
from derive.core.nodes import NO_AXES, Accumulation, Axes, AxesOf, Binder
from derive.core.summation import Summation
from derive.core.symbols import Given
from derive.core.variable import Var

Chain = tuple[tuple[Var, Any], ...]  # variables with their laws, each after those that it mentions


class StandIn(Given):
    """What an `Expectation` binds. It prints as the `entry` that it stands for, if there is one."""

    entry: Expr | None = None


class Statistic(Accumulation):
    """What an author typed, over whole random variables, which the calculus works out.

    The laws stand in the node, so whatever moves a parameter moves it in them too.
    """

    is_read_whole = True

    @classmethod
    def of(cls, parts: Iterable[Any], chain: Chain) -> Expr:
        variables, laws = zip(*chain, strict=True)
        return cls(sp.Tuple(sp.Tuple(*parts), sp.Tuple(*laws)), sp.Tuple(*variables))

    @property
    def parts(self) -> tuple[Any, ...]:
        return tuple(self.args[0][0])

    @property
    def chain(self) -> Chain:
        return tuple(zip(self.args[1], self.args[0][1], strict=True))

    @property
    def binder(self) -> Binder:
        return Binder(tuple(self.args[1]))

    def varies_along(self, axes_of: AxesOf) -> Axes:
        return NO_AXES.union(*(axes_of(part) for part in self.parts if isinstance(part, Expr)))


class ExpectedValue(Statistic):
    """The expectation of its first part. So are its subclasses, which only print another way."""

    def as_an_expectation(self) -> Expr:
        return ExpectedValue.of(self.parts[:1], self.chain)


class Probability(ExpectedValue):
    """Its part is 1 where the event holds, and 0 elsewhere."""

    def _eval_is_nonnegative(self) -> bool:
        return True


class Entropy(ExpectedValue):
    """Of the law of its one variable."""


class Divergence(ExpectedValue):
    """Kullback and Leibler's, of the law of its one variable from the law that is its last part."""


class Covariance(Statistic):
    """Of its first and its last part. With one part it is the variance."""

    def _eval_is_nonnegative(self) -> bool | None:
        return len(self.parts) == 1 or None


class Expectation(Accumulation):
    """An expectation with no closed form: of args[0], where the number args[1] has the law args[2].

    The variable has no axes. The body and the law may, and then each entry is an integral.
    """

    linear_in = (0,)

    @property
    def body(self) -> Expr:
        return self.args[0]

    @property
    def variable(self) -> Var:
        return self.args[1]

    @property
    def law(self) -> Any:
        return self.args[2]

    @property
    def parts(self) -> tuple[Expr]:
        return (self.body,)

    @property
    def chain(self) -> Chain:
        return ((self.variable, self.law),)

    @property
    def binder(self) -> Binder:
        return Binder((self.variable,), tuple(self.law.args))

    def spelled_out(self) -> Expr:
        """As an integral or a sum against the density."""
        term, span = self.body * self.law.density(self.variable), (self.variable, *self.law.support)
        return Summation(term, *span) if self.law.is_discrete else sp.Integral(term, span)

    def _eval_is_positive(self) -> bool | None:
        return self.body.is_positive or None

    def _eval_is_nonnegative(self) -> bool | None:
        return self.body.is_nonnegative or None


AVERAGES = (Statistic, Expectation)


def random_in(expr: Any, graph: Graph) -> list[Var]:
    """The random variables that are free in `expr`, in the order of their declaration."""
    found = (var for var in graph.reach(expr) if var.law is not None)
    return sorted(found, key=lambda var: var.serial)


def chain_of(expr: Any, graph: Graph) -> Chain:
    """Those, and all that their laws mention."""
    found: list[Var] = []
    while (more := random_in(sp.Tuple(expr, *(var.law for var in found)), graph)) != found:
        found = more
    return tuple((var, var.law) for var in found)
