"""Differences of logarithms, log-gammas and polygammas at arguments that share a large part."""

import itertools
from collections.abc import Iterator

import sympy as sp
from sympy import Expr

from derive.codegen.passes.stable.terms import cancels, linear, monomials, plain_calls, spread
from derive.functions import sigmoid
from derive.functions.beta import LogBeta
from derive.functions.elementary import Log1p, LogBetween
from derive.functions.record import rule_of

_MOST_CALLS = 10

Group = tuple[frozenset[Expr], Expr]  # some terms of a sum, and what replaces them


def gamma_differences(expr: Expr) -> Expr | None:
    """As many calls as possible are grouped, and in pairs where that is as good."""
    terms = [x for x in expr.args if isinstance(x.as_coeff_Mul()[1], sp.loggamma | sp.polygamma)]
    if not 1 < len(terms) <= _MOST_CALLS:
        return None
    terms = list(sp.ordered(terms))
    best = _best([*_pairs(terms), *_triples(terms)])
    return expr + sp.Add(*(new - sp.Add(*old) for old, new in best)) if best else None


def _best(groups: list[Group]) -> list[Group]:
    def merit(choice: list[Group]) -> tuple[int, int, int]:
        covered = sum(len(terms) for terms, _ in choice)
        return covered, len(choice), -sum(sp.count_ops(new) for _, new in choice)

    if not groups:
        return []
    first = groups[0][0]
    rivals, others = sp.sift(groups, lambda group: bool(group[0] & first), binary=True)
    choices = ([g, *_best([x for x in rivals + others if not x[0] & g[0]])] for g in rivals)
    return max(choices, key=merit)


def _pairs(terms: list[Expr]) -> Iterator[Group]:
    for pair in itertools.combinations(terms, 2):
        (down, low), (up, high) = sorted((x.as_coeff_Mul() for x in pair), key=_length)
        if up == -down and type(low) is type(high) and low.args[:-1] == high.args[:-1]:
            *others, start = low.args
            if cancels(high.args[-1], -start):
                ends = start, high.args[-1], spread(high.args[-1] - start)
                yield frozenset(pair), up * rule_of(low, "difference")(*others, *ends)


def _length(term: tuple[Expr, Expr]) -> tuple[int, Expr]:
    argument = spread(term[1].args[-1])
    return len(monomials(argument)), argument.as_coeff_Add()[0]


def _triples(terms: list[Expr]) -> Iterator[Group]:
    """The logarithm of a beta function or of a binomial coefficient."""
    calls = [x.as_coeff_Mul() for x in terms if isinstance(x.as_coeff_Mul()[1], sp.loggamma)]
    for (weight, first), (same, second) in itertools.combinations(calls, 2):
        for opposite, third in calls:
            if weight == same == -opposite:
                (a,), (b,), (c,) = first.args, second.args, third.args
                curves = (x for x in a.atoms(sigmoid) if b.has(sigmoid(-x.args[0])))
                extra = spread((c - a - b).xreplace({x: 1 - sigmoid(-x.args[0]) for x in curves}))
                if extra.is_number and not (a.is_number or b.is_number):
                    old = frozenset({weight * first, weight * second, -weight * third})
                    yield old, weight * LogBeta(a, b, b + extra, a + extra)


def _argument(call: Expr) -> Expr:
    return call.args[0] + int(isinstance(call, Log1p))


def log_differences(expr: Expr) -> Expr | None:
    """k log(k) - (n + k) log(k + m) and its like, whose terms grow with k though it does not."""
    found = [call for call in plain_calls(expr) if isinstance(call, sp.log | Log1p)]
    calls = list(sp.ordered(call for call in set(found) if call.free_symbols))
    for call in calls:
        if found.count(call) > 1:
            slopes = [linear(term, call)[0] for term in expr.args]
            if any(itertools.starmap(cancels, itertools.combinations(slopes, 2))):
                slope, rest = linear(expr, call)
                return spread(slope) * call + rest
    for below, above in itertools.permutations(calls, 2) if len(calls) <= _MOST_CALLS else ():
        low, high = _argument(below), _argument(above)
        width = spread(high - low)
        if not monomials(low) <= monomials(high) - monomials(width) or not cancels(high, -low):
            continue
        if width.is_number and width < 0:
            continue
        down, rest = linear(expr, below)
        up, rest = linear(rest, above)
        if down == 0 or up == 0 or sp.Tuple(down, up).has(below, above):
            continue
        both, between = spread(down + up), LogBetween(low, high, width)
        if both == 0:
            return rest + up * between
        if monomials(down) and monomials(down).isdisjoint(monomials(both)):
            return rest - down * between + both * above
        if monomials(up) and monomials(up).isdisjoint(monomials(both)):
            return rest + up * between + both * below
    return None
