"""The run-time check of each argument, from its kind and its domain."""

from collections.abc import Collection
from typing import Any

from sympy import Expr, S

from derive.codegen.ir import Assign, Step, call
from derive.core.entries import Export
from derive.core.indices import FEATURES, Axis
from derive.core.symbols import Column, Labels, Vector, bounds
from derive.core.variable import Var


def limits(var: Var) -> dict[str, Any]:
    """A domain as keyword arguments."""
    low, high, low_open, high_open = bounds(var.domain)
    ends = {"above" if low_open else "at_least": low, "below" if high_open else "at_most": high}
    return {word: end for word, end in ends.items() if not end.is_infinite}


def _width(vector: Vector) -> Expr:
    return call("_row_width" if vector.range else "len", vector)


def argument_checks(export: Export, elementwise: bool, scanned: Collection[Var]) -> list[Step]:
    """A later pass looks for NaN in the `scanned` columns, which saves reading them twice."""
    checks: list[Step] = []
    first: dict[Axis, Var] = {}
    arguments = (*export.arguments, *export.floors)
    scalars = sorted((a for a in arguments if not a.axes), key=lambda var: var.serial)
    for var in (*(a for a in arguments if a.axes), *scalars):
        options = {} if isinstance(var, Labels) else limits(var)
        if isinstance(var, Labels):
            function = "_labels"
        elif isinstance(var, Column):
            function = "_column"
            options |= {"scan": False} if var in scanned and not options else {}
        elif isinstance(var, Vector):
            function = "_rows" if var.range else "_vector"
        else:
            function = "_whole_number" if var.is_whole else "_array" if elementwise else "_number"
        checks.append(Assign((var,), call(function, var.name, var, **options)))
        for axis in sorted(var.axes, reverse=True):
            other = first.setdefault(axis, var)
            if other != var:
                test, measure = ("_same_width", _width) if axis == FEATURES else ("_same_length", S)
                both = other.name, measure(other), var.name, measure(var)
                checks.append(Assign((), call(test, *both)))
    if elementwise and len(arguments) > 1:
        checks.append(Assign((), call("_broadcastable", *((a.name, a) for a in arguments))))
    return checks
