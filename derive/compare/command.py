"""`derive compare`."""

import ast
import contextlib
import functools
import inspect
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from derive.compare.callee import Callee
from derive.compare.comparison import Comparison
from derive.compare.frameworks import framework_named
from derive.compare.locating import Location
from derive.compare.reference import Reference, named
from derive.compare.report import ComparisonReport
from derive.compare.signature import Wishes
from derive.core.errors import DerivationError
from derive.core.policy import DEFAULT, Policy


def run(
    function: str,
    export: str,
    framework: str | None,
    as_json: bool,
    policy: Policy = DEFAULT,
    bind: Sequence[str] = (),
    fixed: Sequence[str] = (),
) -> int:
    """Print the report. The status is 0 if the function agrees, and else 1."""
    values = {name: _value(text) for name, text in _pairs(fixed, "--set NAME=VALUE").items()}
    wishes = Wishes(_pairs(bind, "--bind PARAMETER=INPUT"), values)
    with contextlib.redirect_stdout(sys.stderr):  # what the function prints is not the report
        report = compare(function, export, framework, policy, wishes)
    print(report.as_json() if as_json else report.as_text(policy.strict))
    return 0 if report.passes(policy.strict) else 1


def compare(
    function: str | Callable[..., Any],
    export: str | Reference,
    framework: str | None = None,
    policy: Policy = DEFAULT,
    wishes: Wishes | None = None,
) -> ComparisonReport:
    """Each of the first two is the thing itself, or its name on a command line."""
    location = Location(function) if isinstance(function, str) else None
    imported = location.imported() if location else set()
    reference = named(export, policy) if isinstance(export, str) else export
    with contextlib.ExitStack() as stack:
        # Before the file runs, so that its constants are made in float64 too.
        for name in sorted({"torch", "jax"} & imported):
            with contextlib.suppress(DerivationError):  # the import may be an optional one
                stack.enter_context(framework_named(name).default_to(np.float64))
        if location:
            stack.enter_context(location.surroundings())
            callee = location.callee()
        else:
            callee = Callee.of(function, _name_of(function))
        report = Comparison(callee, reference, wishes or Wishes(), framework).report()
    return replace(
        report,
        function=function if isinstance(function, str) else callee.name,
        export=export if isinstance(export, str) else reference.export.name,
    )


def _name_of(function: Any) -> str:
    if isinstance(function, functools.partial):
        return _name_of(function.func)
    if inspect.isbuiltin(function):
        return function.__name__
    name = getattr(function, "__qualname__", None) or type(function).__name__
    return name.rpartition("<locals>.")[2]


def _pairs(texts: Sequence[str], form: str) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for text in texts:
        name, _, value = (part.strip() for part in text.partition("="))
        if not name or not value:
            raise DerivationError(f"expected {form}, not '{text}'")
        if pairs.setdefault(name, value) != value:
            raise DerivationError(f"{form.split()[0]} names '{name}' twice")
    return pairs


def _value(text: str) -> Any:
    """A Python literal, and otherwise the text itself."""
    try:
        return ast.literal_eval({"true": "True", "false": "False"}.get(text, text))
    except (ValueError, SyntaxError):
        return text
