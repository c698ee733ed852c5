"""Verify, render, run the rendered code, and only then write or compare."""

import sys
from collections.abc import Sequence

from derive.authoring.loading import Loaded
from derive.authoring.sources import Sources
from derive.codegen.backends import NAMES
from derive.commands.folder import PREVIEW, Difference, Folder, header
from derive.commands.outputs import Options, Outputs, module_path
from derive.commands.report import Report
from derive.commands.selection import chosen
from derive.commands.workers import Workers
from derive.core.errors import DerivationError
from derive.latex.files import preview
from derive.printing.notation import Notation
from derive.printing.prose import check_prose


def run(sources: Sources, options: Options, report: Report) -> int:
    """Returns the exit status."""
    folder, loaded = Folder(options.out), _read_through(sources, options)
    notations, modules = sources.notations(), _module_paths(loaded, options.targets)
    if options.write:
        folder.require_writable()
    derivations = []
    for item in loaded:
        name = item.derivation.name
        texts = {t: folder.own_text(module_path(name, t), name) for t in NAMES}
        others = {t: text for t, text in texts.items() if text and t not in options.targets}
        modules |= {module_path(name, target): name for target in others}
        notation = notations.get(name, Notation())
        derivations.append(Outputs(item, notation, sources.notation_file, others, options))
    try:
        files = _files(derivations, options, report)
    finally:
        report.progress()
    stale = [path for outputs in derivations for path in outputs.stale]
    if report.failures:
        return report.finish(f"{report.failures} failed" + "; nothing was written" * options.write)
    names = [item.derivation.name for item in loaded]
    present = folder.sections()
    dropped = present - sources.names if sources.fills(options.out) else set()
    modules |= {path: name for name in sorted(dropped) for path in _paths_of(name, folder)}
    sections = sorted({*names, *present} - dropped)
    files[PREVIEW] = preview(sections, header(None, "derive build"))
    if any(path in files for path in modules):
        files |= folder.package_marker()
    left_alone = {path: name for path, name in modules.items() if path not in stale}
    differences = folder.differences(files, names, left_alone)
    if options.write:
        folder.update(files, differences)
        behind = f"; out of date: {', '.join(stale)}" * bool(stale)
        return report.finish(f"All hold. {folder.summary(files, differences)}{behind}")
    for difference in (*differences, *(Difference(path, "stale or edited") for path in stale)):
        report.file(difference, options.out)
    if not report.failures:
        return report.finish(f"All hold, and {len(files)} files are up to date")
    commands = folder.other_commands(
        {f"tex/{name}.tex": files[f"tex/{name}.tex"] for name in names}
    )
    hint = "".join(f"\nThey were built with other options: {command}" for command in commands)
    return report.finish(f"The mathematics holds, but the files differ; run derive build{hint}")


def _paths_of(name: str, folder: Folder) -> list[str]:
    modules = (module_path(name, target) for target in NAMES)
    return [*modules, f"tex/{name}.tex", *folder.fragments(name)]


def _read_through(sources: Sources, options: Options) -> list[Loaded]:
    """The derivations to work on. What can be found by reading them is raised before any work."""
    if not sources.loaded:
        raise DerivationError("no derivation is listed", sources.project.places["derivations"])
    for caution in (caution for item in sources.loaded for caution in item.cautions):
        if options.policy.strict:
            raise caution
        print(f"derive: warning: {caution}", file=sys.stderr)
    loaded = chosen(sources, options.only)
    for item in loaded:
        check_prose(item.derivation)
    return loaded


def _module_paths(loaded: list[Loaded], targets: Sequence[str]) -> dict[str, str]:
    """Each module's path and derivation. No two derivations may share a file."""
    modules: dict[str, str] = {}
    taken = {PREVIEW}
    for item in loaded:
        name = item.derivation.name
        own = [module_path(name, target) for target in targets]
        for path in (f"tex/{name}.tex", *own):
            if path.casefold() in taken:
                message = f"the name '{name}' would write {path}, which is taken; choose another"
                raise DerivationError(message, item.derivation.where)
            taken.add(path.casefold())
        modules |= dict.fromkeys(own, name)
    return modules


def _files(derivations: list[Outputs], options: Options, report: Report) -> dict[str, str]:
    """The files by path, with every check entered in the report, in the order of the source."""
    long = [task for outputs in derivations for task in outputs.long_tasks]
    short = [task for outputs in derivations for task in outputs.short_tasks]
    busy = [outputs.examiner for outputs in derivations if outputs.has_work]
    files: dict[str, str] = {}
    with Workers(busy, options.jobs) as workers:
        for outputs in derivations:
            outputs.prepare(report)
        workers.start([*long, *reversed(short)])  # this process starts from the other end
        for outputs in derivations:
            report.begin(outputs.derivation.name)
            if outputs.verify(report, workers):
                files |= outputs.files(report, workers)
    if busy:
        options.cache.trim()
    return files
