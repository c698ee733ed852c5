"""Prints a recurrence as one loop over its positions, whose arrays are made before it."""

from collections.abc import Callable, Sequence

from derive.codegen import ir
from derive.codegen.backends.loops.scope import Scope, Store, indented, shape
from derive.core.indices import Axis
from derive.core.variable import Var


def scan_lines(
    step: ir.Scan, scope: Scope, print_steps: Callable[[Sequence[ir.Operation]], list[str]]
) -> list[str]:
    axis, length = step.axis, scope.length(step.axis)
    turn = scope.letter(axis)
    if step.target not in scope.stores:  # a result has its array already
        layout = (axis, *ir.in_order(step.target.axes - {axis}))
        scope.stores[step.target] = Store(scope.named(step.target), layout)
        room = [_room(scope.stores[step.target], scope)]
    else:
        room = []
    for value in step.parameters:
        scope.stores[value] = Store(scope.named(value), ir.in_order(value.axes))
        room += [_room(scope.stores[value], scope)] if value.axes else []
    before, *entries = step.parameters

    def copy(source: Var, *targets: Var, at: str = turn) -> list[str]:
        """Entry by entry, at one position of those that have the axis."""
        axes = ir.in_order(source.axes - {axis})
        places: dict[Axis, str] = {axis: at, **{each: scope.letter(each) for each in axes}}
        written = " = ".join(scope.stores[target].entry(places) for target in targets)
        lines = [f"{written} = {scope.read(source, places)}"]
        for each in reversed(axes):
            lines = [f"for {places[each]} in range({scope.length(each)}):", *indented(lines)]
        return lines

    body = [line for pair in zip(step.arrays, entries, strict=True) for line in copy(*pair)]
    scope.room = room
    body += print_steps(step.body)
    scope.room = None
    first = copy(step.start, before, step.target, at=f"{length} - 1" if step.reverse else "0")
    turns = f"{length} - 2, -1, -1" if step.reverse else f"1, {length}"
    body += copy(step.step, before, step.target)
    return [*room, *first, f"for {turn} in range({turns}):", *indented(body)]


def _room(store: Store, scope: Scope) -> str:
    return f"{store.name} = np.empty({shape(map(scope.length, store.axes))})"
