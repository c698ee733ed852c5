"""Takes the rows of a large array as the samples of one batch: a row for each token, say.

A loop over sequences would hold several copies of a whole sequence's logits. One over tokens
holds a few rows, however the tokens are shared out between sequences.
"""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

from sympy import Expr

from derive.codegen import ir
from derive.codegen.ir import MergedAxis, Operation, Value, is_batch
from derive.codegen.passes.table import OperationTable, needed
from derive.core.entries import Export
from derive.core.indices import Axis
from derive.core.symbols import Choice, is_masked
from derive.core.variable import Var

Operations = dict[Value, Operation]
_ROW_BY_ROW = (ir.Map, ir.Require, ir.Reduce, ir.Others, ir.Contract, ir.Gather, ir.Overwrite)


def merged(
    table: OperationTable, operations: Operations, roots: Collection[Var], export: Export
) -> Operations:
    """The operations, with those on rows along one merged axis, if all of them allow that."""
    if not any(isinstance(step, ir.Solve | ir.Average) for step in operations.values()):
        for leading in _leading_axes(export):
            if (found := _Merger(table, leading).rewritten(operations, roots)) is not None:
                return found
    return operations


def _leading_axes(export: Export) -> Iterator[tuple[Axis, ...]]:
    for var in export.arguments:
        axes = var.dimensions if isinstance(var, Choice) else var.dimensions[:-1] * is_masked(var)
        if len(axes) > 1 and sum(map(is_batch, axes)) < 2:
            yield axes


class _Merger:
    def __init__(self, table: OperationTable, leading: tuple[Axis, ...]) -> None:
        self._table, self._leading = table, frozenset(leading)
        self._rows = MergedAxis(leading)
        self._operations: Operations = {}
        self._merged: dict[Var, Value] = {}
        self._crossed: set[Var] = set()  # what was computed across rows, from some of them
        self._made: set[Value] = set()  # what is computed row by row
        self._terms: dict[Expr, Value] = {}  # for a sum over some leading axes, its rows

    def rewritten(self, operations: Operations, roots: Collection[Var]) -> Operations | None:
        for value, step in operations.items():
            if any(x.axes > self._leading for x in (*step.targets, *step.operands)):
                if not self._is_by_row(step):
                    return None
                self._take(step)
            elif self._goes_on_from_a_row(step):
                self._take(step)
            elif isinstance(step, ir.Reduce) and self._folds_rows(step):
                self._take_fold(step)
            else:
                self._operations[value] = step
                if any(x in self._made or x in self._crossed for x in step.operands):
                    self._crossed.add(value)
        if not self._made:
            return None
        for value in self._made:  # a name goes to the rows, unless they are returned
            rows = self._merged[value]
            rows.hint, value.hint = (
                (f"{value.hint}_rows", value.hint) if value in roots else (value.hint, "")
            )
        return needed(self._operations, roots)

    def _is_by_row(self, step: Operation) -> bool:
        """Whether each row of its target comes from that row of its operands."""
        if not isinstance(step, _ROW_BY_ROW) or not step.target.axes >= self._leading:
            return False
        own = [axis for axis, _ in step.positions] if isinstance(step, ir.Gather) else []
        if not self._leading.isdisjoint(own) or any(map(is_batch, step.indices - self._leading)):
            return False
        shapes = (x.axes for x in step.operands if x.axes & self._leading)
        return all(axes >= self._leading or axes < self._leading for axes in shapes)

    def _goes_on_from_a_row(self, step: Operation) -> bool:
        """Whether it can be done in the loop that makes its operands."""
        is_ready = self._crossed.isdisjoint(step.operands)
        return is_ready and not self._made.isdisjoint(step.operands) and self._is_by_row(step)

    def _take(self, step: Any) -> None:
        (target,) = step.targets
        moved = {x: self._as_rows(x) for x in step.operands if x.axes & self._leading}
        new = self._merged[target] = self._value(target)
        new.note = target.note
        self._operations[new] = replace(step.rewritten(lambda x: x.xreplace(moved)), target=new)
        self._operations[target] = ir.Unmerge(target, new, self._rows)
        self._made.add(target)

    def _folds_rows(self, step: ir.Reduce) -> bool:
        terms = ir.Map(self._table.value("", step.indices), step.formula)
        is_first = step.axis in self._leading and self._goes_on_from_a_row(terms)
        return is_first or step.formula in self._terms

    def _take_fold(self, step: ir.Reduce) -> None:
        """Its terms are made with the rows, and a sum over all of them is one fold."""
        if (rows := self._terms.get(step.formula)) is None:
            terms = step.formula
            if not isinstance(terms, Value):
                terms = self._table.value("", step.indices, degree=step.target.degree)
                self._take(ir.Map(terms, step.formula))
            rows, step = self._merged[terms], replace(step, formula=terms)
        is_whole = step.members is None or not self._operations[step.members].operands
        if step.how is ir.How.SUM and step.axis in self._leading and is_whole:
            self._terms[step.target] = rows
            if not step.target.axes:
                members = self._table.members(self._rows.whole)
                self._operations[members] = self._table.operations[members]
                step = replace(step, axis=self._rows, members=members, formula=rows)
        self._operations[step.target] = step
        self._crossed.add(step.target)

    def _as_rows(self, var: Var) -> Value:
        if var not in self._merged:
            source = var
            if var.axes < self._leading:
                source = self._table.value("", self._leading, degree=getattr(var, "degree", 0))
                self._operations[source] = ir.Map(source, var)
            new = self._merged[var] = self._value(source)
            self._operations[new] = ir.Merge(new, source, self._rows)
        return self._merged[var]

    def _value(self, like: Var) -> Value:
        axes = like.axes - self._leading | {self._rows}
        return self._table.value("", axes, degree=getattr(like, "degree", 0))
