"""Finds the mathematics in a document and in the files that it includes."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from derive.audit import limits
from derive.audit.source import signs
from derive.audit.source.macros import SPACES, Macros, Stream, joined
from derive.audit.source.tokens import PARAGRAPH, Token, prepare, read
from derive.core.deadline import OutOfTime, deadline
from derive.core.errors import DerivationError

_CLOSERS = {"$": "$", "$$": "$$", r"\[": r"\]", r"\(": r"\)"}
_MARKDOWN = (".md", ".markdown", ".mdx", ".rmd", ".qmd")
_PROSE_KEPT = 60


@dataclass
class Span:
    """One piece of mathematics, and where it stands in the prose."""

    file: str
    line: int
    end_line: int
    tokens: list[Token]
    opener: str  # a delimiter, or an environment's name
    before: str = ""  # the prose since the previous span
    passage: int = 0  # a paragraph, with the displays and the "where" clauses that belong to it
    section: int = 0
    in_heading: bool = False
    problem: str | None = None
    skips: list[tuple[int, bool]] = field(default_factory=list)

    @property
    def is_display(self) -> bool:
        return self.opener not in ("$", r"\(", "math")


class Scanner:
    """Macros carry over from one file to the next, as they would in one document."""

    def __init__(self) -> None:
        self.macros = Macros()
        self.passage = self.section = 0
        self.in_preamble = False
        self._open: list[Path] = []
        self._packages: set[Path] = set()
        self._bytes = self._files = 0

    def scan(self, name: str) -> list[Span]:
        self.in_preamble = False
        try:
            with deadline(limits.SCAN_SECONDS):
                return self.include(name, name)
        except OutOfTime:
            limit = f"the limit of {limits.SCAN_SECONDS:g} s"
            raise DerivationError(f"finding its equations took more than {limit}", name) from None

    def include(self, name: str, where: str) -> list[Span]:
        path = Path(name)
        text, real = read(path), path.resolve()
        if path.suffix in (".sty", ".cls"):
            if real in self._packages:
                return []
            self._packages.add(real)
        if real in (opened := [other.resolve() for other in self._open]):
            ring = " -> ".join(other.name for other in [*self._open[opened.index(real) :], path])
            raise DerivationError(f"\\input cycle: {ring}", where)
        self._bytes, self._files = self._bytes + len(text), self._files + 1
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
            return _File(self, name, text).spans()
        finally:
            self._open.pop()
            self.passage += 1

    def find(self, name: str, suffix: str, *, in_cwd: bool = True) -> str | None:
        folders = [self._open[0].parent, self._open[-1].parent, *[Path()] * in_cwd]
        paths = (folder / f"{name}{end}" for folder in folders for end in (suffix, ""))
        return next((os.path.normpath(path) for path in paths if os.path.isfile(path)), None)


class _File:
    def __init__(self, scanner: Scanner, name: str, text: str) -> None:
        self.scanner, self.macros, self.name = scanner, scanner.macros, name
        suffix = Path(name).suffix.lower()
        self.markdown, self.package = suffix in _MARKDOWN, suffix in (".sty", ".cls")
        self.text = prepare(text, markdown=self.markdown, package=self.package)
        self.stream = Stream(self.text.tokens)
        self.found: list[Span] = []
        self.prose: list[str] = []
        self.depth = 0
        self.heading_depth: int | None = None  # -1 for a heading that ends with its line
        self.line_start = True

    def spans(self) -> list[Span]:
        while self.stream:
            token = self.stream.take()
            self._step(token)
            if token.text != " ":
                self.line_start = token.text in ("\n", PARAGRAPH)
        if self.text.unclosed:
            self._problem(self.text.unclosed, "this code block or comment is never closed")
        self._place_skips([span for span in self.found if span.file == self.name])
        return self.found

    def _place_skips(self, spans: list[Span]) -> None:
        on_line: dict[int, list[Span]] = {}
        for span in spans if self.text.skips else ():
            for line in range(span.line, span.end_line + 1):
                on_line.setdefault(line, []).append(span)
        for line, above in self.text.skips:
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
        elif self.macros.define(text, stream):
            pass
        elif text in (r"\usepackage", r"\RequirePackage", r"\documentclass"):
            self._load_packages(token)
        elif text in signs.INPUTS and not self.markdown:
            self._input(token)
        elif text == r"\endinput":
            self.stream = Stream([])
        elif self.package:
            pass
        elif self.macros.shapes_the_document(text):
            self.macros.expand(token, stream, self.name)
        elif text in (r"\begin", r"\end"):
            self._environment(token)
        elif text == "$" and stream.peek() == "$":
            stream.take()
            self._mathematics(token, "$$")
        elif text in _CLOSERS and not self._is_prose(text):
            self._mathematics(token, text)
        elif text == r"\ensuremath":
            inside = stream.argument() or []
            stream.push([Token(r"\(", token.line), *inside, Token(r"\)", token.line)])
        elif text == r"\iffalse":
            self._skip_conditional(token)
        elif text in signs.HEADINGS:
            stream.accept("*")
            stream.option()
            self._start_section(self.depth)
        elif text == r"\item":
            self.scanner.passage += 1
            self._prose(" ")

    def _prose(self, text: str) -> None:
        if self.markdown and self.line_start:
            if text == "#":
                self._start_section(-1)
            elif text == "-" and self.stream.peek() == "-":
                self._start_section(None)
            elif text in "-*•" and self.stream.peek() == " ":
                self.scanner.passage += 1
        self.depth += (text == "{") - (text == "}")
        if text == "}" and self.depth == self.heading_depth:
            self.heading_depth = None
        self.prose.append(text)

    def _start_section(self, heading_depth: int | None) -> None:
        self.scanner.section += 1
        self.scanner.passage += 1
        self.heading_depth = heading_depth
        self.prose.append("\n\n")

    def _end_line(self, paragraph: bool) -> None:
        if paragraph or self.heading_depth == -1:
            self.heading_depth = None
        self.prose.append("\n\n" if paragraph else " ")
        if paragraph:
            self.stream.skip_spaces()
            first, second, third = (self.stream.peek(k) for k in range(3))
            display = first == r"\[" or first + second == "$$" or third in signs.DISPLAYS
            self.scanner.passage += not (display or (first.isalpha() and first.islower()))

    def _is_prose(self, opener: str) -> bool:
        """Markdown has prices, and escaped brackets."""
        stream = self.stream
        if not self.markdown or (opener == "$" and not stream.peek().isdecimal()):
            return False
        for k in range(limits.EQUATION_TOKENS):
            text = stream.peek(k)
            if text in ("", PARAGRAPH):
                return opener != r"\[" or not self.line_start
            if text == _CLOSERS[opener]:
                after = stream.peek(k + 1)
                opens = stream.peek(k - 1) in SPACES and after not in (
                    *SPACES,
                    "",
                    PARAGRAPH,
                    ".",
                    ",",
                )
                return opener == "$" and (opens or after.isdecimal())
        return False

    def _skip_conditional(self, token: Token) -> None:
        depth = 1
        while self.stream and depth:
            text = self.stream.take().text
            depth += text.startswith(r"\if") and text not in (r"\iff", r"\ifthenelse")
            depth -= text == r"\fi" or (text == r"\else" and depth == 1)
        if depth:
            self._problem(token.line, r"this \iffalse is never closed")

    def _load_packages(self, token: Token) -> None:
        self.stream.option()
        is_class = token.text == r"\documentclass"
        self.scanner.in_preamble |= is_class
        for name in self.stream.word().split(","):
            path = self.scanner.find(name.strip(), ".cls" if is_class else ".sty", in_cwd=False)
            if path and path.endswith((".sty", ".cls")):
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
        if path := self.scanner.find(name, ".tex"):
            self.found += self.scanner.include(path, f"{self.name}:{token.line}")
        elif not (self.scanner.in_preamble or self.package):  # there it may be part of TeX
            self._problem(token.line, f"cannot find the file of {token.text}{{{name}}}")

    def _environment(self, token: Token) -> None:
        name = self.stream.word()
        own = Token(f"{token.text} {name}", token.line)
        if self.macros.shapes_the_document(rf"\begin {name}") and own.text in self.macros.known:
            self.macros.expand(own, self.stream, self.name)
        elif name == "document":
            self.scanner.in_preamble = False
            self.stream = self.stream if token.text == r"\begin" else Stream([])
        elif token.text == r"\begin" and name.rstrip("*") in signs.DISPLAYS:
            if name.rstrip("*") in ("alignat", "alignedat", "IEEEeqnarray", "empheq", "dmath"):
                self.stream.option()
                if self.stream.peek() == "{":
                    self.stream.argument()
            self._mathematics(token, name)

    def _mathematics(self, start: Token, opener: str) -> None:
        tokens, end = self._collect(opener)
        if self.markdown:
            tokens = _without_comments(tokens)
        prose = re.sub(r"[{}*_]", "", "".join(self.prose[-_PROSE_KEPT:]))
        self.prose = []
        span = Span(self.name, start.line, end or start.line, tokens, opener.rstrip("*"), prose)
        span.passage, span.section = self.scanner.passage, self.scanner.section
        span.in_heading = self.heading_depth is not None
        if end is None:
            shown = opener if opener in _CLOSERS else rf"\begin{{{opener}}}"
            span.problem = f"{shown} is not closed in this paragraph"
            span.end_line = max([start.line, *(token.line for token in tokens)])
        elif len(tokens) > limits.EQUATION_TOKENS:
            span.problem = f"it is longer than the limit of {limits.EQUATION_TOKENS} tokens"
        self.found.append(span)

    def _collect(self, opener: str) -> tuple[list[Token], int | None]:
        """The tokens up to the closer and its line, or up to the paragraph's end and None."""
        stream, depth = self.stream, 0
        tokens: list[Token] = []
        texts: list[int] = []  # the depths of the open \text groups, where $ does not close
        while stream:
            token = stream.take()
            text = token.text
            if text == PARAGRAPH and (
                opener in ("$", r"\(")
                or (opener == "$$" and tokens and stream.peek() + stream.peek(1) != "$$")
            ):
                stream.push([token])
                return tokens, None
            if text == _CLOSERS.get(opener) and not texts:
                return tokens, token.line
            if opener == "$$" and text + stream.peek() == "$$" and not texts:
                return tokens, stream.take().line
            if text in (r"\begin", r"\end"):
                name = stream.word()
                token = Token(f"{text} {name}", token.line)
                if text == r"\end" and name == opener:
                    return tokens, token.line
                if name == "document" or (text == r"\begin" and name == opener):
                    stream.push([Token(part, token.line) for part in (text, "{", name, "}")])
                    break
            if text == r"\[" == opener:
                stream.push([token])
                break
            if token.text in self.macros.known:
                self.macros.expand(token, stream, self.name)
            elif not self.macros.define(text, stream):
                if (
                    text == "{"
                    and tokens
                    and tokens[-1].text in (*signs.TEXTS, r"\intertext", r"\tag")
                ):
                    texts.append(depth)
                depth += (text == "{") - (text == "}")
                if texts and depth <= texts[-1]:
                    texts.pop()
                tokens.append(token)
        return self._up_to_paragraph(tokens), None

    def _up_to_paragraph(self, tokens: list[Token]) -> list[Token]:
        """Hand back what follows the paragraph of a display that is never closed."""
        cut = next((k for k, token in enumerate(tokens) if token.text == PARAGRAPH), len(tokens))
        for token in reversed(tokens[cut:]):
            command, _, name = token.text.partition(" ")
            parts = (command, "{", name, "}") if command in (r"\begin", r"\end") else (token.text,)
            self.stream.push([Token(part, token.line) for part in parts])
        return tokens[:cut]

    def _problem(self, line: int, problem: str) -> None:
        self.found.append(Span(self.name, line, line, [], "$", problem=problem))


def _without_comments(tokens: list[Token]) -> list[Token]:
    """In Markdown, % starts a comment only inside mathematics."""
    kept, commented = [], 0
    for token in tokens:
        commented = token.line if token.text == "%" else commented
        kept += [token] * (token.line != commented)
    return kept
