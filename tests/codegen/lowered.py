"""Code straight from a derivation, without the checks of a build."""

from functools import cache

from derive.calculus.worksheet import Worksheet
from derive.codegen.backends import target_named
from derive.codegen.passes.lower import Lowering
from derive.codegen.python.module import module_source
from derive.commands.artifact import run_source
from derive.printing.notation import Notation


@cache
def lowering_of(record):
    return Lowering(Worksheet(record))


def source_of(record, target="numpy", programs=None):
    lowering, target = lowering_of(record), target_named(target)
    if target.intrinsics != lowering.intrinsics:
        lowering = Lowering(lowering.sheet, target.intrinsics)
    return module_source(programs or lowering.programs, lowering.sheet, Notation(), target, "", "")


def module_of(record, target="numpy", programs=None):
    return run_source(source_of(record, target, programs), f"{record.name}_{target}")
