"""Rules for means and maxima over a batch or any other axis."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

import sympy as sp
from sympy import Expr, S

from derive.core.indices import Range
from derive.verify.inequalities.polynomials import Multivariate
from derive.verify.inequalities.search import Goal, ProofSearch
from derive.verify.inequalities.smoothness import derivative, has_value
from derive.verify.inequalities.terms import NONNEGATIVE, Free, Jump, symbols_of, weight_of
from derive.verify.inequalities.translation import Member, Reduced, members_of
from derive.verify.inequalities.zeros import zeros


def _anyone(goal: Goal, members: Range, tag: object = None) -> Member:
    """A member of which the goal knows nothing."""
    return Member(members.axis.base, members.conditions, (goal, tag))


def _term(search: ProofSearch, goal: Goal, reduced: Reduced, member: Member) -> Expr:
    return goal.current(search.translator.term(reduced, member))


def _if_kept(
    search: ProofSearch, goal: Goal, reduced: Reduced, member: Member, then: Expr, otherwise: Expr
) -> Expr:
    """`then`, unless a maximum's condition leaves the member out."""
    holes = {sp.Dummy(): then, sp.Dummy(): otherwise}
    return goal.current(search.translator.if_kept(reduced, member, *holes)).xreplace(holes)


def _means(search: ProofSearch, goal: Goal) -> dict[Range, dict[Free, Reduced]]:
    """By what they run over. One in a branch that is not taken may have no value."""
    found: dict[Range, dict[Free, Reduced]] = defaultdict(dict)
    jumps = sp.Tuple(*goal.expr.atoms(Jump)).free_symbols
    for symbol, reduced in search.reductions(goal).items():
        if reduced.is_mean and symbol not in jumps:
            found[reduced.members][symbol] = reduced
    return found


def _balanced(
    search: ProofSearch,
    f: Expr,
    terms: Mapping[Free, Expr],
    weights: Mapping[Free, Expr],
    one: Member,
) -> Expr | None:
    """`f` plus multiples of each term's distance from its mean. The mean of that is the mean of
    `f`, whatever the weights, if they are the same for all members.
    """
    if any(one in members_of(w) or not has_value(search, w) for w in weights.values()):
        return None
    return f + sp.Add(*(weight * (terms[mean] - mean) for mean, weight in weights.items()))


def termwise(search: ProofSearch, goal: Goal) -> bool:
    """A goal that is linear in some means holds if it does for each member."""
    for members, means in _means(search, goal).items():
        f, one, opened = goal.expr, _anyone(goal, members), dict[Free, Expr]()
        for mean, reduced in means.items():
            weight = weight_of(f, mean)
            if weight is not None and weight.free_symbols.isdisjoint(opened):
                opened[mean] = _term(search, goal, reduced, one)
        if opened and search.shows(goal.but(f.xreplace(opened))):
            return True
    return False


def _isolated(search: ProofSearch, goal: Goal, means: Mapping[Free, Reduced]) -> Iterator[Expr]:
    """Formulas with the goal's sign in which one mean stands alone, and then the goal's own."""
    for mean in means:
        weight = weight_of(goal.expr, mean)
        if weight is not None and not weight.free_symbols.isdisjoint(means):
            if sign := search.sign(weight, strict=True):
                yield sign * (mean + goal.expr.xreplace({mean: S.Zero}) / weight)
    yield goal.expr


def jensen(search: ProofSearch, goal: Goal) -> bool:
    """Jensen's inequality, by its proof: each member lies above the tangent at the means."""
    for members, means in _means(search, goal).items():
        one = _anyone(goal, members)
        terms = {mean: _term(search, goal, reduced, one) for mean, reduced in means.items()}
        for f in _isolated(search, goal, means):
            each = _balanced(search, f, terms, {mean: derivative(f, mean) for mean in means}, one)
            if each is None:
                continue
            for option in (each, _levelled(search, goal.but(each), members, one)):
                if option is not None and not search.fails_at_a_sample(goal.but(option)):
                    if search.shows(goal.but(option)):
                        return True
    return False


def _levelled(search: ProofSearch, goal: Goal, members: Range, one: Member) -> Expr | None:
    """For means inside the terms: with no slope where each of their own terms equals them."""
    means = _means(search, goal).get(members, {})
    terms = {m: _term(search, goal, r, one) for m, r in means.items() if one not in m.members}
    terms = {m: t for m, t in terms.items() if terms.keys().isdisjoint(t.free_symbols)}
    point, movers = {}, {}
    for mean, term in terms.items():
        others = sp.Tuple(*(t for m, t in terms.items() if m != mean)).free_symbols
        for v in (v for v in symbols_of(term) if one in v.members and v not in others):
            if found := zeros(search, term - mean, v):
                point[v], movers[mean] = found[0], v
                break
    weights = {
        mean: search.form((-derivative(goal.expr, v) / derivative(terms[mean], v)).xreplace(point))
        for mean, v in movers.items()
    }
    tidy = {mean: form.expr for mean, form in weights.items()}
    return _balanced(search, goal.expr, terms, tidy, one) if tidy else None


def _monomials(
    polynomial: Multivariate, means: Collection[Free]
) -> Iterator[tuple[Expr, list[Free]]]:
    """Each term as the means that are its factors, and the rest."""
    for powers, weight in polynomial.poly.terms():
        counts = dict(zip(polynomial.generators, map(int, powers), strict=True))
        rest = polynomial.term(tuple(0 if t in means else k for t, k in counts.items()), weight)
        yield rest, [mean for mean in means for _ in range(counts.get(mean, 0))]


def pairs(search: ProofSearch, goal: Goal) -> bool:
    """A product of two means is a mean over pairs. It is enough that each pair, taken in both
    orders, has the sign; or that each member has, against the means.
    """
    if (polynomial := search.polynomial(goal)) is None:
        return False
    for members, means in _means(search, goal).items():
        monomials = list(_monomials(polynomial, means))
        if max(len(used) for _, used in monomials) != 2:
            continue
        two = [_anyone(goal, members, tag) for tag in (1, 2)]
        terms = {m: [_term(search, goal, r, one) for one in two] for m, r in means.items()}
        both = single = S.Zero
        for rest, used in monomials:
            first, second = [*(terms[mean] for mean in used), [1, 1], [1, 1]][:2]
            both += rest * (first[0] * second[1] + first[1] * second[0])
            single += rest * first[0] * sp.Mul(*used[1:])
        if search.shows(goal.but(both)) or search.shows(goal.but(single)):
            return True
    return False


def _present(goal: Goal, members: Range) -> list[Member]:
    """The members that the goal speaks of, in the order of its symbols."""
    symbols = (*symbols_of(goal.expr), *(old for old, _ in goal.history or ()))
    found = (m for s in symbols for m in sorted(s.members, key=lambda m: len(m.chosen_by)))
    return [member for member in dict.fromkeys(found) if member.belongs_to(members)]


def one_member(search: ProofSearch, goal: Goal) -> bool:
    """A maximum is at least any one term, and so is a sum of terms that are not negative."""
    for symbol, reduced in search.reductions(goal).items():
        for member in _present(goal, reduced.members):
            value = _term(search, goal, reduced, member)
            value += search.symbols((goal, symbol, member), NONNEGATIVE)
            unknown = search.symbols((goal, symbol, "left out"), symbol.ends, 0, symbol.members)
            value = _if_kept(search, goal, reduced, member, value, unknown)
            if symbol in value.free_symbols:
                continue
            if reduced.is_mean:
                anyone = _term(search, goal, reduced, _anyone(goal, reduced.members))
                if not search.shows(goal.but(anyone, ">=")):
                    break
                value /= goal.current(search.translator(reduced.members.size, {}))
            if search.shows(goal.put({symbol: value})):
                return True
    return False


def attained(search: ProofSearch, goal: Goal) -> bool:
    """A maximum is the term of some member that its condition keeps."""
    for symbol, reduced in search.reductions(goal).items():
        if not reduced.is_mean:
            member = _anyone(goal, reduced.members, symbol)
            if symbol in (value := _term(search, goal, reduced, member)).free_symbols:
                continue
            attaining = goal.put({symbol: value})
            if search.shows(attaining):
                return True
            kept = _if_kept(search, attaining, reduced, member, attaining.expr, S.One)
            if kept != attaining.expr and search.shows(attaining.but(kept)):
                return True
    return False


def signed_terms(search: ProofSearch, goal: Goal) -> bool:
    """A mean or a maximum has the sign that all its terms have."""
    for symbol, reduced in search.reductions(goal).items():
        if symbol.ends.low < 0 < symbol.ends.high:
            term = _term(search, goal, reduced, member := _anyone(goal, reduced.members))
            term = _if_kept(search, goal, reduced, member, term, S.Zero)
            if sign := search.sign(term, False, goal):
                ends = symbol.ends.beyond(S.Zero, sign, False)
                narrower = search.symbols((goal, symbol), ends, 0, symbol.members)
                return search.shows(goal.put({symbol: narrower}))
    return False
