"""Goes through a document's statements in order, and gives each equality its verdict."""

import contextlib
import itertools
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import sympy as sp

from derive.audit import limits
from derive.audit.limits import Unreadable, quietly
from derive.audit.meaning.derived import chance, definitions
from derive.audit.meaning.derived.calculator import Calculator, DocumentQuantity
from derive.audit.meaning.derived.conditions import ProseConditions, is_simple
from derive.audit.meaning.derived.reading import Context, ReadRelation
from derive.audit.meaning.derived.scope import InClass
from derive.audit.meaning.derived.vocabulary import Lexicon
from derive.audit.report import (
    AGREES,
    CONDITION,
    DEFINITION,
    DISAGREES,
    UNCHECKED,
    UNREADABLE,
    AuditFinding,
)
from derive.audit.source import signs
from derive.audit.syntax.atoms import Row, show
from derive.audit.syntax.fences import fenced, unpunctuated
from derive.audit.syntax.prose import Item
from derive.audit.syntax.statements import Statement
from derive.audit.syntax.trees import Tree
from derive.audit.verdict.derived.hints import Hints
from derive.audit.verdict.derived.rulings import Referee, Ruling, evidence
from derive.audit.verdict.findings import finding, guarded
from derive.audit.verdict.rules import NOTATION, Decision, VerdictRule
from derive.core.deadline import deadline
from derive.core.indices import Size
from derive.core.policy import Policy
from derive.core.record import Record
from derive.core.symbols import Labels, Quantity
from derive.core.variable import Var

# The examples are about the derivation in the tests, where v = μ + σ z for a positive σ.
_TRUE = r"$v - \mu = \sigma z$"
PROVED = VerdictRule("proof", AGREES, _TRUE, r"$v = \mu$", is_derived=True)
NUMERIC = VerdictRule(
    "equal-to-many-digits",
    AGREES,
    r"$\int_{-\infty}^\infty t^4 \varphi(t) dt = 3$",
    _TRUE,
    is_derived=True,
)
REFUTED = VerdictRule("counterexample", DISAGREES, r"$v = \mu - \sigma z$", _TRUE, is_derived=True)
LOCAL = VerdictRule("local-definition", DEFINITION, r"$\delta = v - \mu$", _TRUE, is_derived=True)
CASE = VerdictRule("case", CONDITION, r"If $v = 0$", r"Also $v = 0$", is_derived=True)
UNPROVED = VerdictRule(
    "unproved-inequality", UNCHECKED, r"$$\xi < 1$$", r"$$\Phi(z) < 1$$", is_derived=True
)
_CONDITION = CASE("a condition")


class DerivationAuditor:
    def __init__(self, vocabulary: Lexicon, policy: Policy) -> None:
        self.seconds = policy.seconds(limits.SECONDS)
        calculator = Calculator(vocabulary.derivation)
        self.context, self.graph = Context(vocabulary, calculator), calculator.graph
        self.referee, self.conditions = Referee(calculator, policy), ProseConditions(self.context)
        self.hints = Hints(self.context, self.referee.trials, self.referee.prover)
        self._defined: set[Item] = set()

    def findings(self, items: list[Item]) -> Iterator[AuditFinding]:
        for _, group in itertools.groupby(items, lambda item: item.span.passage):
            passage = list(group)
            # A "where" clause defines its names after they are used, and in any order.
            while sum(map(self._define, passage)):
                pass
            self.conditions.enter([item for item in passage if item not in self._defined])
            for item in passage:
                self.conditions.step(item)
                yield from self._item(item)

    def _define(self, item: Item) -> bool:
        if item.statement is not None and item not in self._defined:
            with quietly():
                if self._is_definition(item.statement):
                    definitions.define(self.context, *item.statement.link(0))
                    self._defined.add(item)
                    return True
        return False

    def _is_definition(self, statement: Statement) -> bool:
        starts = statement.is_equality(0) and not (statement.is_listing or statement.is_continued)
        return starts and definitions.is_name(self.context, statement.link(0)[0])

    def _item(self, item: Item) -> Iterator[AuditFinding]:
        span, statement = item.span, item.statement
        if statement is None:
            yield finding(item, 0, guarded(item, 0, self.seconds, lambda: _CONDITION))
        elif span.is_assumption:
            if item not in self._defined and not self.conditions.has(item):
                yield finding(
                    item, 0, NOTATION("this assumption is no value, range or class of a symbol")
                )
        else:
            for k, relation in enumerate(statement.relations):
                is_order = relation.text in signs.ORDERS
                if statement.is_equality(k) or (is_order and span.is_display):
                    decision = guarded(
                        item, k, self.seconds, partial(self._link, item, statement, k)
                    )
                    if is_order and decision.rule.outcome == UNREADABLE:
                        decision = UNPROVED(f"an inequality that is not checked: {decision.detail}")
                    yield finding(item, k, decision)
                elif relation.text == r"\sim" and self._is_a_law(statement, k):
                    yield finding(
                        item, k, guarded(item, k, self.seconds, partial(self._law, statement, k))
                    )

    def _is_a_law(self, statement: Statement, k: int) -> bool:
        with limits.leniently():
            return chance.has_a_law(self.context.vocabulary, statement.link(k)[0])
        return False

    def _law(self, statement: Statement, k: int) -> Decision:
        left, right = statement.link(k)
        (stated, own), *_ = self.context.each(
            lambda reader: chance.stated_and_declared(reader, left, unpunctuated(right))
        )
        pairs = zip(stated.shown, own.shown, strict=True) if stated.func is own.func else ()
        rulings = [self.referee.rule(ReadRelation(*pair)) for pair in pairs]
        if rulings and all(ruling.holds for ruling in rulings):
            return _agreement(rulings)
        derived = rf"{show(left)} \sim {self.hints.tex(own)}"
        return REFUTED(f"the derivation has another law; derived: {derived}")

    def _link(self, item: Item, statement: Statement, k: int) -> Decision:
        starts = k == 0 and statement.is_equality(0) and not statement.is_continued
        with deadline(self.seconds):
            if starts and (verdict := self._names_something(item, statement)):
                return verdict
            readings = self._readings(statement, k, *statement.link(k))
        if starts and self._sets_an_input(readings):
            name = show(statement.link(0)[0])
            return (
                _CONDITION
                if is_simple(readings[0].right)
                else LOCAL(f"a local definition of {name}")
            )
        rulings = []
        for reading in readings:
            rulings.append(ruling := self._rule(item, reading))
            if not ruling.holds:
                return self._failure(item, statement, k, ruling)
        return _agreement(rulings)

    def _readings(
        self, statement: Statement, k: int, left: Row | Tree, right: Row | Tree
    ) -> list[ReadRelation]:
        relation = signs.ORDERS.get(statement.relations[k].text, "=")
        conditions = [other.joined() for other in statement.conditions if not other.is_listing]
        chain = []
        for side in statement.sides[: k + 1][:8]:
            with contextlib.suppress(Unreadable):
                chain.append(fenced(side))
        found = self.context.readings(left, right, relation, conditions, chain)
        if readings := [reading for reading in found if reading.region != sp.false]:
            return readings
        raise Unreadable("its condition is never met")

    def _names_something(self, item: Item, statement: Statement) -> Decision | None:
        left, right = statement.link(0)
        match = self.context.vocabulary.whole(left)
        target = match.entry.target if match else None
        lists = statement.is_listing and not (isinstance(target, Quantity) and item.span.is_display)
        if lists and len(left) == 1 and right and right[-1].kind == "number":
            return _CONDITION
        if isinstance(target, Labels) and any(
            self.context.each(
                lambda reader: reader.in_class(reader.parser(left).test(statement.joined(1)))
            )
        ):
            return _CONDITION
        if item not in self._defined:
            anew = isinstance(target, DocumentQuantity) and item.is_defining
            if not (anew or self._is_definition(statement)):
                return None
            definitions.define(self.context, left, right)
        return LOCAL(f"a local definition of {show(left)}")

    def _sets_an_input(self, readings: list[ReadRelation]) -> bool:
        """An input cannot equal, for all its values, something that does not depend on it."""
        first = readings[0]
        is_input = isinstance(first.left, Var) and not isinstance(first.left, Quantity | Size)
        one_value = first.right.is_number or len({r.left for r in readings}) == len(readings)
        return (
            is_input
            and one_value
            and not first.doubts
            and first.left not in self.graph.reach(first.right)
        )

    def _rule(self, item: Item, reading: ReadRelation) -> Ruling:
        """As it stands, and failing that, under the conditions that the prose has stated."""
        ruling = self.referee.rule(reading)
        if not ruling.holds and (stated := self.conditions.in_class(item, reading)) is not reading:
            ruling = self.referee.rule(reading := stated)
        if (
            not ruling.holds
            and (stated := self.conditions.with_values(item, reading)) is not reading
        ):
            with contextlib.suppress(Unreadable):
                ruling = self.referee.rule(stated)
        labels = self.conditions.labels(reading)
        for value in (1, -1) if len(labels) == 1 else ():
            own = self._in_class(reading, labels[0], value)
            if not ruling.holds and self.referee.is_for_one_class(own):
                ruling = self.referee.rule(own)
        return ruling

    def _in_class(self, reading: ReadRelation, labels: Labels, value: int) -> ReadRelation:
        test = InClass(labels, value)
        return reading.under(test, self.context.class_text(test))

    def _failure(self, item: Item, statement: Statement, k: int, ruling: Ruling) -> Decision:
        reading, sample = ruling.reading, ruling.counterexample
        assert sample is not None
        if reading.doubts:
            raise Unreadable(reading.doubts[0])
        if reading.relation != "=" and self.referee.holds_somewhere(reading):
            return _CONDITION
        if len(statement.relations) == 1 and self.conditions.is_condition(
            item, reading, statement.link(k)[1]
        ):
            return _CONDITION
        if statement.is_implied and not isinstance(reading.left, Quantity):
            raise Unreadable("it is part of an implication, and does not hold on its own")
        for labels in (
            self.context.vocabulary.labels if reading.names_a_class and not reading.classes else ()
        ):
            if labels in sample.point and (at := sample.place.get(labels.range.axis)) is not None:
                reading = self._in_class(reading, labels, sample.point[labels][at])

        def reread(left: Tree, right: Tree) -> ReadRelation:
            found = self._readings(statement, k, left, right)
            same = next((other for other in found if other.choices == reading.choices), found[0])
            return replace(reading, left=same.left, right=same.right)

        cause = derived = None
        with quietly():
            derived = self.hints.derived(reading)
        with quietly():
            cause = self.hints.cause(reading, statement.link(k), reread, sample)
            if (
                cause is None
                and k == 0
                and item.is_defining
                and _is_auxiliary(reading.left, self.context.calculator.derivation)
            ):
                left, right = statement.link(0)
                definitions.define(self.context, left, right)
                return LOCAL(f"a local definition of {show(left)}, which hides the derivation's")
        parts = (
            cause,
            self.hints.counterexample(reading, sample),
            derived and f"derived: {derived}",
        )
        return REFUTED("; ".join(filter(None, parts)))


def _agreement(rulings: list[Ruling]) -> Decision:
    return (PROVED if all(own.footing for own in rulings) else NUMERIC)(evidence(rulings))


def _is_auxiliary(var: sp.Expr, derivation: Record) -> bool:
    """A letter that the derivation uses as a mere abbreviation, which an author may use too."""
    if not isinstance(var, Quantity) or isinstance(var, DocumentQuantity):
        return False
    exported = any(var in export.results for export in derivation.exports.values())
    return len(var.name) == 1 and not (var.tex or var.label or var.note or exported)
