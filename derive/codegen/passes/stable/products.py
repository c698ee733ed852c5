"""Products and quotients whose factors leave the range of floats, though they themselves do not."""

import itertools

import sympy as sp
from sympy import Expr, S

from derive.codegen.passes.stable.logarithms import (
    can_overflow,
    interval,
    is_exponential,
    size_and_sign,
)
from derive.codegen.passes.stable.normal import mills_ratio
from derive.codegen.passes.stable.terms import is_positive, spread
from derive.core import nodes
from derive.core.conditions import kept, parts
from derive.core.expressions import divisors, powers
from derive.core.graph import free_axes
from derive.core.indices import Position, Size
from derive.functions import phi, record_of, sigmoid
from derive.functions.elementary import Expm1, Held, Log1p, LogShare, LogSumExp, Share
from derive.functions.logistic import Bell, LogSigmoid, LogSoftplus

_TOTALS = (nodes.LogSum, LogSumExp)
_HIGHEST_PLAIN_POWER, _HIGHEST_EXACT_POWER = 4, 32
_SHIFTED_EARLY = (sp.exp, sp.cosh, phi, Share, sp.gamma)
_UNDONE = {LogSigmoid: sigmoid, LogShare: Share}


def logistic_product(expr: Expr) -> Expr | None:
    factors = dict(powers(expr))
    for base, power in factors.items():
        if isinstance(base, sigmoid) and power.is_Integer and power > 0:
            (x,) = base.args
            if factors.get(sigmoid(-x), S.Zero).is_positive:
                return expr / (base * sigmoid(-x)) * Bell(x)
            for other in factors:
                ratio = sp.cancel(other.args[0] / x) if isinstance(other, sp.exp) else S.Zero
                if ratio.is_Integer and ratio < 0:
                    return expr / (base * other) * sp.exp(other.args[0] + x) * sigmoid(-x)
    return None


def quotient_of_calls(expr: Expr) -> Expr | None:
    """Two calls of one function, whose record has a routine for their quotient."""
    for (above, up), (below, down) in itertools.permutations(powers(expr), 2):
        record = record_of(above)
        if record and record.quotient and type(below) is type(above):
            if up.is_Integer and down.is_Integer and up > 0 > down:
                if (quotient := record.quotient(above, below)) is not None:
                    return expr * (quotient * below / above) ** min(up, -down)
    return None


def without_weight(expr: Expr) -> Expr | None:
    """A component's share over its weight, which may be 0."""
    for weight, power in powers(expr):
        if power.is_negative and not weight.is_number and expr.has(Share):
            if (divided := _over(expr * weight, weight)) is not None:
                return divided
    return None


def _over(expr: Expr, weight: Expr) -> Expr | None:
    for base, power in powers(expr):
        if isinstance(base, nodes.Mean) and power == 1 and base.range.axis not in free_axes(weight):
            if (body := _over(base.body, weight)) is not None:
                return expr / base * nodes.Mean(body, base.args[1])
        if isinstance(base, Share) and power.is_positive:
            own, total = base.args
            for sign in (1, -1):
                for term in (sp.log(sign * weight), Log1p(sign * weight - 1)):
                    if term in sp.Add.make_args(own):
                        return expr / base * sign * Share(own - term, total)
    return None


def vanishing_power(expr: Expr) -> Expr | None:
    """x (1 - exp(x))**(g - 1), as in the slope of a focal loss, which is not 0 * inf at x = 0."""
    factors = dict(powers(expr))
    for base, power in factors.items():
        sign, core = base.as_coeff_Mul()
        if isinstance(core, Expm1) and not power.is_number and power.as_coeff_Add()[0] < 0:
            if factors.get(x := core.args[0], S.Zero).is_positive:
                ratio = sp.Piecewise((1, sp.Eq(x, 0, evaluate=False)), (x / core, True))
                others = sp.Mul(*(factor for factor in expr.args if factor != base**power))
                return others / x * base ** (power + 1) * ratio / sign
    return None


def scaled_softplus(expr: Expr) -> Expr | None:
    """softplus(t) exp(a), in which the first may underflow where the second overflows."""
    if any(isinstance(factor, sp.exp) and can_overflow(factor) for factor in expr.args):
        for factor in expr.args:
            if isinstance(factor, LogSigmoid):
                return -expr / factor * sp.exp(LogSoftplus(-factor.args[0]))
    return None


def whole_share(mean: nodes.Mean) -> Expr | None:
    """Shares add up to 1, so a constant comes out of an average that they weight."""
    for share in sp.Mul.make_args(mean.body):
        if isinstance(share, Share) and share.args[1] == nodes.LogSum(share.args[0], mean.args[1]):
            terms = sp.Add.make_args(mean.body / share)
            inside, outside = sp.sift(terms, lambda x: mean.range.axis in free_axes(x), binary=True)
            if outside:
                rest = nodes.Mean(share * sp.Add(*inside), mean.args[1]) if inside else 0
                return (sp.Add(*outside) + mean.size * rest) / mean.size
    return None


def _is_plain_mean(base: Expr) -> bool:
    """A mean of logistic curves is shifted after differentiation, which is quicker."""
    return isinstance(base, nodes.Mean) and not base.body.has(*_SHIFTED_EARLY)


def _stays_out(base: Expr) -> bool:
    """A share is in range already, and where a difference is 0 its logarithm has no slope."""
    if base.is_Add and (found := interval(base)):
        return not is_positive(spread(found[3] - found[2]))
    return isinstance(base, Share)


def merged(expr: Expr) -> Expr | None:
    """One exponential for all, if one factor may overflow while another underflows."""
    chosen = [
        base**power
        for base, power in powers(expr)
        if is_exponential(base**power)
        and not _is_plain_mean(base)
        and not (power.is_positive and _stays_out(base))
    ]
    large = [factor for factor in chosen if can_overflow(factor)]
    if not large or expr.has(Held):
        return None
    for divisor in large:
        if (divided := _into_sum(expr, divisor)) is not None:
            return divided
    if len(chosen) == 1:
        return None
    if all(factor.is_Pow and not is_exponential(factor.base) for factor in chosen):
        return None
    if not any(map(_is_divisor, chosen)):  # a sum that multiplies is left as it is
        chosen = [f for f in chosen if not isinstance(powers(f)[0][0], sp.Add | nodes.Node)]
        chosen = [f for f in chosen if not isinstance(f, sp.Piecewise)]
        if len(chosen) < 2 or not any(map(can_overflow, chosen)):
            return None
    size, sign = size_and_sign(sp.Mul(*chosen))
    others = sp.Mul(*(factor for factor in expr.args if factor not in chosen))
    return others * sign * (mills_ratio(size) or sp.exp(size))


def _is_divisor(factor: Expr) -> bool:
    """Whether it is what a quotient by something exponential has become."""
    if factor.is_Pow:
        return bool(factor.exp.is_negative)
    terms = factor.args[0].as_coefficients_dict() if isinstance(factor, sp.exp) else {}
    return any(
        weight < 0 and (isinstance(term, nodes.LogSum) or term.is_Function)
        for term, weight in terms.items()
    )


def _is_exposed(term: Expr) -> bool:
    factors = powers(parts(term)[0])
    return any(is_exponential(b**n) and not isinstance(b, Share) for b, n in factors)


def _into_sum(expr: Expr, divisor: Expr) -> Expr | None:
    """Each term of a sum is divided on its own, as in an average with softmax weights."""
    if not _is_divisor(divisor) or not divisor.has(*_TOTALS):
        return None
    for total in expr.args:
        is_mean = isinstance(total, nodes.Mean) and total.range.axis not in free_axes(divisor)
        if not (is_mean or total.is_Add) or (is_exponential(total) and not _stays_out(total)):
            continue
        terms = sp.Add.make_args(total.body if is_mean else total)
        if all(_is_exposed(term) for term in terms):
            body = sp.Add(*(kept(value * divisor, test) for value, test in map(parts, terms)))
            return expr / total / divisor * (nodes.Mean(body, total.args[1]) if is_mean else body)
    return None


def power(base: Expr, exponent: Expr) -> Expr | None:
    if not is_exponential(base) or _is_plain_mean(base):
        return None
    if isinstance(base, sp.Add | nodes.Mean | sp.cosh):
        if exponent.is_Integer and exponent > 0:
            return None
    elif exponent.is_Integer or not (record_of(base) or (base.is_Mul and exponent.free_symbols)):
        return None
    size, sign = size_and_sign(base)
    if not exponent.is_Integer and not is_positive(sign):
        return None
    if base.is_Mul:
        return sp.exp(exponent * (size + sp.log(sign)))
    return sign**exponent * sp.exp(exponent * size)


def compounded(base: Expr, exponent: Expr) -> Expr | None:
    """(1 + r * u)**(1 / r), or a very high power, in which the rounding of the sum would show."""
    if not base.is_Add or base.as_coeff_Add()[0] != 1 or is_exponential(base):
        return None
    has_limit = any(divisor.free_symbols & base.free_symbols for divisor in divisors(exponent))
    is_high = exponent.is_number and abs(exponent) > _HIGHEST_EXACT_POWER and is_positive(base)
    return sp.exp(exponent * Log1p(base - 1)) if has_limit or is_high else None


def root_of_powers(base: Expr, exponent: Expr) -> Expr | None:
    """A p-norm, in units of its largest entry, since its powers may overflow for a large p."""
    for mean in sp.Mul.make_args(base):
        terms = powers(mean.body) if isinstance(mean, nodes.Mean) and not mean.has(Held) else []
        for size, order in terms:
            is_high = not order.is_number or order > _HIGHEST_PLAIN_POWER
            if is_high and is_positive(order) and is_positive(size, True):
                if (degree := sp.cancel(order * exponent)).is_number:
                    largest = nodes.Largest(size, mean.args[1])
                    unit = Held(sp.Piecewise((largest, sp.Gt(largest, 0)), (1, True)))
                    body = mean.body.xreplace({size**order: (size / unit) ** order})
                    return unit**degree * (base / mean * nodes.Mean(body, mean.args[1])) ** exponent
    return None


def exponential(x: Expr) -> Expr | None:
    """exp(x) as the curve that x is the logarithm of, or as a share of a total."""
    weight, core = x.as_coeff_Mul()
    if type(core) in _UNDONE and weight.is_Integer:
        return _UNDONE[type(core)](*core.args) ** weight
    if isinstance(core, nodes.Cases) and core.has(LogSigmoid, *_TOTALS):
        return nodes.Cases(core.args[0], *(sp.exp(weight * branch) for branch in core.args[1:]))
    weights = x.as_coefficients_dict()
    counts = {term: count for term, count in weights.items() if isinstance(term, LogShare)}
    if counts and all(count.is_Integer and count > 0 for count in counts.values()):
        shares = sp.Mul(*(Share(*term.args) ** count for term, count in counts.items()))
        return shares * sp.exp(x - sp.Add(*(count * term for term, count in counts.items())))
    for total in sp.ordered(weights):
        count = -weights[total]
        if isinstance(total, _TOTALS) and count.is_Integer and count > 0:
            terms = sp.Add.make_args(x + count * total)
            own = sp.Add(*(term for term in terms if _belongs(term, total)))
            if own != 0:
                return Share(own / count, total) ** count * sp.exp(x + count * total - own)
    return None


def _belongs(term: Expr, total: Expr) -> bool:
    if isinstance(term.as_coeff_Mul()[1], _TOTALS) and term.could_extract_minus_sign():
        return False
    shared = term.free_symbols & total.free_symbols
    return any(not isinstance(var, Size | Position) for var in shared)
