"""Brings a sum to differences that telescope, or to standard series, and records the way."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import sympy as sp
from sympy import Expr, S, gamma

from derive.calculus.definedness import keeps_values, require_defined
from derive.calculus.limits import limit
from derive.calculus.polynomials import distributed
from derive.calculus.signs import Signs
from derive.calculus.summation import standard
from derive.calculus.summation.rational import partial_fractions, tidy, with_fewest_calls
from derive.calculus.summation.terms import Kernel, NoClosedForm, Reader
from derive.calculus.work import Stuck, Work
from derive.core.graph import Graph
from derive.core.summation import MOST_TERMS, Summation
from derive.core.symbols import bounds
from derive.core.variable import Var, is_whole

_HIGHEST_DEGREE = 12


class Part(NamedTuple):
    """A share of the sum: as sums that are known by these `names`, and their value."""

    known: Expr
    value: Expr
    names: tuple[str, ...]


def closed_form(total: Summation, graph: Graph, work: Work) -> Part | None:
    """No name in `total` may hide its variable."""
    if (few := total.written_out()) is not None:
        return Part(total, few, ("adding up",)) if few.is_Rational else None
    for way in (_Summer.by_kernels, _Summer.by_differences):
        trial = Work(stated=work.stated)
        with suppress(NoClosedForm, Stuck):
            summer = _Summer(total, graph, Signs(trial))
            parts = list(way(summer))
            known, value = (sp.Add(*(part[k] for part in parts)) for k in (0, 1))
            value = tidy(value)
            known = sp.collect(known, list(sp.ordered(known.atoms(Summation))), tidy, exact=True)
            if value.has(sp.zoo, sp.nan, sp.oo, -sp.oo, sp.I):
                break
            require_defined(value, sp.Tuple(total, work.stated), graph, trial, work.is_strict)
            work.obligations += trial.obligations
            names = tuple(dict.fromkeys(name for part in parts for name in part.names))
            return Part(known, value, names)
    return None


class _Summer:
    def __init__(self, total: Summation, graph: Graph, signs: Signs) -> None:
        self.body, self.var, self.low, self.high = total.args
        self.graph, self.signs = graph, signs
        if self.high != sp.oo and signs(self.high - self.low + 1, strict=False) not in (0, 1):
            raise NoClosedForm  # with fewer than no terms, it would not be 0
        # It has no sign, since it is moved beyond the sum's ends.
        self.j = Var(self.var.name)
        self.j.domain = S.Integers
        self.reader = Reader(self.j, self.low, self.high, signs)
        self.i = Var(self.var.name, nonnegative=True)
        self.i.domain, self.i.owner, self.i.tex = S.Naturals0, self.var.owner, self.var.tex

    def at(self, expr: Expr, value: Expr) -> Expr:
        return expr.xreplace({self.j: value})

    def by_kernels(self) -> Iterator[Part]:
        for kernel, weight in self.reader.read(self.body.xreplace({self.var: self.j})).items():
            if kernel.above or kernel.below:
                yield self._standard(*self.reader.cancelled(kernel, weight))
            else:
                yield from self._rational(kernel, weight)

    def by_differences(self) -> Iterator[Part]:
        """Terms that were typed as f(j + 1) - f(j)."""
        rest, before = distributed(self.body, self.var), []
        while rest:
            pairs = ((a, b) for a in rest for b in rest if sp.expand(a + self._next(b)) == 0)
            if (pair := next(pairs, None)) is None or pair[0] == pair[1]:
                raise NoClosedForm
            rest = [term for term in rest if term not in pair]
            before.append(-pair[1].xreplace({self.var: self.j}))
        yield self._telescoped(sp.Add(*before))

    def _next(self, term: Expr) -> Expr:
        return term.xreplace({self.var: self.var + 1})

    def _telescoped(self, before: Expr, last: Expr | None = None) -> Part:
        """`before` is the sum of the terms before j, less a constant."""
        if last is None and self.high == sp.oo:
            far = Var(self.j.name, positive=True)
            last = limit(self.at(before, far), far, sp.oo, "-", self.signs)
        elif last is None:
            last = self.at(before, self.high + 1)
        step = self.at(before, self.var + 1) - self.at(before, self.var)
        known = Summation(step, self.var, self.low, self.high)
        return Part(known, last - self.at(before, self.low), ("telescoping",))

    def _degree(self, polynomial: Expr) -> int:
        degree = max(0, sp.degree(sp.expand(polynomial), self.j))
        if degree > _HIGHEST_DEGREE:
            raise NoClosedForm
        return int(degree)

    def _differences(self, polynomial: Expr) -> Iterator[Expr]:
        """Itself, its difference from one j to the next, the difference of that, and so on."""
        for _ in range(self._degree(polynomial) + 1):
            yield (polynomial := sp.expand(polynomial))
            polynomial = self.at(polynomial, self.j + 1) - polynomial

    def _rational(self, kernel: Kernel, weight: Expr) -> Iterator[Part]:
        j, z = self.j, kernel.rising / kernel.falling
        if kernel.falling != 1:
            if not self.signs(kernel.falling):
                raise NoClosedForm
            weight *= kernel.falling**self.high
        terms = partial_fractions(weight, j)
        whole, fractions = sp.sift(terms, lambda term: term.is_polynomial(j), binary=True)
        if (polynomial := sp.Add(*whole)) != 0:
            if self.high == sp.oo:  # as a case of the negative binomial series
                own = (sp.expand(j - self.low + 1),)
                yield self._standard(Kernel(z, S.One, own, own), polynomial)
            else:
                yield self._powers(polynomial) if z == 1 else self._geometric(polynomial, z)
        poles = [self._pole(fraction) for fraction in fractions]
        if poles and z == 1:
            yield self._harmonic(poles)
        else:
            yield from (self._logarithmic(z, *pole) for pole in poles)

    def _powers(self, polynomial: Expr) -> Part:
        """By Newton's series, whose terms sum as powers integrate."""
        before = sp.Add(
            *(
                self.at(difference, 0) * sp.Mul(*((self.j - m) / (m + 1) for m in range(k + 1)))
                for k, difference in enumerate(self._differences(polynomial))
            )
        )
        return self._telescoped(sp.factor(before))

    def _geometric(self, polynomial: Expr, z: Expr) -> Part:
        terms = enumerate(self._differences(polynomial))
        before = z**self.j * sp.Add(*(-(z**k) * x / (1 - z) ** (k + 1) for k, x in terms))
        part = self._telescoped(before)
        if keeps_values(1 / (1 - z), self.signs.work.stated, self.graph):
            return part
        if not _is_one_at_an_end(z) and self.signs(1 - z):
            return part
        cases = (tidy(self._powers(polynomial).value), sp.Eq(z, 1)), (tidy(part.value), True)
        own = Summation(self.at(polynomial * z**self.j, self.var), self.var, self.low, self.high)
        return Part(own, sp.Piecewise(*cases), ("the geometric sum",))

    def _pole(self, fraction: Expr) -> tuple[Expr, Expr, int]:
        """(c, a, n) for c / (j + a)**n."""
        weight, power = sp.factor(fraction).as_independent(self.j, as_Add=False)
        line, order = power.as_base_exp()
        slope = self.reader.slope(line)
        line = sp.expand(line / slope)
        if not self.reader.is_positive_at(line, self.low):
            raise NoClosedForm
        return weight * slope**order, line - self.j, int(-order)

    def _harmonic(self, poles: list[tuple[Expr, Expr, int]]) -> Part:
        """Simple poles whose weights cancel leave nothing at infinity; others diverge."""
        if self.high == sp.oo and sp.cancel(sp.Add(*(c for c, _, n in poles if n == 1))) != 0:
            raise NoClosedForm
        before = sp.Add(
            *(
                c * (-1) ** (n - 1) / sp.factorial(n - 1) * sp.polygamma(n - 1, self.j + a)
                for c, a, n in poles
            )
        )
        last = S.Zero if self.high == sp.oo else None
        return self._telescoped(with_fewest_calls(before), last=last)

    def _logarithmic(self, z: Expr, weight: Expr, a: Expr, order: int) -> Part:
        first = self.low + a
        if self.high != sp.oo or order != 1 or not first.is_Integer or first > MOST_TERMS:
            raise NoClosedForm
        if z != -1:
            standard.require_convergence(z, self.signs)
        head, weight = sp.Add(*(z**m / m for m in range(1, first))), weight / z**a
        known = Summation(z ** (self.i + 1) / (self.i + 1), self.i, 0, sp.oo)
        value = -sp.log(1 - z)
        return Part(weight * (known - head), weight * (value - head), ("the logarithm's series",))

    def _standard(self, kernel: Kernel, polynomial: Expr) -> Part:
        """Any factorial below the line may be the one that starts the series."""
        for start in kernel.below:
            since = len(self.signs.work.obligations)
            with suppress(NoClosedForm):
                if self.reader.slope(start) == 2:
                    return self._alternate_terms(kernel, polynomial, start)
                return self._moments(kernel, polynomial, start)
            del self.signs.work.obligations[since:]
            self.signs = self.reader.signs = Signs(self.signs.work)
        raise NoClosedForm

    def _term(self, kernel: Kernel, weight: Expr, j: Expr) -> Expr:
        above, below = (sp.Mul(*map(gamma, args)) for args in (kernel.above, kernel.below))
        falling = S.One if kernel.falling == 1 else kernel.falling ** (self.high - j)
        return self.at(weight * above, j) / self.at(below, j) * kernel.rising**j * falling

    def _before(self, kernel: Kernel, weight: Expr, origin: Expr) -> Expr:
        """The terms from `origin` on that the sum leaves out. Before `origin`, all are 0."""
        missing = sp.expand(self.low - origin)
        is_whole_gap = missing.is_Integer and missing <= MOST_TERMS
        if not is_whole_gap and not (is_whole(missing) and self.signs(missing, False) == -1):
            raise NoClosedForm
        if not all(self.reader.is_positive_at(line, origin) for line in kernel.above):
            raise NoClosedForm
        count = missing if is_whole_gap else 0
        return sp.Add(*(self._term(kernel, weight, origin + k) for k in range(count)))

    def _moments(self, kernel: Kernel, polynomial: Expr, start: Expr) -> Part:
        origin = sp.expand(self.j + 1 - start)
        if origin.has(self.j):
            raise NoClosedForm
        outside, last = self._before(kernel, polynomial, origin), self.high
        below, weight = [*kernel.below], kernel.rising**origin
        below.remove(start)
        if self.high != sp.oo:
            last, beyond = self._end(kernel, polynomial)
            outside += beyond
            weight *= kernel.falling ** (self.high - last)
            if self.signs(sp.expand(last - origin), False) not in (0, 1):
                raise NoClosedForm
        shape = standard.SeriesTerm(
            kernel.rising,
            kernel.falling,
            sp.expand(last - origin),
            *(
                self._offsets(args, side, origin)
                for args in (kernel.above, below)
                for side in (1, -1)
            ),
        )
        series = (standard.INFINITE if last == sp.oo else standard.FINITE).get(shape.counts)
        if series is None or sum(shape.counts) != len(kernel.above) + len(below):
            raise NoClosedForm
        known, value, names = -outside, -outside, list[str]()
        for k, difference in enumerate(self._differences(polynomial)):
            if (share := sp.factor(self.at(difference, origin) / sp.factorial(k))) != 0:
                if (moment := series(shape, k, self.i, self.signs)) is None:
                    raise NoClosedForm
                share = tidy(share * weight * moment.weight)
                known += share * Summation(moment.term, self.i, 0, moment.last)
                value, names = value + share * moment.value, [*names, moment.name]
        return Part(known, value, tuple(names))

    def _offsets(self, lines: Iterable[Expr], slope: int, origin: Expr) -> tuple[Expr, ...]:
        own = (line for line in lines if self.reader.slope(line) == slope)
        return tuple(sp.expand(self.at(line, origin)) for line in own)

    def _end(self, kernel: Kernel, weight: Expr) -> tuple[Expr, Expr]:
        """The j after which a factorial makes all terms 0, and the terms left out till then."""
        for line in kernel.below:
            last = sp.expand(line + self.j - 1)
            if (missing := last - self.high).is_Integer and missing <= MOST_TERMS:
                if all(self.reader.is_positive_at(above, last) for above in kernel.above):
                    terms = (self._term(kernel, weight, last - k) for k in range(missing))
                    return last, sp.Add(*terms)
        raise NoClosedForm

    def _alternate_terms(self, kernel: Kernel, weight: Expr, start: Expr) -> Part:
        """Every other term of the exponential series: cosh and sinh, or cos and sin."""
        offset, z = start - 2 * self.j - 1, kernel.rising
        is_plain = kernel == replace(Kernel(z), below=(start,)) and not weight.has(self.j)
        if not is_plain or self.high != sp.oo or not offset.is_Integer:
            raise NoClosedForm
        is_wave, origin, odd = z.could_extract_minus_sign(), -(offset // 2), offset % 2
        square = -z if is_wave else z
        root = sp.Mul(*(base ** (power / 2) for base, power in square.as_powers_dict().items()))
        if not root.is_real:
            raise NoClosedForm
        curve = ((sp.cosh, sp.sinh), (sp.cos, sp.sin))[is_wave][odd]
        term = (-1 if is_wave else 1) ** self.i * root ** (2 * self.i + odd)
        known = Summation(term / sp.factorial(2 * self.i + odd), self.i, 0, sp.oo)
        share, outside = weight * z**origin / root**odd, self._before(kernel, weight, origin)
        name = f"the series of {curve.__name__}"
        return Part(share * known - outside, share * curve(root) - outside, (name,))


def _is_one_at_an_end(ratio: Expr) -> bool:
    """As a discount in [0, 1] is. A guess at a sign would overlook that one value."""
    ends = ((var, end) for var in ratio.atoms(Var) for end in bounds(var.domain)[:2])
    closed = [
        (var, end) for var, end in ends if end.is_finite and var.domain.contains(end) == sp.true
    ]
    return any(ratio.xreplace(dict(own)) == 1 for own in (closed, *([pair] for pair in closed)))
