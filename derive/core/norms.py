"""Norms: the formulas that have a corner where they are 0, and whose slope is taken as 0 there."""

from collections.abc import Callable

import sympy as sp
from sympy import Expr

from derive.core.nodes import Largest, Node, is_linear
from derive.core.symbols import Quantity


def is_size(expr: Expr, formula: Callable[[Quantity], Expr]) -> bool:
    """Whether it is made of squares and absolute values, so that it is 0 only at its least.

    A name that has a domain is none: its author has said what may happen at 0.
    """
    if isinstance(expr, Quantity):
        return not expr.conditional and is_size(formula(expr), formula)
    if expr.is_Pow and not expr.exp.is_nonpositive:
        return bool(expr.exp.is_even) or is_size(expr.base, formula)
    if expr.is_Mul:
        others = [factor for factor in expr.args if not is_size(factor, formula)]
        return len(others) < len(expr.args) and bool(sp.Mul(*others).is_nonnegative)
    if expr.is_Add:
        sizes = [is_size(term, formula) for term in expr.args]
        rest = (term for term, size in zip(expr.args, sizes, strict=True) if not size)
        return any(sizes) and all(term.is_nonnegative for term in rest)
    if isinstance(expr, Node):
        parts = [expr.args[k] for k in expr.linear_in] if is_linear(expr) else []
        parts = [expr.body] if isinstance(expr, Largest) else parts
        return bool(parts) and all(part == 0 or is_size(part, formula) for part in parts)
    return isinstance(expr, sp.Abs)


def radicands(expr: Expr, formula: Callable[[Quantity], Expr]) -> list[Expr]:
    """What stands under the root of each norm in `expr` that can be 0."""
    roots = (x for x in expr.atoms(sp.Pow) if not x.exp.is_integer and not x.base.is_positive)
    return [root.base for root in sp.ordered(roots) if is_size(root.base, formula)]
