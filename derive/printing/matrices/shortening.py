"""A short form for a result that has matrices: inverses cancel, names return, factors come out."""

import contextlib
from collections.abc import Iterable

import sympy as sp
from sympy import Expr, S

from derive.calculus.matrices import forms
from derive.calculus.matrices.alphabet import Alphabet
from derive.calculus.matrices.forms import Form, Side, Sides
from derive.calculus.matrices.polynomials import Word, Words, added, rank, scaled
from derive.calculus.matrices.reading import MatrixReader
from derive.calculus.rewriting import factored, rebuild
from derive.calculus.work import Stuck, Work
from derive.calculus.worksheet import Worksheet
from derive.core import nodes
from derive.core.budget import OutOfSteps, budget
from derive.core.graph import Graph
from derive.core.indices import Axis
from derive.core.matrices import OfMatrix
from derive.core.symbols import Quantity
from derive.verify.proof import proves

_STEPS = 20_000


def shortened(
    sheet: Worksheet, expr: Expr, names: Iterable[Quantity], order: tuple[Axis, ...]
) -> Expr:
    """It is proved equal to `expr`, whose axes are in this order. `names` may stand in it."""
    with contextlib.suppress(OutOfSteps, Stuck, ZeroDivisionError):
        with budget(_STEPS):
            found = _Short(sheet.graph, names).of(expr, order)
        if proves(sheet.graph, expr, sheet.resolve(found, Work())):
            return found
    return expr


class _Short(Alphabet):
    def __init__(self, graph: Graph, names: Iterable[Quantity]) -> None:
        super().__init__(graph)
        self._reader = MatrixReader(graph, True, True, lambda axis: axis.base.in_matrices)
        for name in names:
            row, column = _sides(name.dimensions)
            if row and len(words := self._read(graph.formula(name), row, column)) == 1:
                if len(min(words)) > 1:
                    own = self.words(forms.Entries(name, row, column))
                    relation = added(words, scaled(own, S.NegativeOne))
                    self.relations.add(relation, self.transposed(relation))

    def _read(self, expr: Expr, row: Side, column: Side) -> Words:
        return self.words(self._reader.form(expr, row, column))

    def of(self, expr: Expr, order: tuple[Axis, ...]) -> Expr:
        row, column = _sides(order)
        if not row:
            return factored(self.scalar(expr))
        return self._entry(self.reduced(self._read(expr, row, column)), row, column)

    def scalar(self, expr: Expr) -> Expr:
        for form, row, column in reversed(list(self._reader.readings(expr))):
            return self._entry(self.reduced(self.words(form)), row, column)
        if isinstance(expr, nodes.Mean):
            weight, body = self.parted(expr.body, expr.range.axis, None)
            return weight * nodes.Total(body, expr.args[1]) / expr.size
        return expr if isinstance(expr, OfMatrix | nodes.Read) else rebuild(expr, self.scalar)

    def trace(self, polynomial: Words, side: Axis) -> Expr:
        turned = added(*({self._least(word): x} for word, x in self.reduced(polynomial).items()))
        terms = []
        for word, weight in turned.items():
            own = self.letters[word[0]].sides[0] if word else side
            whole = self.form({word: S.One}, (own, own))
            terms.append(
                weight * forms.entry(forms.Trace(whole) if own else whole, None, None, self.graph)
            )
        return sp.Add(*terms)

    def _least(self, word: Word) -> Word:
        """Of the words with its trace, one that is a scalar, or else one that cancels."""
        turns = [w[k:] + w[:k] for w in (word, self.flipped(word)) for k in range(len(w))]
        reduced = (self.reduced({turn: S.One}) for turn in turns)
        single = [
            word
            for words in reduced
            for word, x in words.items()
            if not words.keys() - {word} and x == 1
        ]
        return min(
            single or [word], key=lambda w: (len(w), bool(w and self.letters[w[0]].sides[0]), w)
        )

    def _entry(self, words: Words, row: Side, column: Side) -> Expr:
        if not row:
            words = added(*({min(word, self.flipped(word)): x} for word, x in words.items()))
        if not words:
            return S.Zero
        sides = row and row.base, column and column.base
        return forms.entry(self._factored(words, sides), row, column, self.graph)

    def _factored(self, words: Words, sides: Sides) -> Form:
        if len(words) < 2:
            return self.form({word: factored(x) for word, x in words.items()}, sides)
        marks = {word: sp.Dummy() for word in words}
        common = factored(sp.Add(*(x * marks[word] for word, x in words.items())))
        weight = common.as_independent(*marks.values(), as_Add=False)[0]
        if weight != 1:
            return forms.product(self._factored(scaled(words, 1 / weight), sides), weight=weight)
        for end in (0, -1):
            ends = [word[end] for word in words if word[1:]]
            letter = max(sorted(ends), key=ends.count, default=None)
            shared = {w: x for w, x in words.items() if w[1:] and w[end] == letter}
            if letter is not None and len(shared) > 1:
                rest = {word: x for word, x in words.items() if word not in shared}
                return forms.total(
                    self._pulled(shared, end, sides),
                    *([self._factored(rest, sides)] if rest else []),
                )
        return forms.total(*(self._factored({w: words[w]}, sides) for w in sorted(words, key=rank)))

    def _pulled(self, words: Words, end: int, sides: Sides) -> Form:
        letter = self.letters[min(words)[end]]
        if end == 0:
            rest = self._factored({w[1:]: x for w, x in words.items()}, (letter.sides[1], sides[1]))
            return forms.product(letter.form, rest)
        rest = self._factored({w[:-1]: x for w, x in words.items()}, (sides[0], letter.sides[0]))
        return forms.product(rest, letter.form)


def _sides(order: tuple[Axis, ...]) -> Sides:
    row, column, *_ = (*[axis for axis in order if axis.base.in_matrices][-2:], None, None)
    return row, column
