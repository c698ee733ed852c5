"""Arithmetic on numbers and matrices as balls, and on formulas in an integral's variable."""

import hashlib
import itertools
import math
from collections.abc import Callable, Iterable
from functools import lru_cache, reduce
from typing import Any

from flint import arb, arb_mat

from derive.balls import formula as forms
from derive.balls.formula import Formula

Value = Any  # an arb, an arb_mat or a Formula
BITS = 400
_LARGEST_POWER = 64  # of a matrix
_ROOT_STEPS = 16


class NotReal(ArithmeticError):
    """It has no real value at this point."""


class Undecided(Exception):
    """No point can give it a value under this reading."""


class AllowanceSpent(Exception):
    """The link has used up its allowance."""


class Opaque(Undecided):
    """It rests on something that is not given, such as an unknown function under an integral."""


class Misshapen(Undecided):
    def __init__(self) -> None:
        super().__init__("the shapes of its vectors and matrices do not fit")


@lru_cache(maxsize=1 << 17)
def uniform(*seed: Any) -> float:
    """Between 0 and 1, and the same on every run."""
    digest = hashlib.blake2b(repr(seed).encode(), digest_size=4).digest()
    return (int.from_bytes(digest, "big") + 0.5) / 2**32


@lru_cache(maxsize=1 << 14)
def _weights(seed: Any, count: int) -> Value:
    return arb_mat(1, count, [uniform(seed, j) for j in range(count)])


def mixed(seed: Any, *parts: Value) -> Value:
    """An arbitrary linear function of all their entries."""
    cells = [cell for part in parts for cell in entries(part)]
    return (_weights(seed, len(cells)) * arb_mat(len(cells), 1, cells))[0, 0]


def error(size: Value, bits: int) -> Value:
    """A ball about 0, so many bits below the size."""
    return arb(0, (abs(size) * arb((1, -bits))).abs_upper())


def weighted(pairs: Iterable[tuple[Value, Value]]) -> Value:
    return reduce(add, itertools.starmap(multiply, pairs))


def is_array(value: Value) -> bool:
    return isinstance(value, arb_mat)


def shape(value: Value) -> tuple[int, int]:
    return (value.nrows(), value.ncols()) if is_array(value) else (1, 1)


def entries(value: Value) -> list[Value]:
    return list(value.entries()) if is_array(value) else [value]


def array(rows: int, columns: int, cells: list[Value]) -> Value:
    if not all(isinstance(cell, arb) for cell in cells):
        raise Misshapen
    return cells[0] if len(cells) == 1 else arb_mat(rows, columns, cells)


def places(value: Value) -> list[tuple[int, ...]]:
    rows, columns = shape(value)
    if 1 in (rows, columns):
        return [(k + 1,) for k in range(rows * columns)]
    return [(i + 1, j + 1) for i in range(rows) for j in range(columns)]


def entry(value: Value, place: tuple[int, ...]) -> Value:
    if not is_array(value) or len(place) != len(places(value)[0]):
        raise Misshapen
    if place not in places(value):
        raise NotReal
    return value.entries()[places(value).index(place)]


def fingerprint(value: Value) -> str:
    """For what depends on a value in no way that is given."""
    return " ".join(scalar(cell).str(30, radius=False) for cell in entries(value))


def blocks(cells: list[Value], width: int) -> Value:
    """A zero takes the size that its row and its column give it."""
    rows = [cells[k : k + width] for k in range(0, len(cells), width)]
    heights = [max(shape(cell)[0] for cell in row) for row in rows]
    widths = [max(shape(row[j])[1] for row in rows) for j in range(width)]
    found = []
    for row, height in zip(rows, heights, strict=True):
        for i in range(height):
            for cell, own in zip(row, widths, strict=True):
                if shape(cell) != (height, own) and (is_array(cell) or not scalar(cell).is_zero()):
                    raise Misshapen
                found += [cell[i, j] if is_array(cell) else cell for j in range(own)]
    return array(sum(heights), sum(widths), found)


def kronecker(a: Value, b: Value) -> Value:
    return blocks([b * cell for cell in a.entries()], a.ncols())


def cholesky(matrix: Value) -> Value:
    if not is_array(matrix):
        return scalar(matrix).sqrt()
    size = matrix.nrows()
    if size != matrix.ncols():
        raise Misshapen
    if not matrix.overlaps(matrix.transpose()):
        raise NotReal
    low = arb_mat(size, size)
    for i in range(size):
        for j in range(i + 1):
            rest = matrix[i, j] - sum((low[i, k] * low[j, k] for k in range(j)), arb(0))
            low[i, j] = scalar(rest.sqrt() if i == j else rest / low[j, j])
    return low


def identity(size: int) -> Value:
    return array(size, size, [arb(int(i == j)) for i in range(size) for j in range(size)])


def each(function: Callable[[Value], Value], value: Value) -> Value:
    return (
        array(*shape(value), list(map(function, value.entries())))
        if is_array(value)
        else function(value)
    )


def scalar(value: Value) -> Value:
    if is_array(value):
        raise Misshapen
    if isinstance(value, Formula):
        raise Undecided("the variable of an integral is in a place that cannot be enclosed")
    if not value.is_finite():
        raise NotReal
    return value


def whole(value: Value) -> int:
    found = scalar(value).unique_fmpz()
    if found is None or not abs(value - found) < 1e-20:
        raise NotReal
    return int(found)


def lifted(value: Value) -> Formula:
    return value if isinstance(value, Formula) else forms.lifted(scalar(value))


def add(a: Value, b: Value) -> Value:
    if type(a) is arb and type(b) is arb:
        return a + b
    if isinstance(a, Formula) or isinstance(b, Formula):
        return lifted(a) + lifted(b)
    if shape(a) == shape(b):
        return a + b
    number, matrix = (b, a) if is_array(a) else (a, b)
    if is_array(number) or not (number.is_zero() or 1 in shape(matrix)):
        raise Misshapen
    return each(lambda cell: cell + number, matrix)


def multiply(a: Value, b: Value, sign: str = "") -> Value:
    if type(a) is arb and type(b) is arb:
        return a * b
    if isinstance(a, Formula) or isinstance(b, Formula):
        return lifted(a) * lifted(b)
    if not (is_array(a) and is_array(b)):
        return a * b
    if sign == r"\otimes":
        return kronecker(a, b)
    if sign == r"\odot" and shape(a) == shape(b):
        return array(*shape(a), [x * y for x, y in zip(a.entries(), b.entries(), strict=True)])
    if sign and shape(a) == shape(b) and 1 in shape(a):
        return inner(a, b)
    if a.ncols() != b.nrows():
        raise Misshapen
    product = a * b
    return product[0, 0] if shape(product) == (1, 1) else product


def inner(a: Value, b: Value) -> Value:
    if shape(a) != shape(b):
        raise Misshapen
    return sum((scalar(x) * scalar(y) for x, y in zip(entries(a), entries(b), strict=True)), arb(0))


def divide(a: Value, b: Value) -> Value:
    if isinstance(b, Formula):
        return lifted(a) / b
    if is_array(b) and 1 in shape(b):
        return multiply(a, each(lambda cell: 1 / cell, b), r"\odot")
    return multiply(a, 1 / scalar(b))


def transposed(value: Value) -> Value:
    return value.transpose() if is_array(value) else value


def _root(matrix: Value) -> Value:
    """Of a positive definite matrix, by the iteration of Denman and Beavers."""
    cholesky(matrix)
    root, inverse = matrix.mid(), identity(matrix.nrows())
    for _ in range(_ROOT_STEPS):
        root, inverse = ((root + inverse.inv()) / 2).mid(), ((inverse + root.inv()) / 2).mid()
    gap = sum(map(abs, (root * root - matrix).entries()), arb(0)).abs_upper()
    return each(lambda cell: cell + arb(0, gap * 1e6), root)


def power(base: Value, exponent: Value) -> Value:
    if isinstance(base, Formula) or isinstance(exponent, Formula):
        return lifted(base) ** lifted(exponent)
    if is_array(exponent) and not is_array(base) and 1 in shape(exponent):
        return each(lambda cell: base**cell, exponent)
    is_whole = scalar(exponent).is_exact() and exponent.is_integer() and abs(exponent) < 1e6
    if not is_array(base):
        if is_whole and 0 < exponent <= _LARGEST_POWER and base.contains(0):
            return math.prod([base] * whole(exponent))  # Arb gives no power of a ball about 0
        return base ** whole(exponent) if is_whole else base**exponent
    if shape(base)[0] != shape(base)[1] or not (2 * exponent).is_integer():
        raise Misshapen
    if abs(exponent) > _LARGEST_POWER:
        raise NotReal
    try:
        if not is_whole:
            return power(_root(base), 2 * exponent)
        return (base.inv() if exponent < 0 else base) ** abs(whole(exponent))
    except ZeroDivisionError:
        raise NotReal from None
