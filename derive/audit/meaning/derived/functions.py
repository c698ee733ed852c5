"""The functions that need no declaration, and arithmetic that stays within the limits."""

import re
from collections.abc import Callable

import sympy as sp
from sympy import Expr

from derive.audit import limits
from derive.audit.limits import Unreadable
from derive.audit.syntax.atoms import Atom, show
from derive.core.variable import Var
from derive.functions import Phi, Phi_inv, phi, sigmoid
from derive.oracle.special import FUNCTIONS as EVALUATED

Function = Callable[..., Expr]


def _logit(p: Expr) -> Expr:
    return sp.log(p / (1 - p))


FUNCTIONS: dict[str, Function] = {
    **{kind.__name__: kind for kind in EVALUATED},
    r"\Phi": Phi,
    r"\varphi": phi,
    r"\phi": phi,
    r"\theta": sigmoid,
    r"\Gamma": sp.gamma,
    r"\mathcal{N}": lambda x, mean, variance: (
        phi((x - mean) / sp.sqrt(variance)) / sp.sqrt(variance)
    ),
    "ln": sp.log,
    "ierf": sp.erfinv,
    "sgn": sp.sign,
    "max": sp.Max,
    "min": sp.Min,
    "arcsin": sp.asin,
    "arccos": sp.acos,
    "arctan": sp.atan,
    "expit": sigmoid,
    "logit": _logit,
    "softplus": lambda x: sp.log(1 + sp.exp(x)),
}
INVERSES: dict[Function, Function] = {
    Phi: Phi_inv,
    sigmoid: _logit,
    sp.erf: sp.erfinv,
    sp.erfc: lambda x: sp.erfinv(1 - x),
    sp.sinh: sp.asinh,
    sp.tanh: sp.atanh,
    sp.sin: sp.asin,
    sp.cos: sp.acos,
    sp.tan: sp.atan,
}
_COUNTS = {r"\mathcal{N}": 3, "atan2": 2, "polygamma": 2}
_MOST_BITS = 20_000
_TOWER = 3


def function_name(atom: Atom) -> str | None:
    known = atom.kind in ("word", "name") and atom.text in FUNCTIONS
    return atom.text if known and (atom.sub is None or atom.text == "log") else None


def apply(head: Atom, arguments: list[Expr]) -> Expr:
    """The function of `head`, or its inverse if the head has the superscript -1."""
    function, name = FUNCTIONS[head.text], head.text
    if head.sup is not None and show(head.sup) == "-1":
        if function not in INVERSES:
            raise Unreadable(f"{show((head,))} is ambiguous: an inverse or a reciprocal")
        function = INVERSES[function]
    many = name.lower() in ("max", "min")
    if len(arguments) < 2 if many else len(arguments) != _COUNTS.get(name, 1):
        raise Unreadable(f"{show((head,))} cannot take {len(arguments)} argument(s)")
    if function in (sp.exp, sp.sinh, sp.cosh, sp.gamma, sp.loggamma, sp.polygamma):
        for argument in arguments:
            _check_exponent(argument, counted=function is not sp.exp or argument.has(sp.log))
    return function(*arguments)


def number(text: str) -> Expr:
    if not re.fullmatch(r"\d+\.?\d*|\.\d+", text):
        raise Unreadable(f"{text} is not a number")
    return sp.Rational(text.rstrip("."))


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
