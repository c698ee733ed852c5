"""Looks for a second root where there is no proof that an equation has only one."""

from collections.abc import Iterator

import sympy as sp
from mpmath import mp

from derive.core.nodes import Root
from derive.oracle.points import Point, allows, ends, ordinary_point
from derive.oracle.reference import Oracle, describe
from derive.oracle.special import Undefined, Unreliable
from derive.verify.numeric import Relation, Side
from derive.verify.trials import Trials, inputs_of, marks_of

_EFFORT = 8_000
_DISTANCES = (
    1e-6,
    1e-3,
    0.03,
    0.11,
    0.23,
    0.37,
    0.53,
    0.71,
    0.93,
    1.3,
    1.9,
    2.7,
    4.1,
    6.7,
    11,
    23,
    61,
    290,
)


def second_root(trials: Trials, oracle: Oracle, root: Root) -> str | None:
    """Where the equation, which is continuous, has two roots; None if none such was found."""
    residual, unknown = root.args
    relation = Relation(Side("", residual, oracle), Side("", sp.S.Zero, oracle))
    symbols = inputs_of(oracle, residual)
    ordinary = [ordinary_point(symbols, seed) for seed in range(3)]
    tried, marks = [], [sign * mark for mark in marks_of(relation)[:3] for sign in (1, -1)]
    for point in (*ordinary, *trials.wide_points(relation, _EFFORT, 4, exact=True)):
        rest = {var: value for var, value in point.items() if var != unknown}
        if rest not in tried:
            tried.append(rest)
            roots = _roots(oracle, root, rest, marks)
            if (first := next(roots, None)) and (second := next(roots, None)):
                return f"at {describe(rest)}, there is a root {first} and another {second}"
    return None


def _roots(oracle: Oracle, root: Root, point: Point, marks: list[float]) -> Iterator[str]:
    residual, unknown = root.args
    low, high = ends(unknown, point)
    trials = {x + sign * k for x in (low, 0, high) for sign in (1, -1) for k in (0, *_DISTANCES)}
    trials.update(marks)
    last_x, last_sign = 0.0, 0
    for x in sorted(x for x in trials if allows(unknown, x, point)):
        here = {**point, unknown: x}
        try:
            (value,) = oracle.estimates(residual, here, oracle.places(residual, here)[:1])
        except (Undefined, Unreliable):
            continue
        if value.is_noise and value.error:
            continue
        sign = int(mp.sign(value.value))
        if not sign:
            yield f"at {unknown} = {x:g}"
        elif sign == -last_sign:
            yield f"between {last_x:g} and {x:g}"
        last_x, last_sign = x, sign
