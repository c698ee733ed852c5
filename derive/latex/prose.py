"""An author's prose as LaTeX, with its symbols and citations put in."""

import sympy as sp

from derive.core.entries import Entry, Table
from derive.core.record import Record
from derive.core.symbols import Quantity
from derive.latex.breaking import plain
from derive.latex.printer import Printer
from derive.printing.notation import Notation
from derive.printing.prose import is_latex, placeholder
from derive.printing.tex_text import escape


def prose_tex(record: Record, notation: Notation, entry: Entry, source: str) -> str:
    as_tex = (lambda text: text) if is_latex(entry) else escape
    first, *parts = placeholder(entry).split(source)
    text = as_tex(first)
    for at, name, after in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        item = record.names[name]
        if at:
            text = text.removesuffix(" ") + "~" * text.endswith(" ")
        if isinstance(item, Table):
            text += rf"\ref{{{notation.table_label(item, record.name)}}}"
        elif at:
            text += rf"\eqref{{{notation.label(item)}}}"
        else:
            symbol = plain(Printer.of(record, notation, [item]).symbol(item))
            text += rf"\ensuremath{{{symbol}}}" if is_latex(entry) else f"${symbol}$"
        text += as_tex(after)
    return text


def input_notes(record: Record, printer: Printer) -> str:
    """What the author said of each input that the quantities use."""
    quantities = [entry for entry in record.equations if isinstance(entry, Quantity)]
    used = record.graph.reach(sp.Tuple(*quantities)) - {entry.floor for entry in quantities}
    noted = (var for var in record.inputs if var.note and var in used)
    notes = [f"${plain(printer.symbol(var))}$: {escape(var.note).rstrip('.')}." for var in noted]
    return " ".join([r"\emph{Inputs.}", *notes]) if notes else ""
