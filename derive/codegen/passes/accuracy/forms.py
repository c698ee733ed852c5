"""The nodes that the mechanisms write, and what they read in a formula."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import sympy as sp
from sympy import Expr

from derive.calculus.rewriting import rebuild
from derive.codegen.passes import primitives as p
from derive.core.expressions import in_postorder
from derive.functions import record_of


class StableForm(NamedTuple):
    """What generated code calls a kind of rewrite, and says of it."""

    name: str
    note: str


@dataclass(frozen=True)
class Rewrite:
    """A formula that equals another wherever all the conditions hold."""

    formula: Expr
    form: StableForm
    conditions: tuple[Any, ...] = ()
    # Where it is most needed. If this is given, it may be used only there, or everywhere.
    region: tuple[Any, ...] = ()


def step(expr: Expr) -> Expr:
    """`expr`, which SymPy may not merge with the sum or product around it."""
    weight, core = expr.as_coeff_Mul()
    return weight * p.Intermediate(core) if core.is_Add or core.is_Mul else expr


def above(size: Expr, bound: Any) -> Any:
    return sp.Gt(size, bound, evaluate=False)


def within(value: Expr, radius: Expr) -> Any:
    """With the constants on one side, which saves an operation."""
    (weight, size), (scale, bound) = magnitude(value).as_coeff_Mul(), radius.as_coeff_Mul()
    if size == 1 != bound:
        return above(bound, weight / scale)
    return sp.Lt(size, scale / weight * bound, evaluate=False)


def magnitude(value: Expr) -> Expr:
    value = -value if value.could_extract_minus_sign() and not value.is_Add else value
    return value if value.is_nonnegative else sp.Abs(value, evaluate=False)


def largest_term(total: Expr, size: Callable[[Expr], Any]) -> Expr:
    return max(sp.Add.make_args(total), key=lambda term: size(term).mid())


def parts_of(expr: Expr, careful: bool = True) -> Iterator[Expr]:
    """Each distinct part once, with every part before those that hold it.

    Without `careful`, only those that are computed for every entry.
    """
    return in_postorder(
        expr, lambda x: x.args if careful or type(x) is not p.Patched else x.args[:2]
    )


@lru_cache(maxsize=20000)
def expansion_of(call: Expr) -> Expr | None:
    """A call in more basic functions."""
    if isinstance(call, p.Hypot):
        return sp.sqrt(sp.Add(*(leg**2 for leg in call.args)))
    if isinstance(call, p.Weighted):
        return sp.Mul(*call.args)
    record = record_of(call)
    return record.expansion(*call.args) if record and record.expansion else None


class Opening:
    """Writes calls out, so that a mechanism sees into them, and puts back those that survive."""

    def __init__(self, should_open: Callable[[Expr], bool]) -> None:
        self._should_open = should_open
        self.originals: dict[Expr, Expr] = {}

    def __call__(self, expr: Expr) -> Expr:
        if isinstance(expr, p.Intermediate | p.Patched | p.Horner):
            return expr
        opened = rebuild(expr, self)
        if self._should_open(opened) and (expansion := expansion_of(opened)) is not None:
            opened = self(expansion)
            if opened.args:
                self.originals[opened] = expr
        return opened

    def closed(self, expr: Expr) -> Expr:
        return expr.xreplace(self.originals)
