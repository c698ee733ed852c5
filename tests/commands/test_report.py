"""`--quiet` and `--format github`."""

import pytest

from support import derive, write_derivation


@pytest.fixture(autouse=True)
def in_a_repository(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("GITHUB_WORKSPACE", raising=False)


def test_quiet_prints_problems_and_the_summary(tmp_path):
    file = write_derivation(tmp_path, "d.let('m', batch.mean(s))")
    assert derive("build", file, "--quiet").out.count("\n") == 1
    assert derive("check", file, "--quiet").out.startswith("All hold")
    write_derivation(tmp_path, "d.claim('c', d.let('m', batch.mean(s)), 0)")
    heading, problem, summary = derive("check", file, "--quiet").out.splitlines()
    assert (heading, summary) == ("mine", "1 failed") and problem.startswith("  FAIL c ")


def test_a_failure_is_annotated_at_its_line(tmp_path):
    file = write_derivation(tmp_path, "d.claim('c', d.let('m', batch.mean(s)), 0)")
    outcome = derive("check", file, "--format", "github")
    assert outcome.status == 1 and "\n  ok   m " in outcome.out
    assert "\n::error file=mine.py,line=7,title=c::c: refuted: " in outcome.out


def test_so_are_warnings_stale_files_and_mistakes(tmp_path):
    body = "x = d.given('x')\nd.export('f_loss', [s, x], [d.let('f', x)])"
    file = write_derivation(tmp_path, body)
    out = derive("check", file, "--format", "github", "--quiet", "--out", "out").out
    assert "\n::warning file=mine.py,line=8,title=f_loss()::f_loss(): numpy code: " in out
    assert "\n::error file=out/generated/mine.py::generated/mine.py: missing\n" in out
    write_derivation(tmp_path, "raise ValueError('100%\\n::notice::mine')")
    outcome = derive("check", file, "--format", "github")
    assert outcome.status == 2 and outcome.out.count("\n") == 1
    assert outcome.out.startswith("::error file=mine.py,line=7::") and "100%25" in outcome.out
