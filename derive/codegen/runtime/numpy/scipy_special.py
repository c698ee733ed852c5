"""What the NumPy target takes from SciPy. A module imports it only if it needs one of these."""

from typing import Any

import scipy.special


def _loggamma(x: Any) -> Any:
    """log(|gamma(x)|)."""
    return scipy.special.gammaln(x)


def _gamma(x: Any) -> Any:
    return scipy.special.gamma(x)


def _digamma(x: Any) -> Any:
    return scipy.special.digamma(x)
