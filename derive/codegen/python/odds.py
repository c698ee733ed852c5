"""Lets the sigmoids of one argument share an exponential, where no compiler would see to that."""

from dataclasses import replace

import sympy as sp
from sympy import Expr

from derive.codegen import ir
from derive.functions.logistic import LogSigmoid, sigmoid


class SigmoidOfOdds(sp.Function):
    """sigmoid(t), given t and exp(-t)."""

    runtime = "_sigmoid"
    is_real = True


class LogSigmoidOfOdds(sp.Function):
    """log(sigmoid(t)), given the same."""

    runtime = "_log_sigmoid"
    is_real = True


def _calls(step: ir.Operation) -> set[Expr]:
    return {call for formula in step.formulas_read for call in formula.atoms(sigmoid, LogSigmoid)}


def with_shared_odds(loop: ir.Loop) -> ir.Loop:
    calls = sorted({call for step in loop.body for call in _calls(step)}, key=sp.default_sort_key)
    changes: dict[Expr, Expr] = {}
    body: list[ir.Operation] = []
    for step in loop.body:
        own = _calls(step)
        for t in (call.args[0] for call in calls if call in own and call not in changes):
            group = [call for call in calls if call.args[0] in (t, -t)]
            if len(group) > 1 and not t.has(sigmoid, LogSigmoid):
                odds = ir.value_for(t, "odds")
                body.append(ir.Map(odds, sp.exp(-t, evaluate=False)))
                for call in group:
                    kind = SigmoidOfOdds if isinstance(call, sigmoid) else LogSigmoidOfOdds
                    changes[call] = kind(call.args[0], odds if call.args[0] == t else 1 / odds)
        body.append(step.rewritten(lambda x: x.xreplace(changes)) if own & changes.keys() else step)
    return replace(loop, body=tuple(body))
