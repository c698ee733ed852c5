"""Test points for matrices: their sizes, their domains, and some that are ill-conditioned."""

import itertools
import random
from typing import Any

import numpy as np

from derive.core.symbols import Labels
from derive.core.variable import Structure, Var

_LEAST = 1e-13  # the ratio of eigenvalues below which rounding may decide the domain
_NEARLY = 1e-4


def with_sizes(symbols: list[Var], sizes: tuple[int, ...]) -> dict[Var, int]:
    """The first size is that of batches, and the other axes take the rest in turn."""
    axes = sorted({axis.base for var in symbols for axis in var.axes if axis.points is None})
    rest = itertools.cycle(sizes[1:])
    labelled = {var.range.axis for var in symbols if isinstance(var, Labels)}
    free = (axis for axis in axes if axis not in labelled)
    return {axis.whole.size: sizes[0] if axis.of_samples else next(rest) for axis in free}


def in_domain(var: Var, value: Any) -> Any:
    if var.structure is None:
        return value
    stack = np.clip(np.array(value, dtype=float), -1e305, 1e305)
    stack = np.triu(stack) + np.triu(stack, 1).swapaxes(-1, -2)
    for at in np.ndindex(stack.shape[:-2]) if var.structure is Structure.PositiveDefinite else ():
        size = abs(stack[at]).max() or 1.0
        lowest = np.linalg.eigvalsh(stack[at] / size)[0]
        if not lowest > _LEAST:
            diagonal = stack[at].diagonal() + (0.4 - lowest) * size
            np.fill_diagonal(stack[at], [float(f"{x:.3g}") for x in diagonal])
    return _nested(stack.tolist())


def ill_conditioned(var: Var, value: Any) -> Any:
    """Square matrices whose last row and column nearly repeat the first."""
    stack = np.array(value, dtype=float)
    mixing = np.eye(stack.shape[-1])
    mixing[-1] = mixing[0] + _NEARLY * mixing[-1]
    return in_domain(var, _nested((mixing @ stack @ mixing.T).tolist()))


def lopsided(var: Var, value: Any, seed: int) -> Any:
    """Definite matrices with eigenvalues far apart, in random directions."""
    stack, rng = np.array(value, dtype=float), random.Random(f"{var.name} {seed}")
    for at in np.ndindex(stack.shape[:-2]):
        rows = range(stack.shape[-1])
        root = np.array([[round(rng.uniform(-1, 1), 1) for _ in rows] for _ in rows])
        sizes = [rng.choice((1, 10, 100, 1000)) for _ in rows]
        stack[at] = np.round((root * sizes) @ root.T + np.eye(len(rows)) / 10, 2)
    return in_domain(var, _nested(stack.tolist()))


def _nested(value: Any) -> Any:
    return tuple(map(_nested, value)) if isinstance(value, list) else value
