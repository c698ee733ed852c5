"""Integrals at a point: enclosed, against a density, or as a linear map and no more."""

from collections.abc import Callable

from flint import arb

from derive.audit import limits
from derive.audit.meaning import laws
from derive.audit.meaning.alone import densities, gaussians, joint, values
from derive.audit.meaning.alone.facts import law_of
from derive.audit.meaning.alone.points import Environment
from derive.audit.meaning.alone.values import Opaque, Undecided, Value, uniform
from derive.audit.syntax.trees import Tree, made, number
from derive.audit.syntax.words import is_normal
from derive.balls import formula as forms
from derive.balls.formula import Formula, NoEnclosure
from derive.balls.pieces import enclose
from derive.core.deadline import OutOfTime, deadline

_INTEGRAL_BITS, _FINE_BITS = 36, 80
_INTEGRAL_STEPS = 9_000  # what an enclosure costs, in steps of an evaluation
_INSIDE = "inside an integral"
Ends = tuple[Value, Value]  # each None where there is none
NODES = 3  # of the linear map that stands in for an integral


def direction(node: Tree) -> int:
    """1 or -1 for an infinity, and else 0."""
    if node.core.kind == "neg":
        return -direction(node.core.kids[0])
    return int(node.core.text == r"\infty")


def spelt_out(node: Tree, env: Environment) -> Value | None:
    """The value of what stands for an integral against a density."""
    point = env.point
    is_open = point.reading.conventions and point.reading.termwise
    if not (is_open and (integral := point.roles.joint.as_integral(node))):
        return None
    if node.kind == "call":
        kind = "the KL divergence" if joint.is_divergence(node) else "entropy"
        point.used[f"{node.kids[0].tex} as {kind}"] = None
    return env.value(integral)


def integral(node: Tree, env: Environment) -> Value:
    variable, low, high, body = node.kids
    point, key = env.point, env.key(variable)
    if low.kind == "none" and env.shifts and env.shifts[0][0] == key:
        return values.multiply(env.shifts[0][1], env.value(body))  # an antiderivative's change
    if high.kind == "none" and not point.reading.termwise:
        raise Opaque("its integral has no limits")
    if point.reading.termwise:
        found = _over_a_normal(node, env)
        found = over_a_law(node, env) if found is None else found
        return _termwise(node, env) if found is None else found
    a, b = (
        arb("inf") * direction(end) if direction(end) else values.scalar(env.value(end))
        for end in (low, high)
    )
    return enclosed(lambda x: env.binding(key, x, "x").value(body), a, b, env)


def over_a_law(node: Tree, env: Environment) -> Value | None:
    """A sum or an integral over all values of a variable that has a density in the link."""
    point, (variable, _, _, body, *_) = env.point, node.kids
    if not (point.reading.conventions and point.roles.joint.sums_over(node)):
        return None
    key, members = env.key(variable), enumerate(densities.members(variable, env))
    return values.weighted((w, env.binding(key, x, k).value(body)) for k, (w, x) in members)


def _is_bell_shaped(factor: Tree, env: Environment) -> bool:
    roles, used = env.point.roles, env.point.reading.definitions
    trees = [factor, *(d.body for d in roles.facts.formulas_of(factor) if d in used)]
    law = law_of(factor, roles.laws) if factor.kind == "call" else None
    return (law is not None and law[0] is laws.NORMAL) or any(
        is_normal(own) or own.text == "exp" or (own.kind == "power" and own.kids[0].tex == "e")
        for tree in trees
        for own in tree.flat("multiply")
    )


def _over_a_normal(node: Tree, env: Environment) -> Value | None:
    """An integral over all of space, some of whose factors make a normal density."""
    point, (variable, _, _, body) = env.point, node.kids
    if not (point.reading.conventions and joint.is_whole_range(node)):
        return None
    outside: list[Tree] = []
    while body.kind == "integral" and body.kids[0].form != variable.form:
        outside, body = [*outside, body], body.kids[3]
    factors = list(body.flat("multiply"))
    own = [f for f in factors if any(part.form == variable.form for part in f.nodes)]
    inner = {x for integral in outside for x in integral.variables}
    bells = [
        f for f in own if _is_bell_shaped(f, env) and inner.isdisjoint(p.text for p in f.nodes)
    ]
    size, columns = values.shape(env.value(variable))
    if not bells or columns > 1:
        return None
    key, weight = env.key(variable), made("multiply", *bells)
    rest = made("multiply", *[f for f in factors if f not in bells] or [number(1)])
    for integral in reversed(outside):
        rest = integral.with_kid(3, rest)
    members = gaussians.members(
        lambda x: values.scalar(env.binding(key, x).value(weight)), size, point.seed
    )
    return members and values.weighted((w, env.binding(key, x).value(rest)) for w, x in members)


def enclosed(
    integrand: Callable[[Value], Value], low: Value, high: Value, env: Environment
) -> Value:
    point, a, b = env.point, low.mid(), high.mid()
    if any(isinstance(value, Formula) for value in env.bound.values()):
        raise Undecided("an integral inside an integral is not enclosed")
    if not (a < b or b < a):
        return arb(0)
    bits = _FINE_BITS if env.shifts else _INTEGRAL_BITS
    formula = values.lifted(integrand(forms.X)).rounded()
    places = {node: k for k, node in enumerate(formula.nodes)}
    outline = (
        *((n.head, *map(places.get, n.args), n.is_number and n.value.str(40)) for n in places),
        *(a.str(40), b.str(40), bits),
    )
    known = point.roles.facts.integrals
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
    return sum(piece.value for piece in found.pieces) + values.error(found.mass, bits - 2)


def at_a_member(
    variable: Tree, seed: object, env: Environment, ends: Ends = (None, None)
) -> Environment:
    """With the variable, or each one in a tuple, at an arbitrary place between the ends."""
    low, high = ends
    for place, own in enumerate(variable.kids if variable.kind == "tuple" else [variable]):
        shape, cells = values.shape(env.value(own)), []
        for j in range(shape[0] * shape[1]):
            u = arb(uniform(seed, place, j, env.point.seed))
            if own.text in env.point.roles.wholes:
                cells.append((u * 4).floor() + 1)
            elif low is not None and high is not None:
                cells.append(low + (high - low) * u)
            else:
                cells.append(
                    low + 4 * u if low is not None else u if high is None else high - 4 * u
                )
        env = env.binding(env.key(own), values.array(*shape, cells), (seed, place))
    return env


def _termwise(node: Tree, env: Environment) -> Value:
    """A weighted sum over a few points of the range. It obeys linearity, and nothing else."""
    variable, start, end, body = node.kids
    low, high = (
        None if own.kind in ("none", "label") or direction(own) else values.scalar(env.value(own))
        for own in (start, end)
    )
    law = start.tex if low is None else "", end.tex if high is None else ""
    ends = (arb(-3), arb(3)) if direction(start) and high is None else (low, high)
    # An integral inside another has points of its own. They go by its letter, so order is free.
    is_nested = body.has("integral") or any(key[0] == _INSIDE for key in env.bound)
    inside, total = env.binding((_INSIDE, (), ()), arb(0), (start.form, end.form)), arb(0)
    for k in range(NODES):
        seed = k, law, is_nested and variable.tex
        value = at_a_member(variable, seed, inside, ends).value(body)
        total = values.add(total, values.multiply(arb(uniform("weight", seed)), value))
    width = (1 if high is None else 1 + high.sin() / 3) - (0 if low is None else low.sin() / 3)
    return values.multiply(arb(width), total)
