"""Lowers each export of a derivation to a program."""

from collections.abc import Collection
from functools import cached_property

from sympy import Expr

from derive.calculus.matrices.definiteness import structure_of
from derive.calculus.work import Work
from derive.calculus.worksheet import Worksheet
from derive.codegen import ir
from derive.codegen.ir import Operation, Program, ResultShape, Value, axes_of, is_batch
from derive.codegen.passes.accuracy.pointwise import Accuracy
from derive.codegen.passes.checks import argument_checks, extents
from derive.codegen.passes.flatten import RULES, Flattener
from derive.codegen.passes.formulas import Formulas
from derive.codegen.passes.gates import Gates
from derive.codegen.passes.inlining import inlined
from derive.codegen.passes.limits import Limits
from derive.codegen.passes.merging import merged
from derive.codegen.passes.needs import Failures
from derive.codegen.passes.pairs import Pairs
from derive.codegen.passes.polynomial import ClassPolynomial, pieces
from derive.codegen.passes.quadrature.calls import join_integrals
from derive.codegen.passes.quadrature.nodes import vanishing
from derive.codegen.passes.recognise import Recogniser
from derive.codegen.passes.scaling import Degrees
from derive.codegen.passes.scans import scan_along_an_axis
from derive.codegen.passes.schedule import schedule
from derive.codegen.passes.stabilise import stabilise
from derive.codegen.passes.table import OperationTable, needed, signless, suffix
from derive.codegen.passes.tidy import Tidy
from derive.codegen.passes.windows import Windows
from derive.core import nodes
from derive.core.depth import deep_recursion
from derive.core.entries import Export
from derive.core.errors import DerivationError, blaming
from derive.core.exports import gradient_inputs
from derive.core.graph import bound_by
from derive.core.indices import Axis, Range
from derive.core.memo import memoised
from derive.core.nodes import symbol_of
from derive.core.recurrences import Recurrence
from derive.core.symbols import Array, Column, Given, Quantity, Vector
from derive.core.variable import Var

RULES.rule(Recurrence)(scan_along_an_axis)

_ENTRYWISE = (ir.Map, ir.Integrate)


class Lowering:
    """`intrinsics` are those that the back end has routines for."""

    def __init__(self, sheet: Worksheet, intrinsics: Collection[type] = ir.INTRINSICS) -> None:
        self.sheet, self.formulas, self.intrinsics = sheet, Formulas(sheet), intrinsics
        self.graph = self.formulas.graph
        self.recogniser = Recogniser(self.formulas)
        self.windows = Windows(self.formulas, self.recogniser)
        self.pairs = Pairs(self.formulas, self.recogniser, sorts=ir.Running in intrinsics)
        self.limits = Limits(self.graph)
        self.tidy, self.gates = Tidy(self.graph), Gates(self.graph)
        self.failures = Failures(sheet.derivation.graph)
        self.degrees = Degrees(self.graph.formula)
        self.accuracy = Accuracy(self.formulas, self._arranged)

    @cached_property
    def programs(self) -> list[Program]:
        return list(map(self.program, self.sheet.derivation.exports.values()))

    @deep_recursion()
    def program(self, export: Export) -> Program:
        with blaming(export.name, export.where, "turned into code"):
            return self._lower(export)

    def prepare(self, expr: Expr) -> Expr:
        return self.accuracy(self._arranged(expr))

    @memoised
    def _arranged(self, expr: Expr) -> Expr:
        plain = stabilise(nodes.without_stops(expr)) if expr.has(nodes.Stopped) else expr
        careful = self.tidy(
            self.limits(self.pairs(self.windows(vanishing(self.recogniser(plain), self.graph))))
        )
        return self.degrees.absorb(self.gates(careful))

    @cached_property
    def _names(self) -> dict[Expr, tuple[int, str]]:
        """The author's name for each part of a formula that has one, up to its sign."""
        names: dict[Expr, tuple[int, str]] = {}
        for quantity in self.sheet.derivation.equations:
            if not isinstance(quantity, Quantity) or quantity.parameters:
                continue
            if quantity.definition.has(nodes.Slope) or any(a.hidden for a in quantity.axes):
                continue
            try:
                sign, form = signless(self._arranged(self.formulas.of(quantity)))
            except DerivationError:
                continue  # it has no code, so no export can be using it
            if form.args or isinstance(form, Quantity):
                names.setdefault(form, (sign, quantity.name))
        return names

    def _lower(self, export: Export) -> Program:
        lengths = extents(export)
        maker = Flattener(
            OperationTable(lengths),
            self.formulas,
            self.prepare,
            self.degrees,
            self._names,
            self.intrinsics,
        )
        forms = [self.formulas.of(result) for result in export.results]
        domains = [*self._matrix_domains(export, maker), *self._needs(export, maker)]
        if (grid := self._grid_to_loop_over(export, forms)) is not None:
            results = self._averages(export, forms[0], grid, maker)
        else:
            results = self._results(export, forms, maker)
        roots = [*results, *domains, *self._guards(export, results, maker)]
        join_integrals(maker.table, roots)
        operations = inlined(maker.table, roots)
        _require_inputs(operations.values(), export)
        _require_lengths(operations.values(), lengths)
        if ir.Merge in self.intrinsics:
            operations = merged(maker.table, operations, roots, export)
        steps = schedule(maker.table, operations, roots, results)
        elementwise = bool(export.arguments) and all(isinstance(x, _ENTRYWISE) for x in steps)
        elementwise &= not any(var.axes or var.is_whole for var in export.arguments)
        scalar = ResultShape.ELEMENTWISE if elementwise else ResultShape.SCALAR
        shapes = tuple(ResultShape.ARRAY if result.axes else scalar for result in export.results)
        checks = argument_checks(export, elementwise, steps)
        likes = tuple(_like(result, export) for result in export.results)
        return Program(export, checks, steps, results, shapes, likes, lengths)

    def _matrix_domains(self, export: Export, maker: Flattener) -> list[Var]:
        """Their checks come first, so that a refusal names the cause and not what follows."""
        guards = []
        for var in (x for x in export.arguments if x.structure):
            guards += maker.factors.guards(var, var.name, is_symmetric=False)
        for name in (x for x in export.requires if isinstance(x, Quantity) and x.structure):
            row, column = name.dimensions[-2:]
            evident = structure_of(self.sheet.result(name), row, column, self.sheet.graph)
            guards += maker.factors.guards(self.formulas.of(name), name.name, bool(evident))
        return guards

    def _needs(self, export: Export, maker: Flattener) -> list[Var]:
        """Refusals of a mean over nothing, a masked target and their like."""
        table, guards = maker.table, list[Var]()
        for message, count in self.failures(export.results):
            form = self.formulas.translate(self.sheet.resolve(count, Work()))
            failures = maker.flat(self._arranged(form))
            if failures == 0:  # as for a running maximum, which always has a term
                continue
            parts = axes_of(failures), failures, ir.Condition.ZERO, message
            guards.append(_as_scalar(table.add(ir.Require, "failures", *parts), ir.How.SUM, table))
        return guards

    def _guards(self, export: Export, results: Collection[Var], maker: Flattener) -> list[Var]:
        """Values that are made only for the errors that they may raise."""
        table, guards = maker.table, list[Var]()
        for item in export.requires:
            if isinstance(item, Range):
                guards.append(table.members(item))
                continue
            if item.structure:
                continue
            guard = maker.flat(self.prepare(self.formulas.of(item)))
            if guard not in needed(table.operations, [*results, *guards]):
                guards.append(_as_scalar(guard, ir.How.MAX, table))
        return guards

    def _results(self, export: Export, forms: list[Expr], maker: Flattener) -> tuple[Var, ...]:
        table, results = maker.table, []
        for quantity, form, hint in zip(export.results, forms, _hints(export), strict=True):
            column = _like(quantity, export)
            if isinstance(column, Column) and (found := self._pieces(form, column)):
                parts = tuple(self._piece(piece, column, maker) for piece in found)
                results.append(table.add(ir.Polynomials, hint, column.axes, column, parts))
                continue
            sign, rest = signless(form)
            if isinstance(rest, nodes.Mean) and sign < 0:
                form = nodes.Mean(-rest.body, rest.args[1])
            value = _symmetric(quantity, maker.flat(self.prepare(form)), table)
            if axes_of(value) != quantity.axes:
                value = table.add(ir.Map, hint, quantity.axes, value)
            results.append(table.name(value, hint))
        return tuple(results)

    def _pieces(self, form: Expr, column: Column) -> list[ClassPolynomial] | None:
        if not {ir.Polynomials, ir.Moments} <= {*self.intrinsics}:
            return None
        return pieces(form, column, self.recogniser, self.degrees)

    def _piece(self, piece: ClassPolynomial, column: Column, maker: Flattener) -> ir.Piece:
        scale = maker.flat(piece.scale)
        weight, *terms = (maker.flat(self.prepare(x)) for x in (piece.weight, *piece.coefficients))
        if not weight.is_number:
            weight = maker.table.pinned(weight, f"weight{suffix(piece.batch)}")
        moments = maker.moments(column, piece.batch)
        assert isinstance(moments, Value)  # there are pieces only where Moments is an intrinsic
        return ir.Piece(moments, scale, weight, tuple(terms))

    def _grid_to_loop_over(self, export: Export, forms: list[Expr]) -> Range | None:
        """The grid that a loss is a mean over, if its passes over a batch differ at each point."""
        mean = forms[0].as_independent(nodes.Mean, as_Add=False)[1]
        if not isinstance(mean, nodes.Mean) or mean.range.points is None or self.graph.axes(mean):
            return None
        if len(forms) != 1 + len(gradient_inputs(export)):
            return None
        for node in self.graph.behind(mean).atoms(nodes.Reduction, nodes.Root):
            if mean.range.axis in self.graph.axes(node):
                if bound_by(node) or is_batch(node.range.axis):
                    return mean.range
        return None

    def _averages(
        self, export: Export, form: Expr, grid: Range, maker: Flattener
    ) -> tuple[Value, ...]:
        """One point at a time, which keeps memory at O(n)."""
        constant, mean = form.as_independent(nodes.Mean, as_Add=False)
        forms = [constant * mean.body]
        forms += [self.formulas.differentiate(forms[0], wrt) for wrt in gradient_inputs(export)]
        with maker.holding(grid.index) as parameter:
            inner = self._results(export, forms, maker)
        outputs = tuple(map(maker.table.value, _hints(export), (x.axes for x in inner)))
        average = ir.Average(outputs, parameter, grid.points, inner)
        maker.table.operations |= dict.fromkeys(outputs, average)
        return outputs


def _as_scalar(guard: Var, how: ir.How, table: OperationTable) -> Var:
    """A value that needs every entry of a guard, and takes no memory."""
    for axis in reversed(ir.in_order(guard.axes)):
        parts = axis, table.members_on(axis.whole), how, guard
        guard = table.add(ir.Reduce, "", guard.axes - {axis}, *parts)
    return guard


def _hints(export: Export) -> list[str]:
    inputs = gradient_inputs(export)
    if not inputs:
        return [result.name for result in export.results]
    several = [f"grad_{var.name}" for var in inputs]
    return [export.results[0].name, *(several if len(inputs) > 1 else ["grad"])]


def _like(quantity: Quantity, export: Export) -> Var | None:
    """The argument whose shape and dtype a result takes."""
    definition = quantity.definition
    moved = [definition.args[1]] if isinstance(definition, nodes.Slope) else []
    for var in (*moved, *export.arguments):
        is_values = type(var) in (Array, Column, Vector) and var in export.arguments
        if is_values and var.dimensions == quantity.dimensions:
            return var
    return None


def _symmetric(quantity: Quantity, value: Expr, table: OperationTable) -> Expr:
    """A Hessian in a vector is symmetric to the last bit, as its users may assume."""
    second = quantity.definition
    if not isinstance(second, nodes.Slope) or second.along is not None:
        return value
    first = getattr(second.args[0], "definition", second.args[0])
    wrt = symbol_of(second.args[1])
    if not isinstance(first, nodes.Slope) or first.args[1:] != (wrt,) or len(wrt.axes) != 1:
        return value
    axes = quantity.dimensions
    if len(axes) != 2 or any(map(is_batch, axes)) or getattr(first.args[0], "axes", True):
        return value
    return (
        table.pinned(value) / 2 + table.select(value, dict(zip(axes, axes[::-1], strict=True))) / 2
    )


def _require_inputs(operations: Collection[Operation], export: Export) -> None:
    for var in (var for operation in operations for var in operation.operands):
        if isinstance(var, Given | Array) and var not in (*export.arguments, *export.floors):
            raise DerivationError(f"it needs the input '{var}', which is not among its arguments")


def _require_lengths(operations: Collection[Operation], known: Collection[Axis]) -> None:
    for operation in operations:
        own = [operation.axis] if isinstance(operation, ir.Members | ir.Count) else []
        for axis in sorted(axis.base for axis in (*own, *operation.indices)):
            if axis not in known and axis.points is None and not isinstance(axis, ir.Subset):
                what = "a column of the batch" if axis.of_samples else "an array along"
                raise DerivationError(f"it needs {what} '{axis.name}' as an argument")
