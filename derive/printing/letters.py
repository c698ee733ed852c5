"""Which letter stands for each index, at one place in a formula."""

from __future__ import annotations

import itertools
import string
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from derive.core.indices import Axis

# The hidden axis of `dot` has no letter. A vector lies down a column, or along a row.
COLUMN, ROW = "", "^T"
_FOR_SAMPLES = "jmrqlnst"
_ALPHABET = [letter for letter in string.ascii_lowercase if letter not in "eowxyz"]


def is_hidden(axis: Axis) -> bool:
    return axis.hidden


@dataclass(frozen=True)
class Letters:
    declared: Mapping[Axis, str] = field(default_factory=dict)  # the letter each index prefers
    reserved: frozenset[str] = frozenset()  # letters that symbols have
    shown: Mapping[Axis, str] = field(default_factory=dict)
    taken: frozenset[str] = frozenset()  # letters that are in use here

    def __getitem__(self, axis: Axis) -> str:
        if axis in self.shown:
            return self.shown[axis]
        if is_hidden(axis):
            return COLUMN if axis.base is axis else ROW
        return self._own(axis) or next(self._candidates(axis))

    def freeing(self, axes: Iterable[Axis]) -> Letters:
        """With a letter of its own for each of an equation's free indices."""
        letters = self
        for axis in sorted(sorted(axes), key=lambda axis: not self._own(axis)):
            letters = letters if is_hidden(axis) else letters.binding(axis)
        return letters

    def binding(self, axis: Axis, *, spare_first: bool = False) -> Letters:
        """Inside a sum over `axis`. With `spare_first`, its own letter is kept for free use."""
        alone = not any(other.base is axis.base for other in self.declared if other is not axis)
        own = [] if spare_first and alone else [self._own(axis)]
        choices = itertools.chain(filter(None, own), self._candidates(axis))
        letter = next(letter for letter in choices if letter not in self.taken)
        return replace(self, shown={**self.shown, axis: letter}, taken=self.taken | {letter})

    def reading(self, positions: Mapping[Axis, str]) -> Letters:
        return replace(self, shown={**self.shown, **positions})

    def _own(self, axis: Axis) -> str:
        return self.declared.get(axis, axis.letter)

    def _candidates(self, axis: Axis) -> Iterator[str]:
        """The family's own letters, then nearby ones that mean nothing else, then primes."""
        first = self._own(axis.base)
        twins = [c for other, c in self.declared.items() if other.base is axis.base]
        yield from (letter for letter in twins if letter != first)
        if axis.base is not axis:
            yield first
        if axis.of_samples:
            nearby = list(_FOR_SAMPLES)
        else:
            nearby = [letter for letter in _ALPHABET if letter > first][:4] * (len(first) == 1)
        others = {first, *self.declared.values(), *self.reserved}
        yield from (letter for letter in nearby if letter not in others)
        yield first
        yield from (first + "'" * count for count in itertools.count(1))
