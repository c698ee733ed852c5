"""Reads the two sides of a relation, once for each class or sign that it speaks of."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import sympy as sp
from sympy import Expr

from derive.audit.limits import Unreadable
from derive.audit.meaning.derived import matrices, operators, vectors
from derive.audit.meaning.derived.calculator import Calculator
from derive.audit.meaning.derived.reader import TreeReader
from derive.audit.meaning.derived.resolver import match_of
from derive.audit.meaning.derived.scope import Fork, InClass, as_relation
from derive.audit.meaning.derived.sequences import on_their_axes
from derive.audit.meaning.derived.vocabulary import CLASS_LETTERS, Lexicon
from derive.audit.source import signs
from derive.audit.syntax.atoms import Row, show
from derive.audit.syntax.fences import split
from derive.audit.syntax.trees import Tree
from derive.core import nodes
from derive.core.errors import DerivationError
from derive.core.indices import Axis, Range
from derive.core.symbols import Labels
from derive.core.variable import Var

T = TypeVar("T")
_OF_WHOLES = ("sqrt", "abs", "norm", "inner", "entry", *matrices.FUNCTIONS)
_WHOLE_RANGES = (r"\mathbb{R}", r"\{0,1\}", r"\{-1,1\}", r"\{-1,+1\}", r"\{+1,-1\}")


@dataclass(frozen=True)
class ReadRelation:
    """A relation between two expressions, under conditions."""

    left: Expr
    right: Expr
    relation: str = "="
    classes: tuple[tuple[Labels, int], ...] = ()
    values: tuple[tuple[Var, Expr], ...] = ()
    region: Any = sp.true
    given: tuple[str, ...] = ()  # the conditions, as the author wrote them
    doubts: tuple[str, ...] = ()
    choices: Mapping[str, Any] = field(default_factory=dict)
    names_a_class: bool = False
    letters: Mapping[Axis, str] = field(default_factory=dict)  # of its free indices

    @property
    def sides(self) -> tuple[Expr, Expr]:
        left, right = self.left, self.right
        for var, value in reversed(self.values):
            left, right = (nodes.At.of(side, {var: value}) for side in (left, right))
        return left, right

    @property
    def within(self) -> Range | None:
        batch = None
        for labels, value in self.classes:
            if batch is None or (
                batch.whole is labels.range and labels not in dict(batch.conditions)
            ):
                batch = (batch or labels.range).where(labels, value)
        return batch

    def described(self) -> str:
        """The class that k stands for, and the conditions."""
        classes = [
            f"{k} = {int(value > 0)}" for k, value in self.choices.items() if k in CLASS_LETTERS
        ]
        return ", ".join([*classes, *self.given])

    def under(self, condition: Any, text: str) -> "ReadRelation":
        """With one more condition: a class, a symbol's value, or an inequality."""
        given = (*self.given, text)
        if isinstance(condition, InClass) and isinstance(condition.labels, Labels):
            return replace(
                self, classes=(*self.classes, (condition.labels, condition.value)), given=given
            )
        if isinstance(condition, tuple):
            return replace(self, values=(*self.values, condition), given=given)
        return replace(self, region=sp.And(self.region, as_relation(condition)), given=given)


class Context:
    """What equations are read against."""

    def __init__(self, vocabulary: Lexicon, calculator: Calculator) -> None:
        self.vocabulary, self.calculator = vocabulary, calculator

    def each(
        self, read: Callable[[TreeReader], T], choices: Mapping[str, Any] | None = None
    ) -> list[T]:
        """The result of `read` for every combination of the choices that it meets."""
        choices = choices or {}
        try:
            return [read(TreeReader(self.vocabulary, self.calculator, choices))]
        except Fork as fork:
            return [
                result
                for option in fork.options
                for result in self.each(read, {**choices, fork.key: option})
            ]
        except (DerivationError, TypeError, ValueError) as error:  # SymPy's, as for x < nan
            raise Unreadable(f"it has no meaning: {error}") from error

    def tree(self, row: Row) -> Tree:
        return TreeReader(self.vocabulary, self.calculator, {}).parser(row).whole()

    def readings(
        self,
        left: Row | Tree,
        right: Row | Tree,
        relation: str = "=",
        conditions: Sequence[Row] = (),
        chain: Sequence[Row] = (),
    ) -> list[ReadRelation]:
        dummies: dict[str, None] = {}
        shared: set[str] = set()
        for side in (left, right, *chain):
            with contextlib.suppress(Unreadable):
                dummies |= dict.fromkeys(
                    _dummies(side if isinstance(side, Tree) else self.tree(side))
                )

        with contextlib.suppress(Unreadable):
            own = [side if isinstance(side, Tree) else self.tree(side) for side in (left, right)]
            dummies |= dict.fromkeys(_own_argument(*own))
            shared = _on_both_sides(*own) - {*dummies, *self.vocabulary.letters.values()}

        def read(reader: TreeReader) -> ReadRelation:
            reader.bound = {
                text: self.calculator.variable(text) for text in (*dummies, *sorted(shared))
            }
            both = matrices.together([reader.value(left), reader.value(right)], reader.graph)
            sides = matrices.fitted(both[0], (None, None)), matrices.fitted(both[1], (None, None))
            shapes = [vectors.shape(side, reader.graph) for side in sides]
            if shapes[0] != shapes[1] and 0 not in sides:
                raise Unreadable(
                    f"the left side is a {shapes[0]} and the right side is a {shapes[1]}"
                )
            for name, var in reader.bound.items():
                if name in shared or len({var in reader.graph.reach(side) for side in sides}) > 1:
                    reader.doubts.append(f"{name} is not in the notation")
            reading = ReadRelation(*sides, relation, names_a_class=reader.names_a_class)
            reading = replace(reading, region=on_their_axes(sp.Tuple(*sides), reader.graph))
            if reader.only is not None:
                reading = reading.under(reader.only, self.class_text(reader.only))
            for row in conditions:
                try:
                    if (condition := self.condition(reader, row)) is not None:
                        reading = reading.under(condition, show(row))
                except Unreadable as problem:
                    reader.doubts.append(f"its condition is not understood: {problem}")
            doubts, letters = tuple(reader.doubts), reader.free
            return replace(reading, doubts=doubts, choices=reader.choices, letters=letters)

        return self.each(read)

    def condition(self, reader: TreeReader, row: Row) -> Any:
        """An InClass, a (symbol, value) pair or a relation; None if it only gives a range."""
        sides = split(row, "=")
        if len(sides) == 2 and any(atom.is_sign(",") for atom in sides[1]):
            if all(atom.kind != "name" or atom is sides[1][-1] for atom in sides[1]):
                return None  # a listing, as in k = 0, 1
        test = reader.parser(row).test(row)
        if test.text not in (r"\in", "=") or (found := reader.in_class(test)):
            return found if test.text in (r"\in", "=") else reader.condition(test)
        name, right = test.kids
        if test.text == r"\in":
            if reader.batch(right) or right.text in _WHOLE_RANGES:
                return None
            if len(right.source) != 1 or right.source[0].text not in ("(", "["):
                raise Unreadable(f"the condition {test.tex} is not understood")
            low, high = map(reader.value, split(right.source[0].parts[0], ","))
            return sp.And(low <= reader.value(name), reader.value(name) <= high)
        if name.tex in reader.choices and right.tex in ("0", "1", "-1"):
            return None if (reader.choices[name.tex] > 0) == (right.tex == "1") else sp.false
        return operators.assignment(reader, name, right)

    def class_text(self, test: InClass) -> str:
        if not isinstance(test.labels, Labels):
            return "one class"
        written = self.vocabulary.written(test.labels)
        return f"{written} = {self.vocabulary.notation.label_value(test.labels, test.value)}"


def _dummies(tree: Tree) -> Iterator[str]:
    """Letters that stand alone as an argument, such as z in erf(z), and name no number."""
    labelled = {part for node in tree.nodes if node.kind == "label" for part in node.nodes}
    for node in (node for node in tree.nodes if node not in labelled):
        lone = node.kids[1:] if node.kind in ("call", "derivative") else ()
        if node.kind == "function" and node.text not in _OF_WHOLES:
            lone = node.kids
        elif node.kind == "at" and node.kids[1].text == r"\bullet":  # as in Φ'(x)
            lone = node.kids[2:3]
        elif node.kind == "symbol":
            slots = zip(node.source.slots, node.kids, strict=True)
            lone = tuple(kid for slot, kid in slots if slot[1].isdigit())
        letters = (kid.text for kid in lone if kid.is_letter and kid.text != "e")
        yield from (text for text in letters if len(text) == 1 or text in signs.GREEK)


def _on_both_sides(left: Tree, right: Tree) -> set[str]:
    """Greek letters such as a multiplier's. What holds for all their values holds for any."""
    return {*left.free_letters & right.free_letters & signs.GREEK} - {*CLASS_LETTERS}


def _own_argument(left: Tree, right: Tree) -> Iterator[str]:
    """The x of θ(x) = 1 / (1 + exp(-x)), even if the derivation has an array x."""
    is_applied = left.kind == "function" and left.text not in _OF_WHOLES
    symbols = {node.tex for side in (left, right) for node in side.nodes if match_of(node)}
    if is_applied and symbols == {left.kids[0].tex} and not left.kids[0].kids:
        if any(map(matrices.is_whole, getattr(left.kids[0].source.entry.target, "axes", ()))):
            yield from symbols
