"""Arranges a derivation's prose, equations and tables into the blocks of a section."""

import itertools
import re
from dataclasses import dataclass

from mpmath import mp

from derive.core.entries import Claim, Equation, Table, Text
from derive.core.errors import DerivationError
from derive.core.symbols import Quantity
from derive.core.variable import Var
from derive.latex.breaking import plain
from derive.latex.equations import ROOM, typeset
from derive.latex.printer import Printer
from derive.latex.width import width
from derive.oracle.special import Undefined, Unreliable
from derive.printing.notation import Notation
from derive.printing.tex_text import escape
from derive.verify.verifier import Verifier

_PLACEHOLDER = re.compile(r"\{(@?)([^\W\d]\w*)\}")
_TABLE_DIGITS = 4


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


@dataclass
class Tabular:
    headings: list[str]
    rows: list[list[str]]
    kind = "table"


Block = Prose | Display | Tabular


class Section:
    def __init__(self, verifier: Verifier, notation: Notation) -> None:
        self.verifier, self.notation = verifier, notation
        self.derivation = verifier.derivation
        self.entries = [e for e in self.derivation.entries if getattr(e, "shown", True)]
        self.equations = {
            entry: typeset(verifier.sheet, entry, notation)
            for entry in self.entries
            if isinstance(entry, Quantity | Claim)
        }
        texts = [entry.text for entry in self.entries if isinstance(entry, Text)]
        self._cited = {name for text in texts for at, name in _PLACEHOLDER.findall(text) if at}
        self._narrated = bool(texts)

    def blocks(self) -> list[Block]:
        blocks: list[Block] = []
        run: list[Equation] = []
        for entry in self.entries:
            if run and (isinstance(entry, Text | Table) or entry.note):
                blocks.append(self._display(run))
                run = []
            if isinstance(entry, Text):
                blocks.append(Prose(self._prose(entry), entry.heading and escape(entry.heading)))
            elif isinstance(entry, Table):
                blocks.append(self.table(entry))
            else:
                blocks += [Prose(escape(entry.note))] if entry.note else []
                run.append(entry)
        blocks += [self._display(run)] if run else []
        for block, following in itertools.zip_longest(blocks, blocks[1:]):
            if isinstance(block, Display) and self._narrated:
                _punctuate(block, following)
        return blocks

    def _prose(self, entry: Text) -> str:
        parts = _PLACEHOLDER.split(entry.text)
        text = escape(parts[0])
        for at, name, after in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
            item = self.derivation.names.get(name)
            if at and isinstance(item, Quantity | Claim):
                text = text.removesuffix(" ") + "~" * text.endswith(" ")
                text += rf"\eqref{{{self.notation.label(item)}}}"
            elif not at and isinstance(item, Var):
                text += f"${plain(Printer(self.notation).symbol(item))}$"
            else:
                wanted = "equation" if at else "symbol"
                raise DerivationError(f"the text mentions no known {wanted}: {name}", entry.where)
            text += escape(after)
        return text

    def _label(self, equation: Equation) -> str | None:
        """Among prose, only what is labelled or cited gets a number."""
        named = equation.label or equation.name in {*self._cited, *self.notation.labels}
        return self.notation.label(equation) if named or not self._narrated else None

    def _display(self, run: list[Equation]) -> Display:
        found = {e.name: Row(self.equations[e], self._label(e)) for e in run}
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
            if joined and loose and width(joined) <= ROOM + 1.5:
                rows[-1].tex = joined
            else:
                rows.append(row)
        return Display(rows)

    def table(self, table: Table) -> Tabular:
        oracle = self.verifier.oracle
        rows = []
        for values in table.rows:
            cells = []
            for heading, formula in table.columns:
                missing = set(self.verifier.symbols(formula, tuple(values))) - values.keys()
                names = sorted(var.name for var in missing if var in self.derivation.inputs)
                names = [name for name in names if name not in self._grid_indices()]
                if names or oracle.graph.axes(formula):
                    problem = f"needs a value for {names[0]}" if names else "is not a scalar"
                    raise DerivationError(f"the column '{heading}' {problem}", table.where)
                try:
                    cells.append(_number(oracle.estimate(formula, values, 2 * _TABLE_DIGITS).value))
                except (Undefined, Unreliable) as error:
                    raise DerivationError(
                        f"the column '{heading}': {error}", table.where
                    ) from error
            rows.append(cells)
        return Tabular([escape(heading) for heading, _ in table.columns], rows)

    def _grid_indices(self) -> list[str]:
        return [batch.axis.name for batch in self.derivation.ranges if batch.points is not None]


def _number(value: object) -> str:
    digits, _, exponent = mp.nstr(value, _TABLE_DIGITS, strip_zeros=False, min_fixed=-3).partition(
        "e"
    )
    return rf"{digits} \times 10^{{{int(exponent)}}}" if exponent else digits.rstrip(".")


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
    goes_on = (
        isinstance(following, Prose) and not following.heading and following.text[:1].islower()
    )
    for row in display.rows:
        mark = "," if goes_on or row is not display.rows[-1] else "."
        body, end = re.fullmatch(
            r"(.*?)((?:\s*\\end\{(?:split|cases)\})*)", row.tex, re.DOTALL
        ).groups()  # type: ignore[union-attr]
        row.tex = f"{body}{mark}{end}"
