"""Rules for a link that fails, with evidence that it was meant to hold."""

import contextlib
import itertools
from collections.abc import Iterable

from derive.audit.meaning.alone.points import Interpretation
from derive.audit.meaning.alone.values import Misshapen, Opaque, Undecided
from derive.audit.report import CONDITION, DISAGREES, UNCHECKED
from derive.audit.syntax.trees import Tree, letter
from derive.audit.verdict import slips
from derive.audit.verdict.alone import gaps, wording
from derive.audit.verdict.alone.excuses import COMPUTED, SMALL, excused
from derive.audit.verdict.alone.inquiry import Inquiry
from derive.audit.verdict.alone.link import MULTIPLIED
from derive.audit.verdict.alone.mends import PLAIN_KINDS, Mend, mends
from derive.audit.verdict.alone.trials import LinkTrial
from derive.audit.verdict.rules import Rules

MISSTEPS, ALARMS = Rules(), Rules()  # the first hold even for an equation that is being solved
rule = ALARMS.rule
Alarm = str | tuple[str, int] | None


def _told(mend: Mend, start: str = "") -> tuple[str, int]:
    guessed = [symbol[0] for symbol, _ in sorted(mend.trial.reading.structures)]
    parts = [start + mend.text + f", for a symmetric {wording.listed(guessed)}" * bool(guessed)]
    with contextlib.suppress(Misshapen):
        fresh = mend.trial.under(mend.trial.reading)  # the search has drawn unknowns that it lacks
        parts += [wording.counterexample(fresh.counterexample)] if fresh.counterexample else []
    return "; ".join([*parts, wording.corrected(mend.trial, mend.sides)]), mend.slips[0].side


def _accepted(case: Inquiry, found: Iterable[Mend]) -> Mend | None:
    for mend in found:
        if (decision := excused(mend)) is None:
            return mend
        # A step of a chain is no condition, and nor is what a matrix's symmetry would explain.
        is_a_claim = case.setting.is_step or mend.slips[0].kind == slips.ORDER
        if not (is_a_claim and decision.rule.outcome == CONDITION):
            case.excuse = case.excuse or decision
        if len(mend.slips) > 1 or decision.rule.outcome != UNCHECKED:
            break
    return None


def _names(*sides: Tree) -> set[str]:
    kinds = ("name", "term", "moment")
    return {
        n.form for side in sides for n in side.nodes if n.kind in kinds and not n.tex.endswith("I")
    }


@MISSTEPS.rule(
    DISAGREES,
    fires=r"$$a - b q = c + d q$$ so $$q = \frac{a - c}{b - d}$$",
    spares=r"$$a - b q = c + d q$$ so $$q = \frac{a - c}{b + d}$$",
)
def wrongly_solved(case: Inquiry) -> Alarm:
    """It is one slip from a rearrangement of the equation just before it, or of one it cites."""
    link = case.link
    for given in (
        link.premises.likely if not (case.setting.is_step or case.setting.is_denied) else ()
    ):
        is_last = any(own.origin is given.origin for own in case.facts.equations[-1:])
        is_near = is_last and link.origin.span.passage - given.origin.span.passage <= 1
        theirs, ours = _names(given.left, given.right), _names(*link.sides)
        if (
            not (is_near or given in link.premises.cited)
            or theirs != ours
            or len(ours) < 3 - (given in link.premises.cited)
        ):
            continue
        trials = [t for r, t in case.failed.items() if given in r.given]
        stated = {side.form for side in (given.left, given.right) if len(side.nodes) > 1}
        for trial in ([t for t in trials if t.reading.arrays] or trials)[:1]:
            for mend in mends(trial, (1,), (*PLAIN_KINDS, slips.ORDER)):
                if len(mend.slips) == 1 and stated.isdisjoint(side.form for side in mend.sides):
                    return _told(mend, f"it does not follow from {wording.equation(given)}: ")
    return None


@rule(
    DISAGREES,
    fires="If $h = 0.01$, then $h^2 = 0.001$.",
    spares="If $h = 0.01$, it is small. Later $h^2 = 0.001$.",
)
def wrongly_substituted(case: Inquiry) -> Alarm:
    link = case.link
    is_a_figure = link.right.kind == "number" and link.right.text != "0"
    if link.named or not (case.setting.is_consequence and is_a_figure):
        return None
    for reading, trial in case.failed.items():
        given = [d for d in reading.definitions if d.is_value]
        is_near = given and all(d.origin.text == link.origin.text for d in given)
        if is_near and trial.first and not any(link.leaves(reading)):
            stated = " and ".join(sorted(f"{d.head.tex} = {d.body.tex}" for d in given))
            return f"it does not follow from {stated}; {wording.counterexample(trial.first)}"
    return None


def _has_no_slope(trial: LinkTrial) -> bool:
    """A derivative that is plainly 0 is of something whose dependence was given in words."""
    return _computation(trial.left) == "derivative" and bool(trial.first and trial.first.is_zero)


def _suspects(case: Inquiry) -> list[LinkTrial]:
    """None if the fullest reading could not be evaluated, since it might hold."""
    link = case.link
    in_full = [r for r in case.layouts(link.closest) if not (r.termwise or r.is_afresh)]
    is_settled = any(r in case.failed for r in in_full) or all(
        isinstance(case.stuck.get(r), Opaque | Misshapen) for r in in_full
    )
    if not is_settled and not all(side.has("integral") for side in link.sides):
        return []
    if link.up_to and not link.variables:
        return []
    last = link.chain.readable(len(link.chain.rows) - 1)
    ends_in_a_number = last is not None and last.kind == "number"  # as unlike integrals may
    return [
        trial
        for trial in case.suspects
        if not (_has_no_slope(trial) or (trial.reading.termwise and ends_in_a_number))
    ]


def _closest(case: Inquiry) -> list[LinkTrial]:
    """The first suspect that has the definitions which bring the sides closest, if there is one."""
    wanted = case.link.closest.definitions
    return [trial for trial in _suspects(case) if trial.reading.definitions == wanted][:1]


def _mend(case: Inquiry) -> Mend | None:
    link = case.link
    if link.premises.is_an_update and not case.setting.is_step:
        return None
    if link.named and not (
        link.facts.formulas_of(link.named) or link.named.kind in ("moment", "call")
    ):
        return None
    earlier = link.facts.formulas_of(link.named) if link.named and not case.setting.is_step else []
    if earlier and not (earlier[0].origin.reaches(link.origin.span) or link.premises.cited):
        return None  # far on, another formula is another meaning
    sides = (0,) if link.named is link.right else (1,) if link.named else (1, 0)
    kinds: tuple[str, ...] = (slips.ORDER, slips.INDEX) if case.holds_for_numbers else slips.KINDS
    trials = _suspects(case)
    if trials and (usual := gaps.as_usual(link)):  # it was tried, and that alone does not mend it
        trials.insert(1, case.trial(next(link.layouts(usual))))
    if not trials and isinstance(case.stuck.get(next(link.layouts(link.closest))), Misshapen):
        with contextlib.suppress(Undecided):
            if case.as_numbers.counterexample and (link.variables or not link.up_to):
                trials, kinds = [case.as_numbers], (slips.SIGN, slips.NUMBER)
    return _accepted(case, (own for trial in trials for own in mends(trial, sides, kinds)))


@rule(
    DISAGREES,
    fires=r"For $X \in \mathbb{R}^{n \times d}$, $w \in \mathbb{R}^d$ and $y \in \mathbb{R}^n$,"
    r" $\nabla_w \|X w - y\|^2 = 2 X (X w - y)$.",
    spares=r"For $X \in \mathbb{R}^{n \times d}$, $X + y = X X$.",
)
def misfit(case: Inquiry) -> Alarm:
    """The stated shapes do not fit, and with one transposition they do, and it holds."""
    link = case.link
    reading = next(link.layouts(link.fullest))
    if reading.arrays and isinstance(case.stuck.get(reading), Misshapen) and not link.named:
        mend = _accepted(case, mends(case.trial(reading), (1, 0), (slips.ORDER,)))
        return _told(mend, "its shapes do not fit: ") if mend else None
    return None


@rule(DISAGREES, fires="$(a + b)^2 = a^2 + 3 a b + b^2$", spares="$(a + b)^2 = c^3 + a$")
def slip(case: Inquiry) -> Alarm:
    """One edit makes it an identity, or two do."""
    if (mend := _mend(case)) is None:
        return None
    detail, side = _told(mend)
    if side and case.setting.is_step and not case.is_left_sound:  # either row may be the wrong one
        side = int(
            not any(len(own.slips) == 1 for own in mends(mend.trial, (0,), (mend.slips[0].kind,)))
        )
    return detail, side


@rule(
    DISAGREES,
    fires=r"With $u = b + c$, $$V = (x + b - c) (b - c + x) = (x + u)^2$$",
    spares=r"With $u = b - c$, $$V = (x + b - c) (b - c + x) = (x + u)^2$$",
)
def wrong_where(case: Inquiry) -> Alarm:
    """It would hold but for one slip in the formula that its own paragraph gives for a name."""
    link = case.link
    for trial in _closest(case) if case.setting.is_step or not link.named else ():
        for given in (d for d in link.roles.definitions if d in trial.reading.definitions):
            if given.origin.span.passage != link.origin.span.passage or given.is_function:
                continue
            new = {node: given.body for node in trial.right.nodes if node.form == given.head.form}
            spelt_out = trial.under(trial.reading)
            spelt_out.sides = trial.left, trial.right.replaced(new)
            found = (
                mends(spelt_out, (1,), (*PLAIN_KINDS, slips.ORDER, slips.INVERSE)) if new else ()
            )
            own = (m for m in found if len(m.slips) == 1 and m.slips[0].old in given.body.nodes)
            if mend := _accepted(case, own):
                return _told(mend, f"with {given.head.tex} of {given.origin.text}, ")
    return None


@rule(
    DISAGREES,
    fires=r"$$k(x) = e^{-a x^2} e^{-b x^2} = s e^{-(a - b) x^2}$$",
    spares=r"$$k(x) = c e^{-a x^2} e^{-b x^2} = s e^{-(a + b) x^2}$$",
)
def no_constant_fits(case: Inquiry) -> Alarm:
    """A step gathers constants in a new factor, and a slip keeps the rest from being the same."""
    link = case.link
    left, right = link.leaves(link.fullest)
    factors = [case.facts.leaves(own, frozenset()).keys() for own in link.right.flat("multiply")]
    new = right.keys() - left.keys()
    is_gathered = factors[1:] and any(new and own == new for own in factors)
    if not (is_gathered and case.setting.is_step and link.variables) or link.up_to or link.order:
        return None
    if any(leaf.kind != "name" for leaf in (left | right).values()):
        return None
    readings = [link.informed(Interpretation(flips)) for flips in (frozenset(), *link.flips)]
    trials = [
        LinkTrial(link, next(link.layouts(own)), MULTIPLIED, link.variables) for own in readings
    ]
    with contextlib.suppress(Undecided):
        if all(trial.counterexample for trial in trials):
            mend = _accepted(
                case, (m for t in trials for m in mends(t, (1, 0)) if len(m.slips) == 1)
            )
            return (
                _told(mend, f"no value of {right[min(new)].tex} makes it hold: ") if mend else None
            )
    return None


def _explicit(case: Inquiry) -> LinkTrial | None:
    """The trial in which the link fails with nothing unknown in it but its letters."""
    link = case.link
    exact = (t for t in _suspects(case) if not t.reading.termwise or t.antiderivative)
    section = link.origin.span.section
    local = {d for d in link.fullest.definitions if d.origin.span.section == section}
    trial = next((t for t in exact if t.reading.definitions == local), None)
    if trial is None or trial.first is None or trial.first.env is None or case.is_cut_short:
        return None
    kinds = {node.kind for node in trial.nodes}
    is_complex = any(n.text == "i" for n in trial.nodes) and "i" not in trial.roles.wholes
    is_opaque = trial.dependent or trial.has_unknown_terms or "optimum" in kinds
    is_opaque = is_opaque or trial.first.env.point.calls_an_unknown
    has_cases = trial.right.has("cases") or (trial.is_costly and "cases" in kinds)
    is_doubted = case.setting.has_a_reason or case.fits_an_example or case.holds_for_numbers
    is_excused = case.excuse and case.excuse.rule.outcome == UNCHECKED
    is_named = link.named is not None and not (trial.has_laws and link.named.kind == "moment")
    is_unclear = is_complex or is_opaque or has_cases or is_doubted or is_excused or is_named
    return None if is_unclear else trial


def _plainly(trial: LinkTrial, cause: str) -> str:
    sample = trial.under(trial.reading).counterexample
    assert sample is not None
    return f"{cause}; {wording.counterexample(sample)}"


@rule(DISAGREES, fires=r"$\cos^2 x + \sin^2 x = 7$", spares="$u^2 + v^2 = 7$")
def wrong_number(case: Inquiry) -> Alarm:
    if (trial := _explicit(case)) is None:
        return None
    left, right = case.link.leaves(trial.reading)
    if not left and not right:
        has_work = any(len(side.nodes) > 2 for side in trial.sides)
        is_plain = not trial.left.is_letter and all(node.text != "inner" for node in trial.nodes)
        is_claim = has_work and is_plain
        return _plainly(trial, "the two sides are different numbers") if is_claim else None
    is_plain = not (trial.has_derivative or trial.is_kinked or trial.roles.has_arrays)
    if right or trial.reading.definitions or not is_plain:
        return None
    first, *others = (sample.left for sample in itertools.islice(trial.samples(), 4))
    is_constant = len(others) == 3 and all(x.overlaps(first) for x in others)
    return _plainly(trial, "the left side is another constant") if is_constant else None


@rule(
    DISAGREES,
    fires=r"For $X \in \mathbb{R}^{n \times d}$, $\mathrm{tr}(X (X^T X)^{-1} X^T) = n$.",
    spares=r"For $X \in \mathbb{R}^{n \times d}$, $\mathrm{tr}(X X^T) = n$.",
)
def wrong_size(case: Inquiry) -> Alarm:
    """The left side is one size of its arrays, and the right side is another."""
    link = case.link
    is_a_size = link.right.tex in link.roles.sizes and len(link.left.nodes) > 1
    for trial in _closest(case) if is_a_size else ():
        for size in sorted(link.roles.sizes):
            mend = Mend(trial, (slips.Edit(slips.SYMBOL, 1, link.right, letter(size)),))
            if trial.holds(mend.sides):
                return _told(mend)
    return None


def _computation(side: Tree) -> str | None:
    node = side.core
    if node.kind in (*COMPUTED, "moment"):
        return node.kind.replace("moment", "expectation")
    return "derivative" if node.kind == "call" and node.mark else None


@rule(DISAGREES, fires=r"$\frac{d}{dx} x^3 = e^x + x$", spares=r"$\frac{d}{dx} x^3 = e^y + x$")
def wrong_calculus(case: Inquiry) -> Alarm:
    """It claims a derivative, an integral, a limit or an expectation of something explicit."""
    if (trial := _explicit(case)) is None:
        return None
    leaves = [set(own) for own in case.link.leaves(trial.reading)]
    for k, (own, other) in enumerate(itertools.permutations(trial.sides)):
        kind, is_worked = (
            _computation(own),
            not (other.has(*COMPUTED, "prime") or _computation(other)),
        )
        if kind and is_worked and leaves[1 - k] and len(other.nodes) > 3:
            # A letter that only the computed side moves with may have been given a value in words.
            ours, theirs = ({key[0] for key in trial.movers(side)} for side in (own, other))
            is_closed = leaves[1 - k] <= leaves[k] or (kind == "expectation" and theirs <= ours)
            if is_closed and (trial.antiderivative or ours - trial.roles.random <= theirs):
                return _plainly(trial, f"the {kind} is not what the other side says"), 1 - k
    return None


@rule(
    DISAGREES,
    fires="$$V = (x + y)^3 - x y = x^2 y + 7 y^2 - x$$",
    spares="$$V = (x + y)^3 - x y = x^2 z + 7 y^2 - x$$",
)
def broken_step(case: Inquiry) -> Alarm:
    """A step in a chain has the same unknowns on both sides, and nothing else bears on it."""
    link = case.link
    if not case.setting.is_step or link.premises.likely or (trial := _explicit(case)) is None:
        return None
    left, right = link.leaves(trial.reading)
    may_call = any("as a function" in flip for flips in link.flips for flip in flips)
    ours, theirs = link.leaves(Interpretation())
    is_rewritten = len(trial.reading.definitions) < 2 or ours.keys() == theirs.keys()
    is_plain = not (trial.roles.has_arrays or may_call or trial.up_to)
    is_long = min(len(side.nodes) for side in trial.sides) > SMALL
    if not (left.keys() == right.keys() and is_rewritten and is_plain and is_long):
        return None
    if trial.movers(trial.left) != trial.movers(trial.right):
        return None
    return _plainly(trial, "this step does not follow from the line before")


@rule(
    DISAGREES,
    fires=r"Let $b$ be any real number. $\sqrt{b^2} + 1 = b + 1$",
    spares=r"$\sqrt{b^2} + 1 = b + 1$",
)
def false_for_some_reals(case: Inquiry) -> Alarm:
    if case.exception and case.link.is_universal:
        return f"it does not hold for all real numbers; {wording.counterexample(case.exception)}"
    return None
