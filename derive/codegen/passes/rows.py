"""The two things that a softmax does to a row, as intrinsics where the back end has them."""

import itertools
from collections.abc import Callable, Collection

import sympy as sp
from sympy import Expr

from derive.codegen import ir
from derive.codegen.ir import Value, is_batch
from derive.codegen.passes import expansions
from derive.codegen.passes.table import OperationTable
from derive.core import nodes
from derive.core.indices import Axis, Position, Range


class Rows:
    """`flat` makes a value of a formula, and `axes` gives a formula's free indices."""

    def __init__(
        self,
        table: OperationTable,
        flat: Callable[[Expr], Expr],
        axes: Callable[[Expr], frozenset[Axis]],
        intrinsics: Collection[type],
    ) -> None:
        self.table, self.flat, self.axes, self.intrinsics = table, flat, axes, intrinsics

    def others(self, body: Expr, members: Range) -> Expr:
        weights, axis = self.table.pinned(self.flat(body), "weights"), members.axis
        is_inner = not is_batch(axis) or axis is not ir.in_order(weights.axes)[0]
        if ir.Others in self.intrinsics and is_inner and not isinstance(axis.base, ir.Subset):
            parts = axis, self.table.members_on(members), weights
            return self.table.add(ir.Others, "", weights.axes - {axis}, *parts)
        return expansions.others(self.table, weights, members)

    def overwritten(self, product: Expr) -> Value | None:
        """A row that differs only at one position needs no test of each entry."""
        axes = self.axes(product)
        if ir.Overwrite not in self.intrinsics or not any(map(is_batch, axes)):
            return None
        found = (self._overwritten(product, axis) for axis in ir.in_order(axes)[1:])
        return next((value for value in found if value is not None), None)

    def _overwritten(self, product: Expr, axis: Axis) -> Value | None:
        axes, factors = self.axes(product), sp.Mul.make_args(product)
        rows, weights = sp.sift(factors, lambda x: axis in self.axes(x), binary=True)
        if len(rows) != 1 or not isinstance(rows[0], sp.Piecewise) or len(rows[0].args) != 2:
            return None
        (entry, test), (formula, otherwise) = rows[0].args
        if not isinstance(test, sp.Gt | sp.Lt) or test.lts != 0 or otherwise != sp.true:
            return None
        sides = test.gts.args if isinstance(test.gts, nodes.Delta) else ()
        if any(isinstance(own.base, ir.Subset) for own in axes):
            return None
        for position, along in itertools.permutations(sides) if sides else ():
            is_along = isinstance(along, Position) and along.axis is axis
            is_per_row = self.axes(position) == self.axes(entry) == axes - {axis}
            if is_along and is_per_row and self.axes(formula) == axes:
                formula, entry = (self.flat(sp.Mul(x, *weights)) for x in (formula, entry))
                parts = formula, axis, self.table.pinned(self.flat(position)), entry
                return self.table.add(ir.Overwrite, "", axes, *parts)
        return None
