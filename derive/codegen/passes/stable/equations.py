"""An equation whose sides may both overflow, in units of its largest term.

A positive factor keeps the residual's sign. Where it is not 1 the solver gets no slope and bisects:
Newton's steps along an exponential have one length, however far off the root is.
"""

from typing import NamedTuple

import sympy as sp
from sympy import Expr, S

from derive.codegen.passes.stable.logarithms import can_overflow, size_and_sign
from derive.codegen.passes.stable.terms import is_positive
from derive.core.nodes import Largest, Mean
from derive.functions.elementary import Expm1, Held

_LARGEST_LOG = 60  # of a term that is left as it is, within the range of float32


class _Term(NamedTuple):
    log_size: Expr
    weight: Expr


def in_range(residual: Expr, slope: Expr) -> tuple[Expr, Expr]:
    terms: list[_Term] = []
    scaled = _over(residual, unit := sp.Dummy(real=True), terms)
    if any(all(is_positive(side * term.weight, True) for term in terms) for side in (1, -1)):
        return residual, slope  # infinity has the right sign
    peak = Held(sp.Max(0, *(term.log_size - _LARGEST_LOG for term in terms), evaluate=False))
    return scaled.xreplace({unit: peak}), sp.Piecewise((0, peak > 0), (slope, True))


def _grows(expr: Expr) -> bool:
    return can_overflow(expr) or expr.has(sp.sinh, Expm1)


def _over(expr: Expr, unit: Expr, terms: list[_Term], weight: Expr = S.One) -> Expr:
    """weight * expr / exp(unit). Its terms that may overflow are added to the list."""
    large, others = sp.sift(sp.Mul.make_args(expr), _grows, binary=True)
    core, weight = sp.Mul(*large), weight * sp.Mul(*others)
    if core.is_Add:
        return sp.Add(*(_over(term, unit, terms, weight) for term in core.args))
    if isinstance(core, Mean):
        body = _over(core.body, unit, own := list[_Term](), weight)
        terms += (_Term(Largest(log_size, core.args[1]), sign) for log_size, sign in own)
        return Mean(body, core.args[1])
    size, rest = size_and_sign(core)
    if isinstance(core, sp.sinh | Expm1):  # what is left of either keeps its digits near 0
        (x,) = core.args
        size = abs(x) if isinstance(core, sp.sinh) else sp.Max(x, 0)
        rest = -sp.sign(x) * (Expm1(-2 * size) / 2 if isinstance(core, sp.sinh) else Expm1(-abs(x)))
    if size != 0:
        terms.append(_Term(size + sp.log(abs(weight)), weight * rest))
    return weight * rest * sp.exp(size - unit)
