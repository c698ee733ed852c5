"""Lets the sigmoids of one argument share an exponential, where no compiler would see to that."""

from collections.abc import Callable
from dataclasses import replace

import sympy as sp
from sympy import Expr

from derive.codegen import ir
from derive.functions.logistic import LogSigmoid, sigmoid


class SigmoidOfOdds(sp.Function):
    """sigmoid(t), given t and what the target's sigmoids of t have in common."""

    runtime = "_sigmoid"
    is_real = True


class LogSigmoidOfOdds(sp.Function):
    """log(sigmoid(t)), given the same."""

    runtime = "_log_sigmoid"
    is_real = True


class LogisticParts(sp.Function):
    """exp(-|t|) and the logarithm of one more, which serve for -t as well."""

    runtime = "_logistic_parts"


def _calls(step: ir.Operation) -> set[Expr]:
    return {call for formula in step.formulas_read for call in formula.atoms(sigmoid, LogSigmoid)}


def with_shared_odds(loop: ir.Loop) -> ir.Loop:
    """For a target on which an exponential costs more than several other steps."""
    return _shared(loop, "decay", lambda t: sp.exp(-sp.Abs(t, evaluate=False), evaluate=False))


def with_shared_parts(loop: ir.Loop) -> ir.Loop:
    """The logarithm is shared too. Without a logarithm, its own sigmoid is quicker."""
    has_logarithm = any(isinstance(x, LogSigmoid) for step in loop.body for x in _calls(step))
    return _shared(loop, "parts", _parts_of) if has_logarithm else loop


def _parts_of(t: Expr) -> Expr:
    return LogisticParts(-t if t.could_extract_minus_sign() else t)


def _shared(loop: ir.Loop, hint: str, common: Callable[[Expr], Expr]) -> ir.Loop:
    calls = sorted({call for step in loop.body for call in _calls(step)}, key=sp.default_sort_key)
    changes: dict[Expr, Expr] = {}
    body: list[ir.Operation] = []
    for step in loop.body:
        own = _calls(step)
        for t in (call.args[0] for call in calls if call in own and call not in changes):
            group = [call for call in calls if call.args[0] in (t, -t)]
            if len(group) > 1 and not t.has(sigmoid, LogSigmoid):
                odds = ir.value_for(t, hint)
                body.append(ir.Map(odds, common(t)))
                for call in group:
                    kind = SigmoidOfOdds if isinstance(call, sigmoid) else LogSigmoidOfOdds
                    changes[call] = kind(call.args[0], odds)
        body.append(step.rewritten(lambda x: x.xreplace(changes)) if own & changes.keys() else step)
    return replace(loop, body=tuple(body))
