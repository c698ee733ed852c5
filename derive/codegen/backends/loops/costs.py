"""What a pass costs for each entry, and cheaper forms of it. Every exp and log is a polynomial."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import permutations
from operator import methodcaller

import sympy as sp
from sympy import Expr

from derive.codegen import ir
from derive.codegen.backends.loops.nests import Exponentials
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
    for change in (_with_shifted_bells, _with_flat_exponentials, _with_reciprocals, _with_entries):
        loop = change(loop)
    return loop


def _with_entries(loop: ir.Loop) -> ir.Loop:
    """What overwrites one entry of each row is found beforehand, for many rows at once."""
    body: list[ir.Operation] = []
    for step in loop.body:
        if isinstance(step, ir.Overwrite) and not step.entry.is_Atom:
            entry = ir.value_for(step.entry, "chosen")
            body += [ir.Map(entry, step.entry), replace(step, entry=entry)]
        else:
            body.append(step)
    return replace(loop, body=tuple(body))


def _with_flat_exponentials(loop: ir.Loop) -> ir.Loop:
    """A softmax's exponentials run across the ends of its rows, so short rows still fill SIMD."""
    peaks = (s for s in loop.body if isinstance(s, ir.Reduce) and s.how is ir.How.MAX)
    waiting = {sp.exp(s.formula - s.target) for s in peaks if s.axis is not loop.axis}
    waiting = {x for x in waiting if isinstance(x, sp.exp) and loop.axis in ir.axes_of(x)}
    made: dict[Expr, Expr] = {}
    body: list[ir.Operation] = []
    for step in loop.body:
        found = {x for formula in step.formulas_read for x in formula.atoms(sp.exp)} & waiting
        for power in sorted(found - made.keys(), key=sp.default_sort_key):
            is_all = isinstance(step, ir.Map) and step.formula == power
            if (
                is_all
                and step.targets[0].axes == ir.axes_of(power)
                and step.targets[0] not in loop.outputs
            ):
                made[power] = step.targets[0]
            else:
                made[power] = ir.value_for(power, "weights")
            body.append(Exponentials(made[power], power.args[0], loop.outputs))
        if step.targets[0] not in made.values():
            body.append(step.rewritten(lambda x: x.xreplace(made)) if found else step)
    return replace(loop, body=tuple(body))


def _with_reciprocals(loop: ir.Loop) -> ir.Loop:
    """A row is multiplied by 1 / (1 + x), not divided. That reciprocal is never out of range."""
    formulas = {step.target: step.formula for step in loop.body if type(step) is ir.Map}
    made: dict[Expr, Expr] = {}
    body: list[ir.Operation] = []

    def multiplied(product: Expr) -> Expr:
        for entry, inverse in permutations(product.args) if len(product.args) == 2 else ():
            divisor, power = inverse.as_base_exp()
            is_safe = power == -1 and formulas.get(divisor, divisor).as_coeff_Add()[0] == 1
            if is_safe and {loop.axis} <= ir.axes_of(divisor) < ir.axes_of(entry):
                if inverse not in made:
                    made[inverse] = ir.value_for(inverse, "reciprocal")
                    body.append(ir.Map(made[inverse], inverse))
                return entry * made[inverse]
        return product

    for step in loop.body:
        products = {x for formula in step.formulas_read for x in formula.atoms(sp.Mul)}
        changes = {x: multiplied(x) for x in sorted(products, key=sp.default_sort_key)}
        changes = {old: new for old, new in changes.items() if old != new}
        body.append(step.rewritten(methodcaller("xreplace", changes)) if changes else step)
    return replace(loop, body=tuple(body))


def _with_shifted_bells(loop: ir.Loop) -> ir.Loop:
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
