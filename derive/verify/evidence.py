"""What is known of one equation."""

from dataclasses import dataclass
from enum import StrEnum


class Status(StrEnum):
    PROVED = "proved"
    GIVEN_LEMMAS = "proved given lemmas"
    NUMERIC = "numeric only"
    REFUTED = "refuted"
    UNDECIDED = "undecided"


@dataclass(frozen=True)
class Evidence:
    status: Status
    detail: str
    lemmas: tuple[str, ...] = ()

    @property
    def holds(self) -> bool:
        return self.status not in (Status.REFUTED, Status.UNDECIDED)

    def __str__(self) -> str:
        given = f" given {'; '.join(self.lemmas)}" if self.lemmas else ""
        status = Status.PROVED if self.status is Status.GIVEN_LEMMAS else self.status
        return f"{status}{given} ({self.detail})" if self.holds else f"{status}: {self.detail}"
