"""Inverses and determinants in code. Each matrix is factored once, and a product is a solution."""

from collections.abc import Callable
from typing import Any

import sympy as sp
from sympy import Expr

from derive.calculus.indexing import moved, positions_of
from derive.calculus.matrices import forms
from derive.calculus.matrices.definiteness import structure_of
from derive.calculus.matrices.reading import MatrixReader
from derive.calculus.rewriting import rebuild
from derive.codegen import ir
from derive.codegen.ir import Kind, Laid, Value, axes_of
from derive.codegen.passes.table import OperationTable
from derive.core import nodes
from derive.core.graph import Graph
from derive.core.indices import Axis, Position
from derive.core.matrices import DeterminantSign, Inverse, LogDeterminant, OfMatrix
from derive.core.symbols import Quantity
from derive.core.variable import Structure, Var

Layout = tuple[Axis, ...]


class MatrixNames:
    """Gives a temporary to each matrix, to its inverse and to its determinant.

    So the rewrites see only symbols, and what is known of a matrix stays with its symbol.
    """

    def __init__(self, typed: Graph, graph: Graph) -> None:
        self._typed, self._graph = typed, graph
        self._made: dict[Expr, Quantity] = {}
        self.texts: dict[Expr, str] = {}  # how a message names each matrix

    def of(self, node: OfMatrix, body: Expr) -> Expr:
        """`body` is the node's own, as code is made from it."""
        row, column = node.bound_axes
        symbol = nodes.symbol_of(body)
        own = positions_of(body)[-2:] if isinstance(symbol, Var) else ()
        structure = structure_of(node.body, row, column, self._typed)
        if {*own} != {row.position, column.position} or structure is not symbol.structure:
            stack = sorted(self._graph.axes(body) - {row, column})
            body = symbol = self._named(body, (*stack, row, column), structure)
        self.texts.setdefault(symbol, forms.text(MatrixReader(self._typed).inside(node)))
        return self(node.func(body, *node.args[1:]))

    def __call__(self, expr: Expr) -> Expr:
        """For a formula whose matrices are symbols already."""
        if not expr.has(OfMatrix):
            return expr
        if isinstance(expr, nodes.Read):
            return moved(self(expr.args[0]), expr.moves, self._graph)
        if not isinstance(expr, OfMatrix):
            return rebuild(expr, self)
        symbol, moves = nodes.symbol_of(expr.body), nodes.moves_of(expr.body)
        if symbol not in self.texts:  # a step's own, at the entries of its recurrence
            stack = sorted(self._graph.axes(expr.body).difference(expr.bound_axes))
            symbol, moves = self._named(expr.body, (*stack, *expr.bound_axes), None), {}
            self.texts[symbol] = "a matrix in a step"
        *stack, row, column = symbol.dimensions
        whole = symbol, row.position, column.position
        if isinstance(expr, Inverse):
            value = self._named(Inverse(*whole), symbol.dimensions, symbol.structure)
        else:
            value = sp.exp(self._named(LogDeterminant(*whole), tuple(stack), None))
            if symbol.structure is not Structure.PositiveDefinite:
                value *= self._named(DeterminantSign(*whole), tuple(stack), None)
        return moved(value, moves, self._graph)

    def _named(self, expr: Expr, order: Layout, structure: Structure | None) -> Quantity:
        key = sp.Tuple(expr, *(axis.position for axis in order))
        if key not in self._made:
            name = self._made[key] = Quantity(f"m{len(self._made):04}")
            name.definition = expr
            name.axes, name.order, name.structure = frozenset(order), order, structure
        return self._made[key]


class Factors:
    """The operations for those temporaries. `flat` makes a prepared formula a value."""

    def __init__(
        self,
        table: OperationTable,
        flat: Callable[[Expr], Expr],
        texts: dict[Expr, str],
        graph: Graph,
    ) -> None:
        self._table, self._flat, self._texts, self._graph = table, flat, texts, graph
        self.omitted: Axis | None = None  # in a scan's body, the axis that it runs along

    def value(self, node: OfMatrix) -> Expr:
        symbol, moves = nodes.symbol_of(node.body), nodes.moves_of(node.body)
        if isinstance(node, Inverse):
            role, factors, layout = "inverse", self._invertible(symbol), symbol.dimensions
        else:
            role = "sign" if isinstance(node, DeterminantSign) else "log_determinant"
            factors, layout = self._factors(symbol), symbol.dimensions[:-2]
        value = self._routine(symbol, role, f"{_kind(symbol)}_{role}", layout, Laid(factors, ()))
        return self._read(value, moves)

    def solution(self, factor: Expr, rest: Expr, axis: Axis) -> Expr | None:
        """The sum of `factor * rest` along an axis, if the factor is an inverse."""
        name = nodes.symbol_of(factor)
        if not isinstance(getattr(name, "definition", None), Inverse):
            return None
        positions, others = positions_of(factor), self._graph.axes(rest)
        stack = name.dimensions[:-2]
        if positions[:-2] != tuple(own.position for own in stack) or axis not in others:
            return None
        kept = [at for at in positions[-2:] if at != axis.position]
        if len(kept) != 1 or not isinstance(kept[0], Position) or kept[0].axis in {*others, *stack}:
            return None
        symbol, more = name.definition.body, ir.in_order(others - {*stack, axis})
        right = self._laid(self._flat(rest), (*stack, axis, *more))
        is_transposed = positions[-2] == axis.position and symbol.structure is None
        parts = Laid(self._invertible(symbol), ()), right
        layout, options = (*stack, kept[0].axis, *more), ("transposed=True",) * is_transposed
        return self._routine(
            symbol, "solved", f"{_kind(symbol)}_solution", layout, *parts, options=options
        )

    def guards(self, symbol: Var, name: str, is_symmetric: bool) -> list[Var]:
        """What refuses a matrix that is outside its domain."""
        self._texts[symbol], guards = name, list[Var]()
        if not is_symmetric:
            matrix = self._laid(self._flat(symbol), symbol.dimensions)
            given = () if isinstance(symbol, Quantity) else (f"given={symbol.name}",)
            guards.append(self._factor(symbol, "symmetric", matrix, "is not symmetric", given))
        return guards + [self._factors(symbol)] * (symbol.structure is Structure.PositiveDefinite)

    def _factors(self, symbol: Var) -> Value:
        matrix = self._laid(self._flat(symbol), symbol.dimensions)
        if symbol.structure is Structure.PositiveDefinite:
            return self._factor(symbol, "definite_factor", matrix, "is not positive definite")
        return self._factor(symbol, "general_factors", matrix)

    def _invertible(self, symbol: Var) -> Value:
        if symbol.structure is Structure.PositiveDefinite:
            return self._factors(symbol)
        return self._factor(symbol, "nonsingular", Laid(self._factors(symbol), ()), "is singular")

    def _factor(
        self, symbol: Var, function: str, of: Laid, fault: str = "", options: tuple[str, ...] = ()
    ) -> Value:
        refusal = fault and f"{self._texts[symbol]} {fault}, to within rounding"
        role = {"definite_factor": "cholesky", "general_factors": "factors"}.get(function, function)
        return self._routine(
            symbol, role, function, (), of, options=options, refusal=refusal, kind=Kind.FACTORS
        )

    def _routine(
        self,
        symbol: Var,
        role: str,
        function: str,
        layout: Layout,
        *arguments: Laid,
        options: tuple[str, ...] = (),
        refusal: str = "",
        **facts: Any,
    ) -> Value:
        text, layout = self._texts[symbol], tuple(x for x in layout if x is not self.omitted)
        hint = f"{role}_{text}" if text.isidentifier() else role
        parts = f"_{function}", arguments, layout, options, refusal
        return self._table.add(ir.Routine, hint, layout, *parts, **facts)

    def _laid(self, formula: Expr, layout: Layout) -> Laid:
        layout = tuple(axis for axis in layout if axis is not self.omitted)
        if axes_of(formula) != {*layout}:
            formula = self._table.add(ir.Map, "", layout, formula)
        return Laid(self._table.pinned(formula), layout)

    def _read(self, value: Value, moves: dict[Axis, Expr]) -> Expr:
        places = {
            axis: to.axis if isinstance(to, Position) else self._table.pinned(self._flat(to))
            for axis, to in moves.items()
        }
        return self._table.select(value, places)


def _kind(symbol: Var) -> str:
    return "definite" if symbol.structure is Structure.PositiveDefinite else "general"
