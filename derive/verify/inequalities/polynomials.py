"""A formula as a factored quotient of polynomials in its symbols, powers and calls."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any, NamedTuple, TypeAlias

import sympy as sp
from flint import fmpq, fmpq_mpoly_ctx
from sympy import Expr, S

from derive.core.memo import memoised
from derive.functions import record_of
from derive.verify.inequalities.intervals import Encloser
from derive.verify.inequalities.terms import without_abs

_HIGHEST_POWER = 40
_MOST_TERMS = 400


class TooLarge(Exception):
    """The formula is not worth multiplying out, or it divides by zero."""


def rational(number: Any) -> Expr:
    return sp.Rational(int(number.p), int(number.q))


@dataclass(frozen=True)
class Multivariate:
    generators: tuple[Expr, ...]
    poly: Any  # FLINT's, with a variable for each generator

    @cached_property
    def expr(self) -> Expr:
        return sp.Add(*self.terms)

    @cached_property
    def terms(self) -> list[Expr]:
        return [self.term(powers, weight) for powers, weight in self.poly.terms()]

    def term(self, powers: tuple[int, ...], weight: Any) -> Expr:
        pairs = zip(self.generators, powers, strict=True)
        return without_abs(sp.Mul(rational(weight), *(t ** int(k) for t, k in pairs if k)))

    @cached_property
    def degrees(self) -> dict[Expr, int]:
        """Of the generators that it holds."""
        pairs = zip(self.generators, self.poly.degrees(), strict=True)
        return {t: int(k) for t, k in pairs if k > 0}

    def by_power(self, generator: Expr) -> dict[int, Expr]:
        """The coefficient of each power of one generator."""
        place, parts = self.generators.index(generator), defaultdict(list)
        for powers, weight in self.poly.terms():
            rest = (*powers[:place], 0, *powers[place + 1 :])
            parts[int(powers[place])].append(self.term(rest, weight))
        return {power: sp.Add(*terms) for power, terms in parts.items()}


@dataclass(frozen=True)
class Factorisation:
    """weight * the product of the factors, each to its power. It equals the formula wherever
    that has a value.
    """

    weight: Expr
    factors: list[tuple[Multivariate, int]]
    numerator: Multivariate
    denominator: Multivariate

    @cached_property
    def expr(self) -> Expr:
        return without_abs(sp.Mul(self.weight, *(f.expr**power for f, power in self.factors)))

    @property
    def is_irreducible(self) -> bool:
        return [power for _, power in self.factors] == [1]


class _Power(NamedTuple):
    """base ** (times * exponent), with a rational `times`."""

    base: Expr
    exponent: Expr
    times: Expr


class _Call(NamedTuple):
    head: str  # "+", "*", or "**" with a whole number as its second argument
    args: tuple[Any, ...]


Tree: TypeAlias = _Power | _Call | Expr  # the last is a rational number


class Factoriser:
    def __init__(self, enclose: Encloser) -> None:
        self._enclose = enclose

    @memoised
    def __call__(self, expr: Expr) -> Factorisation:
        form = _form(self._tree(expr))
        if _has_whole_roots(form):
            form = _form(self._tree(form.numerator.expr / form.denominator.expr))
        return form

    @memoised
    def _tree(self, expr: Expr) -> Tree:
        if expr.is_Rational:
            return expr
        if expr.is_Add or expr.is_Mul:
            return _Call("+" if expr.is_Add else "*", tuple(map(self._tree, expr.args)))
        if isinstance(expr, sp.exp) or expr == sp.E:
            return self._exp(expr.as_base_exp()[1])
        if expr.is_Pow:
            return self._power(expr)
        if isinstance(expr, sp.log):
            return self._log(expr.args[0])
        if (record := record_of(expr)) is not None:
            *others, last = (self(arg) for arg in expr.args)
            fixed = [form.expr for form in others]
            if record.mirror is not None and last.weight < 0:
                return self._tree(record.mirror(expr.func(*fixed, -last.expr)))
            if (call := expr.func(*fixed, last.expr)).func != expr.func:
                return self._tree(call)
            return _atom(call)
        return _atom(expr)

    def _is_positive(self, expr: Expr) -> bool:
        return self._enclose(expr).is_above_zero(strict=True)

    def _power(self, expr: Expr) -> Tree:
        base, exponent = expr.args
        if exponent.is_Integer:
            small = abs(exponent) <= _HIGHEST_POWER
            return _Call("**", (self._tree(base), int(exponent))) if small else _atom(expr)
        if self._is_positive(base):
            return self._exp(exponent * sp.log(base))
        return self._root(base, exponent) if exponent.is_Rational else _atom(expr)

    def _root(self, base: Expr, exponent: Expr) -> Tree:
        if base.is_Symbol:
            return _Power(base, S.One, exponent)
        whole = int(sp.floor(exponent))
        if abs(whole) > _HIGHEST_POWER:
            return _atom(base**exponent)
        power = _Call("**", (self._tree(base), whole))
        if whole == exponent:
            return power
        return _Call("*", (power, _Power(base, S.One, exponent - whole)))

    def _exp(self, exponent: Expr) -> Tree:
        factors: list[Tree] = []
        for term in self._terms(exponent):
            times, rest = term.as_coeff_Mul()
            logs = [f for f in sp.Mul.make_args(rest) if isinstance(f, sp.log)]
            if len(logs) != 1 or not self._is_positive(base := logs[0].args[0]):
                factors.append(_Power(sp.E, rest, times))
            elif rest == logs[0]:
                factors.append(self._root(base, times))
            else:
                factors.append(_Power(base, rest / logs[0], times))
        return _Call("*", (S.One, *factors))

    def _terms(self, expr: Expr) -> list[Expr]:
        """Terms that add up to `expr`, and that an equal formula is likely to share."""
        form = self(expr)
        generators, divisor = form.numerator.generators, form.denominator
        whole, rest = divmod(form.numerator.poly, divisor.poly)
        parts = [term / divisor.expr for term in Multivariate(generators, rest).terms]
        return [*Multivariate(generators, whole).terms, *parts]

    def _log(self, inner: Expr) -> Tree:
        """No factor is 0 where the logarithm has a value, so a weak sign is enough to split it."""
        form, terms = self(inner), list[Tree]()
        if form.weight == 0:
            raise TooLarge
        rest = sp.sign(form.weight)
        for prime, power in sp.factorrat(abs(form.weight), limit=1000).items():
            terms.append(_Power(sp.log(prime), S.One, S.One))
            terms[-1] = _Call("*", (S(power), terms[-1]))
        for factor, power in form.factors:
            if sign := self._enclose(factor.expr).sign(strict=False):
                rest *= sign ** abs(power)
                terms.append(_Call("*", (S(power), self._plain_log(sign * factor.expr))))
            else:
                rest *= factor.expr**power
        if rest == -1:
            raise TooLarge
        return _Call("+", (S.Zero, *terms, *([] if rest == 1 else [_atom(sp.log(rest))])))

    def _plain_log(self, inner: Expr) -> Tree:
        base, exponent = inner.as_base_exp()
        if base == sp.E:
            return self._tree(exponent)
        if exponent != 1 and self._is_positive(base):
            return self._tree(exponent * sp.log(base))
        return _atom(sp.log(inner))


def _atom(expr: Expr) -> _Power:
    return _Power(expr, S.One, S.One)


def _has_whole_roots(form: Factorisation) -> bool:
    """Whether some root of a sum is raised so far that the sum comes out."""
    sides = (form.numerator, form.denominator)
    return any(
        t.is_Pow and t.exp.is_Rational and not t.base.is_Symbol and t.exp * degree >= 1
        for side in sides
        for t, degree in side.degrees.items()
    )


def _powers(tree: Tree) -> Iterator[_Power]:
    if isinstance(tree, _Power):
        yield tree
    elif isinstance(tree, _Call):
        for arg in tree.args:
            yield from _powers(arg)


def _generators(tree: Tree) -> dict[_Power, tuple[Expr, int]]:
    """Each power as a whole power of a generator, which it shares with its like."""
    alike = defaultdict(set)
    for power in _powers(tree):
        alike[power.base, power.exponent].add(power.times)
    found = {}
    for (base, exponent), multiples in alike.items():
        numerators, denominators = zip(*((times.p, times.q) for times in multiples), strict=True)
        shared = sp.Rational(math.gcd(*numerators), math.lcm(*denominators))
        for times in multiples:
            unit = shared if abs(times / shared) <= _HIGHEST_POWER else abs(times)
            generator = without_abs(base ** (unit * exponent))
            found[_Power(base, exponent, times)] = generator, int(times / unit)
    return found


def _form(tree: Tree) -> Factorisation:
    powers = _generators(tree)
    generators = tuple(sp.ordered({generator for generator, _ in powers.values()}))
    context = fmpq_mpoly_ctx.get(("t", max(len(generators), 1)), "lex")
    generators = generators or (S.One,)
    variables, one = dict(zip(generators, context.gens(), strict=True)), context.constant(1)

    def lowest(top: Any, bottom: Any) -> tuple[Any, Any]:
        if bottom.is_zero() or len(top) + len(bottom) > _MOST_TERMS:
            raise TooLarge
        common = top.gcd(bottom)
        return top / common, bottom / common

    def raised(top: Any, bottom: Any, power: int) -> tuple[Any, Any]:
        if math.comb(len(top) + len(bottom) + abs(power) - 2, abs(power)) > 100 * _MOST_TERMS:
            raise TooLarge
        top, bottom = (top, bottom) if power >= 0 else (bottom, top)
        return lowest(top ** abs(power), bottom ** abs(power))

    def value(node: Tree) -> tuple[Any, Any]:
        if isinstance(node, _Power):
            generator, power = powers[node]
            return raised(variables[generator], one, power)
        if not isinstance(node, _Call):
            return context.constant(fmpq(node.p, node.q)), one
        if node.head == "**":
            return raised(*value(node.args[0]), node.args[1])
        if node.head == "*":
            return reduce(lambda a, b: lowest(a[0] * b[0], a[1] * b[1]), map(value, node.args))
        return reduce(
            lambda a, b: lowest(a[0] * b[1] + b[0] * a[1], a[1] * b[1]), map(value, node.args)
        )

    top, bottom = value(tree)
    top, bottom = (side / bottom.leading_coefficient() for side in (top, bottom))
    (above, upper), (below, lower) = top.factor(), bottom.factor()
    factors = [(Multivariate(generators, f), int(k)) for f, k in upper]
    factors += [(Multivariate(generators, f), -int(k)) for f, k in lower]
    sides = (Multivariate(generators, side) for side in (top, bottom))
    return Factorisation(rational(above / below), factors, *sides)
