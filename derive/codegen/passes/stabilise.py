"""Exact rewrites that keep digits in floating point. They run before and after differentiation."""

from collections.abc import Callable, Iterator
from functools import lru_cache

import sympy as sp
from sympy import Expr

from derive.calculus.rewriting import rebuild
from derive.codegen.passes.stable import (
    centring,
    complements,
    differences,
    logarithms,
    normal,
    products,
)
from derive.core.nodes import Cases, Mean
from derive.core.symbols import Labels
from derive.functions import record_of, sigmoid
from derive.functions.elementary import LogShare, LogSumExp, Share
from derive.functions.logistic import LogSigmoid
from derive.functions.record import even

Rule = Callable[[Expr], Expr | None]

# The first rule that applies is taken.
_SUM_RULES: tuple[Rule, ...] = (
    centring.shared_constant,
    centring.raw_moments,
    centring.expanded_square,
    complements.complement,
    complements.part_of_total,
    complements.term_of_sum,
    complements.by_label,
    normal.partial_moment,
    normal.excess,
    normal.truncated_mean,
    complements.weighted_complement,
    complements.soft_target,
    differences.gamma_differences,
)
_PRODUCT_RULES: tuple[Rule, ...] = (
    products.logistic_product,
    products.quotient_of_calls,
    products.without_weight,
    products.vanishing_power,
    products.scaled_softplus,
    normal.hazard,
    normal.truncated,
    products.merged,
)


@lru_cache(maxsize=20000)
def stabilise(expr: Expr) -> Expr:
    if isinstance(expr, sp.Integral):
        return expr
    rebuilt = rebuild(expr, stabilise)
    if rebuilt is not expr and rebuilt != expr:  # SymPy may have made new nodes of the new parts
        return stabilise(rebuilt)
    better = next((new for new in _rewrites(expr) if new is not None and new != expr), None)
    return expr if better is None else stabilise(better)


def _rewrites(expr: Expr) -> Iterator[Expr | None]:
    if expr.is_Add or expr.is_Mul:
        yield from (rule(expr) for rule in (_SUM_RULES if expr.is_Add else _PRODUCT_RULES))
    elif expr.is_Pow:
        yield products.power(*expr.args)
        yield products.compounded(*expr.args)
        yield products.root_of_powers(*expr.args)
    elif isinstance(expr, Cases):
        yield complements.one_formula(*expr.args)
    elif isinstance(expr, Mean):
        yield products.whole_share(expr)
    elif isinstance(expr, sp.log):
        yield logarithms.logarithm(expr.args[0])
    elif isinstance(expr, sp.exp):
        yield products.exponential(expr.args[0])
    elif isinstance(expr, Share | LogShare):
        yield _logistic_share(expr)
    elif (record := record_of(expr)) is not None:
        if record.stable is not None:
            yield record.stable(*expr.args)
        if record.mirror is even and record.kernel:
            (x,) = expr.args
            signless = (f for f in sp.Mul.make_args(x) if not isinstance(f, Labels))
            yield expr.func(-x if x.could_extract_minus_sign() else sp.Mul(*signless))


def _logistic_share(share: Expr) -> Expr | None:
    own, total = share.args
    if isinstance(total, LogSumExp) and own in total.args and complements.has_safe_weights(total):
        curve = sigmoid if isinstance(share, Share) else LogSigmoid
        return curve(complements.margin(total, total.args.index(own)))
    return None
