"""Moving a formula's indices, without letting a sum capture one."""

from collections.abc import Collection, Iterable, Mapping

from sympy import Expr

from derive.core.graph import Graph
from derive.core.indices import Axis, Position
from derive.core.matrices import OfMatrix
from derive.core.nodes import NO_AXES, Node, Read, Reduction
from derive.core.variable import Var

Moves = Mapping[Axis, Expr]  # the position that each index is to stand at


def unused(axis: Axis, taken: Collection[Axis]) -> Axis:
    """The first index of `axis`'s family that is not taken."""
    return next(other for other in axis.family() if other not in taken)


def all_unused(axes: Iterable[Axis], taken: Collection[Axis] = ()) -> list[Axis]:
    """Distinct indices for these: each axis itself, and its first twin if it occurs again."""
    indices: list[Axis] = []
    for axis in axes:
        indices.append(unused(axis, (*taken, *indices)))
    return indices


def moved(expr: Expr, moves: Moves, graph: Graph) -> Expr:
    """`expr` with its free indices moved, all at once. A `Read` keeps symbols and inverses."""
    axes = graph.axes(expr)
    moves = {axis: to for axis, to in moves.items() if axis in axes and to != axis.position}
    if not moves:
        return expr
    if isinstance(expr, Position):
        return moves[expr.axis]
    if isinstance(expr, Var) or (isinstance(expr, Node) and expr.is_read_whole):
        return Read.of(expr, moves)
    if isinstance(expr, Read):
        inner = expr.args[0]
        first = {axis: expr.moves.get(axis, axis.position) for axis in graph.axes(inner)}
        return moved(inner, {axis: moved(to, moves, graph) for axis, to in first.items()}, graph)
    if isinstance(expr, Reduction):
        free = NO_AXES.union(*(graph.axes(moves.get(axis, axis.position)) for axis in axes))
        return rebound(expr, unused(expr.range.axis, free), graph, moves)
    if isinstance(expr, OfMatrix):
        return reindexed(expr, NO_AXES, graph, moves)
    return expr.func(*(moved(arg, moves, graph) for arg in expr.args))


def rebound(node: Reduction, axis: Axis, graph: Graph, moves: Moves | None = None) -> Expr:
    """The same reduction, running with another index of its family."""
    moves = moves or {}
    body = moved(node.body, {**moves, node.range.axis: axis.position}, graph)
    rest = (moved(arg, moves, graph) for arg in node.args[2:])
    return node.func(body, node.range.on(axis).marker, *rest)


def with_first_index(node: Reduction, graph: Graph) -> Expr:
    """With the first index that is not free in it, so that equal reductions are equal formulas."""
    return rebound(node, unused(node.range.axis, graph.axes(node)), graph)


def reindexed(node: OfMatrix, taken: Collection[Axis], graph: Graph, moves: Moves) -> Expr:
    """The same, moved, with the first indices for its rows and columns that are not taken."""
    own = node.bound_axes
    stack = {axis: moves.get(axis, axis.position) for axis in graph.axes(node).difference(own)}
    taken = NO_AXES.union(taken, *map(graph.axes, stack.values()))
    row = unused(own[0], taken)
    new = dict(zip(own, (row, unused(row, taken | {row})), strict=True))
    indices = {old: axis.position for old, axis in new.items()}
    whole = node.func(moved(node.body, stack | indices, graph), *indices.values())
    return Read.of(whole, {axis: moves.get(old, old.position) for old, axis in new.items()})


def positions_of(expr: Expr) -> tuple[Expr, ...]:
    """Where a symbol is read, for each of its dimensions."""
    if isinstance(expr, Read):
        return expr.positions
    return tuple(axis.position for axis in expr.dimensions)
