"""The names that `derive` offers."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from derive import laws
from derive.authoring import derivation
from derive.authoring.chance import covariance, entropy, expectation, kl, probability, variance
from derive.authoring.matrices import as_matrix, det, diag, inverse, logdet, outer, trace
from derive.authoring.operators import delta, dot, partial, shift, stop_gradient
from derive.core.errors import DerivationError
from derive.core.exclusive import ENGINE
from derive.core.policy import Policy
from derive.core.steps import Antiderivative, Differentiate, Reflect, Substitute, Using
from derive.core.variable import Structure
from derive.functions import Phi, Phi_inv, betaincinv, gammainc, gammaincinv, phi, sigmoid

if TYPE_CHECKING:
    from derive.commands.findings import Findings

__all__ = [
    "Antiderivative",
    "Derivation",
    "DerivationError",
    "Differentiate",
    "Phi",
    "Phi_inv",
    "PositiveDefinite",
    "Reflect",
    "Substitute",
    "Symmetric",
    "Using",
    "as_matrix",
    "betaincinv",
    "covariance",
    "delta",
    "det",
    "diag",
    "dot",
    "entropy",
    "expectation",
    "gammainc",
    "gammaincinv",
    "inverse",
    "kl",
    "laws",
    "logdet",
    "outer",
    "partial",
    "phi",
    "probability",
    "shift",
    "sigmoid",
    "stop_gradient",
    "trace",
    "variance",
]

Symmetric, PositiveDefinite = Structure.Symmetric, Structure.PositiveDefinite


class Derivation(derivation.Derivation):
    """An ordered list of inputs, named quantities, claims and exports.

    With `strict`, generated code that loses digits at extreme inputs fails the build.
    """

    def check(
        self,
        *,
        targets: str | Sequence[str] = "numpy",
        strict: bool = False,
        time_limit: float | None = None,
    ) -> "Findings":
        """Verify the equations so far, and run the code of the exports. No file is touched."""
        from derive.commands.findings import findings  # it loads the whole engine

        seconds = 1 if time_limit is None else time_limit
        if not (isinstance(seconds, int | float) and 0 < seconds < math.inf):
            raise DerivationError(f"time_limit is a positive number of seconds, not {time_limit!r}")
        record = derivation.record_of(self)
        if not record.equations:
            raise DerivationError("the derivation has no equation to check")
        names = [targets] if isinstance(targets, str) else targets
        with ENGINE:
            return findings(record, names, Policy(strict, time_limit))
