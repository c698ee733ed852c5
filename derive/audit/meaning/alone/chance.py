"""Expectations: under the stated laws, or else over a few outcomes with arbitrary weights.

Those outcomes have one axis for each kind of expectation in the link and one for each variable
behind a bar, so that conditioning is exact and nothing is independent by accident. Variables that
are said to be independent have an axis each.
"""

import contextlib
import itertools
import math
from functools import reduce
from typing import Any

from flint import arb

from derive.audit.meaning import laws
from derive.audit.meaning.alone import calculus, functions, gaussians, integrals, names, values
from derive.audit.meaning.alone.facts import StatedLaw
from derive.audit.meaning.alone.points import Environment, Interpretation, Key
from derive.audit.meaning.alone.roles import Roles
from derive.audit.meaning.alone.values import Opaque, Value, uniform
from derive.audit.syntax.trees import Tree, made, plain

_MOST_OUTCOMES = 300


def unknown_variables(roles: Roles, reading: Interpretation) -> set[str]:
    return roles.random - {plain(d.name.text) for d in reading.definitions if d.head.kind == "name"}


def has_laws(roles: Roles, reading: Interpretation) -> bool:
    """Whether every random letter has a law whose parameters are numbers."""
    stated = [roles.laws.get(text) for text in unknown_variables(roles, reading)]
    if not (reading.stated and stated) or reading.termwise or roles.conditioners:
        return False
    inner = {plain(n.text) for law in stated if law for own in law.parameters for n in own.nodes}
    return all(law and law.family for law in stated) and inner.isdisjoint(roles.random)


def moment(node: Tree, env: Environment) -> Value:
    label, first, *rest = node.kids
    if (found := integrals.spelt_out(node, env)) is not None:
        return found
    if node.text == "E":
        return _mean(first, label.text, env)
    second = made("transpose", rest[0] if rest else first)
    both, left, right = (
        _mean(own, label.text, env) for own in (made("multiply", first, second), first, second)
    )
    return values.add(both, -values.multiply(left, right))


def _mean(body: Tree, label: str, env: Environment) -> Value:
    point = env.point
    roles, reading = point.roles, point.reading
    unknown = unknown_variables(roles, reading)
    is_independent = reading.independent or (
        reading.stated and unknown <= set(roles.facts.independent)
    )
    is_lawful = has_laws(roles, reading) and "|" not in label
    if not (is_lawful or (is_independent and "|" not in label)):
        return _over_axes(body, label, env)
    # It does not depend on the outcome around it, so it is worked out once for all of them.
    outside, _ = env.child()
    outside.outcome, outside.met = {}, {}
    bound = tuple((key, values.fingerprint(own)) for key, own in env.bound.items())
    memo = body, bound, tuple(float(step) for _, step in env.shifts)
    if memo not in point.means:
        with contextlib.suppress(ArithmeticError):
            outside.value(body)
        keys = list(outside.met)
        if keys[1:] and not is_independent:
            raise Opaque("its variables are not said to be independent")
        point.used |= {f"{key[0]} as independent": None for key in keys if keys[1:]}
        own = _by_law if is_lawful and keys else _over_independents
        point.means[memo] = own(body, keys, outside)
    return point.means[memo]


def _over_axes(body: Tree, label: str, env: Environment) -> Value:
    law, _, behind = label.partition("|")
    conditioners, given = env.point.roles.conditioners, behind.split(",")
    if behind and not set(given) <= set(conditioners):
        law = label  # given an event, it is an expectation of another kind
    axes = {f"E {law}": 3 if conditioners else 4} | {x: 3 for x in conditioners if x not in given}
    pairs = []
    for place in itertools.product(*map(range, axes.values())):
        own = dict(zip(axes, place, strict=True))
        inner = env.at_outcome(own, tuple(own.items()))
        seed = law, place[0], *(inner.outcome.get(x, 0) for x in conditioners), env.point.seed
        pairs.append((arb(uniform(*seed)) + 0.2, inner.value(body)))
    return values.divide(values.weighted(pairs), sum(weight for weight, _ in pairs))


def _over_independents(body: Tree, keys: list[Key], env: Environment) -> Value:
    stated, count = env.point.roles.facts.independent, 3 if len(env.point.roles.indices) == 0 else 2
    if count ** len(keys) > _MOST_OUTCOMES:
        raise Opaque("it has too many random variables")
    kinds = [key[0] if key[0] in stated and stated[key[0]].is_identical else key for key in keys]
    pairs = []
    for place in itertools.product(range(1, count + 1), repeat=len(keys)):
        weights = (
            arb(uniform(*own, env.point.seed)) + 0.2 for own in zip(kinds, place, strict=True)
        )
        inner = env.at_outcome(dict(zip(keys, place, strict=True)))
        pairs.append((math.prod(weights, start=arb(1)), inner.value(body)))
    return values.divide(values.weighted(pairs), sum(weight for weight, _ in pairs))


def _own(law: StatedLaw, key: Key, env: Environment) -> Environment:
    """Where the law's parameters are those of this variable, as μ_i is for x_i."""
    for index, value in zip(law.variable.kids, key[1] + key[2], strict=False):
        if index.is_letter and isinstance(value, int):
            env = env.counting(env.key(index), value)
    return env


def _by_law(body: Tree, keys: list[Key], env: Environment) -> Value:
    if not all(key[0] in env.point.roles.laws for key in keys):
        raise Opaque("a variable in it has no law")
    stated = [env.point.roles.laws[key[0]] for key in keys]
    if any(
        len(law.variable.kids) != len(key[1] + key[2])
        for law, key in zip(stated, keys, strict=True)
    ):
        raise Opaque("it takes a part of a random vector")
    env.point.used |= {
        f"the law of {law.variable.tex} of {law.origin.text}": None for law in stated
    }
    if all(law.family is laws.NORMAL for law in stated):
        with contextlib.suppress(ArithmeticError):
            first, second = (_of_a_polynomial(body, keys, stated, env, k) for k in (1, 2))
            if all(gap.contains(0) for gap in values.entries(values.add(first, -second))):
                return first
    if keys[1:]:
        raise Opaque("an expectation over several variables is not evaluated")
    (key,), (law,) = keys, stated
    assert law.family is not None
    family, inner = law.family, _own(law, key, env)
    low, high = (
        arb(float(end))
        if end.is_infinite
        else functions.by_rule(laws.FORMULAS[family][k], *map(inner.value, law.parameters))
        for k, end in enumerate(family.general()[0].support, 1)
    )

    def term(x: Value) -> Value:
        weight = names.density(family, law.parameters, x, inner)
        return values.multiply(env.at_outcome({key: x}).value(body), weight)

    if not family.is_discrete:
        return integrals.enclosed(term, low, high, inner)
    if not high.is_finite():
        return calculus.series(lambda k: term(arb(k)), 0, inner)
    return reduce(values.add, (term(arb(k)) for k in range(values.whole(high) + 1)))


def _of_a_polynomial(
    body: Tree, keys: list[Key], stated: list[StatedLaw], env: Environment, turn: int
) -> Value:
    """Exact for normal variables, if the degree is at most 5. Otherwise it varies with `turn`."""
    parts = []
    for key, law in zip(keys, stated, strict=True):
        is_other = env.point.reading.other_parameters
        own = laws.otherwise(laws.NORMAL, law.parameters) if is_other else law.parameters
        mean, spread = map(_own(law, key, env).value, own)
        size = env.length(env.point.shapes.of(law.variable)[0])
        parts.append((key, mean, values.cholesky(spread), size))
    pairs, count = [], sum(size for *_, size in parts)
    if 2 * (count + 1) ** 2 > _MOST_OUTCOMES:
        raise Opaque("it has too many random variables")
    for weight, z in gaussians.cubature(count, turn):
        outcome: dict[Key, Any] = {}
        for key, mean, root, size in parts:
            own_z, z = values.array(size, 1, z[:size]), z[size:]
            outcome[key] = values.add(mean, values.multiply(root, own_z))
        pairs.append((weight, env.at_outcome(outcome).value(body)))
    return values.weighted(pairs)
