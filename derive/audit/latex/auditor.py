"""Goes through a document's statements in order, and gives each equality its verdict."""

import contextlib
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import sympy as sp

from derive.audit.latex import definitions, limits, prose, signs
from derive.audit.latex.atoms import Atom, Row, show
from derive.audit.latex.fences import fenced
from derive.audit.latex.hints import Hints
from derive.audit.latex.judge import Judge, Ruling, evidence
from derive.audit.latex.limits import Unreadable
from derive.audit.latex.prose import Item
from derive.audit.latex.reading import Context, Reading
from derive.audit.latex.report import AGREES, DISAGREES, SKIPPED, UNREADABLE, Finding
from derive.audit.latex.scope import InClass
from derive.audit.latex.sheet import Local, Sheet
from derive.audit.latex.statements import Statement
from derive.audit.latex.vocabulary import Vocabulary
from derive.core import nodes
from derive.core.deadline import OutOfTime, deadline
from derive.core.errors import DerivationError
from derive.core.symbols import Labels, Quantity, Size, Var

Verdict = tuple[str, str]
_ROWWISE = ("align", "alignat", "flalign", "gather", "eqnarray", "IEEEeqnarray")
_TOO_MUCH = (RecursionError, MemoryError, OverflowError)


@dataclass(frozen=True)
class Fact:
    """A condition that the prose states: a class, a symbol's value or an inequality."""

    item: Item
    condition: Any
    text: str


class Auditor:
    def __init__(self, vocabulary: Vocabulary) -> None:
        sheet = Sheet(vocabulary.derivation)
        self.context, self.graph = Context(vocabulary, sheet), sheet.graph
        self.judge = Judge(sheet)
        self.hints = Hints(self.context, self.judge.trials, self.judge.prover)
        self._defined: set[Item] = set()
        self._facts: list[Fact] = []  # of this passage
        self._meanings: dict[Var, Fact] = {}  # as in s = w^T x, which holds from there on
        self._class: Fact | None = None

    def findings(self, items: list[Item]) -> Iterator[Finding]:
        for _, group in itertools.groupby(items, lambda item: item.span.passage):
            passage = list(group)
            self._look_ahead(passage)
            for item in passage:
                self._follow_class(item)
                yield from self._item(item)

    def _look_ahead(self, passage: list[Item]) -> None:
        """A "where" clause defines its names after they are used."""
        waiting = [
            item for item in passage if item.statement and prose.is_equality(item.statement, 0)
        ]
        for _ in range(4):
            for item in waiting:
                with _quietly():
                    left, right = _rows(item.statement, 0)
                    if item not in self._defined and self._is_definition(item, left):
                        definitions.define(self.context, left, right)
                        self._defined.add(item)
        self._facts = []
        for item in passage:
            with _quietly():
                self._facts += self._fact(item)

    def _is_definition(self, item: Item, left: Row) -> bool:
        assert item.statement is not None
        return (
            not item.statement.is_listing
            and not item.statement.is_continued
            and definitions.is_name(self.context, left)
        )

    def _fact(self, item: Item) -> list[Fact]:
        statement = item.statement
        if statement is None or item in self._defined:
            return []
        row = _joined(statement)
        if len(statement.relations) > 1 and prose.is_equality(statement, 0):
            row = (*_rows(statement, 0)[0], Atom("sign", "="), *_rows(statement, 0)[1])
        found = self.context.each(lambda reader: self.context.condition(reader, row))
        if len(found) != 1 or found[0] is None or statement.is_listing:
            return []
        fact = Fact(item, found[0], f"{show(row)} (line {statement.lines(0)[0]})")
        cued = _is_cued(item) and not item.span.is_display
        if isinstance(fact.condition, InClass):
            return [fact]
        if not isinstance(fact.condition, tuple):
            return [fact] * cued
        var, value = fact.condition
        if var in self.graph.reach(value):
            return []
        if isinstance(var, Quantity):
            return [fact] * (cued and (value.is_number or _is_plain(value)))
        if not value.is_number and not _is_plain(value):
            self._meanings[var] = fact
        return [fact]

    def _follow_class(self, item: Item) -> None:
        """A class in a heading holds for its section, and one in a sentence for its passage."""
        if (before := self._class) is not None:
            same = (
                before.item.span.section == item.span.section
                and before.item.span.file == item.span.file
            )
            if not same or not (
                before.item.is_heading or before.item.span.passage == item.span.passage
            ):
                self._class = before = None
        for fact in self._facts:
            if fact.item is item and isinstance(fact.condition, InClass) and not item.trails:
                is_list = (
                    before is not None
                    and len(item.before.split()) < 3
                    and not _is_cued(item, "if|for|when|case")
                    and not item.is_heading
                )
                self._class = (
                    None if is_list and before and before.item.sentence == item.sentence else fact
                )

    def _item(self, item: Item) -> Iterator[Finding]:
        span, statement = item.span, item.statement
        if statement is None:
            verdict = (
                (SKIPPED, "marked derive: skip") if span.skips else (UNREADABLE, item.problem or "")
            )
            yield Finding(span.file, span.line, span.end_line, None, *verdict)
            return
        for k, relation in enumerate(statement.relations):
            is_order = relation.text in signs.ORDERS and span.is_display
            if not (prose.is_equality(statement, k) or (is_order and not self._is_range(item, k))):
                continue
            line, end_line = statement.lines(k)
            if _is_exempt(statement, line, end_line):
                verdict = SKIPPED, "marked derive: skip"
            else:
                verdict = self._guarded(item, statement, k)
            yield Finding(span.file, line, end_line, statement.label(k), *verdict)

    def _is_range(self, item: Item, k: int) -> bool:
        """Whether an inequality only bounds an input, as in 0 < alpha < 1."""
        with _quietly():
            for side in _rows(item.statement, k):
                match = self.context.vocabulary.whole(side)
                if match and not isinstance(match.entry.target, Quantity):
                    return True
                if len(side) == 1 and self.context.is_new_letter(side[0]):
                    return True
        return False

    def _guarded(self, item: Item, statement: Statement, k: int) -> Verdict:
        try:
            return self._link(item, statement, k)
        except Unreadable as problem:
            return UNREADABLE, str(problem)
        except OutOfTime:
            return UNREADABLE, f"undecided within the limit of {limits.SECONDS:g} s"
        except _TOO_MUCH:
            return UNREADABLE, "undecided: it is too large to evaluate"
        except (ArithmeticError, DerivationError, TypeError, ValueError) as error:
            return UNREADABLE, f"undecided: it cannot be evaluated ({' '.join(str(error).split())})"

    def _link(self, item: Item, statement: Statement, k: int) -> Verdict:
        left, right = _rows(statement, k)
        relation = signs.ORDERS.get(statement.relations[k].text, "=")
        conditions = [_joined(other) for other in statement.conditions if not other.is_listing]
        with deadline(limits.SECONDS):
            if k == 0 and relation == "=" and (verdict := self._names_something(item, left, right)):
                return verdict
            chain = []
            for side in statement.sides:
                with contextlib.suppress(Unreadable):
                    chain.append(fenced(side))
            readings = self.context.readings(left, right, relation, conditions, chain)
        readings = [reading for reading in readings if reading.region != sp.false]
        if not readings:
            raise Unreadable("its condition is never met")
        if (
            k == 0
            and relation == "="
            and not statement.is_continued
            and self._sets_an_input(readings[0])
        ):
            value = readings[0].right
            return SKIPPED, "a condition" if value.is_number or _is_plain(
                value
            ) else f"a local definition of {show(left)}"
        rulings = []
        for reading in readings:
            rulings.append(ruling := self._rule(item, reading))
            if not ruling.holds:
                return self._failure(item, k, ruling, conditions)
        return AGREES, evidence(rulings)

    def _names_something(self, item: Item, left: Row, right: Row) -> Verdict | None:
        assert item.statement is not None
        if item.statement.is_listing and len(left) == 1 and right and right[-1].kind == "number":
            return SKIPPED, "a condition"
        match = self.context.vocabulary.whole(left)
        target = match.entry.target if match else None
        if isinstance(target, Labels) and any(
            self.context.each(lambda r: r.in_class(left, "=", right))
        ):
            return SKIPPED, "a condition"
        anew = isinstance(target, Local) and _is_defining(item) and len(left) == 1
        if item not in self._defined and (anew or self._is_definition(item, left)):
            definitions.define(self.context, left, right)
        elif item not in self._defined:
            return None
        return SKIPPED, f"a local definition of {show(left)}"

    def _sets_an_input(self, reading: Reading) -> bool:
        """An input cannot equal, for all its values, something that does not depend on it."""
        var = reading.left
        return (
            isinstance(var, Var)
            and not isinstance(var, Quantity | Size)
            and var not in self.graph.reach(reading.right)
            and not reading.doubts
        )

    def _rule(self, item: Item, reading: Reading) -> Ruling:
        """As it stands, and failing that, under the conditions that the prose has stated."""
        ruling = self.judge.rule(reading)
        if ruling.holds:
            return ruling
        both = sp.Tuple(*reading.sides)
        near = [fact for fact in self._facts if fact.item is not item and _bears_on(fact, item)]
        tests = [
            fact
            for fact in near
            if isinstance(fact.condition, InClass) and fact.item in item.trailing
        ]
        stated = next(iter(tests), self._class)
        labels = [y for y in self.context.vocabulary.labels if y.axes & self.graph.axes(both)]
        if (
            reading.classes
            or reading.names_a_class
            or (stated and stated.condition.labels not in labels)
        ):
            stated = None
        if stated is not None:
            reading = reading.under(stated.condition, stated.text)
            ruling = self.judge.rule(reading)
        narrowed = reading
        others = [
            *(fact for fact in near if not isinstance(fact.condition, InClass)),
            *self._meanings.values(),
        ]
        for fact in dict.fromkeys(fact for fact in others if fact.item is not item):
            subject = fact.condition[0] if isinstance(fact.condition, tuple) else fact.condition
            if subject.free_symbols & self.graph.reach(both) and subject not in dict(
                narrowed.values
            ):
                narrowed = narrowed.under(fact.condition, fact.text)
        if not ruling.holds and narrowed is not reading:
            with contextlib.suppress(Unreadable):
                if (other := self.judge.rule(narrowed)).holds:
                    return other
        if ruling.holds or stated or reading.classes or reading.names_a_class or len(labels) != 1:
            return ruling
        for value in (1, -1):
            test = InClass(labels[0], value)
            own = reading.under(test, self.context.class_text(test))
            if self.judge.is_for_one_class(own):
                if (other := self.judge.rule(own)).holds:
                    return other
                ruling = other
        return ruling

    def _failure(self, item: Item, k: int, ruling: Ruling, conditions: list[Row]) -> Verdict:
        statement, reading = item.statement, ruling.reading
        assert statement is not None and ruling.counterexample is not None
        left, right = _rows(statement, k)
        if reading.doubts:
            raise Unreadable(reading.doubts[0])
        if (
            len(statement.relations) == 1
            and reading.relation == "="
            and _reads_as_a_condition(item, reading)
        ):
            return SKIPPED, "a condition"
        if statement.is_implied and not isinstance(reading.left, Quantity):
            raise Unreadable("it is part of an implication, and does not hold on its own")

        def reread(left: Row, right: Row) -> Reading:
            found = self.context.readings(left, right, reading.relation, conditions)
            same = next((other for other in found if other.choices == reading.choices), found[0])
            return replace(reading, left=same.left, right=same.right)

        cause = derived = None
        with _quietly(limits.SECONDS / 2):
            derived = self.hints.derived(reading)
            cause = self.hints.cause(reading, (left, right), reread)
        if cause is None and k == 0 and _is_defining(item) and _is_auxiliary(reading.left):
            definitions.define(self.context, left, right)
            return SKIPPED, f"a local definition of {show(left)}, which hides the derivation's"
        notation = self.context.vocabulary.notation
        classes = [
            f"{key} = {value:+}"
            if key == r"\pm"
            else f"{key} = {notation.label_value(self.context.vocabulary.labels[0], value)}"
            for key, value in reading.choices.items()
            if key in ("k", "c", r"\kappa") and self.context.vocabulary.labels
        ]
        given = ", ".join([*classes, *reading.given])
        values = f"for {given}: " * bool(given) + self.hints.counterexample(ruling.counterexample)
        return DISAGREES, "; ".join(
            filter(None, (cause, values, derived and f"derived: {derived}"))
        )


@contextlib.contextmanager
def _quietly(seconds: float = limits.SECONDS) -> Iterator[None]:
    """For work whose failure is either reported elsewhere or loses only a hint."""
    known = (Unreadable, OutOfTime, DerivationError, ArithmeticError, TypeError, ValueError)
    with contextlib.suppress(*known, *_TOO_MUCH), deadline(seconds):
        yield


def _rows(statement: Statement | None, k: int) -> tuple[Row, Row]:
    assert statement is not None
    return fenced(statement.sides[k]), fenced(statement.sides[k + 1])


def _joined(statement: Statement) -> Row:
    pairs = zip(statement.relations, statement.sides[1:], strict=True)
    return fenced(sum(((sign, *side) for sign, side in pairs), statement.sides[0]))


def _is_exempt(statement: Statement, line: int, end_line: int) -> bool:
    span = statement.span
    if span.opener not in _ROWWISE:
        return bool(span.skips)
    whole = any(
        mark in (span.line, span.end_line)
        and (above or not line <= mark <= end_line)
        and (above or mark not in {t.line for t in span.tokens if t.text == "="})
        for mark, above in span.skips
    )
    return whole or any(line <= mark <= end_line for mark, _ in span.skips)


def _is_cued(item: Item, words: str | None = None) -> bool:
    if words is not None:
        return any(word in words.split("|") for word in item.before.lower().split())
    return bool(
        prose.CONDITIONAL.search(item.before)
        or prose.SUPPOSING.search(item.before)
        or "condition" in item.before
    )


def _is_defining(item: Item) -> bool:
    assert item.statement is not None
    return item.statement.relations[0].text == ":=" or bool(prose.DEFINING.search(item.before))


def _is_auxiliary(var: sp.Expr) -> bool:
    """A letter that the derivation uses as a mere abbreviation, which an author may use too."""
    if not isinstance(var, Quantity) or isinstance(var, Local):
        return False
    exported = any(var in export.results for export in var.owner._exports.values())
    return len(var.name) == 1 and not (var.tex or var.label or var.note or exported)


def _is_plain(expr: sp.Expr) -> bool:
    return isinstance(expr.base if expr.is_Pow else expr, Var)


def _bears_on(fact: Fact, item: Item) -> bool:
    if fact.item.trails:
        return fact.item in item.trailing or (
            fact.item.sentence == item.sentence and not isinstance(fact.condition, InClass)
        )
    supposed = prose.SUPPOSING.search(fact.item.before) and fact.item.sentence <= item.sentence
    return bool(fact.item.sentence == item.sentence or supposed)


def _reads_as_a_condition(item: Item, reading: Reading) -> bool:
    """Such as sigma = 0 in running text: it picks out a case, and claims no identity."""
    left, right = reading.left, reading.right
    if right == 0 and prose.SOLVING.search(item.before) and left.free_symbols:
        return True
    if item.span.is_display:
        return False
    if (
        right.free_symbols
        and all(isinstance(var, Labels) for var in right.free_symbols)
        and left.has(sp.sign)
    ):
        return True
    named = _is_plain(
        left.args[0]
        if isinstance(left, nodes.At) and not left.args[2].is_number and left.args[2].free_symbols
        else left
    )
    return named and (bool(right.is_number) or (_is_plain(right) and _is_cued(item)))
