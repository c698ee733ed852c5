"""Leading terms as a variable t grows without bound, for every value of the other symbols."""

from dataclasses import dataclass

import sympy as sp
from sympy import Expr, S

from derive.calculus.signs import Sign
from derive.calculus.work import Stuck
from derive.core.symbols import bounds
from derive.functions import Phi, phi, record_of

Scale = tuple[Expr, Expr]  # (p, q) for t**p * log(t)**q, so that a faster scale sorts later
Rates = dict[Scale, Expr]

LOG_LOG: Scale = (S.Zero, S.Zero)  # stands for log(log(t))
LOG: Scale = (S.Zero, S.One)


@dataclass(frozen=True)
class Lead:
    """(weight + o(1)) * exp(sum of rate * scale). With a weight of 0 it is only an upper bound."""

    weight: Expr
    rates: Rates


_BOUNDED = Lead(S.Zero, {LOG_LOG: S.One})


def combined(first: Rates, second: Rates, times: Expr = S.One) -> Rates:
    sums = {s: sp.expand(first.get(s, 0) + times * second.get(s, 0)) for s in {*first, *second}}
    return {scale: rate for scale, rate in sums.items() if rate != 0}


class Growth:
    """Every method raises Stuck where it cannot tell."""

    def __init__(self, t: Expr, sign: Sign) -> None:
        self.t, self._sign = t, sign

    def sign(self, expr: Expr) -> int:
        if expr == 0:  # the weight of a mere bound
            raise Stuck("its terms cancel or oscillate")
        if not (found := self._sign(expr)):
            raise Stuck(f"the sign of {expr} is not known")
        return found

    def direction(self, rates: Rates) -> int:
        return self.sign(rates[max(rates)]) if rates else 0

    def limit(self, expr: Expr) -> Expr:
        lead = self.lead(expr)
        direction = self.direction(lead.rates)
        if direction > 0:
            return self.sign(lead.weight) * sp.oo
        return S.Zero if direction < 0 else lead.weight

    def spelled(self, rates: Rates) -> Expr:
        """The sum of rate * scale."""
        log = sp.log(self.t)
        scales = {(p, q): self.t**p * log**q if p or q else sp.log(log) for p, q in rates}
        return sp.Add(*(rate * scales[scale] for scale, rate in rates.items()))

    def lead(self, expr: Expr) -> Lead:
        if not expr.has(self.t):
            return Lead(expr, {})
        if expr == self.t:
            return Lead(S.One, {LOG: S.One})
        if expr.is_Add:
            return self._sum([self.lead(arg) for arg in sp.Add.make_args(sp.expand_mul(expr))])
        if expr.is_Mul:
            powers = [arg.args[0] for arg in expr.args if isinstance(arg, sp.exp)]
            found = self._exp(sp.Add(*powers))
            for lead in (self.lead(arg) for arg in expr.args if not isinstance(arg, sp.exp)):
                found = Lead(found.weight * lead.weight, combined(found.rates, lead.rates))
            return found
        if isinstance(expr, sp.exp):
            return self._exp(expr.args[0])
        if expr.is_Pow:
            return self._power(expr.base, expr.exp)
        if isinstance(expr, sp.log):
            return self._log(expr.args[0])
        return self._call(expr)

    def _sum(self, leads: list[Lead]) -> Lead:
        best, *others = leads
        for lead in others:
            direction = self.direction(combined(lead.rates, best.rates, -S.One))
            if direction >= 0:
                best = lead if direction else Lead(best.weight + lead.weight, best.rates)
        return best

    def _power(self, base: Expr, exponent: Expr) -> Lead:
        if exponent.has(self.t):
            return self._exp(exponent * sp.log(base))
        lead = self.lead(base)
        if not (exponent.is_Integer and exponent > 0):
            if self.sign(lead.weight) < 0 and not exponent.is_Integer:
                raise Stuck(f"{base} is negative")
        return Lead(lead.weight**exponent, combined({}, lead.rates, exponent))

    def _exp(self, exponent: Expr) -> Lead:
        rates, rest = Rates(), []
        for term in sp.Add.make_args(sp.expand(exponent, power_exp=False)):
            rate, varying = term.as_independent(self.t, as_Add=False)
            powers = varying.as_powers_dict()
            scale = S(powers.pop(self.t, 0)), S(powers.pop(sp.log(self.t), 0))
            if not powers and all(p.is_Rational for p in scale) and scale > LOG_LOG:
                rates = combined(rates, {scale: rate})
            else:
                rest.append(term)
        remainder = self.limit(sp.Add(*rest))
        if not remainder.is_infinite:
            return Lead(sp.exp(remainder), rates)
        for scale in ((S(9), S.Zero), (S.One, S.Zero), (S.Zero, S(2))):
            lead = self.lead(exponent / self.spelled({scale: S.One}))
            faster = lead.rates and self._sign(lead.rates[max(lead.rates)]) == 1
            if faster and self._sign(lead.weight) == -1:
                return Lead(S.Zero, {scale: -S.One})
        raise Stuck(f"the growth of {exponent} is not known")

    def _log(self, inner: Expr) -> Lead:
        lead = self.lead(inner)
        if self.sign(lead.weight) < 0:
            raise Stuck(f"{inner} is negative")
        if not lead.rates:
            return self.lead(inner - 1) if lead.weight == 1 else Lead(sp.log(lead.weight), {})
        p, q = scale = max(lead.rates)
        if scale == LOG_LOG:
            return _BOUNDED  # log(log(t)) is o(log(t)) too
        return Lead(lead.rates[scale], combined({}, {LOG: p, LOG_LOG: q}))

    def _call(self, call: Expr) -> Lead:
        record = record_of(call)
        if isinstance(call, sp.sign | sp.Heaviside):
            return Lead(call.func(self.sign(self.lead(call.args[0]).weight), *call.args[1:]), {})
        if isinstance(call, sp.floor | sp.ceiling):
            return self._stair(call)
        if record is None or record.smoothness == "jumps":
            raise Stuck(f"the growth of {call} is not known")
        if isinstance(call, sp.Abs):
            lead = self.lead(call.args[0])
            return Lead(abs(lead.weight), lead.rates)
        if isinstance(call, sp.Max | sp.Min):
            first, rest = call.args[0], call.func(*call.args[1:])
            ahead = self.sign(self.lead(first - rest).weight) > 0
            return self.lead(first if ahead == isinstance(call, sp.Max) else rest)
        try:
            if record.expansion is not None:
                return self.lead(record.expansion(*call.args))
            ends = [self.limit(arg) for arg in call.args]
            if isinstance(call, Phi) and ends[0] == -sp.oo:  # Mills' ratio
                return self.lead(-phi(call.args[0]) / call.args[0])
            if record.is_entire or all(map(self.is_inside, ends, record.domain)):
                value = call.func(*ends)
                if not value.has(sp.oo, -sp.oo, sp.AccumBounds):
                    return Lead(value, {})
            raise Stuck(f"the growth of {call} is not known")
        except Stuck:
            if record.is_entire and record.range.measure.is_finite:
                return _BOUNDED
            raise

    def _stair(self, call: Expr) -> Lead:
        x = call.args[0]
        if (end := self.limit(x)).is_infinite:
            return self.lead(x)
        if not end.is_Rational:
            raise Stuck(f"the growth of {call} is not known")
        side = self.sign(self.lead(x - end).weight) if end.is_Integer else 0
        return Lead(call.func(end + side * S.Half), {})

    def is_inside(self, value: Expr, domain: sp.Set) -> bool:
        if value.is_infinite or not isinstance(domain, sp.Interval):
            return bool(value.is_Integer and value in domain)
        low, high = bounds(domain)[:2]
        return all(
            end.is_infinite or self._sign(value - end) == side
            for end, side in ((low, 1), (high, -1))
        )
