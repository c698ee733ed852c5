"""What the user asks of a check, beside what to check."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Policy:
    strict: bool = False  # warnings fail
    time_limit: float | None = None  # processor seconds for each equation

    def seconds(self, usual: float) -> float:
        """The limit on a piece of work that gets `usual` seconds unless the user sets one."""
        return usual if self.time_limit is None else self.time_limit


DEFAULT = Policy()
