"""Everything about a derivation's LaTeX that is dear to find, as plain data.

It reads no prose and no verdict, so it can be kept while only those change.
"""

from dataclasses import dataclass, replace

from derive.calculus.matrices.forms import text
from derive.core.entries import Equation, Table
from derive.functions import sigmoid
from derive.latex.breaking import plain
from derive.latex.equations import class_tests, line_tex, sentence
from derive.latex.glossary import laws_in, terms_in
from derive.latex.printer import Printer
from derive.latex.tables import Tabular, tabular
from derive.printing.forms import Forms
from derive.printing.matrices.display import written
from derive.printing.notation import Notation
from derive.printing.working.equations import line_of, statement, working
from derive.printing.working.lines import Line, Passage
from derive.verify.assumptions import matrix_conditions
from derive.verify.verifier import Verifier


@dataclass(frozen=True)
class Row:
    """A `Line`, in TeX. `apart` is how it reads away from the passage that says what it is for."""

    key: str
    tex: str
    apart: str
    uses: tuple[str, ...] = ()
    terms: tuple[str, ...] = ()  # clauses that say what its symbols mean
    laws: tuple[str, ...] = ()  # and those that give the laws of its random variables


@dataclass(frozen=True)
class Paragraph:
    """A `Passage`, in TeX."""

    lead: str
    rows: tuple[Row, ...]
    case: str = ""
    context: str = ""


@dataclass(frozen=True)
class Typeset:
    """One equation, or one table."""

    statement: tuple[Paragraph, ...] = ()
    working: tuple[Paragraph, ...] = ()  # a definition has none
    heading: str = ""
    joint: str = ""
    legend: tuple[Row, ...] = ()  # what a section with no prose defines before it
    table: Tabular | None = None
    matrices: tuple[tuple[str, str], ...] = ()  # that it has conditions on: as text, and in TeX
    has_steps: bool = False  # whether its working has other lines, or gives reasons


def typeset(verifier: Verifier, notation: Notation) -> dict[str, Typeset]:
    """By name, for each equation and table that is shown."""
    forms, record = Forms(verifier.sheet, notation), verifier.derivation
    shown = (equation for equation in record.equations if getattr(equation, "shown", True))
    found = {equation.name: typeset_equation(forms, equation) for equation in shown}
    tables = (entry for entry in record.entries if isinstance(entry, Table))
    return found | {t.name: Typeset(table=tabular(t, verifier, notation)) for t in tables}


def typeset_equation(forms: Forms, equation: Equation) -> Typeset:
    passages, worked = statement(forms, equation), working(forms, equation)
    found = Typeset(tuple(_paragraph(forms, passage) for passage in passages))
    printer = Printer.of(forms.sheet.derivation, forms.notation)
    matrices = (form for form, _ in matrix_conditions(forms.sheet, equation))
    found = replace(found, matrices=tuple((text(x), plain(printer(written(x)))) for x in matrices))
    is_ours = forms.notation.function(sigmoid) == Notation().function(sigmoid)
    lines = (line for p in (*passages, *(worked.passages if worked else ())) for line in p.lines)
    if is_ours and any(side.has(sigmoid) for line in lines for side in line.sides):
        found = replace(found, legend=(_row(forms, line_of(forms, forms.logistic)),))
    if worked is None:
        return found
    return replace(
        found,
        working=tuple(_paragraph(forms, passage) for passage in worked.passages),
        heading=sentence(forms, worked.heading),
        joint=sentence(forms, worked.joint),
        has_steps=len(worked.passages) > 1 or bool(worked.passages[0].lines[-1].reasons),
    )


def _paragraph(forms: Forms, passage: Passage) -> Paragraph:
    printer = Printer.of(forms.sheet.derivation, forms.notation)
    rows = (_row(forms, line, line.within is passage.case) for line in passage.lines)
    case = ", ".join(f"${test}$" for test in class_tests(passage.case, printer))
    lead, context = (sentence(forms, words) for words in (passage.lead, passage.context))
    return Paragraph(lead, tuple(rows), case, context)


def _row(forms: Forms, line: Line, is_in_its_case: bool = False) -> Row:
    tex = apart = line_tex(forms, line)
    if is_in_its_case and line.within is not None:
        tex = line_tex(forms, replace(line, within=None))
    if line.is_case:
        apart = line_tex(forms, replace(line, sides=line.sides[:-1]))
    return Row(
        line.key,
        tex,
        apart,
        line.uses,
        terms_in(forms, line.sides, tex),
        laws_in(forms, line.sides),
    )
