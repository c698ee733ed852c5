"""Verify, render, run the rendered code, and only then write or compare."""

import shlex
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from derive.authoring.loading import Loaded
from derive.authoring.sources import Sources
from derive.codegen.backends.target import Target
from derive.commands.checks import Checks, Style
from derive.commands.folder import PREVIEW, Folder, header
from derive.commands.report import Report
from derive.commands.selection import chosen
from derive.commands.workers import Workers
from derive.core.entries import Equation
from derive.core.errors import DerivationError
from derive.core.policy import DEFAULT, Policy
from derive.latex.files import preview
from derive.printing.notation import Notation


def run(
    sources: Sources,
    out: str,
    targets: Sequence[Target],
    *,
    write: bool,
    report: Report,
    policy: Policy = DEFAULT,
    only: Sequence[str] = (),
    jobs: int = 1,
) -> int:
    """`derive build` if `write`, and otherwise `derive check`. Returns the exit status."""
    if not (loaded := sources.loaded):
        raise DerivationError("no derivation is listed", sources.project.places["derivations"])
    for caution in (caution for item in loaded for caution in item.cautions):
        if policy.strict:
            raise caution
        print(f"derive: warning: {caution}", file=sys.stderr)
    loaded = chosen(sources, only)
    names = [item.derivation.name for item in loaded]
    modules = _module_paths(loaded, targets)
    notations = sources.notations()
    folder = Folder(out)
    if write:
        folder.require_writable()
    checks = []
    for item, name in zip(loaded, names, strict=True):
        style = _style(item, notations.get(name, Notation()), sources.notation_file)
        checks.append(Checks(item.derivation, targets, policy, style))
    try:
        files = _outputs(checks, report, jobs)
    finally:
        report.progress()
    if report.failures:
        return report.finish(f"{report.failures} failed" + "; nothing was written" * write)
    files[PREVIEW] = preview(sorted({*names, *folder.sections()}), header(None, "derive build"))
    if any(path in files for path in modules):
        files |= folder.package_marker()
    differences = folder.differences(files, names, modules)
    if write:
        folder.update(files, differences)
        return report.finish(f"All hold. {folder.summary(files, differences)}")
    for difference in differences:
        report.file(difference, out)
    if differences:
        return report.finish("The mathematics holds, but the files differ; run derive build")
    return report.finish(f"All hold, and {len(files)} files are up to date")


def _module_paths(loaded: list[Loaded], targets: Sequence[Target]) -> dict[str, str]:
    """Each module's path and derivation. No two derivations may share a file."""
    modules: dict[str, str] = {}
    taken = {PREVIEW}
    for item in loaded:
        name = item.derivation.name
        own = [f"generated/{name}{target.suffix}.py" for target in targets]
        for path in (f"tex/{name}.tex", *own):
            if path.casefold() in taken:
                message = f"the name '{name}' would write {path}, which is taken; choose another"
                raise DerivationError(message, item.derivation.where)
            taken.add(path.casefold())
        modules |= dict.fromkeys(own, name)
    return modules


def _style(item: Loaded, notation: Notation, notation_file: str | None) -> Style:
    command = f"derive build {shlex.quote(item.what)}"
    command += "".join(f" --only {shlex.quote(name)}" for name in item.only)
    styled = f" --notation {shlex.quote(Path(notation_file).name)}" if notation_file else ""

    def first_lines(target: Target | None) -> str:
        option = f" --target {target.name}" if target and target.suffix else ""
        return header(item.derivation.name, command + option + styled)

    return Style(notation, item.summary, first_lines)


def _outputs(derivations: list[Checks], report: Report, jobs: int) -> dict[str, str]:
    """The files by path, with every check entered in the report, in the order of the source."""
    for checks in derivations:
        for equation in _with_progress(checks, report):
            checks.prepare(equation)
    tasks = [task for checks in derivations for task in (*checks.examinations, *checks.renderings)]
    long = [task for checks in derivations for task in checks.renderings]
    files: dict[str, str] = {}
    with Workers(tasks, long, jobs) as workers:
        for checks in derivations:
            failures = report.failures
            report.begin(checks.derivation.name)
            for equation in _with_progress(checks, report):
                report.equation(equation.name, equation.where, checks.evidence(equation, workers))
                if report.failures > failures:
                    workers.drop(checks.renderings)
            if report.failures == failures:
                files |= _rendered(checks, report, workers)
    return files


def _with_progress(checks: Checks, report: Report) -> Iterator[Equation]:
    equations = checks.derivation.equations
    for count, equation in enumerate(equations, 1):
        report.progress(f"  [{count}/{len(equations)}] {equation.name}")
        yield equation


def _rendered(checks: Checks, report: Report, workers: Workers) -> dict[str, str]:
    derivation, files = checks.derivation, {}
    for target, task in checks.modules.items():
        report.progress(f"  running the {target.name} code")
        module = workers.result(task)
        for verdict in module.verdicts:
            export = derivation.exports.get(verdict.function)
            report.function(verdict, (export or derivation).where)
        for note in module.notes:
            report.aside(note)
        files[f"generated/{derivation.name}{target.suffix}.py"] = module.source
    report.progress("  typesetting")
    return {f"tex/{path}": text for path, text in workers.result(checks.latex).items()} | files
