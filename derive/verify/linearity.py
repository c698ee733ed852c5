"""Takes the constants out of a sum or an integral, so that equal ones become equal atoms."""

from fractions import Fraction
from typing import Any

from derive.verify.algebra import BASE, AtomAlgebra, Monomial, Poly, add, multiply, single, subtract


def linear(algebra: AtomAlgebra, poly: Poly, along: Any) -> dict[Monomial, Poly]:
    """`poly` as constants times the monomials that vary `along` an axis or variable."""
    split: dict[Monomial, Poly] = {}
    for monomial, weight in _partial_fractions(algebra, poly, along).items():
        varying = tuple(p for p in monomial if along in algebra.atoms[p[0]].free)
        constant = tuple(p for p in monomial if p not in varying)
        split.setdefault(varying, {})[constant] = weight
    return split


def _partial_fractions(algebra: AtomAlgebra, poly: Poly, along: Any) -> Poly:
    """Rewrite x / (x + c) as 1 - c / (x + c), so that equal sums get equal atoms."""
    pending = poly
    done: Poly = {}
    while pending:
        parts = []
        for monomial, weight in pending.items():
            term = {monomial: weight}
            if (unity := _unity(algebra, dict(monomial), along)) is None:
                done = add(done, term)
            else:
                parts.append(multiply(term, unity))
        pending = algebra.tidy(add(*parts))
    return done


def _unity(algebra: AtomAlgebra, powers: dict[int, Any], along: Any) -> Poly | None:
    """A form of 1 whose product with this monomial is closer to partial fractions."""
    for k, power in powers.items():
        atom = algebra.atoms[k]
        if atom.head != BASE or along not in atom.free:
            continue
        value = atom.args[0]
        if power >= 1:
            return multiply(value, single(k, -1))
        moving = [m for m in value if along in algebra.free([{m: Fraction(1)}])]
        if power > -1 or len(value) != 2 or len(moving) != 1:
            continue
        lead = {moving[0]: value[moving[0]]}
        rest = subtract(value, lead)
        x, step = next(pair for pair in moving[0] if along in algebra.atoms[pair[0]].free)
        if powers.get(x, 0) >= step:
            return multiply(subtract(single(k), rest), algebra.power(lead, Fraction(-1)))
        if powers.get(x, 0) < 0 and algebra.sign(rest) == "+":
            return multiply(subtract(single(k), lead), algebra.power(rest, Fraction(-1)))
    return None
