"""A reading of a link, a test point under it, and the values bound at a place in a tree."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from flint import arb

from derive.audit import limits
from derive.audit.meaning.alone import values
from derive.audit.meaning.alone.roles import Roles
from derive.audit.meaning.alone.scope import Definition, Domain, Equation
from derive.audit.meaning.alone.values import Undecided, Value
from derive.audit.syntax.trees import Node, plain

Key = tuple[str, tuple[Any, ...], tuple[Any, ...]]  # a symbol, its upper and its lower indices
UNIT, BROAD, MIXED, SIGNED, WIDE = "unit", "broad", "mixed", "signed", "wide"


@dataclass(frozen=True)
class Reading:
    """One way to settle all that the notation leaves open."""

    flips: frozenset[str] = frozenset()  # see Style
    definitions: frozenset[Definition] = frozenset()
    conventions: bool = False  # σ is the logistic function, a bar is a mean, and so on
    domains: bool = False
    arrays: bool = False
    symmetric: frozenset[str] = frozenset()
    tied: frozenset[str] = frozenset()  # sizes that are the length of every vector
    length: int | None = None  # that length, if the link fixes it
    labels: tuple[float, ...] = ()  # the values of y, where the text gives none
    log_base: int | None = None
    rounded: bool = False  # a decimal may be off in its last place
    termwise: bool = False  # integrals and series are linear maps, and no more
    given: Equation | None = None
    positive: frozenset[str] = frozenset()
    fractions: frozenset[str] = frozenset()  # between 0 and 1


@lru_cache(maxsize=1 << 16)
def uniform(*seed: Any) -> float:
    """The same on every run."""
    digest = hashlib.blake2b(repr(seed).encode(), digest_size=4).digest()
    return (int.from_bytes(digest, "big") + 0.5) / 2**32


@dataclass
class Point:
    """Every unknown gets its value from a hash, when it is first asked for."""

    roles: Roles
    reading: Reading
    regime: str
    seed: int
    rules: Mapping[str, Callable[[Node, World], Value]]
    dependent: set[str]
    marks: tuple[float, ...] = ()  # the numbers in the link, near which a kink may lie
    drawn: dict[Key, Value] = field(default_factory=dict)
    pinned: dict[Key, Value] = field(default_factory=dict)
    used: dict[Any, None] = field(default_factory=dict)  # definitions, domains and conventions
    steps: int = 0
    calls_an_unknown: bool = False

    @property
    def length(self) -> int:
        if self.reading.length:
            return self.reading.length
        return 1 if self.roles.has_arrays and not self.reading.arrays else 3 + self.seed % 2

    def spend(self, steps: int) -> None:
        self.steps += steps
        self.roles.scope.steps += steps
        if self.steps > limits.STEPS:
            raise Undecided(f"it takes more than the limit of {limits.STEPS} steps to evaluate")

    def draw(self, key: Key) -> Value:
        if key not in self.drawn:
            self.drawn[key] = self.pinned[key] if key in self.pinned else arb(self._number(key))
        return self.drawn[key]

    def _number(self, key: Key) -> float:
        text, roles, reading = key[0], self.roles, self.reading
        u, v = uniform(key, self.seed), uniform(self.seed, key)
        domain = roles.scope.domains.get(text) if reading.domains else None
        if key[1:] == ((), ()) and (text in roles.wholes or text in reading.tied):
            return self._whole(text, u)
        if (text, len(key[1] + key[2])) in roles.group_sizes:
            return 2 + int(3 * u)
        if text in roles.labels:
            return roles.labels[text][u < 0.5]
        if domain and not domain.is_free:
            self.used[domain] = None
            if domain.members:
                return domain.members[int(u * len(domain.members))]
        elif reading.labels and text in ("y", "t"):
            return reading.labels[int(u * len(reading.labels))]
        if self.regime == UNIT or text in reading.fractions or (self.regime == MIXED and v < 0.5):
            size = round(0.1 + 0.8 * u, 6)
        elif self.regime != WIDE:
            size = round(1.1 + 3 * u, 6) if self.regime != SIGNED else round(0.2 + 3 * u, 6)
        elif self.marks and v < 0.6:
            mark = self.marks[int(uniform(key, v) * len(self.marks))]
            size = mark * (1 + (u - 0.3) * (3, 1e-4)[self.seed % 2])
        else:
            size = 10 ** (7 * u - 3)
        if domain and not domain.is_free:
            return _within(domain, size, u)
        is_count = text.startswith("|")
        if is_count:
            return int(size * 3) + 1
        may_flip = self.regime == SIGNED or (self.regime == WIDE and self.seed % 3 == 0)
        is_negative = may_flip and (self.seed % 4 == 0 or v < 0.5)
        return -size if is_negative and text not in reading.positive | reading.fractions else size

    def _whole(self, text: str, u: float) -> int:
        roles = self.roles
        if text in self.reading.tied:
            return self.length
        if text in roles.sizes:  # unequal, and larger than any index
            size = 4 + (sorted(roles.sizes).index(text) + self.seed) % max(3, len(roles.sizes))
            return size * (300 if self.regime == WIDE and text not in roles.limits else 1)
        most = min(3, self.length)
        if self.seed % 4 < 2:
            return 1 + (sorted(roles.wholes - roles.sizes).index(text) + self.seed + 1) % most
        return 1 + int(most * (u if self.seed % 4 == 3 else uniform(self.seed)))


def _within(domain: Domain, size: float, u: float) -> float:
    low, high = domain.low, domain.high
    if low is not None and high is not None:
        value = low + (high - low) * (0.02 + 0.96 * u)
    else:
        value = high - size if high is not None else size + (low or 0)
    return float(int(value + 1 + 3 * u * (high is None))) if domain.is_whole else value


class World:
    """A point, with what sums, calls, derivatives and expectations have bound on the way here."""

    __slots__ = ("_children", "_values", "active", "bound", "outcome", "point", "shifts")

    def __init__(self, point: Point) -> None:
        self.point = point
        self.bound: dict[Key, Value] = {}
        self.shifts: tuple[tuple[Key, Value], ...] = ()  # by the derivatives around this place
        self.active: frozenset[Definition] = frozenset()
        self.outcome = 0
        self._values: dict[Node, Value] = {}
        self._children: dict[Any, World] = {}

    def value(self, node: Node) -> Value:
        found = self._values.get(node)
        if found is None:
            point = self.point
            point.spend(1)
            known = point.roles.scope.by_form.get(node.form) if point.reading.definitions else None
            if known and known in point.reading.definitions and known not in self.active:
                found = self.inside(known).value(known.body)
            else:
                found = point.rules[node.kind](node, self)
            self._values[node] = found
        return found

    def child(self, memo: Any = None) -> tuple[World, bool]:
        """A copy, and whether it is new. With `memo` it is kept, and so are the values in it."""
        if memo is not None and memo in self._children:
            return self._children[memo], False
        world = World(self.point)
        world.bound, world.shifts = self.bound, self.shifts
        world.active, world.outcome = self.active, self.outcome
        if memo is not None:
            self._children[memo] = world
        return world, True

    def inside(self, definition: Definition) -> World:
        self.point.used[definition] = None
        world, _ = self.child(definition)
        world.active = self.active | {definition}
        return world

    def at_outcome(self, outcome: int) -> World:
        world, _ = self.child(outcome)
        world.outcome = outcome
        return world

    def binding(self, key: Key, value: Value, memo: Any = None) -> World:
        """A vector and its components stay in step."""
        world, is_new = self.child(None if memo is None else (key, memo))
        if is_new:
            world.bound = bound = {**self.bound, key: value}
            text, upper, lower = key
            if values.is_array(value):
                for place, cell in zip(places(value), value.entries(), strict=True):
                    bound[plain(text), upper, lower + place] = cell
            for count in (1, 2)[: len(lower)]:
                for symbol in (text, rf"\mathbf{{{text}}}"):
                    old: Value = bound.get(outer := (symbol, upper, lower[:-count]))
                    if values.is_array(old) and lower[-count:] in places(old):
                        pairs = zip(places(old), old.entries(), strict=True)
                        cells = [value if at == lower[-count:] else cell for at, cell in pairs]
                        bound[outer] = values.array(*values.shape(old), cells)
        return world

    def counting(self, key: Key, number: int) -> World:
        return self.binding(key, arb(number), number)

    def key(self, name: Node) -> Key:
        if not name.kids:
            return name.text, (), ()
        indices = tuple(map(self.index, name.kids))
        return name.text, indices[: name.mark], indices[name.mark :]

    def index(self, node: Node) -> Any:
        if node.kind == "name" and node.kids:
            return self.key(node)
        if node.kind == "label" or (node.is_letter and node.text not in self.point.roles.wholes):
            return node.text
        value = values.scalar(self.value(node))
        return int(value.unique_fmpz()) if value.is_integer() else value.str(30)


def places(value: Value) -> list[tuple[int, ...]]:
    rows, columns = values.shape(value)
    if 1 in (rows, columns):
        return [(k + 1,) for k in range(rows * columns)]
    return [(i + 1, j + 1) for i in range(rows) for j in range(columns)]
