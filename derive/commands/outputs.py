"""One derivation's report and files: from the cache where it has them, and else from tasks."""

import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from derive.authoring.loading import Loaded
from derive.codegen.backends import backend
from derive.codegen.python.module import ModuleCode
from derive.commands.cache import Cache, Entry
from derive.commands.examiner import Examiner
from derive.commands.folder import header
from derive.commands.report import Report
from derive.commands.workers import Result, Task, Workers
from derive.core.entries import Equation
from derive.core.policy import Policy
from derive.latex.files import latex_files
from derive.printing.notation import Notation
from derive.verify.evidence import Evidence


def module_path(name: str, target: str) -> str:
    return f"generated/{name}{backend(target).suffix}.py"


class Outputs:
    """`others` has the modules that the folder holds for targets that were not asked for."""

    def __init__(
        self,
        loaded: Loaded,
        targets: Sequence[str],
        others: Mapping[str, str],
        notation: Notation,
        notation_file: str | None,
        policy: Policy,
        cache: Cache,
    ) -> None:
        self._loaded, self._notation, self._notation_file = loaded, notation, notation_file
        self.derivation, self._cache = loaded.derivation, cache
        self.examiner = examiner = Examiner(self.derivation, policy, cache)
        if not self.derivation.exports:
            targets, others = (), {}
        self._others = others
        self._examinations = {
            equation: Task(examiner.examine, (equation.name,))
            for equation in self.derivation.equations
        }
        self._modules = {name: Task(examiner.module, (name,)) for name in (*targets, *others)}
        self._asked = targets
        self._comparisons = {
            name: Task(examiner.code_like, (name, re.findall(r"^def (\w+)", text, re.MULTILINE)))
            for name, text in others.items()
        }
        self._typesetting = Task(examiner.typeset, (notation,))
        self._evidence_entry = cache.entry(partial(examiner.keys.whole, "evidence"))
        self._evidence: dict[str, Evidence] = self._evidence_entry.read() or {}
        self._known = {task: self._entry(task).read() for task in self._renderings}

    @property
    def long_tasks(self) -> list[Task[Any]]:
        """Those that the cache has no answer to."""
        return [task for task in self._renderings if self._known[task] is None]

    @property
    def short_tasks(self) -> list[Task[Any]]:
        return [] if self._evidence else list(self._examinations.values())

    @property
    def has_work(self) -> bool:
        return bool(self.long_tasks or self.short_tasks)

    def prepare(self, report: Report) -> None:
        if self.has_work:
            for _ in self._with_progress(self.examiner.preparing(), report):
                pass

    def verify(self, report: Report, workers: Workers) -> bool:
        """Whether every equation holds."""
        remembered, self._evidence = self._evidence, {}
        for equation in self._with_progress(self.derivation.equations, report):
            evidence = remembered.get(equation.name) or self.examiner.verifier.evidence(
                equation, lambda each: workers.result(self._examinations[each])
            )
            self._evidence[equation.name] = evidence
            report.equation(equation.name, equation.where, evidence)
            if not evidence.holds:
                workers.drop(self._renderings)
        holds = all(evidence.holds for evidence in self._evidence.values())
        if holds and not remembered:
            self._evidence_entry.write(self._evidence)
        return holds

    def modules(self, report: Report, workers: Workers) -> dict[str, str]:
        """Those that were asked for, by path."""
        name = self.derivation.name
        return {module_path(name, each): self.module(each, report, workers) for each in self._asked}

    def module(self, target: str, report: Report, workers: Workers) -> str:
        report.progress(f"  running the {target} code")
        module = self._result(self._modules[target], workers)
        for verdict in module.verdicts:
            export = self.derivation.exports.get(verdict.function)
            report.function(verdict, (export or self.derivation).where)
        for note in module.notes:
            report.aside(note)
        return self._documented(module.code, target)

    def others(self, report: Report, workers: Workers) -> Iterator[tuple[str, str, bool]]:
        """For each module that was not asked for: its target, its text, and if it is up to date."""
        for target, text in self._others.items():
            report.progress(f"  comparing the {target} code")
            code = self._result(self._comparisons[target], workers)
            yield target, text, code is not None and self._documented(code, target) == text

    def latex(self, report: Report, workers: Workers) -> dict[str, str]:
        report.progress("  typesetting")
        typeset, summary = self._result(self._typesetting, workers), self._loaded.summary
        files = latex_files(
            self.derivation, typeset, self._evidence, self._notation, self._header(), summary
        )
        return {f"tex/{path}": text for path, text in files.items()}

    @property
    def _renderings(self) -> list[Task[Any]]:
        asked = (self._modules[target] for target in self._asked)
        return [*asked, self._typesetting, *self._comparisons.values()]

    def _entry(self, task: Task[Any]) -> Entry:
        key = partial(self.examiner.keys.whole, task.method.__name__, task.arguments)
        return self._cache.entry(key)

    def _result(self, task: Task[Result], workers: Workers) -> Result:
        known = self._known[task] if task in self._known else self._entry(task).read()
        if known is not None:
            return known
        result = workers.result(task)
        if getattr(result, "holds", True):
            self._entry(task).write(result)
        return result

    def _documented(self, code: ModuleCode, target: str) -> str:
        first_lines = self._header(target if backend(target).suffix else None)
        return code.documented(self.derivation, self._notation, first_lines, self._loaded.summary)

    def _header(self, target: str | None = None) -> str:
        """The same whether flags or the project file gave the options."""
        words = ["derive", "build", self._loaded.what]
        words += [word for name in self._loaded.only for word in ("--only", name)]
        words += ["--target", target] if target else []
        words += ["--notation", Path(self._notation_file).name] if self._notation_file else []
        return header(self.derivation.name, shlex.join(words))

    def _with_progress(self, equations: Iterable[Equation], report: Report) -> Iterator[Equation]:
        for count, equation in enumerate(equations, 1):
            report.progress(f"  [{count}/{len(self.derivation.equations)}] {equation.name}")
            yield equation
