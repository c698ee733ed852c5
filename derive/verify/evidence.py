"""What is known of one equation, and what its proof used. All of it is plain data."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any


class Status(StrEnum):
    PROVED = "proved"
    GIVEN_LEMMAS = "proved given lemmas"
    NUMERIC = "numeric only"
    REFUTED = "refuted"
    UNDECIDED = "undecided"


class Assumed(StrEnum):
    DOMAIN = "domain"  # a quantity lies in the domain that its author gave it
    MOVED = "moved"  # it does so too where a symbol behind it is given other values
    SIGN = "sign"  # a name in `for_all` keeps the sign that its formula has
    NONEMPTY = "nonempty"  # a class has a member
    MATRIX = "matrix"  # it is invertible, say, or positive definite


_SENTENCES = {
    Assumed.DOMAIN: "{} lies in {}",
    Assumed.MOVED: "{} stays in {} as symbols move",
    Assumed.SIGN: "{} {}",
    Assumed.NONEMPTY: "{} is not empty",
    Assumed.MATRIX: "{} {}",
}


@dataclass(frozen=True, order=True)
class Assumption:
    kind: Assumed
    name: str
    condition: str = ""  # an interval, or a comparison with 0

    def __str__(self) -> str:
        return _SENTENCES[self.kind].format(self.name, self.condition)


@dataclass(frozen=True)
class Argument:
    """The rules that proved one relation, outermost first. Each name can follow the word "by"."""

    rules: tuple[str, ...]
    theorems: tuple[str, ...] = ()  # those of them that a reader would want to be told of


@dataclass(frozen=True)
class Deduction:
    goal: str  # why the relation was needed
    argument: Argument


@dataclass(frozen=True)
class Proof:
    """The assumptions and lemmas include those of the equations that it rests on."""

    assumptions: tuple[Assumption, ...] = ()
    lemmas: tuple[str, ...] = ()
    deductions: tuple[Deduction, ...] = ()  # a claim's own relation comes last

    @property
    def argument(self) -> tuple[str, ...]:
        """The theorems that carried a claim. There are none if algebra and signs were enough."""
        return self.deductions[-1].argument.theorems if self.deductions else ()


@dataclass(frozen=True)
class Evidence:
    status: Status
    detail: str
    proof: Proof = Proof()  # of numeric evidence, only the assumptions

    @property
    def holds(self) -> bool:
        return self.status not in (Status.REFUTED, Status.UNDECIDED)

    @property
    def lemmas(self) -> tuple[str, ...]:
        return self.proof.lemmas

    def __str__(self) -> str:
        given = f" given {'; '.join(self.lemmas)}" if self.lemmas else ""
        status = Status.PROVED if self.status is Status.GIVEN_LEMMAS else self.status
        return f"{status}{given} ({self.detail})" if self.holds else f"{status}: {self.detail}"

    def summary(self) -> dict[str, Any]:
        """What the JSON report says of it."""
        return {
            "status": self.status,
            "detail": self.detail,
            "lemmas": self.lemmas,
            "assumptions": tuple(map(str, self.proof.assumptions)),
        }
