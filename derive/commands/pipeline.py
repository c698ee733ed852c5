"""Verify, render, run the rendered code, and only then write or compare."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from derive.authoring.loading import Loaded, built_in, load
from derive.codegen.backends import target_named
from derive.codegen.backends.target import Target
from derive.codegen.passes.lower import Lowering
from derive.codegen.python.module import module_source
from derive.commands.artifact import ArtifactCheck
from derive.commands.derivatives import Derivatives
from derive.commands.folder import PREVIEW, Folder, header
from derive.commands.report import Report
from derive.commands.selection import selected
from derive.core.errors import DerivationError
from derive.core.policy import DEFAULT, Policy
from derive.latex.files import latex_files, preview
from derive.printing.notation import Notation
from derive.printing.notation_file import read_notation
from derive.verify.verifier import Verifier


def run(
    whats: Sequence[str],
    out: str,
    target_names: Sequence[str],
    notation_file: str | None,
    *,
    write: bool,
    as_json: bool = False,
    policy: Policy = DEFAULT,
    only: Sequence[str] = (),
) -> int:
    """`derive build` if `write`, and otherwise `derive check`. Returns the exit status."""
    targets = [target_named(name) for name in dict.fromkeys(target_names or ["numpy"])]
    loaded = [load(what) for what in dict.fromkeys(whats or built_in())]
    derivations = [item.derivation for item in loaded]
    loaded = selected(loaded, only) if only else loaded
    names = [item.derivation.name for item in loaded]
    modules = _module_paths(loaded, targets)
    notations = read_notation(notation_file, derivations) if notation_file else {}
    folder, report = Folder(out), Report(as_json)
    if write:
        folder.require_writable()
    files: dict[str, str] = {}
    try:
        for item, name in zip(loaded, names, strict=True):
            notation = notations.get(name, Notation())
            files |= outputs(item, notation, notation_file, targets, report, policy)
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
        report.file(difference)
    if differences:
        return report.finish("The mathematics holds, but the files differ; run derive build")
    return report.finish(f"All hold, and {len(files)} files are up to date")


def _module_paths(loaded: list[Loaded], targets: list[Target]) -> dict[str, str]:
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


def outputs(
    item: Loaded,
    notation: Notation,
    notation_file: str | None,
    targets: list[Target],
    report: Report,
    policy: Policy = DEFAULT,
) -> dict[str, str]:
    """One derivation's files by path, with every check entered in the report."""
    derivation, verifier = item.derivation, Verifier(item.derivation, policy)
    name, equations, failures = derivation.name, derivation.equations, report.failures
    report.begin(name)
    for count, equation in enumerate(equations, 1):
        report.progress(f"  [{count}/{len(equations)}] {equation.name}")
        report.equation(equation.name, equation.where, verifier.evidence(equation))
    if report.failures > failures:
        return {}
    command = f"derive build {shlex.quote(item.what)}"
    command += "".join(f" --only {shlex.quote(chosen)}" for chosen in item.only)
    styled = f" --notation {shlex.quote(Path(notation_file).name)}" if notation_file else ""
    latex = latex_files(verifier, notation, header(name, command + styled))
    files = {f"tex/{path}": text for path, text in latex.items()}
    lowering, bench = Lowering(verifier.sheet), ArtifactCheck(verifier)
    derivatives = Derivatives(verifier)
    for target in targets if derivation.exports else ():
        option = f" --target {target.name}" if target.suffix else ""
        first_line = header(name, command + option + styled)
        report.progress(f"  running the {target.name} code")
        private = derivatives.checked(lowering.programs, target, report)
        source = module_source(
            lowering.programs, verifier.sheet, notation, target, first_line, item.summary, private
        )
        for verdict in bench.check(source, target):
            report.function(verdict)
            report.progress(f"  running the {target.name} code")
        files[f"generated/{name}{target.suffix}.py"] = source
    return files
