"""The little that an audit takes from the words around an equation."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from derive.audit import limits
from derive.audit.limits import Unreadable
from derive.audit.source import signs
from derive.audit.source.spans import MathSpan
from derive.audit.source.tokens import joined
from derive.audit.syntax.atoms import IN_WORDS, Glyph
from derive.audit.syntax.lines import CONDITION_WORDS, content
from derive.audit.syntax.statements import Statement, statements
from derive.core.deadline import OutOfTime, deadline


def _ending(words: str) -> re.Pattern[str]:
    return re.compile(
        rf"\b(?:{words})\b(?:\W+(?:that|we|have|also|now|the case))*(?:(?<=\bt)\.)?[\s:,(~]*$",
        re.IGNORECASE,
    )


SUPPOSING = _ending("let|suppose|supposing|assume|assuming|set|setting|take|taking|fix|put")
_CONDITIONAL = _ending(f"{CONDITION_WORDS}|unless|condition|subject ?to|s\\. ?t")
_JOINING = _ending("with|where|and|or")
_GLOSSING = re.compile(r"\b(?:where|Here|have (?:defined|introduced|written))\b")
_SOLVING_WORDS = r"set|setting|solve|solving|if|when|until|such that|at which|satisf\w+|requir\w+"
SOLVING = re.compile(rf"\b(?:{_SOLVING_WORDS})\b[^.]{{0,30}}$", re.IGNORECASE)
_DEFINING = _ending("let|define|defining|denote|write|writing")
_TRAILING = re.compile(rf"[\s,(~]*(?:{CONDITION_WORDS})[\s~]*", re.IGNORECASE)
_CASE = re.compile(r"(?:^|\n|\.)[\s#\d.()\[-]*case\b[^.]{0,12}$", re.IGNORECASE)
_FULL_STOP = re.compile(r"(?<!\bi\.e)(?<!\be\.g)[.?!](?:\s|$)")
_WORDS_KEPT = 300  # characters
_EQUALS = signs.spellings(signs.EQUALITIES)
_RELATIONS = signs.spellings(signs.RELATIONS)


@dataclass(eq=False)
class Item:
    """A statement, or a span that could not be cut into any, with its place in the prose."""

    span: MathSpan
    statement: Statement | None
    problem: str | None = None
    sentence: int = 0
    before: str = ""  # the words that lead up to it
    words: str = ""  # all of its sentence that does, without the mathematics
    trailing: list["Item"] = field(default_factory=list)  # as in "... if $y = 1$"
    cites: list[str] = field(default_factory=list)  # the labels that those words refer to
    trails: bool = False
    adds_a_condition: bool = False  # as in "if $a = 0$ and $b = 1$"

    @property
    def is_conditional(self) -> bool:
        return self.adds_a_condition or bool(
            _CONDITIONAL.search(self.before) or SUPPOSING.search(self.before)
        )

    @property
    def is_joined(self) -> bool:
        return not self.span.is_display and bool(_JOINING.search(self.before))

    @property
    def is_a_gloss(self) -> bool:
        """Whether its sentence says what the letters before it stand for."""
        return bool(_GLOSSING.search(self.words))

    @property
    def is_defining(self) -> bool:
        by_sign = self.statement is not None and self.statement.relations[0].text == ":="
        return by_sign or bool(_DEFINING.search(self.before))

    @property
    def is_heading(self) -> bool:
        return self.span.in_heading or bool(_CASE.search(self.before))


def items(spans: list[MathSpan]) -> Iterator[Item]:
    sentence, previous, words = 0, None, ""
    last: Item | None = None
    shown: Statement | None = None  # the last that was displayed
    cites: list[str] = []
    for span in spans:
        if span.is_assumption:
            yield from _assumed(span, sentence)
            continue
        ended = previous is not None and joined(previous.tokens).rstrip().endswith(".")
        is_new = previous is None or ended or previous.passage != span.passage
        *earlier, own = _FULL_STOP.split(span.before)
        sentence += is_new or bool(earlier)
        words = own if is_new or earlier else f"{words[-_WORDS_KEPT:]} {own}"
        cites = span.cites if is_new or earlier else [*cites, *span.cites]
        adjacent = last is not None and last.span is previous and previous.file == span.file
        previous = span
        try:
            if span.problem:
                raise Unreadable(span.problem)
            if _RELATIONS.isdisjoint(token.text.strip() for token in span.tokens):
                continue
            with deadline(limits.SECONDS):
                found = statements(span)
        except (Unreadable, OutOfTime) as problem:
            if span.problem or any(token.text in _EQUALS for token in span.tokens):
                reason = str(problem) or f"not read within the limit of {limits.SECONDS:g} s"
                yield Item(span, None, reason, sentence)
            continue
        for k, statement in enumerate(filter(_is_a_relation, found)):
            item = Item(
                span, statement, None, sentence, f" {statement.lead} " if k else span.before, words
            )
            item.cites = cites
            is_loose = not k and not content(statement.sides[0])
            if is_loose and span.is_display and shown and shown.span.section == span.section:
                statement.earlier = shown
            if last is not None and last.statement is not None and adjacent and not k:
                if is_loose and len(re.findall(r"[^\W\d]+", span.before)) < 4:
                    statement.earlier = statement.earlier or last.statement
                elif _TRAILING.fullmatch(span.before) and last.sentence == sentence:
                    last.trailing.append(item)
                    item.trails = True
            elif last is not None and k and statement.lead in (",", ";", "gap"):
                last.trailing.append(item)
                item.trails = True
            if last is not None and last.sentence == sentence and last.is_conditional:
                item.adds_a_condition = item.before.strip(" ,~") in ("and", "or")
            if statement.earlier:
                statement.sides[0] = statement.earlier.sides[-1]
            for end in () if span.is_display else (0, -1):
                if not content(statement.sides[end]):  # as in "$q =$ the normal law"
                    statement.sides[end] = (Glyph("text", IN_WORDS),)
            last, shown = item, statement if span.is_display and not item.trails else shown
            yield item


def _assumed(span: MathSpan, sentence: int) -> list[Item]:
    try:
        found = [Item(span, statement, None, sentence) for statement in statements(span)]
    except Unreadable as problem:
        return [Item(span, None, str(problem), sentence)]
    return found or [Item(span, None, "an assumption must be a relation", sentence)]


def _is_a_relation(statement: Statement) -> bool:
    """Not so for "\\equiv \\min ...", which restates a problem, or for a sign by itself."""
    restates = [relation.text for relation in statement.relations] == [r"\equiv"]
    aim = any(atom.text in ("min", "max") and atom.is_bare for atom in statement.sides[1][:1])
    is_a_lone_sign = not any(map(content, statement.sides))
    return not is_a_lone_sign and not (restates and aim and not content(statement.sides[0]))
