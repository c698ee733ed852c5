"""Exact proofs for an audit, and whether the derivation's own steps can be relied on."""

from collections.abc import Iterator
from dataclasses import dataclass

import sympy as sp
from sympy import Expr

from derive.audit.meaning.derived.calculator import Calculator, DocumentQuantity
from derive.audit.meaning.derived.reading import ReadRelation
from derive.calculus.rewriting import unfold
from derive.calculus.work import Work
from derive.core.entries import Claim, Equation
from derive.core.nodes import Reduction
from derive.core.policy import Policy
from derive.core.symbols import Auxiliary, Quantity
from derive.verify.evidence import Status
from derive.verify.proof import proves
from derive.verify.verifier import Verifier

_REWRITES = 4


@dataclass(frozen=True)
class Footing:
    """What a result rests on."""

    lemmas: frozenset[str] = frozenset()
    numeric: str | None = None  # the name of an equation that has numeric evidence only
    broken: str | None = None  # the name of an equation that does not hold

    def __or__(self, other: "Footing") -> "Footing":
        return Footing(
            self.lemmas | other.lemmas, self.numeric or other.numeric, self.broken or other.broken
        )


class Prover:
    def __init__(self, calculator: Calculator, policy: Policy) -> None:
        self.policy = policy
        self.calculator, self.graph = calculator, calculator.graph
        self._footings: dict[Equation, Footing] = {}
        self._steps: dict[Expr, tuple[Expr, Equation] | None] = {}
        self._verifier: Verifier | None = None

    def footing(self, expr: Expr) -> Footing:
        """Of the named quantities in `expr`."""
        found = Footing()
        for quantity in sorted(expr.atoms(Quantity), key=lambda var: var.serial):
            found |= self._footing(quantity)
        return found

    def _footing(self, equation: Equation) -> Footing:
        if isinstance(equation, DocumentQuantity | Auxiliary):
            return self.footing(equation.definition)
        if equation not in self._footings:
            work = self.calculator.work(equation)
            parts = (
                self.calculator.sides(equation)
                if isinstance(equation, Claim)
                else (equation.definition,)
            )
            used = sp.Tuple(*parts, *work.forms).atoms(Quantity) - {equation}
            found = self.footing(sp.Tuple(*used))
            for claim in work.uses:
                found |= self._footing(claim)
            lemmas = self._discharge(work, getattr(equation, "for_all", ()))
            self._footings[equation] = found | (
                self._examine(equation) if lemmas is None else Footing(lemmas)
            )
        return self._footings[equation]

    def _examine(self, equation: Equation) -> Footing:
        self._verifier = self._verifier or Verifier(self.calculator.derivation, self.policy)
        evidence = self._verifier.evidence(equation)
        if not evidence.holds:
            return Footing(broken=equation.name)
        return Footing(
            frozenset(evidence.lemmas), equation.name if evidence.status is Status.NUMERIC else None
        )

    def _discharge(self, work: Work, free: tuple[Quantity, ...] = ()) -> frozenset[str] | None:
        """The lemmas that the work needs, or None if a step of it has no proof."""
        if work.stuck:
            return None
        lemmas = set(work.lemmas)
        for duty in work.obligations:
            if not proves(
                self.graph, duty.left, duty.right, duty.relation, opaque={*work.free, *free}
            ):
                if duty.otherwise is None:
                    return None
                lemmas.add(duty.otherwise)
        return frozenset(lemmas)

    def prove(self, reading: ReadRelation) -> Footing | None:
        work = Work()
        left, right = (self.calculator.carried_out(side, work) for side in reading.sides)
        lemmas = self._discharge(work)
        if left is None or right is None or lemmas is None:
            return None
        footing, sides = Footing(lemmas), [left, right]
        for turn in range(2 * _REWRITES):
            if self._proves(sides[0], sides[1], reading):
                return footing if footing.broken is None else None
            for k in (turn % 2, 1 - turn % 2):
                if step := self.integrate(sides[k]):
                    sides[k], footing = step[0], footing | self._footing(step[1])
                    break
            else:
                break
        return None

    def _proves(self, left: Expr, right: Expr, reading: ReadRelation) -> bool:
        if proves(self.graph, left, right, reading.relation, within=reading.within):
            return True
        # With the labels gone, the size of the batch is known to be positive.
        both = sp.Tuple(left, right)
        labels = {y: sp.Integer(value) for y, value in reading.classes}
        opened = unfold(both, self.graph, labels)
        if reading.relation == "=" or not labels or opened.has(Reduction):
            return False
        left, right = opened.xreplace(labels)
        return proves(self.graph, left, right, reading.relation)

    def integrate(self, expr: Expr) -> tuple[Expr, Equation] | None:
        """`expr` with an integral in it carried one step on, as the derivation has done."""
        names = {q: self.calculator.result(q) for q in expr.atoms(Quantity)}
        expr = expr.xreplace({q: form for q, form in names.items() if form.has(sp.Integral)})
        for part in dict.fromkeys([*sp.ordered(expr.atoms(sp.Integral)), expr]):
            if part not in self._steps:
                self._steps[part] = next(self._steps_from(part), None)
            if step := self._steps[part]:
                return expr.xreplace({part: step[0]}), step[1]
        return None

    def _steps_from(self, part: Expr) -> Iterator[tuple[Expr, Equation]]:
        derivation, inputs = self.calculator.derivation, set(self.graph.inputs(part))
        for equation in derivation.equations if part.has(sp.Integral) else ():
            stated = equation.left if isinstance(equation, Claim) else equation.definition
            if not equation.steps or not inputs <= derivation.graph.reach(stated):
                continue
            for start, end in self._integrations(equation):
                if _ranges(start) == _ranges(part) != _ranges(end) and proves(
                    self.graph, part, start
                ):
                    yield end, equation

    def _integrations(self, equation: Equation) -> list[tuple[Expr, Expr]]:
        if isinstance(equation, Claim):
            if equation.relation != "=" or not equation.left.has(sp.Integral):
                return []
            start, end = (
                self.calculator.carried_out(side) for side in self.calculator.sides(equation)
            )
            return [] if start is None or end is None else [(start, end)]
        *forms, last = [step.after for step in self.calculator.work(equation).steps] or [sp.S.Zero]
        return [(form, last) for form in forms]


def _ranges(expr: Expr) -> set[tuple[Expr, ...]]:
    return {tuple(integral.limits[0][1:]) for integral in expr.atoms(sp.Integral)}
