"""Derivatives, integrals, roots, maxima and limits, each by a numerical method."""

from collections.abc import Callable, Sequence
from functools import partial

import sympy as sp
from mpmath import mp, mpf
from sympy import Expr

from derive.core import nodes
from derive.core.chance import AVERAGES
from derive.core.recurrences import Recurrence
from derive.core.summation import Summation
from derive.core.symbols import bounds
from derive.core.variable import Var
from derive.oracle import arithmetic  # noqa: F401  (it enters its rules)
from derive.oracle.certified import Integrator
from derive.oracle.chance import against_the_density
from derive.oracle.compiler import RULES
from derive.oracle.enclosure import integrand
from derive.oracle.frame import Compiled, Frame, Place
from derive.oracle.matrices import Matrices, OutsideItsDomain
from derive.oracle.maxima import maximum
from derive.oracle.recurrences import one_step_after_another
from derive.oracle.roots import find_root
from derive.oracle.rounding import note_sum
from derive.oracle.series import terms_of
from derive.oracle.special import NearOne, Real, Undefined, Unreliable, exact_sum

_FINER = 12
_FARTHER = 81  # powers of ten, so that an error like t**(-1/4) does not show in a limit
_LEAST_FLOAT = -1074  # its binary exponent
_MOST_EXTRA = 330

RULES.rule(Recurrence)(one_step_after_another)
RULES.rule(*AVERAGES)(against_the_density)


def _difference(a: Real, b: Real) -> Real:
    if isinstance(a, NearOne) and isinstance(b, NearOne) and abs(a.rest) < 0.5:
        a, b = b.rest, a.rest
    return exact_sum((a, mp.fneg(b, exact=True)))


class Analysis(Matrices):
    @RULES.rule(nodes.Slope)
    def _central_difference(self, expr: nodes.Slope) -> Compiled:
        """Move one raw entry, and recompute all that depends on it."""
        of, wrt, moves = self(expr.args[0]), expr.symbol, nodes.moves_of(expr.args[1])
        current = self(wrt)
        along = None if expr.along is None else self(expr.along)
        indices = {} if along else {a: self.position(moves.get(a, a.position)) for a in wrt.axes}

        low, high = (float(end) if end.is_number else mp.nan for end in bounds(wrt.domain)[:2])
        digits_are_cheap = not self.contains(expr, sp.Integral, *AVERAGES)

        def difference(frame: Frame, place: Place) -> Real:
            entry = {axis: index(frame, place) for axis, index in indices.items()}
            if not along and current(frame, {**place, **entry}) == mp.ninf:  # no step moves it
                return mp.zero if mp.isfinite(of(frame, place)) else mp.nan
            extra = frame.digits // 2 + 2
            size = 1 if along else mp.mag(current(frame, {**place, **entry}) or mp.one)
            step = mp.ldexp(1, size - int(extra * 3.33))
            if digits_are_cheap:
                # Small beside the entry, beside 1, and beside the gap between two floats.
                step = mp.ldexp(1, min(size, 1) - int((extra + _FINER) * 3.33))
                extra += _FINER + min(int(abs(size) / 3.32), _MOST_EXTRA)
            was_read = False

            def moved(by: Real) -> Real:
                def source(at: Place) -> Real:
                    nonlocal was_read
                    if any(at[axis] != i for axis, i in entry.items()):
                        return current(frame, at)
                    shift = by * along(frame, at) if along else by
                    was_read |= bool(shift)
                    return exact_sum((current(frame, at), shift))

                return of(frame.displacing(wrt, source, frame.digits + extra, entry), place)

            with mp.extradps(extra):
                x = None if along else current(frame, {**place, **entry})
                step *= -1 if x == high else 1
                above = moved(step)
                if not was_read and mp.isfinite(above):
                    return mp.zero
                if x in (low, high):  # only one side lies in the domain
                    terms = ((above, 4), (moved(mp.zero), -3), (moved(2 * step), -1))
                    rise = exact_sum(mp.fmul(y, k, exact=True) for y, k in terms)
                else:
                    rise = _difference(above, moved(-step))
                level = min(abs(above), abs(above.rest)) if isinstance(above, NearOne) else above
                if level and (not rise or mp.mag(level) - mp.mag(rise) > mp.prec - 20):
                    frame.run.cancelled = True  # it is flat here, or rounding hides the slope
                    frame.run.blurred |= mp.mag(level) - mp.prec - mp.mag(step) > _LEAST_FLOAT
                return rise / (2 * step)

        def within_domains(frame: Frame, place: Place) -> Real:
            try:
                return difference(frame, place)
            except OutsideItsDomain as error:
                of(frame, place)  # it raises too, unless only the step has left the domain
                raise Undefined(f"within a step of here, {error}") from None

        return self._remembered(expr, within_domains)

    def _function_of(self, body: Expr, var: Var) -> Callable[[Frame, Place], Callable[..., Real]]:
        inner = self(body)
        return lambda frame, place: lambda x: inner(frame.fixing({var: x}), place)

    @RULES.rule(sp.Integral)
    def _quadrature(self, expr: sp.Integral) -> Compiled:
        ((var, low, high),) = expr.limits
        f, start, end = self._function_of(expr.function, var), self(low), self(high)

        integrate = Integrator()

        def quadrature(frame: Frame, place: Place) -> Real:
            run, ends = frame.run, (start(frame, place), end(frame, place))
            before = run.cancelled, run.borderline, run.lost
            enclosed = partial(integrand, self, expr.function, var, frame, place)
            value = integrate(f(frame, place), enclosed, *ends, frame)
            run.cancelled, run.borderline, run.lost = before  # in the tails it does no harm
            return value

        return self._remembered(expr, quadrature)

    @RULES.rule(Summation)
    def _term_by_term(self, expr: Summation) -> Compiled:
        f, (low, high) = self._function_of(*expr.args[:2]), map(self, expr.args[2:])

        def add_up(frame: Frame, place: Place) -> Real:
            run, ends = frame.run, (low(frame, place), high(frame, place))
            terms = terms_of(f(frame, place), *ends, mp.dps)
            run.steps += len(terms)
            note_sum(run, terms, total := exact_sum(terms), True)
            return total

        return self._remembered(expr, add_up)

    @RULES.rule(nodes.Root)
    def _bracketed_search(self, expr: nodes.Root) -> Compiled:
        f = self._function_of(*expr.args)
        low, high = map(self, bounds(expr.args[1].domain)[:2])

        def solve(frame: Frame, place: Place) -> Real:
            run, ends = frame.run, (low(frame, place), high(frame, place))
            before = run.cancelled, run.borderline, run.lost
            value = find_root(f(frame, place), *ends, frame.digits)
            run.cancelled, run.borderline, run.lost = before  # a residual of zero is the aim
            return value

        return self._remembered(expr, solve)

    @RULES.rule(nodes.Argmax)
    def _ascent(self, expr: nodes.Argmax) -> Compiled:
        """From differences of the objective, or of its log if it is a product."""
        objective, parameters, which = expr.args
        if objective.is_positive:
            objective = sp.log(objective, evaluate=False)
        parts = [self(objective), *(self(nodes.Slope(objective, p)) for p in parameters)]
        domains = [[self(end) for end in bounds(p.domain)[:2]] for p in parameters]

        def climb(frame: Frame, place: Place) -> Real:
            def at(part: Compiled, values: Sequence[Real]) -> Real:
                return part(frame.fixing(dict(zip(parameters, values, strict=True))), place)

            ends = [(low(frame, place), high(frame, place)) for low, high in domains]
            before = frame.run.cancelled, frame.run.borderline
            value, *slopes = (partial(at, part) for part in parts)
            best = maximum(value, slopes, ends, frame.digits)
            frame.run.cancelled, frame.run.borderline = before  # it is flat at the top
            return best[which]

        return self._remembered(expr, climb)

    @RULES.rule(sp.Limit)
    def _nearby_value(self, expr: sp.Limit) -> Compiled:
        body, var, point, direction = expr.args
        f, target = self._function_of(body, var), self(point)

        farther = 0 if self.is_costly(body) else _FARTHER

        def approach(frame: Frame, place: Place) -> Real:
            def near(times: int) -> list[Real]:
                """From each side, with the digits that a few cancelling orders take."""
                digits = times * (frame.digits + 2 + farther)
                with mp.extradps(3 * digits + 4 * farther):
                    x, far = target(frame, place), mpf(10) ** digits
                    beside = [x + (1 if side == "+" else -1) / far for side in str(direction)]
                    return list(map(f(frame, place), [mp.sign(x) * far] if mp.isinf(x) else beside))

            large = mpf(10) ** (frame.digits // 2 + 1)
            value, other = (2 * near(1))[:2]
            if abs(other - value) > (1 + abs(value)) / large:
                first, second = near(2)
                if abs(second - first) < abs(other - value) * 0.99:
                    raise Unreliable("the two sides come together too slowly")
                raise Undefined("the limits from the two sides differ")
            grows = abs(value) > large or (abs(value) > 30 and near(2)[0] / value > 1.5)
            return mp.sign(value) * mp.inf if grows else value

        return approach
