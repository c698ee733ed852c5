"""Finds the patterns that the runtime has a careful routine for. Runs after all differentiation."""

import sympy as sp
from sympy import Expr, S

from derive.calculus.chain import Chain
from derive.calculus.rewriting import factored, rebuild, unfold
from derive.codegen.passes import primitives as p
from derive.codegen.passes.formulas import Formulas, is_column_mean
from derive.codegen.passes.quadrature.nodes import Quadrature, Weight, finished
from derive.codegen.passes.stabilise import stabilise
from derive.codegen.passes.stable.agreement import VanishingSums
from derive.codegen.passes.stable.equations import in_range
from derive.codegen.passes.stable.shifts import Shifts
from derive.core import nodes
from derive.core.expressions import as_power
from derive.core.indices import Size
from derive.core.matrices import LogDeterminant
from derive.core.memo import memoised
from derive.core.symbols import Column, Quantity
from derive.functions import Phi, phi, sigmoid
from derive.functions.record import record_of, rule_of

_CURVES = (Phi, phi, sigmoid)


class Recogniser:
    """Rewrites formulas, and the temporaries behind them, into calls of primitives."""

    def __init__(self, formulas: Formulas) -> None:
        self.formulas, self.graph = formulas, formulas.graph
        self._intervals: set[Expr] = set()
        self._shifts, self._agreement = Shifts(formulas), VanishingSums(formulas)

    @memoised
    def __call__(self, expr: Expr) -> Expr:
        if isinstance(expr, sp.Integral):
            return self(self.formulas.weights.integral(expr.function, *expr.limits[0]))
        if isinstance(expr, Quadrature | Weight):
            return self(finished(expr))
        if isinstance(expr, nodes.Root):
            return self._root(expr)
        if isinstance(expr, LogDeterminant):
            return self._agreement.log_determinant(expr, self)
        for rewrite in (self._agreement, self._shifts):
            if (better := rewrite(expr)) is not None:
                return self(better)
        if isinstance(expr, nodes.Mean) and (std := _variance(expr)) is not None:
            return std**2
        if expr.is_Add:
            expr = self._differences(expr)
        expr = rebuild(expr, self)
        if isinstance(expr, p.Bell | p.LogBell):
            return stabilise(expr)
        if expr.is_Pow and (hypot := _hypot(expr)) is not None:
            return hypot
        if expr.is_Mul or expr.is_Pow:
            return self._product(expr)
        return expr

    def _differences(self, expr: Expr) -> Expr:
        """Pair up terms that may be nearly equal: two centres, or one curve at two points."""
        weights = expr.as_coefficients_dict()
        terms = list(sp.ordered(weights))
        for first in terms:
            for second in terms:
                if weights[first] > 0 and weights[first] == -weights[second]:
                    if (paired := self._difference(first, second)) is not None:
                        rest = expr - weights[first] * (first - second)
                        rest = self._differences(rest) if rest.is_Add else rest
                        return rest + weights[first] * paired
        return expr

    def _difference(self, first: Expr, second: Expr) -> Expr | None:
        if self.is_centre(second) and (self.is_centre(first) or type(first) is Column):
            return p.Gap(first, second)
        if self.is_centre(first) and type(second) is Column:
            return -p.Gap(second, first)
        for sign, curve, mean in ((1, first, second), (-1, second, first)):
            if isinstance(curve, _CURVES) and isinstance(mean, nodes.Mean) and mean.body == curve:
                if type(curve.args[0]) is Column:
                    return sign * self._deviation(mean)
        if isinstance(first, _CURVES) and type(second) is type(first):
            low, high = second.args[0], first.args[0]
            between = rule_of(first, "difference")
            if (reverse := between(high, low, factored(low - high))) in self._intervals:
                return -reverse
            self._intervals.add(forward := between(low, high, factored(high - low)))
            return forward
        return None

    def _deviation(self, mean: nodes.Mean) -> Expr:
        """f(s) - mean(f(s)), measured from f(mean(s)), since f(s) itself may round to 1."""
        (column,), members = mean.body.args, mean.args[1]
        centre = nodes.Mean(column, members)
        rise = rule_of(mean.body, "difference")(centre, column, column - centre)
        return rise - nodes.Mean(rise, members)

    def is_centre(self, expr: Expr) -> bool:
        """Whether the runtime keeps it as a pivot and a small remainder."""
        if isinstance(expr, Quantity) and isinstance(expr.definition, nodes.Root):
            return isinstance(self(expr.definition), p.SmoothQuantile)
        return is_column_mean(expr)

    def _product(self, expr: Expr) -> Expr:
        factors, shift = [], S.Zero
        for factor in sp.Mul.make_args(expr):
            base, power = as_power(factor)
            if power.is_negative and (shifted := self._shifted(base)):
                factor, shift = shifted[1] ** power, shift + power * shifted[0]
            elif isinstance(factor, sp.exp) and factor.has(p.Peak):
                others, peaks = factor.args[0].as_independent(p.Peak, as_Add=True)
                factor, shift = sp.exp(others), shift + peaks
            elif (
                power.is_negative
                and not isinstance(base, p.Nonzero)
                and (spreads := self._spreads(base))
            ):
                factor = p.Nonzero(base, spreads[0].body) ** power
            factors.append(factor)
        if shift != 0:
            logs, factors = self._logarithms(factors)
            sums = [f for f in factors if f.is_Add and all(t.has(sp.exp) for t in f.args)]
            if logs == 0 and sums:  # what the shift makes up for is in each term
                terms = (self._product(term * sp.exp(shift)) for term in sums[0].args)
                factors[factors.index(sums[0])] = sp.Add(*terms)
            else:
                factors.append(sp.exp(logs + shift))
        return sp.Mul(*factors)

    def _spreads(self, divisor: Expr) -> list[Expr]:
        """The standard deviations that can make a divisor zero, unless a guard catches that."""
        if isinstance(divisor, Quantity) and divisor not in self.formulas.origin:
            divisor = self(divisor.definition)
        return [] if divisor.is_positive else list(sp.ordered(divisor.atoms(p.Std)))

    def _logarithms(self, factors: list[Expr]) -> tuple[Expr, list[Expr]]:
        """The logarithm of the factors that grow or shrink exponentially, and the others."""
        logs, others = [], []
        for factor in factors:
            base, power = as_power(factor)
            if (
                isinstance(base, nodes.Mean)
                and power > 0
                and isinstance(base.body, sp.exp)
                and not base.has(p.Peak)
            ):
                peak, rest = self._shifted(base) or (S.Zero, base)
                logs.append(power * peak)
                others.append(rest**power)
            elif isinstance(base, (sp.exp, p.Bell, *_CURVES)):
                logs.append(power * rule_of(base, "logarithm")(*base.args))
            else:
                others.append(factor)
        return self.formulas.temporary(sp.Add(*logs)), others

    def _shifted(self, expr: Expr) -> tuple[Expr, Expr] | None:
        """(peak, rest) with expr = exp(peak) * rest, for a mean that can leave float range."""
        if not isinstance(expr, nodes.Mean) or expr.body.has(p.Peak):
            return None
        logs, others = self._logarithms(list(sp.Mul.make_args(expr.body)))
        if others:
            return None
        # Any shift near the largest logarithm will do, and this one needs no exp or log.
        own = logs.definition if isinstance(logs, Quantity) else logs
        rough = -sp.Abs(own.args[0], evaluate=False) if isinstance(own, p.LogBell) else logs
        peak = p.Peak(rough, expr.args[1])
        return peak, nodes.Mean(sp.exp(logs - peak), expr.args[1])

    def _root(self, root: nodes.Root) -> Expr:
        residual, unknown = root.args
        residual = unfold(residual, self.graph, {unknown})
        level, varying = residual.as_independent(unknown, as_Add=True)
        sign, mean = varying.as_coeff_Mul()
        kernel = record_of(mean.body) if isinstance(mean, nodes.Mean) else None
        if kernel is not None and (quantile := kernel.mixture_quantile) is not None:
            argument, columns = mean.body.args[0], mean.body.atoms(Column)
            scale = (
                sp.cancel(argument / (next(iter(columns)) - unknown))
                if len(columns) == 1
                else S.Zero
            )
            side = 1 if scale.is_positive else -1 if scale.is_negative else 0
            if side and not scale.has(unknown, Column) and unknown.domain == S.Reals:
                level, width = -level / sign, side / scale
                if level.as_coeff_Add()[0] == 1:  # the other tail, so as not to round 1 - alpha
                    level, side = 1 - level, -side
                return quantile(*columns, mean.args[1], self(width), self(level), side)
        slope = stabilise(Chain(self.graph, {}, unknown).derivative(residual))
        return p.Solved(sp.Tuple(*map(self, in_range(residual, slope))), unknown)


def _variance(mean: nodes.Mean) -> Expr | None:
    for column in mean.body.atoms(Column):
        deviation = column - nodes.Mean(column, mean.args[1])
        if type(column) is Column and mean.body in (deviation**2, (-deviation) ** 2):
            return p.Std(column, mean.args[1])
    return None


def _hypot(expr: Expr) -> Expr | None:
    """A root of a sum of squares, whose squares may overflow."""
    base, power = expr.args
    if not base.is_Add or not power.is_Rational or power.q != 2:
        return None
    legs = []
    for term in base.args:
        squares, rest = sp.sift(
            sp.Mul.make_args(term), lambda f: bool(f.is_Pow and f.exp.is_even), binary=True
        )
        weight = sp.Mul(*rest)
        if not weight.is_positive or weight.free_symbols - weight.atoms(Size):
            return None
        legs.append(sp.sqrt(weight) * sp.Mul(*(f.base ** (f.exp / 2) for f in squares)))
    return p.Hypot(*legs) ** power.p
