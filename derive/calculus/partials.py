"""One formula's differential, as a weight on each of its ports.

A port is what the formula is made from: an input, a name, a reduction or a root. The chain rule
joins these differentials up, so names stay folded.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping

import sympy as sp
from sympy import Expr, S

from derive.calculus.gating import times
from derive.calculus.indexing import moved, unused
from derive.calculus.integrals.crossings import drops, jumps_in
from derive.calculus.rewriting import substitute, unfold
from derive.core import nodes
from derive.core.conditions import kept, terms_of
from derive.core.errors import DerivationError
from derive.core.graph import Graph
from derive.core.indices import Axis
from derive.core.matrices import Determinant, DeterminantSign, Inverse, LogDeterminant, OfMatrix
from derive.core.memo import memoised
from derive.core.recurrences import Recurrence
from derive.core.rules import RuleTable
from derive.core.summation import Summation
from derive.core.symbols import Quantity
from derive.core.variable import Var
from derive.functions import RECORDS, sigmoid, slope_of
from derive.functions.elementary import Held, Share

Differential = dict[Expr, Expr]

UNDER_INTEGRAL = "differentiation under the integral sign"
TERM_BY_TERM = "differentiation of a series term by term"
AWAY_FROM_KINKS = "no argument sits exactly on a kink"

_STEPS = tuple(head for head, record in RECORDS.items() if record.smoothness == "jumps")
_JUMPS = (sp.Piecewise, *_STEPS)
_CORNERS = tuple(head for head, record in RECORDS.items() if record.smoothness == "kinked")
_KINKED = (*_CORNERS, *_JUMPS)

# A reduction is a port, so its rule gives the differential whose mean over the range is its own.
RULES: RuleTable[Differential] = RuleTable("the calculus")
RULES.refuse(sp.Basic, because="{} cannot be differentiated")
RULES.refuse(
    *(nodes.At, nodes.Slope, nodes.Argmax, nodes.Product, sp.Limit),
    because="{} cannot be differentiated until it is worked out",
)


class _Constant(nodes.Node):
    """A factor that stands still while the rest of a product is differentiated."""


def _released(differential: Differential) -> Differential:
    return {port: weight.replace(_Constant, lambda x: x) for port, weight in differential.items()}


class Partials:
    """Differentials, of what depends on `wrt` alone. `known` maps integrals to their names."""

    def __init__(
        self,
        graph: Graph,
        known: Mapping[Expr, Expr],
        wrt: Var,
        lemmas: set[str],
        stops: bool = False,
    ) -> None:
        self.stops = stops
        self.graph, self.known, self.wrt, self.lemmas = graph, known, wrt, lemmas

    @memoised
    def of(self, expr: Expr) -> Differential:
        return self._find(expr) if self.wrt in self.graph.reach(expr) else {}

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
                    parts.append(scaled(self.of(factor), slope_in(formula, k)))
            return summed(parts)
        differential = self.of(formula)
        if not formula.is_Function:
            return differential
        own: dict[Expr, Expr] = {formula: quantity}
        if isinstance(formula, sigmoid) and getattr(quantity, "alias", None):  # a gate of a step
            own[sigmoid(-formula.args[0])] = 1 - quantity
        return {port: weight.xreplace(own) for port, weight in differential.items()}

    def under(self, reduction: nodes.Reduction) -> Differential:
        """The differential whose mean over the range is the reduction's."""
        return _released(RULES(self, reduction))

    def _find(self, expr: Expr) -> Differential:
        if isinstance(expr, _KINKED) and self._may_switch(expr):
            self.lemmas.add(AWAY_FROM_KINKS)
        return {expr: S.One} if isinstance(expr, nodes.Reduction) else RULES(self, expr)

    def _may_switch(self, kinked: Expr) -> bool:
        """Whether a small step in `wrt` can change the branch. None unmasks an entry."""
        deciding = [x.cond for x in kinked.args] if kinked.is_Piecewise else kinked.args
        still = sp.Tuple(*deciding).atoms(nodes.Unmasked, *[nodes.Stopped] * self.stops)
        moving = (part.xreplace(dict.fromkeys(still, sp.Dummy())) for part in deciding)
        return any(self.wrt in self.graph.reach(part) for part in moving)

    @RULES.rule(Var, nodes.Root)
    def _port(self, expr: Expr) -> Differential:
        return {expr: S.One}

    @RULES.rule(nodes.Indicator, Held, _Constant, DeterminantSign)
    def _flat(self, expr: Expr) -> Differential:
        return {}

    @RULES.rule(nodes.Stopped)
    def _stopped_gradient(self, node: nodes.Stopped) -> Differential:
        return {} if self.stops else self.of(node.args[0])

    @RULES.rule(nodes.Read)
    def _entry(self, read: nodes.Read) -> Differential:
        if isinstance(read.args[0], Var):
            return {read: S.One}
        if isinstance(read.args[0], Recurrence):
            return {nodes.Read.of(name, read.moves): S.One for name in self.of(read.args[0])}
        if isinstance(read.args[0], Inverse):
            return self.of(moved(self._like_the_inverse(read.args[0]), read.moves, self.graph))
        return self.of(moved(read.args[0], read.moves, self.graph))

    @RULES.rule(Recurrence)
    def _recurrence_by_name(self, node: Recurrence) -> Differential:
        return {self.graph.auxiliary(node, "recurrence"): S.One}

    @RULES.rule(Inverse)
    def _slope_of_an_inverse(self, node: Inverse) -> Differential:
        return self.of(self._like_the_inverse(node))

    @RULES.rule(Determinant)
    def _jacobis_formula(self, node: Determinant) -> Differential:
        return scaled(self._trace_against_the_inverse(node), node)

    @RULES.rule(LogDeterminant)
    def _trace_against_the_inverse(self, node: OfMatrix) -> Differential:
        row, column = node.bound_axes
        weight = self._inverse_at(node, column, row)
        trace = nodes.Mean(nodes.Mean(weight * node.body, column.whole.marker), row.whole.marker)
        return scaled(self.of(trace), row.whole.size**2)

    def _like_the_inverse(self, node: Inverse) -> Expr:
        """-X A X, which has the differential of the inverse of A if X stands still at it."""
        (row, column), taken = node.bound_axes, self.graph.axes(node)
        first = unused(row, taken)
        second = unused(row, taken | {first})
        body = moved(node.body, {row: first.position, column: second.position}, self.graph)
        inner = nodes.Mean(body * self._inverse_at(node, second, column), second.whole.marker)
        outer = nodes.Mean(self._inverse_at(node, row, first) * inner, first.whole.marker)
        return -(row.whole.size**2) * outer

    def _inverse_at(self, node: OfMatrix, *indices: Axis) -> Expr:
        moves = {own: axis.position for own, axis in zip(node.bound_axes, indices, strict=True)}
        return _Constant(nodes.Read.of(Inverse(*node.args), moves))

    @RULES.rule(sp.Add)
    def _sum_rule(self, expr: Expr) -> Differential:
        return summed(map(self.of, expr.args))

    @RULES.rule(sp.Mul, sp.Pow, sp.Function)
    def _chain_rule(self, expr: Expr) -> Differential:
        if isinstance(expr, _STEPS) and slope_of(expr, 0) == 0:
            return {}
        parts = enumerate(map(self.of, expr.args))
        return summed(scaled(part, slope_in(expr, k)) for k, part in parts if part)

    @RULES.rule(nodes.Mean)
    def _mean_of_slopes(self, mean: nodes.Mean) -> Differential:
        return self.of(mean.body)

    @RULES.rule(nodes.Total)
    def _sum_of_slopes(self, total: nodes.Total) -> Differential:
        return scaled(self.of(total.body), total.size)

    @RULES.rule(nodes.LogSum)
    def _softmax_weights(self, total: nodes.LogSum) -> Differential:
        return scaled(self.of(total.body), total.size * Share(total.body, total))

    @RULES.rule(nodes.Largest)
    def _slope_of_the_largest(self, largest: nodes.Largest) -> Differential:
        self.lemmas.add(AWAY_FROM_KINKS)
        term, condition = terms_of(largest)
        top = sp.Piecewise((1, sp.Ge(term, largest, evaluate=False)), (0, True))
        count = nodes.Mean(kept(top, condition), largest.args[1])
        return scaled(self.of(largest.body), top / count)

    @RULES.rule(nodes.Cases)
    def _class_by_class(self, cases: nodes.Cases) -> Differential:
        labels, *branches = cases.args
        return {port: nodes.Cases(labels, *each) for port, each in self._by_port(branches)}

    @RULES.rule(sp.Piecewise)
    def _case_by_case(self, expr: sp.Piecewise) -> Differential:
        values, tests = zip(*expr.args, strict=True)
        rows = self._by_port(values)
        return {port: sp.Piecewise(*zip(each, tests, strict=True)) for port, each in rows}

    def _by_port(self, branches: Iterable[Expr]) -> Iterator[tuple[Expr, list[Expr]]]:
        """Each port, with its weight in each branch."""
        parts = [self.of(branch) for branch in branches]
        for port in dict.fromkeys(port for part in parts for port in part):
            yield port, [part.get(port, S.Zero) for part in parts]

    @RULES.rule(sp.Max, sp.Min)
    def _slope_of_the_winner(self, expr: Expr) -> Differential:
        """A tie goes to a constant, or else to the first."""
        beats, matches = (sp.Gt, sp.Ge) if isinstance(expr, sp.Max) else (sp.Lt, sp.Le)
        args = sorted(sp.ordered(expr.args), key=lambda arg: bool(self.of(arg)))
        parts = []
        for k, arg in enumerate(args):
            if differential := self.of(arg):
                tests = [_compared(beats, arg, other) for other in args[:k]]
                tests += [_compared(matches, arg, other) for other in args[k + 1 :]]
                parts.append(scaled(differential, sp.Piecewise((1, sp.And(*tests)), (0, True))))
        return summed(parts)

    @RULES.rule(sp.Integral)
    def _leibniz_rule(self, integral: sp.Integral) -> Differential:
        def integral_of(body: Expr) -> Expr:
            node = sp.Integral(body, *integral.limits)
            return self.known.get(node, node)

        ((var, low, high),) = integral.limits
        return self.of_integral(integral.function, var, low, high, integral_of)

    def of_integral(
        self, body: Expr, var: Var, low: Expr, high: Expr, integral_of: Callable[[Expr], Expr]
    ) -> Differential:
        """What its ends and its jumps sweep over as they move, and the integrals of its slopes."""
        body = unfold(body, self.graph, {var})
        parts = []
        for end, sign in ((high, 1), (low, -1)):
            if moving := self.of(end):
                if (value := substitute(body, self.graph, {var: end})).has(sp.zoo, sp.nan):
                    raise DerivationError(
                        f"the integrand has no value at the end {end}, which moves; "
                        "Substitute a variable whose ends stand still"
                    )
                parts.append(scaled(moving, sign * value))
        if var == self.wrt:
            return summed(parts)
        jumps = [] if var.is_whole else jumps_in(body, var)
        if any(self.wrt in self.graph.reach(jump) for jump in jumps):
            parts += (
                scaled(self.of(at), fall) for at, fall in drops(body, jumps, var, (low, high))
            )
        for port, weight in self._holding(var).of(body).items():
            self.lemmas.add(UNDER_INTEGRAL)
            if var in self.graph.reach(port):
                raise DerivationError("an integral of a mean or a root cannot be differentiated")
            constant, varying = weight.as_independent(var, as_Add=False)
            parts.append({port: constant * integral_of(varying)})
        return summed(parts)

    @RULES.rule(Summation)
    def _term_by_term(self, total: Summation) -> Differential:
        body, var, *ends = total.args
        if any(map(self.of, ends)):
            raise DerivationError("a sum cannot be differentiated in its number of terms")
        inside = {} if var == self.wrt else self._holding(var).of(unfold(body, self.graph, {var}))
        if any(var in self.graph.reach(port) for port in inside):
            raise DerivationError("a Sum of means or roots cannot be differentiated")
        self.lemmas |= {TERM_BY_TERM} if inside and ends[1] == sp.oo else set()
        parts = {port: x.as_independent(var, as_Add=False) for port, x in inside.items()}
        return {port: fixed * Summation(rest, var, *ends) for port, (fixed, rest) in parts.items()}

    def _holding(self, var: Var) -> "Partials":
        """These differentials, for the inside of a node that binds `var`."""
        graph = Graph(lambda quantity: S.Zero if quantity == var else self.graph.formula(quantity))
        return Partials(graph, self.known, self.wrt, self.lemmas, self.stops)


def slope_in(expr: Expr, k: int) -> Expr:
    """The derivative of a product, power or function in its k-th argument."""
    if expr.is_Mul:
        return sp.Mul(*expr.args[:k], *expr.args[k + 1 :])
    if expr.is_Pow:
        base, exponent = expr.args
        return expr * sp.log(base) if k else exponent * base ** (exponent - 1)
    if isinstance(expr, sp.Function) and (slope := slope_of(expr, k)) is not None:
        return slope
    raise DerivationError(f"{type(expr).__name__} cannot be differentiated")


def _compared(relation: type, left: Expr, right: Expr) -> Expr:
    """SymPy's Piecewise can swap the sides of a test between two sums without end."""
    sides = (left - right, 0) if left.is_Add and right.is_Add else (left, right)
    return relation(*sides, evaluate=False)


def scaled(differential: Differential, factor: Expr) -> Differential:
    return {port: times(factor, weight) for port, weight in differential.items()}


def summed(parts: Iterable[Differential]) -> Differential:
    total: Differential = {}
    for part in parts:
        for port, weight in part.items():
            total[port] = total.get(port, S.Zero) + weight
    return {port: weight for port, weight in total.items() if weight != 0}
