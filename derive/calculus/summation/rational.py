"""The algebra of rational functions, with every other part of a formula taken as a symbol."""

import sympy as sp
from sympy import Expr, gamma

from derive.calculus.rewriting import factored
from derive.calculus.summation.terms import NoClosedForm
from derive.core.summation import MOST_TERMS


def partial_fractions(weight: Expr, j: Expr) -> tuple[Expr, ...]:
    if weight.is_polynomial(j):
        return (weight,)
    masked, back = _masked(weight, j)
    try:
        return tuple(term.xreplace(back) for term in sp.Add.make_args(sp.apart(masked, j)))
    except (sp.PolynomialError, NotImplementedError) as error:
        raise NoClosedForm from error


def _masked(expr: Expr, j: Expr | None = None) -> tuple[Expr, dict[Expr, Expr]]:
    """With a plain symbol for each part that is no rational function, and the way back."""
    marks: dict[Expr, Expr] = {}

    def mask(part: Expr) -> Expr:
        if part.is_Rational or part == j:
            return part
        if part.is_Add or part.is_Mul or (part.is_Pow and part.exp.is_Integer):
            return part.func(*map(mask, part.args))
        return marks.setdefault(part, sp.Symbol(f"#{len(marks):03}"))

    return mask(expr), {mark: part for part, mark in marks.items()}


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
    masked, back = _masked(with_fewest_calls(value))
    forms = (factored(masked), sp.factor(masked))
    return min(forms, key=sp.count_ops).xreplace(back)
