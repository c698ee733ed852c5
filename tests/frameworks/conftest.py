import sys
from functools import cache
from pathlib import Path

import pytest

from support import derive, import_file, need_module


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """The module of a derivation in losses/, for a target. Each is built once."""

    @cache
    def module(model, target):
        need_module(target)
        folder, file = tmp_path_factory.mktemp(target), Path(__file__).parent / f"losses/{model}.py"
        outcome = derive("build", file, "--out", folder, "--target", target)
        assert outcome.status == 0, outcome.out + outcome.err
        (path,) = (folder / "generated").glob(f"{model}*.py")
        sys.modules[path.stem] = import_file(path)  # torch.compile looks it up there
        return sys.modules[path.stem]

    return module
