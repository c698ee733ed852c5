"""Finds the contractions that are products of matrices, and prints them as calls of BLAS."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeGuard

from sympy import Expr

from derive.codegen import ir
from derive.codegen.backends.loops.nests import MatrixProduct
from derive.codegen.backends.loops.scope import Block, Scope, indented
from derive.core.indices import Axis
from derive.core.variable import Var

Axes = tuple[Axis, ...]


def is_product(step: ir.Operation) -> TypeGuard[ir.Contract]:
    """With a vector on one side there is one multiplication per entry, and a loop is as quick."""
    if not isinstance(step, ir.Contract):
        return False
    left, right = ir.axes_of(step.left), ir.axes_of(step.right)
    is_complete = step.axis in left & right and step.indices == left | right
    return is_complete and bool(left - right and right - left)


def with_products(
    steps: Sequence[ir.Operation], scope: Scope, block: Block | None
) -> Iterator[ir.Operation]:
    """Each product follows the copies that lay its factors out as matrices of float64."""
    copies: dict[tuple[Expr, Axes], ir.Value] = {}
    for step in steps:
        if not (is_product(step) and (layouts := _layouts(step, scope, block))):
            yield step
            continue
        factors = []
        for side, layout in layouts:
            if not _lies_ready(side, layout, scope, block) and (side, layout) not in copies:
                hint = f"{scope.word(side)}_matrix" if isinstance(side, Var) else "matrix"
                copy = copies[side, layout] = ir.value_for(side, hint)
                scope.layouts[copy] = layout
                yield ir.Map(copy, side)
            factors.append(copies.get((side, layout), side))
        yield MatrixProduct(step.target, step.axis, step.members, *factors)


def _layouts(step: ir.Contract, scope: Scope, block: Block | None) -> list[tuple[Expr, Axes]]:
    """How each factor must lie. Nothing, where the result does not lie as a stack of matrices."""
    outer = block.axis if block else None
    layout, store = scope.layout(step.target, block), scope.stores.get(step.target)
    is_picked = block is not None and step.axis is outer and block.members == step.members
    if scope.is_class(step.members) and not (is_picked or isinstance(step.axis.base, ir.Subset)):
        return []
    shared = ir.axes_of(step.left) & ir.axes_of(step.right)
    stack = tuple(axis for axis in layout if axis in shared)
    sides = sorted((step.left, step.right), key=lambda side: layout[-1] in ir.axes_of(side))
    rows, columns = (tuple(a for a in layout if a in ir.axes_of(x) - shared) for x in sides)
    is_whole = store is not None and not store.is_block and outer in layout
    if layout != (*stack, *rows, *columns) or (is_whole and layout[0] is not outer):
        return []
    found = []
    for side, free in zip(sides, (rows, columns), strict=True):
        # Only with its samples first are a block's entries all at the start of its array.
        fitting = [(*stack, *free, step.axis), (*stack, step.axis, *free)]
        fitting = [own for own in fitting if outer not in own[1:]]
        if not fitting:
            return []
        own = scope.layout(side, block) if isinstance(side, Var) else None
        found.append((side, own if own in fitting else fitting[0]))
    return found


def _lies_ready(side: Expr, layout: Axes, scope: Scope, block: Block | None) -> bool:
    if not isinstance(side, Var) or scope.layout(side, block) != layout:
        return False
    store = scope.stores.get(side)
    is_block = block is None or block.axis not in layout or (store and store.is_block)
    return store is None or bool(store.is_double and is_block)


def product_lines(
    step: MatrixProduct, scope: Scope, block: Block | None, length: Callable[[Axis], str]
) -> list[str]:
    target, left, right = (scope.stores[x] for x in (step.target, step.left, step.right))
    stack = tuple(axis for axis in target.axes if axis in left.axes and axis in right.axes)
    rows, columns = (
        tuple(a for a in x.axes if a not in (*stack, step.axis)) for x in (left, right)
    )
    index = scope.own("layer") if stack else "0"

    def size(axes: Axes) -> str:
        return " * ".join(map(length, axes))

    def matrix(array: str, axes: Axes, down: Axes, across: Axes) -> str:
        if axes[len(stack) :] == (*down, *across):
            return f"_matrix({array}, {index}, {size(down)}, {size(across)})"
        return f"{matrix(array, axes, across, down)}.T"

    out = f"{target.name}[{target.lead}]" if target.lead else target.name
    if block and block.axis in target.axes and not target.is_block:
        out += f"[{scope.own('start')}:]"
    matrices = (
        matrix(out, target.axes, rows, columns),
        matrix(left.name, left.axes, rows, (step.axis,)),
        matrix(right.name, right.axes, (step.axis,), columns),
    )
    goes_on = block is not None and step.axis is block.axis
    call = f"{'_multiply_onto' if goes_on else '_multiply'}({', '.join(matrices)})"
    return [f"for {index} in range({size(stack)}):", *indented([call])] if stack else [call]
