"""Exact arithmetic on sums of monomials in atoms, and the test for zero.

Atoms are treated as independent, and only true identities join them. So "zero" is a proof that
holds wherever the expression is defined, and "not zero" only means unknown.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import sympy as sp

from derive.core.budget import spend

Exponent = int | Fraction
Monomial = tuple[tuple[int, Exponent], ...]  # (atom, exponent), by atom
Poly = dict[Monomial, Fraction]

ONE: Poly = {(): Fraction(1)}
BASE, EXP, LOG = "base", "exp", "log"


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
    between: tuple[Fraction, Fraction] | None = None  # an open interval that holds it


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


class Algebra:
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

    def _split(self, poly: Poly) -> tuple[list[tuple[int, Exponent]], Poly]:
        """`poly` as a product of powers of positive atoms, and a rest of unknown sign."""
        content, common, rest = self.factored(poly)
        powers = [
            (self._base(number(prime)), power)
            for prime, power in sp.factorrat(sp.Rational(content), limit=10**4).items()
        ]
        powers += [pair for pair in common if self.atoms[pair[0]].positive]
        unsure = tuple(pair for pair in common if not self.atoms[pair[0]].positive)
        if unsure:
            return powers, multiply(rest, {unsure: Fraction(1)})
        factors = self._factors(rest)
        if len(factors) > 1 or factors[0][1] > 1:
            if all(self.sign(factor) == "+" for factor, _ in factors):
                return powers + [(self._base(factor), power) for factor, power in factors], ONE
        return powers, rest

    def _factors(self, poly: Poly) -> list[tuple[Poly, int]]:
        used = sorted({k for monomial in poly for k, _ in monomial})
        whole = all(power == int(power) for monomial in poly for _, power in monomial)
        if not 2 < len(poly) <= 12 or not whole or any(w < 0 for w in poly.values()):
            return [(poly, 1)]
        terms = {tuple(int(dict(m).get(k, 0)) for k in used): int(w) for m, w in poly.items()}
        content, factors = sp.Poly.from_dict(terms, sp.symbols(f"x:{len(used)}")).factor_list()

        def back(factor: Any) -> Poly:
            return {
                tuple((k, p) for k, p in zip(used, powers, strict=True) if p): Fraction(int(w))
                for powers, w in factor.terms()
            }

        return [(back(f), power) for f, power in factors] if content == 1 else [(poly, 1)]

    def _base(self, poly: Poly) -> int:
        return self.atom(BASE, poly, positive=self.sign(poly) == "+", real=self.is_real(poly))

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
            elif atom.head == BASE and as_number(atom.args[0]) is None:
                terms.append(scale(self.log(atom.args[0]), power))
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
        signs = [self._monomial_sign(m) if weight > 0 else None for m, weight in poly.items()]
        if None not in signs:
            return "+" if "+" in signs else "0+"
        (k, power), *others = {pair for monomial in poly for pair in monomial} or {(-1, 0)}
        between = self.atoms[k].between if power == 1 and not others else None
        if between and all(poly.get((), 0) + poly[((k, 1),)] * end >= 0 for end in between):
            return "+"
        return None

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
