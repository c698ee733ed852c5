"""Indices with their extents. A formula carries them implicitly, and a reduction binds one."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

from sympy import S

from derive.core.variable import Var

Conditions = tuple[tuple[Var, int], ...]  # labels, and the value that each must have


class Size(Var):
    """The number of members of a range."""

    domain = S.Naturals
    range: Range


class Position(Var):
    """Where an index stands on its axis, counted from 0."""

    axis: Axis


class Axis:
    """One index. It and its twins run over the same members, as a family with one `base`."""

    def __init__(
        self,
        name: str,
        letter: str,
        *,
        owner: Any = None,
        tex: str = "",
        member: str = "@",
        size_tex: str | None = None,
        of_samples: bool = False,
        hidden: bool = False,
        points: Var | None = None,
        base: Axis | None = None,
    ) -> None:
        self.name, self.owner, self.base = name, owner, base or self
        self.letter = letter  # empty for a twin that the author did not declare
        self.tex, self.member, self.size_tex = tex, member, size_tex
        self.of_samples = of_samples  # a batch or a grid
        self.hidden = hidden  # that of the vectors, which print with no index
        self.points = points  # a grid's size
        self.in_matrices = False  # the author wrote matrix notation over this base
        self.is_ordered = False  # the author used the order of this base's members
        self.has_sequences = False  # each member runs a recurrence, and is dear to evaluate
        self.is_declared = base is None  # a twin may be one that the author never asked for
        self.labels: list[Var] = []
        self.twins: list[Axis] = []
        self.position = Position(letter or f"{self.base.letter}{len(self.base.twins) + 2}")
        self.position.axis, self.position.axes = self, frozenset({self})
        self.position.owner = owner
        self.whole = Range(self)

    def twin(self, letter: str = "") -> Axis:
        base = self.base
        twin = Axis(
            base.name,
            letter,
            owner=base.owner,
            tex=base.tex,
            member=base.member,
            size_tex=base.size_tex,
            of_samples=base.of_samples,
            hidden=base.hidden,
            points=base.points,
            base=base,
        )
        base.twins.append(twin)
        return twin

    def family(self) -> Iterator[Axis]:
        """The base, the declared twins, and then as many more as are asked for."""
        yield self.base
        twins = self.base.twins
        for count in itertools.count():
            yield twins[count] if count < len(twins) else self.twin()

    def __lt__(self, other: Axis) -> bool:
        """Samples come first, and otherwise the order is that of declaration."""
        return (other.of_samples, self.position.serial) < (self.of_samples, other.position.serial)

    def __repr__(self) -> str:
        return self.name if self.base is self else f"{self.name} ({self.position})"


class Range:
    """The members of an axis whose labels have given values: all of them, or a class."""

    index: Any = None  # on a grid, the column 1, 2, ...

    def __init__(self, axis: Axis, conditions: Conditions = ()) -> None:
        self.axis, self.conditions = axis, conditions
        self.whole: Range = axis.whole if conditions else self
        self.parts: dict[Conditions, Range] = {}
        path = "".join(f"[{y.name}={value:+}]" for y, value in conditions)
        # What stands for this range in a reduction. On a twin it is not for arithmetic.
        self.marker = Size(f"|{axis!r}{path}|", positive=True)
        self.marker.range, self.marker.owner = self, axis.owner
        self.size: Size = self.marker if axis.base is axis else self.on(axis.base).marker

    @property
    def points(self) -> Any:
        return self.axis.points

    @property
    def size_tex(self) -> str | None:
        return None if self.conditions else self.axis.size_tex

    def __repr__(self) -> str:
        return self.marker.name.strip("|")

    def where(self, labels: Var, value: int) -> Range:
        pairs = sorted((*self.conditions, (labels, value)), key=lambda pair: pair[0].name)
        return self.whole._part(tuple(pairs))

    def on(self, axis: Axis) -> Range:
        """The same members, run over by another index of the family."""
        return axis.whole._part(self.conditions) if self.conditions else axis.whole

    def _part(self, conditions: Conditions) -> Range:
        if conditions not in self.parts:
            self.parts[conditions] = Range(self.axis, conditions)
        return self.parts[conditions]
