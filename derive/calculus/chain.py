"""The chain rule over a table of named quantities.

A formula's differential is a sum over its ports: the variable itself, named scalars, and nodes
such as means. Each port's own derivative is then found the same way, so names stay folded.
"""

from collections.abc import Callable, Mapping

import sympy as sp
from sympy import Expr, S

from derive.calculus.rewriting import by_cases, factored, mean_of, substitute, unfold
from derive.core import nodes
from derive.core.errors import DerivationError
from derive.core.graph import Graph
from derive.core.indices import FEATURES
from derive.core.symbols import Quantity
from derive.core.variable import Var

Differential = dict[Expr, Expr]

UNDER_INTEGRAL = "differentiation under the integral sign"
IMPLICIT_FUNCTION = "the implicit function theorem"
AWAY_FROM_KINKS = "no argument sits exactly on a kink"

_FLAT = (nodes.Iverson, nodes.Unfloored, sp.sign, sp.Heaviside, sp.floor, sp.ceiling)
_JUMPS = (sp.Piecewise, sp.sign, sp.Heaviside, sp.floor, sp.ceiling)
_KINKED = (sp.Abs, sp.Max, sp.Min, *_JUMPS)


class Chain:
    """Derivatives in `wrt`. `known` maps means and integrals to the names that they have."""

    def __init__(
        self, graph: Graph, known: Mapping[Expr, Expr], wrt: Var, along: Expr | None = None
    ) -> None:
        self.graph, self.known, self.wrt, self.along = graph, known, wrt, along
        self.lemmas: set[str] = set()
        self._transposed = False
        self._totals: dict[Expr, Expr] = {}

    def derivative(self, expr: Expr, finish: Callable[[Expr], Expr] = factored) -> Expr:
        self._transposed = FEATURES in self.graph.axes(expr)
        return by_cases(self._combine_all(expr), finish)

    def _combine(self, differential: Differential) -> Expr:
        return sp.Add(*(weight * self._total(port) for port, weight in differential.items()))

    def _total(self, port: Expr) -> Expr:
        if port not in self._totals:
            self._totals[port] = self._find_total(port, port)
        return self._totals[port]

    def _find_total(self, node: Expr, name: Expr) -> Expr:
        """The derivative of a port, in which `name` stands for its value."""
        if node == self.wrt:
            if self.along is not None:
                return self.along
            return nodes.Identity(node) if FEATURES in node.axes else S.One
        if isinstance(node, Quantity):
            formula = self.graph.formula(node)
            if isinstance(formula, nodes.Root):
                total = self._find_total(formula, node)
            else:
                total = self._combine(self._of_named(node))
            return total if node.floor is None else nodes.Unfloored(node) * total
        if isinstance(node, nodes.Dot):
            others = [node.args[1 - k] for k in (0, 1) if node.args[k] == self.wrt]
            if self.along is not None:
                return sp.Add(*(nodes.Dot(self.along, other) for other in others))
            return sp.Add(*(map(nodes.Transposed, others) if self._transposed else others))
        if isinstance(node, nodes.Root):
            return self._of_root(node, name)
        return self._of_mean(node)

    def _of_mean(self, mean: nodes.Mean) -> Expr:
        batch, size, terms, inside = mean.range, mean.args[1], [], []
        one_entry = self.along is None and batch.axis in self.wrt.axes
        for port, weight in self._differential(mean.body).items():
            if batch.axis not in self.graph.axes(port):
                terms.append(self._mean(weight, size) * self._total(port))
            elif not one_entry:
                inside.append(weight * self._total(port))
            elif port == self.wrt:
                terms.append(nodes.membership(batch) * weight / size)
            else:
                raise DerivationError("a per-sample root or mean cannot be differentiated here")
        return sp.Add(*terms, self._mean(sp.Add(*inside), size))

    def _mean(self, body: Expr, size: Expr) -> Expr:
        return mean_of(body, size, self.graph).xreplace(self.known)

    def _of_root(self, root: nodes.Root, name: Expr) -> Expr:
        self.lemmas.add(IMPLICIT_FUNCTION)
        residual, unknown = unfold(root.args[0], self.graph, {root.args[1]}), root.args[1]
        in_unknown = Chain(self.graph, self.known, unknown).derivative(residual)
        held = S.Zero if unknown == self.wrt else self._combine_all(residual)
        return substitute(-held / in_unknown, self.graph, {unknown: name}).xreplace(self.known)

    def _holding(self, var: Var) -> "Chain":
        """This chain rule for the inside of a node that binds `var`."""
        graph = Graph(lambda quantity: S.Zero if quantity == var else self.graph.formula(quantity))
        chain = Chain(graph, self.known, self.wrt, self.along)
        chain.lemmas, chain._transposed = self.lemmas, self._transposed
        return chain

    def _combine_all(self, expr: Expr) -> Expr:
        return self._combine(self._differential(expr))

    def _of_named(self, quantity: Quantity) -> Differential:
        """The differential of a named quantity, written with that name where it can be."""
        formula = self.graph.formula(quantity)
        if formula.is_Pow and formula.exp == S.Half:
            return _scaled(self._differential(formula.base), 1 / (2 * quantity))
        if formula.is_Mul:
            parts = []
            for k, factor in enumerate(formula.args):
                if factor.is_Pow and factor.exp.is_Rational and factor.exp < 0:
                    weight = factor.exp * quantity / factor.base
                    parts.append(_scaled(self._differential(factor.base), weight))
                else:
                    rest = sp.Mul(*formula.args[:k], *formula.args[k + 1 :])
                    parts.append(_scaled(self._differential(factor), rest))
            return _summed(parts)
        differential = self._differential(formula)
        if not formula.is_Function:
            return differential
        return {port: weight.xreplace({formula: quantity}) for port, weight in differential.items()}

    def _differential(self, expr: Expr) -> Differential:
        if self.wrt not in self.graph.reach(expr):
            return {}
        if isinstance(expr, _KINKED):
            self.lemmas.add(AWAY_FROM_KINKS)
        if isinstance(expr, _FLAT):
            return {}
        if isinstance(expr, Quantity) and expr != self.wrt and expr.axes:
            if expr.floor is not None:
                return _scaled(self._of_named(expr), nodes.Unfloored(expr))
            if not isinstance(self.graph.formula(expr), nodes.Root):
                return self._of_named(expr)
        if isinstance(expr, Var | nodes.Mean | nodes.Root | nodes.Dot):
            return {expr: S.One}
        if isinstance(expr, sp.Integral):
            return self._of_integral(expr)
        if isinstance(expr, nodes.Cases | sp.Piecewise):
            return self._of_branches(expr)
        if expr.is_Add:
            return _summed([self._differential(term) for term in expr.args])
        parts = [self._differential(arg) for arg in expr.args]
        return _summed([_scaled(part, _partial(expr, k)) for k, part in enumerate(parts) if part])

    def _of_branches(self, expr: Expr) -> Differential:
        is_cases = isinstance(expr, nodes.Cases)
        values = expr.args[1:] if is_cases else [pair.expr for pair in expr.args]
        parts = [self._differential(value) for value in values]
        differential = {}
        for port in _summed(parts, keep_zeros=True):
            weights = [part.get(port, S.Zero) for part in parts]
            differential[port] = (
                nodes.Cases(expr.args[0], *weights)
                if is_cases
                else sp.Piecewise(*zip(weights, (pair.cond for pair in expr.args), strict=True))
            )
        return differential

    def _of_integral(self, integral: sp.Integral) -> Differential:
        """Leibniz's rule."""
        ((var, low, high),) = integral.limits
        body = unfold(integral.function, self.graph, {var})
        parts = []
        for end, sign in ((high, 1), (low, -1)):
            if moving := self._differential(end):
                parts.append(_scaled(moving, sign * substitute(body, self.graph, {var: end})))
        inside = {} if var == self.wrt else self._holding(var)._differential(body)
        if any(self.wrt in self.graph.reach(jump) for jump in body.atoms(*_JUMPS)):
            raise DerivationError("an integral of a function with a jump cannot be differentiated")
        for port, weight in inside.items():
            self.lemmas.add(UNDER_INTEGRAL)
            if var in self.graph.reach(port):
                raise DerivationError("an integral of a mean or a root cannot be differentiated")
            constant, varying = weight.as_independent(var, as_Add=False)
            node = sp.Integral(varying, (var, low, high))
            parts.append({port: constant * self.known.get(node, node)})
        return _summed(parts)


def _partial(expr: Expr, k: int) -> Expr:
    """The derivative of a product, power or function in its k-th argument."""
    if expr.is_Mul:
        return sp.Mul(*expr.args[:k], *expr.args[k + 1 :])
    if expr.is_Pow:
        base, exponent = expr.args
        return expr * sp.log(base) if k else exponent * base ** (exponent - 1)
    if isinstance(expr, sp.Abs):
        return sp.sign(expr.args[0])
    if isinstance(expr, sp.Function | sp.Max | sp.Min):
        slope = expr.fdiff(k + 1)
        if not slope.has(sp.Derivative):
            return slope
    raise DerivationError(f"{type(expr).__name__} cannot be differentiated")


def _scaled(differential: Differential, factor: Expr) -> Differential:
    return {port: factor * weight for port, weight in differential.items()}


def _summed(parts: list[Differential], keep_zeros: bool = False) -> Differential:
    total: Differential = {}
    for part in parts:
        for port, weight in part.items():
            total[port] = total.get(port, S.Zero) + weight
    return {port: weight for port, weight in total.items() if keep_zeros or weight != 0}
