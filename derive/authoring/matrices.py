"""Matrix notation for authors. Each operation checks its axes, and writes itself with indices."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import sympy as sp
from sympy import Expr

from derive.authoring.shapes import Arranged, Shape, plain, shape_of
from derive.calculus.indexing import all_unused, moved
from derive.core.errors import DerivationError
from derive.core.graph import Graph, free_axes
from derive.core.indices import Axis, Position
from derive.core.matrices import Determinant, Inverse
from derive.core.nodes import Delta, Total
from derive.core.symbols import position_of
from derive.core.variable import Var


class _Operand(NamedTuple):
    expr: Expr
    stack: tuple[Axis, ...]
    own: tuple[Axis, ...]

    def at(self, *indices: Axis) -> Expr:
        for axis in self.own:
            axis.base.in_matrices = True
        moves = {old: new.position for old, new in zip(self.own, indices, strict=True)}
        return moved(self.expr, moves, Graph())

    def as_vectors(self, along: Axis) -> "_Operand":
        return _Operand(
            self.expr, (*self.stack, *(a for a in self.own if a is not along)), (along,)
        )

    def __str__(self) -> str:
        return str(Shape((*self.stack, *self.own)))


def as_operand(value: Any, operation: str, stack: tuple[Axis, ...] = ()) -> _Operand:
    if not isinstance(value, Expr) or not (shape := shape_of(value)).axes:
        raise DerivationError(f"{operation} takes a vector or a matrix, and {value} has no axis")
    if shape.is_ambiguous:
        raise DerivationError(
            f"{operation} needs the order of the axes {shape}, and the arrays in this formula have "
            "them in different orders; give it with as_matrix"
        )
    own = shape._replace(stack=shape.stack.union(stack)).own or shape.axes[-1:]
    for axis in own:
        if axis.points is not None:
            raise DerivationError(f"{operation} takes axes and batches, and not a grid")
    return _Operand(plain(value), tuple(axis for axis in shape.axes if axis not in own), own)


def _square(value: Any, operation: str) -> tuple[_Operand, Axis, Axis]:
    matrix = as_operand(value, operation)
    if len(matrix.own) < 2 or matrix.own[0].base is not matrix.own[1].base:
        raise DerivationError(f"{operation} takes a square matrix, and this has the axes {matrix}")
    row, column = all_unused(matrix.own, matrix.stack)
    return matrix, row, column


def matmul(first: Any, second: Any) -> Expr:
    stack = (*as_operand(first, "@").stack, *as_operand(second, "@").stack)
    left, right = as_operand(first, "@", stack), as_operand(second, "@", stack)
    if _is_a_sequence(right, left):
        stack = (*stack, right.own[0])
        left, right = as_operand(first, "@", stack), as_operand(second, "@", stack)
    if stack and left.own[-1].base is not right.own[0].base and left.own[-1] is right.own[-1]:
        left, right = left.as_vectors(left.own[-1]), right.as_vectors(left.own[-1])
    if left.own[-1].base is not right.own[0].base:
        raise DerivationError(
            f"the axes of a product do not match: {left} @ {right}; the last of the first must be "
            "the first of the second. Use .T, or axis.sum(a * b) for a product along another axis"
        )
    stack = tuple(dict.fromkeys((*left.stack, *right.stack)))
    *own, inner = all_unused((*left.own[:-1], *right.own[1:], right.own[0]), stack)
    rows, columns = own[: len(left.own) - 1], own[len(left.own) - 1 :]
    term = left.at(*rows, inner) * right.at(inner, *columns)
    return Arranged.of(Total(term, inner.whole.marker), stack, own)


def _is_a_sequence(right: _Operand, left: _Operand) -> bool:
    """Whether it fits only as a vector for each position, as x does in a step's W @ x."""
    inner, (first, *others) = left.own[-1].base, right.own
    return first.base.is_ordered and first.base is not inner and [x.base for x in others] == [inner]


def transpose(value: Expr) -> Expr:
    matrix = as_operand(value, ".T")
    own = all_unused(matrix.own[::-1], matrix.stack)
    return Arranged.of(matrix.at(*own[::-1]), matrix.stack, own)


def _or_sympys(function: Callable[[Any], Expr]) -> Callable[..., Any]:
    """SymPy's function of the same name takes what is none of our formulas."""

    @functools.wraps(function)
    def either(*args: Any, **options: Any) -> Any:
        if len(args) == 1 and _is_ours(args[0]) and not options:
            return function(args[0])
        return getattr(sp, function.__name__)(*args, **options)

    return either


def outer(first: Any, second: Any) -> Expr:
    """The matrix of the products of two vectors' entries. Their other axes make a stack."""
    left, right = (as_operand(side, "outer") for side in (first, second))
    left, right = left.as_vectors(left.own[-1]), right.as_vectors(right.own[-1])
    stack = tuple(dict.fromkeys((*left.stack, *right.stack)))
    row, column = all_unused((*left.own, *right.own), stack)
    return Arranged.of(left.at(row) * right.at(column), stack, (row, column))


@_or_sympys
def diag(value: Any) -> Expr:
    """The diagonal matrix of a vector, or the diagonal of a square matrix."""
    operand = as_operand(value, "diag")
    if len({axis.base for axis in operand.own}) < len(operand.own):
        matrix, row, _ = _square(value, "diag")
        return Arranged.of(matrix.at(row, row), matrix.stack, [row])
    vector = operand.as_vectors(operand.own[-1])
    row, column = all_unused(vector.own * 2, vector.stack)
    entries = vector.at(row) * Delta(row.position, column.position)
    return Arranged.of(entries, vector.stack, (row, column))


def identity(axis: Axis) -> Expr:
    row, column = all_unused((axis, axis))
    axis.base.in_matrices = True
    return Arranged.of(Delta(row.position, column.position), (), (row, column))


def inverse(value: Any) -> Expr:
    """The inverse of a square matrix. An equation that has it assumes that it exists."""
    matrix, row, column = _square(value, "inverse")
    whole = Inverse(matrix.at(row, column), row.position, column.position)
    return Arranged.of(whole, matrix.stack, (row, column))


@_or_sympys
def det(value: Any) -> Expr:
    """The determinant of a square matrix."""
    matrix, row, column = _square(value, "det")
    whole = Determinant(matrix.at(row, column), row.position, column.position)
    return Arranged.of(whole, matrix.stack, ())


def logdet(value: Any) -> Expr:
    """The logarithm of a determinant, which must be positive."""
    _square(value, "logdet")
    return sp.log(det(value))


@_or_sympys
def trace(value: Any) -> Expr:
    """The sum of a square matrix's diagonal."""
    matrix, row, _ = _square(value, "trace")
    return Arranged.of(Total(matrix.at(row, row), row.whole.marker), matrix.stack, ())


def as_matrix(formula: Any, rows: Any, columns: Any) -> Expr:
    """A formula with these two free indices, as a matrix. Further axes make a stack of them."""
    expr = plain(sp.sympify(formula, strict=True))
    positions = position_of(rows), position_of(columns)
    if not all(isinstance(x, Position) for x in positions) or positions[0] == positions[1]:
        raise DerivationError("as_matrix takes two axes, or an axis and its twin")
    own = tuple(position.axis for position in positions)
    for axis in own:
        if axis not in free_axes(expr):
            raise DerivationError(f"as_matrix needs a formula that varies along {axis!r}")
    stack = tuple(axis for axis in shape_of(expr).axes if axis not in own)
    matrix = as_operand(Arranged.of(expr, stack, own), "as_matrix")
    standard = all_unused(own, stack)
    return Arranged.of(matrix.at(*standard), stack, standard)


def _is_ours(value: Any) -> bool:
    return isinstance(value, Expr) and not value.is_Matrix and bool(value.atoms(Var))


def _attribute(name: str, get: Callable[[Expr], Any]) -> property:
    def of_ours(expr: Expr) -> Any:
        if not _is_ours(expr):
            raise AttributeError(f"'{type(expr).__name__}' object has no attribute '{name}'")
        return get(expr)

    return property(of_ours)


def _spectrum(_: Expr) -> Any:
    raise DerivationError("eigenvalues and matrix square roots are not supported")


# A sum of two matrices is one of SymPy's expressions, so those need the operators too.
Expr.__matmul__ = lambda a, b: matmul(a, b) if _is_ours(a) else NotImplemented
Expr.__rmatmul__ = lambda b, a: matmul(a, b) if _is_ours(b) else NotImplemented
Expr.T = _attribute("T", transpose)
for _name in ("eigenvals", "eigenvects", "singular_values"):
    setattr(Expr, _name, _attribute(_name, lambda expr: lambda: _spectrum(expr)))
