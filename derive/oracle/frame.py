"""The values of the symbols during one evaluation, and what has been computed from them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from derive.core.indices import Axis
from derive.core.variable import Var
from derive.oracle.copies import Copies
from derive.oracle.special import Real

Place = Mapping[Axis, int]  # a position on each axis
Source = Callable[[Place], Real]


@dataclass
class Run:
    """What all frames of one evaluation share."""

    lengths: Mapping[Axis, int]  # by the base of each family
    copies: Mapping[Axis, Copies] = field(default_factory=dict)
    # Rounded terms cancelled in all their digits. Two precisions may agree on what is left.
    cancelled: bool = False
    noise: int | None = None  # the binary exponent of the largest such remainder
    borderline: bool = False  # one of them decided a branch
    vanished: bool = False  # a rounded number was zero under a logarithm or in a divisor
    blurred: bool = False  # rounding in a large value may hide a slope that a float could hold
    lost: int = 0  # the most bits that cancelled in one sum
    steps: int = 0  # a measure of the work done that is the same on every machine


@dataclass
class Frame:
    """A frame differs from its parent in the symbols `changed`, and reuses its other results."""

    run: Run
    sources: Mapping[Var, Source]
    digits: int
    parent: Frame | None = None
    changed: frozenset[Var] = frozenset()
    moved: tuple[Place, ...] = ()  # the entries that differences have displaced
    memo: dict[Any, Any] = field(default_factory=dict)
    undisplaced: Callable[[], Frame] | None = None  # makes `at_rest`, if that is another frame

    @property
    def at_rest(self) -> Frame:
        """This frame as it would be if no difference had displaced anything."""
        return self if self.undisplaced is None else self.undisplaced()

    def child(
        self, sources: Mapping[Var, Source], digits: int | None = None, entry: Place | None = None
    ) -> Frame:
        return self.binding(lambda _: sources, digits, entry)

    def binding(
        self,
        sources_in: Callable[[Frame], Mapping[Var, Source]],
        digits: int | None = None,
        entry: Place | None = None,
    ) -> Frame:
        """A child whose new sources are computed in its parent."""
        sources = sources_in(self)
        merged, moved = {**self.sources, **sources}, (*self.moved, entry) if entry else self.moved
        child = Frame(self.run, merged, digits or self.digits, self, frozenset(sources), moved)
        if self.undisplaced is not None:
            child.undisplaced = _once(lambda: self.at_rest.binding(sources_in, digits, entry))
        return child

    def displacing(self, var: Var, source: Source, digits: int, entry: Place) -> Frame:
        """A child for one side of a difference."""
        child = self.child({var: source}, digits, entry)
        child.undisplaced = lambda: self.at_rest
        return child

    def fixing(self, values: Mapping[Var, Real]) -> Frame:
        return self.child({var: constant(value) for var, value in values.items()})

    def owner(self, reach: frozenset[Var]) -> Frame:
        """The oldest frame in which everything in `reach` has the values that it has here."""
        frame = self
        while frame.parent is not None and reach.isdisjoint(frame.changed):
            frame = frame.parent
        return frame


Compiled = Callable[[Frame, Place], Real]


def _once(make: Callable[[], Frame]) -> Callable[[], Frame]:
    """As `functools.cache`, which takes longer to set up than most frames live."""
    made: list[Frame] = []

    def get() -> Frame:
        if not made:
            made.append(make())
        return made[0]

    return get


def constant(value: Real) -> Source:
    return lambda place: value
