"""Compares two sides at test points, under one reading."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property

from flint import arb

from derive.audit.meaning.alone import values
from derive.audit.meaning.alone.evaluation import RULES
from derive.audit.meaning.alone.functions import KINKED
from derive.audit.meaning.alone.scope import Domain
from derive.audit.meaning.alone.values import Undefined, Value
from derive.audit.meaning.alone.world import (
    BROAD,
    MIXED,
    SIGNED,
    UNIT,
    WIDE,
    Key,
    Point,
    Reading,
    World,
)
from derive.audit.syntax.trees import Node, free_letters
from derive.audit.verdict.alone.link import Link
from derive.audit.verdict.alone.solving import pinned
from derive.balls.formula import NoEnclosure

_MAIN = [((UNIT, BROAD, MIXED, MIXED)[seed % 4], seed) for seed in range(24)]
_NEEDED, _NEEDED_IF_COSTLY = 6, 3  # points at which the sides are equal
_FRACTIONS = {"p", "q", r"\alpha", r"\beta", r"\theta", r"\pi", r"\rho", r"\gamma", r"\lambda"}
_ROUNDING = 0.05
_MOST_MOVERS = 60
_SIGN_PATTERNS = 32


class Outcome(Enum):
    EQUAL = auto()
    DIFFERENT = auto()
    UNCLEAR = auto()  # the difference may be an error of the evaluation
    ONE_SIDED = auto()  # only one side is a real number
    UNDEFINED = auto()


@dataclass(frozen=True)
class Sample:
    outcome: Outcome
    world: World | None = None
    left: Value = None
    right: Value = None

    @property
    def is_valid(self) -> bool:
        return self.outcome in (Outcome.EQUAL, Outcome.DIFFERENT)

    @property
    def is_near(self) -> bool:
        """As rounded figures would be."""
        pairs = zip(values.entries(self.left), values.entries(self.right), strict=False)
        return all(abs(a - b) <= _ROUNDING * abs(a).max(abs(b)) for a, b in pairs)


class Trial:
    def __init__(self, link: Link, reading: Reading) -> None:
        self.link, self.reading = link, reading
        self.roles = link.roles_under(reading)
        self.left, self.right = self.roles.sides
        trees = [self.left, self.right, *(d.body for d in reading.definitions)]
        self.nodes = [node for tree in trees for node in tree.nodes]
        self.has_derivative = any(n.kind in ("derivative", "prime") for n in self.nodes)
        self.dependent = self.roles.dependent(reading.definitions) if self.has_derivative else set()
        self.is_costly = not reading.termwise and any(n.kind == "integral" for n in self.nodes)
        self.antiderivative = _antiderivative(self.left, self.right)
        self.used: dict[object, None] = {}
        self.is_partly_undefined = False
        self._worlds: dict[tuple[str, int], World | None] = {}

    def _world(self, regime: str, seed: int) -> World | None:
        if (regime, seed) not in self._worlds:
            marks = tuple(float(n.text) for n in self.nodes if n.kind == "number" and float(n.text))
            point = Point(self.roles, self.reading, regime, seed, RULES, self.dependent, marks)
            solved = pinned(point, self.reading.given) if self.reading.given else point
            world = World(replace(solved, used=self.used)) if solved else None
            self._worlds[regime, seed] = world if world and self._passes(world) else None
        return self._worlds[regime, seed]

    def _passes(self, world: World) -> bool:
        for test in self.link.scope.tests if self.reading.domains else ():
            if free_letters(test) <= self.roles.letters and all(k.is_letter for k in test.kids):
                self.used[test] = None
                if world.value(test).is_zero():
                    return False
        return True

    def sample(self, regime: str, seed: int, sides: tuple[Node, Node] | None = None) -> Sample:
        world, found = self._world(regime, seed), []
        if world is None:
            return Sample(Outcome.UNDEFINED)
        world.point.steps = 0
        for side in sides or (self.left, self.right):
            if self.antiderivative:
                side = Node("derivative", "d", (side, self.antiderivative))
            try:
                value = world.value(side)
                found.append(value if all(x.is_finite() for x in values.entries(value)) else None)
            except (Undefined, NoEnclosure, ZeroDivisionError):
                found.append(None)
        left, right = found
        if left is None or right is None:
            return Sample(Outcome.UNDEFINED if left is right else Outcome.ONE_SIDED)
        if self.has_derivative and values.shape(left) != values.shape(right):
            right = values.transposed(
                right
            )  # a gradient is a row for some, and a column for others
        outcome = _compared(left, right)
        if outcome is Outcome.DIFFERENT and self.roles.has_a_jacobian and values.is_array(right):
            if values.shape(left) == values.shape(right.transpose()):
                outcome = (
                    Outcome.EQUAL
                    if _compared(left, right.transpose()) is Outcome.EQUAL
                    else outcome
                )
        return Sample(outcome, world, left, right)

    def samples(self, sides: tuple[Node, Node] | None = None) -> Iterator[Sample]:
        """At the main points where both sides have a value."""
        misses = 0
        for regime, seed in _MAIN:
            sample = self.sample(regime, seed, sides)
            if sample.is_valid:
                yield sample
                continue
            misses += 1
            self.is_partly_undefined |= sides is None and sample.outcome is Outcome.ONE_SIDED
            if misses > (3 if self.is_costly or self.reading.given else 16):
                return

    @cached_property
    def first(self) -> Sample | None:
        return next(self.samples(), None)

    def count(self, sides: tuple[Node, Node] | None = None) -> int:
        """At how many main points in a row the sides are equal; 0 if they differ at one."""
        equal = 0
        for sample in self.samples(sides):
            if sample.outcome is Outcome.DIFFERENT:
                return 0
            if (equal := equal + 1) >= self.needed:
                break
        return equal

    @property
    def needed(self) -> int:
        if not self.is_costly:
            return _NEEDED + 4 * (len(self.roles.free_indices()) > 1 or self.is_kinked)
        return (
            _NEEDED_IF_COSTLY
            if self.first and self.first.world and self.first.world.point.drawn
            else 1
        )

    @cached_property
    def is_kinked(self) -> bool:
        return any(
            n.kind == "cases" or (n.kind == "function" and n.text in KINKED) for n in self.nodes
        )

    @property
    def has_labels(self) -> bool:
        is_declared = any(isinstance(item, Domain) and item.members for item in self.used)
        return bool(is_declared or self.reading.labels or self.roles.labels)

    def movers(self, side: Node) -> set[Key]:
        """The unknowns that a side's value changes with, at the first point."""
        assert self.first is not None and self.first.world is not None
        point = replace(self.first.world.point, drawn={}, used={}, steps=0)
        usual, found = World(point).value(side), set()
        unknowns = [key for key in point.drawn if key[0] not in self.roles.wholes]
        if self.is_costly or len(unknowns) > _MOST_MOVERS:
            return set(unknowns)
        for key in unknowns:
            moved = {**point.pinned, key: point.drawn[key] * arb(1.01)}
            try:
                value = World(replace(point, drawn={}, pinned=moved, steps=0)).value(side)
                found |= {key} if _compared(usual, value) is not Outcome.EQUAL else set()
            except (Undefined, NoEnclosure, ZeroDivisionError):
                found.add(key)
        return found

    def holds_somewhere(self) -> bool:
        bars = [sum(node.text == "abs" for node in side.nodes) for side in (self.left, self.right)]
        if bars[0] != bars[1] and not self.is_costly:  # the signs between them may be known
            if self._breaks(SIGNED, _SIGN_PATTERNS, Outcome.EQUAL):
                return True
        samples = [
            sample
            for sample, _ in zip(self.samples(), range(2 if self.is_costly else 8), strict=False)
        ]
        return sum(sample.outcome is Outcome.EQUAL for sample in samples) * 4 >= max(
            len(samples), 1
        )

    def _breaks(self, regime: str, count: int, *outcomes: Outcome) -> Sample | None:
        for seed in range(100, 100 + count):
            try:
                if (sample := self.sample(regime, seed)).outcome in outcomes:
                    return sample
            except values.Undecided:  # such as an integral that diverges there
                self.is_partly_undefined = True
        return None

    def settled(self) -> "Trial | Sample | None":
        """The trial that holds, with the signs that it needs, or a point where none does.

        It is None if too few points have a value.
        """
        if (count := self.count()) < min(self.needed, _NEEDED - 2):
            narrow = frozenset(_FRACTIONS & self._unsigned()) - self.reading.fractions
            if not count and narrow:
                return Trial(self.link, replace(self.reading, fractions=narrow)).settled()
            return next((s for s in self.samples() if s.outcome is Outcome.DIFFERENT), None)
        if self.is_costly and self.needed == 1:
            return self
        signs = 1 if self.is_costly else 6
        bad = (Outcome.DIFFERENT,) if self.is_costly else (Outcome.DIFFERENT, Outcome.ONE_SIDED)
        trial = self
        if self._breaks(SIGNED, signs, *bad):
            trial = self._with_signs(signs, bad)
            if found := trial._breaks(SIGNED, signs, Outcome.DIFFERENT):
                return found
        sweeps = 0 if self.is_costly else 24 if self.is_kinked else 3
        return trial._breaks(WIDE, sweeps, Outcome.DIFFERENT) or trial

    def _unsigned(self) -> set[str]:
        """The unknowns whose sign and size the text leaves open."""
        drawn = {key[0] for world in self._worlds.values() if world for key in world.point.drawn}
        free = {name for name, domain in self.link.scope.domains.items() if domain.is_free}
        return drawn - free - self.roles.wholes

    def _with_signs(self, count: int, bad: tuple[Outcome, ...]) -> "Trial":
        needed = frozenset(self._unsigned())
        for name in sorted(needed)[:12]:
            other = Trial(self.link, replace(self.reading, positive=needed - {name}))
            needed -= {name} if not other._breaks(SIGNED, count, *bad) else set()
        trial = Trial(self.link, replace(self.reading, positive=needed))
        trial.used, trial.is_partly_undefined = self.used, self.is_partly_undefined
        return trial


def _antiderivative(left: Node, right: Node) -> Node | None:
    """The variable, if an integral with no limits is said to be a function of it."""
    integrals = [n for side in (left, right) for n in side.nodes if n.kind == "integral"]
    if integrals and all(
        n.kids[1].kind == "none" and n.kids[0].form == integrals[0].kids[0].form for n in integrals
    ):
        variable = integrals[0].kids[0]
        if variable.text in free_letters(left) | free_letters(right):
            return variable
    return None


def _compared(left: Value, right: Value) -> Outcome:
    if values.shape(left) != values.shape(right):
        if not any(isinstance(side, arb) and side.is_zero() for side in (left, right)):
            raise values.Misshapen
        matrix = left if values.is_array(left) else right
        left, right = matrix, matrix * 0
    pairs = list(zip(values.entries(left), values.entries(right), strict=True))
    size = max(max(a.abs_upper(), b.abs_upper()) for a, b in pairs)
    gaps = [a - b for a, b in pairs]
    if any(gap.abs_lower() > 1000 * gap.rad() + size * 1e-10 for gap in gaps):
        return Outcome.DIFFERENT
    is_tight = all(gap.rad() <= size * 1e-9 or gap.rad() < 1e-11 for gap in gaps)
    return Outcome.EQUAL if is_tight and all(gap.contains(0) for gap in gaps) else Outcome.UNCLEAR
