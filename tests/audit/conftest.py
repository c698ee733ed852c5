import functools

import pytest

from derive.audit import command
from derive.audit.verdict.derived import auditor
from derive.authoring import sources
from derive.authoring.loading import load


@pytest.fixture(scope="module", autouse=True)
def work_out_each_derivation_once():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sources, "load", functools.cache(load))
        patch.setattr(auditor, "Calculator", functools.cache(auditor.Calculator))
        yield


@pytest.fixture
def audit(tmp_path):
    """Audits a text, and returns the findings."""

    def run(text, name="paper.tex", against="gaussian_roll", notation=None):
        path = tmp_path / name
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        if notation is not None:
            (tmp_path / "notation.toml").write_text(notation, encoding="utf-8")
            notation = str(tmp_path / "notation.toml")
        return command.audit([str(path)], against, notation).findings

    return run
