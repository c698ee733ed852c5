"""A side of a relation as TeX again, for the page."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import replace

from derive.audit.limits import Unreadable
from derive.audit.source import signs
from derive.audit.syntax.atoms import Glyph, Row, show
from derive.audit.syntax.fences import fenced, unpunctuated


def as_printed(side: Row) -> str:
    with contextlib.suppress(Unreadable):
        side = fenced(side)
    tex = show(tuple(_printed(unpunctuated(side))), whole=True)
    tex = re.sub(r"\^(?:(')|\{('+)\})", r"\1\2", tex)
    return re.sub(r"\\text\{([a-z]+)\}(?![}\s])", r"\\operatorname{\1}", tex)


def _printed(row: Row) -> Iterator[Glyph]:
    """With the author's own signs, and brackets that grow with what they hold."""
    for atom in row:
        parts = tuple(tuple(_printed(part)) for part in atom.parts)
        sub, sup = (script and tuple(_printed(script)) for script in (atom.sub, atom.sup))
        atom = replace(atom, text=atom.typed or atom.text, parts=parts, sub=sub, sup=sup)
        if atom.kind == "fence" and (atom.text == r"\left." or any(map(_is_tall, parts[0]))):
            closer = signs.PAIRS[atom.text].removeprefix(r"\right")
            yield Glyph("sign", r"\left" + atom.text.removeprefix(r"\left"))
            yield from parts[0]
            yield Glyph("sign", rf"\right{closer}", sub=sub, sup=sup)
        elif not atom.is_sign("&", "\\\\"):
            yield atom


def _is_tall(atom: Glyph) -> bool:
    return atom.kind in ("frac", "binom", "matrix") or atom.is_sign(r"\sum", r"\prod", r"\int")
