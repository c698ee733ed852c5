"""One formula's differential, as a weight on each of its ports.

A port is what the formula is made from: an input, a name, a reduction or a root. The chain rule
joins these differentials up, so names stay folded.
"""

from collections.abc import Iterable, Mapping

import sympy as sp
from sympy import Expr, S

from derive.calculus.indexing import moved
from derive.calculus.rewriting import substitute, unfold
from derive.core import nodes
from derive.core.errors import DerivationError
from derive.core.graph import Graph
from derive.core.symbols import Quantity
from derive.core.variable import Var
from derive.functions import RECORDS, slope_of
from derive.functions.elementary import Held, Share

Differential = dict[Expr, Expr]

UNDER_INTEGRAL = "differentiation under the integral sign"
AWAY_FROM_KINKS = "no argument sits exactly on a kink"

_STEPS = tuple(head for head, record in RECORDS.items() if record.smoothness == "jumps")
_FLAT = (nodes.Iverson, nodes.Delta, nodes.Unfloored, Held)
_JUMPS = (sp.Piecewise, *_STEPS)
_CORNERS = tuple(head for head, record in RECORDS.items() if record.smoothness == "kinked")
_KINKED = (*_CORNERS, nodes.Largest, *_JUMPS)


class Partials:
    """Differentials, of what depends on `wrt` alone. `known` maps integrals to their names."""

    def __init__(
        self, graph: Graph, known: Mapping[Expr, Expr], wrt: Var, lemmas: set[str]
    ) -> None:
        self.graph, self.known, self.wrt, self.lemmas = graph, known, wrt, lemmas
        self._found: dict[Expr, Differential] = {}

    def of(self, expr: Expr) -> Differential:
        if expr not in self._found:
            self._found[expr] = self._find(expr) if self.wrt in self.graph.reach(expr) else {}
        return self._found[expr]

    def of_named(self, quantity: Quantity) -> Differential:
        """The differential of a name's formula, written with that name where it can be."""
        formula = self.graph.formula(quantity)
        if formula.is_Pow and formula.exp == S.Half:
            return scaled(self.of(formula.base), 1 / (2 * quantity))
        if formula.is_Mul:
            parts = []
            for k, factor in enumerate(formula.args):
                if factor.is_Pow and factor.exp.is_Rational and factor.exp < 0:
                    parts.append(scaled(self.of(factor.base), factor.exp * quantity / factor.base))
                else:
                    parts.append(scaled(self.of(factor), _partial(formula, k)))
            return summed(parts)
        differential = self.of(formula)
        if not formula.is_Function:
            return differential
        return {port: weight.xreplace({formula: quantity}) for port, weight in differential.items()}

    def under(self, reduction: nodes.Reduction) -> Differential:
        """The differential whose mean over the range is the reduction's."""
        differential = self.of(reduction.body)
        if isinstance(reduction, nodes.Mean):
            return differential
        if isinstance(reduction, nodes.LogSum):
            return scaled(differential, reduction.size * Share(reduction.body, reduction))
        if not isinstance(reduction, nodes.Largest):
            raise DerivationError(f"{type(reduction).__name__} cannot be differentiated")
        top = sp.Piecewise((1, sp.Ge(reduction.body, reduction, evaluate=False)), (0, True))
        return scaled(differential, top / nodes.Mean(top, reduction.args[1]))

    def _find(self, expr: Expr) -> Differential:
        if isinstance(expr, _KINKED):
            self.lemmas.add(AWAY_FROM_KINKS)
        if isinstance(expr, _FLAT):
            return {}
        if isinstance(expr, nodes.Read) and not isinstance(expr.args[0], Var):
            return self.of(moved(expr.args[0], expr.moves, self.graph))
        if isinstance(expr, Var | nodes.Read | nodes.Reduction | nodes.Root):
            return {expr: S.One}
        if isinstance(expr, sp.Integral):
            return self._of_integral(expr)
        if isinstance(expr, nodes.Cases | sp.Piecewise):
            return self._of_branches(expr)
        if isinstance(expr, sp.Max | sp.Min):
            return self._of_extreme(expr)
        if isinstance(expr, _STEPS) and slope_of(expr, 0) == 0:
            return {}
        parts = [self.of(arg) for arg in expr.args]
        if expr.is_Add:
            return summed(parts)
        return summed(scaled(part, _partial(expr, k)) for k, part in enumerate(parts) if part)

    def _of_branches(self, expr: Expr) -> Differential:
        is_cases = isinstance(expr, nodes.Cases)
        values = expr.args[1:] if is_cases else [pair.expr for pair in expr.args]
        parts = [self.of(value) for value in values]
        differential = {}
        for port in dict.fromkeys(port for part in parts for port in part):
            weights = [part.get(port, S.Zero) for part in parts]
            differential[port] = (
                nodes.Cases(expr.args[0], *weights)
                if is_cases
                else sp.Piecewise(*zip(weights, (pair.cond for pair in expr.args), strict=True))
            )
        return differential

    def _of_extreme(self, expr: Expr) -> Differential:
        """The slope of the argument that wins. A tie goes to a constant, or else to the first."""
        beats, matches = (sp.Gt, sp.Ge) if isinstance(expr, sp.Max) else (sp.Lt, sp.Le)
        args = sorted(sp.ordered(expr.args), key=lambda arg: bool(self.of(arg)))
        parts = []
        for k, arg in enumerate(args):
            if differential := self.of(arg):
                tests = [beats(arg, other, evaluate=False) for other in args[:k]]
                tests += [matches(arg, other, evaluate=False) for other in args[k + 1 :]]
                parts.append(scaled(differential, sp.Piecewise((1, sp.And(*tests)), (0, True))))
        return summed(parts)

    def _of_integral(self, integral: sp.Integral) -> Differential:
        """Leibniz's rule."""
        ((var, low, high),) = integral.limits
        body = unfold(integral.function, self.graph, {var})
        parts = []
        for end, sign in ((high, 1), (low, -1)):
            if moving := self.of(end):
                parts.append(scaled(moving, sign * substitute(body, self.graph, {var: end})))
        inside = {} if var == self.wrt else self._holding(var).of(body)
        if any(self.wrt in self.graph.reach(jump) for jump in body.atoms(*_JUMPS)):
            raise DerivationError("an integral of a function with a jump cannot be differentiated")
        for port, weight in inside.items():
            self.lemmas.add(UNDER_INTEGRAL)
            if var in self.graph.reach(port):
                raise DerivationError("an integral of a mean or a root cannot be differentiated")
            constant, varying = weight.as_independent(var, as_Add=False)
            node = sp.Integral(varying, (var, low, high))
            parts.append({port: constant * self.known.get(node, node)})
        return summed(parts)

    def _holding(self, var: Var) -> "Partials":
        """These differentials, for the inside of a node that binds `var`."""
        graph = Graph(lambda quantity: S.Zero if quantity == var else self.graph.formula(quantity))
        return Partials(graph, self.known, self.wrt, self.lemmas)


def _partial(expr: Expr, k: int) -> Expr:
    """The derivative of a product, power or function in its k-th argument."""
    if expr.is_Mul:
        return sp.Mul(*expr.args[:k], *expr.args[k + 1 :])
    if expr.is_Pow:
        base, exponent = expr.args
        return expr * sp.log(base) if k else exponent * base ** (exponent - 1)
    if isinstance(expr, sp.Function) and (slope := slope_of(expr, k)) is not None:
        return slope
    raise DerivationError(f"{type(expr).__name__} cannot be differentiated")


def times(outer: Expr, inner: Expr) -> Expr:
    """A product that is 0 wherever a factor's case is, even if another is infinite there."""
    for gated, other in ((inner, outer), (outer, inner)):
        factors = sp.Mul.make_args(gated)
        if (gate := next(filter(_is_gate, factors), None)) is not None:
            rest = other * sp.Mul(*(factor for factor in factors if factor is not gate))
            if rest.is_number:
                break
            rows = ((value if value == 0 else value * rest, test) for value, test in gate.args)
            return sp.Piecewise(*rows, evaluate=False)
    if inner.is_Add and all(any(map(_is_gate, sp.Mul.make_args(term))) for term in inner.args):
        return sp.Add(*(times(outer, term) for term in inner.args))
    return outer * inner


def _is_gate(expr: Expr) -> bool:
    return isinstance(expr, sp.Piecewise) and any(pair.expr == 0 for pair in expr.args)


def scaled(differential: Differential, factor: Expr) -> Differential:
    return {port: times(factor, weight) for port, weight in differential.items()}


def summed(parts: Iterable[Differential]) -> Differential:
    total: Differential = {}
    for part in parts:
        for port, weight in part.items():
            total[port] = total.get(port, S.Zero) + weight
    return {port: weight for port, weight in total.items() if weight != 0}
