"""That an expectation with no closed form converges absolutely.

The integrand is bounded inside the support, and near each end by a rate of growth that the density
outweighs. Only upper bounds are sought, so "not shown" never means that it diverges.
"""

import functools
import itertools
from contextlib import suppress
from dataclasses import replace

import sympy as sp
from sympy import Expr, S

from derive.calculus.continuity import require_continuous
from derive.calculus.growth import LOG, LOG_LOG, Growth, Rates, Scale, combined
from derive.calculus.polynomials import terms_in
from derive.calculus.signs import Signs
from derive.calculus.work import Stuck, Work
from derive.core import nodes
from derive.core.expressions import STEPS, is_power
from derive.core.variable import Var
from derive.distributions import Law
from derive.functions import Phi, record_of

CONVERGES, DIVERGES = "the expectation converges", "the expectation does not converge"

Bound = list[Rates]  # the size is at most a constant times the sum of their exponentials

_LINEAR: Scale = (S.One, S.Zero)
_NO_LARGER = (sp.Add, sp.Max, sp.Min, sp.Abs, sp.floor, sp.ceiling, sp.asinh)  # than the arguments


def require_positive(need: Expr, work: Work) -> None:
    """For an expectation that exists only then."""
    if need.is_nonpositive:
        raise Stuck(DIVERGES)
    if not need.is_positive:
        work.require(f"{CONVERGES}, which needs {need} > 0", need, S.Zero, ">")


def require_convergence(function: Expr, z: Var, law: Law, signs: Signs) -> None:
    work, since = signs.work, len(signs.work.obligations)
    t = Var("t", positive=True)
    try:
        require_continuous(_without_jumps(function), z, work)
        work.obligations[since:] = (
            replace(duty, reason=f"{CONVERGES}, which needs that {duty.reason}")
            for duty in work.obligations[since:]
        )
        for end, side in zip(law.support, (-1, 1), strict=True):
            if end.is_infinite or not law.is_discrete:
                near, step = (side * t, S.One) if end.is_infinite else (end - side / t, t**-2)
                parts = (part.xreplace({z: near}) for part in (function, law.density(z), step))
                for rates in _product(list(map(_Bounds(t, signs).above, parts))):
                    _require_decay(rates, signs)
    except Stuck as stuck:
        raise Stuck(f"it was not shown that {CONVERGES}: {stuck}") from stuck


def _without_jumps(function: Expr) -> Expr:
    """What is continuous only if `function` is bounded on each closed interval."""
    if isinstance(function, sp.Piecewise):
        return sp.Tuple(*(_without_jumps(case.expr) for case in function.args))
    is_root = function.is_Pow and function.exp.is_positive and function.base.is_nonnegative
    if is_root or isinstance(function, (sp.Add, sp.Mul, nodes.Largest, *STEPS)):
        return sp.Tuple(*map(_without_jumps, function.args))
    if is_power(function):
        return _without_jumps(function.base)
    record = record_of(function)
    if nodes.is_linear(function) or (record and record.is_entire):
        return sp.Tuple(*map(_without_jumps, function.args))
    return function


def _require_decay(rates: Rates, signs: Signs) -> None:
    fastest = max((scale for scale in rates if scale > LOG), default=LOG)
    need = -rates.get(fastest, S.Zero) - int(fastest == LOG)
    if need.has(sp.oo, -sp.oo, sp.nan) or need.is_nonpositive:
        raise Stuck("its integrand may not fall fast enough")
    require_positive(need, signs.work)


def _product(bounds: list[Bound]) -> Bound:
    return [functools.reduce(combined, each, Rates()) for each in itertools.product(*bounds)]


class _Bounds:
    """As t grows. Where a leading term is not known, a formula is bounded through its parts."""

    def __init__(self, t: Var, signs: Signs) -> None:
        self._t, self._signs, self._growth = t, signs, Growth(t, signs)

    def above(self, expr: Expr) -> Bound:
        if not expr.has(self._t):
            return [{}]
        with suppress(Stuck):
            return [self._growth.lead(expr).rates]
        record = record_of(expr)
        if record and record.range.measure.is_finite:
            return [{}]
        if isinstance(expr, sp.Piecewise):
            return [rates for case in expr.args for rates in self.above(case.expr)]
        if isinstance(expr, (*_NO_LARGER, nodes.Largest)) or nodes.is_linear(expr):
            return [{}, *(rates for arg in expr.args for rates in self.above(arg))]
        if isinstance(expr, sp.log):
            both = (*self.above(expr.args[0]), *self.below(expr.args[0]))
            p, q = max(LOG, *(scale for rates in both for scale in rates), LOG_LOG)
            return [combined({}, {LOG: p, LOG_LOG: q})]
        if isinstance(expr, sp.loggamma):
            return self.above(sp.log(sp.gamma(expr.args[0])))
        if isinstance(expr, sp.polygamma):  # it has one pole, and grows no faster than a logarithm
            order, x = expr.args
            return self.above(sp.Abs(sp.log(x), evaluate=False)) + self.above(x ** -(order + 1))
        return self._of_power(expr, S.One)

    def below(self, expr: Expr) -> Bound:
        """A bound on its reciprocal."""
        if not expr.has(self._t):
            return [{}]
        with suppress(Stuck):
            lead = self._growth.lead(expr)
            self._growth.sign(lead.weight)
            return [combined({}, lead.rates, -S.One)]
        if isinstance(expr, Phi):
            return self.above(sp.exp(expr.args[0] ** 2))
        if isinstance(expr, nodes.Mean) and expr.body.is_positive:
            return self.below(expr.body)
        if isinstance(expr, sp.Max) or (expr.is_Add and all(map(self._has_no_minus, expr.args))):
            for part in sorted(expr.args, key=sp.count_ops):
                if part.is_positive:
                    return self.below(part)
        return self._of_power(expr, -S.One)

    def _has_no_minus(self, term: Expr) -> bool:
        return self._signs(term, strict=False) in (0, 1)

    def _of_power(self, expr: Expr, power: Expr) -> Bound:
        """A bound on a product, an exponential or a call, to the power 1 or -1."""
        bounded = self.above if power > 0 else self.below
        if expr.is_Mul:
            return _product(list(map(bounded, expr.args)))
        if isinstance(expr, sp.exp) or (expr.is_Pow and expr.exp.has(self._t)):
            base, exponent = expr.as_base_exp()
            return self._of_exp(power * exponent * sp.log(base))
        if expr.is_Pow and (sign := self._signs(power * expr.exp, strict=False)):
            inner = (self.above if sign > 0 else self.below)(expr.base)
            return [combined({}, rates, sign * power * expr.exp) for rates in inner]
        if isinstance(expr, sp.gamma):
            return [combined({}, self._stirling(expr.args[0]), power)]
        if (record := record_of(expr)) and record.expansion:
            return bounded(record.expansion(*expr.args))
        raise Stuck(f"the growth of {type(expr).__name__} is not known there")

    def _stirling(self, x: Expr) -> Rates:
        """The rates of gamma(x), for x that is affine in t or in 1/t."""
        line = terms_in(x, self._t)
        offset = line.pop(S.One, S.Zero)
        if line.keys() == {1 / self._t} and self._signs(offset) is not None:
            return {LOG: S.One} if offset == 0 else {}
        if line.keys() != {self._t} or self._signs(slope := line[self._t]) != 1:
            raise Stuck("the growth of gamma is not known there")
        return {(S.One, S.One): slope, _LINEAR: slope * (sp.log(slope) - 1), LOG: offset - S.Half}

    def _of_exp(self, exponent: Expr) -> Bound:
        factors = []
        for function, weight in terms_in(exponent, self._t).items():
            try:
                factors.append([self._growth.lead(sp.exp(weight * function)).rates])
            except Stuck:
                if not (weight * function).is_nonpositive:
                    factors.append(list(map(_unknown_rate, self.above(function))))
        return _product(factors)


def _unknown_rate(rates: Rates) -> Rates:
    """Those of exp(f), given those of f."""
    p, q = (rates.get(scale, S.Zero) for scale in (LOG, LOG_LOG))
    if rates.keys() - {LOG, LOG_LOG} or not (p.is_Rational and q.is_Rational):
        raise Stuck("its integrand may grow too fast")
    return {(p, q): sp.oo} if (p, q) > LOG_LOG else {}
