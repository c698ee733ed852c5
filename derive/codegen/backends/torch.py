"""The PyTorch target."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from types import ModuleType
from typing import Any, ClassVar
from unittest.mock import patch

import numpy as np

from derive.codegen.backends.framework import Framework
from derive.codegen.backends.numpy import HOST
from derive.codegen.backends.target import Route
from derive.codegen.ir import Program, Shape
from derive.codegen.training.samples import batches
from derive.codegen.training.table import Table
from derive.core.entries import Export

_GROUP = "group: The processes that share the batch, if the result is to be that of all."


class Torch(Framework):
    name = "torch"
    suffix = "_torch"
    runtime = (
        *HOST,
        "formulas.py",
        *(
            f"torch/{part}.py"
            for part in (
                *("device", "kernels", "guards", "inputs", "tensors", "cpu", "batches"),
                *("moments", "solvers", "grids", "evaluation", "ranks", "autograd"),
            )
        ),
    )
    scalar_type = "float | Tensor"
    result_types: ClassVar[Mapping[Shape, str]] = dict.fromkeys(Shape, "Tensor")

    def spell(self, function: str) -> str:
        return f"_xp.{function}"

    def keywords(self, program: Program, table: Table) -> list[str]:
        group = ["group: torch.distributed.ProcessGroup | None = None"]
        return super().keywords(program, table) + group * _has_batch(program)

    def keyword_notes(self, program: Program, table: Table) -> list[str]:
        return super().keyword_notes(program, table) + [_GROUP] * _has_batch(program)

    def context(self, program: Program) -> list[str]:
        return ["_among(group)" if _has_batch(program) else "None"]

    def footer(self, name: str, programs: Sequence[Program], table: Table, bodies: str) -> str:
        """The operator's name follows the formulas, and not the notes, notation or file name."""
        rows = super().footer(name, programs, table, bodies)
        digest = hashlib.sha256(f"{bodies}{rows}".encode()).hexdigest()[:16]
        readable = re.sub(r"^(?![A-Za-z])|\W", "x", name, flags=re.ASCII)[:60]
        return f'{rows}\n_register_operator("{readable}_{digest}")'

    def private_results(self, call: Any, name: str, *arguments: Any) -> Any:
        return call(name, None, *arguments)

    def routes(self, module: ModuleType, export: Export) -> list[Route]:
        """The CPU's route, and the one that other devices and process groups take."""
        import torch  # only now, since workers cannot be forked after it

        def on_host(arguments: Mapping[str, Any]) -> list[Any]:
            tensors = {
                name: torch.tensor(value) if isinstance(value, np.ndarray) else value
                for name, value in arguments.items()
            }
            return [x.numpy() for x in self.results(module, export, tensors)]

        def on_device(arguments: Mapping[str, Any]) -> list[Any]:
            with patch.object(module, "_CPU_BY_NUMPY", False):
                return on_host(arguments)

        return [Route(on_host), Route(on_device, "on a device")]


def _has_batch(program: Program) -> bool:
    return bool(batches(program.export))


TARGET = Torch()
