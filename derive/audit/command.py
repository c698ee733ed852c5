"""`derive audit`."""

import contextlib
import itertools
import sys
from collections import Counter
from pathlib import Path

from derive.audit.limits import Unreadable
from derive.audit.meaning.derived.vocabulary import Vocabulary
from derive.audit.report import SKIPPED, UNREADABLE, Finding, Report
from derive.audit.source.scanner import Scanner
from derive.audit.syntax.atoms import Row
from derive.audit.syntax.fences import fenced
from derive.audit.syntax.prose import Item, items
from derive.audit.verdict.derived.auditor import Auditor
from derive.authoring.loading import built_in, load
from derive.core.policy import DEFAULT, Policy
from derive.printing.notation import Notation
from derive.printing.notation_file import read_notation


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
) -> int:
    """Print the report. The status is 0 if every equality agrees or is skipped, and else 1."""
    report = audit(files, against, notation, policy)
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
) -> Report:
    scanner = Scanner()
    documents: dict[str, list[Item]] = {}
    only_macros = set()
    for file in dict.fromkeys(files):
        known = dict(scanner.macros.known)
        documents[file] = list(items(scanner.scan(file)))
        if scanner.macros.known != known and not documents[file]:
            only_macros.add(file)
    derivations = [load(what).derivation for what in ([against] if against else built_in())]
    notations = read_notation(notation, derivations) if notation else {}
    vocabularies = {
        d.name: Vocabulary(
            d,
            notations.get(d.name, Notation()),
            lambda tokens: scanner.macros.expanded(tokens, notation or ""),
        )
        for d in derivations
    }
    chosen = _choose([item for document in documents.values() for item in document], vocabularies)
    auditors = {name: Auditor(vocabularies[name], policy) for name in set(chosen.values())}
    findings: list[Finding] = []
    unchecked = []
    for file, document in documents.items():
        own: list[Finding] = []
        for name, group in itertools.groupby(document, lambda item: chosen[item.span.file]):
            own += auditors[name].findings(list(group))
        findings += own
        if all(finding.verdict == SKIPPED for finding in own):
            unchecked.append(file)
    if len(unchecked) < len(documents):
        unchecked = [file for file in unchecked if file not in only_macros]
    reported = {finding.file for finding in findings}
    return Report(
        findings, {file: name for file, name in chosen.items() if file in reported}, unchecked
    )


def _choose(found: list[Item], vocabularies: dict[str, Vocabulary]) -> dict[str, str]:
    """For each file, the derivation whose symbols it uses most. Verdicts play no part."""
    scores: dict[str, Counter[str]] = {item.span.file: Counter() for item in found}
    for item in found if len(vocabularies) > 1 else ():
        for side in item.statement.sides if item.statement else ():
            for name, vocabulary in vocabularies.items():
                with contextlib.suppress(Unreadable):
                    scores[item.span.file][name] += _familiarity(fenced(side), vocabulary)
    overall = sum(scores.values(), Counter())

    def best(file: str) -> str:
        path = Path(file)
        return max(
            vocabularies,
            key=lambda name: (
                name in (path.stem, path.parent.name),
                scores[file][name],
                overall[name],
            ),
        )

    return {file: best(file) for file in scores}


def _familiarity(row: Row, vocabulary: Vocabulary) -> int:
    """How much of the row is declared. A bare letter says less than a symbol with scripts."""
    score, at = 0, 0
    while at < len(row):
        match = vocabulary.match(row, at)
        atoms = row[at : at + (match.length if match else 1)]
        if match:
            score += (
                1 if len(atoms) == 1 and len(atoms[0].text) == 1 and atoms[0].sub is None else 3
            )
        for atom in atoms:
            score += sum(_familiarity(part, vocabulary) for part in (*atom.parts, atom.sup or ()))
        at += len(atoms)
    return score
