"""The form in which each result is printed: as it was typed, as it was laid out, or found short."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import Any

import sympy as sp
from sympy import Expr

from derive.calculus.rewriting import for_class
from derive.calculus.work import StepRule
from derive.calculus.worksheet import Worksheet
from derive.core import nodes
from derive.core.entries import Claim, Equation
from derive.core.expressions import in_postorder, node_count
from derive.core.graph import bound_by
from derive.core.memo import memoised
from derive.core.recurrences import rests_on_a_recurrence
from derive.core.symbols import Auxiliary, Quantity
from derive.core.variable import Var
from derive.functions import sigmoid
from derive.functions.record import Special
from derive.printing.matrices.working import MatrixWorking, uses_matrices
from derive.printing.notation import Notation
from derive.printing.shortening.clips import as_cases
from derive.printing.shortening.regrouping import substituted
from derive.printing.shortening.samples import Samples
from derive.printing.shortening.shortener import Shortener
from derive.printing.shortening.signs import with_fewer_signs
from derive.printing.sums import as_products
from derive.printing.symbols import PartialDerivative, has_derivatives, typed_side
from derive.printing.working.chain_rule import ChainRule
from derive.printing.working.partials import Partial, is_nested
from derive.printing.working.recurrences import (
    as_told,
    derived_state,
    derived_tex,
    in_authors_names,
)
from derive.verify.lines import LineCheck

_WORTH_A_NAME, _SHORT, _WORTH_WRITING_OUT = 10, 6, 30  # symbols
_WORTH_ONE_FORMULA = 0.7  # of the length of a formula for each class
_CLUMSY, _WORTHWHILE = 60, 16  # nodes in a form, and those that a name must save
_MOST_REPEATS = 5


class Forms:
    def __init__(self, sheet: Worksheet, notation: Notation) -> None:
        self.sheet, self.notation = sheet, notation  # the notation grows with each auxiliary
        written = (notation.tex(var) or "" for var in sheet.derivation.inputs)
        if any(re.match(rf"{re.escape(notation.function(sigmoid))}(_|$)", tex) for tex in written):
            spelled = {**notation.functions, "sigmoid": r"\operatorname{sigmoid}"}
            self.notation = replace(notation, functions=spelled)  # its letter is an input's
        taken = notation.letters(sheet.derivation).reserved
        self._stem = next((c for c in "gACDEGHQUV" if c not in taken), r"\tilde{g}")
        self._named: list[Auxiliary] = []
        self._samples = cache(partial(Samples, sheet))
        self.check = LineCheck(sheet)
        self.shortener = cache(lambda e: Shortener(sheet, self._samples, e, self.notation))
        self.with_matrices = cache(lambda e: MatrixWorking(self.shortener(e), self.check, e))
        self._partials: dict[Any, Partial] = {}
        self._forms: dict[Quantity, Expr] = {}
        self._repeats: dict[Expr, Auxiliary] = {}

    def of(self, quantity: Quantity) -> Expr:
        """The right side of its equation. It may hold auxiliaries, each with a form of its own."""
        if quantity not in self._forms:
            self._forms[quantity] = in_authors_names(as_products(self._choose(quantity)))
        return self._forms[quantity]

    def auxiliaries(self, quantity: Quantity) -> list[Auxiliary]:
        """Those that its form needs, each before the ones that use it."""

        def needs(name: Quantity) -> list[Any]:
            own = (
                x for x in self.of(name).atoms(Auxiliary) if not isinstance(x, PartialDerivative)
            )
            return sorted(own, key=lambda var: var.serial)

        *found, _ = in_postorder(quantity, needs)
        for name in (name for name in found if name not in self._named):
            derived = derived_tex(name, self._named, self.notation)
            self._named.append(name)
            indices = ",@" * any(not axis.hidden for axis in name.axes)
            count = sum(derived_state(other) is None for other in self._named)
            tex = derived or f"{self._stem}_{{{count}{indices}}}"
            self.notation = replace(
                self.notation, symbols={**self.notation.symbols, name.name: tex}
            )
        return [*self._introduced((*found, quantity)), *found]

    def _introduced(self, names: Iterable[Quantity]) -> list[Auxiliary]:
        """The logistic function's definition, if the search brought it to an author without it."""
        if self._has_sigmoid or not any(self.of(name).has(sigmoid) for name in names):
            return []
        return [self.logistic]

    @cached_property
    def _has_sigmoid(self) -> bool:
        quantities = (e for e in self.sheet.derivation.equations if isinstance(e, Quantity))
        parts = ((q.definition, q.layout, self.sheet.result(q)) for q in quantities)
        return any(part.has(sigmoid) for part in itertools.chain(*parts) if part is not None)

    @cached_property
    def logistic(self) -> Auxiliary:
        """The line that defines the logistic function."""
        name = Auxiliary("sigmoid(x)")
        name.tex = f"{self.notation.function(sigmoid)}(x)"
        name.definition = sigmoid(Var("x")).spelled_out()
        return name

    @memoised
    def tree(self, equation: Equation) -> Partial | None:
        """The partials behind a derivative, or behind a claim about the value of one."""
        slope = typed_side(equation)
        if not isinstance(slope, nodes.Slope) or equation.steps or self.sheet.work(equation).stuck:
            return None
        if isinstance(equation, Claim):
            goal, within = equation.right if equation.relation == "=" else None, None
            is_special = bool(equation.at or equation.for_all)
        else:
            goal, within, is_special = equation.layout, equation.within, False
        if is_special or uses_matrices(self.sheet, equation) or self.is_recurrent(equation):
            return None
        if has_derivatives(self._by_named_derivatives(equation) if goal is None else goal):
            return None  # the author's own derivatives say how it comes about
        rule = ChainRule(
            equation, self.shortener(equation), self.check, self.of, self.tree, self._partials
        )
        return rule.tree(slope, within, goal)

    def is_recurrent(self, equation: Equation) -> bool:
        """Then its derivatives are told as recurrences, and not as a tree of partials."""
        typed = equation if isinstance(equation, Quantity) else typed_side(equation)
        return rests_on_a_recurrence(typed, self.sheet.graph)

    def _by_named_derivatives(self, equation: Equation) -> Expr:
        """A short form in derivatives that the author named on the side, or else 0."""
        if isinstance(equation, Claim) or not self.shortener(equation).offers_derivatives:
            return sp.S.Zero
        if self.sheet.result(equation).has(Auxiliary):
            return sp.S.Zero
        form = self._shortened(equation)
        is_short = self.shortener(equation).length(form) <= _WORTH_WRITING_OUT
        return form if is_short and not form.has(nodes.Reduction, nodes.Cases) else sp.S.Zero

    def _from_partials(self, quantity: Quantity, result: Expr) -> Expr:
        """The form that its partials add up to, unless a search of the whole does better."""
        shortener, tree = self.shortener(quantity), self.tree(quantity)
        if tree is None or (tree.is_closed and not shortener.is_safe(tree.form)):
            return self._shortened(quantity)
        length = shortener.length(tree.form)
        is_settled = tree.is_laid_out or (tree.cases and length > _WORTH_WRITING_OUT)
        if result.has(Auxiliary) or length <= _SHORT or is_settled:
            return tree.form
        if isinstance(whole := self._shortened(quantity), nodes.Cases) and tree.cases:
            return tree.form
        limit = length * _WORTH_ONE_FORMULA if tree.cases else length - 0.2
        limit = limit if tree.is_closed else max(limit, _WORTH_WRITING_OUT)
        is_better = shortener.length(whole) < limit and not is_nested(whole, tree.form)
        return whole if is_better else tree.form

    def _choose(self, quantity: Quantity) -> Expr:
        if quantity.layout is not None:
            return quantity.layout
        if isinstance(quantity, Auxiliary):
            return nodes.without_floors(quantity.definition)
        typed = (quantity.definition, *quantity.steps)[-1]
        is_averaged = self.sheet.work(quantity).has_step(StepRule.AVERAGE)
        if isinstance(typed, Expr) and not (
            typed.has(nodes.At, *nodes.INSTRUCTIONS) or is_averaged
        ):
            return typed
        result = self._result(quantity)
        is_deviation = result.is_Pow and isinstance(result.base, nodes.Mean)
        is_root = isinstance(result, nodes.Root)
        if isinstance(typed, Expr) and quantity.steps:
            return result
        if self.sheet.work(quantity).stuck or is_root or is_deviation:
            return result
        if self.is_recurrent(quantity):
            return self._with_recurrences(quantity, result)
        if uses_matrices(self.sheet, quantity):
            return self.with_matrices(quantity).form
        form = self._from_partials(quantity, result)
        if self.is_spelled_out(quantity):
            form = form.replace(lambda call: isinstance(call, Special), Special.spelled_out)
        is_clumsy = form.has(nodes.Root, Auxiliary) or node_count(form) > _CLUMSY
        if is_clumsy and not (quantity.steps or typed.has(*nodes.INSTRUCTIONS) or is_averaged):
            return typed  # the same formula at other values says more than its expansion
        return as_cases(self._without_repeats(quantity, form))

    def _with_recurrences(self, quantity: Quantity, result: Expr) -> Expr:
        """Each auxiliary keeps its name, since an adjoint cannot be written out."""
        shortener, graph = self.shortener(quantity), self.sheet.graph
        for name in sp.ordered(x for x in graph.reach(result) if isinstance(x, Auxiliary)):
            if name not in self._forms and name.alias is None:
                form = as_told(nodes.without_floors(name.definition), shortener.tidied)
                self._forms[name] = in_authors_names(form)
        return as_told(result, shortener.tidied)

    def is_spelled_out(self, quantity: Quantity) -> bool:
        """Whether it is a value or a slope of something whose layout does without our functions."""
        if quantity.layout is not None:
            own = self.sheet.result(quantity).has(Special)
            return own and not quantity.layout.has(Special, nodes.At, nodes.Slope)
        source = quantity.definition
        while isinstance(source, nodes.At | nodes.Slope):
            source = source.args[0]
        is_derived = isinstance(source, Quantity) and source != quantity.definition
        is_derived = is_derived and not isinstance(source.definition, nodes.Slope)
        return is_derived and self.is_spelled_out(source)

    def _without_repeats(self, quantity: Quantity, form: Expr) -> Expr:
        """A long form, with a name for each long part that it holds more than once."""
        for _ in range(_MOST_REPEATS if node_count(form) > _CLUMSY else 0):
            counts = Counter(map(_unsigned, _arithmetic_parts(form)))
            savings = {part: (count - 1) * (node_count(part) - 4) for part, count in counts.items()}
            part = max(savings, key=savings.__getitem__)
            if savings[part] < _WORTHWHILE:
                break
            if part not in self._repeats:
                name = self._repeats[part] = Auxiliary(f"part{len(self._repeats) + 1}")
                name.definition, name.axes = part, self.sheet.graph.axes(part)
                name.owner, name.hint = quantity.owner, quantity.name
            name = self._repeats[part]
            form = with_fewer_signs(form.xreplace({part: name, -part: -name}))
        return form

    def _result(self, quantity: Quantity) -> Expr:
        return for_class(nodes.without_floors(self.sheet.result(quantity)), quantity.within)

    @memoised
    def _shortened(self, quantity: Quantity) -> Expr:
        """The result, with each auxiliary shortened too, and written out if it is then short."""
        shortener, graph = self.shortener(quantity), self.sheet.graph
        result = self._result(quantity)
        names = [var for var in graph.names(quantity) if isinstance(var, Auxiliary)]
        formulas = sp.Tuple(result, *(name.definition for name in names))
        uses = Counter(sp.preorder_traversal(formulas))
        short: dict[Expr, Expr] = {}
        for name in names:
            if name not in self._forms:
                formula = substituted(nodes.without_floors(name.definition), short, graph)
                self._forms[name] = as_products(shortener.shortest(formula, share=len(names)))
            if shortener.length(self._forms[name]) < _WORTH_A_NAME * (3 if uses[name] == 1 else 1):
                short[name] = self._forms[name]
        if isinstance(result, Auxiliary):
            return self._forms[result]
        return shortener.shortest(substituted(result, short, graph), quantity.within)


def _arithmetic_parts(expr: Expr) -> Iterator[Expr]:
    """Its parts that mean the same wherever they stand: none holds a bound variable."""
    if isinstance(expr, Expr):
        yield expr
    if not (bound_by(expr) or isinstance(expr, nodes.Read)):
        for arg in expr.args:
            yield from _arithmetic_parts(arg)


def _unsigned(expr: Expr) -> Expr:
    return -expr if expr.is_Add and expr.could_extract_minus_sign() else expr
