"""A derivation and its symbols as typeset mathematics, for notebooks."""

from collections.abc import Callable
from typing import Any

from derive.calculus.worksheet import Worksheet
from derive.core.entries import Claim
from derive.core.exclusive import ENGINE
from derive.core.record import Record
from derive.core.symbols import Quantity
from derive.latex.breaking import plain
from derive.latex.printer import Printer
from derive.latex.typesetting import typeset_equation
from derive.latex.web import in_one_formula
from derive.printing.forms import Forms
from derive.printing.notation import Notation


class Display:
    """`record` gives the derivation as it stands, which grows from cell to cell."""

    def __init__(self, record: Callable[[], Record]) -> None:
        self._record = record
        self._forms: Forms | None = None

    def one(self, item: Any) -> str:
        with ENGINE:
            return rf"$\displaystyle {self._mathematics(item)}$"

    def everything(self) -> str:
        with ENGINE:
            lines = [f"&{self._mathematics(e)}" for e in self._record().equations]
        rows = " \\\\[6pt]\n".join(lines)
        return f"$$\\begin{{aligned}}\n{rows}\n\\end{{aligned}}$$"

    def _mathematics(self, item: Any) -> str:
        if not isinstance(item, Quantity | Claim):
            return plain(Printer.of(self._record(), Notation(), [item])(item))
        if self._forms is None or item not in self._forms.sheet.derivation.equations:
            self._forms = Forms(Worksheet(self._record()), Notation())
        own = typeset_equation(self._forms, item)
        is_worked = own.has_steps and item.shows_steps and not isinstance(item, Claim)
        text = in_one_formula(own.working if is_worked else own.statement)
        # Display checks nothing, so a claim must not look like an established fact.
        return rf"\text{{claim: }} {text}" if isinstance(item, Claim) else text
