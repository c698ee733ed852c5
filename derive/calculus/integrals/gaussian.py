"""Antiderivatives of products of polynomials, exponentials, phi and Phi, by parts."""

from collections import defaultdict
from dataclasses import dataclass

import sympy as sp
from sympy import Expr, S

from derive.calculus.polynomials import distributed
from derive.calculus.signs import Signs
from derive.calculus.work import Stuck
from derive.functions import Phi, phi

_HIGHEST_DEGREE = 12


@dataclass(frozen=True)
class GaussianIntegrand:
    """exp(a * x**2 + b * x), times Phi of each of `cdfs`."""

    a: Expr
    b: Expr
    cdfs: tuple[Expr, ...]


@dataclass(frozen=True)
class Leftover:
    """weight * phi(u) * u' * Phi(v), which has no antiderivative in these functions."""

    weight: Expr
    u: Expr
    v: Expr


def _tidy(expr: Expr) -> Expr:
    return sp.factor(sp.together(expr))


class Gaussian:
    """With `upper`, tails are written as upper ones, which vanish at infinity."""

    def __init__(self, x: Expr, signs: Signs, upper: bool) -> None:
        self.x, self.signs, self.side = x, signs, -1 if upper else 1

    def antiderivative(self, body: Expr) -> tuple[Expr, list[Leftover]] | None:
        """A function whose slope is `body` less the leftovers, or None for another kind."""
        pending: dict[GaussianIntegrand, Expr] = defaultdict(lambda: S.Zero)
        if not self._collect(body, pending):
            return None
        parts, leftovers = [], []
        while pending:
            shape = max(pending, key=lambda shape: len(shape.cdfs))
            polynomial = sp.Poly(pending.pop(shape), self.x)
            if polynomial.degree() > _HIGHEST_DEGREE:
                raise Stuck(f"the polynomial in it has a degree above {_HIGHEST_DEGREE}")
            if polynomial.is_zero:
                continue
            factor, rest = self._reduced(polynomial, shape)
            cdfs = sp.Mul(*map(Phi, shape.cdfs))
            u, height = self._bell(shape) if shape.a != 0 else (S.Zero, S.One)
            bell = height * phi(u) if shape.a != 0 else sp.exp(shape.b * self.x)
            parts.append(self._gathered(factor, bell) * cdfs)
            for k, v in enumerate(shape.cdfs):
                others = sp.Mul(*map(Phi, shape.cdfs[:k] + shape.cdfs[k + 1 :]))
                self._collect(-factor * bell * v.diff(self.x) * phi(v) * others, pending)
            if (weight := _joined(rest * height)) == 0:
                continue
            weight, count = _joined(weight / u.diff(self.x)), len(shape.cdfs) + 1
            if all(_tidy(v - u) == 0 for v in shape.cdfs):
                parts.append(weight * Phi(u) ** count / count)
            elif count == 2:
                leftovers.append(Leftover(weight, u, shape.cdfs[0]))
            else:
                raise Stuck(f"the integral of {phi(u) * cdfs} has no closed form")
        return sp.Add(*parts), leftovers

    def _collect(self, body: Expr, pending: dict[GaussianIntegrand, Expr]) -> bool:
        x = self.x
        body = body.replace(lambda e: isinstance(e, Phi) and e.has(x), self._oriented)
        for term in distributed(body, x):
            polynomial, exponent, cdfs = S.One, S.Zero, []
            for factor in sp.Mul.make_args(term):
                base, power = factor.as_base_exp()
                if factor.is_polynomial(x) or not factor.has(x):
                    polynomial *= factor
                elif isinstance(base, phi) and not power.has(x):
                    polynomial *= (2 * sp.pi) ** (-power / 2)
                    exponent -= power * base.args[0] ** 2 / 2
                elif isinstance(base, Phi) and power.is_Integer and 0 < power <= _HIGHEST_DEGREE:
                    cdfs += [base.args[0]] * int(power)
                elif base == sp.E or (not base.has(x) and self.signs(base) == 1):
                    exponent += power * sp.log(base)
                else:
                    return False
            quadratic = _coefficients(exponent, x, 2)
            if quadratic is None or any(_coefficients(v, x, 1) is None for v in cdfs):
                return False
            a, b, c = quadratic
            pending[GaussianIntegrand(a, b, tuple(sp.ordered(cdfs)))] += polynomial * sp.exp(c)
        return True

    def _oriented(self, call: Expr) -> Expr:
        """Phi(v) and Phi(-v) in one spelling."""
        v = _tidy(call.args[0])
        line = _coefficients(v, self.x, 1)
        backwards = line is not None and self.signs(line[0]) == -self.side
        return 1 - Phi(_tidy(-v)) if backwards else Phi(v)

    def _reduced(self, polynomial: sp.Poly, shape: GaussianIntegrand) -> tuple[Expr, Expr]:
        """(R, c) with polynomial = R' + (2 a x + b) R + c."""
        a, b, x = shape.a, shape.b, self.x
        if a == 0 and b == 0:
            return polynomial.integrate().as_expr(), S.Zero
        if a == 0 and not self.signs(b):
            raise Stuck(f"it divides by {b}, which may be 0; give its symbols a narrower domain")
        left, found = list(reversed(polynomial.all_coeffs())), []
        lowest = 0 if a == 0 else 1
        for n in range(len(left) - 1, lowest - 1, -1):
            power, weight = n - lowest, left[n] / (b if a == 0 else 2 * a)
            found.append(weight * x**power)
            if lowest:
                left[power] -= b * weight
            if power:
                left[power - 1] -= power * weight
        return sp.Add(*found), left[0] if lowest else S.Zero

    def _bell(self, shape: GaussianIntegrand) -> tuple[Expr, Expr]:
        """(u, h) with exp(a x**2 + b x) = h * phi(u)."""
        if self.signs(shape.a) != -1:
            raise Stuck(
                f"{shape.a}, the factor of {self.x}**2 in the exponent, is not known to be negative"
            )
        u = self.side * sp.sqrt(-2 * shape.a) * _tidy(self.x + shape.b / (2 * shape.a))
        return _tidy(u), sp.sqrt(2 * sp.pi) * sp.exp(-(shape.b**2) / (4 * shape.a))

    def _gathered(self, polynomial: Expr, bell: Expr) -> Expr:
        constant, varying = bell.as_independent(self.x, as_Add=False)
        return _joined(polynomial * constant) * varying


def _joined(expr: Expr) -> Expr:
    """`expr` with one exponential in each term, and each exponent as one fraction."""
    groups: dict[Expr, Expr] = defaultdict(lambda: S.Zero)
    marks = {call: sp.Dummy() for call in sp.ordered(expr.atoms(sp.exp) | (expr.atoms() & {sp.E}))}
    exponents = {mark: call.as_base_exp()[1] for call, mark in marks.items()}
    for term in sp.Add.make_args(sp.expand(expr.xreplace(marks), power_base=False, log=False)):
        weight, growing = term.as_independent(*exponents, as_Add=False) if marks else (term, S.One)
        powers = growing.as_powers_dict() if growing != 1 else {}
        if powers.keys() - exponents.keys():
            return expr
        groups[_tidy(sp.Add(*(exponents[mark] * k for mark, k in powers.items())))] += weight
    return sp.Add(*(_tidy(weight) * sp.exp(exponent) for exponent, weight in groups.items()))


def _coefficients(expr: Expr, x: Expr, degree: int) -> list[Expr] | None:
    """From the highest power down, if `expr` is a polynomial in `x` of at most this degree."""
    if not expr.is_polynomial(x):
        return None
    found = [_tidy(weight) for weight in sp.Poly(expr, x).all_coeffs()]
    return None if len(found) > degree + 1 else [S.Zero] * (degree + 1 - len(found)) + found


def over_the_line(leftover: Leftover, x: Expr, signs: Signs) -> Expr:
    """By the standard integral of Phi(a + b u) phi(u), which is Phi(a / sqrt(1 + b**2))."""
    u, v = leftover.u, leftover.v
    b = _tidy(v.diff(x) / u.diff(x))
    a = _tidy(v - b * u)
    if not (direction := signs(u.diff(x))):
        raise Stuck(f"the sign of {u.diff(x)} is not known")
    return direction * leftover.weight * Phi(_tidy(a / sp.sqrt(_tidy(1 + b**2))))
