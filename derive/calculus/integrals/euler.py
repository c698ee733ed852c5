"""Integrals that a change of scale or power turns into a gamma or a beta integral."""

from dataclasses import dataclass, field

import sympy as sp
from sympy import Expr, S

from derive.calculus.partials import UNDER_INTEGRAL
from derive.calculus.polynomials import distributed
from derive.calculus.signs import Signs
from derive.calculus.work import Work
from derive.functions import gammainc


@dataclass
class _Term:
    """weight * x**(s - 1) * exp(-rate * x**k) * (1 + c * x**k)**m, times powers of logarithms."""

    weight: Expr = S.One
    s: Expr = S.One
    k: Expr | None = None
    rate: Expr = S.Zero
    c: Expr = S.Zero
    m: Expr = S.Zero
    logs: list[Expr] = field(default_factory=list)  # of x, or of 1 + c * x**k

    def spelled(self, x: Expr) -> Expr:
        power = x ** (self.k or 1)
        factors = x ** (self.s - 1) * sp.exp(-self.rate * power) * (1 + self.c * power) ** self.m
        return self.weight * factors * sp.Mul(*map(sp.log, self.logs))


def euler_integral(body: Expr, x: Expr, high: Expr, signs: Signs, work: Work) -> Expr | None:
    """From 0 to `high`, where `x` is a positive symbol; None if `body` is of another kind."""
    terms = [_read(term, x, signs) for term in distributed(body, x)]
    known = [term for term in terms if term is not None]
    values = [_value(term, x, high, signs) for term in known]
    if len(known) < len(terms) or None in values:
        return None
    spelled = sp.Add(*(term.spelled(x) for term in known))
    work.require("the integrand is that of a gamma or beta integral", spelled, body)
    if any(term.logs for term in known):
        work.lemmas.add(UNDER_INTEGRAL)
    return sp.Add(*values)


def _monomial(expr: Expr, x: Expr) -> tuple[Expr, Expr] | None:
    """(c, k) with expr = c * x**k."""
    weight, varying = sp.expand_power_base(expr).as_independent(x, as_Add=False)
    powers = [factor.as_base_exp() for factor in sp.Mul.make_args(varying)]
    if any(base != x or power.has(x) for base, power in powers):
        return None
    return weight, sp.Add(*(power for _, power in powers))


def _read(expr: Expr, x: Expr, signs: Signs) -> _Term | None:
    term = _Term()

    def shares_power(part: Expr) -> Expr | None:
        """The factor of x**k in `part`, where every such part must have one k."""
        found = _monomial(sp.factor_terms(part), x)
        if found is None or term.k not in (None, found[1]):
            return None
        term.k = found[1]
        return found[0]

    def binomial(base: Expr) -> Expr | None:
        """The constant in base = constant * (1 + c * x**k)."""
        constant, varying = sp.expand_mul(base).as_independent(x, as_Add=True)
        weight = shares_power(varying) if signs(constant) == 1 else None
        if weight is None or term.c not in (0, weight / constant):
            return None
        term.c = weight / constant
        return constant

    for factor in sp.Mul.make_args(expr):
        base, power = factor.as_base_exp()
        if not factor.has(x):
            term.weight *= factor
        elif monomial := _monomial(factor, x):
            term.weight, term.s = term.weight * monomial[0], term.s + monomial[1]
        elif base == sp.E:
            constant, varying = sp.expand_mul(power).as_independent(x, as_Add=True)
            if (rate := shares_power(-varying)) is None:
                return None
            term.weight, term.rate = term.weight * sp.exp(constant), term.rate + rate
        elif isinstance(base, sp.log) and power.is_Integer and 0 < power <= 4:
            if base.args[0] != x and binomial(base.args[0]) != 1:
                return None
            term.logs += [base.args[0]] * int(power)
        elif not power.has(x) and (constant := binomial(base)) is not None:
            term.weight, term.m = term.weight * constant**power, term.m + power
        else:
            return None
    return term


def _value(term: _Term, x: Expr, high: Expr, signs: Signs) -> Expr | None:
    """A logarithm in the integrand is a derivative in the exponent beside it."""
    s, m, k = sp.Dummy(real=True), sp.Dummy(real=True), term.k or S.One
    if not (direction := signs(k)) or signs(term.s / k) != 1:
        return None
    if high == sp.oo and term.c == 0 and signs(term.rate) == 1:
        value = sp.gamma(s / k) / term.rate ** (s / k)
    elif term.rate != 0:
        if term.logs or term.c != 0 or direction < 0 or signs(term.rate) != 1:
            return None
        value = sp.gamma(s / k) / term.rate ** (s / k) * gammainc(s / k, term.rate * high**k)
    elif high == sp.oo and signs(term.c) == 1 and signs(-term.m - term.s / k) == 1:
        value = _beta(s / k, -m - s / k) / term.c ** (s / k)
    elif high != sp.oo and direction > 0 and signs(term.m + 1) == 1:
        share = sp.powsimp(-term.c * high**k)
        if share in (0, 1):
            value = _beta(s / k, m + 1) * high**s
        elif not term.logs and signs(-term.c) == 1 and signs(1 - share, strict=False) == 1:
            part = sp.betainc_regularized(s / k, m + 1, 0, share)
            value = _beta(s / k, m + 1) * part / (-term.c) ** (s / k)
        else:
            return None
    else:
        return None
    for inner in term.logs:
        value = value.diff(s if inner == x else m)
    value = value.xreplace({s: term.s, m: term.m})
    return term.weight * value.replace(sp.gamma, lambda a: sp.gamma(sp.expand(a))) * direction / k


def _beta(a: Expr, b: Expr) -> Expr:
    return sp.gamma(a) * sp.gamma(b) / sp.gamma(a + b)
