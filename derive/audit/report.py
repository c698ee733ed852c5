"""The verdicts, as text, as annotations and as JSON."""

import json
import re
from collections import Counter
from dataclasses import dataclass

from derive.printing.annotations import annotation

AGREES, DISAGREES, UNREADABLE, SKIPPED = "agrees", "disagrees", "unreadable", "skipped"
DEFINITION, CONDITION, UNCHECKED = "definition", "condition", "unchecked"  # kinds of a skipped row
_PART = re.compile(r"; (?=left |for |derived: |corrected: |% derive: )")
_PLACES_LISTED = 6


@dataclass(frozen=True)
class AuditFinding:
    file: str
    line: int
    end_line: int
    label: str | None
    outcome: str  # a verdict, or the kind of a skipped row
    detail: str
    rule: str
    cell: int | None = None
    heading: str = ""
    is_displayed: bool = False
    sides: tuple[str, ...] = ()  # in TeX: the left, unless the row above ends with it, and the rest

    @property
    def verdict(self) -> str:
        return self.outcome if self.kind is None else SKIPPED

    @property
    def kind(self) -> str | None:
        return self.outcome if self.outcome in (DEFINITION, CONDITION, UNCHECKED) else None

    @property
    def is_problem(self) -> bool:
        return self.verdict in (DISAGREES, UNREADABLE)

    @property
    def place(self) -> str:
        return f"{self.file}:{'' if self.cell is None else f'cell {self.cell}:'}{self.line}"

    @property
    def parts(self) -> list[str]:
        """The reason, and then a counterexample, a correction or a line to add."""
        return _PART.split(self.detail)

    def __str__(self) -> str:
        label = f" [{self.label}]" if self.label else ""
        reason, *rest = self.parts
        return "\n    ".join(
            [f"{self.place}: {self.verdict}{label}: {reason} ({self.rule})", *rest]
        )

    def annotation(self, fails: bool) -> str:
        title = self.verdict + f" [{self.label}]" * bool(self.label)
        lines: tuple[int | None, int | None] = self.line, self.end_line
        if self.cell is not None:  # a line of a cell is not a line of the file
            title, lines = f"{title} in cell {self.cell}, line {self.line}", (None, None)
        reason, *rest = self.parts
        message = "\n".join([f"{reason} ({self.rule})", *rest])
        return annotation("error" if fails else "warning", message, self.file, *lines, title)

    def as_row(self) -> dict[str, object]:
        always = ("file", "line", "end_line", "label", "verdict", "detail", "rule")
        sometimes = [key for key in ("kind", "cell") if getattr(self, key) is not None]
        return {key: getattr(self, key) for key in (*always, *sometimes)}


def coverage(findings: list[AuditFinding]) -> tuple[int, int]:
    """How many steps were checked, and how many there are. A definition or a condition is none."""
    counts = Counter(finding.outcome for finding in findings)
    checked = counts[AGREES] + counts[DISAGREES]
    return checked, checked + counts[UNCHECKED] + counts[UNREADABLE]


@dataclass(frozen=True)
class AuditReport:
    findings: list[AuditFinding]
    against: dict[str, str]  # the derivation for each file that has an equality and a derivation
    unchecked: list[str]  # the given files in which nothing was judged

    def passes(self, fail_on: str = UNREADABLE) -> bool:
        failed = any(finding.verdict in (DISAGREES, fail_on) for finding in self.findings)
        return not failed and not (self.unchecked and fail_on == UNREADABLE)

    def as_json(self) -> str:
        return json.dumps({"equations": [finding.as_row() for finding in self.findings]}, indent=2)

    def notes(self) -> list[str]:
        names = list(dict.fromkeys(self.against.values()))
        is_mixed = len(names) > 1 or any(f.file not in self.against for f in self.findings)
        notes = []
        for name in names:
            files = [file for file, own in self.against.items() if own == name]
            notes.append(f"Checked against {name}" + f": {_listed(files, 3)}" * is_mixed)
        return notes + [f"{file}: nothing to check, which is not a pass" for file in self.unchecked]

    def causes(self) -> dict[str, list[AuditFinding]]:
        """The unreadable rows by their cause, the commonest first."""
        found: dict[str, list[AuditFinding]] = {}
        for finding in (own for own in self.findings if own.verdict == UNREADABLE):
            found.setdefault(finding.detail, []).append(finding)
        return dict(sorted(found.items(), key=lambda pair: -len(pair[1])))

    def summary(self) -> list[str]:
        counts = Counter(finding.verdict for finding in self.findings)
        numeric = sum(f.verdict == AGREES and f.detail.startswith("numeric") for f in self.findings)
        checked, steps = coverage(self.findings)
        share = f"{checked} of {steps} steps checked" + (
            f" ({100 * checked // steps}%)" if steps else ""
        )
        return [
            f"{share}; definitions and conditions: {len(self.findings) - steps}",
            f"{counts[AGREES]} agree ({counts[AGREES] - numeric} proved, {numeric} numeric), "
            f"{counts[DISAGREES]} disagree, {counts[UNREADABLE]} unreadable, "
            f"{counts[SKIPPED]} skipped",
        ]

    def as_text(
        self, *, quiet: bool = False, annotate: bool = False, fail_on: str = UNREADABLE
    ) -> str:
        shared = {} if annotate else {k: own for k, own in self.causes().items() if own[1:]}
        lines = []
        for finding in self.findings:
            if finding.is_problem and annotate:
                lines.append(finding.annotation(finding.verdict in (DISAGREES, fail_on)))
            elif finding.verdict == UNREADABLE and finding.detail in shared:
                continue
            elif finding.is_problem or not quiet:
                lines.append(str(finding))
        for first, *others in shared.values():
            places = list(dict.fromkeys(finding.place for finding in others))
            lines += [str(first), f"    and {len(others)} more: {_listed(places, _PLACES_LISTED)}"]
        return "\n".join([*lines, *self.notes(), *self.summary()])


def _listed(items: list[str], most: int) -> str:
    return ", ".join(items[:most]) + f" and {len(items) - most} more" * (len(items) > most)
