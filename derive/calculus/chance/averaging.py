"""Works out a statistic, by averaging over one variable after another, each given the earlier."""

from functools import partial

import sympy as sp
from sympy import Expr

from derive.calculus.chance import slopes  # noqa: F401  (it enters its rules)
from derive.calculus.chance.entries import OverEntries
from derive.calculus.chance.normals import NormalSums, jointly_normal, new_standard_normal
from derive.calculus.chance.single import TooManyDimensions
from derive.calculus.chance.terms import standardised, tidied
from derive.calculus.rewriting import rebuild, unfold
from derive.calculus.work import StepRule, Work
from derive.core.chance import (
    Chain,
    Covariance,
    Divergence,
    Entropy,
    Expectation,
    ExpectedValue,
    Statistic,
)
from derive.core.graph import Graph
from derive.core.symbols import Auxiliary
from derive.distributions import Law, Normal, OverAnAxis

# A form that an expectation passes through, and why: in words, with a {} for each further part.
Stage = tuple[Expr, str, *tuple[Expr, ...]]


def worked_out(typed: Statistic, node: Statistic, graph: Graph, work: Work, since: int) -> Expr:
    """`node` is the typed one with its parts worked out, by the steps from `since` on."""
    averager = Averager(node.chain, graph, work)
    if isinstance(node, Covariance):
        value = averager.covariance(node.parts[0], node.parts[-1])
    else:
        value = averager.expectation(node.parts[0])
    left = value.as_independent(Expectation, as_Add=False)[1]
    if type(node) is ExpectedValue and isinstance(left, Expectation) and left.variable.entry:
        return value  # it is as it was typed, so there is no step to tell
    stages = averager.stages
    if isinstance(node, Entropy | Divergence):
        stages.insert(0, (node.as_an_expectation(), "by definition"))
    declared = {law: own for (_, law), (_, own) in zip(averager.chain, typed.chain, strict=True)}
    told = (
        (_with_laws(form.xreplace(averager.named), declared), *reason) for form, *reason in stages
    )
    return work.record(StepRule.AVERAGE, typed, value, *told, since=since)


def _with_laws(form: Expr, declared: dict[Law, Law]) -> Expr:
    if not isinstance(form, Statistic):
        return form
    return form.of(form.parts, tuple((var, declared.get(law, law)) for var, law in form.chain))


class Averager:
    """The formulas and laws that it is given are worked out already."""

    def __init__(self, chain: Chain, graph: Graph, work: Work) -> None:
        self._graph, self._work = graph, work
        self._variables = {var for var, _ in chain}
        self.chain = tuple((var, self._unfolded(law)) for var, law in chain)
        self._exists: set[tuple[Expr, Chain]] = set()
        self.named: dict[Auxiliary, Expr] = {}
        self.stages: list[Stage] = []

    def expectation(self, f: Expr) -> Expr:
        return self._finished(self._mean(self._unfolded(f), self.chain, self.stages))

    def covariance(self, f: Expr, g: Expr) -> Expr:
        f, g = self._unfolded(f), self._unfolded(g)
        return self._finished(self._covariance(f, g, self.chain, self.stages))

    def _unfolded(self, expr: Expr) -> Expr:
        return unfold(expr, self._graph, self._variables)

    def _finished(self, expr: Expr) -> Expr:
        """Only inside another expectation does one keep the name that it was given."""
        if isinstance(expr, Expectation):
            return expr
        return self.named[expr] if expr in self.named else rebuild(expr, self._finished)

    def _covariance(self, f: Expr, g: Expr, chain: Chain, told: list[Stage] | None = None) -> Expr:
        centred = {part: part - self._mean(part, chain) for part in (f, g)}
        product = centred[f] * centred[g]
        if told is not None and product.has(*self._variables):
            told.append((ExpectedValue.of([product], chain), "about the mean"))
        return self._mean(product, chain, told)

    def _mean(self, expr: Expr, chain: Chain, told: list[Stage] | None = None) -> Expr:
        if not (chain := _needed(expr, chain)):
            return expr
        variables = [var for var, _ in chain]
        for node in sp.ordered(expr.atoms(Expectation)):
            if not node.has(*variables):
                self.named[name := self._graph.auxiliary(node, "mean")] = node
                expr = expr.xreplace({node: name})
        if (value := self._by_normal_sums(expr, chain, told)) is not None:
            return value
        *preferred, last = (k for k in reversed(range(len(chain))) if _is_leaf(k, chain))
        for k in preferred:  # one order may have a closed form where another has none
            done, said = len(self._work.obligations), len(told or ())
            try:
                return self._starting_with(k, expr, chain, told)
            except TooManyDimensions:
                del self._work.obligations[done:], (told or [])[said:]
                self._exists.clear()
        return self._starting_with(last, expr, chain, told)

    def _starting_with(self, k: int, expr: Expr, chain: Chain, told: list[Stage] | None) -> Expr:
        (var, law), rest = chain[k], chain[:k] + chain[k + 1 :]
        later = {other for other, _ in rest}
        shares = list(OverEntries(var, law, self._graph, self._work, later).of(expr))
        value = tidied(sp.Add(*(share.value for share in shares)))
        if told is not None and (left := _needed(value, rest)):
            told.append((ExpectedValue.of([value], left), "averaging over {}", var))
        elif told is not None and all(share.shown is not None for share in shares):
            shown = sp.Add(*(share.shown for share in shares))
            told.append((shown, *_why(var, law, expr, shown)))
        for bound in (bound for share in shares for bound in share.bounds):
            self._require_mean(bound, rest)
        return self._mean(value, rest, told)

    def _require_mean(self, bound: Expr, chain: Chain) -> None:
        """Terms that cancel must each have an expectation: X Y has none if X has none."""
        if chain := _needed(bound, chain):
            varying = bound.as_independent(*(var for var, _ in chain), as_Add=False)[1]
            if (varying, chain) not in self._exists:
                self._exists.add((varying, chain))
                self._mean(varying, chain)

    def _by_normal_sums(self, expr: Expr, chain: Chain, told: list[Stage] | None) -> Expr | None:
        if not (normal := jointly_normal(chain)):
            return None
        mean, covariance = (partial(f, chain=normal) for f in (self._mean, self._covariance))
        sums = NormalSums(normal, mean, covariance, self._graph, self._work)
        z = new_standard_normal(expr, *(law for _, law in chain))
        if (body := sums.rewritten(expr, z)) == expr:
            return None
        chain = (*chain, (z, Normal(0, 1)))
        if told is not None and (left := _needed(body, chain)):
            shown = ExpectedValue.of([body.xreplace(sums.deviations)], left)
            told.append((shown, "a sum of normal variables is normal"))
        for bound in sums.bounds:
            self._require_mean(bound, chain)
        value = self._starting_with(len(chain) - 1, body, chain, None) if body.has(z) else None
        value = self._mean(body, chain) if value is None else value
        if any(root.has(*self._variables) for root in sums.deviations.values()):
            raise TooManyDimensions(*(var for var, _ in chain[:-1]))
        return value.xreplace(sums.deviations)


def _why(var: Expr, law: Law, expr: Expr, shown: Expr) -> tuple[str, *tuple[Expr, ...]]:
    """How the expectations that a law knows come in."""
    if isinstance(law, OverAnAxis):
        return ("by linearity",)
    z, value, _ = standardised(law, expr)
    is_plain = value == z or not shown.has(z)
    return ("by linearity",) if is_plain else ("by linearity, with {} as {}", var, value)


def _needed(expr: Expr, chain: Chain) -> Chain:
    """The variables that are in a formula, or in the law of one that is needed."""
    found: list[tuple[Expr, Expr]] = []
    for var, law in reversed(chain):
        if expr.has(var) or any(other.has(var) for _, other in found):
            found.append((var, law))
    return tuple(reversed(found))


def _is_leaf(k: int, chain: Chain) -> bool:
    return not any(law.has(chain[k][0]) for _, law in chain[k + 1 :])
