"""Proposes the solution of equations in arrays. Whoever asks must have it proved."""

from collections.abc import Callable, Mapping

import sympy as sp
from sympy import Expr, S

from derive.calculus.chain import Chain
from derive.calculus.indexing import all_unused, moved, unused
from derive.calculus.matrices import forms
from derive.calculus.matrices.alphabet import Alphabet
from derive.calculus.matrices.definiteness import Definite, definiteness
from derive.calculus.matrices.forms import Form, Side
from derive.calculus.matrices.polynomials import IDENTITY, Word, Words, multiplied, rank, scaled
from derive.calculus.matrices.reading import MatrixReader
from derive.calculus.maxima import spread_means, stationary
from derive.calculus.rewriting import factored, mean_of, rebuild, substitute
from derive.calculus.solving import invert
from derive.calculus.work import Stuck, Work
from derive.core import nodes
from derive.core.expressions import divisors
from derive.core.graph import Graph
from derive.core.indices import Axis
from derive.core.matrices import Inverse, OfMatrix
from derive.core.symbols import Auxiliary
from derive.core.variable import Var

ONE_SOLUTION = "the equations have one solution"
HAS_AN_INVERSE = "the matrix has an inverse"

Method = Callable[[Expr, Var, Graph, Work], Expr]


def eliminate(equations: Mapping[Var, Expr], graph: Graph, work: Work) -> dict[Var, Expr]:
    """Each unknown is found from its own equation, first those that need no other."""
    waiting, solved = dict(equations), dict[Var, Expr]()
    while waiting:
        found = {}
        for unknown, residual in waiting.items():
            if solution := _alone(residual, unknown, graph):
                found[unknown] = solution
        if not found:
            raise Stuck(f"the equation for {next(iter(waiting))} has no closed form")
        unknown = min(
            found, key=lambda x: (len(graph.reach(found[x][0]) & {*waiting}), len(x.axes))
        )
        value, duties = found[unknown]
        work.obligations += duties.obligations
        del waiting[unknown]
        for known in (waiting, solved):
            known |= {var: substitute(x, graph, {unknown: value}) for var, x in known.items()}
        solved[unknown] = value
    return {var: factored(_as_means(value, graph)) for var, value in solved.items()}


def _alone(residual: Expr, unknown: Var, graph: Graph) -> tuple[Expr, Work] | None:
    methods: tuple[Method, ...] = (_entry_by_entry, _by_words, _by_its_jacobian)
    for method in methods if unknown in graph.reach(residual) else ():
        try:
            return method(_as_means(residual, graph), unknown, graph, work := Work()), work
        except (Stuck, ZeroDivisionError):
            continue
    return None


def _as_means(expr: Expr, graph: Graph) -> Expr:
    expr = rebuild(expr, lambda arg: _as_means(arg, graph))
    if type(expr) not in (nodes.Mean, nodes.Total):
        return expr
    return mean_of(expr.body, expr.args[1], graph) * (expr.size if type(expr) is nodes.Total else 1)


def _entry_by_entry(residual: Expr, unknown: Var, graph: Graph, work: Work) -> Expr:
    residual = sp.factor_terms(spread_means(residual, unknown, graph))
    if any(node.has(unknown) for node in residual.atoms(nodes.Node)):
        raise Stuck("the entries are coupled")
    try:
        value, power = stationary(residual, unknown)
    except Stuck:
        divided: list[Expr] = []
        if (value := invert(residual, S.Zero, unknown, divided)) is None:
            raise
        _need_nonzero(sp.Mul(*divided), value, work)
        return value
    _need_nonzero(sp.cancel(residual / (value**power - unknown**power)), value, work)
    return value


def _need_nonzero(divisor: Expr, value: Expr, work: Work) -> None:
    """Where it vanishes, any value would do, unless the solution has a pole there."""
    poles = set(divisors(value))
    for base, power in (factor.as_base_exp() for factor in sp.Mul.make_args(factored(divisor))):
        if not (base.is_nonzero or power.is_negative or base in poles):
            work.require(f"{base} is never 0", base**2, S.Zero, ">", ONE_SOLUTION)


def _by_words(residual: Expr, unknown: Var, graph: Graph, work: Work) -> Expr:
    """L X R + C = 0, after clearing X's own inverse and the invertible factors of every term."""
    names: dict[Expr, Expr] = {}
    residual = _brackets_named(residual, unknown, graph, names)
    axes: list[Side] = [*unknown.dimensions]
    for row, column in (*([axes[-2:]] if axes[1:] else []), *((a, None) for a in reversed(axes))):
        try:
            value = _Linear(residual, unknown, row, column, graph).solution(work)
        except Stuck:
            continue
        return substitute(value, graph, names)
    raise Stuck("it is not linear")


def _brackets_named(expr: Expr, unknown: Var, graph: Graph, names: dict[Expr, Expr]) -> Expr:
    """A bracket without the unknown is one letter, so that x - mu stays as it is."""
    if expr.is_Add and graph.axes(expr) and unknown not in graph.reach(expr):
        own = sorted(graph.axes(expr))
        standard = all_unused(own)
        pairs = list(zip(own, standard, strict=True))
        bracket = moved(expr, {old: new.position for old, new in pairs}, graph)
        sign = -1 if bracket.could_extract_minus_sign() else 1
        name = next((name for name, known in names.items() if known == sign * bracket), None)
        if name is None:
            name = Auxiliary(f"bracket{len(names)}")
            name.definition, name.axes = sign * bracket, frozenset(standard)
            names[name] = name.definition
        return sign * nodes.Read.of(name, {new: old.position for old, new in pairs})
    if isinstance(expr, OfMatrix) and unknown not in graph.reach(expr):
        return expr
    return rebuild(expr, lambda arg: _brackets_named(arg, unknown, graph, names))


class _Linear:
    def __init__(self, residual: Expr, unknown: Var, row: Side, column: Side, graph: Graph) -> None:
        self._graph, self._unknown, self._indices = graph, unknown, (row, column)
        self._alphabet = Alphabet(graph)
        self._own = self._alphabet.words(forms.Entries(unknown, row, column))
        self._words = self._alphabet.words(
            MatrixReader(graph, expand=True).form(residual, row, column)
        )

    def solution(self, work: Work) -> Expr:
        alphabet, (row, column) = self._alphabet, self._indices
        words = alphabet.transposed(self._cleared(self._words))
        words = alphabet.transposed(self._cleared(words) if column else words)
        ((letter,),) = self._own
        lefts: dict[Word, Words] = {}
        constant: Words = {}
        for word, weight in words.items():
            places = [k for k, other in enumerate(word) if self._moves(other)]
            if [word[k] for k in places] not in ([], [letter]) or self._has_unknown(weight):
                raise Stuck("it is not linear")
            if places:
                lefts.setdefault(word[places[0] + 1 :], {})[word[: places[0]]] = weight
            else:
                constant[word] = -weight
        if len(lefts) == 1:
            ((after, left),) = lefts.items()
            right = {after: S.One}
        elif len(befores := {word for each in lefts.values() for word in each}) == 1:
            left = {(before := befores.pop()): S.One}
            right = {after: each[before] for after, each in lefts.items()}
        else:
            raise Stuck("it is not linear")
        assert row
        first = self._inverse(left, row.base, work)
        last = (
            self._inverse(right, column.base, work) if column else scaled(IDENTITY, 1 / right[()])
        )
        return forms.entry(self._shortest(first, constant, last), row, column, self._graph)

    def _has_unknown(self, expr: Expr) -> bool:
        return self._unknown in self._graph.reach(expr)

    def _moves(self, letter: int) -> bool:
        form, graph = self._alphabet.letters[letter].form, self._graph
        return self._has_unknown(forms.entry(form, *forms.free_indices(form, graph), graph))

    def _cleared(self, words: Words) -> Words:
        """With an inverse taken off the front of the terms, where that leaves fewer of them."""
        alphabet = self._alphabet
        for first in sorted({word[0] for word in words if word}):
            letter = alphabet.letters[first]
            is_shared = all(word[:1] == (first,) for word in words)
            is_definite = definiteness(letter.form, alphabet) is Definite.POSITIVE
            if is_shared and (letter.inverts or is_definite) and self._own != {(first,): 1}:
                return self._cleared({word[1:]: weight for word, weight in words.items()})
            if letter.inverts and self._moves(first):
                return alphabet.reduced(multiplied(letter.inverts, words))
        return words

    def _inverse(self, words: Words, side: Axis, work: Work) -> Words:
        alphabet = self._alphabet
        scale = words[max(words, key=rank)]
        scale = scale.as_coeff_Mul()[0] if len(words) > 1 else scale
        words = scaled(words, 1 / scale)
        _need_nonzero(scale, S.One, work)
        if any(words):  # the assumption is listed, even if the inverse cancels
            row = unused(side, forms.stack_axes(alphabet.form(words, (side, side)), self._graph))
            inverted = forms.Inverted(alphabet.form(words, (side, side)))
            entry = forms.entry(inverted, row, row, self._graph)
            work.require(HAS_AN_INVERSE, entry, entry)
        return scaled(alphabet.inverse(words, side), 1 / scale)

    def _shortest(self, first: Words, middle: Words, last: Words) -> Form:
        alphabet, (row, column) = self._alphabet, self._indices
        sides = row and row.base, column and column.base
        whole = alphabet.reduced(multiplied(first, middle, last))
        if len(middle) < 2 or sum(map(len, whole)) <= sum(map(len, middle)):
            return alphabet.form(whole, sides)
        ends = [
            alphabet.form(words, (side, side))
            for words, side in zip((first, last), sides, strict=True)
        ]
        return forms.product(ends[0], alphabet.form(middle, sides), ends[1])


def _by_its_jacobian(residual: Expr, unknown: Var, graph: Graph, work: Work) -> Expr:
    """For a scalar inside products, or a vector that also stands in inner products."""
    if not unknown.axes:
        slope = Chain(graph, {}, unknown).derivative(residual)
        if slope == 0 or unknown in graph.reach(slope):
            raise Stuck("it is not linear")
        return -substitute(residual, graph, {unknown: S.Zero}) / slope
    if len(unknown.axes) != 1:
        raise Stuck("it is no vector")
    (row,) = unknown.axes
    column = unused(row, graph.axes(residual) | {row})
    matrix = Chain(graph, {}, nodes.Read.of(unknown, {row: column.position})).derivative(residual)
    if unknown in graph.reach(matrix):
        raise Stuck("it is not linear")
    weight, matrix = matrix.as_coeff_Mul()
    constant = moved(substitute(residual, graph, {unknown: S.Zero}), {row: column.position}, graph)
    inverse = Inverse(matrix, row.position, column.position)
    return nodes.Total(-inverse * constant / weight, column.whole.marker)
