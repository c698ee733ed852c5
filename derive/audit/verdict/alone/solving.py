"""Moves a test point until the equations that the document assumes are met."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

from flint import arb, arb_mat

from derive.audit.meaning.alone import values
from derive.audit.meaning.alone.facts import Equality
from derive.audit.meaning.alone.points import Assignment, Environment, Key
from derive.audit.meaning.alone.values import NotReal, Value
from derive.audit.syntax.trees import plain

_ITERATIONS = 14
_ATTEMPTS = 2
_MOST_UNKNOWNS = 30
_PATIENCE = 8  # steps of one unknown, before Newton's method must be closing in
_STEP, _MET, _ERROR = (arb((1, -bits)) for bits in (150, 240, 200))


def _gaps(
    point: Assignment, equations: Sequence[Equality], at: dict[Key, Value]
) -> tuple[list[Value], dict[Key, Value]]:
    env = Environment(replace(point, pinned=at, drawn={}, used={}, steps=0))
    gaps = (values.add(env.value(own.left), -env.value(own.right)) for own in equations)
    return [values.scalar(cell) for gap in gaps for cell in values.entries(gap)], env.point.drawn


def _options(point: Assignment, equation: Equality) -> list[dict[Key, Value]]:
    """One unknown, or one array's components, with their values. The link's own come first."""
    gaps, drawn = _gaps(point, [equation], {})
    if any(gap.rad() > _MET for gap in gaps) or len(gaps) > _MOST_UNKNOWNS:
        raise values.Undecided("the equation before it cannot be solved")
    if all(abs(gap) < _MET for gap in gaps):
        return [{}]
    own = {plain(node.text) for node in point.roles.own}
    families: dict[object, list[Key]] = {}
    for key in reversed(drawn):
        if key[0] not in point.roles.wholes:
            families.setdefault((key[0], key[1], len(key[2])), []).append(key)
    options = [keys[: len(gaps)] for keys in families.values() if len(keys) >= len(gaps)]
    options.sort(key=lambda keys: keys[0][0] not in own)
    return [{key: drawn[key] for key in keys} for keys in options]


def pinned(point: Assignment, equations: Sequence[Equality]) -> Assignment | None:
    """By Newton's method, with other unknowns for each equation."""
    try:
        options = {equation: _options(point, equation) for equation in equations}
    except (NotReal, ZeroDivisionError):
        return None
    unmet = [equation for equation in equations if options[equation] != [{}]]
    choices = itertools.product(*(options[equation] for equation in unmet))
    apart = (own for own in choices if len(set().union(*own)) == sum(map(len, own)))
    for choice in itertools.islice(apart, _ATTEMPTS * max(len(unmet), 1)):
        at = {key: value for own in choice for key, value in own.items()}
        try:
            sizes: list[Value] = []
            for _ in range(_ITERATIONS):
                now = _gaps(point, unmet, at)[0]
                sizes.append(sum(map(abs, now)))
                if len(sizes) > 1 + _PATIENCE // max(len(at), 1) and not sizes[-1] < sizes[-2] / 4:
                    break
                if all(abs(gap) < _MET for gap in now):
                    if any(abs(x * (x * x - 1)) < _STEP for x in at.values()):
                        break  # too much holds where an unknown is 0 or ±1
                    return replace(point, pinned={k: x + arb(0, _ERROR) for k, x in at.items()})
                moved = [_gaps(point, unmet, {**at, key: x + _STEP})[0] for key, x in at.items()]
                slopes = [
                    [((m[i] - gap) / _STEP).mid() for m in moved] for i, gap in enumerate(now)
                ]
                steps = arb_mat(slopes).solve(arb_mat([[gap] for gap in now])).entries()
                at = {key: (at[key] - step).mid() for key, step in zip(at, steps, strict=True)}
                if not all(abs(x) < 1e4 for x in at.values()):
                    break
        except (NotReal, ZeroDivisionError):
            continue
    return None
