"""The base of every symbol in a derivation."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

import sympy as sp
from sympy import S

from derive.core.codec import TRANSIENT

_serials = itertools.count()

WHOLE_DOMAINS = (S.Naturals, S.Naturals0, S.Integers)


class Structure(Enum):
    """A domain of square matrices."""

    Symmetric = "symmetric"
    PositiveDefinite = "positive definite"


@dataclass(frozen=True, eq=False)
class Owner:
    """The derivation that a symbol belongs to, as far as the symbol needs to know it."""

    name: str
    typeset: Callable[[Any], str] = field(default=str, metadata=TRANSIENT)  # for a notebook


class Var(sp.Symbol):
    """A symbol that knows its derivation, its TeX, its domain and its axes.

    In `tex`, `@` stands for the indices and `#1`, `#2` for a function's arguments.

    In a process it is itself alone: two derivations may both have a `loss`, and SymPy's caches must
    not mix them up. Between processes, its content stands for it: see `codec.address`.
    """

    serial: int  # higher if it was made later. Only that order means anything.

    def __new__(cls, name: str, **assumptions: bool | None) -> Any:
        var = sp.Symbol.__xnew__(cls, name, **({"real": True} | assumptions))
        var.serial = next(_serials)
        return var

    tex: str = ""
    note: str = ""
    where: str = ""
    owner: Any = None
    domain: sp.Set = S.Reals
    axes: frozenset[Any] = frozenset()
    parameters: tuple["Var", ...] = ()
    # The order of its axes in code, where that is not their natural order.
    order: tuple[Any, ...] = ()
    arrangement: Any = None  # of a named array: the order of its axes as its author typed them
    structure: Structure | None = None  # of the matrices in its last two dimensions
    law: Any = None  # of a random variable
    is_local: bool = False  # made for a formula to bind, and declared by nobody

    @property
    def is_whole(self) -> bool:
        """Whether its domain holds whole numbers only.

        SymPy is never told: for positive integers it finds that 1/(n + m) > 1/100.
        """
        if self.law is not None:
            return self.law.is_discrete
        return any(self.domain is whole for whole in WHOLE_DOMAINS)  # SymPy's == is slow on sets

    @property
    def dimensions(self) -> tuple[Any, ...]:
        """Its axes, in the order of an array's dimensions."""
        return self.order or tuple(sorted(self.axes))

    # A hash of the content would pile up the symbols of every earlier load in those caches.
    __hash__ = object.__hash__

    def __eq__(self, other: object) -> bool:
        return self is other

    def _hashable_content(self) -> tuple[Any, ...]:
        """What SymPy sorts terms by."""
        return (self.name, self.serial)

    def _repr_latex_(self) -> str:
        return self.owner.typeset(self)


def is_whole(expr: sp.Expr) -> bool:
    """Whether a formula's shape shows it to be a whole number."""
    if isinstance(expr, Var):
        return expr.is_whole
    if isinstance(expr, sp.Add | sp.Mul | sp.Max | sp.Min | sp.Abs):
        return all(map(is_whole, expr.args))
    if isinstance(expr, sp.Pow):
        return all(map(is_whole, expr.args)) and bool(expr.exp.is_nonnegative or expr.base == -1)
    return isinstance(expr, sp.Integer | sp.floor | sp.ceiling | sp.sign)
