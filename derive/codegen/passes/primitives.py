"""The numerically careful operations that each target's runtime supplies.

`runtime` is the name of the function that a call prints as.
"""

import sympy as sp

from derive.core.nodes import Reduction, Root
from derive.functions.elementary import Log1p as Log1p
from derive.functions.logistic import Bell as Bell
from derive.functions.logistic import LogBell as LogBell
from derive.functions.logistic import LogSigmoid as LogSigmoid
from derive.functions.normal import Hazard as Hazard
from derive.functions.normal import LogPhi as LogPhi
from derive.functions.normal import PhiBetween as PhiBetween


class Primitive(sp.Function):
    runtime: str
    is_real = True


class Hypot(Primitive):
    runtime = "_hypot"


class Scaled(Primitive):
    """phi(z) or Hazard(z) times factors that may be huge where it underflows."""


class TimesLog(Primitive):
    """A weight times a logarithm, with 0 * log(0) = 0."""

    runtime = "_times_log"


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


class Others(Reduction):
    """The sum of weights whose largest is 1, less that 1."""

    def _eval_is_positive(self) -> None:
        return None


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
