"""Checks the private exports of a PyTorch or JAX module, each alone, before they go into it."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property

from derive.calculus.worksheet import Worksheet
from derive.codegen.backends.target import Target
from derive.codegen.ir import Program, ResultShape
from derive.codegen.passes.lower import Lowering
from derive.codegen.python.module import module_source
from derive.codegen.training.private import Private, private_exports
from derive.codegen.training.table import body_name
from derive.commands.artifact import Verdict
from derive.commands.cache import Cache
from derive.commands.cached_artifact import CachedArtifactCheck
from derive.core.errors import DerivationError
from derive.core.policy import Policy
from derive.printing.notation import Notation
from derive.verify.verifier import Verifier


class Derivatives:
    """One that the author did not ask for by `wrt` is left out if it fails, and so is refused."""

    def __init__(self, verifier: Verifier, cache: Cache) -> None:
        self.verifier, self._cache = verifier, cache
        self._trials: list[_Trial] | None = None

    def checked(
        self, programs: Sequence[Program], target: Target
    ) -> tuple[list[tuple[Program, Worksheet]], list[Verdict], list[str]]:
        """Those that go into the module, the verdicts to report, and notes on those left out."""
        kept, verdicts, notes = [], [], []
        for trial in self._planned(programs, target):
            verdict, export = trial.verdict(target), trial.private.export
            if not verdict.failure:
                kept.append((trial.program, trial.verifier.sheet))
            if trial.private.is_required:
                verdicts.append(verdict)
            elif verdict.failure:
                notes.append(f"{export.note}() goes without {export.name}: {verdict.failure}")
            else:
                verdicts.append(replace(verdict, warnings=[]))
                notes += [f"{export.name}() {warning}" for warning in verdict.warnings]
        return kept, verdicts, notes

    def among(
        self, functions: Collection[str], programs: Sequence[Program], target: Target
    ) -> list[tuple[Program, Worksheet]]:
        """Unchecked: those that are required, and those that a module of these functions had."""
        return [
            (trial.program, trial.verifier.sheet)
            for trial in self._planned(programs, target)
            if trial.private.is_required or body_name(trial.private.export) in functions
        ]

    def _planned(self, programs: Sequence[Program], target: Target) -> "list[_Trial]":
        if not target.differentiates:
            return []
        if self._trials is None:
            policy = self.verifier.policy
            elementwise = {p.export.name for p in programs if ResultShape.ELEMENTWISE in p.shapes}
            self._trials = [
                _Trial(private, policy, private.export.note in elementwise, self._cache)
                for private in private_exports(self.verifier.sheet, programs)
            ]
        return self._trials


class _Trial:
    """Its program and its reference values serve every target."""

    def __init__(self, private: Private, policy: Policy, elementwise: bool, cache: Cache) -> None:
        self.private, self.elementwise = private, elementwise
        # What goes into the module must not depend on strictness.
        strict = (policy.strict or private.record.strict) and private.is_required
        record = replace(private.record, strict=strict)
        self.verifier = Verifier(record, replace(policy, strict=strict))
        self.artifact_check = CachedArtifactCheck(self.verifier, cache)

    @cached_property
    def program(self) -> Program:
        for result in self.private.export.results:
            if stuck := self.verifier.sheet.work(result).stuck:
                raise DerivationError(stuck)
        (program,) = Lowering(self.verifier.sheet).programs
        if (ResultShape.ELEMENTWISE in program.shapes) != self.elementwise:
            raise DerivationError("it does not take arrays where the function itself does")
        return program

    def verdict(self, target: Target) -> Verdict:
        sheet, failed = self.verifier.sheet, Verdict(self.private.export.name, target.name)
        try:
            source = module_source([], sheet, Notation(), target, "", "", [(self.program, sheet)])
            (verdict,) = self.artifact_check.check(source, target)
        except DerivationError as error:
            return replace(failed, failure=str(error))
        return verdict
