"""Rewrites the matrix parts of a formula in a normal form, with a new symbol for each word.

Each symbol stands for a true value, so what the scalar provers then show of the rewritten formulas
holds of the given ones, for all sizes, wherever the inverses exist.
"""

from collections.abc import Callable, Collection
from typing import Any

import sympy as sp
from sympy import Expr, S

from derive.calculus.indexing import moved, unused, with_first_index
from derive.calculus.matrices import forms
from derive.calculus.matrices.alphabet import Alphabet
from derive.calculus.matrices.definiteness import Definite, definiteness
from derive.calculus.matrices.forms import Side
from derive.calculus.matrices.polynomials import Word, Words, added, multiplied, rank, scaled
from derive.calculus.matrices.reading import MatrixReader
from derive.calculus.rewriting import rebuild, with_names_open
from derive.core import nodes
from derive.core.expressions import divisors
from derive.core.graph import Graph, bound_by
from derive.core.indices import Axis
from derive.core.matrices import Determinant
from derive.core.symbols import Array
from derive.core.variable import Structure, Var

_FACTS = {Definite.UNKNOWN: {}, Definite.SEMI: {"nonnegative": True}}


class NormalForm(Alphabet):
    """Names in `closed` stay folded. With `signs`, a scalar whose sign is evident stays whole.

    Unless `products`, only inverses and determinants are replaced. With `brackets`, plain ones
    are not multiplied out.
    """

    def __init__(
        self,
        graph: Graph,
        closed: Collection[Var],
        equal: Callable[[Expr, Expr], bool],
        determinant: Callable[["NormalForm", Words, Axis], Expr],
        *,
        signs: bool = False,
        products: bool = True,
        brackets: bool = False,
    ) -> None:
        super().__init__(graph, closed)
        self._equal, self._determinant = equal, determinant
        self._signs, self._products = signs, products
        self._reader = MatrixReader(graph, expand=True, letters=brackets)
        self._as_written = MatrixReader(graph)
        self._invertible: list[Words] = []
        self._positive: set[Any] = set()
        self._symbols: dict[Any, Var] = {}
        self._keys: dict[Expr, Any] = {}
        self._done: dict[Expr, Expr] = {}

    def of(self, *formulas: Expr) -> list[Expr]:
        """What one formula takes for granted may serve another, so all are read until none adds."""
        opened = [
            with_names_open(x, self.graph, lambda q: q not in self.variables) for x in formulas
        ]
        if not sp.Tuple(*opened).has(sp.Piecewise, nodes.Cases):
            self.divisors.update(divisors(sp.Tuple(*opened)))
        known = None
        for _ in range(4):
            self._done.clear()
            results = list(map(self.scalar, opened))
            facts = len(self.letters), len(self._invertible), len(self._positive)
            if known == (known := (*facts, len(self.relations.rules))):
                break
        return results

    def are_equal(self, first: Expr, second: Expr) -> bool:
        if nodes.symbol_of(first).is_Atom and nodes.symbol_of(second).is_Atom:
            return first == second
        return self._equal(first, second)

    def scalar(self, expr: Expr) -> Expr:
        if expr not in self._done:
            self._done[expr] = self._normal(expr)
        return self._done[expr]

    def _normal(self, expr: Expr) -> Expr:
        if bound_by(expr):  # a new symbol would hide that it depends on the bound one
            return expr
        if isinstance(expr, Determinant):
            return self._of_determinant(expr, is_positive=False)
        if isinstance(expr, sp.log) and isinstance(expr.args[0], Determinant):
            return sp.log(self._of_determinant(expr.args[0], is_positive=True))
        if self._products or not isinstance(expr, nodes.Reduction):
            for form, row, column in self._reader.readings(expr):
                value = self._entry(self.reduced(self.words(form)), row, column)
                return self._with_sign(expr, value) if self._signs else value
        if isinstance(expr, nodes.Read) and self._reader.is_compound(expr):
            return moved(self.scalar(expr.args[0]), expr.moves, self.graph)
        if isinstance(expr, nodes.Reduction):
            expr = with_first_index(expr, self.graph)
        return rebuild(expr, self.scalar)

    def _with_sign(self, expr: Expr, value: Expr) -> Expr:
        scalars = (form for form, row, _ in self._as_written.readings(expr) if not row)
        sign = max((definiteness(form, self) for form in scalars), default=Definite.UNKNOWN)
        return self.symbol(value, sorted(self.graph.axes(value)), sign) if sign else value

    def symbol(self, key: Any, axes: Collection[Axis], sign: Definite = Definite.UNKNOWN) -> Var:
        if sign is Definite.POSITIVE:
            self._positive.add(key)
        sign = Definite.POSITIVE if key in self._positive else sign
        if (key, sign) not in self._symbols:
            facts = _FACTS.get(sign, {"positive": True})
            symbol = self._symbols[key, sign] = Array(f"word{len(self._symbols)}", **facts)
            symbol.axes, symbol.order = frozenset(axes), tuple(axes)
            self._keys[symbol] = key
        return self._symbols[key, sign]

    def stack_of(self, *words: Word) -> list[Axis]:
        letters = (self.letters[k].form for word in words for k in word)
        return sorted({axis for form in letters for axis in forms.stack_axes(form, self.graph)})

    def sign_of(self, polynomial: Words, side: Axis) -> Definite:
        return definiteness(self.form(polynomial, (side, side)), self)

    def _entry(self, polynomial: Words, row: Side, column: Side) -> Expr:
        terms = []
        for word, weight in polynomial.items():
            pieces = list(self.segments(word, None))
            first = [pieces.pop(0)] if row and pieces else []
            last = [pieces.pop()] if column and pieces else []
            if row and column and not last:
                ends = self._matrix(word, row, column)
            else:
                ends = sp.Mul(*(self._matrix(w, row, None) for w in first))
                ends *= sp.Mul(*(self._matrix(self.flipped(w), column, None) for w in last))
            terms.append(weight * ends * sp.Mul(*(self._cycle(piece, None) for piece in pieces)))
        return sp.Add(*terms)

    def number(self, polynomial: Words) -> Expr:
        """The value of a matrix with one row and one column."""
        return self._entry(self.reduced(polynomial), None, None)

    def _matrix(self, word: Word, row: Side, column: Side) -> Expr:
        chain = [self.letters[k].form for k in word]
        if not word:
            assert row
            return forms.entry(forms.Identity(row), row, column, self.graph)
        for end, rest, index in ((chain[0], word[1:], row), (chain[-1], word[:-1], column)):
            if isinstance(end, forms.Diagonal):
                scale = forms.entry(end.vector, index, None, self.graph)
                return scale * self._matrix(rest, row, column)
        if isinstance(chain[0], forms.Entries) and not chain[1:]:
            return forms.entry(chain[0], row, column, self.graph)
        if column and self.flipped(word) < word:
            word, row, column = self.flipped(word), column, row
        axes = self.stack_of(word)
        for index in filter(None, (row, column)):
            axes.append(unused(index, axes))
        symbol = self.symbol(word, axes)
        symbol.structure = Structure.Symmetric if word == self.flipped(word) else None
        pairs = zip(reversed(axes), filter(None, (column, row)), strict=False)
        return nodes.Read.of(symbol, {own: index.position for own, index in pairs})

    def trace(self, polynomial: Words, side: Axis) -> Expr:
        terms = self.reduced(polynomial).items()
        return sp.Add(*(weight * self._trace(word, side) for word, weight in terms))

    def _trace(self, word: Word, side: Axis) -> Expr:
        for turned in _turns(word):
            if self.letters[turned[0]].sides[0] is None:
                return self.number({turned: S.One})
        return self._cycle(word, side) if word else side.whole.size

    def _spellings(self, word: Word, side: Side) -> list[Word]:
        """The words that have the same trace."""
        both = (word, self.flipped(word))
        return [turned for each in both for turned in (_turns(each) if side else [each])] or [()]

    def _cycle(self, word: Word, side: Side) -> Expr:
        spellings = self._spellings(word, side)
        least = min(spellings)
        for spelling in spellings:
            reduced = self.reduced({spelling: S.One})
            if all(rank(min(self._spellings(other, side))) < rank(least) for other in reduced):
                start = self.letters[spelling[0]].sides[0]
                return self.trace(reduced, start) if start else self.number(reduced)
        chain = forms.product(*(self.letters[k].form for k in least))
        if all(getattr(self.letters[k].form, "expr", 0) == 1 for k in least) and len(least) == 2:
            return forms.square_side(self.letters[least[1]].form).whole.size
        if len(least) == 1 and isinstance(chain, forms.Diagonal):
            ones = forms.Entries(S.One, None, chain.vector.row)
            return self.number(self.words(forms.product(ones, chain.vector)))
        sign = definiteness(forms.Trace(chain) if side else chain, self)
        return self.symbol(("trace", least), self.stack_of(least), sign)

    def _of_determinant(self, node: Determinant, is_positive: bool) -> Expr:
        side, form = node.bound_axes[0].base, self._reader.inside(node)
        polynomial = self.reduced(self.words(form))
        sign = definiteness(self._as_written.inside(node), self)
        is_positive |= sign is Definite.POSITIVE
        if is_positive:
            self._note_invertible(polynomial)
        value = self._determinant(self, polynomial, side)
        unsure = [factor for factor in sp.Mul.make_args(value) if not factor.is_positive]
        if is_positive and len(unsure) == 1:
            base, power = unsure[0].as_base_exp()
            if base in self._keys and abs(power) == 1:
                self._positive.add(self._keys[base])
        if self._signs and (sign or is_positive):
            sign = Definite.POSITIVE if is_positive else sign
            return self.symbol(value, sorted(self.graph.axes(value)), sign)
        return value

    def _note_invertible(self, polynomial: Words) -> None:
        if polynomial not in self._invertible:
            self._invertible += [polynomial, self.transposed(polynomial)]

    def is_invertible(self, polynomial: Words, side: Axis) -> bool:
        if polynomial in self._invertible or self.known_inverse(polynomial):
            return True
        if len(polynomial) != 1:
            return bool(polynomial) and self.sign_of(polynomial, side) is Definite.POSITIVE
        ((word, weight),) = polynomial.items()
        if len(parts := list(self.segments(word, side))) != 1 or weight != 1:
            each = (self.is_invertible({part: S.One}, side) for part in parts)
            return self.is_nonzero(weight) and all(each)
        is_inverse = not word[1:] and self.letters[word[0]].inverts is not None
        return is_inverse or self.sign_of(polynomial, side) is Definite.POSITIVE

    def inverse(self, polynomial: Words, side: Axis) -> Words:
        """By the Sherman-Morrison formula, where it is an invertible matrix plus one of rank 1."""
        self._note_invertible(polynomial)
        if split := self.rank_one(polynomial):
            rest, column, row = split
            if self.is_invertible(rest, side):
                inverse = self.inverse(rest, side)
                divisor = 1 + self.number(multiplied(row, inverse, column))
                change = multiplied(inverse, column, row, inverse)
                return added(inverse, scaled(change, -1 / divisor))
        return super().inverse(polynomial, side)

    def rank_one(self, polynomial: Words) -> tuple[Words, Words, Words] | None:
        """(M, u, v) with polynomial = M + u v, for a column u and a row v."""
        outer = {}
        for word, weight in polynomial.items():
            column = next(self.segments(word, None), ())
            if column != word:
                outer[column, word[len(column) :]] = weight
        for (first, second), pivot in sorted(outer.items()):
            if all(self.is_nonzero(pivot) or weight == pivot for weight in outer.values()):
                u = {
                    left: weight / pivot
                    for (left, right), weight in outer.items()
                    if right == second
                }
                v = {right: weight for (left, right), weight in outer.items() if left == first}
                return added(polynomial, scaled(multiplied(u, v), S.NegativeOne)), u, v
        return None


def _turns(word: Word) -> list[Word]:
    return [word[k:] + word[:k] for k in range(len(word))]
