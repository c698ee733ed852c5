"""What every stage asks of the shape of a formula, and SymPy has no call for."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import lru_cache, reduce
from typing import Any, TypeVar

import sympy as sp
from sympy import Expr, S

from derive.core.indices import Axis
from derive.core.nodes import Accumulation, Mean, Node, Read, Total

Item = TypeVar("Item", bound=Hashable)

SIGNED = (sp.Abs, sp.sign, sp.Heaviside)  # they go by the sign of their first argument
KINKED = (*SIGNED, sp.Max, sp.Min, sp.Piecewise)
STEPS = (sp.sign, sp.Heaviside, sp.floor, sp.ceiling)


def in_postorder(root: Item, parts: Callable[[Item], Iterable[Item]]) -> Iterator[Item]:
    """All that `parts` leads to, each once, and each after its own parts."""
    seen: set[Item] = set()

    def visit(item: Item) -> Iterator[Item]:
        if item not in seen:
            seen.add(item)
            for part in parts(item):
                yield from visit(part)
            yield item

    return visit(root)


def leaves(expr: Expr) -> Iterator[Expr]:
    """What it is a sum of products of, once for each time that it occurs."""
    if expr.is_Add or expr.is_Mul:
        for arg in expr.args:
            yield from leaves(arg)
    else:
        yield expr


@lru_cache(maxsize=20000)
def node_count(expr: Expr) -> int:
    """An entry counts as one node, whatever its indices."""
    return 1 if isinstance(expr, Read) else 1 + sum(map(node_count, expr.args))


def unindexed(expr: Expr) -> Expr:
    return expr.xreplace({read: read.args[0] for read in expr.atoms(Read)})


def as_power(factor: Expr) -> tuple[Expr, Expr]:
    """Its base and exponent. Unlike in SymPy, exp(x) is a base."""
    return factor.args if factor.is_Pow else (factor, S.One)


def powers(product: Expr) -> list[tuple[Expr, Expr]]:
    return list(map(as_power, sp.Mul.make_args(product)))


def is_power(expr: Expr) -> bool:
    """Whether it is a product of copies of its base."""
    return bool(expr.is_Pow and expr.exp.is_Integer and expr.exp > 0)


def is_arithmetic(expr: Expr) -> bool:
    """Whether it is a rational function of its arguments."""
    return bool(expr.is_Add or expr.is_Mul or (expr.is_Pow and expr.exp.is_Integer))


def has_minus(expr: Any) -> bool:
    """Whether a minus sign stands in front of it."""
    return isinstance(expr, Expr) and bool(expr.as_coeff_Mul()[0] < 0)


def divisors(expr: Expr) -> Iterator[Expr]:
    """All that it divides by, at any depth."""
    return (power.base for power in expr.atoms(sp.Pow) if power.exp.is_negative)


def total_over(body: Expr, axes: Iterable[Axis]) -> Expr:
    """The sum over whole axes, of which the first is the innermost."""
    return reduce(lambda inner, axis: Total(inner, axis.whole.marker), axes, body)


def sized_mean_over(body: Expr, axes: Iterable[Axis]) -> Expr:
    """The same as the calculus writes it: each sum is a size times a mean."""
    return reduce(lambda inner, axis: axis.whole.size * Mean(inner, axis.whole.marker), axes, body)


def is_open_ended(expr: Expr) -> bool:
    return expr.is_open_ended if isinstance(expr, Node) else type(expr) in (sp.Limit, sp.Piecewise)


def evaluations_of(expr: Expr) -> int:
    """`Node.evaluations`, for SymPy's nodes too."""
    own = {sp.Integral: Accumulation.evaluations, sp.Limit: 4}
    return expr.evaluations if isinstance(expr, Node) else own.get(type(expr), 1)
