"""The report of a build or check: a line per equation and function, as text or as JSON."""

import dataclasses
import json
import os
import shutil
import sys
from typing import Any, Literal

from derive.commands.artifact import Verdict
from derive.commands.folder import Difference
from derive.printing.annotations import annotation
from derive.verify.evidence import Evidence

_NAME_WIDTH = 29


def line(mark: str, name: str, text: str) -> str:
    return f"  {mark:4} {name:{_NAME_WIDTH}} {text}"


def verdict_text(verdict: Verdict) -> str:
    text = verdict.failure or f"checked against the reference at {verdict.points} points"
    return f"{verdict.target} code: {text}"


def annotated(level: Literal["error", "warning"], text: str, where: str, title: str | None) -> str:
    """An annotation at `file:line`, or on the run as a whole if `where` is no such place."""
    file, _, number = where.rpartition(":")
    if not number.isdecimal():
        return annotation(level, text, title=title)
    return annotation(level, text, file, int(number), title=title)


class Report:
    """With `quiet`, only problems and the summary. With `annotate`, problems are annotations."""

    def __init__(self, as_json: bool = False, quiet: bool = False, annotate: bool = False) -> None:
        self._as_json, self._quiet, self._annotate = as_json, quiet, annotate
        self.failures = 0
        self._heading: str | None = None  # held back until there is something to put under it
        self._derivations: list[dict[str, Any]] = []
        self._files: list[dict[str, str]] = []

    def progress(self, text: str = "") -> None:
        """What is being worked on, on a terminal only. The next line overwrites it."""
        if sys.stderr.isatty():
            room = shutil.get_terminal_size().columns - 1
            print(f"\r\033[K{text[:room]}", end="", file=sys.stderr, flush=True)

    def begin(self, name: str) -> None:
        self._derivations.append({"name": name, "equations": [], "functions": []})
        self._heading = name
        if not self._quiet:
            self._under_heading(None)

    def equation(self, name: str, where: str, evidence: Evidence) -> None:
        self._derivations[-1]["equations"].append({"name": name, **evidence.summary()})
        if evidence.holds:
            self._remark(line("ok", name, str(evidence)))
        else:
            self._problem("error", name, str(evidence), where, f" ({where})")

    def function(self, verdict: Verdict, where: str) -> None:
        entry, name = dataclasses.asdict(verdict), f"{verdict.function}()"
        self._derivations[-1]["functions"].append({"name": entry.pop("function"), **entry})
        if verdict.failure:
            self._problem("error", name, verdict_text(verdict), where)
        else:
            self._remark(line("ok", name, verdict_text(verdict)))
        for warning in verdict.warnings:
            if self._quiet or self._annotate:
                self._problem("warning", name, f"{verdict.target} code: {warning}", where)
            else:
                self._remark(line("warn", "", warning))

    def aside(self, text: str) -> None:
        """Something that the author did not ask for, and does not get."""
        self._derivations[-1].setdefault("notes", []).append(text)
        self._remark(line("note", "", text))

    def file(self, difference: Difference, out: str) -> None:
        self._files.append(dataclasses.asdict(difference))
        self.failures += 1
        text, path = f"{difference.path}: {difference.problem}", os.path.join(out, difference.path)
        self._say(annotation("error", text, path) if self._annotate else f"FAIL {text}")

    def left_behind(self, path: str, out: str, text: str, fails: bool) -> None:
        """A module that a build could not renew."""
        self._problem("error" if fails else "warning", path, text, f"{os.path.join(out, path)}:1")

    def finish(self, closing: str) -> int:
        self._say(closing)
        if self._as_json:
            whole = {
                "ok": not self.failures,
                "derivations": self._derivations,
                "files": self._files,
            }
            print(json.dumps(whole, indent=2))
        return 1 if self.failures else 0

    def _problem(
        self, level: Literal["error", "warning"], name: str, text: str, where: str, more: str = ""
    ) -> None:
        self.failures += level == "error"
        if self._annotate:
            self._under_heading(annotated(level, f"{name}: {text}", where, name))
        else:
            self._under_heading(line("FAIL" if level == "error" else "warn", name, text + more))

    def _remark(self, text: str) -> None:
        if not self._quiet:
            self._say(text)

    def _under_heading(self, text: str | None) -> None:
        for part in filter(None, (self._heading, text)):
            self._say(part)
        self._heading = None

    def _say(self, text: str) -> None:
        self.progress()
        if not self._as_json:
            print(text, flush=True)
