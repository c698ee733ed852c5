"""Whether float32 is enough for a function's terms: it is, if nothing in them can cancel.

A difference is let through if all terms but one are in proportion to inputs of their own. Its
rounding error is then what rounding those inputs would cause. The range is watched as it runs.
"""

from typing import NamedTuple

import sympy as sp
from sympy import Expr

from derive.codegen import ir
from derive.core import nodes
from derive.core.symbols import Labels
from derive.core.variable import Var
from derive.functions import record_of

# The functions that keep their argument's relative accuracy, or nearly. Each has this sign.
_SAME = 2  # as its argument
_SIGNS = {
    **dict.fromkeys(("exp", "cosh", "abs", "_sigmoid", "_sigmoid_slope", "_log_cosh"), 1),
    **dict.fromkeys(("_log_sigmoid", "_log_sigmoid_slope"), -1),
    **dict.fromkeys(("sign", "tanh", "sinh", "atan", "asinh", "expm1"), _SAME),
}


class _Facts(NamedTuple):
    """A formula changes in proportion with each set of inputs in `handles`."""

    sign: int = 0  # 0 if it is not known
    inputs: frozenset[Var] = frozenset()
    handles: frozenset[frozenset[Var]] = frozenset()


class _MayCancelError(Exception):
    pass


def suits_float32(program: ir.Program) -> bool:
    """Only for a single pass over whole columns, whose results are at most scaled afterwards."""
    loops = [step for step in program.steps if getattr(step, "body", None) is not None]
    if len(loops) != 1 or not isinstance(loop := loops[0], ir.Loop):
        return False
    plain = (ir.Map, ir.Members, ir.Count, ir.Require, ir.Loop)
    if not all(isinstance(step, plain) for step in program.steps):
        return False
    if any(len(var.axes) > 1 for var in program.export.arguments):
        return False
    known: dict[Expr, _Facts] = {}
    try:
        for step in loop.body:
            if not isinstance(step, ir.Map | ir.Reduce) or step.indices != {loop.axis}:
                return False
            known[step.target] = _facts(step.formula, known)
    except _MayCancelError:
        return False
    later = program.steps[program.steps.index(loop) + 1 :]
    formulas = (formula for step in later for formula in step.formulas_read)
    return not any(formula.has(sp.Add, sp.Function) for formula in formulas)


def _facts(expr: Expr, known: dict[Expr, _Facts]) -> _Facts:
    if expr in known:
        return known[expr]
    if isinstance(expr, Labels | nodes.Iverson) or not ir.axes_of(expr):
        return _Facts(_sign(expr))
    if isinstance(expr, ir.Value):
        raise _MayCancelError
    if isinstance(expr, Var):
        return _Facts(_sign(expr), frozenset({expr}), frozenset({frozenset({expr})}))
    parts = [_facts(arg, known) for arg in expr.args]
    inputs = frozenset[Var]().union(*(part.inputs for part in parts))
    signs, first = {part.sign for part in parts}, parts[0]
    if expr.is_Add:
        own = _own_handles(parts)
        if signs not in ({1}, {-1}) and sum(not handles for handles in own) > 1:
            raise _MayCancelError
        is_steep = all(handles or not p.inputs for handles, p in zip(own, parts, strict=True))
        sign = signs.pop() if len(signs) == 1 else 0
        return _Facts(sign, inputs, frozenset([inputs] * is_steep))
    if expr.is_Mul:
        sign = int(sp.prod(part.sign for part in parts))
        return _Facts(sign, inputs, frozenset().union(*_own_handles(parts)))
    if expr.is_Pow and not parts[1].inputs:
        sign = 1 if first.sign > 0 or expr.exp.is_even else 0
        return _Facts(sign, inputs, first.handles if expr.exp.is_number else frozenset())
    if isinstance(expr, sp.Max | sp.Min):
        side = 1 if isinstance(expr, sp.Max) else -1
        return _Facts(side if side in signs else 0, inputs)
    if isinstance(expr, sp.Piecewise | sp.Tuple | nodes.Cases | sp.Heaviside) or _is_test(expr):
        return _Facts(0, inputs)
    record = record_of(expr)
    name = record and (record.kernel or record.elementary)
    if name in _SIGNS:
        sign = first.sign if _SIGNS[name] == _SAME else _SIGNS[name]
        return _Facts(sign, inputs, first.handles if name == "abs" else frozenset())
    if name == "log" and first.handles:
        return _Facts(0, inputs)
    if name == "log1p" and (first.handles or first.sign > 0):
        return _Facts(first.sign, inputs)
    raise _MayCancelError


def _own_handles(parts: list[_Facts]) -> list[set[frozenset[Var]]]:
    """For each part, its handles that no other part depends on."""
    others = [
        frozenset[Var]().union(*(part.inputs for part in parts[:k] + parts[k + 1 :]))
        for k in range(len(parts))
    ]
    return [
        {handle for handle in part.handles if not handle & rest}
        for part, rest in zip(parts, others, strict=True)
    ]


def _is_test(expr: Expr) -> bool:
    return isinstance(expr, sp.logic.boolalg.Boolean)


def _sign(expr: Expr) -> int:
    return 1 if expr.is_nonnegative else -1 if expr.is_nonpositive else 0
