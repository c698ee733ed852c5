"""The record of working out one equation."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from sympy import Expr, Rel, S

from derive.core.entries import Claim
from derive.core.errors import DerivationError
from derive.core.symbols import Quantity, bounds
from derive.core.variable import Var, is_whole


class Stuck(Exception):
    """A step does not apply, so the equation is undecided."""


def need_real(var: Var, consequence: str) -> None:
    """For a step that moves `var` continuously."""
    if var.is_whole:
        raise Stuck(f"{var} is a whole number, so {consequence}")


@dataclass(frozen=True)
class Obligation:
    """A relation that a step relies on. Nothing counts as proved until these are."""

    reason: str
    left: Expr
    right: Expr
    relation: str = "="
    # The lemma to name if there is no proof; without one, the step fails.
    otherwise: str | None = None
    free: frozenset[Expr] = frozenset()  # named quantities that it must hold for any value of


class StepRule(StrEnum):
    """What a step does. A comment gives the step's `used`, where it has any."""

    DEFINITION = "definition"  # derivatives, roots, maxima and limits are carried out
    LAYOUT = "layout"
    REWRITE = "rewrite"  # the formula as the author typed it
    SUBSTITUTE = "substitute"  # the old variable, and its value
    INTEGRATE = "integrate"
    ANTIDERIVATIVE = "antiderivative"  # the antiderivative
    STANDARD_INTEGRAL = "standard integral"
    SUM = "sum"  # the same as sums that are known, and their names
    AVERAGE = "average"  # each form that it passes through, with the reason
    REFLECT = "reflect"
    USE = "use"  # the claim
    COMPARE = "equal slopes, and equal at one point"  # the variable, and the point
    DIFFERENTIATE = "differentiate"  # the variable
    EVALUATE = "evaluate"  # the variable, and its value
    LOGARITHM = "take the logarithm"
    STATIONARY = "set the slope to 0"  # the parameter, and its best value; `after` is the slope


@dataclass(frozen=True)
class Step:
    rule: StepRule
    before: Expr
    after: Expr
    used: tuple[Any, ...] = ()
    parts: tuple["Step", ...] = ()  # the steps that were taken to carry this one out


def every_step(steps: Iterable[Step]) -> Iterator[Step]:
    """In the order that they were finished: each after its parts."""
    for step in steps:
        yield from every_step(step.parts)
        yield step


@dataclass
class Work:
    steps: list[Step] = field(default_factory=list)
    obligations: list[Obligation] = field(default_factory=list)
    lemmas: set[str] = field(default_factory=set)
    uses: list[Claim] = field(default_factory=list)
    # Named quantities that a step treats as variables, so the proofs must too.
    free: set[Expr] = field(default_factory=set)
    # Later quantities whose domains it assumes.
    conditions: set[Quantity] = field(default_factory=set)
    is_strict: bool = False  # it is for a claim that can fail at a single point
    stated: Expr = S.Zero  # a claim's sides: where they have no value, no step needs one
    stuck: str | None = None
    seconds: float = 0.0  # the processor time that the steps took

    @property
    def result(self) -> Expr:
        return self.steps[-1].after

    @property
    def forms(self) -> list[Expr]:
        """What each step came to."""
        return [step.after for step in every_step(self.steps)]

    def has_step(self, rule: StepRule) -> bool:
        return any(step.rule is rule for step in every_step(self.steps))

    def record(
        self, rule: StepRule, before: Expr, after: Expr, *used: Any, since: int | None = None
    ) -> Expr:
        """Add a step, and return what it came to. The steps from `since` on become its parts."""
        first = len(self.steps) if since is None else since
        self.steps[first:] = [Step(rule, before, after, used, tuple(self.steps[first:]))]
        return after

    def require(
        self,
        reason: str,
        left: Expr,
        right: Expr,
        relation: str = "=",
        otherwise: str | None = None,
    ) -> None:
        self.obligations.append(Obligation(reason, S(left), S(right), relation, otherwise))

    def require_inside(
        self,
        var: Var,
        value: Expr,
        closure: bool = False,
        moved: Callable[[Expr], Expr] = S,
        otherwise: str | None = None,
    ) -> None:
        """SymPy simplifies with what it knows of `var`, so any value of it must bear that out.

        With `closure`, the domain's own ends count as inside, as they do for an integral.
        `moved` gives an end's value where other symbols move too.
        """
        low, high, low_open, high_open = bounds(var.domain)
        if not low.is_finite and var.is_nonnegative:
            low, low_open = S.Zero, bool(var.is_positive)
        for end, sign, is_open in ((low, ">", low_open), (high, "<", high_open)):
            if not end.is_infinite:
                relation = sign if is_open and not closure else f"{sign}="
                reason = f"{value} lies in the domain of {var}"
                end = moved(end)
                if value.is_number and end.is_number and not Rel(value, end, relation):
                    raise DerivationError(f"{value} is outside the domain of '{var}'")
                self.require(reason, value, end, relation, otherwise)
        if var.is_whole and not is_whole(value) and not (closure and value.is_infinite):
            raise Stuck(f"{var} is a whole number, and {value} may not be")
