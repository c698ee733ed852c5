"""What a goal is written in: symbols that carry their own interval, kinks and jumps."""

from collections.abc import Hashable, Iterator
from typing import Any

import sympy as sp
from sympy import Expr, S

from derive.core.expressions import in_postorder
from derive.core.nodes import Node
from derive.core.symbols import Ends
from derive.core.variable import Var
from derive.verify.rules import RULES

POSITIVE, NONNEGATIVE = Ends(S.Zero), Ends(S.Zero, low_open=False)


class Free(Var):
    """A real number between its ends. With a `step`, its true values are that far apart."""

    ends: Ends
    step: int
    rank: int
    members: frozenset[Any]  # the members of axes that its value belongs to


class Symbols:
    """Makes the symbols of one proof. A key gives the same symbol each time."""

    def __init__(self) -> None:
        self._made: dict[Hashable, Free] = {}

    def __call__(
        self, key: Hashable, ends: Ends, step: int = 0, members: frozenset[Any] = frozenset()
    ) -> Expr:
        if ends.low == ends.high:
            return ends.low
        if (key, ends) not in self._made:
            rank = len(self._made)
            symbol = self._made[key, ends] = Free(f"v{rank:05}", **ends.facts)
            symbol.ends, symbol.step, symbol.rank, symbol.members = ends, step, rank, members
        return self._made[key, ends]


class Larger(Node):
    """The larger of two values. SymPy's own Max decides things as it is built."""

    def __new__(cls, first: Expr, second: Expr) -> Any:
        if first.is_Rational and second.is_Rational:
            return max(first, second)
        return first if first == second else super().__new__(cls, *sp.ordered((first, second)))

    @property
    def switch(self) -> Expr:
        return self.args[1] - self.args[0]

    def branch(self, sign: int) -> Expr:
        return self.args[sign > 0]


class Jump(Node):
    """A switch, and the values where it is negative, zero and positive. Only one need exist."""

    def __new__(cls, switch: Expr, *values: Any) -> Any:
        if switch.is_Rational:
            return S(values[1 + int(sp.sign(switch))])
        return super().__new__(cls, switch, *values)

    @property
    def switch(self) -> Expr:
        return self.args[0]

    def branch(self, sign: int) -> Expr:
        return self.args[2 + sign]


RULES.refuse(Larger, Jump, because="the search for inequalities takes {} apart itself")


def symbols_of(expr: Expr) -> list[Free]:
    return sorted(expr.free_symbols, key=lambda symbol: symbol.rank)


def nodes_of(expr: Expr, branches: bool = True) -> Iterator[Expr]:
    """Each node once, after its arguments. Without `branches`, only those that always count."""
    return in_postorder(expr, lambda x: x.args if branches or type(x) is not Jump else x.args[:1])


def size_of(expr: Expr) -> int:
    return sum(len(node.args) for node in nodes_of(expr))


def without_abs(expr: Expr) -> Expr:
    """SymPy writes Abs for the root of a square."""
    return expr.replace(sp.Abs, lambda x: Larger(x, -x)) if expr.has(sp.Abs) else expr


def weight_of(expr: Expr, part: Expr) -> Expr | None:
    """The factor of `part`, if `expr` is linear in it as it stands."""
    hole = sp.Dummy()
    return _weight(expr.xreplace({part: hole}), hole)


def _weight(expr: Expr, hole: Expr) -> Expr | None:
    if expr == hole or not expr.has(hole):
        return S.One if expr == hole else S.Zero
    holding = [arg for arg in expr.args if arg.has(hole)]
    weights = [_weight(arg, hole) for arg in holding]
    if None in weights or not (expr.is_Add or (expr.is_Mul and len(holding) == 1)):
        return None
    return sp.Add(*weights) * sp.Mul(*(a for a in expr.args if expr.is_Mul and a not in holding))
