"""Mends a formula point by point, with the cheapest rewrite that spoils no other point."""

import contextlib
import math
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

import sympy as sp
from sympy import Expr

from derive.calculus.rewriting import rebuild
from derive.codegen.passes import primitives as p
from derive.codegen.passes.accuracy.forms import parts_of
from derive.codegen.passes.accuracy.proposals import Offer, Proposals
from derive.codegen.passes.accuracy.rounding import EPS, ErrorEstimate, NoValue, Point
from derive.codegen.passes.accuracy.sampling import Domain, approaches, points, typical
from derive.functions.record import Between

# In units of the unavoidable error: what is worth a rewrite, what counts against one, and what
# one may cause.
_URGENT, _FAILS, _HARMLESS = 2.0**13, 2.0**9, 2.0**7
_GAIN = 16
_MOST_ATTEMPTS, _MOST_JUDGED = 10, 8
_MOST_WORK = 100_000
_LONGEST = 60  # the most operations that one rewrite may add
_PATCH_COST, _CALL_COST = 6, 8


def _units(estimate: ErrorEstimate, point: Point) -> float:
    if estimate.breaks:
        return 1 / EPS if estimate.is_finite else math.inf
    return 1.0 if point.has_zero else min(estimate.loss, 1 / EPS)


def _cost(formula: Expr) -> float:
    """Of an ordinary entry, in additions. What is seldom needed counts for less."""
    usual = set(parts_of(formula, careful=False))
    total = 0.0
    for part in parts_of(formula):
        if isinstance(part, p.Patched | p.Horner):
            own = _PATCH_COST if isinstance(part, p.Patched) else 2 * len(part.args)
        elif isinstance(part, p.Intermediate | sp.Tuple | p.Where | sp.Abs) or part.is_Relational:
            own = int(not isinstance(part, p.Intermediate | sp.Tuple))
        elif part.is_Pow:
            own = 1 + (not part.exp.is_Integer) * (2 if (2 * part.exp).is_Integer else 12)
        else:
            calls = 3 if isinstance(part, Between) else 1
            own = calls * _CALL_COST if part.is_Function else max(len(part.args) - 1, 0)
        total += 0 if part.is_number else own if part in usual else own / 8
    return total


def _detour(careful: Expr) -> float:
    """What an entry costs that takes the careful form."""
    return _cost(careful) + 4 * _PATCH_COST


class _Search:
    def __init__(self, formula: Expr, domains: Mapping[Expr, Domain]) -> None:
        self.true = self.formula = formula
        self.work = 0  # in operations estimated, so that it is the same on every machine
        self.estimates: dict[Point, ErrorEstimate] = {}
        self.ordinary, *others = points(formula, domains)
        self._add([self.ordinary, *others])
        self.typical = typical(domains)

    def _add(self, more: Iterable[Point]) -> None:
        for point in more:
            with contextlib.suppress(NoValue):
                true = None if self.formula is self.true else self.true
                self.estimates[point] = point.estimate(self.formula, true)

    def run(self) -> Expr:
        start, hopeless, attempts = dict(self.estimates), set[Any](), _MOST_ATTEMPTS
        for point in [x for x in self.estimates if x.leads]:
            while (
                attempts
                and self.work < _MOST_WORK
                and _units(self.estimates[point], point) > _URGENT
            ):
                self._add([point])  # its parts may have been renewed since
                estimate = self.estimates[point]
                # Points that fail in the same parts, with the same parts small, fail alike.
                if (kind := (_faults(estimate), _regime(point, _faults(estimate)))) in hopeless:
                    break
                attempts -= 1
                if not self._mend(point, estimate):
                    hopeless.add(kind)
        now = {point: self.estimates[point] for point in start}
        is_better = self._failures(now) < self._failures(start)
        return self._gated(self.formula) if is_better else self.true

    def _failures(self, estimates: Mapping[Point, ErrorEstimate]) -> int:
        return sum(_units(estimate, point) > _FAILS for point, estimate in estimates.items())

    def _mend(self, point: Point, estimate: ErrorEstimate) -> bool:
        """A group's best rewrite is taken at once only if it leaves no point of its kind."""
        self._add(approaches(point, self.ordinary))
        options: list[tuple[int, float, int, Expr, dict[Point, ErrorEstimate]]] = []
        fault = _faults(estimate)
        alike = [x for x, own in self.estimates.items() if _faults(own) == fault]
        alike = [x for x in alike if _regime(x, fault) == _regime(point, fault)]
        for group in Proposals(point, estimate).groups():
            self.work += _MOST_WORK // 50
            offers = _helpful(group, point, self.formula)
            for formula in sorted(dict.fromkeys(offers), key=self._price)[:_MOST_JUDGED]:
                if (estimates := self._judged(formula)) is not None:
                    failures = self._failures(estimates)
                    options.append(
                        (failures, self._price(formula), len(options), formula, estimates)
                    )
                    if not failures:
                        break
            if options and not self._failures({x: min(options)[-1][x] for x in alike}):
                break
        if options:
            self.formula, self.estimates = min(options)[-2:]
        return bool(options)

    def _share(self, test: Any) -> float:
        """Of typical entries, for which it holds."""
        return sum(point.passes(test) for point in self.typical) / len(self.typical)

    def _price(self, formula: Expr) -> float:
        patches = formula.atoms(p.Patched)
        return _cost(formula) + sum(self._share(x.test) * _detour(x.careful) for x in patches)

    def _gated(self, expr: Expr) -> Expr:
        """Each patch behind one cheap test. Its other tests are made only where that one holds."""
        if not isinstance(expr, p.Patched):
            return rebuild(expr, self._gated)
        plain, careful = self._gated(expr.plain), self._gated(expr.careful)

        def price(test: Any) -> float:
            return _cost(sp.Tuple(plain, test)) + self._share(test) * _detour(expr.careful)

        tests = list(sp.And.make_args(expr.test))
        if (gate := min([expr.test, *sp.ordered(tests)], key=price)) != expr.test:
            careful = p.Where(sp.And(*(x for x in tests if x != gate)), careful, plain)
        return p.Patched(plain, gate, careful, *expr.args[3:])

    def _judged(self, formula: Expr) -> dict[Point, ErrorEstimate] | None:
        """The estimates for another formula, unless it is worse somewhere."""
        estimates, length = dict(self.estimates), _length(formula)
        notes = formula.atoms(p.Intermediate) - self.formula.atoms(p.Intermediate)
        new, old = ({x.test for x in side.atoms(p.Patched)} for side in (formula, self.formula))
        tests = new - old
        # A patch changes nothing where its test fails.
        is_local = bool(tests) and not any(x.args[1:] for x in notes)
        for point, before in self.estimates.items():
            if not is_local or any(map(point.passes, tests)):
                self.work += length
                after = estimates[point] = point.estimate(formula, self.true)
                if _units(after, point) > max(_HARMLESS, 4 * _units(before, point)):
                    return None
        return estimates


def _faults(estimate: ErrorEstimate) -> tuple[Expr, ...]:
    return estimate.out_of_range[:1] + estimate.sites[:1]


def _regime(point: Point, parts: tuple[Expr, ...]) -> tuple[Any, ...]:
    """Each input's sign, and whether it is small or large, or near something."""
    leaves = sp.Tuple(*parts).free_symbols
    values = (value for leaf, value in point.inputs.items() if leaf in leaves)
    return *((x > 0, abs(x) < 0.05, abs(x) > 16) for x in values), *point.near.items()


def _helpful(offers: Iterator[Offer], point: Point, whole: Expr) -> Iterator[Expr]:
    """The whole formula with each replacement that is much better than its part, at the point."""
    for target, new in offers:
        with contextlib.suppress(NoValue):
            before, after = point.estimate(target), point.estimate(new, target)
            is_sharp = after.loss < max(_HARMLESS, min(before.loss, 1 / EPS) / _GAIN)
            is_better = not after.breaks and (before.breaks or after.loss < before.loss / _GAIN)
            is_sharp |= not before.is_finite  # a later rewrite may restore the digits
            if is_better and is_sharp and _length(new) - _length(target) < _LONGEST:
                yield _replaced(whole, target, new)


def _length(expr: Expr) -> int:
    return sum(1 for part in parts_of(expr) if part.args and not part.is_number)


def _replaced(whole: Expr, target: Expr, new: Expr) -> Expr:
    """Tests stay as they are: each reads the plain value, which is there anyway."""
    if whole == target:
        return new
    if whole == new or whole.is_Relational or not whole.has(target):
        return whole
    return whole.func(*(_replaced(arg, target, new) for arg in whole.args))


@lru_cache(maxsize=2048)
def mended(formula: Expr, domains: tuple[tuple[Expr, Domain], ...]) -> Expr:
    """A formula in these symbols, with all that the mechanisms can do for it."""
    return _Search(formula, dict(domains)).run()
