"""Holds your own code to a derivation, from a test or a notebook."""

from collections.abc import Callable, Mapping
from typing import Any

from derive.authoring.derivation import Derivation, record_of
from derive.compare.command import compare
from derive.compare.reference import Reference
from derive.compare.report import ComparisonReport
from derive.compare.signature import Wishes
from derive.core.errors import DerivationError
from derive.core.exclusive import ENGINE
from derive.core.policy import Policy

__all__ = ["assert_agrees"]


def assert_agrees(
    function: Callable[..., Any] | str,
    export: str,
    derivation: Derivation | None = None,
    *,
    bind: Mapping[str, str] | None = None,
    fixed: Mapping[str, Any] | None = None,
    framework: str | None = None,
    strict: bool = False,
    time_limit: float | None = None,
) -> ComparisonReport:
    """Raise AssertionError, with a counterexample and its cause, unless `function` agrees.

    `export` is written as for `derive compare --with`, or is the name of one of `derivation`'s
    exports. `bind` gives parameters their inputs, by name. `fixed` gives a parameter, or a scalar
    input, one value. With `strict`, a warning fails too. Bad usage raises DerivationError.
    """
    __tracebackhide__ = True
    if not isinstance(export, str) or not isinstance(derivation, Derivation | None):
        raise DerivationError(
            "name the export, as in assert_agrees(f, 'focal.py.focal_loss') "
            "or assert_agrees(f, 'focal_loss', d)"
        )
    seconds = 1 if time_limit is None else time_limit
    if not (isinstance(seconds, int | float) and 0 < seconds < float("inf")):
        raise DerivationError(f"time_limit is a positive number of seconds, not {time_limit!r}")
    policy, reference = Policy(strict, time_limit), None
    wishes = Wishes({str(key): str(name) for key, name in (bind or {}).items()}, dict(fixed or {}))
    with ENGINE:
        if derivation is not None:
            record = record_of(derivation)
            reference = Reference(record, export, record.name, policy)
        report = compare(function, reference or export, framework, policy, wishes)
    if not report.passes(strict):
        raise AssertionError(report.as_text(strict))
    return report
