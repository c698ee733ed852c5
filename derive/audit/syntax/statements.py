"""Cuts a span into statements: chains of relations, and the conditions beside them."""

import contextlib
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from derive.audit.limits import Unreadable
from derive.audit.source import signs
from derive.audit.source.spans import MathSpan
from derive.audit.source.tokens import Stream
from derive.audit.syntax.atoms import Glyph, Row, build, show
from derive.audit.syntax.fences import fenced, split, unpunctuated
from derive.audit.syntax.numbers import with_commas_joined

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
_OPEN_ENDED = signs.OPERATORS | signs.RELATIONS


@dataclass(eq=False)
class Statement:
    """`sides[k]`, `relations[k]`, `sides[k + 1]` is one link."""

    span: MathSpan
    sides: list[Row]
    relations: list[Glyph]
    labels: list[tuple[int, str]] = field(default_factory=list)  # with their lines
    conditions: list["Statement"] = field(default_factory=list)
    others: list[Row] = field(default_factory=list)  # as the a of a, b > 0
    lead: str = ""  # the word before it, within the span
    is_listing: bool = False  # as in k = 0, 1
    is_implied: bool = False  # it stands beside an arrow of implication
    earlier: "Statement | None" = None  # in a span before, whose last side is this one's first

    @property
    def is_continued(self) -> bool:
        return self.earlier is not None

    def is_equality(self, k: int) -> bool:
        return self.relations[k].text in signs.EQUALITIES

    def link(self, k: int) -> tuple[Row, Row]:
        return fenced(self.sides[k]), fenced(self.sides[k + 1])

    def joined(self, links: int | None = None) -> Row:
        """The first links, or all of them, as one row."""
        pairs = list(zip(self.relations, self.sides[1:], strict=True))[:links]
        return fenced(_content(sum(((sign, *side) for sign, side in pairs), self.sides[0])))

    def is_exempt(self, k: int) -> bool:
        """A skip comment covers its display, or only its own row where rows are equations."""
        span, (line, end_line) = self.span, self.lines(k)
        if span.opener not in signs.ROWWISE or not span.skips:
            return bool(span.skips)
        rows = {token.line for token in span.tokens if token.text in ("=", "&")}
        return any(
            line <= mark <= end_line
            or (
                mark in (span.line, span.end_line)
                and (mark not in rows or (above and mark == span.line))
            )
            for mark, above in span.skips
        )

    def lines(self, k: int) -> tuple[int, int]:
        """A later link starts at its sign, since its left side is the link before's."""
        own = k == 0 and not self.is_continued
        return lines_of((*self.sides[k] * own, self.relations[k], *self.sides[k + 1]))

    def label(self, k: int) -> str | None:
        start = self.lines(k)[0]
        later = [label for line, label in self.labels if line >= start]
        return later[0] if later else self.labels[-1][1] if self.labels else None


def lines_of(row: Row) -> tuple[int, int]:
    seen = [atom for atom in _content(row) if atom.line]
    return min(atom.line for atom in seen), max(atom.end_line for atom in seen)


def statements(span: MathSpan) -> list[Statement]:
    row = _opened(build(span.tokens))
    row = with_commas_joined(row, _depths(row))
    found: list[Statement] = []
    lines = _logical_lines(row, span.opener)
    if len(lines) == 1 or span.opener in ("equation", "multline"):
        shared = [atom for atom in row if atom.kind == "label"]
    else:
        shared = []
    for line in lines:
        labels = [(a.line, a.text) for a in shared or line if a.kind == "label"]
        for statement in _clauses(tuple(a for a in line if a.kind != "label"), span):
            statement.labels = labels
            found.append(statement)
    hidden = [
        atom
        for atom in row
        if atom.kind == "environment" and _relations(atom.parts[0], signs.EQUALITIES)
    ]
    if not found and hidden:
        raise Unreadable(rf"\begin{{{hidden[0].text}}} holds an equality that cannot be placed")
    return found


def named_parts(span: MathSpan) -> Iterator[Statement]:
    """What a brace names, as in \\underbrace{a + b}_{=: S}. A small letter may be a count."""
    for k, token in enumerate(span.tokens):
        if token.text in (r"\underbrace", r"\overbrace"):
            stream = Stream(span.tokens[k + 1 :])
            part = stream.argument()
            with contextlib.suppress(Unreadable):
                label = (
                    build(stream.argument() or [])
                    if stream.accept("_") or stream.accept("^")
                    else ()
                )
                name = tuple(atom for atom in label if not atom.is_sign(*signs.EQUALITIES))
                is_a_name = [atom.kind for atom in name] == ["name"]
                if part and is_a_name and (name != label or not re.fullmatch("[a-z]", show(name))):
                    yield Statement(span, [name, build(part)], [Glyph("sign", ":=")])


def _opened(row: Row) -> Row:
    """Without the layouts and the outer brackets that hold whole equations."""
    row = unpunctuated(row) + tuple(a for a in row[len(unpunctuated(row)) :] if a.kind == "label")
    seen = [atom for atom in row if atom.kind != "label"]
    tables = [atom for atom in seen if atom.kind == "environment"]
    braces = (r"\{", r"\}", r"\left.", r"\right.")
    alone = len(tables) == 1 and all(atom is tables[0] or atom.is_sign(*braces) for atom in seen)
    if alone and tables[0].text in (*signs.CASES, *signs.LAYOUTS, "array"):
        return _opened(tables[0].parts[0] + tuple(a for a in row if a.kind == "label"))
    atoms: list[Glyph] = []
    for k, atom in enumerate(row):
        is_layout = (
            atom.kind == "environment" and atom.text in (*signs.LAYOUTS, "array") and atom.is_bare
        )
        if is_layout and not (k and row[k - 1].is_sign(r"\{")) and _relations(atom.parts[0]):
            atoms += _opened(atom.parts[0])
        else:
            atoms.append(atom)
    return _unbracketed(tuple(atoms)) or tuple(atoms)


def _unbracketed(row: Row) -> Row:
    """What is inside, if the row is a relation in round brackets."""
    round_ = len(row) > 2 and row[0].is_sign("(") and row[-1].is_sign(")") and row[-1].is_bare
    return row[1:-1] if round_ and all(_depths(row)[1:-1]) and _relations(row[1:-1]) else ()


def _partners(row: Row) -> dict[int, int]:
    """Where each bracket is closed, if it is. An interval may open with ( and close with ]."""
    found, opened = {}, list[int]()
    for k, atom in enumerate(row):
        if atom.kind == "sign" and atom.text in signs.BRACKETS:
            opened.append(k)
        elif atom.kind == "sign" and atom.text in signs.BRACKETS.values():
            kinds = (")", "]") if atom.text in (")", "]") else (atom.text,)
            if fitting := [j for j in opened if signs.BRACKETS[row[j].text] in kinds]:
                found[fitting[-1]] = k
                del opened[opened.index(fitting[-1]) :]
    return found


def _depths(row: Row) -> list[int]:
    """How many pairs of brackets are around each atom."""
    steps = [0] * len(row)
    for start, end in _partners(row).items():
        steps[start + 1] += 1
        steps[end] -= 1
    return list(itertools.accumulate(steps))


def _relations(row: Row, kinds: set[str] = signs.RELATIONS) -> list[int]:
    depths = _depths(row)
    return [k for k, atom in enumerate(row) if not depths[k] and atom.text in kinds]


def _content(row: Row) -> Row:
    return tuple(
        a for a in row if not a.is_sign("&", r"\quad", "\\\\", r"\left.") and a.kind != "label"
    )


def _logical_lines(row: Row, opener: str) -> list[Row]:
    """The printed lines, with those that go on from the one before joined to it."""
    printed: list[list[Glyph]] = [[]]
    for atom, depth in zip(row, _depths(row), strict=True):
        if atom.is_sign("\\\\") and not depth:
            printed.append([])
        printed[-1].append(atom)
    rows = [_without_a_note(tuple(line)) for line in printed if line]
    lines: list[Row] = []
    remarks: list[Row] = []
    for k, line in enumerate(rows):
        following = _content(rows[k + 1]) if k + 1 < len(rows) else ()
        if lines and _goes_on(lines[-1], line, following, opener):
            kept, remark = _without_remark(lines[-1], line)
            lines[-1], remarks[-1] = kept + line, remarks[-1] + remark
        else:
            lines.append(line)
            remarks.append(())
    return [line + remark for line, remark in zip(lines, remarks, strict=True)]


def _without_a_note(line: Row) -> Row:
    """A row may start with a remark in brackets, or be only that, or dots for more rows."""
    own = unpunctuated(_content(line))
    first = next(iter(_relations(line)), 0)
    if _REASON.fullmatch(show(_content(line[:first]), whole=True)) and line[0].is_sign("\\\\"):
        return (line[0], *line[first:])
    is_a_note = show(own) == r"\vdots" or (own and own[0].kind == "text" and _is_in_brackets(own))
    return tuple(atom for atom in line if atom.kind == "label") if is_a_note else line


def _goes_on(before: Row, line: Row, following: Row, opener: str) -> bool:
    last, own = _content(before), _content(line)
    if last and last[-1].is_sign(*signs.IMPLICATIONS):
        return True
    if not last or not own or last[-1].text in _OPEN_ENDED:
        return True
    if own[0].is_relation or _connective(own[0]) == "condition":
        return True
    if last[-1].is_sign(",", ";", "."):
        return False
    if own[0].is_sign(*signs.OPERATORS - {"-"}) or not _relations(before):
        return not (opener == "gather" and not own[0].is_sign(*signs.OPERATORS))
    indented = not _content(split(line, "&")[0]) and len(split(line, "&")) > 1
    if _relations(line):
        return own[0].is_sign("-") and (indented or opener == "multline")
    starts_a_chain = bool(following) and following[0].is_relation
    return own[0].is_sign("-") or not starts_a_chain


def _without_remark(before: Row, line: Row) -> tuple[Row, Row]:
    """A chain's line, and any relation in the remark at its end, to go after the chain."""
    own = _content(line)
    if not own or own[0].text not in _OPEN_ENDED:
        return before, ()
    labels = tuple(atom for atom in before if atom.kind == "label")
    row, depths = unpunctuated(before), _depths(unpunctuated(before))
    start = max((k for k, atom in enumerate(row) if atom.is_sign("\\\\")), default=0)
    for k in range(max(start, 1), len(row)):
        if not depths[k] and (_is_remark(row, k) or _connective(row[k])):
            remark = (Glyph("sign", ","), *row[k:]) if _relations(row[k:]) else ()
            return unpunctuated(row[:k]) + labels, remark
    return row + labels, ()


def _is_remark(row: Row, k: int) -> bool:
    """Whether words, or an equation's number, stand apart from here to the end of the row."""
    if not k or not row[k - 1].is_sign("&", r"\quad", ",", ";", "."):
        return row[k].kind == "text" and _is_in_brackets(row[k:])
    if row[k].kind not in ("word", "text") and row[k].text not in ("(", "[", r"\because"):
        return False
    before, rest = _content(row[:k]), _content(unpunctuated(row[k:]))
    if not rest or not _relations(before) or before[-1].text in _OPEN_ENDED:
        return False
    first = rest[1] if rest[0].is_sign("(", "[") and len(rest) > 1 else rest[0]
    if first.kind == "number":
        return len(rest) == 3 and rest[0].is_sign("(") and first.text.isdigit()
    is_prose = first.kind == "text" or (first.kind == "word" and first is rest[-1])
    return first.is_bare and (is_prose or first.text in ("by", "using", "from", r"\because"))


def _is_in_brackets(row: Row) -> bool:
    """As \\text{(by $x$'s symmetry)} is, whose words and mathematics take turns."""
    last = _content(row)[-1]
    return row[0].text.startswith("(") and last.kind == "text" and last.text.endswith(")")


def _connective(atom: Glyph) -> str | None:
    if atom.is_sign(r"\forall"):
        return "condition"
    match = (
        _CONNECTIVE.fullmatch(atom.text) if atom.kind in ("word", "text") and atom.is_bare else None
    )
    return None if match is None else "condition" if match["condition"] else "joining"


def _pieces(row: Row) -> list[tuple[str, Row]]:
    """The parts between commas, words and wide gaps, each with the separator before it."""
    depths, pieces, start, lead = _depths(row), [], 0, ""
    last = max((k for k, atom in enumerate(row) if atom.is_relation), default=0)
    # After a bracket that is never closed, a comma may part arguments.
    unclosed = {k for k, atom in enumerate(row) if atom.is_sign("(", "[", r"\langle")}
    end = min(unclosed - _partners(row).keys(), default=len(row))
    hard = [
        (k < end and not depths[k])
        and bool(atom.is_sign(",", ";", *signs.IMPLICATIONS) or _connective(atom))
        for k, atom in enumerate(row)
    ]
    for k, atom in enumerate(row):
        if depths[k] or k < start:
            continue
        if hard[k] or _is_remark(row, k):
            separator = "condition" if _connective(atom) == "condition" else atom.text
            if not hard[k]:
                pieces.append((lead, row[start:k]))
                lead, start = "remark", k + (atom.kind in ("word", "text"))
                continue
        elif atom.is_sign(r"\quad", "&") and k < last and _is_gap(row, start, k, hard):
            separator = "gap"
        else:
            continue
        if _content(row[start:k]):
            pieces.append((lead, row[start:k]))
            goes_on = separator in (",", "and") and not any(
                a.is_sign(r"\quad", "&") for a in row[k + 1 : k + 2]
            )
            lead = "condition" if lead == "condition" and goes_on else separator
        elif separator not in ("gap", ","):
            lead = separator
        start = k + 1
    return [*pieces, (lead, row[start:])]


def _is_gap(row: Row, start: int, k: int, hard: list[bool]) -> bool:
    """Whether a whole relation stands on each side of this space."""
    end = next((j for j in range(k, len(row)) if hard[j]), len(row))
    before, after = _content(row[start:k]), unpunctuated(_content(row[k:end]))
    if not after or not _relations(before) or before[-1].text in _OPEN_ENDED:
        return False
    spaces = itertools.takewhile(lambda atom: not _content((atom,)), reversed(row[:k]))
    if any(atom.is_sign("\\\\") for atom in (*spaces, *row[k - 2 : k])):
        return False
    if row[k].text == "&" and any(a.is_sign("\\\\") for a in row[k:end]):
        end = next(j for j in range(k, end) if row[j].is_sign("\\\\"))
        after = _content(row[k:end])
    if not after or after[0].is_sign(*signs.RELATIONS, *signs.OPERATORS - {"-"}):
        return False
    return bool(_relations(after) or _unbracketed(after))


def _with_implications(row: Row) -> Row:
    """An arrow between two equations says that one gives the other."""
    equalities = _relations(row, {"="})
    arrows = {k for k in _relations(row, {r"\to"}) if equalities[:1] < [k] < equalities[-1:]}
    return tuple(replace(a, text=r"\implies") if k in arrows else a for k, a in enumerate(row))


def _clauses(line: Row, span: MathSpan) -> list[Statement]:
    found: list[Statement] = []
    waiting: list[Statement] = []  # conditions that come before their equation
    others: list[Row] = []
    for lead, piece in _pieces(_with_implications(line)):
        piece = unpunctuated(piece)
        if inside := _unbracketed(_content(piece)):
            lead, piece = "condition", inside[bool(_connective(inside[0])) :]
        places = _relations(piece)
        if lead in signs.IMPLICATIONS and found:
            found[-1].is_implied = True
        if not places:
            others.append(own := _content(piece))
            if found and own:
                last = (found[-1].conditions or found)[-1]
                last.is_listing |= (
                    lead in (",", "or", "condition") and len(_content(last.sides[-1])) < 3
                )
                if own[0].is_sign(*signs.OPERATORS) and len(_content(last.sides[-1])) > 2:
                    last.sides[-1] += (Glyph("sign", lead, line=own[0].line), *own)
            continue
        edges = zip([-1, *places], [*places, len(piece)], strict=True)
        sides = [piece[start + 1 : end] for start, end in edges]
        relations = [piece[k] for k in places]
        for k in reversed(range(1, len(relations))):
            if not _content(sides[k]) and relations[k] == relations[k - 1]:  # repeated at a break
                del sides[k], relations[k - 1]
        statement = Statement(
            span, sides, relations, lead=lead, is_implied=lead in signs.IMPLICATIONS
        )
        statement.others, others = others * (lead in (",", "condition")), []
        if lead == "condition" and statement.is_equality(0) and any(map(_is_a_formula, sides)):
            statement.lead = ","  # it may be an equation, so it must not go unjudged
            found.append(statement)
        elif lead == "condition" and found:
            found[-1].conditions.append(statement)
        elif lead == "condition":
            waiting.append(statement)
        else:
            statement.conditions, waiting = waiting, []
            found.append(statement)
    return [part for statement in found + waiting for part in _name_first(statement)]


def _is_a_formula(side: Row) -> bool:
    """More than a symbol, a number or a plain product."""
    side = _content(side)
    has_names = any(a.kind == "name" for atom in side for a in (atom, *sum(atom.parts, ())))
    is_compound = any(a.parts for a in side) or any(a.is_sign("+", "-", "/") for a in side[1:])
    return has_names and is_compound and [atom.text for atom in side[:3]] != ["1", "-", "k"]


def _name_first(statement: Statement) -> list[Statement]:
    """a = b =: c as a = b and c := b."""
    *relations, last = statement.relations
    if last.text != "=:":
        return [statement]
    *sides, name = statement.sides
    naming = replace(statement, sides=[name, sides[-1]], relations=[replace(last, text=":=")])
    return [replace(statement, sides=sides, relations=relations)] * bool(relations) + [naming]


def is_empty(side: Row) -> bool:
    return not _content(side)
