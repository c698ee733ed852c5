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
class Report:
    function: str
    export: str
    call: str
    verdict: str
    detail: str
    counterexample: str | None = None
    causes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def as_json(self) -> str:
        return json.dumps(asdict(self), indent=2)

    def as_text(self) -> str:
        lines = [f"{self.function} against {self.export}: {self.verdict}", self.detail]
        lines += [f"at {self.counterexample}"] if self.counterexample else []
        lines += [f"cause: {cause}" for cause in self.causes]
        lines += [f"warning: {warning}" for warning in self.warnings]
        return "\n  ".join([*lines, f"called as {self.call}"])
