"""Decides whether a reading holds, and on what evidence."""

import itertools
from dataclasses import dataclass

import sympy as sp

from derive.audit import limits
from derive.audit.limits import Unreadable
from derive.audit.meaning.derived.calculator import Calculator
from derive.audit.meaning.derived.reading import ReadRelation
from derive.audit.verdict.derived.proofs import Footing, Prover
from derive.audit.verdict.derived.trials import OracleTrials, Sample, TrialResult
from derive.core import nodes
from derive.core.deadline import OutOfTime, deadline
from derive.core.errors import DerivationError
from derive.core.policy import Policy
from derive.core.symbols import Quantity

_POINTS, _COSTLY_POINTS = 12, 3  # without a proof
_FAR_POINTS = 60


@dataclass(frozen=True)
class Ruling:
    """A counterexample, or the evidence that there is none."""

    reading: ReadRelation
    counterexample: Sample | None = None
    footing: Footing | None = None  # of the proof, if there is one
    points: int = 0
    digits: int = 0
    partly_defined: bool = False

    @property
    def holds(self) -> bool:
        return self.counterexample is None


class Referee:
    def __init__(self, calculator: Calculator, policy: Policy) -> None:
        self.seconds = policy.seconds(limits.SECONDS)
        self.calculator, self.trials, self.prover = (
            calculator,
            OracleTrials(calculator),
            Prover(calculator, policy),
        )

    def rule(self, reading: ReadRelation) -> Ruling:
        """Raises Unreadable where there is neither a counterexample nor enough evidence."""
        trials = self.trials
        with deadline(self.seconds):
            grounds = self.prover.footing(sp.Tuple(*reading.sides))
            if grounds.broken:
                raise Unreadable(
                    f"it rests on '{grounds.broken}', which does not hold in the derivation"
                )
            costly = trials.is_costly(reading)
            first = self._run(reading, 0, 1 if costly else 2)
        if first.counterexample or (first.one_sided and not first.held):
            return Ruling(reading, first.counterexample or first.one_sided)
        if not first.held:
            reason = (
                first.doubt or "it has no real value at any test point that meets its conditions"
            )
            raise Unreadable(f"undecided: {reason}")
        proof = self._proof(reading)
        if proof is not None and not (proof | grounds).numeric:
            return Ruling(reading, footing=proof | grounds, partly_defined=bool(first.one_sided))
        if first.one_sided:
            return Ruling(reading, first.one_sided)
        wanted = _COSTLY_POINTS if costly else _POINTS
        with deadline(self.seconds):
            more = self._run(reading, 40, wanted - first.held)
            far = TrialResult()
            if not costly and not more.counterexample:
                far = trials.run(
                    reading, itertools.islice(trials.far_points(reading), _FAR_POINTS), _FAR_POINTS
                )
        if against := more.counterexample or more.one_sided or far.counterexample:
            return Ruling(reading, against)
        if reading.relation != "=":
            raise Unreadable("undecided: an inequality needs a proof, and none was found")
        if trials.symbols(reading) and first.held + more.held < wanted:
            raise Unreadable(f"undecided: {more.doubt or 'it has a value at too few test points'}")
        points = first.held + more.held + far.held
        return Ruling(reading, points=points, digits=first.digits)

    def _run(self, reading: ReadRelation, seed: int, wanted: int) -> TrialResult:
        try:
            return self.trials.run(reading, self.trials.points(reading, seed), wanted)
        except DerivationError as error:
            raise Unreadable(str(error)) from error

    def _proof(self, reading: ReadRelation) -> Footing | None:
        try:
            with deadline(self.seconds / 2):
                return self.prover.prove(reading)
        except OutOfTime:
            return None

    def holds_somewhere(self, reading: ReadRelation) -> bool:
        points = itertools.islice(self.trials.points(reading), _POINTS)
        with deadline(self.seconds):
            return any(self.trials.holds_at_an_entry(reading, point) for point in points)

    def is_for_one_class(self, reading: ReadRelation) -> bool:
        """Whether its derivative is one that is usually written for this class alone.

        That is one which the derivation itself gives so, or which is zero in the other class.
        """
        ((labels, value),) = reading.classes
        slope = next(
            (side for side in (reading.left, reading.right) if isinstance(side, nodes.Slope)), None
        )
        if slope is None:
            return False
        of = self.calculator.carried_out(slope.args[0])
        for quantity in self.calculator.derivation.equations:
            if isinstance(quantity, Quantity) and quantity.within is reading.within:
                own = quantity.definition
                if own.args[1:] == slope.args[1:] and self._is_same(
                    self.calculator.carried_out(own.args[0]), of
                ):
                    return True
        others = ReadRelation(slope, sp.S.Zero, classes=((labels, -value),))
        return self._proof(others) is not None

    def _is_same(self, first: sp.Expr | None, second: sp.Expr | None) -> bool:
        if (
            first is None
            or second is None
            or isinstance(first, Quantity)
            or isinstance(second, Quantity)
        ):
            return first is not None and first == second
        return self._proof(ReadRelation(first, second)) is not None


def evidence(rulings: list[Ruling]) -> str:
    """The weakest evidence among the readings of one equality."""
    numeric = [ruling for ruling in rulings if ruling.footing is None]
    if numeric:
        points = min(ruling.points for ruling in numeric)
        text = f"numeric: equal to {min(r.digits for r in numeric)} digits"
        text += f" at {points} points" * (points > 1)
    else:
        lemmas = sorted({lemma for r in rulings if r.footing for lemma in r.footing.lemmas})
        text = "proved" + f" given {'; '.join(lemmas)}" * bool(lemmas)
    if len({ruling.reading.given for ruling in rulings}) > 1:
        text += ", " + " and ".join(f"for {ruling.reading.described()}" for ruling in rulings)
    elif rulings[0].reading.given:
        text += f", for {', '.join(rulings[0].reading.given)}"
    return text + ", where both sides are real" * any(r.partly_defined for r in rulings)
