"""The run-time check of each argument, from its kind and its domain."""

from collections.abc import Collection, Sequence

from sympy import Expr

from derive.codegen import ir
from derive.codegen.ir import Accept, Agree, ArgumentForm, Extent, Operation
from derive.core.entries import Export
from derive.core.indices import Axis
from derive.core.symbols import Choice, Column, Labels, Vector, bounds, is_masked
from derive.core.variable import Var


def limits(var: Var) -> tuple[tuple[str, Expr], ...]:
    """The finite ends of a domain."""
    low, high, low_open, high_open = bounds(var.domain)
    ends = {"above" if low_open else "at_least": low, "below" if high_open else "at_most": high}
    return tuple((word, end) for word, end in ends.items() if not end.is_infinite)


def _arrays(export: Export) -> list[Var]:
    """Choices come last, since their check needs the length of their axis."""
    arrays = (argument for argument in export.arguments if argument.axes)
    return sorted(arrays, key=lambda array: isinstance(array, Choice))


def extents(export: Export) -> dict[Axis, Extent]:
    found: dict[Axis, Extent] = {}
    for array in _arrays(export):
        for dimension, axis in enumerate(array.dimensions):
            found.setdefault(axis.base, Extent(array, dimension))
    return found


def _form(var: Var, elementwise: bool) -> ArgumentForm:
    if isinstance(var, Labels):
        return ArgumentForm.LABELS
    if isinstance(var, Choice):
        is_plain = isinstance(var, Column) and var.ignore is None
        return ArgumentForm.CHOICE if is_plain else ArgumentForm.CHOICES
    if is_masked(var):
        return ArgumentForm.MASKED
    if isinstance(var, Vector):
        return ArgumentForm.ROWS if var.range else ArgumentForm.VECTOR
    if var.axes:
        return ArgumentForm.COLUMN if isinstance(var, Column) else ArgumentForm.ARRAY
    if var.is_whole:
        return ArgumentForm.WHOLE_NUMBER
    return ArgumentForm.ELEMENTWISE if elementwise else ArgumentForm.NUMBER


def argument_checks(
    export: Export, elementwise: bool, steps: Sequence[Operation]
) -> list[Accept | Agree]:
    checks: list[Accept | Agree] = []
    first, scanned = extents(export), _scanned(steps)
    arguments = (*export.arguments, *export.floors)
    scalars = sorted((a for a in arguments if not a.axes), key=lambda var: var.serial)
    for var in (*_arrays(export), *scalars):
        form = _form(var, elementwise)
        ends = () if isinstance(var, Labels | Choice) else limits(var)
        scan = bool(ends) or var not in scanned or is_masked(var)
        checks.append(Accept(var, form, ends, scan))
        for dimension, axis in enumerate(var.dimensions):
            if (own := Extent(var, dimension)) != first[axis.base]:
                checks.append(Agree(axis.base, first[axis.base], own))
    return checks


def _scanned(steps: Sequence[Operation]) -> Collection[Var]:
    """The columns whose every entry goes into some class's moments, before anything else."""
    conditions = {step.target: step.conditions for step in steps if isinstance(step, ir.Members)}
    scanned = set()
    for step in steps:
        if isinstance(step, ir.Moments):
            classes = [conditions[members] for members in step.classes]
            single = [own[0] for own in classes if len(own) == 1]
            if () in classes or any((labels, -value) in single for labels, value in single):
                scanned.add(step.column)
    return scanned
