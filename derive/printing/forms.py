"""The form in which each result is printed: as it was typed, as it was laid out, or found short."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property

import sympy as sp
from sympy import Expr

from derive.calculus.rewriting import for_label
from derive.calculus.worksheet import Worksheet
from derive.core import nodes
from derive.core.graph import bound_by
from derive.core.symbols import Auxiliary, Quantity
from derive.core.variable import Var
from derive.functions import sigmoid
from derive.functions.record import Special
from derive.printing.notation import Notation
from derive.printing.shortening.chains import chained
from derive.printing.shortening.regrouping import substituted
from derive.printing.shortening.samples import Samples
from derive.printing.shortening.shortener import Shortener
from derive.printing.shortening.signs import with_fewer_signs
from derive.printing.sums import as_products

_WORKED = (nodes.At, nodes.Slope, nodes.Root, nodes.Argmax, sp.Limit)
_WORTH_A_NAME, _WORTH_A_CHAIN = 10, 80  # symbols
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
        self._samples = Samples(sheet)
        self._forms: dict[Quantity, Expr] = {}
        self._repeats: dict[Expr, Auxiliary] = {}

    def of(self, quantity: Quantity) -> Expr:
        """The right side of its equation. It may hold auxiliaries, each with a form of its own."""
        if quantity not in self._forms:
            self._forms[quantity] = as_products(self._choose(quantity))
        return self._forms[quantity]

    def auxiliaries(self, quantity: Quantity) -> list[Auxiliary]:
        """Those that its form needs, each before the ones that use it."""
        found: dict[Auxiliary, None] = {}

        def visit(name: Quantity) -> None:
            for other in sorted(self.of(name).atoms(Auxiliary), key=lambda var: var.serial):
                if other not in found:
                    visit(other)
                    found[other] = None

        visit(quantity)
        for name in (name for name in found if name not in self._named):
            self._named.append(name)
            indices = ",@" * any(not axis.hidden for axis in name.axes)
            tex = f"{self._stem}_{{{len(self._named)}{indices}}}"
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

    def _choose(self, quantity: Quantity) -> Expr:
        if quantity.layout is not None:
            return quantity.layout
        if isinstance(quantity, Auxiliary):
            return nodes.without_floors(quantity.definition)
        typed = (quantity.definition, *quantity.steps)[-1]
        if isinstance(typed, Expr) and not typed.has(*_WORKED):
            return typed
        result = nodes.without_floors(self.sheet.result(quantity))
        for labels, value in quantity.within.conditions if quantity.within else ():
            result = for_label(result, labels, value)
        is_deviation = result.is_Pow and isinstance(result.base, nodes.Mean)
        is_root = isinstance(result, nodes.Root)
        if isinstance(typed, Expr) and quantity.steps:
            return result
        if self.sheet.work(quantity).stuck or is_root or is_deviation:
            return result
        form = self._shortened(quantity, result)
        if self.is_spelled_out(quantity):
            form = form.replace(lambda call: isinstance(call, Special), Special.spelled_out)
        is_clumsy = form.has(nodes.Root, Auxiliary) or _nodes(form) > _CLUMSY
        if is_clumsy and not quantity.steps and not typed.has(*_WORKED[1:]):
            return typed  # the same formula at other values says more than its expansion
        return self._without_repeats(quantity, form)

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
        for _ in range(_MOST_REPEATS if _nodes(form) > _CLUMSY else 0):
            counts = Counter(map(_unsigned, _arithmetic_parts(form)))
            savings = {part: (count - 1) * (_nodes(part) - 4) for part, count in counts.items()}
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

    def _shortened(self, quantity: Quantity, result: Expr) -> Expr:
        """The result, with each auxiliary shortened too, and written out if it is then short."""
        shortener = Shortener(self.sheet, self._samples, quantity, self.notation)
        graph, members = self.sheet.graph, quantity.within
        known = frozenset({(members.axis, members.conditions)} if members else ())
        if result.has(Auxiliary) or shortener.length(result) > _WORTH_A_CHAIN:
            chain = chained(quantity, self.sheet.derivation.equations)
            if chain is not None:  # its links agree with the result only once all names are opened
                thorough = Shortener(
                    self.sheet, Samples(self.sheet, math.inf), quantity, self.notation
                )
                if thorough.is_equal(result, chain, known):
                    return chain
        names = [var for var in graph.reach(quantity) if isinstance(var, Auxiliary)]
        formulas = sp.Tuple(result, *(name.definition for name in names))
        uses = Counter(sp.preorder_traversal(formulas))
        short: dict[Expr, Expr] = {}
        for name in sorted(names, key=lambda var: var.serial):
            if name not in self._forms:
                formula = substituted(nodes.without_floors(name.definition), short, graph)
                self._forms[name] = as_products(shortener.shortest(formula, share=len(names)))
            if shortener.length(self._forms[name]) < _WORTH_A_NAME * (3 if uses[name] == 1 else 1):
                short[name] = self._forms[name]
        if isinstance(result, Auxiliary):
            return self._forms[result]
        return shortener.shortest(substituted(result, short, graph), known)


def _arithmetic_parts(expr: Expr) -> Iterator[Expr]:
    """Its parts that mean the same wherever they stand: none holds a bound variable."""
    if isinstance(expr, Expr):
        yield expr
    if not (bound_by(expr) or isinstance(expr, nodes.Read)):
        for arg in expr.args:
            yield from _arithmetic_parts(arg)


def _unsigned(expr: Expr) -> Expr:
    return -expr if expr.is_Add and expr.could_extract_minus_sign() else expr


def _nodes(expr: Expr) -> int:
    return 1 if isinstance(expr, nodes.Read) else 1 + sum(map(_nodes, expr.args))
