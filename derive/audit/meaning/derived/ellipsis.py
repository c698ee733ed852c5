"""Reads dots between terms that show their pattern."""

from collections.abc import Iterator
from dataclasses import replace

from derive.audit.syntax.atoms import Atom, Row
from derive.audit.syntax.fences import split


def without_ellipsis(row: Row) -> Row:
    """a_1 a_2 \\dots a_N as a product over n, and the same with + as a sum."""
    if sum(atom.is_sign(r"\dots") for atom in row) != 1:
        return row
    start, last = split(row, r"\dots")
    joint = last[:1] if last and last[0].is_sign("+", r"\cdot") else ()
    last = last[len(joint) :]
    if joint != (Atom("sign", "+"),) and any(atom.is_sign("+", "-", "/") for atom in last):
        return row
    for size in dict.fromkeys(_subscripts(last)):
        terms = [_reindexed(last, size, (Atom("number", str(k)),)) + joint for k in (1, 2, 3)]
        if any(start == sum(terms[:count], ()) for count in (1, 2, 3)):
            index = Atom("name", "n", sup=(Atom("sign", "'"),))
            sign = r"\sum" if joint and joint[0].text == "+" else r"\prod"
            big = Atom("sign", sign, sub=(index, Atom("sign", "="), Atom("number", "1")), sup=size)
            return (big, Atom("fence", "(", (_reindexed(last, size, (index,)),)))
    return row


def _subscripts(row: Row) -> Iterator[Row]:
    for atom in row:
        if atom.sub:
            yield atom.sub
        for part in (*atom.parts, atom.sup or ()):
            yield from _subscripts(part)


def _reindexed(row: Row, old: Row, new: Row) -> Row:
    return tuple(
        replace(
            atom,
            sub=new if atom.sub == old else atom.sub,
            sup=atom.sup and _reindexed(atom.sup, old, new),
            parts=tuple(_reindexed(part, old, new) for part in atom.parts),
        )
        for atom in row
    )
