"""The LaTeX files of a derivation."""

from collections.abc import Mapping

from derive.core.entries import Table
from derive.core.record import Record
from derive.latex.blocks import Block, DisplayBlock
from derive.latex.printer import Printer
from derive.latex.section import Section
from derive.latex.typesetting import Typeset
from derive.printing.notation import Notation
from derive.printing.prose import check_prose
from derive.printing.rendering import render
from derive.printing.tex_text import escape, title_of
from derive.verify.evidence import Evidence


def latex_files(
    record: Record,
    typeset: Mapping[str, Typeset],
    evidence: Mapping[str, Evidence],
    notation: Notation,
    header: str,
    summary: str = "",
) -> dict[str, str]:
    """By path under tex/: the section, and the files of each equation and table.

    The section's title is the derivation's name, spelled as `summary` spells its words.
    """
    check_prose(record)
    name, printer = record.name, Printer.of(record, notation)

    def section() -> Section:
        return Section(record, typeset, evidence, notation, printer)

    def file(blocks: list[Block], title: str = "") -> str:
        has_labels = any(r.label for b in blocks if isinstance(b, DisplayBlock) for r in b.rows)
        values = {"header": header, "title": title, "has_labels": has_labels}
        return render("blocks.tex.jinja", blocks=blocks, **values)

    files = {f"{name}.tex": file(section().whole(), escape(title_of(name, summary)))}
    for own, parts in typeset.items():
        entry = record.names[own]
        alone = section().table(entry) if isinstance(entry, Table) else section().result(entry)
        files[f"{name}/{own}.tex"] = file(alone)
        if parts.working:
            files[f"{name}/{own}.steps.tex"] = file(section().working(entry))
    return files


def preview(names: list[str], header: str) -> str:
    """A document that holds the sections of these derivations."""
    return render("preview.tex.jinja", header=header, names=sorted(names))
