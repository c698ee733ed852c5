"""Which arrays a loop may overwrite or hand on, for a library that makes one at each operation."""

from dataclasses import replace

import sympy as sp
from sympy import Expr

from derive.codegen import ir
from derive.core.variable import Var
from derive.functions import record_of

_IN_PLACE = ("abs", "exp", "log", "log1p", "sqrt", "tanh")


class ScaledInPlace(sp.Function):
    """An array that nothing reads afterwards, times a factor."""

    runtime = "_scaled_in_place"


def is_applied_in_place(function: str | None, argument: Expr) -> bool:
    """Whether an elementary function may overwrite its argument, which was made just for it."""
    return function in _IN_PLACE and bool(
        (argument.is_Add or argument.is_Mul) and ir.axes_of(argument)
    )


def with_rows_reused(loop: ir.Loop) -> ir.Loop:
    """A softmax's gradient takes the place of its exponentials."""
    body, new = list(loop.body), {step.targets[0] for step in loop.body if _is_new(step)}
    for k, step in enumerate(body):
        if isinstance(step, ir.Overwrite) and step.formula.is_Mul:
            later = {*loop.outputs, *(x for other in body[k + 1 :] for x in other.operands)}
            spare = (new - later) & set(step.formula.args)
            rows = next(
                (x for x in step.formula.args if x in spare and x.axes == step.target.axes), None
            )
            if rows is not None and not any(_is_view_of(rows, other) for other in body):
                body[k] = replace(step, formula=ScaledInPlace(rows, step.formula / rows))
    return replace(loop, body=tuple(body))


def sweep_options(loop: ir.Loop) -> list[str]:
    """Whether the kept arrays must be copied, and whether the only rows that it makes are kept."""
    kept = [x for x in loop.body if x.targets[0] in loop.outputs and loop.axis in x.targets[0].axes]
    if not all(map(_is_new, kept)):
        return ["copies=True"]
    keeps_rows = any(len(step.targets[0].axes) > 1 for step in kept)
    return ["in_place=True"] * (keeps_rows and sum(map(_rows_made, loop.body)) == 1)


def _is_new(step: ir.Operation) -> bool:
    """Whether it is sure to make a whole array that nothing else holds."""
    if not isinstance(step, ir.Map):
        return isinstance(step, ir.Overwrite)
    is_computed = step.formula.is_Add or step.formula.is_Mul or _elementary(step.formula)
    return bool(is_computed) and ir.axes_of(step.formula) == step.target.axes


def _is_view_of(rows: Var, step: ir.Operation) -> bool:
    is_alias = isinstance(step, ir.Map) and not _is_new(step)
    is_view = isinstance(step, ir.Select) and not isinstance(step, ir.Gather)
    return (is_alias or is_view) and rows in step.operands


def _elementary(expr: Expr) -> str | None:
    return record.elementary if (record := record_of(expr)) else None


def _rows_made(step: ir.Operation) -> int:
    """At least how many arrays of two axes or more it makes."""

    def count(expr: Expr) -> int:
        if isinstance(expr, Var) or len(ir.axes_of(expr)) < 2:
            return 0
        in_place = isinstance(expr, ScaledInPlace) or is_applied_in_place(
            _elementary(expr), expr.args[0]
        )
        return sum(map(count, expr.args)) + (0 if in_place else max(1, len(expr.args) - 1))

    is_formula = isinstance(step, ir.Map | ir.Overwrite)
    own = not is_formula and any(len(x.axes) > 1 for x in step.targets)
    return own + sum(map(count, step.formulas_read))
