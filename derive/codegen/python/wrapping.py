"""Wraps long lines of Python the way a formatter would."""

import re
from collections.abc import Sequence
from typing import Any

WIDTH = 100
_INDENT = "    "
_STRING = re.compile(r'"[^"]*"')
_NUMBER = re.compile(r"-?\d[\d.e+-]*( / \d+)?")


def wrap(head: str, value: str, indent: str, tail: str = "") -> list[str]:
    """The lines of `head + value + tail`, where `value` is an expression or a tuple's items."""
    if len(indent + head + value + tail) <= WIDTH or head == "# ":
        return [indent + head + value + tail]
    inner = indent + _INDENT
    opening = _opening_of_last_bracket(value)
    if opening is not None and not _splits(value, (", ", " + ", " - ", " * ", " / ")):
        lines = _items(value[opening + 1 : -1], inner)
        return [indent + head + value[: opening + 1], *lines, indent + value[-1] + tail]
    if head or _splits(value, (", ",)):
        return [indent + head + "(", *_items(value, inner), indent + ")" + tail]
    for operators in ((" + ", " - "), (" * ", " / ")):
        if cuts := _splits(value, operators):
            parts = [value[a:b].strip() for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
            lines = wrap("", parts[0], indent)
            for k, part in enumerate(parts[1:], 2):
                lines += wrap(part[:2], part[2:], indent, tail if k == len(parts) else "")
            return lines
    return [indent + head + value + tail]


def _items(text: str, indent: str) -> list[str]:
    if len(indent + text) <= WIDTH:
        return [indent + text]
    cuts = _splits(text, (", ",))
    if not cuts:
        return wrap("", text.removesuffix(","), indent, "," * text.endswith(","))
    items = [text[a:b].strip(", ") for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
    if all(_NUMBER.fullmatch(item) for item in items):  # a table of numbers fills its lines
        return _packed(items, indent)
    return [line for item in items for line in wrap("", item, indent, ",")]


def _packed(items: Sequence[str], indent: str) -> list[str]:
    lines = [""]
    for item in items:
        if lines[-1] and ("\n" in lines[-1] or len(f"{indent}{lines[-1]} {item},") > WIDTH):
            lines.append("")
        lines[-1] = f"{lines[-1]} {item},".lstrip()
    return [indent + line for line in lines]


def _depths(text: str) -> list[int]:
    """The bracket depth before each character. A string counts as one bracket."""
    depths, depth = [], 0
    for character in _STRING.sub(lambda string: f"({'_' * (len(string[0]) - 2)})", text):
        depths.append(depth)
        depth += (character in "([") - (character in ")]")
    return depths


def _splits(text: str, separators: tuple[str, ...]) -> list[int]:
    return [
        k for k, depth in enumerate(_depths(text)) if not depth and text.startswith(separators, k)
    ]


def _opening_of_last_bracket(text: str) -> int | None:
    if not text.endswith((")", "]")):
        return None
    return max(k for k, depth in enumerate(_depths(text)) if not depth)


def filled(opening: str, items: Sequence[Any], closing: str, indent: str = "") -> str:
    """Brackets with as many items on each line as fit. An item may be such a triple itself."""
    inner = indent + _INDENT
    texts = [x if isinstance(x, str) else filled(x[0], x[1], x[2], inner) for x in items]
    if len(indent + (flat := opening + ", ".join(texts) + closing)) < WIDTH and "\n" not in flat:
        return flat
    *lines, last = _packed(texts, inner)
    fits = len(closing) == 1 and len(last.splitlines()[-1]) + bool(indent) <= WIDTH
    ending = [last[:-1] + closing] if fits else [last, indent + closing]
    return "\n".join([opening, *lines, *ending])
