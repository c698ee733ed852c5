"""Matrices as letters. An inverse is a letter too, with the relation that defines it."""

import itertools
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import sympy as sp
from sympy import Expr, S

from derive.calculus.indexing import positions_of
from derive.calculus.matrices import forms
from derive.calculus.matrices.forms import Diagonal, Entries, Form, Side, Sides
from derive.calculus.matrices.polynomials import (
    IDENTITY,
    Relations,
    Word,
    Words,
    added,
    multiplied,
    rank,
    scaled,
)
from derive.calculus.matrices.reading import MatrixReader
from derive.core.graph import Graph
from derive.core.indices import Axis
from derive.core.nodes import symbol_of
from derive.core.symbols import Quantity
from derive.core.variable import Var


@dataclass
class Letter:
    form: Form
    sides: Sides
    transposed: int
    inverts: Words | None = None


class Alphabet:
    """Each matrix that is inverted is taken to be invertible. Names in `variables` stay folded."""

    def __init__(self, graph: Graph, variables: Collection[Var] = ()) -> None:
        self.graph, self.variables = graph, variables
        self.letters: list[Letter] = []
        self.relations = Relations(self.is_nonzero)
        self.divisors: set[Expr] = set()  # scalars that the formulas divide by
        self._symmetric: dict[Quantity, bool] = {}

    def scalar(self, expr: Expr) -> Expr:
        """The form in which a weight or an entry is kept."""
        return expr

    def are_equal(self, first: Expr, second: Expr) -> bool:
        return first == second or (first - second).expand() == 0

    def is_nonzero(self, weight: Expr) -> bool:
        bases = (f.as_base_exp()[0] if f.is_Pow else f for f in sp.Mul.make_args(weight))
        return all(base.is_nonzero or base in self.divisors for base in bases)

    def words(self, form: Form) -> Words:
        match form:
            case Entries(expr, row, column) if row and column and self._is_symmetric_name(expr):
                return self._leaf(Entries(expr, *_as_declared(expr, row, column)), True)
            case Entries(expr, row, column):
                weight, expr = self.parted(expr, row, column)
                return scaled(self._leaf(Entries(expr, row, column)), weight)
            case Diagonal(Entries(expr, row, _)):
                weight, expr = self.parted(expr, row, None)
                return scaled(self._leaf(Diagonal(Entries(expr, row, None))), weight)
            case forms.Identity():
                return IDENTITY
            case forms.Inverted(matrix):
                return self.inverse(self.words(matrix), forms.square_side(matrix))
            case forms.Sum(terms):
                return added(*map(self.words, terms))
            case forms.Chained(weight, factors):
                return scaled(multiplied(*map(self.words, factors)), self.scalar(weight))
        return {(): self.trace(self.words(form.matrix), forms.square_side(form.matrix))}

    def parted(self, expr: Expr, row: Side, column: Side) -> tuple[Expr, Expr]:
        """The factors that all of its entries share, and the rest."""
        factors = sp.Mul.make_args(self.scalar(expr))
        shared = [x for x in factors if self.graph.axes(x).isdisjoint((row, column))]
        return sp.Mul(*shared), sp.Mul(*(x for x in factors if x not in shared))

    def trace(self, polynomial: Words, side: Axis) -> Expr:
        return forms.entry(forms.Trace(self.form(polynomial, (side, side))), None, None, self.graph)

    def form(self, polynomial: Words, sides: Sides) -> Form:
        """The way back."""
        terms = []
        for word in sorted(polynomial, key=rank):
            factors = [self.letters[k].form for k in word]
            identity = [forms.Identity(sides[0])] if sides[0] and not word else []
            terms.append(forms.product(*factors, *identity, weight=polynomial[word]))
        return forms.total(*terms) if terms else Entries(S.Zero, *sides)

    def reduced(self, polynomial: Words) -> Words:
        self.relations.complete()
        return self.relations.reduced(polynomial)

    def flipped(self, word: Word) -> Word:
        return tuple(self.letters[k].transposed for k in reversed(word))

    def transposed(self, polynomial: Words) -> Words:
        return {self.flipped(word): weight for word, weight in polynomial.items()}

    def segments(self, word: Word, side: Side) -> Iterator[Word]:
        """The word, cut after each letter whose columns are along `side`."""
        cuts = [k + 1 for k, letter in enumerate(word) if self.letters[letter].sides[1] is side]
        for start, end in itertools.pairwise(sorted({0, *cuts, len(word)})):
            yield word[start:end]

    def inverse(self, polynomial: Words, side: Axis) -> Words:
        if not polynomial:
            raise ZeroDivisionError("a matrix that is inverted is zero")
        if len(polynomial) > 1:
            return self._inverse_letter(polynomial, side)
        ((word, weight),) = polynomial.items()
        self.divisors.update(factor.as_base_exp()[0] for factor in sp.Mul.make_args(weight))
        # A product of square matrices is invertible only if each of them is.
        inverses = [self._inverse_of_word(part, side) for part in self.segments(word, side)]
        return scaled(multiplied(*reversed(inverses)), 1 / weight)

    def _inverse_of_word(self, word: Word, side: Axis) -> Words:
        letter = self.letters[word[0]]
        if word[1:] or not (letter.inverts or isinstance(letter.form, Diagonal)):
            return self._inverse_letter({word: S.One}, side)
        if not isinstance(letter.form, Diagonal):
            return letter.inverts or {}
        vector = letter.form.vector
        inverse = self._leaf(Diagonal(Entries(1 / vector.expr, vector.row, None)))
        if letter.inverts is None:
            letter.inverts = inverse
            self._relate(inverse, {word: S.One})
        return inverse

    def known_inverse(self, polynomial: Words) -> Words | None:
        found = (k for k, letter in enumerate(self.letters) if letter.inverts == polynomial)
        letter = next(found, None)
        return None if letter is None else {(letter,): S.One}

    def _inverse_letter(self, polynomial: Words, side: Axis) -> Words:
        if known := self.known_inverse(polynomial):
            return known
        flipped = self.transposed(polynomial)
        form = forms.Inverted(self.form(polynomial, (side, side)))
        first = self._add(form, is_symmetric=flipped == polynomial)
        for k, matrix in {self.letters[first].transposed: flipped, first: polynomial}.items():
            self.letters[k].inverts = matrix
            self._relate({(k,): S.One}, matrix)
        return {(first,): S.One}

    def _relate(self, inverse: Words, matrix: Words) -> None:
        products = multiplied(inverse, matrix), multiplied(matrix, inverse)
        self.relations.add(*(added(each, {(): S.NegativeOne}) for each in products))

    def _is_symmetric_name(self, expr: Expr) -> bool:
        name = symbol_of(expr)
        if not isinstance(name, Quantity) or name in self.variables or len(name.axes) != 2:
            return False
        if name not in self._symmetric:
            row, column = name.dimensions
            form = MatrixReader(self.graph).form(self.graph.formula(name), row, column)
            inner = Alphabet(self.graph, self.variables)
            inner._symmetric = self._symmetric
            words = inner.words(form) if row.base is column.base else {}
            self._symmetric[name] = bool(words) and words == inner.transposed(words)
        return self._symmetric[name]

    def _leaf(self, form: Entries | Diagonal, is_symmetric: bool = False) -> Words:
        sides, stack = forms.sides(form), forms.stack_axes(form, self.graph)
        row, column = forms.free_indices(form, self.graph)
        own = forms.entry(form, row, column, self.graph)
        if own == 0:
            return {}
        for k, letter in enumerate(self.letters):
            is_like = type(letter.form) is type(form) and letter.sides == sides
            if is_like and forms.stack_axes(letter.form, self.graph) == stack:
                if self.are_equal(own, forms.entry(letter.form, row, column, self.graph)):
                    return {(k,): S.One}
        is_symmetric = (
            is_symmetric
            or isinstance(form, Diagonal)
            or (
                sides[0] is sides[1]
                and self.are_equal(own, forms.entry(form, column, row, self.graph))
            )
        )
        return {(self._add(form, is_symmetric),): S.One}

    def _add(self, form: Form, is_symmetric: bool) -> int:
        first, sides = len(self.letters), forms.sides(form)
        self.letters.append(Letter(form, sides, first + (not is_symmetric)))
        if not is_symmetric:
            self.letters.append(Letter(forms.transposed(form), (sides[1], sides[0]), first))
        return first


def _as_declared(expr: Expr, row: Axis, column: Axis) -> tuple[Axis, Axis]:
    """These two indices, in the order in which the symbol is read at them."""
    return (row, column) if positions_of(expr)[0] == row.position else (column, row)
