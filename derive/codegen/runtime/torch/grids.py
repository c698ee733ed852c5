"""A mean over a grid, on a device: many points at once, and one read by the host for them all."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from derive.codegen.runtime.numpy.batches import _average as _host_average
from derive.codegen.runtime.torch.device import (
    _LARGEST_ARGUMENT,
    _LOCKSTEP,
    _instead_of,
    _Lockstep,
    _placed,
)
from derive.codegen.runtime.torch.tensors import _positions

# Entries of an array that holds a batch for several points.
_GRID_BLOCK = 2**22
# Nobody watches a solver, so it gets a fixed number of steps, and more if those were too few.
_SOLVER_STEPS = (7, 24, 96)


@_instead_of(_host_average)
def _average(at_point: Callable[[Any], Any], points: int) -> list[Any]:
    at_once = max(1, min(points, _GRID_BLOCK // _LARGEST_ARGUMENT.get()))
    for steps in _SOLVER_STEPS:
        try:
            *totals, flags = _in_lockstep(at_point, points, at_once, steps)
        except RuntimeError:  # the memory ran out, or vmap met a step that has to see a value
            break
        failed, unsettled = flags.tolist()
        if not (failed or unsettled):
            return [total / points for total in totals]
        if not unsettled:
            break
    # One point at a time, a check that fails raises its own error.
    first, *others = np.arange(1.0, points + 1)
    totals = at_point(first)
    for index in others:
        totals = [total + result for total, result in zip(totals, at_point(index), strict=True)]
    return [total / points for total in totals]


def _in_lockstep(at_point: Callable[[Any], Any], points: int, at_once: int, steps: int) -> Any:
    """The sums of the results, and then how many points failed a check or need more steps."""

    def watched(index: Tensor) -> list[Tensor]:
        lockstep = _Lockstep(at_once, steps, [index < 0], [index < 0])
        token = _LOCKSTEP.set(lockstep)
        try:
            results = list(map(_placed, at_point(index)))
        finally:
            _LOCKSTEP.reset(token)
        flags = [torch.stack(notes).any() for notes in (lockstep.failed, lockstep.unsettled)]
        return [*results, torch.stack(flags)]

    totals: list[Any] = []
    for indices in _positions(points, 1).split(at_once):
        parts = [result.sum(0) for result in torch.vmap(watched)(indices)]
        totals = list(map(torch.add, totals, parts)) if totals else parts
    return totals
