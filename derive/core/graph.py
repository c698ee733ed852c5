"""What depends on what, through a table of named quantities."""

from collections.abc import Callable, Iterator
from functools import lru_cache

import sympy as sp
from sympy import Expr

from derive.core.indices import Axis, Position, Size
from derive.core.nodes import (
    Argmax,
    At,
    Read,
    Reduction,
    Root,
    Slope,
    Unfloored,
)
from derive.core.symbols import Array, Auxiliary, Choice, Quantity
from derive.core.variable import Var

Symbols = frozenset[Var]
NONE: Symbols = frozenset()
NO_AXES: frozenset[Axis] = frozenset()


def bound_by(expr: Expr) -> Symbols:
    """The symbols to which this node gives its own meaning inside its first argument."""
    if isinstance(expr, sp.Integral):
        return frozenset(expr.variables)
    if isinstance(expr, Root | sp.Limit):
        return frozenset({expr.args[1]})
    if isinstance(expr, At | Argmax):
        return frozenset(expr.args[1])
    return NONE


def _outside(expr: Expr) -> Iterator[Expr]:
    """The parts of a binding node that its binding does not cover."""
    if isinstance(expr, sp.Integral):
        for _, *ends in expr.limits:
            yield from ends
    elif isinstance(expr, sp.Limit):
        yield expr.args[2]
    elif isinstance(expr, At):
        yield from expr.args[2]


class Graph:
    """Dependencies and shapes, where `formula` says what each named quantity stands for."""

    def __init__(self, formula: Callable[[Quantity], Expr]) -> None:
        self._formula = formula
        self._auxiliaries: dict[Expr, Auxiliary] = {}
        self._reach: dict[tuple[Expr, Symbols], Symbols] = {}
        self._axes: dict[tuple[Expr, Symbols], frozenset[Axis]] = {}

    def formula(self, quantity: Quantity) -> Expr:
        return quantity.definition if isinstance(quantity, Auxiliary) else self._formula(quantity)

    def auxiliary(self, expr: Expr, hint: str) -> Auxiliary:
        """A name for a long intermediate result: the same one each time that it is asked for."""
        if expr not in self._auxiliaries:
            count = len(self._auxiliaries) + 1
            name = self._auxiliaries[expr] = Auxiliary(f"{hint}_{count}")
            name.definition, name.axes, name.hint = expr, self.axes(expr), hint
            name.tex = rf"\tilde{{g}}^{{({count})}}"
            name.owner = next(filter(None, (var.owner for var in expr.atoms(Var))), None)
        return self._auxiliaries[expr]

    def reach(self, expr: Expr, bound: Symbols = NONE) -> Symbols:
        """Every input and named quantity that `expr` depends on, not looking behind `bound`."""
        key = (expr, bound)
        if key not in self._reach:
            self._reach[key] = self._find_reach(expr, bound)
        return self._reach[key]

    def _find_reach(self, expr: Expr, bound: Symbols) -> Symbols:
        if expr in bound:
            return frozenset({expr})
        if isinstance(expr, Quantity):
            floors = [] if expr.floor is None else [expr.floor]
            return self.reach(self.formula(expr), bound) | {expr, *floors}
        if isinstance(expr, Size):
            members = expr.range
            counted = [] if members.points is None else [members.points]
            return frozenset({members.size, *counted, *dict(members.conditions)})
        if isinstance(expr, Position):
            return self.reach(expr.axis.whole.size)
        if isinstance(expr, Choice):
            return frozenset({expr, expr.among.whole.size})
        if isinstance(expr, Var):
            return frozenset({expr})
        if own := bound_by(expr):
            inside = self.reach(expr.args[0], bound | own) - own
            inside |= {
                axis.whole.size for var in own if isinstance(var, Array) for axis in var.axes
            }
            return inside.union(*(self.reach(part, bound) for part in _outside(expr)))
        return NONE.union(*(self.reach(arg, bound) for arg in expr.args))

    def inputs(self, expr: Expr) -> list[Var]:
        """The inputs that `expr` depends on, by name."""
        found = (var for var in self.reach(expr) if not isinstance(var, Quantity | Size))
        return sorted(found, key=lambda var: var.name)

    def axes(self, expr: Expr, bound: Symbols = NONE) -> frozenset[Axis]:
        """The axes along which `expr` varies: none for a scalar."""
        key = (expr, bound)
        if key not in self._axes:
            self._axes[key] = self._find_axes(expr, bound)
        return self._axes[key]

    def _find_axes(self, expr: Expr, bound: Symbols) -> frozenset[Axis]:
        if expr in bound or isinstance(expr, Unfloored):
            return frozenset()
        if isinstance(expr, Var):
            behind = isinstance(expr, Quantity) and bound
            return self.axes(self.formula(expr), bound) if behind else expr.axes
        if isinstance(expr, Read):
            moves = expr.moves
            inner = self.axes(expr.args[0], bound)
            return NO_AXES.union(*(self.axes(moves[a]) if a in moves else {a} for a in inner))
        own = bound_by(expr)
        parts = _outside(expr) if own else expr.args
        axes = NO_AXES.union(*(self.axes(part, bound) for part in parts))
        if isinstance(expr, At):  # a column's new values matter only where the column did
            axes = NO_AXES.union(*(self.axes(v, bound) - k.axes for k, v in expr.values.items()))
        if own:
            scalars = {var for var in own if not var.axes}
            return axes | self.axes(expr.args[0], bound | scalars)
        if isinstance(expr, Reduction):
            return axes - {expr.range.axis}
        if isinstance(expr, Slope) and expr.along is not None:
            return self.axes(expr.args[0], bound)
        return axes


@lru_cache(maxsize=1 << 14)
def free_axes(expr: Expr) -> frozenset[Axis]:
    return Graph(lambda quantity: quantity.definition).axes(expr)
