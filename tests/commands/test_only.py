"""--only keeps the named results, what they rest on, and the prose about them."""

import re

import pytest

from support import derive, import_file, write_derivation

BODY = """
    d.text("The mean", heading="First.")
    mu = d.let("mu", batch.mean(s))
    d.text("centres the loss,")
    loss = d.let("loss", batch.mean((s - mu) ** 2))
    d.text("An aside.", heading="Second.")
    top = d.let("top", 2 * mu)
    d.text("It is bounded:", heading="Third.")
    d.claim("bound", loss, 0, relation=">=")
    d.text("By {@bound}, a least value has")
    d.diff("grad", loss, s)
    d.table("values", {"Top": top}, [{mu: 1}], caption="Values of {top}, 100% exact.")
    d.claim("wrong", top, mu)
    d.export("my_loss", [s], [loss])
    d.export("upper", [s], [top])
"""


@pytest.fixture
def run(tmp_path):
    path = write_derivation(tmp_path, BODY)
    return lambda command, *names: derive(
        command, path, "--out", tmp_path, *(f"--only={name}" for name in names)
    )


def test_a_loss_brings_its_gradient_and_what_the_prose_cites(run, tmp_path):
    assert run("build", "my_loss").status == 0
    fragments = {path.stem for path in (tmp_path / "tex/mine").iterdir()}
    assert fragments == {"mu", "loss", "bound", "bound.steps", "grad", "grad.steps"}
    section = (tmp_path / "tex/mine.tex").read_text()
    assert re.findall(r"paragraph\{(\w+)", section) == ["First", "Third"]
    assert "derive build mine.py --only my_loss\n" in section
    module = import_file(tmp_path / "generated/mine.py")
    assert module.my_loss_and_grad([1, 3])[0] == 1 and not hasattr(module, "upper")
    assert run("check", "my_loss").status == 0
    assert run("check").status == 1


def test_a_narrower_build_counts_what_it_removes(run):
    assert run("build", "my_loss", "upper").status == 0
    summary = run("build", "upper").out.splitlines()[-1]
    changed, total, removed = map(
        int, re.match(r"\D*(\d+) of (\d+).* (\d+) were", summary).groups()
    )
    assert changed <= total and removed == 4


def test_a_table_has_its_caption_and_label(run, tmp_path):
    assert run("build", "values").status == 0
    table = (tmp_path / "tex/mine/values.tex").read_text()
    assert r"\caption{Values of $\text{top}$, 100\% exact.}" in table
    assert r"\label{tab:mine:values}" in table


def test_a_misspelt_name(run):
    outcome = run("build", "my_los")
    assert outcome.status == 2 and "did you mean 'my_loss'" in outcome.err
