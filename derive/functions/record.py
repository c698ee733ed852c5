"""The record of a function: all that the engine knows about it, but for its value."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import sympy as sp
from sympy import Expr, S

Rule = Callable[..., Expr]  # takes the function's arguments
Signs = Sequence[tuple[sp.Set, int]]

POSITIVE = sp.Interval.open(0, sp.oo)
NONNEGATIVE = sp.Interval(0, sp.oo)
NEGATIVE = sp.Interval.open(-sp.oo, 0)
NONPOSITIVE = sp.Interval(-sp.oo, 0)
UNIT = sp.Interval(0, 1)
OPEN_UNIT = sp.Interval.open(0, 1)

RISING: Signs = ((S.Reals, 1),)
FALLING: Signs = ((S.Reals, -1),)
CONVEX, CONCAVE = RISING, FALLING
UP_THEN_DOWN: Signs = ((NONPOSITIVE, 1), (NONNEGATIVE, -1))
DOWN_THEN_UP: Signs = ((NONPOSITIVE, -1), (NONNEGATIVE, 1))


@dataclass(frozen=True)
class Function:
    """Whatever speaks of one argument means the last, with the others held."""

    head: Any  # the SymPy class
    # For each argument, where the function is real and finite. `range` and the signs hold there.
    domain: tuple[sp.Set, ...] = (S.Reals,)
    range: sp.Set = S.Reals
    smoothness: Literal["smooth", "kinked", "jumps"] = "smooth"
    # Where it strictly rises (1) or falls (-1), and is strictly convex (1) or concave (-1).
    slope: Signs = ()
    curvature: Signs = ()
    # The derivative in each argument, where SymPy's own is missing or unfit. None: there is none.
    partials: Callable[..., Sequence[Expr | None]] | None = None
    # inverse(*others, f(*others, x)) = x on the whole domain.
    inverse: Rule | None = None

    # Identities.
    values: Mapping[Expr, Expr] = field(default_factory=dict)
    expansion: Rule | None = None  # in more basic functions, for the prover
    closed_form: Rule | None = None  # in SymPy's functions, if the expansion is not that
    mirror: Callable[[Expr], Expr] | None = None  # f(-x), given f(x)
    reflection: Rule | None = None  # the same value, through one call at other arguments
    # By an argument's place: the value with 1 added to it, given the value and the arguments.
    steps: Mapping[int, Rule] = field(default_factory=dict)
    # Given 1 or -1 and the arguments: the value through the two next higher or lower orders. The
    # order is the first argument, and the last one is positive.
    recurrence: Rule | None = None
    particular: Callable[..., Expr | None] | None = None  # a form that the prover prefers

    # Notation.
    tex: str = ""
    # Given a printer of arguments and the arguments: a name in TeX, and what follows in brackets.
    layout: Callable[..., tuple[str, Sequence[Expr]]] | None = None
    spellings: tuple[str, ...] = ()  # in documents, beside the class's own name
    grows: bool = False  # so fast that an exact value at a large number must not be attempted

    # Code.
    stable: Callable[..., Expr | None] | None = None  # what to compute in its place
    logarithm: Rule | None = None  # its logarithm, for where it leaves the range of floats
    complement: Rule | None = None  # 1 - f, with no cancellation
    quotient: Callable[[Expr, Expr], Expr | None] | None = None  # of two calls, if it has a routine
    # f(high) - f(low), and the logarithm of its size, given the other arguments, low, high and
    # their distance.
    difference: Rule | None = None
    log_difference: Rule | None = None
    # f(base + step), through calls at `base` alone and calls that vanish with `step`.
    addition: Rule | None = None
    # Given the arguments and the last one's sign: the same value as a limit or a rate of growth
    # and a small remainder, and the size of argument from which that holds.
    far: Callable[..., tuple[Expr, Any]] | None = None
    sign: Rule | None = None  # if it can be negative, where `logarithm` is that of its size
    # (l, z) with f = exp(l) * z, where z holds a zero at which `logarithm` would have no slope.
    zero: Callable[..., tuple[Expr, Expr] | None] | None = None
    # The t with mean(f(side * (column - t) / width)) = level, given the column, its range's
    # marker, width, level and side. It needs f(-x) = 1 - f(x).
    mixture_quantile: Rule | None = None
    elementary: str = ""  # its name in the array API standard
    kernel: str = ""  # or else its name in the runtime
    hint: str = ""  # a name for a variable that holds its value

    @property
    def is_entire(self) -> bool:
        """Whether it is continuous for all real arguments."""
        return self.smoothness != "jumps" and all(part == S.Reals for part in self.domain)

    def typeset(self, show: Callable[[Expr], str], args: Sequence[Expr]) -> tuple[str, list[Expr]]:
        """A name in TeX, and the arguments that follow it in brackets, which may be none."""
        if self.layout is None:
            return self.tex or rf"\operatorname{{{self.head.__name__}}}", list(args)
        name, rest = self.layout(show, *args)
        return name, list(rest)


RECORDS: dict[type, Function] = {}


def register(head: Any, **facts: Any) -> None:
    RECORDS[head] = Function(head, **facts)


def record_of(expr: Expr) -> Function | None:
    """The record of the function that `expr` is a call of."""
    return RECORDS.get(type(expr))


def rule_of(call: Expr, name: str) -> Rule:
    """A rule that the record of this call's function is known to have."""
    return getattr(RECORDS[type(call)], name)


def slope_of(call: Expr, k: int) -> Expr | None:
    """The derivative of a call in its argument k, counted from 0, or None if there is none."""
    record = record_of(call)
    if record is not None and record.partials is not None:
        slope = record.partials(*call.args)[k]
        return None if slope is None else sp.sympify(slope)
    if isinstance(call, Special):
        return None
    slope = call.fdiff(k + 1)
    return None if slope.has(sp.Derivative) else slope


def bounds_of(domain: sp.Set, x: Expr) -> list[Expr]:
    """What must be positive for x to lie inside a domain."""
    ends = (x - domain.inf, domain.sup - x)
    return [gap for gap in ends if not gap.has(sp.oo, -sp.oo)]


def odd(value: Expr) -> Expr:
    return -value


def even(value: Expr) -> Expr:
    return value


class Special(sp.Function):
    """A function that SymPy lacks, or must not rewrite. It behaves as its record says."""

    @classmethod
    def eval(cls, *args: Expr) -> Expr | None:
        record, (*others, last) = RECORDS[cls], args
        if len(args) != len(record.domain):
            raise TypeError(
                f"{cls.__name__} takes {len(record.domain)} argument(s), not {len(args)}"
            )
        if type(last) is record.inverse and list(last.args[:-1]) == others:
            return last.args[-1]
        return record.values.get(last)

    def fdiff(self, argindex: int = 1) -> Expr:
        slope = slope_of(self, argindex - 1)
        return super().fdiff(argindex) if slope is None else slope

    def spelled_out(self) -> Expr:
        """In SymPy's own functions, where it has such a form."""
        record = RECORDS[type(self)]
        form = record.closed_form or record.expansion
        return self if form is None else form(*self.args)

    def _eval_is_real(self) -> bool | None:
        return not RECORDS[type(self)].is_entire or self.args[-1].is_extended_real or None

    def _eval_is_positive(self) -> bool | None:
        record = RECORDS[type(self)]
        lowest = record.range.inf
        above = lowest.is_positive or (lowest == 0 and record.range.left_open)
        return True if above and record.is_entire and self.args[-1].is_real else None

    def _eval_evalf(self, prec: int) -> Expr | None:
        form = self.spelled_out() if self.is_number else self
        return None if form is self else form._eval_evalf(prec)

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        """For SymPy's own printer, which a notebook uses on loose expressions."""
        name, args = RECORDS[type(self)].typeset(printer._print, self.args)
        text = rf"{name}\left({', '.join(map(printer._print, args))}\right)"
        return f"{text}^{{{exp}}}" if exp else text


class Primitive(Special):
    """A function that only generated code uses, since it keeps digits that its expansion loses."""

    is_real = True

    @classmethod
    def eval(cls, *args: Expr) -> Expr | None:
        return None


class Between(Primitive):
    """Its last arguments are low, high and their distance, which may be known better than they."""
