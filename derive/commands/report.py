"""The report of a build or check: a line per equation and function, as text or as JSON."""

import dataclasses
import json
import shutil
import sys
from typing import Any

from derive.commands.artifact import Verdict
from derive.commands.folder import Difference
from derive.verify.evidence import Evidence

_NAME_WIDTH = 29


class Report:
    def __init__(self, as_json: bool) -> None:
        self.as_json = as_json
        self.failures = 0
        self._derivations: list[dict[str, Any]] = []
        self._files: list[dict[str, str]] = []

    def progress(self, text: str = "") -> None:
        """What is being worked on, on a terminal only. The next line overwrites it."""
        if sys.stderr.isatty():
            room = shutil.get_terminal_size().columns - 1
            print(f"\r\033[K{text[:room]}", end="", file=sys.stderr, flush=True)

    def say(self, line: str) -> None:
        self.progress()
        if not self.as_json:
            print(line, flush=True)

    def begin(self, name: str) -> None:
        self._derivations.append({"name": name, "equations": [], "functions": []})
        self.say(name)

    def equation(self, name: str, where: str, evidence: Evidence) -> None:
        self._derivations[-1]["equations"].append({"name": name, **dataclasses.asdict(evidence)})
        self._line(name, evidence.holds, str(evidence) + ("" if evidence.holds else f" ({where})"))

    def function(self, verdict: Verdict) -> None:
        entry = dataclasses.asdict(verdict)
        self._derivations[-1]["functions"].append({"name": entry.pop("function"), **entry})
        text = verdict.failure or f"checked against the reference at {verdict.points} points"
        self._line(f"{verdict.function}()", not verdict.failure, f"{verdict.target} code: {text}")
        for warning in verdict.warnings:
            self.say(f"  warn {'':{_NAME_WIDTH}} {warning}")

    def aside(self, text: str) -> None:
        """Something that the author did not ask for, and does not get."""
        self._derivations[-1].setdefault("notes", []).append(text)
        self.say(f"  note {'':{_NAME_WIDTH}} {text}")

    def file(self, difference: Difference) -> None:
        self._files.append(dataclasses.asdict(difference))
        self.failures += 1
        self.say(f"FAIL {difference.path}: {difference.problem}")

    def _line(self, name: str, holds: bool, text: str) -> None:
        self.failures += not holds
        self.say(f"  {'ok  ' if holds else 'FAIL'} {name:{_NAME_WIDTH}} {text}")

    def finish(self, closing: str) -> int:
        self.say(closing)
        if self.as_json:
            whole = {
                "ok": not self.failures,
                "derivations": self._derivations,
                "files": self._files,
            }
            print(json.dumps(whole, indent=2))
        return 1 if self.failures else 0
