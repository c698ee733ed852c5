"""Lays a compiled function's statements out within the line width."""

import re
from collections import Counter

from derive.codegen.backends.loops.function import Definition
from derive.codegen.python.wrapping import WIDTH, wrap

_STATEMENT = re.compile(r"( *)(return |[^=(]*? \+?= |)(.*)")
_STORE = re.compile(r" *(\w+) = ")
_BRANCH = re.compile(r"( *)if (.* & .*):")
_REFUSAL = re.compile(r"( *)if not \((.*)\):")


def laid_out(lines: list[str]) -> str:
    return "\n".join(part for line in lines for part in _wrapped(f"    {line}"))


def defined(definition: Definition) -> str:
    parameters = ", ".join(f"{name}: Any" for name in definition.parameters)
    head = wrap("def ", f"{definition.name}({parameters})", "", f" -> {definition.returns}:")
    return "\n".join([*head, laid_out(_without_unread(definition.body))])


def _without_unread(lines: list[str]) -> list[str]:
    """A value that is only there to be checked is not read once it has passed."""
    mentions = Counter(re.findall(r"\w+", "\n".join(lines)))
    return [
        line
        for before, line in zip(["", *lines], lines, strict=False)
        if before.endswith(":") or not (store := _STORE.match(line)) or mentions[store[1]] > 1
    ]


def _wrapped(line: str) -> list[str]:
    if len(line) <= WIDTH or line.lstrip().startswith("#"):
        return [line]
    if test := _REFUSAL.fullmatch(line):
        indent, (first, *others) = test[1], test[2].split(" and ")
        inner = [f"{indent}    {part}" for part in (first, *(f"and {x}" for x in others))]
        return [f"{indent}if not (", *inner, f"{indent}):"]
    if test := _BRANCH.fullmatch(line):
        indent, (first, *others) = test[1], test[2].split(" & ")
        inner = [f"{indent}    {part}" for part in (first, *(f"& {x}" for x in others))]
        return [f"{indent}if (", *inner, f"{indent}):"]
    statement = _STATEMENT.fullmatch(line)
    assert statement is not None
    indent, head, value = statement.groups()
    return [line] if line.endswith(":") else wrap(head, value, indent)
