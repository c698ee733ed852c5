"""The LaTeX files of a derivation."""

from derive.core.entries import Table
from derive.latex.section import Section
from derive.printing.notation import Notation
from derive.printing.rendering import render
from derive.printing.tex_text import escape
from derive.verify.verifier import Verifier


def latex_files(verifier: Verifier, notation: Notation, header: str) -> dict[str, str]:
    """By path under tex/: the section, and one file per equation or table."""
    name, section = verifier.derivation.name, Section(verifier, notation)
    pages = {f"{name}.tex": section.blocks()}
    for equation in section.equations:
        pages[f"{name}/{equation.name}.tex"] = [*section.fragment(equation)]
    for table in section.entries:
        if isinstance(table, Table):
            pages[f"{name}/{table.name}.tex"] = [section.table(table)]
    return {
        path: render("blocks.tex.jinja", header=header, blocks=blocks)
        for path, blocks in pages.items()
    }


def preview(names: list[str], header: str) -> str:
    """A document that holds the sections of these derivations."""
    sections = [(escape(name), name) for name in sorted(names)]
    return render("preview.tex.jinja", header=header, sections=sections)
