"""Pairs the brackets and bars of one side of an equation, and lays out its cases."""

import re
from dataclasses import replace

from derive.audit import limits
from derive.audit.limits import Unreadable
from derive.audit.source import signs
from derive.audit.syntax.atoms import Glyph, Row, show

_COMMA = Glyph("sign", ",")
_BARS = {r"\lvert": "|", r"\lVert": r"\|"}
_CLOSING_BARS = {r"\rvert": "|", r"\rVert": r"\|"}


def split(row: Row, *separators: str) -> list[Row]:
    pieces: list[list[Glyph]] = [[]]
    for atom in row:
        if atom.is_sign(*separators):
            pieces.append([])
        else:
            pieces[-1].append(atom)
    return [tuple(piece) for piece in pieces]


def unpunctuated(row: Row) -> Row:
    end = len(row)
    while end and (
        row[end - 1].is_sign(".", ",", ";", r"\quad", "&") or row[end - 1].kind == "label"
    ):
        end -= 1
    return row[:end]


def _unfolded(row: Row) -> list[Glyph]:
    """The row on one line. An operator that is repeated across a break counts once."""
    atoms: list[Glyph] = []
    broken = False
    for k, atom in enumerate(row):
        if (
            atom.kind == "environment"
            and atom.text in signs.LAYOUTS
            and atom.is_bare
            and not _is_cases(row, k)
        ):
            atoms += _unfolded(unpunctuated(atom.parts[0]))
        elif atom.is_sign("&", "\\\\", r"\quad") or atom.kind == "label":
            broken |= atom.is_sign("\\\\")
        elif broken and atom.is_sign(r"\left.") and atoms and atoms[-1].is_sign(r"\right."):
            atoms.pop()
        else:
            if not (broken and atoms and atom.is_sign("+", r"\cdot") and atoms[-1] == atom):
                atoms.append(atom)
            broken = False
    return atoms


def _is_cases(row: Row | list[Glyph], k: int) -> bool:
    """Whether it is a table behind a lone opening brace."""
    is_opened = k > 0 and row[k].kind == "environment" and row[k - 1].is_sign(r"\{")
    return is_opened and all(atom.is_sign(r"\right.") for atom in row[k + 1 : k + 2])


def fenced(row: Row, depth: int = 0) -> Row:
    """`row` with each bracketed part as one atom, at every level."""
    atoms = _unfolded(row)
    for k in reversed(range(len(atoms))):
        if _is_cases(atoms, k):
            atoms[k - 1 : k + 2] = [replace(atoms[k], text="cases")]
    for bar, ends in (("|", (r"\lvert", r"\rvert")), (r"\|", (r"\lVert", r"\rVert"))):
        sided = [atom.text for atom in atoms if bar != "|" or not atom.sub]
        if sided.count(ends[0]) != sided.count(ends[1]):  # then their sides tell nothing
            atoms = [replace(atom, text=bar) if atom.text in ends else atom for atom in atoms]
    stack: list[tuple[Glyph, list[Glyph]]] = [(Glyph("sign", ""), [])]

    def settle() -> None:
        """What was opened last has no partner: a bar separates, and \\left. is nothing."""
        opener, inside = stack.pop()
        if opener.text not in ("|", r"\|", r"\left."):
            raise Unreadable(f"the bracket {opener.text} is not closed")
        bar = replace(opener, text=r"\mid", typed=opener.text * (opener.text == r"\|"))
        stack[-1][1].extend([bar] * ("|" in opener.text) + inside)

    def close(closer: Glyph) -> None:
        opener, inside = stack.pop()
        text = _BARS.get(opener.text, opener.text)
        for k in reversed(range(1, len(inside))):
            if inside[k].is_sign(r"\mid") and inside[k] == inside[k - 1]:
                inside[k - 1 : k + 1] = [replace(inside[k], typed=r"\|")]
        stack[-1][1].append(
            replace(closer, kind="fence", text=text, parts=(tuple(inside),), line=opener.line)
        )

    for atom in atoms:
        if depth + len(stack) > limits.NESTING:
            raise Unreadable(f"it is nested deeper than the limit of {limits.NESTING}")
        atom = _inside(atom, depth + len(stack))
        (opener, inside), text = stack[-1], atom.text if atom.kind == "sign" else ""
        if text in signs.BRACKETS.values():
            while stack[-1][0].text in ("|", r"\|", r"\left."):
                settle()
            is_interval = stack[-1][0].text + text in ("(]", "[)") and any(
                part.is_sign(",") for part in stack[-1][1]
            )
            if signs.BRACKETS.get(stack[-1][0].text) != text and not is_interval:
                raise Unreadable(f"the bracket {text} closes nothing of its kind")
            close(atom)
        elif text in ("|", r"\|", *_CLOSING_BARS):
            bar = _CLOSING_BARS.get(text, text)
            after_operand = bool(inside) and not inside[-1].is_sign(*signs.OPERATORS)
            after_operand |= len(inside) == 1 and inside[0].is_sign(r"\cdot")  # as in |·|
            evaluates = bar == "|" and atom.sub is not None
            if (_BARS.get(opener.text, opener.text) == bar and after_operand) or (
                evaluates and opener.text == r"\left."
            ):
                close(atom)
            elif evaluates:
                inside.append(replace(atom, text="|"))
            elif atom.is_bare and (text == bar or opener.text in signs.BRACKETS):
                stack.append((replace(atom, text=bar), []))
            else:
                raise Unreadable(f"the bar {show((atom,))} closes nothing")
        elif text in (*signs.BRACKETS, *_BARS, r"\left."):
            if not atom.is_bare:
                raise Unreadable(f"an opening bracket carries a script: {show((atom,))}")
            stack.append((atom, []))
        elif text != r"\right.":
            inside.append(atom)
    while len(stack) > 1:
        settle()
    return tuple(stack[0][1])


def _inside(atom: Glyph, depth: int) -> Glyph:
    if atom.is_bare and not atom.parts:
        return atom
    if atom.kind == "environment" and atom.text in signs.CASES:
        atom = replace(atom, kind="cases", text="cases", parts=_branches(atom.parts[0]))
    elif atom.kind == "environment" and atom.text.endswith(("matrix", "array")):
        lines = [split(line, "&") for line in split(atom.parts[0], "\\\\") if line] or [[()]]
        width = max(map(len, lines))
        cells = tuple(cell for line in lines for cell in (*line, *[()] * (width - len(line))))
        atom = replace(atom, kind="matrix", text=f"{atom.text} {width}", parts=cells)
    if atom.sub and atom.kind in ("sign", "word"):  # each line of a range is one condition
        below = atom.sub[0].parts[0] if atom.sub[0].kind == "environment" else atom.sub
        atom = replace(atom, sub=tuple(_COMMA if a.is_sign("\\\\") else a for a in below))
    sub, sup = (None if part is None else fenced(part, depth) for part in (atom.sub, atom.sup))
    return replace(atom, parts=tuple(fenced(part, depth) for part in atom.parts), sub=sub, sup=sup)


def _branches(table: Row) -> tuple[Row, ...]:
    """Each branch's value, then its condition."""
    parts: list[Row] = []
    pending: Row = ()
    for line in split(table, "\\\\"):
        value, *cells = split(unpunctuated(line), "&")
        while not value and cells:
            value, *cells = cells
        condition = tuple(atom for cell in cells for atom in cell)
        if not condition:
            cut = next((k for k, atom in enumerate(value) if _starts_a_condition(atom)), len(value))
            value, condition = value[:cut], value[cut:]
        pending += value
        if condition:  # a line without one is continued on the next
            parts += [unpunctuated(pending), condition]
            pending = ()
    return (*parts, pending, ()) if pending or not parts else tuple(parts)


def _starts_a_condition(atom: Glyph) -> bool:
    is_prose = atom.kind in ("word", "text") and re.match(r"(?:if|for|when|otherwise)\b", atom.text)
    return bool(is_prose)
