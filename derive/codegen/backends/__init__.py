"""The libraries that code can be generated for. Their names can be had without SymPy."""

from __future__ import annotations

import importlib
import importlib.util
from typing import TYPE_CHECKING

from derive.core.errors import DerivationError

if TYPE_CHECKING:
    from derive.codegen.backends.target import Target

NAMES = ("numpy", "torch", "jax", "numba")


def is_installed(name: str) -> bool:
    return importlib.util.find_spec(name) is not None


def backend(name: str) -> Target:
    """It writes code without its library. Only running that code needs it."""
    return importlib.import_module(f"derive.codegen.backends.{name}").TARGET


def target_named(name: str) -> Target:
    """A back end whose code can be run here."""
    if name not in NAMES:
        raise DerivationError(f"there is no target {name!r}; choose from {', '.join(NAMES)}")
    if not is_installed(name):
        raise DerivationError(
            f"the {name} target needs {name}, which is not installed; run: pip install {name}"
        )
    return backend(name)
