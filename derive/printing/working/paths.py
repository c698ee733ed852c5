"""The ways in which a formula depends on a variable, through the author's names."""

import functools
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

import sympy as sp
from sympy import Expr, S

from derive.calculus.links import Links
from derive.calculus.work import Work
from derive.core import nodes
from derive.core.expressions import in_postorder
from derive.core.indices import Range
from derive.core.memo import memoised
from derive.core.steps import Antiderivative
from derive.core.symbols import Quantity
from derive.core.variable import Var
from derive.printing.shortening.shortener import Shortener
from derive.printing.symbols import slope_behind, without_bits
from derive.printing.working.partials import in_class


@dataclass
class Paths:
    """The names between what is differentiated and the variable, with the names in each."""

    top: Expr
    var: Var
    inner: dict[Expr, list[Quantity]] = field(default_factory=dict)
    direct: set[Expr] = field(default_factory=set)  # those with the variable in their own formula
    vanishing: list[tuple[Quantity, Quantity]] = field(default_factory=list)

    @property
    def names(self) -> list[Quantity]:
        return sorted(self.inner.keys() - {self.top}, key=lambda name: name.serial)

    @property
    def depth(self) -> int:
        """The number of names on the longest path."""
        depths: dict[Expr, int] = {}
        for name in (*self.names, self.top):
            depths[name] = max((1 + depths.get(inner, 0) for inner in self.inner[name]), default=0)
        return depths[self.top]

    def cut(self, stops: Collection[Quantity]) -> list[Quantity] | None:
        """The first of `stops` on each path, if every path has one."""
        seen = set(in_postorder(self.top, lambda name: () if name in stops else self.inner[name]))
        if any(name not in stops for name in seen & self.direct):
            return None
        return [name for name in self.names if name in stops and name in seen]


class PathFinder:
    """For one equation, whose formulas may use the `earlier` names alone."""

    def __init__(
        self,
        shortener: Shortener,
        earlier: Collection[Quantity],
        printed: Callable[[Quantity], Expr],
    ) -> None:
        self._shortener, self._printed, self._sheet = shortener, printed, shortener.sheet
        self._graph = self._sheet.graph
        known = {form: name for form, name in self._sheet.known.items() if name in earlier}
        self.links = Links(self._graph, known)

    @memoised
    def formula(self, of: Expr) -> Expr:
        """A worked-out name is differentiated as it was printed, since that is short."""
        if is_reworded(of):
            of = self._printed(of)
        elif isinstance(of, Quantity):
            return nodes.without_floors(self._graph.formula(of))
        return nodes.without_floors(self._sheet.resolve(without_bits(of), Work()))

    @memoised
    def direct(self, name: Expr, var: Var) -> Expr:
        return self.links.direct(name, self.formula(name), var)

    def paths(self, slope: nodes.Slope, within: Range | None) -> Paths:
        """Without the links that are 0: for every sample, or for one in the class `within`."""
        paths, var = Paths(slope.args[0], slope.symbol), slope.symbol

        @functools.cache
        def leads_on(name: Expr) -> bool:
            formula = (
                in_class(within, self.formula(name)) if name == paths.top else self.formula(name)
            )
            is_scalar = not self._graph.axes(name) and not formula.has(nodes.Root)
            inner = []
            for other in self.links.inner_names(formula, var):
                members = within if other.axes and self.links.is_diagonal(other, var) else None
                link = in_class(members, self.direct(name, other)) if is_scalar else S.One
                if link != 0 and leads_on(other):
                    if link.has(nodes.Reduction) and self._shortener.vanishes(link):
                        paths.vanishing += [(name, other)] * isinstance(name, Quantity)
                    else:
                        inner.append(other)
            if formula.has(var):
                link = in_class(within, self.direct(name, var)) if is_scalar else S.One
                if link != 0 and not (link.has(nodes.Reduction) and self._shortener.vanishes(link)):
                    paths.direct.add(name)
            if inner or name in paths.direct or name == paths.top:
                paths.inner[name] = inner
            return name in paths.inner

        leads_on(paths.top)
        reached = set(in_postorder(paths.top, paths.inner.__getitem__))
        paths.inner = {name: inner for name, inner in paths.inner.items() if name in reached}
        paths.vanishing = [edge for edge in paths.vanishing if edge[0] in reached]
        return paths


def is_reworded(name: Expr) -> bool:
    """Whether it is a derivative or an integral, whose printed form the search has chosen."""
    is_integral = isinstance(name, Quantity) and name.definition.has(sp.Integral)
    is_searched = is_integral and name.layout is None and name.steps[-1:] == (Antiderivative(),)
    return is_searched or slope_behind(name) is not None


def own_name(of: Expr) -> Expr | None:
    """The name that its own derivative may be written in, as that of a quotient may."""
    return None if is_reworded(of) else of
