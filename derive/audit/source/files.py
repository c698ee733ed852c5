"""Reads a file of any container format as pages of tokens, each on the line where it was typed."""

import contextlib
import itertools
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from bs4 import UnicodeDammit

from derive.audit import limits
from derive.audit.source import markdown, rst
from derive.audit.source.tokens import HIDDEN, Token, tokenise
from derive.core.errors import DerivationError

PACKAGES = (".sty", ".cls")
_MARKDOWN = (".md", ".markdown", ".mdx", ".rmd", ".qmd", ".myst")
_VERBATIM = "verbatim|Verbatim|lstlisting|minted|comment|alltt|filecontents|tikzpicture"
_HIDDEN_IN_TEX = re.compile(
    rf"\\begin\{{(?P<name>(?:{_VERBATIM})\*?)\}}.*?(?:\\end\{{(?P=name)\}}|(?P<open>\Z))"
    r"|\\(?:verb\*?|lstinline)(?P<mark>[^\sA-Za-z\[{]).[^\n]{0,500}?(?P=mark)"
    r"|\\(?:url|href|lstinline)\{[^{}\n]{0,500}\}"
    r"|(?P<kept>\\.)|(?P<comment>%[^\n]*)",
    re.DOTALL,
)
_SKIP = re.compile(r"(?:%+|<!--)[ \t]*derive:[ \t]*skip\b", re.IGNORECASE)
_ASSUME = re.compile(r"(?:%+|<!--)[ \t]*derive:[ \t]*assume\b(.*?)(?:-->|$)", re.I | re.MULTILINE)
_MAIN_FILE = re.compile(
    r"^[^%\n]*\\documentclass(?!\s*(?:\[[^]]*\])?\s*\{subfiles\})", re.MULTILINE
)
_NAMED_ROOT = re.compile(r"^% *!\s*TeX root *= *(.+?)\s*$", re.MULTILINE | re.IGNORECASE)
_TEXT_CELL = re.compile(r"\s*%%(?:latex|markdown)\b")
_UNCLOSED = "this code block or comment is never closed"


class Page(NamedTuple):
    """A whole file, or one cell of a notebook."""

    tokens: list[Token]
    is_tex: bool
    # Each line that a skip comment points at, and whether the comment stands above it.
    skips: list[tuple[int, bool]]
    problems: list[tuple[int, str]]  # places where mathematics may have been missed
    assumptions: list[tuple[int, str]]
    cell: int | None = None


def read(path: Path) -> str:
    try:
        if path.exists() and not path.is_file():
            raise DerivationError(f"cannot read {path}: it is not a plain file")
        with path.open("rb") as file:
            most = limits.NOTEBOOK_BYTES if path.suffix.lower() == ".ipynb" else limits.FILE_BYTES
            data = file.read(most + 1)
    except (OSError, ValueError) as error:
        raise DerivationError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from error
    if len(data) > most:
        raise DerivationError(f"{path} is larger than the limit of {most} bytes")
    decoded = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup
    if decoded is None or "\0" in decoded:
        raise DerivationError(f"{path} is not a text file; give its source, saved as UTF-8")
    return re.sub(r"\r\n?", "\n", decoded)


def main_files(chapter: Path) -> Iterator[Path]:
    """The documents that may include this file: the one that it names, then the nearest."""
    if chapter.suffix.lower() != ".tex" or not chapter.is_file():
        return
    if _MAIN_FILE.search(text := read(chapter)):
        return
    found = [chapter.parent / root for root in _NAMED_ROOT.findall(text)]
    for folder in chapter.parents[: limits.FOLDERS_UP]:
        found += sorted(itertools.islice(folder.glob("*.tex"), limits.FILES))
        if (folder / ".git").exists():
            break
    for path in found:
        with contextlib.suppress(DerivationError):
            if _MAIN_FILE.search(read(path)):
                yield path.resolve()


def pages(path: Path, text: str) -> list[Page]:
    suffix = path.suffix.lower()
    if suffix == ".ipynb":
        return [_markdown(source)._replace(cell=number) for number, source in _cells(path, text)]
    if suffix in _MARKDOWN:
        return [_markdown(text)]
    if suffix in (".rst", ".rest"):
        return [_page(*rst.as_tex(text), _HIDDEN_IN_TEX)._replace(is_tex=False)]
    return [_page(text, [], _HIDDEN_IN_TEX, package=suffix in PACKAGES)]


def _cells(path: Path, text: str) -> list[tuple[int, str]]:
    """The cells that hold text, numbered among all cells from 1."""
    try:
        cells = [(c["cell_type"], "".join(c["source"])) for c in json.loads(text)["cells"]]
    except json.JSONDecodeError as error:
        raise DerivationError(
            f"it is not valid JSON: {error.msg}", f"{path}:{error.lineno}"
        ) from None
    except (KeyError, TypeError, RecursionError):
        raise DerivationError("it is not a Jupyter notebook of format 4", str(path)) from None
    found = [
        (number, _TEXT_CELL.sub("", source, 1) if kind == "code" else source)
        for number, (kind, source) in enumerate(cells, 1)
        if kind != "code" or _TEXT_CELL.match(source)
    ]
    if sum(len(source) for _, source in found) > limits.FILE_BYTES:
        raise DerivationError(f"{path} has more text than the limit of {limits.FILE_BYTES} bytes")
    return found


def _markdown(text: str) -> Page:
    return _page(*markdown.as_tex(text), markdown.HIDDEN_INLINE)._replace(is_tex=False)


def _page(
    text: str, problems: list[tuple[int, str]], hidden: re.Pattern[str], package: bool = False
) -> Page:
    """Hide what is not typeset, and note the comments that speak to the audit."""
    marks: list[int] = []
    assumptions: list[tuple[int, str]] = []

    def hide(match: re.Match[str]) -> str:
        groups = match.groupdict()
        if groups["kept"]:
            return match[0]
        if math := groups.get("math") or groups.get("role"):
            return rf"\({math}\)"
        if groups["open"] is not None:
            problems.append((text.count("\n", 0, match.start()) + 1, _UNCLOSED))
        if groups["comment"] and _SKIP.search(match[0]):
            marks.append(match.start())
        for found in _ASSUME.finditer(groups["comment"] or ""):
            assumptions.append((text.count("\n", 0, match.start()) + 1, found[1]))
        # Inside mathematics, a code span is a value that the document computes.
        stand_in = r"\code{}" if groups.get("ticks") else HIDDEN
        return stand_in + f"\n{HIDDEN}" * match[0].count("\n")

    shown = hidden.sub(hide, text)
    assumptions += [(shown.count("\n", 0, m.start()) + 1, m[1]) for m in _ASSUME.finditer(shown)]
    shown = _ASSUME.sub(HIDDEN, shown)
    lines = [line.replace(HIDDEN, "").strip() for line in shown.split("\n")]
    numbers, line, start = [], 1, 0
    for mark in marks:
        line, start = line + text.count("\n", start, mark), mark
        numbers.append(line)
    for k, content in enumerate(lines):
        if found := _SKIP.search(content):  # in Markdown, % is a comment only in mathematics
            numbers.append(k + 1)
            lines[k] = content[: found.start()].strip()
    following, nearest = [], len(lines) + 1
    for k in range(len(lines), 0, -1):
        nearest = k if lines[k - 1] else nearest
        following.append(nearest)
    skips = [(following[-number], not lines[number - 1]) for number in numbers]
    return Page(tokenise(shown, package=package), True, skips, problems, sorted(assumptions))
