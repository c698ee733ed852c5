"""The Numba target: the NumPy module's functions and input rules, as compiled loops."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from types import ModuleType
from typing import Any

from derive.codegen.backends.loops.function import Definition, compiled
from derive.codegen.backends.loops.integrals import INTEGRAND
from derive.codegen.backends.loops.layout import defined, laid_out
from derive.codegen.backends.numpy import PLAIN, NumPy
from derive.codegen.backends.target import SPECIAL, Route
from derive.codegen.ir import Moments, Overwrite, Polynomials, Program, Quantile, Running
from derive.codegen.python.bundling import bundle, functions_used
from derive.codegen.python.wrapping import wrap
from derive.codegen.training.table import FormulaTable
from derive.core.entries import Export

_PARTS = ("compiling", "machine", "elementary", "batches", "moments", "search", "ordering")
_BUILT_ON_KERNELS = ("quadrature", "products", "matrices", "running", "calling")
_CALLED = dict.fromkeys(("float", "int", "max", "min", "range"), "builtins") | {"prange": "numba"}


class Numba(NumPy):
    name = "numba"
    template = "numba.py.jinja"
    intrinsics = frozenset({Moments, Quantile, Polynomials, Running, Overwrite})
    python = "3.11"
    runtime = (
        *PLAIN,
        *(f"numba/{part}.py" for part in (*_PARTS, "kernels", *_BUILT_ON_KERNELS)),
    )

    def parts(self, functions: Sequence[Any]) -> Iterator[tuple[Any, str, list[str]]]:
        """Each function with its body, and the private functions that follow it."""
        shared: list[Definition] = []
        for function in functions:
            checks = [line.removeprefix("    ") for line in function.checks.splitlines()]
            known, made = len(shared), compiled(function.program, checks, shared)
            results = ", ".join(made.results)
            results = f"{function.record}({results})" if function.record else results
            helpers = [*map(defined, (made.kernel, *made.routines))]
            helpers += (f'@np.errstate(all="ignore")\n{defined(x)}' for x in shared[known:])
            body = laid_out([*made.body, f"return {results}"])
            body, *helpers = (_unhidden(text, function.program) for text in (body, *helpers))
            yield function, body, helpers

    def shadows(self, name: str) -> bool:
        return super().shadows(name) or bool(bundle(self.runtime, name).imports)

    def footer(self, name: str, functions: Sequence[Any], table: FormulaTable) -> str:
        """Tells Numba of the functions above that kernels call."""
        made = [compiled(function.program, [], []) for function in functions]
        routines = [routine for parts in made for routine in parts.routines]
        code = "\n".join(map(defined, [*routines, *(parts.kernel for parts in made)]))
        groups = {
            "_compile_passes": [x.name for x in routines if INTEGRAND not in x.name],
            "_compile_integrands": [x.name for x in routines if INTEGRAND in x.name],
            "_compile_special": functions_used(self.runtime, SPECIAL, code),
        }
        calls = (f"{call}({', '.join(names)})" for call, names in groups.items() if names)
        lines = [line for call in calls for line in wrap("", call, "")]
        everything = code + bundle(self.runtime, "\n".join([code, *lines])).helpers
        digest = hashlib.sha256(everything.encode()).hexdigest()[:16]
        return "\n".join([f'_FINGERPRINT = "{digest}"', *lines])

    def routes(self, module: ModuleType, export: Export) -> list[Route]:
        """Float32 compiles a second kernel, so it is tried where a result is written in it."""
        double, single = super().routes(module, export)
        writes_arrays = any(result.axes for result in export.results)
        return [double, single] if writes_arrays else [double]


def _unhidden(code: str, program: Program) -> str:
    """An argument may have the name of a function that the code calls."""
    names = {var.name for var in (*program.export.arguments, *program.export.floors)}
    for name in sorted(names & _CALLED.keys()):
        code = re.sub(rf"(?<![\w.]){name}\(", f"{_CALLED[name]}.{name}(", code)
    return code


TARGET = Numba()
