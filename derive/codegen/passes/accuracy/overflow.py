"""Scaling, where a part leaves the range of floats on the way to a result that does not."""

from collections.abc import Iterator

import sympy as sp
from sympy import Expr, S

from derive.codegen.passes import primitives as p
from derive.codegen.passes.accuracy.forms import (
    Rewrite,
    StableForm,
    above,
    expansion_of,
    magnitude,
    step,
    within,
)
from derive.codegen.passes.accuracy.rounding import LARGEST, SMALLEST, Point
from derive.codegen.passes.stable.terms import is_positive
from derive.functions.elementary import Expm1, Log1p

# The scaled form takes over well inside the range of float32.
_LIMIT = S(10) ** 30
_MOST_UNITS = 8
_SCALED = StableForm("rescaled", "Scaled, where a part would leave the range of floats.")


class _Scaling:
    """Takes the largest term out of each sum that is out of range, so that the factors meet."""

    def __init__(self, point: Point) -> None:
        self.point, self.divides = point, False  # whether by something that may be 0

    def is_in_range(self, expr: Expr) -> bool:
        return bool(SMALLEST < self.point.size(expr) < LARGEST)

    def _is_safe(self, expr: Expr) -> bool:
        if isinstance(expr, p.Patched):
            return self._is_safe(self.point.operands(expr)[0])
        return self.is_in_range(expr) and all(map(self._is_safe, self.point.operands(expr)))

    def __call__(self, expr: Expr) -> Expr:
        """A product, each of whose factors is in range, or is a power of something that is."""
        if expr.is_number or not expr.args:
            return expr
        if isinstance(expr, p.Intermediate | p.Patched):
            return expr if self._is_safe(expr) else self(self.point.operands(expr)[0])
        if expr.is_Mul:
            return sp.Mul(*map(self, expr.args))
        if expr.is_Pow:
            if expr.exp.is_Integer:
                return self(expr.base) ** expr.exp
            if self.is_in_range(expr.base):
                return self.product(expr.base) ** expr.exp
            return sp.Mul(*(base ** (n * expr.exp) for base, n in self._sizes(expr.base)))
        if expr.is_Add:
            return self._of_sum(expr)
        if isinstance(expr, Expm1) and self.point.size(expr) > LARGEST:
            return -sp.exp(expr.args[0]) * Expm1(-expr.args[0])
        if isinstance(expr, sp.log | Log1p) and not self.is_in_range(expr.args[0]):
            inside = expr.args[0] + int(isinstance(expr, Log1p))
            return step(sp.Add(*(n * sp.log(base) for base, n in self._sizes(inside))))
        if not self.is_in_range(expr) and (expansion := expansion_of(expr)) is not None:
            return self(expansion)
        return expr if self._is_safe(expr) else expr.func(*map(self.product, expr.args))

    def _of_sum(self, total: Expr) -> Expr:
        if self.is_in_range(total) and all(map(self.is_in_range, total.args)):
            return sp.Add(*map(self.product, total.args))
        largest = self(max(total.args, key=lambda term: self.point.size(term).mid()))
        scale = sp.Mul(*(x for x in sp.Mul.make_args(largest) if not x.is_number))
        self.divides = self.divides or not is_positive(scale)
        return scale * step(sp.Add(*(self._ordered(self(term) / scale) for term in total.args)))

    def _sizes(self, positive: Expr) -> list[tuple[Expr, Expr]]:
        """As powers of positive bases."""
        sizes, signs = [], []
        for factor in sp.Mul.make_args(self(positive)):
            base, n = factor.as_base_exp()
            if self.is_in_range(factor):
                signs.append(factor)
                continue
            sizes.append((magnitude(base), n))
            if not factor.is_nonnegative:
                signs.append(sp.sign(base) ** n)
        return [*sizes, (sp.Mul(*signs), S.One)]

    def product(self, expr: Expr) -> Expr:
        return self._ordered(self(expr))

    def _ordered(self, product: Expr) -> Expr:
        """With one exponential, and large and small factors in turn."""
        factors = sp.Mul.make_args(product)
        exponentials, others = sp.sift(factors, lambda x: isinstance(x, sp.exp), binary=True)
        exponent = sp.Add(*(x.args[0] for x in exponentials))
        units = [sp.exp(min(exponent, sp.expand_mul(exponent), key=sp.count_ops))]
        product = sp.Mul(*units, *others)
        if not self.point.estimate(product).breaks if self.is_in_range(product) else True:
            return product
        if not self.is_in_range(units[0]):
            units = [sp.exp(units[0].args[0] / 2)] * 2
        for factor in others:
            base, n = factor.as_base_exp()
            is_whole = n.is_Integer and abs(n) <= _MOST_UNITS and not self.is_in_range(factor)
            units += [base ** sp.sign(n)] * abs(n) if is_whole else [factor]
        result = S.One
        while units:
            unit = min(units, key=lambda x: abs(self.point.size(result * x).log()).mid())
            units.remove(unit)
            result = unit * result if result.is_number else unit * p.Intermediate(result)
        return result


def scaled(target: Expr, cause: Expr, point: Point) -> Iterator[Rewrite]:
    """`cause` is the part of `target` that leaves the range first."""
    scaling = _Scaling(point)
    formula = scaling.product(target)
    is_large = point.size(cause) > 1
    test = above(magnitude(cause), _LIMIT) if is_large else within(cause, 1 / _LIMIT)
    yield Rewrite(formula, _SCALED, (test,) * scaling.divides, (test,))
