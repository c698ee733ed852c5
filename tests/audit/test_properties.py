"""Random formulas, typed in random styles, and a short fuzz run. All are seeded."""

import random
import re

import pytest
import sympy as sp

from audit import cases
from derive.core.errors import DerivationError

SYMBOLS = {r"\mu": sp.Symbol("mu"), "x": sp.Symbol("x"), "t": sp.Symbol("t")}
BRACKETS = ["(%s)", r"\left(%s\right)", r"\bigl[%s\bigr]", r"\left\{%s\right\}", r"\Big(%s\Big)"]
DRESS = ["%s", "%s", "{%s}", r"\,%s\!", r"\textcolor{red}{%s}", r"\underbrace{%s}_{\text{it}}"]


def tree(rng, depth):
    if not depth:
        return rng.choice([*SYMBOLS, "2", "3", "0.5"])
    operator = rng.choice(["+", "-", "*", "*", "/", "^2", "exp", "neg"])
    arity = 1 if operator in ("^2", "neg") else 2
    if operator == "exp":
        return operator, rng.choice(list(SYMBOLS))
    return operator, *(tree(rng, rng.randrange(depth)) for _ in range(arity))


def value(node):
    if isinstance(node, str):
        return SYMBOLS.get(node) or sp.Rational(node)
    a, b = value(node[1]), value(node[-1])
    forms = {"+": a + b, "-": a - b, "*": a * b, "/": a / (1 + b**2), "^2": a**2, "neg": -a}
    return sp.exp(a) if node[0] == "exp" else forms[node[0]]


def typed(node, rng):
    if isinstance(node, str):
        return f"{node} "
    a, b = (rng.choice(DRESS) % typed(part, rng) for part in (node[1], node[-1]))
    fa, fb = (rng.choice(BRACKETS[1:] if len(text) < 40 else BRACKETS) % text for text in (a, b))
    fa, fb = (rf"\left[{{}}+{text}\right]" for text in (fa, fb))
    below = f"1 + {fb}^2"
    forms = {
        "+": [f"{a} + {fb}", f"{b} + {fa}"],
        "-": [f"{a} - {fb}", f"-{fb} + {fa}", f"{a} − {fb}"],
        "*": [f"{fa}{fb}", rf"{fb} \cdot {fa}", rf"{fa}\times{fb}"],
        "/": [rf"\frac{{{a}}}{{{below}}}", f"{fa}/({below})", f"({below})^{{-1}}{fa}"],
        "^2": [f"{fa}^2", f"{fa}^{{2}}", f"{fa}{fa}"],
        "neg": [f"-{fa}", rf"{fa} \cdot -1"],
        "exp": [f"e^{{{a}}}", rf"\exp{fa}", rf"\mathrm{{e}}^{{{a}}}"],
    }
    return rng.choice(forms[node[0]])


def judged(audit, pairs):
    text = "\n\n".join(rf"\[ 1 + 0 + [{left}] = 1 + [{right}] \]" for left, right in pairs)
    return [finding.verdict for finding in audit(text)]


def test_a_formula_agrees_with_itself_in_any_style(audit):
    rng = random.Random(1)
    trees = [tree(rng, 4) for _ in range(40)]
    assert judged(audit, [(typed(t, rng), typed(t, rng)) for t in trees]) == ["agrees"] * 40


def test_a_formula_agrees_with_sympys_expansion_of_it(audit):
    rng = random.Random(2)
    trees = [tree(rng, 3) for _ in range(40)]
    pairs = [(typed(t, rng), sp.latex(sp.expand(value(t)))) for t in trees]
    assert judged(audit, pairs) == ["agrees"] * 40


@pytest.mark.thorough
def test_different_formulas_never_agree(audit):
    rng = random.Random(3)
    trees = [(tree(rng, 2), tree(rng, 2)) for _ in range(30)]
    trees = [(a, b) for a, b in trees if sp.simplify(value(a) - value(b)) != 0]
    pairs = [(typed(a, rng), typed(b, rng)) for a, b in trees]
    assert len(pairs) > 20
    assert judged(audit, pairs) == ["disagrees"] * len(pairs)


PIECES = re.findall(
    r"\S+",
    r"""$ $$ \[ \] { } { } ( ) [ ] | ^ _ & \\ = = = + - / , ' 0 1 2 x k e d \mu_0 \tau \sigma_k y_i
    \frac \sqrt \sum \prod \int \lim \partial \nabla \left \right \Phi \ln \dots \in \to \quad
    \begin{cases} \end{cases} \begin{align} \end{align} \begin{split} \end{split} \mathcal{B} \hat
    \def\a \a \let \newcommand #1 % \text \underbrace \label \infty \mathbf ` − \over \bf < . :""",
)


def damaged(rng):
    text = rng.choice(cases.RIGHT["gaussian_roll"])
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(text) + 1)
        text = f"{text[:at]} {rng.choice(PIECES)} {text[at + rng.choice((0, 0, 1, 4)) :]}"
    return f"\\[ {text} \\]"


def noise(rng):
    return f"$ {' '.join(rng.choices(PIECES, k=rng.randint(2, 12)))} $"


@pytest.mark.thorough(every=4)
@pytest.mark.parametrize("name", ["fuzz.tex", "fuzz.md"])
@pytest.mark.parametrize("make", [damaged, noise])
def test_fuzzed_input_gets_a_verdict_or_a_clear_refusal(audit, name, make):
    rng, judged_count = random.Random(name), 0
    for _ in range(6):
        text = "\n\n".join(make(rng) for _ in range(20))
        try:
            findings = audit(text, name)
        except DerivationError as error:
            assert "limit" in str(error)
            continue
        judged_count += len(findings)
        for finding in findings:
            assert finding.detail
            assert 1 <= finding.line <= finding.end_line <= text.count("\n") + 1
    assert judged_count > 20
