"""Proof steps that an author supplies with `by=[...]`. Each is checked before it is used."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Substitute:
    """In each integral over `old`, put `old = value`, where `new` runs from `low` to `high`."""

    old: Any
    value: Any
    new: Any
    low: Any
    high: Any


@dataclass(frozen=True)
class Antiderivative:
    """Evaluate the integral with `function`; without one, SymPy is asked to propose it."""

    function: Any = None


@dataclass(frozen=True)
class Reflect:
    """Average the integrand with its mirror image, over a range that is symmetric about 0."""


@dataclass(frozen=True)
class Using:
    """Replace each integral that equals the left side of an earlier claim by its right side."""

    claim: Any


@dataclass(frozen=True)
class Differentiate:
    """Show that two sides have the same derivative in `wrt`, and agree where `wrt` is `at`."""

    wrt: Any
    at: Any
    slope: Sequence[Any] = ()
    start: Sequence[Any] = ()


Tactic = Substitute | Antiderivative | Reflect | Using | Differentiate
