"""The functions that need no definition, and the letters that usually name one."""

from collections.abc import Callable
from functools import partial, reduce

import sympy as sp
from flint import arb
from sympy import Expr

from derive.audit.meaning.alone import values
from derive.audit.meaning.alone.values import Misshapen, Undecided, Value, lifted, scalar
from derive.balls import formula as forms
from derive.balls.formula import Formula
from derive.balls.values import evaluate, template
from derive.functions import Phi, Phi_inv, phi, sigmoid

KINKED = ("abs", "max", "min", "sign", "floor", "ceil", "relu", "indicator", "norm1", "normmax")
_SAME = (
    *("exp", "sqrt", "sin", "cos", "tan", "cot", "sec", "csc", "sinh", "cosh", "tanh", "coth"),
    *("sech", "csch", "arcsin", "arccos", "arctan", "arcsinh", "arccosh", "arctanh", "erf", "erfc"),
    *("erfinv", "floor", "sign", "gamma", "loggamma", "digamma", "trigamma", "factorial", "ln"),
)
_OF_ONE: dict[str, Callable[[Expr], Expr]] = {
    **{name: getattr(sp, name.replace("arc", "a")) for name in _SAME},
    **{function.__name__: function for function in (Phi, Phi_inv, phi, sigmoid)},
    "ceil": sp.ceiling,
    "abs": sp.Abs,
    "logit": lambda p: sp.log(p / (1 - p)),
    "softplus": lambda x: sp.log(1 + sp.exp(x)),
    "relu": lambda x: sp.Max(x, 0),
}
# By the symbol, the marks between its arguments, and how many indices it has.
CONVENTIONS = {
    (r"\sigma", "", 0): ("sigmoid", "the logistic function"),
    (r"\Phi", "", 0): ("Phi", "the normal distribution function"),
    (r"\Phi^{-1}", "", 0): ("Phi_inv", "the normal quantile"),
    (r"\varphi", "", 0): ("phi", "the normal density"),
    (r"\phi", "", 0): ("phi", "the normal density"),
    (r"\Gamma", "", 0): ("gamma", "the gamma function"),
    (r"\psi", "", 0): ("digamma", "the digamma function"),
    (r"\Psi", "", 0): ("digamma", "the digamma function"),
    ("B", ",", 0): ("beta", "the beta function"),
    ("B", ";,", 0): ("beta_lower", "the incomplete beta function"),
    ("I", ",", 1): ("beta_regular", "the regularised incomplete beta function"),
    (r"\gamma", ",", 0): ("gamma_lower", "the lower incomplete gamma function"),
    (r"\Gamma", ",", 0): ("gamma_upper", "the upper incomplete gamma function"),
    **{
        (name, marks, 0): ("normal", "the normal density")
        for name in (r"\mathcal{N}", "N")
        for marks in (";,", "|,")
    },
}
_SEVERAL: dict[str, Callable[..., Expr]] = {
    "binom": sp.binomial,
    "beta": sp.beta,
    "beta_lower": lambda x, a, b: sp.betainc(a, b, 0, x),
    "beta_regular": lambda x, a, b: sp.betainc_regularized(a, b, 0, x),
    "gamma_lower": sp.lowergamma,
    "gamma_upper": sp.uppergamma,
    "log": lambda x, base: sp.log(x) / sp.log(base),
    "root": lambda x, n: x ** (1 / n),
}


def _by_rule(rule: Callable[..., Expr], *arguments: Value) -> Value:
    expr, symbols = template(rule, len(arguments))
    if any(isinstance(argument, Formula) for argument in arguments):
        return forms.translated(expr, dict(zip(symbols, map(lifted, arguments), strict=True)))
    return evaluate(expr, dict(zip(symbols, arguments, strict=True)))


def _normal(x: Value, mean: Value, variance: Value) -> Value:
    gap, size = values.add(x, -mean), values.shape(x)[0]
    scaled = values.multiply(values.power(variance, arb(-1)), gap)
    exponent = values.divide(values.multiply(values.transposed(gap), scaled), arb(-2))
    volume = apply("det", [variance]) * (2 * arb.pi()) ** size
    return values.divide(apply("exp", [exponent]), apply("sqrt", [volume]))


def _extreme(name: str, a: Value, b: Value) -> Value:
    if isinstance(a, Formula) or isinstance(b, Formula):
        a, b = lifted(a), lifted(b)
        return forms.select(a - b if name == "max" else b - a, b, a, a)
    return getattr(scalar(a), name)(scalar(b))


def _of_an_array(name: str, x: Value) -> Value:
    is_square = x.nrows() == x.ncols()
    if name in ("det", "tr") or (name == "abs" and is_square):
        if not is_square:
            raise Misshapen
        return x.trace() if name == "tr" else x.det()
    if name in ("norm", "abs"):
        return values.inner(x, x).sqrt()
    if name in ("norm1", "normmax") and not is_square:
        return reduce(arb.__add__ if name == "norm1" else arb.max, map(abs, x.entries()))
    if name not in _OF_ONE or is_square:
        raise Misshapen
    return values.each(partial(_by_rule, _OF_ONE[name]), x)


def apply(name: str, arguments: list[Value]) -> Value:
    if len(arguments) == 1:
        (x,) = arguments
        if values.is_array(x):
            return _of_an_array(name, x)
        if name in ("det", "tr"):
            return x
        name = "abs" if name.startswith("norm") else name
        if name in _OF_ONE:
            return _by_rule(_OF_ONE[name], x)
    elif name in ("max", "min"):
        return reduce(lambda a, b: _extreme(name, a, b), arguments)
    elif name == "inner":
        return values.inner(*arguments)
    elif name == "normal":
        return _normal(*arguments)
    elif name in _SEVERAL:
        x, *others = (a if isinstance(a, Formula) else scalar(a) for a in arguments)
        if name == "root" and isinstance(x, arb) and x < 0 and values.whole(others[0]) % 2:
            return -_by_rule(_SEVERAL[name], -x, *others)
        return _by_rule(_SEVERAL[name], x, *others)
    raise Undecided(f"{name} cannot be evaluated with these arguments")
