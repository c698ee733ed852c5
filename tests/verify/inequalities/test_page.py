"""The examples in docs/proofs.md."""

import shutil

import pytest

from derive.authoring.derivation import record_of
from derive.verify.evidence import Status
from derive.verify.verifier import Verifier
from support import ROOT, import_file
from test_docs import blocks, run_console

PAGE = ROOT / "docs/proofs.md"


@pytest.mark.thorough
def test_expected_improvement(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "docs/examples", tmp_path / "docs/examples")
    monkeypatch.chdir(tmp_path)
    run_console(PAGE)
    module = import_file(tmp_path / "improvement/generated/improvement.py")
    assert module.improvement(-30.0, 1.0, 0.0) == pytest.approx(1.6319567340914e-199, 1e-12, 0)
    assert module.log_improvement(-60.0, 1.0, 0.0) == pytest.approx(-1809.10846018227, 1e-13)


def test_the_claims_of_convexity():
    names = {}
    exec(*blocks(PAGE, "python"), names)
    record = record_of(names["d"])
    verifier = Verifier(record)
    assert all(verifier.evidence(equation).status is Status.PROVED for equation in record.equations)
