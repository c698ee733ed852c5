"""What a reader sees of a formula: symbols with scripts, without spacing or decoration."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from derive.audit.source import signs

IN_WORDS = "(in words)"  # the text of a part that the prose gives


@dataclass(frozen=True)
class Glyph:
    """A symbol with its scripts.

    `kind` is name, number, word, text, sign, frac, binom, root, environment, fence, cases or
    matrix. A matrix's parts are its cells, and its text is its environment and its width.
    """

    kind: str
    text: str
    parts: tuple[Row, ...] = ()
    sub: Row | None = None
    sup: Row | None = None
    line: int = field(default=0, compare=False)
    end_line: int = field(default=0, compare=False)
    is_tight: bool = field(default=False, compare=False)  # a comma with a digit on each side
    note: str = field(default="", compare=False)  # what is written over a sign, such as iid
    typed: str = field(default="", compare=False)  # a sign that is read as another, such as ×
    follows: bool = field(default=False, compare=False)  # a letter typed right after another

    @property
    def is_bare(self) -> bool:
        return self.sub is None and self.sup is None

    def is_sign(self, *texts: str) -> bool:
        return self.kind == "sign" and self.text in texts

    @property
    def is_relation(self) -> bool:
        return self.kind == "sign" and self.text in signs.RELATIONS

    @property
    def is_unknown(self) -> bool:
        """Whether it is a macro that nothing defines."""
        is_a_command = self.kind == "name" and re.fullmatch(r"\\[A-Za-z@]+|\\.", self.text)
        return bool(is_a_command) and self.text not in signs.LETTERS


Row = tuple[Glyph, ...]


def atoms_in(row: Row) -> Iterator[Glyph]:
    for atom in row:
        yield atom
        for part in (*atom.parts, atom.sub or (), atom.sup or ()):
            yield from atoms_in(part)


def show(row: Row, *, whole: bool = False) -> str:
    """TeX for a message."""
    text = functools.reduce(_followed_by, map(_show, row), "")
    return text if whole or len(text) <= 120 else f"{text[:117]}..."


def _followed_by(text: str, piece: str) -> str:
    runs_on = piece[:1].isalnum() and re.search(r"\\[A-Za-z]+$", text[-40:])
    return f"{text} {piece}" if runs_on else text + piece


def _show(atom: Glyph) -> str:
    parts = [show(part, whole=True) for part in atom.parts]
    if atom.kind == "fence":
        text = _followed_by(atom.text, parts[0]) + signs.PAIRS[atom.text]
    elif atom.kind == "root" and parts[1:]:
        text = rf"\sqrt[{parts[1]}]{{{parts[0]}}}"
    elif atom.kind in ("frac", "binom", "root", "name"):
        text = atom.text + "".join(f"{{{part}}}" for part in parts)
    elif atom.kind in ("environment", "cases", "matrix"):
        name, _, width = atom.text.replace("array", "matrix").partition(" ")
        count = int(width or 2)
        lines = (" & ".join(parts[k : k + count]) for k in range(0, len(parts), count))
        text = rf"\begin{{{name}}}" + r" \\ ".join(lines) + rf"\end{{{name}}}"
    else:
        text = rf"\text{{{atom.text}}}" if atom.kind in ("word", "text") else atom.text
    for mark, script in (("_", atom.sub), ("^", atom.sup)):
        if script is not None:
            inside = show(script)
            text += mark + (inside if len(inside) == 1 else f"{{{inside}}}")
    return text
