"""The value of a name or a call: bound, defined, conventional, or else unknown and arbitrary."""

import re

from flint import arb

from derive.audit.meaning.alone import functions, values
from derive.audit.meaning.alone.scope import Definition, is_density, wholes_of
from derive.audit.meaning.alone.values import Undecided, Value
from derive.audit.meaning.alone.world import Key, World, places, uniform
from derive.audit.syntax.trees import Node, plain
from derive.audit.syntax.words import INDICATORS

_MEAN = re.compile(r"\\bar\{(.+)\}")


class Opaque(Undecided):
    """An unknown function cannot be integrated or summed to infinity."""


def name(node: Node, world: World) -> Value:
    point, key = world.point, world.key(node)
    if key in world.bound:
        return world.bound[key]
    if point.reading.definitions and (found := _defined(node, key, world)) is not None:
        return found
    text, rank = plain(node.text), point.roles.ranks.get(node.family, 0)
    if node.text in ("e", r"\pi") and not node.kids and not rank:
        return arb.const_e() if text == "e" else arb.pi()
    if text == r"\infty":
        raise Undecided("a part of it is infinite")
    if text in ("0", "1"):
        is_vector = text == "1" and point.reading.arrays
        return values.array(point.length, 1, [arb(1)] * point.length) if is_vector else arb(text)
    if text == "I" and point.roles.may_have_arrays:
        return values.identity(point.length if point.reading.arrays else 1)
    if point.reading.conventions and not node.kids and (mean := _MEAN.fullmatch(node.text)):
        return _mean(mean[1], node, world)
    if rank and point.reading.arrays:
        return _array((text, *key[1:]), rank, node.text in point.reading.symmetric, world)
    return _unknown((text, *key[1:]), world)


def _unknown(key: Key, world: World) -> Value:
    if key in world.bound:
        return world.bound[key]
    point = world.point
    if world.outcome and key[0] in point.roles.random:
        key = key[0], (*key[1], f"outcome {world.outcome}"), key[2]
    value = point.draw(key)
    return value * _drift(key, world) if world.shifts and key[0] in point.dependent else value


def _drift(key: Key, world: World) -> Value:
    """How something moves when it depends, in no given way, on what a derivative shifts."""
    ripples = (
        sum((uniform(key, moved, k) * step for moved, step in world.shifts), arb(0)) for k in (1, 2)
    )
    return next(ripples).exp() + next(ripples).sin()


def _array(key: Key, rank: int, is_symmetric: bool, world: World) -> Value:
    text, upper, lower = key
    span = range(1, world.point.length + 1)
    if rank == 1:
        return values.array(
            len(span), 1, [_unknown((text, upper, (*lower, k)), world) for k in span]
        )
    cells = []
    for i in span:
        for j in span:
            place = (min(i, j), max(i, j)) if is_symmetric else (i, j)
            own = text, upper, (*lower, i, j)
            # A heavy diagonal makes it invertible and, if it is symmetric, positive definite.
            heavy = world.bound.get(own) is None and i == j
            cell = world.bound.get(own) or _unknown((text, upper, lower + place), world)
            if heavy and is_symmetric:
                cell = abs(cell) + sum(
                    abs(world.point.draw((text, upper, (*lower, min(i, k), max(i, k)))))
                    for k in span
                )
            cells.append(cell)
    return values.array(len(span), len(span), cells)


def _mean(symbol: str, node: Node, world: World) -> Value:
    point = world.point
    size = point.roles.sample_size
    count = values.whole(world.value(Node("name", size))) if size else point.length
    samples = (n for n in point.roles.nodes if n.text == symbol and len(n.kids) == 1)
    mark = next((sample.mark for sample in samples), 0)
    total = arb(0)
    for k in range(1, count + 1):
        total = values.add(
            total, name(Node("name", symbol, (Node("number", str(k)),), mark), world)
        )
    point.used[f"{node.text} as the mean of {symbol}"] = None
    return values.divide(total, arb(count))


def _entered(definition: Definition, key: Key, world: World) -> World | None:
    """The world in which the definition's body gives this key's value, if it does."""
    if definition not in world.point.reading.definitions or definition in world.active:
        return None
    slots = []
    for own, given in zip(definition.name.kids, key[1] + key[2], strict=True):
        if definition.is_slot(own) and isinstance(given, int):
            slots.append((own.text, given))
        elif world.index(own) != given:
            return None
    for letter, number in slots:
        world = world.counting((letter, (), ()), number)
    return world.inside(definition)


def _defined(node: Node, key: Key, world: World) -> Value | None:
    roles = world.point.roles
    for definition in roles.scope.candidates(node):
        # A function's bare name stands for its value at its own parameters, under a derivative.
        if (world.shifts or not definition.is_function) and (
            inside := _entered(definition, key, world)
        ):
            return inside.value(definition.body)
    for whole in wholes_of(node) if world.point.reading.arrays else ():
        place = key[2][len(whole.kids) - len(node.kids) :]
        for definition in roles.scope.candidates(whole):
            if not definition.is_function and (
                inside := _entered(definition, world.key(whole), world)
            ):
                value = inside.value(definition.body)
                if values.is_array(value) and place in places(value):
                    return value.entries()[places(value).index(place)]
    return None


def applied(node: Node, arguments: list[Value], world: World, memo: object = None) -> Value:
    """The function that `node` calls, at these arguments."""
    point, head = world.point, node.kids[0]
    key = world.key(head)
    for definition in point.roles.scope.candidates(head):
        count = len(definition.parameters)
        # Parameters after a bar or a semicolon may be left out.
        fits = count == len(arguments) or (
            count > len(arguments) and definition.head.text[len(arguments) - 1] in ";|"
        )
        if fits and (inside := _entered(definition, key, world)):
            for parameter, argument in zip(definition.parameters, arguments, strict=False):
                inside = inside.binding(inside.key(parameter), argument, memo)
            return inside.value(definition.body)
    convention = functions.CONVENTIONS.get((head.text, node.text, len(head.kids)))
    if convention and point.reading.conventions:
        point.used[f"{head.text} as {convention[1]}"] = None
        first = [world.value(index) for index in head.kids if index.kind != "label"]
        return functions.apply(convention[0], first + arguments)
    cells = [cell for argument in arguments for cell in values.entries(argument)]
    if not all(isinstance(cell, arb) for cell in cells):
        raise Opaque(f"{head.tex} is not defined here")
    point.calls_an_unknown = True
    own = (head.text, (*key[1], f"({node.text})"), key[2])
    waves = (
        sum((uniform(own, k, j) * cell for j, cell in enumerate(cells)), arb(6 * uniform(own, k)))
        for k in (1, 2)
    )
    value = _unknown(own, world) * (3 + next(waves).sin() + next(waves).sin() / 2) / 5
    if {moved[0] for moved, _ in world.shifts} & set(key[2]):
        value *= _drift(own, world)
    return abs(value) if is_density(node) else value


def term(node: Node, world: World) -> Value:
    letters = [(kid.text, (), ()) for kid in node.kids]
    bound = tuple(
        values.scalar(world.bound[x]).str(12, radius=False)
        for x in letters
        if x in world.bound and x not in dict(world.shifts)
    )
    free = tuple(world.index(kid) for kid in node.kids if kid.text in world.point.roles.wholes)
    key = (
        node.text,
        (*bound, world.outcome * any(k.text in world.point.roles.random for k in node.kids)),
        free,
    )
    if node.text.partition("(")[0] in INDICATORS:
        return arb(int(uniform(key, world.point.seed) < 0.6))
    value = abs(world.point.draw(key)) if node.text.startswith("P") else world.point.draw(key)
    return value * _drift(key, world) if world.shifts else value


def marked(node: Node, world: World) -> Value:
    """x' as a name of its own."""
    inner = node.kids[0]
    while inner.kind == "prime":
        inner = inner.kids[0]
    primes = "'" * sum(part.kind == "prime" for part in node.nodes)
    return name(Node("name", inner.text + primes, inner.kids, inner.mark), world)
