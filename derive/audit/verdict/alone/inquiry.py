"""Tries a link under each of its readings, and keeps what they show for the rules to read."""

import contextlib
import itertools
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from derive.audit import limits
from derive.audit.meaning.alone import values
from derive.audit.meaning.alone.points import Interpretation
from derive.audit.meaning.alone.ranks import USUAL_SCALARS
from derive.audit.meaning.alone.values import Misshapen, Undecided
from derive.audit.syntax.trees import plain
from derive.audit.verdict.alone.chain import CONSTANT
from derive.audit.verdict.alone.kernels import REPRODUCING
from derive.audit.verdict.alone.link import ADDED, Link
from derive.audit.verdict.alone.trials import LinkTrial, Match, Observation
from derive.audit.verdict.rules import Decision

_MOST_READINGS, _MOST_COSTLY, _MOST_SUSPECTS = 120, 6, 4


class Inquiry:
    def __init__(
        self, link: Link, bridge: "Inquiry | None" = None, is_left_sound: bool = False
    ) -> None:
        self.link, self.setting, self.facts = link, link.setting, link.facts
        self.bridge = bridge  # across the side before, if that was wrong
        self.is_left_sound = is_left_sound  # the link before agrees
        self.failed: dict[Interpretation, LinkTrial] = {}
        self.stuck: dict[Interpretation, Undecided] = {}
        self.exception: Observation | None = None  # where it fails, if it mostly holds
        self.excuse: Decision | None = None  # for the first mend that raised no alarm
        self.fits_an_example = False  # it holds at values that have lapsed
        self.is_cut_short = False  # not every reading was tried

    def trial(self, reading: Interpretation) -> LinkTrial:
        """If the text names no variable, a constant may depend on no letter of both sides."""
        link, varied = self.link, frozenset[str]()
        if link.up_to:
            left, right = link.leaves(reading)
            shared = frozenset(text.partition("_")[0] for text in left.keys() & right.keys())
            terms = [term for term in link.right.flat("add") if term.text != CONSTANT]
            main = shared - USUAL_SCALARS  # unless a term that is kept has only such a parameter
            is_main = all(main & {plain(node.text) for node in term.nodes} for term in terms)
            varied = link.variables or (main if is_main and link.up_to == ADDED else shared)
        return self.failed.get(reading) or LinkTrial(link, reading, link.up_to, varied)

    @cached_property
    def agreement(self) -> LinkTrial | None:
        """The first reading under which it holds."""
        if self.link.order:
            return None
        costly = 0
        for reading in self._affordable():
            trial = self.trial(reading)
            if trial.is_costly and (costly := costly + 1) > _MOST_COSTLY:
                continue
            try:
                if holding := self._attempt(trial):
                    return holding
            except Undecided as problem:
                self.stuck[reading] = problem
        return None

    def _affordable(self) -> Iterator[Interpretation]:
        """The likeliest reading is tried even if the plainer ones have used up the budget."""
        last = self.facts.steps + limits.SEARCH_STEPS // (4 if self.setting.is_posed else 1)
        readings = (own for reading in self.link.readings() for own in self.layouts(reading))
        for reading in itertools.islice(readings, _MOST_READINGS):
            if self.facts.steps > last:
                self.is_cut_short, likeliest = True, next(self.link.layouts(self.link.closest))
                is_tried = likeliest in self.failed or likeliest in self.stuck
                yield from () if is_tried or self.link.is_far_apart(likeliest) else (likeliest,)
                return
            yield reading

    def layouts(self, reading: Interpretation) -> Iterator[Interpretation]:
        """The letters are read afresh once their likeliest shapes have been found not to fit."""
        for base in (reading, replace(reading, is_afresh=True)):
            tried: list[bool] = []  # whether the shapes fit, under each layout of its arrays
            for own in self.link.layouts(base):
                may_refit = any(
                    not isinstance(x, str) or x in self.link.roles.sizes for x, _ in own.ties
                )
                if own.arrays and not (own.ties and not any(tried) and not may_refit):
                    yield own
                    tried.append(not isinstance(self.stuck.get(own), Misshapen))
                elif not (own.arrays or own.is_afresh):
                    yield own
            if any(tried) or not tried:
                return

    def _attempt(self, trial: LinkTrial) -> LinkTrial | None:
        reading = trial.reading
        if trial.first is None:
            return None
        if reading.is_core:
            return self._in_its_context(trial)
        if trial.first.match is Match.DIFFERENT:
            self.failed[reading] = trial
            return None
        if trial.is_vacuous:
            return None
        settled = trial.settled()
        if isinstance(settled, Observation):
            if trial.has_labels or (trial.counterexample and not trial.is_kinked):
                self.failed[reading] = trial  # it was equal by chance, at the first point
            else:
                self.exception = self.exception or settled
        elif settled is not None:
            if not all(self.link.is_current(d) for d in reading.definitions if d in settled.used):
                self.fits_an_example = True
            elif reading.arrays or not any(map(trial.roles.shows_arrays, trial.nodes)):
                return None if _is_barely_tried(trial) or _has_a_narrow_peak(trial) else settled
        return None

    def _in_its_context(self, core: LinkTrial) -> LinkTrial | None:
        """Equal parts make equal sides, if they are equal for all values of what is bound there."""
        settled = core.settled() if core.holds() and not core.is_vacuous else None
        if not isinstance(settled, LinkTrial) or settled.is_partly_undefined:
            return None
        bound = {plain(x) for node in core.roles.own for x in node.variables}
        narrowed = settled.reading.positive | {*self.facts.domains}
        is_whole = not (bound & narrowed or _is_barely_tried(core) or _has_a_narrow_peak(core))
        return settled if is_whole else None

    def holds_under(self, reading: Interpretation) -> bool:
        """For a guess, which is only ever used to explain."""
        if self.link.is_far_apart(reading):
            return False
        for layout in itertools.islice(self.link.layouts(reading), _MOST_SUSPECTS):
            with contextlib.suppress(Undecided):
                trial = self.trial(layout)
                if trial.holds():
                    return not trial.is_vacuous
        return False

    @cached_property
    def as_numbers(self) -> LinkTrial:
        """With one entry in each array. What fails so fails whatever the shapes are."""
        reading = next(self.link.layouts(self.link.closest))
        return self.trial(replace(reading, arrays=False))

    @cached_property
    def holds_for_numbers(self) -> bool:
        if self.link.roles.may_have_arrays and not self.link.is_far_apart(self.link.closest):
            with contextlib.suppress(Undecided):
                return self.as_numbers.holds() and not self.as_numbers.is_vacuous
        return False

    @cached_property
    def suspects(self) -> list[LinkTrial]:
        """The failed trials in which a slip is looked for, the likeliest and cheapest first."""
        link, found = self.link, list[LinkTrial]()
        full = link.closest
        bases = [full, link.leanest, link.fullest, link.partial[0], *link.variants[:2]]
        bases += [link.informed(Interpretation(flips)) for flips in link.flips[:2]]
        if not any(r in self.failed for r in self.layouts(full)):
            bases = [base for base in bases if any(REPRODUCING in own for own in base.flips)]
        for base in dict.fromkeys(bases):
            own = [self.failed[r] for r in self.layouts(base) if r in self.failed]
            own = [trial for trial in own if not (base.flips and _has_a_first_power(trial))]
            own = [trial for trial in own if trial.reading.arrays] or own
            own.sort(key=lambda trial: (trial.is_costly, len(trial.reading.ties)))
            place = 0 if base is link.leanest and base != full else len(found)
            found[place:place] = own[: _MOST_SUSPECTS if base is full else 1]
        return found


def _has_a_first_power(trial: LinkTrial) -> bool:
    """Nobody writes one, so its digits are labels."""
    return any(node.kind == "power" and node.kids[1].tex == "1" for node in trial.nodes)


def _has_a_narrow_peak(trial: LinkTrial) -> bool:
    """Integrands that are equal at a few points may differ between them."""
    is_sharp = trial.is_kinked or any(n.kind == "number" and len(n.text) > 1 for n in trial.nodes)
    if trial.reading.termwise and not trial.antiderivative and is_sharp:
        with contextlib.suppress(Undecided):
            first = trial.under(replace(trial.reading, termwise=False)).first
            return first is not None and first.match is Match.DIFFERENT
    return False


def _is_barely_tried(trial: LinkTrial) -> bool:
    """As it is for one label only, or if no point fell between the ends of a density's cases."""
    if trial.reading.labels and trial.is_partly_undefined:
        return True
    if not (trial.is_costly and any(node.kind == "cases" for node in trial.nodes)):
        return False
    samples = itertools.islice(trial.samples(), trial.needed)
    cells = [cell for sample in samples for cell in values.entries(sample.left)]
    return len(cells) > 1 and all(x.contains(0) or x.contains(1) for x in cells)
