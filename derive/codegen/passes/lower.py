"""Lowers each export of a derivation to a program."""

from functools import cached_property

import sympy as sp
from sympy import Expr

from derive.calculus.worksheet import Worksheet
from derive.codegen.ir import Assign, Attribute, Call, Local, Program, Shape, Step, call
from derive.codegen.passes.checks import argument_checks
from derive.codegen.passes.formulas import Formulas
from derive.codegen.passes.locals import Locals, signless, suffix
from derive.codegen.passes.polynomial import Piece, pieces
from derive.codegen.passes.recognise import Recogniser
from derive.codegen.passes.scaling import Degrees
from derive.codegen.passes.schedule import Scheduler, closure
from derive.core import nodes
from derive.core.entries import Export
from derive.core.errors import DerivationError
from derive.core.exports import gradient_input
from derive.core.graph import bound_by
from derive.core.indices import FEATURES, FEATURES_T, Range
from derive.core.symbols import Column, Quantity, Vector
from derive.core.variable import Var


class Lowering:
    def __init__(self, sheet: Worksheet) -> None:
        self.sheet, self.formulas = sheet, Formulas(sheet)
        self.graph = self.formulas.graph
        self.recogniser = Recogniser(self.formulas)
        self.degrees = Degrees(lambda temporary: temporary.definition)
        batches = sheet.derivation.ranges
        self.batches = {batch.axis: batch for batch in batches if batch.points is None}
        self.grids = {batch.axis: batch for batch in batches if batch.points is not None}
        self._prepared: dict[Expr, Expr] = {}

    @cached_property
    def programs(self) -> list[Program]:
        programs = []
        for export in self.sheet.derivation.exports.values():
            try:
                programs.append(self._lower(export))
            except DerivationError as error:
                raise DerivationError(f"'{export.name}': {error}", export.where) from error
        return programs

    def prepare(self, expr: Expr) -> Expr:
        if expr not in self._prepared:
            self._prepared[expr] = self.degrees.absorb(self.recogniser(expr))
        return self._prepared[expr]

    @cached_property
    def _names(self) -> dict[Expr, tuple[int, str]]:
        """The author's name for each part of a formula that has one, up to its sign."""
        names: dict[Expr, tuple[int, str]] = {}
        for quantity in self.sheet.derivation.equations:
            if not isinstance(quantity, Quantity) or quantity.parameters:
                continue
            if quantity.definition.has(nodes.Slope) or FEATURES in quantity.axes:
                continue
            try:
                sign, form = signless(self.prepare(self.formulas.of(quantity)))
            except DerivationError:
                continue  # it has no code, so no export can be using it
            if form.args or isinstance(form, Quantity):
                names.setdefault(form, (sign, quantity.name))
        return names

    def _lower(self, export: Export) -> Program:
        arrays = {a.range.axis: a for a in reversed(export.arguments) if getattr(a, "range", None)}
        for axis in {axis for result in export.results for axis in result.axes} | {
            var.range.axis for var in self.sheet.graph.reach(sp.Tuple(*export.results))
            if getattr(var, "range", None)
        }:  # fmt: skip
            if axis in self.batches and axis not in arrays:
                raise DerivationError(
                    f"it needs a column of the batch '{axis.name}' as an argument"
                )
        table = Locals(self.formulas, self.prepare, self.degrees, self._names, arrays)
        scheduler = Scheduler(self.batches.keys())
        forms = [self.formulas.of(result) for result in export.results]
        done: set[Local] = set()
        if any(self._needs_a_loop(form) for form in forms):
            steps, results = self._loop(export, forms[0], table, scheduler, done)
        else:
            results = self._results(export, forms, table)
            steps = scheduler.grid_steps(results) + scheduler.steps(results, done)
        steps += self._guards(export, table, scheduler, done)
        elementwise = bool(export.arguments) and not any(a.axes for a in export.arguments)
        elementwise &= all(
            isinstance(step, Assign) and not step.value.has(Call) for step in steps
        ) and not any(argument.is_whole for argument in export.arguments)
        scalar = Shape.ELEMENTWISE if elementwise else Shape.SCALAR
        shapes = tuple(Shape.ARRAY if result.axes else scalar for result in export.results)
        checks = argument_checks(export, elementwise, _scanned(steps))
        likes = tuple(self._like(result, export) for result in export.results)
        return Program(export, checks, steps, results, shapes, likes)

    def _guards(
        self, export: Export, table: Locals, scheduler: Scheduler, done: set[Local]
    ) -> list[Step]:
        """Calls that are made only for the errors that they may raise."""
        steps: list[Step] = []
        passed = set(closure(done))
        for item in export.requires:
            if isinstance(item, Range):
                guard = table.members(item)
            else:
                guard = table.flat(self.prepare(self.formulas.of(item)))
            if guard in passed or guard in done:
                continue
            if scheduler.is_transient(guard):
                (axis,) = guard.axes
                members = table.members(self.batches[axis])
                steps += scheduler.steps(
                    [table.new(guard, "_", (), sweep="max", members=members)], done
                )
            else:
                steps += [*scheduler.steps([guard.formula], done), Assign((), guard.formula)]
        return steps

    def _results(self, export: Export, forms: list[Expr], table: Locals) -> tuple[Expr, ...]:
        plans = [self._plan(*pair, export) for pair in zip(export.results, forms, strict=True)]
        for plan in plans:
            parts = (
                [plan] if isinstance(plan, Expr) else [x for piece in plan for x in _parts(piece)]
            )
            table.count_uses(parts)
        return tuple(
            self._result(quantity, plan, export, table)
            for quantity, plan in zip(export.results, plans, strict=True)
        )

    def _plan(self, quantity: Quantity, form: Expr, export: Export) -> Expr | list[Piece]:
        column = self._like(quantity, export)
        found = isinstance(column, Column) and pieces(form, column, self.recogniser, self.degrees)
        if not found:
            sign, rest = signless(form)
            if isinstance(rest, nodes.Mean) and sign < 0:
                form = nodes.Mean(-rest.body, rest.args[1])
            return self.prepare(form)
        for piece in found:
            piece.weight = self.prepare(piece.weight)
            piece.coefficients = [self.prepare(term) for term in piece.coefficients]
        return found

    def _like(self, quantity: Quantity, export: Export) -> Var | None:
        """The argument whose shape and dtype a result takes."""
        definition = quantity.definition
        moved = [definition.args[1]] if isinstance(definition, nodes.Slope) else []
        for var in (*moved, *export.arguments):
            if (
                type(var) in (Column, Vector)
                and var in export.arguments
                and var.axes == quantity.axes
            ):
                return var
        return None

    def _result(
        self, quantity: Quantity, plan: Expr | list[Piece], export: Export, table: Locals
    ) -> Expr:
        like = self._like(quantity, export)
        is_gradient = gradient_input(export) is not None and quantity == export.results[1]
        hint = "grad" if is_gradient else quantity.name
        if isinstance(plan, list):
            assert isinstance(like, Column)
            parts = [self._piece(piece, like, table) for piece in plan]
            return table.new(call("_by_class", like, *parts), hint, ())
        value = table.flat(plan)
        if not quantity.axes or quantity.axes <= {FEATURES, FEATURES_T}:
            if quantity.axes and self.graph.axes(plan) != quantity.axes:
                raise DerivationError(f"'{quantity.name}' is constant along its vector")
            if not isinstance(value, Var | Attribute):
                value = table.new(value, hint)
            elif isinstance(value, Local) and value.hint.startswith(("mean", "term")):
                value.hint = hint
            return call("_shaped_like", value, like) if like is not None else value
        (axis, *others) = quantity.axes
        if others or axis not in self.batches:
            raise DerivationError(f"'{quantity.name}' must be a scalar, a vector or per sample")
        if isinstance(value, Local) and value.stored and like is None:
            return value
        if isinstance(value, Local) and value.hint == hint and not (value.stored or value.sweep):
            value = value.formula
        return table.each(value, self.batches[axis], hint, like)

    def _piece(self, piece: Piece, column: Column, table: Locals) -> Local:
        scale, weight, *coefficients = map(table.flat, _parts(piece))
        if not weight.is_Atom:
            weight = table.new(weight, f"weight{suffix(piece.batch)}")
        moments = table.moments(column, piece.batch)
        formula = call("_polynomial", moments, scale, weight, tuple(coefficients))
        return table.new(formula, f"piece{suffix(piece.batch)}", ())

    def _needs_a_loop(self, form: Expr) -> bool:
        """Whether some pass over the batch differs from one point of a grid to the next."""
        behind = [q.definition for q in self.graph.reach(form) if isinstance(q, Quantity)]
        heavy = sp.Tuple(form, *behind).atoms(nodes.Mean, nodes.Root)
        return any(
            not self.graph.axes(node).isdisjoint(self.grids)
            and (bound_by(node) or node.range.axis in self.batches)
            for node in heavy
        )

    def _loop(
        self, export: Export, form: Expr, table: Locals, scheduler: Scheduler, done: set[Local]
    ) -> tuple[list[Step], tuple[Expr, ...]]:
        """A mean over a grid, one point at a time, which keeps memory at O(n)."""
        wrt = gradient_input(export)
        constant, mean = form.as_independent(nodes.Mean, as_Add=False)
        over_grid = isinstance(mean, nodes.Mean) and mean.range.axis in self.grids
        if not over_grid or (wrt is None and len(export.results) > 1):
            raise DerivationError("a mean over both a grid and a batch must be the whole loss")
        forms = [constant * mean.body]
        forms += [] if wrt is None else [self.formulas.differentiate(forms[0], wrt)]
        inner, index = self._results(export, forms, table), mean.range.index
        steps = scheduler.steps(inner, done, without=index)
        function = scheduler.nested("at_point", index, inner, done)
        results = tuple(Local(result.name) for result in export.results)
        for result, hint in zip(results, (export.results[0].name, "grad"), strict=False):
            result.hint = hint
        average = call("_average", function.name, mean.range.points)
        return [*steps, function, Assign(results, average)], results


def _parts(piece: Piece) -> list[Expr]:
    return [piece.scale, piece.weight, *piece.coefficients]


def _scanned(steps: list[Step]) -> set[Var]:
    """The columns whose every entry goes into some class's moments."""
    scanned = set()
    for step in steps:
        if isinstance(step, Assign) and isinstance(step.value, Call):
            function, *args = step.value.args
            if function.name == "_moments":
                groups = [members.formula.args for members in args[2:]]
                single = [tuple(g[1]) for g in groups if g[0].name == "_members" and len(g) == 2]
                whole = any(group[0].name == "_everyone" for group in groups)
                if whole or any((name, y, -value) in single for name, y, value in single):
                    scanned.add(args[1])
    return scanned
