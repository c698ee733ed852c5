"""Reads a function of a standard variable as one whose expectation its law's record knows."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import sympy as sp
from sympy import Expr, S

from derive.calculus.chance.terms import tidied
from derive.calculus.polynomials import terms_in
from derive.calculus.rewriting import factored
from derive.calculus.signs import Sign
from derive.core.expressions import is_power
from derive.core.variable import Var
from derive.distributions import Law, Transform
from derive.functions import record_of

_EXPONENTS = sp.Dummy("s", real=True), sp.Dummy("t", real=True)
_SIZE = Var("size", positive=True)  # of a variable whose law is symmetric
_HIGHEST_POWER = 16
_NOT_REAL = (sp.I, sp.re, sp.im, sp.arg, sp.atan2, sp.zeta)  # or not in our functions


class Known(NamedTuple):
    value: Expr
    needs: tuple[Expr, ...] = ()  # it exists if each of these is positive


def known(function: Expr, z: Var, law: Law, sign: Sign) -> Known | None:
    """`law` is a standard one, and z has it."""
    general, x = law.general()
    parameters = dict(zip(general.args, law.args, strict=True))
    for transform in _transforms(type(law)):
        is_folded = any(statistic.has(sp.Abs) for statistic in transform.statistics)
        own = _SIZE if is_folded else z
        statistics = [each.xreplace({**parameters, x: own}) for each in transform.statistics]
        halves = [function.xreplace({z: side * own}) for side in (1, -1)[: 1 + is_folded]]
        reader = _TermReader(own, statistics, sign)
        parts = [
            (weight / len(halves), reader.value(term, transform))
            for half in halves
            for term, weight in terms_in(reader.with_waves(reader.opened(half)), own).items()
        ]
        found = [(weight, part) for weight, part in parts if part is not None]
        if len(found) == len(parts):
            value = sp.Add(*(weight * part.value for weight, part in found)).xreplace(parameters)
            value = sp.expand_complex(value).as_real_imag()[0] if value.has(sp.I) else value
            needs = (need.xreplace(parameters) for _, part in found for need in part.needs)
            if not value.has(*_NOT_REAL):
                return Known(value, tuple(dict.fromkeys(needs)))
    return None


def opened(expr: Expr, z: Var, law: Law, sign: Sign) -> Expr:
    """With logarithms split and densities written out, so that more of its terms are known."""
    general, x = law.general()
    values = dict(zip((*general.args, x), (*law.args, z), strict=True))
    statistics = (each for transform in _transforms(type(law)) for each in transform.statistics)
    return _TermReader(z, [each.xreplace(values) for each in statistics], sign).opened(expr)


@cache
def _transforms(kind: type[Law]) -> tuple[Transform, ...]:
    law, x = kind.general()
    return tuple(law.transforms(x, *_EXPONENTS))


class _TermReader:
    def __init__(self, z: Var, statistics: Sequence[Expr], sign: Sign) -> None:
        self._z, self._statistics, self._sign = z, statistics, sign
        self._bases = [each.args[0] for each in statistics if isinstance(each, sp.log)]

    def opened(self, expr: Expr) -> Expr:
        if not expr.has(self._z) or not isinstance(expr, sp.Add | sp.Mul | sp.Pow | sp.Function):
            return expr
        if isinstance(expr, sp.Piecewise):
            return expr
        expr = expr.func(*map(self.opened, expr.args))
        if isinstance(expr, sp.log) and (parts := self._split(expr.args[0])):
            return sp.expand_log(sp.log(parts[0]), deep=False) + parts[1]
        if isinstance(expr, sp.sin | sp.cos):
            return self._by_addition(expr) if sp.cos(self._z) in self._statistics else expr
        record = record_of(expr)
        if record and record.expansion and not record.grows:
            return self.opened(record.expansion(*expr.args))
        return expr

    def with_waves(self, function: Expr) -> Expr:
        """Sines and cosines that are factors, as complex exponentials. The whole stays real."""
        if function.is_Add or function.is_Mul or is_power(function):
            return function.func(*map(self.with_waves, function.args))
        if not isinstance(function, sp.sin | sp.cos) or sp.cos(self._z) in self._statistics:
            return function
        is_wave = terms_in(function.args[0], self._z).keys() - {S.One} == {self._z}
        return function.rewrite(sp.exp, deep=False) if is_wave else function

    def _by_addition(self, call: Expr) -> Expr:
        offset, turn = call.args[0].as_independent(self._z, as_Add=True)
        angle = sp.Dummy()
        return sp.expand_trig(call.func(angle + turn)).xreplace({angle: offset})

    def _split(self, expr: Expr) -> tuple[Expr, Expr] | None:
        """A constant and the logarithm of the rest, if that is a product of positive factors."""
        constant, logarithm = S.One, S.Zero
        for factor in sp.Mul.make_args(factored(expr)):
            base, power = factor.as_base_exp()
            if not factor.has(self._z):
                constant *= factor
            elif not base.has(self._z):
                if self._sign(base) != 1:
                    return None
                logarithm += power * sp.log(base)
            elif (parts := self._of_base(base)) is None:
                return None
            elif power.has(self._z):
                logarithm += power * (sp.log(parts[0]) + parts[1])
            else:
                constant, logarithm = constant * parts[0] ** power, logarithm + power * parts[1]
        return constant, logarithm

    def _of_base(self, base: Expr) -> tuple[Expr, Expr] | None:
        if base.is_Mul:
            return self._split(base)
        for other in self._bases if base.is_Add else ():
            ratio = sp.cancel(base / other) if other.is_Add else base
            if not any(total.has(self._z) for total in ratio.atoms(sp.Add)):
                parts = self._split(ratio)
                return parts and (parts[0], parts[1] + sp.log(other))
        return (S.One, sp.log(base)) if base.is_positive else None

    def value(self, term: Expr, transform: Transform) -> Known | None:
        """Of a product of powers of the statistics, times an exponential of them."""
        counts, constant, exponent = dict.fromkeys(self._statistics, 0), S.One, S.Zero
        for factor in sp.Mul.make_args(term):
            base, power = factor.as_base_exp()
            if base in counts and power.is_Integer and 0 < power <= _HIGHEST_POWER:
                counts[base] += int(power)
            elif isinstance(factor, sp.exp):
                exponent += factor.args[0]
            elif parts := self._split(factor):
                constant, exponent = constant * parts[0], exponent + parts[1]
            else:
                return None
        rates = {key: tidied(rate) for key, rate in terms_in(exponent, self._z).items()}
        rates = {key: rate for key, rate in rates.items() if rate != 0}
        constant *= sp.exp(rates.pop(S.One, S.Zero))
        if not rates.keys() <= counts.keys():
            return None
        at = {s: rates.get(each, S.Zero) for s, each in zip(_EXPONENTS, counts, strict=False)}
        numbers = tuple((s, rate) for s, rate in at.items() if rate.is_Rational)
        real = {s: sp.re(rate) if rate.has(sp.I) else rate for s, rate in at.items()}
        needs = (need.xreplace(real) for need in transform.needs)
        value = _derivative(transform.value, tuple(counts.values()), numbers).xreplace(at)
        return Known(constant * value, tuple(need for need in needs if not need.is_positive))


@cache
def _derivative(value: Expr, counts: tuple[int, ...], at: tuple[tuple[Expr, Expr], ...]) -> Expr:
    numbers = dict(at)
    for s, count in zip(_EXPONENTS, counts, strict=False):
        value = value.diff(s, count).xreplace({s: numbers.get(s, s)})
    calls = value.atoms(sp.gamma, sp.polygamma)
    value = value.xreplace({call: sp.expand_func(call) for call in calls})
    return value if value.has(*_EXPONENTS, sp.zoo, sp.nan) else sp.factor(value)
