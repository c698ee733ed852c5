import pytest

from derive.authoring.loading import load
from derive.calculus.worksheet import Worksheet
from derive.codegen.backends import target_named
from derive.codegen.passes.lower import Lowering
from derive.codegen.python.module import module_source
from derive.commands.artifact import run_source
from derive.printing.notation import Notation
from support import need_module


@pytest.fixture(
    scope="session",
    params=[
        pytest.param(name, marks=[pytest.mark.thorough] * (name == "jax"))
        for name in ("numpy", "torch", "jax")  # Numba would take a minute to compile them all
    ],
)
def target(request):
    need_module(request.param)
    return target_named(request.param)


@pytest.fixture(scope="session")
def unchecked(target):
    """A file's module, with no artifact check: these tests bring references of their own."""

    def callers(path):
        sheet = Worksheet(load(str(path)).derivation)
        source = module_source(Lowering(sheet).programs, sheet, Notation(), target, "", "")
        module = run_source(source, path.stem + target.suffix)
        exports = sheet.derivation.exports
        # The references are in float64, which a route in float32 cannot meet.
        return lambda name: [x.call for x in target.routes(module, exports[name]) if not x.single]

    return callers
