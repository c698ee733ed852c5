"""Finds the mathematics in a document and in the files that it includes."""

import contextlib
import os
import re
from dataclasses import replace
from pathlib import Path

from derive.audit import limits
from derive.audit.source import signs
from derive.audit.source.conditionals import Conditionals
from derive.audit.source.files import PACKAGES, Page, main_files, pages, read
from derive.audit.source.formulas import CLOSERS, FormulaReader
from derive.audit.source.macros import Macros
from derive.audit.source.spans import ASSUMPTION, MathSpan
from derive.audit.source.tokens import PARAGRAPH, SPACES, Stream, Token, joined, tokenise
from derive.core.deadline import OutOfTime, deadline
from derive.core.errors import DerivationError

_PICTURES = (".pgf", ".tikz", ".pdf_tex", ".eps_tex", ".pdf_t")
_PROSE_KEPT = 60
# Their braces hold an argument that runs later, and are no group.
_HOOKS = (r"\AtBeginDocument", r"\AtEndPreamble", r"\AtEndOfPackage", r"\AtEndOfClass")
_PARTS = {
    "proof": re.compile("proof"),
    "theorem": re.compile(r"theorem|lemma|proposition|corollary|claim|thm|^(?:lem|prop|cor)\*?$"),
    "example": re.compile("example|exercise|problem|question"),
}


class Scanner:
    """Macros carry over from one file to the next, as they would in one document."""

    def __init__(self) -> None:
        self.macros = Macros()
        self.macros.load("LaTeX")
        self.conditionals = Conditionals(self.macros)
        self.passage = self.section = 0
        self.headings: list[tuple[int, int]] = []  # those in force, by level and by section
        self.heading = self.part = ""
        self.options: dict[str, set[str]] = {}  # with which each package is loaded
        self.in_preamble = False
        self._open: list[Path] = []
        self._packages: set[Path] = set()
        self._bytes = self._files = 0
        self._included: dict[Path, list[MathSpan]] = {}
        self._wholes: dict[Path, Scanner] = {}  # the main files that were tried for a chapter

    def scan(self, name: str) -> list[MathSpan]:
        """A chapter is read as its main file includes it, with the macros that hold there."""
        path = Path(name).resolve()
        for main in main_files(path):
            if main not in self._wholes:
                whole = self._wholes[main] = Scanner()
                whole.macros.adopt(self.macros)
                with contextlib.suppress(DerivationError):  # it may be another document altogether
                    whole.whole_file(os.path.relpath(main))
            if (spans := self._wholes[main]._included.get(path)) is not None:
                self.macros.adopt(self._wholes[main].macros)
                return [
                    replace(s, file=name) if os.path.samefile(s.file, path) else s for s in spans
                ]
        return self.whole_file(name)

    def whole_file(self, name: str) -> list[MathSpan]:
        self.in_preamble, self.heading, self.part = False, "", ""
        try:
            with deadline(limits.SCAN_SECONDS):
                return self.include(name, name)
        except OutOfTime:
            limit = f"the limit of {limits.SCAN_SECONDS:g} s"
            raise DerivationError(f"finding its equations took more than {limit}", name) from None

    def include(self, name: str, where: str) -> list[MathSpan]:
        path = Path(name)
        text, real = read(path), path.resolve()
        if path.suffix in PACKAGES:
            if real in self._packages:
                return []
            self._packages.add(real)
        if real in (opened := [other.resolve() for other in self._open]):
            ring = " -> ".join(other.name for other in [*self._open[opened.index(real) :], path])
            raise DerivationError(f"\\input cycle: {ring}", where)
        own = pages(path, text)
        self._bytes += sum(len(token.text) for page in own for token in page.tokens)
        self._files += 1
        for count, limit, what in (
            (len(self._open) + 1, limits.INPUT_DEPTH, "nested files"),
            (self._files, limits.FILES, "files"),
            (self._bytes, limits.TOTAL_BYTES, "bytes in all"),
        ):
            if count > limit:
                raise DerivationError(f"the document is past the limit of {limit} {what}", where)
        self._open.append(path)
        self.passage += 1
        try:
            spans = [span for page in own for span in _Reader(self, name, page).spans()]
            self._included[real] = spans
            return spans
        finally:
            self._open.pop()
            self.passage += 1

    def find(self, name: str, suffix: str, *, in_cwd: bool = True) -> str | None:
        folders = [self._open[0].parent, self._open[-1].parent, *[Path()] * in_cwd]
        paths = (folder / f"{name}{end}" for folder in folders for end in (suffix, ""))
        return next((os.path.normpath(path) for path in paths if os.path.isfile(path)), None)


class _Reader(FormulaReader):
    def __init__(self, scanner: Scanner, name: str, page: Page) -> None:
        super().__init__(scanner.conditionals, name, page)
        self.scanner, self.page, self.package = scanner, page, Path(name).suffix in PACKAGES
        scanner.passage += page.cell is not None
        self.found: list[MathSpan] = []
        self.prose: list[str] = []
        self.assumptions = page.assumptions[::-1]
        self.depth = 0
        self.heading_depth: int | None = None  # -1 for a heading that ends with its line
        self.line_start = True

    def spans(self) -> list[MathSpan]:
        while self.stream:
            token = self.stream.take()
            self._step(token)
            if token.text != " ":
                self.line_start = token.text in ("\n", PARAGRAPH)
        self._note_what_follows()
        self._assume(self.page.tokens[-1].line + 1 if self.page.tokens else 1)
        for line, problem in self.problems:
            self._problem(line, problem)
        self._place_skips([span for span in self.found if span.file == self.name])
        return self.found

    def _place_skips(self, spans: list[MathSpan]) -> None:
        on_line: dict[int, list[MathSpan]] = {}
        for span in spans if self.page.skips else ():
            for line in range(span.line, span.end_line + 1):
                on_line.setdefault(line, []).append(span)
        for line, above in self.page.skips:
            for span in on_line.get(line, ()):
                span.skips.append((line, above))
            for span in () if line in on_line else on_line.get(line + 1, ()):
                span.skips += [(line + 1, True)] * span.is_display

    def _step(self, token: Token) -> None:
        text, stream = token.text, self.stream
        if text in ("\n", PARAGRAPH):
            self._end_line(text == PARAGRAPH)
        elif text[0] not in "\\$":
            self._prose(text)
        elif self.macros.define(text, stream) or self.conditional(token):
            pass
        elif text in (r"\begingroup", r"\bgroup"):
            self.macros.open_group()
        elif text in (r"\endgroup", r"\egroup"):
            self.macros.close_group()
        elif text in _HOOKS:
            stream.push(stream.argument() or [])
        elif text in (r"\usepackage", r"\RequirePackage", r"\documentclass"):
            self._load_packages(token)
        elif text == r"\DeclareOption":
            option, code = stream.word(), stream.argument() or []
            stream.push(code if option in self.scanner.options.get(self.name, ()) else [])
        elif text in signs.INPUTS and not self.markdown:
            self._input(token)
        elif text == r"\endinput":
            self.stream = Stream([])
        elif self.package and not self.macros.defines(text):
            pass
        elif text in signs.REFERENCES:
            self.cite()
        elif self.macros.shapes_the_document(text):
            self.macros.expand(token, stream, self.name)
        elif text in (r"\begin", r"\end"):
            self._environment(token)
        elif text == "$" and stream.peek() == "$":
            stream.take()
            self._mathematics(token, "$$")
        elif text in CLOSERS and not self.is_prose(text, self.line_start):
            self._mathematics(token, text)
        elif text == r"\ensuremath":
            inside = stream.argument() or []
            stream.push([Token(r"\(", token.line), *inside, Token(r"\)", token.line)])
        elif text in signs.HEADINGS:
            stream.accept("*")
            stream.option()
            self._start_section(signs.HEADINGS[text], self.depth)
        elif text == r"\item":
            self.scanner.passage += 1
            self._prose(" ")

    def _prose(self, text: str) -> None:
        if self.markdown and self.line_start:
            if text == "#":
                self._start_section(
                    next(k for k in range(7) if self.stream.peek(k) != "#" or k > 5), -1
                )
            elif text == "-" and self.stream.peek() == "-":
                self._start_section(len(signs.HEADINGS), None)
            elif text in "-*•" and self.stream.peek() == " ":
                self.scanner.passage += 1
        elif text in "{}" and not self.markdown:
            self.macros.open_group() if text == "{" else self.macros.close_group()
        self.depth += (text == "{") - (text == "}")
        if text == "}" and self.depth == self.heading_depth:
            self.heading_depth = None
        self.prose.append(text)

    def _start_section(self, level: int, heading_depth: int | None) -> None:
        self._assume(self.stream.line - 1)
        self.scanner.section += 1
        above = [heading for heading in self.scanner.headings if heading[0] < level]
        self.scanner.headings = [*above, (level, self.scanner.section)]
        self.scanner.passage += 1
        self.heading_depth = heading_depth
        if heading_depth is not None:
            self.scanner.heading = self._title(ends_with_its_line=heading_depth < 0)
        self.prose.append("\n\n")

    def _title(self, ends_with_its_line: bool) -> str:
        texts, depth = [], 0
        for text in map(self.stream.peek, range(_PROSE_KEPT)):
            depth += (text == "{") - (text == "}")
            if text == PARAGRAPH or (
                text == "\n" if ends_with_its_line else text == "}" and not depth
            ):
                break
            texts.append(text)
        title = re.sub(
            r"\\(?:label|index|footnote)\{[^}]*\}?|\\(?:text\w\w|emph|math\w+)", "", "".join(texts)
        )
        return " ".join(re.sub(r"[{}#$~\\]", " ", re.sub("``|''", '"', title)).split())

    def _end_line(self, paragraph: bool) -> None:
        if paragraph or self.heading_depth == -1:
            self.heading_depth = None
        self.prose.append("\n\n" if paragraph else " ")
        if paragraph:
            self.stream.skip_spaces()
            first, second, third = (self.stream.peek(k) for k in range(3))
            display = first == r"\[" or first + second == "$$" or third in signs.DISPLAYS
            self.scanner.passage += not (display or (first.isalpha() and first.islower()))

    def _load_packages(self, token: Token) -> None:
        options = joined(self.stream.option() or []).split(",")
        is_class = token.text == r"\documentclass"
        self.scanner.in_preamble |= is_class
        for name in self.stream.word().split(","):
            self.macros.load(name.strip())
            path = self.scanner.find(name.strip(), ".cls" if is_class else ".sty", in_cwd=False)
            if path and path.endswith(PACKAGES):
                self.scanner.options[path] = {option.strip() for option in options}
                self.scanner.include(path, f"{self.name}:{token.line}")

    def _input(self, token: Token) -> None:
        stream = self.stream
        folder = stream.word() if token.text.endswith("import") else ""
        stream.skip_spaces()
        parts = (stream.argument() or []) if stream.peek() == "{" else []
        while not parts and stream.peek() not in (*SPACES, "", PARAGRAPH, "}"):
            folder += stream.take().text
        name = joined(self.macros.expanded(parts, self.name)).strip().strip('"')
        name = os.path.join(folder, name) if name else folder
        if name.endswith(_PICTURES):
            return
        if path := self.scanner.find(name, ".tex"):
            self._assume(token.line)
            self.found += self.scanner.include(path, f"{self.name}:{token.line}")
        elif not (self.scanner.in_preamble or self.package):  # there it may be part of TeX
            self._problem(token.line, f"cannot find the file of {token.text}{{{name}}}")

    def _environment(self, token: Token) -> None:
        name = self.stream.word()
        own, begins = Token(f"{token.text} {name}", token.line), token.text == r"\begin"
        kind = name.lower()
        if part := next((part for part, names in _PARTS.items() if names.search(kind)), ""):
            self.scanner.section += begins and part != "proof"
            self.scanner.part = part * begins
            self.scanner.passage += 1
        if self.macros.shapes_the_document(rf"\begin {name}") and own.text in self.macros.known:
            self.stream.push([Token(r"\endgroup", token.line)] * (not begins))
            self.macros.expand(own, self.stream, self.name)
            self.stream.push([Token(r"\begingroup", token.line)] * begins)
        elif name == "document":
            self.scanner.in_preamble = False
            self.stream = self.stream if begins else Stream([])
        elif not (begins and name.rstrip("*") in signs.DISPLAYS):
            if not self.markdown:
                self.macros.open_group() if begins else self.macros.close_group()
        else:
            if name.rstrip("*") in ("alignat", "alignedat", "IEEEeqnarray", "empheq", "dmath"):
                self.stream.option()
                if self.stream.peek() == "{":
                    self.stream.argument()
            self._mathematics(token, name)

    def _mathematics(self, start: Token, opener: str) -> None:
        tokens, end = self.formula(opener)
        self._note_what_follows()
        prose = re.sub(r"[{}*_]", "", "".join(self.prose[-_PROSE_KEPT:]))
        self.prose = []
        self._assume(end or start.line)
        span = self._span(start.line, end or start.line, tokens, opener.rstrip("*"))
        span.before, span.cites, self.cites = prose, self.cites, []
        span.in_heading = self.heading_depth is not None
        if end is None:
            shown = opener if opener in CLOSERS else rf"\begin{{{opener}}}"
            span.problem = f"{shown} is not closed in this paragraph"
            span.end_line = max([start.line, *(token.line for token in tokens)])
        elif len(tokens) > limits.EQUATION_TOKENS:
            span.problem = f"it is longer than the limit of {limits.EQUATION_TOKENS} tokens"
        self.found.append(span)

    def _span(self, line: int, end_line: int, tokens: list[Token], opener: str) -> MathSpan:
        span, scanner = MathSpan(self.name, line, end_line, tokens, opener), self.scanner
        span.passage, span.section, span.part = scanner.passage, scanner.section, scanner.part
        span.outline, span.cell = tuple(own for _, own in scanner.headings), self.page.cell
        span.heading = scanner.heading
        return span

    def _assume(self, last_line: int) -> None:
        """Each assumption up to this line becomes a span, with the macros that hold now."""
        while self.assumptions and self.assumptions[-1][0] <= last_line:
            line, text = self.assumptions.pop()
            tokens = [Token(t.text, line) for t in tokenise(text.replace("$", "") + r"\)")]
            outer, self.stream = self.stream, Stream(tokens)
            self.found.append(self._span(line, line, self.collect(r"\(")[0], ASSUMPTION))
            self.stream = outer

    def _note_what_follows(self) -> None:
        if self.found and self.found[-1].file == self.name and not self.found[-1].after:
            self.found[-1].after = re.sub(r"[{}*_]", "", "".join(self.prose[:_PROSE_KEPT]))

    def _problem(self, line: int, problem: str) -> None:
        self.found.append(replace(self._span(line, line, [], "$"), problem=problem))
