"""`derive audit`."""

import itertools
import sys
from collections.abc import Iterator
from pathlib import Path

from derive.audit import page
from derive.audit.meaning.derived.vocabulary import Lexicon
from derive.audit.report import SKIPPED, UNREADABLE, AuditFinding, AuditReport
from derive.audit.source.scanner import Scanner
from derive.audit.source.spans import MathSpan
from derive.audit.subject import subjects
from derive.audit.syntax.prose import Item, items
from derive.audit.verdict.alone.auditor import StandaloneAuditor
from derive.audit.verdict.derived.auditor import DerivationAuditor
from derive.authoring.project import NO_PROJECT, Project
from derive.authoring.sources import Sources
from derive.core.errors import DerivationError
from derive.core.policy import DEFAULT, Policy
from derive.printing.notation import Notation


def run(
    files: list[str],
    against: str | None,
    notation: str | None,
    as_json: bool,
    policy: Policy = DEFAULT,
    *,
    fail_on: str = UNREADABLE,
    quiet: bool = False,
    annotate: bool = False,
    project: Project = NO_PROJECT,
    html: str | None = None,
) -> int:
    """Print the report. The status is 0 if every equality agrees or is skipped, and else 1."""
    if html and (Path(html).suffix.lower() not in (".html", ".htm") and Path(html).exists()):
        raise DerivationError(
            "--html would overwrite a file that is no page; name a .html file", html
        )
    report = audit(files, against, notation, policy, project)
    if html:
        page.write(report, Path(html))
    if as_json:
        print(report.as_json())
        print(*report.notes(), sep="\n", file=sys.stderr)
    else:
        # A console that cannot show a symbol must not lose the report.
        encoding = sys.stdout.encoding or "utf-8"
        text = report.as_text(quiet=quiet, annotate=annotate, fail_on=fail_on)
        print(text.encode(encoding, "backslashreplace").decode(encoding))
    return 0 if report.passes(fail_on) else 1


def audit(
    files: list[str],
    against: str | None = None,
    notation: str | None = None,
    policy: Policy = DEFAULT,
    project: Project = NO_PROJECT,
) -> AuditReport:
    """Without `against`, a file may be about one of the project's derivations, or stand alone."""
    scanner = Scanner()
    documents: dict[str, tuple[list[MathSpan], list[Item]]] = {}
    by_file: dict[str, list[Item]] = {}
    only_macros = set()
    for file in dict.fromkeys(files):
        known = dict(scanner.macros.known)
        spans = scanner.scan(file)
        documents[file] = spans, list(items(spans))
        for item in documents[file][1]:
            by_file.setdefault(item.span.file, []).append(item)
        if scanner.macros.known != known and not documents[file][1]:
            only_macros.add(file)
    is_certain = bool(against or notation)
    sources = Sources([against] if against else [], project, notation)
    derivations = [item.derivation for item in sources.loaded]
    notations, notation = sources.notations(), sources.notation_file

    def vocabulary(name: str) -> Lexicon:
        return Lexicon(
            next(d for d in derivations if d.name == name),
            notations.get(name, Notation()),
            lambda tokens: scanner.macros.expanded(tokens, notation or ""),
        )

    def auditor(name: str) -> DerivationAuditor:
        return DerivationAuditor(vocabulary(name), policy)

    vocabularies = {d.name: vocabulary(d.name) for d in derivations}
    chosen = subjects(
        by_file, vocabularies, auditor, is_certain, is_likely=bool(project.derivations)
    )
    auditors = {name: auditor(name) for name in set(chosen.values())}

    def judged(spans: list[MathSpan], found: list[Item]) -> Iterator[AuditFinding]:
        own, waiting = StandaloneAuditor(policy), found[::-1]
        for name, group in itertools.groupby(spans, lambda span: chosen.get(span.file)):
            run, statements = list(group), []
            for span in run:
                while waiting and waiting[-1].span is span:
                    statements.append(waiting.pop())
            yield from (
                auditors[name].findings(statements) if name else own.findings(run, statements)
            )

    findings: list[AuditFinding] = []
    unchecked = []
    for number, (file, document) in enumerate(documents.items(), 1):
        own = list(_with_progress(judged(*document), f"file {number} of {len(documents)}"))
        findings += own
        if all(finding.verdict == SKIPPED for finding in own):
            unchecked.append(file)
    if len(unchecked) < len(documents):
        unchecked = [file for file in unchecked if file not in only_macros]
    reported = {finding.file for finding in findings}
    return AuditReport(
        findings, {file: name for file, name in chosen.items() if file in reported}, unchecked
    )


def _with_progress(findings: Iterator[AuditFinding], stage: str) -> Iterator[AuditFinding]:
    """On a terminal, one line says how far the audit is, and is wiped at the end."""
    if not sys.stderr.isatty():
        yield from findings
        return
    try:
        for finding in findings:
            place = f"{finding.file[-40:]}:{finding.line}"
            print(f"\r\x1b[K{stage}: {place}", end="", file=sys.stderr, flush=True)
            yield finding
    finally:
        print("\r\x1b[K", end="", file=sys.stderr, flush=True)
