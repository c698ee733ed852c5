"""What `derive compare` prints."""

import json
from dataclasses import asdict, dataclass, field
from typing import NamedTuple

AGREES = "agrees"


class Failure(NamedTuple):
    verdict: str
    detail: str
    counterexample: str | None


@dataclass
class ComparisonReport:
    function: str
    export: str
    call: str
    verdict: str
    detail: str
    counterexample: str | None = None
    causes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    stable_forms: list[str] = field(default_factory=list)

    def passes(self, strict: bool) -> bool:
        return self.verdict == AGREES and not (strict and self.warnings)

    def __str__(self) -> str:
        return self.as_text()

    def as_json(self) -> str:
        return json.dumps(asdict(self), indent=2)

    def as_text(self, strict: bool = False) -> str:
        verdict = self.verdict
        if verdict == AGREES and not self.passes(strict):
            verdict = "agrees at ordinary points, but has warnings, which fail a strict check"
        lines = [f"{self.function} against {self.export}: {verdict}", self.detail]
        lines += [f"at {self.counterexample}"] if self.counterexample else []
        lines += [f"cause: {cause}" for cause in self.causes]
        lines += [f"warning: {warning}" for warning in self.warnings]
        lines += [f"stable form: {form}" for form in self.stable_forms]
        return "\n  ".join([*lines, f"called as {self.call}"])
