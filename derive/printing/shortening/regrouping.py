"""Other arrangements of one formula: factored, multiplied out, or with its sums merged."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import sympy as sp
from sympy import Expr, S

from derive.calculus.indexing import moved
from derive.calculus.polynomials import Masks
from derive.calculus.rewriting import for_label, rebuild
from derive.core import nodes
from derive.core.expressions import as_power, leaves
from derive.core.graph import Graph, free_axes
from derive.core.indices import Size
from derive.core.symbols import Labels
from derive.printing.shortening.length import Length

_MOST_TERMS = 40

Powers = dict[Expr, Expr]


def substituted(expr: Expr, forms: dict[Expr, Expr], graph: Graph) -> Expr:
    """With these names written out, also where they are read at other indices."""
    reads = [read for read in expr.atoms(nodes.Read) if read.args[0] in forms]
    return expr.xreplace(forms | {r: moved(forms[r.args[0]], r.moves, graph) for r in reads})


def with_one_distinction(expr: Expr) -> Expr:
    """Several distinctions by one column of labels, as one around the whole."""
    found = [leaf.args[0] for leaf in leaves(expr) if isinstance(leaf, nodes.Cases)]
    if len(found) < 2 or len(set(found)) > 1 or not isinstance(found[0], Labels):
        return expr
    return nodes.Cases(found[0], *(for_label(expr, found[0], value) for value in (1, -1)))


def with_totals(expr: Expr) -> Expr:
    """Each mean as a sum over its size, with constant factors in front."""
    expr = rebuild(expr, with_totals)
    if isinstance(expr, nodes.Mean):
        return total(expr.body, expr.args[1]) / expr.size
    return total(*expr.args) if isinstance(expr, nodes.Total) else expr


def total(body: Expr, marker: Size) -> Expr:
    axis = marker.range.axis
    inside, outside = sp.sift(sp.Mul.make_args(body), lambda f: axis in free_axes(f), binary=True)
    return sp.Mul(*outside, nodes.Total(sp.Mul(*inside), marker) if inside else marker.range.size)


def with_powers_apart(expr: Expr) -> Expr:
    """x**(a - 1) as x**a / x, so that both parts can be shared."""
    expr = rebuild(expr, with_powers_apart)
    if expr.is_Pow and expr.exp.is_Add and (whole := expr.exp.as_coeff_Add()[0]).is_Integer:
        return expr.base ** (expr.exp - whole) * expr.base**whole
    return expr


def with_powers_joined(expr: Expr) -> Expr:
    expr = rebuild(expr, with_powers_joined)
    if not expr.is_Mul:
        return expr
    powers: Powers = {}
    for base, power in map(as_power, expr.args):
        powers[base] = powers.get(base, S.Zero) + power
    is_joined = len(powers) < len(expr.args)
    return sp.Mul(*(base**power for base, power in powers.items())) if is_joined else expr


def _powers(term: Expr) -> tuple[Expr, Powers]:
    weight, rest = term.as_coeff_Mul()
    powers: Powers = {}
    for factor in sp.Mul.make_args(rest) if rest != 1 else ():
        base, power = factor.args if factor.is_Pow and factor.exp.is_Rational else (factor, S.One)
        powers[base] = power
    return weight, powers


def common_factors(terms: list[Expr]) -> Iterator[Expr]:
    """What the terms share: first without the denominators that only some have, then with."""
    weights, powers = zip(*(_powers(term) for term in terms if term != 0), strict=True)
    if len({abs(weight) for weight in weights}) == 1:
        content = abs(weights[0])
    elif any(weight.q % 5 == 0 for weight in weights):  # decimals read best as they are
        content = S.One
    else:
        content = sp.Rational(math.gcd(*(w.p for w in weights)), math.gcd(*(w.q for w in weights)))
    content *= -1 if all(weight < 0 for weight in weights) else 1
    bases = dict.fromkeys(base for part in powers for base in part)
    ranges = {base: [part.get(base, S.Zero) for part in powers] for base in bases}
    shared = {b: min(all_, key=abs) for b, all_ in ranges.items() if min(all_) * max(all_) > 0}
    lowest = {base: min(all_) for base, all_ in ranges.items()}
    deepest = {base: lowest[base] for base in shared}
    choices = (sp.Mul(content, *(b**p for b, p in c.items())) for c in (shared, deepest, lowest))
    yield from (factor for factor in dict.fromkeys(choices) if factor != 1)


def divided(terms: list[Expr], factor: Expr) -> Expr:
    return sp.Add(*(term / factor for term in terms))


def grouped(expr: Expr, length: Length) -> Expr:
    """A sum with shared factors taken out of it, or out of some of its terms."""
    if not expr.is_Add:
        return expr
    terms = list(expr.args)
    forms = [_partly_grouped(terms, length)]
    for factor in common_factors(terms):
        forms.append(factor * _partly_grouped(sp.Add.make_args(divided(terms, factor)), length))
    return min(forms, key=length)


def all_grouped(expr: Expr, length: Length) -> Expr:
    """The same for every sum that is not inside a call."""
    if not (expr.is_Add or expr.is_Mul):
        return expr
    return grouped(rebuild(expr, lambda arg: all_grouped(arg, length)), length)


def _partly_grouped(terms: list[Expr], length: Length) -> Expr:
    holders: dict[tuple[Expr, bool], list[Expr]] = {}
    for term in terms:
        for base, power in _powers(term)[1].items():
            holders.setdefault((base, bool(power > 0)), []).append(term)
    choices = [(key, some) for key, some in holders.items() if 1 < len(some) < len(terms)]
    if not choices:
        return sp.Add(*terms)
    _, some = max(choices, key=lambda choice: (len(choice[1]) - 1) * length(choice[0][0]))
    factor = next(common_factors(some))
    inner = _partly_grouped(sp.Add.make_args(divided(some, factor)), length)
    others = _partly_grouped([term for term in terms if term not in some], length)
    return min(sp.Add(*terms), factor * inner + others, key=length)


def multiplied_out(expr: Expr) -> Expr | None:
    """With no product of sums left outside denominators and calls; None if that is too long."""
    terms = _terms(expr)
    return None if terms is None else sp.Add(*terms)


def _terms(expr: Expr) -> tuple[Expr, ...] | None:
    if expr.is_Pow and expr.base.is_Add and expr.exp in (2, 3):
        parts = [expr.base] * int(expr.exp)
    elif expr.is_Add or expr.is_Mul:
        parts = list(expr.args)
    else:
        return (expr,)
    terms: tuple[Expr, ...] = () if expr.is_Add else (S.One,)
    for part in map(_terms, parts):
        if part is None or (not expr.is_Add and len(terms) * len(part) > 2 * _MOST_TERMS):
            return None
        more = (*terms, *part) if expr.is_Add else (a * b for a in terms for b in part)
        terms = sp.Add.make_args(sp.Add(*more))
    return terms if len(terms) <= _MOST_TERMS else None


def as_polynomials(expr: Expr) -> Expr:
    """Over one denominator, and factored, with all that is not arithmetic left whole."""
    masked = (masks := Masks()).put_on(expr)
    if len(masks.symbols) > 6 or any(abs(p.exp) > 4 for p in masked.atoms(sp.Pow)):
        return expr
    return masks.take_off(sp.factor(masked))


def unstacked(product: Expr) -> Expr:
    """With no fraction left inside a denominator: x / (1 + a / b) as b x / (b + a)."""
    factors = []
    for factor in sp.Mul.make_args(product):
        base, power = factor.as_base_exp()
        if base.is_Add and power.is_Integer and power < 0:
            *_, common = S.One, *common_factors(list(base.args))
            factor = common**power * divided(list(base.args), common) ** power
        factors.append(factor)
    return sp.Mul(*factors)


def absorbed(product: Expr) -> Iterator[Expr]:
    """x (a + b / x) as a x + b, for each such factor x."""
    for factor, total in itertools.permutations(product.args, 2):
        if total.is_Add and any(1 / factor in sp.Mul.make_args(term) for term in total.args):
            yield product / (factor * total) * divided(list(total.args), 1 / factor)


def over_one_bar(product: Expr) -> Iterator[Expr]:
    """x (a + b / c) as x (a c + b) / c, for each such factor."""
    for total in (factor for factor in product.args if factor.is_Add):
        *_, common = S.One, *common_factors(list(total.args))
        yield product / total * common * divided(list(total.args), common)


def plainer_test(test: Any, length: Length) -> Any:
    """A comparison without what its two sides share."""
    if not test.is_Relational or (gap := multiplied_out(test.lhs - test.rhs)) is None or gap == 0:
        return test
    factors = sp.Mul.make_args(grouped(gap, length))
    gap = sp.Mul(*(factor for factor in factors if not factor.is_positive))
    is_shorter = length(gap) + 1 < length(test.lhs) + length(test.rhs)
    return test.func(gap, 0, evaluate=False) if is_shorter and gap.free_symbols else test


def under_one_sum(expr: Expr) -> Iterator[tuple[Expr, Size, Expr]]:
    """(body, range, rest): the terms that sum over one range, with their factors moved inside."""
    bodies: dict[Size, dict[Expr, Expr]] = {}
    for term in sp.Add.make_args(expr):
        for factor in sp.Mul.make_args(term):
            if isinstance(factor, nodes.Total) and factor.range.axis not in free_axes(
                term / factor
            ):
                bodies.setdefault(factor.args[1], {}).setdefault(term, term / factor * factor.body)
    for marker, found in bodies.items():
        yield sp.Add(*found.values()), marker, expr - sp.Add(*found)
