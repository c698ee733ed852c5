"""The special functions, one file per family."""

from derive.functions.logistic import sigmoid
from derive.functions.normal import Phi, Phi_inv, phi

__all__ = ["Phi", "Phi_inv", "phi", "sigmoid"]
