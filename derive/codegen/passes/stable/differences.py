"""Differences of log-gammas and of polygammas at arguments that share a large part."""

import itertools
from collections.abc import Iterator

import sympy as sp
from sympy import Expr

from derive.codegen.passes.stable.terms import cancels, monomials, spread
from derive.functions import sigmoid
from derive.functions.beta import LogBeta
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
