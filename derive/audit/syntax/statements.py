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
from derive.audit.syntax.atoms import Glyph, Row, show
from derive.audit.syntax.builder import build
from derive.audit.syntax.fences import fenced, unpunctuated
from derive.audit.syntax.lines import (
    OPEN_ENDED,
    connective,
    content,
    depths_of,
    is_remark,
    logical_lines,
    opened,
    partners,
    relations_in,
    unbracketed,
)
from derive.audit.syntax.numbers import with_commas_joined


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
        return fenced(content(sum(((sign, *side) for sign, side in pairs), self.sides[0])))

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
    seen = [atom for atom in content(row) if atom.line]
    return min(atom.line for atom in seen), max(atom.end_line for atom in seen)


def statements(span: MathSpan) -> list[Statement]:
    row = opened(build(span.tokens))
    row = with_commas_joined(row, depths_of(row))
    found: list[Statement] = []
    lines = logical_lines(row, span.opener)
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
        if atom.kind == "environment" and relations_in(atom.parts[0], signs.EQUALITIES)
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


def _pieces(row: Row) -> list[tuple[str, Row]]:
    """The parts between commas, words and wide gaps, each with the separator before it."""
    depths, pieces, start, lead = depths_of(row), [], 0, ""
    last = max((k for k, atom in enumerate(row) if atom.is_relation), default=0)
    # After a bracket that is never closed, a comma may part arguments.
    unclosed = {k for k, atom in enumerate(row) if atom.is_sign("(", "[", r"\langle")}
    end = min(unclosed - partners(row).keys(), default=len(row))
    hard = [
        (k < end and not depths[k])
        and bool(atom.is_sign(",", ";", *signs.IMPLICATIONS) or connective(atom))
        for k, atom in enumerate(row)
    ]
    for k, atom in enumerate(row):
        if depths[k] or k < start:
            continue
        if hard[k] or is_remark(row, k):
            separator = "condition" if connective(atom) == "condition" else atom.text
            if not hard[k]:
                pieces.append((lead, row[start:k]))
                lead, start = "remark", k + (atom.kind in ("word", "text"))
                continue
        elif atom.is_sign(r"\quad", "&") and k < last and _is_gap(row, start, k, hard):
            separator = "gap"
        else:
            continue
        if content(row[start:k]):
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
    before, after = content(row[start:k]), unpunctuated(content(row[k:end]))
    if not after or not relations_in(before) or before[-1].text in OPEN_ENDED:
        return False
    spaces = itertools.takewhile(lambda atom: not content((atom,)), reversed(row[:k]))
    if any(atom.is_sign("\\\\") for atom in (*spaces, *row[k - 2 : k])):
        return False
    if row[k].text == "&" and any(a.is_sign("\\\\") for a in row[k:end]):
        end = next(j for j in range(k, end) if row[j].is_sign("\\\\"))
        after = content(row[k:end])
    if not after or after[0].is_sign(*signs.RELATIONS, *signs.OPERATORS - {"-"}):
        return False
    return bool(relations_in(after) or unbracketed(after))


def _with_implications(row: Row) -> Row:
    """An arrow between two equations says that one gives the other."""
    equalities = relations_in(row, {"="})
    arrows = {k for k in relations_in(row, {r"\to"}) if equalities[:1] < [k] < equalities[-1:]}
    return tuple(replace(a, text=r"\implies") if k in arrows else a for k, a in enumerate(row))


def _clauses(line: Row, span: MathSpan) -> list[Statement]:
    found: list[Statement] = []
    waiting: list[Statement] = []  # conditions that come before their equation
    others: list[Row] = []
    for lead, piece in _pieces(_with_implications(line)):
        piece = unpunctuated(piece)
        if inside := unbracketed(content(piece)):
            lead, piece = "condition", inside[bool(connective(inside[0])) :]
        places = relations_in(piece)
        if lead in signs.IMPLICATIONS and found:
            found[-1].is_implied = True
        if not places:
            others.append(own := content(piece))
            if found and own:
                last = (found[-1].conditions or found)[-1]
                is_listed = lead in (",", "or", "condition") and len(content(last.sides[-1])) < 3
                is_an_index = any(atom.sub == own for atom in last.sides[0])  # as in a_n = a, ∀n
                last.is_listing |= is_listed and not (lead == "condition" and is_an_index)
                if own[0].is_sign(*signs.OPERATORS) and len(content(last.sides[-1])) > 2:
                    last.sides[-1] += (Glyph("sign", lead, line=own[0].line), *own)
            continue
        edges = zip([-1, *places], [*places, len(piece)], strict=True)
        sides = [piece[start + 1 : end] for start, end in edges]
        relations = [piece[k] for k in places]
        for k in reversed(range(1, len(relations))):
            if not content(sides[k]) and relations[k] == relations[k - 1]:  # repeated at a break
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
    side = content(side)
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
