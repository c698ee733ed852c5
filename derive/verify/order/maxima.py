"""Maxima between two positions of an ordered axis, with a term taken off an end that moves."""

from collections.abc import Mapping
from fractions import Fraction
from typing import Any

import sympy as sp

from derive.verify.algebra import ONE, Poly, add, as_number, multiply, scale, single, subtract
from derive.verify.order.cases import Facts
from derive.verify.order.integers import denied
from derive.verify.order.prefixes import PrefixSums
from derive.verify.sums import Slot, binds

_BETWEEN = "largest between"


class RangeMaxima(PrefixSums):
    """Over an empty range, a maximum is some number."""

    def ends(self, facts: Facts, slot: Slot) -> tuple[Poly, Poly] | None:
        """The range that the facts leave the slot, if one fact gives each end, on the axis."""
        x, length = self.position(slot), self._count(slot)
        found: dict[Fraction, Poly] = {}
        for fact in facts:
            side = fact.get(next(iter(x)), Fraction(0))
            end = subtract(x, fact if side > 0 else denied(fact))
            is_whole = self.cases.is_whole(end) and all(w % 1 == 0 for w in end.values())
            if not is_whole or slot in self.algebra.free([end]) or side in found:
                return None
            if not self.cases.excludes((), denied(end if side > 0 else subtract(length, end))):
                return None
            found[side] = end
        return found.get(Fraction(1), {}), found.get(Fraction(-1), length)

    def largest_between(self, term: Poly, slot: Slot, low: Poly, high: Poly) -> Poly:
        """An end that moves is brought to the form t + 1 below, or t above."""
        algebra = self.algebra
        if subtract(high, low) == ONE:
            return self._at(term, slot, low)
        if as_number(high) is None and high.get(()) == 1:
            end, rest = subtract(high, ONE), (low, subtract(high, ONE))
        elif algebra.free([low]) and () not in low:
            end, rest = low, (add(low, ONE), high)
        else:
            free = algebra.free([term]) - {slot} | algebra.free([low, high])
            name = self.unused(slot.axis, (), free)
            term = self._at(term, slot, self.position(name))
            return single(algebra.atom((_BETWEEN, name), term, low, high, free=free))
        own = self._at(term, slot, end)
        both = self._apply(sp.Max, [own, self.largest_between(term, slot, *rest)])
        has_others = self.cases.step(subtract(rest[1], add(rest[0], ONE)))
        return add(own, multiply(has_others, add(both or {}, scale(own, -1))))

    def _raised(self, k: int, power: Any, values: Mapping[int, Poly]) -> Poly:
        algebra, atom = self.algebra, self.algebra.atoms[k]
        if k in values or not binds(atom, _BETWEEN):
            return super()._raised(k, power, values)
        values = {j: value for j, value in values.items() if algebra.atoms[j].free <= atom.free}
        (_, old), (term, *ends) = atom.head, atom.args
        new = self.unused(old.axis, (), atom.free | algebra.free(values.values()))
        term = self.replaced(term, {**values, **self._moves([old], [new])})
        low, high = (self.replaced(end, values) for end in ends)
        return algebra.power(self.largest_between(term, new, low, high), Fraction(power))
