"""Positions on an ordered axis, and the recurrences that a document defines along one."""

from collections.abc import Iterator
from typing import Any

import sympy as sp
from sympy import Expr

from derive.audit.limits import Unreadable
from derive.calculus.order import offset_of, reaches, settled
from derive.core import nodes
from derive.core.graph import Graph
from derive.core.indices import Position
from derive.core.recurrences import Recurrence, State


def gated(factors: list[Expr]) -> tuple[list[Expr], Any]:
    """The factors but for brackets such as [t < T - 1], without which they may have no value."""

    def is_a_gate(factor: Expr) -> bool:
        is_a_bracket = factor.is_Piecewise and [case.expr for case in factor.args] == [1, 0]
        return bool(is_a_bracket and factor.has(Position))

    gates, others = sp.sift(factors, is_a_gate, binary=True)
    return others or [sp.S.One], sp.And(*(gate.args[0].cond for gate in gates))


def on_their_axes(expr: Expr, graph: Graph) -> Any:
    """The condition that an entry such as v[t - 1] exists, unless a case already sees to that."""

    def needs(part: Expr) -> Iterator[Any]:
        for position in part.moves.values() if isinstance(part, nodes.Read) else ():
            if (found := offset_of(position)) and found[0] in free:
                yield reaches(*found)
        for arg in () if part.is_Piecewise else part.args:
            yield from needs(arg)

    free = graph.axes(expr)
    return settled(sp.And(*needs(expr)))


def with_entries_before(expr: Expr, graph: Graph) -> Expr:
    """A name that was made inside a step stands for its value at the recurrence's own entries."""
    states = (var for var in graph.reach(expr) if getattr(var, "printed", None) is not None)
    return nodes.At.of(expr, {own: own.printed for own in states})


def recurrence(cases: Expr, state: State) -> Recurrence:
    """From a start and a step, in which `state` is read one position back or ahead."""
    problem = Unreadable("a recurrence is read as two cases: its first entry, and else its step")
    if not cases.is_Piecewise or len(cases.args) != 2 or cases.args[0].expr.has(state):
        raise problem
    (start, is_first), (step, _) = cases.args
    reads = {read for read in step.atoms(nodes.Read) if read.args[0] == state}
    for axis in state.axes:
        for direction in (1, -1):
            before = {read: read.moves.get(axis) == axis.position - direction for read in reads}
            entries = {
                read: nodes.Read.of(state, {a: at for a, at in read.moves.items() if a is not axis})
                for read in reads
            }
            node = Recurrence.of(axis, start, state, step.xreplace(entries), direction)
            is_alone = not step.xreplace(dict.fromkeys(reads, sp.Dummy())).has(state)
            if is_alone and all(before.values()) and is_first == sp.Eq(axis.position, node.origin):
                return node
    raise problem
