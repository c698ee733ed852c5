"""Makes a recurrence of an author's start and step.

The step is a Python function of a symbol, whose axes and sign are those of its own result. So it is
called with a guess, and again with a better one, and what it declared on the way is taken back.
"""

import inspect
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import sympy as sp
from sympy import Expr

from derive.authoring.checker import Checker
from derive.authoring.dimensions import dimensions_of
from derive.authoring.shapes import Shape, shape_of
from derive.calculus.recurrences import recurrence_along
from derive.core import nodes
from derive.core.errors import DerivationError
from derive.core.graph import Graph
from derive.core.indices import Axis
from derive.core.recurrences import Recurrence, State, sign_of
from derive.core.symbols import Quantity

_MOST_GUESSED = 2  # axes that a step needs, and that the start does not show
_STACK_THEM = (
    "for coupled states or a second lag, put them in one state along pair = d.axis('pair'): read "
    "before[pair.first] and before[pair.last], and return "
    "Piecewise((first, Eq(pair.position, 0)), (second, True))"
)


class StepBuilder:
    """`undo` takes back all that was declared since this was made."""

    def __init__(
        self,
        name: str,
        axis: Axis,
        step: Callable[[Any], Any],
        checked: Checker,
        graph: Graph,
        undo: Callable[[], None],
    ) -> None:
        if not callable(step):
            raise DerivationError(
                "step is a function of the entry before, such as lambda before: before + x"
            )
        parameters = inspect.signature(step).parameters.values() if inspect.isfunction(step) else ()
        if sum(x.default is x.empty and x.kind <= x.POSITIONAL_OR_KEYWORD for x in parameters) > 1:
            raise DerivationError(f"a step takes one state; {_STACK_THEM}")
        if axis.base is not axis:
            raise DerivationError("a recurrence runs along an axis itself, and not along a twin")
        self._name, self._axis, self._step = name, axis, step
        self._checked, self._graph, self._undo = checked, graph, undo

    def recurrence(self, start: Any, direction: int, declared: Sequence[Axis]) -> Recurrence:
        if isinstance(start, list | tuple):
            raise DerivationError(f"a recurrence starts from one state; {_STACK_THEM}")
        first, shape = self._checked.expression(start), shape_of(sp.sympify(start))
        before, step = self._with_its_axes(shape, declared)
        signs = ("positive", "nonnegative")
        for sign in signs[signs.index(sign_of(first)) :] if sign_of(first) else ():
            signed = self._tried(before.arrangement, sign)
            if getattr(signed[1], f"is_{sign}"):  # by induction, every entry has that sign
                before, step = signed
                break
        else:
            before, step = self._tried(before.arrangement)
        self._need_one_position(step, before)
        return recurrence_along(self._axis, first, before, step, direction)

    def closed(self, node: Recurrence, name: Quantity) -> Quantity:
        """Its name, once the step is over."""
        before = node.before
        name.order, name.arrangement = before.order, before.arrangement
        if len(before.order) > 1 and len(before.arrangement.own) < 2:
            name.order, name.arrangement = dimensions_of(node, self._graph) or before.order, None
        for axis in before.axes - {node.axis}:
            axis.base.has_sequences |= axis.of_samples
        before.printed = node.previous(name)
        for symbol in (before, *inner_names(node.step, before, self._graph)):
            self._checked.confined[symbol] = self._name
        return name

    def _with_its_axes(self, start: Shape, declared: Sequence[Axis]) -> tuple[State, Expr]:
        """A start of 0 has no axes, and `W @ before` needs one."""
        failure = None
        for more in _selections([a for a in declared if a not in (self._axis, *start.axes)]):
            shape = start._replace(axes=(*start.axes, *more))
            try:
                before, step = self._tried(shape)
                while brought := self._graph.axes(step) - before.axes:
                    shape = shape._replace(axes=(*shape.axes, *sorted(brought)))
                    before, step = self._tried(shape)
                return before, step
            except DerivationError as error:
                failure = failure or error
        assert failure is not None
        raise failure

    def _tried(self, shape: Shape, sign: str = "") -> tuple[State, Expr]:
        """At one position and for one sample, the state is a number, a vector or a matrix."""
        self._undo()
        axis, others = self._axis, [a for a in shape.axes if a is not self._axis]
        if twins := [other for other in others if other.base is axis.base]:
            raise DerivationError(
                f"a recurrence along {axis!r} cannot vary along its twin {twins[0]!r} as well"
            )
        samples = [other for other in others if other.of_samples]
        order = (*samples, axis, *(other for other in others if not other.of_samples))
        stack = frozenset({axis, *samples, *order[:-2], *shape.stack})
        before = State.along(f"{self._name}_before", order, axis.owner, sign)
        before.order, before.arrangement = order, Shape(order, stack)
        return before, self._checked.expression(self._step(before))

    def _need_one_position(self, step: Expr, before: State) -> None:
        formulas = (name.definition for name in inner_names(step, before, self._graph))
        for part in sp.Tuple(step, *formulas).atoms(nodes.Node):
            crossed = (*nodes.moves_of(part), *nodes.bound_axes(part))
            along = any(axis.base is self._axis.base for axis in crossed)
            if along and before in self._graph.reach(part.args[0]):
                raise DerivationError(
                    f"the step of '{self._name}' is given the entry before, and cannot read it at "
                    f"other positions of '{self._axis.name}' or sum it along them; {_STACK_THEM}"
                )
            if isinstance(part, Recurrence) and before in self._graph.reach(part):
                raise DerivationError("a recurrence cannot be part of another one's step")


def _selections(axes: Sequence[Axis]) -> Iterator[tuple[Axis, ...]]:
    for count in range(_MOST_GUESSED + 1):
        yield from itertools.combinations(axes, count)


def inner_names(step: Expr, before: State, graph: Graph) -> list[Quantity]:
    """The names that were declared inside a step, and have a value only there."""
    return [name for name in graph.names(step) if before in graph.reach(name)]
