"""No module keeps an old formula in silence, whichever targets a command is given."""

import importlib.util
import json
import shutil
from pathlib import Path

import pytest

from support import derive, need_module, write_derivation

# Its PyTorch module holds private derivatives and terms.
BODY = 'd.export("my_loss", [s], [d.let("loss", batch.mean(s**{power}))])'
TORCH = "generated/mine_torch.py"


def write(power):
    return write_derivation(Path.cwd(), BODY.format(power=power))


@pytest.fixture(scope="module")
def built(tmp_path_factory, shared_cache):
    need_module("torch")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("built"))
        assert derive("build", write(2), "--target", "numpy", "--target", "torch").status == 0
        return Path.cwd()


@pytest.fixture(autouse=True)
def in_a_copy(built, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(built, tmp_path / "copy"))


@pytest.fixture
def without_torch(monkeypatch):
    real = importlib.util.find_spec
    monkeypatch.setattr(importlib.util, "find_spec", lambda x: None if x == "torch" else real(x))


def problems(*options):
    report = json.loads(derive("check", "mine.py", "--json", *options).out)
    assert report["ok"] == (not report["files"])
    return {each["path"]: each["problem"] for each in report["files"]}


def test_check_finds_an_edit_without_the_library(without_torch):
    assert problems() == {}
    Path(TORCH).write_text(Path(TORCH).read_text().replace("**2", "**3") + "\n")
    assert problems() == {TORCH: "stale or edited"}


def test_a_build_names_what_it_cannot_renew_and_check_fails(without_torch):
    before = Path(TORCH).read_text()
    assert derive("build", write(4), "--strict").status == 1
    outcome = derive("build", write(4), "--quiet")
    assert outcome.status == 0 and f"warn {TORCH}" in outcome.out
    assert Path(TORCH).read_text() == before and problems() == {TORCH: "stale or edited"}


def test_a_build_renews_what_it_can():
    assert "torch code" not in derive("build", "mine.py").out
    assert "torch code" in derive("build", write(4)).out
    assert "scores**4" in Path(TORCH).read_text() and problems() == {}


def test_modules_go_with_the_last_export(without_torch):
    write_derivation(Path.cwd(), 'd.let("loss", batch.mean(s))')
    assert problems()[TORCH] == "left over"
    assert derive("build", "mine.py").status == 0 and not Path(TORCH).exists()


def test_a_forgotten_option_is_named():
    Path("ours.toml").write_text("[labels]\nloss = 'L'")
    Path(TORCH).unlink()
    assert derive("build", "mine.py", "--notation", "ours.toml").status == 0
    assert "options: derive build mine.py --notation ours.toml" in derive("check", "mine.py").out
