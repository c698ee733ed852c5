"""What a derivation records besides its symbols."""

from dataclasses import dataclass, field
from typing import Any

from sympy import Expr

from derive.core.indices import Range
from derive.core.symbols import Given, Quantity
from derive.core.variable import Var


@dataclass(eq=False)
class Claim:
    """A relation between two formulas, to be proved or refuted."""

    name: str
    left: Expr
    right: Expr
    relation: str = "="
    at: dict[Var, Expr] = field(default_factory=dict)
    for_all: tuple[Quantity, ...] = ()
    steps: tuple[Any, ...] = ()
    numeric: bool = False
    label: str | None = None
    note: str = ""
    where: str = ""
    owner: Any = field(default=None, repr=False)
    shows_steps: bool = True  # whether the section prints its working
    order: tuple[Any, ...] = ()  # of its sides' axes

    def _repr_latex_(self) -> str:
        return self.owner.typeset(self)


@dataclass(frozen=True)
class Export:
    """A function of the generated modules."""

    name: str
    arguments: tuple[Var, ...]
    results: tuple[Quantity, ...]
    floors: tuple[Given, ...]
    requires: tuple[Quantity | Range, ...]
    note: str
    where: str
    constant: bool = False
    wrt: tuple[Var, ...] = ()  # the arguments that the author asked for derivatives in


@dataclass(frozen=True)
class Text:
    """Prose for the LaTeX section, with an optional heading."""

    text: str
    heading: str | None
    where: str
    is_latex: bool = False  # or else plain text


@dataclass(frozen=True)
class Table:
    """Scalar formulas tabulated at given values; each column is (heading, formula)."""

    name: str
    columns: tuple[tuple[str, Expr], ...]
    rows: tuple[dict[Var, Expr], ...]
    where: str
    caption: str = ""
    label: str | None = None


Equation = Quantity | Claim
Entry = Equation | Text | Table
