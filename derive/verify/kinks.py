"""Finds a derivative that is taken right on a kink, which a central difference cannot see."""

import sympy as sp
from mpmath import mp
from sympy import Expr

from derive.core.nodes import At, Slope
from derive.oracle.points import ordinary_point
from derive.oracle.reference import Oracle, describe
from derive.oracle.special import Undefined, Unreliable
from derive.verify.trials import inputs_of

_NEAR, _NEARER = sp.Rational(1, 10**12), sp.Rational(1, 10**16)


def slope_on_a_kink(oracle: Oracle, expr: Expr) -> str | None:
    """Where `expr` gives a symbol a value at which a derivative jumps."""
    for node in sp.ordered(expr.atoms(At)):
        if not oracle.contains(node.args[0], Slope):
            continue
        point = ordinary_point(inputs_of(oracle, node), 0)
        places = oracle.places(node, point)
        for var, value in node.values.items():
            if var.axes and var.is_nonzero:  # labels
                continue
            steps = (sign * step for step in (_NEAR, _NEARER) for sign in (-1, 1))
            beside = (At.of(node.args[0], {**node.values, var: value + step}) for step in steps)
            try:
                rows = [oracle.estimates(each, point, places) for each in beside]
            except (Undefined, Unreliable):
                continue
            for row in zip(*rows, strict=True):
                low, high, lower, higher = (estimate.value for estimate in row)
                # Across a kink, the gap does not shrink with the step.
                if abs(higher - lower) > max(abs(high - low) / 2, 1e-15 * (abs(higher) + 1e-15)):
                    return (
                        f"the derivative is taken on a kink: it jumps from {mp.nstr(lower, 8)} to "
                        f"{mp.nstr(higher, 8)} where {var} = {value}, at {describe(point)}"
                    )
    return None
