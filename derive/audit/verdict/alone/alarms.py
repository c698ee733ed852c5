"""Looks for evidence that a link which fails was meant as an identity."""

import contextlib
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction

from derive.audit.meaning.alone import values
from derive.audit.meaning.alone.names import Opaque
from derive.audit.meaning.alone.values import Misshapen, Undecided
from derive.audit.meaning.alone.world import Reading
from derive.audit.report import DISAGREES, SKIPPED
from derive.audit.syntax.trees import Node, made, number
from derive.audit.verdict.alone import slips, wording
from derive.audit.verdict.alone.excuses import (
    COMPUTED,
    LARGE,
    SMALL,
    has_no_slope,
    is_complex,
    is_excused,
    is_loosely_written,
)
from derive.audit.verdict.alone.link import Link
from derive.audit.verdict.alone.rulings import Ruling, Setting
from derive.audit.verdict.alone.slips import Slip, Slips
from derive.audit.verdict.alone.trials import Outcome, Sample, Trial

SOMETIMES = "it holds for some values only"
_SEARCH_STEPS = 120_000  # for the slips of one link under one reading


@dataclass(frozen=True)
class Alarms:
    link: Link
    setting: Setting
    failed: dict[Reading, Trial]
    stuck: dict[Reading, Undecided]
    fits_an_example: bool

    def ruling(self) -> Ruling | None:
        return (None if self.setting.is_new else self._alarm()) or self._misstep()

    def misordering(self) -> Ruling | None:
        """For a link that holds for numbers, where only the order of things can be wrong."""
        arrays = {reading: trial for reading, trial in self.failed.items() if reading.arrays}
        ruling = None if self.setting.is_new else replace(self, failed=arrays)._alarm()
        return ruling if ruling and ruling.detail.startswith(slips.ORDER) else None

    def _suspects(self) -> Iterator[Trial]:
        """The failed trials in which a slip is looked for, the best informed first."""
        full = self.link.fullest
        for base in dict.fromkeys((full, replace(full, definitions=frozenset()))):
            found = [self.failed[r] for r in self.link.layouts(base) if r in self.failed]
            if base is full and not found:
                return
            if any(trial.reading.arrays for trial in found):
                found = [trial for trial in found if trial.reading.arrays]
            yield from sorted(found, key=lambda t: (t.is_costly, len(t.reading.tied) != 1))[:5]

    def _alarm(self) -> Ruling | None:
        if self.setting.is_consequence and (ruling := self._miscalculation()):
            return ruling
        suspects = list(self._suspects())
        if not suspects or is_loosely_written(self.link):
            return None
        if all(map(has_no_slope, suspects)):
            return None
        in_full = [r for r in self.link.layouts(self.link.fullest) if not r.termwise]
        is_settled = any(r in self.failed for r in in_full) or all(
            isinstance(self.stuck.get(r), Opaque | Misshapen) for r in in_full
        )
        if not is_settled and not all(
            side.has("integral") for side in (self.link.left, self.link.right)
        ):
            return None
        found = next(filter(None, map(self._slip, suspects)), None)
        if is_complex(self.link) and not (found and found[2].kind in (slips.SIGN, slips.NUMBER)):
            return None  # a sign or a number is as wrong for an imaginary letter as for a real one
        if found is None:
            exact = [t for t in suspects if not t.reading.termwise or t.antiderivative]
            exact = [t for t in exact if t.reading.definitions == self.link.fullest.definitions]
            cause = self._meant(exact[0]) if exact else None
            if cause is None:
                return None
            trial, detail, side = exact[0], [cause], 1
        else:
            trial, side, slip = found
            hand = ("left", "right")[side]
            pair = (slip.side, trial.right) if side == 0 else (trial.left, slip.side)
            detail = [
                f"{slip.kind} is off on the {hand}{slip.advice}",
                f"corrected: {pair[0].tex} = {pair[1].tex}",
            ]
        others = (t for t in self.failed.values() if not (t.is_costly or t.has_labels))
        if not self.link.is_universal and any(other.holds_somewhere() for other in others):
            return Ruling(SKIPPED, SOMETIMES, is_open=True)
        sample = next(s for s in trial.samples() if s.outcome is Outcome.DIFFERENT)
        fresh = Trial(self.link, trial.reading)  # the search has drawn unknowns that the link lacks
        sample = next((s for s in fresh.samples() if s.outcome is Outcome.DIFFERENT), sample)
        detail.insert(1, wording.counterexample(sample))
        return Ruling(DISAGREES, "; ".join(detail), wrong_side=side, is_a_slip=found is not None)

    def _misstep(self) -> Ruling | None:
        """An equation that is one slip from a rearrangement of the one just before it."""
        link = self.link
        given = next(iter(link.equations()), None)
        if given is None or given is not link.scope.equations[-1] or self.setting.is_step:
            return None
        trial = next((t for r, t in self.failed.items() if r.given is given), None)
        theirs, ours = (
            {n.form for side in sides for n in side.nodes if n.kind in ("name", "term", "moment")}
            for sides in ((given.left, given.right), (link.left, link.right))
        )
        is_near = link.place.passage - given.place.passage <= 1
        if trial is None or trial.first is None or theirs != ours or len(ours) < 3 or not is_near:
            return None
        for kind in (slips.SIGN, slips.NUMBER, slips.POWER):
            for slip in Slips(trial.roles).of(trial.right, kind):
                pair = trial.left, slip.side
                is_variant = {side.form for side in pair} & {
                    s.form for s in (given.left, given.right) if s.kind != "number"
                }
                with contextlib.suppress(Undecided):
                    if not is_variant and trial.count(pair) >= trial.needed:
                        detail = (
                            f"it does not follow from {given.place.text}: "
                            f"{kind} is off{slip.advice}",
                            wording.counterexample(trial.first),
                            f"corrected: {pair[0].tex} = {pair[1].tex}",
                        )
                        return Ruling(DISAGREES, "; ".join(detail))
        return None

    def _miscalculation(self) -> Ruling | None:
        """A number that does not follow from the values given just before it."""
        link = self.link
        if link.right.kind != "number" or link.right.text == "0" or self.setting.is_naming:
            return None
        for reading, trial in self.failed.items():
            given = [d for d in reading.definitions if d.is_value]
            is_near = given and all(d.place == link.place for d in given)
            if is_near and trial.first and not any(self.link.leaves(reading)):
                stated = " and ".join(sorted(f"{d.head.tex} = {d.body.tex}" for d in given))
                cause = f"it does not follow from {stated}"
                return Ruling(DISAGREES, f"{cause}; {wording.counterexample(trial.first)}")
        return None

    def _slip(self, trial: Trial) -> tuple[Trial, int, Slip] | None:
        first = next((s for s in trial.samples() if s.outcome is Outcome.DIFFERENT), None)
        if first is None or first.world is None or not self._may_have_slipped(trial):
            return None
        point, spent, edits = first.world.point, 0, Slips(trial.roles)
        candidates = self._candidates(trial, first, edits)
        if trial.is_costly:  # an edit inside an integral needs a new enclosure
            known = {node for node in trial.nodes if node.kind == "integral"}
            candidates = iter(
                sorted(
                    candidates,
                    key=lambda c: any(
                        n.kind == "integral" and n not in known for n in c[1].side.nodes
                    ),
                )
            )
        for side, slip in candidates:
            pair = (slip.side, trial.right) if side == 0 else (trial.left, slip.side)
            with contextlib.suppress(Undecided):
                sample = trial.sample(point.regime, point.seed, pair)
                spent += point.steps + 10
                if sample.outcome is Outcome.EQUAL and self._explains(trial, side, slip, sample):
                    if trial.count(pair) >= min(trial.needed, 4):
                        return trial, side, slip
            if spent > _SEARCH_STEPS:
                break
        return None

    def _candidates(self, trial: Trial, first: Sample, edits: Slips) -> Iterator[tuple[int, Slip]]:
        left, right = self.link.leaves(trial.reading)
        is_computed = any(side.has(*COMPUTED) for side in (trial.left, trial.right))
        sides = (
            (1,)
            if self.setting.is_naming and trial.left.core.kind in ("name", "call", "moment")
            else (1, 0)
        )
        defined = {definition.head.form for definition in trial.reading.definitions}
        for side, kind in itertools.product(sides, slips.KINDS):
            # Where one side has a letter of its own, an edit of letters may be a substitution.
            if (
                kind in (slips.SYMBOL, slips.FACTOR)
                and left != right
                and not (is_computed and right <= left)
            ):
                continue
            is_opaque = trial.dependent or any(
                n.kind in ("moment", "term") and n.form not in defined for n in trial.nodes
            )
            if (is_opaque or self.setting.cites) and kind not in (
                slips.SIGN,
                slips.NUMBER,
                slips.POWER,
            ):
                continue
            for slip in edits.of((trial.left, trial.right)[side], kind):
                yield side, slip
            if side and kind == slips.NUMBER and (ratio := _ratio(first)):
                factor = made("divide", number(ratio.numerator), number(ratio.denominator))
                new = made(
                    "multiply", factor.kids[0] if ratio.denominator == 1 else factor, trial.right
                )
                yield 1, Slip(slips.FACTOR, trial.right, new, new)

    def _may_have_slipped(self, trial: Trial) -> bool:
        left, right = self.link.leaves(trial.reading)
        if not left and not right:
            return False  # numbers are judged as numbers
        sides = trial.left, trial.right
        factors = (kid for s in sides for n in s.nodes if n.kind == "multiply" for kid in n.kids)
        if any(factor.tex == "0" for factor in factors) and any(s.has("moment") for s in sides):
            return False  # a value has been put in
        last = self.link.chain.readable(len(self.link.chain.rows) - 1)
        if trial.reading.termwise and last is not None and last.kind == "number":
            return False  # integrals can have one value though their integrands differ
        fewer, more = sorted(({term.form for term in side.flat("add")} for side in sides), key=len)
        if fewer < more or _drops_terms_inside(*sides):
            return False  # the terms that were dropped may be known to vanish
        if any(not self.link.scope.leaves(side, frozenset()) for side in sides):
            return self.setting.is_step and all(side.tex != "0" for side in sides)
        return len(left ^ right) <= 3

    def _explains(self, trial: Trial, side: int, slip: Slip, sample: Sample) -> bool:
        """Whether the mended link is an identity that someone would write down."""
        other = trial.right if side == 0 else trial.left
        if all(x.contains(0) for x in values.entries(sample.left)):
            return False
        edited = trial.left if side == 0 else trial.right
        if is_excused(slip, edited, other, trial):
            return False
        size = min(len(other.nodes), len(slip.side.nodes))
        if slip.side.form == other.form:
            return self.setting.is_step and size > SMALL
        if self.setting.is_naming:
            definitions = trial.link.scope.reach([other])
            bodies = {_outline(n) for d in definitions for n in (d.body, *d.body.kids[:1])}
            is_variant = bool(bodies & {_outline(slip.side), _outline(edited)})
            is_near = all(d.place.section == self.link.place.section for d in definitions[:1])
            is_explicit = not any(
                "()" in leaf for own in self.link.leaves(trial.reading) for leaf in own
            )
            is_near = is_near and is_explicit and slip.kind not in (slips.FACTOR, slips.SYMBOL)
            # A short formula may be a second definition, but not if it works the first one out.
            is_worked = any(d.body.has(*COMPUTED) for d in definitions[:1])
            is_long = len(slip.side.nodes) > (SMALL if is_worked else LARGE)
            return not is_variant and is_near and is_long
        least = LARGE if slip.kind == slips.FACTOR else SMALL  # a v = a^2 v is solved for a
        return (
            self.setting.is_step
            or other.has(*COMPUTED)
            or len(other.nodes) + len(slip.side.nodes) > least
        )

    def _meant(self, trial: Trial) -> str | None:
        """Why it was meant as an identity, though no one slip explains it."""
        link, (left, right) = self.link, self.link.leaves(trial.reading)
        is_local = all(d.place.section == link.place.section for d in trial.reading.definitions)
        if trial.dependent or not is_local or self.fits_an_example or self.setting.is_naming:
            return None
        if any(n.kind in ("term", "moment") for n in trial.nodes) or any(
            "()" in x for x in left | right
        ):
            return None
        world = trial.first.world if trial.first else None
        if has_no_slope(trial):
            return None
        if (
            self.setting.cites
            or world is None
            or world.point.calls_an_unknown
            or trial.right.has("cases")
            or (trial.is_costly and any(node.kind == "cases" for node in trial.nodes))
        ):
            return None
        if left and not right and not trial.reading.definitions and not trial.has_derivative:
            first, *others = (sample.left for sample in itertools.islice(trial.samples(), 4))
            if len(others) == 3 and all(x.overlaps(first) for x in others) and not trial.is_kinked:
                return "the left side is another constant"
        if not left and not right:
            has_work = any(len(side.nodes) > 2 for side in (trial.left, trial.right))
            is_named = trial.left.is_letter  # as a residual e, or a proportion π, is
            is_plain = not is_named and all(node.text != "inner" for node in trial.nodes)
            return "the two sides are different numbers" if has_work and is_plain else None
        for own, other, mine, theirs in (
            (trial.left, trial.right, left, right),
            (trial.right, trial.left, right, left),
        ):
            kind = _computation(own)
            if (
                kind
                and theirs
                and theirs <= mine
                and not (other.has(*COMPUTED, "prime") or _computation(other))
                and len(other.nodes) > 3
                and (trial.antiderivative or _symbols(trial, own) <= _symbols(trial, other))
            ):
                return f"the {kind} is not what the other side says"
        may_call = any("as a function" in x for k in link.ends for x in link.chain.ambiguities[k])
        if self.setting.is_step and left == right and not (trial.roles.has_arrays or may_call):
            if min(len(trial.left.nodes), len(trial.right.nodes)) > SMALL and not link.equations():
                if trial.movers(trial.left) == trial.movers(trial.right):
                    return "this step does not follow from the line before"
        return None


def _symbols(trial: Trial, side: Node) -> set[str]:
    """One that only the computed side depends on may have been given a value in words."""
    return {key[0] for key in trial.movers(side)}


def _drops_terms_inside(left: Node, right: Node) -> bool:
    """As E[a + b] = E[a] does."""
    before, after = (
        {term.form for n in side.nodes if n.kind == "moment" for term in n.kids[1].flat("add")}
        for side in (left, right)
    )
    return bool(after) and after < before


def _outline(node: Node) -> str:
    """The same for two definitions that differ only in their numbers."""
    return re.sub(r"number0:[\d.]+", "", node.form)


def _computation(side: Node) -> str | None:
    node = side.core
    if node.kind in COMPUTED:
        return node.kind
    return "derivative" if node.kind == "call" and node.mark else None


def _ratio(sample: Sample) -> Fraction | None:
    left, right = values.entries(sample.left)[0], values.entries(sample.right)[0]
    if right.contains(0) or not 0.01 < left / right < 100:
        return None
    ratio = Fraction(float(left / right)).limit_denominator(12)
    return ratio if ratio and abs(float(left / right) - ratio) < 1e-9 else None
