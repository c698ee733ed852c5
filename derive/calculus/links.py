"""One link of the chain rule at a time, for a derivative that is shown and not only computed.

Each method differentiates one formula, and stops at the names in it. What lies beyond a name is
given as a symbol for its derivative.
"""

from collections.abc import Mapping

import sympy as sp
from sympy import Expr, S

from derive.calculus.chain import Chain
from derive.calculus.recurrences import carried_axes
from derive.core import nodes
from derive.core.expressions import sized_mean_over
from derive.core.graph import Graph
from derive.core.indices import Axis
from derive.core.memo import memoised
from derive.core.recurrences import Recurrence
from derive.core.symbols import Auxiliary, Quantity
from derive.core.variable import Var


class _Overridden(Graph):
    def __init__(self, graph: Graph, formulas: Mapping[Quantity, Expr]) -> None:
        super().__init__(graph.formula)
        self._formulas = formulas

    def formula(self, quantity: Quantity) -> Expr:
        found = self._formulas.get(quantity)
        return super().formula(quantity) if found is None else found


class Links:
    """`known` maps means and integrals to the names that they have."""

    def __init__(self, graph: Graph, known: Mapping[Expr, Expr]) -> None:
        self._graph, self._known = graph, known

    def inner_names(self, formula: Expr, var: Var) -> list[Quantity]:
        """The names in a formula that depend on `var`, in the order of their definitions."""
        found: set[Quantity] = set()
        for name in formula.atoms(Quantity) - {var}:
            if var in self._graph.reach(name):
                is_ours = type(name) is Auxiliary
                found.update(self.inner_names(name.definition, var) if is_ours else [name])
        return sorted(found, key=lambda name: name.serial)

    @memoised
    def own_entry_axes(self, expr: Expr, var: Var) -> frozenset[Axis]:
        """The axes of `var` along which an entry of `expr` depends on its own entry alone."""
        if expr == var or var not in self._graph.reach(expr):
            return var.axes
        parts = self._graph.parts(expr)
        kept = self._graph.axes(expr) - nodes.moves_of(expr).keys()
        if isinstance(expr, Recurrence):
            kept = carried_axes(expr, self._graph)
        return (var.axes & kept).intersection(*(self.own_entry_axes(part, var) for part in parts))

    def is_diagonal(self, name: Expr, var: Var) -> bool:
        """Whether the derivative with no second index holds all of the name's Jacobian."""
        own, families = self.own_entry_axes(name, var), {axis.base for axis in var.axes}
        return all(axis in own for axis in self._graph.axes(name) if axis.base in families)

    def forwards(
        self,
        of: Expr | None,
        formula: Expr,
        wrt: Expr,
        along: Expr | None = None,
        slopes: Mapping[Quantity, Expr] | None = None,
    ) -> Expr:
        """The derivative of `formula`, which may have the name `of`, given those of inner names.

        The other names are differentiated in full. A name with a slope must be diagonal.
        """
        var, slopes = nodes.symbol_of(wrt), slopes or {}
        formulas = {name: S.Zero for name, slope in slopes.items() if slope == 0}
        # A slope is a constant here, though the formula may hold the same symbol as a variable.
        constants = {name: _constant(slope) for name, slope in slopes.items() if slope != 0}
        totals = constants
        if along is None and var.axes:  # a linear function of `var` stands in for each name
            formulas |= {q: _summed(c * var, var.axes - q.axes) for q, c in constants.items()}
            totals = {}
        chain = self._chain(of, formula, wrt, along, formulas, totals)
        found = chain.derivative(of if isinstance(of, Quantity) else formula)
        return nodes.without_floors(found).xreplace({c: slopes[q] for q, c in constants.items()})

    def direct(self, of: Expr, formula: Expr, var: Var) -> Expr:
        """The derivative with every inner name held constant."""
        names = {*self.inner_names(formula, var), *formula.atoms(Quantity)} - {var}
        # Holding the others too keeps a sum that vanishes in sight.
        held = dict.fromkeys((name for name in names if type(name) is not Auxiliary), S.Zero)
        return self.forwards(of, formula, var, slopes=held)

    def backwards(self, name: Quantity, weight: Quantity, var: Var) -> Expr:
        """What `var` gets directly through `name`, if the derivative in that name is `weight`."""
        formula = self._graph.formula(name)
        held = dict.fromkeys([weight, *self.inner_names(formula, var)], S.Zero)
        chain = self._chain(name, formula, var, None, held, {})
        return nodes.without_floors(chain.derivative(_summed(weight * name, name.axes)))

    def _chain(
        self,
        of: Expr | None,
        formula: Expr,
        wrt: Expr,
        along: Expr | None,
        formulas: dict[Quantity, Expr],
        totals: Mapping[Quantity, Expr],
    ) -> Chain:
        if isinstance(var := nodes.symbol_of(wrt), Quantity):
            formulas[var] = S.Zero  # or else a sum that vanishes would do so unseen
        if isinstance(of, Quantity):
            formulas[of] = _as_one_root(formula)
        graph = _Overridden(self._graph, formulas)
        return Chain(graph, self._known, wrt, along, lambda expr, _: expr, totals, stops=True)


def _constant(like: Var) -> Auxiliary:
    constant = Auxiliary(like.name)
    constant.definition, constant.axes, constant.order = S.Zero, like.axes, like.order
    return constant


def _summed(body: Expr, axes: frozenset[Axis]) -> Expr:
    return sized_mean_over(body, sorted(axes) if body != 0 else ())


def _as_one_root(formula: Expr) -> Expr:
    """SymPy splits the root of a product, and its slope would then not be written in its name."""
    powers = [factor.as_base_exp()[1] for factor in sp.Mul.make_args(formula)]
    if len(powers) > 1 and all(power.is_Rational and power.q == 2 for power in powers):
        return sp.Pow(formula**2, S.Half, evaluate=False)
    return formula
