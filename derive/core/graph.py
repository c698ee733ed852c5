"""What depends on what, through a table of named quantities."""

from collections.abc import Callable
from functools import lru_cache
from operator import attrgetter

from sympy import Expr, Tuple

from derive.core.indices import Position, Size
from derive.core.memo import memoised
from derive.core.nodes import NO_AXES, Axes, Node, axes_from_parts, binder_of
from derive.core.symbols import Array, Auxiliary, Choice, Quantity
from derive.core.variable import Var

Symbols = frozenset[Var]
NONE: Symbols = frozenset()


def bound_by(expr: Expr) -> Symbols:
    """The symbols to which this node gives its own meaning inside its first argument."""
    return frozenset(binder_of(expr).symbols)


class Graph:
    """Dependencies and shapes, where `formula` says what each named quantity stands for.

    Without one, a name stands for its definition as it was typed.
    """

    def __init__(self, formula: Callable[[Quantity], Expr] = attrgetter("definition")) -> None:
        self._formula = formula
        self._auxiliaries: dict[Expr, Auxiliary] = {}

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

    @memoised
    def reach(self, expr: Expr, bound: Symbols = NONE) -> Symbols:
        """Every input and named quantity that `expr` depends on, not looking behind `bound`."""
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

    def parts(self, expr: Expr) -> tuple[Expr, ...]:
        """A name's formula, or any other node's arguments."""
        return (self.formula(expr),) if isinstance(expr, Quantity) else expr.args

    def names(self, expr: Expr) -> list[Quantity]:
        """The named quantities that `expr` depends on, in the order in which they were made."""
        found = (var for var in self.reach(expr) if isinstance(var, Quantity))
        return sorted(found, key=attrgetter("serial"))

    def behind(self, expr: Expr) -> Tuple:
        """`expr` with the formulas of those names, to search them all at once."""
        return Tuple(expr, *map(self.formula, self.names(expr)))

    def inputs(self, expr: Expr) -> list[Var]:
        """The inputs that `expr` depends on, by name."""
        found = (var for var in self.reach(expr) if not isinstance(var, Quantity | Size))
        return sorted(found, key=lambda var: var.name)

    @memoised
    def axes(self, expr: Expr, bound: Symbols = NONE) -> Axes:
        """The axes along which `expr` varies: none for a scalar."""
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
    return Graph().axes(expr)
