"""Arranges a derivation's prose, equations and tables into the blocks of a section."""

import itertools
import re
from dataclasses import dataclass

from derive.core.entries import Claim, Equation, Table, Text
from derive.core.errors import DerivationError
from derive.core.symbols import Auxiliary, Quantity
from derive.core.variable import Var
from derive.functions import sigmoid
from derive.latex.breaking import plain
from derive.latex.equations import room_of, sides, typeset_all
from derive.latex.printer import Printer
from derive.latex.tables import Tabular, tabular
from derive.latex.width import width
from derive.printing.forms import Forms
from derive.printing.notation import Notation
from derive.printing.prose import PLACEHOLDER, mentions
from derive.printing.tex_text import escape
from derive.verify.verifier import Verifier

_MOST_LINES = 12  # in one display, which LaTeX does not break across pages


@dataclass
class Prose:
    text: str
    heading: str | None = None
    kind = "prose"


@dataclass
class Row:
    tex: str
    label: str | None = None


@dataclass
class Display:
    rows: list[Row]
    kind = "display"


Block = Prose | Display | Tabular


class Section:
    def __init__(self, verifier: Verifier, notation: Notation) -> None:
        self.verifier, self.notation = verifier, notation
        self.derivation = verifier.derivation
        self.entries = [e for e in self.derivation.entries if getattr(e, "shown", True)]
        forms = Forms(verifier.sheet, notation)
        # Each equation's lines: those of its auxiliaries, and then its own.
        self.equations = {
            entry: typeset_all(forms, entry)
            for entry in self.entries
            if isinstance(entry, Quantity | Claim)
        }
        self._narrated = any(isinstance(entry, Text) for entry in self.entries)
        self._forms = forms
        self._cited = {name for entry in self.entries for at, name in mentions(entry) if at}
        exports = self.derivation.exports.values()
        self._cited |= {result.name for export in exports for result in export.results}
        self._cited |= self.derivation.chosen

    def blocks(self) -> list[Block]:
        blocks: list[Block] = []
        run: dict[Equation, str] = {}
        printed: set[Equation] = set()
        for entry in self.entries:
            if isinstance(entry, Text | Table) or entry.note:
                blocks += self._displays(run)
                run = {}
            if isinstance(entry, Text):
                text = self._prose(entry.text, entry.where)
                blocks.append(Prose(text, entry.heading and escape(entry.heading)))
            elif isinstance(entry, Table):
                blocks.append(self.table(entry))
            else:
                blocks += [Prose(escape(entry.note))] if entry.note else []
                lines = self._legend(entry) | self.equations[entry]
                run |= {e: tex for e, tex in lines.items() if e not in printed}
                printed.update(run)
        blocks += self._displays(run)
        for block, following in itertools.zip_longest(blocks, blocks[1:]):
            if isinstance(block, Display) and self._narrated:
                _punctuate(block, following)
        return blocks

    def _legend(self, equation: Equation) -> dict[Equation, str]:
        """With no prose to say so, a reader cannot know which function our letter stands for."""
        is_ours = self._forms.notation.function(sigmoid) == Notation().function(sigmoid)
        parts = sides(self._forms, equation) if is_ours and not self._narrated else []
        if not any(part.has(sigmoid) for part in parts):
            return {}
        return typeset_all(self._forms, self._forms.logistic)

    def fragment(self, equation: Equation) -> list[Display]:
        """One equation for a file of its own, where it always has its label."""
        *before, own = self.equations[equation].values()
        return _paged([*map(Row, before), Row(own, self.notation.label(equation))])

    def _prose(self, source: str, where: str) -> str:
        parts = PLACEHOLDER.split(source)
        text = escape(parts[0])
        for at, name, after in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
            item = self.derivation.names.get(name)
            if at and isinstance(item, Quantity | Claim | Table):
                text = text.removesuffix(" ") + "~" * text.endswith(" ")
                if isinstance(item, Table):
                    text += rf"\ref{{{self.notation.table_label(item, self.derivation.name)}}}"
                else:
                    text += rf"\eqref{{{self.notation.label(item)}}}"
            elif not at and isinstance(item, Var):
                text += (
                    f"${plain(Printer.of(self.derivation, self.notation, [item]).symbol(item))}$"
                )
            else:
                wanted = "equation" if at else "symbol"
                raise DerivationError(f"the text mentions no known {wanted}: {name}", where)
            text += escape(after)
        return text

    def _label(self, equation: Equation) -> str | None:
        """Among prose, only what is labelled, asked for, or cited there or by code, is numbered."""
        if isinstance(equation, Auxiliary):
            return None
        named = equation.label or equation.name in {*self._cited, *self.notation.labels}
        return self.notation.label(equation) if named or not self._narrated else None

    def _displays(self, run: dict[Equation, str]) -> list[Display]:
        found = {e.name: Row(tex, self._label(e)) for e, tex in run.items()}
        for name in list(found):
            head, zero, tail = name.rpartition("0")
            twin = found.get(f"{head}1{tail}") if zero and name in found else None
            if twin and not twin.label and not found[name].label:
                if merged := _for_both_classes(found[name].tex, twin.tex):
                    found[name].tex = merged
                    del found[f"{head}1{tail}"]
        rows: list[Row] = []
        for row in found.values():
            joined = rows and f"{rows[-1].tex},\n\\qquad {row.tex}"
            loose = joined and not row.label and not rows[-1].label and r"\begin" not in joined
            if joined and loose and width(joined) <= room_of(self.notation) + 1.5:
                rows[-1].tex = joined
            else:
                rows.append(row)
        return _paged(rows)

    def table(self, table: Table) -> Tabular:
        default = escape(", ".join(heading for heading, _ in table.columns) + ".")
        caption = self._prose(table.caption, table.where) or default
        return tabular(table, caption, self.verifier, self.notation)


def _paged(rows: list[Row]) -> list[Display]:
    displays: list[Display] = []
    lines = _MOST_LINES
    for row in rows:
        height = 1 + row.tex.count(r"\\")
        if lines + height > _MOST_LINES:
            displays.append(Display([]))
            lines = 0
        displays[-1].rows.append(row)
        lines += height
    return displays


def _for_both_classes(first: str, second: str) -> str | None:
    """One equation in k, if the two differ only in having 0 and 1 as a class index."""
    if len(first) != len(second) or re.search(r"(?<![A-Za-z\\])k(?![A-Za-z])", first):
        return None
    differences = [
        k for k, pair in enumerate(zip(first, second, strict=True)) if pair[0] != pair[1]
    ]
    for k in differences:
        if first[k] + second[k] != "01" or not re.search(r"(_\{?|if \} \S+ = )$", first[:k]):
            return None
    return "".join("k" if k in differences else c for k, c in enumerate(first))


def _punctuate(display: Display, following: Block | None) -> None:
    goes_on = isinstance(following, Display) or (
        isinstance(following, Prose) and not following.heading and following.text[:1].islower()
    )
    for row in display.rows:
        mark = "," if goes_on or row is not display.rows[-1] else "."
        body, end = re.fullmatch(
            r"(.*?)((?:\s*\\end\{(?:split|cases)\})*)", row.tex, re.DOTALL
        ).groups()  # type: ignore[union-attr]
        row.tex = f"{body}{mark}{end}"
