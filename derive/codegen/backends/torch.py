"""The PyTorch target."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from functools import cache
from types import ModuleType
from typing import Any, ClassVar
from unittest.mock import patch

import numpy as np
import sympy as sp

from derive.codegen import ir
from derive.codegen.backends.framework import Framework
from derive.codegen.backends.target import SHARED, SPECIAL, Route
from derive.codegen.ir import Program, ResultShape
from derive.codegen.passes.along import IN_PAIRS
from derive.codegen.passes.primitives import Closure, Gap, Intermediate, Scaled
from derive.codegen.python.bundling import bundle
from derive.codegen.python.dialect import Dialect
from derive.codegen.python.function import FunctionText
from derive.codegen.python.odds import with_shared_parts
from derive.codegen.python.temporaries import with_rows_reused
from derive.codegen.training import rules
from derive.codegen.training.precision import float32_part
from derive.codegen.training.samples import batches, unshared
from derive.codegen.training.table import FormulaTable, body_name, is_private
from derive.core.entries import Export
from derive.core.exports import AND_GRAD, gradient_inputs
from derive.functions import record_of

_GROUP = "group: The processes that share the batch, if the result is to be that of all."
_KERNELS_FOR_FLOATS = ("_Phi", "_phi", "_Phi_inv", "_log_Phi", "_hazard", "_hypot", "_above")


class Torch(Framework):
    name = "torch"
    runtime = (
        "formulas.py",
        *SHARED,
        *SPECIAL,
        *(
            f"torch/{part}.py"
            for part in (
                *("primitives", "inputs", "kernels", "batches", "tensors", "numbers", "classes"),
                *("moments", "solvers", "factorising", "evaluation", "opaque", "ranks"),
                *("autograd", "operators", "spending"),
            )
        ),
    )
    scalar_type = "float | Tensor"
    result_types: ClassVar[Mapping[ResultShape, str]] = dict.fromkeys(ResultShape, "Tensor")
    tiny = 2.0**-1022  # torch.sigmoid gives 0 for a subnormal result

    def dialect(self, program: Program) -> Dialect:
        if _is_opaque(program):
            return _DIALECT._replace(members="_listed_members")
        return _DIALECT._replace(masks=True)

    def keywords(self, program: Program, table: FormulaTable) -> list[str]:
        group = ["group: torch.distributed.ProcessGroup | None = None"]
        return super().keywords(program, table) + group * _has_batch(program)

    def keyword_notes(self, program: Program, table: FormulaTable) -> list[str]:
        return super().keyword_notes(program, table) + [_GROUP] * _has_batch(program)

    def context(self, program: Program) -> list[str]:
        return ["group" if _has_batch(program) else "None"]

    def compute(self, program: Program) -> str:
        body = body_name(program.export)
        if _is_opaque(program):
            return f'_Opaque("{program.export.name}", {body})'
        return f"_reading_numbers({body})" if _is_on_moments(program) else body

    def result(self, program: Program, call: str, table: FormulaTable) -> str:
        export = program.export
        twin = rules.twin(export, table.rules(export))
        has_rows = twin and any(len(x.axes) > 1 for x in twin.results) and not export.results[1:]
        return f"_spending({call})" if has_rows and not export.results[0].axes else call

    def options(self, program: Program, table: FormulaTable) -> dict[str, str]:
        export = program.export
        part = "" if _is_opaque(program) else float32_part(program)
        options = {"float32": f'"{part}"'} if part else {}
        if reason := unshared(export):
            options["share"] = f'_unshared("{reason}")'
        elif _has_batch(program):
            options["share"] = "_gathered" if table.powers(export) is None else "_pooled"
        return options

    def footer(self, name: str, functions: Sequence[FunctionText], table: FormulaTable) -> str:
        """Compilers' caches and saved programs know an operator by name, so that follows the code.

        It does not follow the notes, the notation or the file's name.
        """
        rows = super().footer(name, functions, table)
        is_opaque = any(_is_opaque(function.program) for function in functions)
        parts = [text for x in functions for text in (self.checks(x), self.body(x))]
        code = "\n".join([*parts, rows, "_call, _register", *["_register_opaque"] * is_opaque])
        digest = hashlib.sha256((code + bundle(self.runtime, code).helpers).encode()).hexdigest()
        readable = re.sub(r"^(?![A-Za-z])|\W", "x", name, flags=re.ASCII)[:50]
        opaque = f'\n_register_opaque("{readable}_{digest[:16]}_opaque")' * is_opaque
        return f'{rows}\n_register("{readable}_{digest[:16]}"){opaque}'

    def private_results(self, call: Any, name: str, *arguments: Any) -> Any:
        return call(name, None, *arguments)

    def routes(self, module: ModuleType, export: Export) -> list[Route]:
        """The code is the same on each. Its precision follows the arguments and their device."""
        import torch  # only now, since workers cannot be forked after it

        def tensors(arguments: Mapping[str, Any]) -> dict[str, Any]:
            pairs = arguments.items()
            return {key: torch.tensor(x) if isinstance(x, np.ndarray) else x for key, x in pairs}

        def call(arguments: Mapping[str, Any]) -> list[Any]:
            return [x.numpy() for x in self.results(module, export, tensors(arguments))]

        def without_float64(arguments: Mapping[str, Any]) -> list[Any]:
            with patch.object(module, "_WITHOUT_FLOAT64", (torch.device("cpu"),)):
                return call(arguments)

        def as_traced(arguments: Mapping[str, Any]) -> list[Any]:
            with patch.object(module, "_is_known", lambda x: False):
                return call(arguments)

        def by_autograd(arguments: Mapping[str, Any]) -> list[Any]:
            given, trained = tensors(arguments), gradient_inputs(export)
            for var in trained:
                value = torch.as_tensor(given[var.name], dtype=torch.float64)
                given[var.name] = value.requires_grad_()
            value = getattr(module, export.name.removesuffix(AND_GRAD))(**given)
            gradients = torch.autograd.grad(value, [given[var.name] for var in trained])
            return [x.detach().numpy() for x in (value, *gradients)]

        routes, formula = [Route(call)], vars(module)["_FORMULAS"][export.name]
        if getattr(formula.compute, "__qualname__", "").startswith("_reading_numbers"):
            routes.append(Route(as_traced, "with tensors for single numbers"))
        # Any other formula widens float32 at once, and so takes the first route.
        if part := formula.float32:
            routes.append(Route(call, "in float32", single=True))
        if part == "all":
            routes.append(Route(without_float64, "on a device without float64", single=True))
        is_loss = export.name.removesuffix(AND_GRAD) in vars(module) and not is_private(export)
        if is_loss and gradient_inputs(export) and batches(export) and not export.constant:
            routes.append(Route(by_autograd, "through autograd", brief=True))
        return routes


def _cheapened(loop: ir.Loop) -> ir.Loop:
    return with_rows_reused(with_shared_parts(loop))


_DIALECT = Dialect(
    "_xp.{}".format,
    "torch",
    always_spelt=("expm1", "atanh", "acosh"),
    is_frugal=True,
    everyone="_Batch",
    finishes=False,
    cheapen=_cheapened,
)


def _is_on_moments(program: Program) -> bool:
    """Whether it only takes moments, polynomials in them, and functions that take floats."""
    on_classes = ir.Members | ir.Count | ir.Moments | ir.Polynomials
    others = [step for step in program.steps if not isinstance(step, on_classes)]
    formulas = sp.Tuple(*(x for step in program.steps for x in step.formulas_read))
    return (
        any(isinstance(step, ir.Moments) for step in program.steps)
        and all(isinstance(step, ir.Map | ir.Require) and not step.indices for step in others)
        and all(map(_takes_floats, formulas.atoms(sp.Function, sp.And, sp.Or)))
    )


def _takes_floats(call: sp.Expr) -> bool:
    """Others may join a condition on a float with one on a tensor, which PyTorch cannot do."""
    record = record_of(call)
    kernel = record.kernel if record else getattr(call, "runtime", None)
    is_arithmetic = isinstance(call, Gap | Scaled | Intermediate | ir.Field)
    return kernel in _KERNELS_FOR_FLOATS if kernel else is_arithmetic or bool(record)


def _has_batch(program: Program) -> bool:
    return bool(batches(program.export))


def _is_opaque(program: Program) -> bool:
    """Whether its steps depend on its data or lengths, or it must never hold all pairs at once."""
    for step in ir.walk(program.steps):
        if isinstance(step, ir.Solve | ir.Quantile | ir.Average | ir.Sort | ir.Scan | ir.Integrate):
            return True
        if isinstance(step, ir.Routine) and step.function in IN_PAIRS:
            return True
        if isinstance(step, ir.Loop):
            widest = (x.indices | ir.axes_of(*x.formulas_read) for x in step.body)
            if any(sum(map(ir.is_batch, axes)) > 1 for axes in widest):
                return True
    formulas = [formula for step in ir.walk(program.steps) for formula in step.formulas_read]
    closures = [x for formula in formulas for x in formula.atoms(Closure)]
    formulas += [closure.applied(*closure.parameters) for closure in closures]
    calls = (x for formula in formulas for x in formula.atoms(sp.Function))
    return any(_iterates(record.kernel) for record in map(record_of, calls) if record)


@cache
def _iterates(kernel: str | None) -> bool:
    return bool(kernel) and "def _while(" in bundle(Torch.runtime, kernel or "").helpers


TARGET = Torch()
