"""The command's output and status, and the examples in its manual."""

import json
import re
import shlex

import pytest

from support import ROOT, derive, write_derivation

RIGHT, WRONG = r"$\tau = \mu_0 + \sigma_0 u$", r"$\tau = \mu_0 + \sigma_1 u$"
SESSIONS = [
    session
    for page in ("audit.md", "notation.md")
    for session in re.findall(
        r"```console\n\$ derive (.*?)\n(.*?)```",
        (ROOT / "docs" / page).read_text(encoding="utf-8"),
        re.DOTALL,
    )
]


def file_with(folder, text, name="paper.tex"):
    (folder / name).write_text(text, encoding="utf-8")
    return folder / name


@pytest.mark.parametrize(("arguments", "shown"), SESSIONS, ids=range(len(SESSIONS)))
def test_the_manual_shows_real_output(arguments, shown, monkeypatch):
    monkeypatch.chdir(ROOT / "docs" / "examples" / "audit")
    assert derive(*shlex.split(arguments)).out == shown


def test_the_manual_shows_the_example_notation():
    example = (ROOT / "docs/examples/audit/notation.toml").read_text(encoding="utf-8")
    assert f"```toml\n{example}```" in (ROOT / "docs/notation.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("text", "status"),
    [
        (RIGHT, 0),
        (f"{RIGHT}\n{WRONG} % derive: skip", 0),
        (f"{RIGHT} {WRONG}", 1),
        (rf"{RIGHT} $\tau = \xi$", 1),
        ("", 1),
        (r"Only $x$, a condition $y_i = 1$ and a name $\xi = \tau$.", 1),
        (f"{WRONG} % derive: skip", 1),
    ],
)
def test_status(tmp_path, text, status):
    assert derive("audit", file_with(tmp_path, text)).status == status


def test_each_file_needs_something_to_check_unless_it_holds_macros(tmp_path):
    macros = file_with(tmp_path, r"\def\thr{\tau}", "macros.tex")
    paper = file_with(tmp_path, r"$\thr = \mu_0 + \sigma_0 u$")
    assert derive("audit", macros, paper).status == 0
    outcome = derive("audit", macros, paper, file_with(tmp_path, "Words.", "intro.tex"))
    assert outcome.status == 1
    assert "intro.tex: nothing to check" in outcome.out


def test_json(tmp_path):
    path = file_with(
        tmp_path, "\\begin{equation}\n\\tau =\n\\mu_0 + \\sigma_0 u \\label{a}\\end{equation}"
    )
    outcome = derive("audit", path, "--json")
    entry = {"file": str(path), "line": 2, "end_line": 3, "label": "a"}
    assert json.loads(outcome.out) == {
        "equations": [entry | {"verdict": "agrees", "detail": "proved", "rule": "proof"}]
    }
    assert outcome.err == "Checked against gaussian_roll\n"


@pytest.mark.parametrize(
    ("text", "name"),
    [
        (RIGHT, "gaussian_roll"),
        (
            r"$|\mathcal{B}_0| \hat{F}_0(t) = \sum_{j \in \mathcal{B}_0} \theta((t - s_j)/h_0)$",
            "kde_roll",
        ),
    ],
)
def test_the_derivation_is_chosen_by_its_own_results(tmp_path, text, name):
    outcome = derive("audit", file_with(tmp_path, text))
    assert outcome.status == 0
    assert f"Checked against {name}\n" in outcome.out


def test_bad_input_is_one_line_with_status_2(tmp_path):
    paper = file_with(tmp_path, RIGHT)
    for arguments in (
        [tmp_path / "absent.tex"],
        [tmp_path],
        [paper, "--against", "absent"],
        [paper, "--notation", paper],
    ):
        outcome = derive("audit", *arguments)
        assert (outcome.status, outcome.out, outcome.err.count("\n")) == (2, "", 1)


def test_a_wrong_derivation_confirms_nothing(tmp_path):
    mine = write_derivation(tmp_path, 'd.let("m", batch.mean(s), by=[2 * batch.mean(s)])')
    paper = file_with(tmp_path, r"$m = \frac{2}{|B|} \sum_j \text{scores}_j$")
    outcome = derive("audit", paper, "--against", mine)
    assert outcome.status == 1
    assert "unreadable: it rests on 'm', which does not hold" in outcome.out
