"""Conditions in the algebra of atoms, and the zero test by cases on them.

Every comparison is made of two atoms that are 0 or 1: whether a gap is positive, and whether it is
zero. A delta is a third kind.
"""

from collections.abc import Callable
from fractions import Fraction

from derive.core.symbols import Choice
from derive.core.variable import Var
from derive.verify.algebra import (
    BASE,
    EXP,
    LOG,
    ONE,
    Poly,
    add,
    as_number,
    number,
    scale,
    single,
    subtract,
)
from derive.verify.sums import DELTA, Slot, Sums

POSITIVE, ZERO = ">", "=="
_MOST_CASES = 8  # conditions that one zero test may split on


class CaseAnalysis:
    """Without `ties`, the two sides of an inequality are taken never to be equal by chance."""

    def __init__(self, sums: Sums, ties: bool) -> None:
        self.sums, self.algebra, self.ties = sums, sums.algebra, ties

    def holds(self, gap: Poly, relation: str) -> Poly:
        """1 where `gap` stands in this relation to zero, and 0 elsewhere."""
        if relation in ("<", "<="):
            return self.holds(scale(gap, -1), relation.replace("<", ">"))
        if relation == "!=":
            return subtract(ONE, self.holds(gap, ZERO))
        if relation == ">=":
            return subtract(ONE, self.holds(scale(gap, -1), POSITIVE))
        if (fixed := as_number(gap)) is not None:
            return number(fixed > 0 if relation == POSITIVE else fixed == 0)
        lead = gap[min(gap)]
        gap = scale(gap, 1 / lead)
        atom = single(self.algebra.atom(relation, gap, nonnegative=True))
        if relation == ZERO or lead > 0:
            return atom
        return subtract(ONE, add(atom, self.tie(gap)))

    def tie(self, gap: Poly) -> Poly:
        """1 on the kink of a step in `gap`."""
        return self.holds(gap, ZERO) if self.ties or not self._is_rarely_zero(gap) else {}

    def _is_rarely_zero(self, gap: Poly) -> bool:
        """Not so for whole numbers, for what is flat in places, or for two places on one axis."""
        atoms = self.algebra.atoms
        inside = [atoms[k] for k in self.sums.inside(gap)]
        families = [atom.head.axis for atom in inside if isinstance(atom.head, Slot)]
        symbols = [atom.head for atom in inside if isinstance(atom.head, Var)]
        families += [symbol.among for symbol in symbols if isinstance(symbol, Choice)]
        polys = [gap, *(arg for atom in inside for arg in atom.args)]
        roots = any(
            atoms[k].head == BASE and power != int(power)
            for poly in polys
            for monomial in poly
            for k, power in monomial
        )
        smooth = all(a.head in (BASE, EXP, LOG) or isinstance(a.head, Var | Slot) for a in inside)
        smooth &= all(all(a.args) for a in inside if isinstance(a.head, Var))  # v[t] - v[0]
        varies = any(not symbol.is_whole for symbol in symbols)
        return smooth and varies and not roots and len(families) == len(set(families))

    def reduced(self, poly: Poly) -> Poly:
        """With no condition raised to a power, and no term whose conditions exclude each other."""
        atoms, terms = self.algebra.atoms, []
        for monomial, weight in poly.items():
            tests = {k for k, power in monomial if self._is_binary(k) and power > 0}
            gaps = [atoms[k].args for k in tests if atoms[k].head == POSITIVE]
            if not any(atoms[k].head == ZERO and atoms[k].args in gaps for k in tests):
                terms.append({tuple((k, 1 if k in tests else p) for k, p in monomial): weight})
        return add(*terms)

    def _is_binary(self, k: int) -> bool:
        return self.algebra.atoms[k].head in (POSITIVE, ZERO, DELTA)

    def is_zero(self, poly: Poly, cases: int = _MOST_CASES) -> bool:
        poly = self.reduced(poly)
        if self.algebra.is_zero(poly):
            return True
        k = min(filter(self._is_binary, self.sums.inside(poly)), default=None)
        if k is None or not cases:
            return False
        false = self.sums.replaced(poly, {k: {}})
        return self.is_zero(false, cases - 1) and self.is_zero(self._if_true(poly, k), cases - 1)

    def throughout(self, poly: Poly, test: Callable[[Poly], bool]) -> bool:
        """Whether it passes the test, in each case that the test cannot tell apart by itself."""
        return test(poly)

    def has_sign(self, poly: Poly, strict: bool) -> bool:
        """Whether it is evidently above 0, or without `strict`, not below it."""
        signs = ("+",) if strict else ("+", "0+")
        return self.throughout(poly, lambda case: self.algebra.overall_sign(case) in signs)

    def _if_true(self, poly: Poly, k: int) -> Poly:
        atom, values = self.algebra.atoms[k], {k: number(Fraction(1))}
        if atom.head == DELTA:
            ways = (self.sums.coincidence(k, side) for side in reversed(atom.args))
            values = next(filter(None, ways), values)
        else:
            other = self.algebra.find(ZERO if atom.head == POSITIVE else POSITIVE, *atom.args)
            values |= {} if other is None else {other: {}}
        return self.sums.replaced(poly, values)
