"""The report as one HTML page that needs no network."""

import html
import itertools
from pathlib import Path
from xml.etree import ElementTree

from jinja2 import Environment, PackageLoader
from markupsafe import Markup

from derive.audit.report import AuditFinding, AuditReport, coverage
from derive.core.errors import DerivationError

_CORRECTIONS = ("corrected: ", "derived: ")
# Only what shapes a formula is kept, so that a document can put no link or style in the page.
_ATTRIBUTES = {"mathvariant", "stretchy", "fence", "form", "accent", "linethickness", "width"}
_SIGNS = {":=": r"\coloneq ", r"\left.": "", r"\right|": "|", "\\mathbf{\\": "\\boldsymbol{\\"}


def mathml(tex: str) -> Markup:
    """TeX that the converter refuses is shown as it is."""
    from latex2mathml.converter import convert_to_element

    try:
        for sign, same in _SIGNS.items():
            tex = tex.replace(sign, same)
        root = convert_to_element(tex)
    except Exception:  # its errors share no class
        return Markup("<code>{}</code>").format(tex)
    for element in root.iter():
        element.text = element.text and html.unescape(element.text)
        element.attrib = {k: html.unescape(v) for k, v in element.items() if k in _ATTRIBUTES}
    root.set("displaystyle", "true")
    return Markup(ElementTree.tostring(root, encoding="unicode"))


def _part(text: str) -> Markup:
    start = next((own for own in _CORRECTIONS if text.startswith(own)), None)
    if start:
        return Markup("{}{}").format(start, mathml(text.removeprefix(start)))
    return Markup("add <code>{}</code>" if text.startswith("% derive:") else "{}").format(text)


def render(report: AuditReport) -> str:
    sections: list[tuple[str, str, list[AuditFinding]]] = [
        (file, heading, list(own))
        for (file, heading), own in itertools.groupby(
            report.findings, lambda f: (f.file, f.heading)
        )
    ]
    templates = Environment(loader=PackageLoader("derive.audit", "."), autoescape=True)
    return templates.get_template("page.html.jinja").render(
        report=report, sections=sections, coverage=coverage, mathml=mathml, part=_part
    )


def write(report: AuditReport, path: Path) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(render(report), encoding="utf-8")
    except OSError as error:
        raise DerivationError(f"cannot write {path}: {error.strerror}") from error
