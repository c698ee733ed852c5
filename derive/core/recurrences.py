"""An array that is defined along an axis by its first entry and a step from one to the next."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import sympy as sp
from sympy import Expr, S

from derive.core.graph import Graph
from derive.core.indices import Axis
from derive.core.nodes import Axes, AxesOf, Binder, Node, Read, moves_of
from derive.core.symbols import Indexed, Quantity


class State(Indexed):
    """In a step, the recurrence's entry at the position that came before.

    It has all of the recurrence's axes, that along which it runs too. If it has a sign, then the
    start has that sign and the step keeps it.
    """

    printed: Expr | None = None  # what a reader is shown in its place

    @classmethod
    def along(cls, name: str, axes: Iterable[Axis], owner: Any, sign: str = "") -> State:
        """`sign` is "positive", "nonnegative" or empty."""
        state = cls(name, **({sign: True} if sign else {}))
        state.axes, state.owner = frozenset(axes), owner
        if sign:
            state.domain = sp.Interval(0, sp.oo, left_open=sign == "positive")
        return state

    def copy(self) -> State:
        """A symbol of its own, for a formula that must not be mistaken for this one's."""
        state = State.along(self.name, self.axes, self.owner, sign_of(self))
        state.order = self.order
        return state


def sign_of(expr: Expr) -> str:
    return "positive" if expr.is_positive else "nonnegative" if expr.is_nonnegative else ""


class Recurrence(Node):
    """`start` at the first position, and then `step`, in which `before` is the entry before.

    Both see all else at the current position. With a `direction` of -1, the last position comes
    first. Its entries are read elsewhere as a symbol's are.
    """

    is_read_whole = True

    @classmethod
    def of(cls, axis: Axis, start: Expr, before: State, step: Expr, direction: int) -> Recurrence:
        return cls(step, before, start, axis.position, direction)

    @property
    def step(self) -> Expr:
        return self.args[0]

    @property
    def before(self) -> State:
        return self.args[1]

    @property
    def start(self) -> Expr:
        return self.args[2]

    @property
    def axis(self) -> Axis:
        return self.args[3].axis

    @property
    def direction(self) -> int:
        return int(self.args[4])

    @property
    def stem(self) -> str:
        """A name for it, from which those of its derivatives are made."""
        return str(self.before.name.removesuffix("_before"))

    @property
    def origin(self) -> Expr:
        """The position that it starts from."""
        return S.Zero if self.direction > 0 else self.axis.whole.size - 1

    @property
    def end(self) -> Expr:
        return self.axis.whole.size - 1 - self.origin

    @property
    def has_started(self) -> Any:
        """The condition under which the step applies."""
        return self.args[3] >= 1 if self.direction > 0 else self.args[3] < self.origin

    def previous(self, array: Expr) -> Expr:
        """A symbol at the position before. That is on the axis wherever the step applies."""
        return Read.of(array, {self.axis: self.args[3] - self.direction})

    def by_position(self, name: Expr) -> Expr:
        """For a reader: the start and the step as two cases, the second in `name`'s own entries."""
        back = self.previous(name).moves
        reads = (x for x in self.step.atoms(Read) if x.args[0] == self.before)
        entries = {x: Read.of(name, moves_of(x) | back) for x in (self.before, *reads)}
        is_first = sp.Eq(self.args[3], self.origin, evaluate=False)
        cases = (self.start, is_first), (self.step.xreplace(entries), True)
        return sp.Piecewise(*cases, evaluate=False)

    @property
    def binder(self) -> Binder:
        return Binder((self.before,), self.args[2:4])

    @property
    def bound_axes(self) -> tuple[Axis, ...]:
        return self.before.dimensions

    def varies_along(self, axes_of: AxesOf) -> Axes:
        return self.before.axes

    def _eval_is_positive(self) -> bool | None:
        return (self.start.is_positive and self.step.is_positive) or None

    def _eval_is_nonnegative(self) -> bool | None:
        return (self.start.is_nonnegative and self.step.is_nonnegative) or None


def recurrence_of(name: Expr, graph: Graph) -> Recurrence | None:
    """The recurrence that a symbol is the name of, if it is."""
    formula = graph.formula(name) if isinstance(name, Quantity) else None
    return formula if isinstance(formula, Recurrence) else None


def is_in_a_step(expr: Expr, graph: Graph) -> bool:
    return any(isinstance(var, State) for var in graph.reach(expr))


def rests_on_a_recurrence(expr: Expr, graph: Graph) -> bool:
    return bool(graph.behind(expr).has(Recurrence))
