"""The libraries that code can be generated for."""

import importlib
import importlib.util

from derive.codegen.backends.target import Target
from derive.core.errors import DerivationError

NAMES = ("numpy", "torch", "jax", "numba")


def target_named(name: str) -> Target:
    if importlib.util.find_spec(name) is None:
        raise DerivationError(
            f"the {name} target needs {name}, which is not installed; run: pip install {name}"
        )
    return importlib.import_module(f"derive.codegen.backends.{name}").TARGET
