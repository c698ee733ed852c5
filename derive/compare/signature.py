"""Which of the function's parameters takes which of the export's arguments."""

import inspect
import re
from collections.abc import Callable, Mapping
from inspect import Parameter
from typing import Any

from derive.core.entries import Export
from derive.core.errors import DerivationError
from derive.core.symbols import Labels
from derive.core.variable import Var

_LABEL_NAMES = {"y", "ys", "y_true", "label", "labels", "target", "targets"}


class Binding:
    """Matches by name, then by symbol (alpha for an input printed as α), then by position."""

    def __init__(self, function: Callable[..., Any], name: str, export: Export) -> None:
        self._name = name
        self._all = _parameters(function, export)
        self._given: dict[str, Var] = {}
        for matches in (_same_name, _same_symbol):
            for var in (*export.arguments, *export.floors):
                self._give(var, [p for p in self._all if matches(p.name, var)])
        for var in export.arguments:
            default = getattr(var, "default", None)
            # An optional input must not land in an unrelated option, such as eps=1e-8.
            fitting = [p for p in self._all if default is None or _has_default(p, default)]
            self._give(var, fitting)
        missing = [
            f"nothing takes '{var}'"
            for var in export.arguments
            if not self.takes(var) and getattr(var, "default", None) is None
        ]
        missing += [
            f"nothing is given for '{p.name}'"
            for p in self._all
            if p.name not in self._given and p.default is p.empty
        ]
        if missing:
            wanted = ", ".join(var.name for var in export.arguments)
            raise DerivationError(
                f"cannot call {name} like {export.name}({wanted}): {missing[0]}; "
                "wrap it in a function of those arguments"
            )

    def _give(self, var: Var, candidates: list[Parameter]) -> None:
        free = [p.name for p in candidates if p.name not in self._given]
        if free and not self.takes(var):
            self._given[free[0]] = var

    def takes(self, var: Var) -> bool:
        return var in self._given.values()

    def call(self, function: Callable[..., Any], arguments: Mapping[str, Any]) -> Any:
        positional, keywords, in_order = [], {}, True
        for p in self._all:
            var = self._given.get(p.name)
            if var is None or var.name not in arguments:
                if p.kind is p.POSITIONAL_ONLY:
                    positional.append(p.default)
                else:
                    in_order = False
            elif in_order and p.kind is not p.KEYWORD_ONLY:
                positional.append(arguments[var.name])
            else:
                keywords[p.name] = arguments[var.name]
        return function(*positional, **keywords)

    def __str__(self) -> str:
        pairs = ((p.name, self._given[p.name].name) for p in self._all if p.name in self._given)
        return f"{self._name}({', '.join(a if a == b else f'{a}={b}' for a, b in pairs)})"


def _parameters(function: Callable[..., Any], export: Export) -> list[Parameter]:
    plain = [Parameter(var.name, Parameter.POSITIONAL_ONLY) for var in export.arguments]
    try:
        found = inspect.signature(getattr(function, "forward", function)).parameters.values()
    except (TypeError, ValueError):
        return plain
    named = [p for p in found if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    if any(p.kind is p.VAR_POSITIONAL for p in found):
        first = [p for p in named if p.kind is not p.KEYWORD_ONLY]
        rest = [p for p in plain[len(first) :] if p.name not in {q.name for q in named}]
        return [*first, *rest, *named[len(first) :]]
    return named


def _same_name(name: str, var: Var) -> bool:
    return bool(name == var.name)


def _same_symbol(name: str, var: Var) -> bool:
    if isinstance(var, Labels) and name.lower() in _LABEL_NAMES:
        return True
    symbol = re.sub(r"\\math[a-z]+|[\W_]", "", var.tex)
    return name.replace("_", "") in (symbol, var.name.replace("_", ""))


def _has_default(parameter: Parameter, default: Any) -> bool:
    """Whether the parameter is required, or has this same default."""
    own = parameter.default
    return own is parameter.empty or (isinstance(own, int | float) and own == float(default))
