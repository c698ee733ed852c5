"""Formulas in floating point, in a few small random worlds. Equal values suggest equal formulas."""

import functools
import math
import random
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import sympy as sp
from mpmath import mp, mpf
from numpy.typing import NDArray
from sympy import Expr

from derive.calculus.work import Stuck, Work
from derive.calculus.worksheet import Worksheet
from derive.core import nodes
from derive.core.errors import DerivationError
from derive.core.indices import Axis, Conditions, Position, Range, Size
from derive.core.memo import memoised
from derive.core.symbols import Choice, Index, Labels, Quantity, bounds
from derive.core.variable import Var
from derive.oracle.special import FUNCTIONS
from derive.printing.symbols import Bit, slope_behind

WORLDS, POINTS = 8, 48
_CANCELLED = 1e-12
_HUGE = 1e30  # products of a few such values must not overflow
_DEEPEST = 4

Floats = NDArray[np.float64]
Table = tuple[tuple[Axis, ...], NDArray[Any]]  # the first dimension is the world
Known = frozenset[tuple[Axis, Conditions]]  # the classes that free indices are known to lie in

_ARRAY_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    sp.exp: np.exp,
    sp.log: np.log,
    sp.tanh: np.tanh,
    sp.Pow: np.power,
    sp.Mul: lambda *factors: math.prod(factors),
    sp.Ge: np.greater_equal,
    sp.Gt: np.greater,
    sp.Le: np.less_equal,
    sp.Lt: np.less,
    sp.Eq: np.equal,
    sp.Ne: np.not_equal,
    sp.Not: np.logical_not,
    sp.And: lambda *tests: functools.reduce(np.logical_and, tests),
    sp.Or: lambda *tests: functools.reduce(np.logical_or, tests),
    nodes.Delta: np.equal,
    nodes.Iverson: np.equal,
    nodes.Cases: lambda labels, positive, negative: np.where(labels > 0, positive, negative),
}


def _uniform(seed: str, *shape: int) -> Floats:
    """Python promises that this sequence stays the same, which NumPy's generators do not."""
    draw = random.Random(seed).random
    return np.array([draw() for _ in range(math.prod(shape))]).reshape(shape)


def _longest(axis: Axis) -> int:
    return 6 if axis.of_samples and axis.points is None else 4


def _lengths(axis: Axis) -> NDArray[Any]:
    """By world. Sizes must vary, or they could not be told from numbers."""
    order = np.argsort(_uniform(axis.name, WORLDS))
    return _longest(axis) - order % 3


def _spread(table: Table, axes: tuple[Axis, ...]) -> NDArray[Any]:
    """With a dimension for each of `axes`, which include its own."""
    own, values = table
    return values.reshape(len(values), *(_longest(a) if a in own else 1 for a in axes))


def _combined(function: Callable[..., Any], tables: list[Table]) -> Table:
    axes = tuple(sorted({axis for own, _ in tables for axis in own}))
    values = function(*(_spread(table, axes) for table in tables))
    return axes, np.broadcast_to(values, (WORLDS, *map(_longest, axes))).astype(float)


def _sum(*terms: Floats) -> Floats:
    total, bulk = np.asarray(sum(terms)), np.asarray(sum(map(np.abs, terms)))
    return np.where(abs(total) < _CANCELLED * bulk, 0.0, total)


def _piecewise(*parts: Floats) -> Floats:
    return np.select([test != 0 for test in parts[1::2]], parts[::2], np.nan)


@functools.cache
def _entrywise(function: Callable[..., Any]) -> Callable[..., Floats]:
    @functools.lru_cache(maxsize=1 << 14)
    def one(*args: float) -> float:
        try:
            with mp.workdps(17):
                is_ordinary = all(abs(x) < 1e6 for x in args)
                return float(function(*map(mpf, args))) if is_ordinary else math.nan
        except (ArithmeticError, ValueError, TypeError):
            return math.nan

    return np.vectorize(one, otypes=[float])


class Samples:
    """With `holds_derivatives`, a derivative's symbol takes values of its own, as an input does."""

    def __init__(
        self, sheet: Worksheet, deepest: float = _DEEPEST, holds_derivatives: bool = False
    ) -> None:
        self._sheet, self._deepest, self._holds_derivatives = sheet, deepest, holds_derivatives
        self._worlds = np.arange(POINTS) % WORLDS

    @memoised
    def values(self, expr: Expr, known: Known = frozenset()) -> Floats:
        """At `POINTS` choices of a world and of the free indices; NaN where it is undefined."""
        with np.errstate(all="ignore"):
            axes, table = self._table(expr)
        classes = dict(known)
        places = [self._place(axis, classes.get(axis, ())) for axis in axes]
        values = table[self._worlds, *places]
        return np.where(abs(values) < _HUGE, values, np.nan)

    def agree(self, old: Expr, new: Expr, known: Known) -> bool:
        """Whether `new` has the values of `old`, wherever that has any."""
        usable = np.isfinite(self.values(old, known))
        want, got = (self.values(expr, known)[usable] for expr in (old, new))
        return np.allclose(got, want, rtol=1e-6, atol=1e-9 * (1 + np.abs(want).max(initial=0)))

    def is_opaque(self, name: Quantity) -> bool:
        """Whether a proof takes it as a variable, as it must if many calls nest behind it."""
        is_held = self._holds_derivatives and slope_behind(name) is not None
        return is_held or self._depth(name) > self._deepest

    @memoised
    def _depth(self, expr: Expr) -> int:
        if isinstance(expr, Quantity):
            return self._depth(self._sheet.graph.formula(expr))
        return max(map(self._depth, expr.args), default=0) + (type(expr) in FUNCTIONS)

    @memoised
    def _place(self, axis: Axis, conditions: Conditions) -> NDArray[Any]:
        """Where an index stands at each point. Twins often coincide, so that deltas show."""
        members = self._members(axis.base.whole, conditions)[1][self._worlds]
        draws = _uniform(repr(axis), POINTS, _longest(axis))
        shared = _uniform(f"{axis!r} coincides", POINTS, 1) < 0.35
        draws = np.where(shared, _uniform(axis.name, POINTS, _longest(axis)), draws)
        return np.argmax(members + draws, axis=1)

    def _members(self, members: Range, conditions: Conditions) -> Table:
        inside = np.arange(_longest(members.axis)) < _lengths(members.axis)[:, None]
        for labels, value in conditions:
            inside = inside & (self._table(labels)[1] == value)
        return (members.axis,), inside

    @memoised
    def _table(self, expr: Expr) -> Table:
        return self._symbol(expr) if isinstance(expr, Var) else self._node(expr)

    def _node(self, expr: Expr) -> Table:
        if expr in (sp.true, sp.false):
            return (), np.full(WORLDS, float(bool(expr)))
        if expr.is_Atom and expr.is_number:
            return (), np.full(WORLDS, float(expr) if expr.is_extended_real else np.nan)
        if isinstance(expr, nodes.Unfloored):
            return (), np.ones(WORLDS)
        if isinstance(expr, nodes.Unmasked):
            axes, draws = self._drawn(str(expr), self._sheet.graph.axes(expr))
            return axes, (draws > 0.2).astype(float)
        if isinstance(expr, Bit):
            return self._table((1 + expr.args[0]) / 2)
        if isinstance(expr, nodes.Mean | nodes.Total | nodes.Largest):
            return self._reduced(expr)
        if isinstance(expr, nodes.Read):
            return self._read(expr)
        if isinstance(expr, nodes.At):
            try:
                return self._table(self._sheet.resolve(expr, Work()))
            except (Stuck, DerivationError):
                return (), np.full(WORLDS, np.nan)
        if isinstance(expr, sp.Piecewise):
            return _combined(_piecewise, [self._table(x) for pair in expr.args for x in pair])
        function = _sum if expr.is_Add else _ARRAY_FUNCTIONS.get(type(expr))
        if function is None and type(expr) in FUNCTIONS:
            function = _entrywise(FUNCTIONS[type(expr)])
        if function is None:  # a root or an integral: only its identity matters
            return self._drawn(str(expr), self._sheet.graph.axes(expr))
        return _combined(function, [self._table(arg) for arg in expr.args])

    def _reduced(self, expr: nodes.Reduction) -> Table:
        members = self._members(expr.range, expr.range.conditions)
        blank = -np.inf if isinstance(expr, nodes.Largest) else 0.0
        parts = [members, self._table(expr.body)]
        axes, terms = _combined(lambda inside, body: np.where(inside, body, blank), parts)
        along = 1 + axes.index(expr.range.axis)
        rest = tuple(axis for axis in axes if axis is not expr.range.axis)
        if isinstance(expr, nodes.Largest):
            return rest, terms.max(along)
        total = rest, _sum(*np.moveaxis(terms, along, 0))
        is_mean = isinstance(expr, nodes.Mean)
        return _combined(np.divide, [total, self._table(expr.size)]) if is_mean else total

    def _read(self, expr: nodes.Read) -> Table:
        own, values = self._table(expr.args[0])
        worlds: Table = (), np.arange(WORLDS)
        places = [self._table(expr.moves.get(axis, axis.position)) for axis in own]

        def entries(*at: Floats) -> Floats:
            """What is off its axis is read only under a condition that fails there."""
            ends = zip(at, values.shape, strict=True)
            return values[tuple(x.astype(int).clip(0, end - 1) for x, end in ends)]

        return _combined(entries, [worlds, *places])

    def _drawn(self, seed: str, axes: Iterable[Axis]) -> Table:
        ordered = tuple(sorted(axes))
        return ordered, _uniform(seed, WORLDS, *map(_longest, ordered))

    def _symbol(self, var: Var) -> Table:
        if isinstance(var, Quantity) and not self.is_opaque(var):
            return self._table(self._sheet.graph.formula(var))
        if isinstance(var, Size):
            return (), self._members(var.range, var.range.conditions)[1].sum(1).astype(float)
        for members in self._sheet.derivation.ranges:
            if members.points == var:
                return self._table(members.size)
        axes, draws = self._drawn(var.name, var.axes)
        if isinstance(var, Position | Index):
            return axes, np.ones_like(draws).cumsum(1) - isinstance(var, Position)
        if isinstance(var, Choice):
            positions = np.floor(draws.T * _lengths(var.among)).T
            is_ignored = (self._drawn(f"no {var}", axes)[1] < 0.2) & (var.ignore is not None)
            return axes, np.where(is_ignored, var.ignore or 0, positions)
        if isinstance(var, Labels):  # each class has two members at least
            draws[:, :4] = np.argsort(draws[:, :4]) % 2
            return axes, np.where(draws > 0.5, 1.0, -1.0)
        low, high = bounds(var.domain)[:2]
        ends = [self._table(end) for end in (low, high) if not end.is_infinite]
        if len(ends) == 2:
            return _combined(lambda u, a, b: a + (b - a) * (0.1 + 0.8 * u), [(axes, draws), *ends])
        if ends:
            sign = 1 if high.is_infinite else -1
            return _combined(lambda u, end: end + sign * (0.4 + 1.6 * u), [(axes, draws), *ends])
        return axes, 3.2 * draws - 1.6
