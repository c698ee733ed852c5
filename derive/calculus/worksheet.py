"""Works out each equation of a derivation, on demand and once."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import sympy as sp
from sympy import Expr, S

from derive.calculus import integration, maxima, solving
from derive.calculus.chain import Chain
from derive.calculus.chance.averaging import worked_out
from derive.calculus.continuity import require_continuous
from derive.calculus.definedness import require_defined
from derive.calculus.domains import need_fixed_brackets, need_fixed_grids, require_domains
from derive.calculus.limits import limit
from derive.calculus.matrices.optima import array_root, optimum
from derive.calculus.reopening import Reopener
from derive.calculus.rewriting import rebuild, substitute, unfold
from derive.calculus.signs import Signs
from derive.calculus.summation.closed import closed_form
from derive.calculus.work import StepRule, Stuck, Work, need_real
from derive.core import nodes
from derive.core.chance import Expectation, Statistic
from derive.core.conditions import kept, parts
from derive.core.deadline import OutOfTime, deadline
from derive.core.entries import Claim, Equation
from derive.core.errors import DerivationError, blaming
from derive.core.graph import Graph, bound_by
from derive.core.indices import Size
from derive.core.matrices import ArrayRoot, OfMatrix, Optimum
from derive.core.nodes import symbol_of
from derive.core.policy import DEFAULT, Policy
from derive.core.record import Record
from derive.core.recurrences import Recurrence
from derive.core.rules import RuleTable
from derive.core.steps import Antiderivative, Differentiate, Reflect, Substitute, Using
from derive.core.summation import Summation
from derive.core.symbols import Auxiliary, Quantity
from derive.core.variable import Var

STEP_SECONDS = 10
_LARGEST_SIZE = 1000

RULES = RuleTable[Expr]("working out")
_AS_THEY_STAND = (nodes.Mean, nodes.Largest, nodes.LogSum, nodes.Read, nodes.Cases, nodes.Indicator)


class Worksheet:
    def __init__(self, derivation: Record, policy: Policy = DEFAULT) -> None:
        self.derivation = derivation
        self._seconds = policy.seconds(STEP_SECONDS)
        self.graph = Graph(self.result)
        self._results: dict[Quantity, Expr] = {}
        self._work: dict[Equation, Work] = {}
        self._reopener = Reopener(derivation.graph, self.graph, self._work)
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
        typed = self.sides(equation) if isinstance(equation, Claim) else (equation.definition,)
        for other in sp.ordered(sp.Tuple(*typed).atoms(Quantity)):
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
            with blaming(equation.name, equation.where, "worked out"), deadline(self._seconds):
                method(equation, work)
        except Stuck as stuck:
            work.stuck = str(stuck)
        except OutOfTime:
            work.stuck = f"its steps took more than the limit of {self._seconds:g} s"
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
        work.is_strict, work.stated = claim.relation in ("<", ">"), sp.Tuple(*self.sides(claim))
        left, right = (self.resolve(side, work) for side in self.sides(claim))
        work.record(StepRule.DEFINITION, self.sides(claim)[0], left, since=0)
        if sp.Tuple(left, right).has(sp.Integral, Summation):  # such a claim is about the density
            left, right = (x.replace(Expectation, _spelled_out) for x in (left, right))
        left = self._apply(claim.steps, left, right, work)
        for name in claim.for_all:
            self._reopener.free(name, sp.Tuple(*self.sides(claim), *work.forms), work, work.uses)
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
            for node in filter(bound_by, sp.preorder_traversal(whole)):
                require_domains(node, getattr(node, "values", {}), self.graph, work)
        except Stuck as stuck:
            work.stuck = str(stuck)
        return work

    def resolve(self, expr: Expr, work: Work) -> Expr:
        """Carry out the derivatives, substitutions, limits, roots and maxima in `expr`."""
        return RULES(self, expr, work)

    @RULES.rule(sp.Basic, Expectation, OfMatrix, Recurrence, nodes.Stopped, *_AS_THEY_STAND)
    def _part_by_part(self, expr: Expr, work: Work) -> Expr:
        return rebuild(expr, lambda arg: self.resolve(arg, work))

    @RULES.rule(nodes.At)
    def _substitution(self, node: nodes.At, work: Work) -> Expr:
        values = {var: self.resolve(value, work) for var, value in node.values.items()}
        require_domains(node, values, self.graph, work)
        since = len(work.obligations)
        inner = self.resolve(node.args[0], work)
        for var in values:
            self._reopener.move(var, sp.Tuple(node.args[0], inner), work, since, [values])
        return substitute(inner, self.graph, values)

    @RULES.rule(nodes.Total)
    def _sum_as_a_mean(self, node: nodes.Total, work: Work) -> Expr:
        return node.size * nodes.Mean(self.resolve(node.body, work), node.args[1])

    @RULES.rule(nodes.Product)
    def _product_as_a_mean(self, node: nodes.Product, work: Work) -> Expr:
        body = self.resolve(node.body, work)
        work.require("the factors are positive", body, S.Zero, ">")
        factor, condition = parts(body, 1)
        return sp.exp(node.size * nodes.Mean(kept(sp.log(factor), condition), node.args[1]))

    @RULES.rule(sp.sign)
    def _sign_of_an_inner_product(self, call: sp.sign, work: Work) -> Expr:
        """SymPy drops the size that makes an inner product of a mean."""
        expr = self._part_by_part(call, work)
        mean = expr.args[0] if isinstance(expr, sp.sign) else None
        if isinstance(mean, nodes.Mean) and mean.range.axis.hidden:
            return sp.sign(nodes.Total(*mean.args))
        return expr

    @RULES.rule(nodes.Slope)
    def _chain_rule(self, node: nodes.Slope, work: Work) -> Expr:
        node = self._part_by_part(node, work)
        return self._slope(node.args[0], node.args[1], node.along, work, stops=True)

    @RULES.rule(nodes.Root)
    def _solution(self, node: nodes.Root, work: Work) -> Expr:
        return solving.solve(self._searched(node, work), node.args[1], self.graph, work)

    @RULES.rule(ArrayRoot)
    def _solution_for_an_array(self, node: ArrayRoot, work: Work) -> Expr:
        return array_root(self._searched(node, work), node.args[1], self.graph, work)

    @RULES.rule(Optimum)
    def _lagranges_equations(self, node: Optimum, work: Work) -> Expr:
        problem, unknowns = tuple(self._searched(node, work)), tuple(node.args[1])
        return optimum(problem, unknowns, unknowns[node.args[2]], self.graph, work)

    @RULES.rule(sp.Integral)
    def _integral(self, integral: sp.Integral, work: Work) -> Expr:
        ((var, *ends),) = integral.limits
        ends = [self.resolve(end, work) for end in ends]
        require_domains(sp.Integral(integral.function, (var, *ends)), {}, self.graph, work)
        body = self._moving(integral.function, var, ends, work)
        return sp.Integral(body, (var, *ends))

    @RULES.rule(Summation)
    def _sum_over_whole_numbers(self, node: Summation, work: Work) -> Expr:
        since, (body, var, *ends) = len(work.steps), node.args
        ends = [self.resolve(end, work) for end in ends]
        require_domains(Summation(body, var, *ends), {}, self.graph, work)
        total = Summation(self._moving(body, var, ends, work), var, *ends)
        if (found := closed_form(total, self.graph, work)) is None:
            return total
        return work.record(StepRule.SUM, node, found.value, found.known, found.names, since=since)

    @RULES.rule(Statistic)
    def _average(self, node: Statistic, work: Work) -> Expr:
        since = len(work.steps)
        resolved = node.func(self._searched(node, work), node.args[1])
        return worked_out(node, resolved, self.graph, work, since)

    @RULES.rule(sp.Limit)
    def _limit(self, node: sp.Limit, work: Work) -> Expr:
        body, var, point, direction = node.args
        point = self.resolve(point, work)
        require_domains(sp.Limit(body, var, point, direction), {}, self.graph, work)
        # From the side that it is on anyway, the variable comes near the point and no further.
        side = {"+": 1, "-": -1}.get(str(direction))
        from_here = side is not None and point.is_finite and Signs(work)(var - point) == side
        body = self._moving(body, var, [point] if from_here else [], work)
        need_fixed_grids(body, var, self.graph)
        first, *other = (limit(body, var, point, side, Signs(work)) for side in str(direction))
        for value in other:
            work.require("the limits from both sides are equal", first, value)
        return first

    def _moving(self, body: Expr, var: Var, ends: list[Expr], work: Work) -> Expr:
        """`body` as a function of `var`, which stays between `ends` if any are given."""
        since, reached = len(work.obligations), [{var: end} for end in ends]
        resolved = self.resolve(body, work)
        self._reopener.move(var, sp.Tuple(body, resolved), work, since, reached, closure=True)
        return self._function_of(resolved, var)

    def _function_of(self, expr: Expr, var: Var) -> Expr:
        function = unfold(expr, self.graph, {var})
        need_fixed_brackets(function, var, self.graph)
        return function

    def _searched(self, node: Expr, work: Work) -> Expr:
        """The formula of a node whose unknowns go over the whole of their domains."""
        since = len(work.obligations)
        resolved = self.resolve(node.args[0], work)
        for var in nodes.binder_of(node).symbols:
            self._reopener.move(var, sp.Tuple(node.args[0], resolved), work, since)
            need_fixed_brackets(unfold(resolved, self.graph, {var}), var, self.graph)
        return resolved

    def _slope(
        self, of: Expr, wrt: Expr, along: Expr | None, work: Work, stops: bool = False
    ) -> Expr:
        need_fixed_grids(of, symbol_of(wrt), self.graph)
        if isinstance(symbol_of(wrt), Quantity):  # a small step takes no input out of its domain
            self._reopener.free(symbol_of(wrt), of, work)
        chain = Chain(self.graph, self.known, wrt, along, stops=stops)
        derivative = chain.derivative(of)
        work.lemmas |= chain.lemmas
        return derivative

    @RULES.rule(nodes.Argmax)
    def _maximum(self, node: nodes.Argmax, work: Work) -> Expr:
        objective, (parameters, which) = self._searched(node, work), node.args[1:]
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

    def _keeping_values(self, new: Expr, expr: Expr, goal: Expr | None, work: Work) -> Expr:
        """`new`, which the author supplied and which may not lack a value where `expr` has one."""
        old = sp.Tuple(expr, goal or 0)
        require_defined(new, old, self.graph, work, everywhere=work.is_strict)
        return new

    def _step(self, step: Any, expr: Expr, goal: Expr | None, work: Work) -> tuple[Any, ...]:
        """The rule, what `expr` comes to, and what was used."""
        graph, each = self.graph, integration.each_integral
        if isinstance(step, Substitute):
            need_real(step.new, "it cannot be integrated over")
            step = Substitute(*(self.resolve(part, work) for part in vars(step).values()))
            path = sp.Integral(step.value, (step.new, step.low, step.high))
            self._keeping_values(path, expr, goal, work)
            after = each(
                expr, lambda i: integration.change_variable(i, step, graph, work), "Substitute"
            )
            return StepRule.SUBSTITUTE, after, step.old, step.value
        if isinstance(step, Antiderivative):
            function = None if step.function is None else self.resolve(step.function, work)
            for integral in sp.ordered(expr.atoms(sp.Integral)) if function is not None else ():
                self._keeping_values(sp.Integral(function, *integral.limits), expr, goal, work)
            return StepRule.INTEGRATE, each(
                expr, lambda i: integration.evaluate(i, function, graph, work), "Antiderivative"
            )
        if isinstance(step, Reflect):
            after = each(expr, lambda i: integration.reflect(i, graph, work), "Reflect")
            return StepRule.REFLECT, after
        if isinstance(step, Using):
            left, right = (self.resolve(side, work) for side in self.sides(step.claim))
            work.uses.append(step.claim)
            self._keeping_values(sp.Tuple(left, right), expr, goal, work)
            for integral in sp.ordered(expr.atoms(sp.Integral)):
                work.require(f"the integral is that of {step.claim.name}", integral, left)
            return StepRule.USE, each(expr, lambda _: right, "Using"), step.claim
        if isinstance(step, Differentiate):
            return StepRule.COMPARE, self._compare(step, expr, goal, work), step.wrt, step.at
        rewritten = self._keeping_values(self.resolve(step, work), expr, goal, work)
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
        since, uses = len(work.obligations), len(work.uses)
        for side in (expr, goal):
            require_continuous(self._function_of(side, var), var, work)
        slope, goal_slope = (self._slope(side, var, None, work) for side in (expr, goal))
        work.record(StepRule.DIFFERENTIATE, expr, slope, var)
        slope = self._apply(step.slope, slope, goal_slope, work)
        work.require(f"the slopes in {var} are equal", slope, goal_slope)
        both, path = sp.Tuple(expr, goal), [{var: step.at}, {var: var}]
        self._reopener.move(var, both, work, since, path, closure=True, claims=work.uses[uses:])
        self._reopener.move(var, both, work, len(work.obligations), path[:1])
        start, goal_start = (substitute(side, self.graph, {var: step.at}) for side in (expr, goal))
        work.record(StepRule.EVALUATE, expr, start, var, step.at)
        start = self._apply(step.start, start, goal_start, work)
        work.require(f"the sides are equal at {var} = {step.at}", start, goal_start)
        return goal


def _spelled_out(*parts: Expr) -> Expr:
    return Expectation(*parts).spelled_out()


def _counted(expr: Expr, sizes: dict[Var, Expr]) -> Expr:
    """`expr` with numbers for the sizes that it computes with."""
    if isinstance(expr, nodes.Reduction):
        return expr.func(_counted(expr.body, sizes), expr.args[1])
    return sizes[expr] if expr in sizes else rebuild(expr, lambda arg: _counted(arg, sizes))
