"""Writes an expression at a test point as a formula in ball arithmetic."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import sympy as sp
from flint import arb
from mpmath import mp
from sympy import Expr

from derive.balls import formula as forms
from derive.balls import values
from derive.balls.formula import Formula, NoEnclosure, TooWide, X, call, lifted
from derive.balls.spans import INFINITY, Ball
from derive.core import nodes
from derive.core.chance import AVERAGES
from derive.core.matrices import OfMatrix
from derive.core.recurrences import Recurrence
from derive.core.rules import RuleTable
from derive.core.summation import Summation
from derive.core.symbols import Choice, Labels, Quantity
from derive.core.variable import Var
from derive.oracle.compiler import Compiler, EmptyClass
from derive.oracle.frame import Frame, Place
from derive.oracle.special import Real

Moving = Mapping[Var, Callable[[Place], Formula]]

RULES: RuleTable[Formula] = RuleTable("ball arithmetic", NoEnclosure)
RULES.refuse(
    *(sp.Integral, sp.Limit, Summation, nodes.Root, nodes.Argmax, nodes.LogSum, OfMatrix),
    *AVERAGES,
    *(nodes.Stopped, nodes.Unmasked),
    because="there is no bound for {}",
)


def to_ball(x: Real) -> Ball:
    if mp.isinf(x):
        return INFINITY if x > 0 else -INFINITY
    if mp.isnan(x):
        raise NoEnclosure("a constant in it is NaN")
    negative, mantissa, exponent, _ = x._mpf_
    return arb((-int(mantissa) if negative else int(mantissa), int(exponent)))


def to_real(ball: Ball) -> Real:
    """The midpoint, with all its digits."""
    if not ball.is_finite():
        return mp.inf if ball > 0 else mp.ninf
    mantissa, exponent = ball.mid().man_exp()
    with mp.workprec(mantissa.bit_length() + 1):
        return mp.mpf((int(mantissa), int(exponent)))


def integrand(compiler: Compiler, body: Expr, var: Var, frame: Frame, place: Place) -> Formula:
    """A function of `var`, with the oracle's numbers for all that is constant."""
    return _Enclosing(compiler, frame, {var: lambda _: X}, trusting=True)(body, place).rounded()


def bound(compiler: Compiler, expr: Expr, frame: Frame, place: Place) -> Ball:
    """A ball that holds the value. Only the inputs are taken from the oracle."""
    formula = _Enclosing(compiler, frame, {}, trusting=False)(expr, place)
    if not formula.is_number:
        raise TooWide("rounding leaves a branch undecided")
    return formula.value


class _Enclosing:
    """`moving` gives a formula for each symbol whose value is not the frame's. If `trusting`, the
    oracle evaluates all that does not move.
    """

    def __init__(self, compiler: Compiler, frame: Frame, moving: Moving, trusting: bool) -> None:
        self.compiler, self.graph, self.frame = compiler, compiler.graph, frame
        self.moving, self._trusting = moving, trusting
        self._done: dict[Any, Formula] = {}

    def __call__(self, expr: Expr, place: Place) -> Formula:
        key = (expr, *place.items())
        if key not in self._done:
            if expr in self.moving:
                self._done[key] = self.moving[expr](place)
            elif self._trusting and self.graph.reach(expr).isdisjoint(self.moving):
                self._done[key] = self._from_the_oracle(expr, place)
            else:
                self._done[key] = RULES(self, expr, place)
        return self._done[key]

    def _with(self, moving: Moving, entry: Place | None = None) -> "_Enclosing":
        frame = self.frame.child({}, entry=entry)
        return _Enclosing(self.compiler, frame, {**self.moving, **moving}, self._trusting)

    @RULES.rule(Var, nodes.Iverson, nodes.Delta)
    def _from_the_oracle(self, expr: Expr, place: Place) -> Formula:
        return lifted(to_ball(self.compiler(expr)(self.frame, place)))

    @RULES.rule(Quantity)
    def _formula_behind_a_name(self, name: Quantity, place: Place) -> Formula:
        if name in self.frame.sources:
            return self._from_the_oracle(name, place)
        value = self(self.graph.formula(name), place)
        if name.floor not in self.frame.sources:
            return value
        return call(sp.Max, value, self(name.floor, place))

    @RULES.rule(nodes.Unfloored)
    def _above_its_floor(self, expr: nodes.Unfloored, place: Place) -> Formula:
        if expr.args[0].floor in self.frame.sources:
            raise NoEnclosure("there is no bound for a slope at a floor")
        return lifted(1)

    @RULES.rule(sp.Basic)
    def _number_or_function(self, expr: Expr, place: Place) -> Formula:
        if expr.is_Atom:
            if not (ball := values.constant(expr)).is_finite():
                raise NoEnclosure(f"there is no bound for {expr}")
            return lifted(ball)
        return call(type(expr), *(self(arg, place) for arg in expr.args))

    @RULES.rule(sp.Mul)
    def _product_of_factors(self, expr: sp.Mul, place: Place) -> Formula:
        """0 log 0 is 0, so the logarithms come last."""
        product = lifted(1)
        for factor in sorted(expr.args, key=lambda factor: factor.has(sp.log)):
            product = product if product.equals(0) else product * self(factor, place)
        return product

    @RULES.rule(sp.Piecewise)
    def _cases_by_condition(self, expr: sp.Piecewise, place: Place) -> Formula:
        return forms.by_cases(expr, lambda part: self(part, place))

    @RULES.rule(nodes.Cases)
    def _cases_by_label(self, expr: nodes.Cases, place: Place) -> Formula:
        return self(expr.args[1 if self(expr.args[0], place).equals(1) else 2], place)

    def _terms(self, expr: nodes.Reduction, place: Place) -> Iterator[tuple[Formula, int]]:
        """Each term, and how many it stands for."""
        for i, count in self.compiler.weighted(expr)(self.frame, place):
            yield self(expr.body, {**place, expr.range.axis: i}), count

    @RULES.rule(nodes.Total)
    def _total(self, expr: nodes.Reduction, place: Place) -> Formula:
        return call(sp.Add, *(term * count for term, count in self._terms(expr, place)))

    @RULES.rule(nodes.Mean)
    def _mean(self, expr: nodes.Mean, place: Place) -> Formula:
        if not (size := sum(count for _, count in self._terms(expr, place))):
            raise EmptyClass
        return self._total(expr, place) / size

    @RULES.rule(nodes.Product)
    def _product(self, expr: nodes.Product, place: Place) -> Formula:
        return call(sp.Mul, *(term**count for term, count in self._terms(expr, place)))

    @RULES.rule(nodes.Largest)
    def _largest(self, expr: nodes.Largest, place: Place) -> Formula:
        if not (terms := [term for term, _ in self._terms(expr, place)]):
            raise EmptyClass
        return call(sp.Max, *terms)

    def _position(self, expr: Expr, place: Place) -> int:
        return self.compiler.position(expr)(self.frame, place)

    @RULES.rule(nodes.Read)
    def _entry(self, expr: nodes.Read, place: Place) -> Formula:
        own = self.graph.axes(expr.args[0])
        moves = {a: self._position(to, place) for a, to in expr.moves.items() if a in own}
        return self(expr.args[0], {**place, **moves})

    @RULES.rule(Recurrence)
    def _steps_in_turn(self, node: Recurrence, place: Place) -> Formula:
        if place[node.axis] == self._position(node.origin, place):
            return self(node.start, place)

        def before(at: Place) -> Formula:
            own = {axis: at[axis] for axis in node.before.dimensions}
            return self(node, own | {node.axis: at[node.axis] - node.direction})

        return self._with({node.before: before})(node.step, place)

    @RULES.rule(nodes.At)
    def _substitution(self, expr: nodes.At, place: Place) -> Formula:
        def source(var: Var, value: Expr) -> Callable[[Place], Formula]:
            if isinstance(var, Labels | Choice):  # the oracle picks classes and entries by these
                raise NoEnclosure(f"there is no bound where {var} is given other values")
            return lambda at: self(value, {**place, **at} if var.axes else place)

        moved = {var: source(var, value) for var, value in expr.values.items()}
        return self._with(moved)(expr.args[0], place)

    @RULES.rule(nodes.Slope)
    def _slope(self, expr: nodes.Slope, place: Place) -> Formula:
        wrt, moves, step = expr.symbol, nodes.moves_of(expr.args[1]), Formula(forms.VARIABLE)
        axes = () if expr.along is not None else wrt.axes
        entry = {axis: self._position(moves.get(axis, axis.position), place) for axis in axes}

        def moved(at: Place) -> Formula:
            if expr.along is not None:
                return self(wrt, at) + step * self(expr.along, at)
            return self(wrt, at) + step * int(all(at[axis] == i for axis, i in entry.items()))

        inner = self._with({wrt: moved}, entry)(expr.args[0], place)
        return forms.slope(inner, step).replaced({step: lifted(0)})
