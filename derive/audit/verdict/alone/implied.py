"""Rules that judge a link by another one, which it implies and the author did not write."""

import contextlib
from dataclasses import replace

from derive.audit import limits
from derive.audit.meaning.alone.joint import parts
from derive.audit.meaning.alone.values import AllowanceSpent, Undecided
from derive.audit.report import DISAGREES
from derive.audit.source.tokens import tokenise
from derive.audit.syntax.atoms import Row
from derive.audit.syntax.builder import build
from derive.audit.syntax.fences import unpunctuated
from derive.audit.syntax.trees import plain
from derive.audit.syntax.words import is_density
from derive.audit.verdict.alone.chain import ParsedChain
from derive.audit.verdict.alone.inquiry import Inquiry
from derive.audit.verdict.alone.link import Link
from derive.audit.verdict.alone.mends import PLAIN_KINDS, mends
from derive.audit.verdict.rules import Rules

DENSITIES = Rules()


def implied(link: Link, left: Row, right: Row) -> Inquiry:
    """A step with these sides, in the link's place."""
    chain, setting = ParsedChain([left, right], link.facts), replace(link.setting, is_step=True)
    return Inquiry(Link(chain, (0, 1), link.facts, setting, link.origin))


@DENSITIES.rule(
    DISAGREES,
    fires=r"$$p(x) = \frac{1}{\sqrt{2 \pi s}} e^{-\frac{(x - m)^2}{2 s^2}}$$",
    spares=r"$$p(x) = \frac{1}{\sqrt{2 \pi s}} e^{-\frac{(x - m)^2}{2 s}}$$",
)
def not_normalised(link: Link) -> str | None:
    """A bell-shaped density does not integrate to 1, and with one edit it does."""
    head, setting, facts = link.left, link.setting, link.facts
    is_a_law = is_density(head) or (head.kind == "call" and head.text[:1] in (";", "|"))
    if not is_a_law or setting.is_step or link.order or link.up_to or setting.is_denied:
        return None
    x, *others = parts(head)[0]
    is_cut_off = plain(x.text) in facts.domains or setting.statement.conditions
    if others or is_cut_off or not x.is_letter or not {x.text, r"\pi"} <= link.right.free_letters:
        return None
    start, end = (build(tokenise(own)) for own in (r"\int_{\mathbb{R}^n}", f"d {x.tex}"))
    formula = unpunctuated(setting.statement.sides[1])
    case = implied(link, (*start, *formula, *end), build(tokenise("1")))
    with contextlib.suppress(Undecided, AllowanceSpent):
        trials = [] if case.agreement or case.is_cut_short else case.suspects
        facts.last_step = facts.steps + limits.EXPLAINING_STEPS
        for trial in trials:
            bells = (n for n in trial.nodes if n.kind in ("function", "power"))
            inside = {part for n in bells if x.text in n.free_letters for part in n.nodes}
            found = [own for own in mends(trial, (0,), PLAIN_KINDS) if len(own.slips) == 1]
            if found:  # the constant is likelier to be wrong than the exponent
                mend = min(found, key=lambda own: own.slips[0].old in inside)
                corrected = f"corrected: {head.tex} = {mend.sides[0].kids[3].tex}"
                return f"it does not integrate to 1: {mend.slips[0].kind} is off; {corrected}"
    return None
