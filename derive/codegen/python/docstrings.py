"""Docstrings for generated functions: the formula, its label and the domain."""

import textwrap

from derive.calculus.worksheet import Worksheet
from derive.codegen.python.wrapping import WIDTH
from derive.core.entries import Export
from derive.core.exports import AND_GRAD, gradient_input, gradient_inputs
from derive.core.nodes import Slope
from derive.core.record import Record
from derive.core.symbols import (
    Auxiliary,
    Choice,
    Column,
    Labels,
    Quantity,
    Vector,
    interval_text,
    is_masked,
)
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


def description(export: Export, formulas: Formulas, record: Record, notation: Notation) -> str:
    """A docstring from its opening quotes to its list of arguments."""
    wrt = gradient_input(export)
    lines = [*paragraph(_summary(export), "    "), ""]
    shown = [r for r in export.results if r.shown]
    if wrt is None or export.name.removesuffix(AND_GRAD) not in record.exports:
        for name, text in formulas:
            note = as_text(getattr(record.names.get(name), "note", ""))
            lines += paragraph(text + f"  ({note})" * bool(note), " " * 8, "    ")
        lines.append("")
    lines += paragraph(f"LaTeX: {', '.join(notation.label(r) for r in shown)}.", "    ")
    return "\n".join([lines[0].lstrip(), *lines[1:]])


def argument_list(export: Export) -> str:
    """With the line breaks before it."""
    lines = ["", "", "    Args:"] if export.arguments else [""]
    for var in (*export.arguments, *export.floors):
        lines += paragraph(
            f"{var.name}: {as_text(var.note)} {_domain(var)}".replace("  ", " "), " " * 8, "    "
        )
    return "\n".join(lines)


def _summary(export: Export) -> str:
    """The author's note, or else what the results are."""
    trained = gradient_inputs(export)
    results = export.results[:1] if trained else export.results
    text = as_text(export.note or ("" if results[1:] else results[0].note))
    if not text:
        text = _listed([_described(result, export) for result in results])
        text = f"{text[0].upper()}{text[1:]}."
    if trained:
        gradients = f"gradient{'s' * (len(trained) > 1)} in {_listed([f'`{x}`' for x in trained])}"
        return f"{text.rstrip('.')}; with its {gradients}."
    return text


def _described(result: Quantity, export: Export) -> str:
    if isinstance(result.definition, Slope):
        return _derivative(result.definition)
    name = export.name.removesuffix(AND_GRAD)
    if export.results[1:] and not gradient_inputs(export):
        return f"`{result}`"
    words = [word for word in name.split("_") if len(word) > 1 or not name.endswith("_loss")]
    what = f"the {' '.join(words)}" if name.endswith("_loss") else f"the value of `{result}`"
    arrays = [f"`{var}`" for var in export.arguments if var.axes]
    given = arrays or [f"`{var}`" for var in export.arguments]
    return f"{what} for {_listed(given)}" if given else what


def _derivative(slope: Slope) -> str:
    subject, wrt = slope.args[0], plain_text(slope.args[1])
    inner = getattr(subject, "definition", None)
    if isinstance(inner, Slope) and inner.args[1:] == slope.args[1:2]:
        of = f"`{plain_text(inner.args[0])}` in `{wrt}`"
        if slope.along is not None:
            return f"the Hessian of {of}, times `{plain_text(slope.along)}`"
        return f"the second derivative of {of}, entry by entry"
    along = "" if slope.along is None else f", along `{plain_text(slope.along)}`"
    return f"the derivative of `{plain_text(subject)}` in `{wrt}`{along}"


def _listed(items: list[str]) -> str:
    return f"{', '.join(items[:-1])} and {items[-1]}" if items[1:] else items[0]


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
        axes = " and ".join(axis.name for axis in var.dimensions)
        each = "per sample" if isinstance(var, Column) else f"for each index of {axes}"
        ignored = "" if var.ignore is None else f", or {var.ignore} to be ignored"
        return f"One position on {var.among.name} {each}: a whole number, counted from 0{ignored}."
    interval = interval_text(var.domain)
    where = "Finite" if interval == "(-inf, inf)" else f"In {interval}"
    where += " or -inf" * is_masked(var)
    if var.is_whole:
        where = f"A whole number in {interval}"
    if isinstance(var, Column):
        return f"{where}, of shape (n,) or (n, 1)."
    axes = ", ".join(axis.name for axis in var.dimensions)
    return f"{where}, with the dimensions ({axes})." if axes else f"{where}."
