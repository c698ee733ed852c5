"""Reads the two sides of a relation, once for each class or sign that it speaks of."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import sympy as sp
from sympy import Expr

from derive.audit.limits import Unreadable
from derive.audit.meaning.derived import operators, vectors
from derive.audit.meaning.derived.calculator import Calculator
from derive.audit.meaning.derived.functions import function_name
from derive.audit.meaning.derived.lexing import is_derivative, is_partial
from derive.audit.meaning.derived.reader import Reader
from derive.audit.meaning.derived.scope import Fork, InClass, as_relation
from derive.audit.meaning.derived.vocabulary import CLASS_LETTERS, Vocabulary
from derive.audit.source import signs
from derive.audit.syntax.atoms import Atom, Row, show
from derive.audit.syntax.fences import split
from derive.core import nodes
from derive.core.errors import DerivationError
from derive.core.indices import Range
from derive.core.symbols import Labels
from derive.core.variable import Var

T = TypeVar("T")


@dataclass(frozen=True)
class Reading:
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
    second_index: str | None = None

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

    def under(self, condition: Any, text: str) -> "Reading":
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

    def __init__(self, vocabulary: Vocabulary, calculator: Calculator) -> None:
        self.vocabulary, self.calculator = vocabulary, calculator

    def each(
        self, read: Callable[[Reader], T], choices: Mapping[str, Any] | None = None
    ) -> list[T]:
        """The result of `read` for every combination of the choices that it meets."""
        choices = choices or {}
        try:
            return [read(Reader(self.vocabulary, self.calculator, choices))]
        except Fork as fork:
            return [
                result
                for option in fork.options
                for result in self.each(read, {**choices, fork.key: option})
            ]
        except (DerivationError, TypeError, ValueError) as error:  # SymPy's, as for x < nan
            raise Unreadable(f"it has no meaning: {error}") from error

    def readings(
        self,
        left: Row,
        right: Row,
        relation: str = "=",
        conditions: Sequence[Row] = (),
        chain: Sequence[Row] = (),
    ) -> list[Reading]:
        dummies = dict.fromkeys(
            atom for row in (left, right, *chain) for atom in self._dummies(row)
        )

        def read(reader: Reader) -> Reading:
            reader.bound = {
                show((atom,)): self.calculator.variable(show((atom,))) for atom in dummies
            }
            sides = reader.value(left), reader.value(right)
            shapes = [vectors.shape(side, reader.graph) for side in sides]
            if shapes[0] != shapes[1] and 0 not in sides:
                raise Unreadable(
                    f"the left side is a {shapes[0]} and the right side is a {shapes[1]}"
                )
            for name, var in reader.bound.items():
                if len({var in reader.graph.reach(side) for side in sides}) > 1:
                    reader.doubts.append(f"{name} is not in the notation")
            reading = Reading(*sides, relation, names_a_class=reader.names_a_class)
            if reader.only is not None:
                reading = reading.under(reader.only, self.class_text(reader.only))
            for row in conditions:
                try:
                    if (condition := self.condition(reader, row)) is not None:
                        reading = reading.under(condition, show(row))
                except Unreadable as problem:
                    reader.doubts.append(f"its condition is not understood: {problem}")
            if reader.second_index:
                reading = replace(reading, given=(*reading.given, f"{reader.second_index} = 1"))
            return replace(
                reading,
                doubts=tuple(reader.doubts),
                choices=reader.choices,
                second_index=reader.second_index,
            )

        return self.each(read)

    def condition(self, reader: Reader, row: Row) -> Any:
        """An InClass, a (symbol, value) pair or a relation; None if it only gives a range."""
        if any(atom.is_sign(r"\in") for atom in row):
            sides = split(row, r"\in")
            if test := reader.in_class(sides[0], r"\in", sides[-1]):
                return test
            whole = (r"\mathbb{R}", r"\{0,1\}", r"\{-1,1\}", r"\{-1,+1\}", r"\{+1,-1\}")
            if reader.batch(sides[-1]) or show(sides[-1]) in whole:
                return None
            if len(sides[-1]) == 1 and sides[-1][0].text in ("(", "["):
                low, high = map(reader.value, split(sides[-1][0].parts[0], ","))
                return sp.And(low <= reader.value(sides[0]), reader.value(sides[0]) <= high)
        sides = split(row, "=")
        if len(sides) != 2:
            return reader.condition(row)
        if any(atom.is_sign(",") for atom in sides[1]) and all(
            atom.kind != "name" or atom is sides[1][-1] for atom in sides[1]
        ):
            return None  # a listing, as in k = 0, 1
        if show(sides[0]) in reader.choices and show(sides[1]) in ("0", "1", "+1", "-1"):
            chosen = (reader.choices[show(sides[0])] > 0) == (show(sides[1]) in ("1", "+1"))
            return None if chosen else sp.false
        return reader.in_class(sides[0], "=", sides[1]) or operators.assignment(reader, *sides)

    def class_text(self, test: InClass) -> str:
        if not isinstance(test.labels, Labels):
            return "one class"
        written = self.vocabulary.written(test.labels)
        return f"{written} = {self.vocabulary.notation.label_value(test.labels, test.value)}"

    def _dummies(self, row: Row) -> Iterator[Atom]:
        """Undeclared letters that stand alone as an argument, such as z in erf(z)."""
        for before, atom in zip((None, *row), row, strict=False):
            lone: list[Row] = []
            if atom.kind == "fence" and before is not None and self._is_function(before):
                lone = split(atom.parts[0], ",")
            elif atom.kind == "frac" and is_derivative(atom):
                lone = [
                    (replace(part, sup=None),)
                    for part in atom.parts[1]
                    if not is_partial(part) and len(atom.parts[1]) == 2
                ]
            for part in lone:
                if len(part) == 1 and self.is_new_letter(part[0]):
                    yield part[0]
            for part in (*atom.parts, atom.sup or ()):
                yield from self._dummies(part)

    def _is_function(self, head: Atom) -> bool:
        entries = self.vocabulary.with_head(head)
        return bool(function_name(head)) or any(
            getattr(e.target, "parameters", ()) for e in entries
        )

    def is_new_letter(self, atom: Atom) -> bool:
        is_letter = atom.text.lstrip("\\").isalpha() and (
            len(atom.text) == 1 or atom.text in signs.GREEK
        )
        taken = atom.text in ("e", r"\pi") or self.vocabulary.match((atom,)) is not None
        return atom.kind == "name" and atom.is_bare and is_letter and not taken
