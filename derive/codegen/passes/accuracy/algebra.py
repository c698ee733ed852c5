"""Formulas as quotients of polynomials in their calls, in which terms cancel exactly."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import sympy as sp
from flint import fmpq, fmpq_mpoly_ctx
from sympy import Expr

from derive.codegen.passes.primitives import Intermediate

_ROOTS, _ATOMS = 6, 26
_RING = fmpq_mpoly_ctx.get(("x", _ROOTS + _ATOMS), "lex")
_MOST_TERMS, _HIGHEST_POWER = 400, 12

Quotient = tuple[Any, Any]


class _TooLong(Exception):
    pass


class _Algebra:
    """Roots are the first variables, so that a remainder lowers their powers."""

    def __init__(self) -> None:
        self.atoms: dict[Expr, int] = {}
        self.relations: dict[Expr, Any] = {}  # a polynomial that vanishes, for each root

    def variable(self, atom: Expr, is_root: bool = False) -> Any:
        if atom not in self.atoms:
            slots = range(_ROOTS) if is_root else range(_ROOTS, _ROOTS + _ATOMS)
            if (free := next((k for k in slots if k not in self.atoms.values()), None)) is None:
                raise _TooLong
            self.atoms[atom] = free
        return _RING.gen(self.atoms[atom])

    def quotient(self, expr: Expr) -> Quotient:
        one = _RING.constant(1)
        if expr.is_Rational:
            return _RING.constant(fmpq(expr.p, expr.q)), one
        if expr.is_Add or expr.is_Mul:
            top, bottom = self.quotient(expr.args[0])
            for above, below in map(self.quotient, expr.args[1:]):
                top = top * below + above * bottom if expr.is_Add else top * above
                top, bottom = self._reduced(top, bottom * below)
            return top, bottom
        if expr.is_Pow and expr.exp.is_Rational and max(abs(expr.exp), expr.exp.q) > _HIGHEST_POWER:
            return self.variable(expr), one
        if expr.is_Pow and expr.exp.is_Rational:
            return self._power(expr.base, expr.exp)
        if isinstance(expr, sp.exp) or expr.is_Pow:
            base, exponent = expr.as_base_exp()
            top, bottom = one, one
            for term in sp.Add.make_args(sp.expand_mul(exponent)):
                count, core = term.as_coeff_Mul()
                if core == 1:
                    above, below = self._power(base, count)
                else:
                    unit = self.variable(base ** (core / count.q)), one
                    above, below = _whole_power(unit, count.p)
                top, bottom = top * above, bottom * below
            return top, bottom
        if isinstance(expr, sp.log) and (apart := sp.expand_log(expr)) != expr:
            return self.quotient(apart)
        return self.variable(expr), one

    def _power(self, base: Expr, exponent: Expr) -> Quotient:
        whole, rest = divmod(exponent.p, exponent.q)
        above, below = self.quotient(base)
        top, bottom = _whole_power((above, below), whole)
        if rest:
            root = sp.Pow(base, sp.Rational(1, exponent.q))
            top *= self.variable(root, is_root=True) ** rest
            if below == 1:
                self.relations[root] = self.variable(root) ** exponent.q - above
        return top, bottom

    def _reduced(self, top: Any, bottom: Any) -> Quotient:
        for relation in self.relations.values():
            top, bottom = top % relation, bottom % relation
        if max(len(top), len(bottom)) > _MOST_TERMS or bottom == 0:
            raise _TooLong
        shared = top.gcd(bottom)
        return top / shared, bottom / shared

    def formula(self, polynomial: Any) -> Expr:
        atoms, terms = self.atoms.items(), []
        for powers, weight in polynomial.terms():
            terms.append(
                sp.Mul(_number(weight), *(x ** int(powers[k]) for x, k in atoms if powers[k]))
            )
        return sp.Add(*terms)

    def factors(self, polynomial: Any, sign: int = 1) -> list[Expr]:
        content, factors = polynomial.factor()
        return [_number(content) ** sign, *(self.formula(x) ** (sign * int(k)) for x, k in factors)]


def _whole_power(base: Quotient, exponent: int) -> Quotient:
    if abs(exponent) > _HIGHEST_POWER:
        raise _TooLong
    top, bottom = base if exponent >= 0 else base[::-1]
    return top ** abs(exponent), bottom ** abs(exponent)


def _number(value: Any) -> Expr:
    return sp.Rational(int(value.p), int(value.q))


@lru_cache(maxsize=4096)
def in_lowest_terms(expr: Expr) -> Expr:
    """One quotient, with both sides in factors. A formula that is too long stays as it is."""
    algebra = _Algebra()
    try:
        top, bottom = algebra.quotient(expr)
    except _TooLong:
        return expr
    return sp.Mul(*algebra.factors(top), *algebra.factors(bottom, -1))


def by_calls(expr: Expr) -> list[tuple[Expr, Expr]]:
    """As a sum of products of calls, each with its weight in lowest terms."""
    algebra = _Algebra()
    try:
        top, bottom = algebra.quotient(expr)
    except _TooLong:
        return [(sp.S.One, expr)]
    calls = {k for atom, k in algebra.atoms.items() if atom.is_Function and atom.free_symbols}
    calls -= {k for atom, k in algebra.atoms.items() if isinstance(atom, Intermediate)}
    groups: dict[tuple[int, ...], dict[tuple[int, ...], Any]] = {}
    for powers, weight in top.terms():
        own = tuple(n * (k in calls) for k, n in enumerate(powers))
        groups.setdefault(own, {})[tuple(n - m for n, m in zip(powers, own, strict=True))] = weight
    terms = []
    for own, group in groups.items():
        weight = _RING.from_dict(group)
        shared = weight.gcd(bottom)
        factors = *algebra.factors(weight / shared), *algebra.factors(bottom / shared, -1)
        terms.append((algebra.formula(_RING.from_dict({own: 1})), sp.Mul(*factors)))
    return terms


def roots(total: Expr) -> Iterator[tuple[Expr, Expr]]:
    """A symbol and a value of it at which a polynomial has a short linear factor that vanishes."""
    if not total.is_polynomial():
        return
    for factor in sp.Mul.make_args(in_lowest_terms(total)):
        base = factor.as_base_exp()[0]
        for term in base.args if base.is_Add and len(base.args) < 4 else ():
            weight, symbol = term.as_coeff_Mul()
            if symbol.is_Symbol and not (base - term).has(symbol):
                yield symbol, (term - base) / weight
                break
