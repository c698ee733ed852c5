"""The identities in the functions' records, applied to calls whose arguments are in the algebra."""

from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction

import sympy as sp
from sympy import Expr, S

from derive.core.variable import Var
from derive.functions import RECORDS, Function
from derive.functions.record import NONNEGATIVE, RISING, Special
from derive.verify.algebra import (
    ONE,
    AtomAlgebra,
    Poly,
    add,
    as_number,
    multiply,
    number,
    scale,
    single,
    subtract,
)

# Symbols that stand for a call's value and for its arguments while a rule is applied.
_VALUE, *_ARGUMENTS = (Var(f"#{k}") for k in range(6))
_MOST_STEPS = 16
# An argument that may be at a pole is stepped up until its constant term is this much.
_SAFE_OFFSET = 3


class Identities:
    """Equal calls get one atom. `convert` takes a formula and the values of its symbols."""

    def __init__(
        self, algebra: AtomAlgebra, convert: Callable[[Expr, Mapping[Var, Poly]], Poly]
    ) -> None:
        self.algebra, self.convert = algebra, convert

    def call(self, head: type, args: Sequence[Poly]) -> Poly:
        record = RECORDS.get(head)
        if record is None:
            return single(self.algebra.atom(head, *args))
        for rule in (self._particular, self._recurred, self._known, self._reflected, self._stepped):
            if (value := rule(record, list(args))) is not None:
                return value
        return self._new(record, args)

    def _apply(self, formula: Expr, args: Sequence[Poly], value: Poly | None = None) -> Poly:
        scope = dict(zip(_ARGUMENTS, args, strict=False))
        return self.convert(formula, scope if value is None else {**scope, _VALUE: value})

    def _particular(self, record: Function, args: list[Poly]) -> Poly | None:
        symbols = _symbols(args)
        if record.steps and all(x.is_Rational and abs(x) < 100 for x in symbols):
            if not (exact := record.head(*symbols)).has(record.head):
                return self.convert(exact, {})
        form = record.particular(*symbols) if record.particular else None
        return None if form is None else self._apply(form, args)

    def _recurred(self, record: Function, args: list[Poly]) -> Poly | None:
        """Through the two orders whose constant terms lie in [0, 2)."""
        offset = Fraction(args[0].get((), 0))
        if record.recurrence is None or 0 <= offset < 2 or abs(offset) > _MOST_STEPS:
            return None
        if not self._is_positive(args[-1]):
            return None
        formula = record.recurrence(1 if offset < 0 else -1, *_ARGUMENTS[: len(args)])
        return self._apply(formula, args)

    def _known(self, record: Function, args: list[Poly]) -> Poly | None:
        """A listed value, what an inverse undoes, or the atom of an equal call."""
        algebra, (*others, last) = self.algebra, args
        for point, value in record.values.items():
            if point.is_Rational and value.is_Rational:
                if algebra.equal(last, number(Fraction(point.p, point.q))):
                    return number(Fraction(value.p, value.q))
        inverse = RECORDS.get(record.inverse) if isinstance(record.inverse, type) else None
        if inverse is not None and inverse.inverse is record.head:  # asin does not undo sin
            for k, atom in algebra.with_head(inverse.head):
                if algebra.equal(last, single(k)) and all(map(algebra.equal, others, atom.args)):
                    return atom.args[-1]
        found = algebra.find(record.head, *args)
        return None if found is None else single(found)

    def _reflected(self, record: Function, args: list[Poly]) -> Poly | None:
        if record.mirror is not None:
            formula, other = record.mirror(_VALUE), [*args[:-1], scale(args[-1], -1)]
        elif record.reflection is not None:
            formula = record.reflection(*_ARGUMENTS[: len(args)])
            (call,) = formula.atoms(record.head)
            formula = formula.xreplace({call: _VALUE})
            other = [self._apply(arg, args) for arg in call.args]
        else:
            return None
        value = self._known(record, other)
        return None if value is None else self._apply(formula, args, value)

    def _stepped(self, record: Function, args: list[Poly]) -> Poly | None:
        """Through a call whose arguments differ by whole numbers, one step at a time.

        gamma(x) = gamma(x + 1) / x holds wherever the left side is defined. The way down,
        gamma(x + 1) = x gamma(x), does not at 0, so it is taken only where x is positive.
        """
        for k in record.steps:
            if not self._is_positive(args[k]) and -_MOST_STEPS < args[k].get((), 0) < _SAFE_OFFSET:
                return self._from_above(record, args, k)
        for _, atom in self.algebra.with_head(record.head) if record.steps else ():
            gaps = [as_number(subtract(*pair)) for pair in zip(args, atom.args, strict=True)]
            moved = {k: gap for k, gap in enumerate(gaps) if gap != 0}
            if moved and all(
                k in record.steps
                and gap is not None
                and gap.denominator == 1
                and abs(gap) <= _MOST_STEPS
                and (gap < 0 or self._is_positive(atom.args[k]))
                for k, gap in moved.items()
            ):
                k, gap = next(iter(moved.items()))
                return (self._from_below if gap and gap > 0 else self._from_above)(record, args, k)
        return None

    def _from_below(self, record: Function, args: list[Poly], k: int) -> Poly:
        lower = [*args[:k], subtract(args[k], ONE), *args[k + 1 :]]
        step = record.steps[k](_VALUE, *_symbols(lower))
        return self._apply(step, lower, self.call(record.head, lower))

    def _from_above(self, record: Function, args: list[Poly], k: int) -> Poly:
        above = self.call(record.head, [*args[:k], add(args[k], ONE), *args[k + 1 :]])
        step = record.steps[k](_VALUE, *_symbols(args))  # it is linear in the value
        offset, factor = (self._apply(x, args) for x in (step.subs(_VALUE, 0), step.diff(_VALUE)))
        return multiply(subtract(above, offset), self.algebra.power(factor, Fraction(-1)))

    def _is_positive(self, poly: Poly) -> bool:
        return self.algebra.overall_sign(poly) == "+"

    def _is_within(self, domain: sp.Set, poly: Poly) -> bool:
        if domain == NONNEGATIVE:
            return not poly or bool(self.algebra.overall_sign(poly))
        holds_positives = domain.sup == sp.oo and domain.inf <= 0
        return domain == S.Reals or (holds_positives and self._is_positive(poly))

    def _is_strictly_inside(self, record: Function, last: Poly) -> bool:
        """Our own functions have no value outside their domains, so the other arguments are in."""
        domain = record.domain[-1]
        if not issubclass(record.head, Special) or record.slope != RISING or domain.inf != 0:
            return False
        below_top = domain.sup == sp.oo or (
            domain.sup == 1 and self._is_positive(subtract(ONE, last))
        )
        return below_top and self._is_positive(last)

    def _new(self, record: Function, args: Sequence[Poly]) -> Poly:
        """The range holds on the domain only: gamma is negative here and there to the left of 0."""
        inside = all(map(self._is_within, record.domain, args))
        low, high = record.range.inf, record.range.sup
        inside &= all(map(self.algebra.is_real, args))
        strictly = self._is_strictly_inside(record, args[-1])
        inside |= strictly
        is_open = strictly or record.range.is_open
        atom = self.algebra.atom(
            record.head,
            *args,
            positive=inside and bool(low > 0 or (low == 0 and (is_open or record.range.left_open))),
            nonnegative=inside and bool(low >= 0),
            span=(sp.Interval.open(low, high) if is_open else record.range) if inside else S.Reals,
        )
        return single(atom)


def _symbols(args: Sequence[Poly]) -> list[Expr]:
    """Each argument as a number if it is one, and otherwise as the symbol for its place."""
    values = map(as_number, args)
    return [x if v is None else sp.Rational(v) for x, v in zip(_ARGUMENTS, values, strict=False)]
