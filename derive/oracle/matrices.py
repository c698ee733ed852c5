"""Inverses and determinants of the matrices at a test point, and their domains."""

import itertools
from collections.abc import Callable
from typing import Any

import sympy as sp
from flint import arb, arb_mat, ctx
from mpmath import mp, mpf
from sympy import Expr

from derive.core.indices import Axis
from derive.core.matrices import Determinant, DeterminantSign, Inverse, LogDeterminant, OfMatrix
from derive.core.symbols import Quantity
from derive.core.variable import Structure, Var
from derive.oracle.compiler import RULES, Outside
from derive.oracle.frame import Compiled, Frame, Place
from derive.oracle.rounding import note_sum
from derive.oracle.special import Real, Undefined, exact_sum
from derive.oracle.systems import Systems

Rows = list[list[Real]]

# In a point, the relative size of the rounding that each entry of a factored matrix suffers.
ROUNDING = Var("rounding")
_MOST_DRIFT = 1e-4  # that such rounding may cause in a solution before floats can say nothing

RULES.refuse(LogDeterminant, DeterminantSign, because="{} belongs to generated code")


class OutsideItsDomain(Outside):
    """A matrix is not what the derivation assumes of it."""


class NoLogarithm(OutsideItsDomain):
    """A determinant is not positive. Rounding may hide that from code."""


class Matrices(Systems):
    def _of_matrix(self, node: OfMatrix, entry: Compiled, then: Callable[..., Any]) -> Compiled:
        """What `then` makes of the frame and the rows, once for each matrix of the stack."""
        row, column = node.bound_axes

        def compute(frame: Frame, place: Place) -> Any:
            if row.base in frame.run.copies:
                raise Undefined("the members of a matrix's axis cannot stand for copies")
            span = range(frame.run.lengths[row.base])
            rows = [[entry(frame, {**place, row: i, column: j}) for j in span] for i in span]
            if not all(mp.isfinite(x) for each in rows for x in each):
                raise Undefined("a matrix has an entry that is not finite")
            frame.run.steps += len(span) ** 2
            with ctx.workprec(2 * mp.prec):
                if ROUNDING in frame.sources:
                    rows = _rounded(rows, frame.sources[ROUNDING](place))
                return then(frame, rows)

        return self._remembered(Determinant(*node.args), compute)

    @RULES.rule(Determinant)
    def _elimination(self, node: Determinant) -> Compiled:
        return self._of_matrix(node, self(node.body), _determinant)

    @RULES.rule(Inverse)
    def _solution_for_each_column(self, node: Inverse) -> Compiled:
        whole, (row, column) = self._of_matrix(node, self(node.body), _inverse), node.bound_axes
        return lambda frame, place: whole(frame, place)[place[row]][place[column]]

    def _node(self, expr: Expr) -> Compiled:
        compiled = super()._node(expr)
        if isinstance(expr, sp.log) and isinstance(expr.args[0], Determinant):
            return _where_positive(self(expr.args[0]), compiled)
        if isinstance(expr, sp.log) and isinstance(expr.args[0], sp.Abs):
            is_determinant = isinstance(expr.args[0].args[0], Determinant)
            return _where_positive(self(expr.args[0]), compiled) if is_determinant else compiled
        is_structured = isinstance(expr, Var) and expr.structure
        return self._within_its_domain(expr, compiled) if is_structured else compiled

    def _within_its_domain(self, var: Var, raw: Compiled) -> Compiled:
        """Moving one entry moves its mirror image too, each by half, as a symmetric slope needs."""
        row, column = var.dimensions[-2:]

        def check(frame: Frame, rows: Rows) -> bool:
            if isinstance(var, Quantity) and var not in frame.sources and not _is_symmetric(rows):
                raise OutsideItsDomain(f"{var.name} is not symmetric")
            if var.structure is Structure.PositiveDefinite and not _is_definite(rows):
                raise OutsideItsDomain(f"{var.name} is not positive definite")
            return True

        checked = self._of_matrix(Determinant(var, row.position, column.position), raw, check)

        def read(frame: Frame, place: Place) -> Real:
            checked(frame, place)
            both = raw(frame, place), raw(frame, _mirrored(place, row, column))
            return both[0] if both[0] == both[1] else mp.ldexp(exact_sum(both), -1)

        return read

    def _kinds(self, expr: Expr) -> frozenset[type]:
        own = super()._kinds(expr)
        return own | {sp.Function} if isinstance(expr, OfMatrix) else own  # they round as those do


def _where_positive(determinant: Compiled, logarithm: Compiled) -> Compiled:
    def guarded(frame: Frame, place: Place) -> Real:
        if determinant(frame, place) <= 0:
            raise NoLogarithm("a determinant is not positive")
        return logarithm(frame, place)

    return guarded


def _mirrored(place: Place, row: Axis, column: Axis) -> Place:
    return {**place, row: place[column], column: place[row]}


def _balls(rows: Rows) -> arb_mat:
    return arb_mat([[arb(mpf(x) if type(x) is not mpf else x) for x in row] for row in rows])


def _rounded(rows: Rows, size: Real) -> Rows:
    """Raises Undefined if that much rounding could make the matrix singular, or nearly so."""
    try:
        inverse = _balls(rows).inv().tolist()
    except ZeroDivisionError:
        raise Undefined("a matrix is singular") from None
    pairs = list(itertools.product(range(len(rows)), repeat=2))
    if sum(abs(mpf(inverse[j][i].mid()) * rows[i][j]) for i, j in pairs) * abs(size) > _MOST_DRIFT:
        raise Undefined("a matrix is too ill-conditioned for floats")
    # The signs that move the determinant most, which are symmetric if the matrix is.
    shares = {(i, j): mp.sign(mpf(inverse[j][i].mid())) * size for i, j in pairs}
    return [[x + abs(x) * shares[i, j] for j, x in enumerate(row)] for i, row in enumerate(rows)]


def _determinant(frame: Frame, rows: Rows) -> Real:
    ball = _balls(rows).det()
    value = mp.zero if ball.contains(0) else mpf(ball.mid())
    largest = mp.fprod(max(map(abs, row)) for row in rows)
    note_sum(frame.run, [largest], value, True)
    return value


def _inverse(frame: Frame, rows: Rows) -> Rows:
    before, frame.run.cancelled = frame.run.cancelled, False
    is_singular = not _determinant(frame, rows)
    frame.run.borderline |= frame.run.cancelled
    frame.run.cancelled |= before
    if is_singular:
        raise OutsideItsDomain("a matrix that is inverted is singular")
    balls = _balls(rows).inv().tolist()
    return [[mp.zero if x.contains(0) else mpf(x.mid()) for x in row] for row in balls]


def _is_symmetric(rows: Rows) -> bool:
    noise = mp.ldexp(max(abs(x) for row in rows for x in row), -(mp.prec // 2))
    return all(abs(row[j] - rows[j][i]) <= noise for i, row in enumerate(rows) for j in range(i))


def _is_definite(rows: Rows) -> bool:
    """By Sylvester's criterion."""
    matrix = _balls(rows)
    both = (matrix + matrix.transpose()).tolist()
    return all(arb_mat([row[:k] for row in both[:k]]).det() > 0 for k in range(1, len(rows) + 1))
