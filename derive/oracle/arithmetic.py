"""The oracle's rules for SymPy's own nodes: numbers, arithmetic, functions and conditions."""

import operator
from collections.abc import Callable
from typing import Any

import sympy as sp
from mpmath import mp, mpf
from sympy import Expr
from sympy.core.relational import Relational

from derive.core.errors import DerivationError
from derive.core.expressions import STEPS
from derive.core.symbols import Quantity
from derive.functions import Phi, phi, sigmoid
from derive.oracle.compiler import RULES, Compiler
from derive.oracle.frame import Compiled, Frame, Place
from derive.oracle.rounding import may_be_zero, note_sum
from derive.oracle.special import (
    FUNCTIONS,
    NearOne,
    Real,
    Undefined,
    Unreliable,
    exact_sum,
    exceeds,
    one_minus,
    product,
)

_CONSTANTS = {sp.pi: "pi", sp.E: "e", sp.EulerGamma: "euler", sp.oo: "inf", -sp.oo: "ninf"}
_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
_TAILS = (sp.exp, sp.erfc, Phi, phi, sigmoid)
_AT_ANY_SIZE = (sp.log, sp.Abs, sp.atan, sp.asinh, sp.acosh, *STEPS)
_MOST_BITS = 20_000  # before the point


def _need_moderate(x: Real) -> None:
    """mpmath would write out all the digits of exp(1e15), and GMP then ends the process."""
    if exceeds(x, _MOST_BITS):
        raise Unreliable("a number is too large to evaluate")


@RULES.rule(sp.Basic)
def _number_or_function(compiler: Compiler, expr: Expr) -> Compiled:
    if expr in _CONSTANTS:
        return lambda frame, place: +getattr(mp, _CONSTANTS[expr])
    if expr.is_Rational:
        return lambda frame, place: mpf(expr.p) / expr.q
    if expr in (sp.true, sp.false):
        return lambda frame, place: bool(expr)
    function: Callable[..., Any] | None = FUNCTIONS.get(type(expr))
    if isinstance(expr, sp.Not):
        function = operator.not_
    if function is None:
        raise DerivationError(f"the function {type(expr).__name__} is not supported")
    arguments = [compiler(arg) for arg in expr.args]

    def apply(frame: Frame, place: Place) -> Real:
        run, values = frame.run, [argument(frame, place) for argument in arguments]
        run.steps += 2
        if any(value != value for value in values):  # Phi(NaN) or Max(NaN, 1) has no value
            return mp.nan
        if expands:
            _need_moderate(values[-1])
        if is_step:
            gap = exact_sum((values[0], -mp.nint(values[0]))) if is_stair else values[0]
            note_sum(run, values[:1], gap, is_stair and compiler.rounds(expr.args[0]))
            run.borderline |= may_be_zero(run, gap)
        elif is_fragile and may_be_zero(run, values[0]):
            run.borderline, values = True, [abs(values[0])]
        run.vanished |= rounded and not values[0]
        value = function(*values)
        if isinstance(value, mp.mpc):
            raise Undefined(f"{type(expr).__name__} has no real value here")
        if rounded and not isinstance(values[0], NearOne):
            note_sum(run, [mp.one], value, True)  # near 1, it cancels as a difference does
        return value

    is_log, is_step = isinstance(expr, sp.log), isinstance(expr, STEPS)
    expands = isinstance(expr, sp.Function) and not isinstance(expr, _AT_ANY_SIZE)
    is_stair = isinstance(expr, sp.floor | sp.ceiling)
    rounded = is_log and compiler.rounds(expr.args[0])
    is_fragile = is_log and _may_cancel(compiler, expr.args[0])
    return apply


@RULES.rule(sp.And, sp.Or)
def _joined_conditions(compiler: Compiler, expr: Expr) -> Compiled:
    """A part that decides the whole excuses the others from having a value."""
    tests, deciding = [compiler(arg) for arg in expr.args], isinstance(expr, sp.Or)

    def join(frame: Frame, place: Place) -> bool:
        frame.run.steps += 2
        truths, failure = [], None
        for test in tests:
            try:
                truths.append(bool(test(frame, place)))
            except Undefined as error:
                failure = error
        if failure is not None and deciding not in truths:
            raise failure
        return deciding if deciding in truths else not deciding

    return join


@RULES.rule(Relational)
def _compare(compiler: Compiler, expr: Relational) -> Compiled:
    left, right, rounded = compiler(expr.lhs), compiler(expr.rhs), compiler.rounds(expr)

    def compare(frame: Frame, place: Place) -> bool:
        a, b = left(frame, place), right(frame, place)
        gap = exact_sum((a, mp.fneg(b, exact=True)))
        note_sum(frame.run, (a, b), gap, rounded)
        frame.run.borderline |= may_be_zero(frame.run, gap)
        return _COMPARISONS[expr.rel_op](a, b)

    return compare


@RULES.rule(sp.Add)
def _add(compiler: Compiler, expr: sp.Add) -> Compiled:
    if len(expr.args) == 2 and expr.args[0] == 1 and expr.args[1].could_extract_minus_sign():
        return _complement(compiler, -expr.args[1])
    terms, rounded = [compiler(arg) for arg in expr.args], compiler.rounds(expr)

    def add(frame: Frame, place: Place) -> Real:
        values = [term(frame, place) for term in terms]
        total = exact_sum(values)
        note_sum(frame.run, values, total, rounded)
        return total

    return add


def _complement(compiler: Compiler, expr: Expr) -> Compiled:
    inner, rounded = compiler(expr), compiler.rounds(expr)

    def complement(frame: Frame, place: Place) -> Real:
        x = inner(frame, place)
        rest = one_minus(x)
        if not isinstance(x, NearOne) or not rest:
            note_sum(frame.run, (mp.one, x), rest, rounded)
        return rest

    return complement


@RULES.rule(sp.Mul)
def _multiply(compiler: Compiler, expr: sp.Mul) -> Compiled:
    if expr.args[0] == -1:  # exactly, to keep the small part of a sum
        rest = compiler(sp.Mul(*expr.args[1:]))
        return lambda frame, place: mp.fneg(rest(frame, place), exact=True)
    factors = [compiler(arg) for arg in expr.args]
    logarithms = [compiler.is_logarithmic(arg) for arg in expr.args]
    with_log = any(logarithms)

    def multiply(frame: Frame, place: Place) -> Real:
        values = [factor(frame, place) for factor in factors]
        frame.run.steps += 1
        if with_log and not all(values):
            pairs = zip(values, logarithms, strict=True)
            if all(is_log or mp.isfinite(value) for value, is_log in pairs):
                return mp.zero  # 0 log 0 = 0, as in an entropy
        return product(values)

    return multiply


@RULES.rule(sp.Pow)
def _power(compiler: Compiler, expr: sp.Pow) -> Compiled:
    base, exponent, rounded = compiler(expr.base), compiler(expr.exp), compiler.rounds(expr.base)

    is_fragile = _may_cancel(compiler, expr.base)

    def whole_power(frame: Frame, place: Place) -> Real:
        x = base(frame, place)
        frame.run.borderline |= expr.exp.p < 0 and is_fragile and may_be_zero(frame.run, x)
        frame.run.vanished |= rounded and not x
        return x**expr.exp.p if x or expr.exp.p > 0 else mp.inf

    def power(frame: Frame, place: Place) -> Real:
        x, k = base(frame, place), exponent(frame, place)
        _need_moderate(k)
        if x < 0 and not mp.isint(k) and may_be_zero(frame.run, x):
            x = mp.zero
        if not x and k < 0:
            frame.run.vanished |= rounded
            return mp.inf
        if x < 0 and not mp.isint(k):
            raise Undefined("a negative number is raised to a fraction")
        return x**k

    return whole_power if expr.exp.is_Integer else power


@RULES.rule(sp.Piecewise)
def _piecewise(compiler: Compiler, expr: sp.Piecewise) -> Compiled:
    branches = [(compiler(value), compiler(condition)) for value, condition in expr.args]

    def choose(frame: Frame, place: Place) -> Real:
        for value, condition in branches:
            if condition(frame, place):
                return value(frame, place)
        raise Undefined("no case applies")

    return choose


def _may_cancel(compiler: Compiler, expr: Expr) -> bool:
    """Whether it may be small only because a sum cancelled, as a tail never is."""
    if isinstance(expr, Quantity):
        return _may_cancel(compiler, compiler.graph.formula(expr))
    if isinstance(expr, sp.Mul | sp.Pow):
        return any(_may_cancel(compiler, x) for x in expr.args[: 1 if expr.is_Pow else None])
    return not (expr.is_Atom or isinstance(expr, _TAILS))
