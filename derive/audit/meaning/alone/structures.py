"""What a matrix may be besides arbitrary: how an author says so, and how one is made."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from flint import arb

from derive.audit.meaning.alone import values
from derive.audit.meaning.alone.values import NotReal, Value


@dataclass(frozen=True)
class MatrixKind:
    name: str
    said: re.Pattern[str]  # of one matrix
    equations: tuple[str, ...]  # that state it of M. The first is suggested
    usual: str  # the letters that authors keep for such a matrix, and so need not say it of
    made: Callable[[Value], Value]  # from an arbitrary matrix
    is_square: bool = True


def _orthonormal(matrix: Value) -> Value:
    if matrix.nrows() < matrix.ncols():
        raise NotReal
    return matrix * values.cholesky(matrix.transpose() * matrix).transpose().inv()


def _diagonal(matrix: Value) -> Value:
    rows, columns = values.shape(matrix)
    cells = [matrix[i, j] if i == j else arb(0) for i in range(rows) for j in range(columns)]
    return values.array(rows, columns, cells)


def _projection(matrix: Value) -> Value:
    column = values.array(matrix.nrows(), 1, matrix.entries()[: matrix.nrows()])
    along = column * column.transpose() / values.inner(column, column)
    return values.identity(matrix.nrows()) - along


SYMMETRIC = MatrixKind(
    "symmetric",
    re.compile(
        r"(?<![a-z-])s[iy]mm?[eé]tri[cqs]|(?<!in)definite\b(?! integral)|covariance|Hessian"
        r"|(?:precision|kernel|Gram|correlation|information|Laplacian) matri"
        "|对称|對稱|対称|대칭|симметр"
    ),
    (r"M = M^\top",),
    r"\Sigma \Psi \Lambda \Omega K H S C V P",
    lambda matrix: matrix,  # its entries are drawn so
)
STRUCTURES = {
    structure.name: structure
    for structure in (
        SYMMETRIC,
        MatrixKind(
            "orthonormal",
            re.compile("orthonormal"),
            (r"M^\top M = I",),
            r"U V Q \Gamma",
            _orthonormal,
            is_square=False,
        ),
        MatrixKind(
            "orthogonal",
            re.compile(
                r"orthogonal(?! to| proj| compl| decomp)|unitary|rotation|permutation matri"
            ),
            (r"M^{-1} = M^\top", r"M M^\top = I"),
            r"U V Q R P \Gamma",
            _orthonormal,
        ),
        MatrixKind(
            "diagonal",
            re.compile(r"(?<![a-z-])diagonal(?! e[nl]| term)"),
            (r"M = \operatorname{diag}(M)",),
            r"D \Lambda",
            _diagonal,
        ),
        MatrixKind(
            "a projection",
            re.compile(r"idempotent|projection matri|projector|hat matri"),
            ("M M = M", "M^2 = M"),
            r"H P M \Pi",
            _projection,
        ),
    )
}
