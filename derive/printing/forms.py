"""The form in which each result is printed: as it was typed, as it was laid out, or found short."""

from dataclasses import replace

import sympy as sp
from sympy import Expr

from derive.calculus.indexing import moved
from derive.calculus.rewriting import for_label
from derive.calculus.worksheet import Worksheet
from derive.core import nodes
from derive.core.symbols import Auxiliary, Quantity
from derive.printing.notation import Notation
from derive.printing.shortening.samples import Samples
from derive.printing.shortening.shortener import Shortener
from derive.printing.sums import as_products

_WORKED = (nodes.At, nodes.Slope, nodes.Root, nodes.Argmax, sp.Limit)
_WORTH_A_NAME = 10  # symbols
_CLUMSY = 45  # nodes


class Forms:
    def __init__(self, sheet: Worksheet, notation: Notation) -> None:
        self.sheet, self.notation = sheet, notation  # the notation grows with each auxiliary
        taken = notation.letters(sheet.derivation).reserved
        self._stem = next((c for c in "gACDEGHQUV" if c not in taken), r"\tilde{g}")
        self._named: list[Auxiliary] = []
        self._samples = Samples(sheet)
        self._forms: dict[Quantity, Expr] = {}

    def of(self, quantity: Quantity) -> Expr:
        """The right side of its equation. It may hold auxiliaries, each with a form of its own."""
        if quantity not in self._forms:
            self._forms[quantity] = as_products(self._choose(quantity))
        return self._forms[quantity]

    def auxiliaries(self, quantity: Quantity) -> list[Auxiliary]:
        """Those that its form needs, each before the ones that use it."""
        found: dict[Auxiliary, None] = {}

        def visit(name: Quantity) -> None:
            for other in sorted(self.of(name).atoms(Auxiliary), key=lambda var: var.serial):
                if other not in found:
                    visit(other)
                    found[other] = None

        visit(quantity)
        for name in (name for name in found if name not in self._named):
            self._named.append(name)
            indices = ",@" * any(not axis.hidden for axis in name.axes)
            tex = f"{self._stem}_{{{len(self._named)}{indices}}}"
            self.notation = replace(
                self.notation, symbols={**self.notation.symbols, name.name: tex}
            )
        return list(found)

    def _choose(self, quantity: Quantity) -> Expr:
        if quantity.layout is not None:
            return quantity.layout
        if isinstance(quantity, Auxiliary):
            return nodes.without_floors(quantity.definition)
        typed = (quantity.definition, *quantity.steps)[-1]
        if isinstance(typed, Expr) and not typed.has(*_WORKED):
            return typed
        result = nodes.without_floors(self.sheet.result(quantity))
        for labels, value in quantity.within.conditions if quantity.within else ():
            result = for_label(result, labels, value)
        is_deviation = result.is_Pow and isinstance(result.base, nodes.Mean)
        is_root = isinstance(result, nodes.Root)
        if isinstance(typed, Expr) and quantity.steps:
            return result
        if self.sheet.work(quantity).stuck or is_root or is_deviation:
            return result
        form = self._shortened(quantity, result)
        is_clumsy = form.has(nodes.Root, Auxiliary) or _nodes(form) > _CLUMSY
        if is_clumsy and not quantity.steps and not typed.has(*_WORKED[1:]):
            return typed  # the same formula at other values says more than its expansion
        return form

    def _shortened(self, quantity: Quantity, result: Expr) -> Expr:
        """The result, with each auxiliary shortened too, and written out if it is then short."""
        shortener = Shortener(self.sheet, self._samples, quantity, self.notation)
        names = [var for var in self.sheet.graph.reach(quantity) if isinstance(var, Auxiliary)]
        short: dict[Expr, Expr] = {}
        for name in sorted(names, key=lambda var: var.serial):
            if name not in self._forms:
                formula = self._written_out(nodes.without_floors(name.definition), short)
                self._forms[name] = shortener.shortest(formula)
            if shortener.length(self._forms[name]) < _WORTH_A_NAME:
                short[name] = self._forms[name]
        members = quantity.within
        known = frozenset({(members.axis, members.conditions)} if members else ())
        return shortener.shortest(self._written_out(result, short), known)

    def _written_out(self, expr: Expr, forms: dict[Expr, Expr]) -> Expr:
        reads = [read for read in expr.atoms(nodes.Read) if read.args[0] in forms]
        graph = self.sheet.graph
        return expr.xreplace(forms | {r: moved(forms[r.args[0]], r.moves, graph) for r in reads})


def _nodes(expr: Expr) -> int:
    return 1 if isinstance(expr, nodes.Read) else 1 + sum(map(_nodes, expr.args))
