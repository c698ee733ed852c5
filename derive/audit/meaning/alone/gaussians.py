"""Integrals against a normal density, by rules that are exact for polynomials.

For any other integrand such a rule is still linear, and its value changes with `turn`.
"""

import itertools
from collections.abc import Callable, Iterator

from flint import arb, arb_mat

from derive.audit.meaning.alone import values
from derive.audit.meaning.alone.values import Value, uniform


def cubature(size: int, turn: int, is_quintic: bool = True) -> Iterator[tuple[Value, list[Value]]]:
    """Stroud's rule of degree 5, or 3, for standard normals, mirrored in a plane that `turn` picks.

    It has one dimension to spare, so that even the rule for one variable can be turned.
    """
    n = size + 1
    normal = [arb(uniform("plane", turn, k)) for k in range(n)]
    square, width = sum(x * x for x in normal), arb(n + 2 * is_quintic)
    axes = [
        [(i == j) - 2 * x * y / square for j, y in enumerate(normal[:size])]
        for i, x in enumerate(normal)
    ]
    for axis, sign in itertools.product(axes, (1, -1)):
        weight = (4 - n) / (2 * width**2) if is_quintic else 1 / (2 * width)
        yield weight, [sign * width.sqrt() * x for x in axis]
    if is_quintic:
        yield 2 / width, [arb(0)] * size
        for (u, v), a, b in itertools.product(itertools.combinations(axes, 2), (1, -1), (1, -1)):
            pairs = zip(u, v, strict=True)
            yield 1 / width**2, [(width / 2).sqrt() * (a * x + b * y) for x, y in pairs]


def members(
    weight: Callable[[Value], Value], size: int, turn: int
) -> list[tuple[Value, Value]] | None:
    """The points that stand for all of space, with their shares of the weight's integral.

    It is None unless the weight is the exponential of a quadratic that falls off every way.
    """

    def level(*steps: tuple[int, float]) -> Value:
        cells = [arb(sum(step for j, step in steps if j == k)) for k in range(size)]
        return values.scalar(weight(values.array(size, 1, cells)).log())

    span, centre = range(size), level()
    ahead, behind = ([level((k, step)) for k in span] for step in (1, -1))
    slope = arb_mat(size, 1, [(a - b) / 2 for a, b in zip(ahead, behind, strict=True)])
    bend = arb_mat(size, size)
    for i in span:
        bend[i, i] = 2 * centre - ahead[i] - behind[i]
        for j in range(i):
            bend[i, j] = bend[j, i] = ahead[i] + ahead[j] - centre - level((i, 1), (j, 1))
    probe = arb_mat(size, 1, [3 * uniform("probe", k) for k in span])
    fitted = centre + (probe.transpose() * (slope - bend * probe / 2))[0, 0]
    if not fitted.overlaps(level(*((k, float(probe[k, 0])) for k in span))):
        return None
    spread = bend.inv()
    root, peak = values.cholesky(spread), spread * slope
    height = (centre + (slope.transpose() * peak)[0, 0] / 2).exp()
    mass = height * (2 * arb.pi() * spread).det().sqrt()
    return [
        (mass * share, values.array(size, 1, (peak + root * arb_mat(size, 1, z)).entries()))
        for share, z in cubature(size, turn, is_quintic=size == 1)
    ]
