"""Reads one formula from its opener to its closer, and expands the macros in it."""

from collections import Counter

from derive.audit import limits
from derive.audit.source import signs
from derive.audit.source.conditionals import Conditionals
from derive.audit.source.files import Page
from derive.audit.source.tokens import PARAGRAPH, SPACES, Stream, Token

CLOSERS = {"$": "$", "$$": "$$", r"\[": r"\]", r"\(": r"\)"}
_AFTER_A_FORMULA = (*SPACES, "", PARAGRAPH, ".", ",")


class FormulaReader:
    def __init__(self, conditionals: Conditionals, name: str, page: Page) -> None:
        self.conditionals, self.macros, self.name = conditionals, conditionals.macros, name
        self.stream, self.markdown = Stream(page.tokens), not page.is_tex
        self.cites: list[str] = []
        self.problems = list(page.problems)

    def formula(self, opener: str) -> tuple[list[Token], int | None]:
        if self.markdown:  # there a macro that one formula defines serves those after it
            tokens, end = self.collect(opener)
            return _without_comments(tokens), end
        self.macros.open_group()
        found = self.collect(opener)
        self.macros.close_group()
        return found

    def is_prose(self, opener: str, starts_a_line: bool) -> bool:
        """Markdown has prices, shell variables and escaped brackets."""
        stream = self.stream
        is_variable = len(stream.peek()) > 2 and stream.peek().isupper()  # as in $HOME
        if not self.markdown or (opener == "$" and not (stream.peek().isdecimal() or is_variable)):
            return False
        for k in range(limits.EQUATION_TOKENS):
            text = stream.peek(k)
            if text in ("", PARAGRAPH):
                return opener != r"\[" or not starts_a_line
            if text == CLOSERS[opener]:
                after = stream.peek(k + 1)
                opens = stream.peek(k - 1) in SPACES and after not in _AFTER_A_FORMULA
                return opener == "$" and (opens or after.isdecimal())
        return False

    def conditional(self, token: Token, *, in_math: bool = False) -> bool:
        try:
            return self.conditionals.run(token, self.stream, in_math=in_math)
        except EOFError:
            self.problems.append((token.line, f"the conditional at {token.text} is never closed"))
            return True

    def cite(self) -> None:
        self.stream.accept("*")
        self.cites += [label.strip() for label in self.stream.word().split(",")]

    def collect(self, opener: str) -> tuple[list[Token], int | None]:
        """The tokens up to the closer and its line, or up to the paragraph's end and None."""
        stream, depth = self.stream, 0
        tokens: list[Token] = []
        texts: list[int] = []  # the depths of the open boxes, where $ does not close
        box: int | None = None  # the depth of a command whose arguments are boxes
        while stream:
            token = stream.take()
            text = token.text
            if text == PARAGRAPH and (
                opener in ("$", r"\(")
                or (opener == "$$" and _may_end(tokens) and stream.peek() + stream.peek(1) != "$$")
            ):
                stream.push([token])
                return tokens, None
            if text == CLOSERS.get(opener) and not texts:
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
            if self.conditional(token, in_math=True):
                continue
            if text in signs.REFERENCES:
                self.cite()
                tokens.append(Token(r"\ref", token.line))
            elif self.macros.meaning(token.text):
                self.macros.expand(token, stream, self.name)
            elif not self.macros.define(text, stream):
                if text == "{" and box == depth:
                    texts.append(depth)
                    box = None if tokens[-1].text in signs.TEXTS else box
                elif text in signs.BOXES or box == depth:
                    box = depth if text in (*signs.BOXES, *SPACES) else None
                if not self.markdown and (text == "{" or (text == "}" and depth > 0)):
                    self.macros.open_group() if text == "{" else self.macros.close_group()
                depth += (text == "{") - (text == "}")
                if texts and depth <= texts[-1]:
                    texts.pop()
                escaped = self.markdown and text in (r"\_", r"\*") and not texts
                tokens.append(Token(text[1], token.line) if escaped else token)
        return self._up_to_paragraph(tokens), None

    def _up_to_paragraph(self, tokens: list[Token]) -> list[Token]:
        """Hand back what follows the paragraph of a display that is never closed."""
        cut = next((k for k, token in enumerate(tokens) if token.text == PARAGRAPH), len(tokens))
        for token in reversed(tokens[cut:]):
            command, _, name = token.text.partition(" ")
            parts = (command, "{", name, "}") if command in (r"\begin", r"\end") else (token.text,)
            self.stream.push([Token(part, token.line) for part in parts])
        return tokens[:cut]


def _may_end(tokens: list[Token]) -> bool:
    """A blank line does not end a display that is empty so far, or has an environment open."""
    edges = Counter(token.text.partition(" ")[0] for token in tokens)
    return bool(tokens) and edges[r"\begin"] <= edges[r"\end"]


def _without_comments(tokens: list[Token]) -> list[Token]:
    """In Markdown, % starts a comment only inside mathematics."""
    kept, commented = [], 0
    for token in tokens:
        commented = token.line if token.text == "%" else commented
        kept += [token] * (token.line != commented)
    return kept
