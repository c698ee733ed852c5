"""Densities that the text does not give, as parts of one arbitrary joint law for each letter.

p(a | b) is m(a, b) / m(b), where the mass m sums a positive function over the variables that the
link integrates. So the rules of probability hold, and nothing is independent by accident.
"""

import itertools
import math
from functools import lru_cache
from typing import Any

from flint import acb, arb

from derive.audit.meaning.alone import values
from derive.audit.meaning.alone.joint import parts
from derive.audit.meaning.alone.points import Environment
from derive.audit.meaning.alone.values import Opaque, Value, uniform
from derive.audit.syntax.trees import Tree, plain

_SPAN = range(3)  # of the values of a variable that is integrated
Variables = dict[Any, Value]


def _identity(variable: Tree, env: Environment) -> Any:
    variable = variable.kids[0] if variable.kind == "test" else variable
    if variable.kind != "name":
        return variable.form
    text, *indices = env.key(variable)
    is_a_twin = plain(text) in env.point.roles.joint.twins
    return plain(text) if is_a_twin else plain(text).rstrip("'"), *indices


def members(variable: Tree, env: Environment) -> list[tuple[Value, Value]]:
    """The weights and the values that stand for the variable's whole range."""
    return _members(_identity(variable, env), values.shape(env.value(variable)), env.point.seed)


@lru_cache(maxsize=4096)
def _members(name: Any, shape: tuple[int, int], seed: int) -> list[tuple[Value, Value]]:
    cells = [[arb(uniform(name, k, j, seed)) for j in range(math.prod(shape))] for k in _SPAN]
    return [(arb(uniform(name, k)) + 0.5, values.array(*shape, cells[k])) for k in _SPAN]


def density(call: Tree, arguments: list[Value], env: Environment) -> Value:
    model, parameters = env.point.roles.joint.model(call)
    pairs = zip(
        (*call.kids[1:], *parameters), (*arguments, *map(env.value, parameters)), strict=True
    )
    known = [
        (_identity(tree, env), env.value(tree.kids[1]) if tree.kind == "test" else value)
        for tree, value in pairs
    ]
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
    """Each variable turns a wave by an angle of its own, so that its sum is a complex factor."""
    point = env.point
    summed = {_identity(own, env): members(own, env) for own in point.roles.joint.summed}
    for variable, node in point.roles.joint.enumerated.items():
        summed[_identity(variable, env)] = [(arb(1), arb(k)) for k in env.span(node)]
    seed = model, repr(sorted(map(repr, known.keys() - summed.keys()))), point.seed

    def turn(name: Any, value: Value) -> Value:
        return 3 * values.mixed((seed, name), value)

    angle, total = sum(itertools.starmap(turn, known.items()), arb(6 * uniform(seed))), arb(1)
    wave = acb(0, angle).exp()
    for name, own in ((name, own) for name, own in summed.items() if name not in known):
        if (memo := (seed, name, len(own))) not in point.means:
            point.means[memo] = sum(w * acb(0, turn(name, x)).exp() for w, x in own)
        wave, total = wave * point.means[memo], total * sum(weight for weight, _ in own)
    point.spend(4 * len(known) + 2 * len(summed))
    return (1.2 * total + wave.imag) * (0.5 + uniform(seed, 0))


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
