"""What a pass costs for each entry, and cheaper forms of it. Every exp and log is a polynomial."""

from collections.abc import Sequence
from dataclasses import replace

import sympy as sp
from sympy import Expr

from derive.codegen import ir
from derive.functions.logistic import LogBell


class ShiftedBell(sp.Function):
    """exp(LogBell(t) + shift), with one exponential for each t."""

    runtime = "_shifted_slope"
    is_real = True


def is_cheap(loop: ir.Loop) -> bool:
    """Whether masking the other samples costs less than setting a class's members side by side."""
    formulas = [formula for step in loop.body for formula in step.formulas_read]
    calls = [call for formula in formulas for call in formula.atoms(sp.Function)]
    costly = [call for call in calls if not isinstance(call, sp.Abs | sp.sign | sp.Piecewise)]
    plain = len(costly) < 2 and all(isinstance(call, sp.exp | ShiftedBell) for call in costly)
    flat = all(isinstance(s, ir.Map | ir.Reduce) and s.indices == {loop.axis} for s in loop.body)
    return plain and flat and all(x.exp.is_Rational for f in formulas for x in f.atoms(sp.Pow))


def cheapened(loop: ir.Loop) -> ir.Loop:
    """Without logarithms that are only taken to be shifted and undone."""
    maps = (step for step in loop.body if isinstance(step, ir.Map))
    logs = {step.target: step.formula for step in maps if isinstance(step.formula, LogBell)}

    def fused(power: Expr) -> Expr:
        terms = sp.Add.make_args(power)
        own = [term for term in terms if isinstance(logs.get(term, term), LogBell)]
        if len(own) != 1:
            return sp.exp(power)
        return ShiftedBell(logs.get(own[0], own[0]).args[0], power - own[0])

    def change(formula: Expr) -> Expr:
        affected = formula.has(LogBell, *logs)
        return formula.replace(sp.exp, fused) if affected else formula

    body = [step.rewritten(change) for step in loop.body]
    return replace(loop, body=tuple(_still_read(body, loop.outputs, set(logs))))


def _still_read(
    body: Sequence[ir.Operation], outputs: Sequence[ir.Value], doubtful: set[ir.Value]
) -> list[ir.Operation]:
    unread = doubtful - {*outputs, *(var for step in body for var in step.operands)}
    return [step for step in body if unread.isdisjoint(step.targets)]
