"""Writes a derivation's formula in free symbols and a few functions.

Each entry of an input, each mean and whatever is not understood becomes a symbol with an interval
that holds it. What is true for all values of the symbols is then true of the formula.
"""

import itertools
from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import sympy as sp
from sympy import Expr, S

from derive.balls import intervals
from derive.balls.formula import TRUTHS
from derive.balls.intervals import Interval
from derive.core import nodes
from derive.core.conditions import terms_of
from derive.core.expressions import is_power
from derive.core.graph import Graph
from derive.core.indices import Axis, Conditions, Position, Range, Size
from derive.core.summation import Summation
from derive.core.symbols import Ends, Index, Labels, Quantity, bounds, family_of
from derive.core.variable import Var
from derive.functions import Phi, Phi_inv, record_of
from derive.verify.inequalities.intervals import Encloser, exact
from derive.verify.inequalities.terms import (
    NONNEGATIVE,
    Free,
    Jump,
    Larger,
    Symbols,
    nodes_of,
    without_abs,
)
from derive.verify.rules import RULES, Unknown

_KEPT = (sp.exp, sp.log, sp.sin, sp.cos, sp.atan, sp.asin, sp.acos, sp.acosh, Phi, Phi_inv)
_ON_POSITIVES = (sp.gamma, sp.loggamma, sp.polygamma)
_MOST_NODES = 3000


@dataclass(frozen=True)
class Member:
    """One member of an axis. Two of these may or may not be the same member."""

    family: Axis
    labels: Conditions
    name: Hashable
    chosen_by: frozenset["Member"] = frozenset()

    def belongs_to(self, members: Range) -> bool:
        return self.family is members.axis.base and set(members.conditions) <= set(self.labels)


Place = Mapping[Axis, Member]


@dataclass(frozen=True)
class Reduced:
    """A symbol's meaning: the mean or the largest value of a node's body, over `factor`."""

    node: nodes.Reduction
    place: Place = field(compare=False)
    factor: Expr
    is_mean: bool

    @property
    def members(self) -> Range:
        return self.node.range.on(self.node.range.axis.base)


def members_of(expr: Expr) -> frozenset[Member]:
    return frozenset().union(*(symbol.members for symbol in expr.free_symbols))


class Translator:
    """With `linked`, an input is written through the inputs that bound it, and a name with a
    domain through its formula. Without, each is a symbol on an interval that holds its domain.
    """

    def __init__(
        self,
        graph: Graph,
        opaque: Collection[Var],
        within: Range | None,
        linked: bool,
        strict: bool,
    ) -> None:
        self.graph, self._opaque, self._within, self._linked = graph, opaque, within, linked
        self.symbols, self.enclose = Symbols(), Encloser()
        self.reductions: dict[Expr, Reduced] = {}
        self._strict, self.has_links = strict, False
        self._done: dict[Hashable, Expr] = {}

    def __call__(self, expr: Expr, place: Place) -> Expr:
        key = (expr, *self._members(expr, place))
        if key not in self._done:
            if len(self._done) > _MOST_NODES:
                raise Unknown(expr)
            self._done[key] = without_abs(RULES(self, expr, place))
        return self._done[key]

    def term(self, reduced: Reduced, member: Member) -> Expr:
        """What one member contributes."""
        place = {**reduced.place, reduced.node.range.axis: member}
        return self(_terms(reduced.node)[0], place) / reduced.factor

    def if_kept(self, reduced: Reduced, member: Member, then: Expr, otherwise: Expr) -> Expr:
        """`then`, unless a maximum's condition leaves this member out."""
        place = {**reduced.place, reduced.node.range.axis: member}
        return self._choose(_terms(reduced.node)[1], then, otherwise, place)

    def _member(self, axis: Axis, place: Place) -> Member:
        known = self._within.conditions if self._within and self._within.axis is axis else ()
        return place.get(axis) or Member(axis.base, known, axis)

    def _members(self, expr: Expr, place: Place) -> tuple[Member, ...]:
        return tuple(self._member(axis, place) for axis in sorted(self.graph.axes(expr)))

    def _position(self, expr: Expr, family: Axis, place: Place) -> Member:
        """A choice, an end and a neighbour are each some member, of which no more is known."""
        if isinstance(expr, Position):
            return self._member(expr.axis, place)
        if nodes.moves_of(expr):
            return self._position(expr.args[0], family, self._moved(expr, place))
        choosers = self._members(expr, place)
        return Member(family, (), (expr, choosers), _closure(choosers))

    def _moved(self, read: nodes.Read, place: Place) -> Place:
        moves = read.moves.items()
        return {**place, **{axis: self._position(to, axis.base, place) for axis, to in moves}}

    def _free(self, expr: Expr, place: Place, ends: Ends, step: int = 0) -> Expr:
        members = self._members(expr, place)
        return self.symbols((expr, members), ends, step, _closure(members))

    def operation(self, expr: Expr, place: Place) -> Expr:
        if expr.is_Atom:
            return expr
        if expr.is_Mul and self._strict and (zero := self._zero_log_zero(expr, place)) is not None:
            return zero
        if expr.is_Add or expr.is_Mul or expr.is_Pow:
            return expr.func(*(self(arg, place) for arg in expr.args))
        if record_of(expr) is None:
            raise Unknown(expr)
        return self._call(expr, [self(arg, place) for arg in expr.args], place)

    def _zero_log_zero(self, product: Expr, place: Place) -> Expr | None:
        """0 log 0 is 0. A weak inequality holds there by continuity, but a strict one may not."""

        def may_be_infinite(factor: Expr) -> bool:
            return not all(self._is_positive(call.args[0]) for call in factor.atoms(sp.log))

        factors = [self(factor, place) for factor in product.args]
        logs, others = sp.sift(factors, may_be_infinite, binary=True)
        if not logs or self.enclose(weight := sp.Mul(*others)).sign(strict=True):
            return None
        return Jump(weight, sp.Mul(*factors), 0, sp.Mul(*factors))

    def by_condition(self, cases: sp.Piecewise, place: Place) -> Expr:
        value = self.opaque(cases, place)  # where no case applies
        for branch, condition in reversed(cases.args):
            value = self._choose(condition, self(branch, place), value, place)
        return value

    def opaque(self, node: Expr, place: Place) -> Expr:
        return self._free(node, place, Ends())

    root = opaque

    def symbol(self, var: Var, place: Place) -> Expr:
        if isinstance(var, Position):  # the same for any index that stands on this member
            members = self._members(var, place)
            return self.symbols((Position, members), NONNEGATIVE, 0, _closure(members))
        if isinstance(var, Labels):
            known = dict(self._members(var, place)[0].labels).get(var)
            both = Ends(-S.One, S.One, False, False)
            return self._free(var, place, both, step=2) if known is None else S(known)
        if isinstance(var, Quantity) and var not in self._opaque:
            assumed = var.conditional and var.within is None
            self.has_links |= assumed
            if self._linked or not assumed:
                return self(nodes.without_floors(self.graph.formula(var)), place)
        if isinstance(var, Size) and (size := var.range.points or var.range.size) != var:
            return self(size, place)
        ends = bounds(var.domain)
        if isinstance(var, Index):
            ends = Ends(S.One, var.range.points or var.range.size, False, False)
        elif isinstance(var, Size) and var.range.conditions:
            ends = ends.beyond(var.range.whole.size, -1, False)
        if not (ends.low.is_number and ends.high.is_number):
            return self._between(var, ends, place)
        ends = exact(_assumed(var)) if ends == Ends() else ends
        return self._free(var, place, ends, int(var.is_whole))

    def _between(self, var: Var, ends: Ends, place: Place) -> Expr:
        """An input whose ends are formulas. An end that a step moves says nothing."""
        self.has_links = True
        low, high = (
            self(end, place)
            if not end.is_infinite and self.graph.reach(end).isdisjoint(self._opaque)
            else side * sp.oo
            for end, side in ((ends.low, -1), (ends.high, 1))
        )
        if not self._linked or (low.is_infinite and high.is_infinite):
            hull = self.enclose.between(low, high, ends.low_open, ends.high_open)
            return self._free(var, place, exact(hull.within(_assumed(var))))
        if high.is_infinite:
            return low + self._free(var, place, Ends(S.Zero, low_open=ends.low_open))
        if low.is_infinite:
            return high - self._free(var, place, Ends(S.Zero, low_open=ends.high_open))
        share = self._free(var, place, Ends(S.Zero, S.One, ends.low_open, ends.high_open))
        return low + (high - low) * share

    def _call(self, call: Expr, args: list[Expr], place: Place) -> Expr:
        head, x, record = type(call), args[0], record_of(call)
        assert record is not None
        if head in _KEPT:
            return head(*args)
        if head in (sp.Abs, sp.Max):
            return Larger(x, -x) if head is sp.Abs else reduce(Larger, args)
        if head is sp.Min:
            return -reduce(Larger, (-arg for arg in args))
        if head in (sp.sign, sp.Heaviside):
            return Jump(x, -1, 0, 1) if head is sp.sign else Jump(x, 0, args[1], 1)
        if head in (sp.floor, sp.ceiling):
            gap = self._free(call, place, Ends(S.Zero, S.One, low_open=False))
            return x - gap if head is sp.floor else x + gap
        if head in _ON_POSITIVES and self._is_positive(args[-1], call.args[-1]):
            return sp.exp(sp.loggamma(x)) if head is sp.gamma else head(*args)
        if record.expansion is not None:
            form = record.expansion(*call.args)
            # A quotient of gamma functions has values where they have poles.
            if all(self._is_positive(self(g.args[0], place)) for g in form.atoms(sp.gamma)):
                return self(form, place)
        pairs = zip(args, record.domain, strict=False)
        inside = all(self._lies_in(arg, domain) for arg, domain in pairs)
        values = intervals.of_set(record.range if inside else S.Reals)
        return self._free(call, place, exact(values))

    def _is_positive(self, expr: Expr, original: Expr = S.Zero) -> bool:
        return bool(original.is_positive) or self.enclose(expr).is_above_zero(strict=True)

    def _lies_in(self, expr: Expr, domain: sp.Set) -> bool:
        if not isinstance(domain, sp.Interval):
            return False
        gaps = bounds(domain).gaps(expr)
        return all(self.enclose(gap).is_above_zero(relation == ">") for gap, relation in gaps)

    def _choose(self, condition: Any, then: Expr, otherwise: Expr, place: Place) -> Expr:
        if condition in (sp.true, sp.false):
            return then if condition else otherwise
        if condition.is_Relational:
            values = ((otherwise, then)[holds] for holds in TRUTHS[condition.rel_op])
            return Jump(self(condition.lhs - condition.rhs, place), *values)
        if not isinstance(condition, sp.And | sp.Or):
            raise Unknown(condition)
        # One part may guard another that has no value, and SymPy does not keep their order.
        for part in condition.atoms(sp.Rel):
            if not all(map(self._has_value, nodes_of(self(part.lhs - part.rhs, place)))):
                raise Unknown(condition)
        if isinstance(condition, sp.And):
            return reduce(lambda v, c: self._choose(c, v, otherwise, place), condition.args, then)
        return reduce(lambda v, c: self._choose(c, then, v, place), condition.args, otherwise)

    def _has_value(self, node: Expr) -> bool:
        if node.is_Pow or isinstance(node, sp.log):
            whole = is_power(node)
            return whole or self._is_positive(node.args[0])
        return (record := record_of(node)) is None or record.is_entire

    def entry(self, read: nodes.Read, place: Place) -> Expr:
        return self(read.args[0], self._moved(read, place))

    def by_label(self, cases: nodes.Cases, place: Place) -> Expr:
        switch, above, below = (self(part, place) for part in cases.args)
        return Jump(switch, below, below, above)

    def coincidence(self, delta: nodes.Delta, place: Place) -> Expr:
        pair = frozenset(self._position(x, family_of(delta.args[0]), place) for x in delta.args)
        either = Ends(S.Zero, S.One, False, False)
        return self.symbols(pair, either, 1, _closure(pair)) if len(pair) > 1 else S.One

    def total(self, node: nodes.Reduction, place: Place) -> Expr:
        return self(node.size * nodes.Mean(*node.args), place)

    def mean(self, node: nodes.Reduction, place: Place) -> Expr:
        return self._reduction(node, place, is_mean=True)

    def largest(self, node: nodes.Reduction, place: Place) -> Expr:
        return self._reduction(node, place, is_mean=False)

    def _reduction(self, node: nodes.Reduction, place: Place, is_mean: bool) -> Expr:
        members, taken = node.range, _closure(self._members(node, place))
        names = (Member(members.axis.base, members.conditions, k) for k in itertools.count())
        bound = next(member for member in names if member not in taken)
        (term, condition), inside = _terms(node), {**place, members.axis: bound}
        body, gate = self(term, inside), self._choose(condition, S.One, S.Zero, inside)
        if bound not in members_of(body):
            return body
        parts = sp.Mul.make_args(body) if is_mean else ()
        fixed = (f for f in parts if bound not in members_of(f) and self.enclose(f).sign(True))
        body /= (factor := sp.Mul(*fixed))
        ends = body.ends if isinstance(body, Free) else self.enclose.ends(body)
        read = members_of(body) | members_of(gate)
        outer = frozenset(m for m in read if m != bound and bound not in m.chosen_by)
        symbol = self.symbols((is_mean, bound, body, gate), ends, members=outer)
        if isinstance(symbol, Free):
            self.reductions.setdefault(symbol, Reduced(node, place, factor, is_mean))
        return factor * symbol

    def integral(self, integral: sp.Integral, place: Place) -> Expr:
        return self._free(integral, place, self._range_of(integral, place))

    def summation(self, total: Summation, place: Place) -> Expr:
        """It has the sign of its terms, whatever value its variable takes."""
        body, var = total.args[:2]
        inner = Var(var.name, **var.assumptions0)
        inner.domain = var.domain
        term = self.enclose(self(body.xreplace({var: inner}), place))
        return self._free(total, place, exact(term * intervals.NONNEGATIVE))

    def _range_of(self, integral: sp.Integral, place: Place) -> Ends:
        """Its sign, if the integrand's is plain and the ends are in order."""
        ((var, *ends),) = integral.limits
        if any(var in self.graph.reach(name) for name in integral.function.atoms(Quantity)):
            return Ends()
        low, high = (end if end.is_infinite else self(end, place) for end in ends)
        infinite = low.is_infinite or high.is_infinite
        length = intervals.POSITIVE if infinite else self.enclose(high - low)
        if low == sp.oo or high == -sp.oo or not length.is_above_zero(strict=False):
            return Ends()
        hull, inner = exact(self.enclose.between(low, high, True, True)), Var(var.name)
        inner.domain = sp.Interval.open(hull.low, hull.high)
        if not isinstance(inner.domain, sp.Interval) and inner.domain != S.Reals:
            return Ends()
        values = self.enclose(self(integral.function.xreplace({var: inner}), place))
        return exact(values * length * intervals.POSITIVE)


def _terms(node: nodes.Reduction) -> tuple[Expr, Any]:
    """A term that a mean leaves out is 0, but one that a maximum leaves out is no number."""
    return terms_of(node) if isinstance(node, nodes.Largest) else (node.body, sp.true)


def _closure(members: Collection[Member]) -> frozenset[Member]:
    return frozenset(members).union(*(member.chosen_by for member in members))


def _assumed(var: Var) -> Interval:
    """What SymPy has been told of a symbol."""
    if var.is_nonnegative:
        return intervals.POSITIVE if var.is_positive else intervals.NONNEGATIVE
    if var.is_nonpositive:
        return -(intervals.POSITIVE if var.is_negative else intervals.NONNEGATIVE)
    return intervals.REALS
