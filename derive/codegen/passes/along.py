"""The operations that read an array elsewhere along an axis: shifts and scans."""

from collections.abc import Callable

import sympy as sp
from sympy import Expr, S

from derive.calculus.indexing import moved
from derive.calculus.order import offset_of, reaches
from derive.codegen import ir
from derive.codegen.ir import Laid, Value, axes_of
from derive.codegen.passes.running import RunningMaximum, RunningTotal
from derive.codegen.passes.table import OperationTable
from derive.core import nodes
from derive.core.conditions import parts
from derive.core.graph import Graph
from derive.core.indices import Axis
from derive.core.variable import Var

# The routines whose steps depend on the length of the axis.
IN_PAIRS = ("_fading_sums", "_discounted_sums")
# Those that always make a new array, which a function can return with no copy.
ROUTINES = ("_shifted", "_cumulative_sums", "_cumulative_maxima", "_discounted_sums")


class Along:
    """`flat` makes a value of a formula."""

    def __init__(self, table: OperationTable, flat: Callable[[Expr], Expr], graph: Graph) -> None:
        self.table, self.flat, self.graph = table, flat, graph

    def read(self, source: Expr, moves: dict[Axis, Expr]) -> Expr:
        """A value at other positions. Beyond the ends it has some number, which is never used."""
        places: dict[Axis, Axis | Var] = {}
        for axis, to in moves.items():
            if found := offset_of(to):
                places[axis], by = found
                source = self._shifted(source, axis, by, S.Zero)
                continue
            if not nodes.is_on_its_axis(to):
                to = sp.Max(sp.Min(to, axis.whole.size - 1, evaluate=False), 0, evaluate=False)
            hint = {0: "first", axis.whole.size - 1: "last"}.get(to, "")
            places[axis] = self.table.pinned(self.flat(to), hint)
        return self.table.select(source, places)

    def shift(self, cases: sp.Piecewise) -> Expr | None:
        """One routine, if the cases are a shift with a number beyond the ends."""
        fill = cases.args[-1].expr
        value, test = parts(cases, fill)
        targets = {to for read in value.atoms(nodes.Read) for to in read.moves.values()}
        offsets = [found for found in map(offset_of, targets) if found and found[1] != 0]
        if len(offsets) != 1 or not (fill.is_Number and test.is_Relational):
            return None
        ((axis, by),) = offsets
        if not (own := reaches(axis, by)).is_Relational or own.canonical != test.canonical:
            return None
        unshifted = moved(value, {axis: axis.position - by}, self.graph)
        if any(axis.position - by in read.moves.values() for read in unshifted.atoms(nodes.Read)):
            return None
        source = self.flat(unshifted)
        return self._shifted(source, axis, by, fill) if axis in axes_of(source) else None

    def running(self, scan: RunningTotal) -> Value:
        terms, rate = self.flat(scan.terms), self.flat(scan.rate)
        layout = self._layout(scan.axis, terms, rate)
        arguments = [self._laid(terms, layout, "terms")]
        if isinstance(scan, RunningMaximum):
            routine = "_cumulative_maxima"
        elif rate == 1:
            routine = "_cumulative_sums"
        else:
            routine = "_fading_sums" if axes_of(rate) else "_discounted_sums"
            arguments.append(self._laid(rate, layout if axes_of(rate) else (), "rate"))
        options = ("backwards=True",) * bool(scan.step > 0)
        return self.table.add(ir.Routine, "", layout, routine, (*arguments,), layout, options, "")

    def _shifted(self, source: Expr, axis: Axis, by: Expr, fill: Expr) -> Expr:
        if by == 0 or axis not in axes_of(source):
            return source
        layout = self._layout(axis, source)
        arguments = [self._laid(source, layout, "")]
        options = [f"{'-' * bool(fill < 0)}math.inf" if fill.is_infinite else repr(float(fill))]
        if by.is_Integer:
            options.insert(0, str(by))
        else:
            arguments.append(self._laid(self.flat(by), (), "steps"))
        word = getattr(arguments[0].value, "hint", arguments[0].value.name) or "values"
        hint = f"{'next' if by == 1 else 'previous' if by == -1 else 'shifted'}_{word}"
        call = "_shifted", (*arguments,), layout, (*options,), ""
        return self.table.add(ir.Routine, hint, layout, *call)

    @staticmethod
    def _layout(axis: Axis, *formulas: Expr) -> tuple[Axis, ...]:
        return axis, *ir.in_order(axes_of(*formulas) - {axis})

    def _laid(self, formula: Expr, layout: tuple[Axis, ...], hint: str) -> Laid:
        if axes_of(formula) == {*layout}:
            return Laid(self.table.pinned(formula, hint), layout)
        return Laid(self.table.add(ir.Map, hint, layout, formula), layout)
