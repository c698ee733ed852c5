"""The functions that need no declaration, and arithmetic that stays within the limits."""

from collections.abc import Callable
from typing import Any

import sympy as sp
from sympy import Expr

from derive.audit import limits
from derive.audit.limits import Unreadable
from derive.audit.syntax.atoms import Atom, show
from derive.audit.syntax.numbers import values
from derive.core.variable import Var
from derive.functions import PUBLIC, phi

Function = Callable[..., Expr]


def _logit(p: Expr) -> Expr:
    return sp.log(p / (1 - p))


def _normal(x: Expr, mean: Expr, variance: Expr) -> Expr:
    return phi((x - mean) / sp.sqrt(variance)) / sp.sqrt(variance)


FUNCTIONS: dict[str, Function] = {
    r"\mathcal{N}": _normal,
    "logit": _logit,
    "softplus": lambda x: sp.log(1 + sp.exp(x)),
    "digamma": sp.digamma,
    r"\psi": sp.digamma,
    **{name: head for head, r in PUBLIC.items() for name in (head.__name__, *r.spellings)},
}
_INVERSES: dict[Function, Function] = {sp.sin: sp.asin, sp.cos: sp.acos, sp.tan: sp.atan}
_MOST_BITS = 20_000
_TOWER = 3


def function_name(atom: Atom) -> str | None:
    known = atom.kind in ("word", "name") and atom.text in FUNCTIONS
    return atom.text if known and (atom.sub is None or atom.text == "log") else None


def apply(head: Atom, arguments: list[Expr]) -> Expr:
    """The function of `head`, or its inverse if the head has the superscript -1."""
    function: Any = FUNCTIONS[head.text]
    record = next((own for head, own in PUBLIC.items() if head is function), None)
    if head.sup is not None and show(head.sup) == "-1":
        inverse = _INVERSES.get(function) or (record and record.inverse)
        if inverse is None or function in (sp.exp, sp.log):
            raise Unreadable(f"{show((head,))} is ambiguous: an inverse or a reciprocal")
        function = inverse
    count = len(record.domain) if record else 3 if function is _normal else 1
    count -= function is sp.Heaviside  # its value at 0 is not written
    if len(arguments) < 2 if function in (sp.Max, sp.Min) else len(arguments) != count:
        raise Unreadable(f"{show((head,))} cannot take {len(arguments)} argument(s)")
    if record is not None and record.grows:
        for argument in arguments:
            _check_exponent(argument, counted=function is not sp.exp or argument.has(sp.log))
    return function(*arguments)


def checked(arguments: list[Expr]) -> list[Expr]:
    """For a function that grows so fast that its exact value may be past the limits."""
    for argument in arguments:
        _check_exponent(argument, counted=True)
    return arguments


def number(text: str) -> Expr:
    value, *others = values(text)
    if others:
        raise Unreadable(f"the comma in {text} is ambiguous: a decimal comma, or thousands")
    return sp.Rational(value.numerator, value.denominator)


def power(base: Expr, exponent: Expr) -> Expr:
    _check_exponent(exponent, counted=True)
    bits = max((max(abs(n.p), n.q).bit_length() for n in base.atoms(sp.Rational)), default=1)
    size = max((abs(n) for n in exponent.atoms(sp.Rational)), default=1)
    if bits * size > _MOST_BITS:
        raise Unreadable(f"a power is past the limit of {_MOST_BITS} bits")
    result = sp.exp(exponent) if base == sp.E else base**exponent
    if result.is_Pow:
        _check_exponent(result.exp, counted=True)
    return result


def _check_exponent(exponent: Expr, counted: bool) -> None:
    """One multiplication of huge integers cannot be interrupted, so it must not start."""
    if counted and any(abs(n) > limits.EXPONENT for n in exponent.atoms(sp.Rational)):
        raise Unreadable(f"an exponent is past the limit of {limits.EXPONENT}")
    if _height(exponent) >= _TOWER:
        raise Unreadable(f"exponentials are stacked past the limit of {_TOWER}")


def _height(expr: Expr) -> int:
    grows = isinstance(expr, sp.exp | sp.sinh | sp.cosh | sp.gamma) or (
        expr.is_Pow and not expr.exp.is_Rational
    )
    return 0 if isinstance(expr, Var) else bool(grows) + max(map(_height, expr.args), default=0)
