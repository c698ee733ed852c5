"""The JAX target."""

from collections.abc import Mapping
from types import ModuleType
from typing import Any, ClassVar

import numpy as np

from derive.codegen.backends.framework import Framework
from derive.codegen.backends.target import SHARED, SPECIAL, Route
from derive.codegen.ir import Program, Shape
from derive.codegen.python.dialect import Dialect
from derive.core.entries import Export


class Jax(Framework):
    name = "jax"
    suffix = "_jax"
    runtime = (
        *SHARED,
        *SPECIAL,
        "numpy/primitives.py",
        "formulas.py",
        *(
            f"jax/{part}.py"
            for part in (
                "primitives",
                "tensors",
                "loops",
                "kernels",
                "factorising",
                "evaluation",
                "autodiff",
            )
        ),
    )
    scalar_type = "float | jax.Array"
    result_types: ClassVar[Mapping[Shape, str]] = dict.fromkeys(Shape, "jax.Array")
    # XLA takes subnormal numbers for zero, which shows in results up to 2**52 times their size.
    tiny = 2.0**-970

    def dialect(self, program: Program) -> Dialect:
        return Dialect("jnp.{}".format, barrier="_as_written", masks=True)

    def compiles_slowly(self, module: ModuleType) -> bool:
        """XLA takes seconds over the incomplete gamma and beta functions."""
        return hasattr(module, "_tail_rule")

    def routes(self, module: ModuleType, export: Export) -> list[Route]:
        import jax  # only now, since workers cannot be forked after it

        def call(arguments: Mapping[str, Any]) -> list[Any]:
            with jax.enable_x64(True):
                return [np.asarray(x) for x in self.results(module, export, arguments)]

        return [Route(call)]


TARGET = Jax()
