"""The algebra of rational functions, with every other part of a formula taken as a symbol."""

import sympy as sp
from sympy import Expr, gamma

from derive.calculus.polynomials import Masks
from derive.calculus.rewriting import factored
from derive.calculus.summation.terms import NoClosedForm
from derive.core.summation import MOST_TERMS


def partial_fractions(weight: Expr, j: Expr) -> tuple[Expr, ...]:
    if weight.is_polynomial(j):
        return (weight,)
    masked = (masks := Masks([j])).put_on(weight)
    try:
        return tuple(map(masks.take_off, sp.Add.make_args(sp.apart(masked, j))))
    except (sp.PolynomialError, NotImplementedError) as error:
        raise NoClosedForm from error


def with_fewest_calls(expr: Expr) -> Expr:
    """Gammas and polygammas whose arguments are a whole number apart, through the lowest one."""
    calls, steps = list(sp.ordered(expr.atoms(gamma, sp.polygamma))), {}
    for call in calls:
        x = call.args[-1]
        kin = (
            other
            for other in calls
            if other.func == call.func and other.args[:-1] == call.args[:-1]
        )
        gaps = (sp.expand(x - other.args[-1]) for other in kin)
        count = max(gap for gap in gaps if gap.is_Integer and gap <= MOST_TERMS)
        lowest, passed = call.func(*call.args[:-1], x - count), [x - k - 1 for k in range(count)]
        if isinstance(call, gamma):
            steps[call] = lowest * sp.Mul(*passed)
        else:
            n = call.args[0]
            steps[call] = lowest + (-1) ** n * sp.factorial(n) * sp.Add(
                *(y ** (-n - 1) for y in passed)
            )
    return expr.xreplace(steps)


def tidy(value: Expr) -> Expr:
    masked = (masks := Masks()).put_on(with_fewest_calls(value))
    return masks.take_off(min(factored(masked), sp.factor(masked), key=sp.count_ops))
