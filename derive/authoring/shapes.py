"""The order of a formula's axes, which indices do not give: U and U.T have the same entries."""

import graphlib
import itertools
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import sympy as sp
from sympy import Expr

from derive.core.errors import DerivationError
from derive.core.graph import free_axes
from derive.core.indices import Axis
from derive.core.nodes import At, Node, Slope, moves_of, symbol_of
from derive.core.symbols import End
from derive.core.variable import Var


class Shape(NamedTuple):
    axes: tuple[Axis, ...]
    stack: frozenset[Axis] = frozenset()  # known to run over a stack, and so no rows or columns
    is_stated: bool = False  # by a matrix operation; otherwise it follows the arrays
    is_ambiguous: bool = False  # those have the same axes in different orders

    @property
    def own(self) -> tuple[Axis, ...]:
        """The rows and columns of a matrix, or the one axis of a vector."""
        return tuple(axis for axis in self.axes if axis not in self.stack)[-2:]

    def given_to(self, expr: Expr) -> Expr:
        return Arranged.of(expr, [axis for axis in self.axes if axis not in self.own], self.own)

    def __str__(self) -> str:
        return f"({', '.join(axis.name for axis in self.axes)})"


class Arranged(Node):
    """args[0], with its axes in the order args[1], of which args[2] make a stack.

    It lives only in what an author types. A derivation keeps the order, and drops the node.
    """

    @classmethod
    def of(cls, expr: Expr, stack: Sequence[Axis], own: Sequence[Axis]) -> Expr:
        free = free_axes(expr)
        axes = [axis.position for axis in (*stack, *own) if axis in free]
        return cls(expr, sp.Tuple(*axes), len(free.intersection(stack)))


def plain(expr: Expr) -> Expr:
    """Without the marks that only an author's formulas have."""
    for mark in (Arranged, End):
        expr = expr.replace(mark, lambda body, *about: body) if expr.has(mark) else expr
    return expr


@lru_cache(maxsize=1 << 12)
def shape_of(expr: Expr) -> Shape:
    if isinstance(expr, Arranged):
        axes = tuple(position.axis for position in expr.args[1])
        return Shape(axes, frozenset(axes[: expr.args[2]]), is_stated=len(axes) > 1)
    if isinstance(expr, Var):
        return expr.arrangement or Shape(expr.dimensions, frozenset(expr.dimensions[:-2]))
    if (symbol := symbol_of(expr)) is not expr:
        return _read(shape_of(symbol), moves_of(expr), getattr(symbol, "structure", None))
    free = free_axes(expr)
    parts = [shape_of(part) for part in (expr.args[:1] if isinstance(expr, At) else expr.args)]
    if isinstance(expr, Slope) and expr.along is None:
        of, wrt = parts
        ahead = tuple(axis for axis in of.axes if axis not in wrt.axes)
        return Shape(ahead + wrt.axes, of.stack | wrt.stack, of.is_stated or wrt.is_stated)
    return merged([_within(part, free) for part in parts], free)


def _read(shape: Shape, moves: dict[Axis, Expr], structure: object) -> Shape:
    def at(axis: Axis) -> list[Axis]:
        return sorted(free_axes(moves.get(axis, axis.position)))

    axes = tuple(dict.fromkeys(new for axis in shape.axes for new in at(axis)))
    stack = frozenset(new for axis in shape.stack for new in at(axis))
    if len({axis.base for axis in axes}) < len(axes) or structure:
        return Shape(tuple(sorted(axes)), stack)  # twins that are named say where they stand
    return Shape(axes, stack, shape.is_stated, shape.is_ambiguous)


def _within(shape: Shape, free: frozenset[Axis]) -> Shape:
    axes = tuple(axis for axis in shape.axes if axis in free)
    is_matrix = len(axes) > 1
    facts = shape.is_stated and is_matrix, shape.is_ambiguous and is_matrix
    return Shape(axes, shape.stack & free, *facts)


def merged(parts: Sequence[Shape], free: frozenset[Axis]) -> Shape:
    """The shape of an entrywise formula, which keeps the order of each part."""
    stack = frozenset[Axis]().union(*(part.stack for part in parts))
    is_stated = any(part.is_stated for part in parts)
    sorter: graphlib.TopologicalSorter[Axis] = graphlib.TopologicalSorter(dict.fromkeys(free, ()))
    for part in parts:
        for first, second in itertools.pairwise(a for a in part.axes if a not in stack):
            sorter.add(second, first)
    try:
        sorter.prepare()
    except graphlib.CycleError:
        if is_stated:
            shapes = " and ".join(dict.fromkeys(str(part) for part in parts if part.axes[1:]))
            raise DerivationError(
                f"matrices whose axes are in different orders cannot be matched: {shapes}; "
                "transpose one with .T, or give the order with as_matrix"
            ) from None
        return Shape(tuple(sorted(free)), stack, is_ambiguous=True)
    order: list[Axis] = []
    while sorter.is_active():
        order += (ready := sorted(sorter.get_ready()))
        sorter.done(*ready)
    order.sort(key=lambda axis: axis not in stack)
    return Shape(tuple(order), stack, is_stated, any(part.is_ambiguous for part in parts))


def arranged_like(typed: Any, result: Expr) -> Expr:
    """What was made of a typed formula, which stays a matrix if its author said that it is one."""
    shape = shape_of(sp.sympify(typed))
    return shape.given_to(result) if shape.is_stated else result
