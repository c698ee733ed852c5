"""The formulas that code is made from: stabilised first, and only then differentiated.

Differentiating the stable form gives stable derivatives; log Phi becomes a hazard rate where the
printed derivative is 0/0 in the tail. The chain rule is the one that the derivation uses.
"""

from collections.abc import Collection
from functools import cached_property

import sympy as sp
from sympy import Expr, S

from derive.calculus.chain import Chain
from derive.calculus.indexing import moved, with_first_index
from derive.calculus.rewriting import mean_of, rebuild
from derive.calculus.work import Work
from derive.calculus.worksheet import Worksheet
from derive.codegen.passes.limits import NormSlopes, without_empty_shares
from derive.codegen.passes.matrices import MatrixNames
from derive.codegen.passes.primitives import Hazard, LogPhi, LogSigmoid
from derive.codegen.passes.quadrature.nodes import OverVariable
from derive.codegen.passes.quadrature.weights import Weights, is_symmetric_curve
from derive.codegen.passes.stabilise import stabilise
from derive.codegen.passes.stable.chains import LogChain, scaled_recurrences
from derive.codegen.passes.stable.logarithms import is_exponential
from derive.codegen.passes.tidy import with_joined_residuals
from derive.core import nodes
from derive.core.chance import Expectation
from derive.core.errors import DerivationError
from derive.core.expressions import node_count
from derive.core.graph import NONE, Graph, Symbols, bound_by
from derive.core.indices import Axis
from derive.core.matrices import OfMatrix
from derive.core.nodes import symbol_of
from derive.core.recurrences import Recurrence
from derive.core.summation import Summation
from derive.core.symbols import Array, Auxiliary, Column, Quantity
from derive.functions import Phi, phi, sigmoid

_NAMED_ARGUMENT = (Phi, phi, sigmoid, LogPhi, LogSigmoid, Hazard)
_POLYNOMIAL = (sp.Add, sp.Mul, sp.Pow, sp.Tuple, nodes.Mean, nodes.Read)
# A name whose formula has more nodes than this is not written out, so that sizes follow the names.
_LONG_ARRAY, _LONG_SCALAR = 48, 200


class Formulas:
    """Most names are written out, so that rewrites see through them. The rest are temporaries."""

    def __init__(self, sheet: Worksheet) -> None:
        self.sheet = sheet
        self.graph = Graph()
        self.origin: dict[Quantity, Quantity] = {}  # of a temporary that has a condition to check
        self.hints: dict[Expr, str] = {}  # names for some temporaries
        self.tables: set[Expr] = set()  # scores of pairs, which a softmax must visit one by one
        self._forms: dict[Quantity, Expr] = {}
        self._temporaries: dict[Expr, Quantity] = {}
        self._zero_weights: set[Expr] = set()  # factors of scaled recurrences that may be 0
        self.matrices = MatrixNames(sheet.graph, self.graph)
        self.weights = Weights(self.graph, self.temporary)

    def of(self, quantity: Quantity) -> Expr:
        if quantity not in self._forms:
            self._forms[quantity] = self._find(quantity)
        return self._forms[quantity]

    def temporary(self, expr: Expr, hint: str = "") -> Expr:
        """One symbol for each formula, shared by its negative."""
        if symbol_of(expr).is_Atom:
            return expr
        families = sp.sift(sorted(self.graph.axes(expr)), lambda axis: axis.base)
        lone = {base: own[0] for base, own in families.items() if own != [base] and not own[1:]}
        if lone:  # it is made once, on the base, and read at the twin
            standard = moved(expr, {twin: base.position for base, twin in lone.items()}, self.graph)
            back = {base: twin.position for base, twin in lone.items()}
            return moved(self.temporary(standard, hint), back, self.graph)
        if -expr in self._temporaries:
            return -self._temporaries[-expr]
        if expr not in self._temporaries:
            self._temporaries[expr] = self._new(expr, positive=expr.is_positive or None)
        if hint:
            self.hints.setdefault(self._temporaries[expr], hint)
        return self._temporaries[expr]

    def _new(self, expr: Expr, positive: bool | None) -> Quantity:
        temporary = Quantity(f"t{len(self._temporaries) + len(self.origin):04}", positive=positive)
        temporary.definition, temporary.axes = expr, self.graph.axes(expr)
        return temporary

    def _find(self, quantity: Quantity) -> Expr:
        definition = quantity.definition
        if (
            _is_plain_derivative(definition)
            and not quantity.steps
            and self._keeps_slopes(definition)
        ):
            form = self._derivative(definition)
        else:
            form = self.translate(self.sheet.result(quantity))
        if quantity.conditional:
            form = form.definition if form in self._temporaries.values() else form
            guarded = self._new(form, positive=quantity.is_positive)
            guarded.floor, guarded.structure = quantity.floor, quantity.structure
            guarded.order = quantity.order if quantity.structure else ()
            self.origin[guarded] = quantity
            return guarded
        if isinstance(quantity, Auxiliary) and not isinstance(definition, Recurrence):
            return self.temporary(form, quantity.hint)
        return self._folded(form) if not isinstance(definition, nodes.Slope) else form

    def _keeps_slopes(self, slope: nodes.Slope) -> bool:
        """A logarithm has none at a weight of 0. Then the worked-out adjoint is scaled instead."""
        if not self._scaled:
            return True
        self.translate(self.sheet.resolve(slope.args[0], Work()))
        return slope.symbol not in self.graph.reach(sp.Tuple(*self._zero_weights))

    @cached_property
    def _scaled(self) -> Collection[Expr]:
        return scaled_recurrences(self.sheet)

    def _recurrence(self, node: Recurrence, bound: Symbols) -> Expr:
        def name(expr: Expr, hint: str) -> Expr:
            return self.temporary(self._named(stabilise(expr)), hint)

        plain, form = rebuild(node, lambda arg: self._written_out(arg, bound)), None
        source = getattr(node.before, "source", None)
        if (node if source is None else self.sheet.result(source)) in self._scaled:
            form = LogChain(plain, self.graph, name, self._zero_weights).form()
        return name(self._in_layers(stabilise(plain)), "") if form is None else form

    def _in_layers(self, expr: Expr) -> Expr:
        """With a name for what each gate of a step is given, since every slope reads that again."""
        expr = rebuild(expr, self._in_layers)
        if isinstance(expr, sigmoid | sp.tanh) and expr.args[0].has(nodes.Reduction):
            return expr.func(self.temporary(expr.args[0]))
        return expr

    def _folded(self, form: Expr) -> Expr:
        """A temporary in place of a name's formula, where no rewrite would gain by seeing it."""
        axes = self.graph.axes(form)
        is_layer = _is_product_of_arrays(form) or _is_residual(form) or _is_normalised(form, axes)
        if is_layer or (not axes and _is_quotient_or_root(form)):
            return self.temporary(form)
        return self._shortened(form, _LONG_ARRAY if axes else _LONG_SCALAR)

    def _shortened(self, form: Expr, limit: int) -> Expr:
        """Its long parts get names before it does, so that a rewrite still sees its outline."""
        if node_count(form) <= limit:
            return form
        if not form.has(sp.exp, sp.log, sigmoid, Phi) or node_count(form) > 4 * limit:
            return self.temporary(form)
        # With z named in Phi(z) alone, the terms in phi(z) of a slope would no longer cancel.
        paired = {Phi(sign * density.args[0]) for density in form.atoms(phi) for sign in (1, -1)}
        outline = self._outline(form, paired)
        return outline if node_count(outline) <= 2 * limit else self.temporary(form)

    def _outline(self, expr: Expr, kept: set[Expr]) -> Expr:
        if expr in kept or isinstance(expr, sp.Integral | OverVariable | nodes.Root | sp.Piecewise):
            return expr
        if isinstance(expr, sp.exp | sigmoid | Phi) and not expr.args[0].has(nodes.Largest):
            return expr.func(self.temporary(expr.args[0])) if node_count(expr) > 12 else expr
        return rebuild(expr, lambda arg: self._outline(arg, kept))

    def _derivative(self, slope: nodes.Slope) -> Expr:
        of = slope.args[0]
        if _is_plain_derivative(of):
            return self.differentiate(self._derivative(of), *slope.args[1:])
        return self.differentiate(self.translate(self.sheet.resolve(of, Work())), *slope.args[1:])

    def differentiate(self, form: Expr, wrt: Expr, along: Expr | None = None) -> Expr:
        at_norms = NormSlopes(self.graph, form)

        def finished(slope: Expr) -> Expr:
            stable = stabilise(with_joined_residuals(self.matrices(slope)))
            return at_norms(self._named(without_empty_shares(stable)))

        def name(slope: Expr, hint: str) -> Expr:
            return self._intermediate(finished(slope), hint)

        chain = Chain(self.graph, self._closed_forms(form), wrt, along, name, stops=True)
        return finished(chain.derivative(form))

    def _intermediate(self, expr: Expr, hint: str) -> Expr:
        """The chain rule's hint is d_ and the name of a temporary."""
        made = (t for t in (*self._temporaries.values(), *self.origin) if f"d_{t.name}" == hint)
        temporary = next(made, None)
        name = next((quantity.name for quantity, x in self._forms.items() if x == temporary), "")
        return self.temporary(expr, f"d_{name}" if name else "")

    def _closed_forms(self, form: Expr) -> dict[Expr, Expr]:
        """The integrals that the derivation has evaluated, if `form` leads to any."""
        if not self.graph.behind(form).has(sp.Integral):
            return {}
        return {
            self._written_out(integral): self.of(name) for integral, name in self._slopes.items()
        }

    @cached_property
    def _slopes(self) -> dict[Expr, Quantity]:
        """The derivatives of integrals for which the derivation has found closed forms."""
        named = (x for x in self.sheet.derivation.equations if isinstance(x, Quantity))
        slopes = (x for x in named if x.steps and x.definition.has(nodes.Slope))
        closed = {x for x in slopes if not self.sheet.result(x).has(sp.Integral)}
        known = self.sheet.known.items()
        return {x: name for x, name in known if isinstance(x, sp.Integral) and name in closed}

    def translate(self, expr: Expr) -> Expr:
        return self._with_diagonals(self._named(stabilise(self._written_out(expr))))

    def _with_diagonals(self, expr: Expr) -> Expr:
        """A sample's own score is read from its row of scores, since the two are to cancel."""
        for total in sp.ordered(expr.atoms(nodes.LogSum)):
            for table in sp.ordered(total.body.atoms(Quantity)):
                batches = [axis for axis in sorted(table.axes) if axis.of_samples]
                if len(table.axes) != 2 or batches[1:] != [total.range.axis]:
                    continue
                if batches[1].base is batches[0] and _is_product_of_arrays(table.definition):
                    self.tables.add(table)
                    moves = {batches[1]: batches[0].position}
                    own = self._temporaries.get(moved(table.definition, moves, self.graph))
                    expr = expr.xreplace(
                        {own: nodes.Read.of(table, moves)} if own is not None else {}
                    )
        return expr

    def _written_out(self, expr: Expr, bound: Symbols = NONE) -> Expr:
        if isinstance(expr, Quantity):
            return expr if expr in bound else self.of(expr)
        if isinstance(expr, nodes.Argmax | nodes.Slope | nodes.At | sp.Limit):
            raise DerivationError(f"there is no code for {expr}, which was not worked out")
        if isinstance(expr, Summation) and (terms := expr.written_out()) is not None:
            return self._written_out(terms, bound)
        if isinstance(expr, sp.Integral | Summation | Expectation):
            return self._over_a_variable(expr, bound)
        if (
            isinstance(expr, sp.log)
            and (mean := self._probability(expr.args[0], bound)) is not None
        ):
            return self._over_a_variable(mean, bound, is_logged=True)
        if isinstance(expr, Recurrence):
            return self._recurrence(expr, bound)
        if isinstance(expr, OfMatrix):
            return self.matrices.of(
                expr, self._named(stabilise(self._written_out(expr.body, bound)))
            )
        if isinstance(expr, nodes.Read):
            return moved(self._written_out(expr.args[0], bound), expr.moves, self.graph)
        expr = rebuild(expr, lambda arg: self._written_out(arg, bound | bound_by(expr)))
        if isinstance(expr, nodes.Mean) and not expr.body.is_Add:
            return mean_of(expr.body, expr.args[1], self.graph)
        if isinstance(expr, nodes.Reduction):
            expr = with_first_index(expr, self.graph)
        if isinstance(expr, nodes.Largest) and not bound and not isinstance(expr.body, nodes.Read):
            # Its slope asks which entry equals it, so both must be the very same floats.
            return nodes.Largest(self._entries(expr.body), expr.args[1])
        return expr

    def _probability(self, expr: Expr, bound: Symbols) -> Expr | None:
        """The expectation of a curve such as Phi, if it is one or names one."""
        while isinstance(expr, Quantity) and not expr.conditional and expr not in bound:
            expr = self.sheet.result(expr)
        return expr if isinstance(expr, Expectation) and is_symmetric_curve(expr.body) else None

    def _over_a_variable(self, node: Expr, bound: Symbols, is_logged: bool = False) -> Expr:
        (var,), outside = nodes.binder_of(node)
        stand_in = self._bound(var)
        body = self._written_out(node.args[0], bound | {var}).xreplace({var: stand_in})
        parts = [self._written_out(part, bound) for part in outside]
        if isinstance(node, Expectation):
            rule = self.weights.log_of_probability if is_logged else self.weights.expectation
            return rule(body, stand_in, node.law.func(*parts))
        if isinstance(node, Summation):
            return self.weights.series(body, stand_in, *parts)
        ends = [self.temporary(self._named(stabilise(end))) for end in parts]
        if any(known.limits == node.limits for known in self._slopes):
            return sp.Integral(body, (stand_in, *ends))  # the chain rule will come upon those
        return self.weights.integral(body, stand_in, *parts)

    def _entries(self, body: Expr) -> Expr:
        form = self._named(stabilise(body))
        if form.is_Atom:
            return form
        if form not in self._temporaries:
            self._temporaries[form] = self._new(form, positive=None)
        return self._temporaries[form]

    def _bound(self, var: Expr) -> Expr:
        """A named quantity that an integral runs over stands for nothing else in there."""
        if not isinstance(var, Quantity):
            return var
        if var not in self._temporaries:
            self._temporaries[var] = self._new(S.Zero, positive=None)
        return self._temporaries[var]

    def _named(self, expr: Expr) -> Expr:
        """Give z in Phi(z) a name, so that derivatives mention z and not its parts."""
        if isinstance(expr, sp.Integral | OverVariable):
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


def _is_product_of_arrays(expr: Expr) -> bool:
    """Whether it is like X W + b: a polynomial in sums along axes that are not of samples."""
    sums = [mean for mean in expr.atoms(nodes.Mean) if not mean.range.axis.of_samples]
    if not sums or any(map(is_exponential, sums)):
        return False
    outline = expr.xreplace({mean: sp.Dummy() for mean in sums})
    parts = sp.preorder_traversal(outline)
    return all(isinstance(node, _POLYNOMIAL) for node in parts if node.args)


def _is_normalised(expr: Expr, axes: frozenset[Axis]) -> bool:
    """Whether it is like u / |u|: an array over a sum along one of its own axes."""
    along = {mean.range.axis.base for mean in expr.atoms(nodes.Mean)}
    is_plain = not expr.has(sp.Function, nodes.LogSum) and _is_quotient_or_root(expr)
    return is_plain and expr.is_Mul and any(not axis.of_samples for axis in along & axes)


def _is_residual(expr: Expr) -> bool:
    """Whether it is like h + f(h), which would double in size with each layer."""
    if not expr.is_Add or expr.has(sp.exp, sp.log, LogSigmoid, LogPhi, nodes.Cases):
        return False
    parts = [term.as_coeff_Mul()[1] for term in expr.args]
    plain = [part for part in parts if isinstance(part, Array | Quantity)]
    curved = (part for part in parts if part.has(sp.Function, sp.Max, sp.Min))
    return bool(plain) and any(part.has(*plain) for part in curved)


def is_column_mean(expr: Expr) -> bool:
    return isinstance(expr, nodes.Mean) and type(expr.body) is Column
