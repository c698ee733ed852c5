"""Reads a formula with indices as matrices.

The factors of a term form a network: each index is a vertex, a factor with two indices is an edge,
and a factor with one is a vector on its vertex. Summed vertices are taken out one by one, each by a
matrix product. A network that cannot be taken apart in this way has no matrix form.
"""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import sympy as sp
from sympy import Expr, S

from derive.calculus.indexing import moved, positions_of, unused
from derive.calculus.matrices import forms
from derive.calculus.matrices.forms import Entries, Form, Side, product, transposed
from derive.core import nodes
from derive.core.budget import spend
from derive.core.graph import Graph
from derive.core.indices import Axis, Position
from derive.core.matrices import Inverse, OfMatrix
from derive.core.variable import Var

_HIGHEST_POWER = 4  # that is written out as a product
_STRUCTURAL = (nodes.Delta, nodes.Reduction, OfMatrix)


class NoMatrixForm(Exception):
    pass


class _Term(NamedTuple):
    factors: tuple[Expr, ...]
    summed: tuple[Axis, ...]


class _Edge(NamedTuple):
    start: Axis
    end: Axis
    matrix: Form

    def leaving(self, vertex: Axis) -> "_Edge":
        return (
            self if self.start is vertex else _Edge(self.end, self.start, transposed(self.matrix))
        )


@dataclass(frozen=True)
class MatrixReader:
    """With `expand`, brackets are multiplied out. A product runs along a `summable` axis."""

    graph: Graph
    expand: bool = False
    letters: bool = False  # a bracket such as x - mu is one matrix, even with `expand`
    summable: Callable[[Axis], bool] = lambda axis: True

    def form(self, expr: Expr, row: Side, column: Side) -> Form:
        """If it has no other form, it is its entries."""
        try:
            return self.read(expr, row, column)
        except NoMatrixForm:
            return Entries(expr, row, column)

    def inside(self, node: OfMatrix) -> Form:
        return self.form(node.body, *node.bound_axes)

    def readings(self, expr: Expr) -> Iterator[tuple[Form, Side, Side]]:
        """Of a sum or of an inverse's entry: as a matrix, a vector or a scalar, if it is one."""
        axes: list[Side] = [*sorted(self.graph.axes(expr))]
        for count in (2, 1, 0) if self.is_compound(expr) else ():
            for chosen in itertools.combinations(axes, count):
                row, column, *_ = (*chosen, None, None)
                try:
                    form = self.read(expr, row, column)
                except NoMatrixForm:
                    continue
                if self._is_sum(expr) or isinstance(form, forms.Inverted):
                    yield form, row, column

    def is_compound(self, expr: Expr) -> bool:
        return self._is_sum(expr) or isinstance(nodes.symbol_of(expr), Inverse)

    def read(self, expr: Expr, row: Side, column: Side) -> Form:
        free = frozenset(axis for axis in (row, column) if axis)
        if expr.is_Add:
            return forms.total(*(self.form(term, row, column) for term in expr.args))
        taken = self.graph.axes(expr) | free
        start = _Term((expr,), ())
        if self._is_sum(expr):
            start = self._opened(start, 0, taken)
        terms = self._terms(start, free, taken)
        return forms.total(*(_Network(self, term, row, column).form() for term in terms))

    def is_letter(self, factor: Expr) -> bool:
        return self.letters and factor.is_Add and not factor.has(*_STRUCTURAL)

    def _is_sum(self, expr: Expr) -> bool:
        if type(expr) not in (nodes.Mean, nodes.Total):
            return False
        members = expr.range
        return not members.conditions and members.points is None and self.summable(members.axis)

    def _opened(self, term: _Term, k: int, taken: nodes.Axes) -> _Term:
        node, rest = term.factors[k], (*term.factors[:k], *term.factors[k + 1 :])
        index = unused(node.range.axis, {*taken, *term.summed})
        body = moved(node.body, {node.range.axis: index.position}, self.graph)
        divisor = [1 / node.size] * isinstance(node, nodes.Mean)
        return _Term((*rest, *divisor, body), (*term.summed, index))

    def _terms(self, term: _Term, free: nodes.Axes, taken: nodes.Axes) -> Iterator[_Term]:
        """With every sum taken out to the front."""
        spend(1)
        for k, factor in enumerate(term.factors):
            own = self.graph.axes(factor) & {*free, *term.summed}
            rest = (*term.factors[:k], *term.factors[k + 1 :])
            if not own:
                continue
            if pieces := self._pieces(factor, term):
                others = [_Term((*rest, *pieces), term.summed)]
            elif self._is_sum(factor):
                others = [self._opened(term, k, taken)]
            elif self.is_letter(factor) and len(own) <= 2:
                if not factor.could_extract_minus_sign():
                    continue
                others = [_Term((*rest, S.NegativeOne, -factor), term.summed)]
            elif factor.is_Add and (self.expand or self._is_no_matrix(factor, own, rest, term)):
                others = [_Term((*rest, part), term.summed) for part in factor.args]
            elif (met := self._meeting(factor, term)) is not None:
                index, other = met
                left = tuple(axis for axis in term.summed if axis is not index)
                others = [_Term(tuple(moved(f, {index: other}, self.graph) for f in rest), left)]
            else:
                continue
            for other in others:
                yield from self._terms(other, free, taken)
            return
        yield term

    def _is_no_matrix(
        self, total: Expr, own: nodes.Axes, rest: tuple[Expr, ...], term: _Term
    ) -> bool:
        """Whether a bracket has too many indices for one, or is all that a trace runs over."""
        is_alone = own <= {*term.summed} and own.isdisjoint(self.graph.axes(sp.Tuple(*rest)))
        return len(own) > 2 or is_alone or _has_diagonal(total, term)

    def _pieces(self, factor: Expr, term: _Term) -> tuple[Expr, ...]:
        if factor.is_Mul:
            return factor.args
        base, power = factor.as_base_exp()
        is_summed = not self.graph.axes(factor).isdisjoint(term.summed)
        is_low = power.is_Integer and 1 < power <= (_HIGHEST_POWER if self.expand else 2)
        return (base,) * power if factor.is_Pow and is_low and is_summed else ()

    @staticmethod
    def _meeting(factor: Expr, term: _Term) -> tuple[Axis, Expr] | None:
        """A summed index, and the other index that a delta sets it to."""
        for own, other in itertools.permutations(factor.args) if _is_identity(factor) else ():
            if own.axis in term.summed:
                return own.axis, other
        return None


def _is_identity(factor: Expr) -> bool:
    return isinstance(factor, nodes.Delta) and all(isinstance(x, Position) for x in factor.args)


def _diagonal_of(factor: Expr) -> Axis | None:
    """The index, if this is a matrix read at the same index twice."""
    last = factor.positions[-2:] if isinstance(factor, nodes.Read) else ()
    return last[0].axis if len(last) == 2 and last[0] == last[1] and last[0].is_Atom else None


def _has_diagonal(total: Expr, term: _Term) -> bool:
    factors = (factor for part in total.args for factor in sp.Mul.make_args(part))
    return any(_diagonal_of(factor) in term.summed for factor in factors)


class _Network:
    def __init__(self, reader: MatrixReader, term: _Term, row: Side, column: Side) -> None:
        self._reader, self._graph, self._row, self._column = reader, reader.graph, row, column
        self._summed = list(term.summed)
        self._weight = S.One
        self._vectors: dict[Axis, list[Form]] = defaultdict(list)
        self._edges: list[_Edge] = []
        self._closed: list[Form] = []
        vertices = [axis for axis in (row, *term.summed, column) if axis]
        for factor in sorted(term.factors, key=sp.default_sort_key):
            self._place(factor, [axis for axis in vertices if axis in self._graph.axes(factor)])

    def _place(self, factor: Expr, own: list[Axis]) -> None:
        symbol = nodes.symbol_of(factor)
        if not own:
            self._weight *= factor
        elif len(own) > 2:
            raise NoMatrixForm
        elif own[1:]:
            self._edges.append(_Edge(own[0], own[1], self._matrix(factor, own[0], own[1])))
        elif _diagonal_of(factor) is own[0] and own[0] in self._summed:
            spare = unused(own[0], self._graph.axes(factor))
            apart = nodes.Read.of(symbol, {**factor.moves, symbol.dimensions[-1]: spare.position})
            self._edges.append(_Edge(own[0], own[0], self._matrix(apart, own[0], spare)))
        elif factor.is_Add and not self._reader.is_letter(factor):
            self._vectors[own[0]].append(self._reader.form(factor, own[0], None))
        else:
            self._vectors[own[0]].append(Entries(factor, own[0], None))

    def _matrix(self, factor: Expr, row: Axis, column: Axis) -> Form:
        symbol = nodes.symbol_of(factor)
        if factor.is_Add and not self._reader.is_letter(factor):
            return self._reader.form(factor, row, column)
        if _is_identity(factor):
            return forms.Identity(row.base)
        is_stack = isinstance(symbol, Var) and symbol.structure is not None
        if is_stack or isinstance(symbol, Inverse):
            *stack, first, second = positions_of(factor)
            is_whole = {first, second} == {row.position, column.position}
            if not is_whole or not self._graph.axes(sp.Tuple(*stack)).isdisjoint((row, column)):
                raise NoMatrixForm
            if not is_stack:
                inverted = forms.Inverted(self._reader.inside(symbol))
                return inverted if first == row.position else transposed(inverted)
        return Entries(factor, row, column)

    def form(self) -> Form:
        while self._summed:
            vertex = min(self._summed, key=lambda axis: len(self._ends_at(axis)))
            if len(self._ends_at(vertex)) <= 2:
                self._take_out(vertex)
            elif not self._join_parallel():
                raise NoMatrixForm
        while self._join_parallel():
            pass
        if any(edge.start is edge.end for edge in self._edges):
            raise NoMatrixForm
        row, column = self._row, self._column
        if not (row or column):
            return product(*self._closed, weight=self._weight)
        scalars = (forms.entry(closed, None, None, self._graph) for closed in self._closed)
        if self._edges:
            assert row
            assert column
            middle = self._edges[0].leaving(row).matrix
            if isinstance(middle, forms.Identity):
                self._vectors[row] += [self._at(v, row) for v in self._vectors.pop(column, [])]
            chain = [*self._scaling(row), middle, *self._scaling(column)]
        else:
            chain = [self._whole(row)] if row else []
            chain += [transposed(self._whole(column))] if column else []
        return product(*chain, weight=self._weight * sp.Mul(*scalars))

    def _ends_at(self, vertex: Axis) -> list[_Edge]:
        return [edge for edge in self._edges for end in edge[:2] if end is vertex]

    def _take_out(self, vertex: Axis) -> None:
        edges = [edge.leaving(vertex) for edge in self._ends_at(vertex)]
        self._edges = [edge for edge in self._edges if vertex not in edge[:2]]
        self._summed.remove(vertex)
        if edges and edges[0].end is vertex:
            self._closed.append(forms.Trace(product(*self._scaling(vertex), edges[0].matrix)))
        elif len(edges) == 2:
            left, right = edges
            chain = product(transposed(left.matrix), *self._scaling(vertex), right.matrix)
            self._edges.append(_Edge(left.end, right.end, chain))
        elif edges:
            chain = product(transposed(edges[0].matrix), *self._ending(vertex))
            self._vectors[edges[0].end].append(chain)
        elif vectors := self._vectors[vertex]:
            first = vectors.pop(0) if vectors[1:] else Entries(S.One, vertex, None)
            self._closed.append(product(transposed(first), *self._ending(vertex)))
        else:
            self._weight *= vertex.whole.size

    def _join_parallel(self) -> bool:
        """Two edges between the same vertices become their entrywise product, plain ones first."""
        edges = sorted(self._edges, key=lambda edge: not isinstance(edge.matrix, Entries))
        for first, second in itertools.combinations(edges, 2):
            if {*first[:2]} == {*second[:2]} and first.start is not first.end:
                both = (first.matrix, second.leaving(first.start).matrix)
                joined = sp.Mul(*(forms.entry(m, *first[:2], self._graph) for m in both))
                self._edges = [edge for edge in self._edges if edge is not first]
                self._edges = [edge for edge in self._edges if edge is not second]
                self._edges.append(first._replace(matrix=Entries(joined, *first[:2])))
                return True
        return False

    def _at(self, vector: Form, vertex: Axis) -> Entries:
        return Entries(forms.entry(vector, vertex, None, self._graph), vertex, None)

    def _entrywise(self, vertex: Axis) -> Entries:
        factors = (self._at(vector, vertex).expr for vector in self._vectors.pop(vertex, []))
        return Entries(sp.Mul(*factors), vertex, None)

    def _whole(self, vertex: Axis) -> Form:
        vectors = self._vectors[vertex]
        return vectors[0] if len(vectors) == 1 else self._entrywise(vertex)

    def _scaling(self, vertex: Axis) -> list[Form]:
        return [forms.Diagonal(self._entrywise(vertex))] if self._vectors[vertex] else []

    def _ending(self, vertex: Axis) -> list[Form]:
        """The vectors on a vertex as the end of a chain, in which the last stays a vector."""
        if not self._vectors[vertex]:
            return [Entries(S.One, vertex, None)]
        last = self._vectors[vertex].pop()
        return [*self._scaling(vertex), last]
