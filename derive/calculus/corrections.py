"""Corrections to what SymPy decides as it builds a formula, before any check can see it.

Each is made once, on import. Two of them make SymPy's numbers more exact, and the others touch
only formulas in our own symbols.
"""

from collections.abc import Callable
from typing import Any

import sympy as sp
from flint import ctx
from mpmath.libmp import from_man_exp
from sympy import Expr
from sympy.concrete import expr_with_limits
from sympy.core import exprtools
from sympy.core.evalf import PrecisionExhausted, evalf_table
from sympy.functions.elementary import integers, piecewise
from sympy.logic import boolalg

from derive.balls.values import evaluate
from derive.core.nodes import Node
from derive.core.symbols import Labels, Quantity
from derive.core.variable import Var
from derive.functions import PUBLIC

_ARITHMETIC_FACTS = {"integer", "even", "odd", "rational", "irrational", "algebraic"}
_SPARE_BITS = (64, 1024, 16_384)


def _withhold_wholeness() -> None:
    """SymPy works out for itself that floor(x) is whole, and then finds atan(floor(x)) never 0."""

    def withheld(answer: Callable[[Expr], bool | None]) -> Callable[[Expr], bool | None]:
        return lambda expr: None if (found := answer(expr)) is None or expr.has(Var) else found

    for head in (sp.floor, sp.ceiling, sp.sign, sp.Piecewise, sp.Pow, sp.binomial):
        answers = head._prop_handler
        for fact in _ARITHMETIC_FACTS.intersection(answers):
            answers[fact] = withheld(answers[fact])
    sp.sign._prop_handler["real"] = lambda call: call.args[0].is_real or None  # wholeness said so


def _keep_cases_in_place() -> None:
    """In an integrand or a condition, SymPy moves cases to the top, even out of a sum."""
    fold = piecewise.piecewise_fold

    def careful(expr: Any, *args: Any, **options: Any) -> Any:
        if isinstance(expr, sp.Basic) and expr.has(Var):
            enclosing = expr.atoms(Node, sp.Integral, sp.Limit, sp.Rel)
            if any(part.has(sp.Piecewise) for part in enclosing):
                return expr
        return fold(expr, *args, **options)

    piecewise.piecewise_fold = expr_with_limits.piecewise_fold = careful


def _read_labels_as_conditions() -> None:
    """In `y & test`, SymPy would take labels for true, since they are never 0."""
    usual = boolalg.as_Boolean
    boolalg.as_Boolean = lambda part: sp.Eq(part, 1) if isinstance(part, Labels) else usual(part)


def _keep_names_in_integrals() -> None:
    """To compare two formulas, SymPy takes a name out of an integral as if it were constant."""
    factor = exprtools._factor_sum_int
    exprtools._factor_sum_int = lambda expr, **options: (
        expr if expr.has(Quantity) else factor(expr, **options)
    )


def _round_constants_rigorously() -> None:
    """SymPy takes Phi(50) for 1, and then takes its floor."""
    usual = integers.get_integer_part

    def integer_part(number: Expr, side: int, *args: Any, **options: Any) -> Any:
        for bits in _SPARE_BITS:
            with ctx.workprec(bits):
                ball = evaluate(number, {})
                if (whole := (ball.floor() if side < 0 else ball.ceil()).unique_fmpz()) is not None:
                    return int(whole), 0
        calls = number.atoms(sp.Function) - number.atoms(sp.log)  # log(8) / log(2) is exactly 3
        if number.has(Var) or (calls and ball.is_finite()):
            raise PrecisionExhausted  # so the call stays as it is
        return usual(number, side, *args, **options)

    integers.get_integer_part = integer_part


def _evaluate_calls_rigorously() -> None:
    """SymPy rounds a call's arguments without counting the loss, and so finds log(erf(30)) = 0."""

    def by_balls(usual: Callable[..., Any] | None) -> Callable[..., Any]:
        def number(call: Expr, bits: int, options: Any) -> Any:
            for spare in _SPARE_BITS if call.is_number else ():
                with ctx.workprec(bits + spare):
                    ball = evaluate(call, {})
                if ball.is_zero():
                    return None, None, None, None
                if ball.rel_accuracy_bits() > bits:
                    return from_man_exp(*map(int, ball.mid().man_exp()), bits + 4), None, bits, None
            if call.is_number and ball.is_finite():  # it has no digit, and so no sign
                mantissa, exponent = ball.abs_upper().man_exp()
                return from_man_exp(1, int(exponent) + mantissa.bit_length()), None, -1, None
            if usual is None:
                raise KeyError(type(call))  # as for any function that the table lacks
            return usual(call, bits, options)

        return number

    for head in PUBLIC:
        evalf_table[head] = by_balls(evalf_table.get(head))


_withhold_wholeness()
_round_constants_rigorously()
_keep_cases_in_place()
_read_labels_as_conditions()
_keep_names_in_integrals()
_evaluate_calls_rigorously()
