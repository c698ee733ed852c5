"""Derivatives, limits, sums and integrals at a point, each with its error."""

from collections.abc import Callable

from flint import arb

from derive.audit import limits
from derive.audit.meaning.alone import names, values
from derive.audit.meaning.alone.values import Undecided, Undefined, Value
from derive.audit.meaning.alone.world import Key, World, places, uniform
from derive.audit.syntax.trees import Node, plain
from derive.balls import formula as forms
from derive.balls.formula import Formula, NoEnclosure
from derive.balls.pieces import enclose
from derive.core.deadline import OutOfTime, deadline

_STEP, _STEP_ERROR = 64, 90  # in bits, for a central difference
_COARSE_STEP, _COARSE_ERROR = 24, 36  # around an integral, which is known to fewer bits
_INTEGRAL_BITS, _FINE_BITS = 36, 80
_INTEGRAL_STEPS = 9_000  # what an enclosure costs, in steps of an evaluation
_SERIES_TERMS = 400
_NODES = 3  # of the linear map that stands in for an integral


def _error(size: Value, bits: int) -> Value:
    return arb(0, (abs(size) * arb((1, -bits))).abs_upper())


def _slope(f: Callable[[Value], Value], is_coarse: bool, is_outermost: bool) -> Value:
    """`f` takes the step. An inner derivative's error is smooth, so the outer one bounds both."""
    step, bits = (_COARSE_STEP, _COARSE_ERROR) if is_coarse else (_STEP, _STEP_ERROR)
    h = arb((1, -step))
    ahead, behind = f(h), f(-h)
    if isinstance(ahead, Formula):
        raise Undecided("a derivative inside an integral is not enclosed")
    slope = values.divide(values.add(ahead, -behind), 2 * h)
    if not is_outermost:
        return slope
    size = sum(abs(cell) for value in (slope, ahead) for cell in values.entries(value))
    return values.each(lambda cell: cell + _error(size + 1e-6, bits), slope)


def _variable(node: Node, world: World) -> Node:
    if node.kind != "none":
        return node
    if world.point.roles.variable is None:
        raise Undecided("it does not say which letter is the variable")
    return world.point.roles.variable


def derivative(node: Node, world: World) -> Value:
    body, *variables = node.kids
    if node.text == r"\nabla" and variables[0].kind == "none" and body.kind == "call":
        variables = [body.kids[1]] * len(variables)
    variables = [_variable(v, world) for v in variables]
    if found := _at_a_point(body, variables, world):
        body, world = found
    slope = _differentiated(body, variables, world)
    is_turned = len(variables) == 1 and variables[0].kind == "transpose"
    return values.transposed(slope) if is_turned and 1 not in values.shape(slope) else slope


def _at_a_point(body: Node, variables: list[Node], world: World) -> tuple[Node, World] | None:
    """dL(a)/dx is the derivative at a, if L was defined as L(x) and a does not move with x."""
    scope, used = world.point.roles.scope, world.point.reading.definitions
    if body.kind != "call" or body.mark or not all(v.kind == "name" for v in variables):
        return None
    head, *arguments = body.kids
    trees = (*arguments, *(d.body for d in scope.reach(arguments, used)))
    if {v.text for v in variables} & {node.text for tree in trees for node in tree.nodes}:
        return None
    for definition in scope.candidates(head):
        own = definition.parameters
        is_fit = definition in used and len(own) == len(arguments)
        if is_fit and {v.form for v in variables} <= {p.form for p in own}:
            for parameter, value in zip(own, list(map(world.value, arguments)), strict=True):
                world = world.binding(world.key(parameter), value)
            return definition.head, world
    return None


def _differentiated(body: Node, variables: list[Node], world: World) -> Value:
    if not variables:
        return world.value(body)
    variable, point = variables[0], world.point
    name = variable.kids[0].core if variable.kind in ("power", "transpose") else variable
    if name.kind != "name":
        raise names.Opaque(f"{variable.tex} is not a variable")
    key, at = world.key(name), world.value(name)
    if at is forms.X and len(variables) == 1:
        return forms.slope(values.lifted(world.value(body)))
    trees = [body, *(definition.body for definition in point.reading.definitions)]
    is_coarse = not point.reading.termwise and any(tree.has("integral") for tree in trees)

    def along(place: tuple[int, ...]) -> Value:
        def shifted(h: Value) -> Value:
            own: Key = (plain(key[0]), key[1], key[2] + place)
            if place:
                cells = [
                    x + h * (p == place) for p, x in zip(places(at), at.entries(), strict=True)
                ]
                moved = values.array(*values.shape(at), cells)
            else:
                x = values.scalar(at)
                moved = (x * x + h).sqrt() * x.sgn() if variable.kind == "power" else x + h
            inner = world.binding(key, moved, (place, float(h), variable.kind))
            inner.shifts = (*world.shifts, (own, h))
            return _differentiated(body, variables[1:], inner)

        return _slope(shifted, is_coarse, not world.shifts)

    if not values.is_array(at):
        return along(())
    slopes = [along(place) for place in places(at)]
    if not values.is_array(slopes[0]):
        return values.array(*values.shape(at), slopes)
    if 1 not in values.shape(at) or 1 not in values.shape(slopes[0]):
        raise values.Misshapen
    cells = [cell for slope in slopes for cell in slope.entries()]
    return values.array(len(slopes), len(cells) // len(slopes), cells)


def call(node: Node, world: World) -> Value:
    first, *rest = (world.value(kid) for kid in node.kids[1:])
    if not node.mark:
        return names.applied(node, [first, *rest], world, node)
    if first is forms.X and node.mark == 1:
        return forms.slope(values.lifted(names.applied(node, [first, *rest], world)))
    is_coarse = any(d.body.has("integral") for d in world.point.reading.definitions)

    def of_order(order: int, x: Value) -> Value:
        if not order:
            return names.applied(node, [x, *rest], world)
        is_outermost = order == node.mark and not world.shifts
        return _slope(lambda h: of_order(order - 1, x + h), is_coarse, is_outermost)

    return of_order(node.mark, values.scalar(first))


def prime(node: Node, world: World) -> Value:
    point, inner = world.point, node.kids[0]
    if point.reading.arrays and values.is_array(value := world.value(inner)):
        return value.transpose()
    base = next(part for part in node.nodes if part.kind != "prime")
    if base.kind == "name" and base.text not in point.dependent:
        known = point.roles.scope.candidates(base)
        if not any(d in point.reading.definitions and not d.is_value for d in known):
            return names.marked(node, world)
    return _differentiated(inner, [_variable(Node("none"), world)], world)


def _direction(node: Node) -> int:
    """1 or -1 for an infinity, and else 0."""
    if node.core.kind == "neg":
        return -_direction(node.core.kids[0])
    return int(node.core.text == r"\infty")


def _towards(body: Node, key: Key, target: Node, sides: tuple[int, ...], world: World) -> Value:
    """An estimate: two points far out, or very near, must agree."""
    found = []
    for side in sides:
        for bits in (50, 90):
            if direction := _direction(target):
                x = direction * arb((1, bits))
            else:
                x = values.scalar(world.value(target)) + side * arb((1, -bits))
            found.append(values.scalar(world.binding(key, x).value(body)))
    spread = sum(abs(value - found[1]) for value in found)
    if not spread < 1e-10 * (abs(found[1]) + 0.01):
        raise Undefined
    return found[1] + _error(spread, 0)


def limit(node: Node, world: World) -> Value:
    variable, target, body = node.kids
    if variable.text in world.point.roles.limits | world.point.roles.indices:
        raise names.Opaque("the limit of a sum or a sequence is not evaluated")
    key = world.key(variable)
    if node.text or _direction(target):
        return _towards(body, key, target, (-1 if node.text == "-" else 1,), world)
    try:
        values.scalar(world.binding(key, world.value(target) - arb((1, -50))).value(body))
    except Undefined:
        return _towards(body, key, target, (1,), world)
    return _towards(body, key, target, (1, -1), world)


def at(node: Node, world: World) -> Value:
    body, variable, upper, lower = node.kids
    key = world.key(_variable(variable, world))

    def end(target: Node, side: int) -> Value:
        if not _direction(target):
            value = world.binding(key, world.value(target)).value(body)
            if not isinstance(value, arb) or value.is_finite():
                return value
        return _towards(body, key, target, (side,), world)

    return end(upper, -1) if lower.kind == "none" else values.add(end(upper, -1), -end(lower, 1))


def fold(node: Node, world: World) -> Value:
    """A sum or a product."""
    variable, low, high, body, *tests = node.kids
    point, key, is_sum = world.point, world.key(variable), node.kind == "sum"

    def one(k: int) -> Value:
        inner = world.counting(key, k)
        return (
            inner.value(body) if all(inner.value(test) != 0 for test in tests) else arb(not is_sum)
        )

    if low.kind == "label":
        start = 1 + int(uniform(low.text) * 1000) * 10
        size = (
            world.value(Node("name", f"|{low.text}|"))
            if f"|{low.text}|" in point.roles.letters
            else None
        )
        span = range(start, start + (point.length if size is None else values.whole(size)))
    elif _direction(low):
        raise Undecided("a sum over all the integers is not evaluated")
    else:
        start = 1 if low.kind == "none" else values.whole(world.value(low))
        if _direction(high):
            if not is_sum:
                raise Undecided("an infinite product is not evaluated")
            return _series(one, start, world)
        span = range(
            start, 1 + (point.length if high.kind == "none" else values.whole(world.value(high)))
        )
    if span.stop - span.start > limits.LISTED_TERMS:
        raise Undefined
    total = arb(not is_sum)
    for k in span:
        total = values.add(total, one(k)) if is_sum else values.multiply(total, one(k))
    return total


def _series(term: Callable[[int], Value], start: int, world: World) -> Value:
    total = arb(0)
    if world.point.reading.termwise:
        for k in range(start, 7):
            total = values.add(total, values.multiply(arb(uniform("term", k)), term(k)))
        return total
    partial, small, known = [], 0, 0
    for k in range(start, start + _SERIES_TERMS):
        total += (last := values.scalar(term(k)))
        partial.append(total)
        if k == start + 8:
            known = len(world.point.drawn)
            if world.point.calls_an_unknown:
                raise names.Opaque("the terms of its series are not given")
        elif k == start + 12 and len(world.point.drawn) > known:
            raise names.Opaque("the terms of its series are not given")
        small = small + 1 if abs(last) <= abs(total) * arb((1, -70)) and not last.is_zero() else 0
        if k > start + 60 and not abs(last) < 1e12:
            raise Undefined
        if small > 4:
            return total + _error(total, 55)
    # Terms that fall as powers of k: extrapolate in 1/k, from two sets of partial sums.
    first, second = (_extrapolated(partial, step) for step in (20, 16))
    if not abs(first - second) < 1e-12 * abs(first) or not abs(last) < abs(
        partial[99] - partial[98]
    ):
        raise Undefined
    return first + _error(first - second, -2)


def _extrapolated(partial: list[Value], step: int) -> Value:
    counts = range(len(partial), len(partial) - 16 * step, -step)
    total = arb(0)
    for n in counts:
        weight = arb(1)
        for m in counts:
            weight *= arb(n) / (n - m) if m != n else 1
        total += weight * partial[n - 1]
    return total


def integral(node: Node, world: World) -> Value:
    variable, low, high, body = node.kids
    point, key = world.point, world.key(variable)
    if low.kind == "none" and world.shifts and world.shifts[0][0] == key:
        return values.multiply(world.shifts[0][1], world.value(body))  # an antiderivative's change
    if high.kind == "none" and not point.reading.termwise:
        raise names.Opaque("its integral has no limits")
    ends = [
        None
        if end.kind in ("none", "label") or _direction(end)
        else values.scalar(world.value(end))
        for end in (low, high)
    ]
    if point.reading.termwise:
        return _termwise(node, ends[0], ends[1], world)
    if any(isinstance(value, Formula) for value in world.bound.values()):
        raise Undecided("an integral inside an integral is not enclosed")
    a, b = (
        arb("inf") * _direction(end) if value is None else value.mid()
        for end, value in zip((low, high), ends, strict=True)
    )
    if not (a < b or b < a):
        return arb(0)
    bits = _FINE_BITS if world.shifts else _INTEGRAL_BITS
    formula = values.lifted(world.binding(key, forms.X, "x").value(body)).rounded()
    places = {node: k for k, node in enumerate(formula.nodes)}
    outline = (
        *((n.head, *map(places.get, n.args), n.is_number and n.value.str(40)) for n in places),
        *(a.str(40), b.str(40), bits),
    )
    known = point.roles.scope.integrals
    if outline not in known:
        point.spend(_INTEGRAL_STEPS)
        known[outline] = _enclosed(formula, *((a, b) if a < b else (b, a)), bits)
    if known[outline] is None:
        raise Undecided("no enclosure of its integral was found, so mass may be missed")
    return known[outline] if a < b else -known[outline]


def _enclosed(formula: Formula, low: Value, high: Value, bits: int) -> Value | None:
    limit = None
    try:
        with deadline(limits.INTEGRAL_SECONDS) as limit:
            found = enclose(formula, low, high, bits)
    except NoEnclosure:
        return None
    except OutOfTime:
        if limit and limit.has_passed:
            return None
        raise
    return sum(piece.value for piece in found.pieces) + _error(found.mass, bits - 2)


def _termwise(node: Node, low: Value | None, high: Value | None, world: World) -> Value:
    """A weighted sum over a few points of the range. It obeys linearity, and nothing else."""
    variable, start, end, body = node.kids
    key, law = (
        world.key(variable),
        (start.tex if low is None else "", end.tex if high is None else ""),
    )
    shape = values.shape(world.value(variable))
    total = arb(0)
    for k in range(_NODES):
        cells = []
        for j in range(shape[0] * shape[1]):
            u = arb(uniform("node", k, j, world.point.seed))
            if low is not None and high is not None:
                cells.append(low + (high - low) * u)
            elif low is not None or high is not None:
                cells.append(low + 4 * u if low is not None else high - 4 * u)
            else:
                cells.append(6 * u - 3 if _direction(start) else u)
        memo = (k, start.form, end.form)
        value = world.binding(key, values.array(*shape, cells), memo).value(body)
        total = values.add(total, values.multiply(arb(uniform("weight", k, law)), value))
    width = (1 + high.sin() / 3 if high is not None else 1) - (
        low.sin() / 3 if low is not None else 0
    )
    return values.multiply(arb(width), total)
