"""The conditions that the prose puts on the equations around it."""

from dataclasses import dataclass
from typing import Any

import sympy as sp
from sympy import Expr

from derive.audit.limits import quietly
from derive.audit.meaning.derived.reading import Context, ReadRelation
from derive.audit.meaning.derived.scope import InClass
from derive.audit.syntax import prose
from derive.audit.syntax.atoms import Row, show
from derive.audit.syntax.prose import Item
from derive.core import nodes
from derive.core.indices import Size
from derive.core.symbols import Labels, Quantity
from derive.core.variable import Var


@dataclass(frozen=True)
class Fact:
    """A class, a (symbol, value) pair or an inequality, and the place that states it."""

    item: Item
    condition: Any
    text: str

    def bears_on(self, item: Item) -> bool:
        own = self.item
        if own.span.is_assumption:
            return item.span.is_under(own.span.outline)
        supposed = prose.SUPPOSING.search(own.before) and own.sentence <= item.sentence
        return own is not item and bool(own.sentence == item.sentence or supposed)


class ProseConditions:
    def __init__(self, context: Context) -> None:
        self.context, self.graph = context, context.calculator.graph
        self._facts: list[Fact] = []  # of this passage
        self._meanings: dict[Var, Fact] = {}  # as in s = w^T x, which holds from there on
        self._class: Fact | None = None

    def enter(self, passage: list[Item]) -> None:
        self._facts = [fact for fact in self._facts if fact.item.span.is_assumption]
        for item in passage:
            with quietly():
                self._note(item)

    def _note(self, item: Item) -> None:
        statement = item.statement
        if statement is None or statement.is_listing or statement.is_continued:
            return
        is_equality = statement.is_equality(0)
        if is_equality and self.context.vocabulary.whole(statement.link(0)[0]) is None:
            return
        row = statement.joined(1 if is_equality else None)
        condition, *others = self.context.each(lambda reader: self.context.condition(reader, row))
        if others or condition is None:
            return
        fact = Fact(item, condition, f"{show(row)} (line {statement.lines(0)[0]})")
        if isinstance(condition, InClass) or item.span.is_assumption:
            self._facts.append(fact)
        elif not isinstance(condition, tuple):
            self._facts += [fact] * (item.is_conditional or item.is_joined)
        elif isinstance(condition[0], Quantity):
            self._facts += [fact] * self._picks_a_case(item, *condition)
        elif condition[0] not in self.graph.reach(condition[1]):
            self._facts.append(fact)
            if not is_simple(condition[1]):
                self._meanings[condition[0]] = fact

    def has(self, item: Item) -> bool:
        return any(fact.item is item for fact in self._facts)

    def step(self, item: Item) -> None:
        """A class in a heading holds for its section, and one in a sentence for its passage."""
        if (before := self._class) is not None:
            span, own = item.span, before.item.span
            lasts = before.item.is_heading and (own.file, own.section) == (span.file, span.section)
            lasts = lasts or (own.is_assumption and span.is_under(own.outline))
            if not lasts and own.passage != span.passage:
                self._class = before = None
        for fact in self._facts:
            if fact.item is item and isinstance(fact.condition, InClass) and not item.trails:
                # "y = 0 or y = 1" lists the classes, and picks neither.
                in_a_list = before is not None and before.item.sentence == item.sentence
                picks = item.is_conditional or item.is_heading or not in_a_list
                self._class = fact if picks else None

    def labels(self, reading: ReadRelation) -> list[Labels]:
        """The labels by which the reading could still be narrowed to a class."""
        if reading.classes or reading.names_a_class:
            return []
        axes = self.graph.axes(sp.Tuple(*reading.sides))
        return [labels for labels in self.context.vocabulary.labels if labels.axes & axes]

    def in_class(self, item: Item, reading: ReadRelation) -> ReadRelation:
        trailing = (
            f for f in self._facts if f.item in item.trailing and isinstance(f.condition, InClass)
        )
        fact = next(trailing, self._class)
        if fact is None or fact.condition.labels not in self.labels(reading):
            return reading
        return reading.under(fact.condition, fact.text)

    def with_values(self, item: Item, reading: ReadRelation) -> ReadRelation:
        near = [f for f in self._facts if f.bears_on(item) and not isinstance(f.condition, InClass)]
        reach = self.graph.reach(sp.Tuple(*reading.sides))
        for fact in dict.fromkeys([*near, *self._meanings.values()]):
            subject = fact.condition[0] if isinstance(fact.condition, tuple) else fact.condition
            settled = fact.item is item or subject in (*dict(reading.values), reading.left)
            if not settled and subject.free_symbols & reach:
                reading = reading.under(fact.condition, fact.text)
        # A formula may have a grid's usual size written into it.
        for grid in self.context.calculator.derivation.ranges:
            size = grid.points
            if (
                size is not None
                and size.default is not None
                and size in reach
                and size not in dict(reading.values)
                and not sp.Tuple(*reading.sides).has(size, grid.size)
            ):
                reading = reading.under(
                    (size, size.default),
                    f"{self.context.vocabulary.written(size)} = {size.default}",
                )
        return reading

    def is_condition(self, item: Item, reading: ReadRelation, typed: Row) -> bool:
        """Whether an equality that is no identity picks out a case, as "if sigma = 0" does.

        The right side counts as typed, since a slip such as sigma / sigma also comes to a number.
        """
        left, right = reading.left, reading.right
        if (
            show(typed) in ("0", r"\mathbf{0}")
            and left.free_symbols
            and prose.SOLVING.search(item.before)
        ):
            return True
        match = self.context.vocabulary.match(typed)
        is_symbol = match is not None and match.length == len(typed)
        if item.span.is_display or not (is_symbol or _is_numeral(typed)):
            return False
        if left.has(sp.sign) and isinstance(right, Labels):
            return True
        if isinstance(left, nodes.At) and left.args[2].free_symbols:
            left = left.args[0]
        if left.is_number or not is_simple(left):
            return False
        # As in "h = 1 whenever y = 1", which says what is wanted of h.
        wanted = right.is_number and bool(item.trailing and reading.classes)
        return wanted or self._picks_a_case(item, left, right)

    def _picks_a_case(self, item: Item, left: Expr, right: Expr) -> bool:
        if item.span.is_display or not is_simple(right):
            return False
        free = self._is_statistic(left) and (right.is_number or self._is_statistic(right))
        return free or item.is_conditional

    def _is_statistic(self, expr: Expr) -> bool:
        """The data can give it any value."""
        var = expr.base if expr.is_Pow else expr
        return isinstance(var, Size) or (
            isinstance(var, Quantity) and self.graph.formula(var).has(nodes.Mean)
        )


def is_simple(expr: Expr) -> bool:
    """A number, a symbol or a symbol's power."""
    return bool(expr.is_number) or isinstance(expr.base if expr.is_Pow else expr, Var)


def _is_numeral(row: Row) -> bool:
    return all(
        atom.kind not in ("name", "word", "text")
        and all(map(_is_numeral, (*atom.parts, atom.sup or ())))
        for atom in row
    )
