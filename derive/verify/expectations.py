"""An expectation with no closed form, in the notions that the provers have."""

from functools import cache

import sympy as sp
from sympy import Expr, S

from derive.calculus.chance.terms import standardised
from derive.calculus.chance.transforms import known, opened
from derive.calculus.polynomials import terms_in
from derive.calculus.signs import evident_sign
from derive.core.chance import Expectation
from derive.core.expressions import is_power
from derive.core.variable import Var
from derive.functions import record_of
from derive.functions.record import Special

_LEVEL = Var("level", positive=True)
_LEVEL.domain = sp.Interval.open(0, 1)


def over_levels(node: Expectation) -> Expr:
    """The integral of the body at the quantile of each level from 0 to 1.

    In the standard form of the law, a reparameterised expectation is the same integral. The terms
    whose expectations the law knows, for all parameters, come out of it.
    """
    z, value, law = standardised(node.law, node.body)
    body = node.body.xreplace({node.variable: value})
    closed, rest, is_changed = S.Zero, S.Zero, False
    waiting = list(terms_in(opened(body, z, law, evident_sign), z).items())
    for function, weight in waiting:  # the list grows meanwhile
        found = known(function, z, law, evident_sign)
        if found is not None and all(need.is_positive for need in found.needs):
            closed, is_changed = closed + weight * found.value, True
        elif law.is_normal and (slope := _by_steins_lemma(function, z)) is not None:
            waiting += terms_in(weight * slope, z).items()
            is_changed = True
        else:
            rest += weight * function
    return closed + _integral(rest, z, law) if is_changed else _integral(body, z, law)


def _by_steins_lemma(term: Expr, z: Var) -> Expr | None:
    """E[z g(z)] = E[g'(z)] for a smooth g, so that both gradient estimators are one integral."""
    powers = (factor.as_base_exp() for factor in sp.Mul.make_args(term))
    if not any(base == z and power.is_Integer and power > 0 for base, power in powers):
        return None
    for part in sp.preorder_traversal(term):
        is_smooth = part.is_Pow and (part.base.is_positive or is_power(part))
        is_smooth |= isinstance(part, sp.log) and bool(part.args[0].is_positive)
        if record := record_of(part):
            is_smooth |= record.is_entire and record.smoothness == "smooth"
        if part.has(z) and not (is_smooth or part.is_Add or part.is_Mul or part == z):
            return None
    return (term / z).diff(z)


def _integral(body: Expr, z: Var, law: Expr) -> Expr:
    if law.is_symmetric:
        body = (body + body.xreplace({z: -z})) / 2
    if not isinstance(quantile := law.quantile(_LEVEL), Special):
        quantile = _quantile(type(law).__name__, bool(z.is_positive))(_LEVEL, *law.args)
    return sp.Integral(body.xreplace({z: quantile}), (_LEVEL, 0, 1)) if body != 0 else body


@cache
def _quantile(name: str, is_positive: bool) -> sp.Function:
    """A function that the provers know nothing about but its sign."""
    call = sp.Function(f"{name} quantile", real=True)
    return (lambda *args: sp.exp(call(*args))) if is_positive else call
