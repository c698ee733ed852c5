"""The rule for each kind of node."""

import re
from collections.abc import Callable
from fractions import Fraction
from functools import reduce

from flint import arb

from derive.audit import limits
from derive.audit.meaning.alone import calculus, chance, functions, integrals, names, values
from derive.audit.meaning.alone.points import Environment
from derive.audit.meaning.alone.values import NotReal, Value, uniform
from derive.audit.syntax.trees import Tree, plain
from derive.balls import formula as forms
from derive.balls.formula import Formula

_EUCLIDEAN = ("", "2", "F", r"\text{F}", r"\ell_2", r"\ell^2", r"\text{Fro}")
_HILBERT = re.compile(r"mathcal|mathscr|H|L[_^]2|mathbb\{R\}")
# Whether a relation holds where left - right is negative, zero and positive.
_TRUTH = {
    "<": (1, 0, 0),
    r"\le": (1, 1, 0),
    "=": (0, 1, 0),
    r"\ne": (1, 0, 1),
    r"\ge": (0, 1, 1),
    ">": (0, 0, 1),
}


def _number(node: Tree, env: Environment) -> Value:
    value = Fraction(node.text)
    exact = arb(value.numerator) / value.denominator
    if env.point.reading.rounded and "." in node.text and len(node.text.lstrip("0.")) > 1:
        return exact + arb(0, arb(10) ** -len(node.text.partition(".")[2]))
    return exact


def _multiply(node: Tree, env: Environment) -> Value:
    total = env.value(node.kids[0])
    for kid in node.kids[1:]:
        total = values.multiply(total, env.value(kid), node.text)
    return total


def _power(node: Tree, env: Environment) -> Value:
    base, exponent = env.value(node.kids[0]), env.value(node.kids[1])
    if isinstance(exponent, arb) and not abs(exponent) < limits.LARGEST_EXPONENT:
        raise NotReal
    return values.power(base, exponent)


def _inner(a: Value, b: Value, space: Tree, env: Environment) -> Value:
    """In a space that has a name, the metric is arbitrary, unless that name is a matrix."""
    if space.text in _EUCLIDEAN or space.text.startswith(r"\mathbb{R}"):
        return values.inner(a, b)
    for matrix in env.point.roles.matrices:
        if plain(matrix.tex) == space.text:
            return values.inner(a, values.multiply(env.value(matrix), b))
    if values.shape(a) != values.shape(b):
        raise values.Misshapen
    pairs = list(enumerate(zip(values.entries(a), values.entries(b), strict=True)))
    first, second = (sum(uniform(k, space.text) * own[side] for k, own in pairs) for side in (0, 1))
    return first * second + sum((uniform(space.text, k) + 0.5) * x * y for k, (x, y) in pairs)


def _norm(x: Value, space: Tree, env: Environment) -> Value:
    """One that is not known to come from an inner product obeys only the laws of every norm."""
    cells, roles = values.entries(x), env.point.roles
    spaces = {node.kids[-1].text for node in roles.nodes if node.text == "inner"}
    if not (values.is_array(x) or space.text in spaces.difference(_EUCLIDEAN)):
        return functions.apply("abs", [x])
    if space.text in ("1", r"\infty") and 1 in values.shape(x):
        return reduce(arb.__add__ if space.text == "1" else arb.max, map(abs, cells))
    spaces |= {plain(matrix.tex) for matrix in roles.matrices}
    if space.text in (*_EUCLIDEAN, *spaces) or _HILBERT.search(space.text):
        return _inner(x, x, space, env).nonnegative_part().sqrt()
    cubes = ((uniform(space.text, k) + 0.5) * abs(c) ** 3 for k, c in enumerate(cells))
    return sum(cubes, arb(0)).root(3)


def _function(node: Tree, env: Environment) -> Value:
    arguments = [env.value(kid) for kid in node.kids if kid.kind != "label"]
    if node.text == "indicator":
        return arguments[0]
    if node.text == "inner":
        return _inner(arguments[0], arguments[1], node.kids[-1], env)
    if node.text == "norm":
        return _norm(arguments[0], node.kids[-1], env)
    if node.text == "entry":
        return values.entry(arguments[0], tuple(map(values.whole, arguments[1:])))
    if node.text == "log" and len(arguments) == 1:
        base = env.point.reading.log_base
        return (
            functions.apply("log", [*arguments, arb(base)])
            if base
            else functions.apply("ln", arguments)
        )
    return functions.apply(node.text, arguments)


def _test(node: Tree, env: Environment) -> Value:
    if node.text in (r"\in", r"\notin"):
        member = values.fingerprint(env.value(node.kids[0]))
        is_in = uniform(member, names.spelt(node.kids[1], env)) < 0.6
        return arb(int(is_in == (node.text == r"\in")))
    left, right = env.value(node.kids[0]), env.value(node.kids[1])
    if node.text == "and":
        return reduce(values.multiply, map(env.value, node.kids))
    if node.text == "or":
        return values.add(values.add(left, right), -values.multiply(left, right))
    gap, truth = values.add(left, -right), _TRUTH[node.text]
    if isinstance(gap, Formula):
        return forms.select(gap, *map(forms.lifted, truth))
    return arb(truth[0 if values.scalar(gap) < 0 else 2 if gap > 0 else 1])


def _cases(node: Tree, env: Environment, start: int = 0) -> Value:
    if start == len(node.kids):
        raise NotReal
    value, test = node.kids[start : start + 2]
    holds = arb(1) if test.kind == "none" else env.value(test)
    if isinstance(holds, Formula):
        rest = values.lifted(_cases(node, env, start + 2) if node.kids[start + 2 :] else arb(0))
        return forms.select(holds, rest, rest, values.lifted(env.value(value)))
    return _cases(node, env, start + 2) if values.scalar(holds).is_zero() else env.value(value)


def _either(node: Tree, env: Environment) -> Value:
    """The upper signs at some points, and the lower signs at the others."""
    value = env.value(node.kids[0])
    return value if (node.text == r"\pm") == (env.point.seed % 3 != 1) else -value


def _label(node: Tree, env: Environment) -> Value:
    if node.text == r"\cdot":
        return arb(1)  # a place that is left open
    raise values.Opaque(f"{node.tex or 'a part that is left out'} has no value")


RULES: dict[str, Callable[[Tree, Environment], Value]] = {
    "number": _number,
    "name": names.component,
    "term": names.term,
    "call": calculus.call,
    "group": lambda node, env: env.value(node.kids[0]),
    "neg": lambda node, env: -env.value(node.kids[0]),
    "add": lambda node, env: reduce(values.add, map(env.value, node.kids)),
    "multiply": _multiply,
    "divide": lambda node, env: values.divide(*map(env.value, node.kids)),
    "power": _power,
    "transpose": lambda node, env: values.transposed(env.value(node.kids[0])),
    "function": _function,
    "test": _test,
    "cases": _cases,
    "moment": chance.moment,
    "either": _either,
    "matrix": lambda node, env: values.blocks(list(map(env.value, node.kids)), node.mark),
    "optimum": calculus.optimum,
    "tuple": _label,
    "prime": calculus.prime,
    "derivative": calculus.derivative,
    "at": calculus.at,
    "limit": calculus.limit,
    "sum": calculus.fold,
    "product": calculus.fold,
    "integral": integrals.integral,
    "label": _label,
    "none": _label,
}
