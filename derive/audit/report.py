"""The verdicts, as text and as JSON."""

import json
import re
from collections import Counter
from dataclasses import asdict, dataclass

AGREES, DISAGREES, UNREADABLE, SKIPPED = "agrees", "disagrees", "unreadable", "skipped"


@dataclass(frozen=True)
class Finding:
    file: str
    line: int
    end_line: int
    label: str | None
    verdict: str
    detail: str

    def __str__(self) -> str:
        label = f" [{self.label}]" if self.label else ""
        head = f"{self.file}:{self.line}: {self.verdict}{label}"
        if self.verdict != DISAGREES:
            return f"{head}: {self.detail}"
        return f"{head}: " + re.sub(r"; (?=left |for |derived: )", "\n    ", self.detail)


@dataclass(frozen=True)
class Report:
    findings: list[Finding]
    against: dict[str, str]  # the derivation for each file that has an equality
    unchecked: list[str]  # the given files in which nothing was judged

    @property
    def passes(self) -> bool:
        failed = any(finding.verdict in (DISAGREES, UNREADABLE) for finding in self.findings)
        return not failed and not self.unchecked

    def as_json(self) -> str:
        return json.dumps({"equations": [asdict(finding) for finding in self.findings]}, indent=2)

    def notes(self) -> list[str]:
        names = list(dict.fromkeys(self.against.values()))
        notes = []
        for name in names:
            files = [file for file, own in self.against.items() if own == name]
            listed = ", ".join(files[:3]) + f" and {len(files) - 3} more" * (len(files) > 3)
            notes.append(f"Checked against {name}" + f": {listed}" * (len(names) > 1))
        return notes + [f"{file}: nothing to check, which is not a pass" for file in self.unchecked]

    def as_text(self) -> str:
        counts = Counter(finding.verdict for finding in self.findings)
        numeric = sum(f.verdict == AGREES and f.detail.startswith("numeric") for f in self.findings)
        summary = (
            f"{counts[AGREES]} agree ({counts[AGREES] - numeric} proved, {numeric} numeric), "
            f"{counts[DISAGREES]} disagree, {counts[UNREADABLE]} unreadable, "
            f"{counts[SKIPPED]} skipped"
        )
        return "\n".join([*map(str, self.findings), *self.notes(), summary])
