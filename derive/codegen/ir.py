"""The lowered form: straight-line steps over calls into the runtime, the same for every target."""

from dataclasses import dataclass
from enum import Enum, auto
from fractions import Fraction
from typing import Any

import sympy as sp
from sympy import Expr
from sympy.core.symbol import Str

from derive.core.entries import Export
from derive.core.nodes import Node
from derive.core.variable import Var


class Local(Var):
    """A variable of the generated function. The printer makes its `hint` unique."""

    hint: str = "value"
    formula: Expr
    degree: Fraction = Fraction(0)
    # How a pass over the batch reduces `formula` ("mean", "max" or "each"), and over whom.
    sweep: str | None = None
    members: "Local | None" = None
    like: Var | None = None  # the argument whose shape and dtype an "each" result takes
    # For a local that is found by calling a nested function: that function's variable.
    parameter: Var | None = None
    # Whether it is an array held whole, which a pass reads like a column.
    stored: bool = False


class Call(Node):
    """A call of the runtime function named args[0]."""


class Attribute(Node):
    """The field args[1] of the record args[0]."""


class Keyword(Node):
    """A keyword argument."""


def call(function: str, *args: Any, **keywords: Any) -> Expr:
    named = (Keyword(Str(name), _literal(value)) for name, value in keywords.items())
    return Call(Str(function), *map(_literal, args), *named)


def _literal(value: Any) -> Any:
    if isinstance(value, tuple):
        return sp.Tuple(*map(_literal, value))
    return Str(value) if isinstance(value, str) else value


@dataclass
class Assign:
    targets: tuple[Var, ...]
    value: Expr


@dataclass
class Define:
    """A nested function that returns a tuple."""

    name: Local
    parameters: tuple[Var, ...]
    steps: list["Step"]
    results: tuple[Expr, ...]


Step = Assign | Define


class Shape(Enum):
    SCALAR = auto()
    ARRAY = auto()
    ELEMENTWISE = auto()  # that of the arguments, broadcast


@dataclass
class Program:
    export: Export
    checks: list[Step]  # each turns an argument into its checked form, under the same name
    steps: list[Step]
    results: tuple[Expr, ...]
    shapes: tuple[Shape, ...]
    likes: tuple[Var | None, ...]  # for each result, the argument whose shape and dtype it takes
