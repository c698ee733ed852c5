"""The PyTorch target."""

from collections.abc import Mapping
from types import ModuleType
from typing import Any, ClassVar
from unittest.mock import patch

import numpy as np
import torch

from derive.codegen.backends.framework import Framework
from derive.codegen.backends.numpy import HOST
from derive.codegen.backends.target import Caller
from derive.codegen.ir import Program, Shape
from derive.core.entries import Export

_GROUP = "        group: The processes that share the batch, if the result is to be that of all.\n"


class Torch(Framework):
    name = "torch"
    suffix = "_torch"
    runtime = (
        *HOST,
        "formulas.py",
        *(
            f"torch/{part}.py"
            for part in (
                *("team", "kernels", "inputs", "batches", "moments", "vectors", "solvers"),
                *("evaluation", "autograd"),
            )
        ),
    )
    scalar_type = "float | Tensor"
    result_types: ClassVar[Mapping[Shape, str]] = dict.fromkeys(Shape, "Tensor")

    def spell(self, function: str) -> str:
        return f"_xp.{function}"

    def keywords(self, program: Program) -> list[str]:
        return ["group: torch.distributed.ProcessGroup | None = None"] * _has_batch(program)

    def context(self, program: Program) -> list[str]:
        return ["group" if _has_batch(program) else "None"]

    def docstring(self, program: Program, text: str) -> str:
        end = '    """'
        return text.removesuffix(end) + _GROUP * _has_batch(program) + end

    def callers(self, module: ModuleType, export: Export) -> list[Caller]:
        """The CPU's route, and the one that other devices and process groups take."""

        def on_host(arguments: Mapping[str, Any]) -> list[Any]:
            tensors = {
                name: torch.tensor(value) if isinstance(value, np.ndarray) else value
                for name, value in arguments.items()
            }
            results = getattr(module, export.name)(**tensors)
            return [x.numpy() for x in (results if len(export.results) > 1 else [results])]

        def on_device(arguments: Mapping[str, Any]) -> list[Any]:
            with patch.object(module, "_CPU_BY_NUMPY", False):
                return on_host(arguments)

        return [on_host, on_device]


def _has_batch(program: Program) -> bool:
    return any(getattr(argument, "range", None) for argument in program.export.arguments)


TARGET = Torch()
