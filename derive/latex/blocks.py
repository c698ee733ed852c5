"""The blocks that a file is made of, and the last touches that fit them to the page."""

import itertools
import re
import textwrap
from dataclasses import dataclass, field

from derive.latex.tables import Tabular
from derive.latex.width import width
from derive.printing.tex_text import escape

_MOST_LINES = 12  # in one display, which LaTeX does not break across pages
_LETTER = 0.47  # in em, of running text
_NO_NUMBER = 1.5  # in em, that a row gains if it has no number
_CONDITION = re.compile(r" \\quad \\text\{if \} [^&]*$")


@dataclass
class Prose:
    text: str
    heading: str | None = None
    is_latex: bool = False  # an author's own, whose lines stay as they are
    starts_paragraph: bool = False
    kind = "prose"

    @property
    def goes_on(self) -> bool:
        """Whether it continues the sentence before it."""
        return not self.heading and self.text[:1].islower()


@dataclass(eq=False)
class NumberedFormula:
    tex: str
    label: str | None = None
    asides: list[str] = field(default_factory=list)  # plain text, to stand beside it


@dataclass
class DisplayBlock:
    rows: list[NumberedFormula]
    kind = "display"


@dataclass
class Float:
    table: Tabular
    caption: str
    label: str
    kind = "table"


Block = Prose | DisplayBlock | Float


def finished(blocks: list[Block], room: float, punctuated: bool = True) -> list[Block]:
    """With short formulas side by side, and each display punctuated and no taller than a page."""
    done: list[Block] = []
    for block, following in itertools.zip_longest(blocks, blocks[1:]):
        if not isinstance(block, DisplayBlock):
            done.append(block)
            continue
        rows: list[NumberedFormula] = []
        for row in block.rows:
            if not (rows and set_beside(rows[-1], row, room + _NO_NUMBER)):
                rows.append(row)
        goes_on = isinstance(following, DisplayBlock) or getattr(following, "goes_on", False)
        for row in rows if punctuated else ():
            row.tex = _punctuated(row.tex, "," if goes_on or row is not rows[-1] else ".")
        done += _paged([_with_asides(row, room) for row in rows])
    return done


def set_beside(first: NumberedFormula, second: NumberedFormula, room: float) -> bool:
    """Adds the second to the first's row, if both are plain and they fit."""
    conditions = [_CONDITION.findall(formula.tex) for formula in (first, second)]
    joined = f"{_CONDITION.sub('', first.tex)},\n\\qquad {second.tex}"
    is_plain = not any(formula.label or formula.asides for formula in (first, second))
    fits = conditions[0] == conditions[1] and r"\begin" not in joined and width(joined) <= room
    if is_plain and fits:
        first.tex = joined
    return is_plain and fits


def _punctuated(tex: str, mark: str) -> str:
    return re.sub(r"(\s*\\end\{(split|cases|aligned)\})*\Z", rf"{mark}\g<0>", tex, count=1)


def _with_asides(row: NumberedFormula, room: float) -> list[NumberedFormula]:
    """Beside the formula if there is room, and otherwise right below it."""
    if not row.asides:
        return [row]
    text = f"({'; '.join(row.asides)})"
    if r"\begin" not in row.tex and width(row.tex) + 1 + _LETTER * len(text) <= room:
        return [NumberedFormula(rf"{row.tex} \quad \text{{{escape(text)}}}", row.label)]
    below = textwrap.wrap(text, int(room / _LETTER), break_on_hyphens=False)
    return [row, *(NumberedFormula(rf"\text{{{escape(line)}}}") for line in below)]


def _paged(groups: list[list[NumberedFormula]]) -> list[DisplayBlock]:
    displays: list[DisplayBlock] = []
    lines = _MOST_LINES
    for rows in groups:
        height = sum(1 + row.tex.count(r"\\") for row in rows)
        if lines + height > _MOST_LINES:
            displays.append(DisplayBlock([]))
            lines = 0
        displays[-1].rows += rows
        lines += height
    return displays
