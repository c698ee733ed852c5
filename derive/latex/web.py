"""An equation with its working for MathJax and KaTeX, which have no labels to cite."""

import re
from collections.abc import Iterable, Iterator

from derive.latex.equations import CITATION
from derive.latex.typesetting import Paragraph
from derive.printing.working.lines import CITED


def pieces(paragraphs: Iterable[Paragraph]) -> Iterator[tuple[str, list[str]]]:
    """The words of each paragraph, and its formulas."""
    case = ""
    for paragraph in paragraphs:
        opening = f"Case {paragraph.case}. " if paragraph.case not in ("", case) else ""
        case = paragraph.case
        cited = re.compile(f"{CITATION}.*?{CITATION}")
        formulas = [cited.sub("a known identity", row.tex) for row in paragraph.rows]
        yield opening + paragraph.lead.replace(CITED, ""), formulas


def in_one_formula(paragraphs: Iterable[Paragraph]) -> str:
    rows: list[str] = []
    for words, formulas in pieces(paragraphs):
        rows += [rf"\text{{{words}}}"] * bool(words) + formulas
    return for_the_web(rows)


def for_the_web(rows: list[str]) -> str:
    """It is one line, since Markdown reads a leading "-" as a list."""
    text = r" \\[4pt] ".join(rows).replace("{split}", "{aligned}").replace("\n", " ")
    # A dollar sign would end the whole formula, so mathematics in words steps out of them.
    text = re.sub(r"(?<!\\)\$(.*?)\$", r"}\1\\text{", text).replace(r"\text{}", "")
    return rf"\begin{{gathered}} {text} \end{{gathered}}" if len(rows) > 1 else text
