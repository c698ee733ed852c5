"""Calls the user's function at a point, and returns its results as NumPy arrays."""

import contextlib
import math
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from derive.accuracy.arrays import entries_of, shape_at
from derive.accuracy.references import References
from derive.compare.conventions import Convention
from derive.compare.frameworks import NoGradient
from derive.compare.locating import explained
from derive.compare.reference import Results
from derive.compare.signature import Binding
from derive.core.deadline import OutOfTime, deadline
from derive.oracle.points import Point

SECONDS_PER_CALL = 20


class Misbehaves(Exception):
    """The function gave no numbers to judge. The message continues 'it ...'."""

    def __init__(self, message: str, verdict: str, returned: list[np.ndarray] | None = None):
        super().__init__(message)
        self.verdict = verdict
        self.returned = returned  # None if the call itself failed; else those that are arrays


@dataclass(frozen=True)
class Outcome:
    parts: list[np.ndarray]  # flat, in float64; the gradients are absent if there are none
    is_single: bool
    by_autodiff: bool

    @property
    def is_finite(self) -> bool:
        return all(np.isfinite(part).all() for part in self.parts)


@dataclass(frozen=True)
class Subject:
    """One way of calling the function, and of reading what it returns."""

    binding: Binding
    convention: Convention
    results: Results
    references: References
    order: tuple[int, ...] = ()  # where each result stands in what it returns, if not in turn

    def __call__(self, point: Point, incoming: float = 1.0) -> Outcome:
        """Autodiff differentiates `incoming` times the value."""
        with self._guarded():
            parts = self._returned(point)
            traced = len(parts) == 1 and self.results.wrt and self.convention.framework.has_autodiff
            arrays = self._checked(parts, point, 1 if traced else self.results.least)
            gradients = self._autodiff(point, incoming) if traced else []
        arrays += gradients
        is_single = np.float32 in (self.convention.dtype, *(array.dtype.type for array in arrays))
        places = (
            self.references.oracle.places(result, point) for result in self.results.export.results
        )
        flat = [
            entries_of(array.astype(np.float64), own, point)
            for array, own in zip(arrays, places, strict=False)
        ]
        return Outcome(flat, is_single, bool(gradients))

    def describe(self, point: Point) -> str:
        return self.convention.describe(point)

    @contextlib.contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            with warnings.catch_warnings(), np.errstate(all="ignore"), deadline(SECONDS_PER_CALL):
                warnings.simplefilter("ignore")
                with self.convention.framework.default_to(self.convention.dtype):
                    yield
        except Misbehaves:
            raise
        except OutOfTime:
            raise Misbehaves(f"does not return within {SECONDS_PER_CALL} s", "hangs") from None
        except (Exception, SystemExit) as error:
            raise Misbehaves(f"raises {self._explain(error)}", "raises") from error

    def _explain(self, error: BaseException) -> str:
        return explained(error, self.binding.callee.file)

    def _call(self, point: Point, variables: Any = ()) -> list[Any]:
        """`variables` stand for the first of the inputs that gradients are taken in."""
        arguments = self.convention.arguments(self.results.export, point)
        arguments |= {var.name: x for var, x in zip(self.results.wrt, variables, strict=False)}
        returned = self.binding.call(arguments, self.convention.setting)
        is_one = len(self.results.names) == 1 or self.results.is_optional
        if is_one or not isinstance(returned, tuple | list):
            return [returned]
        if len(returned) == 2 and isinstance(returned[1], tuple) and self.results.wrt:
            returned = [returned[0], *returned[1]]  # as jax.value_and_grad has it
        return (
            [returned[k] for k in self.order] if len(self.order) == len(returned) else [*returned]
        )

    def _variables(self, point: Point) -> list[Any]:
        arguments = self.convention.arguments(self.results.export, point)
        values = (arguments[var.name] for var in self.results.wrt)
        return [self.convention.array(x) if isinstance(x, float) else x for x in values]

    def _returned(self, point: Point) -> list[Any]:
        try:
            return self._call(point)
        except RuntimeError:  # it may call autograd itself
            if not self.results.wrt:
                raise
            return self._call(point, map(self.convention.framework.tracked, self._variables(point)))

    def _autodiff(self, point: Point, incoming: float) -> list[np.ndarray]:
        framework, wrt = self.convention.framework, self.results.wrt
        # A number may well go through `math`, which is no fault of the function's.
        is_optional = self.results.is_optional or not any(var.axes for var in wrt)
        try:
            gradients = framework.gradients(
                lambda *variables: incoming * self._call(point, variables)[0].sum(),
                self._variables(point),
            )
        except Exception as error:
            if is_optional:
                return []
            if isinstance(error, NoGradient):
                problem = f"returns a value that autodiff cannot trace back to {wrt[error.args[0]]}"
                raise Misbehaves(problem, "no gradient", []) from None
            raise Misbehaves(
                f"raises {self._explain(error)} under autodiff", "raises", []
            ) from error
        return [framework.to_numpy(gradient) for gradient in gradients]

    def _checked(self, parts: list[Any], point: Point, least: int) -> list[np.ndarray]:
        names, arrays = self.results.names, list(map(self._as_array, parts))
        if not least <= len(parts) <= len(names):
            count = f"{len(parts)} result{'s' * (len(parts) != 1)}"
            problem = f"returns {count} for ({', '.join(names[:least])})"
            raise Misbehaves(problem, "wrong shape", [])
        for part, array, name, result in zip(
            parts, arrays, names, self.results.export.results, strict=False
        ):
            if array.dtype.kind not in "fiub":
                what = "complex numbers" if array.dtype.kind == "c" else type(part).__name__
                raise Misbehaves(f"returns {what} as the {name}", "wrong shape", [])
            shape = shape_at(self.references.oracle.places(result, point), point)
            size = math.prod(shape)
            flat = [(size,), (size, 1)] if self.results.names[-1] == "Hessian" else []
            if array.shape not in (shape, (*shape, 1), *flat):
                problem = f"returns shape {array.shape} as the {name}, which has shape {shape}"
                raise Misbehaves(problem, "wrong shape", arrays)
        return arrays

    def _as_array(self, part: Any) -> np.ndarray:
        try:
            return self.convention.framework.to_numpy(part)
        except (ValueError, TypeError):
            return np.array(None)
