"""Polynomials in letters that do not commute, and rewriting them by relations that equal 0.

The relations are completed to a bounded length. So a polynomial that is rewritten to nothing is
zero, and any other may be zero all the same.
"""

import heapq
import itertools
from collections.abc import Callable, Iterator
from functools import lru_cache

import sympy as sp
from sympy import Expr, S

from derive.calculus.polynomials import Masks
from derive.core.budget import spend

Word = tuple[int, ...]  # the empty one is an identity matrix
Words = dict[Word, Expr]  # each with its scalar weight

IDENTITY: Words = {(): S.One}
_SPARE_LETTERS = 3  # by which a consequence may be longer than the longest relation
_MOST_RULES = 150


@lru_cache(maxsize=1 << 14)
def lowest_terms(weight: Expr) -> Expr:
    """As a quotient of polynomials. SymPy sees nothing of what they are polynomials in."""
    masks = Masks()
    return masks.take_off(sp.cancel(masks.put_on(weight))) if weight.has(sp.Add) else weight


def added(*polynomials: Words) -> Words:
    found: dict[Word, list[Expr]] = {}
    for word, weight in itertools.chain.from_iterable(p.items() for p in polynomials):
        found.setdefault(word, []).append(weight)
    sums = ((word, lowest_terms(sp.Add(*weights))) for word, weights in found.items())
    return {word: weight for word, weight in sums if weight != 0}


def scaled(polynomial: Words, factor: Expr) -> Words:
    return added({word: weight * factor for word, weight in polynomial.items()})


def multiplied(*polynomials: Words) -> Words:
    result = IDENTITY
    for right in polynomials:
        spend(len(result) * len(right))
        result = added(*({u + v: a * b} for u, a in result.items() for v, b in right.items()))
    return result


def rank(word: Word) -> tuple[int, Word]:
    return len(word), word


class Relations:
    """A relation becomes a rule only if `is_nonzero` holds for the weight of its longest word."""

    def __init__(self, is_nonzero: Callable[[Expr], bool]) -> None:
        self._is_nonzero = is_nonzero
        self.rules: dict[Word, Words] = {}
        self._normal: dict[Word, Words] = {}
        self._waiting: list[tuple[int, int, Words]] = []
        self._order = itertools.count()
        self._longest = 0

    def add(self, *relations: Words) -> None:
        for relation in relations:
            self._longest = max(self._longest, *map(len, relation), 0)
            self._wait(relation, 0)

    def complete(self) -> None:
        while self._waiting and self._waiting[0][0] <= self._longest + _SPARE_LETTERS:
            length, _, relation = heapq.heappop(self._waiting)
            if length and len(self.rules) >= _MOST_RULES:
                break
            if relation := self.reduced(relation):
                self._orient(relation)

    def reduced(self, polynomial: Words) -> Words:
        return added(*(scaled(self._of(word), weight) for word, weight in polynomial.items()))

    def _of(self, word: Word) -> Words:
        if word not in self._normal:
            spend(1)
            self._normal[word] = {word: S.One}
            for start, end in itertools.combinations(range(len(word) + 1), 2):
                if word[start:end] in self.rules:
                    once = self._rewritten(word, start, end)
                    self._normal[word] = self.reduced(once)
                    break
        return self._normal[word]

    def _rewritten(self, word: Word, start: int, end: int) -> Words:
        return {
            word[:start] + new + word[end:]: x for new, x in self.rules[word[start:end]].items()
        }

    def _wait(self, relation: Words, length: int) -> None:
        heapq.heappush(self._waiting, (length, next(self._order), relation))

    def _orient(self, relation: Words) -> None:
        lead = max(relation, key=rank)
        if not self._is_nonzero(relation[lead]):
            return
        if not lead:
            raise ZeroDivisionError("a matrix that is inverted is always singular")
        for old in [old for old in self.rules if _contains(old, lead)]:
            self._wait(added({old: S.NegativeOne}, self.rules.pop(old)), 0)
        rest = {word: weight for word, weight in relation.items() if word != lead}
        self.rules[lead] = scaled(rest, -1 / relation[lead])
        self._normal.clear()
        for other in self.rules:
            for first, second in {(lead, other): None, (other, lead): None}:
                for word in _overlaps(first, second):
                    left = self._rewritten(word, 0, len(first))
                    right = self._rewritten(word, len(word) - len(second), len(word))
                    self._wait(added(left, scaled(right, S.NegativeOne)), len(word))


def _contains(word: Word, part: Word) -> bool:
    return any(word[k : k + len(part)] == part for k in range(len(word)))


def _overlaps(first: Word, second: Word) -> Iterator[Word]:
    """The words that start with one and end with the other, and in which the two share letters."""
    for shared in range(1, min(len(first), len(second))):
        if first[-shared:] == second[:shared]:
            yield first + second[shared:]
