"""Takes a logarithm into its argument, so that nothing on the way leaves the range of floats."""

import sympy as sp
from sympy import Expr, S

from derive.calculus.rewriting import factored, for_label, own_labels
from derive.codegen.passes.stable.intervals import log_by_cases
from derive.codegen.passes.stable.terms import branches, by_branch, cancels, is_positive, spread
from derive.core import nodes
from derive.core.expressions import powers
from derive.core.graph import free_axes
from derive.core.indices import Size
from derive.core.symbols import Quantity
from derive.core.variable import Var
from derive.functions import phi, record_of
from derive.functions.elementary import Expm1, Held, Log1p, LogExpm1, LogSumExp
from derive.functions.logistic import LogSigmoid, LogSoftplus
from derive.functions.normal import LogPhiBetween
from derive.functions.record import RECORDS, rule_of

_MASKS = (nodes.Delta, nodes.Iverson, sp.Heaviside)
_NARROW = S(10) ** -30  # a width over which a density is constant, within the range of float32


def is_exponential(expr: Expr) -> bool:
    """Whether it can leave the range of floats while its logarithm, as taken here, stays modest."""
    if expr.is_Pow:
        return is_exponential(expr.base) or (not expr.exp.is_number and is_positive(expr.base))
    if expr.is_Mul:
        return any(map(is_exponential, expr.args))
    if expr.is_Add:
        return interval(expr) is not None or _is_mixture(expr)
    if isinstance(expr, nodes.Mean):
        return _is_component(expr.body) and is_exponential(expr.body)
    if isinstance(expr, nodes.Cases | sp.Piecewise):
        return all(map(_is_component, branches(expr))) and any(map(is_exponential, branches(expr)))
    record = record_of(expr)
    return record is not None and record.logarithm is not None


def can_overflow(expr: Expr) -> bool:
    """For an exponential formula: whether it has no bound."""
    if isinstance(expr, sp.exp):
        return not is_positive(-expr.args[0], True)
    if expr.is_Pow:
        return is_exponential(expr) and (not expr.exp.is_positive or can_overflow(expr.base))
    if isinstance(expr, sp.Add | sp.Mul | nodes.Mean):
        return any(map(can_overflow, expr.args))
    if isinstance(expr, nodes.Cases | sp.Piecewise):
        return any(map(can_overflow, branches(expr)))
    record = record_of(expr)
    return record is not None and record.logarithm is not None and record.grows


def _is_component(term: Expr) -> bool:
    """Whether a sum can be taken through this term's logarithm, even where a weight in it is 0."""
    if term.has(Held):
        return False
    return all(
        is_positive(base**power)
        or (is_positive(base, True) and (is_exponential(base) or _is_weight(base**power)))
        for base, power in powers(term)
    )


def _is_weight(factor: Expr) -> bool:
    if isinstance(factor, sp.Piecewise | nodes.Cases):
        return all(map(_is_component, branches(factor)))
    return factor == 0 or isinstance(factor, (Var, nodes.Read, sp.Add, *_MASKS))


def _is_mixture(total: Expr) -> bool:
    terms = total.args
    if not any(map(is_exponential, terms)) or not all(map(_is_component, terms)):
        return False
    has_floor = any(is_positive(term) and not is_exponential(term) for term in terms)
    if has_floor and not can_overflow(total):
        return any(isinstance(term.as_coeff_Mul()[1], sp.exp) for term in terms)
    return True


def interval(total: Expr) -> tuple[Expr, Expr, Expr, Expr] | None:
    """(weight, f(high), low, high), if this is weight * (f(high) - f(low)) for a rising curve."""
    if len(total.args) != 2:
        return None
    (down, below), (up, above) = sorted((t.as_coeff_Mul() for t in total.args), key=lambda t: t[0])
    record = record_of(above)
    if record is None or record.log_difference is None or type(below) is not type(above):
        return None
    if up != -down or above.args[:-1] != below.args[:-1]:
        return None
    if all(_is_quantile(call.args[-1], record.inverse) for call in (below, above)):
        return None  # this is a difference of two probabilities, which are floats already
    return up, above, below.args[-1], above.args[-1]


def _is_quantile(end: Expr, inverse: object) -> bool:
    core = end.as_coeff_Mul()[1]
    if isinstance(core, Quantity):
        return _is_quantile(core.definition, inverse)
    return type(core) is inverse


def size_and_sign(expr: Expr) -> tuple[Expr, Expr]:
    """(l, rest) with expr = exp(l) * rest, where l takes all that is exponential."""
    if expr.is_Mul:
        logs, rests = zip(*map(size_and_sign, expr.args), strict=True)
        return sp.Add(*logs), sp.Mul(*rests)
    if not is_exponential(expr):
        return S.Zero, expr
    if expr.is_Pow:
        if not is_exponential(expr.base):
            return expr.exp * sp.log(expr.base), S.One
        size, rest = size_and_sign(expr.base)
        if expr.exp.is_number:
            return expr.exp * size, rest**expr.exp
        return expr.exp * (size + sp.log(rest)), S.One
    if expr.is_Add and (found := interval(expr)):
        weight, call, low, high = found
        width = factored(spread(high - low) if cancels(high, -low) else high - low)
        size = rule_of(call, "log_difference")(*call.args[:-1], low, high, width)
        if isinstance(size, LogPhiBetween) and _may_underflow(width):
            narrow = sp.log(phi(low)) + sp.log(width), sp.Lt(width, _NARROW, evaluate=False)
            size = sp.Piecewise(narrow, (size, True))
        return size, weight * _sign(width)
    if expr.is_Add:
        return _of_sum(expr), S.One
    if isinstance(expr, nodes.Mean):
        return _of_mean(expr), S.One
    if isinstance(expr, nodes.Cases | sp.Piecewise):
        return _of_component(expr), S.One
    if (zero := RECORDS[type(expr)].zero) and not is_positive(expr.args[-1]):
        if (apart := zero(*expr.args)) is not None:
            return apart
    size, sign = rule_of(expr, "logarithm")(*expr.args), RECORDS[type(expr)].sign
    return size, sign(*expr.args) if sign and not is_positive(expr.args[-1]) else S.One


def _may_underflow(width: Expr) -> bool:
    return is_positive(width) and (is_exponential(width) or isinstance(-width, LogSigmoid))


def _sign(expr: Expr) -> Expr:
    return S.One if is_positive(expr) else sp.sign(expr)


def _of_component(term: Expr) -> Expr:
    """The logarithm of a term of a sum, which is -oo where a mask leaves it out."""
    if term == 0:
        return -sp.oo
    if term.is_Mul:
        return sp.Add(*map(_of_component, term.args))
    if isinstance(term, nodes.Cases | sp.Piecewise):
        return by_branch(term, _of_component)
    marks = term.atoms(*_MASKS)
    if marks and term.xreplace(dict.fromkeys(marks, S.Zero)).is_number:
        is_binary = isinstance(term, _MASKS[:2]) or isinstance(1 - term, _MASKS[:2])
        test = sp.Gt(term, 0, evaluate=False)
        return sp.Piecewise((0 if is_binary else sp.log(term), test), (-sp.oo, True))
    return _of_product(term)


def _of_product(product: Expr) -> Expr:
    """A sum is its size times a mean, so sizes are kept apart, where they cancel."""
    size, rest = size_and_sign(product)
    for base, power in powers(rest):
        if isinstance(base, Size):
            size, rest = size + power * sp.log(base), rest / base**power
    return size + sp.log(rest)


def _of_sum(total: Expr) -> Expr:
    for labels in own_labels(total):
        cases = (_of_component(for_label(total, labels, value)) for value in (1, -1))
        return nodes.Cases(labels, *cases)
    varying, fixed = sp.sift(total.args, is_exponential, binary=True)
    logs = [_of_component(term) for term in varying]
    if fixed and is_positive(floor := sp.Add(*fixed)):
        return sp.log(floor) - LogSigmoid(sp.log(floor) - LogSumExp.of(logs))
    logs += map(_of_component, fixed)
    shared = sp.Add(*set.intersection(*({*sp.Add.make_args(x)} for x in logs)))
    return shared + LogSumExp.of([x - shared for x in logs])


def _of_mean(mean: nodes.Mean) -> Expr:
    terms = sp.Add.make_args(_of_component(mean.body))
    inside, outside = sp.sift(terms, lambda x: mean.range.axis in free_axes(x), binary=True)
    total = nodes.LogSum(sp.Add(*inside), mean.args[1]) - sp.log(mean.size) if inside else S.Zero
    return sp.Add(*outside) + total


def logarithm(x: Expr) -> Expr | None:
    """A better form of log(x)."""
    if isinstance(x, nodes.Cases):
        return by_branch(x, sp.log)
    if (cases := log_by_cases(x)) is not None:
        return cases
    weight, core = x.as_coeff_Mul()
    for base, power in powers(x):
        if isinstance(base, LogSigmoid) and power.is_Integer:
            return power * LogSoftplus(-base.args[0]) + sp.log(x / (-base) ** power)
    if isinstance(core, Expm1):
        return LogExpm1(core.args[0]) + sp.log(weight * _sign(core.args[0]))
    if is_exponential(x):
        return _of_product(x)
    if x.is_Pow and (is_positive(x.base) or x.exp == -1):
        return x.exp * sp.log(x.base)
    for base, power in powers(x):
        if not power.is_number and is_positive(base, True):
            return power * sp.log(base) + sp.log(x / base**power)
    if x.is_Add and x.as_coeff_Add()[0] == 1:
        return _of_clamped_complement(1 - x) or Log1p(x - 1)
    return _shifted(x)


def _of_clamped_complement(clamped: Expr) -> Expr | None:
    """log(1 - max(a, b)) as the least of two logarithms, since a curve in a may round to 1."""
    if not isinstance(clamped, sp.Max):
        return None
    calls = (record_of(call) for call in clamped.atoms(sp.Function))
    if not any(record and record.complement for record in calls):
        return None
    return sp.Min(*(sp.log(1 - part) for part in clamped.args), evaluate=False)


def _shifted(x: Expr) -> Expr | None:
    """With weights of either sign, the largest exponential is taken out of a sum as a constant."""
    if x.has(Held):
        return None
    sums = [f for f in sp.Mul.make_args(x) if isinstance(f, sp.Add | nodes.Mean)]
    for total in sums:
        terms = sp.Add.make_args(total.body if isinstance(total, nodes.Mean) else total)
        if not all(map(is_exponential, terms)):
            continue
        parts = [size_and_sign(term) for term in terms]
        peak = sp.Max(*(size for size, _ in parts), evaluate=False) if parts[1:] else parts[0][0]
        peak = Held(nodes.Largest(peak, total.args[1]) if isinstance(total, nodes.Mean) else peak)
        body = sp.Add(*(rest * sp.exp(size - peak) for size, rest in parts))
        scaled = nodes.Mean(body, total.args[1]) if isinstance(total, nodes.Mean) else body
        return peak + sp.log(x / total * scaled)
    return None
