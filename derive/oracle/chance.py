"""Expectations, by integrating or summing each law's density. No moment of a law is read.

A formula is multiplied out until each factor reads as few entries as it can. Factors that share no
entry and no parent are integrated apart, which is all that makes an array affordable.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterator

import sympy as sp
from mpmath import mp
from sympy import Expr

from derive.core import nodes
from derive.core.chance import Chain, Covariance, Expectation, Statistic
from derive.core.expressions import is_power
from derive.core.symbols import Quantity
from derive.core.variable import Var
from derive.oracle.compiler import Compiler
from derive.oracle.dependence import Dependence
from derive.oracle.frame import Compiled, Frame, Place
from derive.oracle.joint import Joint, PlacedFactor
from derive.oracle.special import Real, Unreliable, exact_sum

Polynomial = dict[tuple[int, ...], Real]  # by the numbers of its factors, in order

_MOST_TERMS = 20_000
_MEANS = Var("first mean"), Var("second mean")


def against_the_density(compiler: Compiler, node: Statistic | Expectation) -> Compiled:
    dependence = Dependence(compiler, node.chain)
    first, last = node.parts[0], node.parts[-1]

    def average(frame: Frame, place: Place) -> Real:
        run = frame.run
        if run.copies and any(var.axes for var in dependence.variables):
            raise Unreliable("the entries of a random array cannot stand for copies")
        # Its law may vary along axes that its variable lacks.
        own = place if isinstance(node, Expectation) else {}

        def mean(body: Expr, frame: Frame) -> Real:
            return _Average(compiler, dependence, node.chain, frame, own).of(body, place)

        before = run.cancelled, run.borderline, run.lost
        value = mean(first, frame)
        if isinstance(node, Covariance):
            means = value, value if last == first else mean(last, frame)
            product = (first - _MEANS[0]) * (last - _MEANS[last != first])
            value = mean(product, frame.fixing(dict(zip(_MEANS, means, strict=True))))
        run.cancelled, run.borderline, run.lost = before  # at a node it does no harm
        return value

    return compiler._remembered(node, average)


class _Average:
    def __init__(
        self, compiler: Compiler, dependence: Dependence, chain: Chain, frame: Frame, place: Place
    ) -> None:
        self._compiler, self._dependence, self._frame = compiler, dependence, frame
        self._joint = Joint(compiler, dependence, chain, frame, place)
        self._factors: list[PlacedFactor] = []
        self._numbers: dict[object, int] = {}
        self._means: dict[tuple[int, ...], Real] = {}

    def of(self, expr: Expr, place: Place) -> Real:
        terms = self._polynomial(expr, place).items()
        return exact_sum(
            weight * mp.fprod(map(self._mean, self._independent(own))) for own, weight in terms
        )

    def _mean(self, group: tuple[int, ...]) -> Real:
        if group not in self._means:
            self._means[group] = self._joint.mean([self._factors[k] for k in group])
        return self._means[group]

    def _independent(self, monomial: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
        groups: list[tuple[set[object], list[int]]] = []
        for k in monomial:
            sources, members = self._joint.sources(self._factors[k].entries), [k]
            for other in [group for group in groups if not sources.isdisjoint(group[0])]:
                groups.remove(other)
                sources, members = sources | other[0], members + other[1]
            groups.append((sources, members))
        return (tuple(sorted(members)) for _, members in groups)

    def _number(self, expr: Expr, place: Place, rate: Real | None = None) -> int:
        own = {axis: place[axis] for axis in sorted(self._compiler.graph.axes(expr))}
        entries = self._dependence.entries(expr, self._frame, own)
        is_entry = nodes.symbol_of(expr) in self._dependence.variables and len(entries) == 1
        key = (entries, rate) if is_entry else (expr, rate, *own.values())
        if key not in self._numbers:
            self._numbers[key] = len(self._factors)
            self._factors.append(PlacedFactor(expr, own, entries, rate))
        return self._numbers[key]

    def _polynomial(self, expr: Expr, place: Place) -> Polynomial:
        dependence, frame = self._dependence, self._frame
        if not dependence.is_random(expr):
            return {(): self._compiler(expr)(frame, place)}
        is_single = len(dependence.entries(expr, frame, place)) == 1
        found = None if is_single else self._taken_apart(expr, place)
        return {(self._number(expr, place),): mp.one} if found is None else found

    def _taken_apart(self, expr: Expr, place: Place) -> Polynomial | None:
        compiler, frame = self._compiler, self._frame
        parts = list(self._dependence.parts(expr, frame, place))
        if is_power(expr):
            return _product([self._polynomial(expr.base, place)] * int(expr.exp))
        if expr.is_Mul or type(expr) is nodes.Product:
            return _product(list(itertools.starmap(self._polynomial, parts)))
        is_name = isinstance(expr, Quantity) or (isinstance(expr, nodes.Read) and len(parts) == 1)
        if is_name or expr.is_Add or type(expr) in (nodes.Mean, nodes.Total):
            share = mp.one / (len(parts) if type(expr) is nodes.Mean else 1)
            total: Polynomial = defaultdict(mp.mpf)
            for part in parts:
                for own, weight in self._polynomial(*part).items():
                    total[own] += weight * share
            return total
        if isinstance(expr, nodes.Cases):
            label = compiler(expr.args[0])(frame, place)
            return self._polynomial(expr.args[1 if label > 0 else 2], place)
        if expr.is_Piecewise and not any(self._dependence.is_random(c.cond) for c in expr.args):
            taken = (case.expr for case in expr.args if compiler(case.cond)(frame, place))
            return next((self._polynomial(value, place) for value in taken), None)
        return self._of_exponential(expr, place) if isinstance(expr, sp.exp) else None

    def _of_exponential(self, expr: Expr, place: Place) -> Polynomial | None:
        entries = self._dependence.entries(expr, self._frame, place)
        if self._joint.are_normal(entries):  # then the whole sum is one dimension
            return None
        rates = dict(self._polynomial(expr.args[0], place))
        weight = mp.exp(rates.pop((), mp.zero))
        if any(len(own) > 1 or self._factors[own[0]].rate is not None for own in rates):
            return None
        factors = (self._number(*self._factors[k][:2], rate) for (k,), rate in rates.items())
        return {tuple(sorted(factors)): weight}


def _product(factors: list[Polynomial]) -> Polynomial:
    total: Polynomial = {(): mp.one}
    for factor in factors:
        if len(total) * len(factor) > _MOST_TERMS:
            raise Unreliable("an expectation has too many terms to evaluate")
        pairs, total = itertools.product(total.items(), factor.items()), defaultdict(mp.mpf)
        for (first, a), (second, b) in pairs:
            total[tuple(sorted(first + second))] += a * b
    return total
