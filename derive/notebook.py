"""The public Derivation: the core's record, plus display as typeset mathematics."""

from typing import Any

from derive.calculus.worksheet import Worksheet
from derive.core import derivation
from derive.core.entries import Claim
from derive.core.notation import Notation
from derive.core.symbols import Quantity
from derive.emit.latex.breaking import plain
from derive.emit.latex.equations import typeset
from derive.emit.latex.printer import Printer


class Derivation(derivation.Derivation):
    __doc__ = derivation.Derivation.__doc__

    _sheet: Worksheet | None = None

    def _mathematics(self, item: Any) -> str:
        if not isinstance(item, Quantity | Claim):
            return plain(Printer(Notation())(item))
        self._sheet = self._sheet or Worksheet(self)
        text = typeset(self._sheet, item, Notation()).replace("{split}", "{aligned}")
        # Display checks nothing, so a claim must not look like an established fact.
        return rf"\text{{claim: }} {text}" if isinstance(item, Claim) else text

    def _typeset(self, item: Any) -> str:
        return rf"$\displaystyle {self._mathematics(item)}$"

    def _repr_latex_(self) -> str:
        rows = " \\\\[6pt]\n".join(f"&{self._mathematics(e)}" for e in self._equations())
        return f"$$\\begin{{aligned}}\n{rows}\n\\end{{aligned}}$$"

    def __repr__(self) -> str:
        return f"<Derivation {self.name}: {len(self._equations())} equations>"
