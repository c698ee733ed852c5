"""Differences of nearby values, with the small part never added to the large one.

Each formula is split exactly into a base and a rest, where the base is what it would be without
the small terms of its sums. A function's record gives f(high) - f(low) from the distance between
them. In a sum that cancels, the bases cancel in exact arithmetic, and the rests are what is left.
"""

import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import sympy as sp
from sympy import Expr, S

from derive.calculus.rewriting import rebuild
from derive.codegen.passes import primitives as p
from derive.codegen.passes.accuracy.algebra import in_lowest_terms
from derive.codegen.passes.accuracy.forms import (
    Opening,
    Rewrite,
    StableForm,
    above,
    largest_term,
    magnitude,
    parts_of,
    step,
    within,
)
from derive.codegen.passes.accuracy.rounding import NoValue, Point
from derive.codegen.passes.stable.terms import is_positive
from derive.core.memo import memoised
from derive.functions import record_of
from derive.functions.elementary import Expm1, Log1p, LogBetween
from derive.functions.record import bounds_of

SMALL = 2.0**-4
HIGH_POWER = 32  # from here on, a power is taken as an exponential
_FAR = 3  # beyond this, exp(-x) is small
_CANCELS = 32  # a sum is patched where it is this much smaller than a term


class PowerRule(NamedTuple):
    """high**n - low**n, given low, high, their distance and n."""

    name: str
    applies: Callable[[Expr], bool]
    difference: Callable[[Expr, Expr, Expr, Expr], Expr]


def _conjugate(low: Expr, high: Expr, width: Expr, n: Expr) -> Expr:
    divisor, (weight, core) = sp.sqrt(high) + sp.sqrt(low), width.as_coeff_Mul()
    core = core.args[0] if isinstance(core, p.Intermediate) else core
    factors = [factor.as_base_exp() for factor in sp.Mul.make_args(core)]
    if core != 1 and all(power.is_even for _, power in factors):  # the square may overflow
        root = step(sp.Mul(*(base ** (power / 2) for base, power in factors)))
        return weight * root * step(root / divisor)
    return width / divisor


def _factored(low: Expr, high: Expr, width: Expr, n: Expr) -> Expr:
    return width * sp.Add(*(low**k * high ** (n - 1 - k) for k in range(n)))


def _over_both(low: Expr, high: Expr, width: Expr, n: Expr) -> Expr:
    return -power_rule(-n).difference(low, high, width, -n) * low**n * high**n


def _by_ratio(low: Expr, high: Expr, width: Expr, n: Expr) -> Expr:
    return low**n * Expm1(n * LogBetween(low, high, width))


POWER_RULES = (
    PowerRule("the conjugate", lambda n: n == S.Half, _conjugate),
    PowerRule("a factored difference of powers", lambda n: n in range(1, 5), _factored),
    PowerRule("a common denominator", lambda n: n in (-1, -2, -S.Half), _over_both),
    PowerRule("the ratio of the bases", lambda n: True, _by_ratio),
)


def power_rule(exponent: Expr) -> PowerRule:
    return next(rule for rule in POWER_RULES if rule.applies(exponent))


class Split:
    """Splits at a point, where a term below `small` times its neighbours counts as small.

    If `small` is 0, a sum is split only into another argument in `whole` and the terms that it
    lacks. All is exact wherever `conditions` hold.
    """

    def __init__(self, point: Point, small: float, whole: Expr) -> None:
        self.point, self.small = point, small
        self.conditions: dict[Any, None] = {}
        self.rules: dict[str, None] = {}
        self.region: dict[Any, None] = {}  # where what counted as small is so
        self._given = set(parts_of(whole))  # which are defined wherever the formula is
        calls = (x for x in parts_of(whole) if x.is_Function or x.is_Pow)
        self._arguments = [x.base if x.is_Pow else x.args[-1] for x in calls]

    def is_small(self, expr: Expr, beside: Any = 1) -> bool:
        return bool(self.point.size(expr) < self.small * beside)

    def require_positive(self, expr: Expr) -> None:
        if not is_positive(expr):
            self.conditions[above(expr, 0)] = None

    def signed(self, expr: Expr) -> Expr:
        """With the sign that each absolute value has at the point."""
        if isinstance(expr, p.Intermediate | p.Patched):
            return expr
        expr = rebuild(expr, self.signed)
        if isinstance(expr, sp.Abs | sp.sign):
            sign = self.point.sign(expr.args[0])
            self.require_positive(sign * expr.args[0])
            return sign * (expr.args[0] if isinstance(expr, sp.Abs) else S.One)
        return expr

    def far_forms(self, expr: Expr) -> Expr:
        """With each call at a large argument written as its limit or growth, and the remainder."""
        if isinstance(expr, p.Intermediate | p.Patched):
            return expr
        record, before, expr = record_of(expr), expr, rebuild(expr, self.far_forms)
        if record and record.far and type(expr) is type(before):
            side = self.point.sign(x := expr.args[-1])
            form, start = record.far(*expr.args, side)
            if self.point.size(x) > max(_FAR, float(start)) and not form.has(sp.I):
                start = max(start, 1 / sp.Rational(SMALL)) if self.is_small(1 / x) else start
                self.conditions[above(side * x, start)] = None
                self.rules[f"the growth of {type(expr).__name__}"] = None
                return form
        return expr

    @memoised
    def parts(self, expr: Expr) -> tuple[Expr, Expr]:
        """(base, rest), whose sum it is."""
        if (
            expr.is_number
            or not expr.args
            or isinstance(expr, p.Intermediate | p.Patched | p.Horner)
        ):
            return expr, S.Zero
        if expr.is_Add and not self.small:
            lows = (x for x in self._arguments if {*sp.Add.make_args(x)} < {*expr.args})
            low = next(lows, expr)
            return low, expr - low
        if expr.is_Add:
            largest = max(self.point.size(term).mid() for term in expr.args)
            pairs = [(0, x) if self.is_small(x, largest) else self.parts(x) for x in expr.args]
            base, rest = (sp.Add(*side) for side in zip(*pairs, strict=True))
            dropped = sp.Add(*(x for x in expr.args if self.is_small(x, largest)))
            if dropped != 0 and base != 0:
                self.region[within(step(dropped), magnitude(base) * sp.Rational(SMALL))] = None
            return (base, rest) if base != 0 else (step(rest), S.Zero)
        if expr.is_Mul:
            return self._of_product(expr.args)
        return self._of_power(expr) if expr.is_Pow else self._of_call(expr)

    def _of_product(self, factors: tuple[Expr, ...]) -> tuple[Expr, Expr]:
        """a b - A B = (a - A) b + A (b - B)."""
        bases, rests = zip(*map(self.parts, factors), strict=True)
        terms = (sp.Mul(*bases[:k], rest, *factors[k + 1 :]) for k, rest in enumerate(rests))
        return sp.Mul(*bases), sp.Add(*terms)

    def _of_power(self, power: Expr) -> tuple[Expr, Expr]:
        high, n = power.args
        is_high = not n.is_number or abs(n) >= HIGH_POWER
        if is_high and self.parts(high)[0] == 1 != high:
            self.require_positive(high)
            self.rules["the logarithm of the base"] = None
            return self.parts(sp.exp(n * Log1p(step(self.parts(high)[1]))))
        if not n.is_number and (self.parts(n)[1] != 0 or self.is_small(n * sp.log(high))):
            self.require_positive(high)
            return self._of_call(sp.exp(n * sp.log(high), evaluate=False))
        low, width = self.parts(high)
        if width == 0:
            return low**n, S.Zero
        rule = power_rule(n)
        if not any(x.is_Pow and x.base == low and (x.exp / n).is_positive for x in self._given):
            if n < 0 if n.is_Integer else not (n == S.Half and low.is_nonnegative):
                self.require_positive(magnitude(low) if n.is_Integer else low)
        self.rules[rule.name] = None
        roots = {sp.sqrt(low): self.signed(sp.sqrt(low))} if n.is_Rational and n.q == 2 else {}
        return self.signed(low**n), rule.difference(low, high, step(width), n).xreplace(roots)

    def _of_call(self, call: Expr) -> tuple[Expr, Expr]:
        record, (*others, high) = record_of(call), call.args
        if record is None or record.difference is None:
            return call, S.Zero
        low, width = self.parts(high)
        if self.is_small(high) and self._is_nonzero(call.func(*others, 0)):
            low, width = S.Zero, high
            self.region[within(high, sp.Rational(SMALL))] = None
        base = call.func(*others, low)
        if width == 0:
            if record.complement and self.is_small(call - 1):
                self.rules["the other tail"] = None
                return S.One, -record.complement(*call.args)
            return base, S.Zero
        if base not in self._given and not low.is_number:
            for inside in bounds_of(record.domain[-1], low):
                self.require_positive(inside)
        self.rules[f"the difference of {type(call).__name__}"] = None
        rest = record.difference(*others, low, high, step(width))
        return (S.Zero if base.is_number and not self._is_nonzero(base) else base), rest

    def _is_nonzero(self, number: Expr) -> bool:
        try:
            return bool(self.point.size(number) > 0)
        except NoValue:
            return False


def offsets(point: Point) -> dict[Expr, Expr]:
    """Each input that is near some value, as that value and the distance."""
    return {leaf: other + p.Intermediate(leaf - other) for leaf, other in point.near.items()}


def thresholds(site: Expr, point: Point) -> list[float]:
    """What may count as small: only what is like the sum beside its terms, or all that is."""
    ratio = float(point.size(site) / point.size(largest_term(site, point.size)))
    return [max(ratio, 1e-300) * 2**8, SMALL] if ratio < SMALL * 2**-16 else [SMALL]


def differences(site: Expr, point: Point) -> Iterator[Rewrite]:
    """For a sum that cancels, or a call near one of its zeros."""
    cancels: tuple[Any, ...] = ()
    if site.is_Add:
        largest = point.size(largest_term(site, point.size))
        large = [x for x in site.args if point.size(x) > largest * SMALL]
        cancels = (within(site, magnitude(min(large, key=sp.count_ops)) / _CANCELS),)
        for part in dict.fromkeys([sp.Add(*large), site]):
            formula = site - part + step(in_lowest_terms(part))
            yield Rewrite(
                formula, StableForm("reduced", "With the terms that cancel taken out."), (), cancels
            )
    for small, is_far in [(0, False), *itertools.product(thresholds(site, point), (False, True))]:
        opening = Opening(lambda call: not getattr(record_of(call), "difference", None))
        opened, near = opening(site), point.near if small and site.has(*point.near) else {}
        moved = offsets(point) if near else {}
        back = {value: leaf for leaf, value in moved.items()}
        close = [within(leaf - other, magnitude(other) / 2) for leaf, other in near.items()]
        split = Split(point, small, opened)
        if is_far and opened == (opened := split.far_forms(opened)):
            continue
        pairs = map(split.parts, sp.Add.make_args(split.signed(opened).xreplace(moved)))
        base, rest = (sp.Add(*side) for side in zip(*pairs, strict=True))
        formula = step(min(in_lowest_terms(base), base, key=sp.count_ops)) + rest
        if rest == 0 and not split.rules:
            continue
        rules = " and ".join(list(split.rules)[-2:]) or "the distance of its inputs"
        formula, conditions, region = (
            opening.closed(sp.Tuple(*parts).xreplace(back))
            for parts in ([formula], [*split.conditions, *close], split.region or cancels)
        )
        form = StableForm("by_differences", f"By {rules}.")
        yield Rewrite(formula[0], form, (*conditions,), (*region,))
