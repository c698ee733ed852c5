"""Densities that the text does not give, as parts of one arbitrary joint law for each letter.

p(a | b) is m(a, b) / m(b), where the mass m sums a positive function over the variables that the
link integrates. So the rules of probability hold, and nothing is independent by accident.
"""

import itertools
import math
from collections.abc import Iterator
from typing import Any

from flint import arb

from derive.audit.meaning.alone import values
from derive.audit.meaning.alone.joint import parts
from derive.audit.meaning.alone.points import Environment
from derive.audit.meaning.alone.values import Opaque, Value, uniform
from derive.audit.syntax.trees import Tree, plain

_MEMBERS = 3  # values of a variable that is integrated
Variables = dict[Any, Value]


def _identity(variable: Tree, env: Environment) -> Any:
    if variable.kind != "name":
        return variable.form
    text, *indices = env.key(variable)
    return plain(text) if plain(text) in env.point.roles.joint.twins else plain(text).rstrip(
        "'"
    ), *indices


def members(variable: Tree, env: Environment) -> Iterator[tuple[Value, Value]]:
    """The weights and the values that stand for the variable's whole range."""
    name, (rows, columns) = _identity(variable, env), values.shape(env.value(variable))
    for k in range(_MEMBERS):
        cells = [arb(uniform(name, k, j, env.point.seed)) for j in range(rows * columns)]
        yield arb(uniform(name, k)) + 0.5, values.array(rows, columns, cells)


def density(call: Tree, arguments: list[Value], env: Environment) -> Value:
    model, parameters = env.point.roles.joint.model(call)
    pairs = zip(
        (*call.kids[1:], *parameters), (*arguments, *map(env.value, parameters)), strict=True
    )
    known = [(_identity(tree, env), value) for tree, value in pairs]
    if not all(isinstance(cell, arb) for _, own in known for cell in values.entries(own)):
        raise Opaque(f"{call.kids[0].tex} is not defined here")
    # It may depend on what a derivative shifts, even if that is not written.
    known += [
        (key, step)
        for key, step in env.shifts
        if plain(key[0]) not in env.point.roles.joint.conditions
    ]
    given = known[len(parts(call)[0]) :]
    return _mass(model, dict(known), env) / _mass(model, dict(given), env)


def _mass(model: str, known: Variables, env: Environment) -> Value:
    summed = {_identity(variable, env): variable for variable in env.point.roles.joint.summed}
    seed = model, repr(sorted(map(repr, known.keys() - summed.keys()))), env.point.seed

    def phase(name: Any, value: Value) -> Value:
        return sum(3 * uniform(seed, name, j) * x for j, x in enumerate(values.entries(value)))

    start = sum(itertools.starmap(phase, known.items()), arb(6 * uniform(seed)))
    others = [
        [(weight, phase(name, value)) for weight, value in members(variable, env)]
        for name, variable in summed.items()
        if name not in known
    ]
    env.point.spend(2 * _MEMBERS ** len(others) + 4 * len(known))
    total = arb(0)
    for own in itertools.product(*others):
        angle = sum((x for _, x in own), start)
        total += math.prod(weight for weight, _ in own) * (angle.sin() + uniform(seed, 0)).exp()
    return total


def information(call: Tree, env: Environment) -> Value:
    """Each set of variables has an arbitrary entropy, from which all else follows."""
    groups: list[set[Any]] = [set()]
    for variable, mark in zip(call.kids[1:], call.text + ",", strict=True):
        groups[-1].add(env.key(variable))
        groups += [set()] if mark != "," else []
    given = groups.pop() if "|" in call.text else set()

    def entropy(*own: set[Any]) -> Value:
        union = given.union(*own)
        return env.point.draw(("H", tuple(sorted(map(repr, union))), ())) if union else arb(0)

    if call.kids[0].text == "H":
        return entropy(*groups) - entropy()
    return entropy(groups[0]) + entropy(*groups[1:]) - entropy(*groups) - entropy()
