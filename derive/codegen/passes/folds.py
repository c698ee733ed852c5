"""Chooses how to take a sum, a mean or a maximum: by reduction, contraction or scatter."""

import itertools
import math
from collections.abc import Callable, Iterator
from functools import lru_cache

import sympy as sp
from sympy import Expr, S

from derive.calculus.indexing import moved, unused
from derive.calculus.rewriting import rebuild
from derive.codegen import ir
from derive.codegen.ir import Condition, How, Kind, axes_of, is_batch
from derive.codegen.passes.formulas import is_column_mean
from derive.codegen.passes.matrices import Factors
from derive.codegen.passes.rows import Rows
from derive.codegen.passes.scaling import Degrees
from derive.codegen.passes.separation import Ordered
from derive.codegen.passes.table import signless
from derive.codegen.passes.tidy import gate_of, gated
from derive.core import nodes
from derive.core.expressions import is_power, leaves
from derive.core.graph import Graph
from derive.core.indices import Axis, Position, Range, Size
from derive.core.memo import memoised
from derive.core.nodes import symbol_of
from derive.core.symbols import Choice, Quantity, Vector, is_masked
from derive.core.variable import Var

# The lengths assumed in choosing an order of products.
_SAMPLES, _OTHERS = 10_000, 100


class Folds:
    """`reuse` counts the parts of a formula over pairs that have been made already."""

    def __init__(
        self,
        rows: Rows,
        factors: Factors,
        graph: Graph,
        degrees: Degrees,
        reuse: Callable[[Expr], int],
    ) -> None:
        self.rows, self.factors, self.graph = rows, factors, graph
        self.table, self.flat, self.axes = rows.table, rows.flat, rows.axes
        self.degrees, self.reuse = degrees, reuse

    @memoised
    def has_pairs(self, expr: Expr) -> bool:
        if isinstance(expr, Ordered):
            return False
        if len(self._batches(expr)) > 1:
            return True
        return not isinstance(expr, nodes.Read) and any(map(self.has_pairs, expr.args))

    def _batches(self, expr: Expr) -> list[Axis]:
        return [axis for axis in ir.in_order(self.axes(expr)) if is_batch(axis)]

    def with_totals(self, product: Expr) -> Expr:
        """The calculus writes a sum as a size times a mean."""
        powers = product.as_powers_dict()
        for mean, power in list(powers.items()):
            if type(mean) is nodes.Mean and not is_column_mean(mean) and power.is_Integer:
                if sp.sympify(powers.get(mean.size, 0)) * power > 0:
                    total = nodes.Total(*mean.args)
                    return self.with_totals(product * (total / (mean.size * mean)) ** power)
        return product

    def reduction(self, expr: nodes.Reduction, fold: Callable[[Expr, Range], Expr]) -> Expr:
        """Indices are made standard first, so that equal work is seen to be equal.

        `fold` then takes a body over a range.
        """
        free = self._batches(expr)
        if free and is_batch(expr.range.axis) and (picked := self._by_group(expr)) is not None:
            return picked
        if len(free) == 1 and free[0] is not free[0].base:
            return self._on_the_base(expr, free[0])
        members = expr.range
        if members.conditions and self.has_pairs(expr.body):
            members = self.table.subset(members).whole
        axis = unused(members.axis, self.axes(expr))
        body = moved(expr.body, {expr.range.axis: axis.position}, self.graph)
        if free == [base := axis.base]:
            swapped = moved(body, {axis: base.position, base: axis.position}, self.graph)
            gain = self.reuse(swapped) - self.reuse(body)
            if gain > 0 or (gain == 0 and self._is_transposed(body, axis)):
                return self.table.select(fold(swapped, members.on(base)), {axis: base})
        return fold(body, members.on(axis))

    def _by_group(self, expr: nodes.Reduction) -> Expr | None:
        """A sum that sees the other sample only through its choice is taken once for each group."""
        own = {x for x in expr.atoms(Choice, nodes.Read) if isinstance(symbol_of(x), Choice)}
        for choice in sp.ordered(x for x in own if self.axes(x) <= self.axes(expr)):
            among = symbol_of(choice).among
            if symbol_of(choice).ignore is not None:
                continue
            bound = {node.range.axis for node in expr.atoms(nodes.Reduction)}
            if is_batch(among) or among not in self.table.sized or bound & self.axes(choice):
                continue
            group = unused(among, self.axes(expr) | bound)
            general = _replaced(expr, choice, group.position)
            if not self._batches(general):
                position = self.table.pinned(self.flat(choice))
                return self.table.select(self.flat(general), {group: position})
        return None

    def _on_the_base(self, expr: Expr, twin: Axis) -> Expr:
        standard = self.flat(moved(expr, {twin: twin.base.position}, self.graph))
        return self.table.select(standard, {twin.base: twin})

    def _is_transposed(self, body: Expr, axis: Axis) -> bool:
        """Whether it sums down the columns of pairs that were first made row by row."""
        if isinstance(body, nodes.Reduction):
            return self._batches(body) == [axis] and self.has_pairs(body)
        if isinstance(body, nodes.Read):
            source = body.args[0]
            batches = self._batches(source)
            is_pairs = isinstance(source, Quantity) and len(batches) > 1
            return is_pairs and body.moves.get(batches[0]) == axis.position
        return any(self._is_transposed(arg, axis) for arg in body.args)

    def fold(self, how: How, body: Expr, members: Range) -> Expr:
        axis = members.axis
        if axis not in self.axes(body):
            return self.flat(body) * (self.table.count(members) if how is How.SUM else 1)
        if how is not How.MAX and self.axes(body) != {axis}:
            outside, inside = self._split(body, axis)
            if (total := self._linear(inside, members, how)) is not None:
                return self.flat(outside) * total
            if self.axes(outside):
                return self.flat(outside) * self.fold(how, inside, members)
        sign, body = (1, body) if how is How.MAX or is_batch(axis) else signless(body)
        formula = self.flat(body)
        parts = axis, self.table.members_on(members), how, formula
        axes = axes_of(formula) - {axis}
        return sign * self.table.add(ir.Reduce, "", axes, *parts, degree=self.degrees(body))

    def _split(self, product: Expr, axis: Axis) -> tuple[Expr, Expr]:
        """The factors without this index, and those with it."""
        inside, outside = sp.sift(
            sp.Mul.make_args(product), lambda factor: axis in self.axes(factor), binary=True
        )
        return sp.Mul(*outside), sp.Mul(*inside)

    def _linear(self, body: Expr, members: Range, how: How) -> Expr | None:
        """A sum that need not make its terms. None if they must be made anyway."""
        factors = sp.Mul.make_args(body)
        for factor in factors:
            if (opened := self._opened_gate(factor)) != factor:
                return self.fold(how, _without(body, factor) * opened, members)
        for factor in factors:
            if isinstance(factor, nodes.Delta):
                if (picked := self._at_delta(factor, _without(body, factor), members)) is not None:
                    return picked / (self.table.count(members) if how is How.MEAN else 1)
        for factor in factors:
            if factor.is_Add and self.axes(factor) == self.axes(body) and self._is_outer(factor):
                rest = _without(body, factor)
                return sp.Add(*(self.fold(how, rest * term, members) for term in factor.args))
        for factor in factors:
            if (
                better := self._reordered(factor, _without(body, factor), members, how)
            ) is not None:
                return self.flat(better)
        for factor in factors if not members.conditions else ():
            if (
                solved := self.factors.solution(factor, _without(body, factor), members.axis)
            ) is not None:
                return solved / (self.table.count(members) if how is How.MEAN else 1)
        return self._contraction(factors, members, how)

    def _opened_gate(self, factor: Expr) -> Expr:
        """Factors with indices that a gate's condition lacks leave it, if they must be finite."""
        if (gate := gate_of(factor)) is None:
            return factor
        value, test = gate
        wide = [x for x in sp.Mul.make_args(value) if self.axes(x) - self.axes(test)]
        wide = list(filter(is_finite, wide))
        groups = sp.sift(sp.Mul.make_args(value), self.axes)
        is_outer = len(groups) > 1 and self.axes(value) not in groups
        if not wide and is_outer and all(isinstance(x, Position | Size) for x in test.free_symbols):
            # The positions that are left out are 0 in each factor, and those can be contracted.
            return sp.Mul(*(gated(sp.Mul(*group), test) for group in groups.values()))
        return sp.Mul(*wide) * gated(_without(value, *wide), test) if wide else factor

    def _at_delta(self, delta: nodes.Delta, rest: Expr, members: Range) -> Expr | None:
        axis = members.axis
        if any(isinstance(other.base, ir.Subset) for other in self.axes(delta)):
            return None
        for own, other in itertools.permutations(delta.args):
            if own == axis.position and axis not in self.axes(other):
                picked = moved(rest, {axis: other}, self.graph)
                return self.flat(nodes.membership(members, other) * picked)
        for own, other in itertools.permutations(delta.args):
            if not isinstance(other, Position) or other.axis in self.axes(rest):
                continue
            if is_batch(axis) and self.axes(own) == {axis} and self._batches(rest) in ([], [axis]):
                formula, position = self.flat(rest), self.table.pinned(self.flat(own))
                axes = axes_of(formula) - {axis} | {other.axis}
                parts = axis, self.table.members_on(members), formula, position, other.axis
                return self.table.add(ir.Scatter, "", axes, *parts)
        return None

    def _is_outer(self, total: Expr) -> bool:
        """Whether a sum is made of smaller arrays. Plain differences stay, or they would cancel."""
        if all(isinstance(symbol_of(term.as_coeff_Mul()[1]), Var) for term in total.args):
            return False
        return all(self.axes(leaf) < self.axes(total) for leaf in leaves(total))

    def _reordered(self, inner: Expr, rest: Expr, members: Range, how: How) -> Expr | None:
        """(A B) v as A (B v), if that is much cheaper."""
        if not (isinstance(inner, nodes.Reduction) and nodes.is_linear(inner)):
            return None
        spare = unused(inner.range.axis, {*self.axes(rest), *self.axes(inner), members.axis})
        body = moved(inner.body, {inner.range.axis: spare.position}, self.graph)
        outside, inside = self._split(body, members.axis)
        first = self.axes(rest * inside)
        second = first - {members.axis} | self.axes(outside)
        before = _cost(self.axes(body)) + _cost(self.axes(rest * inner))
        if 4 * (_cost(first) + _cost(second)) > before:
            return None
        head = nodes.Mean if how is How.MEAN else nodes.Total
        return inner.func(
            outside * head(rest * inside, members.marker), inner.range.on(spare).marker
        )

    def _contraction(self, factors: tuple[Expr, ...], members: Range, how: How) -> Expr | None:
        groups = [sp.Mul(*group) for group in sp.sift(factors, self.axes).values()]
        splits = [
            (left, right)
            for left, right in _halvings(groups)
            if self.axes(left) != self.axes(right)
        ]
        if not splits:
            return None
        best = min(splits, key=lambda split: sum(_cost(self.axes(side)) for side in split))
        small, large = sorted(best, key=lambda side: _cost(self.axes(side)))
        axis, table = members.axis, self.table
        base = axis.base
        divisor = base.members.size if isinstance(base, ir.Subset) else members.size
        divisor = divisor if how is How.MEAN else S.One
        # Over samples the smallest factor is divided first, so that a mean in range is never lost.
        before, after = (divisor, S.One) if is_batch(axis) else (S.One, divisor)
        if min(_cost(self.axes(x)) for x in sp.Mul.make_args(large)) < _cost(self.axes(small)):
            left, right = self.flat(large / before), self.flat(small)
        else:
            left, right = self.flat(large), self.flat(small) / self.flat(before)
        axes = axes_of(left, right) - {axis}
        total = table.add(ir.Contract, "", axes, axis, table.members_on(members), left, right)
        if isinstance(left, Vector) and isinstance(right, Vector):
            name = f"{left.name} @ {right.name}"
            total = table.add(ir.Require, "signal", axes, total, Condition.FINITE, name)
        return total / self.flat(after)

    def ordered(self, expr: Ordered) -> Expr:
        """Everything that is read at the summed index is made on its base, and sorted."""
        (free,) = self._batches(expr)
        if free is not free.base:
            return self._on_the_base(expr, free)
        axis, table = expr.range.axis, self.table

        def on_base(part: Expr | None) -> Expr | None:
            if part is None:
                return None
            return self.flat(moved(part, {axis: axis.base.position}, self.graph))

        keys, bounds = table.pinned(on_base(expr.keys)), table.pinned(self.flat(expr.bounds))
        ranking = table.add(ir.Sort, "ranking", (), keys, bounds, expr.ties, kind=Kind.RANKING)
        parts = on_base(expr.values), on_base(expr.logs)
        read, power = [x for x in parts if x is not None], None
        if expr.power is not None:
            outer, inner, exponent = expr.power
            power = ir.Power(self.flat(outer), on_base(inner), int(exponent))
            read += power[:2]
        axes = axes_of(*read) - {axis.base} | {free}
        return table.add(ir.Running, "", axes, axis.base, ranking, *parts, power)


def _replaced(expr: Expr, choice: Expr, position: Expr) -> Expr:
    """A choice that is read at another sample is another choice, and stays."""
    if expr == choice:
        return position
    if isinstance(expr, nodes.Read):
        moves = {axis: _replaced(to, choice, position) for axis, to in expr.moves.items()}
        return nodes.Read.of(expr.args[0], moves)
    return rebuild(expr, lambda arg: _replaced(arg, choice, position))


def _without(product: Expr, *factors: Expr) -> Expr:
    """Dividing would not do: SymPy moves a power into the branches of a Piecewise."""
    return sp.Mul(*(x for x in sp.Mul.make_args(product) if x not in factors))


def _cost(axes: frozenset[Axis]) -> int:
    return math.prod(_SAMPLES if is_batch(axis) else _OTHERS for axis in axes)


@lru_cache(maxsize=4096)
def is_finite(expr: Expr, or_masked: bool = False) -> bool:
    """Whether it is a polynomial in arguments and their sums. With `or_masked`, -inf will do."""
    if isinstance(expr, Quantity):
        return is_finite(expr.definition, or_masked)
    if nodes.is_linear(expr) and expr.linear_in == (0,):
        return is_finite(expr.args[0], or_masked)
    if expr.is_Pow:
        return is_power(expr) and is_finite(expr.base)
    if expr.is_Mul and or_masked:  # as by a temperature
        scales = [x for x in expr.args if x.is_positive and x.as_base_exp()[0].is_Atom]
        if len(scales) == len(expr.args) - 1:
            return is_finite(_without(expr, *scales), or_masked)
    if expr.is_Add or expr.is_Mul:
        return all(is_finite(part, or_masked and expr.is_Add) for part in expr.args)
    return (expr.is_Atom and (or_masked or not is_masked(expr))) or isinstance(expr, nodes.Delta)


def _halvings(factors: list[Expr]) -> Iterator[tuple[Expr, Expr]]:
    for count in range(1, len(factors) // 2 + 1):
        for chosen in itertools.combinations(factors, count):
            yield sp.Mul(*chosen), sp.Mul(*(x for x in factors if x not in chosen))
