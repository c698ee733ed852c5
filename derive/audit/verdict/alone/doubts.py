"""Rules for a link that fails here, and may be right as its author meant it.

They withhold an alarm, and never grant an agreement.
"""

import contextlib
import re
from dataclasses import replace

from derive.audit.meaning.alone import values
from derive.audit.report import CONDITION, UNCHECKED
from derive.audit.syntax.words import MOMENTS
from derive.audit.verdict.alone import gaps
from derive.audit.verdict.alone.inquiry import Inquiry
from derive.audit.verdict.alone.link import MULTIPLIED
from derive.audit.verdict.alone.trials import LinkTrial
from derive.audit.verdict.rules import Rules

DOUBTS = Rules()
rule = DOUBTS.rule
_ROUNDING = 0.05
_MOST_TRIED = 6  # readings
_EXPECTATION = re.compile(r"E|\\\w+\{E\}")


@rule(
    CONDITION,
    fires="It is not true that $(a + b)^2 = a^2 + b^2$.",
    spares="It is not hard to see that $(a + b)^2 = a^2 + b^2$.",
)
def denied(case: Inquiry) -> str | None:
    return "the text denies it" if case.setting.is_denied else None


@rule(
    UNCHECKED,
    fires=r"$$p(x) \propto 2 e^{-(x - m)^2} = e^{-x^2 + 2 m x}$$",
    spares=r"$$p(x) \propto e^{-(x - m)^2} = e^{-x^2 - 2 m x - m^2}$$",
)
def dropped_constant(case: Inquiry) -> str | None:
    """After a ∝, authors write = for what is equal but for a constant factor."""
    link = case.link
    if not case.setting.follows_a_proportion:
        return None
    for reading in list(case.failed)[:_MOST_TRIED] if link.variables else ():
        with contextlib.suppress(values.Undecided):
            if LinkTrial(link, reading, MULTIPLIED, link.variables).holds():
                return "it follows a ∝, and holds only up to a constant factor"
    return None if link.variables else "it follows a ∝, in a variable that is not named"


@rule(UNCHECKED, fires=r"$0.33 \cdot 3 = 1$", spares=r"$0.3 \cdot 3 = 1.2$")
def rounded_figures(case: Inquiry) -> str | None:
    return (
        "its figures seem to be rounded" if any(map(_seems_rounded, case.failed.values())) else None
    )


def _seems_rounded(trial: LinkTrial) -> bool:
    sample = trial.first
    assert sample is not None and sample.env is not None
    is_constant = not sample.env.point.drawn
    nodes = trial.nodes if is_constant else trial.roles.own
    decimals = [n for n in nodes if n.kind == "number" and "." in n.text]
    if is_constant and decimals and not values.is_array(sample.left):
        with contextlib.suppress(ArithmeticError):
            env = trial.under(replace(trial.reading, rounded=True)).environment(*sample.place)
            if env and env.value(trial.left).overlaps(env.value(trial.right)):
                return True
        inputs = (n for n in decimals if n is not trial.right and len(n.text.lstrip("0.")) > 1)
        if trial.right.kind == "number" and not any(inputs):
            return False  # nothing in it can have been rounded, but for the result
    cells = values.entries(sample.left), values.entries(sample.right)
    is_round = re.fullmatch(r"(\d \\cdot )?10\^.*|[1-9]\d?000+", trial.right.tex)
    is_exact = not is_constant or (
        all(x.is_integer() for x in (*cells[0], *cells[1])) and not is_round
    )
    is_near = all(
        abs(a - b) <= _ROUNDING * abs(a).max(abs(b)) for a, b in zip(*cells, strict=False)
    )
    return is_near and (any(n.text != "0.5" for n in decimals) or not is_exact)


@rule(
    UNCHECKED,
    fires=r"$\nabla_x x^T A x = 2 A x$",
    spares=r"$\nabla_x x^T A x = 3 A x$",
)
def usual_fact(case: Inquiry) -> str | None:
    """It holds given something that authors take for granted, such as p + q = 1."""
    return gaps.guessed(case)


@rule(
    UNCHECKED,
    fires=r"$E_t x + 2 c + 1 = E_t y + 2 c + 1$",
    spares=r"$\mathbb{E}_t[x] + 2 c + 1 = \mathbb{E}_t[y] + 2 c + 1$",
)
def loose_notation(case: Inquiry) -> str | None:
    """Such are E_t x, a bare Var, a formula for y that is one for ŷ, and the labels p^1, p^2."""
    nodes = case.link.roles.nodes
    defined = {definition.name.text for definition in case.link.fullest.definitions}
    odd = {r"\hat{y}"} - defined if "y" in defined else set()
    odd |= {word for word in MOMENTS if len(word) > 1 and word.isalpha()}
    factors = (kid for node in nodes if node.kind == "multiply" for kid in node.kids[:-1])
    found = [n for n in factors if n.kind == "name" and n.kids and _EXPECTATION.fullmatch(n.text)]
    found += [n for n in nodes if n.kind == "name" and n.text in odd]
    found = [] if case.link.named else found
    powers = (n for n in case.link.roles.own if n.kind == "power" and n.kids[0].kind != "number")
    found += [n for n in powers if n.kids[1].tex == "1"]
    return f"test points do not model {found[0].tex}" if found else None


@rule(
    UNCHECKED,
    fires=r"$$D = |a - b| + |c - d| = (a + c) - (b + d)$$",
    spares=r"$$D = |a - b|^2 + c = a^2 + b^2 + 2 a b + c$$",
)
def holds_for_some_values(case: Inquiry) -> str | None:
    if case.link.is_universal or (case.link.named and not case.facts.formulas_of(case.link.named)):
        return None
    cheap = (t for t in case.suspects if not (t.is_costly or t.has_labels))
    with contextlib.suppress(values.Undecided):
        if case.exception or any(trial.holds_somewhere() for trial in cheap):
            return "it holds for some values only"
    return None
