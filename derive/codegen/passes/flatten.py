"""Turns formulas into operations: one for each reduction, selection, guard and part."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import sympy as sp
from sympy import Expr, S
from sympy.core.symbol import Str

from derive.calculus.indexing import moved
from derive.calculus.rewriting import rebuild
from derive.codegen import ir
from derive.codegen.ir import Condition, Field, Kind, Value, axes_of, is_batch
from derive.codegen.passes import expansions
from derive.codegen.passes import primitives as p
from derive.codegen.passes.checks import limits
from derive.codegen.passes.folds import Folds
from derive.codegen.passes.formulas import Formulas, is_column_mean
from derive.codegen.passes.matrices import Factors
from derive.codegen.passes.pairs import Ordered
from derive.codegen.passes.rows import Rows
from derive.codegen.passes.scaling import Degrees
from derive.codegen.passes.table import Table, signless, suffix
from derive.core import nodes
from derive.core.errors import DerivationError
from derive.core.indices import Axis, Position, Range, Size
from derive.core.matrices import OfMatrix
from derive.core.symbols import Column, Index, Labels, Quantity, bounds
from derive.core.variable import Var
from derive.functions import RECORDS, record_of
from derive.functions.record import even


class Flattener:
    """The operations of one function. `prepare` gives a formula its final numerical form."""

    def __init__(
        self,
        table: Table,
        formulas: Formulas,
        prepare: Callable[[Expr], Expr],
        degrees: Degrees,
        names: Mapping[Expr, tuple[int, str]],
        intrinsics: Collection[type],
    ) -> None:
        self.formulas, self.graph, self.prepare = formulas, formulas.graph, prepare
        self.degrees, self.names, self.intrinsics = degrees, names, intrinsics
        self.table = table
        self._rows = Rows(self.table, self.flat, self.axes, intrinsics)
        self.factors = Factors(table, self.flat, formulas.matrices.texts, self.graph)
        self._folds = Folds(self._rows, self.factors, self.graph, degrees, self._reuse)
        self._flat: dict[Any, Expr] = {}
        self._held: dict[Var, Value] = {}

    @contextmanager
    def holding(self, var: Var) -> Iterator[Value]:
        """Within this, `var` is the scalar parameter of a loop."""
        outer = self._held
        self._held = {**outer, var: self.table.value(var.name)}
        yield self._held[var]
        self._held = outer

    def axes(self, expr: Expr) -> frozenset[Axis]:
        return self.graph.axes(expr).difference(*(var.axes for var in self._held))

    def flat(self, expr: Expr) -> Expr:
        """`expr`, a prepared formula, as a value or as a trivial formula in one."""
        key = self._key(expr)
        if key not in self._flat:
            sign, part = signless(expr)
            if expr.is_Add and self._key(-expr) in self._flat:
                sign, part = -1, -expr
            self._flat[key] = -self.flat(part) if sign < 0 else self._value(part)
        return self._flat[key]

    def _key(self, expr: Expr) -> tuple[Expr, ...]:
        return expr, *(value for var, value in self._held.items() if var in self.graph.reach(expr))

    def _reuse(self, expr: Expr) -> int:
        """How many of its parts that hold pairs have been made already."""
        pending, seen = [expr], set()
        while pending:
            part = pending.pop()
            if part in seen or sum(map(is_batch, self.axes(part))) < 2:
                continue
            seen.add(part)
            source, moves = (
                (part.args[0], part.moves) if isinstance(part, nodes.Read) else (part, {})
            )
            if isinstance(source, Quantity):
                pending.append(moved(self.prepare(source.definition), moves, self.graph))
            elif source is part:
                pending += part.args
        return sum(self._key(part) in self._flat for part in seen)

    def _value(self, expr: Expr) -> Expr:
        formula = self._flatten(expr)
        if not isinstance(formula, Expr) or formula.is_number:
            return formula
        degree = self.degrees(expr)
        if isinstance(formula, Field) and formula.args[1].name == "value":
            return formula  # the centre itself has the name
        if expr in self.names:
            sign, name = self.names[expr]
            return sign * self.table.name(sign * formula, name, degree)
        if isinstance(expr, Quantity):
            return self.table.pinned(formula, self.formulas.hints.get(expr, ""), degree)
        is_power = formula.is_Pow and formula.exp.is_Integer
        if is_power or isinstance(formula.as_coeff_Mul()[1], Var | Field):
            return formula
        return self.table.shared(formula, degree=degree)

    def _flatten(self, expr: Expr) -> Expr:
        table = self.table
        if isinstance(expr, Var):
            return self._symbol(expr)
        if isinstance(expr, nodes.Read):
            return self._read(expr.args[0], expr.moves)
        if isinstance(expr, OfMatrix):
            return self.factors.value(expr)
        if isinstance(expr, p.Gap):
            return self._gap(*expr.args)
        if is_column_mean(expr) or isinstance(expr, p.Std):
            return _field(self._centre(expr), "std" if isinstance(expr, p.Std) else "mean")
        if isinstance(expr, Ordered):
            return self._folds.ordered(expr)
        if isinstance(expr, nodes.Reduction):
            return self._folds.reduction(expr)
        if isinstance(expr, p.Solved):
            return self._solve(expr)
        if isinstance(expr, nodes.Unfloored):
            floored = expr.args[0]
            origin = floored.args[0] if isinstance(floored, nodes.Read) else floored
            name = f"{self.formulas.origin[origin].name}_free"
            return table.pinned(ir.Above(self.flat(floored), origin.floor), name)
        if isinstance(expr, p.Nonzero):
            name = self.names.get(expr.args[0], (1, "divisor"))[1]
            divisor, column = expr.args
            return self._require(divisor, name, Condition.NONZERO, column.name, ())
        if isinstance(expr, nodes.Cases):
            branches = (self._branch(expr.args[0], y, expr.args[k]) for y, k in ((1, 1), (-1, 2)))
            return nodes.Cases(self.flat(expr.args[0]), *branches)
        if isinstance(expr, p.Scaled):
            scaled = p.Scaled(rebuild(expr.args[0], self.flat), *map(self.flat, expr.args[1:]))
            return table.pinned(scaled, RECORDS[type(expr.args[0])].hint, self.degrees(expr))
        if isinstance(expr, p.Step | p.Patch):
            return self._step(expr)
        if expr.is_Relational:
            return self._relation(expr)
        if (overwritten := self._rows.overwritten(expr)) is not None:
            return overwritten
        if expr.is_Mul:
            return self._product(self._folds.with_totals(expr))
        if expr.is_Pow and expr.exp.is_Rational and expr.exp.q == 2 and self.axes(expr):
            if expr.exp != S.Half:
                return self.flat(sp.Pow(expr.base, S.Half, evaluate=False)) ** expr.exp.p
        if expr.is_Add and (content := expr.primitive()[0]) != 1:
            if content.is_Integer or len({abs(x.as_coeff_Mul()[0]) for x in expr.args}) == 1:
                return content * self.flat(expr / content)
        return _mirrored(rebuild(expr, self.flat))

    def _step(self, expr: p.Step | p.Patch) -> Expr:
        """A value of its own, under the comment that names its form."""
        formula, notes = (
            self.flat(expr.args[0]),
            [note.name for note in expr.args[1:2] if note.is_Atom],
        )
        if isinstance(expr, p.Patch):
            _, test, function, *arguments = expr.args
            arguments = [self._pin(self.flat(x), "") for x in arguments]
            formula, notes = (
                p.Patch(formula, self.flat(test), function, *arguments),
                [function.note],
            )
        value = self.table.pinned(
            formula, "careful" * isinstance(expr, p.Patch), self.degrees(expr)
        )
        if notes and isinstance(value, Value):
            value.note = notes[0]
        return value

    def _symbol(self, var: Var) -> Expr:
        if var in self._held:
            return self._held[var]
        if isinstance(var, Quantity):
            return self._temporary(var, {})
        if isinstance(var, Size):
            return self.table.count(var.range)
        if isinstance(var, Position):
            return self.table.position(var.axis)
        if isinstance(var, Index):
            return self.table.add(ir.Enumerate, var.name, var.axes, 1)
        return var

    def _read(self, source: Expr, moves: Mapping[Axis, Expr]) -> Expr:
        is_pairs = sum(map(is_batch, self.axes(source))) > 1
        if (
            source in self.formulas.tables
            and len(left := self.axes(nodes.Read.of(source, moves))) == 1
        ):
            first, second = ir.in_order(source.axes)
            if all(isinstance(to, Position) for to in moves.values()):
                diagonal = self.table.select(self.flat(source), {second: first})
                return self.table.select(diagonal, {first: min(left)})
        if isinstance(source, Quantity) and is_pairs and any(map(is_batch, moves)):
            return self._temporary(source, moves)  # it is never held whole, so it is made again
        places = {
            axis: to.axis if isinstance(to, Position) else self.table.pinned(self.flat(to))
            for axis, to in moves.items()
        }
        return self.table.select(self.flat(source), places)

    def _temporary(self, temporary: Quantity, moves: Mapping[Axis, Expr]) -> Expr:
        definition = moved(self.prepare(temporary.definition), moves, self.graph)
        if isinstance(definition, p.SmoothQuantile):
            return _field(self._centre(temporary), "value")
        sign, name = self.names.get(temporary, (1, self.formulas.hints.get(temporary, "")))
        if (origin := self.formulas.origin.get(temporary)) is None or origin.structure:
            value, degree = self.flat(definition), self.degrees(temporary)
            return self.table.pinned(value, name if sign > 0 else "", degree) if moves else value
        if origin.floor is not None:
            floor = ((origin.floor.name, origin.floor),)
            return self._require(definition, origin.name, Condition.FLOORED, origin.name, floor)
        return self._require(definition, origin.name, Condition.WITHIN, origin.name, limits(origin))

    def _require(self, expr: Expr, hint: str, *condition: Any) -> Value:
        value = self.flat(expr)
        degree = self.degrees(expr)
        return self.table.add(ir.Require, hint, axes_of(value), value, *condition, degree=degree)

    def _branch(self, labels: Expr, label: int, expr: Expr) -> Expr:
        """A sum over pairs is taken only for the samples that need it."""
        hint = "if_positive" if label > 0 else "if_negative"
        batches = set(filter(is_batch, self.axes(expr)))
        if isinstance(labels, Labels) and batches == labels.axes and self._folds.has_pairs(expr):
            subset = self.table.subset(labels.range.where(labels, label))
            own = moved(expr, {labels.range.axis: subset.position}, self.graph)
            value = self.table.extend(self.flat(own), subset)
        else:
            value = self.flat(expr)
        made = self.table.operations.get(signless(value)[1])
        is_long = isinstance(made, ir.Map) and sp.count_ops(made.formula) > 2
        return self._pin(value, hint) if is_long else value

    def _pin(self, value: Expr, hint: str) -> Expr:
        return self.table.pinned(value, hint, self.degrees(value))

    def _relation(self, test: Any) -> Expr:
        """A test of a delta is one of its two positions."""
        for delta in (side for side in test.args if isinstance(side, nodes.Delta)):
            met, apart = (test.xreplace({delta: value}) for value in (S.One, S.Zero))
            if {met, apart} == {sp.true, sp.false}:
                return (sp.Eq if met else sp.Ne)(*map(self.flat, delta.args))
        sides = map(self.flat, test.args)
        return test.func(*(self._pin(x, "") if x in self.table.optional else x for x in sides))

    def _product(self, expr: Expr) -> Expr:
        """The small factors of a large array are multiplied first, where the scale allows it."""
        if not expr.is_Mul:
            return self.flat(expr)
        factors = list(sp.Mul.make_args(sp.Mul(*map(self.flat, expr.args))))
        axes = axes_of(*factors)
        plain = [factor for factor in factors if not self.degrees(factor)]
        fixed = [factor for factor in plain if not axes_of(factor)]
        lower = [factor for factor in plain if axes_of(factor) and axes_of(factor) < axes]
        lower = [factor for factor in lower if axes_of(factor) <= axes_of(max(lower, key=_rank))]
        if lower and len(fixed + lower) > 1:
            fixed += lower
        elif not any(map(is_batch, axes)):
            if not axes or sum(bool(f.is_Pow and f.exp.is_negative) for f in fixed) < 2:
                return sp.Mul(*factors)
        small = sp.Mul(*fixed)
        if not signless(small)[1].is_Mul:
            return sp.Mul(*factors)
        rest = (factor for factor in factors if factor not in fixed)
        return sp.Mul(self.table.pinned(small, "factor"), *rest)

    def _solve(self, root: p.Solved) -> Value:
        (residual, slope), unknown = root.args
        self._refuse_indices(root)
        with self.holding(unknown) as parameter:
            equation = self.flat(residual), self.flat(slope)
        ends = bounds(unknown.domain)[:2]
        return self.table.add(ir.Solve, "root", (), parameter, *equation, *ends, degree=1)

    def _refuse_indices(self, root: Expr) -> None:
        if axes := self.axes(root):
            raise DerivationError(
                f"generated code cannot solve an equation for each member of '{min(axes).name}'"
            )

    def moments(self, column: Column, members: Range) -> Value | expansions.Centre:
        if ir.Moments not in self.intrinsics:
            return expansions.moments(self.table, column, members)
        hint = f"class{suffix(members)}" if members.conditions else "moments"
        parts = column, (self.table.members(members),)
        return self.table.add(ir.Moments, hint, (), *parts, kind=Kind.CENTRE, degree=1)

    def _centre(self, expr: Expr) -> Value | expansions.Centre:
        if not isinstance(expr, Quantity):
            return self.moments(expr.body, expr.range)
        self._refuse_indices(expr)
        column, size, width, level, side = self.prepare(expr.definition).args
        parts = self.flat(width), self.flat(level), int(side)
        hint = self.names.get(expr, (1, "threshold"))[1]
        if ir.Quantile not in self.intrinsics:
            return expansions.quantile(self.table, hint, column, size.range, *parts)
        members = self.table.members(size.range)
        return self.table.add(
            ir.Quantile, hint, (), column, members, *parts, kind=Kind.CENTRE, degree=1
        )

    def _gap(self, first: Expr, second: Expr) -> Expr:
        is_centre = is_column_mean(first) or isinstance(first, Quantity)
        sides = self._centre(first) if is_centre else self.flat(first), self._centre(second)
        if any(isinstance(side, expansions.Centre) for side in sides):
            return expansions.gap(self.table, *sides)
        return p.Gap(*sides)


def _field(centre: Value | expansions.Centre, name: str) -> Expr:
    return Field(centre, Str(name)) if isinstance(centre, Value) else getattr(centre, name)


def _mirrored(call: Expr) -> Expr:
    """An even function does not need the sign of its argument."""
    record = record_of(call)
    if record is not None and record.mirror is even and len(call.args) == 1:
        return call.func(signless(call.args[0])[1])
    return call


def _rank(expr: Expr) -> int:
    return len(axes_of(expr))
