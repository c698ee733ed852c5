"""Solves for the places where a formula in one variable takes a value: an integrand's kinks."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import sympy as sp
from sympy import Expr, S
from sympy.core.relational import Relational

from derive.calculus.polynomials import quadratic_in
from derive.core.errors import DerivationError
from derive.core.symbols import bounds
from derive.functions import record_of, slope_of
from derive.functions.record import Primitive


class Crossing(NamedTuple):
    """A solution, and the formula's slope there, if all `conditions` hold.

    If a square or an exponential cannot take the value, the place is where it takes its size.
    """

    place: Expr
    rate: Expr
    conditions: tuple[Any, ...] = ()


def crossings(expr: Expr, level: Expr, x: Expr) -> list[Crossing] | None:
    """All of them, or None if they were not found."""
    terms = quadratic_in(expr, x) or []
    if len(terms) == 1:
        return []
    if len(terms) == 2:
        return [Crossing((level - terms[0]) / terms[1], terms[1], (sp.Ne(terms[1], 0),))]
    if (ways := _undone(expr, level, x)) is None:
        return _of_quadratic(terms[0] - level, *terms[1:]) if terms else None
    found = []
    for inner, (value, rate, conditions) in ways:
        if (further := crossings(inner, value, x)) is None:
            return None
        for place, inner_rate, needs in further:
            own = tuple(sp.sympify(test).xreplace({x: place}) for test in conditions)
            found.append(Crossing(place, rate.xreplace({x: place}) * inner_rate, (*needs, *own)))
    return [each for each in found if not each.place.has(sp.zoo, sp.nan, sp.oo, -sp.oo, sp.I)]


def _of_quadratic(c: Expr, b: Expr, a: Expr) -> list[Crossing]:
    spread = b**2 - 4 * a * c
    roots = (side * sp.sqrt(abs(spread)) for side in (1, -1))
    return [Crossing((root - b) / (2 * a), root, (spread > 0, sp.Ne(a, 0))) for root in roots]


def _undone(expr: Expr, level: Expr, x: Expr) -> list[tuple[Expr, Crossing]] | None:
    """The parts that x enters by, each with its value, and the slope of `expr` in it."""
    moving = [arg for arg in expr.args if arg.has(x)]
    others = [arg for arg in expr.args if arg not in moving]
    if isinstance(expr, sp.Max | sp.Min):
        wins = sp.Lt if isinstance(expr, sp.Max) else sp.Gt
        ahead = {arg: (wins(o, level) for o in expr.args if o != arg) for arg in moving}
        return [(arg, Crossing(level, S.One, (*ahead[arg],))) for arg in moving]
    if expr.is_Mul and level == 0 and moving[1:]:
        return [(arg, Crossing(level, expr / arg)) for arg in moving]
    if len(moving) != 1:
        return None
    (inner,) = moving
    if expr.is_Add:
        return [(inner, Crossing(level - sp.Add(*others), S.One))]
    if expr.is_Mul:
        weight = sp.Mul(*others)
        return [(inner, Crossing(level / weight, weight, (sp.Ne(weight, 0),)))]
    if isinstance(expr, sp.exp) or (expr.is_Pow and inner == expr.exp):
        rate = S.One if isinstance(expr, sp.exp) else sp.log(expr.base)
        return [(inner, Crossing(sp.log(abs(level)) / rate, rate * level, (level > 0,)))]
    if isinstance(expr, sp.Abs) or expr.is_Pow:
        return [(inner, each) for each in _of_power(expr, level)]
    record = record_of(expr)
    if record is None or inner != expr.args[-1]:
        return None
    if record.inverse is None:
        if not isinstance(expr, Primitive) or record.expansion is None:
            return None
        return [(record.expansion(*expr.args), Crossing(level, S.One))]
    low, high = bounds(record.range)[:2]
    tests = [low < level] * bool(low.is_finite) + [level < high] * bool(high.is_finite)
    if sp.false in tests:
        return []
    value = record.inverse(*others, level)
    return [(inner, Crossing(value, slope_of(expr, len(others)) or S.One, (*tests,)))]


def _of_power(expr: Expr, level: Expr) -> list[Crossing]:
    power = expr.exp if expr.is_Pow else S.One
    if level == 0:
        return (
            []
            if power.is_negative
            else [Crossing(level, S.One, (bool(power.is_odd and expr.is_Pow),))]
        )
    size = abs(level) ** (1 / power)
    rate = power * abs(level) / size
    if expr.is_Pow and power.is_odd:
        return [Crossing(sp.sign(level) * size, rate)]
    sides = (1, -1) if power.is_Integer else (1,)
    return [Crossing(side * size, side * rate, (level > 0,)) for side in sides]


def switch_of(node: Expr) -> Expr | None:
    """What changes its sign where this jumps."""
    if isinstance(node, Relational):
        return node.lhs - node.rhs
    return node.args[0] if isinstance(node, sp.sign | sp.Heaviside) else None


def jumps_in(body: Expr, x: Expr) -> list[Expr]:
    """The tests and the steps that change with x."""
    calls = ((call, record_of(call)) for call in body.atoms(sp.Function))
    steps = [call for call, record in calls if record and record.smoothness == "jumps"]
    tests = body.atoms(Relational) - body.atoms(sp.Eq, sp.Ne)
    return [jump for jump in sp.ordered([*steps, *tests]) if jump.has(x)]


def located(switch: Expr, x: Expr) -> list[Crossing]:
    """Its zeros, which must be found."""
    if (found := crossings(switch, S.Zero, x)) is None:
        raise DerivationError(
            f"the integrand has a kink or a jump where {switch} is 0, and that place was not "
            "found; write one integral for each side"
        )
    return found


def drops(body: Expr, jumps: list[Expr], x: Expr, ends: tuple[Expr, Expr]) -> Iterator[Any]:
    """Each place at which some of the `jumps` in `body` lie, and how far it falls there.

    The fall is 0 where the place is not between the ends.
    """
    at: dict[Expr, list[tuple[Expr, Crossing]]] = {}
    for jump in jumps:
        if (switch := switch_of(jump)) is None:
            raise DerivationError(f"an integral with the jumps of {jump} cannot be differentiated")
        for each in located(switch, x):
            place = next((p for p in at if sp.cancel(p - each.place) == 0), each.place)
            at.setdefault(place, []).append((jump, each))
    for place, group in at.items():
        tests = {tuple(dict.fromkeys(t for t in e.conditions if t != sp.true)) for _, e in group}
        sides = ({jump: _beside(jump, side * e.rate) for jump, e in group} for side in (-1, 1))
        before, after = (body.xreplace(side).xreplace({x: place}) for side in sides)
        if len(tests) > 1:
            raise DerivationError("an integral whose jumps may meet cannot be differentiated")
        if sp.expand(fall := before - after) == 0:
            continue
        rows = [
            (fall, _between(ends[0], place, ends[1])),
            (-fall, _between(ends[1], place, ends[0])),
        ]
        fall = sp.Piecewise(*rows, (0, True))
        for test in tests.pop():  # those of the inner parts come first, and may need the others
            fall = sp.Piecewise((fall, test), (0, True)) if test != sp.false else S.Zero
        yield place, fall


def _beside(jump: Expr, switch: Expr) -> Expr:
    """The jump's value where its switch has this sign."""
    return jump.func(switch, 0) if isinstance(jump, Relational) else jump.func(switch)


def _between(low: Expr, place: Expr, high: Expr) -> Any:
    if low == sp.oo or high == -sp.oo or (high - low).is_negative:
        return sp.false
    return sp.And(low == -sp.oo or place - low > 0, high == sp.oo or high - place > 0)
