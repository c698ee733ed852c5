"""Test points and reference values for a derivation's exports."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import sympy as sp

from derive.core.deadline import OutOfTime, deadline
from derive.core.entries import Export
from derive.core.symbols import Choice, Labels, Quantity
from derive.oracle.extremes import constant_class, extreme_points
from derive.oracle.points import Point, ordinary_point
from derive.oracle.special import Undefined, Unreliable
from derive.verify.accuracy import Expected
from derive.verify.trials import example_values
from derive.verify.verifier import Verifier

_ORDINARY_POINTS = 3
_SECONDS_PER_POINT = 10


def arguments_at(export: Export, point: Point) -> dict[str, Any]:
    """A point as NumPy arguments, by name."""
    arguments: dict[str, Any] = {}
    for var in (*export.arguments, *export.floors):
        if var in point and var.axes:
            array = np.array(point[var], dtype=np.int64 if isinstance(var, Choice) else np.float64)
            arguments[var.name] = array > 0 if isinstance(var, Labels) else array
        elif var in point:
            arguments[var.name] = int(point[var]) if var.is_whole else float(point[var])
    return arguments


def needed(export: Export) -> list[Quantity]:
    """The export's results, and then what else must be defined for it to answer."""
    return [*export.results, *(item for item in export.requires if isinstance(item, Quantity))]


class Bench:
    """Each reference value is computed once, however many functions are held to it."""

    def __init__(self, verifier: Verifier) -> None:
        self.verifier = verifier
        self._expected: dict[tuple[Any, ...], Expected | ArithmeticError] = {}

    def points(self, export: Export) -> Iterator[tuple[str | None, Point]]:
        """Each point, with what is extreme about it; None for an ordinary one."""
        symbols = list(export.arguments)
        for seed in range(_ORDINARY_POINTS):
            yield None, ordinary_point(symbols, seed)
        for owner, example in self.verifier.derivation.examples:
            if owner in export.results and example.keys() <= set(symbols):
                values = example_values(example).items()
                yield (
                    None,
                    ordinary_point(symbols, 0, {k: v if k.axes else float(v) for k, v in values}),
                )
        constant = constant_class(ordinary_point(symbols, 0))
        for floor in export.floors:
            yield None, self.verifier.floored_point(sp.Tuple(*needed(export)), symbols, floor)
            yield None, {**constant, floor: 0.25}
        yield "a class is constant", constant
        yield from extreme_points(symbols)

    def expected(self, quantity: Quantity, point: Point) -> Expected:
        key = (quantity, *point.items())
        if key not in self._expected:
            seconds = self.verifier.policy.seconds(_SECONDS_PER_POINT)
            try:
                with deadline(seconds):
                    self._expected[key] = Expected(self.verifier.oracle, quantity, point)
            except (Undefined, Unreliable) as error:
                self._expected[key] = error
            except OutOfTime:
                self._expected[key] = Unreliable(f"it took more than {seconds:g} s")
        found = self._expected[key]
        if isinstance(found, ArithmeticError):
            raise found
        return found
