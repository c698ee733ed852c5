"""What `d.check()` returns: the report as values, as text, and typeset for a notebook."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from derive.authoring.display import Display
from derive.codegen.backends import target_named
from derive.commands.artifact import Verdict
from derive.commands.examiner import Examiner
from derive.commands.report import line, verdict_text
from derive.core.policy import Policy
from derive.core.record import Record
from derive.verify.evidence import Evidence


@dataclass(frozen=True, repr=False)
class Findings:
    """It is true if all holds. Code is run only if every equation does."""

    name: str
    equations: dict[str, Evidence]
    functions: list[Verdict]
    _typeset: Callable[[str], str] = field(compare=False)

    @property
    def ok(self) -> bool:
        return not self._failures

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        rows = (line(mark, name, text) for mark, name, text in self._rows())
        return "\n".join([self.name, *rows, self._summary])

    def _repr_markdown_(self) -> str:
        blocks = [f"**{_text(self.name)}**: {self._summary}"]
        for mark, name, text in self._rows():
            label = f"**{mark}**" if mark != "ok" else mark
            blocks.append(f"{label} `{name}`: {_text(text)}" if name else f"{label}: {_text(text)}")
            if name in self.equations:
                blocks.append(self._typeset(name))
        return "\n\n".join(blocks)

    @property
    def _failures(self) -> int:
        return sum(mark == "FAIL" for mark, _, _ in self._rows())

    @property
    def _summary(self) -> str:
        return f"{self._failures} failed" if self._failures else "All hold"

    def _rows(self) -> list[tuple[str, str, str]]:
        rows = [("ok" if e.holds else "FAIL", name, str(e)) for name, e in self.equations.items()]
        for verdict in self.functions:
            mark = "FAIL" if verdict.failure else "ok"
            rows.append((mark, f"{verdict.function}()", verdict_text(verdict)))
            rows += [("warn", "", warning) for warning in verdict.warnings]
        return rows


def findings(derivation: Record, target_names: Sequence[str], policy: Policy) -> Findings:
    targets = [target_named(name) for name in dict.fromkeys(target_names)]
    examiner, display = Examiner(derivation, policy), Display(lambda: derivation)
    equations = {e.name: examiner.verifier.evidence(e) for e in derivation.equations}
    functions = []
    if derivation.exports and all(evidence.holds for evidence in equations.values()):
        functions = [each for target in targets for each in examiner.module(target.name).verdicts]
    return Findings(
        derivation.name, equations, functions, lambda name: display.one(derivation.names[name])
    )


def _text(text: str) -> str:
    """Markdown takes none of it for markup."""
    return re.sub(r"[\\`*_\[\]<>&$|~]", lambda match: f"&#{ord(match[0])};", text)
