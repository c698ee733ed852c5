"""Random variables, and the calls that average over them."""

from collections.abc import Callable
from typing import Any

import sympy as sp
from sympy import Expr, S
from sympy.logic.boolalg import Boolean

from derive.authoring.distribution import formula_of, law_of, shows, with_reads_inside
from derive.authoring.shapes import merged, plain, shape_of
from derive.core import chance
from derive.core.entries import Claim
from derive.core.errors import DerivationError
from derive.core.graph import Graph, free_axes
from derive.core.indices import Axis
from derive.core.nodes import At, Read
from derive.core.symbols import Array, Choice, ChoiceColumn, Column, Given, bounds
from derive.core.variable import Var
from derive.distributions import Categorical, Law, OverAnAxis, VectorLaw


def expectation(f: Any) -> Expr:
    """The expectation over every random variable in a formula."""
    return _statistic(chance.ExpectedValue, "expectation", f) or sp.sympify(f)


def variance(f: Any) -> Expr:
    """The variance over every random variable in a formula. Of an array, that of each entry."""
    return _statistic(chance.Covariance, "variance", f) or S.Zero


def covariance(f: Any, g: Any) -> Expr:
    """Entry by entry. `covariance(X, X[twin])` is a vector's covariance matrix."""
    return _statistic(chance.Covariance, "covariance", *([f] if f is g else [f, g])) or S.Zero


def probability(relation: Any) -> Expr:
    """The probability of a comparison, or of several that are joined by `&`, `|` and `~`."""
    if not isinstance(relation, Boolean) or isinstance(relation, Expr):
        advice = "; write Eq(a, b) for a == b" if isinstance(relation, bool) else ""
        raise DerivationError(f"probability takes a relation such as X > 0, not {relation}{advice}")
    indicator = sp.Piecewise((1, relation), (0, True))
    return _statistic(chance.Probability, "probability", indicator) or indicator


def entropy(p: Any) -> Expr:
    """The entropy of a law, in nats. That of a continuous law is its differential entropy."""
    law = law_of(p, "entropy")
    x = variate(law)
    return chance.Entropy.of([with_reads_inside(-law.log_density(x))], ((x, law),))


def kl(p: Any, q: Any) -> Expr:
    """The Kullback-Leibler divergence: the expectation under p of log p - log q."""
    first, second = law_of(p, "kl"), law_of(q, "kl")
    if _space(first) != _space(second):
        raise DerivationError(f"kl compares laws of the same kind of value, unlike {p} and {q}")
    (low, high), (start, end) = first.support, second.support
    for own, other, side in () if second.is_periodic else ((low, start, 1), (high, end, -1)):
        if not other.is_infinite and (own.is_infinite or not shows(side * (own - other), ">=")):
            raise DerivationError(
                f"kl is infinite unless the support of {p} lies in that of {q}, and it may not"
            )
    if second.is_periodic and not (first.is_periodic or shows(end - high, ">=")):
        raise DerivationError(f"kl compares the law of an angle with another, and not with {p}")
    x = variate(first, second)
    gap = with_reads_inside(first.log_density(x) - second.log_density(x))
    return chance.Divergence.of([gap, second], ((x, first),))


def declared(law: Law, make: Callable[[type[Var], sp.Set], Any], *others: Law) -> Any:
    """A variable with this law. `make` takes its class and its domain."""
    axes = _axes_of(law, *others)
    is_column = len(axes) == 1 and axes[0].of_samples and axes[0].base is axes[0]
    kinds = (Choice, ChoiceColumn) if isinstance(law, Categorical) else (Array, Column)
    var = make(kinds[is_column] if axes or kinds[0] is Choice else Given, _domain(law))
    var.law, var.axes, var.order = law, frozenset(axes), axes
    if is_column:
        var.range = axes[0].whole
    if isinstance(law, Categorical):
        var.among = law.axis.base
    return var


def refuse_inexact_support(claim: Claim, graph: Graph) -> None:
    """A claim about a random variable itself is for all of its domain, which may be too much."""
    for var in chance.random_in(At.of(sp.Tuple(claim.left, claim.right), claim.at), graph):
        is_tied = isinstance(var.law, OverAnAxis) and any(var.law.restrictions(var))
        ends = var.domain.inf, var.domain.sup
        if is_tied or (ends != var.law.support and not isinstance(var, Choice)):
            raise DerivationError(
                f"a claim about '{var}' itself cannot be tried, since its support is no fixed "
                "interval; take an expectation or a probability"
            )


def _statistic(kind: type[chance.Statistic], name: str, *typed: Any) -> Expr | None:
    """None if nothing in the formulas is random."""
    parts = [formula_of(part, name) for part in typed]
    if not (chain := chance.chain_of(sp.Tuple(*parts), Graph())):
        return None
    node = kind.of(parts, chain)
    shape = merged([shape_of(sp.sympify(part)) for part in typed], free_axes(node))
    return shape.given_to(node) if shape.axes[1:] else node


def variate(law: Law, *others: Law) -> Var:
    """A variable that has the law and no name."""

    def make(kind: type[Var], domain: sp.Set) -> Var:
        var = law.local(*others, kind=kind, **bounds(domain).facts)
        var.domain = domain
        return var

    return declared(law, make, *others)


def _space(law: Law) -> tuple[Any, ...]:
    return law.is_discrete, law.axis if isinstance(law, OverAnAxis) else None


def _axes_of(law: Law, *others: Law) -> tuple[Axis, ...]:
    """An independent entry for each index of the parameters, and then the law's own axis."""
    parameters = [plain(x) for each in (law, *others) for x in each.parameters]
    shape = merged(list(map(shape_of, parameters)), free_axes(sp.Tuple(*parameters)))
    own = law.indices if isinstance(law, OverAnAxis) else ()
    stack = tuple(axis for axis in shape.axes if axis not in own)
    return (*stack, own[0]) if isinstance(law, VectorLaw) else stack


def _domain(law: Law) -> sp.Set:
    """The support. An end that no domain can have gives way to what its sign shows."""
    low, high = law.support
    is_fixed = [
        all(type(var) is Given and var.law is None for var in end.atoms(Var)) and not end.has(Read)
        for end in (low, high)
    ]
    low = low if is_fixed[0] else S.Zero if low.is_nonnegative else -sp.oo
    high = high if is_fixed[1] else S.Zero if high.is_nonpositive else sp.oo
    if law.is_discrete:
        return sp.Interval(low, high)
    return sp.Interval.open(low, high)
