"""The NumPy target."""

from collections.abc import Mapping
from types import ModuleType
from typing import ClassVar

from derive.codegen.backends.target import INDEXED, SPECIAL, Caller, Target
from derive.codegen.ir import Shape
from derive.core.entries import Export

# What needs NumPy alone.
HOST = (
    *(
        f"numpy/{part}.py"
        for part in (
            *("arrays", "inputs", "results", "tensors", "batches", "moments", "polynomials"),
            *("kernels", "bivariate", "solvers"),
        )
    ),
    *INDEXED,
    *SPECIAL,
)


class NumPy(Target):
    name = "numpy"
    suffix = ""
    template = "numpy.py.jinja"
    runtime = (*HOST, "numpy/scipy_special.py")
    array_type = "ArrayLike"
    result_types: ClassVar[Mapping[Shape, str]] = {
        Shape.SCALAR: "float",
        Shape.ARRAY: "Array",
        Shape.ELEMENTWISE: "Any",
    }
    tolerance = 200

    def spell(self, function: str) -> str:
        return f"np.{function}"

    def as_array(self, value: str) -> str:
        return f"np.asarray({value})"

    def caller(self, module: ModuleType, export: Export) -> Caller:
        function = getattr(module, export.name)
        if len(export.results) == 1:
            return lambda arguments: [function(**arguments)]
        return lambda arguments: list(function(**arguments))


TARGET = NumPy()
