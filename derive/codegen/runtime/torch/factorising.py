"""The factorisations that the shared matrix routines are written in, in PyTorch."""

from typing import Any

import torch
from torch import Tensor


def _rounding_of(array: Tensor) -> float:
    return torch.finfo(array.dtype if array.is_floating_point() else torch.float64).eps


def _cholesky(matrix: Tensor) -> Tensor:
    """The lower factor, which holds NaN where there is none."""
    lower, failure = torch.linalg.cholesky_ex(matrix)
    return torch.where(failure[..., None, None] == 0, lower, torch.nan)


def _cholesky_solve(lower: Tensor, right: Tensor) -> Tensor:
    half = torch.linalg.solve_triangular(lower, right, upper=False)
    return torch.linalg.solve_triangular(lower.mT, half, upper=True)


def _definite_inverse(lower: Tensor) -> Tensor:
    return torch.cholesky_inverse(lower)


def _lu(matrix: Tensor) -> Any:
    """Both factors in one array, and for each row the one that it was swapped with."""
    both, swaps, _ = torch.linalg.lu_factor_ex(matrix)
    return both, swaps - 1


def _lu_solve(factors: Any, right: Tensor, transposed: bool) -> Tensor:
    return torch.linalg.lu_solve(factors[0], factors[1] + 1, right, adjoint=transposed)
