"""What depends on what, through a table of named quantities."""

from collections.abc import Callable
from functools import lru_cache

from sympy import Expr

from derive.core.indices import Position, Size
from derive.core.nodes import NO_AXES, Axes, Node, axes_from_parts, binder_of
from derive.core.symbols import Array, Auxiliary, Choice, Quantity
from derive.core.variable import Var

Symbols = frozenset[Var]
NONE: Symbols = frozenset()


def bound_by(expr: Expr) -> Symbols:
    """The symbols to which this node gives its own meaning inside its first argument."""
    return frozenset(binder_of(expr).symbols)


class Graph:
    """Dependencies and shapes, where `formula` says what each named quantity stands for."""

    def __init__(self, formula: Callable[[Quantity], Expr]) -> None:
        self._formula = formula
        self._auxiliaries: dict[Expr, Auxiliary] = {}
        self._reach: dict[tuple[Expr, Symbols], Symbols] = {}
        self._axes: dict[tuple[Expr, Symbols], Axes] = {}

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
            return inside.union(*(self.reach(part, bound) for part in binder_of(expr).outside))
        return NONE.union(*(self.reach(arg, bound) for arg in expr.args))

    def inputs(self, expr: Expr) -> list[Var]:
        """The inputs that `expr` depends on, by name."""
        found = (var for var in self.reach(expr) if not isinstance(var, Quantity | Size))
        return sorted(found, key=lambda var: var.name)

    def axes(self, expr: Expr, bound: Symbols = NONE) -> Axes:
        """The axes along which `expr` varies: none for a scalar."""
        key = (expr, bound)
        if key not in self._axes:
            self._axes[key] = self._find_axes(expr, bound)
        return self._axes[key]

    def _find_axes(self, expr: Expr, bound: Symbols) -> Axes:
        if expr in bound:
            return NO_AXES
        if isinstance(expr, Var):
            behind = isinstance(expr, Quantity) and bound
            return self.axes(self.formula(expr), bound) if behind else expr.axes

        def axes_of(part: Expr, *scalars: Var) -> Axes:
            return self.axes(part, bound.union(scalars) if scalars else bound)

        if isinstance(expr, Node):
            return expr.varies_along(axes_of)
        return axes_from_parts(expr, axes_of)


@lru_cache(maxsize=1 << 14)
def free_axes(expr: Expr) -> Axes:
    return Graph(lambda quantity: quantity.definition).axes(expr)
