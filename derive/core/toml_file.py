"""Reads a TOML file, however an editor has saved it."""

import re
import tomllib
from pathlib import Path
from typing import Any, NamedTuple

from derive.core.errors import DerivationError

_LARGEST = 1_000_000


class TomlFile(NamedTuple):
    table: dict[str, Any]
    lines: list[str]


def read_toml(path: str, kind: str, on_backslashes: str) -> TomlFile:
    """`kind` names the file in a message. `on_backslashes` is the advice for a bad escape."""
    from bs4 import UnicodeDammit  # only now, since most commands read no such file

    try:
        with Path(path).open("rb") as file:
            data = file.read(_LARGEST + 1)
    except OSError as error:
        raise DerivationError(f"cannot read the {kind}: {error.strerror}", path) from error
    if len(data) > _LARGEST:
        raise DerivationError(f"a {kind} holds at most {_LARGEST} bytes", path)
    text = UnicodeDammit(data or b"\n", user_encodings=["utf-8", "windows-1252"]).unicode_markup
    if text is None or "\0" in text:
        raise DerivationError(f"the {kind} is not text; save it as UTF-8", path)
    text = re.sub(r"\r\n?", "\n", text).replace("\xa0", " ")
    try:
        return TomlFile(tomllib.loads(text), text.split("\n"))
    except (ValueError, RecursionError) as error:
        hint = ""
        if re.search(r"escape|hex value", str(error), re.IGNORECASE):
            hint = f"; {on_backslashes}"
        elif re.search(r"[=\[,]\s*[“”‘’„]", text):
            hint = "; use straight quotes, not curly ones"
        raise DerivationError(f"not valid TOML: {error}{hint}", path) from error
