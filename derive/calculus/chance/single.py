"""The expectation over one number, as a list of terms."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import sympy as sp
from sympy import Expr, S

from derive.calculus.chance import events
from derive.calculus.chance.convergence import require_convergence, require_positive
from derive.calculus.chance.terms import stand_in, standardised
from derive.calculus.chance.transforms import known, opened
from derive.calculus.indexing import moved, unused
from derive.calculus.polynomials import terms_in
from derive.calculus.rewriting import mean_of
from derive.calculus.signs import Signs, evident_sign
from derive.calculus.work import Stuck, Work
from derive.core.chance import Expectation
from derive.core.graph import Graph
from derive.core.indices import Size
from derive.core.symbols import bounds
from derive.core.variable import Var
from derive.distributions import Categorical, Law
from derive.functions import record_of


class TooManyDimensions(Stuck):
    def __init__(self, *names: Expr) -> None:
        super().__init__(
            f"no closed form was found for the expectation over {', '.join(map(str, names))}, "
            "and it is more than one-dimensional, so quadrature cannot stand in for one"
        )


class Contribution(NamedTuple):
    """One term of an expectation. For Fubini's theorem, each `bound` must have one in turn."""

    value: Expr
    bounds: tuple[Expr, ...]
    shown: Expr | None = None  # as a constant times an expectation that the law knows


class Single:
    """`entry` has the law. The variables in `later` are averaged over after it."""

    def __init__(self, entry: Expr, law: Law, graph: Graph, work: Work, later: set[Var]) -> None:
        self._entry, self._law, self._graph, self._work = entry, law, graph, work
        self._later = later

    def of(self, expr: Expr) -> list[Contribution]:
        entry, law = self._entry, self._law
        if isinstance(law, Categorical):
            return [self._over_positions(expr, law)]
        if law.is_discrete and law.support[1] == 1:
            terms = (law.density(k) * expr.xreplace({entry: k}) for k in (S.Zero, S.One))
            return [Contribution(term, (term,)) for term in terms]
        if (closed := self._closed(expr)) is not None:
            return closed
        weight, function = expr.as_independent(entry, as_Add=False)
        if function.is_Add:
            return [share for term in function.args for share in self.of(weight * term)]
        return [self._left_as_it_is(weight, function)]

    def _over_positions(self, expr: Expr, law: Categorical) -> Contribution:
        symbols = sp.Tuple(expr, self._entry).atoms(Var)
        taken = {axis for x in symbols for axis in x.axes} - {law.axis} | self._graph.axes(expr)
        index = unused(law.axis, taken | {x.range.axis for x in symbols if isinstance(x, Size)})
        mass = moved(law.args[0], {law.axis: index.position}, self._graph)
        term = mass * expr.xreplace({self._entry: index.position})
        return Contribution(
            index.whole.size * mean_of(term, index.whole.marker, self._graph), (term,)
        )

    def _closed(self, expr: Expr) -> list[Contribution] | None:
        z, value, law = standardised(self._law, expr)
        trial, shares, needs = Work(), [], list[Expr]()
        signs = _KnowingParameters(trial, self._law)
        body = opened(expr.xreplace({self._entry: value}), z, law, signs)
        x = stand_in(self._entry, law) if value == z and not _is_local(self._entry) else z
        values: dict[Expr, Expr] = {}
        for function, weight in terms_in(body, z).items():
            if (found := self._value(function, z, law, signs, needs)) is None:
                return None
            values[function] = found
            shown = (
                weight * Expectation(function.xreplace({z: x}), x, law) if function != 1 else weight
            )
            share, sizes = signs.plain(weight * found), self._sizes(function, found, z, law)
            shares.append(Contribution(share, tuple(weight * size for size in sizes), shown))
        if (centred := _about_the_mean(body, z, values)) is not None:
            shares = [
                Contribution(centred, (), S.Zero),
                *(x._replace(value=S.Zero) for x in shares),
            ]
        for need in dict.fromkeys(needs):
            require_positive(need, trial)
        self._work.obligations += trial.obligations
        self._work.lemmas |= trial.lemmas
        self._work.free |= trial.free
        return shares

    def _value(self, f: Expr, z: Var, law: Law, signs: Signs, needs: list[Expr]) -> Expr | None:
        if f == 1:
            return f
        if (found := known(f, z, law, signs)) is not None:
            needs += found.needs
            return found.value
        with suppress(Stuck):
            if law.is_symmetric and f + f.xreplace({z: -z}) == 0:
                require_convergence(f, z, law, signs)
                return S.Zero
            by_pieces = events.summed if law.is_discrete else events.integrated
            if not (value := by_pieces(f, z, law, self._graph, signs)).has(sp.I):
                return value
        return None

    def _sizes(self, function: Expr, value: Expr, z: Var, law: Law) -> Iterator[Expr]:
        """Formulas whose sum bounds the expectation of the function's size, up to a constant."""
        if self._later.isdisjoint(self._graph.reach(sp.Tuple(function, law))):
            yield S.One
        elif function.is_nonnegative:
            yield value
        elif all(map(_is_bounded, sp.Mul.make_args(function))):
            yield S.One
        else:
            square = Single(z, law, self._graph, self._work, set()).of(function**2)
            yield from (S.One, *(share.value for share in square))

    def _left_as_it_is(self, weight: Expr, function: Expr) -> Contribution:
        entry, law = self._entry, self._law
        if any(node.has(entry) for node in function.atoms(Expectation)):
            inner = (node.variable for node in sp.ordered(function.atoms(Expectation)))
            raise TooManyDimensions(entry, *dict.fromkeys(inner))
        z, value, standard = standardised(law, function)
        signs = _KnowingParameters(self._work, law)
        require_convergence(function.xreplace({entry: value}), z, standard, signs)
        x = entry if _is_local(entry) else stand_in(entry, law)
        node = Expectation(function.xreplace({entry: x}), x, law)
        is_fixed = self._later.isdisjoint(self._graph.reach(node))
        return Contribution(weight * node, (weight if is_fixed else weight * node,), weight * node)


def _is_local(entry: Expr) -> bool:
    return bool(getattr(entry, "is_local", False) and not entry.axes)


def _about_the_mean(body: Expr, z: Var, moments: dict[Expr, Expr]) -> Expr | None:
    """A square as its value at the mean plus a variance, which do not cancel as raw moments do."""
    if moments.keys() != {S.One, z, z**2} or moments[z] == 0:
        return None
    spread = sp.factor(moments[z**2] - moments[z] ** 2)
    return body.xreplace({z: moments[z]}) + terms_in(body, z)[z**2] * spread


def _is_bounded(factor: Expr) -> bool:
    if isinstance(factor, sp.Piecewise):
        return all(case.expr.is_number for case in factor.args)
    return bool((record := record_of(factor)) and record.range.measure.is_finite)


class _KnowingParameters(Signs):
    """A law's parameters have the signs that it asks for, though their shape may not show that."""

    def __init__(self, work: Work, law: Law) -> None:
        super().__init__(work)
        ranges = zip(law.parameters, law.ranges.values(), strict=True)
        positive = [x for x, domain in ranges if bounds(domain)[0] == 0 and bounds(domain)[2]]
        positive += [gap for _, gap, relation in law.conditions() if relation == ">"]
        self._marks = {x: sp.Dummy(positive=True) for x in positive if not x.is_positive}

    def __call__(self, expr: Expr, strict: bool = True) -> int | None:
        marked = expr.xreplace(self._marks)
        return (marked != expr and evident_sign(marked)) or super().__call__(expr, strict)

    def plain(self, expr: Expr) -> Expr:
        return expr.xreplace({sp.Abs(x): x for x in self._marks})
