"""Moves a test point until an equation that the document assumes is met."""

from dataclasses import replace

from flint import arb, arb_mat

from derive.audit.meaning.alone import values
from derive.audit.meaning.alone.scope import Equation
from derive.audit.meaning.alone.values import Undefined, Value
from derive.audit.meaning.alone.world import Key, Point, World
from derive.audit.syntax.trees import plain

_ITERATIONS = 14
_ATTEMPTS = 2
_STEP, _MET, _ERROR = (arb((1, -bits)) for bits in (150, 240, 200))


def pinned(point: Point, equation: Equation) -> Point | None:
    """By Newton's method, in one unknown, or in one vector's components."""

    def gaps(at: dict[Key, Value]) -> tuple[list[Value], Point]:
        own = replace(point, pinned=at, drawn={}, used={}, steps=0)
        world = World(own)
        gap = values.add(world.value(equation.left), -world.value(equation.right))
        return [values.scalar(cell) for cell in values.entries(gap)], own

    try:
        first, start = gaps({})
    except (Undefined, ZeroDivisionError):
        return None
    if any(gap.rad() > _MET for gap in first):
        raise values.Undecided("the equation before it cannot be solved")
    own = {plain(n.text) for side in point.roles.sides for n in side.nodes}
    families: dict[object, list[Key]] = {}
    for key in reversed(start.drawn):
        if key[0] not in point.roles.wholes:
            families.setdefault((key[0], key[1], len(key[2])), []).append(key)
    options = [keys[: len(first)] for keys in families.values() if len(keys) >= len(first)]
    for keys in sorted(options, key=lambda keys: keys[0][0] not in own)[:_ATTEMPTS]:
        at = {key: start.drawn[key] for key in keys}
        try:
            now = first
            for _ in range(_ITERATIONS):
                if all(abs(gap) < _MET for gap in now):
                    if any(abs(x * (x * x - 1)) < _STEP for x in at.values()):
                        break  # too much holds where an unknown is 0 or ±1
                    return replace(point, pinned={k: x + arb(0, _ERROR) for k, x in at.items()})
                moved = [gaps({**at, key: at[key] + _STEP})[0] for key in keys]
                slopes = [
                    [((m[i] - gap) / _STEP).mid() for m in moved] for i, gap in enumerate(now)
                ]
                steps = arb_mat(slopes).solve(arb_mat([[gap] for gap in now])).entries()
                at = {key: (at[key] - step).mid() for key, step in zip(keys, steps, strict=True)}
                if not all(abs(x) < 1e4 for x in at.values()):
                    break
                now = gaps(at)[0]
        except (Undefined, ZeroDivisionError):
            continue
    return None
