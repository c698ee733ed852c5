"""The record of working out one equation."""

from dataclasses import dataclass, field

from sympy import Expr, S

from derive.core.entries import Claim


class Stuck(Exception):
    """A step does not apply, so the equation is undecided."""


@dataclass(frozen=True)
class Obligation:
    """A relation that a step relies on. Nothing counts as proved until these are."""

    reason: str
    left: Expr
    right: Expr
    relation: str = "="
    # The lemma to name if there is no proof; without one, the step fails.
    otherwise: str | None = None


@dataclass
class Work:
    steps: list[tuple[str, Expr]] = field(default_factory=list)
    obligations: list[Obligation] = field(default_factory=list)
    lemmas: set[str] = field(default_factory=set)
    uses: list[Claim] = field(default_factory=list)
    # Named quantities that a step treats as variables, so the proofs must too.
    free: set[Expr] = field(default_factory=set)
    stuck: str | None = None

    def require(
        self,
        reason: str,
        left: Expr,
        right: Expr,
        relation: str = "=",
        otherwise: str | None = None,
    ) -> None:
        self.obligations.append(Obligation(reason, S(left), S(right), relation, otherwise))
