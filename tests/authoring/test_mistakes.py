"""A mistake in a derivation file gets one line, with the file and the line."""

import pytest

from support import derive, write_derivation

LOSS = "loss = d.let('loss', batch.mean(y * s))\n"

# Each is on the body's last line.
MISTAKES = {
    "d.let('a', s + Symbol('k'))": "the symbol 'k' is not declared",
    "d.let('a', s + k)": "NameError: name 'k' is not defined",
    "d.let('a', Derivation('other').given('k'))": "the symbol 'k' is not declared",
    "d.let('scores', s)": "the name 'scores' is already taken",
    LOSS + "d.claim('loss', s, s)": "already taken, at",
    LOSS + "d.let('Loss', s)": "differ only in case",
    "d.given('lambda')": "Python keyword",
    "d.let('a/b', s)": "not a Python identifier",
    "d.let('50%', s)": "not a Python identifier",
    "d.let('aux', s)": "Windows",
    "d.let('a' * 300, s)": "too long",
    "d.let('_a', s)": "generated helpers",
    "d.let('a', s, tex='\\beta')": "control character",
    "d.let('a', s, tex='x_{')": "unbalanced",
    "d.let('a', s, label='a b')": "the label",
    "d.let('a', 's + 1')": "expected a formula",
    "d.let('a', s, color=1)": "color",
    "d.let('a', s * __import__('math').pi)": "rounded float",
    "d.let('a', (2 * s)[batch.twin()])": "name it with d.let",
    "d.let('a', s[d.axis('classes')])": "an index of 'classes'",
    "d.let('a', s / 0)": "not a real number",
    "d.let('a', besselj(0, s))": "besselj is not supported",
    "d.given('k', (0, 1))": "a domain is a SymPy set",
    "d.given('k', FiniteSet(1, 2))": "must be an Interval",
    "batch.where(y, 0)": "labels are -1 or +1",
    LOSS + "d.diff('g', loss, y)": "no derivative in 'labels'",
    LOSS + "d.export('f', [s], [loss])": "needs the input 'labels'",
    LOSS + "d.export('f', [s, y, s], [loss])": "twice",
    LOSS + "d.export('f', [s, y], [2 * loss])": "named quantities",
    LOSS + "d.export('float', [s, y], [loss])": "needs the name 'float' itself",
    LOSS + "d.export('f', [s, y, d.given('np')], [loss])": "needs the name 'np' itself",
    LOSS + "d.text('See {@lost}.')": "no known equation: lost",
    "x = d.given('x')\ng = d.let('g', Integral(abs(x - exp(-x)), (x, 0, batch.mean(s))))\n"
    "d.export('f', [s], [g])": "that place was not found",
    "p = d.given('p', Interval(0, 1))\nd.claim('c', Abs(p), p, at={p: -1})": "outside the domain",
    "d.let('a', (s": "not valid Python",
    "raise SystemExit(0)": "SystemExit",
}


@pytest.mark.parametrize("body", MISTAKES)
def test_names_the_line_and_the_cause(tmp_path, body):
    path = write_derivation(tmp_path, body)
    outcome = derive("build", path, "--out", tmp_path / "out")
    assert outcome.status == 2, outcome
    assert outcome.err.startswith(f"derive: {path}:{6 + len(body.splitlines())}: ")
    assert MISTAKES[body] in outcome.err and outcome.err.count("\n") == 1
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x = 1", "defines no derivation"),
        ("from derive import *\nd = Derivation('a')", "no equation to check"),
        ("from derive import *\nd, e = Derivation('a'), Derivation('b')", "2 derivations"),
        ("from derive import *\nd = Derivation('preview')\nd.let('a', 1)", "tex/preview.tex"),
    ],
)
def test_a_file_needs_one_usable_derivation(tmp_path, text, message):
    path = tmp_path / "mine.py"
    path.write_text(text)
    outcome = derive("build", path, "--out", tmp_path)
    assert outcome.status == 2 and message in outcome.err and f"{path}:" in outcome.err


@pytest.mark.parametrize("encode", [lambda t: ("\ufeff" + t).encode(), str.encode])
def test_a_file_saved_on_windows_loads(tmp_path, encode):
    path = write_derivation(tmp_path, LOSS)
    path.write_bytes(encode(path.read_text().replace("\n", "\r\n")))
    assert derive("show", path).status == 0
