"""Conditions on whole numbers in the algebra of atoms, and proofs by cases on them.

Each is made of steps, which are 1 where a linear form is at least 0. A case that the lengths of the
axes rule out is dropped, and one that leaves a position or a length few values tries each.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from derive.core.indices import Axis
from derive.core.symbols import Choice, bounds
from derive.core.variable import Var
from derive.verify.algebra import ONE, Poly, add, as_number, number, scale, single, subtract
from derive.verify.conditions import POSITIVE, ZERO, CaseAnalysis
from derive.verify.order.integers import contradictory, denied, tightened
from derive.verify.sums import Slot, Sums

STEP, LABEL, COUNT = "step", "label", "count"
Facts = Sequence[Poly]

_FEW = 16  # values that are tried one by one


class WholeCases(CaseAnalysis):
    """`length` gives the size of an axis."""

    def __init__(self, sums: Sums, ties: bool, length: Callable[[Axis], Poly]) -> None:
        super().__init__(sums, ties)
        self._length = length

    def is_whole(self, poly: Poly) -> bool:
        """Whether it is linear in positions, lengths, choices and whole inputs."""
        pairs = [pair for monomial in poly for pair in monomial]
        return all(len(monomial) < 2 for monomial in poly) and all(
            power == 1 and _counts(self.algebra.atoms[k].head) for k, power in pairs
        )

    def holds(self, gap: Poly, relation: str) -> Poly:
        if relation == ZERO and not self.ties and self._is_rarely_zero(gap):
            return {}  # a tie that a step in the gap had kept from being dropped
        if relation not in (POSITIVE, ZERO) or not self.is_whole(gap):
            return super().holds(gap, relation)
        above = subtract(ONE, self.step(scale(gap, -1)))
        return above if relation == POSITIVE else subtract(self.step(gap), above)

    def step(self, gap: Poly, known: Facts = ()) -> Poly:
        """1 where `gap` is at least 0."""
        if (fixed := as_number(gap)) is not None:
            return number(fixed >= 0)
        if not self.is_whole(gap):
            return super().holds(gap, ">=")
        gap = tightened(gap)
        for fact, value in ((gap, 0), (denied(gap), 1)):
            if self.excludes(known, fact):
                return number(value)
        if gap[min(filter(None, gap))] < 0:
            return subtract(ONE, single(self.algebra.atom(STEP, denied(gap), nonnegative=True)))
        return single(self.algebra.atom(STEP, gap, nonnegative=True))

    def excludes(self, known: Facts, *facts: Poly) -> bool:
        return contradictory(self._with_ranges([*known, *facts]))

    def _with_ranges(self, facts: Facts, *others: int) -> list[Poly]:
        """The facts, and where each of their atoms lies."""
        used = {*others, *(k for fact in facts for monomial in fact for k, _ in monomial)}
        return [*facts, *(fact for k in sorted(used) for fact in self._range(k))]

    def _range(self, k: int) -> Iterator[Poly]:
        atom, x = self.algebra.atoms[k], single(k)
        head = atom.head
        if isinstance(head, Slot | Choice):
            # The index of a prefix sum runs beyond the ends, and an ignored choice lies there.
            if head.number >= 0 if isinstance(head, Slot) else head.ignore is None:
                length = self._length(head.axis if isinstance(head, Slot) else head.among)
                yield from (x, denied(subtract(x, length))) if self.is_whole(length) else (x,)
        elif not isinstance(head, Var):
            yield subtract(x, number(atom.positive))
        elif (low := bounds(head.domain)[0]).is_Integer:
            yield subtract(x, number(int(low)))

    def _is_binary(self, k: int) -> bool:
        head = self.algebra.atoms[k].head
        return super()._is_binary(k) or head == STEP or _is_tagged(head, LABEL)

    def throughout(self, poly: Poly, test: Callable[[Poly], bool], known: Facts = ()) -> bool:
        """Whether `poly` passes the test in each case that the facts allow."""
        poly, atoms, replaced = self.reduced(poly), self.algebra.atoms, self.sums.replaced
        inside = sorted(self.sums.inside(poly))
        for k in (k for k in inside if atoms[k].head == STEP):
            (gap,) = atoms[k].args
            return all(
                self.excludes(known, fact)
                or self.throughout(replaced(poly, {k: number(value)}), test, [*known, fact])
                for fact, value in ((gap, 1), (denied(gap), 0))
            )
        if test(poly):
            return True
        known = self._with_ranges(known, *(k for k in inside if _counts(atoms[k].head)))
        if (values := self._few_values(known)) is None:
            return False
        cases = ((replaced(poly, one), [replaced(x, one) for x in known]) for one in values)
        return all(
            self.excludes(facts) or self.throughout(there, test, facts) for there, facts in cases
        )

    def has_sign(self, poly: Poly, strict: bool) -> bool:
        fails = self.holds(poly, "<=" if strict else "<")
        return super().has_sign(poly, strict) or self.throughout(fails, self.is_zero)

    def _few_values(self, known: Facts) -> list[dict[int, Poly]] | None:
        """Replacements of one atom that cover the case, if it leaves some form little room."""
        for room in (0, 1, _FEW):
            for fact in known:
                if (k := self._solvable(fact)) is not None:
                    if self.excludes(known, subtract(fact, number(room + 1))):
                        gaps = (subtract(fact, number(value)) for value in range(room + 1))
                        return [{k: add(single(k), scale(x, -fact[((k, 1),)]))} for x in gaps]
        return None

    def _solvable(self, fact: Poly) -> int | None:
        """An atom that the others in it do not depend on. A length is the last resort."""
        units = [monomial for monomial, weight in fact.items() if monomial and abs(weight) == 1]
        units.sort(key=lambda x: (_is_tagged(self.algebra.atoms[x[0][0]].head, COUNT), -x[0][0]))
        for monomial in units if self.is_whole(fact) else ():
            rest = {other: weight for other, weight in fact.items() if other != monomial}
            if monomial[0][0] not in self.sums.inside(rest):
                return monomial[0][0]
        return None


def _is_tagged(head: Any, tag: str) -> bool:
    return type(head) is tuple and head[0] == tag


def _counts(head: Any) -> bool:
    is_whole = isinstance(head, Var) and head.is_whole
    return is_whole or isinstance(head, Slot | Choice) or _is_tagged(head, COUNT)
