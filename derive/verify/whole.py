"""What follows from a number's being whole, which SymPy is not told."""

import sympy as sp
from sympy import Expr

from derive.core.variable import Var

_PERIODIC = (sp.floor, sp.ceiling, sp.frac, sp.sin, sp.cos, sp.tan)


def with_wholeness(expr: Expr) -> Expr:
    """`expr` with floor(n) as n, sin(pi n) as 0, (-1)**(2 n) as 1, and their like."""
    return expr.replace(_may_simplify, _simplified)


def _may_simplify(node: Expr) -> bool:
    if not (isinstance(node, _PERIODIC) or (node.is_Pow and node.base == -1)):
        return False
    argument = node.args[-1]
    return any(var.is_whole for var in argument.atoms(Var)) and bool(argument.is_polynomial())


def _simplified(node: Expr) -> Expr:
    # The stand-ins have no signs, so SymPy's faulty reasoning about those has nothing to go on.
    whole = {var: sp.Dummy(integer=True) for var in node.atoms(Var) if var.is_whole}
    return node.xreplace(whole).xreplace({dummy: var for var, dummy in whole.items()})
