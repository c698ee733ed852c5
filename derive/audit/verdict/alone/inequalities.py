"""Rules for a displayed inequality. Test points can refute one, and are too few to confirm it."""

import contextlib
import itertools
from collections.abc import Iterator
from dataclasses import replace

from derive.audit.meaning.alone import values
from derive.audit.meaning.alone.points import SIGNED, WIDE, Interpretation
from derive.audit.meaning.alone.values import Undecided
from derive.audit.report import DISAGREES, UNCHECKED
from derive.audit.verdict.alone import wording
from derive.audit.verdict.alone.excuses import SMALL
from derive.audit.verdict.alone.inquiry import Inquiry
from derive.audit.verdict.alone.trials import LinkTrial, Match, Observation
from derive.audit.verdict.rules import Rules

INEQUALITIES = Rules()
rule = INEQUALITIES.rule


def _is_against(sample: Observation, order: str) -> bool:
    return bool(values.scalar(sample.left) > values.scalar(sample.right)) == ("<" in order)


def _violations(case: Inquiry) -> Iterator[tuple[LinkTrial, list[Observation], int]]:
    """For each reading, the points where an inequality fails, and the number where it is strict."""
    link = case.link
    for flips in (frozenset(), *link.flips):
        full = link.informed(Interpretation(flips))
        for base in dict.fromkeys((full, replace(full, definitions=frozenset()))):
            trial = case.trial(replace(next(link.layouts(base)), termwise=False))
            with contextlib.suppress(Undecided):
                samples = list(itertools.islice(trial.samples(), 3 if trial.is_costly else 12))
                if not trial.is_costly:
                    is_signed = any(domain.is_free for domain in case.facts.domains.values())
                    samples += trial.far_samples(SIGNED, 8 * is_signed)
                strict = [own for own in samples if own.match is Match.DIFFERENT]
                wrong = [own for own in strict if _is_against(own, link.order or "")]
                yield trial, wrong, len(strict)


@rule(
    DISAGREES,
    fires=r"Let $a > 0$ and $b > 0$. $$\frac{a + b}{2} \le \sqrt{a b}$$",
    spares=r"Let $a > 0$ and $b > 0$. $$\frac{a + b}{2} \ge \sqrt{a b}$$",
)
def false_inequality(case: Inquiry) -> tuple[str, int] | None:
    """It fails under what is stated: everywhere, or somewhere if each letter has a range."""
    link, facts = case.link, case.facts
    if not link.order or link.premises.likely or case.setting.has_a_reason:
        return None
    left, right = link.leaves(link.fullest)
    roles = link.roles
    letters = {text.partition("_")[0] for text in left} - roles.wholes
    norms = {n.kids[1].text for n in roles.nodes if n.kind == "function" and n.text == "norm"}
    is_explicit = all(leaf.kind == "name" for leaf in left.values()) and norms <= {"", "2"}
    is_explicit &= not (roles.matrices or any(n.kind in ("optimum", "limit") for n in roles.nodes))
    tests = (restriction.test.free_letters for restriction in facts.restrictions)
    is_apart = any(own & letters and not own <= roles.letters for own in tests)
    is_closed = left.keys() - roles.wholes == right.keys() - roles.wholes
    if is_apart or not (is_closed and letters and is_explicit):
        return None
    found = list(_violations(case))
    if not found or not all(wrong for _, wrong, _ in found):
        return None
    is_reversed = all(len(wrong) == strict > 2 for _, wrong, strict in found)
    has_ranges, size = letters <= set(facts.domains), min(len(own.nodes) for own in link.sides)
    if is_reversed and not has_ranges:  # then it must be no matter of size, as x² ≤ x is
        far = (own for trial, _, _ in found for own in trial.far_samples(WIDE, 12))
        strict = (own for own in far if own.match is Match.DIFFERENT)
        is_reversed = size > SMALL and all(_is_against(own, link.order) for own in strict)
    sample = wording.counterexample(found[0][1][0])
    if is_reversed:
        return f"the inequality is the wrong way round; {sample}", 1
    if has_ranges and size > 2:
        return f"the inequality fails where the stated conditions hold; {sample}", 1
    return None


@rule(UNCHECKED, fires=r"$$a^2 + b^2 \ge 2 a b$$", spares="$$a^2 + b^2 = 2 a b$$")
def inequality(case: Inquiry) -> str | None:
    if not case.link.order:
        return None
    left, right = case.link.leaves(case.link.fullest)
    found = next(_violations(case), None) if left.keys() == right.keys() else None
    if found and found[2] and not found[1]:
        return "an inequality: no counterexample was found, which is no proof"
    return "an inequality that rests on something outside it"
