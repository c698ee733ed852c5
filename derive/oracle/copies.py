"""Long axes at the price of short ones: each member stands for many equal copies.

Of n distinct members, copy c of member i has the position i + c n. A reduction visits the copies
that something singles out, and one more that stands for the rest.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Copies:
    """In a point, the value of an axis's size that says how often each member occurs."""

    counts: tuple[int, ...]

    @classmethod
    def filling(cls, members: int, total: int, among: Collection[int] = ()) -> "Copies":
        """`total` in all, by repeating the members `among`, or else all of them, about evenly."""
        repeated = list(among or range(members))
        each, more = divmod(total - members, len(repeated))
        extra = {member: each + (rank < more) for rank, member in enumerate(repeated)}
        return cls(tuple(1 + extra.get(member, 0) for member in range(members)))

    def __int__(self) -> int:
        return sum(self.counts)

    def weighted(self, members: Iterable[int], singled: Collection[int]) -> list[tuple[int, int]]:
        """Positions, each with the number of copies that it stands for."""
        period, found = len(self.counts), []
        for member in members:
            own = {member, *(at for at in singled if at % period == member)}
            found += [(at, 1) for at in sorted(own)]
            if rest := self.counts[member] - len(own):
                spare = set(range(member, member + period * (len(own) + 1), period)) - own
                found.append((min(spare), rest))
        return found
