"""Rules on one link, by trying each of its readings."""

import contextlib
import itertools
import re
from dataclasses import replace

from flint import arb

from derive.audit import limits
from derive.audit.meaning.alone import values
from derive.audit.meaning.alone.evaluation import RULES
from derive.audit.meaning.alone.names import Opaque
from derive.audit.meaning.alone.values import Undecided
from derive.audit.meaning.alone.world import UNIT, Point, Reading, World
from derive.audit.report import AGREES, DISAGREES, SKIPPED, UNREADABLE
from derive.audit.verdict.alone import wording
from derive.audit.verdict.alone.alarms import SOMETIMES, Alarms
from derive.audit.verdict.alone.customs import customary
from derive.audit.verdict.alone.link import Link
from derive.audit.verdict.alone.rulings import Ruling, Setting
from derive.audit.verdict.alone.trials import Outcome, Sample, Trial

_MOST_READINGS, _MOST_COSTLY = 120, 6


class Judge:
    def __init__(self, link: Link, setting: Setting) -> None:
        self.link, self.setting = link, setting
        self.failed: dict[Reading, Trial] = {}
        self.stuck: dict[Reading, Undecided] = {}
        self.excuse: str | None = None
        self.exception: Sample | None = None  # where it fails, if it holds at most points
        self.holds_for_numbers = False
        self.is_cut_short = False  # not every reading was tried
        self.fits_an_example = False  # it holds at values that have lapsed

    def agreement(self) -> Ruling | None:
        costly, last = 0, self.link.scope.steps + limits.SEARCH_STEPS
        for reading in itertools.islice(self.link.readings(), _MOST_READINGS):
            if self.link.scope.steps > last:
                self.is_cut_short = True
                break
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
            alarms = Alarms(self.link, self.setting, self.failed, self.stuck, self.fits_an_example)
            ruling = alarms.misordering() if self.holds_for_numbers else alarms.ruling()
            if ruling and (ruling.is_a_slip or not self.is_cut_short):
                return (ruling.verdict == DISAGREES and self._by_custom()) or ruling
        if self.exception and self.link.is_universal and not self.setting.is_posed:
            cause = "it does not hold for all real numbers"
            return Ruling(DISAGREES, f"{cause}; {wording.counterexample(self.exception)}")
        if self.holds_for_numbers and not self.excuse:
            self.excuse = "it holds for numbers, and was not shown for vectors and matrices"
        if self.is_cut_short and not self.excuse:
            self.excuse = "it is too costly to try under every reading"
        if self.excuse:
            return Ruling(SKIPPED, self.excuse, is_open=True)
        problems = list(self.stuck.values())
        if not self.failed and not any(isinstance(problem, Opaque) for problem in problems):
            cause = str(problems[0]) if problems else "too few test points give both sides a value"
            return Ruling(UNREADABLE, f"undecided: {cause}", is_open=True)
        return Ruling(SKIPPED, self._why_not(), is_open=True)

    def _by_custom(self) -> Ruling | None:
        for equation in customary(self.link):
            for reading in self.link.layouts(replace(self.link.fullest, given=equation)):
                with contextlib.suppress(Undecided):
                    if Trial(self.link, reading).count() > 1:
                        said = f"{equation.left.tex} = {equation.right.tex}"
                        return Ruling(SKIPPED, f"it holds if {said}, which is not said", True)
        return None

    def _attempt(self, trial: Trial) -> Ruling | None:
        reading, first = trial.reading, trial.first
        if first is None:
            return None
        if first.outcome is Outcome.DIFFERENT:
            self.failed[reading] = trial
            return self._rounded(trial, first)
        is_formula = all(self.link.scope.leaves(s, frozenset()) for s in (trial.left, trial.right))
        if (
            (trial.has_derivative or reading.definitions or reading.tied)
            and is_formula
            and all(x.contains(0) for x in values.entries(first.left))
        ):
            if all(
                all(x.contains(0) for x in values.entries(s.left))
                for s in itertools.islice(trial.samples(), 4)
            ):
                return None  # both sides vanish because of this reading, which shows nothing
        settled = trial.settled()
        if not isinstance(settled, Trial):
            if settled is not None and trial.has_labels:  # equal by chance, at the first point
                self.failed[reading] = trial
            elif settled is not None:
                self.excuse = SOMETIMES
                self.exception = settled if reading == self.link.fullest else self.exception
            return None
        has_arrays = any(map(trial.roles.shows_arrays, trial.nodes))
        if not all(self.link.is_current(d) for d in reading.definitions if d in settled.used):
            self.fits_an_example = True
        elif has_arrays and not reading.arrays and not self._is_about_numbers(trial):
            self.holds_for_numbers = True
        elif unstated := self._unstated(reading.symmetric):
            self.excuse = f"it holds if {' and '.join(unstated)} is symmetric, which is not said"
        elif trial.is_costly and trial.is_kinked and _is_flat(trial):
            self.excuse = "no test point fell between the ends of its cases"
        elif reading.labels and trial.is_partly_undefined:
            return None  # it was tried for one label only
        elif len(reading.tied) > 1:
            self.excuse = f"it holds if {' = '.join(sorted(reading.tied))}, which is not said"
        elif oblong := sorted(self.link.scope.oblong & {node.text for node in trial.nodes}):
            self.excuse = f"it holds if {oblong[0]} is square, which it is not said to be"
        elif reading.arrays and _has_a_projection(trial):
            self.excuse = "it holds for square matrices, for which its projection is trivial"
        elif reading.arrays and reading.given and _has_no_residual(trial):
            self.excuse = "it holds for square matrices, for which its residual vanishes"
        elif reading.termwise and not trial.antiderivative and self._is_refuted_in_full(reading):
            return None
        else:
            return Ruling(AGREES, wording.evidence(settled))
        return None

    def _unstated(self, symmetric: frozenset[str]) -> list[str]:
        return sorted(
            name for name in symmetric - self.link.scope.symmetric if r"\Sigma" not in name
        )

    def _is_about_numbers(self, trial: Trial) -> bool:
        """A letter that was once declared a vector may be a number here."""
        is_plain = all(
            n.kind == "name" and "mathbf" not in n.text
            for n in trial.nodes
            if trial.roles.shows_arrays(n)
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
                is_percent = figure.kind == "divide" and figure.kids[1].text == "100"
                figure = figure.kids[0] if is_percent else figure
                if figure.kind == "number" and "." in figure.text:
                    unit = arb(10) ** -(len(figure.text.partition(".")[2]) + 2 * is_percent)
                    unit /= 1 + (len(figure.text.lstrip("0.")) < 2)  # one digit is not cut off
                    is_current = all(map(self.link.is_current, trial.reading.definitions))
                    if abs(sample.left - sample.right) < unit and is_current:
                        detail = wording.evidence(trial).replace(
                            "numeric", "numeric, to the digits shown", 1
                        )
                        return Ruling(AGREES, detail)
            if has_decimals and self._overlaps_if_rounded(trial):
                self.excuse = "its figures seem to be rounded"
                return None
        inputs = [n.text for n in trial.nodes if n.kind == "number" and n is not trial.right]
        is_worked = is_constant and has_decimals and trial.right.kind == "number"
        if is_worked and not any("." in text and len(text.lstrip("0.")) > 1 for text in inputs):
            return None  # nothing in it can have been rounded, but for the result
        if (has_decimals or is_constant) and sample.is_near:
            exact = all(
                x.is_integer()
                for x in (*values.entries(sample.left), *values.entries(sample.right))
            )
            is_round = re.fullmatch(r"(\d \\cdot )?10\^.*|[1-9]\d?000+", trial.right.tex)
            if has_decimals or is_round or not exact:
                self.excuse = "its figures seem to be rounded"
        return None

    def _overlaps_if_rounded(self, trial: Trial) -> bool:
        reading = replace(trial.reading, rounded=True)
        world = World(Point(trial.roles, reading, UNIT, 0, RULES, set()))
        with contextlib.suppress(ArithmeticError):
            return bool(world.value(trial.left).overlaps(world.value(trial.right)))
        return False

    def _why_not(self) -> str:
        left, right = self.link.leaves(self.link.fullest)
        if self.fits_an_example:
            return "it holds only at the values of an earlier example"
        if not (left and right):
            return "a condition, or a value that rests on something outside it"
        if alone := sorted(leaf.removesuffix("()") for leaf in left ^ right):
            return f"no identity as it stands: only one side has {', '.join(alone[:3])}"
        return "no identity as it stands: an equation, or a step that rests on something outside it"


def _is_flat(trial: Trial) -> bool:
    """Whether it has unknowns, and is 0 or 1 wherever it was tried, as a density's ends are."""
    samples = list(itertools.islice(trial.samples(), trial.needed))
    cells = [cell for sample in samples for cell in values.entries(sample.left)]
    has_cases = any(node.kind == "cases" for node in trial.nodes)
    return has_cases and len(cells) > 1 and all(x.contains(0) or x.contains(1) for x in cells)


def _has_no_residual(trial: Trial) -> bool:
    """Whether a bracket such as (y - Xb) is 0, as it is when a square X is fitted."""
    world = trial.first.world if trial.first else None
    for node in (n for side in (trial.left, trial.right) for n in side.nodes if n.kind == "group"):
        with contextlib.suppress(Undecided, ArithmeticError):
            if world and values.is_array(value := world.value(node)):
                if all(abs(cell) < 1e-40 for cell in values.entries(value)):
                    return True
    return False


def _has_a_projection(trial: Trial) -> bool:
    """Whether it may hold X (X'X)^-1 X', which is the identity only because X is square here."""
    for node in trial.nodes:
        if node.kind == "power" and node.kids[1].core.kind == "neg":
            factors = list(node.kids[0].flat("multiply"))
            turned = {f.kids[0].form for f in factors if f.kind in ("transpose", "prime")}
            for matrix in turned & {factor.form for factor in factors}:
                products = (n.kids for n in trial.nodes if n.kind == "multiply")
                if trial.reading.definitions or any(
                    node in kids and any(kid.form == matrix for kid in kids[: kids.index(node)])
                    for kids in products
                ):
                    return True
    return False
