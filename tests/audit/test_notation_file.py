"""The TOML notation file."""

import re

import pytest

from derive.authoring import sources
from derive.core.errors import DerivationError
from derive.printing.notation_file import read_notation

# Stored files outlive releases, so this text must keep its meaning and is never to be edited.
VERSION_1 = r"""
version = 1
coding = "-1/+1"

[symbols]
fpr = '\epsilon'
tau = ['T', 'T^*']

[sizes]
B = 'n'

[labels]
roll = "eq:loss"

[only.kde_roll]
coding = "0/1"
symbols = { bandwidth0 = 'b', fpr = 'q' }

[only.someone_elses.symbols]
anything = 'A'
"""


@pytest.fixture
def read(tmp_path):
    def run(text, *names):
        path = tmp_path / "notation.toml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        models = [sources.load(name).derivation for name in names or ["gaussian_roll"]]
        return read_notation(str(path), models)

    return run


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_version_1_file_opens(read, encoding, newline):
    found = read(VERSION_1.replace("\n", newline).encode(encoding), "gaussian_roll", "kde_roll")
    gaussian, kde = found["gaussian_roll"], found["kde_roll"]
    names = sources.load("gaussian_roll").derivation.names
    assert [gaussian.tex(names[name]) for name in ("fpr", "tau")] == [r"\epsilon", "T"]
    assert gaussian.tex(names["B"].where(names["labels"], -1).size) == "n_{-1}"
    assert gaussian.label(names["roll"]) == "eq:loss"
    assert (gaussian.coding, kde.coding) == ((-1, 1), (0, 1))
    assert (kde.symbols["fpr"], kde.symbols["bandwidth0"]) == ("q", "b")


def test_an_empty_file_changes_nothing(read):
    notation = read("")["gaussian_roll"]
    assert (notation.symbols, notation.labels, notation.coding) == ({}, {}, None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("version = 2", "reads version = 1"),
        ("[symbol]", "did you mean 'symbols'"),
        ("symbols = 1", "must be a table"),
        ("[symbols]\nsigma_0 = 'S'", "did you mean 'sigma0'"),
        ('[symbols]\ncoding = "0/1"', "before the first"),
        ('[symbols]\ntau = "\\tau"', "single quotes"),
        ('[symbols]\ntau = "\\alpha"', "single quotes"),
        ("[symbols]\ntau = '\\\\tau'", "one backslash"),
        ("[symbols]\ntau = 3", "TeX in quotes"),
        ("[symbols]\ntau = '{T'", "unbalanced"),
        ("[symbols]\ntau = 'T(#1)'", "takes 0 argument"),
        ("[symbols]\ntau = 'T_@'", "has no sample index"),
        ("[symbols]\ntau = '\\mu_{0}'", "'mu0' and 'tau'"),
        ("[labels]\ntau = 'eq:gauss-grad-y1'", "both have the label"),
        ("[labels]\ntau = 'a b'", "may hold only"),
        ("coding = '1/2'", "coding must be"),
        ("[only.gaussian_rol.symbols]", "did you mean 'gaussian_roll'"),
    ],
)
def test_a_mistake_is_named(read, text, message):
    with pytest.raises(DerivationError, match=f"notation.toml: .*{re.escape(message)}"):
        read(text)


def test_an_audit_reads_the_authors_symbols_macros_and_coding(audit):
    notation = (
        "coding = '0/1'\n[symbols]\nh = '\\yhat_@'\nin_sample_error = ['J', 'NLL(\\mathbf{w})']"
    )
    text = r"""\newcommand{\yhat}{\hat{y}}
    $J = -\frac1N \sum_n [y_n \ln \yhat_n + (1 - y_n) \ln(1 - \hat y_n)] = NLL(\mathbf{w})$
    $J = \frac1N \sum_n \ln(1 + e^{-y_n \mathbf{w}^T \mathbf{x}_n})$"""
    found = audit(text, against="logistic_regression", notation=notation)
    assert [finding.verdict for finding in found] == ["agrees", "agrees", "disagrees"]
