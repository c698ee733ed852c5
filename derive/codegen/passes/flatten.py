"""Turns formulas into operations: one for each reduction, selection, guard and part.

`RULES` says how each kind of node becomes code. The passes before it rewrite the nodes that they
know, and leave the others as they are.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import sympy as sp
from sympy import Expr, S
from sympy.core.relational import Relational
from sympy.core.symbol import Str

from derive.calculus.indexing import moved
from derive.calculus.rewriting import rebuild
from derive.codegen import ir
from derive.codegen.ir import Condition, Field, How, Kind, Value, axes_of, is_batch
from derive.codegen.passes import expansions
from derive.codegen.passes import primitives as p
from derive.codegen.passes.along import Along
from derive.codegen.passes.checks import limits
from derive.codegen.passes.folds import Folds
from derive.codegen.passes.formulas import Formulas, is_column_mean
from derive.codegen.passes.matrices import Factors
from derive.codegen.passes.quadrature.calls import Integrals
from derive.codegen.passes.quadrature.nodes import Height, Integrated
from derive.codegen.passes.rows import Rows
from derive.codegen.passes.running import RunningTotal
from derive.codegen.passes.scaling import Degrees
from derive.codegen.passes.separation import Ordered
from derive.codegen.passes.table import OperationTable, signless, suffix
from derive.core import chance, nodes
from derive.core.errors import DerivationError
from derive.core.indices import Axis, Position, Range, Size
from derive.core.matrices import OfMatrix
from derive.core.rules import RuleTable
from derive.core.summation import Summation
from derive.core.symbols import Column, Index, Labels, Quantity, bounds
from derive.core.variable import Var
from derive.functions import RECORDS, record_of
from derive.functions.record import even

RULES: RuleTable[Expr] = RuleTable("the code generator")
RULES.refuse(
    *(nodes.At, nodes.Slope, nodes.Argmax, nodes.Root, nodes.Product, nodes.LogSum),
    *(sp.Integral, sp.Limit, Summation, chance.Expectation, chance.Statistic),
    because="there is no code for a {} that was not worked out",
)


class Flattener:
    """The operations of one function. `prepare` gives a formula its final numerical form."""

    def __init__(
        self,
        table: OperationTable,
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
        self._integrals = Integrals(table, self.flat, prepare, self.graph)
        self._folds = Folds(self._rows, self.factors, self.graph, degrees, self._reuse)
        self._along = Along(table, self.flat, self.graph)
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
            source, moves = nodes.symbol_of(part), nodes.moves_of(part)
            if isinstance(source, Quantity):
                pending.append(moved(self.prepare(source.definition), moves, self.graph))
            elif source is part:
                pending += part.args
        return sum(self._key(part) in self._flat for part in seen)

    def _value(self, expr: Expr) -> Expr:
        formula = RULES(self, expr)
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

    @RULES.rule(sp.Basic, nodes.Delta, nodes.Iverson)
    def _entry_by_entry(self, expr: Expr) -> Expr:
        return _mirrored(rebuild(expr, self.flat))

    @RULES.rule(nodes.Stopped)
    def _value_behind_a_stop(self, expr: Expr) -> Expr:
        return self.flat(expr.args[0])

    @RULES.rule(nodes.Unmasked)
    def _test_of_a_mask(self, expr: Expr) -> Expr:
        return ir.Above(self.flat(expr.args[0]), -sp.oo)

    @RULES.rule(sp.Add)
    def _sum_without_its_content(self, expr: Expr) -> Expr:
        if (content := expr.primitive()[0]) != 1:
            if content.is_Integer or len({abs(x.as_coeff_Mul()[0]) for x in expr.args}) == 1:
                return content * self.flat(expr / content)
        return rebuild(expr, self.flat)

    @RULES.rule(sp.Mul)
    def _small_factors_first(self, expr: Expr) -> Expr:
        overwritten = self._rows.overwritten(expr)
        return self._product(self._folds.with_totals(expr)) if overwritten is None else overwritten

    @RULES.rule(sp.Pow)
    def _power_of_one_root(self, expr: Expr) -> Expr:
        if expr.exp.is_Rational and expr.exp.q == 2 and expr.exp != S.Half and self.axes(expr):
            return self.flat(sp.Pow(expr.base, S.Half, evaluate=False)) ** expr.exp.p
        return rebuild(expr, self.flat)

    @RULES.rule(sp.Piecewise)
    def _choice_of_formulas(self, expr: Expr) -> Expr:
        found = (way(expr) for way in (self._rows.overwritten, self._along.shift))
        value = next((value for value in found if value is not None), None)
        return rebuild(expr, self.flat) if value is None else value

    @RULES.rule(nodes.Cases)
    def _formula_for_each_class(self, expr: Expr) -> Expr:
        branches = (self._branch(expr.args[0], y, expr.args[k]) for y, k in ((1, 1), (-1, 2)))
        return nodes.Cases(self.flat(expr.args[0]), *branches)

    @RULES.rule(nodes.Mean)
    def _mean(self, expr: nodes.Mean) -> Expr:
        if is_column_mean(expr):
            return _field(self._centre(expr), "mean")
        return self._folds.reduction(expr, partial(self._folds.fold, How.MEAN))

    @RULES.rule(nodes.Total)
    def _total(self, expr: nodes.Total) -> Expr:
        return self._folds.reduction(expr, partial(self._folds.fold, How.SUM))

    @RULES.rule(nodes.Largest, p.Peak)
    def _largest(self, expr: nodes.Reduction) -> Expr:
        return self._folds.reduction(expr, partial(self._folds.fold, How.MAX))

    @RULES.rule(p.TotalOfOthers)
    def _total_without_the_largest(self, expr: p.TotalOfOthers) -> Expr:
        return self._folds.reduction(expr, self._rows.others)

    @RULES.rule(Ordered)
    def _fold_along_an_order(self, expr: Ordered) -> Expr:
        return self._folds.ordered(expr)

    @RULES.rule(RunningTotal)
    def _running_total(self, expr: RunningTotal) -> Expr:
        return self._along.running(expr)

    @RULES.rule(Height, Integrated)
    def _by_quadrature(self, expr: Height | Integrated) -> Expr:
        return self._integrals(expr)

    @RULES.rule(p.Std)
    def _standard_deviation(self, expr: p.Std) -> Expr:
        return _field(self._centre(expr), "std")

    @RULES.rule(OfMatrix)
    def _from_a_factorisation(self, expr: OfMatrix) -> Expr:
        return self.factors.value(expr)

    @RULES.rule(nodes.Unfloored)
    def _slope_of_a_floor(self, expr: Expr) -> Expr:
        origin = nodes.symbol_of(expr.args[0])
        name = f"{self.formulas.origin[origin].name}_free"
        return self.table.pinned(ir.Above(self.flat(expr.args[0]), origin.floor), name)

    @RULES.rule(p.Nonzero)
    def _guarded_divisor(self, expr: Expr) -> Expr:
        divisor, column = expr.args
        name = self.names.get(divisor, (1, "divisor"))[1]
        return self._require(divisor, name, Condition.NONZERO, column.name, ())

    @RULES.rule(p.Scaled)
    def _density_with_its_divisors(self, expr: Expr) -> Expr:
        scaled = p.Scaled(rebuild(expr.args[0], self.flat), *map(self.flat, expr.args[1:]))
        return self.table.pinned(scaled, RECORDS[type(expr.args[0])].hint, self.degrees(expr))

    @RULES.rule(p.Intermediate)
    def _step(self, step: p.Intermediate) -> Expr:
        note = step.args[1].name if step.args[1:] else ""
        return self._noted(self.flat(step.args[0]), "", note, step)

    @RULES.rule(p.Patch)
    def _patch(self, patch: p.Patch) -> Expr:
        plain, test, function, *arguments = patch.args
        parts = self.flat(plain), self.flat(test), function
        formula = p.Patch(*parts, *(self._pin(self.flat(x), "") for x in arguments))
        return self._noted(formula, "careful", function.note, patch)

    def _noted(self, formula: Expr, hint: str, note: str, source: Expr) -> Expr:
        """A value of its own, under the comment that names its form."""
        value = self.table.pinned(formula, hint, self.degrees(source))
        if note and isinstance(value, Value):
            value.note = note
        return value

    @RULES.rule(Var)
    def _input(self, var: Var) -> Expr:
        return self._held.get(var, var)

    @RULES.rule(Quantity)
    def _name(self, name: Quantity) -> Expr:
        return self._held[name] if name in self._held else self._temporary(name, {})

    @RULES.rule(Size)
    def _count(self, size: Size) -> Expr:
        return self.table.count(size.range)

    @RULES.rule(Position)
    def _position(self, position: Position) -> Expr:
        return self.table.position(position.axis)

    @RULES.rule(Index)
    def _grid_point(self, index: Index) -> Expr:
        if index in self._held:
            return self._held[index]
        return self.table.add(ir.Enumerate, index.name, index.axes, 1)

    @RULES.rule(nodes.Read)
    def _read(self, expr: nodes.Read) -> Expr:
        source, moves = expr.args[0], expr.moves
        is_pairs = sum(map(is_batch, self.axes(source))) > 1
        if source in self.formulas.tables and len(left := self.axes(expr)) == 1:
            first, second = ir.in_order(source.axes)
            if all(isinstance(to, Position) for to in moves.values()):
                diagonal = self.table.select(self.flat(source), {second: first})
                return self.table.select(diagonal, {first: min(left)})
        if isinstance(source, Quantity) and is_pairs and any(map(is_batch, moves)):
            return self._temporary(source, moves)  # it is never held whole, so it is made again
        return self._along.read(self.flat(source), moves)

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

    @RULES.rule(Relational)
    def _relation(self, test: Any) -> Expr:
        """A test of a delta is one of its two positions."""
        for delta in (side for side in test.args if isinstance(side, nodes.Delta)):
            met, apart = (test.xreplace({delta: value}) for value in (S.One, S.Zero))
            if {met, apart} == {sp.true, sp.false}:
                return (sp.Eq if met else sp.Ne)(*map(self.flat, delta.args))
        sides = map(self._decisive, test.args)
        return test.func(*(self._pin(x, "") if x in self.table.optional else x for x in sides))

    @RULES.rule(sp.sign, sp.Heaviside)
    def _step_function(self, call: Expr) -> Expr:
        return rebuild(call, self._decisive)

    def _decisive(self, expr: Expr) -> Expr:
        """An integral that was not found is NaN, which a test would hide."""
        if not any(isinstance(name.definition, Height) for name in self.graph.names(expr)):
            return self.flat(expr)
        return self._require(expr, "tested", Condition.FINITE, "an integral that is tested", ())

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

    @RULES.rule(p.Solved)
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

    @RULES.rule(p.Gap)
    def _gap(self, expr: p.Gap) -> Expr:
        first, second = expr.args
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
