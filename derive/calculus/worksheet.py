"""Works out each equation of a derivation, on demand and once."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import sympy as sp
from sympy import Expr, S

from derive.calculus import integration, solving
from derive.calculus.chain import Chain
from derive.calculus.continuity import require_continuous
from derive.calculus.indexing import symbol_of
from derive.calculus.limits import limit
from derive.calculus.rewriting import rebuild, substitute, unfold
from derive.calculus.work import Stuck, Work
from derive.core import nodes
from derive.core.deadline import OutOfTime, deadline
from derive.core.entries import Claim, Equation
from derive.core.errors import DerivationError
from derive.core.graph import Graph
from derive.core.policy import DEFAULT, Policy
from derive.core.record import Record
from derive.core.steps import Antiderivative, Differentiate, Reflect, Substitute, Using
from derive.core.symbols import Auxiliary, Labels, Quantity, bounds

STEP_SECONDS = 10


class Worksheet:
    def __init__(self, derivation: Record, policy: Policy = DEFAULT) -> None:
        self.derivation = derivation
        self._seconds = policy.seconds(STEP_SECONDS)
        self.graph = Graph(self.result)
        self._results: dict[Quantity, Expr] = {}
        self._work: dict[Equation, Work] = {}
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
        work = Work()
        parts = self.sides(equation) if isinstance(equation, Claim) else (equation.definition,)
        try:
            for other in sp.ordered(sp.Tuple(*parts).atoms(Quantity)):
                if self._work[other].stuck:
                    raise Stuck(f"it rests on {other.name}, which was not worked out")
            with deadline(self._seconds):
                if isinstance(equation, Claim):
                    self._prove(equation, work)
                else:
                    self._derive(equation, work)
        except Stuck as stuck:
            work.stuck = str(stuck)
        except OutOfTime:
            work.stuck = f"its steps took more than the limit of {self._seconds:g} s"
        except DerivationError as error:
            raise DerivationError(f"'{equation.name}': {error}", equation.where) from error
        return work

    def _record(self, quantity: Quantity, work: Work) -> None:
        self._results[quantity] = quantity.definition if work.stuck else work.steps[-1][1]
        for _, form in work.steps:
            plain = quantity.floor is None and not quantity.parameters
            if plain and isinstance(form, nodes.Mean | nodes.Root | sp.Integral):
                self.known.setdefault(form, quantity)

    def _derive(self, quantity: Quantity, work: Work) -> None:
        definition = quantity.definition
        start = self.resolve(definition, work)
        kinds = {nodes.Slope: "the chain rule", nodes.Root: "solve", nodes.Argmax: "solve"}
        work.steps.append((kinds.get(type(definition), "definition"), start))
        self._apply(quantity.steps, start, None, work)

    def _prove(self, claim: Claim, work: Work) -> None:
        left, right = (self.resolve(side, work) for side in self.sides(claim))
        work.steps.append(("left side", left))
        left = self._apply(claim.steps, left, right, work)
        work.require("the claim holds", left, right, claim.relation)

    @staticmethod
    def sides(claim: Claim) -> tuple[Expr, Expr]:
        return nodes.At.of(claim.left, claim.at), nodes.At.of(claim.right, claim.at)

    def resolve(self, expr: Expr, work: Work) -> Expr:
        """Carry out the derivatives, substitutions, limits, roots and maxima in `expr`."""
        if isinstance(expr, nodes.At):
            values = {var: self.resolve(value, work) for var, value in expr.values.items()}
            for var, value in values.items():
                if not isinstance(var, Labels):
                    work.require_inside(var, value, moved=values)
                elif not any(v == 1 or isinstance(v, Labels) for v in (value, -value)):
                    raise DerivationError(f"labels are -1 or +1, so '{var}' cannot be {value}")
            inner = self.resolve(expr.args[0], work)
            for var in values:
                self._free_up(var, inner, work)
            return substitute(inner, self.graph, values)
        expr = rebuild(expr, lambda arg: self.resolve(arg, work))
        if isinstance(expr, nodes.Total):
            return expr.size * nodes.Mean(*expr.args)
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
        if isinstance(expr, sp.Limit):
            return self._limit(expr, work)
        if isinstance(expr, sp.Integral):
            for end in expr.limits[0][1:]:
                work.require_inside(expr.variables[0], end, closure=True)
            return sp.Integral(unfold(expr.function, self.graph, expr.variables), *expr.limits)
        return expr

    def _free_up(self, var: Expr, expr: Expr, work: Work) -> None:
        """Moving a named quantity needs the steps behind `expr` to hold for any value of it."""
        if not isinstance(var, Quantity):
            return
        written = self.derivation.graph
        for other in sp.ordered(self.graph.reach(expr) | written.reach(expr)):
            if isinstance(other, Quantity) and other.steps and other != var:
                if var in self.graph.reach(other) | written.reach(other):
                    earlier = self._work[other]
                    reason = f"the steps of {other} hold for any {var}"
                    free = frozenset({var, *earlier.free})
                    work.obligations += [
                        replace(o, reason=reason, free=free) for o in earlier.obligations
                    ]

    def _slope(self, of: Expr, wrt: Expr, along: Expr | None, work: Work) -> Expr:
        self._free_up(symbol_of(wrt), of, work)
        chain = Chain(self.graph, self.known, wrt, along)
        derivative = chain.derivative(of)
        work.lemmas |= chain.lemmas
        return derivative

    def _limit(self, node: sp.Limit, work: Work) -> Expr:
        body, var, point, direction = node.args
        body = unfold(body, self.graph, {var})
        for side, end in zip("-+", bounds(var.domain), strict=False):
            if side in str(direction) and point.is_finite and point == end:
                raise Stuck(f"{var} cannot approach {point} from outside its domain")
        work.require_inside(var, point, closure=True)
        first, *other = (limit(body, var, point, side) for side in str(direction))
        for value in other:
            work.require("the limits from both sides are equal", first, value)
        return first

    def _argmax(self, node: nodes.Argmax, work: Work) -> Expr:
        objective, parameters, which = node.args
        names = {
            parameters[q.definition.args[2]]: q
            for q in self._results
            if isinstance(q.definition, nodes.Argmax)
            and q.definition.args[1] == parameters
            and self.resolve(q.definition.args[0], Work()) == objective
        }
        return solving.maximise(objective, parameters[: which + 1], names, self.graph, work)

    def _apply(self, steps: Sequence[Any], expr: Expr, goal: Expr | None, work: Work) -> Expr:
        for step in steps:
            title, expr = self._step(step, expr, goal, work)
            work.steps.append((title, expr))
        return expr

    def _step(self, step: Any, expr: Expr, goal: Expr | None, work: Work) -> tuple[str, Expr]:
        graph, each = self.graph, integration.each_integral
        if not isinstance(step, Expr):
            expr = self._show_integrals(expr)
        if isinstance(step, Substitute):
            step = Substitute(*(self.resolve(part, work) for part in vars(step).values()))
            return f"substitute {step.old} = {step.value}", each(
                expr, lambda i: integration.change_variable(i, step, graph, work), "Substitute"
            )
        if isinstance(step, Antiderivative):
            function = None if step.function is None else self.resolve(step.function, work)
            return "integrate", each(
                expr, lambda i: integration.evaluate(i, function, graph, work), "Antiderivative"
            )
        if isinstance(step, Reflect):
            return "reflect", each(expr, lambda i: integration.reflect(i, graph, work), "Reflect")
        if isinstance(step, Using):
            left, right = (self.resolve(side, work) for side in self.sides(step.claim))
            work.uses.append(step.claim)
            for integral in sp.ordered(expr.atoms(sp.Integral)):
                work.require(f"the integral is that of {step.claim.name}", integral, left)
            return f"use {step.claim.name}", each(expr, lambda _: right, "Using")
        if isinstance(step, Differentiate):
            return "equal slopes, and equal at one point", self._compare(step, expr, goal, work)
        rewritten = self.resolve(step, work)
        work.require("the rewritten form is the same", expr, rewritten)
        return "rewrite", rewritten

    def _show_integrals(self, expr: Expr) -> Expr:
        named = {q: self.result(q) for q in expr.atoms(Quantity)}
        return expr.xreplace({q: form for q, form in named.items() if form.has(sp.Integral)})

    def _compare(self, step: Differentiate, expr: Expr, goal: Expr | None, work: Work) -> Expr:
        if goal is None:
            raise Stuck("Differentiate compares two sides, so it belongs in a claim")
        var = step.wrt
        if var.axes or not step.at.is_real:
            raise Stuck("Differentiate takes a scalar, and a finite point to start from")
        work.require_inside(var, step.at)
        for side in (expr, goal):
            require_continuous(unfold(side, self.graph, {var}), var, work)
        slope, goal_slope = (self._slope(side, var, None, work) for side in (expr, goal))
        work.steps.append((f"differentiate in {var}", slope))
        slope = self._apply(step.slope, slope, goal_slope, work)
        work.require(f"the slopes in {var} are equal", slope, goal_slope)
        start, goal_start = (substitute(side, self.graph, {var: step.at}) for side in (expr, goal))
        work.steps.append((f"set {var} = {step.at}", start))
        start = self._apply(step.start, start, goal_start, work)
        work.require(f"the sides are equal at {var} = {step.at}", start, goal_start)
        return goal
