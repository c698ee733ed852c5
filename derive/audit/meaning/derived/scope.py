"""What symbols, indices and conditions mean at a place in one equation."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import sympy as sp
from sympy import Expr

from derive.audit.limits import Unreadable
from derive.audit.meaning.derived import matrices
from derive.audit.meaning.derived.calculator import Calculator
from derive.audit.meaning.derived.resolver import DeclaredParser, DeclaredStyle, match_of
from derive.audit.meaning.derived.vocabulary import (
    CLASS_LETTERS,
    INDEX_SLOTS,
    Lexicon,
    is_index,
    row_of,
)
from derive.audit.source import signs
from derive.audit.syntax.atoms import Row, show
from derive.audit.syntax.trees import Tree
from derive.calculus.indexing import moved
from derive.core import nodes
from derive.core.indices import Axis, Range
from derive.core.symbols import Choice, Labels, unmasked
from derive.core.variable import Var

_RELATIONS = {**signs.ORDERS, "=": "==", r"\ne": "!="}


class Fork(Exception):
    """The equation is several, such as one for each class k. It is read again for each."""

    def __init__(self, key: str, options: Sequence[Any]) -> None:
        self.key, self.options = key, options


@dataclass(frozen=True)
class InClass:
    """The condition that a sample's label has a value, -1 or +1."""

    labels: Expr
    value: int


class EquationScope:
    def __init__(
        self, vocabulary: Lexicon, calculator: Calculator, choices: Mapping[str, Any]
    ) -> None:
        self.vocabulary, self.calculator, self.graph = vocabulary, calculator, calculator.graph
        self.choices = dict(choices)
        self.bound: dict[str, Expr] = {}
        self.twins: dict[Expr, Var] = {}  # the declared symbol that a bound variable hides
        self.sums: list[tuple[str, Axis]] = []  # the letter and the index of each one around here
        self.free: dict[Axis, str] = {}  # the letter of each free index
        self.doubts: list[str] = []  # why a disagreement might be a misreading
        self.only: InClass | None = None  # set by cases that cover one class
        self.names_a_class = False

    def parser(self, row: Row) -> DeclaredParser:
        return DeclaredParser(row, DeclaredStyle(self.vocabulary, self.doubts))

    def value(self, tree: Tree | Row) -> Expr:
        raise NotImplementedError

    def choose(self, key: str, options: Sequence[Any]) -> Any:
        if key not in self.choices:
            raise Fork(key, options)
        return self.choices[key]

    @contextmanager
    def binding(self, variable: Tree, value: Expr) -> Iterator[None]:
        before = self.bound
        self.bound = {**before, variable.tex: value}
        try:
            yield
        finally:
            self.bound = before

    @contextmanager
    def summing(self, letter: str, base: Axis) -> Iterator[Axis]:
        """The sum runs over a twin, so that the first index stays for use outside it."""
        self.sums.append((letter, axis := self._unused(base, skip=1)))
        try:
            yield axis
        finally:
            self.sums.pop()

    def _unused(self, base: Axis, skip: int = 0) -> Axis:
        taken = {
            *self.free,
            *(axis for _, axis in self.sums),
            *[base] * skip,
            *matrices.reserved(base),
        }
        return next(axis for axis in base.family() if axis not in taken)

    def target(self, symbol: Tree) -> Any:
        """The symbol or batch, with its class index settled."""
        entry = symbol.source.entry
        if entry.negative is None:
            return entry.target
        index = symbol.source.slots["#k"]
        own = self.vocabulary.whole(index)
        if own and isinstance(own.entry.target, Labels) and isinstance(entry.target, Var):
            labels = self.at_its_indices(own.entry.target, self.parser(index).whole())
            return nodes.Cases(labels, entry.target, entry.negative)
        return entry.target if self.class_of(show(index)) > 0 else entry.negative

    def class_of(self, text: str) -> int:
        if text in ("1", "+", "-"):
            return -1 if text == "-" else 1
        letter = text.removeprefix("1-")
        if letter not in CLASS_LETTERS:
            raise Unreadable(f"{text} does not name a class here")
        if letter in self.bound and self.bound[letter] not in (0, 1, -1):
            raise Unreadable(f"the class index {letter} is not 0, 1 or -1")
        if letter in self.bound:
            value = 1 if self.bound[letter] == 1 else -1
        else:
            value = self.choose(letter, (-1, 1))
        return value if letter == text else -value

    def at_its_indices(self, expr: Expr, symbol: Tree) -> Expr:
        """`expr` where the symbol's own indices stand."""
        slots, moves = dict(zip(symbol.source.slots, symbol.kids, strict=True)), {}
        axes = self.vocabulary.axes_of(symbol.source.entry.target)
        if any(map(matrices.is_whole, axes)):
            written = [slots[slot] for slot in INDEX_SLOTS if slot in slots]
            for index in written if len(written) < len(axes) else ():
                # With fewer indices than axes, each letter says which one it stands for.
                axis = next((a for a in axes if a.base is self.family(index)), axes[0])
                moves[axis], axes = (
                    self.position(index, axis.base),
                    [a for a in axes if a is not axis],
                )
                slots = {}
            if not slots.keys() & {*INDEX_SLOTS}:
                return moved(expr, moves | matrices.as_whole(axes), self.graph)
        for slot, axis in zip(INDEX_SLOTS, axes, strict=False):
            if slot in slots and slots[slot].tex != r"\cdot":
                moves[axis] = self.position(slots[slot], axis.base)
            elif own := [
                pair for pair in self.sums if pair[1].base is axis.base and slot not in slots
            ]:
                if own[-1][0]:
                    raise Unreadable(f"{symbol.tex} has no index, inside a sum over {own[-1][0]}")
                moves[axis] = own[-1][1].position
        return moved(expr, moves, self.graph)

    def position(self, index: Tree | str, base: Axis) -> Expr:
        """Where a letter, or a choice such as y_i, stands on an axis."""
        match = match_of(index) if isinstance(index, Tree) else None
        if isinstance(index, Tree) and match and isinstance(match.entry.target, Choice):
            return self.value(index)
        letter = index if isinstance(index, str) else index.tex
        if isinstance(self.bound.get(letter), Choice):
            return self.bound[letter]
        if (
            isinstance(index, Tree)
            and base.is_ordered
            and (letter in self.bound or not is_index(letter))
        ):
            return self.value(index)  # such as 0, T - 1 or t + 1
        if letter in self.bound or not (is_index(letter) or letter in dict(self.sums)):
            raise Unreadable(
                f"{letter} is an index, and does not run over an axis of the derivation"
            )
        known = (*self.sums[::-1], *((own, axis) for axis, own in self.free.items()))
        axis = next((axis for own, axis in known if own == letter and axis.base is base), None)
        if axis is None:
            self.free[axis := self._unused(base)] = letter
        return axis.position

    def family(self, index: Tree) -> Axis | None:
        """The axis that an index runs along, as far as the equation has shown."""
        if (match := match_of(index)) and isinstance(match.entry.target, Choice):
            return match.entry.target.among.base
        known = (*self.sums[::-1], *((own, axis) for axis, own in self.free.items()))
        declared = ((own, axis) for axis, own in self.vocabulary.letters.items())
        return next((axis.base for own, axis in (*known, *declared) if own == index.tex), None)

    def in_coding(self, expr: Expr, labels: Labels) -> Expr:
        """Labels are -1 or +1 inside, whatever the author's coding."""
        return (1 + expr) / 2 if self.vocabulary.notation.coding_of(labels) == (0, 1) else expr

    def condition(self, test: Tree) -> Any:
        """An InClass, or a SymPy relation."""
        if test.kind == "none":
            return sp.true
        if test.text in ("and", "or"):
            parts = (as_relation(self.condition(kid)) for kid in test.kids)
            return (sp.And if test.text == "and" else sp.Or)(*parts)
        if found := self.in_class(test):
            self.names_a_class = True
            return found
        if test.text not in _RELATIONS:
            raise Unreadable(f"the condition {test.tex} is not understood")
        left, right = map(self.value, test.kids)
        if right == -sp.oo and test.text in (">", r"\ne", "="):
            return ~unmasked(left) if test.text == "=" else unmasked(left)
        return sp.Rel(left, right, _RELATIONS[test.text])

    def in_class(self, test: Tree) -> InClass | None:
        left, right = test.kids[:2]
        if test.text == r"\in":
            batch = self.batch(right)
            letter = self.member(left, batch) if batch else None
            if batch is None or letter is None or len(batch.conditions) != 1:
                return None
            ((labels, value),) = batch.conditions
            moves = {batch.axis: self.position(letter, batch.axis)} if letter else {}
            return InClass(moved(labels, moves, self.graph), value)
        match = match_of(left)
        if (
            test.text not in ("=", r"\ne")
            or not match
            or not isinstance(match.entry.target, Labels)
        ):
            return None
        labels, text = match.entry.target, right.tex.replace(" ", "")
        coding = self.vocabulary.notation.coding_of(labels)
        if text.removeprefix("1-") in CLASS_LETTERS:
            value = self.class_of(text)
        elif text in ("1", str(coding[0])):
            value = 1 if text == "1" else -1
        elif text in ("0", "-1"):
            raise Unreadable(
                f"{left.tex} = {text} is no class of labels {coding[0]} and {coding[1]}; "
                "a notation file can state another coding"
            )
        else:
            return None
        return InClass(self.at_its_indices(labels, left), value if test.text == "=" else -value)

    def batch(self, label: Tree) -> Range | None:
        match = self.vocabulary.whole(label.source, as_batch=True)
        is_one = match and isinstance(match.entry.target, Range)
        return self.target(Tree("symbol", source=match)) if is_one else None

    def member(self, tree: Tree, batch: Range) -> str | None:
        """The index letter of j, x_j or (x_j, y_j). It is "" in a sum over x in B of f(x)."""
        if is_index(tree.tex) or tree.tex == r"\iota":
            return tree.tex
        if tree.kind == "tuple":
            letters = {self.member(part, batch) for part in tree.kids}
            return letters.pop() if len(letters) == 1 else None
        if (match := match_of(tree)) and INDEX_SLOTS[0] in match.slots:
            return show(match.slots[INDEX_SLOTS[0]])
        letter = tree.kids[-1].tex if tree.kids else ""
        written = batch.axis.member.replace("_@", f"_{{{letter}}}" * bool(letter)).replace(
            "@", letter
        )
        return letter if written and self.parser(row_of(written)).whole().tex == tree.tex else None


def as_relation(condition: Any) -> Any:
    if isinstance(condition, InClass):
        return sp.Eq(condition.labels, condition.value, evaluate=False)
    return condition
