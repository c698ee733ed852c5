"""Factors of square matrices. The last two dimensions are a matrix's, and the others a stack's."""

from typing import Any

from derive.codegen.runtime.numpy.factorising import (
    _cholesky,
    _cholesky_solve,
    _lu,
    _lu_solve,
    _rounding_of,
)
from derive.codegen.runtime.numpy.primitives import _counting, _floats, _require, _where, _xp


def _diagonal(matrix: Any) -> Any:
    return matrix.diagonal(0, -2, -1)


def _symmetric(matrix: Any, message: str, given: Any = None) -> None:
    """It may miss by half the digits of the precision that it was `given` in."""
    sizes = _xp.sqrt(abs(_diagonal(matrix)))
    scale = abs(matrix) + sizes[..., :, None] * sizes[..., None, :]
    allowed = _rounding_of(matrix if given is None else given) ** 0.5 * scale
    _require((abs(matrix - matrix.swapaxes(-1, -2)) <= allowed).all(), message)


def _definite_factor(matrix: Any, message: str) -> Any:
    """Cholesky's. A pivot that is no larger than the rounding in it counts as zero."""
    lower = _cholesky(matrix)
    noise = 2 * matrix.shape[-1] * _rounding_of(matrix) * _diagonal(matrix)
    _require((_diagonal(lower) ** 2 > noise).all(), message)
    return lower


def _definite_log_determinant(lower: Any) -> Any:
    return 2 * _xp.log(_diagonal(lower)).sum(-1)


def _definite_solution(lower: Any, right: Any) -> Any:
    """`right` has the stack's dimensions, then the matrix's rows, and then any others."""
    return _cholesky_solve(lower, right.reshape(*lower.shape[:-1], -1)).reshape(right.shape)


def _general_factors(matrix: Any) -> Any:
    return _lu(matrix)


def _nonsingular(factors: Any, message: str) -> Any:
    """A pivot that is no larger than the rounding in it counts as zero."""
    both, rows = abs(factors[0]), _counting(factors[0].shape[-1])
    cancelled = (both * (rows[:, None] > rows) * both.swapaxes(-1, -2)).sum(-1)
    _require((_diagonal(both) > 4 * len(rows) * _rounding_of(both) * cancelled).all(), message)
    return factors


def _general_log_determinant(factors: Any) -> Any:
    """Of the determinant's absolute value."""
    return _xp.log(abs(_diagonal(factors[0]))).sum(-1)


def _general_sign(factors: Any) -> Any:
    both, swaps = factors
    signs = _xp.sign(_diagonal(both)) * _where(swaps == _counting(both.shape[-1]), 1.0, -1.0)
    return signs.prod(-1)


def _general_solution(factors: Any, right: Any, transposed: bool = False) -> Any:
    columns = right.reshape(*factors[0].shape[:-1], -1)
    return _lu_solve(factors, columns, transposed).reshape(right.shape)


def _general_inverse(factors: Any) -> Any:
    rows = _counting(factors[0].shape[-1])
    identity = _xp.broadcast_to(_floats(rows[:, None] == rows), factors[0].shape)
    return _lu_solve(factors, identity, False)
