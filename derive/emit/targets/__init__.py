"""The array libraries that code can be generated for."""

import importlib
import importlib.util

from derive.core.errors import DerivationError
from derive.emit.targets.target import Target

NAMES = ("numpy", "torch", "jax")


def target_named(name: str) -> Target:
    if importlib.util.find_spec(name) is None:
        raise DerivationError(
            f"the {name} target needs {name}, which is not installed; run: pip install {name}"
        )
    return importlib.import_module(f"derive.emit.targets.{name}").TARGET
