"""Translates expressions into the algebra of atoms, applying the identities of each function."""

import itertools
from collections.abc import Collection, Iterator, Mapping
from fractions import Fraction
from typing import Any

import sympy as sp
from sympy import Expr

from derive.core import nodes
from derive.core.conditions import kept, terms_of
from derive.core.graph import Graph
from derive.core.indices import Axis, Position, Range, Size
from derive.core.summation import MOST_TERMS, Summation
from derive.core.symbols import Labels, Quantity, bounds
from derive.core.variable import Var
from derive.functions import record_of
from derive.verify.algebra import (
    ONE,
    AtomAlgebra,
    Poly,
    add,
    as_number,
    multiply,
    number,
    scale,
    single,
    subtract,
)
from derive.verify.conditions import POSITIVE, ZERO, CaseAnalysis
from derive.verify.identities import Identities
from derive.verify.linearity import linear
from derive.verify.rules import RULES, Unknown
from derive.verify.sums import Cell, Slot, Sums
from derive.verify.whole import least

Scope = Mapping[Var, Poly]  # where each index stands, and the values of bound variables

_WHOLE = "whole"
_LEFT_OUT = Var("left_out")


class Canonical:
    """One proof's atoms. `labels` split every batch into cells; `opaque` names are variables.

    A name in `whole` is one atom, which it shares with any other that has an equal formula.
    """

    def __init__(
        self,
        graph: Graph,
        symbols: Collection[Var],
        opaque: Collection[Var],
        ties: bool = True,
        whole: Collection[Var] = (),
    ) -> None:
        self.algebra = AtomAlgebra()
        self.sums = Sums(self.algebra, lambda slot: self._count(slot.axis, slot.cell), self._again)
        self.conditions = CaseAnalysis(self.sums, ties)
        self.identities = Identities(self.algebra, self)
        self.graph, self._variables, self._whole = graph, opaque, whole
        self.labels = sorted((y for y in symbols if isinstance(y, Labels)), key=lambda y: y.name)
        self.occupied = {frozenset(n.range.conditions) for n in symbols if isinstance(n, Size)}
        self.zeros: list[Poly] = []  # each root's equation, at that root
        self._memo: dict[Any, Poly] = {}

    def __call__(self, expr: Expr, scope: Scope) -> Poly:
        if expr in scope:
            return scope[expr]
        reach = self.graph.reach(expr) | {axis.position for axis in self.graph.axes(expr)}
        key = (expr, *((var, *value.items()) for var, value in scope.items() if var in reach))
        if key not in self._memo:
            self._memo[key] = RULES(self, expr, scope)
        return self._memo[key]

    def operation(self, expr: Expr, scope: Scope) -> Poly:
        algebra = self.algebra
        if expr.is_Rational:
            return number(Fraction(expr.p, expr.q))
        if expr == sp.E:
            return algebra.exp(ONE)
        if expr.is_NumberSymbol:
            return single(algebra.atom(expr, positive=expr.is_positive))
        if (record := record_of(expr)) and record.expansion:
            return self(record.expansion(*expr.args), scope)
        args = [self(arg, scope) for arg in expr.args]
        if expr.is_Add:
            return add(*args)
        if expr.is_Mul:
            return multiply(*args)
        if expr.is_Pow:
            return self._power(expr, *args)
        return self._function(type(expr), args)

    def symbol(self, var: Var, scope: Scope) -> Poly:
        if isinstance(var, Position):
            raise Unknown(var)
        if isinstance(var, Size):
            return self._size(var.range, scope)
        if isinstance(var, Quantity) and var not in self._variables:
            poly = self(self.graph.formula(var), scope)
            if var in self._whole:
                poly = self._as_one(poly)
            # What is assumed of a name holds at its own value only, not at a bound variable's.
            is_own_value = all(isinstance(bound, Position) for bound in scope)
            if var.is_positive and is_own_value and not var.axes:
                self.algebra.assume_positive(poly)
            return poly
        return self._entry(var, [self._position(axis, scope) for axis in var.dimensions])

    def _as_one(self, poly: Poly) -> Poly:
        if len(poly) < 2:
            return poly
        algebra, sign = self.algebra, self.algebra.sign(poly)
        facts = {"positive": sign == "+", "nonnegative": bool(sign), "real": algebra.is_real(poly)}
        return single(algebra.atom(_WHOLE, poly, **facts))

    def telescopes(self, poly: Poly) -> bool:
        """Whether all cancels once the whole names that are terms of `poly` are written out."""
        for k, atom in reversed(self.algebra.with_head(_WHOLE)):
            if weight := poly.get(((k, 1),)):
                poly = add(poly, scale(subtract(atom.args[0], single(k)), weight))
        return not poly

    def _size(self, members: Range, scope: Scope) -> Poly:
        if members.points is not None:
            return self(members.points, scope)
        return add(*(self._count(members.axis, cell) for cell in self._cells(members)))

    def _entry(self, var: Var, positions: list[Poly]) -> Poly:
        if isinstance(var, Labels) and (slot := self.sums.slot_of(positions[0])):
            return number(dict(slot.cell)[var])
        return single(
            self.algebra.atom(
                var,
                *positions,
                positive=bool(var.is_positive),
                nonnegative=bool(var.is_nonnegative),
                span=var.domain,
            )
        )

    def _power(self, expr: Expr, base: Poly, exponent: Poly) -> Poly:
        algebra = self.algebra
        if (fixed := as_number(exponent)) is not None:
            return algebra.power(base, fixed)
        if expr.base.is_positive or algebra.overall_sign(base) == "+":
            return algebra.exp(multiply(exponent, algebra.log(base)))
        # x**(n + 1) is x * x**n for any x, as long as n is whole and not negative.
        spare = min(max(least(expr.exp) or 0, 0), MOST_TERMS)
        rest = single(algebra.atom(sp.Pow, base, subtract(exponent, number(spare))))
        return multiply(rest, algebra.power(base, Fraction(spare))) if spare else rest

    def _function(self, head: type, args: list[Poly]) -> Poly:
        algebra, x = self.algebra, args[0]
        if head is sp.exp:
            return algebra.exp(x)
        if head is sp.log:
            return algebra.log(x)
        if head in (sp.sign, sp.Heaviside):
            above, on = self.conditions.holds(x, POSITIVE), self.conditions.tie(x)
            if head is sp.sign:
                return subtract(add(scale(above, 2), on), ONE)
            return add(above, multiply(on, args[1]))
        if head is sp.Abs:
            return self._absolute(x)
        if head in (sp.Max, sp.Min):
            for other in args[1:]:
                gap = scale(self._absolute(subtract(x, other)), 1 if head is sp.Max else -1)
                x = scale(add(x, other, gap), Fraction(1, 2))
            return x
        if head in (sp.sin, sp.cos):
            i = algebra.imaginary_unit()
            ahead, back = (algebra.exp(multiply(i, scale(x, sign))) for sign in (1, -1))
            twice = add(ahead, back) if head is sp.cos else multiply(i, subtract(back, ahead))
            return scale(twice, Fraction(1, 2))
        return self.identities.call(head, args)

    def _again(self, head: Any, args: list[Poly]) -> Poly | None:
        """An atom with new arguments, if its head has identities or facts of its own."""
        if isinstance(head, Var):
            return self._entry(head, args)
        if head == _WHOLE:
            return self._as_one(args[0])
        if head in (POSITIVE, ZERO):
            return self.conditions.holds(args[0], head)
        return self._function(head, args) if isinstance(head, type) else None

    def _absolute(self, x: Poly) -> Poly:
        for sign in (1, -1):
            if self.algebra.overall_sign(scale(x, sign)):
                return scale(x, sign)
        return self.algebra.power(multiply(x, x), Fraction(1, 2))

    def by_condition(self, expr: sp.Piecewise, scope: Scope) -> Poly:
        total: Poly = {}
        remaining, reduced = ONE, self.conditions.reduced
        for value, condition in expr.args:
            holds = self._truth(condition, scope)
            if weight := reduced(multiply(remaining, holds)):
                total = add(total, multiply(weight, self(value, scope)))
            remaining = reduced(multiply(remaining, subtract(ONE, holds)))
        if remaining:  # where no case applies it has no value, which is not the same as 0
            total = add(total, multiply(remaining, single(self.algebra.atom("undefined"))))
        return reduced(total)

    def _truth(self, condition: Any, scope: Scope) -> Poly:
        if condition in (sp.true, sp.false):
            return number(bool(condition))
        if condition.is_Relational:
            gap = self(condition.lhs - condition.rhs, scope)
            return self.conditions.holds(gap, condition.rel_op)
        if not isinstance(condition, sp.And | sp.Or):
            raise Unknown(condition)
        parts = [self._truth(part, scope) for part in condition.args]
        if isinstance(condition, sp.And):
            return multiply(*parts)
        return subtract(ONE, multiply(*(subtract(ONE, part) for part in parts)))

    def by_label(self, cases: nodes.Cases, scope: Scope) -> Poly:
        label, positive, negative = cases.args
        if (value := as_number(self(label, scope))) not in (1, -1):
            raise Unknown(label)
        return self(positive if value == 1 else negative, scope)

    def entry(self, read: nodes.Read, scope: Scope) -> Poly:
        moves = {axis.position: self(to, scope) for axis, to in read.moves.items()}
        return self(read.args[0], {**scope, **moves})

    def coincidence(self, delta: nodes.Delta, scope: Scope) -> Poly:
        return self.sums.delta(*(self(side, scope) for side in delta.args))

    def opaque(self, node: Expr, scope: Scope) -> Poly:
        raise Unknown(node)

    def places(self, axes: Collection[Axis], within: Range | None = None) -> Iterator[Scope]:
        """Positions for these free indices, once for each class that each can be in."""
        axes = sorted(axes)
        spans = [within if within and within.axis is axis else axis.whole for axis in axes]
        for cells in itertools.product(*map(self._cells, spans)):
            slots: list[Slot] = []
            for axis, cell in zip(axes, cells, strict=True):
                slots.append(self.sums.unused(axis.base, cell, slots))
            yield {a.position: self.sums.position(s) for a, s in zip(axes, slots, strict=True)}

    def _cells(self, members: Range) -> list[Cell]:
        """Each combination of labels that one of these members can have."""
        known = dict(members.conditions)
        labels = [y for y in self.labels if members.axis.base in y.axes]
        choices = itertools.product(*([known[y]] if y in known else [1, -1] for y in labels))
        return [tuple(zip(labels, choice, strict=True)) for choice in choices]

    def _count(self, axis: Axis, cell: Cell) -> Poly:
        if axis.points is not None:
            return self(axis.points, {})
        occupied = not cell or frozenset(cell) in self.occupied
        head = ("count", axis.base, cell)
        return single(self.algebra.atom(head, positive=occupied, nonnegative=True))

    def mean(self, node: nodes.Reduction, scope: Scope) -> Poly:
        total = self.total(node, scope)
        return multiply(total, self.algebra.power(self(node.size, scope), Fraction(-1)))

    def total(self, node: nodes.Reduction, scope: Scope) -> Poly:
        bodies = self._bodies(node, scope)
        return add(*(self.sums.total(body, slot) for slot, body in bodies.items()))

    def largest(self, node: nodes.Reduction, scope: Scope) -> Poly:
        term, condition = terms_of(node)
        if condition == sp.true:
            return self.sums.largest(self._bodies(node, scope))
        # What holds for any value of the terms left out holds for one that is below all others.
        axis, terms = node.range.axis, sp.Add.make_args(term)
        rest = sp.Add(*(part for part in terms if axis in self.graph.axes(part)))
        gated = node.func(kept(rest, condition, _LEFT_OUT) if rest != 0 else rest, node.args[1])
        return add(self(term - rest, scope), self.sums.largest(self._bodies(gated, scope)))

    def _bodies(self, node: nodes.Reduction, scope: Scope) -> dict[Slot, Poly]:
        """A reduction's term, for a member of each cell."""
        algebra, sums, members = self.algebra, self.sums, node.range
        if members.points in scope:
            raise Unknown(node)
        axes, reach = self.graph.axes(node), self.graph.reach(node)
        taken = algebra.free(self._position(axis, scope) for axis in axes)
        taken |= algebra.free(value for var, value in scope.items() if var in reach)
        bodies = {}
        for cell in self._cells(members):
            slot = sums.unused(members.axis.base, cell, taken)
            inner = {**scope, members.axis.position: sums.position(slot)}
            bodies[slot] = self.conditions.reduced(self(node.body, inner))
        return bodies

    def _position(self, axis: Axis, scope: Scope) -> Poly:
        if axis.position not in scope:
            raise Unknown(axis)
        return scope[axis.position]

    def _bound(self, scope: Scope) -> tuple[Any, Poly]:
        """A variable named by its depth, so that the author's choice of letter does not matter."""
        name = ("bound", sum(not isinstance(var, Position) for var in scope))
        return name, single(self.algebra.atom(name, free=frozenset({name})))

    def integral(self, integral: sp.Integral, scope: Scope) -> Poly:
        algebra, ((var, *ends),) = self.algebra, integral.limits
        if var in scope:
            raise Unknown(integral)
        name, x = self._bound(scope)
        finite = [self(end, scope) for end in ends if not end.is_infinite]
        head = ("integral", name, *(end if end.is_infinite else None for end in ends))
        terms = []
        body = self(integral.function, {**scope, var: x})
        for varying, constant in linear(algebra, body, name).items():
            args = ({varying: Fraction(1)}, *finite)
            if not varying and len(finite) == 2:
                value = subtract(finite[1], finite[0])
            else:
                free, real = algebra.free(args) - {name}, algebra.is_real(args[0])
                value = single(algebra.atom(head, *args, free=free, real=real))
            terms.append(multiply(constant, value))
        return add(*terms)

    def summation(self, total: Summation, scope: Scope) -> Poly:
        """Counted from its first term, so that a shift of the index changes nothing."""
        algebra, (body, var, low, high) = self.algebra, total.args
        if var in scope:
            raise Unknown(total)
        name, k = self._bound(scope)
        count = [] if high.is_infinite else [self(high - low, scope)]
        term = self(body, {**scope, var: add(k, self(low, scope))})
        parts = []
        for varying, constant in linear(algebra, term, name).items():
            args = ({varying: Fraction(1)}, *count)
            free, real = algebra.free(args) - {name}, algebra.is_real(args[0])
            atom = algebra.atom(("sum", name), *args, free=free, real=real)
            parts.append(multiply(constant, single(atom)))
        return add(*parts)

    def root(self, root: nodes.Root, scope: Scope) -> Poly:
        algebra, (residual, var) = self.algebra, root.args
        if var in scope:
            raise Unknown(root)
        name, x = self._bound(scope)
        low, high, *openness = bounds(var.domain)
        ends = [self(end, scope) for end in (low, high) if not end.is_infinite]
        head = ("root", name, low.is_infinite, high.is_infinite, *openness)
        equation = self(residual, {**scope, var: x})
        found = algebra.find(head, scale(equation, -1), *ends)
        if found is None:
            free = algebra.free([equation, *ends]) - {name}
            found = algebra.atom(head, equation, *ends, free=free)
        if not self.graph.axes(root):  # a mean in the equation would capture a per-sample root
            self.zeros.append(self(residual, {**scope, var: single(found)}))
        return single(found)
