"""A function's or a formula's value on real balls, or on Taylor series with balls as terms."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import sympy as sp
from flint import arb, arb_series, fmpq
from sympy import Expr

from derive.balls.functions import FUNCTIONS, NAN
from derive.balls.spans import Ball
from derive.functions import RECORDS, slope_of

_CONSTANTS = {sp.pi: arb.pi, sp.E: arb.const_e, sp.EulerGamma: arb.const_euler}


def constant(expr: Expr) -> Ball:
    """NaN for what is not a rational number or a named constant."""
    if expr.is_Rational:
        return arb(fmpq(expr.p, expr.q))
    return _CONSTANTS[expr]() if expr in _CONSTANTS else NAN


@cache
def template(rule: Callable[..., Expr], count: int) -> tuple[Expr, tuple[Expr, ...]]:
    """What a rule makes of so many arguments, and the symbols that stand for those."""
    symbols = sp.symbols(f"x:{count}", real=True, cls=sp.Dummy)
    return rule(*symbols), symbols


def evaluate(expr: Expr, values: Mapping[Expr, Any]) -> Any:
    """A formula of arithmetic and functions, given a ball or a series for each symbol."""
    known = dict(values)

    def of(part: Expr) -> Any:
        if part not in known:
            known[part] = value(type(part), *map(of, part.args)) if part.args else constant(part)
        return known[part]

    return of(expr)


def value(head: type, *args: Any) -> Any:
    """NaN where it has none, or none is known. A series is as long as `flint.ctx.cap` allows."""
    if (function := FUNCTIONS.get(head)) is None:
        expansion = RECORDS[head].expansion if head in RECORDS else None
        return NAN if expansion is None else _by_rule(expansion, args)
    if function.takes_series or not any(isinstance(arg, arb_series) for arg in args):
        return function.value(*args)
    return _from_its_slope(head, *args)


def _by_rule(rule: Callable[..., Expr], args: tuple[Any, ...]) -> Any:
    formula, symbols = template(rule, len(args))
    return evaluate(formula, dict(zip(symbols, args, strict=True)))


def _from_its_slope(head: type, *args: Any) -> Any:
    """The series of f(x) is f's value plus the integral of f'(x) dx, which takes one term less."""
    *others, x = args
    call, symbols = template(head, len(args))
    is_smooth = RECORDS[head].smoothness == "smooth"
    is_off_the_kink = head in (sp.Abs, sp.sign) and (x[0] > 0 or x[0] < 0)
    if any(isinstance(other, arb_series) for other in others) or not (is_smooth or is_off_the_kink):
        return NAN
    start = value(head, *others, x[0])
    if x.prec <= 1:
        return arb_series([start], prec=1)
    if (slope := slope_of(call, len(others))) is None:
        return NAN
    shorter = arb_series(x.coeffs(), prec=x.prec - 1)
    rate = evaluate(slope, dict(zip(symbols, (*others, shorter), strict=True)))
    return start + (rate * x.derivative()).integral()
