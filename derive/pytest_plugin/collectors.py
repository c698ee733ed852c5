"""The tests of a derivation file, and of a document."""

import os
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import pytest

from derive.audit.command import audit
from derive.audit.report import AGREES, DISAGREES, SKIPPED, UNREADABLE, AuditFinding, AuditReport
from derive.authoring.catalogue import MODELS
from derive.authoring.sources import Sources
from derive.codegen.backends import target_named
from derive.commands.examiner import Examiner, Module
from derive.commands.selection import chosen
from derive.core.entries import Equation
from derive.core.errors import DerivationError
from derive.pytest_plugin.settings import Settings

_REPORT = pytest.StashKey[AuditReport]()


class GeneratedCodeWarning(UserWarning):
    """Generated code loses digits somewhere, or a point could not be checked."""


class Check(pytest.Item):
    def __init__(self, *, run: Callable[[], None], line: int, **options: Any) -> None:
        super().__init__(**options)
        self._run, self._line = run, line
        self.add_marker("derive")

    def runtest(self) -> None:
        try:
            return self._run()
        except DerivationError as error:
            problem = str(error)
        pytest.fail(problem, pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, self._line - 1, self.name


class _File(pytest.File):
    def __init__(self, *, settings: Settings, **options: Any) -> None:
        super().__init__(**options)
        self._settings = settings


class DerivationFile(_File):
    """Nothing is verified until a test runs, so choosing one test costs only what it rests on."""

    def collect(self) -> Iterator[Check]:
        settings, path = self._settings, self.path.resolve()
        what = path.stem if path.parent == MODELS.resolve() else _short(self.path)
        try:
            targets = [target_named(name) for name in settings.targets]
            (loaded,) = chosen(Sources([what], settings.project))
        except DerivationError as error:
            raise self.CollectError(str(error)) from error
        derivation = loaded.derivation
        self._examiner = Examiner(derivation, settings.policy)
        for equation in derivation.equations:
            yield self._check(equation.name, equation.where, partial(self._equation, equation))
        for target in targets:
            module = cache(partial(self._examiner.module, target.name))
            for name, export in derivation.exports.items():
                run = partial(self._function, module, name)
                yield self._check(f"{name}-{target.name}", export.where, run)

    def _check(self, name: str, where: str, run: Callable[[], None]) -> Check:
        line = where.rpartition(":")[2]
        return Check.from_parent(self, name=name, run=run, line=int(line) if line.isdigit() else 1)

    def _equation(self, equation: Equation) -> None:
        if not (evidence := self._examiner.verifier.evidence(equation)).holds:
            pytest.fail(f"{equation.where}: {equation.name} is {evidence}", pytrace=False)

    def _function(self, module: Callable[[], Module], name: str) -> None:
        derivation = self._examiner.derivation
        for equation in derivation.equations:
            if not self._examiner.verifier.evidence(equation).holds:
                pytest.fail(f"no code is made, since {equation.name} does not hold", pytrace=False)
        for verdict in module().verdicts:
            if verdict.failure and (
                verdict.function == name or verdict.function not in derivation.exports
            ):
                pytest.fail(f"{verdict.function}(): {verdict.failure}", pytrace=False)
            for warning in verdict.warnings if verdict.function == name else ():
                warnings.warn(GeneratedCodeWarning(f"{name}() {warning}"), stacklevel=1)


class Document(_File):
    """The documents are audited together, as they are collected, since they may share macros."""

    @property
    def _together(self) -> list[Path]:
        return [file for file in self._settings.files if file.suffix != ".py"]

    def collect(self) -> Iterator[Check]:
        report, own = self._report(), self.path.resolve()
        fail_on, names = self._settings.fail_on, Counter[str]()
        for finding in report.findings:
            file = (self.config.invocation_params.dir / finding.file).resolve()
            # The first document takes the files that are only included.
            if own != (file if file in self._together else self._together[0]):
                continue
            name = f"line-{finding.line}"
            name = finding.label or (
                name if finding.cell is None else f"cell-{finding.cell}-{name}"
            )
            name = name if file == own else f"{file.name}-{name}"
            names[name] += 1
            name += f"-{names[name]}" * (names[name] > 1)
            run = partial(_judge, finding, fail_on)
            yield Check.from_parent(self, name=name, run=run, line=finding.line)
        if _short(own) in report.unchecked:
            end = pytest.fail if fail_on == UNREADABLE else pytest.skip
            text = f"{_short(own)}: nothing to check, which is not a pass"
            yield Check.from_parent(self, name="has-equations", run=partial(end, text), line=1)

    def _report(self) -> AuditReport:
        config, settings = self.config, self._settings
        if _REPORT not in config.stash:
            options = settings.against, settings.notation, settings.policy, settings.project
            try:
                config.stash[_REPORT] = audit([*map(_short, self._together)], *options)
            except DerivationError as error:
                raise self.CollectError(str(error)) from error
        return config.stash[_REPORT]


def _judge(finding: AuditFinding, fail_on: str) -> None:
    if finding.verdict in (DISAGREES, fail_on):
        pytest.fail(str(finding), pytrace=False)
    if finding.verdict != AGREES:
        pytest.skip(finding.detail if finding.verdict == SKIPPED else str(finding))


def _short(path: Path) -> str:
    return os.path.relpath(path) if path.is_relative_to(Path.cwd()) else str(path)
