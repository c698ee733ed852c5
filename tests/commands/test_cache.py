"""A build does again only what an edit has touched, and the cache never changes what it finds."""

import json
import os
import random
import shutil
from pathlib import Path

import pytest

from derive.calculus import worksheet
from derive.commands import cache
from derive.commands.artifact import ArtifactCheck
from derive.commands.examiner import Examiner
from derive.core.deadline import OutOfTime
from derive.verify.verifier import Verifier
from support import derive, write_derivation

# Each line of a derivation file, with the edits that may be made to it. Some make a claim false.
LINES = {
    "x": [
        'x = d.given("x", Interval(0, 2))',
        'x = d.given("x")',
        'x = d.given("x", note="A step.")',
    ],
    "text": ['d.text("First.")', 'd.text("Of {x}, see {@f}.", heading="Two")', ""],
    "other": ["", 'd.let("total", batch.mean(s))'],  # the calculus folds it into `slope`
    "f": [
        'f = d.let("f", x**2)',
        'f = d.let("f", x**3)',
        'f = d.let("f", x**2, note="A square.")',
        'f = d.let("f", x**2, tex="F", label="square")',
    ],
    "g": ['g = d.let("g", batch.mean(x * s))', 'g = d.let("g", 3 * batch.mean(x * s))'],
    "slope": ['d.diff("slope", g, x)'],
    "claim": ['d.claim("c", f, 0, relation=">=")', 'd.claim("c", f, 2 * x, relation="<=")', ""],
    "of_f": ['d.export("of_f", [x], [f])', 'd.export("of_f", [x], [f], note="Its power.")'],
    "of_g": ['d.export("of_g", [x, s], [g])', 'd.export("of_g", [s, x], [g])'],
}
FLAGS = [[], [], ["--strict"], ["--notation", "../notation.toml"], ["--only", "of_f"]]
EVERYTHING = ["f", "g", "slope", "c", "of_f()", "of_g()"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DERIVE_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def write(**chosen):
    lines = (forms[chosen.get(name, 0)] for name, forms in LINES.items())
    return write_derivation(Path.cwd(), "\n".join(lines))


def files(out):
    return {path.relative_to(out): path.read_bytes() for path in Path(out).rglob("*.*")}


@pytest.fixture
def verified(monkeypatch):
    """Runs a command, and gives the equations and functions that were really checked."""
    names, examine, check = [], Verifier.examine, ArtifactCheck.check

    def examining(self, equation):
        names.append(equation.name)
        return examine(self, equation)

    def checking(self, source, target, exports):
        names.extend(f"{export.name}()" for export in exports)
        return check(self, source, target, exports)

    def run(*arguments, status=0):
        names.clear()
        assert derive(*arguments).status == status
        return list(names)

    monkeypatch.setattr(Verifier, "examine", examining)
    monkeypatch.setattr(ArtifactCheck, "check", checking)
    return run


@pytest.fixture(scope="module")
def first_build(tmp_path_factory):
    home = tmp_path_factory.mktemp("first")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(home)
        patch.setenv("DERIVE_CACHE_DIR", str(home / "cache"))
        assert derive("build", write()).status == 0
    return home


@pytest.fixture
def warm(first_build, tmp_path):
    """The file has been built once, in another folder."""
    shutil.copytree(first_build, tmp_path, dirs_exist_ok=True)
    return write()


@pytest.mark.thorough(every=2)
@pytest.mark.parametrize("seed", range(2))
def test_random_edits_give_the_same_bytes_and_report_with_and_without_it(seed, monkeypatch):
    rng, chosen, home = random.Random(seed), {}, Path.cwd()
    Path("notation.toml").write_text("[symbols]\nx = 'z'\n[labels]\nf = 'mine'")
    for _ in range(10):
        for name in rng.sample(list(LINES), 2):
            chosen[name] = rng.randrange(len(LINES[name]))
        monkeypatch.chdir(home)
        file, flags, outcomes = write(**chosen), rng.choice(FLAGS), []
        for out, more in (("with", []), ("without", ["--no-cache"])):
            (home / out).mkdir(exist_ok=True)
            monkeypatch.chdir(home / out)
            outcomes.append((derive("build", file, *flags, *more), files(".")))
        assert outcomes[0] == outcomes[1], (chosen, flags)
        assert outcomes[0][0].status in (0, 1)


def test_an_edit_to_prose_needs_no_calculus(warm, monkeypatch):
    monkeypatch.setattr(Examiner, "preparing", None)
    file = write(x=0, text=1, f=2, of_f=1)
    file.write_text(f'"""A new summary, which moves each line."""\n{file.read_text()}')
    assert derive("build", file).status == 0
    module = Path("generated/mine.py").read_text()
    assert all(text in module for text in ("A new summary", "A square.", "Its power."))
    assert "Two" in Path("tex/mine.tex").read_text()


def test_an_edit_to_an_equation_is_verified_with_what_rests_on_it(warm, verified):
    assert verified("build", write(f=1)) == ["f", "c", "of_f()"]
    assert verified("build", write(f=3)) == []
    assert verified("build", write(claim=1)) == ["c"]
    assert verified("build", write(other=1))[:2] == ["total", "slope"]


def test_new_files_are_never_made_from_results_that_were_not_verified(warm, monkeypatch):
    """As when a step runs out of time in one build and not in another."""

    def too_slow(seconds):
        raise OutOfTime

    monkeypatch.setattr(worksheet, "deadline", too_slow)
    Path("ours.toml").write_text("[labels]\nf = 'F'")
    assert derive("build", warm, "--notation", "ours.toml").status == 1


def test_a_change_behind_a_claim_refutes_it_each_time(warm, verified):
    assert verified("build", write(f=1, x=1), status=1) == ["f", "g", "slope", "c"]
    assert verified("build", write(f=1, x=1), status=1) == ["c"]


def test_check_and_no_cache_neither_read_nor_write_it(warm, folder, verified):
    before = {file: file.stat().st_mtime_ns for file in folder.iterdir()}
    assert verified("check", warm) == verified("build", warm, "--no-cache") == EVERYTHING
    assert before == {file: file.stat().st_mtime_ns for file in folder.iterdir()}


def test_options_are_part_of_the_key(warm, verified):
    assert verified("build", warm) == []
    assert verified("build", warm, "--time-limit", 50) == EVERYTHING


def test_so_are_the_toolkits_source_and_the_packages(tmp_path, monkeypatch):
    toolkit, site = tmp_path / "derive", tmp_path / "site"
    (toolkit / "models").mkdir(parents=True)
    monkeypatch.setattr(cache, "MODELS", toolkit / "models")
    monkeypatch.syspath_prepend(site)
    changes = [
        lambda: (toolkit / "rule.py").write_text("1"),
        lambda: (toolkit / "rule.py").write_text("2"),
        lambda: (site / "sympy-1.14.0.dist-info").mkdir(parents=True),
        lambda: (site / "sympy-1.14.0.dist-info").rename(site / "sympy-1.14.1.dist-info"),
        lambda: monkeypatch.setenv("NUMBA_DISABLE_JIT", "1"),
    ]
    for change in changes:
        cache.Cache.of_user().entry(str).write("known")
        assert cache.Cache.of_user().entry(str).read() == "known"
        change()
        assert cache.Cache.of_user().entry(str).read() is None


DAMAGE = {
    "cut short": lambda file, other: file.write_bytes(file.read_bytes()[:40]),
    "edited": lambda file, other: file.write_text(file.read_text().replace("yes", "no!")),
    "another's answer": lambda file, other: shutil.copy(other, file),
    "not text": lambda file, other: file.write_bytes(bytes(range(256))),
    "other JSON": lambda file, other: file.write_text("[" * 10**5),
    "a folder": lambda file, other: (file.unlink(), file.mkdir()),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_entry_is_no_answer(damage):
    entry, other = (cache.Cache.of_user().entry(key.strip) for key in "ab")
    entry.write("yes"), other.write("no")
    assert json.loads(entry.file.read_text()) and entry.read() == "yes"
    DAMAGE[damage](entry.file, other.file)
    assert entry.read() is None
    entry.write("yes")
    assert entry.read() == (None if damage == "a folder" else "yes")


def test_nor_is_one_that_another_user_wrote(monkeypatch):
    (entry := cache.Cache.of_user().entry(str)).write("forged")
    monkeypatch.setattr(cache, "_user", lambda: entry.file.stat().st_uid + 1)
    assert entry.read() is None


def test_a_damaged_and_read_only_cache_costs_only_time(warm, folder, verified, monkeypatch):
    def read_only(*arguments):
        raise PermissionError

    before = files("generated")
    for file in folder.iterdir():
        file.write_text(file.read_text().replace("1", "2"))
    monkeypatch.setattr(cache.tempfile, "mkstemp", read_only)
    assert verified("build", warm) == EVERYTHING and files("generated") == before


def test_it_is_bounded_and_drops_what_was_used_longest_ago(folder, monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 3 * 4096)
    entries = [cache.Cache.of_user().entry(key.strip) for key in "abcde"]
    (folder / "mine.json").write_text("not the cache's")
    for age, entry in enumerate(entries):
        entry.write("known")
        os.utime(entry.file, (age, age))
    entries[0].read()
    cache.Cache.of_user().trim()
    assert [entry.file.exists() for entry in entries] == [True, False, False, True, True]
    assert (folder / "mine.json").exists()


def test_a_mistake_in_prose_is_reported_before_anything_is_verified(verified):
    file = write_derivation(Path.cwd(), 'd.let("m", batch.mean(s))\nd.text("See {@n}.")')
    assert verified("build", file, status=2) == verified("check", file, status=2) == []
