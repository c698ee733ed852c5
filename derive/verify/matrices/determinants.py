"""A determinant in terms of simpler ones: by products, transposes and Sylvester's identity."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import sympy as sp
from sympy import Expr, S

from derive.calculus.matrices import forms
from derive.calculus.matrices.definiteness import Definite
from derive.calculus.matrices.polynomials import (
    IDENTITY,
    Word,
    Words,
    added,
    multiplied,
    rank,
    scaled,
)
from derive.core.indices import Axis
from derive.core.nodes import Total
from derive.verify.matrices.normal import NormalForm

_MOST_FORMS = 60


class _Scaled(NamedTuple):
    """factor * det(matrix)"""

    factor: Expr
    matrix: Words
    side: Axis

    @property
    def key(self) -> tuple[Any, ...]:
        words = sorted(self.matrix, key=rank)
        return len(words), sum(map(len, words)), words, [str(self.matrix[w]) for w in words]


def determinant(normal: NormalForm, matrix: Words, side: Axis) -> Expr:
    """Of all the matrices that the rules lead to, the shortest gets a symbol."""
    found = [_monic(normal, _Scaled(S.One, matrix, side))]
    for current in found:  # it grows
        if (value := _closed_form(normal, current.matrix, current.side)) is not None:
            return current.factor * value
        for other in _rewritings(normal, current) if len(found) < _MOST_FORMS else ():
            other = _monic(normal, other._replace(matrix=normal.reduced(other.matrix)))
            is_new = all(other.matrix != old.matrix for old in found)
            if is_new and len(other.matrix) <= len(matrix):
                found.append(other)
    best = min(found, key=lambda each: each.key)
    return best.factor * _symbol(normal, best.matrix, best.side)


def _symbol(normal: NormalForm, matrix: Words, side: Axis) -> Expr:
    axes = {*normal.stack_of(*matrix), *normal.graph.axes(sp.Tuple(*matrix.values()))}
    sign = normal.sign_of(matrix, side)
    if sign and normal.is_invertible(matrix, side):
        sign = Definite.POSITIVE
    return normal.symbol(("det", side, frozenset(matrix.items())), sorted(axes), sign)


def _monic(normal: NormalForm, each: _Scaled) -> _Scaled:
    weight = each.matrix[min(each.matrix, key=rank)] if each.matrix else S.Zero
    if not weight.is_positive:
        return each
    power = weight**each.side.whole.size
    return _Scaled(each.factor * power, scaled(each.matrix, 1 / weight), each.side)


def _closed_form(normal: NormalForm, matrix: Words, side: Axis) -> Expr | None:
    if not matrix:
        return S.Zero
    if len(matrix) == 1:
        ((word, weight),) = matrix.items()
        factors = (_of_word(normal, part, side) for part in normal.segments(word, side))
        return weight**side.whole.size * sp.Mul(*factors)
    rest, column, row = normal.rank_one(matrix) or ({}, {}, {})
    return 1 + normal.number(multiplied(row, column)) if rest == IDENTITY else None


def _of_word(normal: NormalForm, word: Word, side: Axis) -> Expr:
    letter = normal.letters[word[0]]
    if not word[1:] and isinstance(letter.form, forms.Inverted) and letter.inverts:
        return 1 / determinant(normal, normal.reduced(letter.inverts), side)
    if not word[1:] and isinstance(letter.form, forms.Diagonal):
        vector = letter.form.vector
        if vector.expr.is_positive and vector.row:
            return sp.exp(normal.scalar(Total(sp.log(vector.expr), vector.row.whole.marker)))
    return _symbol(normal, {min(word, normal.flipped(word)): S.One}, side)


def _rewritings(normal: NormalForm, each: _Scaled) -> Iterator[_Scaled]:
    factor, matrix, side = each
    yield _Scaled(factor, normal.transposed(matrix), side)
    starts = sorted({next(normal.segments(word, side), ()) for word in matrix})
    for start in filter(None, starts):
        if len(starts) == 1:
            rest = {word[len(start) :]: weight for word, weight in matrix.items()}
        elif _is_plain(normal, start) and normal.is_invertible({start: S.One}, side):
            rest = multiplied(normal.inverse({start: S.One}, side), matrix)
        else:
            continue
        yield _Scaled(factor * _of_word(normal, start, side), rest, side)
    firsts = {word[0] for word in matrix if word}
    if matrix.get(()) == 1 and len(firsts) == 1:  # det(I + AB) = det(I + BA)
        if inner := normal.letters[min(firsts)].sides[1]:
            turned = {word[1:] + word[:1]: weight for word, weight in matrix.items()}
            yield _Scaled(factor, added(turned), inner)


def _is_plain(normal: NormalForm, word: Word) -> bool:
    """The determinant of a sum's inverse is that of the sum, which could lead back to here."""
    return all(len(normal.letters[k].inverts or IDENTITY) == 1 for k in word)
