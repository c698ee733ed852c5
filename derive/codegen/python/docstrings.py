"""Docstrings for generated functions: the formula, its label and the domain."""

import textwrap

from derive.calculus.worksheet import Worksheet
from derive.codegen.python.wrapping import WIDTH
from derive.core.entries import Export
from derive.core.exports import gradient_input
from derive.core.nodes import Slope
from derive.core.record import Record
from derive.core.symbols import Auxiliary, Choice, Column, Labels, Quantity, Vector, interval_text
from derive.core.variable import Var
from derive.printing.notation import Notation
from derive.printing.plain import equation_text, plain_text

Formulas = tuple[tuple[str, str], ...]  # a declared quantity's name, and its equation


def as_text(text: str) -> str:
    """Free text that cannot end or escape the docstring that holds it."""
    printable = "".join(c if c.isprintable() else " " for c in text)
    return " ".join(printable.split()).replace("\\", "\\\\").replace('"', '\\"')


def paragraph(text: str, indent: str, hanging: str = "") -> list[str]:
    # Wide characters take two columns, and the opening quotes three.
    width = WIDTH - 4 if text.isascii() else WIDTH // 2
    return textwrap.wrap(
        text, width, initial_indent=indent, subsequent_indent=indent + hanging,
        break_long_words=False, break_on_hyphens=False,
    )  # fmt: skip


def docstring(export: Export, formulas: Formulas, record: Record, notation: Notation) -> str:
    """What stands between the quotes, but for the last line's indent."""
    summary = as_text(export.note) or f"{', '.join(r.name for r in export.results)}."
    wrt = gradient_input(export)
    if wrt is not None:
        summary = f"{summary.rstrip('.')}; with its gradient in `{wrt.name}`."
    lines = [*paragraph(summary, "    "), ""]
    shown = [r for r in export.results if r.shown]
    if wrt is None or export.name.removesuffix("_and_grad") not in record.exports:
        for name, text in formulas:
            note = as_text(getattr(record.names.get(name), "note", ""))
            lines += paragraph(text + f"  ({note})" * bool(note), " " * 8, "    ")
        lines.append("")
    lines += paragraph(f"LaTeX: {', '.join(notation.label(r) for r in shown)}.", "    ")
    lines += ["", "    Args:"] if export.arguments else []
    for var in (*export.arguments, *export.floors):
        lines += paragraph(
            f"{var.name}: {as_text(var.note)} {_domain(var)}".replace("  ", " "), " " * 8, "    "
        )
    return "\n".join([lines[0].lstrip(), *lines[1:]])


def formulas_of(export: Export, sheet: Worksheet) -> Formulas:
    """Each result, and the named quantities that it is written in. A derivative is only named."""
    order: dict[Quantity, None] = {}

    def visit(quantity: Quantity) -> None:
        if quantity not in order:
            order[quantity] = None
            if not isinstance(quantity.definition, Slope):
                for other in sorted(
                    sheet.result(quantity).atoms(Quantity), key=lambda q: -q.serial
                ):
                    visit(other)

    for result in export.results:
        visit(result)
    lines = []
    for quantity in order:
        is_slope = isinstance(quantity.definition, Slope)
        text = (
            f"{quantity.name} = {plain_text(quantity.definition)}"
            if is_slope
            else equation_text(sheet, quantity)
        )
        lines.append(("" if isinstance(quantity, Auxiliary) else quantity.name, text))
    return tuple(lines)


def _domain(var: Var) -> str:
    if isinstance(var, Labels):
        return "One class per sample: bool, 0/1 or -1/+1."
    if isinstance(var, Vector):
        return "Finite, of shape (n, d)." if var.range else "Finite, of shape (d,)."
    if isinstance(var, Choice):
        return f"One position on {var.among.name} per sample: a whole number, counted from 0."
    interval = interval_text(var.domain)
    where = "Finite" if interval == "(-inf, inf)" else f"In {interval}"
    if var.is_whole:
        where = f"A whole number in {interval}"
    if isinstance(var, Column):
        return f"{where}, of shape (n,) or (n, 1)."
    axes = ", ".join(axis.name for axis in var.dimensions)
    return f"{where}, with the dimensions ({axes})." if axes else f"{where}."
