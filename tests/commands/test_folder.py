"""build and check treat the output folder with care."""

import errno
import json
import os
import shutil
from pathlib import Path

import pytest

from support import ROOT, derive, write_derivation

FOCAL = ROOT / "docs/examples/focal.py"

pytestmark = pytest.mark.usefixtures("shared_cache")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def built(tmp_path_factory, shared_cache):
    folder = tmp_path_factory.mktemp("built")
    assert derive("build", FOCAL, "--out", folder).status == 0
    return folder


@pytest.fixture
def out(built, tmp_path):
    return shutil.copytree(built, tmp_path / "out")


def problems(out):
    before = contents(out)
    outcome = derive("check", FOCAL, "--out", out, "--json")
    report = json.loads(outcome.out)
    assert contents(out) == before
    assert outcome.status == (not report["ok"]) == bool(report["files"])
    return {entry["path"]: entry["problem"] for entry in report["files"]}


@pytest.mark.thorough
def test_check_finds_edited_missing_and_left_over_files_and_build_mends_them(out):
    assert problems(out) == {}
    fresh = contents(out)
    (out / "tex/focal/old.tex").write_bytes((out / "tex/focal/p.tex").read_bytes())
    (out / "tex/focal/p.tex").unlink()
    with (out / "generated/focal.py").open("a") as module:
        module.write("# mine\n")
    assert problems(out) == {
        "tex/focal/p.tex": "missing",
        "tex/focal/old.tex": "left over",
        "generated/focal.py": "stale or edited",
    }
    assert derive("build", FOCAL, "--out", out).status == 0
    assert contents(out) == fresh


@pytest.mark.thorough
def test_a_checkout_with_crlf_line_ends_is_up_to_date(out):
    for path, data in contents(out).items():
        path.write_bytes(data.replace(b"\n", b"\r\n"))
    assert problems(out) == {}


@pytest.mark.thorough(every=4)
@pytest.mark.parametrize(
    "path", ["generated/focal.py", "tex/focal.tex", "tex/preview.tex", "tex/focal/notes.tex"]
)
def test_build_stops_at_a_file_that_it_did_not_generate(out, path):
    (out / "tex/focal/p.tex").unlink()
    (out / path).write_text("my own work")
    before = contents(out)
    outcome = derive("build", FOCAL, "--out", out)
    assert outcome.status == 2 and str(out / path) in outcome.err
    assert contents(out) == before


@pytest.mark.thorough
def test_other_files_are_left_alone(out, tmp_path):
    for path in ("tex/thesis.tex", "generated/mine_torch.py", "tex/focal/p.aux"):
        (out / path).write_text("my own work")
    before = contents(out)
    assert derive("build", write_derivation(tmp_path, "d.let('a', s)"), "--out", out).status == 0
    preview = (out / "tex/preview.tex").read_text()
    assert r"\input{focal.tex}" in preview and r"\input{mine.tex}" in preview
    del before[out / "tex/preview.tex"]
    assert before.items() <= contents(out).items()
    assert problems(out) == {}


def test_a_failed_check_changes_nothing(out, tmp_path):
    wrong = tmp_path / "focal.py"
    wrong.write_text(FOCAL.read_text().replace("gamma: 0", "gamma: 1"))
    before = contents(out)
    assert derive("build", wrong, "--out", out).status == 1
    assert contents(out) == before


@pytest.mark.thorough(every=2)
@pytest.mark.parametrize("stage", ["open", "replace"])
def test_an_interrupt_leaves_every_file_whole(out, tmp_path, monkeypatch, stage):
    changed = tmp_path / "focal.py"
    changed.write_text(FOCAL.read_text().replace('tex="s"', 'tex="f"'))
    old, real, calls = contents(out), getattr(Path, stage), []

    def interrupted(path, *arguments, **options):
        calls.extend([path] * (path.suffix == ".tmp"))
        if len(calls) == 2:
            raise KeyboardInterrupt
        return real(path, *arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(Path, stage, interrupted)
        assert derive("build", changed, "--out", out).status == 130
    left = contents(out)
    assert derive("build", changed, "--out", out).status == 0
    new = contents(out)
    assert old != new and left.keys() == old.keys()
    assert all(data in (old[path], new[path]) for path, data in left.items())


def test_an_unwritable_folder_gets_one_line(tmp_path):
    (tmp_path / "file").touch()
    outcome = derive("build", "--out", tmp_path / "file" / "out")
    assert (outcome.status, outcome.out, outcome.err.count("\n")) == (2, "", 1)
    assert "cannot write" in outcome.err


def test_build_sweeps_up_after_a_killed_build(out):
    fresh = contents(out)
    (out / "generated/.focal.py.99.tmp").write_bytes(fresh[out / "generated/focal.py"][:200])
    (out / "tex/focal/.p.tex.99.tmp").touch()
    mine = out / "tex/.thesis.tex.1.tmp"
    mine.write_bytes(b"my own work")
    assert derive("build", FOCAL, "--out", out).status == 0
    assert contents(out) == fresh | {mine: b"my own work"}


def test_a_link_stays_and_its_target_is_renewed(out, tmp_path):
    link, target = out / "generated/focal.py", tmp_path / "losses.py"
    fresh = link.read_text()
    link.rename(target).write_text(fresh + "# stale\n")
    link.symlink_to(target)
    assert derive("build", FOCAL, "--out", out).status == 0
    assert link.is_symlink() and target.read_text() == fresh


def test_a_full_disk_names_the_file(out, monkeypatch):
    def full(*arguments):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    (out / "tex/focal/p.tex").unlink()
    before = contents(out)
    monkeypatch.setattr(shutil, "copymode", full)
    outcome = derive("build", FOCAL, "--out", out)
    assert (
        outcome.status == 2 and f"cannot write {out / 'tex/focal/p.tex'}: No space" in outcome.err
    )
    assert contents(out) == before
