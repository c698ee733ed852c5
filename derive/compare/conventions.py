"""The types and codings in which a point may be passed to a function."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from derive.accuracy.arrays import arguments_at
from derive.compare.frameworks import ArrayLibrary
from derive.core.entries import Export
from derive.core.symbols import Choice, Labels
from derive.oracle.points import Point, lengths
from derive.oracle.reference import describe

# The values for a negative and for a positive sample.
_LABELS: dict[str, tuple[Any, Any]] = {
    "0/1 integers": (0, 1),
    "0/1 floats": (0.0, 1.0),
    "bools": (False, True),
    "-1/+1 floats": (-1.0, 1.0),
    "-1/+1 integers": (-1, 1),
}
_CHOICES = ("integers", "floats", "one-hot rows")


@dataclass(frozen=True)
class Convention:
    framework: ArrayLibrary
    dtype: type
    scalars_as_arrays: bool
    labels: str | None
    choices: str | None

    def __str__(self) -> str:
        parts = [f"{self.framework.name} {np.dtype(self.dtype)}"]
        parts += [f"labels as {self.labels}"] if self.labels else []
        parts += [f"classes as {self.choices}"] if self.choices else []
        return ", ".join(parts + ["numbers as 0-d arrays"] * self.scalars_as_arrays)

    def arguments(self, export: Export, point: Point) -> dict[str, Any]:
        """Fresh ones each time, since the function may change them."""
        arguments = {floor.name: 0.0 for floor in export.floors} | arguments_at(export, point)
        for var in (*export.arguments, *export.floors):
            value = arguments[var.name]
            if isinstance(var, Labels) and self.labels:
                value = np.where(value, *reversed(_LABELS[self.labels]))
            elif isinstance(var, Choice) and self.choices != "integers":
                value = np.asarray(value, dtype=float)
                if self.choices != "floats":
                    count = int(point.get(var.among.whole.size) or lengths(point)[var.among])
                    value = (value[..., None] == np.arange(count)).astype(float)
            if var.axes or (self.scalars_as_arrays and not var.is_whole):
                arguments[var.name] = self.array(value)
        return arguments

    def array(self, value: Any) -> Any:
        array = np.asarray(value)
        return self.framework.array(array.astype(self.dtype) if array.dtype.kind == "f" else array)

    def setting(self, value: Any) -> Any:
        """A value that the user fixed. A list of floats stands for an array."""
        is_array = isinstance(value, list) and any(isinstance(x, float) for x in value)
        return self.array(value) if is_array else value

    def describe(self, point: Point) -> str:
        """The point with its labels as the function gets them, so that it can be retyped."""
        coding = _LABELS.get(self.labels or "", (-1, 1))
        labels = (var for var in point if isinstance(var, Labels))
        return describe({**point, **{y: tuple(coding[k > 0] for k in point[y]) for y in labels}})


def conventions(framework: ArrayLibrary, export: Export) -> Iterator[list[Convention]]:
    """Groups that differ in the codings only. A later one is for when the earlier ones raise."""

    def options(kind: type, codings: Any) -> list[str | None]:
        return [*codings] if any(isinstance(var, kind) for var in export.arguments) else [None]

    codings = list(itertools.product(options(Labels, _LABELS), options(Choice, _CHOICES)))
    for dtype, as_arrays in itertools.product((np.float64, np.float32), (False, True)):
        yield [Convention(framework, dtype, as_arrays, *coding) for coding in codings]
