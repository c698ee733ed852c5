"""Arithmetic on numbers and matrices as balls, and on formulas in an integral's variable."""

from collections.abc import Callable
from typing import Any

from flint import arb, arb_mat

from derive.balls import formula as forms
from derive.balls.formula import Formula

Value = Any  # an arb, an arb_mat or a Formula
BITS = 400
_LARGEST_POWER = 64  # of a matrix


class Undefined(ArithmeticError):
    """It has no real value at this point."""


class Undecided(Exception):
    """No point can give it a value under this reading."""


class Misshapen(Undecided):
    def __init__(self) -> None:
        super().__init__("the shapes of its vectors and matrices do not fit")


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
        raise Undefined
    return value


def whole(value: Value) -> int:
    found = scalar(value).unique_fmpz()
    if found is None or not abs(value - found) < 1e-20:
        raise Undefined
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
    return multiply(a, 1 / scalar(b))


def transposed(value: Value) -> Value:
    return value.transpose() if is_array(value) else value


def power(base: Value, exponent: Value) -> Value:
    if isinstance(base, Formula) or isinstance(exponent, Formula):
        return lifted(base) ** lifted(exponent)
    is_whole = scalar(exponent).is_exact() and exponent.is_integer() and abs(exponent) < 1e6
    if not is_array(base):
        return base ** whole(exponent) if is_whole else base**exponent
    if shape(base)[0] != shape(base)[1] or not is_whole or abs(exponent) > _LARGEST_POWER:
        raise Misshapen
    try:
        return (base.inv() if exponent < 0 else base) ** abs(whole(exponent))
    except ZeroDivisionError:
        raise Undefined from None
