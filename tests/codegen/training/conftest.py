import sys
from functools import cache
from pathlib import Path

import pytest

from derive.authoring.loading import load
from derive.calculus.worksheet import Worksheet
from derive.codegen.backends import target_named
from derive.codegen.passes.lower import Lowering
from derive.codegen.python.module import module_source
from derive.codegen.training.private import private_exports
from derive.printing.notation import Notation
from support import import_file, need_module


@cache
def _lowered(model):
    sheet = Worksheet(load(str(Path(__file__).parent / f"losses/{model}.py")).derivation)
    programs = Lowering(sheet).programs
    sheets = [Worksheet(private.record) for private in private_exports(sheet, programs)]
    return sheet, programs, [(Lowering(own).programs[0], own) for own in sheets]


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """The module of a derivation in losses/. It skips a build's checks, which are slow."""

    @cache
    def module(model, library):
        need_module(library)
        (sheet, programs, private), target = _lowered(model), target_named(library)
        private = private if target.differentiates else []
        path = tmp_path_factory.mktemp(library) / f"{model}{target.suffix}.py"
        path.write_text(
            module_source(programs, sheet, Notation(), target, "", "", private), "utf-8"
        )
        sys.modules[path.stem] = import_file(path)  # torch.compile looks it up there
        return sys.modules[path.stem]

    return module
