"""The numerically careful operations that each target's runtime supplies.

`runtime` is the name of the function that a call prints as.
"""

from collections.abc import Callable

import sympy as sp
from sympy import Expr

from derive.core.nodes import Reduction, Root
from derive.functions import Phi, phi, sigmoid


class Primitive(sp.Function):
    runtime: str
    is_real = True


class LogPhi(Primitive):
    runtime = "_log_Phi"

    def fdiff(self, argindex: int = 1) -> Expr:
        return Hazard(self.args[0])


class Hazard(Primitive):
    """phi / Phi."""

    runtime = "_hazard"
    is_positive = True

    def fdiff(self, argindex: int = 1) -> Expr:
        return -self * HazardExcess(self.args[0])


class HazardExcess(Primitive):
    """z + phi(z) / Phi(z), whose terms cancel in the lower tail."""

    runtime = "_hazard_excess"

    def fdiff(self, argindex: int = 1) -> Expr:
        return 1 - Hazard(self.args[0]) * self


class LogSigmoid(Primitive):
    runtime = "_log_sigmoid"

    def fdiff(self, argindex: int = 1) -> Expr:
        return sigmoid(-self.args[0])


class Bell(Primitive):
    """sigmoid(t) * sigmoid(-t)."""

    runtime = "_sigmoid_slope"
    is_positive = True

    def fdiff(self, argindex: int = 1) -> Expr:
        return -self * sp.tanh(self.args[0] / 2)


class LogBell(Primitive):
    runtime = "_log_sigmoid_slope"

    def fdiff(self, argindex: int = 1) -> Expr:
        return -sp.tanh(self.args[0] / 2)


class LogCosh(Primitive):
    runtime = "_log_cosh"

    def fdiff(self, argindex: int = 1) -> Expr:
        return sp.tanh(self.args[0])


class Log1p(Primitive):
    def fdiff(self, argindex: int = 1) -> Expr:
        return 1 / (1 + self.args[0])


class Expm1(Primitive):
    def fdiff(self, argindex: int = 1) -> Expr:
        return sp.exp(self.args[0])


class Hypot(Primitive):
    runtime = "_hypot"


class Scaled(Primitive):
    """phi(z) or Hazard(z) times factors that may be huge where it underflows."""


class TimesLog(Primitive):
    """A weight times a logarithm, with 0 * log(0) = 0."""

    runtime = "_times_log"


class PhiBetween(Primitive):
    """Phi(high) - Phi(low), given low, high and their exact distance."""

    runtime = "_Phi_between"


class phiBetween(Primitive):
    """phi(high) - phi(low), given low, high and their exact distance."""

    runtime = "_phi_between"


class Bivariate(Primitive):
    """The integral of Phi(a + b u) phi(u) from low to high."""

    runtime = "_bivariate"


class Nonzero(Primitive):
    """A divisor that is zero when the column args[1] is constant, which is then refused."""


class Gap(Primitive):
    """The difference of two centres, or a column's distance from one, with no cancellation."""


class Std(Reduction):
    """The standard deviation of a column."""

    def _eval_is_nonnegative(self) -> bool:
        return True


class Peak(Reduction):
    """The largest value in a batch."""

    def _eval_is_positive(self) -> None:
        return None


class SmoothQuantile(Reduction):
    """The t with mean(sigmoid(side * (column - t) / width)) = level.

    Its arguments are column, size, width, level and side.
    """

    def _eval_is_positive(self) -> None:
        return None

    _eval_is_nonnegative = _eval_is_positive


class Solved(Root):
    """A root for the general solver. args[0] holds the residual and its slope."""


LOGARITHMS: dict[type, Callable[[Expr], Expr]] = {
    sigmoid: LogSigmoid,
    Phi: LogPhi,
    Bell: LogBell,
    sp.exp: lambda x: x,
    phi: lambda x: -(x**2) / 2 - sp.log(2 * sp.pi) / 2,
}
