"""A function of a sum of jointly normal variables is a function of one normal variable."""

from collections.abc import Callable, Iterator

import sympy as sp
from sympy import Expr, S

from derive.calculus.chance.linearity import degree_in, entries_in
from derive.calculus.chance.terms import standardised, tidied
from derive.calculus.work import Work
from derive.core import nodes
from derive.core.chance import Chain
from derive.core.expressions import KINKED
from derive.core.graph import Graph
from derive.core.variable import Var
from derive.distributions import Normal
from derive.functions.record import POSITIVE


def jointly_normal(chain: Chain) -> Chain:
    """Those that are so given the others, none of which depends on them."""
    normal = {var for var, law in chain if law.is_normal}
    for _ in chain:
        for var, law in chain:
            mean, *spread = law.args
            others = spread + [mean] * (var not in normal or degree_in(mean, normal) > 1)
            normal -= sp.Tuple(*others).atoms(Var)
    return tuple((var, law) for var, law in chain if var in normal)


class NormalSums:
    """`mean` and `covariance` average over the variables of `normal` alone."""

    def __init__(
        self,
        normal: Chain,
        mean: Callable[[Expr], Expr],
        covariance: Callable[[Expr, Expr], Expr],
        graph: Graph,
        work: Work,
    ) -> None:
        self._laws, self._mean, self._covariance = dict(normal), mean, covariance
        self._graph, self._work = graph, work
        self.bounds: list[Expr] = []  # each must have an expectation, though it may have cancelled
        self.deviations: dict[Expr, Expr] = {}  # by the positive symbol that stands for each

    def rewritten(self, expr: Expr, z: Var) -> Expr:
        """A formula with the same expectation, in which z is a new standard normal variable."""
        if degree_in(expr, self._laws) < sp.oo:
            return expr
        if expr.is_Add:
            return sp.Add(*(self.rewritten(term, z) for term in expr.args))
        if type(expr) in (nodes.Mean, nodes.Cases):
            return expr.through(lambda part: self.rewritten(part, z))
        weight, rest = expr.as_independent(*self._laws, as_Add=False)
        if weight != 1:
            return weight * self.rewritten(rest, z)
        if isinstance(expr, sp.Max | sp.Min) and len(expr.args) == 2:
            first, second = expr.args
            if first.has(*self._laws) and second.has(*self._laws):
                return self.rewritten(second, z) + self.rewritten(expr.func(first - second, 0), z)
        return self._of_product(expr, z)

    def _of_product(self, product: Expr, z: Var) -> Expr:
        """Beside the function of the sum there may be one more sum, as a factor."""
        factors = sp.Mul.make_args(product)
        linear = [factor for factor in factors if degree_in(factor, self._laws) == 1][:1]
        function = (product / sp.Mul(*linear)).replace(self._is_comparison, _against_zero)
        sums: list[Expr] = list(dict.fromkeys(self._sums(function)))
        if None in sums or all(map(self._is_one_entry, sums)):
            return product
        own = [total.as_independent(*self._laws, as_Add=True) for total in sums]
        ratios = [tidied(varying / own[0][1]) for _, varying in own]
        if any(ratio.has(*self._laws) for ratio in ratios):
            return product
        total = own[0][1]
        spread = self._deviation(
            self._covariance(total, total), function.has(*KINKED) or bool(linear)
        )
        value = self._mean(total) + spread * z
        values = (offset + ratio * value for (offset, _), ratio in zip(own, ratios, strict=True))
        function = function.xreplace(dict(zip(sums, values, strict=True)))
        for other in linear:  # its expectation, given the sum
            self.bounds.append(function)
            function *= self._mean(other) + self._covariance(other, total) * z / spread
        return function

    def _deviation(self, variance: Expr, must_be_positive: bool) -> Expr:
        if variance.is_positive or variance == 0 or not must_be_positive:
            return sp.sqrt(variance)
        lemma = "a sum of normal variables has a variance above 0"
        self._work.require(lemma, variance, S.Zero, ">", otherwise=lemma)
        mark = Var("deviation", positive=True)
        mark.axes, mark.domain = self._graph.axes(variance), POSITIVE
        self.deviations[mark] = sp.sqrt(variance)
        return mark

    def _is_comparison(self, part: Expr) -> bool:
        return bool(part.is_Relational and part.has(*self._laws))

    def _sums(self, expr: Expr) -> Iterator[Expr | None]:
        """Its largest parts that are linear in the variables. None for one under a reduction."""
        if (degree := degree_in(expr, self._laws)) == 1:
            yield expr
        elif degree and isinstance(expr, nodes.Node):
            yield None
        elif degree:
            yield from (total for arg in expr.args for total in self._sums(arg))

    def _is_one_entry(self, total: Expr) -> bool:
        """Whether it reads one entry, whose law has none of the others."""
        entries = [(x, var) for var in self._laws for x in entries_in(total, var, self._graph)]
        (entry, var), *others = entries
        return not others and entry is not None and not self._laws[var].has(*self._laws)


def _against_zero(test: Expr) -> Expr:
    return test.func(test.lhs - test.rhs, 0, evaluate=False)


def new_standard_normal(*beside: Expr) -> Var:
    z = standardised(Normal(0, 1), *beside)[0]
    fresh = type(z)(z.name)
    fresh.is_local = True
    return fresh
