"""Derivatives through a recurrence, which are recurrences too.

With h = F(h before), the tangent runs the same way: dh = F' dh before + the step's other terms. The
adjoint of a weight w on h runs the other way: a = w + F'^T a, with F' and a at the next position.
"""

from collections.abc import Callable, Collection, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import sympy as sp
from sympy import Expr, S

from derive.calculus.gating import times
from derive.calculus.indexing import moved, positions_of, unused
from derive.calculus.order import settled
from derive.calculus.partials import Differential, summed
from derive.calculus.rewriting import factored, rebuild
from derive.core import nodes
from derive.core.conditions import kept, parts
from derive.core.expressions import divisors, sized_mean_over
from derive.core.graph import Graph
from derive.core.indices import Axis, Position, Size
from derive.core.matrices import OfMatrix
from derive.core.recurrences import Recurrence, State
from derive.core.symbols import Auxiliary, Quantity
from derive.functions import record_of, sigmoid, slope_of

ADJOINT, TANGENT = "adjoint", "tangent"
_LONG = 16  # operations in a weight that is better named than written in both start and step

Namer = Callable[[Expr, Quantity], Expr]  # a symbol for a new formula, given the name of the old
# The derivative of a formula in a state: along a direction, or else in each entry.
InState = Callable[[Expr, Expr, State | None], Expr]


class DerivedState(State):
    """That of the `ADJOINT` or the `TANGENT` of the recurrence `source`."""

    role: str
    source: Quantity


@lru_cache(maxsize=1024)
def _derived_state(source: Quantity, stem: str, role: str, axes: tuple[Axis, ...]) -> DerivedState:
    """The same each time, so that the gradients in several arrays share one adjoint."""
    state = DerivedState(f"{stem}_{role}")
    state.axes, state.order, state.owner = frozenset(axes), axes, source.owner
    state.role, state.source = role, source
    return state


class Replacement:
    """Puts a value in a state's place. Each name that depends on the state gets a new one."""

    def __init__(self, state: State, value: Expr, graph: Graph, name: Namer) -> None:
        self._state, self._graph, self._name = state, graph, name
        self._done: dict[Expr, Expr] = {state: value}

    def __call__(self, expr: Expr) -> Expr:
        if expr not in self._done:
            self._done[expr] = self._new(expr) if self._state in self._graph.reach(expr) else expr
        return self._done[expr]

    def _new(self, expr: Expr) -> Expr:
        if isinstance(expr, Quantity):
            return self._name(self(self._graph.formula(expr)), expr)
        if isinstance(expr, nodes.Read):
            return moved(self(expr.args[0]), expr.moves, self._graph)
        return rebuild(expr, self)


class _ForCode(Replacement):
    """Code factors a step's matrices at every position at once, even where there is no step."""

    has_a_step: Expr  # 1 or 0

    def _new(self, expr: Expr) -> Expr:
        new = super()._new(expr)
        if not isinstance(new, OfMatrix):
            return new
        identity = nodes.Delta(*new.args[1:])
        return new.func(kept(new.body, self.has_a_step > 0, identity), *new.args[1:])


def recurrence_along(
    axis: Axis, start: Expr, before: State, step: Expr, direction: int
) -> Recurrence:
    """Without the tests that are decided by whether it has started, as that of a shift is."""
    node = Recurrence.of(axis, start, before, step, direction)
    first, later = given_the_origin(start, node, True), given_the_origin(step, node, False)
    return Recurrence.of(axis, first, before, later, direction)


def given_the_origin(expr: Expr, node: Recurrence, is_there: bool) -> Expr:
    """`expr` for a position that is known to be where the recurrence starts, or known not to be."""
    tests = {node.has_started: not is_there, ~node.has_started: is_there}
    tests[sp.Eq(node.axis.position, node.origin)] = is_there

    def decided(part: Expr) -> Expr:
        if part in tests:
            return S(tests[part])
        return part if node.axis in nodes.bound_axes(part) else rebuild(part, decided)

    return decided(settled(expr))


def written_out(node: Recurrence, value: Expr, graph: Graph) -> Expr:
    """The step, with `value` as the entry before."""
    return Replacement(node.before, value, graph, lambda formula, _: formula)(node.step)


def carried_axes(node: Recurrence, graph: Graph) -> frozenset[Axis]:
    """The state's axes along which an entry follows from its own past alone, as in a batch."""
    step, mixed = written_out(node, node.before, graph), {node.axis}
    for part in step.atoms(nodes.Node):
        if node.before in graph.reach(part):
            mixed.update(nodes.moves_of(part), nodes.bound_axes(part))
    return node.before.axes - mixed


def under_one_test(expr: Expr) -> tuple[Expr, Any]:
    """A value and a test of positions: `expr` is that value where it holds, and else 0."""
    if expr.is_Add:
        values, tests = zip(*map(under_one_test, expr.args), strict=True)
        return (sp.Add(*values), tests[0]) if len(set(tests)) == 1 else (expr, sp.true)
    factors = sp.Mul.make_args(expr)
    for factor in factors:
        value, test = under_one_test(factor) if factor.is_Add else parts(factor)
        if test != sp.true and all(isinstance(x, Position | Size) for x in test.free_symbols):
            return sp.Mul(value, *(other for other in factors if other is not factor)), test
    return expr, sp.true


class _Part(NamedTuple):
    """The start or the step, whose differential is `factor` times that of `inner`."""

    factor: Expr
    inner: Expr


class Unrolled:
    """One position of the recurrence `name`, for the chain rule.

    The step is in a state of its own, which stands still. `released` then puts the entry before in
    its place. With `in_own_terms`, a slope is written with the name where it can be: 1 - h**2.
    """

    def __init__(
        self,
        name: Quantity,
        graph: Graph,
        auxiliary: Callable[[Expr, str], Expr],
        in_state: InState,
        in_own_terms: bool,
    ) -> None:
        self._name, self._graph, self._auxiliary = name, graph, auxiliary
        self._in_state, self._in_own_terms = in_state, in_own_terms
        self.node: Recurrence = graph.formula(name)
        self._held = held = self.node.before.copy()
        step = Replacement(self.node.before, held, graph, self._copy)(self.node.step)
        kind = Replacement if in_own_terms else _ForCode
        self.released = kind(held, self.node.previous(name), graph, self._outside)
        if isinstance(self.released, _ForCode):
            self.released.has_a_step = auxiliary(kept(1, self.node.has_started), "has_a_step")
        self.start, self.step = self._part(self.node.start), self._part(step)

    def _copy(self, formula: Expr, name: Quantity) -> Quantity:
        copy = Auxiliary(name.name, **name.assumptions0)
        copy.definition, copy.axes, copy.order = formula, name.axes, name.order
        if self._in_own_terms:
            copy.alias = name.alias if isinstance(name, Auxiliary) else name
        return copy

    def _outside(self, formula: Expr, name: Quantity) -> Expr:
        new = self._auxiliary(formula, name.name)
        if self._in_own_terms and isinstance(new, Auxiliary):
            new.alias, new.order = getattr(name, "alias", None), name.order
        return new

    def _part(self, formula: Expr) -> _Part:
        is_curve = isinstance(formula, sp.Function) and len(formula.args) == 1
        record = record_of(formula) if is_curve else None
        if (
            record is None
            or record.smoothness != "smooth"
            or (slope := slope_of(formula, 0)) is None
        ):
            return _Part(S.One, formula)
        (inner,) = formula.args
        factor = slope.xreplace({formula: self._name, sigmoid(-inner): 1 - self._name})
        if self._in_own_terms and factor.free_symbols == {self._name}:
            return _Part(factor, inner)
        if self._in_own_terms or self._held not in self._graph.reach(inner):
            return _Part(S.One, formula)
        return _Part(
            self._auxiliary(self.released(slope), "slope"), inner
        )  # made once, for all uses

    def _weight(self, slope: Expr, part: _Part) -> Expr:
        """A slope of a product that is a plain multiple of it is written as that of the name."""
        if self._in_own_terms and part.factor == 1 and part.inner.is_Mul:
            multiple = slope / part.inner
            is_shorter = multiple == 1 or sp.count_ops(multiple) + 1 < sp.count_ops(slope)
            if is_shorter and all(divisor.is_positive for divisor in divisors(multiple)):
                return self._name * multiple
        return times(part.factor, slope)

    def tangent(self, start: Expr, step: Expr) -> Expr:
        """Its derivative, from those of the two inner parts with the state held."""
        node, axes = self.node, self._graph.axes(sp.Tuple(self._name, start, step))
        before = _derived_state(self._name, self.node.stem, TANGENT, self._ordered(axes))
        whole = self._in_state(self.step.inner, self._held, before) + step
        first, later = times(self.start.factor, start), times(self.step.factor, factored(whole))
        return self._named(node.axis, first, before, self.released(later), node.direction)

    def indices(self, ports: Collection[Expr], free: frozenset[Axis]) -> dict[Axis, Axis]:
        """An index for each axis of the adjoint, where its weights have the indices `free`.

        A sample's own loss has the index of its own state. Other free indices make a Jacobian.
        """
        own, indices = carried_axes(self.node, self._graph), dict[Axis, Axis]()
        for k, axis in enumerate(self._name.dimensions):
            is_own = axis in own and all(positions_of(port)[k] == axis.position for port in ports)
            taken = {*free, *self._name.axes, *indices.values()}
            indices[axis] = unused(axis, taken) if axis in free and not is_own else axis
        return indices

    def adjoint(self, weight: Expr, indices: Mapping[Axis, Axis]) -> Expr:
        """The derivative in each entry through all later ones, if `weight` is that through none."""
        node, graph, axis = self.node, self._graph, indices[self.node.axis]
        moves = {old: new.position for old, new in indices.items()}
        axes = self._ordered({*indices.values(), *graph.axes(weight)})
        after = _derived_state(self._name, node.stem, ADJOINT, axes)
        total = after * moved(self.step.factor * self.step.inner, moves, graph)
        total = sized_mean_over(total, sorted({*indices.values()} - {axis}))
        passed = self.released(self._in_state(total, nodes.Read.of(self._held, moves), None))
        # All of that is read one position on, where the adjoint is the entry that came before.
        here = nodes.Read.of(after, {axis: axis.position - node.direction})
        passed = Replacement(after, here, graph, lambda formula, _: formula)(passed)
        passed = moved(passed, {axis: axis.position + node.direction}, graph)
        at_the_end = nodes.Delta(axis.position, node.end)
        last, elsewhere = (_given(weight, at_the_end, truth) for truth in (S.One, S.Zero))
        if last == elsewhere and sp.count_ops(weight) > _LONG:
            last = elsewhere = self._auxiliary(factored(weight), f"d_{node.stem}")
        return self._named(axis, last, after, elsewhere + passed, -node.direction)

    def onward(self, start: Differential, step: Differential) -> Differential:
        """The differential of an entry with the state held, from those of the two inner parts."""
        node, position = self.node, self.node.axis.position
        start = {port: self._weight(slope, self.start) for port, slope in start.items()}
        step = {port: self._weight(slope, self.step) for port, slope in step.items()}
        alike = {port: slope for port, slope in start.items() if slope == step.get(port)}

        def on_the_first(port: Expr, slope: Expr) -> Expr:
            if node.axis in self._graph.axes(port):
                return kept(slope, sp.Eq(position, node.origin))
            return nodes.Delta(position, node.origin) * slope  # which the sum over positions meets

        first = {port: on_the_first(port, x) for port, x in start.items() if port not in alike}
        later = {port: kept(x, node.has_started) for port, x in step.items() if port not in alike}
        return summed([alike, first, later])

    def _ordered(self, axes: Collection[Axis]) -> tuple[Axis, ...]:
        own = [axis for axis in self._name.dimensions if axis in axes]
        return (*own, *sorted(axis for axis in axes if axis not in own))

    def _named(self, axis: Axis, start: Expr, before: State, step: Expr, direction: int) -> Expr:
        node = recurrence_along(axis, start, before, step, direction)
        if node.start == 0 and written_out(node, S.Zero, self._graph) == 0:
            return S.Zero
        name = self._auxiliary(node, before.name)
        if self._in_own_terms and isinstance(name, Auxiliary):
            name.order = before.order
        return name


def _given(weight: Expr, delta: Expr, truth: Expr) -> Expr:
    if weight == delta:
        return truth
    is_plain = weight.is_Add or weight.is_Mul
    return rebuild(weight, lambda part: _given(part, delta, truth)) if is_plain else weight
