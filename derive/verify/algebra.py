"""Exact arithmetic on sums of monomials in atoms, and the test for zero.

Atoms are treated as independent, and only true identities join them. So "zero" is a proof that
holds wherever the expression is defined, and "not zero" only means unknown.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import sympy as sp
from flint import fmpz_mpoly_ctx

from derive.core.budget import spend
from derive.core.symbols import bounds

Exponent = int | Fraction
Monomial = tuple[tuple[int, Exponent], ...]  # (atom, exponent), by atom
Poly = dict[Monomial, Fraction]
Powers = list[tuple[int, Exponent]]

ONE: Poly = {(): Fraction(1)}
BASE, EXP, LOG = "base", "exp", "log"
_MOST_TERMS, _HIGHEST_DEGREE = 100, 12  # in what is factored, or measured from its atoms' ends


@dataclass
class Atom:
    """`head` applied to `args`, which hold only earlier atoms.

    A BASE atom is its one argument, kept whole to carry a negative or fractional exponent.
    """

    head: Any
    args: tuple[Poly, ...]
    free: frozenset[Any]  # the positions and bound variables along which it varies
    positive: bool = False
    nonnegative: bool = False
    real: bool = True
    span: sp.Set = sp.S.Reals  # an interval that holds it


def number(value: Any) -> Poly:
    return {(): Fraction(value)} if value else {}


def _plain(exponent: Exponent) -> Exponent:
    """Monomials are hashed all the time, and an int hashes much faster than a Fraction."""
    return exponent.numerator if exponent.denominator == 1 else exponent


def single(atom: int, exponent: Exponent = 1) -> Poly:
    return {((atom, _plain(exponent)),): Fraction(1)}


def add(*polys: Poly) -> Poly:
    total: Poly = {}
    for poly in polys:
        for monomial, weight in poly.items():
            total[monomial] = total[monomial] + weight if monomial in total else weight
    return {monomial: weight for monomial, weight in total.items() if weight}


def scale(poly: Poly, factor: Exponent) -> Poly:
    return {monomial: weight * factor for monomial, weight in poly.items()} if factor else {}


def subtract(left: Poly, right: Poly) -> Poly:
    return add(left, scale(right, -1))


def as_number(poly: Poly) -> Fraction | None:
    return None if poly.keys() - {()} else poly.get((), Fraction(0))


def _merge(left: Monomial, right: Monomial) -> Monomial:
    if not left or not right:
        return left or right
    powers = dict(left)
    for atom, exponent in right:
        powers[atom] = _plain(powers[atom] + exponent) if atom in powers else exponent
    return tuple(sorted(pair for pair in powers.items() if pair[1]))


def multiply(*polys: Poly) -> Poly:
    product = ONE
    for poly in polys:
        terms: Poly = {}
        spend(len(product) * len(poly))
        for first, a in product.items():
            for second, b in poly.items():
                key = _merge(first, second)
                terms[key] = terms[key] + a * b if key in terms else a * b
        product = {monomial: weight for monomial, weight in terms.items() if weight}
    return product


def _fraction(number: sp.Rational) -> Fraction:
    return Fraction(number.p, number.q)


def _factors(poly: Poly) -> list[tuple[Poly, int]]:
    """Of a polynomial with whole weights."""
    used = sorted({k for monomial in poly for k, _ in monomial})
    degrees = {power for monomial in poly for _, power in monomial}
    if not 1 < len(poly) <= _MOST_TERMS or not degrees <= {*range(_HIGHEST_DEGREE + 1)}:
        return [(poly, 1)]
    terms = {tuple(int(dict(m).get(k, 0)) for k in used): int(w) for m, w in poly.items()}
    content, factors = fmpz_mpoly_ctx.get(("x", len(used)), "lex").from_dict(terms).factor()

    def back(factor: Any) -> Poly:
        return {
            tuple((k, int(p)) for k, p in zip(used, powers, strict=True) if p): Fraction(int(w))
            for powers, w in factor.terms()
        }

    return [(number(int(content)), 1), *((back(factor), int(power)) for factor, power in factors)]


class AtomAlgebra:
    def __init__(self) -> None:
        self.atoms: list[Atom] = []
        self._by_head: dict[Any, list[tuple[int, Atom]]] = {}

    def free(self, polys: Iterable[Poly]) -> frozenset[Any]:
        used = {atom for poly in polys for monomial in poly for atom, _ in monomial}
        return frozenset().union(*(self.atoms[atom].free for atom in used))

    def with_head(self, head: Any) -> list[tuple[int, Atom]]:
        return list(self._by_head.get(head, ()))

    def find(self, head: Any, *args: Poly) -> int | None:
        candidates = self.with_head(head)
        for k, atom in candidates:
            if atom.args == args:
                return k
        for k, atom in candidates:
            if head != EXP and all(map(self.equal, atom.args, args)):
                return k
        return None

    def atom(self, head: Any, *args: Poly, free: Any = None, **facts: Any) -> int:
        found = self.find(head, *args)
        if found is not None:
            return found
        self.atoms.append(Atom(head, args, self.free(args) if free is None else free, **facts))
        self._by_head.setdefault(head, []).append((len(self.atoms) - 1, self.atoms[-1]))
        return len(self.atoms) - 1

    def equal(self, left: Poly, right: Poly) -> bool:
        return left == right or self.is_zero(subtract(left, right))

    def is_zero(self, poly: Poly) -> bool:
        """Clear denominators, then require the terms with equal exponentials to cancel."""
        groups: dict[Monomial, Poly] = {}
        for monomial, weight in self.cleared(poly)[0].items():
            growth = tuple(pair for pair in monomial if self.atoms[pair[0]].head == EXP)
            rest = tuple(pair for pair in monomial if self.atoms[pair[0]].head != EXP)
            groups.setdefault(growth, {})[rest] = weight
        pending = [
            (add(*(scale(self.atoms[k].args[0], power) for k, power in growth)), terms)
            for growth, terms in groups.items()
        ]
        while pending:
            exponent, terms = pending.pop()
            same = [other for other in pending if self.equal(other[0], exponent)]
            if add(terms, *(other[1] for other in same)):
                return False
            pending = [other for other in pending if not any(other is one for one in same)]
        return True

    def cleared(self, poly: Poly) -> tuple[Poly, Monomial]:
        """(p, m) with poly = p * m, where p has no BASE atom to a power outside [0, 1)."""
        taken: Monomial = ()
        while True:
            whole = (k for m in poly for k, power in m if not 0 <= power < 1)
            base = max((k for k in whole if self.atoms[k].head == BASE), default=None)
            if base is None:
                return poly, taken
            value = self.atoms[base].args[0]
            lowest = min(0, math.floor(min(dict(monomial).get(base, 0) for monomial in poly)))
            by_power: dict[int, Poly] = {}
            for monomial, weight in poly.items():
                power = math.floor(dict(monomial).get(base, 0))
                rest = _merge(monomial, ((base, -power),)) if power else monomial
                by_power.setdefault(power - lowest, {})[rest] = weight
            poly = add(*(multiply(terms, *[value] * power) for power, terms in by_power.items()))
            taken = _merge(taken, ((base, lowest),)) if lowest else taken

    def factored(self, poly: Poly) -> tuple[Fraction, Monomial, Poly]:
        """(c, m, p) with poly = c * m * p, c > 0, and p as plain as extracting can make it."""
        if len(poly) > 1:
            poly, taken = self.cleared(poly)
        else:
            taken = ()
        if not poly:
            return Fraction(1), (), {}
        powers = [dict(monomial) for monomial in poly]
        lowest = ((k, min(p.get(k, 0) for p in powers)) for k in sorted(set().union(*powers)))
        common = tuple(pair for pair in lowest if pair[1])
        poly = multiply(poly, {tuple((k, -power) for k, power in common): Fraction(1)})
        weights = poly.values()
        content = Fraction(
            math.gcd(*(w.numerator for w in weights)), math.lcm(*(w.denominator for w in weights))
        )
        return content, _merge(common, taken), scale(poly, 1 / content)

    def _split(self, poly: Poly) -> tuple[Powers, Poly]:
        """`poly` as a product of powers of atoms that are not negative, and a rest of unknown sign.

        Factors are split as far as they go, so that sqrt(a) sqrt(b) and sqrt(a b) get one form.
        """
        content, common, rest = self.factored(poly)
        if not rest:
            return [], {}
        primes = sp.factorrat(sp.Rational(content), limit=10**4).items()
        powers: Powers = [(self._base(number(prime)), power) for prime, power in primes]
        unsure: list[Poly] = []

        def enter(factor: Poly, power: Exponent) -> None:
            """A factor of unknown sign, whose square is not negative."""
            if power % 2 == 0 and self.is_real(factor):
                powers.append((self._base(multiply(factor, factor)), int(power) // 2))
            else:
                unsure.append(self.power(factor, Fraction(power)))

        for k, power in common:
            atom, is_whole = self.atoms[k], power == int(power)
            inner, left = self._split(atom.args[0]) if atom.head == BASE else ([], single(k))
            if left == ONE or (is_whole and not (atom.positive or atom.nonnegative)):
                powers += [(j, own * power) for j, own in inner]
                if left != ONE:
                    enter(left, power)
            elif atom.positive or (atom.nonnegative and atom.real):
                powers.append((k, power))
            else:
                unsure.append(single(k, power))
        for factor, power in _factors(rest):
            if as_number(factor) is not None:
                unsure.append(factor)
            elif side := next((side for side in (1, -1) if self.sign(scale(factor, side))), None):
                powers.append((self._base(scale(factor, side)), power))
                unsure.append(number(side**power))
            else:
                enter(factor, power)
        rest = multiply(*unsure)
        if rest != ONE:  # where a factor is 0, the rest may be negative and the whole have a root
            weak = [pair for pair in powers if not self.atoms[pair[0]].positive]
            powers = [pair for pair in powers if pair not in weak]
            rest = multiply(rest, *(self._written_out(*pair) for pair in weak))
        return powers, rest

    def _written_out(self, k: int, power: Exponent) -> Poly:
        is_plain = self.atoms[k].head == BASE and power == int(power) and power > 0
        return multiply(*[self.atoms[k].args[0]] * int(power)) if is_plain else single(k, power)

    def _base(self, poly: Poly) -> int:
        sign, real = self.sign(poly), self.is_real(poly)
        return self.atom(BASE, poly, positive=sign == "+", nonnegative=bool(sign), real=real)

    def imaginary_unit(self) -> Poly:
        return single(self.atom(BASE, number(-1), real=False), Fraction(1, 2))

    def is_real(self, poly: Poly) -> bool:
        return all(self.atoms[k].real for monomial in poly for k, _ in monomial)

    def power(self, poly: Poly, exponent: Fraction) -> Poly:
        if exponent.denominator == 1 and exponent >= 0:
            return multiply(*[poly] * exponent.numerator)
        if exponent.denominator == 1:
            content, common, rest = self.factored(poly)
            if not rest:
                raise ZeroDivisionError("a denominator is zero")
            if rest[min(rest)] < 0:
                content, rest = -content, scale(rest, -1)
            raised = {
                tuple((k, p * exponent.numerator) for k, p in common): content**exponent.numerator
            }
            if rest == ONE:
                return raised
            return multiply(raised, single(self._base(rest), exponent.numerator))
        powers, rest = self._split(poly)
        if not rest:
            if exponent < 0:
                raise ZeroDivisionError("a denominator is zero")
            return {}
        if rest != ONE:
            powers.append((self._base(rest), 1))
        return self.tidy(multiply(*(single(k, power * exponent) for k, power in powers)))

    def tidy(self, poly: Poly) -> Poly:
        """Move whole powers of numbers into the weights, so that sqrt(2)**2 is 2."""
        terms = []
        for monomial, weight in poly.items():
            for k, power in monomial:
                value = as_number(self.atoms[k].args[0]) if self.atoms[k].head == BASE else None
                if value is not None and (whole := math.floor(power)):
                    monomial, weight = _merge(monomial, ((k, -whole),)), weight * value**whole
            terms.append({monomial: weight})
        return add(*terms)

    def exp(self, poly: Poly) -> Poly:
        factors = []
        for monomial, weight in self.tidy(poly).items():
            (k, power), *others = monomial or ((-1, 0),)
            if power == 1 and not others and self.atoms[k].head == LOG:
                factors.append(self.power(self.atoms[k].args[0], weight))
            else:
                term = {monomial: Fraction(1)}
                real = self.is_real(term)
                factors.append(single(self.atom(EXP, term, positive=real, real=real), weight))
        return multiply(*factors)

    def log(self, poly: Poly) -> Poly:
        powers, rest = self._split(poly)
        if not rest:
            raise ZeroDivisionError("the logarithm of zero")
        terms = [] if rest == ONE else [single(self.atom(LOG, rest))]
        for k, power in powers:
            atom = self.atoms[k]
            if atom.head == EXP:
                terms.append(scale(atom.args[0], power))
            else:
                value = atom.args[0] if atom.head == BASE else single(k)
                terms.append(scale(single(self.atom(LOG, value)), power))
        return add(*terms)

    def assume_positive(self, poly: Poly) -> None:
        """Learn from a named quantity that is known to be positive."""
        if len(poly) == 1:
            ((monomial, weight),) = poly.items()
            unsure = [(k, power) for k, power in monomial if not self.atoms[k].positive]
            if weight > 0 and len(unsure) == 1 and unsure[0][1] % 2 != 0:
                self.atoms[unsure[0][0]].positive = True

    def sign(self, poly: Poly) -> str | None:
        """ "+" if `poly` is evidently positive, "0+" if it is evidently not negative."""
        if (sign := self._termwise_sign(poly, {})) or len(poly) > _MOST_TERMS:
            return sign
        signs, may_vanish = dict[int, str](), False
        for k in sorted({k for monomial in poly for k, _ in monomial}):
            if (measured := self._from_an_end(poly, k)) is not None:
                poly, signs[k], reaches_infinity = measured
                may_vanish |= reaches_infinity
        sign = self._termwise_sign(poly, signs) if signs else None
        return "0+" if sign and may_vanish else sign

    def _from_an_end(self, poly: Poly, k: int) -> tuple[Poly, str, bool] | None:
        """A positive multiple of `poly`, in which the atom stands for a distance u from an end of
        its span: low + u, high - u, or (low + high u) / (1 + u). Also u's sign, and whether the
        far end, where u is infinite, belongs to the span.
        """
        low, high, low_open, high_open = bounds(self.atoms[k].span)
        if not high.is_Rational and (low == 0 or not low.is_Rational):
            return None
        powers = [dict(monomial).get(k, 0) for monomial in poly]
        if not all(power in range(_HIGHEST_DEGREE + 1) for power in powers):
            return None
        u, two_sided = single(k), low.is_Rational and high.is_Rational
        near, is_open, side = (low, low_open, 1) if low.is_Rational else (high, high_open, -1)
        top = add(number(_fraction(near)), scale(u, _fraction(high) if two_sided else side))
        bottom, terms = add(ONE, u) if two_sided else ONE, []
        for (monomial, weight), power in zip(poly.items(), map(int, powers), strict=True):
            rest = {tuple(pair for pair in monomial if pair[0] != k): weight}
            terms.append(multiply(rest, *[top] * power, *[bottom] * int(max(powers) - power)))
        if len(measured := add(*terms)) > _MOST_TERMS:
            return None
        return measured, "+" if is_open else "0+", bool(two_sided and not high_open)

    def _termwise_sign(self, poly: Poly, known: Mapping[int, str]) -> str | None:
        signs = set()
        for monomial, weight in poly.items():
            sign = self._monomial_sign(tuple(pair for pair in monomial if pair[0] not in known))
            if weight < 0 or sign is None:
                return None
            signs.add("0+" if any(known.get(k) == "0+" for k, _ in monomial) else sign)
        return "+" if "+" in signs else "0+"

    def _monomial_sign(self, monomial: Monomial) -> str | None:
        sign = "+"
        for k, power in monomial:
            atom = self.atoms[k]
            if not atom.positive:
                if not atom.real or not (atom.nonnegative or power % 2 != 1):
                    return None
                sign = "0+"
        return sign

    def overall_sign(self, poly: Poly) -> str | None:
        """Like `sign`, after putting `poly` over a common denominator."""
        _, common, rest = self.factored(poly)
        signs = {self._monomial_sign(common), self.sign(rest)}
        return self.sign(poly) if None in signs else max(signs, key=lambda sign: len(sign or ""))
