"""Gives a formula its limit at the exact zeros where floats would make 0 * inf of it.

A weight of 0 outweighs a logarithm, as in 0 ln 0, and whatever only overflows, as exp(1e9) does.
The slope of a norm at 0 is 0, and a sum of exponentials whose terms are all masked is 0.
"""

from collections.abc import Iterator, Sequence

import sympy as sp
from sympy import Expr

from derive.calculus.rewriting import rebuild
from derive.codegen.passes import primitives as p
from derive.codegen.passes.stable.logarithms import can_overflow
from derive.codegen.passes.tidy import gated
from derive.core import nodes
from derive.core.expressions import SIGNED, as_power, divisors
from derive.core.graph import Graph
from derive.core.indices import Size
from derive.core.memo import memoised
from derive.core.norms import is_size
from derive.core.symbols import Labels, Quantity, is_masked
from derive.functions import Phi, record_of, sigmoid
from derive.functions.elementary import Expm1, LogSumExp, Share
from derive.functions.logistic import Bell, LogSigmoid

Factors = Sequence[Expr]

_CURVES = (sigmoid, Phi, sp.exp, Share)
_EXACT = (sp.Add, sp.Mul, sp.Max, sp.Min, *SIGNED)
_LOWEST = -(sp.Integer(10) ** 300)


def finite_peak(largest: Expr, logs: Expr) -> Expr:
    """What to measure `logs` from, even if all of them are -inf."""
    if _may_be_empty(logs):
        return sp.Max(largest, _LOWEST, evaluate=False)
    return p.FinitePeak(largest) if _reaches_a_mask(logs) else largest


def _reaches_a_mask(expr: Expr) -> bool:
    return any(map(is_masked, Graph().reach(expr)))


def without_empty_shares(slope: Expr) -> Expr:
    """A share of a sum that may be empty, times that sum's share of a larger one, is one share."""
    if not slope.has(Share):
        return slope
    slope = rebuild(slope, without_empty_shares)
    for share in slope.args if slope.is_Mul else ():
        if isinstance(share, Share) and _may_be_empty(share.args[1]):
            for other in slope.args:
                if (joined := _joined_share(share, other)) is not None:
                    rest = (x for x in slope.args if x not in (share, other))
                    return without_empty_shares(sp.Mul(joined, *rest))
    return slope


def _joined_share(share: Expr, other: Expr) -> Expr | None:
    """Their product, if `other` holds the curve by which the share's total has its weight."""
    own, total = share.args
    if isinstance(other, sigmoid | Bell):
        logs = [LogSigmoid(sign * other.args[0]) for sign in (1, -1)]
        logs = logs if isinstance(other, Bell) else logs[:1]
    elif isinstance(other, sp.exp | Share):
        logs = list(sp.Add.make_args(other.args[0]))
    else:
        return None
    for k, term in enumerate(logs):
        if isinstance(term, LogSigmoid) and not (rest := term.args[0] - total).has(total):
            logs[k] = own - LogSumExp.of([total, -rest])
        elif term == total and isinstance(other, Share):
            logs[k] = own
        else:
            continue
        joined = sp.Add(*logs)
        return Share(joined, other.args[1]) if isinstance(other, Share) else sp.exp(joined)
    return None


def _may_be_empty(logs: Expr) -> bool:
    return logs.has(-sp.oo) or any(map(_may_be_log_of_0, logs.atoms(sp.log, p.Log1p)))


class NormSlopes:
    """Marks the divisions by a norm that differentiating `form` brings in."""

    def __init__(self, graph: Graph, form: Expr) -> None:
        self._graph = graph
        whole = graph.behind(form)
        logged = (call.args[0] for call in whole.atoms(sp.log))
        # Where one of these is 0, the formula itself has no value.
        self._poles = set(map(self._radicand, (*divisors(whole), *logged)))

    def __call__(self, slope: Expr) -> Expr:
        return slope.xreplace(
            {x: p.OffZero(*x.args) for x in slope.atoms(sp.Pow) if self._is_new(x)}
        )

    def _is_new(self, power: Expr) -> bool:
        base, exponent = power.args
        if exponent.is_nonnegative or base.is_positive or self._radicand(base) in self._poles:
            return False
        return is_size(base, self._graph.formula)

    def _radicand(self, norm: Expr) -> Expr:
        if isinstance(name := nodes.symbol_of(norm), Quantity):
            return self._radicand(self._graph.formula(name))
        if norm.is_Mul and len(varying := [x for x in norm.args if not x.is_positive]) == 1:
            return self._radicand(varying[0])
        return self._radicand(norm.base) if norm.is_Pow else norm


class Limits:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph

    @memoised
    def __call__(self, expr: Expr) -> Expr:
        return self._product(expr) if expr.is_Mul else self._rebuilt(expr)

    def _rebuilt(self, expr: Expr) -> Expr:
        expr = rebuild(expr, self)
        if not isinstance(expr, p.OffZero):
            return expr
        base, exponent = expr.args
        return gated(base**exponent, sp.Ne(base, 0, evaluate=False) | (exponent >= 0))

    def _product(self, product: Expr) -> Expr:
        if (support := self._support_of_quotient(product)) is not None:
            return gated(rebuild(product, self), sp.Ne(support, 0, evaluate=False))
        for risk in (self._logarithms, self._overflows, self._empty_shares):
            risky, weights = risk(product.args)
            weights = [x for x in weights if risky and x not in risky and _may_vanish(x)]
            weights += (
                x
                for x in product.args
                if x not in (*risky, *weights) and self._is_quenched(x, risky)
            )
            if weights := [x for x in weights if not self._meets_a_pole(x, product)]:
                others = [x for x in product.args if x not in (*risky, *weights)]
                weighted = p.Weighted(*(sp.Mul(*map(self, side)) for side in (weights, risky)))
                return sp.Mul(*map(self, others), weighted)
        return rebuild(product, self)

    # Each of the next three gives the factors that may not be finite, and those that outweigh them.

    def _logarithms(self, factors: Factors) -> tuple[Factors, Factors]:
        return [x for x in factors if any(map(_may_be_log_of_0, self._leaves(x)))], factors

    def _overflows(self, factors: Factors) -> tuple[Factors, Factors]:
        """A weight that has underflowed does not count: it might have made up for the overflow."""
        large = [x for x in factors if any(map(self._may_overflow, self._leaves(x)))]
        axes, inputs = self._graph.axes(sp.Tuple(*large)), self._inputs(sp.Tuple(*large))
        exact = (x for x in factors if large and self._is_exact(x) and self._graph.axes(x) <= axes)
        return large, [x for x in exact if {x.as_base_exp()[0]} != inputs]  # x exp(x) needs none

    def _is_quenched(self, share: Expr, large: Factors) -> bool:
        """Whether their overflow is in its exponent, as a narrow component's is in its share."""
        causes = {x for factor in large for x in self._leaves(factor) if self._may_overflow(x)}
        logs = (x.args[0] for x in self._leaves(share) if causes and isinstance(x, sp.exp))
        return any(
            self._is_shifted(x) and all(map(self._graph.behind(x).has, causes)) for x in logs
        )

    def _empty_shares(self, factors: Factors) -> tuple[Factors, Factors]:
        below = (x for x in factors if x.is_Pow and x.exp.is_negative)
        empty = [x for x in below if self._graph.behind(x).has(_LOWEST)]
        return empty, [x for x in factors if empty and x.is_nonnegative and self._is_exact(x)]

    def _support_of_quotient(self, product: Expr) -> Expr | None:
        """If a divisor may be 0 by underflow alone, as in Dice's ratio: where the rest is not 0."""
        below = (x.base for x in product.args if x.is_Pow and x.exp.is_negative)
        sums = (x for x in product.args if _is_sum(x) and not self._is_exact(x))
        has_exp = any(isinstance(x, sp.exp) for x in product.args)  # a divisor's logarithm
        is_quotient = has_exp and any(self._support(x) for x in sums if not self._graph.axes(x))
        is_quotient = is_quotient or any(map(self._may_underflow, below))
        return self._support(product) if is_quotient else None

    def _may_underflow(self, divisor: Expr) -> bool:
        """Whether it is a sum in which only curves stand beside weights that may be 0."""
        terms = list(self._terms(divisor))
        curves = [x for x in terms if self._support(x) is None]
        return 0 < len(curves) < len(terms) and all(x.has(*_CURVES) for x in curves)

    def _terms(self, total: Expr) -> Iterator[Expr]:
        varying = [x for x in sp.Mul.make_args(total) if not _is_count(x)]
        if len(varying) != 1:
            yield total
        elif isinstance(only := varying[0], Quantity):
            yield from self._terms(self._graph.formula(only))
        elif only.is_Add or _is_sum(only):
            for part in only.args if only.is_Add else [only.body]:
                yield from self._terms(part)
        else:
            yield total

    def _support(self, expr: Expr) -> Expr | None:
        """A formula that cannot underflow, and is 0 only where `expr` is truly 0."""
        if isinstance(expr, Quantity):
            return self._support(self._graph.formula(expr))
        if expr.is_Pow and expr.exp.is_positive:
            return self._support(expr.base)
        if expr.is_Mul:
            found = [x for x in map(self._support, expr.args) if x is not None]
            return sp.Mul(*found) if found else None
        if expr.is_Add or _is_sum(expr):
            parts = [self._support(x) for x in (expr.args if expr.is_Add else [expr.body])]
            if None in parts:
                return None
            return sp.Add(*parts) if expr.is_Add else expr.func(*parts, expr.args[1])
        is_weight = nodes.symbol_of(expr).is_Atom or isinstance(expr, nodes.Indicator)
        if is_weight and self._is_exact(expr) and _may_vanish(expr) and expr.is_nonnegative:
            return expr
        return None

    @memoised
    def _leaves(self, expr: Expr) -> frozenset[Expr]:
        """The parts whose being infinite makes `expr` so."""
        if expr.is_Add or expr.is_Mul:
            parts = list(expr.args)
        elif expr.is_Pow and expr.exp.is_number and expr.exp > 0:
            parts = [expr.base]
        elif isinstance(expr, Quantity):
            parts = [self._graph.formula(expr)]
        elif isinstance(expr, sp.Piecewise):
            parts = [pair.expr for pair in expr.args]
        elif nodes.is_linear(expr):
            parts = [expr.args[k] for k in expr.linear_in]
        else:
            return frozenset({expr})
        return frozenset().union(*map(self._leaves, parts))

    def _may_overflow(self, expr: Expr) -> bool:
        if isinstance(expr, sp.exp | Expm1):
            return can_overflow(sp.exp(expr.args[0])) and not self._is_shifted(expr.args[0])
        if expr.is_Pow:
            return not expr.exp.is_number or (expr.exp < 0 and self._is_tail(expr.base))
        return can_overflow(expr)

    def _is_tail(self, expr: Expr) -> bool:
        """Whether it is a curve that is never 0, though it may underflow, as a softplus does."""
        call = expr.as_coeff_Mul()[1]
        if isinstance(call, Quantity):
            return self._is_tail(self._graph.formula(call))
        record = record_of(call)
        return record is not None and 0 in record.range.boundary and 0 not in record.range

    def _is_shifted(self, logs: Expr) -> bool:
        """Whether they are measured from the largest of their kind."""
        if isinstance(name := nodes.symbol_of(logs), Quantity):
            return self._is_shifted(self._graph.formula(name))
        terms = logs.as_coefficients_dict().items() if logs.is_Add else ()
        return any(
            self._is_shifted(term) if weight > 0 else any(map(_is_peak, self._leaves(term)))
            for term, weight in terms
        )

    def _is_exact(self, weight: Expr) -> bool:
        """Whether it is 0 in floats only where it is truly 0."""
        leaves = self._leaves(weight)
        return all(
            leaf.is_Atom
            or isinstance(leaf, nodes.Indicator)
            or (isinstance(leaf, _EXACT) and all(map(self._is_exact, leaf.args)))
            for leaf in leaves
        )

    def _meets_a_pole(self, weight: Expr, product: Expr) -> bool:
        """Then the limit, if there is one, need not be 0."""
        poles = (x for x in self._leaves(product) if x.is_Pow and not x.base.is_positive)
        bases = [x.base for x in poles if x != weight and not x.exp.is_nonnegative]
        # A sum over an axis is not made 0 by one of its terms.
        bare = (base for base in bases if not self._graph.behind(base).has(nodes.Reduction))
        return any(self._inputs(base) >= self._inputs(weight) for base in bare)

    def _inputs(self, expr: Expr) -> set[Expr]:
        return set(self._graph.inputs(expr))


def _is_count(factor: Expr) -> bool:
    return bool(factor.is_number) or isinstance(factor.as_base_exp()[0], Size)


def _is_sum(expr: Expr) -> bool:
    return isinstance(expr, nodes.Reduction) and nodes.is_linear(expr)


def _is_peak(expr: Expr) -> bool:
    """That of the terms that count is no bound on a term that is masked."""
    is_largest = isinstance(expr, p.Peak | p.FinitePeak | nodes.Largest | sp.Max)
    return is_largest and _LOWEST not in expr.args


def _may_vanish(factor: Expr) -> bool:
    base, exponent = as_power(factor)
    if base.is_positive and not exponent.is_nonpositive and _reaches_a_mask(base):
        return True  # exp(-inf)
    is_sign = isinstance(nodes.symbol_of(base), Labels)
    return not (base.is_nonzero or exponent.is_nonpositive or is_sign)


def _may_be_log_of_0(expr: Expr) -> bool:
    if _LOWEST in expr.args or is_masked(expr):  # the first is the peak of an empty sum
        return True
    if isinstance(expr, p.Log1p):
        return not expr.args[0].is_nonnegative
    return isinstance(expr, sp.log) and not expr.args[0].is_positive
