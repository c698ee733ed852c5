"""The NumPy target."""

from collections.abc import Mapping
from types import ModuleType
from typing import Any, ClassVar

from derive.codegen.backends.target import SHARED, SPECIAL, Route, Target
from derive.codegen.ir import Program, ResultShape
from derive.codegen.python.dialect import Dialect
from derive.codegen.python.odds import with_shared_odds
from derive.core.entries import Export

# What needs NumPy alone.
PLAIN = (
    *SHARED,
    *SPECIAL,
    *(
        f"numpy/{part}.py"
        for part in (
            *("primitives", "arrays", "inputs", "results", "tensors", "batches", "moments"),
            *("polynomials", "kernels", "solvers"),
        )
    ),
)


class NumPy(Target):
    name = "numpy"
    template = "numpy.py.jinja"
    runtime = (*PLAIN, "numpy/factorising.py", "numpy/scipy_special.py", "numpy/running.py")
    array_type = "ArrayLike"
    result_types: ClassVar[Mapping[ResultShape, str]] = {
        ResultShape.SCALAR: "float",
        ResultShape.ARRAY: "Array",
        ResultShape.ELEMENTWISE: "Any",
    }
    tolerance = 200

    def dialect(self, program: Program) -> Dialect:
        # The arguments of an elementwise function have no axes, and yet may be arrays.
        simpler = () if ResultShape.ELEMENTWISE in program.shapes else (("_Phi", "_scalar_Phi"),)
        return super().dialect(program)._replace(cheapen=with_shared_odds, for_numbers=simpler)

    def as_array(self, value: str) -> str:
        return f"np.asarray({value})"

    def routes(self, module: ModuleType, export: Export) -> list[Route]:
        def call(arguments: Mapping[str, Any]) -> list[Any]:
            results = getattr(module, export.name)(**arguments)
            return list(results) if len(export.results) > 1 else [results]

        return [Route(call), Route(call, "in float32", single=True)]


TARGET = NumPy()
