"""Indices in the algebra of atoms: positions, deltas, and sums and maxima that bind them.

A position is an atom, and an indexed symbol is an atom whose arguments are positions. A sum is
split into monomials, nested sums are flattened, and the bound positions get standard names. So sums
that differ only in their letters, or in the order of summation, become the same atoms.
"""

import itertools
from collections.abc import Callable, Collection, Iterator, Mapping
from fractions import Fraction
from typing import Any, NamedTuple

from derive.core.indices import Axis
from derive.verify.algebra import (
    BASE,
    EXP,
    LOG,
    ONE,
    Atom,
    AtomAlgebra,
    Monomial,
    Poly,
    add,
    multiply,
    scale,
    single,
    subtract,
)
from derive.verify.linearity import linear
from derive.verify.rules import Unknown

Cell = tuple[tuple[Any, int], ...]  # the value of each of a sample's labels
DELTA, SUM, MAX = "delta", "sum", "max"
_MOST_BOUND = 5  # indices in one flattened sum; each order of them is tried


class Slot(NamedTuple):
    """The head of a position. Two slots may or may not be the same member, unless cells differ."""

    axis: Axis
    cell: Cell
    number: int


def _rank(slot: Slot) -> tuple[Any, ...]:
    return slot.axis, [value for _, value in slot.cell]


def term_of(monomial: Monomial) -> Poly:
    return {monomial: Fraction(1)}


def is_atom(poly: Poly) -> bool:
    return list(poly.values()) == [1] and [power for _, power in next(iter(poly))] == [1]


def atom_of(poly: Poly) -> int:
    (((atom, _),),) = poly
    return atom


class Sums:
    """`count` gives the size of a slot's cell. `apply` makes an atom again, from new arguments."""

    def __init__(
        self,
        algebra: AtomAlgebra,
        count: Callable[[Slot], Poly],
        apply: Callable[[Any, list[Poly]], Poly | None],
    ) -> None:
        self.algebra, self._count, self._apply = algebra, count, apply
        self._made: dict[tuple[Any, ...], dict[tuple[int, Any], Poly]] = {}

    def position(self, slot: Slot) -> Poly:
        return single(self.algebra.atom(slot, free=frozenset({slot}), nonnegative=True))

    def slot_of(self, position: Poly) -> Slot | None:
        """None for a position that a choice picks, or that is worked out."""
        head = self.algebra.atoms[atom_of(position)].head if is_atom(position) else None
        return head if isinstance(head, Slot) else None

    @staticmethod
    def unused(axis: Axis, cell: Cell, taken: Collection[Any]) -> Slot:
        slots = (Slot(axis, cell, number) for number in itertools.count())
        return next(slot for slot in slots if slot not in taken)

    def delta(self, first: Poly, second: Poly) -> Poly:
        if first == second:
            return ONE
        if not (is_atom(first) and is_atom(second)):
            raise Unknown(first, second)
        one, other = self.slot_of(first), self.slot_of(second)
        if one and other and one.cell != other.cell:
            return {}
        args = sorted((first, second), key=atom_of)
        return single(self.algebra.atom(DELTA, *args, nonnegative=True))

    def inside(self, poly: Poly) -> Iterator[int]:
        """The atoms of `poly`, nested ones too, but for those that hold a bound position."""
        atoms, seen, found = self.algebra.atoms, set(), set()
        pending: list[tuple[int, frozenset[Any]]]
        pending = [(k, frozenset()) for monomial in poly for k, _ in monomial]
        while pending:
            if (item := pending.pop()) in seen:
                continue
            seen.add(item)
            k, bound = item
            if k not in found and bound.isdisjoint(atoms[k].free):
                found.add(k)
                yield k
            # What holds a bound position may hold a free one as well, as z[i, k] does.
            inner = sorted({j for arg in atoms[k].args for monomial in arg for j, _ in monomial})
            pending += ((j, bound | (atoms[j].free - atoms[k].free)) for j in inner)

    def coincidence(self, delta: int, side: Poly) -> dict[int, Poly] | None:
        """The replacement that makes `side` of a delta the other side, if there is one."""
        slot = self.slot_of(side)
        (other,) = (arg for arg in self.algebra.atoms[delta].args if arg != side)
        known_cell = not (slot and slot.cell) or self.slot_of(other)
        if atom_of(side) in self.inside(other) or not known_cell:
            return None
        return {atom_of(side): other}

    def total(self, poly: Poly, slot: Slot) -> Poly:
        """The sum of `poly` over the members of the slot's cell."""
        position = self.position(slot)
        for k in self.inside(poly) if self.algebra.with_head(DELTA) else ():
            atom = self.algebra.atoms[k]
            if atom.head == DELTA and position in atom.args:
                if (onto := self.coincidence(k, position)) is not None:
                    apart = self.replaced(poly, {k: {}})
                    return add(self.total(apart, slot), self.replaced(subtract(poly, apart), onto))
        parts = linear(self.algebra, poly, slot).items()
        return add(*(multiply(weight, self._flat(varying, [slot])) for varying, weight in parts))

    def _flat(self, monomial: Monomial, bound: list[Slot]) -> Poly:
        """The sum of a monomial over `bound`, with the sums that are factors of it taken in."""
        algebra = self.algebra
        for k, power in monomial:
            atom = algebra.atoms[k]
            if binds(atom, SUM) and power >= 1 and not atom.free.isdisjoint(bound):
                if len(bound) + len(atom.head[1]) <= _MOST_BOUND:
                    slots, (body,) = self._opened(
                        atom, algebra.free([term_of(monomial)]) | {*bound}
                    )
                    poly, bound = multiply(term_of(monomial), single(k, -1), body), bound + slots
                    parts = linear(algebra, poly, max(bound, key=_rank)).items()
                    poly = add(*(multiply(term_of(varying), weight) for varying, weight in parts))
                    return add(*(scale(self._flat(m, bound), w) for m, w in poly.items()))
        return self._separated(monomial, bound)

    def _separated(self, monomial: Monomial, bound: list[Slot]) -> Poly:
        """A product of sums, one for each group of indices that some factor ties together."""
        atoms = self.algebra.atoms
        groups = [[slot] for slot in bound]
        for k, _ in monomial:
            tied = [group for group in groups if not atoms[k].free.isdisjoint(group)]
            if len(tied) > 1:
                groups = [group for group in groups if group not in tied]
                groups.append([slot for group in tied for slot in group])
        factors = [term_of(tuple(p for p in monomial if atoms[p[0]].free.isdisjoint(bound)))]
        for group in groups:
            own = tuple(p for p in monomial if not atoms[p[0]].free.isdisjoint(group))
            factors.append(self._closed(own, group) if own else self._count(group[0]))
        return multiply(*factors)

    def _closed(self, monomial: Monomial, bound: list[Slot]) -> Poly:
        algebra, term = self.algebra, term_of(monomial)
        for slot in bound if len(bound) > 1 else ():  # a softmax's terms, over their own sum
            own = tuple(p for p in monomial if slot in algebra.atoms[p[0]].free)
            inner = self._closed(own, [slot]) if own != monomial else {}
            if any((k, -1) in monomial for m in inner for k, _ in m):
                rest = multiply(inner, term_of(tuple(p for p in monomial if p not in own)))
                others = [other for other in bound if other != slot]
                return add(*(scale(self._flat(m, others), w) for m, w in rest.items()))
        free = algebra.free([term]) - {*bound}
        names = self._standard(sorted(bound, key=_rank), free)
        head, forms = (SUM, tuple(names)), []
        for order in itertools.permutations(bound):
            if list(map(_rank, order)) == list(map(_rank, names)):
                form = self._renamed(term, order, names)
                weight = form[min(form)] if form else Fraction(0)
                if not weight:
                    return {}
                forms.append((weight, scale(form, 1 / weight)))
                if (found := algebra.find(head, forms[-1][1])) is not None:
                    return scale(single(found), weight)
        weight, form = forms[0]
        sign, occupied = algebra.sign(form), [algebra.sign(self._count(slot)) for slot in bound]
        atom = algebra.atom(
            head,
            form,
            free=free,
            positive={sign, *occupied} == {"+"},
            nonnegative=sign is not None,
            real=algebra.is_real(form),
        )
        return scale(single(atom), weight)

    def largest(self, bodies: Mapping[Slot, Poly]) -> Poly:
        """The maximum over several cells, given the formula in each."""
        algebra = self.algebra
        shifts = [
            {m: w for m, w in body.items() if slot not in algebra.free([{m: w}])}
            for slot, body in bodies.items()
        ]
        shift = shifts[0] if all(other == shifts[0] for other in shifts) else {}
        rests = [subtract(body, shift) for body in bodies.values()]
        if not any(rests):
            return shift
        free = algebra.free(rests) - bodies.keys()
        names = self._standard(list(bodies), free)
        args = [self._renamed(rest, list(bodies), names) for rest in rests]
        positive = all(algebra.sign(arg) == "+" for arg in args)
        atom = algebra.atom((MAX, tuple(names)), *args, free=free, positive=positive)
        return add(shift, single(atom))

    def _standard(self, slots: Collection[Slot], taken: Collection[Any]) -> list[Slot]:
        names: list[Slot] = []
        for slot in slots:
            names.append(self.unused(slot.axis, slot.cell, {*taken, *names}))
        return names

    def _moves(self, old: Collection[Slot], new: Collection[Slot]) -> dict[int, Poly]:
        pairs = zip(old, new, strict=True)
        return {atom_of(self.position(a)): self.position(b) for a, b in pairs if a != b}

    def _renamed(self, poly: Poly, old: Collection[Slot], new: Collection[Slot]) -> Poly:
        return self.replaced(poly, self._moves(old, new))

    def _opened(
        self, atom: Atom, taken: Collection[Any], values: Mapping[int, Poly] | None = None
    ) -> tuple[list[Slot], list[Poly]]:
        """A sum's or maximum's bodies, with its positions renamed to ones that are not taken."""
        slots = self._standard(atom.head[1], taken)
        moves = {**(values or {}), **self._moves(atom.head[1], slots)}
        return slots, [self.replaced(arg, moves) for arg in atom.args]

    def replaced(self, poly: Poly, values: Mapping[int, Poly]) -> Poly:
        """`poly` with other values for some atoms, wherever those mean what they mean here."""
        if not values:
            return poly
        made = self._made.setdefault(tuple((k, *value.items()) for k, value in values.items()), {})
        terms = []
        for monomial, weight in poly.items():
            if any(values.get(k) == {} and power > 0 for k, power in monomial):
                continue  # its other factors may have no value in that case
            for pair in monomial:
                if pair not in made:
                    made[pair] = self._raised(*pair, values)
            terms.append(scale(multiply(*(made[pair] for pair in monomial)), weight))
        return add(*terms)

    def _raised(self, k: int, power: Any, values: Mapping[int, Poly]) -> Poly:
        algebra, atom = self.algebra, self.algebra.atoms[k]
        if k in values:
            return algebra.power(values[k], Fraction(power))
        values = {j: value for j, value in values.items() if algebra.atoms[j].free <= atom.free}
        if not values or values.keys().isdisjoint(self.inside(single(k))):
            return single(k, power)
        if binds(atom, SUM) or binds(atom, MAX):
            slots, args = self._opened(atom, atom.free | algebra.free(values.values()), values)
            if atom.head[0] == MAX:
                value = self.largest(dict(zip(slots, args, strict=True)))
            else:
                (value,) = args
                for slot in reversed(slots):
                    value = self.total(value, slot)
            return algebra.power(value, Fraction(power))
        args = [self.replaced(arg, values) for arg in atom.args]
        if atom.head == EXP:
            return algebra.exp(scale(args[0], power))
        return algebra.power(self._again(atom, args), Fraction(power))

    def _again(self, atom: Atom, args: list[Poly]) -> Poly:
        algebra = self.algebra
        if atom.head == BASE:
            return args[0]
        if atom.head == LOG:
            return algebra.log(args[0])
        if atom.head == DELTA:
            return self.delta(*args)
        if (value := self._apply(atom.head, args)) is not None:
            return value
        free = algebra.free(args) - (algebra.free(atom.args) - atom.free)
        return single(algebra.atom(atom.head, *args, free=free, real=atom.real))


def binds(atom: Atom, kind: str) -> bool:
    return type(atom.head) is tuple and atom.head[0] == kind
