"""Which printed lines of a display belong together, and what is only a remark beside them."""

import itertools
import re

from derive.audit.source import signs
from derive.audit.syntax.atoms import Glyph, Row, show
from derive.audit.syntax.fences import split, unpunctuated

CONDITION_WORDS = r"if|iff|for|for all|for each|for every|when|whenever|at|given|provided|case"
_JOINING_WORDS = (
    "and|or|so|hence|thus|then|where|with|since|because|therefore|while|but|i\\.e\\.|let"
    "|subject ?to|such that|s\\. ?t|as|a\\.[se]|w\\.p|i\\.i\\.d|almost surely"
)
_CONNECTIVE = re.compile(
    rf"[,;. ]*(?:(?P<condition>{CONDITION_WORDS})|{_JOINING_WORDS})\b.*|[,;. ]*i\.e\..*",
    re.IGNORECASE,
)
_REASON = re.compile(r"(?:\(\\text\{(?:by|since|us\w+|from|as|def\w+)\b|\\text\{\(\w).*\)\}?", re.I)
OPEN_ENDED = signs.OPERATORS | signs.RELATIONS


def opened(row: Row) -> Row:
    """Without the layouts and the outer brackets that hold whole equations."""
    row = unpunctuated(row) + tuple(a for a in row[len(unpunctuated(row)) :] if a.kind == "label")
    seen = [atom for atom in row if atom.kind != "label"]
    tables = [atom for atom in seen if atom.kind == "environment"]
    braces = (r"\{", r"\}", r"\left.", r"\right.")
    alone = len(tables) == 1 and all(atom is tables[0] or atom.is_sign(*braces) for atom in seen)
    if alone and tables[0].text in (*signs.CASES, *signs.LAYOUTS, "array"):
        return opened(tables[0].parts[0] + tuple(a for a in row if a.kind == "label"))
    atoms: list[Glyph] = []
    for k, atom in enumerate(row):
        is_layout = (
            atom.kind == "environment" and atom.text in (*signs.LAYOUTS, "array") and atom.is_bare
        )
        if is_layout and not (k and row[k - 1].is_sign(r"\{")) and relations_in(atom.parts[0]):
            atoms += opened(atom.parts[0])
        else:
            atoms.append(atom)
    return unbracketed(tuple(atoms)) or tuple(atoms)


def unbracketed(row: Row) -> Row:
    """What is inside, if the row is a relation in round brackets."""
    round_ = len(row) > 2 and row[0].is_sign("(") and row[-1].is_sign(")") and row[-1].is_bare
    return row[1:-1] if round_ and all(depths_of(row)[1:-1]) and relations_in(row[1:-1]) else ()


def partners(row: Row) -> dict[int, int]:
    """Where each bracket is closed, if it is. An interval may open with ( and close with ]."""
    found, waiting = {}, list[int]()
    for k, atom in enumerate(row):
        if atom.kind == "sign" and atom.text in signs.BRACKETS:
            waiting.append(k)
        elif atom.kind == "sign" and atom.text in signs.BRACKETS.values():
            kinds = (")", "]") if atom.text in (")", "]") else (atom.text,)
            if fitting := [j for j in waiting if signs.BRACKETS[row[j].text] in kinds]:
                found[fitting[-1]] = k
                del waiting[waiting.index(fitting[-1]) :]
    return found


def depths_of(row: Row) -> list[int]:
    """How many pairs of brackets are around each atom."""
    steps = [0] * len(row)
    for start, end in partners(row).items():
        steps[start + 1] += 1
        steps[end] -= 1
    return list(itertools.accumulate(steps))


def relations_in(row: Row, kinds: set[str] = signs.RELATIONS) -> list[int]:
    depths = depths_of(row)
    return [k for k, atom in enumerate(row) if not depths[k] and atom.text in kinds]


def content(row: Row) -> Row:
    return tuple(
        a for a in row if not a.is_sign("&", r"\quad", "\\\\", r"\left.") and a.kind != "label"
    )


def logical_lines(row: Row, opener: str) -> list[Row]:
    """The printed lines, with those that go on from the one before joined to it."""
    printed: list[list[Glyph]] = [[]]
    for atom, depth in zip(row, depths_of(row), strict=True):
        if atom.is_sign("\\\\") and not depth:
            if not content(tuple(printed[-1])):  # a blank line
                continue
            printed.append([])
        printed[-1].append(atom)
    rows = [_without_a_note(tuple(line)) for line in printed if line]
    lines: list[Row] = []
    remarks: list[Row] = []
    for k, line in enumerate(rows):
        following = content(rows[k + 1]) if k + 1 < len(rows) else ()
        if lines and _goes_on(lines[-1], line, following, opener):
            kept, remark = _without_remark(lines[-1], line)
            lines[-1], remarks[-1] = kept + line, remarks[-1] + remark
        else:
            lines.append(line)
            remarks.append(())
    return [line + remark for line, remark in zip(lines, remarks, strict=True)]


def _without_a_note(line: Row) -> Row:
    """A row may start with a remark in brackets, or be only that, or dots for more rows."""
    own = unpunctuated(content(line))
    first = next(iter(relations_in(line)), 0)
    if _REASON.fullmatch(show(content(line[:first]), whole=True)) and line[0].is_sign("\\\\"):
        return (line[0], *line[first:])
    is_a_note = show(own) == r"\vdots" or (own and own[0].kind == "text" and _is_in_brackets(own))
    return tuple(atom for atom in line if atom.kind == "label") if is_a_note else line


def _goes_on(before: Row, line: Row, following: Row, opener: str) -> bool:
    last, own = content(before), content(line)
    if last and last[-1].is_sign(*signs.IMPLICATIONS):
        return True
    if not last or not own or last[-1].text in OPEN_ENDED:
        return True
    if own[0].is_relation or connective(own[0]) == "condition":
        return True
    if last[-1].is_sign(",", ";", "."):
        return False
    if own[0].is_sign(*signs.OPERATORS - {"-"}) or not relations_in(before):
        return not (opener == "gather" and not own[0].is_sign(*signs.OPERATORS))
    indented = not content(split(line, "&")[0]) and len(split(line, "&")) > 1
    if relations_in(line):
        return own[0].is_sign("-") and (indented or opener == "multline")
    starts_a_chain = bool(following) and following[0].is_relation
    return own[0].is_sign("-") or not starts_a_chain


def _without_remark(before: Row, line: Row) -> tuple[Row, Row]:
    """A chain's line, and any relation in the remark at its end, to go after the chain."""
    own = content(line)
    if not own or own[0].text not in OPEN_ENDED:
        return before, ()
    labels = tuple(atom for atom in before if atom.kind == "label")
    row, depths = unpunctuated(before), depths_of(unpunctuated(before))
    start = max((k for k, atom in enumerate(row) if atom.is_sign("\\\\")), default=0)
    for k in range(max(start, 1), len(row)):
        if not depths[k] and (is_remark(row, k) or connective(row[k])):
            remark = (Glyph("sign", ","), *row[k:]) if relations_in(row[k:]) else ()
            return unpunctuated(row[:k]) + labels, remark
    return row + labels, ()


def is_remark(row: Row, k: int) -> bool:
    """Whether words, or an equation's number, stand apart from here to the end of the row."""
    if not k or not row[k - 1].is_sign("&", r"\quad", ",", ";", "."):
        return row[k].kind == "text" and _is_in_brackets(row[k:])
    if row[k].kind not in ("word", "text") and row[k].text not in ("(", "[", r"\because"):
        return False
    before, rest = content(row[:k]), content(unpunctuated(row[k:]))
    if not rest or not relations_in(before) or before[-1].text in OPEN_ENDED:
        return False
    first = rest[1] if rest[0].is_sign("(", "[") and len(rest) > 1 else rest[0]
    if first.kind == "number":
        return len(rest) == 3 and rest[0].is_sign("(") and first.text.isdigit()
    is_prose = first.kind == "text" or (first.kind == "word" and first is rest[-1])
    return first.is_bare and (is_prose or first.text in ("by", "using", "from", r"\because"))


def _is_in_brackets(row: Row) -> bool:
    """As \\text{(by $x$'s symmetry)} is, whose words and mathematics take turns."""
    last = content(row)[-1]
    return row[0].text.startswith("(") and last.kind in ("text", "sign") and last.text.endswith(")")


def connective(atom: Glyph) -> str | None:
    if atom.is_sign(r"\forall"):
        return "condition"
    match = (
        _CONNECTIVE.fullmatch(atom.text) if atom.kind in ("word", "text") and atom.is_bare else None
    )
    return None if match is None else "condition" if match["condition"] else "joining"
