"""Continuity, which every step that argues from a slope relies on."""

import sympy as sp
from sympy import Expr, S

from derive.calculus.work import Stuck, Work
from derive.core.nodes import Mean
from derive.core.variable import Var
from derive.functions import PUBLIC

# Functions that are continuous on the whole real line.
ENTIRE = tuple(head for head, record in PUBLIC.items() if record.is_entire)
_CONTINUOUS = (sp.Add, sp.Mul, sp.Integral, sp.Tuple, Mean, *ENTIRE)


def require_continuous(function: Expr, var: Var, work: Work) -> None:
    """On all of `var`'s domain. Without this, -1/x would integrate 1/x**2 over [-1, 1] to -2."""
    work.free.add(var)
    for node in sp.preorder_traversal(function):
        if not node.args or not node.has(var) or isinstance(node, _CONTINUOUS):
            continue
        if node.is_Pow and node.exp.is_Integer and node.exp > 0:
            continue
        if not node.is_Pow and not isinstance(node, sp.log):
            raise Stuck(f"{node} is not known to be continuous")
        work.require(f"{node} is continuous in {var}", node.args[0], S.Zero, ">")
