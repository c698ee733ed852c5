"""Turns the differences in a matrix product the way that their author typed them."""

from collections.abc import Collection

from sympy import Expr, S

from derive.core.expressions import unindexed
from derive.printing.symbols import Operator, Written


def with_typed_differences(expr: Expr, typed: Collection[Expr]) -> Expr:
    def turned(product: Written) -> Expr:
        sign, factors = S.One, []
        for factor in product.parts:
            is_transposed = _is(factor, Operator.TRANSPOSE)
            inner = factor.args[0] if is_transposed else factor
            bare = inner.replace(lambda part: _is(part, Operator.WHOLE), lambda part: part.args[0])
            if inner.is_Add and -unindexed(bare) in typed:
                sign = -sign
                factor = Written.of(Operator.TRANSPOSE, -inner) if is_transposed else -inner
            factors.append(factor)
        return sign * Written.of(Operator.PRODUCT, *factors)

    return expr.replace(lambda part: _is(part, Operator.PRODUCT), turned)


def _is(expr: Expr, operator: Operator) -> bool:
    return isinstance(expr, Written) and expr.operator is operator
