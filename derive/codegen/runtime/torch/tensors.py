"""Operations on rows that PyTorch does better in its own way."""

import torch
from torch import Tensor

from derive.codegen.runtime.torch.primitives import _RUN, _counting


def _positions(length: int, start: int = 0) -> Tensor:
    """In the precision of single numbers."""
    return (_counting(length) + start).to(_RUN.get().wide)


def _sum_of_others(weights: Tensor, axis: int) -> Tensor:
    """The sum of weights whose largest is 1, without that 1. A small sum keeps its digits."""
    lesser = weights.frac().sum(axis)
    return ((weights.sum(axis) - lesser).round_() - 1.0) + lesser


def _picked(rows: Tensor, positions: Tensor) -> Tensor:
    """One entry of each row."""
    return rows.gather(1, positions.long()[:, None])[:, 0]


def _overwritten(rows: Tensor, positions: Tensor, entries: Tensor) -> Tensor:
    """`rows`, with one entry of each row replaced. A compiler can fuse a test, but no scatter."""
    places, entries = positions.long()[:, None], entries[:, None].to(rows.dtype)
    if type(rows) is Tensor:
        return rows.scatter(1, places, entries)
    return torch.where(places == _counting(rows.shape[1]), entries, rows)
