"""Numbers as they are typed, with a decimal point, a decimal comma or groups of thousands."""

import re
from dataclasses import replace
from fractions import Fraction

from derive.audit.limits import Unreadable
from derive.audit.syntax.atoms import Glyph, Row

_GROUPED = re.compile(r"[1-9]\d{0,2}(?:,\d{3})+(?:\.\d*)?")


def values(text: str) -> list[Fraction]:
    """What it may mean, the likelier first. Only a number such as 1,500 has two."""
    if re.fullmatch(r"\d+\.?\d*\.?|\.\d+\.?", text):
        return [Fraction(text.rstrip("."))]
    found = []
    if _GROUPED.fullmatch(text):
        found.append(Fraction(text.replace(",", "").rstrip(".")))
    if re.fullmatch(r"\d+,\d+\.?", text) and not (found and ",000" in text):
        found.append(Fraction(text.rstrip(".").replace(",", ".")))
    if not found:
        raise Unreadable(f"{text} is not a number")
    return found


def with_commas_joined(row: Row, depths: list[int]) -> Row:
    """Outside brackets, 0,5 and 1,000 are numbers, unless they list values as in k = 0,1."""
    atoms: list[Glyph] = []
    at = 0
    while at < len(row):
        end = at + 1
        while not depths[at] and end + 1 < len(row) and row[end].is_tight:
            end += 2
        text = "".join(atom.text for atom in row[at:end])
        is_number = _GROUPED.fullmatch(text) or (end == at + 3 and not _lists(row, at, end))
        if end > at + 1 and is_number:
            atoms.append(replace(row[end - 1], text=text))
        else:
            atoms += row[at:end]
        at = end
    return tuple(atoms)


def _lists(row: Row, start: int, end: int) -> bool:
    before, after = row[:start], row[end : end + 1]
    if after and (after[0].is_sign(",", r"\dots") or "." in row[start].text):
        return True
    before = tuple(atom for atom in before[-5:] if not atom.is_sign("&", "-", "+"))
    named = len(before) > 1 and before[-1].is_sign("=") and before[-2].kind == "name"
    is_plain = named and not (before[:-2] and before[-3].kind in ("name", "number", "frac"))
    goes_on = bool(after) and after[0].kind in ("name", "frac", "root")
    return is_plain and not goes_on
