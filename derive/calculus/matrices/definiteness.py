"""What the shape of a matrix formula shows of its symmetry and its signs."""

from enum import IntEnum

import sympy as sp
from sympy import Expr

from derive.calculus.indexing import moved
from derive.calculus.matrices import forms
from derive.calculus.matrices.alphabet import Alphabet
from derive.calculus.matrices.forms import Form, Side
from derive.calculus.matrices.polynomials import Words
from derive.calculus.matrices.reading import MatrixReader
from derive.core.graph import Graph
from derive.core.indices import Axis
from derive.core.matrices import Determinant, Inverse
from derive.core.nodes import moves_of, symbol_of
from derive.core.symbols import Quantity
from derive.core.variable import Structure, Var


class Definite(IntEnum):
    """Of a scalar, it is the sign."""

    UNKNOWN = 0
    SEMI = 1
    POSITIVE = 2


def structure_of(expr: Expr, row: Axis, column: Axis, graph: Graph) -> Structure | None:
    """The most that is evident of a square matrix, with its name opened if it has one."""
    while isinstance(name := symbol_of(expr), Quantity) and not name.structure:
        expr = moved(graph.formula(name), moves_of(expr), graph)
    alphabet, form = Alphabet(graph), MatrixReader(graph).form(expr, row, column)
    try:
        if definiteness(form, alphabet) is Definite.POSITIVE:
            return Structure.PositiveDefinite
        words = alphabet.words(form)
    except ZeroDivisionError:
        return None
    return Structure.Symmetric if words == alphabet.transposed(words) else None


def conditions_on_matrices(expr: Expr, graph: Graph) -> list[tuple[Form, str]]:
    """What the inverses and logarithms of determinants in `expr` need, where it is not evident."""
    logs = (log.args[0] for log in expr.atoms(sp.log) if isinstance(log.args[0], Determinant))
    needs = dict.fromkeys(expr.atoms(Inverse), "is invertible")
    needs |= dict.fromkeys(logs, "has a positive determinant")
    alphabet, found = Alphabet(graph), list[tuple[Form, str]]()
    seen: list[Words] = []
    for node in sorted(sp.ordered(needs), key=lambda node: isinstance(node, Inverse)):
        form, (row, column) = MatrixReader(graph).inside(node), node.bound_axes
        if structure_of(node.body, row, column, graph) is not Structure.PositiveDefinite:
            if (words := alphabet.words(form)) not in seen:
                found.append((form, needs[node]))
                seen += [words, alphabet.transposed(words)]
    return found


def definiteness(form: Form, alphabet: Alphabet) -> Definite:
    match form:
        case forms.Entries(expr, row, column):
            return _of_symbol(expr, row, column, alphabet)
        case forms.Identity():
            return Definite.POSITIVE
        case forms.Diagonal(vector):
            return _sign(alphabet.scalar(vector.expr))
        case forms.Inverted(matrix):
            return Definite.POSITIVE if definiteness(matrix, alphabet) else Definite.UNKNOWN
        case forms.Sum(terms):
            each = [definiteness(term, alphabet) for term in terms]
            return max(each) if all(each) else Definite.UNKNOWN
        case forms.Chained(weight, factors):
            return min(_sign(alphabet.scalar(weight)), _of_chain(factors, alphabet))
    return _of_trace(forms.as_product(form.matrix), alphabet)


def _of_symbol(expr: Expr, row: Side, column: Side, alphabet: Alphabet) -> Definite:
    symbol, graph = symbol_of(expr), alphabet.graph
    if not (row and column and isinstance(symbol, Var)):
        return Definite.UNKNOWN
    if symbol.structure is Structure.PositiveDefinite:
        return Definite.POSITIVE
    if not isinstance(symbol, Quantity) or symbol in alphabet.variables:
        return Definite.UNKNOWN
    formula = moved(graph.formula(symbol), moves_of(expr), graph)
    return definiteness(MatrixReader(graph).form(formula, row, column), alphabet)


def _sign(scalar: Expr) -> Definite:
    return Definite(bool(scalar.is_nonnegative) + bool(scalar.is_positive))


def _of_chain(factors: tuple[Form, ...], alphabet: Alphabet) -> Definite:
    """B' M B is as definite as M if B is invertible, and otherwise semidefinite."""
    if len(factors) < 2:
        return definiteness(factors[0], alphabet) if factors else Definite.POSITIVE
    first, *middle, last = factors
    if alphabet.transposed(alphabet.words(first)) != alphabet.words(last):
        return Definite.UNKNOWN
    is_invertible = isinstance(last, forms.Inverted)
    is_invertible |= definiteness(last, alphabet) is Definite.POSITIVE
    return min(_of_chain(tuple(middle), alphabet), Definite(1 + is_invertible))


def _of_trace(matrix: forms.Chained, alphabet: Alphabet) -> Definite:
    """The product of two semidefinite matrices has no negative eigenvalue."""
    best, factors = Definite.UNKNOWN, matrix.factors
    for start in range(len(factors)):
        turned = factors[start:] + factors[:start]
        for cut in range(len(turned)):
            best = max(
                best, min(_of_chain(part, alphabet) for part in (turned[:cut], turned[cut:]))
            )
    return min(best, _sign(alphabet.scalar(matrix.weight)))
