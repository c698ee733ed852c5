"""Calls the user's function at a point, and returns its results as NumPy arrays."""

import itertools
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from derive.compare.frameworks import Framework, NoGradient
from derive.compare.reference import Reference
from derive.compare.signature import Binding
from derive.compare.source import Source
from derive.core.deadline import OutOfTime, deadline
from derive.core.symbols import Labels
from derive.oracle.points import Point
from derive.oracle.reference import describe
from derive.verify.arrays import arguments_at

SECONDS_PER_CALL = 20
# The values for a negative and for a positive sample.
_CODINGS: dict[str, tuple[Any, Any]] = {
    "0/1 integers": (0, 1),
    "0/1 floats": (0.0, 1.0),
    "bools": (False, True),
    "-1/+1 floats": (-1.0, 1.0),
    "-1/+1 integers": (-1, 1),
}


class Misbehaves(Exception):
    """The function gave no numbers to judge. The message continues 'it ...'."""

    def __init__(self, message: str, verdict: str, returned: bool = True) -> None:
        super().__init__(message)
        self.verdict, self.returned = verdict, returned


@dataclass(frozen=True)
class Convention:
    """The types in which the arguments are passed."""

    framework: Framework
    dtype: type
    scalars_as_arrays: bool
    labels: str | None

    def __str__(self) -> str:
        parts = [f"{self.framework.name} {np.dtype(self.dtype)}"]
        parts += [f"labels as {self.labels}"] if self.labels else []
        return ", ".join(parts + ["numbers as 0-d arrays"] * self.scalars_as_arrays)


@dataclass(frozen=True)
class Outcome:
    parts: list[np.ndarray]  # flat, in float64; the gradient is absent if there is none
    is_single: bool
    by_autodiff: bool


def conventions(framework: Framework, reference: Reference) -> Iterator[list[Convention]]:
    """Groups that differ in the labels only. A later one is for when the earlier ones raise."""
    has_labels = any(isinstance(var, Labels) for var in reference.export.arguments)
    codings: list[str | None] = [*_CODINGS] if has_labels else [None]
    for dtype, as_arrays in itertools.product((np.float64, np.float32), (False, True)):
        yield [Convention(framework, dtype, as_arrays, labels) for labels in codings]


@dataclass(frozen=True)
class Subject:
    source: Source
    function: Callable[..., Any]
    binding: Binding
    reference: Reference
    convention: Convention

    def __call__(self, point: Point) -> Outcome:
        try:
            with warnings.catch_warnings(), np.errstate(all="ignore"), deadline(SECONDS_PER_CALL):
                warnings.simplefilter("ignore")
                return self._run(point)
        except Misbehaves:
            raise
        except OutOfTime:
            raise Misbehaves(f"does not return within {SECONDS_PER_CALL} s", "hangs") from None
        except (Exception, SystemExit) as error:
            raise Misbehaves(f"raises {self.source.explain(error)}", "raises", False) from error

    def describe(self, point: Point) -> str:
        """The point with its labels as the function gets them, so that it can be retyped."""
        coding = _CODINGS.get(self.convention.labels or "", (-1, 1))
        labels = (var for var in point if isinstance(var, Labels))
        return describe({**point, **{y: tuple(coding[k > 0] for k in point[y]) for y in labels}})

    def _run(self, point: Point) -> Outcome:
        framework, reference = self.convention.framework, self.reference
        wrt = reference.wrt

        def call(variable: Any = None) -> list[Any]:
            # Fresh arguments each time, since the function may change them.
            arguments = self._arguments(point)
            if wrt is not None and variable is not None:
                arguments[wrt.name] = variable
            returned = self.binding.call(self.function, arguments)
            several = isinstance(returned, tuple | list) and len(reference.results) > 1
            return list(returned) if several else [returned]

        def variable() -> Any:
            return self._arguments(point)[wrt.name] if wrt is not None and wrt.axes else None

        try:
            parts = call()
        except RuntimeError:  # it may call autograd itself
            if variable() is None:
                raise
            parts = call(framework.tracked(variable()))
        by_autodiff = len(parts) == 1 and variable() is not None and framework.has_autodiff
        arrays = self._checked(parts, point, 1 if by_autodiff else len(reference.export.results))
        if by_autodiff:
            arrays.append(self._autodiff(lambda x: call(x)[0], variable()))
        is_single = self.convention.dtype is np.float32 or any(
            array.dtype == np.float32 for array in arrays
        )
        return Outcome([a.astype(np.float64).ravel() for a in arrays], is_single, by_autodiff)

    def _autodiff(self, function: Callable[[Any], Any], variable: Any) -> np.ndarray:
        framework = self.convention.framework
        try:
            return framework.to_numpy(framework.gradient(function, variable))
        except NoGradient:
            problem = f"returns a value that autodiff cannot trace back to {self.reference.wrt}"
            raise Misbehaves(problem, "no gradient") from None
        except Exception as error:
            problem = f"raises {self.source.explain(error)} under autodiff"
            raise Misbehaves(problem, "raises") from error

    def _checked(self, parts: list[Any], point: Point, least: int) -> list[np.ndarray]:
        reference = self.reference
        if not least <= len(parts) <= len(reference.results):
            wanted = ", ".join(reference.names[: max(least, 1)])
            count = f"{len(parts)} result{'s' * (len(parts) != 1)}"
            raise Misbehaves(f"returns {count} for ({wanted})", "wrong shape")
        arrays = []
        for k, part in enumerate(parts):
            name, shape = reference.names[k], reference.shape(k, point)
            try:
                array = self.convention.framework.to_numpy(part)
            except (ValueError, TypeError):
                array = np.array(None)
            if array.dtype.kind not in "fiub":
                what = "complex numbers" if array.dtype.kind == "c" else type(part).__name__
                raise Misbehaves(f"returns {what} as the {name}", "wrong shape")
            if array.shape not in (shape, (*shape, 1)):
                problem = f"returns shape {array.shape} as the {name}, which has shape {shape}"
                raise Misbehaves(problem, "wrong shape")
            arrays.append(array)
        return arrays

    def _arguments(self, point: Point) -> dict[str, Any]:
        convention, export = self.convention, self.reference.export
        arguments = arguments_at(export, point)
        for floor in export.floors:
            arguments.setdefault(floor.name, 0.0)
        for name, value in arguments.items():
            if isinstance(value, int) or (
                isinstance(value, float) and not convention.scalars_as_arrays
            ):
                continue
            array = np.asarray(value)
            if array.dtype == bool and convention.labels:
                array = np.where(array, *reversed(_CODINGS[convention.labels]))
            if array.dtype.kind == "f":
                array = array.astype(convention.dtype)
            arguments[name] = convention.framework.array(array)
        return arguments
