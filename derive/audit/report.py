"""The verdicts, as text, as annotations and as JSON."""

import json
import re
from collections import Counter
from dataclasses import asdict, dataclass

from derive.printing.annotations import annotation

AGREES, DISAGREES, UNREADABLE, SKIPPED = "agrees", "disagrees", "unreadable", "skipped"
MARKED = (SKIPPED, "marked derive: skip")


@dataclass(frozen=True)
class Finding:
    file: str
    line: int
    end_line: int
    label: str | None
    verdict: str
    detail: str
    cell: int | None = None

    @property
    def is_problem(self) -> bool:
        return self.verdict in (DISAGREES, UNREADABLE)

    def __str__(self) -> str:
        label = f" [{self.label}]" if self.label else ""
        cell = "" if self.cell is None else f"cell {self.cell}:"
        return f"{self.file}:{cell}{self.line}: {self.verdict}{label}: {self._laid_out('    ')}"

    def _laid_out(self, indent: str) -> str:
        if self.verdict != DISAGREES:
            return self.detail
        return re.sub(r"; (?=left |for |derived: |corrected: )", f"\n{indent}", self.detail)

    def annotation(self, fails: bool) -> str:
        title = self.verdict + f" [{self.label}]" * bool(self.label)
        lines: tuple[int | None, int | None] = self.line, self.end_line
        if self.cell is not None:  # a line of a cell is not a line of the file
            title, lines = f"{title} in cell {self.cell}, line {self.line}", (None, None)
        return annotation(
            "error" if fails else "warning", self._laid_out(""), self.file, *lines, title
        )


@dataclass(frozen=True)
class Report:
    findings: list[Finding]
    against: dict[str, str]  # the derivation for each file that has an equality and a derivation
    unchecked: list[str]  # the given files in which nothing was judged

    def passes(self, fail_on: str = UNREADABLE) -> bool:
        failed = any(finding.verdict in (DISAGREES, fail_on) for finding in self.findings)
        return not failed and not (self.unchecked and fail_on == UNREADABLE)

    def as_json(self) -> str:
        rows = [asdict(finding) for finding in self.findings]
        for row in rows:
            if row["cell"] is None:
                del row["cell"]
        return json.dumps({"equations": rows}, indent=2)

    def notes(self) -> list[str]:
        names = list(dict.fromkeys(self.against.values()))
        is_mixed = len(names) > 1 or any(f.file not in self.against for f in self.findings)
        notes = []
        for name in names:
            files = [file for file, own in self.against.items() if own == name]
            listed = ", ".join(files[:3]) + f" and {len(files) - 3} more" * (len(files) > 3)
            notes.append(f"Checked against {name}" + f": {listed}" * is_mixed)
        return notes + [f"{file}: nothing to check, which is not a pass" for file in self.unchecked]

    def as_text(
        self, *, quiet: bool = False, annotate: bool = False, fail_on: str = UNREADABLE
    ) -> str:
        lines = []
        for finding in self.findings:
            if finding.is_problem and annotate:
                lines.append(finding.annotation(finding.verdict in (DISAGREES, fail_on)))
            elif finding.is_problem or not quiet:
                lines.append(str(finding))
        counts = Counter(finding.verdict for finding in self.findings)
        numeric = sum(f.verdict == AGREES and f.detail.startswith("numeric") for f in self.findings)
        summary = (
            f"{counts[AGREES]} agree ({counts[AGREES] - numeric} proved, {numeric} numeric), "
            f"{counts[DISAGREES]} disagree, {counts[UNREADABLE]} unreadable, "
            f"{counts[SKIPPED]} skipped"
        )
        return "\n".join([*lines, *self.notes(), summary])
