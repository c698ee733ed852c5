"""Finds the short sums of products of given pieces that take given values."""

from collections.abc import Iterator, Sequence
from fractions import Fraction

import numpy as np
import sympy as sp
from numpy.typing import NDArray
from sympy import Expr, S

from derive.printing.shortening.length import FRACTION, POWER, SIGN
from derive.printing.shortening.samples import POINTS, Floats

_CLOSE = 1e-9
_DIMENSIONS = 8
_TRIED = 3  # of the matches, shortest first
_PIVOTS = 14
_MIX = np.sin(np.outer(np.arange(1, _DIMENSIONS + 1), np.arange(1, POINTS + 1) ** 2))
_ACROSS = np.cos(np.outer(np.arange(1, _DIMENSIONS + 1) ** 2, (1.0, 2.0)))

Piece = tuple[Expr, Floats, float, bool]  # with its values, its length, and whether it may divide


def ratio(values: Floats, other: Floats) -> Expr | None:
    """The small rational number that takes `other` to `values`, if there is one."""
    usable = np.isfinite(values)
    weights = _weights(values[usable], other[usable][:, None])
    return None if weights is None else weights[0]


def _weights(target: Floats, columns: Floats) -> list[Expr] | None:
    scale = np.abs(columns).max(1, initial=0) + np.abs(target)
    if len(target) < POINTS // 3 or not np.isfinite(scale).all():
        return None
    scale[scale == 0] = 1
    target, columns = target / scale, columns / scale[:, None]
    if columns.shape[1] == 1:  # as most are, and lstsq costs more than all the rest
        found = target @ columns / (np.square(columns).sum() or 1)
    else:
        found = np.linalg.lstsq(columns, target)[0]
    if not np.abs(columns @ found - target).max() < _CLOSE:
        return None
    exact = [Fraction(float(x)).limit_denominator(1000) for x in found]
    if not all(exact) or np.abs(columns @ np.array(exact, float) - target).max() > _CLOSE:
        return None
    return [sp.Rational(x.numerator, x.denominator) for x in exact]


def _direction(vectors: Floats) -> Floats:
    """One number that parallel vectors share."""
    first, second = (vectors @ _ACROSS).T
    return np.arctan(first / second)


class LinearSpan:
    """The products of two pieces, each of which may be squared or inverted."""

    def __init__(self, pieces: Sequence[Piece], usable: Floats) -> None:
        self._usable = usable = np.isfinite(usable)
        factors: list[tuple[Expr, int, Floats, float]] = [(S.One, 1, np.ones(POINTS), 0.0)]
        for expr, values, length, divides in pieces:
            values = np.where(usable, values, 1.0)
            if np.isfinite(values).all() and values.any():
                factors += [(expr, 1, values, length), (expr, 2, values**2, length + POWER)]
                if divides and values.all():
                    factors.append((expr, -1, 1 / values, length + FRACTION))
        self._factors = factors
        self._values = values = np.array([factor[2] for factor in factors]) * usable
        lengths = np.array([factor[3] for factor in factors])
        first, second = np.triu_indices(len(factors))
        mixed = ((values * _MIX[:, None]) @ values.T)[:, first, second].T
        norms = _norms(mixed)
        length = lengths[first] + lengths[second] + 0.01 * (first == second) * (first > 0)
        order = np.argsort(length.round(6), kind="stable")
        order = order[norms[order] > 0]
        with np.errstate(all="ignore"):
            kept = order[_first_of_each(_direction(mixed[order]))]
        self._pairs = np.column_stack([first, second])[kept]
        self._mixed, self._lengths = mixed[kept] / norms[kept, None], length[kept]
        with np.errstate(all="ignore"):
            self._directions = _direction(self._mixed)
        self._by_direction = np.argsort(self._directions)

    def matches(self, target: Floats, limit: float, terms: int = 2) -> Iterator[Expr]:
        """Formulas that have these values, and may be shorter than `limit`."""
        target = np.where(self._usable, target, 0.0)
        if not np.isfinite(target).all() or not target.any():
            return
        with np.errstate(all="ignore"):
            tried = _TRIED if terms > 1 else 2 * _TRIED
            found = [*self._products(target, limit, tried), *self._sums(target, limit, terms)]
        yield from found

    def _products(self, target: Floats, limit: float, tried: int) -> Iterator[Expr]:
        """One factor times one product of two."""
        quotients = np.where(self._values != 0, target / self._values, 0.0) @ _MIX.T
        keys, order = self._directions, self._by_direction
        wanted = _direction(quotients)
        near = order[np.minimum(np.searchsorted(keys[order], wanted - _CLOSE), len(order) - 1)]
        hits = np.flatnonzero(np.abs(keys[near] - wanted) < _CLOSE)
        terms = {tuple(sorted((int(k), *self._pairs[near[k]].tolist()))) for k in hits}
        sized = sorted((round(sum(self._factors[k][3] for k in term), 6), term) for term in terms)
        for _, term in [hit for hit in sized if hit[0] < limit][:tried]:
            yield from self._fitted(target, [term])

    def _sums(self, target: Floats, limit: float, terms: int) -> Iterator[Expr]:
        """With the target projected away, two terms that add up to it are parallel."""
        if terms < 2 or limit < 2:
            return
        count = int(np.searchsorted(self._lengths.round(6), limit))
        rest = _without(self._mixed[:count], _MIX @ target)
        groups = _parallel(rest)
        if terms > 2 and not groups:
            for pivot in range(min(_PIVOTS, count)):
                groups += [[pivot, *pair] for pair in _parallel(_without(rest, rest[pivot]))]
        lengths = (self._lengths[np.array(groups)].sum(1) + SIGN).round(6) if groups else []
        sized = sorted(zip(lengths, groups, strict=True))
        for _, group in [hit for hit in sized if hit[0] < limit + 0.7][:_TRIED]:
            yield from self._fitted(target, [tuple(self._pairs[k]) for k in group])

    def _fitted(self, target: Floats, terms: list[tuple[int, ...]]) -> Iterator[Expr]:
        columns = np.array([self._values[list(term)].prod(0) for term in terms]).T
        weights = _weights(target[self._usable], columns[self._usable])
        if weights is not None:
            products = ([sp.Pow(*self._factors[k][:2]) for k in term] for term in terms)
            yield sp.Add(*(sp.Mul(w, *x) for w, x in zip(weights, products, strict=True)))


def _without(vectors: Floats, direction: Floats) -> Floats:
    unit = direction / np.linalg.norm(direction)
    return vectors - np.outer(vectors @ unit, unit)


def _first_of_each(keys: Floats) -> NDArray[np.intp]:
    """The places of the keys that no earlier one equals."""
    order = np.argsort(keys, kind="stable")
    starts = np.flatnonzero(np.concatenate([[True], ~(np.diff(keys[order]) < _CLOSE / 100)]))
    return np.sort(np.minimum.reduceat(order, starts))


def _parallel(vectors: Floats) -> list[list[int]]:
    """Pairs of rows, each in order."""
    norms = _norms(vectors)
    (left,) = np.nonzero(norms > 1e-7)
    keys = _direction(vectors)[left]
    (near,) = np.nonzero(np.diff(np.sort(keys)) < _CLOSE)
    if not near.size:
        return []
    order = left[np.argsort(keys, kind="stable")]
    pairs = np.sort(order[near[:200, None] + (0, 1)])
    cosines = vectors[pairs].prod(1).sum(1) / norms[pairs].prod(1)
    return pairs[1 - abs(cosines) < _CLOSE].tolist()


def _norms(vectors: Floats) -> Floats:
    return np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
