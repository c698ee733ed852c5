"""Sums in which a curve nearly cancels a constant, or a total nearly cancels one of its parts."""

import sympy as sp
from sympy import Expr, S

from derive.calculus.rewriting import for_label, own_labels
from derive.codegen.passes.stable.terms import (
    cancels,
    is_positive,
    linear,
    monomials,
    plain_calls,
    spread,
)
from derive.core.expressions import unindexed
from derive.core.nodes import Cases, Iverson, LogSum
from derive.core.symbols import Array, Given, Labels
from derive.functions import Phi, record_of, sigmoid
from derive.functions.elementary import Log1p, LogShare, LogSumExp
from derive.functions.logistic import Bell, LogSigmoid
from derive.functions.normal import CentredPhi, Hazard, LogPhi

_CURVES = (Phi, sigmoid, LogPhi, LogSigmoid, Hazard)
_UNIT = sp.Interval(0, 1)


def _as_cdf(call: Expr) -> Expr:
    (x,) = call.args
    return 2 * (Phi(sp.sqrt(2) * x) if isinstance(call, sp.erf) else sigmoid(2 * x)) - 1


def complement(expr: Expr) -> Expr | None:
    weights = expr.as_coefficients_dict()
    constant = weights.get(S.One, S.Zero)
    for term in sp.ordered(weights):
        weight, record = weights[term], record_of(term)
        others = expr - weight * term
        if record is not None and record.complement and constant == -weight:
            return others - constant - weight * record.complement(*term.args)
        if isinstance(term, Phi | sigmoid) and 2 * others == -weight:
            (x,) = term.args
            return weight * (CentredPhi(x) if isinstance(term, Phi) else sp.tanh(x / 2) / 2)
        if isinstance(term, CentredPhi) and 2 * abs(constant) == abs(weight):
            side = sp.sign(constant * weight)
            return others - constant + 2 * constant * Phi(side * term.args[0])
        if isinstance(term, sp.erf | sp.tanh):
            if abs(constant) == abs(weight):
                return others + weight * _as_cdf(term)
            for other in weights:
                if type(other) is type(term) and weights[other] == -weight:
                    return others + weight * (other + _as_cdf(term) - _as_cdf(other))
        if term.is_Pow and isinstance(term.base, sp.tanh) and term.exp == 2 and constant == -weight:
            return others - constant - 4 * weight * Bell(2 * term.base.args[0])
        if isinstance(term, LogSigmoid):
            (t,) = term.args
            if sp.expand(others + weight * t) == 0:
                return weight * LogSigmoid(-t)
            if weights.get(LogSigmoid(-t)) == -weight:
                return others + weight * (LogSigmoid(-t) + t)
    return None


def weighted_complement(expr: Expr) -> Expr | None:
    """w - (w + v) * f, for a weight w that is no number."""
    for call in sp.ordered(set(plain_calls(expr))):
        if (record := record_of(call)) is not None and record.complement:
            slope, rest = linear(expr, call)
            if sp.Tuple(slope, rest).has(call) or rest.is_number:
                continue
            if (both := spread(slope + rest)) == 0 or _absorbs(slope, rest):
                return rest * record.complement(*call.args) + both * call
        if isinstance(call, LogSigmoid):  # w * t - w * log_sigmoid(t) is the same in logarithms
            slope, rest = linear(expr, call)
            for weight in sp.ordered(sp.Add.make_args(spread(slope))):
                if not weight.is_number and _absorbs(rest, part := weight * call.args[0]):
                    turned = weight * LogSigmoid(-call.args[0])
                    return spread(rest + part) + turned + spread(slope - weight) * call
    return None


def soft_target(expr: Expr) -> Expr | None:
    """f - t, for a target t that may be 1, and the same in logarithms."""
    for call in sp.ordered(set(plain_calls(expr))):
        slope, rest = linear(expr, call)
        if sp.Tuple(slope, rest).has(call) or slope == 0:
            continue
        if (record := record_of(call)) is not None and record.complement:
            if _may_be_one(share := spread(-rest / slope)):
                return slope * ((1 - share) * call - share * record.complement(*call.args))
        elif isinstance(call, LogSigmoid):
            (t,) = call.args
            if _may_be_one(share := spread(-rest / slope / t)):
                return slope * ((1 - share) * call + share * LogSigmoid(-t))
    return None


def _may_be_one(share: Expr) -> bool:
    return isinstance(share, Given | Array) and share.domain in (_UNIT, _UNIT - {0})


def _absorbs(total: Expr, part: Expr) -> bool:
    """Whether every term of `part` cancels one of `total`."""
    terms = {*sp.Add.make_args(spread(total))}
    return all(-term in terms for term in sp.Add.make_args(spread(part)))


def has_safe_weights(total: LogSumExp) -> bool:
    """Whether all its arguments are finite, so that their differences are."""
    terms = [term for arg in total.args for term in sp.Add.make_args(arg)]
    weights = (x.args[0] + int(type(x) is Log1p) for x in terms if type(x) in (sp.log, Log1p))
    return not total.has(-sp.oo) and all(map(is_positive, weights))


def margin(total: LogSumExp, k: int) -> Expr:
    """How far one argument lies above the logarithm of the others' sum."""
    gap = total.args[k] - total.without(k)
    return min(gap, sp.expand(gap, log=False, power_exp=False), key=sp.count_ops)


def part_of_total(expr: Expr) -> Expr | None:
    """a - log(exp(a) + exp(b)), which is tiny where a is much the larger."""
    weights = expr.as_coefficients_dict()
    for total in sp.ordered(weights):
        if isinstance(total, LogSumExp) and has_safe_weights(total):
            weight = weights[total]
            rest = expr - weight * total
            rests = [rest + weight * arg for arg in total.args]
            k = min(range(len(rests)), key=lambda k: len(monomials(rests[k])))
            if cancels(rest, weight * total.args[k]) and len(monomials(rests[k])) <= len(
                monomials(rest)
            ):
                return rests[k] - weight * LogSigmoid(margin(total, k))
    return None


def term_of_sum(expr: Expr) -> Expr | None:
    """l - log(sum(exp(l))), with the first l read anywhere."""
    weights = expr.as_coefficients_dict()
    for total in sp.ordered(term for term in weights if isinstance(term, LogSum)):
        weight = weights[total]
        terms = {unindexed(-term / weight): -term / weight for term in expr.args}
        parts = [terms.get(unindexed(term)) for term in sp.Add.make_args(total.body)]
        if None not in parts:
            own = sp.Add(*parts)
            return expr + weight * (own - total - LogShare(own, total))
    return None


def by_label(expr: Expr) -> Expr | None:
    """In sigmoid(s) - (1 + y) / 2 the cancellation shows only once y is known."""
    if not expr.has(*_CURVES):
        return None
    outside = expr.xreplace(dict.fromkeys(expr.atoms(sp.Function), sp.Dummy()))
    for labels in own_labels(outside, (Labels, Iverson, Cases)):
        return Cases(labels, *(for_label(expr, labels, value) for value in (1, -1)))
    return None


def one_formula(labels: Expr, positive: Expr, negative: Expr) -> Expr | None:
    """Two branches that mirror each other are one formula in y * s."""
    curves = positive.atoms(*_CURVES)
    mirrored = positive.xreplace({curve: curve.func(labels * curve.args[0]) for curve in curves})
    for candidate in (mirrored, labels * mirrored):
        if curves and isinstance(labels, Labels) and for_label(candidate, labels, -1) == negative:
            return candidate
    return None
