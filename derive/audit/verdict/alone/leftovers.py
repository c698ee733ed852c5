"""Rules for a link that was neither confirmed nor refuted: what it is, or what it lacks."""

from derive.audit.limits import Unreadable
from derive.audit.meaning.alone.facts import is_a_name
from derive.audit.meaning.alone.values import Misshapen, Opaque
from derive.audit.report import CONDITION, DEFINITION, UNCHECKED
from derive.audit.syntax.comparing import differing_parts
from derive.audit.verdict.alone import wording
from derive.audit.verdict.alone.claims import definition_of
from derive.audit.verdict.alone.excuses import COMPUTED
from derive.audit.verdict.alone.inquiry import Inquiry
from derive.audit.verdict.rules import Rules

POSED, LEFTOVERS = Rules(), Rules()  # the first come before any alarm
rule = LEFTOVERS.rule
_LONGEST_FACT = 160  # characters


@POSED.rule(DEFINITION, fires="$y = 2 x$. Let $y = 3 x$.", spares="$y = 2 x$, so $y = x + x$.")
def redefined(case: Inquiry) -> str | None:
    link = case.link
    is_defining = case.setting.is_posed and link.named and not link.order
    return definition_of(link.named, link.formula) if is_defining and link.named else None


@POSED.rule(
    CONDITION,
    fires="Suppose that $(a + b)^2 = a^2 + 3 a b + b^2$.",
    spares="Note that $(a + b)^2 = a^2 + 3 a b + b^2$.",
)
def supposed(case: Inquiry) -> str | None:
    return "a condition" if case.setting.is_posed else None


@rule(DEFINITION, fires="$w = w - h g$", spares="$$2 w = 3 w - h g$$")
def formula_for_a_name(case: Inquiry) -> str | None:
    """Unless it is worked out from an earlier one, which makes it a step."""
    link, setting = case.link, case.setting
    if link.named is None or link.order:
        return None
    earlier = [d for d in case.facts.formulas_of(link.named) if d.origin.reaches(link.origin.span)]
    if setting.is_step:
        is_step = earlier or link.named is link.left or link.named.kind != "name"
    else:
        is_step = earlier and setting.is_worked_out and not (setting.is_anew or earlier[0].is_value)
    return None if is_step else definition_of(link.named, link.formula)


@rule(CONDITION, fires="$u^2 + v^2 = 1$", spares="$$r = u^2 + v^2 = 1$$")
def constraint(case: Inquiry) -> str | None:
    link = case.link
    is_worked = any(side.has(*COMPUTED, "moment") for side in link.sides) and link.right.tex != "0"
    is_constant = any(not case.facts.leaves(side, frozenset()) for side in link.sides)
    head = link.chain.readable(0)
    if head and head.core.kind == "derivative" and link.right.tex == "0" and case.failed:
        return "a derivative is set to 0"
    if is_constant and not (case.setting.is_step or is_worked) and case.failed:
        return (
            "it holds only at the values of an earlier example"
            if case.fits_an_example
            else "a condition"
        )
    return None


@rule(
    UNCHECKED,
    fires=r"$\mathbf{A} \mathbf{B} \mathbf{x} = \mathbf{B} \mathbf{A} \mathbf{x}$",
    spares=r"$\mathbf{A} \mathbf{B} \mathbf{x} = \mathbf{B} \mathbf{G} \mathbf{x}$",
)
def holds_for_numbers(case: Inquiry) -> str | None:
    if not case.holds_for_numbers:
        return None
    return _with_a_line("it holds for numbers, and was not shown for vectors and matrices", case)


@rule(UNCHECKED, fires="$$V = 2 (a + u) = 2 (a + v)$$", spares="$$V = 2 (a + u) = 2 a + 2 u$$")
def missing_fact(case: Inquiry) -> str:
    link, problems = case.link, [own for r, own in case.stuck.items() if not r.is_core]
    is_tried = case.failed or link.is_far_apart(link.fullest)
    if not is_tried and not any(isinstance(own, Opaque | Misshapen) for own in problems):
        cause = str(problems[0]) if problems else "too few test points give both sides a value"
        raise Unreadable(f"undecided: {cause}")
    ours, theirs = ([leaf.tex for leaf in own] for own in link.strays(link.leanest))
    if ours and theirs:
        reason = f"nothing here relates {wording.listed(ours)} to {wording.listed(theirs)}"
    elif ours or theirs:
        hand = "left" if ours else "right"
        reason = f"nothing here accounts for {wording.listed(ours or theirs)} on the {hand}"
    elif case.is_cut_short:
        return "it is too costly to try under every reading"
    else:
        reason = "it rests on something outside it" if case.failed else str(problems[0])
    return _with_a_line(reason, case)


def _with_a_line(reason: str, case: Inquiry) -> str:
    """The line is the part in which the sides differ, unless that is all of the link."""
    link = case.link
    parts = sorted(differing_parts(*link.sides), key=lambda part: not is_a_name(part))
    fact = f"{parts[0].tex} = {parts[1].tex}"
    is_smaller = sum(len(part.nodes) for part in parts) < sum(
        len(side.core.nodes) for side in link.sides
    )
    is_claim = any(case.facts.leaves(part, frozenset()) for part in parts)
    if is_smaller and is_claim and len(fact) < _LONGEST_FACT and not link.up_to:
        return f"{reason}; % derive: assume {fact}"
    lone = min(filter(None, link.strays(link.leanest)[::-1]), key=len, default=[])
    return f"{reason}; % derive: assume {lone[0].tex} = …" if lone else reason
