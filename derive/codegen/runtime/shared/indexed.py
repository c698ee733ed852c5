"""Operations along indices."""

import math
from typing import Any

from derive.codegen.runtime.numpy.primitives import (
    _as_indices,
    _counting,
    _floats,
    _permuted,
    _scattered,
    _where,
)
from derive.codegen.runtime.shared.tensors import _as_numbers, _filled, _matmul, _picked, _sum


def _entries(column: Any) -> Any:
    return _as_numbers(column.reshape(-1))


def _delta(first: Any, second: Any) -> Any:
    return _floats(first == second)


def _spread(value: Any, *lengths: int) -> Any:
    return value * _filled(lengths, 1.0)


def _mean(terms: Any, axis: int) -> Any:
    """The terms are scaled first, exactly, so that their sum cannot overflow."""
    count = terms.shape[axis]
    unit = 2.0 ** count.bit_length() if isinstance(count, int) else 1.0  # JAX may leave it open
    return _sum(terms * (1 / unit), axis) / (count / unit)


def _contract(subscripts: str, left: Any, right: Any) -> Any:
    """What einsum would give, always as one product of stacked matrices."""
    first, second, result = subscripts.replace("->", ",").split(",")
    lengths = dict(zip(first + second, (*left.shape, *right.shape), strict=True))
    stack = [x for x in result if x in first and x in second]
    inner = [x for x in first if x not in result]
    rows, columns = ([x for x in result if x not in other] for other in (second, first))

    def matrices(array: Any, letters: str, down: list[str], across: list[str]) -> Any:
        array = _permuted(array, *map(letters.index, stack + down + across))
        sides = (math.prod(lengths[x] for x in side) for side in (down, across))
        return array.reshape(*array.shape[: len(stack)], *sides)

    total = _matmul(matrices(left, first, rows, inner), matrices(right, second, inner, columns))
    made = stack + rows + columns
    return _floats(_permuted(total.reshape([lengths[x] for x in made]), *map(made.index, result)))


def _contraction(subscripts: str) -> Any:
    """For a sweep: the fold of two factors that `_contract` makes."""
    return lambda left, right: _contract(subscripts, left, right)


def _binning(length: int) -> Any:
    """For a sweep: the fold of rows and their positions into so many sums."""
    return lambda rows, positions: _scattered(rows, positions, length)


def _gather(source: Any, *positions: Any, shared: int = 0) -> Any:
    """source[i, positions[i]], where i runs over the first `shared` dimensions of both."""
    if shared == len(positions) == 1 and (source.ndim, positions[0].ndim) == (2, 1):
        return _picked(source, positions[0])
    rank = max(getattr(position, "ndim", 0) for position in positions)
    own = (
        _counting(length).reshape([-1 if d == k else 1 for d in range(rank)])
        for k, length in enumerate(source.shape[:shared])
    )
    return _floats(source[tuple(map(_as_indices, (*own, *positions)))])


def _upright(mask: Any, rank: int, axis: int = 0) -> Any:
    """A flat mask, laid along one dimension of an array of this rank."""
    return mask.reshape([-1 if d == axis else 1 for d in range(rank)]) if rank else mask


def _only(terms: Any, members: Any, axis: int) -> Any:
    """With 0 in place of the samples that are not members."""
    return _where(_upright(members.mask, terms.ndim, axis), terms, 0.0)
