"""Sums along an ordered axis, as differences of prefix sums.

For a summand m, the atom F(n) is the sum of m(x) over 0 <= x < n. It is continued to all whole n by
F(n + 1) = F(n) + m(n), with any values for m beyond the ends, since a sum over a range of the axis
does not depend on those. With m and n in one form up to a shift, sums telescope and reindex.
"""

import itertools
import math
from collections.abc import Collection, Iterator, Mapping
from fractions import Fraction
from typing import Any

from derive.core.variable import Var
from derive.verify.algebra import (
    EXP,
    ONE,
    Atom,
    Monomial,
    Poly,
    add,
    multiply,
    number,
    scale,
    single,
    subtract,
)
from derive.verify.linearity import linear
from derive.verify.order.cases import STEP, Facts, WholeCases
from derive.verify.order.integers import denied
from derive.verify.sums import SUM, Slot, Sums, atom_of, binds, term_of

PREFIX, POWER, _NO_VALUE = "prefix", "whole power", "no value"
_MOST_SPLIT_OFF, _HIGHEST_POWER = 64, 12


class PrefixSums(Sums):
    """A slot with a negative number is the index of a prefix sum, and may be any whole number."""

    cases: WholeCases

    def __init__(self, *parts: Any) -> None:
        super().__init__(*parts)
        self._summands: set[tuple[Slot, Monomial]] = set()
        self._values: dict[int, Poly] = {}  # of the double sums that have been looked at
        self._may_swap = True

    def position(self, slot: Slot) -> Poly:
        free = frozenset({slot})
        return single(self.algebra.atom(slot, free=free, nonnegative=slot.number >= 0))

    def total(self, poly: Poly, slot: Slot) -> Poly:
        if not slot.axis.is_ordered:
            return super().total(poly, slot)
        return self._between(poly, slot, {}, self._count(slot), ())

    def _between(self, poly: Poly, slot: Slot, low: Poly, high: Poly, known: Facts) -> Poly:
        """The sum from `low` up to `high`, which is not below it. A step cuts the range in two."""
        if (found := self._cut(poly, slot)) is None:
            return subtract(self._up_to(poly, slot, high), self._up_to(poly, slot, low))
        cut, before, after = found
        above_low, below_high = subtract(cut, low), subtract(high, cut)
        for side, gap in ((after, above_low), (before, below_high)):
            if self.cases.excludes(known, subtract(gap, ONE)):
                return self._between(side, slot, low, high, known)
        cases = [
            ([denied(above_low)], [(after, low, high)]),
            ([denied(below_high)], [(before, low, high)]),
            ([above_low, below_high], [(before, low, cut), (after, cut, high)]),
        ]
        return add(
            *(
                multiply(
                    *(self.cases.step(fact, known) for fact in facts),
                    self._between(side, slot, start, stop, [*known, *facts]),
                )
                for facts, ranges in cases
                if not self.cases.excludes(known, *facts)
                for side, start, stop in ranges
            )
        )

    def _cut(self, poly: Poly, slot: Slot) -> tuple[Poly, Poly, Poly] | None:
        """A position at which a step changes, with the summand before it and from there on."""
        x = self.position(slot)
        for k in sorted(self.inside(poly)):
            atom = self.algebra.atoms[k]
            if atom.head == STEP and abs(slope := atom.args[0].get(next(iter(x)), 0)) == 1:
                rising = atom.args[0] if slope > 0 else denied(atom.args[0])
                if slot not in self.algebra.free([cut := subtract(x, rising)]):
                    sides = (self.replaced(poly, {k: number(value)}) for value in (0, 1))
                    before, after = [*map(self.cases.reduced, sides)][:: int(slope)]
                    return cut, before, after
        return None

    def _up_to(self, poly: Poly, slot: Slot, end: Poly) -> Poly:
        parts = linear(self.algebra, poly, slot).items() if end else ()
        return add(*(multiply(weight, self._prefix(m, slot, end)) for m, weight in parts))

    def _spare(self, slot: Slot, taken: Collection[Any]) -> Slot:
        names = (Slot(slot.axis, (), -count) for count in itertools.count(1))
        return next(name for name in names if name not in taken)

    def _at(self, poly: Poly, slot: Slot, position: Poly) -> Poly:
        own = self.position(slot)
        return poly if position == own else self.replaced(poly, {atom_of(own): position})

    def _prefix(self, monomial: Monomial, slot: Slot, end: Poly) -> Poly:
        algebra, term = self.algebra, term_of(monomial)
        name = self._spare(slot, algebra.free([term]) - {slot} | algebra.free([end]))
        if name != slot:
            return self._up_to(self._at(term, slot, self.position(name)), name, end)
        for rule in (self._closed_form, self._inside_other_sums, self._reindexed):
            if (value := rule(monomial, slot, end)) is not None:
                return value
        self._summands.add((slot, monomial))
        steps = int(end.get((), 0))
        steps *= abs(steps) <= _MOST_SPLIT_OFF
        end = subtract(end, number(steps))
        places = (add(end, number(k)) for k in range(min(steps, 0), max(steps, 0)))
        ends = add(*(self._split_off(term, slot, place) for place in places))
        return add(self._atom(monomial, slot, end) if end else {}, scale(ends, (-1) ** (steps < 0)))

    def _split_off(self, term: Poly, slot: Slot, place: Poly) -> Poly:
        try:
            return self._at(term, slot, place)
        except ZeroDivisionError:  # beyond the range, where it cancels
            return single(self._binding(_NO_VALUE, term, slot, place))

    def _binding(self, kind: str, term: Poly, slot: Slot, end: Poly) -> int:
        algebra = self.algebra
        free = algebra.free([term]) - {slot} | algebra.free([end])
        return algebra.atom((kind, slot), term, end, free=free, real=algebra.is_real(term))

    def _closed_form(self, monomial: Monomial, slot: Slot, end: Poly) -> Poly | None:
        """Of x**k r**x. Times a power of r - 1, it is an identity that holds at r = 1 too."""
        algebra, x = self.algebra, self.position(slot)
        powers = dict(monomial)
        degree, growth = powers.pop(atom_of(x), 0), term_of(tuple(powers.items()))
        is_geometric = all(algebra.atoms[k].head in (EXP, POWER) for k in powers)
        if not is_geometric or degree not in range(_HIGHEST_POWER + 1):
            return None
        ratio = multiply(self._at(growth, slot, add(x, ONE)), algebra.power(growth, Fraction(-1)))
        if slot in algebra.free([ratio]):
            return None
        first, last = (self._at(growth, slot, place) for place in ({}, end))
        is_flat, sums = algebra.equal(ratio, ONE), list[Poly]()
        for k in range(int(degree) + 1):
            lower = add(*(scale(total, math.comb(k + is_flat, j)) for j, total in enumerate(sums)))
            top = multiply(last, *[end] * (k + is_flat))
            if is_flat:
                sums.append(scale(subtract(top, lower), Fraction(1, k + 1)))
            else:
                rest = subtract(top, add(multiply(ratio, lower), {} if k else first))
                sums.append(multiply(rest, algebra.power(subtract(ratio, ONE), Fraction(-1))))
        return sums[-1]

    def _inside_other_sums(self, monomial: Monomial, slot: Slot, end: Poly) -> Poly | None:
        """Sums over axes that have no order go outside."""
        algebra, term = self.algebra, term_of(monomial)
        for k, power in monomial:
            if binds(algebra.atoms[k], SUM) and power >= 1:
                slots, (body,) = self._opened(algebra.atoms[k], algebra.free([term, end]))
                value = self._up_to(multiply(term, single(k, -1), body), slot, end)
                for other in reversed(slots):
                    value = self.total(value, other)
                return value
        return None

    def _reindexed(self, monomial: Monomial, slot: Slot, end: Poly) -> Poly | None:
        """The sum of m(x + c), from that of m(x)."""
        if (slot, monomial) in self._summands:
            return None
        term, x = term_of(monomial), self.position(slot)
        by = self._least_offset(monomial, slot)
        # A prefix sum in it has had its last terms split off, which hides how far it is shifted.
        is_nested = any(binds(atom, PREFIX) for atom in self._varying(term, slot))
        for near in map(number, (1, -1, 2, -2)) if is_nested else ():
            shifted = linear(self.algebra, self._at(term, slot, subtract(x, near)), slot)
            if len(shifted) == 1 and (slot, *shifted) in self._summands:
                by = near
                break
        if not by:
            return None
        term = self._at(term, slot, subtract(x, by))
        return subtract(self._up_to(term, slot, add(end, by)), self._up_to(term, slot, by))

    def _least_offset(self, monomial: Monomial, slot: Slot) -> Poly:
        """c, for the first place x + c at which it reads an array, or else calls a function."""
        algebra, term, x = self.algebra, term_of(monomial), self.position(slot)
        outer = algebra.free([term]) - {slot}
        offsets: dict[bool, list[Poly]] = {True: [], False: []}
        offsets[False] += [{}] * (dict(monomial).get(atom_of(x), 0) % 1 != 0)
        offsets[False] += [{}] * (dict(monomial).get(atom_of(x), 0) < 0)
        for atom in self._varying(term, slot):
            if atom.head not in (EXP, POWER, STEP) and not binds(atom, PREFIX):
                for by in (subtract(arg, x) for arg in atom.args):
                    is_whole = self.cases.is_whole(by) and all(w % 1 == 0 for w in by.values())
                    if is_whole and algebra.free([by]) <= outer:
                        offsets[isinstance(atom.head, Var)].append(by)
        found = offsets[True] or offsets[False]
        parts = sorted({part for by in found for part in by}, reverse=True)
        return min(found, key=lambda by: [by.get(part, 0) for part in parts], default={})

    def _varying(self, poly: Poly, slot: Slot) -> Iterator[Atom]:
        """Its atoms that have this index, nested ones too."""
        for k in sorted({k for monomial in poly for k, _ in monomial}):
            if slot in (atom := self.algebra.atoms[k]).free:
                yield atom
                for arg in atom.args:
                    yield from self._varying(arg, slot)

    def _atom(self, monomial: Monomial, slot: Slot, end: Poly) -> Poly:
        k = self._binding(PREFIX, term_of(monomial), slot, end)
        if self._may_swap and k not in self._values:
            self._values[k] = single(k)
            if (swapped := self._swapped(k)) is not None:
                self._values[k] = swapped
        return self._values[k] if self._may_swap else single(k)

    def _inner_sum(self, atom: Atom) -> int | None:
        """The prefix sum that is a factor of this one's summand, if it has just one."""
        factors = next(iter(atom.args[0])) if binds(atom, PREFIX) else ()
        inner = [pair for pair in factors if binds(self.algebra.atoms[pair[0]], PREFIX)]
        return inner[0][0] if len(inner) == 1 and inner[0][1] == 1 else None

    def _swapped(self, k: int) -> Poly | None:
        """A double sum in the other order, if that order was met first.

        Over y < x, it is the whole square, less the diagonal and the other triangle.
        """
        algebra, outer = self.algebra, self.algebra.atoms[k]
        if (inner := self._inner_sum(outer)) is None:
            return None
        (_, x), (term, end) = outer.head, outer.args
        (_, old), (summand, stop) = algebra.atoms[inner].head, algebra.atoms[inner].args
        is_triangle = stop == self.position(x)
        if x in algebra.free([stop]) and not is_triangle:
            return None
        y = self._spare(old, algebra.free([term, end]) | {x})
        body = multiply(term, single(inner, -1), self._at(summand, old, self.position(y)))
        self._may_swap = False
        try:
            reach, far = (self.position(y), end) if is_triangle else (end, stop)
            value = self._up_to(self._up_to(body, x, reach), y, far)
        finally:
            self._may_swap = True
        doubles = {j for m in value for j, _ in m if self._inner_sum(algebra.atoms[j]) is not None}
        if max(doubles, default=k) > k:
            return None
        if is_triangle:
            diagonal = self._at(body, y, self.position(x))
            square = self._up_to(subtract(self._up_to(body, y, end), diagonal), x, end)
            value = subtract(square, value)
        own = value.pop(((k, 1),), Fraction(0))
        return None if own == 1 else scale(value, 1 / (1 - own))

    def _raised(self, k: int, power: Any, values: Mapping[int, Poly]) -> Poly:
        algebra, atom = self.algebra, self.algebra.atoms[k]
        if k in values or not (binds(atom, PREFIX) or binds(atom, _NO_VALUE)):
            return super()._raised(k, power, values)
        values = {j: value for j, value in values.items() if algebra.atoms[j].free <= atom.free}
        if values.keys().isdisjoint(self.inside(single(k))):
            return single(k, power)
        (kind, old), (term, end) = atom.head, atom.args
        new = self._spare(old, atom.free | algebra.free(values.values()))
        moves = {**values, **self._moves([old], [new])}
        term, end = self.replaced(term, moves), self.replaced(end, values)
        value = (self._up_to if kind == PREFIX else self._split_off)(term, new, end)
        return algebra.power(value, Fraction(power))
