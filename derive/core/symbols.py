"""The symbols of a derivation: its inputs and its named quantities."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import sympy as sp
from sympy import Expr, S

from derive.core.errors import DerivationError
from derive.core.nodes import At, Cases, Iverson

if TYPE_CHECKING:
    from derive.core.batch import Batch

# An axis is the name of a batch, or one of these two for the entries of a vector or matrix.
FEATURES = "#features"
FEATURES_T = "#features transposed"

_serials = itertools.count()


class Var(sp.Symbol):
    """A symbol that knows its derivation, its TeX and its domain.

    In `tex`, `@` stands for the sample index and `#1`, `#2` for a function's arguments.
    """

    def __new__(cls, name: str, **assumptions: bool | None) -> Any:
        var = sp.Symbol.__xnew__(cls, name, **({"real": True} | assumptions))
        # Two derivations may both have a `loss`; SymPy's caches must not mix them up.
        var._serial = next(_serials)
        return var

    tex: str = ""
    note: str = ""
    where: str = ""
    owner: Any = None
    domain: sp.Set = S.Reals
    axes: frozenset[str] = frozenset()
    parameters: tuple[Var, ...] = ()

    def _hashable_content(self) -> tuple[Any, ...]:
        return (self.name, self._serial)

    def _repr_latex_(self) -> str:
        return self.owner._typeset(self)


class Given(Var):
    """A scalar input."""

    default: Expr | None = None


class Size(Var):
    """The number of members of a batch."""

    batch: Batch


class Column(Var):
    """An input with one number per member of a batch."""

    batch: Batch


class Index(Column):
    """1, 2, ... along a grid."""


class Labels(Column):
    """A class per member of a batch: -1 or +1 in formulas, and `coding` in print."""

    coding: tuple[int, int] = (-1, 1)

    def indicator(self, value: int) -> Expr:
        """1 where the label is `value` (-1 or +1), and 0 elsewhere."""
        return Iverson(self, label_value(value))

    def cases(self, positive: Any, negative: Any) -> Expr:
        """`positive` where the label is +1, and `negative` where it is -1."""
        return Cases(self, positive, negative)

    def _eval_power(self, exponent: Expr) -> Expr | None:
        if exponent.is_Integer:
            return S.One if exponent.is_even else self
        return None


class Vector(Var):
    """A vector input: one for the whole batch, or with `batch` set, one per member."""

    batch: Batch | None = None


class Quantity(Var):
    """A named quantity. It stays folded in the formulas that use it."""

    definition: Expr
    steps: tuple[Any, ...] = ()
    layout: Expr | None = None
    label: str | None = None
    floor: Given | None = None
    within: Batch | None = None
    # Whether `domain` is a condition that the author set, and not a consequence of the formula.
    conditional: bool = False
    # False for a gradient that an export implies and the author never wrote down.
    shown: bool = True

    def at(self, values: Mapping[Var, Any]) -> Expr:
        """This quantity with other values for the symbols that it depends on."""
        return At.of(self, values)

    def __call__(self, *values: Any) -> Expr:
        if len(values) != len(self.parameters):
            raise DerivationError(
                f"'{self.name}' takes {len(self.parameters)} argument(s), not {len(values)}; "
                "declare them with args=[...]"
            )
        return self.at(dict(zip(self.parameters, values, strict=True)))


def label_value(value: Any) -> int:
    if isinstance(value, bool) or value not in (-1, 1):
        raise DerivationError(f"labels are -1 or +1 in formulas, not {value!r}")
    return int(value)


def assumptions_of(domain: sp.Set) -> dict[str, bool]:
    """What SymPy may assume of a member of `domain`."""
    facts = {"integer": True} if domain in (S.Naturals, S.Naturals0, S.Integers) else {}
    low, high, low_open, high_open = bounds(domain)
    if low.is_extended_nonnegative:
        facts["positive" if low_open or low.is_positive else "nonnegative"] = True
    elif high.is_extended_nonpositive:
        facts["negative" if high_open or high.is_negative else "nonpositive"] = True
    return facts


def bounds(domain: sp.Set) -> tuple[Expr, Expr, bool, bool]:
    """A domain's two ends, and whether each is left out."""
    if isinstance(domain, sp.Interval):
        return domain.start, domain.end, bool(domain.left_open), bool(domain.right_open)
    if domain in (S.Naturals, S.Naturals0, S.Integers):
        return domain.inf, S.Infinity, domain == S.Integers, True
    raise DerivationError(
        f"a domain must be an Interval, Reals, Integers, Naturals or Naturals0, not {domain}"
    )


def interval_text(domain: sp.Set) -> str:
    low, high, low_open, high_open = bounds(domain)
    ends = ("inf" if end == sp.oo else "-inf" if end == -sp.oo else str(end) for end in (low, high))
    return f"{'(' if low_open else '['}{', '.join(ends)}{')' if high_open else ']'}"
