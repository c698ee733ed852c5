"""Conditions on the terms of a reduction.

A reduction over some of its terms is an ordinary one, whose body is a *gate*: the term where the
condition holds, and elsewhere a number that changes nothing. That is 0 in a sum, 1 in a product and
-oo in a maximum. No stage evaluates the branch of a case distinction that is not taken.
"""

from typing import Any

import sympy as sp
from sympy import Expr, S

from derive.core import nodes
from derive.core.indices import Position
from derive.core.symbols import Array, Choice, Labels

# What stands for a term that is left out.
NEUTRAL: dict[type, Expr] = {
    nodes.Total: S.Zero,
    nodes.Tally: S.Zero,
    nodes.Mean: S.Zero,
    nodes.Product: S.One,
    nodes.Largest: S.NegativeInfinity,
}


def kept(term: Any, condition: Any, otherwise: Any = 0) -> Expr:
    """`term` where the condition holds."""
    if condition in (sp.true, sp.false) or term == otherwise:
        return S(term if condition == sp.true else otherwise)
    return sp.Piecewise((term, condition), (otherwise, True))


def parts(body: Expr, otherwise: Any = 0) -> tuple[Expr, Any]:
    """The term and the condition of a gate. Any other formula has the condition `true`."""
    if isinstance(body, sp.Piecewise) and body.args[1:] == ((S(otherwise), sp.true),):
        return body.args[0].expr, body.args[0].cond
    return body, sp.true


def is_selection(test: Any) -> bool:
    """Whether it is about positions, choices, labels or masks, and not about a formula's branch."""
    masks = (array.tests for array in test.atoms(Array))
    return test.has(Position, Choice, Labels, nodes.Unmasked) or any(masks)


def terms_of(reduction: nodes.Reduction) -> tuple[Expr, Any]:
    """A reduction's term, and the condition under which it counts."""
    neutral = NEUTRAL.get(type(reduction))
    return (reduction.body, sp.true) if neutral is None else parts(reduction.body, neutral)
