"""An author's prose as LaTeX, with its symbols and citations put in."""

from derive.core.entries import Entry, Table
from derive.core.record import Record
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
