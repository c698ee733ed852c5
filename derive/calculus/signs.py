"""Signs of parameters. They are guessed here, and each guess becomes something to prove."""

from collections.abc import Callable

import sympy as sp
from sympy import Expr, S

from derive.calculus.work import Work
from derive.core.symbols import bounds
from derive.core.variable import Var

# 1 or -1 if a formula has that sign for all values of its symbols, 0 if it is 0, else None.
Sign = Callable[[Expr], int | None]

_LONGEST = 200  # operations in a formula that is still worth factoring


def evident_sign(expr: Expr) -> int | None:
    return 0 if expr == 0 else 1 if expr.is_positive else -1 if expr.is_negative else None


class Signs:
    def __init__(self, work: Work) -> None:
        self.work = work
        self._found: dict[tuple[Expr, bool], int | None] = {}

    def __call__(self, expr: Expr, strict: bool = True) -> int | None:
        """Without `strict`, the formula may also be 0."""
        if (expr, strict) not in self._found:
            sign = self._found[expr, strict] = _guess(expr, strict)
            if sign and not expr.is_Rational:
                relation = (">" if sign > 0 else "<") + ("" if strict else "=")
                self.work.require(f"{expr} {relation} 0", expr, S.Zero, relation)
        return self._found[expr, strict]

    def order(self, low: Expr, high: Expr) -> int | None:
        """1 if low <= high, and -1 if high <= low."""
        if low == high or low == -sp.oo or high == sp.oo:
            return 1
        if low == sp.oo or high == -sp.oo:
            return -1
        return self(high - low, strict=False)


def _guess(expr: Expr, strict: bool) -> int | None:
    def read(form: Expr) -> int | None:
        if strict or form == 0:
            return evident_sign(form)
        return 1 if form.is_nonnegative else -1 if form.is_nonpositive else None

    if (sign := read(expr)) is not None or sp.count_ops(expr) > _LONGEST:
        return sign
    for var in sorted(expr.atoms(Var), key=lambda var: -var.serial):
        expr = expr.xreplace({var: _from_positives(var)})
    return read(expr) or read(sp.factor(sp.together(expr)))


def _from_positives(var: Var) -> Expr:
    """The values of `var`, written with a symbol whose sign says all that is known of it."""
    low, high, low_open, high_open = bounds(var.domain)

    def margin(is_open: bool) -> Expr:
        return sp.Dummy(positive=True) if is_open else sp.Dummy(nonnegative=True)

    if low.is_infinite or high.is_infinite:
        if low.is_infinite and high.is_infinite:
            return var
        return low + margin(low_open) if high.is_infinite else high - margin(high_open)
    odds = margin(low_open and high_open)  # the one end that this leaves out is left to the proof
    return (low * odds + high) / (odds + 1) if low_open else (low + high * odds) / (odds + 1)
