"""The formulas that code is made from: stabilised first, and only then differentiated.

Differentiating the stable form gives stable derivatives; log Phi becomes a hazard rate where the
printed derivative is 0/0 in the tail. The chain rule is the one that the derivation uses.
"""

import sympy as sp
from sympy import Expr, S

from derive.calculus.chain import Chain
from derive.calculus.rewriting import mean_of, rebuild
from derive.calculus.work import Work
from derive.calculus.worksheet import Worksheet
from derive.codegen.passes.primitives import Hazard, LogPhi, LogSigmoid
from derive.codegen.passes.stabilise import stabilise
from derive.core import nodes
from derive.core.errors import DerivationError
from derive.core.graph import NONE, Graph, Symbols, bound_by
from derive.core.symbols import Column, Quantity
from derive.functions import Phi, phi, sigmoid

_NAMED_ARGUMENT = (Phi, phi, sigmoid, LogPhi, LogSigmoid, Hazard)


class Formulas:
    """Most names are written out, so that rewrites see through them. The rest are temporaries."""

    def __init__(self, sheet: Worksheet) -> None:
        self.sheet = sheet
        self.graph = Graph(lambda temporary: temporary.definition)
        self.origin: dict[Quantity, Quantity] = {}  # of a temporary that has a condition to check
        self._forms: dict[Quantity, Expr] = {}
        self._temporaries: dict[Expr, Quantity] = {}

    def of(self, quantity: Quantity) -> Expr:
        if quantity not in self._forms:
            self._forms[quantity] = self._find(quantity)
        return self._forms[quantity]

    def temporary(self, expr: Expr) -> Expr:
        """One symbol for each formula, shared by its negative."""
        if expr.is_Atom:
            return expr
        if -expr in self._temporaries:
            return -self._temporaries[-expr]
        if expr not in self._temporaries:
            self._temporaries[expr] = self._new(expr, positive=expr.is_positive or None)
        return self._temporaries[expr]

    def _new(self, expr: Expr, positive: bool | None) -> Quantity:
        temporary = Quantity(f"t{len(self._temporaries) + len(self.origin):04}", positive=positive)
        temporary.definition, temporary.axes = expr, self.graph.axes(expr)
        return temporary

    def _find(self, quantity: Quantity) -> Expr:
        definition = quantity.definition
        if _is_plain_derivative(definition) and not quantity.steps:
            form = self._derivative(definition)
        else:
            form = self.translate(self.sheet.result(quantity))
        if quantity.conditional:
            form = form.definition if form in self._temporaries.values() else form
            guarded = self._new(form, positive=quantity.is_positive)
            guarded.floor = quantity.floor
            self.origin[guarded] = quantity
            return guarded
        scalar = not self.graph.axes(form) and not isinstance(definition, nodes.Slope)
        return self.temporary(form) if scalar and _is_quotient_or_root(form) else form

    def _derivative(self, slope: nodes.Slope) -> Expr:
        of = slope.args[0]
        if _is_plain_derivative(of):
            return self.differentiate(self._derivative(of), *slope.args[1:])
        return self.differentiate(self.translate(self.sheet.resolve(of, Work())), *slope.args[1:])

    def differentiate(self, form: Expr, wrt: Expr, along: Expr | None = None) -> Expr:
        derivative = Chain(self.graph, self._closed_forms(form), wrt, along).derivative(form)
        return self._named(stabilise(derivative))

    def _closed_forms(self, form: Expr) -> dict[Expr, Expr]:
        """The integrals that the derivation has evaluated, if `form` leads to any."""
        behind = [q.definition for q in self.graph.reach(form) if isinstance(q, Quantity)]
        if not sp.Tuple(form, *behind).has(sp.Integral):
            return {}
        return {
            self._written_out(integral): self.of(name)
            for integral, name in self.sheet.known.items()
            if isinstance(integral, sp.Integral) and not self.sheet.result(name).has(sp.Integral)
        }

    def translate(self, expr: Expr) -> Expr:
        return self._named(stabilise(self._written_out(expr)))

    def _written_out(self, expr: Expr, bound: Symbols = NONE) -> Expr:
        if isinstance(expr, Quantity):
            return expr if expr in bound else self.of(expr)
        if isinstance(expr, nodes.Argmax | nodes.Slope | nodes.At | sp.Limit):
            raise DerivationError(f"there is no code for {expr}, which was not worked out")
        if isinstance(expr, sp.Integral):
            ((var, *ends),) = expr.limits
            stand_in = self._bound(var)
            body = self._written_out(expr.function, bound | {var}).xreplace({var: stand_in})
            return sp.Integral(body, (stand_in, *(self.temporary(self.translate(e)) for e in ends)))
        expr = rebuild(expr, lambda arg: self._written_out(arg, bound | bound_by(expr)))
        if isinstance(expr, nodes.Mean) and not expr.body.is_Add:
            return mean_of(expr.body, expr.args[1], self.graph)
        return expr

    def _bound(self, var: Expr) -> Expr:
        """A named quantity that an integral runs over stands for nothing else in there."""
        if not isinstance(var, Quantity):
            return var
        if var not in self._temporaries:
            self._temporaries[var] = self._new(S.Zero, positive=None)
        return self._temporaries[var]

    def _named(self, expr: Expr) -> Expr:
        """Give z in Phi(z) a name, so that derivatives mention z and not its parts."""
        if isinstance(expr, sp.Integral):
            return expr
        expr = rebuild(expr, self._named)
        if isinstance(expr, nodes.Root):
            return self.temporary(expr)
        if self._is_per_sample(expr):
            return expr
        if expr.is_Pow and expr.base.args and expr.exp.is_Rational and expr.exp.q == 2:
            return self.temporary(sp.sqrt(expr.base)) ** expr.exp.p
        if isinstance(expr, _NAMED_ARGUMENT):
            sign = -1 if expr.args[0].as_coeff_Mul()[0] < 0 else 1
            if _is_quotient_or_root(sign * expr.args[0]):
                return expr.func(sign * self.temporary(sign * expr.args[0]))
        return expr

    def _is_per_sample(self, expr: Expr) -> bool:
        grids = {b.axis for b in self.sheet.derivation.ranges if b.points is not None}
        return bool(self.graph.axes(expr) - grids)


def _is_plain_derivative(expr: Expr) -> bool:
    return isinstance(expr, nodes.Slope) and not isinstance(expr.args[1], Quantity)


def _is_quotient_or_root(expr: Expr) -> bool:
    if expr.is_Pow:
        return bool(expr.exp == S.Half)
    factors = sp.Mul.make_args(expr)
    return not any(f.is_Function for f in factors) and any(
        f.is_Pow and f.exp.is_negative and not f.is_number for f in factors
    )


def is_column_mean(expr: Expr) -> bool:
    return isinstance(expr, nodes.Mean) and type(expr.body) is Column
