"""Solves for whole arrays, by Newton's method on differences of the formulas that were typed."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from mpmath import mp, mpf
from sympy import Expr

from derive.core.indices import Axis
from derive.core.matrices import ArrayRoot, Optimum
from derive.core.symbols import bounds
from derive.core.variable import Structure, Var
from derive.oracle.compiler import RULES, Compiler, Outside
from derive.oracle.frame import Compiled, Frame, Place, Source
from derive.oracle.roots import inside
from derive.oracle.special import Real, Undefined, Unreliable

Vector = Any  # an mpmath matrix of one column
Values = Callable[[Vector], Vector]
Entry = tuple[Var, tuple[int, ...]]

_MOST_STEPS = 80
_MOST_UNKNOWNS = 60
_FAR = 1e12


class Systems(Compiler):
    @RULES.rule(ArrayRoot)
    def _newtons_method(self, node: ArrayRoot) -> Compiled:
        return self._solved(node, [node.args[0]], [node.args[1]], node.args[1], _root)

    @RULES.rule(Optimum)
    def _constrained_ascent(self, node: Optimum) -> Compiled:
        problem, unknowns, which = node.args
        return self._solved(node, problem, unknowns, unknowns[which], _maximum)

    def _solved(
        self,
        node: Expr,
        formulas: Sequence[Expr],
        unknowns: Sequence[Var],
        wanted: Var,
        method: Callable[[Values, Vector, int], Vector],
    ) -> Compiled:
        parts = [(self(part), sorted(self.graph.axes(part))) for part in formulas]
        ends = {var: [self(end) for end in bounds(var.domain)[:2]] for var in unknowns}
        latest: dict[Any, Vector] = {}  # a rise in precision starts where the last search ended

        def solve(frame: Frame) -> Source:
            entries = [(var, at) for var in unknowns for at in _free_entries(var, frame)]
            if len(entries) > _MOST_UNKNOWNS or frame.run.copies:
                raise Unreliable("there are too many unknowns to search for")
            spans = [[end(frame, {}) for end in ends[var]] for var, _ in entries]
            extra = frame.digits + 5

            def values(x: Vector) -> Vector:
                if not all(low < x[k] < high for k, (low, high) in enumerate(spans)):
                    raise Undefined("an unknown leaves its domain")
                inner = frame.child(_sources(entries, x), frame.digits + extra)
                found = [part(inner, at) for part, axes in parts for at in _places(axes, frame)]
                if not all(map(mp.isfinite, found)):
                    raise Undefined("it has no finite value")
                return mp.matrix(found)

            run = frame.run
            before = run.cancelled, run.borderline, run.lost
            with mp.extradps(extra):
                start = [_start(*entry, *span) for entry, span in zip(entries, spans, strict=True)]
                problem = (*(mp.nstr(x, 12) for x in values(mp.matrix(start))), len(start))
                best = method(values, latest.get(problem, mp.matrix(start)), frame.digits)
                latest[problem] = best
            run.cancelled, run.borderline, run.lost = before  # zeros are the aim
            return _sources(entries, best)[wanted]

        reach = self.graph.reach(node)

        def read(frame: Frame, place: Place) -> Real:
            frame = frame.owner(reach)
            if solve not in frame.memo:
                frame.memo[solve] = solve(frame)
            return +frame.memo[solve](place)

        return read


def _places(axes: Sequence[Axis], frame: Frame) -> list[Place]:
    spans = (range(frame.run.lengths[axis.base]) for axis in axes)
    return [dict(zip(axes, at, strict=True)) for at in itertools.product(*spans)]


def _key(var: Var, place: Place) -> tuple[int, ...]:
    at = tuple(place[axis] for axis in var.dimensions)
    return (*at[:-2], *sorted(at[-2:])) if var.structure else at


def _free_entries(var: Var, frame: Frame) -> list[tuple[int, ...]]:
    return sorted({_key(var, place) for place in _places(var.dimensions, frame)})


def _sources(entries: list[Entry], x: Vector) -> dict[Var, Source]:
    table = dict(zip(entries, x, strict=True))

    def source(var: Var) -> Source:
        return lambda place: table[var, _key(var, place)]

    return {var: source(var) for var, _ in entries}


def _start(var: Var, at: tuple[int, ...], low: Real, high: Real) -> Real:
    if var.structure is Structure.PositiveDefinite or (len(at) > 1 and low == -high == -mp.inf):
        return mpf(at[-1] == at[-2])
    return inside(low, high) if mp.isfinite(low) or mp.isfinite(high) else mpf(1) / (3 + sum(at))


def _jacobian(values: Values, x: Vector, digits: int) -> Vector:
    columns = []
    for k in range(len(x)):
        step = mp.zeros(len(x), 1)
        step[k] = (abs(x[k]) or 1) * mpf(10) ** -(digits // 2 + 3)
        columns.append(list((values(x + step) - values(x - step)) / (2 * step[k])))
    return mp.matrix(columns).T


def _is_small(step: Vector, x: Vector, digits: int) -> bool:
    return bool(mp.norm(step) <= (mp.norm(x) + mpf(10) ** -digits) * mpf(10) ** -(digits + 1))


def _solution(matrix: Vector, right: Vector) -> Vector:
    try:
        return mp.lu_solve(matrix, right)
    except (ZeroDivisionError, ValueError):
        raise Outside("the equations do not fix every unknown here") from None


def _root(values: Values, x: Vector, digits: int) -> Vector:
    here = values(x)
    for _ in range(_MOST_STEPS):
        slopes = _jacobian(values, x, digits)
        step = _solution(slopes, -here)
        if _is_small(step, x, digits):
            if mp.norm(here) > mp.norm(slopes) * (1 + mp.norm(x)) * mpf(10) ** -(digits - 5):
                raise Undefined("the equations have no solution")
            return x + step
        for _ in range(40):
            if (there := _tried(values, x + step)) is not None and mp.norm(there) < mp.norm(here):
                x, here = x + step, there
                break
            step /= 2
    raise Unreliable("no solution was found")


def _tried(values: Values, x: Vector) -> Vector | None:
    try:
        return values(x)
    except (Undefined, ZeroDivisionError):
        return None


def _maximum(values: Values, x: Vector, digits: int) -> Vector:
    """The first value is the objective, and the others are constraints. Each step goes uphill."""
    size, bend, damping = len(x), None, mp.zero
    x = _feasible(values, x, _jacobian(values, x, digits), digits)
    for _ in range(_MOST_STEPS):
        here, slopes = values(x), _jacobian(values, x, digits)
        bend = _bend(values, x, here, slopes) if bend is None else bend
        for _ in range(_MOST_STEPS):
            system = mp.zeros(size + len(here) - 1)
            system[:size, :size] = bend - damping * mp.eye(size)
            if len(here) > 1:
                system[size:, :size], system[:size, size:] = slopes[1:, :], slopes[1:, :].T
            step = _solution(system, -mp.matrix([*slopes[0, :], *list(here)[1:]]))[:size, 0]
            is_downhill = (step.T * bend * step)[0] > 0 and not damping
            if _is_small(step, x, digits) and not damping:
                return _checked(values, x + step, slopes, digits)
            try:
                ahead = _feasible(values, x + step, slopes, digits)
                is_near = _is_small(step, x, digits // 2) and not damping
                if not is_downhill and (is_near or values(ahead)[0] > here[0]):
                    break
            except (Undefined, ZeroDivisionError):
                pass
            damping = 5 * damping or mp.mnorm(bend) / 100 or mp.one
        # Near the top, the curvature that is known already gains as many digits as a new one.
        bend = (
            bend if _is_small(step, x, 5) or _is_quadratic(values, x, ahead, slopes, bend) else None
        )
        x, damping = ahead, mp.zero
        if mp.norm(x) > _FAR:
            raise Undefined("the objective has no maximum")
    raise Unreliable("no maximum was found")


def _is_quadratic(values: Values, x: Vector, ahead: Vector, slopes: Vector, bend: Vector) -> bool:
    step = ahead - x
    expected = (slopes[0, :] * step)[0] + (step.T * bend * step)[0] / 2
    return bool(abs(values(ahead)[0] - values(x)[0] - expected) < abs(expected) * 1e-8)


def _checked(values: Values, x: Vector, slopes: Vector, digits: int) -> Vector:
    top = values(x)[0]
    for k, stride in itertools.product(range(len(x)), (0.01, -0.01, 5, -5)):
        probe = x.copy()
        probe[k] += stride * (abs(x[k]) or 1)
        try:
            is_higher = values(_feasible(values, probe, slopes, digits))[0] > top + abs(top) * 1e-20
        except (Undefined, ZeroDivisionError):
            continue
        if is_higher:
            raise Unreliable("the stationary point that was found is no maximum")
    return x


def _feasible(values: Values, x: Vector, slopes: Vector, digits: int) -> Vector:
    """The point nearby at which the constraints hold."""
    for _ in range(_MOST_STEPS if slopes.rows > 1 else 0):
        normals = slopes[1:, :]
        step = normals.T * _solution(normals * normals.T, -values(x)[1:, 0])
        if _is_small(step, x, digits + 3):
            break
        while _tried(values, x + step) is None and not _is_small(step, x, digits):
            step /= 2
        x = x + step
    return x


def _bend(values: Values, x: Vector, here: Vector, slopes: Vector) -> Vector:
    """The Lagrangian's second differences, with the multipliers that fit the slope best."""
    weights = mp.ones(1, len(here))
    if len(here) > 1:
        normals = slopes[1:, :]
        weights[0, 1:] = -_solution(normals * normals.T, normals * slopes[0, :].T).T
    steps = [mp.unitvector(len(x), k + 1) for k in range(len(x))]
    sizes = [(abs(entry) or 1) * mpf(10) ** -(mp.dps // 3) for entry in x]
    steps = [mp.matrix(step) * size for step, size in zip(steps, sizes, strict=True)]
    single = [values(x + step) for step in steps]
    bend = mp.zeros(len(x))
    for i, j in itertools.combinations_with_replacement(range(len(x)), 2):
        second = values(x + steps[i] + steps[j]) - single[i] - single[j] + here
        bend[i, j] = bend[j, i] = (weights * second)[0] / (sizes[i] * sizes[j])
    return bend
