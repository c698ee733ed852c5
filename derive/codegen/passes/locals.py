"""Splits formulas into local variables: one for each reduction, name and repeated part."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from fractions import Fraction
from typing import Any

import sympy as sp
from sympy import Expr
from sympy.core.symbol import Str

from derive.calculus.rewriting import rebuild
from derive.codegen.ir import Attribute, Local, call
from derive.codegen.passes import primitives as p
from derive.codegen.passes.checks import limits
from derive.codegen.passes.formulas import Formulas, is_column_mean
from derive.codegen.passes.scaling import Degrees
from derive.core import nodes
from derive.core.errors import DerivationError
from derive.core.indices import FEATURES, FEATURES_T, Axis, Range, Size
from derive.core.symbols import Column, Quantity, Vector
from derive.core.variable import Var
from derive.functions import Phi, Phi_inv, phi, sigmoid

_HINTS = {
    phi: "density",
    Phi: "cdf",
    Phi_inv: "quantile",
    sigmoid: "probability",
    p.Scaled: "density",
    p.Hazard: "hazard",
    p.LogPhi: "log_cdf",
    p.LogSigmoid: "log_probability",
    p.Bell: "slope",
    p.LogBell: "log_slope",
    p.Gap: "gap",
    p.Hypot: "spread",
    p.PhiBetween: "mass",
    p.Peak: "peak",
    sp.exp: "weight",
    sp.log: "logarithm",
    nodes.Mean: "mean",
    nodes.Dot: "signal",
}


def signless(expr: Expr) -> tuple[int, Expr]:
    return (-1, -expr) if expr.is_Mul and expr.args[0] == -1 else (1, expr)


class Locals:
    """The locals of one function. `prepare` gives a formula its final numerical form."""

    def __init__(
        self,
        formulas: Formulas,
        prepare: Callable[[Expr], Expr],
        degrees: Degrees,
        names: Mapping[Expr, tuple[int, str]],
        arrays: Mapping[Axis, Var],
    ) -> None:
        self.formulas, self.prepare, self.degrees = formulas, prepare, degrees
        self.names, self.arrays = names, arrays  # arrays: an argument on each batch's axis
        self._made: dict[Any, Local] = {}
        self._flat: dict[Expr, Expr] = {}
        self._uses: Counter[Expr] = Counter()
        self._hints: dict[Expr, str] = {}

    def count_uses(self, exprs: Iterable[Expr]) -> None:
        for expr in exprs:
            part = signless(expr)[1]
            part = (
                part.base if part.is_Pow and (part.exp.is_negative or part.exp.is_Integer) else part
            )
            self._uses[part] += 1
            if self._uses[part] == 1:
                if (
                    type(part) in (*_HINTS, sp.tanh)
                    and part.is_Function
                    and type(part) is not p.Gap
                ):
                    inner = signless(part.args[0])[1]
                    if not isinstance(part, sp.exp | sp.log):
                        self._hints.setdefault(
                            inner, "margin" if inner.has(Column, Vector) else "z"
                        )
                behind = isinstance(part, Quantity)
                self.count_uses([self.prepare(part.definition)] if behind else part.args)

    def new(
        self, formula: Expr, hint: str, axes: Iterable[Axis] | None = None, **how: Any
    ) -> Local:
        axes = axes_of(formula) if axes is None else frozenset(axes)
        key = (formula, axes, *how.items())
        if key not in self._made:
            local = self._made[key] = Local(f"v{len(self._made):04}")
            local.formula, local.hint = formula, hint
            local.axes = axes
            vars(local).update(how)
        return self._made[key]

    def members(self, batch: Range) -> Local:
        conditions = [(y.name, y, value) for y, value in batch.conditions]
        if not conditions:
            return self.new(call("_everyone", self.arrays[batch.axis]), "batch", ())
        hint = "_".join("positives" if value > 0 else "negatives" for *_, value in conditions)
        return self.new(call("_members", *conditions), hint, ())

    def moments(self, column: Column, batch: Range) -> Local:
        formula = call("_moments", column.name, column, self.members(batch))
        hint = f"class{suffix(batch)}" if batch.conditions else "moments"
        if column != self.arrays[batch.axis] and type(self.arrays[batch.axis]) is Column:
            hint = f"{column.name}_{hint}"
        return self.new(formula, hint, (), degree=Fraction(1))

    def each(self, body: Expr, batch: Range, hint: str, like: Var | None = None) -> Local:
        members = self.members(batch.whole)
        axes = axes_of(body) - {batch.axis}
        return self.new(body, hint, axes, sweep="each", members=members, like=like)

    def flat(self, expr: Expr) -> Expr:
        """`expr`, a prepared formula, in terms of locals."""
        if expr not in self._flat:
            sign, part = signless(expr)
            self._flat[expr] = -self.flat(part) if sign < 0 else self._name(part)
        return self._flat[expr]

    def _name(self, expr: Expr) -> Expr:
        sign, name = self.names.get(expr, (1, None))
        kind = type(expr.definition if isinstance(expr, Quantity) else expr)
        hint = name or self._hints.get(expr) or _HINTS.get(kind, "term")
        value = self._flatten(expr, hint if sign > 0 else "term")
        if isinstance(value, Local) or not value.args or not isinstance(expr, Expr):
            return value
        cheap = (
            expr.is_number or (expr.is_Pow and expr.base.is_Atom) or isinstance(value, Attribute)
        )
        if isinstance(value, Attribute) and value.args[1].name == "value":
            return value
        if name or isinstance(expr, Quantity) or (self._uses[expr] > 1 and not cheap):
            return sign * self.new(sign * value, hint, degree=self.degrees(expr))
        return value

    def _flatten(self, expr: Expr, hint: str) -> Expr:
        if isinstance(expr, Quantity):
            return self._temporary(expr, hint)
        if isinstance(expr, Size):
            if expr.range.points is not None:
                return expr.range.points
            size = Attribute(self.members(expr.range), Str("size"))
            return self.new(size, f"n{suffix(expr.range)}")
        if isinstance(expr, p.Gap):
            first, second = expr.args
            if type(first) is Column:
                return call("_deviation", first, self._centre(second))
            return call("_gap", self._centre(first), self._centre(second))
        if is_column_mean(expr) or isinstance(expr, p.Std):
            field = "std" if isinstance(expr, p.Std) else "mean"
            return Attribute(self.moments(expr.body, expr.range), Str(field))
        if isinstance(expr, nodes.Reduction):
            return self._reduction(expr, hint)
        if isinstance(expr, p.Solved):
            formula, unknown = rebuild(expr.args[0], self.flat), expr.args[1]
            return self.new(formula, hint, parameter=unknown, degree=Fraction(1))
        if isinstance(expr, nodes.Unfloored):
            floored = expr.args[0]
            above = call("_above", self.flat(floored), floored.floor)
            return self.new(above, f"{self.formulas.origin[floored].name}_free")
        if isinstance(expr, p.Nonzero):
            guarded = call("_nonzero", self.flat(expr.args[0]), expr.args[1].name)
            return self.new(
                guarded, self.names.get(expr.args[0], (1, "divisor"))[1], degree=self.degrees(expr)
            )
        if isinstance(expr, nodes.Cases):
            branches = zip(
                map(self.flat, expr.args[1:]), ("if_positive", "if_negative"), strict=True
            )
            named = (value if value.is_Atom else self.new(value, name) for value, name in branches)
            return nodes.Cases(expr.args[0], *named)
        return self._vector(expr, hint)

    def _temporary(self, temporary: Quantity, hint: str) -> Expr:
        definition = self.prepare(temporary.definition)
        if isinstance(definition, p.SmoothQuantile):
            return Attribute(self._centre(temporary), Str("value"))
        if isinstance(definition, p.Solved):
            return self._flatten(definition, hint)
        alone = self._uses[signless(definition)[1]] <= 1 and definition not in self.names
        value = self._flatten(definition, hint) if alone else self.flat(definition)
        if (origin := self.formulas.origin.get(temporary)) is None:
            return value
        if origin.floor is not None:
            return call("_floored", origin.name, value, origin.floor, origin.floor.name)
        return call("_within", origin.name, value, **limits(origin))

    def _centre(self, expr: Expr) -> Local:
        if is_column_mean(expr):
            return self.moments(expr.body, expr.range)
        column, size, width, level, side = self.prepare(expr.definition).args
        rest = self.members(size.range), self.flat(width), self.flat(level), side
        hint = self.names.get(expr, (1, "threshold"))[1]
        formula = call("_smooth_quantile", column, *rest)
        return self.new(formula, hint, axes_of(formula) - column.axes, degree=Fraction(1))

    def _reduction(self, expr: nodes.Reduction, hint: str) -> Expr:
        batch, degree = expr.range, self.degrees(expr)
        if FEATURES in (axes := self.formulas.graph.axes(expr)) or FEATURES_T in axes:
            return sp.Add(*(self._row_sum(term, batch, hint) for term in _terms(expr.body)))
        body = self.flat(expr.body)
        axes = axes_of(body) - {batch.axis}
        kind = "max" if isinstance(expr, p.Peak) else "mean"
        if batch.points is not None:
            sign, body = signless(body) if kind == "mean" else (1, body)
            return sign * self.new(call(f"_grid_{kind}", body), hint, axes, degree=degree)
        if hint in ("mean", "peak"):
            hint += suffix(batch)
        return self.new(body, hint, axes, sweep=kind, members=self.members(batch), degree=degree)

    def _row_sum(self, term: Expr, batch: Range, hint: str) -> Expr:
        """A mean of weighted rows or of their outer products, as one matrix product."""
        axes = self.formulas.graph.axes
        rows: list[Expr] = []
        outside: list[Expr] = []
        weight = [nodes.membership(batch) / batch.size]
        for factor in sp.Mul.make_args(term):
            if axes(factor).isdisjoint({FEATURES, FEATURES_T}):
                weight.append(factor)
            else:
                (rows if batch.axis in axes(factor) else outside).append(factor)
        matrices = [row.args[0] if isinstance(row, nodes.Transposed) else row for row in rows]
        if not all(isinstance(matrix, Vector) for matrix in matrices):
            raise DerivationError("generated code can only take means that are linear in a row")
        if rows:
            weights = self.each(self.flat(sp.Mul(*weight)), batch, "weights")
            ordered = sorted(zip(rows, matrices, strict=True), key=lambda pair: pair[0] != pair[1])
            formula = call("_row_sum", weights, *(matrix for _, matrix in ordered))
            total = self.new(formula, hint, axes(sp.Tuple(*rows)) - {batch.axis})
        else:
            total = self.flat(nodes.Mean(sp.Mul(*weight[1:]), batch.size))
        return _aligned(sp.Mul, [total, *map(self.flat, outside)])

    def _hoisted(self, factors: list[Expr]) -> list[Expr]:
        """Several divisions of an array become one multiplication, where the scale allows it."""
        fixed = [f for f in factors if not axes_of(f) and not self.degrees(f)]
        divisions = sum(bool(f.is_Pow and f.exp.is_negative) for f in fixed)
        if divisions < 2 or not axes_of(sp.Tuple(*factors)):
            return factors
        return [self.new(sp.Mul(*fixed), "factor"), *(f for f in factors if f not in fixed)]

    def _vector(self, expr: Expr, hint: str) -> Expr:
        if isinstance(expr, nodes.Dot):
            axes = axes_of(expr) - {FEATURES}
            if all(side.range for side in expr.args):
                raise DerivationError("generated code cannot take the product of two rows")
            vector, other = sorted(expr.args, key=lambda side: side.range is not None)
            if not other.range:
                return self.new(call("_dot", vector, other), hint, ())
            product = call("_row_dots", f"{other.name} @ {vector.name}", other, vector)
            return self.new(product, hint, axes, stored=True)
        if isinstance(expr, Vector) and not expr.range:
            return call("_entries", expr)
        if isinstance(expr, nodes.Identity):
            return self.new(call("_identity", expr.args[0]), "identity", (FEATURES, FEATURES_T))
        if isinstance(expr, nodes.Transposed):
            return self.new(call("_entries", expr.args[0]), "across", (FEATURES_T,))
        if expr.is_Mul:
            return _aligned(sp.Mul, self._hoisted([self.flat(arg) for arg in expr.args]))
        if expr.is_Add:
            return _aligned(sp.Add, [self.flat(arg) for arg in expr.args])
        if isinstance(expr, p.Scaled):
            (z,), divisors = expr.args[0].args, map(self.flat, expr.args[1:])
            name = "_phi" if isinstance(expr.args[0], phi) else "_hazard"
            scaled = call(name, self.flat(z), *(1 / divisor for divisor in divisors))
            return self.new(scaled, hint, degree=self.degrees(expr))
        return rebuild(expr, self.flat)


def _terms(body: Expr) -> tuple[Expr, ...]:
    """`body` with its vector-valued sums multiplied out."""
    sums = {add: sp.Dummy() for add in body.atoms(sp.Add) if not add.has(Vector)}
    sums |= {node: sp.Dummy() for node in body.atoms(sp.Function, nodes.Reduction)}
    expanded = sp.expand(body.xreplace(sums), power_base=False)
    return sp.Add.make_args(expanded.xreplace({dummy: part for part, dummy in sums.items()}))


def _aligned(combine: Callable[..., Expr], parts: list[Expr]) -> Expr:
    """Beside a matrix, a vector must stand upright to broadcast along the rows."""
    if any(FEATURES_T in axes_of(part) for part in parts):
        parts = [call("_upright", x) if axes_of(x) == {FEATURES} else x for x in parts]
    return combine(*parts)


def axes_of(expr: Expr) -> frozenset[Axis]:
    return frozenset[Axis]().union(*(var.axes for var in expr.atoms(Var)))


def suffix(batch: Range) -> str:
    return "".join(str(int(value > 0)) for _, value in batch.conditions)
