"""One derivation's report and files: from the cache where it has them, and else from tasks."""

import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from derive.authoring.loading import Loaded
from derive.codegen.backends import NAMES, is_installed
from derive.codegen.backends.suffixes import suffix_of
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


@dataclass(frozen=True)
class Options:
    write: bool  # `derive build`, and otherwise `derive check`
    out: str
    targets: Sequence[str]
    only: Sequence[str]
    policy: Policy
    jobs: int
    cache: Cache


def module_path(name: str, target: str) -> str:
    return f"generated/{name}{suffix_of(target)}.py"


class Outputs:
    """`others` has the modules that the folder holds for targets that were not asked for."""

    def __init__(
        self,
        loaded: Loaded,
        notation: Notation,
        notation_file: str | None,
        others: Mapping[str, str],
        options: Options,
    ) -> None:
        self._loaded, self._notation, self._notation_file = loaded, notation, notation_file
        self.derivation, self._options = loaded.derivation, options
        self.examiner = examiner = Examiner(self.derivation, options.policy, options.cache)
        self._asked, self._others = (
            (options.targets, others) if self.derivation.exports else ((), {})
        )
        self.stale: list[str] = []  # the paths of those others that stay out of date
        self._examinations = {
            equation: Task(examiner.examine, (equation.name,))
            for equation in self.derivation.equations
        }
        self._modules = {name: Task(examiner.module, (name,)) for name in NAMES}
        self._comparisons = {
            name: Task(examiner.code_like, (name, re.findall(r"^def (\w+)", text, re.MULTILINE)))
            for name, text in self._others.items()
        }
        self._typesetting = Task(examiner.typeset, (notation,))
        self._known = self._recalled()
        # New work must come from results that this run has held to the evidence.
        self._evidence_entry = options.cache.entry(partial(examiner.keys.whole, "evidence"))
        self._evidence: dict[str, Evidence] = {}
        if not self.long_tasks:
            self._evidence = self._evidence_entry.read() or {}

    def _recalled(self) -> dict[Task[Any], Any]:
        """The renderings that are sure to be needed, each with what the cache has, or None."""
        asked = (self._modules[target] for target in self._asked)
        # In the order in which workers take them.
        tasks: list[Task[Any]] = [self._typesetting, *asked, *self._comparisons.values()]
        known = {task: self._entry(task).read() for task in tasks}
        for target, task in self._comparisons.items():
            if known[task] and not self._is_current(target, known[task]) and self._renews(target):
                known[self._modules[target]] = self._entry(self._modules[target]).read()
        return known

    @property
    def long_tasks(self) -> list[Task[Any]]:
        return [task for task, result in self._known.items() if result is None]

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
                workers.drop(self._known)
        holds = all(evidence.holds for evidence in self._evidence.values())
        if holds and not remembered:
            self._evidence_entry.write(self._evidence)
        return holds

    def files(self, report: Report, workers: Workers) -> dict[str, str]:
        """By path. Of the modules that were not asked for, a build renews each that it can run."""
        modules = {target: self._module(target, report, workers) for target in self._asked}
        for target, text in self._others.items():
            path = module_path(self.derivation.name, target)
            report.progress(f"  comparing the {target} code")
            if self._is_current(target, self._result(self._comparisons[target], workers)):
                modules[target] = text
            elif self._renews(target):
                report.aside(f"{path} is out of date, so it is built too; delete it to do without")
                modules[target] = self._module(target, report, workers)
            else:
                self.stale.append(path)
                if self._options.write:
                    text = f"it is out of date; install {target} and build again, or delete it"
                    report.left_behind(path, self._options.out, text, self.examiner.verifier.strict)
        paths = {module_path(self.derivation.name, each): text for each, text in modules.items()}
        return self._latex(report, workers) | paths

    def _module(self, target: str, report: Report, workers: Workers) -> str:
        report.progress(f"  running the {target} code")
        module = self._result(self._modules[target], workers)
        for verdict in module.verdicts:
            export = self.derivation.exports.get(verdict.function)
            report.function(verdict, (export or self.derivation).where)
        for note in module.notes:
            report.aside(note)
        return self._documented(module.code, target)

    def _is_current(self, target: str, code: ModuleCode | None) -> bool:
        return code is not None and self._documented(code, target) == self._others[target]

    def _renews(self, target: str) -> bool:
        return self._options.write and is_installed(target)

    def _latex(self, report: Report, workers: Workers) -> dict[str, str]:
        report.progress("  typesetting")
        typeset, summary = self._result(self._typesetting, workers), self._loaded.summary
        files = latex_files(
            self.derivation, typeset, self._evidence, self._notation, self._header(), summary
        )
        return {f"tex/{path}": text for path, text in files.items()}

    def _entry(self, task: Task[Any]) -> Entry:
        key = partial(self.examiner.keys.whole, task.method.__name__, task.arguments)
        return self._options.cache.entry(key)

    def _result(self, task: Task[Result], workers: Workers) -> Result:
        known = self._known[task] if task in self._known else self._entry(task).read()
        if known is not None:
            return known
        result = workers.result(task)
        if getattr(result, "holds", True):
            self._entry(task).write(result)
        return result

    def _documented(self, code: ModuleCode, target: str) -> str:
        first_lines = self._header(target if suffix_of(target) else None)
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
