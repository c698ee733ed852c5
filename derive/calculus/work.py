"""The record of working out one equation."""

from collections.abc import Mapping
from dataclasses import dataclass, field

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


@dataclass
class Work:
    steps: list[tuple[str, Expr]] = field(default_factory=list)
    obligations: list[Obligation] = field(default_factory=list)
    lemmas: set[str] = field(default_factory=set)
    uses: list[Claim] = field(default_factory=list)
    # Named quantities that a step treats as variables, so the proofs must too.
    free: set[Expr] = field(default_factory=set)
    # Later quantities whose domains it assumes.
    conditions: set[Quantity] = field(default_factory=set)
    stuck: str | None = None
    seconds: float = 0.0  # the processor time that the steps took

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
        moved: Mapping[Var, Expr] | None = None,
        otherwise: str | None = None,
    ) -> None:
        """SymPy simplifies with what it knows of `var`, so any value of it must bear that out.

        With `closure`, the domain's own ends count as inside, as they do for an integral.
        """
        low, high, low_open, high_open = bounds(var.domain)
        if not low.is_finite and var.is_nonnegative:
            low, low_open = S.Zero, bool(var.is_positive)
        for end, sign, is_open in ((low, ">", low_open), (high, "<", high_open)):
            if not end.is_infinite:
                relation = sign if is_open and not closure else f"{sign}="
                reason = f"{value} lies in the domain of {var}"
                end = end.xreplace(moved or {})
                if value.is_number and end.is_number and not Rel(value, end, relation):
                    raise DerivationError(f"{value} is outside the domain of '{var}'")
                self.require(reason, value, end, relation, otherwise)
        if var.is_whole and not is_whole(value) and not (closure and value.is_infinite):
            raise Stuck(f"{var} is a whole number, and {value} may not be")
