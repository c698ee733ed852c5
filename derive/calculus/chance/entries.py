"""The expectation over one random variable, which may be an array.

Entries at different positions of a stack are independent. Two indices may or may not coincide, so
a product's expectation is a sum over the partitions of its factors: each block has the deltas that
tie its positions together, times its joint cumulant.
"""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence

import sympy as sp
from sympy import Expr, S

from derive.calculus.chance.linearity import Monomial, Spreader, entries_in, partitions
from derive.calculus.chance.single import Contribution, Single, TooManyDimensions
from derive.calculus.chance.terms import tidied
from derive.calculus.indexing import moved, positions_of, rebound, unused
from derive.calculus.polynomials import terms_in
from derive.calculus.rewriting import mean_of
from derive.calculus.work import Work
from derive.core import nodes
from derive.core.graph import Graph
from derive.core.variable import Var
from derive.distributions import Law, OverAnAxis, VectorLaw
from derive.distributions.vectors import Reader

_MOST_ENTRIES = 6  # in one product

Functions = Sequence[tuple[Expr, Expr]]  # entries, each with a function of it


class OverEntries:
    """The variables in `later` are averaged over after this one."""

    def __init__(self, var: Var, law: Law, graph: Graph, work: Work, later: set[Var]) -> None:
        self._var, self._law, self._graph, self._work, self._later = var, law, graph, work, later
        self._is_vector = isinstance(law, VectorLaw)
        self._stack = var.dimensions[:-1] if self._is_vector else var.dimensions

    def of(self, expr: Expr) -> Iterator[Contribution]:
        spreader = Spreader(self._var, self._graph)
        for monomial in spreader.monomials(expr, self._graph.axes(expr)):
            for share in self._of_product(monomial, expr):
                is_told = share.shown is not None and not self._is_vector
                shown = monomial.wrapped(share.shown) if is_told else None
                yield Contribution(monomial.wrapped(share.value), share.bounds, shown)

    def _of_product(self, monomial: Monomial, whole: Expr) -> Iterator[Contribution]:
        by_entry: dict[Expr | None, Expr] = {}
        weight = S.One
        for factor in monomial.factors:
            if not (entries := entries_in(factor, self._var, self._graph)):
                weight *= factor
            else:
                entry = entries.pop() if len(entries) == 1 else None
                by_entry[entry] = by_entry.get(entry, S.One) * factor
        functions = [(entry, f) for entry, f in by_entry.items() if entry is not None]
        if not by_entry:
            yield Contribution(weight, (weight,), weight)
        elif None in by_entry and not functions:
            value = weight * self._of_exponential(by_entry[None], whole)
            yield Contribution(value, (value,))
        elif None in by_entry or len(functions) > _MOST_ENTRIES:
            raise TooManyDimensions(self._var)
        else:
            for value, bounds, shown in self._by_cumulants(functions):
                yield Contribution(
                    weight * value, tuple(weight * b for b in bounds), shown and weight * shown
                )

    def _by_cumulants(self, functions: Functions) -> Iterator[Contribution]:
        places = [self._place(entry) for entry, _ in functions]
        if len(set(places)) == 1:
            yield from self._at_one_place(functions)
            return

        @functools.cache
        def moment(block: tuple[int, ...]) -> list[Contribution]:
            return self._at_one_place([functions[k] for k in block])

        def cumulant(block: tuple[int, ...]) -> Expr:
            return tidied(
                sum(
                    (-1) ** (len(parts) - 1)
                    * math.factorial(len(parts) - 1)
                    * math.prod(sum(share.value for share in moment(part)) for part in parts)
                    for parts in partitions(block)
                )
                + S.Zero
            )

        for blocks in partitions(tuple(range(len(functions)))):
            pairs = (zip(places[b[0]], places[k], strict=True) for b in blocks for k in b[1:])
            ties = math.prod(itertools.starmap(nodes.Delta, itertools.chain(*pairs)))
            sizes = ([x for share in moment(block) for x in share.bounds] for block in blocks)
            bounds = tuple(dict.fromkeys(map(math.prod, itertools.product(*sizes))))
            yield Contribution(ties * math.prod(map(cumulant, blocks)), bounds)

    def _place(self, entry: Expr) -> tuple[Expr, ...]:
        return positions_of(entry)[: len(self._stack)]

    def _at_one_place(self, functions: Functions) -> list[Contribution]:
        """As if all stood at the first one's position in the stack."""
        first, law = functions[0][0], self._law
        place = dict(zip(self._stack, self._place(first), strict=True))

        def read(formula: Expr, *positions: Expr) -> Expr:
            own = dict(zip(law.indices, positions, strict=False)) if positions else {}
            return _with_means(moved(formula, place | own, self._graph))

        if isinstance(law, VectorLaw):
            if len({positions_of(entry)[-1] for entry, _ in functions}) > 1:
                return list(self._of_polynomials(functions, law, read))
            law = law.marginal(read, positions_of(first)[-1])
        elif isinstance(law, OverAnAxis):  # its own index must not meet one that the place brings
            index = unused(law.axis, self._graph.axes(sp.Tuple(*place.values())))
            law = law.func(read(law.args[0], index.position), index.position)
        else:
            law = law.func(*map(read, law.args))
        product = sp.Mul(*(function.xreplace({entry: first}) for entry, function in functions))
        return Single(first, law, self._graph, self._work, self._later).of(product)

    def _of_polynomials(
        self, functions: Functions, law: VectorLaw, read: Reader
    ) -> Iterator[Contribution]:
        expansions = []
        for entry, function in functions:
            powers = [(*f.as_base_exp(), w) for f, w in terms_in(function, entry).items()]
            if not all(x == 1 or (x == entry and k.is_Integer and k > 0) for x, k, _ in powers):
                raise TooManyDimensions(self._var)
            position = positions_of(entry)[-1]
            expansions.append([([position] * int(k) * (x != 1), w) for x, k, w in powers])
        for terms in itertools.product(*expansions):
            positions = [position for own, _ in terms for position in own]
            weight = sp.Mul(*(weight for _, weight in terms))
            sizes = [S.One]
            if not self._later.isdisjoint(self._graph.reach(law)):  # |xy| <= x**2 + y**2
                count = len(positions) + len(positions) % 2
                sizes += [law.product_moment(read, [at] * count) for at in dict.fromkeys(positions)]
            value = weight * law.product_moment(read, positions)
            yield Contribution(value, tuple(weight * size for size in sizes))

    def _of_exponential(self, product: Expr, whole: Expr) -> Expr:
        """That of a sum over independent entries is the product of theirs."""
        if self._is_vector or not isinstance(product, sp.exp):
            raise TooManyDimensions(self._var)
        offset, varying = product.args[0].as_independent(self._var, as_Add=True)
        rate, mean = varying.as_independent(self._var, as_Add=False)
        if type(mean) is not nodes.Mean:
            raise TooManyDimensions(self._var)
        taken = self._graph.axes(sp.Tuple(product, whole))
        mean = rebound(mean, axis := unused(mean.range.axis, taken), self._graph)
        entry, *others = entries_in(mean.body, self._var, self._graph)
        if others or entry is None or axis.position not in positions_of(entry):
            raise TooManyDimensions(self._var)
        shares = self._at_one_place([(entry, sp.exp(rate * mean.body / mean.size))])
        each = sp.log(tidied(sp.Add(*(share.value for share in shares))))
        return sp.exp(offset + mean.size * mean_of(each, mean.args[1], self._graph))


def _with_means(expr: Expr) -> Expr:
    return expr.replace(nodes.Total, lambda body, size: size.range.size * nodes.Mean(body, size))
