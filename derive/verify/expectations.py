"""An expectation with no closed form, in the notions that the provers have."""

from functools import cache

import sympy as sp
from sympy import Expr, S

from derive.calculus.chance.terms import standardised, terms_in
from derive.calculus.chance.transforms import known, opened
from derive.calculus.signs import evident_sign
from derive.core.chance import Expectation
from derive.core.variable import Var

_LEVEL = Var("level", positive=True)
_LEVEL.domain = sp.Interval.open(0, 1)


def over_levels(node: Expectation) -> Expr:
    """The integral of the body at the quantile of each level from 0 to 1.

    In the standard form of the law, a reparameterised expectation is the same integral. The terms
    whose expectations the law knows, for all parameters, come out of it.
    """
    z, value, law = standardised(node.law, node.body)
    body = node.body.xreplace({node.variable: value})
    if body.is_nonnegative and not body.has(sp.Add):
        return _integral(body, z, law)
    closed = rest = S.Zero
    for function, weight in terms_in(opened(body, z, law, evident_sign), z).items():
        found = known(function, z, law, evident_sign)
        if found is not None and all(need.is_positive for need in found.needs):
            closed += weight * found.value
        else:
            rest += weight * function
    return _integral(body, z, law) if closed == 0 else closed + _integral(rest, z, law)


def _integral(body: Expr, z: Var, law: Expr) -> Expr:
    if law.is_symmetric:
        body = (body + body.xreplace({z: -z})) / 2
    quantile = _quantile(type(law), bool(z.is_positive))(_LEVEL, *law.args)
    return sp.Integral(body.xreplace({z: quantile}), (_LEVEL, 0, 1)) if body != 0 else body


@cache
def _quantile(kind: type, is_positive: bool) -> sp.Function:
    """A function that the provers know nothing about but its sign."""
    call = sp.Function(f"{kind.__name__} quantile", real=True)
    return (lambda *args: sp.exp(call(*args))) if is_positive else call
