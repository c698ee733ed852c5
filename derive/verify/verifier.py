"""Combines the symbolic and the numeric check into evidence for each equation."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import sympy as sp

from derive.calculus.chance.convergence import CONVERGES, DIVERGES
from derive.calculus.partials import AWAY_FROM_KINKS
from derive.calculus.rewriting import unfold
from derive.calculus.solving import UNIQUE_ROOT
from derive.calculus.summation.standard import SERIES_CONVERGES
from derive.calculus.work import Obligation, Stuck, Work
from derive.calculus.worksheet import Worksheet
from derive.core.deadline import OutOfTime, deadline
from derive.core.depth import deep_recursion
from derive.core.entries import Claim, Equation
from derive.core.errors import DerivationError
from derive.core.indices import Range
from derive.core.nodes import Root
from derive.core.policy import DEFAULT, Policy
from derive.core.record import Record
from derive.core.symbols import Quantity, is_masked
from derive.core.variable import Var
from derive.oracle.reference import Oracle
from derive.verify import wording
from derive.verify.assumptions import assumptions_of
from derive.verify.definitions import Definitions
from derive.verify.evidence import Argument, Deduction, Evidence, Proof, Status
from derive.verify.induction import INDUCTION
from derive.verify.kinks import slope_on_a_kink
from derive.verify.numeric import Trial
from derive.verify.proof import prove
from derive.verify.trials import Trials
from derive.verify.uniqueness import second_root
from derive.verify.whole import PERIODIC, with_wholeness

Examine = Callable[[Equation], Evidence]

PROOF_SECONDS = 10
NUMERIC_SECONDS = 20
_SHARE_FOR_PROOF = 0.75  # of a limit that the user set, so that a search can follow
_SAME_LAYOUT = "the layout equals the result"
_OR_EXAMPLE = "if that need not be so, add a point with d.example"
_NO_POINT = "no test point meets its conditions; add one with d.example"


@dataclass
class _Attempt:
    """A proof while it is being sought."""

    lemmas: set[str]
    deductions: list[Deduction] = field(default_factory=list)

    @property
    def ties(self) -> bool:
        """Whether an argument may sit exactly on a kink."""
        return AWAY_FROM_KINKS not in self.lemmas


class Verifier:
    def __init__(self, derivation: Record, policy: Policy = DEFAULT) -> None:
        self.derivation, self.policy = derivation, policy
        self.strict = derivation.strict or policy.strict
        self.sheet = Worksheet(derivation, policy)
        self.graph = self.sheet.graph
        # What results and code are judged against.
        self.definitions = Oracle(Definitions(self.sheet).meaning)
        # The results. Its derivatives are much quicker, and no evidence about the calculus.
        self.oracle = Oracle(self.sheet.result)
        self._trials = Trials(self.sheet, self.definitions, self.oracle)
        self._evidence: dict[Equation, Evidence] = {}
        self._end = 0.0
        self._proved: dict[tuple[object, ...], Argument | None] = {}

    def evidence(self, equation: Equation, examine: Examine | None = None) -> Evidence:
        """What is known of it, and of all that it rests on. `examine` may ask another process."""
        if equation not in self._evidence:
            self._evidence[equation] = self._combine(equation, examine or self.examine)
        return self._evidence[equation]

    def _combine(self, equation: Equation, examine: Examine) -> Evidence:
        grounds = {other: self.evidence(other, examine) for other in self.grounds(equation)}
        for other, evidence in grounds.items():
            if not evidence.holds:
                return Evidence(Status.UNDECIDED, f"it rests on {other.name}, which does not hold")
        own = examine(equation)
        if own.status is not Status.PROVED:
            return own
        for other, evidence in grounds.items():
            if evidence.status is Status.NUMERIC:
                detail = f"it rests on {other.name}; {own.detail}"
                return Evidence(Status.NUMERIC, detail, Proof(own.proof.assumptions))
        lemmas = set(own.lemmas).union(*(evidence.lemmas for evidence in grounds.values()))
        status = Status.GIVEN_LEMMAS if lemmas else Status.PROVED
        return replace(own, status=status, proof=replace(own.proof, lemmas=tuple(sorted(lemmas))))

    def grounds(self, equation: Equation) -> list[Equation]:
        """The earlier equations that this one takes as true."""
        work = self.sheet.work(equation)
        if isinstance(equation, Claim):
            typed = self.sheet.sides(equation)
        else:
            typed = (equation.definition, equation.layout or sp.S.Zero)
        used = {*sp.Tuple(*typed, *work.forms).atoms(Quantity), *work.uses}
        earlier = self.derivation.equations[: self.derivation.equations.index(equation)]
        return [other for other in earlier if other in used]

    @deep_recursion()
    def examine(self, equation: Equation) -> Evidence:
        """The evidence for one equation, taking the earlier ones as true."""
        try:
            return self._examine(equation)
        except DerivationError as error:
            if error.where:
                raise
            raise DerivationError(str(error), equation.where) from error
        except RecursionError as error:
            message = f"'{equation.name}' is nested too deeply to be checked"
            raise DerivationError(message, equation.where) from error
        except Exception as error:
            error.add_note(f"(while checking '{equation.name}', {equation.where})")
            raise

    def _examine(self, equation: Equation) -> Evidence:
        work = self.sheet.work(equation)
        self._end = time.process_time() + self.policy.seconds(0) - work.seconds
        try:
            with self._limited(NUMERIC_SECONDS):
                trial, unreached = self._trials.first(equation)
        except OutOfTime:
            trial, unreached = Trial(objection=self._too_long()), []
        if trial.counterexample:
            return Evidence(Status.REFUTED, trial.counterexample)
        attempt = _Attempt(set(work.lemmas))
        gap = work.stuck or self._prove(equation, work, attempt)
        try:
            with self._limited(NUMERIC_SECONDS):
                if gap:
                    return self._without_proof(equation, gap, trial, unreached)
                if fault := self._fault(equation, attempt.lemmas):
                    return Evidence(Status.REFUTED, fault)
        except OutOfTime:
            if gap:
                return _unsupported(gap, self._too_long())
            trial.objection = trial.objection or self._too_long()
        if objection := self._objection(trial):
            return Evidence(Status.UNDECIDED, f"the numeric check did not confirm it: {objection}")
        parts = [*wording.method(self.sheet, equation, trial), *wording.limits(trial, unreached)]
        proof = Proof(lemmas=tuple(sorted(attempt.lemmas)), deductions=tuple(attempt.deductions))
        parts[:0] = [f"by {INDUCTION}"] * (INDUCTION in proof.argument)
        return self._holding(equation, Status.PROVED, parts, proof)

    def _holding(
        self, equation: Equation, status: Status, parts: list[str], proof: Proof
    ) -> Evidence:
        proof = replace(proof, assumptions=assumptions_of(self.sheet, equation))
        detail = "; ".join([*parts, *wording.assumptions(equation, proof.assumptions)])
        return Evidence(status, detail, proof)

    def _objection(self, trial: Trial) -> str | None:
        """Why the test points cannot count as evidence."""
        skipped = trial.doubts[0] if trial.doubts and (self.strict or not trial.held) else None
        no_point = f"at each test point, {trial.unmet}; {_OR_EXAMPLE}" if trial.unmet else _NO_POINT
        return trial.objection or skipped or (None if trial.held else no_point)

    def _fault(self, equation: Equation, lemmas: set[str]) -> str | None:
        """A counterexample to what was proved, or to a lemma that the proof took on trust."""
        if UNIQUE_ROOT in lemmas and isinstance(equation, Quantity):
            for root in sp.ordered(equation.definition.atoms(Root)):
                if found := second_root(self._trials, self.definitions, root):
                    return found
        if AWAY_FROM_KINKS in lemmas:
            if found := slope_on_a_kink(self.definitions, wording.as_typed(self.sheet, equation)):
                return found
        return self._trials.sweep(equation).counterexample

    def _prove(self, equation: Equation, work: Work, attempt: _Attempt) -> str | None:
        """None if every obligation is proved, and otherwise what is missing."""
        opaque = {*work.free, *getattr(equation, "for_all", ())}
        if work.is_strict:  # proofs are for finite entries, and only < is lost in the limit
            reach = self.derivation.graph.reach(sp.Tuple(*self.sheet.sides(equation)))
            for array in sp.ordered(filter(is_masked, reach)):
                return f"no proof was found that it stays strict where {array} is masked"
        printing = self.sheet.printing(equation)
        attempt.lemmas |= self._kinks_behind(equation) | printing.lemmas
        try:
            with self._limited(PROOF_SECONDS, _SHARE_FOR_PROOF):
                gap = self._discharge(work, opaque, attempt) or printing.stuck
                if gap or isinstance(equation, Claim) or not printing.steps:
                    return gap
                duty = Obligation(_SAME_LAYOUT, printing.result, self.sheet.result(equation))
                gap = self._deduce(duty, set(), attempt, equation.within)
                return gap or self._discharge(printing, printing.free, attempt)
        except Stuck as stuck:
            return str(stuck)
        except OutOfTime:
            return (
                f"no proof was found within the limit of {self.policy.seconds(PROOF_SECONDS):g} s"
            )

    def _kinks_behind(self, equation: Equation) -> set[str]:
        """What rests on a derivative at no kink may assume that too."""
        typed = sp.Tuple(*self.sheet.sides(equation)) if isinstance(equation, Claim) else equation
        names = self.derivation.graph.names(typed)
        return {AWAY_FROM_KINKS} & set().union(*(self.sheet.work(name).lemmas for name in names))

    def _discharge(self, work: Work, opaque: set[Var], attempt: _Attempt) -> str | None:
        gaps = (self._deduce(duty, opaque, attempt) for duty in work.obligations)
        return next(filter(None, gaps), None)

    def _deduce(
        self, duty: Obligation, opaque: set[Var], attempt: _Attempt, within: Range | None = None
    ) -> str | None:
        if argument := self._shows(duty, opaque, attempt.ties, within):
            attempt.deductions.append(Deduction(duty.reason, argument))
        elif duty.otherwise:
            attempt.lemmas.add(duty.otherwise)
        else:
            return f"no proof was found that {duty.reason}"
        return None

    def _shows(
        self, duty: Obligation, opaque: set[Var], ties: bool, within: Range | None = None
    ) -> Argument | None:
        sides, free = (with_wholeness(duty.left), with_wholeness(duty.right)), duty.free | opaque
        key = (*sides, duty.relation, free, ties, within)
        if key not in self._proved:
            self._proved[key] = prove(
                self.graph, *sides, duty.relation, opaque=free, within=within, ties=ties
            )
        return self._proved[key]

    def _without_proof(
        self, equation: Equation, gap: str, first: Trial, unreached: list[str]
    ) -> Evidence:
        # No agreement at test points stands in for convergence.
        if any(doubt in gap for doubt in (CONVERGES, DIVERGES, SERIES_CONVERGES)):
            return Evidence(Status.UNDECIDED, gap)
        trial = self._trials.search(equation)
        if trial.counterexample:
            return Evidence(Status.REFUTED, trial.counterexample)
        if not isinstance(equation, Claim):
            return Evidence(Status.UNDECIDED, gap)
        if (
            objection := self._objection(first)
            or self._false_premise(equation)
            or self._wave(equation)
            or self._trials.too_long(equation)
        ):
            return _unsupported(gap, objection)
        trial += first
        if objection := self._objection(trial):
            return _unsupported(gap, objection)
        if not equation.steps and equation.left.has(sp.Integral):
            gap += "; by=[Antiderivative()] may find one"
        agreement = f"holds at {wording.points(trial.held)}"
        if not equation.numeric:
            advice = "to accept that as evidence, pass numeric=True to d.claim"
            return Evidence(Status.UNDECIDED, f"{gap}. It {agreement}; {advice}")
        parts = [agreement, "not a proof", *wording.limits(trial, unreached)]
        return self._holding(equation, Status.NUMERIC, parts, Proof())

    def _false_premise(self, claim: Claim) -> str | None:
        """Outside a symbol's domain, the formula that is evaluated may not be the typed one."""
        premises = self.sheet.premises(claim)
        for duty in premises.obligations:
            if not self._shows(duty, set(claim.for_all), ties=True):
                relation = self._trials.claimed(claim, duty.left, duty.right, duty.relation)
                if self._trials.refute(relation).counterexample:
                    return f"it is not always true that {duty.reason}"
        return premises.stuck

    def _wave(self, claim: Claim) -> str | None:
        """1 / (1 + t sin(t)**2) is near 0 at almost every t, and yet has no limit."""
        for limit in sp.Tuple(*self.sheet.sides(claim)).atoms(sp.Limit):
            body, var = limit.args[:2]
            function = unfold(body, self.derivation.graph, {var})
            powers = (p.exp for p in function.atoms(sp.Pow) if not p.base.is_nonnegative)
            if any(part.has(var) for part in (*function.atoms(*PERIODIC), *powers)):
                return "test points cannot show that a formula with a periodic part settles"
        return None

    @contextmanager
    def _limited(self, usual: float, share: float = 1.0) -> Iterator[None]:
        """The usual limit on one stage, or a share of what is left of the user's limit."""
        if self.policy.time_limit is not None:
            usual = share * (self._end - time.process_time())
        if usual <= 0:
            raise OutOfTime
        with deadline(usual):
            yield

    def _too_long(self) -> str:
        return (
            f"the evaluation took more than the limit of {self.policy.seconds(NUMERIC_SECONDS):g} s"
        )


def _unsupported(gap: str, objection: str) -> Evidence:
    if objection == gap:
        return Evidence(Status.UNDECIDED, gap)
    return Evidence(Status.UNDECIDED, f"{gap}, and there is no numeric evidence: {objection}")
