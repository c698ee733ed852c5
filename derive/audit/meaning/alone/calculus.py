"""Derivatives, limits and sums at a point, each with its error."""

from collections.abc import Callable

from flint import arb

from derive.audit import limits
from derive.audit.meaning.alone import names, values
from derive.audit.meaning.alone.integrals import (
    NODES,
    at_a_member,
    direction,
    over_a_law,
    spelt_out,
)
from derive.audit.meaning.alone.points import Environment, Key
from derive.audit.meaning.alone.shapes import variables_of
from derive.audit.meaning.alone.values import NotReal, Opaque, Undecided, Value, uniform
from derive.audit.syntax.trees import Tree, letters_in, plain
from derive.balls import formula as forms
from derive.balls.formula import Formula

_STEP, _STEP_ERROR = 64, 90  # in bits, for a central difference
_COARSE_STEP, _COARSE_ERROR = 24, 36  # around an integral, which is known to fewer bits
_SERIES_TERMS = 400
_PLACE = Tree("name", r"\bullet")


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
    return values.each(lambda cell: cell + values.error(size + 1e-6, bits), slope)


def _variable(node: Tree, env: Environment) -> Tree:
    if node.kind != "none":
        return node
    if env.point.roles.variable is None:
        raise Opaque("it does not say which letter is the variable")
    return env.point.roles.variable


def derivative(node: Tree, env: Environment) -> Value:
    body, variables = node.kids[0], [_variable(own, env) for own in variables_of(node)]
    if node.kids[1].kind == "none" and body.kind == "call":  # ∇f at a point, which is any formula
        at, variables = env.value(body.kids[1]), [_PLACE] * len(variables)
        body, env = body.with_kid(1, _PLACE), env.binding(env.key(_PLACE), at)
    if found := _at_a_point(body, variables, env):
        body, env = found
    slope = _differentiated(body, variables, env)
    if all(isinstance(cell, arb) and cell.contains(0) for cell in values.entries(slope)):
        _refuse_other_iterates(body, variables)
    is_turned = len(variables) == 1 and variables[0].kind == "transpose"
    return values.transposed(slope) if is_turned and 1 not in values.shape(slope) else slope


def _refuse_other_iterates(body: Tree, variables: list[Tree]) -> None:
    """As it stands, a formula in w_t has no slope in w or w_{t-1}, so any factor would agree."""
    names = [node for node in body.nodes if node.kind == "name"]
    for variable in variables:
        own = [name for name in names if plain(name.text) == plain(variable.text)]
        if any(name.form == variable.form for name in own):
            continue
        for name in (name for name in own if name.kids):
            if variable.is_letter or (
                name.free_letters and name.free_letters == variable.free_letters
            ):
                raise Opaque(f"it does not say how {name.tex} moves with {variable.tex}")


def _at_a_point(
    body: Tree, variables: list[Tree], env: Environment
) -> tuple[Tree, Environment] | None:
    """dL(a)/dx is the derivative at a, if L was defined as L(x) and a does not move with x."""
    facts, used = env.point.roles.facts, env.point.reading.definitions
    if body.kind != "call" or body.mark or not all(v.kind == "name" for v in variables):
        return None
    head, *arguments = body.kids
    trees = (*arguments, *(d.body for d in facts.reach(arguments, used)))
    if {v.text for v in variables} & {node.text for tree in trees for node in tree.nodes}:
        return None
    for definition in facts.candidates(head):
        own = definition.parameters
        is_fit = definition in used and len(own) == len(arguments)
        if is_fit and {v.form for v in variables} <= {p.form for p in own}:
            for parameter, value in zip(own, list(map(env.value, arguments)), strict=True):
                env = env.binding(env.key(parameter), value)
            return definition.head, env
    return None


def _differentiated(body: Tree, variables: list[Tree], env: Environment) -> Value:
    if not variables:
        return env.value(body)
    variable, point = variables[0], env.point
    name = (
        variable.kids[0].core if variable.kind in ("power", "transpose", "function") else variable
    )
    if name.kind != "name":
        raise Opaque(f"{variable.tex} is not a variable")
    key, at = env.key(name), env.value(name)
    if at is forms.X and len(variables) == 1:
        return forms.slope(values.lifted(env.value(body)))
    trees = [body, *(definition.body for definition in point.reading.definitions)]
    is_coarse = not point.reading.termwise and any(tree.has("integral") for tree in trees)

    def along(place: tuple[int, ...]) -> Value:
        def shifted(h: Value) -> Value:
            own: Key = (plain(key[0]), key[1], key[2] + place)
            if variable.kind == "function":  # its logarithm
                moved = values.scalar(at) * h.exp()
            elif place:
                cells = [
                    x + h * (p == place)
                    for p, x in zip(values.places(at), at.entries(), strict=True)
                ]
                moved = values.array(*values.shape(at), cells)
            else:
                x = values.scalar(at)
                moved = (x * x + h).sqrt() * x.sgn() if variable.kind == "power" else x + h
            inner = env.binding(key, moved, (place, float(h), variable.kind))
            inner.shifts = (*env.shifts, (own, h))
            inner.changed = inner.changed.union(*map(letters_in, point.dependent))
            return _differentiated(body, variables[1:], inner)

        return _slope(shifted, is_coarse, not env.shifts)

    if not values.is_array(at):
        return along(())
    slopes = [along(place) for place in values.places(at)]
    if not values.is_array(slopes[0]):
        return values.array(*values.shape(at), slopes)
    if 1 not in values.shape(at) or 1 not in values.shape(slopes[0]):
        raise values.Misshapen
    cells = [cell for slope in slopes for cell in slope.entries()]
    return values.array(len(slopes), len(cells) // len(slopes), cells)


def _argument(node: Tree, env: Environment) -> Value:
    """An event z = k is told from another by its variable and its value, not by being true."""
    if node.kind != "test" or node.text != "=" or node.kids[0].kind != "name":
        return env.value(node)
    offset = uniform(env.key(node.kids[0]))
    return values.each(lambda cell: cell + offset, env.value(node.kids[1]))


def call(node: Tree, env: Environment) -> Value:
    if (found := spelt_out(node, env)) is not None or (
        found := names.component(node, env)
    ) is not None:
        return found
    first, *rest = (_argument(kid, env) for kid in node.kids[1:])
    if not node.mark:
        return names.applied(node, [first, *rest], env, node)
    if first is forms.X and node.mark == 1:
        return forms.slope(values.lifted(names.applied(node, [first, *rest], env)))
    is_coarse = any(d.body.has("integral") for d in env.point.reading.definitions)

    def of_order(order: int, x: Value) -> Value:
        if not order:
            return names.applied(node, [x, *rest], env)
        is_outermost = order == node.mark and not env.shifts
        return _slope(lambda h: of_order(order - 1, x + h), is_coarse, is_outermost)

    return of_order(node.mark, values.scalar(first))


def prime(node: Tree, env: Environment) -> Value:
    point, inner = env.point, node.kids[0]
    if point.reading.arrays and values.is_array(value := env.value(inner)):
        return value.transpose()
    base = next(part for part in node.nodes if part.kind != "prime")
    if base.kind == "name" and base.text not in point.dependent:
        known = point.roles.facts.candidates(base)
        if not any(d in point.reading.definitions and not d.is_value for d in known):
            return names.marked(node, env)
    return _differentiated(inner, [_variable(Tree("none"), env)], env)


def _towards(body: Tree, key: Key, target: Tree, sides: tuple[int, ...], env: Environment) -> Value:
    """An estimate: two points far out, or very near, must agree."""
    found = []
    for side in sides:
        for bits in (50, 90):
            if sign := direction(target):
                x = sign * arb((1, bits))
            else:
                x = values.scalar(env.value(target)) + side * arb((1, -bits))
            found.append(values.scalar(env.binding(key, x).value(body)))
    spread = sum(abs(value - found[1]) for value in found)
    if not spread < 1e-10 * (abs(found[1]) + 0.01):
        raise NotReal
    return found[1] + values.error(spread, 0)


def limit(node: Tree, env: Environment) -> Value:
    variable, target, body = node.kids
    if variable.text in env.point.roles.limits | env.point.roles.indices:
        raise Opaque("the limit of a sum or a sequence is not evaluated")
    key = env.key(variable)
    if node.text or direction(target):
        return _towards(body, key, target, (-1 if node.text == "-" else 1,), env)
    try:
        values.scalar(env.binding(key, env.value(target) - arb((1, -50))).value(body))
    except NotReal:
        return _towards(body, key, target, (1,), env)
    return _towards(body, key, target, (1, -1), env)


def at(node: Tree, env: Environment) -> Value:
    body, variable, upper, lower = node.kids
    key = env.key(_variable(variable, env))

    def end(target: Tree, side: int) -> Value:
        if not direction(target):
            value = env.binding(key, env.value(target)).value(body)
            if not isinstance(value, arb) or value.is_finite():
                return value
        return _towards(body, key, target, (side,), env)

    return end(upper, -1) if lower.kind == "none" else values.add(end(upper, -1), -end(lower, 1))


def fold(node: Tree, env: Environment) -> Value:
    """A sum or a product."""
    variable, low, high, body, *tests = node.kids
    point, is_sum = env.point, node.kind == "sum"

    def one(k: int) -> Value:
        if variable.kind == "tuple" or point.shapes.ranks.get(point.shapes.symbol(variable)):
            inner = at_a_member(variable, (low.text, k), env)
        else:
            inner = env.counting(env.key(variable), k)
        is_in = all(inner.value(test) != 0 for test in tests)
        return inner.value(body) if is_in else arb(not is_sum)

    if is_sum and (found := over_a_law(node, env)) is not None:
        return found
    if low.kind == "label":
        start = 1 + int(uniform(names.spelt(low, env)) * 1000) * 10
        is_counted = f"|{low.text}|" in point.roles.letters
        span = range(start, start + (env.size_of(low.text) if is_counted else 3 + point.seed % 2))
    elif direction(low):
        raise Undecided("a sum over all the integers is not evaluated")
    elif not direction(high):
        span = env.span(node)
    elif is_sum:
        return series(one, 1 if low.kind == "none" else values.whole(env.value(low)), env)
    else:
        raise Undecided("an infinite product is not evaluated")
    if span.stop - span.start > limits.LISTED_TERMS:
        raise NotReal
    total = arb(not is_sum)
    for k in span:
        total = values.add(total, one(k)) if is_sum else values.multiply(total, one(k))
    return total


def series(term: Callable[[int], Value], start: int, env: Environment) -> Value:
    total = arb(0)
    if env.point.reading.termwise:
        for k in range(start, 7):
            total = values.add(total, values.multiply(arb(uniform("term", k)), term(k)))
        return total
    partial, small, known = [], 0, 0
    for k in range(start, start + _SERIES_TERMS):
        total += (last := values.scalar(term(k)))
        partial.append(total)
        if k == start + 8:
            known = len(env.point.drawn)
            if env.point.calls_an_unknown:
                raise Opaque("the terms of its series are not given")
        elif k == start + 12 and len(env.point.drawn) > known:
            raise Opaque("the terms of its series are not given")
        small = small + 1 if abs(last) <= abs(total) * arb((1, -70)) and not last.is_zero() else 0
        if k > start + 60 and not abs(last) < 1e12:
            raise NotReal
        if small > 4:
            return total + values.error(total, 55)
    # Terms that fall as powers of k: extrapolate in 1/k, from two sets of partial sums.
    first, second = (_extrapolated(partial, step) for step in (20, 16))
    if not abs(first - second) < 1e-12 * abs(first) or not abs(last) < abs(
        partial[99] - partial[98]
    ):
        raise NotReal
    return first + values.error(first - second, -2)


def _extrapolated(partial: list[Value], step: int) -> Value:
    counts = range(len(partial), len(partial) - 16 * step, -step)
    total = arb(0)
    for n in counts:
        weight = arb(1)
        for m in counts:
            weight *= arb(n) / (n - m) if m != n else 1
        total += weight * partial[n - 1]
    return total


def optimum(node: Tree, env: Environment) -> Value:
    """A stand-in that obeys what every optimum does: shifts, positive factors, and max -f = -min f.

    The value is the mean at a few points plus their spread; the place is a standard score.
    """
    variable, among, body = node.kids
    seeds = ((k, names.spelt(among, env)) for k in range(NODES + 1))
    own = [values.scalar(at_a_member(variable, seed, env).value(body)) for seed in seeds]
    if any(node is env.point.roles.sides[k].core for k in env.point.reading.logged):
        own = [values.scalar(x.log()) for x in own]
    mean, sign = sum(own) / len(own), 1 if node.text.endswith("max") else -1
    spread = sum(((x - mean) * (x - mean) for x in own), arb(0)).nonnegative_part().sqrt()
    return sign * (own[0] - mean) / spread if node.text.startswith("arg") else mean + sign * spread
