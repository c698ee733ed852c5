"""Derive a formula once; get its evidence, its LaTeX and its code."""

from derive.authoring.derivation import Derivation
from derive.authoring.operators import delta, dot, partial
from derive.core.errors import DerivationError
from derive.core.steps import Antiderivative, Differentiate, Reflect, Substitute, Using
from derive.functions import Phi, Phi_inv, betaincinv, gammainc, gammaincinv, phi, sigmoid

__all__ = [
    "Antiderivative",
    "Derivation",
    "DerivationError",
    "Differentiate",
    "Phi",
    "Phi_inv",
    "Reflect",
    "Substitute",
    "Using",
    "betaincinv",
    "delta",
    "dot",
    "gammainc",
    "gammaincinv",
    "partial",
    "phi",
    "sigmoid",
]
