"""What symbols, indices and conditions mean at a place in one equation."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import sympy as sp
from sympy import Expr

from derive.audit.limits import Unreadable
from derive.audit.meaning.derived.calculator import Calculator
from derive.audit.meaning.derived.vocabulary import (
    CLASS_LETTERS,
    INDEX_SLOTS,
    Match,
    Vocabulary,
    is_index,
    row_of,
)
from derive.audit.source import signs
from derive.audit.syntax.atoms import Atom, Row, show
from derive.audit.syntax.fences import split
from derive.core import nodes
from derive.core.indices import Axis, Range
from derive.core.symbols import Index, Labels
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


@dataclass
class Summation:
    """A sum or product that is being read."""

    axis: Axis
    letter: str
    # Stand-ins for the symbols of a sample from outside it, since the engine has one index.
    outer: dict[Var, Expr] = field(default_factory=dict)


class Scope:
    def __init__(
        self, vocabulary: Vocabulary, calculator: Calculator, choices: Mapping[str, Any]
    ) -> None:
        self.vocabulary, self.calculator, self.graph = vocabulary, calculator, calculator.graph
        self.choices = dict(choices)
        self.bound: dict[str, Expr] = {}
        self.twins: dict[Expr, Var] = {}  # the declared symbol that a bound variable hides
        self.sums: list[Summation] = []
        self.free: dict[Axis, str] = {}  # each axis's free index
        self.doubts: list[str] = []  # why a disagreement might be a misreading
        self.only: InClass | None = None  # set by cases that cover one class
        self.names_a_class = False
        self.second_index: str | None = None

    def value(self, row: Row) -> Expr:
        raise NotImplementedError

    def choose(self, key: str, options: Sequence[Any]) -> Any:
        if key not in self.choices:
            raise Fork(key, options)
        return self.choices[key]

    @contextmanager
    def binding(self, atom: Atom, value: Expr) -> Iterator[None]:
        before = self.bound
        self.bound = {**before, key_of(atom): value}
        try:
            yield
        finally:
            self.bound = before

    def target(self, match: Match) -> Any:
        """The symbol or batch, with its class index settled."""
        entry = match.entry
        if entry.negative is None:
            return entry.target
        index = match.slots["#k"]
        own = self.vocabulary.whole(index)
        if own and isinstance(own.entry.target, Labels) and isinstance(entry.target, Var):
            return nodes.Cases(self.at_sample(own.entry.target, own), entry.target, entry.negative)
        return entry.target if self.class_of(index) > 0 else entry.negative

    def class_of(self, row: Row) -> int:
        text = show(row)
        if text in ("1", "+", "-"):
            return -1 if text == "-" else 1
        letter = text.removeprefix("1-")
        if letter not in CLASS_LETTERS:
            raise Unreadable(f"{text} does not name a class here")
        if letter in self.bound and self.bound[letter] not in (0, 1, -1):
            raise Unreadable(f"the class index {letter} is not 0, 1 or -1")
        value = (
            (1 if self.bound[letter] == 1 else -1)
            if letter in self.bound
            else self.choose(letter, (-1, 1))
        )
        return value if letter == text else -value

    def at_sample(self, expr: Expr, match: Match) -> Expr:
        """`expr` for the sample that the match's index names."""
        for slot, batch in zip(
            INDEX_SLOTS, self.vocabulary.batches_of(match.entry.target), strict=False
        ):
            letter = show(match.slots[slot]) if slot in match.slots else None
            expr = self.indexed(expr, batch, letter)
        return expr

    def indexed(self, expr: Expr, batch: Range, letter: str | None) -> Expr:
        sums = [summation for summation in self.sums if summation.axis == batch.axis]
        name = self.vocabulary.notation.tex(expr) if isinstance(expr, Var) else None
        name = (
            (name or "a symbol")
            .replace("_@", f"_{letter}" if letter else "")
            .replace("@", letter or "")
        )
        if letter is None:
            if sums and sums[-1].letter:
                raise Unreadable(f"{name} has no index, inside a sum over {sums[-1].letter}")
            return expr
        if letter in self.bound:
            raise Unreadable(f"{name} is indexed by {letter}, which does not run over a batch")
        owner = max(
            (k for k, summation in enumerate(sums) if summation.letter == letter), default=-1
        )
        if owner < 0 and self.free.setdefault(batch.axis, letter) != letter:
            return self._first_sample(expr, batch, letter)
        if owner == len(sums) - 1:
            return expr
        if any(axis.hidden for axis in self.graph.axes(expr)) or isinstance(expr, nodes.At):
            raise Unreadable(f"{name} is in a sum over {sums[-1].letter}, but has another index")
        stand_in = self.calculator.variable(name)
        sums[owner + 1].outer[stand_in] = expr
        return stand_in

    def _first_sample(self, expr: Expr, batch: Range, letter: str) -> Expr:
        """One value of a second free index, which is enough to refute and not to confirm."""
        self.second_index = letter
        position = Index("position")
        position.range, position.axes = batch, frozenset({batch.axis})
        return nodes.Total(sp.Piecewise((expr, sp.Eq(position, 1)), (0, True)), batch.size)

    def in_coding(self, expr: Expr, labels: Labels) -> Expr:
        """Labels are -1 or +1 inside, whatever the author's coding."""
        return (1 + expr) / 2 if self.vocabulary.notation.coding_of(labels) == (0, 1) else expr

    def condition(self, row: Row) -> Any:
        """An InClass, or a SymPy relation."""
        while row and (
            row[0].is_sign(",")
            or (
                row[0].kind in ("word", "text")
                and row[0].text.strip(", ") in ("if", "for", "when", "whenever")
            )
        ):
            row = row[1:]
        if (
            len(row) == 1
            and row[0].kind == "fence"
            and row[0].is_bare
            and row[0].text in ("(", "[", r"\{")
        ):
            return self.condition(row[0].parts[0])
        if len(row) == 1 and row[0].text.rstrip(".,") in ("otherwise", "else"):
            return sp.true
        for words, combine in ((("or",), sp.Or), (("and", ",", r"\land", r"\wedge"), sp.And)):
            if (
                cut := next((k for k, atom in enumerate(row) if atom.text in words), None)
            ) is not None:
                parts = [self.condition(row[:cut]), self.condition(row[cut + 1 :])]
                return combine(*map(as_relation, parts))
        relations = [atom.text for atom in row if atom.is_sign(*signs.RELATIONS)]
        sides = split(row, *signs.RELATIONS)
        if len(relations) == 1 and (test := self.in_class(sides[0], relations[0], sides[1])):
            self.names_a_class = True
            return test
        if not relations or not set(relations) <= _RELATIONS.keys():
            raise Unreadable(f"the condition {show(row)} is not understood")
        values = [self.value(side) for side in sides]
        return sp.And(
            *(
                sp.Rel(values[k], values[k + 1], _RELATIONS[sign])
                for k, sign in enumerate(relations)
            )
        )

    def in_class(self, left: Row, relation: str, right: Row) -> InClass | None:
        if relation == r"\in":
            batch = self.batch(right)
            letter = self.member(left, batch) if batch else None
            if batch is None or letter is None or len(batch.conditions) != 1:
                return None
            ((labels, value),) = batch.conditions
            return InClass(self.indexed(labels, batch, letter or None), value)
        match = self.vocabulary.whole(left)
        if relation not in ("=", r"\ne") or not match or not isinstance(match.entry.target, Labels):
            return None
        labels, text = match.entry.target, show(right)
        coding = self.vocabulary.notation.coding_of(labels)
        if text.removeprefix("1-") in CLASS_LETTERS:
            value = self.class_of(right)
        elif text in ("1", "+1", str(coding[0])):
            value = -1 if text == str(coding[0]) else 1
        elif text in ("0", "-1"):
            raise Unreadable(
                f"{show(left)} = {text} is no class of labels {coding[0]} and {coding[1]}; "
                "a notation file can state another coding"
            )
        else:
            return None
        return InClass(self.at_sample(labels, match), value if relation == "=" else -value)

    def batch(self, row: Row) -> Range | None:
        match = self.vocabulary.whole(row)
        return self.target(match) if match and isinstance(match.entry.target, Range) else None

    def member(self, row: Row, batch: Range) -> str | None:
        """The index letter of j, x_j or (x_j, y_j)."""
        if is_index(row):
            return show(row)
        if len(row) == 1 and row[0].kind == "fence" and row[0].text == "(":
            letters = {self.member(part, batch) for part in split(row[0].parts[0], ",")}
            return letters.pop() if len(letters) == 1 else None
        match = self.vocabulary.whole(row)
        if match and INDEX_SLOTS[0] in match.slots:
            return show(match.slots[INDEX_SLOTS[0]])
        if row and row == row_of(batch.axis.member.replace("_@", "")):
            return ""  # as in a sum over x in B of f(x)
        if len(row) == 1 and row[0].sub and is_index(row[0].sub):
            letter = show(row[0].sub)
            return letter if row == row_of(batch.axis.member.replace("@", letter)) else None
        return None


def key_of(atom: Atom) -> str:
    return show((replace(atom, sup=None),))


def as_relation(condition: Any) -> Any:
    return (
        sp.Eq(condition.labels, condition.value, evaluate=False)
        if isinstance(condition, InClass)
        else condition
    )
