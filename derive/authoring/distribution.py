"""A law as an author sees it. Its parameters are checked at the line that gives them."""

import inspect
from collections.abc import Callable, Iterator
from typing import Any

import sympy as sp
from sympy import Expr, S

from derive.authoring.exact import without_floats
from derive.authoring.matrices import as_operand
from derive.authoring.shapes import plain
from derive.calculus.indexing import all_unused, moved
from derive.calculus.matrices.definiteness import structure_of
from derive.calculus.signs import Signs
from derive.calculus.work import Work
from derive.core.errors import DerivationError
from derive.core.graph import Graph, free_axes
from derive.core.indices import Axis, Size
from derive.core.nodes import Indicator, Read, Total, symbol_of
from derive.core.symbols import Labels, Quantity, bounds, family_of, interval_text, position_of
from derive.core.variable import WHOLE_DOMAINS, Structure, is_whole
from derive.distributions import Categorical, Law, OverAnAxis, VectorLaw
from derive.functions.record import UNIT
from derive.verify.proof import proves

_ADVICE = (
    "narrow the domains of its symbols, or name it with d.let(..., domain=...), "
    "which proofs then assume and generated code checks"
)


class Distribution:
    """Make one with `laws.Normal(mean, sd)` and its like."""

    def __init__(self, law: Law) -> None:
        self._law, self._name = law, type(law).__name__

    def __repr__(self) -> str:
        return f"{self._name}({', '.join(map(str, self._law.parameters))})"

    def pdf(self, x: Any) -> Expr:
        """The density at x, or the mass if the law is discrete. It is 0 outside the support."""
        law = self._law
        if isinstance(law, Categorical):
            if family_of(position := position_of(x)) is not law.axis.base:
                raise DerivationError(f"this law is of a position on '{law.axis.name}'")
            return with_reads_inside(law.density(position))
        x = self._vector(law, x) if isinstance(law, VectorLaw) else self._value(x)
        if law.is_discrete and x.is_number and not x.is_integer:
            return S.Zero
        tests = [] if law.is_periodic else [test for _, test in self._doubts(x, law.has_its_ends)]
        if sp.false in tests:
            return S.Zero
        density = with_reads_inside(law.density(x))
        return sp.Piecewise((density, sp.And(*tests)), (0, True))

    def cdf(self, x: Any) -> Expr:
        """The probability of x or less."""
        law, x = self._scalar("cdf"), self._value(x)
        x = sp.floor(x) if law.is_discrete and not is_count(x) else x
        beyond = [(value, ~test) for value, test in self._doubts(x, law.has_its_ends)]
        for value, test in beyond:
            if test == sp.true:
                return value
        return with_reads_inside(sp.Piecewise(*beyond, (law.cdf(x), True)))

    def quantile(self, p: Any) -> Expr:
        """The least x at which the CDF reaches p."""
        law, p = self._scalar("quantile"), formula_of(p, "quantile")
        _need_within(p, UNIT, "the level of a quantile")
        return with_reads_inside(law.quantile(p))

    def _scalar(self, method: str) -> Law:
        if isinstance(self._law, VectorLaw):
            raise DerivationError(f"{self._name} is a law of vectors, so it has no {method}")
        return self._law

    def _value(self, x: Any) -> Expr:
        x = formula_of(x, self._name)
        if self._law.is_discrete and isinstance(symbol_of(x), Labels):
            raise DerivationError(f"labels are -1 or +1 in formulas; write {x}.indicator(1)")
        return x

    def _vector(self, law: VectorLaw, x: Any) -> Expr:
        vector = _along(x, law.axis, self._name)
        if getattr(vector, "law", None).__class__ is not type(law):
            _need_within(vector, sp.Interval(*law.support), f"each entry of a {self._name} vector")
            for gap, relation in law.restrictions(vector):
                if not shows(gap, relation):
                    raise DerivationError(f"{self._name} needs {gap} {relation} 0, for any input")
        return vector

    def _doubts(self, x: Expr, closed: bool) -> Iterator[tuple[Expr, Any]]:
        """For each end that x may pass: the CDF beyond it, and the test that x does not."""
        if isinstance(self._law, VectorLaw) or getattr(x, "law", None) == self._law:
            return
        (low, high), sign = self._law.support, ">=" if closed else ">"
        for value, end, gap in ((S.Zero, low, x - low), (S.One, high, high - x)):
            if not end.is_infinite and not shows(gap, sign):
                yield value, sp.Rel(x, end, sign.replace(">", "<") if value else sign)


def constructor(kind: type[Law]) -> Callable[..., Distribution]:
    """The call that an author makes for this record."""
    style = inspect.Parameter.POSITIONAL_OR_KEYWORD
    signature = inspect.Signature([inspect.Parameter(name, style) for name in kind.ranges])

    def make(*args: Any, **options: Any) -> Distribution:
        try:
            values = list(signature.bind(*args, **options).arguments.values())
        except TypeError as error:
            raise DerivationError(f"it is written {kind.__name__}{signature}: {error}") from None
        if issubclass(kind, OverAnAxis):
            return Distribution(_checked(_over_an_axis(kind, values)))
        return Distribution(_checked(kind(*(formula_of(x, kind.__name__) for x in values))))

    make.__name__ = make.__qualname__ = kind.__name__
    make.__doc__, vars(make)["__signature__"] = kind.__doc__, signature
    return make


def law_of(value: Any, what: str) -> Law:
    if not isinstance(value, Distribution):
        raise DerivationError(f"{what} takes a law such as laws.Normal(0, 1), not {value!r}")
    return value._law


def formula_of(value: Any, what: str) -> Expr:
    try:
        expr = sp.sympify(value, strict=True)
    except sp.SympifyError:
        expr = None
    if not isinstance(expr, Expr) or expr.is_infinite or expr.has(S.NaN, S.ImaginaryUnit):
        raise DerivationError(f"{what} takes a formula with a real value, not {value!r}")
    return without_floats(plain(expr))


def shows(expr: Expr, relation: str) -> bool:
    """Whether it is proved to stand in this relation to 0, for all values of its symbols."""
    if expr.is_positive or (relation == ">=" and expr.is_nonnegative):
        return relation != "="
    if relation != "=" and Signs(Work())(expr) == -1:
        return False
    return proves(Graph(), expr, S.Zero, relation)


def is_count(expr: Expr) -> bool:
    """Whether its shape shows it to be a whole number."""
    if isinstance(expr, Quantity) and not expr.is_whole:
        return is_count(expr.definition)
    if isinstance(expr, Read | Total):
        return is_count(expr.args[0])
    if expr.is_Add or expr.is_Mul:
        return all(map(is_count, expr.args))
    return isinstance(expr, Indicator | Size) or is_whole(expr)


def with_reads_inside(expr: Expr) -> Expr:
    """With each index moved where it is used, as an author would have typed it."""
    graph = Graph()
    return expr.replace(
        lambda part: isinstance(part, Read), lambda read: moved(read.args[0], read.moves, graph)
    )


def _checked(law: Law) -> Law:
    name = type(law).__name__
    for (parameter, domain), value in zip(law.ranges.items(), law.parameters, strict=True):
        if not isinstance(domain, Structure):
            _need_within(value, domain, f"{parameter} in {name}")
        elif structure_of(value, law.indices[0], law.indices[1], Graph()) is not domain:
            raise DerivationError(
                f"{parameter} in {name} must be {domain.value}, and this matrix may not be; "
                f"declare it, or name it with d.let, with the domain {domain.name}"
            )
    for rule, gap, relation in law.conditions():
        if not shows(gap, relation):
            advice = "divide it by its sum" if relation == "=" else _ADVICE
            raise DerivationError(f"in {name}, {rule} for any input; {advice}")
    return law


def _need_within(value: Expr, domain: sp.Set, what: str) -> None:
    if domain in WHOLE_DOMAINS and not is_count(value):
        raise DerivationError(f"{what} must be a whole number, and {value} may not be")
    if not all(shows(*gap) for gap in bounds(domain).gaps(value)):
        verdict = "does not" if value.is_number else f"may not; {_ADVICE}"
        raise DerivationError(f"{what} must lie in {interval_text(domain)}, and {value} {verdict}")


def _over_an_axis(kind: type[OverAnAxis], values: list[Any]) -> Law:
    """The parameter with the most indices says which they are."""
    name, rank = kind.__name__, max(kind.ranks)
    widest = as_operand(values[kind.ranks.index(rank)], name)
    own = widest.own[-rank:]
    if len(own) < rank or own[0].base is not own[-1].base:
        raise DerivationError(f"{name} takes a square matrix, and this has the axes {widest}")
    if own[0].base.of_samples and rank == 1 and widest.own[1:]:
        raise DerivationError(f"{name} runs along the last axis, which here is a batch: {widest}")
    indices = all_unused(own, (*widest.stack, *widest.own[:-rank]))
    parameters = [
        without_floats(widest.at(*indices)) if count > 1 else _along(value, indices[0], name)
        for value, count in zip(values, kind.ranks, strict=True)
    ]
    return kind(*parameters, *(axis.position for axis in indices))


def _along(value: Any, axis: Axis, name: str) -> Expr:
    """A vector with this index. A number stands for a vector of equal entries."""
    expr = formula_of(value, name)
    own = [other for other in sorted(free_axes(expr)) if other.base is axis.base]
    if not own and not all(other.of_samples for other in free_axes(expr)):
        raise DerivationError(f"{name} needs a vector along '{axis.name}', and {expr} is none")
    return moved(expr, {own[-1]: axis.position}, Graph()) if own and axis not in own else expr
