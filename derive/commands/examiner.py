"""The dear work on one derivation. Each piece can run in any process, and gives plain data."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any

import derive.authoring.exact  # noqa: F401  (a spawned worker needs its settings of SymPy too)
from derive.codegen.backends import backend
from derive.codegen.passes.lower import Lowering
from derive.codegen.python.module import ModuleCode, module_code
from derive.commands.artifact import Verdict
from derive.commands.cache import NO_CACHE, Cache
from derive.commands.cached_artifact import CachedArtifactCheck
from derive.commands.derivatives import Derivatives
from derive.commands.keys import Keys
from derive.core.entries import Equation
from derive.core.errors import DerivationError
from derive.core.policy import Policy
from derive.core.record import Record
from derive.latex.typesetting import Typeset, typeset
from derive.printing.notation import Notation
from derive.verify.evidence import Evidence
from derive.verify.verifier import Verifier


@dataclass(frozen=True)
class Module:
    """A target's code, and how its functions did."""

    code: ModuleCode
    verdicts: list[Verdict]
    notes: list[str]

    @property
    def holds(self) -> bool:
        return not any(verdict.failure for verdict in self.verdicts)


class Examiner:
    def __init__(self, derivation: Record, policy: Policy, memory: Cache = NO_CACHE) -> None:
        self.derivation, self.verifier = derivation, Verifier(derivation, policy)
        self.keys, self._cache = Keys(self.verifier), memory
        self._lowering = cache(partial(Lowering, self.verifier.sheet))

    def __reduce__(self) -> tuple[Any, ...]:
        return Examiner, (self.derivation, self.verifier.policy, self._cache)

    def preparing(self) -> Iterator[Equation]:
        """Works out each before the tasks part ways, since a step may name things for the next."""
        for equation in self.derivation.equations:
            yield equation
            self.verifier.sheet.work(equation)
            self.verifier.sheet.printing(equation)

    def state(self) -> str:
        self._prepare()
        return self.keys.working()

    def examine(self, name: str) -> Evidence:
        """The evidence for one equation, taking the earlier ones as true."""
        self._prepare()
        equation = self.derivation.names[name]
        entry = self._cache.entry(partial(self.keys.equation, equation))
        if (evidence := entry.read()) is None:
            if (evidence := self.verifier.examine(equation)).holds:
                entry.write(evidence)
        return evidence

    def module(self, target_name: str) -> Module:
        self._prepare()
        target = backend(target_name)
        programs = self._lowering(target.intrinsics).programs
        private, verdicts, notes = self._derivatives.checked(programs, target)
        code = module_code(programs, self.verifier.sheet, target, private)
        verdicts += self._artifact_check.check(code.source, target)
        return Module(code, verdicts, notes)

    def code_like(self, target_name: str, functions: Collection[str]) -> ModuleCode | None:
        """What an earlier module with these functions should hold now, if the target can say.

        Nothing is run, so it needs no library, and serves only for comparison.
        """
        self._prepare()
        target = backend(target_name)
        try:
            programs = self._lowering(target.intrinsics).programs
            private = self._derivatives.among(functions, programs, target)
            return module_code(programs, self.verifier.sheet, target, private)
        except DerivationError:
            return None

    def typeset(self, notation: Notation) -> dict[str, Typeset]:
        self._prepare()
        return typeset(self.verifier, notation)

    def _prepare(self) -> None:
        for _ in self.preparing():
            pass

    @cached_property
    def _artifact_check(self) -> CachedArtifactCheck:
        return CachedArtifactCheck(self.verifier, self._cache)

    @cached_property
    def _derivatives(self) -> Derivatives:
        return Derivatives(self.verifier, self._cache)
