"""Puts the matrix parts of a formula in matrix notation, as nodes that only the printers meet.

What would read badly in that notation, such as a product with a vector of ones, keeps its indices.
"""

from collections.abc import Iterator, Sequence

import sympy as sp
from sympy import Expr

from derive.calculus.indexing import positions_of, unused
from derive.calculus.matrices import forms
from derive.calculus.matrices.definiteness import structure_of
from derive.calculus.matrices.forms import Entries, Form, Side
from derive.calculus.matrices.reading import MatrixReader, NoMatrixForm
from derive.calculus.rewriting import rebuild
from derive.core import nodes
from derive.core.chance import ExpectedValue, Statistic
from derive.core.graph import Graph
from derive.core.indices import Axis, Position
from derive.core.matrices import Determinant, Inverse, OfMatrix, has_matrices
from derive.core.variable import Var
from derive.distributions import Law
from derive.printing.symbols import Operator, Written, slope_behind

_GRAPH = Graph()
_READER = MatrixReader(_GRAPH, summable=lambda axis: axis.base.in_matrices and not axis.hidden)
_ALSO_OF_MATRICES = (sp.exp, sp.log, sp.sin, sp.cos, sp.Abs)  # where they are not entrywise


def displayed(sides: Sequence[Expr], order: Sequence[Axis] = ()) -> tuple[Expr, ...]:
    """The sides of one equation, whose axes are in this order: whole if all can be."""
    both = sp.Tuple(*sides)
    if not has_matrices(both):
        return tuple(sides)
    order = order if {*order} == _GRAPH.axes(both) else _order_of(sides[0], _GRAPH.axes(both))
    own = [axis for axis in order if _READER.summable(axis)]
    are_alike = all(side == 0 or _GRAPH.axes(side) >= {*own} for side in sides)
    is_worth_it = not any(axis.of_samples for axis in own) or _has_structure(both)
    for chosen in (own[-2:], own[-1:]) if own and are_alike and is_worth_it else ():
        row, column, *_ = (*chosen, None)
        if any(axis.of_samples for axis in chosen) and len(order) > len(chosen):
            continue  # a sample's own formula reads better
        try:
            return tuple(_whole(side, row, column) for side in sides)
        except NoMatrixForm:
            continue
    return tuple(map(by_entries, sides))


def named(symbol: Expr) -> Expr:
    """For a sentence, in which a vector or a matrix goes by its name."""
    own = [axis for axis in getattr(symbol, "dimensions", ()) if _READER.summable(axis)]
    return _bare(symbol, *own[-2:]) if own else by_entries(symbol)


def as_whole(expr: Expr, row: Axis, column: Side = None) -> Expr:
    """A vector or a matrix without these indices, if it reads well that way."""
    try:
        return _whole(expr, row, column)
    except NoMatrixForm:
        return by_entries(expr)


def written(form: Form) -> Expr:
    return _written(form, lenient=True)


def is_readable(expr: Expr) -> bool:
    """Whether none of its products is left with indices."""
    shown = displayed([expr])[0]
    return not any(_READER.is_compound(node) for node in shown.atoms(nodes.Reduction))


def _order_of(left: Expr, axes: nodes.Axes) -> Sequence[Axis]:
    slope = left if isinstance(left, nodes.Slope) else slope_behind(left)
    for symbol in (left, *(slope.args[1::-1] if slope is not None else ())):
        if isinstance(symbol, Var) and symbol.axes == axes and (symbol.order or slope is None):
            return symbol.dimensions
    return sorted(axes)


def _has_structure(expr: Expr) -> bool:
    """An entrywise formula over samples is as clear with its indices."""
    is_turned = any(read.args[0].axes == _GRAPH.axes(read) for read in expr.atoms(nodes.Read))
    has_identity = any(x.is_Atom for delta in expr.atoms(nodes.Delta) for x in delta.args)
    products = map(_READER.is_compound, expr.atoms(nodes.Reduction))
    matrices = (
        var.structure or getattr(var.arrangement, "is_stated", False) for var in expr.atoms(Var)
    )
    return expr.has(OfMatrix) or is_turned or has_identity or any(products) or any(matrices)


def by_entries(expr: Expr) -> Expr:
    """With all of its free indices shown."""
    if isinstance(expr, Law):  # its printer sees to its parameters
        return expr
    if isinstance(expr, Statistic):
        return expr.of(map(by_entries, expr.parts), expr.chain)
    if isinstance(expr, Determinant):
        return Written.of(Operator.DETERMINANT, _written(_READER.inside(expr), lenient=True))
    if isinstance(expr, sp.log) and isinstance(expr.args[0], Determinant):
        return Written.of(Operator.LOG_DETERMINANT, *by_entries(expr.args[0]).parts)
    if isinstance(expr := _spelled(expr), nodes.Slope):
        return nodes.Slope(_enclosed(by_entries(expr.args[0])), *expr.args[1:])
    for form, row, column in reversed(list(_READER.readings(expr))):
        if _has_ones(form) and not isinstance(form, forms.Inverted):
            continue
        try:
            matrix = _written(form, lenient=isinstance(form, forms.Inverted))
        except NoMatrixForm:
            continue
        positions = [axis.position for axis in (row, column) if axis]
        return Written.of(Operator.ENTRY, matrix, *positions) if positions else matrix
    if isinstance(symbol := nodes.symbol_of(expr), Inverse):
        matrix = _written(forms.Inverted(_READER.inside(symbol)), lenient=True)
        return Written.of(Operator.ENTRY, matrix, *positions_of(expr)[-2:])
    return expr if isinstance(expr, nodes.Read) else rebuild(expr, by_entries)


def _spelled(expr: Expr) -> Expr:
    """A name that prints as the derivative of a formula, as that derivative."""
    slope = slope_behind(expr)
    if slope is None or expr.tex:
        return expr
    of = slope.args[0]
    return expr if isinstance(of, Var) and slope_behind(of) is None else slope


def _whole(expr: Expr, row: Side, column: Side) -> Expr:
    if expr == 0:
        return expr
    if expr.is_Add:
        return sp.Add(*(_whole(term, row, column) for term in expr.args))
    try:
        form = _READER.read(expr, row, column)
        terms = form.terms if isinstance(form, forms.Sum) else [form]
        return sp.Add(*(_term(term, row, column) for term in terms))
    except NoMatrixForm:
        own, scalars = _split(expr, row, column)
        if len(own) != 1 or not _stays_outside(own[0]):
            raise
        return scalars * own[0].through(lambda part: _whole(part, row, column))


def _stays_outside(expr: Expr) -> bool:
    """Whether it may stand around a whole matrix, as a sum over samples does."""
    if type(expr) in (nodes.Mean, nodes.Total):
        return expr.range.axis.of_samples or not _READER.is_compound(expr)
    return isinstance(expr, nodes.Cases)


def _term(form: Form, row: Side, column: Side) -> Expr:
    """A product that reads badly may do as a sum over the samples that it runs through."""
    try:
        return _written(form)
    except NoMatrixForm:
        whole = forms.as_product(form)
        for k, factor in enumerate(whole.factors[:-1], 1):
            if (inner := forms.sides(factor)[1]) and inner.of_samples:
                index = unused(
                    inner, {*forms.stack_axes(form, _GRAPH), *filter(None, (row, column))}
                )
                left = forms.entry(forms.product(*whole.factors[:k]), row, index, _GRAPH)
                *scales, right = _scales(whole.factors[k:])
                body = left * forms.entry(right, index, column, _GRAPH)
                body *= sp.Mul(*(forms.entry(scale, index, None, _GRAPH) for scale in scales))
                total = nodes.Total(_whole(body, row, column), index.whole.marker)
                return by_entries(whole.weight) * total
        raise


def _scales(factors: tuple[Form, ...]) -> list[Form]:
    """The vector of a diagonal matrix in front, if there is one, and then the rest."""
    if isinstance(factors[0], forms.Diagonal) and factors[1:]:
        return [factors[0].vector, forms.product(*factors[1:])]
    return [forms.product(*factors)]


def _split(product: Expr, row: Side, column: Side) -> tuple[list[Expr], Expr]:
    """The factors that have one of these indices, and the others as they are printed."""
    factors = sp.Mul.make_args(product)
    own = [factor for factor in factors if not _GRAPH.axes(factor).isdisjoint((row, column))]
    return own, sp.Mul(*(by_entries(factor) for factor in factors if factor not in own))


def _written(form: Form, lenient: bool = False) -> Expr:
    """Unless it is `lenient`, it raises NoMatrixForm for what would read badly."""

    def each(parts: Sequence[Form]) -> Iterator[Expr]:
        return (_written(part, lenient) for part in parts)

    match form:
        case Entries(expr, row, column):
            try:
                return _entrywise(expr, row, column)
            except NoMatrixForm:
                if not lenient:
                    raise
                indices = [axis.position for axis in (row, column) if axis]
                return Written.of(
                    Operator.WHOLE, Written.of(Operator.ENTRY, by_entries(expr), *indices)
                )
        case forms.Identity():
            return Written.of(Operator.IDENTITY)
        case forms.Sum(terms):
            if _turns(form) > _turns(forms.transposed(form)) + bool(forms.sides(form)[0]):
                return Written.of(Operator.TRANSPOSE, _written(forms.transposed(form), lenient))
            return sp.Add(*each(terms))
        case forms.Chained(weight, factors):
            if forms.sides(form) == (None, None):
                factors = min(
                    factors, forms.as_product(forms.transposed(form)).factors, key=_effort
                )
            if ending := _summed_end(factors):
                texts = [*each(factors[:-2]), ending]
                factors = (*factors[:-2], factors[-1])
            else:
                texts = list(each(factors))
            if not lenient and _reads_badly(factors[:-1] if ending else factors):
                raise NoMatrixForm
            numbers, chain = _chain(factors, texts).as_coeff_Mul()
            return numbers * _weighted(by_entries(weight), chain, any(forms.sides(form)))
        case forms.Trace(matrix):
            whole = forms.as_product(matrix)
            first, second = zip(*map(forms.sides, whole.factors), strict=True)
            if not lenient and first != second and any(a and a.of_samples for a in first):
                raise NoMatrixForm  # a sum over samples says more
            both = whole.factors, forms.as_product(forms.transposed(whole)).factors
            turned = min((x[k:] + x[:k] for x in both for k in range(len(x))), key=_effort)
            inside = _written(forms.product(*turned, weight=whole.weight), lenient)
            weight, rest = inside.as_independent(Written, as_Add=False)
            return weight * Written.of(Operator.TRACE, rest)
        case forms.Inverted(matrix):
            if isinstance(matrix, Entries) and _is_turned(matrix):
                inverse = _written(forms.transposed(form), True)
                return Written.of(Operator.TRANSPOSE, inverse)
            return Written.of(Operator.INVERSE, _written(matrix, True))
    return Written.of(Operator.DIAGONAL, _written(form.vector, lenient))


def _weighted(weight: Expr, chain: Expr, is_array: bool) -> Expr:
    """An inner product stands in brackets before the matrix that it multiplies."""
    inner = [x for x in sp.Mul.make_args(weight) if is_array and _is_product(x)]
    if not inner or not isinstance(chain, Written):
        return weight * chain
    return weight / sp.Mul(*inner) * Written.of(Operator.PRODUCT, *map(_enclosed, inner), chain)


def _is_product(expr: Expr) -> bool:
    return isinstance(expr, Written) and expr.operator is Operator.PRODUCT


def _enclosed(expr: Expr) -> Expr:
    return Written.of(Operator.BRACKETS, expr) if _is_product(expr) else expr


def _turns(form: Form) -> int:
    """The transposes that it is printed with."""
    if isinstance(form, Entries):
        return int(not form.row or _is_turned(form))
    return sum(map(_turns, forms.parts(form)))


def _effort(factors: tuple[Form, ...]) -> tuple[int, bool, bool]:
    """Of the ways to write one trace or scalar: few transposes, and a derivative last."""
    symbols = [nodes.symbol_of(x.expr) if isinstance(x, Entries) else None for x in factors]
    is_early = any(x is not None and slope_behind(x) is not None for x in symbols[:-1])
    return sum(map(_turns, factors)), is_early, bool(factors) and symbols[0] is not None


def _summed_end(factors: Sequence[Form]) -> Expr | None:
    """A matrix times a vector of ones, as the sum of its columns."""
    if len(factors) < 2 or not isinstance(factors[-1], Entries) or factors[-1].expr != 1:
        return None
    first, second = forms.sides(factors[-2])
    if not (first and second and first is not second) or isinstance(factors[-2], forms.Inverted):
        return None
    taken = forms.stack_axes(factors[-2], _GRAPH)
    row, column = unused(first, taken), unused(second, taken)
    body = _whole(forms.entry(factors[-2], row, column, _GRAPH), row, None)
    return nodes.Total(body, column.whole.marker)


def _chain(factors: Sequence[Form], texts: list[Expr]) -> Expr:
    """Numbers come out of brackets, and diag(u) v is the entrywise product."""
    weight = sp.S.One
    for k, text in enumerate(texts if texts[1:] else ()):
        content = text.primitive()[0] if text.is_Add else 1
        content *= -1 if text.is_Add and all(x.could_extract_minus_sign() for x in text.args) else 1
        weight, texts[k] = weight * content, text / content
    if factors[1:] and isinstance(factors[-2], forms.Diagonal) and not forms.sides(factors[-1])[1]:
        texts[-2:] = [Written.of(Operator.ENTRYWISE, texts[-2].parts[0], texts[-1])]
    return weight * (Written.of(Operator.PRODUCT, *texts) if texts[1:] else sp.Mul(*texts))


def _reads_badly(factors: Sequence[Form]) -> bool:
    """Whether a vector of ones is summed over."""
    if all(isinstance(x, Entries) for x in factors) and len(factors) < 3:
        if not factors[1:] or forms.sides(factors[0])[1] is None:
            return False
    return len(factors) > 1 and any(map(_has_ones, factors))


def _has_ones(form: Form) -> bool:
    return form.expr == 1 if isinstance(form, Entries) else any(map(_has_ones, forms.parts(form)))


def _is_turned(entries: Entries) -> bool:
    symbol = nodes.symbol_of(entries.expr)
    if not (entries.row and entries.column and isinstance(symbol, Var)) or symbol.structure:
        return False
    positions = positions_of(entries.expr)
    is_turned = positions.index(entries.row.position) > positions.index(entries.column.position)
    is_square = entries.row.base is entries.column.base
    return is_turned and not (
        is_square and structure_of(entries.expr, entries.row, entries.column, _GRAPH)
    )


def _entrywise(expr: Expr, row: Side, column: Side) -> Expr:
    if not row:
        return Written.of(Operator.TRANSPOSE, _entrywise(expr, column, None))
    expr = _spelled(expr)
    axes, symbol = {axis for axis in (row, column) if axis}, nodes.symbol_of(expr)
    if expr == 1 and not column:
        return Written.of(Operator.ONES)
    if not axes <= _GRAPH.axes(expr) or isinstance(expr, Position):
        raise NoMatrixForm
    if isinstance(symbol, Var):
        positions = positions_of(expr)
        others = [at for at in positions if getattr(at, "axis", None) not in axes]
        families = {axis.base for at in others for axis in _GRAPH.axes(at)}
        if len(others) + len(axes) != len(positions) or families & {axis.base for axis in axes}:
            raise NoMatrixForm  # a diagonal, or one row of a square matrix
        whole = _bare(expr, *sorted(axes))
        return (
            Written.of(Operator.TRANSPOSE, whole)
            if _is_turned(Entries(expr, row, column))
            else whole
        )
    if isinstance(expr, nodes.Slope):
        of, wrt = expr.args[:2]
        if not _GRAPH.axes(of) & axes:
            return nodes.Slope(_enclosed(by_entries(of)), _bare(wrt, *sorted(axes)), *expr.args[2:])
        if _GRAPH.axes(wrt) & axes and expr.along is None:
            return _jacobian(expr, row, column)
        return nodes.Slope(_enclosed(_whole(of, row, column)), *expr.args[1:])
    if expr.is_Mul:
        own, scalars = _split(expr, row, column)
        parts = [_whole(factor, row, column) for factor in own]
        return scalars * (Written.of(Operator.ENTRYWISE, *parts) if parts[1:] else parts[0])
    if expr.is_Add:
        return _whole(expr, row, column)
    if _stays_outside(expr) and not _READER.is_compound(expr):
        return expr.through(lambda part: _whole(part, row, column))
    if type(expr) is ExpectedValue:
        return expr.of([_whole(expr.parts[0], row, column)], expr.chain)
    if isinstance(expr, nodes.At):
        return expr.func(_whole(expr.args[0], row, column), *expr.args[1:])
    is_function = isinstance(expr, sp.Function | sp.Max | sp.Min) and not expr.is_Piecewise
    if not is_function or (column and isinstance(expr, _ALSO_OF_MATRICES)):
        raise NoMatrixForm
    args = (_whole(x, row, column) if _GRAPH.axes(x) & axes else by_entries(x) for x in expr.args)
    return expr.func(*args, evaluate=False)


def _jacobian(slope: nodes.Slope, row: Axis, column: Side) -> Expr:
    of, wrt = slope.args
    if not column or _GRAPH.axes(of) != {row} or _GRAPH.axes(wrt) != {column}:
        raise NoMatrixForm
    across = Written.of(Operator.TRANSPOSE, _bare(wrt, column))
    inner = of if isinstance(of, nodes.Slope) else slope_behind(of)
    if inner is not None and inner.along is None and _GRAPH.axes(inner.args[1]) == {row}:
        return nodes.Slope(
            nodes.Slope(by_entries(inner.args[0]), across), _bare(inner.args[1], row)
        )
    return nodes.Slope(_enclosed(_whole(of, row, None)), across)


def _bare(symbol: Expr, *axes: Axis) -> Expr:
    return Written.of(Operator.WHOLE, symbol, *(axis.position for axis in axes))
