"""The report as one HTML page that needs no network."""

import html
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from jinja2 import Environment, PackageLoader
from markupsafe import Markup, escape

from derive.audit.report import UNREADABLE, AuditFinding, AuditReport, coverage
from derive.core.errors import DerivationError

_CORRECTIONS = ("corrected: ", "derived: ")
# Only what shapes a formula is kept, so that a document can put no link or style in the page.
_ATTRIBUTES = {"mathvariant", "stretchy", "fence", "form", "accent", "linethickness", "width"}
_WORD = re.compile(r"(?:\\.|\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*\}|\S)+")  # braces hold spaces
_MEANINGS = {
    "disagrees": "it fails, and seems meant to hold",
    "unreadable": "its notation or its value is not known",
    "unchecked": "a step that was not checked",
    "agrees": "it holds",
    "definition": "it gives a name a formula",
    "condition": "it is supposed, not claimed",
}
_SIGNS = {":=": r"\\coloneq ", r"\\mathbf(?=\{\\)": r"\\boldsymbol", r"\\sim\b": r"\\thicksim"}


def mathml(tex: str, is_displayed: bool = True) -> Markup:
    """TeX that the converter refuses is shown as it is."""
    from latex2mathml.converter import convert_to_element

    try:
        for sign, same in _SIGNS.items():
            tex = re.sub(sign, same, tex)
        root = convert_to_element(tex)
    except Exception:  # its errors share no class
        return Markup("<code>{}</code>").format(tex)
    for element in root.iter():
        element.text = element.text and html.unescape(element.text)
        element.attrib = {k: html.unescape(v) for k, v in element.items() if k in _ATTRIBUTES}
    root.set("displaystyle", str(is_displayed).lower())
    return Markup(ElementTree.tostring(root, encoding="unicode"))


def _is_prose(word: str) -> bool:
    return bool(re.fullmatch(r"\(?(?:a|[A-Za-z][a-z'-]+|[A-Z]{2,})\)?[,;:.]?|…,?", word))


def _sentence(text: str) -> Iterator[Markup]:
    """A run of words that are not English is typeset, if there is TeX in it."""
    for _, words in itertools.groupby(_WORD.findall(text), _is_prose):
        run = " ".join(words)
        formula = run.rstrip(",;:")
        if re.search(r"[\\^_]", run) and run.count("{") == run.count("}"):
            yield mathml(formula, is_displayed=False) + run[len(formula) :]
        else:
            yield escape(run)


def _part(text: str, row: AuditFinding) -> Markup:
    if start := next((own for own in _CORRECTIONS if text.startswith(own)), None):
        return Markup("{}{}").format(start, mathml(text.removeprefix(start)))
    if text.startswith("% derive:"):
        return Markup("add <code>{}</code>").format(text)
    # What could not be read is named as it was typed.
    return escape(text) if row.verdict == UNREADABLE else Markup(" ").join(_sentence(text))


def _chains(rows: list[AuditFinding]) -> list[list[AuditFinding]]:
    chains: list[list[AuditFinding]] = []
    for row in rows:
        if not (chains and row.sides and not row.sides[0]):
            chains.append([])
        chains[-1].append(row)
    return chains


def render(report: AuditReport) -> str:
    by_heading = itertools.groupby(report.findings, lambda row: (row.file, row.heading))
    templates = Environment(loader=PackageLoader("derive.audit", "."), autoescape=True)
    return templates.get_template("page.html.jinja").render(
        report=report,
        sections=[(file, heading, list(own)) for (file, heading), own in by_heading],
        files=list(dict.fromkeys(row.file for row in report.findings)),
        numbers={id(row): k for k, row in enumerate(report.findings, 1)},
        counts=Counter(row.outcome for row in report.findings),
        meanings=_MEANINGS,
        id=id,
        chains=_chains,
        coverage=coverage,
        mathml=mathml,
        part=_part,
    )


def write(report: AuditReport, path: Path) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(render(report), encoding="utf-8")
    except OSError as error:
        raise DerivationError(f"cannot write {path}: {error.strerror}") from error
