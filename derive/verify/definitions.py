"""What the oracle takes each name to mean when it judges a result or a program."""

from functools import cached_property

import sympy as sp
from sympy import Expr

from derive.calculus.worksheet import Worksheet
from derive.core.entries import Claim
from derive.core.graph import Graph, bound_by
from derive.core.memo import memoised
from derive.core.nodes import ACCUMULATIONS, Slope, Solution
from derive.core.symbols import Quantity
from derive.core.variable import Var

_SEARCHED = (*ACCUMULATIONS, Solution, sp.Limit)


class Definitions:
    """Each name means what its author typed, with two exceptions.

    A closed form stands in for an integral, root, maximum or limit once it has been checked
    against it, since nested searches would take hours. And where an author moves a name inside
    an earlier derivative, that derivative's formula is what they mean.
    """

    def __init__(self, sheet: Worksheet) -> None:
        self._sheet, self._typed = sheet, sheet.derivation.graph
        self._graph = Graph(self.meaning)

    @memoised
    def meaning(self, quantity: Quantity) -> Expr:
        derived = self._has_closed_form(quantity) or quantity in self._formulas
        return self._sheet.result(quantity) if derived else quantity.definition

    def _has_closed_form(self, quantity: Quantity) -> bool:
        definition = quantity.definition
        if definition.has(*_SEARCHED):
            return True
        if not quantity.steps:
            return False
        return bool(self._graph.behind(definition).has(*_SEARCHED))

    @cached_property
    def _formulas(self) -> set[Quantity]:
        """The named derivatives in whose formulas some equation moves a name."""
        found = set()
        for equation in self._sheet.derivation.equations:
            if isinstance(equation, Claim):
                whole = sp.Tuple(*self._sheet.sides(equation))
                moves = [(whole, name) for name in equation.for_all]
            else:
                whole, moves = sp.Tuple(equation.definition, equation.layout or 0), []
            parts = sp.preorder_traversal(whole)
            moves += [(part.args[0], var) for part in parts for var in bound_by(part)]
            moves += [(slope.args[0], slope.symbol) for slope in whole.atoms(Slope)]
            for inside, name in moves:
                if isinstance(name, Quantity):
                    behind = self._typed.reach(inside, frozenset({name})) - {name}
                    found |= {q for q in behind if self._differentiates_through(q, name)}
        return found

    def _differentiates_through(self, var: Var, name: Quantity) -> bool:
        if not isinstance(var, Quantity):
            return False
        causes = self._typed.reach(name) - {name}
        return any(slope.symbol in causes for slope in var.definition.atoms(Slope))
