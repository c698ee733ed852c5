"""Built-in functions of balls, of arrays, and of formulas in an integral's variable."""

from collections.abc import Callable
from functools import reduce

from flint import arb

from derive.audit.meaning.alone import values
from derive.audit.meaning.alone.values import Misshapen, Opaque, Value, lifted, scalar
from derive.audit.meaning.functions import NAMED, Rule
from derive.balls import formula as forms
from derive.balls.formula import Formula
from derive.balls.values import evaluate, template

KINKED = ("abs", "max", "min", "sign", "floor", "ceil", "relu", "indicator")


def by_rule(rule: Rule, *arguments: Value) -> Value:
    """A function of one number applies to each entry of a vector."""
    if len(arguments) == 1 and values.is_array(arguments[0]) and 1 in values.shape(arguments[0]):
        return values.each(lambda cell: by_rule(rule, cell), arguments[0])
    try:
        expr, symbols = template(rule, len(arguments))
    except TypeError:
        raise Opaque("a function has the wrong number of arguments") from None
    if any(isinstance(argument, Formula) for argument in arguments):
        return forms.translated(expr, dict(zip(symbols, map(lifted, arguments), strict=True)))
    return evaluate(expr, dict(zip(symbols, map(scalar, arguments), strict=True)))


def normal(x: Value, mean: Value, covariance: Value) -> Value:
    """The density of a vector. It has a value for any covariance, so that two can be compared."""
    gap, size = values.add(x, -mean), values.shape(x)[0]
    if values.shape(x)[1] > 1:
        raise Misshapen
    covariance = covariance if values.is_array(covariance) else covariance * values.identity(size)
    square = values.inner(gap, values.multiply(values.power(covariance, arb(-1)), gap))
    return (-square / 2).exp() / (abs(covariance.det()) * (2 * arb.pi()) ** size).sqrt()


def _diagonal(x: Value) -> Value:
    if 1 not in values.shape(x):
        return values.array(x.nrows(), 1, [x[k, k] for k in range(min(values.shape(x)))])
    size, cells = max(values.shape(x)), x.entries()
    return values.array(
        size, size, [c * (i == j) for i, c in enumerate(cells) for j in range(size)]
    )


def _total(x: Value) -> Value:
    return sum((cell.exp() for cell in x.entries()), arb(0))


_OF_SQUARES: dict[str, Callable[[Value], Value]] = {
    "tr": lambda x: x.trace(),
    "det": lambda x: x.det(),
    "abs": lambda x: x.det(),
    "logdet": lambda x: x.det().log(),
    "cholesky": values.cholesky,
}
_OF_ARRAYS: dict[str, Callable[[Value], Value]] = {
    "abs": lambda x: values.inner(x, x).sqrt(),
    "vec": lambda x: values.array(len(x.entries()), 1, x.transpose().entries()),
    "diag": _diagonal,
    "logsumexp": lambda x: _total(x).log(),
    "softmax": lambda x: values.each(arb.exp, x) / _total(x),
}
_OF_ONE_ENTRY = {"logdet": "ln", "cholesky": "sqrt", "det": "", "tr": "", "vec": "", "diag": ""}


def apply(name: str, arguments: list[Value]) -> Value:
    x, *others = arguments
    if values.is_array(x) and not others:
        if name in _OF_SQUARES and x.nrows() == x.ncols():
            return _OF_SQUARES[name](x)
        if name in _OF_ARRAYS:
            return _OF_ARRAYS[name](x)
        if name in _OF_SQUARES:
            raise Misshapen
    if not (name := _OF_ONE_ENTRY.get(name, name)):
        return x
    if name in ("max", "min") and others:
        return reduce(lambda a, b: by_rule(NAMED[name], a, b), arguments)
    if name == "log" and others:
        return values.divide(apply("ln", [x]), apply("ln", others))
    if name == "root" and isinstance(x, arb) and x < 0 and values.whole(others[0]) % 2:
        return -apply(name, [-x, *others])
    if name not in NAMED:
        raise Opaque(f"{name} cannot be evaluated with these arguments")
    return by_rule(NAMED[name], *arguments)
