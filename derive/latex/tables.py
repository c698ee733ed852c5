"""Computes and lays out a table."""

from dataclasses import dataclass

from mpmath import mp
from sympy import Expr

from derive.core.entries import Table
from derive.core.errors import DerivationError
from derive.core.symbols import Index
from derive.core.variable import Var
from derive.latex.equations import room_of
from derive.latex.width import width
from derive.oracle.special import Undefined, Unreliable
from derive.printing.notation import Notation
from derive.printing.tex_text import escape
from derive.verify.trials import example_values, inputs_of
from derive.verify.verifier import Verifier

_DIGITS = 4
_LETTER, _PADDING = 0.5, 1.2  # in em


@dataclass(frozen=True)
class Tabular:
    headings: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]
    is_wide: bool  # too wide for one of two columns


def tabular(table: Table, verifier: Verifier, notation: Notation) -> Tabular:
    rows = [
        [_cell(table, heading, formula, values, verifier) for heading, formula in table.columns]
        for values in table.rows
    ]
    headings = [heading for heading, _ in table.columns]
    span = sum(
        _PADDING + max([_LETTER * len(heading), *(width(row[k]) for row in rows)])
        for k, heading in enumerate(headings)
    )
    is_wide = notation.width is not None and span > room_of(notation) + 2
    return Tabular(tuple(map(escape, headings)), tuple(map(tuple, rows)), is_wide)


def _cell(
    table: Table, heading: str, formula: Expr, values: dict[Var, Expr], verifier: Verifier
) -> str:
    missing = set(inputs_of(verifier.oracle, formula, tuple(values))) - values.keys()
    inputs = (var for var in missing if var in verifier.derivation.inputs)
    names = sorted(var.name for var in inputs if not isinstance(var, Index))
    if names or verifier.graph.axes(formula):
        problem = f"needs a value for {names[0]}" if names else "is not a scalar"
        raise DerivationError(f"the column '{heading}' {problem}", table.where)
    try:
        value = verifier.oracle.estimate(formula, example_values(values), 2 * _DIGITS).value
    except (Undefined, Unreliable) as error:
        raise DerivationError(f"the column '{heading}': {error}", table.where) from error
    digits, _, exponent = mp.nstr(value, _DIGITS, strip_zeros=False, min_fixed=-6).partition("e")
    return rf"{digits} \times 10^{{{int(exponent)}}}" if exponent else digits.rstrip(".")
