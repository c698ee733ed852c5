"""Derive a formula once; get its evidence, its LaTeX and its code."""

from derive.core.errors import DerivationError
from derive.core.functions import Phi, Phi_inv, phi, sigmoid
from derive.core.operators import dot, partial
from derive.core.steps import Antiderivative, Differentiate, Reflect, Substitute, Using
from derive.notebook import Derivation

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
    "dot",
    "partial",
    "phi",
    "sigmoid",
]
