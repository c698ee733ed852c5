"""A derivation's worksheet, with room for the symbols that a document adds."""

from typing import Any

import sympy as sp
from sympy import Expr

from derive.calculus.rewriting import unfold
from derive.calculus.work import Stuck, Work
from derive.calculus.worksheet import Worksheet
from derive.core.errors import DerivationError
from derive.core.record import Record
from derive.core.symbols import Given, Quantity
from derive.core.variable import Var


class DocumentQuantity(Quantity):
    """A name that the document defines."""

    is_local = True


class Calculator(Worksheet):
    def __init__(self, derivation: Record) -> None:
        super().__init__(derivation)
        self._own_results: dict[Quantity, Expr] = {}

    def result(self, quantity: Quantity) -> Expr:
        if not isinstance(quantity, DocumentQuantity):
            return super().result(quantity)
        if quantity not in self._own_results:
            # The chain rule needs a closed form; the oracle can do without one.
            work = Work()
            closed = self.carried_out(quantity.definition, work)
            plain = closed is not None and not work.obligations and not work.lemmas
            self._own_results[quantity] = closed if plain else quantity.definition
        return self._own_results[quantity]

    def carried_out(self, expr: Expr, work: Work | None = None) -> Expr | None:
        """`resolve`, or None where the calculus has no rule."""
        try:
            return self.resolve(expr, work or Work())
        except (Stuck, DerivationError, ValueError, NotImplementedError):
            return None

    def variable(self, tex: str, is_whole: bool = False) -> Given:
        var = self._named(Given(tex, **{"integer": True} if is_whole else {}), tex)
        var.domain = sp.S.Integers if is_whole else var.domain
        return var

    def local(
        self, tex: str, definition: Expr, parameters: tuple[Var, ...] = ()
    ) -> DocumentQuantity:
        quantity = self._named(
            DocumentQuantity(tex, **{"positive": True} if definition.is_positive else {}), tex
        )
        quantity.definition, quantity.parameters = definition, parameters
        quantity.axes = self.graph.axes(definition)
        return quantity

    def _named(self, var: Any, tex: str) -> Any:
        var.owner, var.tex = self.derivation.owner, tex
        return var

    def in_terms_of(self, expr: Expr, var: Var) -> Expr:
        """`expr` with the name `var` wherever its formula is written out."""
        if not isinstance(var, Quantity) or (closed := self.carried_out(expr)) is None:
            return expr
        formula = self.graph.formula(var)
        parts = {*formula.atoms(Var)}
        if not parts or formula.has(sp.Integral):
            return expr
        opened = unfold(closed, self.graph, {*parts, var})
        try:
            folded = opened.subs(formula, var)
        except DerivationError:
            return expr
        return expr if folded == opened else folded
