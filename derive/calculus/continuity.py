"""Continuity, which every step that argues from a slope relies on."""

import sympy as sp
from sympy import Expr, S

from derive.calculus.recurrences import written_out
from derive.calculus.work import Stuck, Work
from derive.core.expressions import is_power
from derive.core.graph import Graph, bound_by
from derive.core.nodes import is_linear
from derive.core.recurrences import Recurrence
from derive.core.symbols import bounds
from derive.core.variable import Var
from derive.functions import PUBLIC, record_of

# Functions that are continuous on the whole real line.
ENTIRE = tuple(head for head, record in PUBLIC.items() if record.is_entire)
_CONTINUOUS = (sp.Add, sp.Mul, sp.Integral, sp.Tuple, *ENTIRE)


def require_continuous(function: Expr, var: Var, work: Work) -> None:
    """On all of `var`'s domain. Without this, -1/x would integrate 1/x**2 over [-1, 1] to -2."""
    work.free.add(var)
    for node in sp.preorder_traversal(function):
        if not node.args or not node.has(var) or isinstance(node, _CONTINUOUS):
            continue
        if is_linear(node) and not bound_by(node):
            continue
        if isinstance(node, Recurrence):  # finitely many steps, each continuous in the one before
            step = written_out(node, node.before, Graph())
            require_continuous(step, node.before, work)
            continue
        if is_power(node):
            continue
        reason, record = f"{node} is continuous in {var}", record_of(node)
        if node.is_Pow:
            falls = node.exp.is_Integer and node.base.is_negative
            work.require(reason, node.base, S.Zero, "<" if falls else ">")
        elif record is None or record.smoothness == "jumps":
            raise Stuck(f"{node} is not known to be continuous")
        else:
            for arg, domain in zip(node.args, record.domain, strict=True):
                if arg.has(var):
                    _require_within(arg, domain, reason, work)


def _require_within(value: Expr, domain: sp.Set, reason: str, work: Work) -> None:
    if not isinstance(domain, sp.Interval):
        raise Stuck(f"it is not known that {reason}")
    for end, relation in zip(bounds(domain)[:2], "><", strict=True):
        if end.is_finite:
            work.require(reason, value, end, relation)
