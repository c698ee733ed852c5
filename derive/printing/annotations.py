"""Annotations that GitHub Actions shows on a pull request."""

import os
from typing import Literal


def annotation(
    level: Literal["error", "warning", "notice"],
    message: str,
    file: str | None = None,
    line: int | None = None,
    end_line: int | None = None,
    title: str | None = None,
) -> str:
    """One line. A user's text cannot end it early, or start a command of its own."""
    fields = {"file": file and _from_root(file), "line": line, "endLine": end_line, "title": title}
    properties = ",".join(
        f"{name}={_escaped(str(value)).replace(':', '%3A').replace(',', '%2C')}"
        for name, value in fields.items()
        if value is not None
    )
    return f"::{level}{' ' * bool(properties)}{properties}::{_escaped(message)}"


def _from_root(path: str) -> str:
    """GitHub places an annotation by its path from the repository's root."""
    root, full = os.path.abspath(os.environ.get("GITHUB_WORKSPACE", ".")), os.path.abspath(path)
    return full.removeprefix(root + os.sep).replace(os.sep, "/")


def _escaped(text: str) -> str:
    return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")
