"""Turns a recurrence into a `Scan`, whose body holds only what depends on the entry before.

All else is computed for every position at once, as a layer's product with its inputs is, and the
body is given one entry of it in each turn.
"""

from sympy import Expr

from derive.calculus.indexing import moved
from derive.codegen import ir
from derive.codegen.ir import Value, axes_of
from derive.codegen.passes.flatten import Flattener
from derive.codegen.passes.table import needed
from derive.core.indices import Axis
from derive.core.recurrences import Recurrence
from derive.core.variable import Var


class _InStep(Flattener):
    """Makes values that lack the recurrence's own axis."""

    def __init__(self, outer: Flattener, node: Recurrence) -> None:
        parts = outer.formulas, outer.prepare, outer.degrees, outer.names, outer.intrinsics
        super().__init__(outer.table, *parts)
        self._outer, self._node, self._held = outer, node, outer._held
        self.factors.omitted = node.axis
        self.before = self.table.value("before", self.axes(node))
        self.entries: dict[Var, Value] = {}

    def axes(self, expr: Expr) -> frozenset[Axis]:
        return super().axes(expr) - {self._node.axis}

    def flat(self, expr: Expr) -> Expr:
        if expr == self._node.before:
            return self.before
        if self._node.before in self.graph.reach(expr):
            return super().flat(expr)
        whole = self._outer.flat(expr)
        arrays = sorted(whole.atoms(Var), key=lambda var: var.serial)
        return whole.xreplace({x: self._entry(x) for x in arrays if self._node.axis in x.axes})

    def _entry(self, array: Var) -> Value:
        if array not in self.entries:
            axes, degree = array.axes - {self._node.axis}, getattr(array, "degree", 0)
            self.entries[self.table.pinned(array)] = self.table.value("", axes, degree=degree)
        return self.entries[array]

    def state(self, formula: Expr, hint: str) -> Var:
        """A value of its own for a formula, with an entry for each of the state's."""
        if axes_of(formula) == self.before.axes and (
            formula.args or formula in self.table.operations
        ):
            return self.table.pinned(formula, hint)
        return self.table.pinned(self.table.add(ir.Map, hint, self.before.axes, formula))


def scan_along_an_axis(outer: Flattener, node: Recurrence) -> Value:
    inner, table, axis = _InStep(outer, node), outer.table, node.axis
    start = inner.state(outer.flat(moved(node.start, {axis: node.origin}, outer.graph)), "first")
    step = inner.state(inner.flat(node.step), "after")
    read = {
        x for operation in needed(table.operations, [step]).values() for x in operation.operands
    }
    entries = {array: entry for array, entry in inner.entries.items() if entry in read}
    parts = axis, node.direction < 0, start, step, (*entries,), (inner.before, *entries.values())
    return table.add(ir.Scan, node.stem, outer.axes(node), *parts)
