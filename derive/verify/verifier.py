"""Combines the symbolic and the numeric check into evidence for each equation."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any

import sympy as sp
from sympy import Expr

from derive.calculus.partials import AWAY_FROM_KINKS
from derive.calculus.work import Stuck, Work
from derive.calculus.worksheet import Worksheet
from derive.core.deadline import OutOfTime, deadline
from derive.core.entries import Claim, Equation
from derive.core.errors import DerivationError
from derive.core.nodes import Slope
from derive.core.policy import DEFAULT, Policy
from derive.core.record import Record
from derive.core.symbols import Given, Quantity, interval_text
from derive.core.variable import Var
from derive.oracle.points import Point, is_valid, ordinary_point, wide_points
from derive.oracle.reference import DIGITS, Oracle
from derive.verify.definitions import Definitions
from derive.verify.evidence import Evidence, Status
from derive.verify.numeric import Trial, attempt
from derive.verify.proof import proves

PROOF_SECONDS = 10
NUMERIC_SECONDS = 20
_POINTS = 3
_COSTLY_POINTS = 2
_SEARCH_DIGITS = 200


class Verifier:
    def __init__(self, derivation: Record, policy: Policy = DEFAULT) -> None:
        self.derivation, self.policy = derivation, policy
        self.strict = derivation.strict or policy.strict
        self.sheet = Worksheet(derivation, policy)
        self.graph = self.sheet.graph
        self._meanings = Definitions(self.sheet)
        # What results and code are judged against.
        self.definitions = Oracle(self._meanings.meaning)
        # The results. Its derivatives are much quicker, and no evidence about the calculus.
        self.oracle = Oracle(self.sheet.result)
        self._evidence: dict[Equation, Evidence] = {}

    def evidence(self, equation: Equation) -> Evidence:
        if equation not in self._evidence:
            try:
                self._evidence[equation] = self._examine(equation)
            except DerivationError as error:
                raise DerivationError(
                    str(error), None if error.where else equation.where
                ) from error
        return self._evidence[equation]

    def _examine(self, equation: Equation) -> Evidence:
        work = self.sheet.work(equation)
        grounds = {other: self.evidence(other) for other in self._grounds(equation, work)}
        for other, evidence in grounds.items():
            if not evidence.holds:
                return Evidence(Status.UNDECIDED, f"it rests on {other.name}, which does not hold")
        trial = self._try(equation, thorough=False)
        if trial.counterexample:
            return Evidence(Status.REFUTED, trial.counterexample)
        lemmas = work.lemmas.union(*(evidence.lemmas for evidence in grounds.values()))
        gap = work.stuck or self._prove(equation, work, lemmas)
        if gap:
            return self._without_proof(equation, gap, trial)
        if trial.doubt or not trial.held:
            reason = trial.doubt or "no test point meets its conditions; add one with d.example"
            return Evidence(Status.UNDECIDED, f"the numeric check did not confirm it: {reason}")
        detail = _agreement(trial)
        if isinstance(equation, Quantity) and self.sheet.result(equation) == equation.definition:
            detail = "by definition"
        if isinstance(equation, Quantity) and equation.conditional:
            detail += f"; assumed to lie in {interval_text(equation.domain)}"
        elif isinstance(equation, Claim):
            reach = self.derivation.graph.reach(sp.Tuple(*self._sides(equation)))
            if assumed := sorted(
                q.name for q in reach if isinstance(q, Quantity) and q.conditional
            ):
                detail += f"; assuming the domain of {', '.join(assumed)}"
        for other, evidence in grounds.items():
            if evidence.status is Status.NUMERIC:
                return Evidence(Status.NUMERIC, f"it rests on {other.name}; {detail}")
        status = Status.GIVEN_LEMMAS if lemmas else Status.PROVED
        return Evidence(status, detail, tuple(sorted(lemmas)))

    def _grounds(self, equation: Equation, work: Work) -> list[Equation]:
        """The earlier equations that this one takes as true."""
        parts = [*self._sides(equation), *(form for _, form in work.steps)]
        used = {*sp.Tuple(*parts).atoms(Quantity), *work.uses} - {equation}
        return [other for other in self.derivation.equations if other in used]

    def _sides(self, equation: Equation) -> tuple[Expr, Expr]:
        if isinstance(equation, Claim):
            return self.sheet.sides(equation)
        return equation.definition, self.sheet.result(equation)

    def _prove(self, equation: Equation, work: Work, lemmas: set[str]) -> str | None:
        """None if every obligation is proved, and otherwise what is missing."""
        opaque = {*work.free, *getattr(equation, "for_all", ())}
        try:
            with deadline(self.policy.seconds(PROOF_SECONDS)):
                gap = self._discharge(work, opaque, lemmas)
                if gap or isinstance(equation, Claim):
                    return gap
                result = self.sheet.result(equation)
                if not proves(self.graph, result, work.steps[-1][1]):
                    return "the result is not what the steps give"
                if equation.layout is None:
                    return None
                printing = Work()
                layout = self.sheet.resolve(equation.layout, printing)
                lemmas |= printing.lemmas
                if not proves(
                    self.graph,
                    layout,
                    result,
                    within=equation.within,
                    ties=AWAY_FROM_KINKS not in lemmas,
                ):
                    return "no proof was found that the layout equals the result"
                return self._discharge(printing, printing.free, lemmas)
        except Stuck as stuck:
            return str(stuck)
        except OutOfTime:
            return (
                f"no proof was found within the limit of {self.policy.seconds(PROOF_SECONDS):g} s"
            )

    def _discharge(self, work: Work, opaque: set[Var], lemmas: set[str]) -> str | None:
        for duty in work.obligations:
            if not proves(
                self.graph,
                duty.left,
                duty.right,
                duty.relation,
                opaque=opaque | duty.free,
                ties=AWAY_FROM_KINKS not in lemmas,
            ):
                if duty.otherwise is None:
                    return f"no proof was found that {duty.reason}"
                lemmas.add(duty.otherwise)
        return None

    def _without_proof(self, equation: Equation, gap: str, first: Trial) -> Evidence:
        trial = self._try(equation, thorough=True)
        if trial.counterexample:
            return Evidence(Status.REFUTED, trial.counterexample)
        if not isinstance(equation, Claim):
            return Evidence(Status.UNDECIDED, gap)
        if first.doubt or not first.held or not trial.held:
            reason = first.doubt or trial.doubt or "no test point meets its conditions"
            return Evidence(Status.UNDECIDED, f"{gap}, and there is no numeric evidence: {reason}")
        if not equation.steps and equation.left.has(sp.Integral):
            gap += "; by=[Antiderivative()] may find one"
        agreement = f"holds at {trial.held} points"
        if equation.numeric:
            return Evidence(Status.NUMERIC, f"{agreement}; not a proof")
        return Evidence(
            Status.UNDECIDED,
            f"{gap}. It {agreement}; to accept that as evidence, pass numeric=True to d.claim",
        )

    def _try(self, equation: Equation, thorough: bool) -> Trial:
        left, right = self._sides(equation)
        options: dict[str, Any] = {}
        if isinstance(equation, Claim):
            options["relation"] = equation.relation
        else:
            options["sides"] = ("its definition", "the result")
            if left == right and self.oracle.is_costly(left) and equation.layout is None:
                return Trial(held=1)  # nothing to compare; what uses it will evaluate it
        free = getattr(equation, "for_all", ())
        floors = isinstance(left, Slope) and isinstance(equation, Quantity) and not thorough
        pairs = [(left, right, options)]
        if isinstance(equation, Quantity) and equation.layout is not None:
            sides = ("its layout", "the result")
            pairs = [(equation.layout, right, {"within": equation.within, "sides": sides}), *pairs]
        try:
            with deadline(self.policy.seconds(NUMERIC_SECONDS)):
                for a, b, settings in pairs:
                    both = sp.Tuple(a, b)
                    costly = self.oracle.is_costly(both)
                    points = self._points(equation, both, floors)
                    if a is not left and not thorough:  # a layout is proved too, so one will do
                        points = itertools.islice(points, 1)
                    if thorough:
                        points = itertools.chain(points, self._search(both, free, costly))
                    digits = _SEARCH_DIGITS if thorough and not costly else DIGITS
                    trial = attempt(
                        self.oracle, a, b, points, digits=digits, skip_poles=thorough, **settings
                    )
                    if trial.counterexample:
                        break
        except OutOfTime:
            limit = self.policy.seconds(NUMERIC_SECONDS)
            return Trial(doubt=f"the evaluation took more than the limit of {limit:g} s")
        return trial

    def symbols(self, expr: Expr, free: tuple[Var, ...] = ()) -> list[Var]:
        """What a test point for `expr` must give a value to. Floors are left at zero."""
        reach = self.graph.reach(expr, frozenset(free))
        floors = {q.floor for q in reach if isinstance(q, Quantity)}
        return [v for v in reach - floors if v in free or not isinstance(v, Quantity)]

    def _points(self, equation: Equation, expr: Expr, floors: bool) -> Iterator[Point]:
        symbols = self.symbols(expr, getattr(equation, "for_all", ()))
        count = _COSTLY_POINTS if self.oracle.is_costly(expr) else _POINTS
        examples = [values for owner, values in self.derivation.examples if owner is equation]
        for seed in range(count - bool(examples) if symbols else 1):
            yield ordinary_point(symbols, seed)
        for example in examples:
            yield ordinary_point(symbols, 0, example_values(example))
        reach = self.graph.reach(expr)
        for floor in self.derivation.inputs if floors else ():
            if isinstance(floor, Given) and floor in reach and floor not in symbols:
                yield self.floored_point(expr, symbols, floor)

    def floored_point(self, expr: Expr, symbols: list[Var], floor: Given) -> Point:
        """A point at which the floor is just above the lowest of its quantities."""
        point = ordinary_point(symbols, 1)
        floored = [
            q for q in self.graph.reach(expr) if isinstance(q, Quantity) and q.floor == floor
        ]
        lowest = min(
            float(value.value)
            for q in floored
            for value in self.oracle.estimates(q, point, self.oracle.places(q, point))
        )
        return {**point, floor: float(f"{1.2 * lowest:.3g}")}

    def _search(self, expr: Expr, free: tuple[Var, ...], costly: bool) -> Iterator[Point]:
        symbols = self.symbols(expr, free)
        yield from (ordinary_point(symbols, seed) for seed in range(_POINTS, 5 if costly else 12))
        if not costly:
            formulas = [
                self.graph.formula(q) for q in self.graph.reach(expr) if isinstance(q, Quantity)
            ]
            marks = {abs(float(n)) for n in sp.Tuple(expr, *formulas).atoms(sp.Rational)}
            marks -= {0.0, 1.0, 2.0}
            yield from filter(is_valid, wide_points(symbols, sorted(marks)[-6:]))


def example_values(example: Mapping[Var, Any]) -> dict[Var, Any]:
    return {
        var: _floats(value) if isinstance(value, sp.Tuple) else value
        for var, value in example.items()
    }


def _floats(value: Any) -> Any:
    return tuple(map(_floats, value)) if isinstance(value, sp.Tuple) else float(value)


def _agreement(trial: Trial) -> str:
    return f"confirmed to {DIGITS} digits at {trial.held} point{'s' if trial.held > 1 else ''}"
