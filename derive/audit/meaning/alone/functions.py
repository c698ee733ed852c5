"""The functions that need no definition, and the letters that usually name one."""

from collections.abc import Callable
from functools import reduce

from flint import acb, arb

from derive.audit.meaning.alone import values
from derive.audit.meaning.alone.values import Misshapen, Undecided, Value, lifted, scalar
from derive.oracle.enclosure import formula as forms
from derive.oracle.enclosure.formula import Formula

KINKED = ("abs", "max", "min", "sign", "floor", "ceil", "relu", "indicator", "norm1", "normmax")


def _exp(x: Formula) -> Formula:
    return forms.call("exp", x)


def _binomial(n: Value, k: Value) -> Value:
    if k.is_exact() and k.is_integer() and abs(k) < 10_000:
        return n.bin(values.whole(k)) if k >= 0 else arb(0)
    return (n + 1).gamma() * (k + 1).rgamma() * (n - k + 1).rgamma()


def _polygamma(order: int) -> Callable[[Value], Value]:
    return lambda x: acb(x).polygamma(order).real


_BALLS: dict[str, Callable[..., Value]] = {
    **{
        name: getattr(arb, name.replace("arc", "a"))
        for name in (
            *("exp", "sqrt", "sin", "cos", "tan", "cot", "sec", "csc", "sinh", "cosh", "tanh"),
            *("coth", "sech", "csch", "arcsin", "arccos", "arctan", "arcsinh", "arccosh"),
            *("arctanh", "erf", "erfc", "erfinv", "floor", "ceil", "gamma", "digamma"),
        )
    },
    "ln": arb.log,
    "abs": abs,
    "sign": arb.sgn,
    "loggamma": arb.lgamma,
    "trigamma": _polygamma(1),
    "factorial": lambda x: (x + 1).gamma(),
    "sigmoid": lambda x: 1 / (1 + (-x).exp()),
    "logit": lambda p: (p / (1 - p)).log(),
    "softplus": lambda x: x.exp().log1p(),
    "relu": lambda x: x.max(arb(0)),
    "Phi": lambda x: (-x / arb(2).sqrt()).erfc() / 2,
    "Phi_inv": lambda p: -(2 * p).erfcinv() * arb(2).sqrt(),
    "phi": lambda x: (-x * x / 2).exp() / (2 * arb.pi()).sqrt(),
}
_FORMULAS: dict[str, Callable[[Formula], Formula]] = {
    **{
        name: (lambda x, head=head: forms.call(head, x))
        for name, head in {
            **{name: name for name in ("exp", "sin", "cos", "Phi", "Phi_inv", "loggamma", "floor")},
            **{"ln": "log", "arctan": "atan"},
        }.items()
    },
    "sqrt": lambda x: x**0.5,
    "tan": lambda x: forms.call("sin", x) / forms.call("cos", x),
    "sec": lambda x: forms.call("cos", x) ** -1,
    "csc": lambda x: forms.call("sin", x) ** -1,
    "cot": lambda x: forms.call("cos", x) / forms.call("sin", x),
    "sinh": lambda x: (_exp(x) - _exp(-x)) / 2,
    "cosh": lambda x: (_exp(x) + _exp(-x)) / 2,
    "tanh": lambda x: forms.sigmoid(x * 2) * 2 - 1,
    "abs": lambda x: forms.select(x, -x, x, x),
    "sign": lambda x: forms.select(x, *map(forms.number, (-1, 0, 1))),
    "relu": lambda x: forms.select(x, forms.number(0), x, x),
    "erf": lambda x: forms.call("Phi", x * arb(2).sqrt()) * 2 - 1,
    "erfc": lambda x: forms.call("Phi", -x * arb(2).sqrt()) * 2,
    "gamma": lambda x: _exp(forms.call("loggamma", x)),
    "digamma": lambda x: forms.call("polygamma", x, forms.number(0)),
    "sigmoid": forms.sigmoid,
    "softplus": lambda x: forms.call("log", _exp(x) + 1),
    "phi": forms.phi,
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
_SEVERAL: dict[str, Callable[..., Value]] = {
    "binom": _binomial,
    "root": lambda x, n: -((-x) ** (1 / n)) if x < 0 and values.whole(n) % 2 else x ** (1 / n),
    "beta": lambda a, b: a.gamma() * b.gamma() * (a + b).rgamma(),
    "beta_lower": lambda x, a, b: x.beta_lower(a, b),
    "beta_regular": lambda x, a, b: x.beta_lower(a, b, regularized=1),
    "gamma_lower": lambda a, x: x.gamma_lower(a),
    "gamma_upper": lambda a, x: x.gamma_upper(a),
}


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
    if name not in _BALLS or is_square:
        raise Misshapen
    return values.each(_BALLS[name], x)


def apply(name: str, arguments: list[Value]) -> Value:
    if len(arguments) == 1:
        (x,) = arguments
        if values.is_array(x):
            return _of_an_array(name, x)
        if name in ("det", "tr"):
            return x
        name = "abs" if name.startswith("norm") else name
        table = _FORMULAS if isinstance(x, Formula) else _BALLS
        if name in table:
            return table[name](x)
    elif name in ("max", "min"):
        return reduce(lambda a, b: _extreme(name, a, b), arguments)
    elif name == "inner":
        return values.inner(*arguments)
    elif name == "normal":
        return _normal(*arguments)
    elif name in ("log", "root") and len(arguments) == 2 and isinstance(arguments[0], Formula):
        x, other = arguments[0], scalar(arguments[1])
        return x ** (1 / other) if name == "root" else forms.call("log", x) / other.log()
    elif name == "log" and len(arguments) == 2:
        return scalar(arguments[0]).log() / scalar(arguments[1]).log()
    elif name in _SEVERAL:
        return _SEVERAL[name](*map(scalar, arguments))
    raise Undecided(f"{name} cannot be evaluated with these arguments")
