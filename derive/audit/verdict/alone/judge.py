"""Rules on one link. An alarm needs evidence that an identity was meant."""

import contextlib
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction

from flint import arb

from derive.audit.meaning.alone import values
from derive.audit.meaning.alone.functions import CONVENTIONS
from derive.audit.meaning.alone.names import Opaque
from derive.audit.meaning.alone.scope import Domain
from derive.audit.meaning.alone.values import Misshapen, Undecided
from derive.audit.meaning.alone.world import Reading
from derive.audit.report import AGREES, DISAGREES, SKIPPED, UNREADABLE
from derive.audit.syntax.trees import Node, free_letters, made, number
from derive.audit.verdict.alone import slips, wording
from derive.audit.verdict.alone.link import Link
from derive.audit.verdict.alone.slips import Slip, Slips
from derive.audit.verdict.alone.trials import Outcome, Sample, Trial

_SEARCH_STEPS = 120_000  # for the slips of one link under one reading
_COMPUTED = ("derivative", "integral", "limit")
_MOST_READINGS, _MOST_COSTLY = 120, 6
_SMALL = 7  # nodes


@dataclass(frozen=True)
class Setting:
    """What the words and the chain around a link say of it."""

    is_step: bool = False  # a later link of a chain
    is_posed: bool = False  # it is supposed, solved, defined or denied, not claimed
    is_consequence: bool = False  # as in "if $a = 2$, then $a^2 = 4$"
    is_new: bool = False  # one side is a name that has no definition yet
    is_naming: bool = False  # one side is a bare name


@dataclass(frozen=True)
class Ruling:
    verdict: str
    detail: str
    is_open: bool = False  # it does not hold, and may be a definition or an assumption
    wrong_side: int = 1


class Judge:
    def __init__(self, link: Link, setting: Setting) -> None:
        self.link, self.setting = link, setting
        self.failed: dict[Reading, Trial] = {}
        self.stuck: dict[Reading, Undecided] = {}
        self.excuse: str | None = None
        self.exception: Sample | None = None  # where it fails, if it holds at most points
        self.fits_an_example = False  # it holds at values that have lapsed

    def agreement(self) -> Ruling | None:
        costly = 0
        for reading in itertools.islice(self.link.readings(), _MOST_READINGS):
            trial = Trial(self.link, reading)
            if trial.is_costly and (costly := costly + 1) > _MOST_COSTLY:
                continue
            try:
                if ruling := self._attempt(trial):
                    return ruling
            except Undecided as problem:
                self.stuck[reading] = problem
        return None

    def rule(self) -> Ruling:
        if ruling := self.agreement():
            return ruling
        if self.excuse is None and not self.setting.is_posed:
            if (
                ruling := self._misstep()
                if self.setting.is_new
                else self._alarm() or self._misstep()
            ):
                return ruling
        if self.exception and self._is_universal() and not self.setting.is_posed:
            cause = "it does not hold for all real numbers"
            return Ruling(DISAGREES, f"{cause}; {wording.counterexample(self.exception)}")
        if self.excuse:
            return Ruling(SKIPPED, self.excuse, is_open=True)
        problems = list(self.stuck.values())
        if not self.failed and not any(isinstance(problem, Opaque) for problem in problems):
            cause = str(problems[0]) if problems else "too few test points give both sides a value"
            return Ruling(UNREADABLE, f"undecided: {cause}", is_open=True)
        return Ruling(SKIPPED, self._why_not(), is_open=True)

    def _attempt(self, trial: Trial) -> Ruling | None:
        reading, first = trial.reading, trial.first
        if first is None:
            return None
        if first.outcome is Outcome.DIFFERENT:
            self.failed[reading] = trial
            return self._rounded(trial, first)
        is_formula = all(self.link.scope.leaves(s, frozenset()) for s in (trial.left, trial.right))
        if (
            trial.has_derivative
            and is_formula
            and all(x.contains(0) for x in values.entries(first.left))
        ):
            if all(
                all(x.contains(0) for x in values.entries(s.left))
                for s in itertools.islice(trial.samples(), 4)
            ):
                return None  # both sides vanish because this reading hides a dependence
        settled = trial.settled()
        if not isinstance(settled, Trial):
            if settled is not None and _has_labels(trial):  # equal by chance, at the first point
                self.failed[reading] = trial
            elif settled is not None:
                self.excuse = "it holds for some values only"
                self.exception = settled if reading == self.link.fullest else self.exception
            return None
        if trial.roles.has_arrays and not reading.arrays and not self._is_about_numbers():
            self.excuse = "it holds for numbers, and was not shown for vectors and matrices"
        elif not all(self.link.is_current(d) for d in reading.definitions if d in settled.used):
            self.fits_an_example = True
        elif reading.termwise and not trial.antiderivative and self._is_refuted_in_full(reading):
            return None
        else:
            return Ruling(AGREES, wording.evidence(settled))
        return None

    def _is_about_numbers(self) -> bool:
        """A letter that was once declared a vector may be a number here."""
        sides = self.link.left, self.link.right
        is_plain = not any(
            n.kind in ("transpose", "matrix") or "mathbf" in n.text for s in sides for n in s.nodes
        )
        return is_plain and not any(reading.arrays for reading in self.failed)

    def _is_refuted_in_full(self, reading: Reading) -> bool:
        """Integrands that are equal at a few points may differ by a narrow peak."""
        with contextlib.suppress(Undecided):
            trial = Trial(self.link, replace(reading, termwise=False))
            if any(n.kind == "number" and len(n.text) > 1 for n in trial.nodes) or trial.is_kinked:
                return trial.first is not None and trial.first.outcome is Outcome.DIFFERENT
        return False

    def _rounded(self, trial: Trial, sample: Sample) -> Ruling | None:
        has_decimals = any(n.kind == "number" and "." in n.text for n in trial.nodes)
        is_constant = sample.world is not None and not sample.world.point.drawn
        if is_constant and not values.is_array(sample.left):
            for side in (trial.right, trial.left):
                figure = side.kids[0] if side.kind == "neg" else side
                if (
                    figure.kind == "number"
                    and len(figure.text.lstrip("0.")) > 1
                    and "." in figure.text
                ):
                    unit = arb(10) ** -len(figure.text.partition(".")[2])
                    is_current = all(map(self.link.is_current, trial.reading.definitions))
                    if abs(sample.left - sample.right) < unit and is_current:
                        detail = wording.evidence(trial).replace(
                            "numeric", "numeric, to the digits shown", 1
                        )
                        return Ruling(AGREES, detail)
        if (has_decimals or is_constant) and sample.is_near:
            exact = all(
                x.is_integer()
                for x in (*values.entries(sample.left), *values.entries(sample.right))
            )
            if has_decimals or not exact:
                self.excuse = "its figures seem to be rounded"
        return None

    def _leaves(self, reading: Reading) -> tuple[set[str], set[str]]:
        roles = self.link.roles_under(reading)
        left, right = (
            self.link.scope.leaves(s, reading.definitions) - roles.indices for s in roles.sides
        )
        known = {f"{symbol}()" for symbol, _, _ in CONVENTIONS if reading.conventions}
        return left - known, right - known

    def _why_not(self) -> str:
        left, right = self._leaves(self.link.fullest)
        if self.fits_an_example:
            return "it holds only at the values of an earlier example"
        if not (left and right):
            return "a condition, or a value that rests on something outside it"
        if alone := sorted(leaf.removesuffix("()") for leaf in left ^ right):
            return f"no identity as it stands: only one side has {', '.join(alone[:3])}"
        return "no identity as it stands: an equation, or a step that rests on something outside it"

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
        if not suspects or _is_complex(self.link):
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
        others = (t for t in self.failed.values() if not (t.is_costly or _has_labels(t)))
        if not self._is_universal() and any(other.holds_somewhere() for other in others):
            self.excuse = "it holds for some values only"
            return None
        sample = next(s for s in trial.samples() if s.outcome is Outcome.DIFFERENT)
        fresh = Trial(self.link, trial.reading)  # the search has drawn unknowns that the link lacks
        sample = next((s for s in fresh.samples() if s.outcome is Outcome.DIFFERENT), sample)
        detail.insert(1, wording.counterexample(sample))
        return Ruling(DISAGREES, "; ".join(detail), wrong_side=side)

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
            if is_near and trial.first and not any(self._leaves(reading)):
                stated = " and ".join(sorted(f"{d.head.tex} = {d.body.tex}" for d in given))
                cause = f"it does not follow from {stated}"
                return Ruling(DISAGREES, f"{cause}; {wording.counterexample(trial.first)}")
        return None

    def _is_universal(self) -> bool:
        """The text says that each of its letters is any real number."""
        domains, letters = self.link.scope.domains, set.union(*self._leaves(Reading()))
        return bool(letters) and all(x in domains and domains[x].is_free for x in letters)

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
        left, right = self._leaves(trial.reading)
        is_computed = any(side.has(*_COMPUTED) for side in (trial.left, trial.right))
        sides = (
            (1,)
            if self.setting.is_naming and trial.left.core.kind in ("name", "call", "moment")
            else (1, 0)
        )
        for side, kind in itertools.product(sides, slips.KINDS):
            # Where one side has a letter of its own, an edit of letters may be a substitution.
            if (
                kind in (slips.SYMBOL, slips.FACTOR)
                and left != right
                and not (is_computed and right <= left)
            ):
                continue
            is_opaque = trial.dependent or any(n.kind in ("moment", "term") for n in trial.nodes)
            if is_opaque and kind not in (slips.SIGN, slips.NUMBER, slips.POWER):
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
        left, right = self._leaves(trial.reading)
        if not left and not right:
            return False  # numbers are judged as numbers
        sides = trial.left, trial.right
        fewer, more = sorted(({term.form for term in side.flat("add")} for side in sides), key=len)
        if fewer < more:
            return False  # the terms that were dropped may be known to vanish
        if any(not self.link.scope.leaves(side, frozenset()) for side in sides):
            return self.setting.is_step and all(side.tex != "0" for side in sides)
        return len(left ^ right) <= 3

    def _explains(self, trial: Trial, side: int, slip: Slip, sample: Sample) -> bool:
        """Whether the mended link is an identity that someone would write down."""
        other = trial.right if side == 0 else trial.left
        if all(x.contains(0) for x in values.entries(sample.left)):
            return False
        size = min(len(other.nodes), len(slip.side.nodes))
        if slip.side.form == other.form:
            return self.setting.is_step and size > _SMALL
        if self.setting.is_naming:
            definitions = trial.link.scope.reach([other])
            is_variant = any(d.body.form == slip.side.form for d in definitions)
            is_near = all(d.place.section == self.link.place.section for d in definitions[:1])
            is_explicit = not any(
                "()" in leaf for own in self._leaves(trial.reading) for leaf in own
            )
            is_near = is_near and is_explicit and slip.kind not in (slips.FACTOR, slips.SYMBOL)
            return not is_variant and is_near and len(slip.side.nodes) > _SMALL
        return (
            self.setting.is_step
            or other.has(*_COMPUTED)
            or len(other.nodes) + len(slip.side.nodes) > _SMALL
        )

    def _meant(self, trial: Trial) -> str | None:
        """Why it was meant as an identity, though no one slip explains it."""
        link, (left, right) = self.link, self._leaves(trial.reading)
        is_local = all(d.place.section == link.place.section for d in trial.reading.definitions)
        if trial.dependent or not is_local or self.fits_an_example or self.setting.is_naming:
            return None
        if any(n.kind in ("term", "moment") for n in trial.nodes) or any(
            "()" in x for x in left | right
        ):
            return None
        world = trial.first.world if trial.first else None
        if world is None or world.point.calls_an_unknown or trial.right.has("cases"):
            return None
        if left and not right and not trial.reading.definitions and not trial.has_derivative:
            first, *others = (sample.left for sample in itertools.islice(trial.samples(), 4))
            if len(others) == 3 and all(x.overlaps(first) for x in others) and not trial.is_kinked:
                return "the left side is another constant"
        if not left and not right:
            has_work = any(len(side.nodes) > 2 for side in (trial.left, trial.right))
            return "the two sides are different numbers" if has_work else None
        for own, other, mine, theirs in (
            (trial.left, trial.right, left, right),
            (trial.right, trial.left, right, left),
        ):
            kind = _computation(own)
            if (
                kind
                and theirs
                and theirs <= mine
                and not other.has(*_COMPUTED, "prime")
                and len(other.nodes) > 3
            ):
                return f"the {kind} is not what the other side says"
        if self.setting.is_step and left == right and not trial.roles.has_arrays:
            if min(len(trial.left.nodes), len(trial.right.nodes)) > _SMALL and not link.equations():
                return "this step does not follow from the line before"
        return None


def _has_labels(trial: Trial) -> bool:
    is_declared = any(isinstance(item, Domain) and item.members for item in trial.used)
    return bool(is_declared or trial.reading.labels or trial.roles.labels)


def _computation(side: Node) -> str | None:
    node = side.core
    if node.kind in _COMPUTED:
        return node.kind
    return "derivative" if node.kind == "call" and node.mark else None


def _ratio(sample: Sample) -> Fraction | None:
    left, right = values.entries(sample.left)[0], values.entries(sample.right)[0]
    if right.contains(0) or not 0.01 < left / right < 100:
        return None
    ratio = Fraction(float(left / right)).limit_denominator(12)
    return ratio if ratio and abs(float(left / right) - ratio) < 1e-9 else None


def _is_complex(link: Link) -> bool:
    """Whether i or j may be the imaginary unit."""
    letters = (free_letters(link.left) | free_letters(link.right)) - link.roles.wholes
    free = {name for name, domain in link.scope.domains.items() if domain.is_free}
    has_waves = any(node.text in ("e", "exp", "sin", "cos") for node in link.roles.nodes)
    return bool(letters & {"i", r"\imath", *["j"] * has_waves} - free)
