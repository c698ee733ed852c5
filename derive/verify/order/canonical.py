"""Translates a formula over ordered axes into the algebra of atoms."""

from collections.abc import Collection
from fractions import Fraction
from typing import Any

import sympy as sp
from sympy import Expr

from derive.calculus.order import INEQUALITIES, gap_of
from derive.core import nodes
from derive.core.conditions import terms_of
from derive.core.graph import Graph
from derive.core.indices import Range, Size
from derive.core.symbols import Labels, family_of
from derive.core.variable import Var
from derive.verify.algebra import (
    ONE,
    Poly,
    add,
    as_number,
    multiply,
    number,
    scale,
    single,
    subtract,
)
from derive.verify.canonical import Canonical, Scope
from derive.verify.conditions import ZERO
from derive.verify.order.cases import LABEL, STEP, WholeCases
from derive.verify.order.maxima import RangeMaxima
from derive.verify.order.prefixes import POWER
from derive.verify.rules import Unknown
from derive.verify.sums import Slot, is_atom


def readers(symbols: Collection[Var]) -> list[type[Canonical]]:
    """The translations that are worth trying. Much holds in any order, and is quicker shown so."""
    axes = [axis for var in symbols for axis in var.axes]
    axes += [var.range.axis for var in symbols if isinstance(var, Size)]
    return [Canonical, *[OrderedCanonical] * any(axis.base.is_ordered for axis in axes)]


class OrderedCanonical(Canonical):
    """An ordered batch is not split into classes, which would lose the order. A label is a test."""

    conditions: WholeCases

    def __init__(self, graph: Graph, symbols: Collection[Var], *options: Any) -> None:
        super().__init__(graph, symbols, *options)
        self.labels = [y for y in self.labels if not y.range.axis.is_ordered]
        sums = RangeMaxima(
            self.algebra, lambda slot: self._count(slot.axis, slot.cell), self._again
        )
        sums.cases = WholeCases(sums, self.conditions.ties, lambda a: self._size(a.whole, {}))
        self.sums, self._prefixes, self.conditions = sums, sums, sums.cases

    def coincidence(self, delta: nodes.Delta, scope: Scope) -> Poly:
        first, second = delta.args
        if not family_of(first).is_ordered:
            return super().coincidence(delta, scope)
        return self.conditions.holds(self(first - second, scope), ZERO)

    def _again(self, head: Any, args: list[Poly]) -> Poly | None:
        if head == STEP:
            return self.conditions.step(args[0])
        return self._whole_power(*args) if head == POWER else super()._again(head, args)

    def _absolute(self, x: Poly) -> Poly:
        if not self.conditions.is_whole(x):
            return super()._absolute(x)
        return multiply(x, subtract(scale(self.conditions.step(x), 2), ONE))

    def largest(self, node: nodes.Reduction, scope: Scope) -> Poly:
        """Between two positions, if its condition gives no more than those."""
        members, (term, condition) = node.range, terms_of(node)
        if not members.axis.base.is_ordered:
            return super().largest(node, scope)
        tests = sp.And.make_args(condition) if condition != sp.true else ()
        if members.conditions or not all(isinstance(test, INEQUALITIES) for test in tests):
            return super().largest(node, scope)
        taken = self.algebra.free(scope.values())
        slot = self.sums.unused(members.axis.base, (), taken)
        inner = {**scope, members.axis.position: self.sums.position(slot)}
        facts = [self(gap_of(test), inner) for test in tests]
        if (ends := self._prefixes.ends(facts, slot)) is None:
            return super().largest(node, scope)
        return self._prefixes.largest_between(self(term, inner), slot, *ends)

    def _power(self, expr: Expr, base: Poly, exponent: Poly) -> Poly:
        if as_number(exponent) is None and self._counts_factors(exponent):
            return self._whole_power(base, exponent)
        return super()._power(expr, base, exponent)

    def _counts_factors(self, exponent: Poly) -> bool:
        return self.conditions.is_whole(exponent) and all(w % 1 == 0 for w in exponent.values())

    def _whole_power(self, base: Poly, exponent: Poly) -> Poly:
        """Exponents add as if the base were not 0. Where it is, both sides are polynomials."""
        algebra = self.algebra
        if not base or not self._counts_factors(exponent):
            raise Unknown(base)
        if algebra.overall_sign(base) == "+":
            return algebra.exp(multiply(exponent, algebra.log(base)))
        (monomial, weight), *others = base.items()
        if not others and monomial and not is_atom(base):
            if all(power % 1 == 0 for _, power in monomial):
                parts = [(single(k), power) for k, power in monomial] + [(number(weight), 1)]
                return multiply(*(self._whole_power(x, scale(exponent, p)) for x, p in parts))
        real = algebra.is_real(base)
        return multiply(
            *(
                single(algebra.atom(POWER, base, {part: Fraction(1)}, real=real), count)
                if part
                else algebra.power(base, count)
                for part, count in exponent.items()
            )
        )

    def _entry(self, var: Var, positions: list[Poly]) -> Poly:
        if isinstance(var, Labels) and var not in self.labels:
            is_positive = single(self.algebra.atom((LABEL, var), *positions, nonnegative=True))
            return subtract(scale(is_positive, 2), ONE)
        return super()._entry(var, positions)

    def by_label(self, cases: nodes.Cases, scope: Scope) -> Poly:
        label, positive, negative = cases.args
        if as_number(sign := self(label, scope)) is not None:
            return super().by_label(cases, scope)
        if not isinstance(nodes.symbol_of(label.as_coeff_Mul()[1]), Labels):
            raise Unknown(label)
        sides = (add(ONE, sign), positive), (subtract(ONE, sign), negative)
        return scale(add(*(multiply(x, self(value, scope)) for x, value in sides)), Fraction(1, 2))

    def _size(self, members: Range, scope: Scope) -> Poly:
        if members.conditions and members.axis.base.is_ordered:
            return self(nodes.Total(sp.S.One, members.marker), scope)
        return super()._size(members, scope)

    def _bodies(self, node: nodes.Reduction, scope: Scope) -> dict[Slot, Poly]:
        members = node.range
        if members.conditions and members.axis.base.is_ordered:
            if isinstance(node, nodes.Largest):
                raise Unknown(node)
            node = nodes.Total(nodes.membership(members) * node.body, members.whole.marker)
        return super()._bodies(node, scope)
