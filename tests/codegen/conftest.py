from functools import cache

import pytest

from codegen.lowered import module_of
from derive.authoring.loading import load
from support import ROOT


@pytest.fixture(scope="session")
def example():
    """The module of one of the docs' examples, for a target."""

    @cache
    def made(name, target="numpy"):
        return module_of(load(str(ROOT / f"docs/examples/{name}.py")).derivation, target)

    return made
