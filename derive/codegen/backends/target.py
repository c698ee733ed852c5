"""What a target tells the emitter and the artifact check."""

import builtins
from collections.abc import Callable, Mapping, Sequence
from types import ModuleType
from typing import Any, ClassVar, NamedTuple

from derive.codegen.backends.suffixes import suffix_of
from derive.codegen.ir import INTRINSICS, Program, ResultShape
from derive.codegen.python.dialect import Dialect
from derive.codegen.python.function import FunctionText
from derive.codegen.training.table import FormulaTable
from derive.core.entries import Export

Caller = Callable[[Mapping[str, Any]], list[Any]]

# The routines that all array targets share. A target's own files follow, and override by name.
SHARED = tuple(
    f"shared/{part}.py"
    for part in (
        *("conversion", "inputs", "guards", "tensors", "indexed", "ordered", "running"),
        *("batches", "moments", "kernels", "solvers", "matrices", "scans"),
        *("rounds", "quadrature"),
    )
)
# The special functions, which are written for single entries too.
SPECIAL = tuple(
    f"special/{part}.py"
    for part in (
        *("elementary", "logistic", "normal", "gamma", "incomplete", "bessel", "student"),
        "quadrature",
    )
)


class Route(NamedTuple):
    """A way in which a user can reach a function's code. The build checks every one."""

    call: Caller
    name: str = ""  # continues "the function is wrong ...", as "in float32" does
    single: bool = False  # it is given float32 arrays, and is judged by that precision
    brief: bool = False  # each new shape or call is dear, so it is tried at ordinary points only


class Target:
    name: str
    template: str
    runtime: tuple[str, ...]  # files under runtime/
    python = "3.10"  # the least version that its modules have been run on
    # If so, its modules get private derivatives; if not, objectives for boosters.
    differentiates = False
    intrinsics = INTRINSICS  # those that its back end prints
    compiles_each_shape = False  # if so, it is checked at fewer shapes of the arguments
    array_type: str
    scalar_type = "float"
    result_types: ClassVar[Mapping[ResultShape, str]]
    # The error allowed at extreme inputs, in units of rounding times the problem's conditioning.
    tolerance: float
    tiny = 0.0  # an absolute error that is allowed too

    @property
    def suffix(self) -> str:
        return suffix_of(self.name)

    def dialect(self, program: Program) -> Dialect:
        """How the array back end prints this program."""
        return Dialect("np.{}".format)

    def as_array(self, value: str) -> str:
        """An array that the runtime returns untyped, as a type checker should see it."""
        return value

    def keywords(self, program: Program, table: FormulaTable) -> list[str]:
        """Keyword-only parameters that this target adds to a function."""
        return []

    def footer(self, name: str, functions: Sequence[FunctionText], table: FormulaTable) -> str:
        """Statements that need the helpers to be defined."""
        return ""

    def shadows(self, name: str) -> bool:
        """Whether a public function of this name would hide something that the helpers use."""
        return hasattr(builtins, name)

    def compiles_slowly(self, module: ModuleType) -> bool:
        """Whether each new shape of the arguments costs so much that few should be tried."""
        return False

    def routes(self, module: ModuleType, export: Export) -> list[Route]:
        """Each calls the export with NumPy arguments, by name, and gives NumPy results."""
        raise NotImplementedError
