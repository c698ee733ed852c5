"""What went wrong with a function at a point, in words."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from derive.accuracy.expected import Miss


@dataclass(frozen=True)
class Fault:
    effect: str  # continues "the function ..."
    phrase: str  # what is special about the point
    detail: str
    fails: bool = False  # even when the check is not strict
    result: str = ""

    def __str__(self) -> str:
        return f"{self.effect} where {self.phrase}: {self.detail}"


def effect_of(miss: Miss) -> str:
    if math.isnan(miss.got):
        return "gives NaN"
    if math.isinf(miss.got) and math.isfinite(float(miss.wanted)):
        return "overflows to infinity"
    if math.isinf(float(miss.wanted)):
        return "misses an infinite value"
    return "loses digits"


def summarised(faults: Iterable[Fault]) -> list[str]:
    """The first fault of each kind in each result, with the number of others like it."""
    alike: dict[tuple[str, str], list[Fault]] = {}
    for fault in faults:
        alike.setdefault((fault.effect, fault.result), []).append(fault)
    return [
        f"{first} (and at {len(more)} more point{'s' * (len(more) > 1)})" if more else str(first)
        for first, *more in alike.values()
    ]
