"""What is promised of code in each precision, and for which inputs.

Code is *wrong* at covered inputs where the definition has a value and the code raises, gives NaN
or infinity, or is off by more than GROSS * max(1, |value|) beyond what rounding the inputs
explains.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from derive.oracle.points import Point, entries, is_real, mapped

GROSS = 1e-3
# Rounding explains this many units of error, since each step of a formula may add one.
EXPLAINED = 16
PADDING = 1e9  # the size of an entry that stands for "nothing here"
_SLACK = 1.001  # an offset of 1e9 on ordinary numbers is covered


@dataclass(frozen=True)
class Precision:
    dtype: type[np.floating[Any]]
    largest: float  # of the covered inputs, apart from padding

    @property
    def eps(self) -> float:
        return float(np.finfo(self.dtype).eps)

    @property
    def tiny(self) -> float:
        """Below it, floats have no relative precision to offer."""
        return float(np.finfo(self.dtype).smallest_normal)

    @property
    def huge(self) -> float:
        return float(np.finfo(self.dtype).max)

    def covers(self, point: Point) -> bool:
        return all(size <= self.largest * _SLACK or size == PADDING for size in magnitudes(point))

    def is_near_the_ends(self, point: Point, results: list[Any]) -> bool:
        """Whether an input is so small, or a result so large, that a step leaves the range.

        The cube of 1e-150 is 0, and in w exp(s) a w of 1e-300 brings back an exp(800).
        """
        least = min(filter(None, magnitudes(point)), default=1)
        return least < self.tiny**0.25 or any(abs(x) > math.sqrt(self.huge) for x in results)

    def rounded(self, point: Point) -> Point:
        return {
            var: mapped(value, lambda x, _: float(self.dtype(x))) if is_real(var) else value
            for var, value in point.items()
        }


DOUBLE = Precision(np.float64, largest=1e9)
SINGLE = Precision(np.float32, largest=1e4)


def magnitudes(point: Point) -> list[float]:
    """A masked entry has none."""
    numbers = (float(x) for var, value in point.items() if is_real(var) for x in entries(value))
    return [abs(x) for x in numbers if x != -math.inf]
