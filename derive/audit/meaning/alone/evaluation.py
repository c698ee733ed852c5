"""The rule for each kind of node."""

from collections.abc import Callable
from fractions import Fraction
from functools import reduce

from flint import arb

from derive.audit import limits
from derive.audit.meaning.alone import calculus, functions, names, values
from derive.audit.meaning.alone.values import Undecided, Undefined, Value
from derive.audit.meaning.alone.world import World, places, uniform
from derive.audit.syntax.trees import Node
from derive.balls import formula as forms
from derive.balls.formula import Formula

_OUTCOMES = 4
# Whether a relation holds where left - right is negative, zero and positive.
_TRUTH = {
    "<": (1, 0, 0),
    r"\le": (1, 1, 0),
    "=": (0, 1, 0),
    r"\ne": (1, 0, 1),
    r"\ge": (0, 1, 1),
    ">": (0, 0, 1),
}


def _number(node: Node, world: World) -> Value:
    value = Fraction(node.text)
    exact = arb(value.numerator) / value.denominator
    if world.point.reading.rounded and "." in node.text and len(node.text.lstrip("0.")) > 1:
        return exact + arb(0, arb(10) ** -len(node.text.partition(".")[2]))
    return exact


def _multiply(node: Node, world: World) -> Value:
    total = world.value(node.kids[0])
    for kid in node.kids[1:]:
        total = values.multiply(total, world.value(kid), node.text)
    return total


def _power(node: Node, world: World) -> Value:
    base, exponent = world.value(node.kids[0]), world.value(node.kids[1])
    if isinstance(exponent, arb) and not abs(exponent) < limits.LARGEST_EXPONENT:
        raise Undefined
    return values.power(base, exponent)


def _function(node: Node, world: World) -> Value:
    arguments = [world.value(kid) for kid in node.kids]
    if node.text == "indicator":
        return arguments[0]
    if node.text == "entry":
        whole, place = arguments[0], tuple(map(values.whole, arguments[1:]))
        if not values.is_array(whole) or len(place) != len(places(whole)[0]):
            raise values.Misshapen
        if place not in places(whole):
            raise Undefined
        return whole.entries()[places(whole).index(place)]
    if node.text == "log" and len(arguments) == 1:
        base = world.point.reading.log_base
        return (
            functions.apply("log", [*arguments, arb(base)])
            if base
            else functions.apply("ln", arguments)
        )
    return functions.apply(node.text, arguments)


def _test(node: Node, world: World) -> Value:
    left, right = world.value(node.kids[0]), world.value(node.kids[1])
    if node.text == "and":
        return reduce(values.multiply, map(world.value, node.kids))
    gap, truth = values.add(left, -right), _TRUTH[node.text]
    if isinstance(gap, Formula):
        return forms.select(gap, *map(forms.lifted, truth))
    return arb(truth[0 if values.scalar(gap) < 0 else 2 if gap > 0 else 1])


def _cases(node: Node, world: World, start: int = 0) -> Value:
    if start == len(node.kids):
        raise Undefined
    value, test = node.kids[start : start + 2]
    holds = arb(1) if test.kind == "none" else world.value(test)
    if isinstance(holds, Formula):
        rest = values.lifted(_cases(node, world, start + 2) if node.kids[start + 2 :] else arb(0))
        return forms.select(holds, rest, rest, values.lifted(world.value(value)))
    return _cases(node, world, start + 2) if values.scalar(holds).is_zero() else world.value(value)


def _moment(node: Node, world: World) -> Value:
    """Over a few outcomes with arbitrary weights, so that nothing is independent by accident."""
    law, *arguments = node.kids
    weights = [arb(uniform(law.text, k, world.point.seed)) + 0.2 for k in range(_OUTCOMES)]
    if "|" in law.text and world.outcome:  # a conditional expectation is itself random
        weights = [weight + uniform(world.outcome, k) for k, weight in enumerate(weights)]
    total = sum(weights)

    def mean(samples: list[Value]) -> Value:
        terms = (values.multiply(w / total, x) for w, x in zip(weights, samples, strict=True))
        return reduce(values.add, terms)

    samples = [[world.at_outcome(k + 1).value(a) for k in range(_OUTCOMES)] for a in arguments]
    if node.text == "E":
        return mean(samples[0])
    first, second = ([values.add(x, -mean(own)) for x in own] for own in (samples[0], samples[-1]))
    return mean(
        [values.multiply(x, values.transposed(y)) for x, y in zip(first, second, strict=True)]
    )


def _matrix(node: Node, world: World) -> Value:
    return values.array(len(node.kids) // node.mark, node.mark, list(map(world.value, node.kids)))


def _nothing(node: Node, world: World) -> Value:
    raise Undecided(f"{node.tex or 'a part that is left out'} has no value")


RULES: dict[str, Callable[[Node, World], Value]] = {
    "number": _number,
    "name": names.name,
    "term": names.term,
    "call": calculus.call,
    "group": lambda node, world: world.value(node.kids[0]),
    "neg": lambda node, world: -world.value(node.kids[0]),
    "add": lambda node, world: reduce(values.add, map(world.value, node.kids)),
    "multiply": _multiply,
    "divide": lambda node, world: values.divide(*map(world.value, node.kids)),
    "power": _power,
    "transpose": lambda node, world: values.transposed(world.value(node.kids[0])),
    "function": _function,
    "test": _test,
    "cases": _cases,
    "moment": _moment,
    "matrix": _matrix,
    "prime": calculus.prime,
    "derivative": calculus.derivative,
    "at": calculus.at,
    "limit": calculus.limit,
    "sum": calculus.fold,
    "product": calculus.fold,
    "integral": calculus.integral,
    "label": _nothing,
    "none": _nothing,
}
