"""Works out each equation of a derivation, on demand and once."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import sympy as sp
from sympy import Expr, S

from derive.calculus import integration, maxima, solving
from derive.calculus.chain import Chain
from derive.calculus.continuity import require_continuous
from derive.calculus.domains import need_fixed_grids, require_domains
from derive.calculus.limits import limit
from derive.calculus.rewriting import rebuild, substitute, unfold
from derive.calculus.work import Obligation, StepRule, Stuck, Work, need_real
from derive.core import nodes
from derive.core.deadline import OutOfTime, deadline
from derive.core.entries import Claim, Equation
from derive.core.errors import DerivationError
from derive.core.graph import NONE, Graph, bound_by
from derive.core.indices import Size
from derive.core.nodes import symbol_of
from derive.core.policy import DEFAULT, Policy
from derive.core.record import Record
from derive.core.steps import Antiderivative, Differentiate, Reflect, Substitute, Using
from derive.core.symbols import Auxiliary, Quantity
from derive.core.variable import Var

STEP_SECONDS = 10
_LARGEST_SIZE = 1000


class Worksheet:
    def __init__(self, derivation: Record, policy: Policy = DEFAULT) -> None:
        self.derivation = derivation
        self._seconds = policy.seconds(STEP_SECONDS)
        self.graph = Graph(self.result)
        self._results: dict[Quantity, Expr] = {}
        self._work: dict[Equation, Work] = {}
        self._printing: dict[Equation, Work] = {}
        # The means, integrals and roots that earlier quantities name.
        self.known: dict[Expr, Quantity] = {}

    def result(self, quantity: Quantity) -> Expr:
        """The quantity in closed form, in terms of inputs and earlier names."""
        if isinstance(quantity, Auxiliary):
            return quantity.definition
        if quantity not in self._results:
            self.work(quantity)
        return self._results[quantity]

    def work(self, equation: Equation) -> Work:
        # In order, so that what is folded into a name does not depend on who asks first.
        for entry in self.derivation.equations:
            if equation in self._work:
                break
            if entry not in self._work:
                self._work[entry] = self.rework(entry)
                if isinstance(entry, Quantity):
                    self._record(entry, self._work[entry])
        return self._work[equation]

    def rework(self, equation: Equation) -> Work:
        parts = self.sides(equation) if isinstance(equation, Claim) else (equation.definition,)
        for other in sp.ordered(sp.Tuple(*parts).atoms(Quantity)):
            if self._work[other].stuck:
                return Work(stuck=f"it rests on {other.name}, which was not worked out")
        return self._attempt(self._prove if isinstance(equation, Claim) else self._derive, equation)

    def printing(self, equation: Equation) -> Work:
        """The working out of an equation's layout. It has no step if there is no layout."""
        if equation not in self._printing:
            is_due = isinstance(equation, Quantity) and equation.layout is not None
            is_due = is_due and not self.work(equation).stuck
            self._printing[equation] = self._attempt(self._lay_out, equation) if is_due else Work()
        return self._printing[equation]

    def _lay_out(self, quantity: Quantity, work: Work) -> None:
        work.record(StepRule.LAYOUT, quantity.layout, self.resolve(quantity.layout, work), since=0)

    def _attempt(self, method: Callable[[Any, Work], None], equation: Equation) -> Work:
        work, start = Work(), time.process_time()
        try:
            with deadline(self._seconds):
                method(equation, work)
        except Stuck as stuck:
            work.stuck = str(stuck)
        except OutOfTime:
            work.stuck = f"its steps took more than the limit of {self._seconds:g} s"
        except DerivationError as error:
            raise DerivationError(f"'{equation.name}': {error}", equation.where) from error
        except RecursionError as error:
            message = f"'{equation.name}' is nested too deeply to be worked out"
            raise DerivationError(message, equation.where) from error
        work.seconds = time.process_time() - start
        return work

    def _record(self, quantity: Quantity, work: Work) -> None:
        self._results[quantity] = quantity.definition if work.stuck else work.result
        for form in work.forms:
            plain = quantity.floor is None and not quantity.parameters
            if plain and isinstance(form, nodes.Mean | nodes.Root | sp.Integral):
                self.known.setdefault(form, quantity)

    def _derive(self, quantity: Quantity, work: Work) -> None:
        start = self.resolve(quantity.definition, work)
        work.record(StepRule.DEFINITION, quantity.definition, start, since=0)
        self._apply(quantity.steps, start, None, work)

    def _prove(self, claim: Claim, work: Work) -> None:
        left, right = (self.resolve(side, work) for side in self.sides(claim))
        work.record(StepRule.DEFINITION, self.sides(claim)[0], left, since=0)
        left = self._apply(claim.steps, left, right, work)
        for name in claim.for_all:
            self._free_up(name, sp.Tuple(*self.sides(claim), *work.forms), work)
            for used in work.uses:
                work.obligations += self._for_any(name, used)
        if sizes := self.sizes(claim):
            left, right = (_counted(unfold(e, self.graph, sizes), sizes) for e in (left, right))
        work.require("the claim holds", left, right, claim.relation)

    @staticmethod
    def sides(claim: Claim) -> tuple[Expr, Expr]:
        values = {var: value for var, value in claim.at.items() if not isinstance(var, Size)}
        return nodes.At.of(claim.left, values), nodes.At.of(claim.right, values)

    @staticmethod
    def sizes(claim: Claim) -> dict[Var, Expr]:
        """A size in at={...} moves nothing. It picks out the batches that the claim is about."""
        sizes = {var: value for var, value in claim.at.items() if isinstance(var, Size)}
        for size, value in sizes.items():
            if size.range.points is not None:
                raise DerivationError("the size of a grid cannot be given a value")
            if not (value.is_Integer and 0 < value <= _LARGEST_SIZE):
                raise DerivationError(
                    f"a size in at={{...}} is a whole number from 1 to {_LARGEST_SIZE}, not {value}"
                )
        return sizes

    def premises(self, claim: Claim) -> Work:
        """That no symbol is moved out of its domain, since SymPy simplified with it in mind."""
        work, whole = Work(), sp.Tuple(*self.sides(claim))
        try:
            for node in sp.ordered(whole.atoms(nodes.At, sp.Integral, sp.Limit)):
                require_domains(node, node.values if isinstance(node, nodes.At) else {}, work)
        except Stuck as stuck:
            work.stuck = str(stuck)
        return work

    def resolve(self, expr: Expr, work: Work) -> Expr:
        """Carry out the derivatives, substitutions, limits, roots and maxima in `expr`."""
        if isinstance(expr, nodes.At):
            values = {var: self.resolve(value, work) for var, value in expr.values.items()}
            require_domains(expr, values, work)
            inner = self.resolve(expr.args[0], work)
            for var in values:
                self._free_up(var, inner, work)
            return substitute(inner, self.graph, values)
        expr = rebuild(expr, lambda arg: self.resolve(arg, work))
        if isinstance(expr, nodes.Total):
            return expr.size * nodes.Mean(*expr.args)
        if isinstance(expr, sp.sign) and isinstance(mean := expr.args[0], nodes.Mean):
            # SymPy has dropped the size that made an inner product of this mean.
            return sp.sign(nodes.Total(*mean.args)) if mean.range.axis.hidden else expr
        if isinstance(expr, nodes.Product):
            work.require("the factors are positive", expr.body, S.Zero, ">")
            body = expr.body
            return sp.exp(expr.size * nodes.Mean(sp.log(body), expr.args[1]))
        if isinstance(expr, nodes.Slope):
            return self._slope(expr.args[0], expr.args[1], expr.along, work)
        if isinstance(expr, nodes.Root):
            return solving.solve(expr.args[0], expr.args[1], self.graph, work)
        if isinstance(expr, nodes.Argmax):
            return self._argmax(expr, work)
        if isinstance(expr, sp.Limit | sp.Integral):
            require_domains(expr, {}, work)
            (var,) = bound_by(expr)
            self._free_up(var, expr.args[0], work)
            body = unfold(expr.args[0], self.graph, {var})
            if isinstance(expr, sp.Limit):
                return self._limit(body, var, expr.args[2], expr.args[3], work)
            return sp.Integral(body, *expr.limits)
        return expr

    def _free_up(self, var: Expr, expr: Expr, work: Work) -> None:
        """Moving a named quantity needs the steps behind `expr` to hold for any value of it."""
        if not isinstance(var, Quantity):
            return
        written, stop = self.derivation.graph, frozenset({var})
        for other in sp.ordered(self.graph.reach(expr, stop) | written.reach(expr, stop)):
            if other in self._work and other != var:
                work.obligations += self._for_any(var, other)

    def _for_any(self, var: Quantity, equation: Equation) -> list[Obligation]:
        """What an earlier equation's proof must show again, with `var` as a variable."""
        earlier, written = self._work[equation], self.derivation.graph
        if isinstance(equation, Claim):
            free = frozenset(equation.for_all)
            reach = written.reach(sp.Tuple(*self.sides(equation)), free) - free
        else:
            free, reach = frozenset(), written.reach(equation)
            reach |= self.graph.reach(equation) if equation.steps else NONE
        if var not in reach:
            return []
        reason = f"the steps of {equation.name} hold for any {var}"
        free |= {var, *earlier.free}
        again = [replace(o, reason=reason, free=free | o.free) for o in earlier.obligations]
        return again + [duty for used in earlier.uses for duty in self._for_any(var, used)]

    def _slope(self, of: Expr, wrt: Expr, along: Expr | None, work: Work) -> Expr:
        need_fixed_grids(of, symbol_of(wrt), self.graph)
        self._free_up(symbol_of(wrt), of, work)
        chain = Chain(self.graph, self.known, wrt, along)
        derivative = chain.derivative(of)
        work.lemmas |= chain.lemmas
        return derivative

    def _limit(self, body: Expr, var: Var, point: Expr, direction: Expr, work: Work) -> Expr:
        need_fixed_grids(body, var, self.graph)
        first, *other = (limit(body, var, point, side) for side in str(direction))
        for value in other:
            work.require("the limits from both sides are equal", first, value)
        return first

    def _argmax(self, node: nodes.Argmax, work: Work) -> Expr:
        objective, parameters, which = node.args
        earlier: dict[Var, Quantity] = {}
        later: dict[Var, Quantity] = {}
        for q in self.derivation.equations:
            other = getattr(q, "definition", None)
            if not isinstance(q, Quantity) or not isinstance(other, nodes.Argmax):
                continue
            if other.args[1] != parameters:
                continue
            if not all(name in self._results for name in other.atoms(Quantity)):
                continue
            if self.resolve(other.args[0], Work()) == objective:
                (earlier if q in self._results else later)[parameters[other.args[2]]] = q
        return maxima.maximise(
            objective, tuple(parameters), parameters[which], earlier, later, self.graph, work
        )

    def _apply(self, steps: Sequence[Any], expr: Expr, goal: Expr | None, work: Work) -> Expr:
        for step in steps:
            since = len(work.steps)
            before = expr if isinstance(step, Expr) else self._show_integrals(expr)
            rule, after, *used = self._step(step, before, goal, work)
            expr = work.record(rule, before, after, *used, since=since)
        return expr

    def _step(self, step: Any, expr: Expr, goal: Expr | None, work: Work) -> tuple[Any, ...]:
        """The rule, what `expr` comes to, and what was used."""
        graph, each = self.graph, integration.each_integral
        if isinstance(step, Substitute):
            need_real(step.new, "it cannot be integrated over")
            step = Substitute(*(self.resolve(part, work) for part in vars(step).values()))
            after = each(
                expr, lambda i: integration.change_variable(i, step, graph, work), "Substitute"
            )
            return StepRule.SUBSTITUTE, after, step.old, step.value
        if isinstance(step, Antiderivative):
            function = None if step.function is None else self.resolve(step.function, work)
            return StepRule.INTEGRATE, each(
                expr, lambda i: integration.evaluate(i, function, graph, work), "Antiderivative"
            )
        if isinstance(step, Reflect):
            after = each(expr, lambda i: integration.reflect(i, graph, work), "Reflect")
            return StepRule.REFLECT, after
        if isinstance(step, Using):
            left, right = (self.resolve(side, work) for side in self.sides(step.claim))
            work.uses.append(step.claim)
            for integral in sp.ordered(expr.atoms(sp.Integral)):
                work.require(f"the integral is that of {step.claim.name}", integral, left)
            return StepRule.USE, each(expr, lambda _: right, "Using"), step.claim
        if isinstance(step, Differentiate):
            return StepRule.COMPARE, self._compare(step, expr, goal, work), step.wrt, step.at
        rewritten = self.resolve(step, work)
        work.require("the rewritten form is the same", expr, rewritten)
        return StepRule.REWRITE, rewritten, step

    def _show_integrals(self, expr: Expr) -> Expr:
        named = {q: self.result(q) for q in expr.atoms(Quantity)}
        return expr.xreplace({q: form for q, form in named.items() if form.has(sp.Integral)})

    def _compare(self, step: Differentiate, expr: Expr, goal: Expr | None, work: Work) -> Expr:
        if goal is None:
            raise Stuck("Differentiate compares two sides, so it belongs in a claim")
        var = step.wrt
        if var.axes or not step.at.is_real:
            raise Stuck("Differentiate takes a scalar, and a finite point to start from")
        need_real(var, "a slope says nothing about it")
        work.require_inside(var, step.at)
        for side in (expr, goal):
            require_continuous(unfold(side, self.graph, {var}), var, work)
        slope, goal_slope = (self._slope(side, var, None, work) for side in (expr, goal))
        work.record(StepRule.DIFFERENTIATE, expr, slope, var)
        slope = self._apply(step.slope, slope, goal_slope, work)
        work.require(f"the slopes in {var} are equal", slope, goal_slope)
        start, goal_start = (substitute(side, self.graph, {var: step.at}) for side in (expr, goal))
        work.record(StepRule.EVALUATE, expr, start, var, step.at)
        start = self._apply(step.start, start, goal_start, work)
        work.require(f"the sides are equal at {var} = {step.at}", start, goal_start)
        return goal


def _counted(expr: Expr, sizes: dict[Var, Expr]) -> Expr:
    """`expr` with numbers for the sizes that it computes with."""
    if isinstance(expr, nodes.Reduction):
        return expr.func(_counted(expr.body, sizes), expr.args[1])
    return sizes[expr] if expr in sizes else rebuild(expr, lambda arg: _counted(arg, sizes))
