"""Operations along indices, written once on top of each target's `tensors.py`."""

import math
from typing import Any

from derive.codegen.runtime.torch.host.results import _where
from derive.codegen.runtime.torch.host.tensors import (
    _as_indices,
    _as_numbers,
    _counting,
    _dot,
    _filled,
    _matmul,
    _permuted,
    _picked,
    _sum,
    _wide,
)


def _entries(column: Any) -> Any:
    return _as_numbers(column.reshape(-1))


def _delta(first: Any, second: Any) -> Any:
    return _wide(first == second)


def _spread(value: Any, *lengths: int) -> Any:
    return value * _filled(lengths, 1.0)


def _mean(terms: Any, axis: int) -> Any:
    """The terms are scaled first, exactly, so that their sum cannot overflow."""
    count = terms.shape[axis]
    unit = 2.0 ** count.bit_length() if isinstance(count, int) else 1.0  # JAX may leave it open
    return _sum(terms, axis, 1 / unit) / (count / unit)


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
    return _wide(_permuted(total.reshape([lengths[x] for x in made]), *map(made.index, result)))


def _summed_product(kind: str, left: Any, right: Any) -> Any:
    """A sweep's product of two factors, whose first dimension is summed."""
    return (
        _dot(left.T if left.ndim > 1 else left, right)
        if kind == "dot"
        else _contract(kind, left, right)
    )


def _gather(source: Any, *positions: Any, shared: int = 0) -> Any:
    """source[i, positions[i]], where i runs over the first `shared` dimensions of both."""
    if shared == len(positions) == 1 and (source.ndim, positions[0].ndim) == (2, 1):
        return _picked(source, positions[0])
    rank = max(getattr(position, "ndim", 0) for position in positions)
    own = (
        _counting(length).reshape([-1 if d == k else 1 for d in range(rank)])
        for k, length in enumerate(source.shape[:shared])
    )
    return _wide(source[tuple(map(_as_indices, (*own, *positions)))])


def _upright(mask: Any, rank: int, axis: int = 0) -> Any:
    """A flat mask, laid along one dimension of an array of this rank."""
    return mask.reshape([-1 if d == axis else 1 for d in range(rank)]) if rank else mask


def _only(terms: Any, members: Any, axis: int) -> Any:
    """With 0 in place of the samples that are not members."""
    return _where(_upright(members.mask, terms.ndim, axis), terms, 0.0)


def _block_rows(widths: tuple[int, ...], entries: int, products: bool) -> int:
    """Samples per block, for arrays of about so many entries. Matrix products need some height."""
    width = max(widths)
    return max(1, entries // width, min(2**20 // width, 64) if products else 1)


def _likes(kinds: tuple[Any, ...], like: Any) -> dict[int, Any]:
    """By place, each of a sweep's results that is returned, with the argument that it is like."""
    places = [k for k, kind in enumerate(kinds) if kind == "each"]
    return dict(zip(places, like if isinstance(like, tuple) else [like] * len(places), strict=True))
