"""The numerically careful operations that each target's runtime supplies.

`runtime` is the name of the function that a call prints as.
"""

from typing import Any

import sympy as sp
from sympy import Expr

from derive.core.graph import free_axes
from derive.core.nodes import Reduction, Root
from derive.functions.elementary import Log1p as Log1p
from derive.functions.logistic import Bell as Bell
from derive.functions.logistic import LogBell as LogBell
from derive.functions.logistic import LogSigmoid as LogSigmoid
from derive.functions.logistic import SmoothQuantile as SmoothQuantile
from derive.functions.normal import Hazard as Hazard
from derive.functions.normal import LogPhi as LogPhi
from derive.functions.normal import PhiBetween as PhiBetween


class RuntimeCall(sp.Function):
    runtime: str
    is_real = True


class Hypot(RuntimeCall):
    runtime = "_hypot"


class Scaled(RuntimeCall):
    """phi(z) or Hazard(z) times factors that may be huge where it underflows."""


class Weighted(RuntimeCall):
    """args[0] * args[1], which is 0 where the first is, even if the second is not finite."""

    runtime = "_weighted"


class FinitePeak(RuntimeCall):
    """The largest entry of a row, or 0 if all are masked."""

    runtime = "_finite_peak"


class OnItsAxis(RuntimeCall):
    """The choice args[0], or 0 where it is the ignored args[1]. What is read there is not used."""

    runtime = "_stand_in"
    axes = property(lambda self: free_axes(self.args[0]))  # so that a delta takes it for a choice


class OffZero(RuntimeCall):
    """args[0] ** args[1] in the slope of a norm, which is 0 where that would be infinite."""

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        base, exponent = self.args
        return exponent * OffZero(base, exponent - 1) if argindex == 1 else self * sp.log(base)


class Nonzero(RuntimeCall):
    """A divisor that is zero when the column args[1] is constant, which is then refused."""


class Gap(RuntimeCall):
    """The difference of two centres, or a column's distance from one, with no cancellation."""


class Intermediate(RuntimeCall):
    """args[0], computed on its own. args[1], if there is one, is a comment on its form."""

    @classmethod
    def eval(cls, formula: Expr, *note: Any) -> Expr | None:
        return cls(formula.args[0], *(note or formula.args[1:])) if type(formula) is cls else None

    def _eval_is_positive(self) -> bool | None:
        return self.args[0].is_positive

    def _eval_is_nonnegative(self) -> bool | None:
        return self.args[0].is_nonnegative


class Horner(RuntimeCall):
    """The polynomial in args[0] with the coefficients that follow, the lowest first."""


class Patched(RuntimeCall):
    """A plain formula, a test, a careful formula for where that holds, its name and a comment."""

    plain = property(lambda self: self.args[0])
    test = property(lambda self: self.args[1])
    careful = property(lambda self: self.args[2])


class Where(RuntimeCall):
    """args[1] where the test args[0] holds, and args[2] elsewhere."""

    runtime = "_where"


class Closure(sp.Atom):
    """A formula in its parameters alone. No pass sees into it, so it is computed only if called.

    Each of its `steps` is a symbol and its value, which later steps and the result may read.
    """

    def __new__(cls, parameters: sp.Tuple, steps: sp.Tuple, result: Expr, *words: str) -> Any:
        closure = super().__new__(cls)
        closure.parameters, closure.steps, closure.result = parameters, steps, result
        closure.name, closure.note = words
        return closure

    def _hashable_content(self) -> tuple[Any, ...]:
        return self.parameters, self.steps, self.result, self.name, self.note

    def _sympystr(self, printer: Any) -> str:
        return str(printer._print(self.applied(*self.parameters)))

    def applied(self, *arguments: Expr) -> Expr:
        """As one formula."""
        values = dict(zip(self.parameters, arguments, strict=True))
        for symbol, value in self.steps:
            values[symbol] = Intermediate(value.xreplace(values))
        return self.result.xreplace(values)


class Patch(RuntimeCall):
    """`Patched` as back ends get it: the plain value, the test, a `Closure`, and its arguments."""


class Std(Reduction):
    """The standard deviation of a column."""

    def _eval_is_nonnegative(self) -> bool:
        return True


class TotalOfOthers(Reduction):
    """The sum of weights whose largest is 1, less that 1."""

    keeps_sign = True

    def _eval_is_positive(self) -> None:
        return None


class Peak(Reduction):
    """The largest value in a batch."""

    keeps_sign = True

    def _eval_is_positive(self) -> None:
        return None


class Solved(Root):
    """A root for the general solver. args[0] holds the residual and its slope."""
