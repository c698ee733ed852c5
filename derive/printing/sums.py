"""Means as sums over their sizes. The calculus keeps a sum as N times a mean; print does not."""

import sympy as sp
from sympy import Expr, S

from derive.core.indices import Size
from derive.core.nodes import Mean, Total


def as_sums(expr: Expr, *, keep_means: bool = False) -> Expr:
    """One product, with each mean as a sum and the sizes gathered in front, where they cancel.

    With `keep_means`, only the means whose size cancels become sums.
    """
    factors = sp.Mul.make_args(expr)
    sizes: dict[Expr, Expr] = {}
    for base, power in (factor.as_base_exp() for factor in factors):
        if isinstance(base, Size):
            sizes[base] = sizes.get(base, S.Zero) + power
    before, rest = dict(sizes), []
    for factor in factors:
        base, power = factor.as_base_exp()
        if isinstance(base, Mean | Total) and power.is_Rational:
            rest.append(_summed(base, power, sizes, keep_means or not power.is_Integer) ** power)
        elif not isinstance(base, Size):
            rest.append(factor)
    if sizes == before:
        return expr
    return sp.Mul(*rest, *(size**power for size, power in sizes.items()))


def _summed(node: Mean | Total, power: Expr, sizes: dict[Expr, Expr], must_cancel: bool) -> Expr:
    """The reduction with its nested ones as sums, and `sizes` changed to make up for that."""
    kind = type(node)
    held = sizes.get(node.size, S.Zero)
    if kind is Mean and (not must_cancel or (held.is_Rational and held / power >= 1)):
        kind, sizes[node.size] = Total, held - power
    inner = []
    for factor in sp.Mul.make_args(node.body):
        base, exponent = factor.as_base_exp()
        if isinstance(base, Mean | Total) and exponent.is_Integer:
            inner.append(_summed(base, power * exponent, sizes, must_cancel) ** exponent)
        elif isinstance(base, Size) and not must_cancel:
            sizes[base] = sizes.get(base, S.Zero) + power * exponent
        else:
            inner.append(factor)
    changed = tuple(inner) != sp.Mul.make_args(node.body)
    return kind(sp.Mul(*inner) if changed else node.body, node.args[1])


def without_size(expr: Expr, size: Size) -> Expr:
    """With every mean over one range as a sum, and its size cancelled through sums and powers."""

    def split(part: Expr) -> tuple[Expr, Expr]:
        """A formula and the power of the size that multiplies it."""
        if part == size:
            return S.One, S.One
        if not any(other.range.size == size for other in part.atoms(Size)):
            return part, S.Zero
        if isinstance(part, Mean | Total):
            body, power = split(part.body)
            own = int(isinstance(part, Mean) and part.size == size)
            return (Total if own else type(part))(body, part.args[1]), power - own
        if part.is_Pow and part.exp.is_Rational:
            base, power = split(part.base)
            return base**part.exp, power * part.exp
        if part.is_Mul or part.is_Add:
            parts, powers = zip(*map(split, part.args), strict=True)
            if part.is_Mul or len(set(powers)) == 1:
                return part.func(*parts), sum(powers) if part.is_Mul else powers[0]
        return (part.func(*map(whole, part.args)) if part.args else part), S.Zero

    def whole(part: Expr) -> Expr:
        rest, power = split(part)
        return rest * size**power if power else rest

    return whole(expr)


def as_products(expr: Expr) -> Expr:
    """With inner products of vectors as they were typed, since their axis has no size to print."""
    sizes = {size.range.size for size in expr.atoms(Size) if size.range.axis.hidden}
    return without_size(expr, sizes.pop()) if sizes else expr


def without_sizes(expr: Expr) -> Expr:
    """With every mean as a sum."""
    for size in sp.ordered({marker.range.size for marker in expr.atoms(Size)}):
        expr = without_size(expr, size)
    return expr
