"""Arranges a derivation's prose, equations and tables into blocks. It works nothing out."""

import functools
import itertools
import re
from collections.abc import Iterable, Mapping, Sequence

from derive.core.entries import Claim, Entry, Equation, Table, Text
from derive.core.record import Record
from derive.latex.blocks import (
    Block,
    DisplayBlock,
    Float,
    NumberedFormula,
    Prose,
    finished,
    set_beside,
)
from derive.latex.classes import added, listed, with_shared_rows_first
from derive.latex.equations import CITATION, room_of
from derive.latex.printer import Printer
from derive.latex.prose import input_notes, prose_tex
from derive.latex.remarks import argument, assumed
from derive.latex.typesetting import Paragraph, Row, Typeset
from derive.printing.notation import Notation
from derive.printing.prose import mentions
from derive.printing.tex_text import escape
from derive.printing.working.lines import BY_THE_CHAIN_RULE, CITED, enumeration
from derive.verify.evidence import Evidence, Status

_SENTENCE_END = re.compile(r"""[.!?]["')}\]]*(\s*%.*)?\s*\Z""")


class Section:
    """Writes one file. A line that it has printed is cited from then on, and not repeated."""

    def __init__(
        self,
        record: Record,
        typeset: Mapping[str, Typeset],
        evidence: Mapping[str, Evidence],
        notation: Notation,
        printer: Printer,
    ) -> None:
        self._record, self._typeset, self._evidence = record, typeset, evidence
        self._notation, self._printer = notation, printer
        self._in_latex = functools.partial(prose_tex, record, notation)
        self._blocks: list[Block] = []
        self._printed: dict[str, NumberedFormula] = {}  # by key
        self._numbered: set[str] | None = None  # the names that get a number, if not all do
        self._is_narrated = True  # whether someone else's prose explains the equations
        self._has_notes = False  # a fragment is for an author who writes the words around it
        self._input_notes = ""  # until the first topic ends
        self._argued: set[str] = set()  # the claims whose argument leads into them
        self._heading, self._is_defining = "", False
        # Clauses that wait for the end of a sentence, each with whether it has been said.
        self._terms: dict[str, bool] = {}
        self._assumed: dict[str, bool] = {}
        # Rows that support the equations of the author's current sentence, by their joining words.
        self._support: dict[str, list[Row]] = {}
        self._postponed: list[tuple[Equation, Sequence[Paragraph]]] = []  # too long for a clause

    def whole(self) -> list[Block]:
        record, self._has_notes = self._record, True
        entries = [entry for entry in record.entries if getattr(entry, "shown", True)]
        self._is_narrated = any(isinstance(entry, Text) for entry in entries)
        self._input_notes = "" if self._is_narrated else input_notes(record, self._printer)
        if self._is_narrated:
            self._numbered = {name for entry in entries for at, name in mentions(entry) if at}
            self._numbered |= {q.name for export in record.exports.values() for q in export.results}
            self._numbered |= {*record.chosen, *self._notation.labels}
        is_led_into = False
        for k, entry in enumerate(entries):
            if isinstance(entry, Text):
                self._text(entry)
                is_led_into = bool(entry.text) and not _SENTENCE_END.search(entry.text)
            elif isinstance(entry, Table):
                self._end_sentence()
                self._blocks.append(self._float(entry))
            else:
                is_led_into &= self._equation(entry, is_led_into or _goes_on(entries[k + 1 :]))
        self._end_sentence(ends_topic=True)
        return self._finished()

    def result(self, equation: Equation) -> list[Block]:
        """The equation alone, to be set in an author's own sentence."""
        self._argued.add(equation.name)
        self._paragraphs(equation, self._typeset[equation.name].statement)
        return self._finished(punctuated=False)

    def working(self, equation: Equation) -> list[Block]:
        self._paragraphs(equation, self._typeset[equation.name].working)
        self._note_assumptions(equation)
        self._end_sentence(ends_topic=True)
        return self._finished()

    def table(self, table: Table) -> list[Block]:
        return [self._float(table)]

    def _finished(self, punctuated: bool = True) -> list[Block]:
        return finished(self._blocks, room_of(self._notation), punctuated)

    def _text(self, text: Text) -> None:
        heading = text.heading and (
            self._in_latex(text, text.heading) if text.is_latex else escape(text.heading)
        )
        prose = Prose(self._in_latex(text, text.text), heading, text.is_latex)
        if prose.goes_on:
            self._add_support()
        else:
            self._end_sentence(ends_topic=bool(heading))
        self._blocks.append(prose)

    def _equation(self, equation: Equation, is_in_a_sentence: bool) -> bool:
        """Whether an author's sentence that led into it also leads into what follows."""
        own = self._typeset[equation.name]
        paragraphs = own.working if own.working and equation.shows_steps else own.statement
        is_worked = paragraphs is own.working
        if not self._is_narrated:
            self._introduce(equation, own, paragraphs)
            self._paragraphs(equation, paragraphs)
        elif is_worked and is_in_a_sentence:
            *rows, last = (row for paragraph in paragraphs for row in paragraph.rows)
            self._show(equation, [last])
            if any(paragraph.case for paragraph in paragraphs):
                self._postponed.append((equation, paragraphs[:-1]))
            else:
                self._support.setdefault(own.joint, []).extend(rows)
        else:
            if paragraphs[0].lead:
                self._end_sentence()
            self._paragraphs(equation, paragraphs)
        self._note_assumptions(equation)
        return bool(own.working) and is_in_a_sentence

    def _introduce(self, equation: Equation, own: Typeset, paragraphs: Sequence[Paragraph]) -> None:
        """With no prose, the heading and the first words are ours to write."""
        heading = own.heading or "Definitions"
        if isinstance(equation, Claim) and not own.heading:
            heading = "Properties"
        is_defining = not own.working
        follows_definitions = is_defining and self._heading == heading and self._is_defining
        self._is_defining = is_defining
        if not follows_definitions:
            self._end_sentence(ends_topic=heading != self._heading)
        if heading != self._heading:
            self._blocks.append(Prose("", f"{heading}."))
            self._heading = heading
        legend = [row for row in own.legend if row.key not in self._printed]
        if is_defining and not follows_definitions:
            self._blocks.append(Prose("Let"))
        elif legend and not is_defining:
            self._blocks.append(Prose("Write the logistic function as"))
        self._show(equation, legend)
        if not (is_defining or paragraphs[0].lead):
            rules = argument(equation, self._evidence[equation.name], in_full=True)
            self._blocks.append(Prose(f"By {escape(rules)}," if rules else "We have"))
            self._argued.add(equation.name)

    def _paragraphs(self, equation: Equation, paragraphs: Sequence[Paragraph]) -> None:
        earlier = dict(self._printed)
        untold = (self._untold(paragraph, equation) for paragraph in paragraphs)
        paragraphs, keys = with_shared_rows_first([each for each in untold if each.rows])
        setting = ("", "")
        for k, paragraph in enumerate(paragraphs):
            if paragraph.lead and not Prose(paragraph.lead).goes_on:
                self._say("where", self._terms)
            if (paragraph.case, paragraph.context) != setting:
                is_new_case = paragraph.case not in ("", setting[0])
                setting = paragraph.case, paragraph.context
                case = paragraph.case and rf"\noindent\emph{{Case {paragraph.case}.}} "
                self._blocks.append(
                    Prose((case + paragraph.context).strip(), None, False, is_new_case)
                )
            lead = paragraph.lead
            if k and lead == paragraphs[k - 1].lead == BY_THE_CHAIN_RULE.text:
                lead = f"Therefore{CITED},"
            if CITED in lead:
                used = {key for row in paragraph.rows for key in row.uses}
                cited = list(dict.fromkeys(self._cite(key) for key in earlier if key in used))
                lead = lead.replace(CITED, f", with~{enumeration(cited)}" if cited else "")
            self._blocks += [Prose(lead)] if lead else []
            self._show(equation, paragraph.rows)
            self._set_side_by_side([row.key for row in paragraph.rows if row.key != equation.name])
        self._printed |= {key: self._printed[kept] for key, kept in keys.items()}

    def _set_side_by_side(self, keys: list[str]) -> None:
        """Now, since rows that share a line share the number that citing one may give it."""
        display, room = self._display(), room_of(self._notation)
        for previous, key in itertools.pairwise(keys):
            first, second = self._printed[previous], self._printed[key]
            if first is not second and second in display.rows and set_beside(first, second, room):
                display.rows.remove(second)
                self._printed[key] = first

    def _untold(self, paragraph: Paragraph, equation: Equation) -> Paragraph:
        rows = (r for r in paragraph.rows if r.key == equation.name or r.key not in self._printed)
        return Paragraph(paragraph.lead, tuple(rows), paragraph.case, paragraph.context)

    def _show(self, equation: Equation | None, rows: Iterable[Row]) -> None:
        for row in rows:
            tex = re.sub(f"{CITATION}(.*?){CITATION}", lambda m: self._cite(m[1]), row.tex)
            formula = NumberedFormula(tex)
            if equation is not None and row.key == equation.name:
                formula.asides = [equation.note] * self._has_notes * bool(equation.note)
                formula.asides += self._how_shown(equation)
                if self._numbered is None or equation.label or equation.name in self._numbered:
                    formula.label = self._notation.label(equation)
            self._printed[row.key] = added(self._display().rows, formula)
            for term in row.laws + (() if self._is_narrated else row.terms):
                self._terms.setdefault(term, False)

    def _display(self) -> DisplayBlock:
        """The one that is being written, or else a new one."""
        if not (self._blocks and isinstance(display := self._blocks[-1], DisplayBlock)):
            self._blocks.append(display := DisplayBlock([]))
        return display

    def _how_shown(self, equation: Equation) -> list[str]:
        evidence = self._evidence[equation.name]
        if evidence.status is Status.NUMERIC:
            return ["checked numerically, not proved"]
        rules = argument(equation, evidence, in_full=self._numbered is None)
        return [f"by {rules}"] if rules and equation.name not in self._argued else []

    def _cite(self, key: str) -> str:
        """A line gets a number once it is cited."""
        if key not in self._printed:
            return "a known identity"
        formula = self._printed[key]
        if formula.label is None and key in self._typeset:
            formula.label = self._notation.label(self._record.names[key])
        elif formula.label is None:
            count = sum(bool(other.label) for other in self._printed.values())
            formula.label = self._notation.step_label(self._record.name, count + 1)
        return rf"\eqref{{{formula.label}}}"

    def _note_assumptions(self, equation: Equation) -> None:
        evidence, matrices = (
            self._evidence[equation.name],
            dict(self._typeset[equation.name].matrices),
        )
        for clause in assumed(evidence, self._record, self._printer, matrices):
            self._assumed.setdefault(clause, False)

    def _add_support(self) -> None:
        for joint, rows in self._support.items():
            untold = {row.key: Row(row.key, row.apart, "") for row in rows}
            if rows := [row for key, row in untold.items() if key not in self._printed]:
                self._blocks.append(Prose(joint))
                self._show(None, rows)
        self._support = {}

    def _end_sentence(self, ends_topic: bool = False) -> None:
        self._add_support()
        for equation, paragraphs in self._postponed:
            if any(self._untold(paragraph, equation).rows for paragraph in paragraphs):
                opening = f"Equation~{self._cite(equation.name)} is found class by class."
                self._blocks.append(Prose(opening))
                self._paragraphs(equation, paragraphs)
        self._postponed = []
        self._say("where", self._terms)
        if ends_topic:  # within one, the next sentence may refer back
            self._say("We assume that", self._assumed)
            if self._input_notes and self._blocks:
                self._blocks.append(Prose(self._input_notes))
                self._input_notes = ""

    def _say(self, opening: str, clauses: dict[str, bool]) -> None:
        if unsaid := [clause for clause, is_said in clauses.items() if not is_said]:
            self._blocks.append(Prose(f"{opening} {listed(unsaid)}."))
            clauses.update(dict.fromkeys(unsaid, True))

    def _float(self, table: Table) -> Float:
        default = escape(", ".join(heading for heading, _ in table.columns) + ".")
        cells = self._typeset[table.name].table
        assert cells is not None
        label = self._notation.table_label(table, self._record.name)
        return Float(cells, self._in_latex(table, table.caption) or default, label)


def _goes_on(entries: Sequence[Entry]) -> bool:
    """Whether the author's next words continue the sentence."""
    text = next((entry for entry in entries if isinstance(entry, Text | Table)), None)
    return isinstance(text, Text) and Prose(text.text, text.heading).goes_on
