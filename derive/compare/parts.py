"""The values of a formula's parts, which show what code must go through on its way."""

import contextlib
import sys
from collections.abc import Callable, Iterator

import sympy as sp
from mpmath import mp
from sympy import Expr

from derive.core.nodes import Slope
from derive.core.symbols import Quantity
from derive.oracle.points import Point
from derive.oracle.reference import Oracle
from derive.oracle.special import Real, Undefined, Unreliable
from derive.printing.plain import plain_text

_MOST_PARTS, _MOST_ENTRIES = 60, 200


def parts_at(
    oracle: Oracle,
    result: Quantity,
    point: Point,
    wanted: Callable[[Expr], bool] = lambda part: True,
) -> Iterator[tuple[Expr, list[Real]]]:
    """Each name, and each sum, product, power or call in a definition, with its entries."""
    names = oracle.graph.names(result)
    parts: dict[Expr, None] = {}
    for name in sorted(names, key=lambda var: var.serial):
        inner = sp.postorder_traversal(oracle.graph.formula(name))
        parts |= dict.fromkeys(
            x for x in inner if x.is_Add or x.is_Mul or x.is_Pow or x.is_Function
        )
        parts[name] = None
    for part in [x for x in parts if x.free_symbols and wanted(x)][:_MOST_PARTS]:
        if {*oracle.graph.inputs(part)} <= point.keys() and not oracle.contains(part, Slope):
            with contextlib.suppress(Undefined, Unreliable):
                if len(places := oracle.places(part, point)) < _MOST_ENTRIES:
                    yield part, oracle.values(part, point, places, 15)


def out_of_range(oracle: Oracle, result: Quantity, point: Point) -> dict[str, str]:
    """Under "underflow" and "overflow", the first part that does so, in words."""
    found: dict[str, str] = {}
    for part, values in parts_at(oracle, result, point, _can_leave_the_range):
        for value in filter(mp.isfinite, values):
            if value and not sys.float_info.min <= abs(value) <= sys.float_info.max:
                kind = "underflow" if abs(value) < 1 else "overflow"
                found.setdefault(kind, f"{plain_text(part)} is {mp.nstr(value, 3)}")
    return found


def _can_leave_the_range(part: Expr) -> bool:
    return bool(part.is_Pow or (part.is_Function and not isinstance(part, sp.log)))
