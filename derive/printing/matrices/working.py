"""The working of derivatives and closed forms that have matrices. The oracle confirms each line."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import sympy as sp
from sympy import Expr, S

from derive.calculus.chain import Chain
from derive.calculus.matrices.definiteness import structure_of
from derive.calculus.rewriting import substitute
from derive.calculus.work import StepRule, Work, every_step
from derive.calculus.worksheet import Worksheet
from derive.core import nodes
from derive.core.entries import Equation
from derive.core.expressions import total_over
from derive.core.graph import Graph
from derive.core.matrices import ArrayRoot, Determinant, OfMatrix, Optimum
from derive.core.symbols import Array, Auxiliary, Quantity
from derive.core.variable import Structure, Var
from derive.printing.matrices.display import is_readable
from derive.printing.matrices.shortening import shortened
from derive.printing.shortening.shortener import Shortener
from derive.printing.symbols import PartialDerivative, slope_behind
from derive.printing.working.lines import CITED, Line, Passage, Words, words
from derive.verify.lines import LineCheck


def uses_matrices(sheet: Worksheet, equation: Equation) -> bool:
    """Whether matrix notation was written for an axis that it sums along."""
    typed = equation if isinstance(equation, Quantity) else sp.Tuple(equation.left, equation.right)
    whole = sheet.derivation.graph.behind(typed)
    return _has_products(whole) or whole.has(OfMatrix, ArrayRoot, Optimum)


def _has_products(expr: Expr) -> bool:
    sums = (node.range.axis for node in expr.atoms(nodes.Total, nodes.Mean))
    return any(axis.base.in_matrices and not axis.hidden for axis in sums)


@dataclass(frozen=True)
class _Route:
    """The chain rule through the first named arrays that the variable enters."""

    outer: list[Line]  # the derivatives in those
    inner: list[Line]  # theirs in the variable, if that is a scalar
    chain: Expr
    result: Expr  # with the outer derivatives put in


class MatrixWorking:
    def __init__(self, shortener: Shortener, check: LineCheck, quantity: Quantity) -> None:
        sheet, self._shortener = shortener.sheet, shortener
        self._sheet, self._graph, self._check, self._quantity = sheet, sheet.graph, check, quantity
        names = sheet.derivation.graph.names(quantity)
        self._names = [x for x in names if x != quantity and x.shown and slope_behind(x) is None]

    @cached_property
    def form(self) -> Expr:
        result = self._sheet.result(self._quantity)
        for name in (x for x in reversed(self._graph.names(result)) if isinstance(x, Auxiliary)):
            result = substitute(result, self._graph, {name: name.definition})
        short = self._short(result, self._quantity)
        if (route := self._route) is None:
            return short
        if route.result.has(PartialDerivative):
            return short if is_readable(short) else route.result
        return min(short, route.result, key=lambda x: (not is_readable(x), sp.count_ops(x)))

    def needed(self) -> list[Passage]:
        """The derivatives that its form is left in."""
        lines = self._route.inner if self.form.has(PartialDerivative) and self._route else []
        return [Passage(Words("where"), tuple(lines))] if lines else []

    def passages(self, result: Line) -> list[Passage]:
        """`result` is the equation alone."""
        definition = self._quantity.definition
        if isinstance(definition, ArrayRoot | Optimum):
            return list(self._solving(definition, result))
        if (route := self._route) is not None:
            lines = (*route.outer, *route.inner)
            sides = (*result.sides[:-1], route.chain, result.sides[-1])
            own = replace(result, sides=sides, uses=tuple(line.key for line in lines))
            first = Passage(Words("Direct differentiation gives"), lines)
            return [first, Passage(Words(f"By the chain rule{CITED},"), (own,))]
        if isinstance(definition, nodes.Slope) and (lines := tuple(self._term_by_term(definition))):
            own = replace(result, uses=tuple(line.key for line in lines))
            return [
                Passage(Words("Term by term,"), lines),
                Passage(Words(f"Together{CITED},"), (own,)),
            ]
        if isinstance(definition, nodes.Slope):
            return [
                Passage(
                    words("Differentiating with respect to {} gives", definition.symbol), (result,)
                )
            ]
        return [Passage(Words(), (result,))]

    def _short(self, expr: Expr, like: Var) -> Expr:
        if not expr.has(OfMatrix, PartialDerivative) and not _has_products(expr):
            expr = self._shortener.part(expr)
        return shortened(self._sheet, expr, self._names, like.dimensions)

    def _partial(self, of: Expr, wrt: Var, like: Var) -> tuple[PartialDerivative, Line] | None:
        slope = nodes.Slope(of, wrt)
        symbol = PartialDerivative(f"d({of})/d({wrt})")
        symbol.slope, symbol.definition = slope, self._sheet.resolve(slope, Work())
        symbol.axes, symbol.order, symbol.owner = like.axes, like.dimensions, wrt.owner
        symbol.structure = like.structure and Structure.Symmetric
        form = self._short(symbol.definition, symbol)
        if len(like.axes) == 2 and like.dimensions[0].base is like.dimensions[1].base:
            row, column = like.dimensions
            symbol.structure = structure_of(form, row, column, self._graph) and Structure.Symmetric
        if self._graph.axes(slope) != like.axes or not self._check.confirms(slope, form):
            return None
        return symbol, Line(symbol.name, (symbol, form))

    @cached_property
    def _route(self) -> _Route | None:
        slope, graph = self._quantity.definition, self._graph
        if not isinstance(slope, nodes.Slope) or slope.along is not None:
            return None
        of, wrt = slope.args
        arrays = [x for x in self._names if x.axes and x != wrt and wrt in graph.reach(x)]
        first = [x for x in arrays if x in graph.reach(of) and graph.reach(x) & {*arrays} == {x}]
        if graph.axes(of) or not first or not isinstance(wrt, Var):
            return None
        outer = [self._partial(of, name, name) for name in first]
        inner = [] if wrt.axes else [self._partial(name, wrt, name) for name in first]
        if None in (*outer, *inner):
            return None
        weights, slopes = (dict(filter(None, found)) for found in (outer, inner))
        held = Graph(lambda name: S.Zero if name in first else graph.formula(name))
        direct = self._short(Chain(held, {}, wrt, stops=True).derivative(of), self._quantity)
        if slopes:
            pairs = list(zip(weights, slopes, strict=True))
            chain = sp.Add(*(_paired(g, d, d) for g, d in pairs))
            result = sp.Add(*(_paired(weights[g].sides[1], d, d) for g, d in pairs))
        else:
            # The outer derivatives stand still, as inputs do.
            still = {_input_like(weight): weight for weight in weights}
            pairings = (_paired(g, name, name) for g, name in zip(still, first, strict=True))
            chain = self._sheet.resolve(nodes.Slope(sp.Add(*pairings), wrt), Work())
            chain = shortened(self._sheet, chain, (), wrt.dimensions)
            result = substitute(chain, graph, {x: weights[g].sides[1] for x, g in still.items()})
            chain, result = (
                chain.xreplace(still),
                shortened(self._sheet, result, (), wrt.dimensions),
            )
        chain, result = direct + chain, direct + result
        if not all(self._check.confirms(slope, side) for side in (chain, result)):
            return None
        return _Route(list(weights.values()), list(slopes.values()), chain, result)

    def _term_by_term(self, slope: nodes.Slope) -> Iterator[Line]:
        of, wrt = slope.args[:2]
        formula = of.definition if isinstance(of, Quantity) else of
        terms = [x for x in dict.fromkeys(_terms(formula)) if wrt in self._graph.reach(x)]
        for term in terms if terms[1:] and isinstance(wrt, Var) and slope.along is None else ():
            if not self._graph.axes(term) and (found := self._partial(term, wrt, wrt)):
                yield found[1]

    def _solving(self, search: Expr, result: Line) -> Iterator[Passage]:
        if isinstance(search, ArrayRoot):
            residual, unknown = search.args
            equation = substitute(residual, self._graph, {unknown: self._quantity})
            yield Passage(
                Words("The equation is"), (Line(f"{result.key} = 0", (equation, S.Zero)),)
            )
            yield Passage(Words("Its solution is"), (result,))
            return
        steps = every_step(self._sheet.work(self._quantity).steps)
        lines, multipliers = [], set[Var]()
        for step in (step for step in steps if step.rule is StepRule.STATIONARY):
            unknown, _, *own = step.used
            objective, *constraints = search.args[0]
            pairs = zip(own, constraints, strict=True)
            sign = (
                -1 if objective.is_Mul and objective.could_extract_minus_sign() and not own else 1
            )
            lagrangian = sign * objective - sp.Add(*(_paired(k, x, k) for k, x in pairs))
            typed = nodes.Slope(lagrangian, unknown)
            multipliers.update(own)
            if self._check.confirms(typed, form := self._short(sign * step.after, unknown)):
                lines.append(Line(str(typed), (typed, form)))
        lead = (
            words("With Lagrange's multiplier {},", sorted(multipliers, key=str))
            if multipliers
            else Words("The slope is")
        )
        yield from [Passage(lead, tuple(lines))] if lines else []
        how = ", and using the constraint," if multipliers else ""
        yield Passage(Words(f"Setting {'them' if lines[1:] else 'it'} to 0{how} gives"), (result,))


def _input_like(var: Var) -> Var:
    twin = Array(var.name)
    twin.axes, twin.order, twin.structure = var.axes, var.order, var.structure
    return twin


def _paired(first: Expr, second: Expr, like: Var) -> Expr:
    """The sum of the products of their entries."""
    weight, term = first.as_coeff_Mul()
    return weight * total_over(term * second, reversed(like.dimensions))


def _terms(formula: Expr) -> Iterator[Expr]:
    """The traces, forms and determinants that it is made of."""
    is_logdet = isinstance(formula, sp.log) and isinstance(formula.args[0], Determinant)
    if is_logdet or isinstance(formula, nodes.Reduction | Determinant):
        yield formula
    else:
        for part in formula.args:
            yield from _terms(part)
