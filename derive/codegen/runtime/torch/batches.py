"""Classes of a batch of tensors, and passes over them. Sums are those of the whole team."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from derive.codegen.runtime.numpy.batches import _average as _host_average
from derive.codegen.runtime.numpy.batches import _everyone as _host_everyone
from derive.codegen.runtime.numpy.batches import _grid
from derive.codegen.runtime.numpy.batches import _members as _host_members
from derive.codegen.runtime.numpy.batches import _sweep as _host_sweep
from derive.codegen.runtime.torch.inputs import _defined
from derive.codegen.runtime.torch.team import _instead_of, _team


class _Share(NamedTuple):
    """A class of `size` samples, of which this process holds `held`, at `indices` (None: all)."""

    indices: Tensor | None
    held: int
    size: int

    def read(self, column: Tensor) -> Tensor:
        flat = column.reshape(-1)
        return flat if self.indices is None else flat.index_select(0, self.indices)


def _share(indices: Tensor | None, held: int) -> _Share:
    return _Share(indices, held, int(sum(count for (count,) in _team().share([held]))))


@_instead_of(_host_everyone)
def _everyone(array: Tensor) -> _Share:
    everyone = _share(None, len(array))
    if not everyone.size:
        raise ValueError("the batch is empty on every rank of the group")
    return everyone


@_instead_of(_host_members)
def _members(*conditions: tuple[str, Tensor, int]) -> _Share:
    meets = torch.stack([labels if value > 0 else ~labels for _, labels, value in conditions])
    indices = meets.all(0).nonzero()[:, 0]
    members = _share(indices, len(indices))
    if not members.size:  # NumPy's message, from a sample that meets no condition
        _host_members(*((name, np.array([value < 0]), value) for name, _, value in conditions))
    return members


@_instead_of(_host_sweep)
def _sweep(
    terms: Callable[..., Any],
    arrays: tuple[Tensor, ...],
    members: _Share,
    kinds: tuple[str, ...],
    like: Tensor | None = None,
) -> list[Any]:
    team, kept = _team(), list[Any]()
    entries = [members.read(array) for array in arrays]
    signed = (x.double() * 2 - 1 if x.dtype == torch.bool else x for x in entries)
    for kind, result in zip(kinds, terms(*signed), strict=True):
        term = team.tensor(result).expand(members.held)
        if kind == "each":
            kept.append(_defined(term).reshape(-1 if like is None else like.shape).clone())
        elif kind == "max":
            kept.append(np.max(team.share([term.max().item() if members.held else -math.inf])))
        else:
            part = term.sum().item() / members.size
            part = part if math.isfinite(part) else (term / members.size).sum().item()
            kept.append(np.sum(team.share([part])))
    return kept


@_instead_of(_host_average)
def _average(at_point: Callable[[float], Any], points: int) -> list[Any]:
    first, *others = _grid(points)
    totals = at_point(first)
    for index in others:
        totals = [total + result for total, result in zip(totals, at_point(index), strict=True)]
    return [total / points for total in totals]
