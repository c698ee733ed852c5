"""One derivation's checks and files, as tasks that do not depend on each other."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, partial

from derive.codegen.backends.target import Target
from derive.codegen.passes.lower import Lowering
from derive.codegen.python.module import module_source
from derive.commands.artifact import ArtifactCheck, Verdict
from derive.commands.derivatives import Derivatives
from derive.commands.workers import Task, Workers
from derive.core.entries import Equation
from derive.core.policy import Policy
from derive.core.record import Record
from derive.latex.files import latex_files
from derive.printing.notation import Notation
from derive.verify.evidence import Evidence
from derive.verify.verifier import Verifier


@dataclass(frozen=True)
class Style:
    """How a derivation's files look. `header` gives the first lines, for a target or for LaTeX."""

    notation: Notation = field(default_factory=Notation)
    summary: str = ""
    header: Callable[[Target | None], str] = lambda target: ""


@dataclass(frozen=True)
class Module:
    """A rendered module, and how its functions did."""

    source: str
    verdicts: list[Verdict]
    notes: list[str]


class Checks:
    def __init__(
        self, derivation: Record, targets: Sequence[Target], policy: Policy, style: Style
    ) -> None:
        self.derivation, self.verifier = derivation, Verifier(derivation, policy)
        self._style = style
        self._lowering = cache(partial(Lowering, self.verifier.sheet))
        self._examine = {e: partial(self.verifier.examine, e) for e in derivation.equations}
        self.modules = {t: partial(self._module, t) for t in targets if derivation.exports}

    def prepare(self, equation: Equation) -> None:
        """Work it out before the tasks part ways, since each step may name things for the next."""
        self.verifier.sheet.work(equation)
        self.verifier.sheet.printing(equation)

    @property
    def examinations(self) -> list[Task]:
        return list(self._examine.values())

    @property
    def renderings(self) -> list[Task]:
        return [*self.modules.values(), self.latex]

    def evidence(self, equation: Equation, workers: Workers) -> Evidence:
        return self.verifier.evidence(equation, lambda e: workers.result(self._examine[e]))

    def latex(self) -> dict[str, str]:
        return latex_files(self.verifier, self._style.notation, self._style.header(None))

    @cached_property
    def _artifact_check(self) -> ArtifactCheck:
        return ArtifactCheck(self.verifier)

    @cached_property
    def _derivatives(self) -> Derivatives:
        return Derivatives(self.verifier)

    def _module(self, target: Target) -> Module:
        programs, sheet, style = (
            self._lowering(target.intrinsics).programs,
            self.verifier.sheet,
            self._style,
        )
        private, verdicts, notes = self._derivatives.checked(programs, target)
        source = module_source(
            programs, sheet, style.notation, target, style.header(target), style.summary, private
        )
        return Module(source, [*verdicts, *self._artifact_check.check(source, target)], notes)
