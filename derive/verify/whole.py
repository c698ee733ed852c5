"""What follows from a number's being whole, which SymPy is not told."""

import sympy as sp
from sympy import Expr

from derive.core.variable import Var, is_whole

PERIODIC = (sp.floor, sp.ceiling, sp.frac, sp.sin, sp.cos, sp.tan, sp.cot, sp.sec, sp.csc)


def with_wholeness(expr: Expr) -> Expr:
    """`expr` with floor(n) as n, sin(pi n) as 0, (-1)**(2 n) as 1, and their like."""
    return expr.replace(_is_periodic, _simplified)


def least(expr: Expr) -> int | None:
    """The least value of a sum of whole numbers that each have one."""
    total = 0
    for var, weight in expr.as_coefficients_dict().items():
        is_bounded = isinstance(var, Var) and var.is_whole and var.domain.inf.is_finite
        if not weight.is_Integer or not (var == 1 or (is_bounded and weight > 0)):
            return None
        total += int(weight * (1 if var == 1 else var.domain.inf))
    return total


def _is_periodic(node: Expr) -> bool:
    return isinstance(node, PERIODIC) or (node.is_Pow and node.base == -1)


def _simplified(node: Expr) -> Expr:
    # The stand-ins have no signs, so SymPy's faulty reasoning about those has nothing to go on.
    parts = node.args[-1].atoms(Var, sp.floor, sp.ceiling, sp.sign)
    whole = {part: sp.Dummy(integer=True) for part in parts if is_whole(part)}
    argument = node.args[-1].xreplace(whole)
    if not whole or not argument.is_polynomial():
        return node
    return node.func(*node.args[:-1], argument).xreplace({new: old for old, new in whole.items()})
