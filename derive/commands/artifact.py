"""The third check: run the rendered module, and hold it to the oracle."""

import sys
import types
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from derive.codegen.backends.target import Caller, Target
from derive.core.entries import Export
from derive.oracle.compiler import Outside
from derive.oracle.points import Point
from derive.oracle.reference import describe
from derive.oracle.special import Undefined, Unreliable
from derive.verify.accuracy import WRONG, Expected
from derive.verify.bench import Bench, arguments_at, needed


@dataclass
class Verdict:
    """How one generated function did."""

    function: str
    target: str
    points: int = 0
    failure: str | None = None
    warnings: list[str] = field(default_factory=list)


def run_source(source: str, name: str) -> types.ModuleType:
    module = types.ModuleType(f"_generated_{name}")
    sys.modules[module.__name__] = module
    exec(compile(source, f"<generated {name}>", "exec"), vars(module))
    return module


class ArtifactCheck(Bench):
    """Holds rendered modules to a bench that all targets share."""

    def check(self, source: str, target: Target) -> Iterator[Verdict]:
        derivation = self.verifier.derivation
        try:
            module = run_source(source, derivation.name + target.suffix)
        except Exception as error:
            yield Verdict(derivation.name, target.name, failure=f"importing it raises {error!r}")
            return
        reported: set[str] = set()  # X_loss and X_loss_and_grad share a result
        for export in derivation.exports.values():
            verdict = Verdict(export.name, target.name)
            functions, confirmed = target.callers(module, export), False
            for extreme, point in self.points(export):
                before = verdict.points
                warned = len(verdict.warnings)
                for function in functions:
                    said = len(verdict.warnings)
                    self._try(verdict, function, export, target, point, extreme)
                    if said > warned:  # one route's warnings about a point are enough
                        del verdict.warnings[said:]
                verdict.points = min(verdict.points, before + 1)
                confirmed |= extreme is None and verdict.points > before
                if verdict.failure:
                    break
            verdict.warnings = [text for text in verdict.warnings if text not in reported]
            reported.update(verdict.warnings)
            if not confirmed and not verdict.failure:
                verdict.failure = "no ordinary point has a reference value; add one with d.example"
            yield verdict

    def _try(
        self,
        verdict: Verdict,
        function: Caller,
        export: Export,
        target: Target,
        point: Point,
        extreme: str | None,
    ) -> None:
        got = _outcome(function, arguments_at(export, point))
        try:
            wanted = [self.expected(quantity, point) for quantity in needed(export)]
        except Outside as error:
            if isinstance(got, list) and not any(np.isnan(part).any() for part in got):
                verdict.failure = f"it accepts {describe(point)}, where {error}"
            return
        except Undefined:
            return
        except Unreliable as error:
            verdict.warnings.append(f"not checked where {extreme or describe(point)}: {error}")
            return
        if any(abs(value) == float("inf") for part in wanted for value in part.values) and (
            isinstance(got, ValueError)
        ):
            return  # refusing a pole is as good as returning infinity
        verdict.points += 1
        for problem, is_wrong in _problems(export, got, wanted, point, target):
            if (is_wrong and not extreme) or self.verifier.strict:
                verdict.failure = verdict.failure or problem
            else:
                effect = "fails" if isinstance(got, Exception) else "loses digits"
                verdict.warnings.append(
                    f"{effect} where {extreme or 'inputs are ordinary'}: {problem}"
                )


def _outcome(function: Caller, arguments: dict[str, Any]) -> list[Any] | Exception:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", RuntimeWarning)
            return [np.asarray(part, dtype=np.float64) for part in function(arguments)]
    except Exception as error:
        return error


def _problems(
    export: Export,
    got: list[Any] | Exception,
    wanted: list[Expected],
    point: Point,
    target: Target,
) -> Iterator[tuple[str, bool]]:
    """What is amiss with each result, and whether it is too much to be rounding."""
    if isinstance(got, Exception):
        yield f"it raises {got!r} at {describe(point)}", True
        return
    for quantity, values, expected in zip(export.results, got, wanted, strict=False):
        if values.size != len(expected.values):
            yield f"{quantity.name} has shape {values.shape} at {describe(point)}", True
        elif miss := expected.miss(values.ravel(), target.tolerance, tiny=target.tiny):
            wrong = expected.miss(values.ravel(), WRONG, overall=True, tiny=target.tiny)
            miss = wrong or miss
            yield f"{quantity.name} is {miss} at {describe(point, miss.place)}", wrong is not None
