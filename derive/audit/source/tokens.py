"""Cuts text into TeX's tokens, and takes arguments from them."""

import re
import unicodedata
from pathlib import Path
from typing import NamedTuple

from latex2mathml.symbols_parser import SYMBOLS_FILE

from derive.audit import limits
from derive.printing.tex_text import greek_command

PARAGRAPH = r"\par"
SPACES = (" ", "\n")
_LONGEST_OPTION = 200
HIDDEN = "\u200b"  # stands for text that is not typeset, so that its line is not blank


class Token(NamedTuple):
    """A command, a run of letters, a space or one other character."""

    text: str
    line: int


_RAISED, _LOWERED = "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻ⁿᵀ", "₀₁₂₃₄₅₆₇₈₉₊₋ᵢⱼₖₙ"
_TOKEN = rf"\\[A-Za-z@]+|\\[^\n]|[A-Za-z]+|\n\s*\n|[^\S\n]+|[{_RAISED}]+|[{_LOWERED}]+|.|\n"
# Each row has a character, its LaTeX, its class such as mathrel, and remarks with other spellings.
_TABLE = re.findall(
    r"(?m)^\w+\^.?(.)\^([^^]+)\^[^^]*\^\w?\^math(\w+)\^(?!oz|wrisym)[^^]*\^(.*)",
    Path(SYMBOLS_FILE).read_text(encoding="utf-8"),
)
CLASSES = {
    name: kind
    for _, tex, kind, remarks in _TABLE
    for name in (tex, *re.findall(r"[=#] (\S+?)(?:,| \((?!oz|wrisym))", remarks))
    if re.fullmatch(r"\\[A-Za-z]+", name)
}
_UNICODE = {sign: tex for sign, tex, _, _ in _TABLE}
_UNICODE |= dict(zip("–‐‑′’。", "---''.", strict=True))
_UNICODE |= {"·": r"\cdot", "∙": r"\cdot", "µ": r"\mu", "‖": r"\|", "φ": r"\varphi"}


def tokenise(text: str, *, package: bool = False) -> list[Token]:
    """In a package, and after \\makeatletter, @ is a letter of command names."""
    tokens, line = [], 1
    parts = re.split(r"(\\makeatletter.*?(?:\\makeatother|\Z))", text, flags=re.DOTALL)
    patterns = (_TOKEN if package else _TOKEN.replace("@", ""), _TOKEN)
    for piece in (p for k, part in enumerate(parts) for p in re.findall(patterns[k % 2], part)):
        if piece.isspace():
            breaks = piece.count("\n")
            tokens.append(Token(PARAGRAPH if breaks > 1 else "\n" if breaks else " ", line))
            line += breaks
        elif piece.isascii():
            tokens.append(Token(piece, line))
        else:
            tokens += [Token(part, line) for part in _plain(piece)]
    return tokens


def _plain(piece: str) -> list[str]:
    """Unicode signs as the TeX that means the same."""
    if piece[0] in _RAISED + _LOWERED:
        inside = [_UNICODE.get(c, c) for c in unicodedata.normalize("NFKC", piece)]
        return ["^" if piece[0] in _RAISED else "_", "{", *inside, "}"]
    if len(piece) > 1:
        return [piece]
    if unicodedata.category(piece) == "Cf":
        return []
    tex = _UNICODE.get(piece) or greek_command(piece) or unicodedata.normalize("NFKC", piece)
    return re.findall(_TOKEN, tex)


class Stream:
    """Tokens to be read, onto whose front an expansion can be put."""

    def __init__(self, tokens: list[Token]) -> None:
        self._rest = tokens[::-1]

    def __bool__(self) -> bool:
        return bool(self._rest)

    @property
    def line(self) -> int:
        return self._rest[-1].line if self._rest else 0

    def take(self) -> Token:
        return self._rest.pop()

    def push(self, tokens: list[Token]) -> None:
        self._rest += reversed(tokens)

    def peek(self, ahead: int = 0) -> str:
        return self._rest[-1 - ahead].text if ahead < len(self._rest) else ""

    def skip_spaces(self) -> None:
        while self.peek() in SPACES:
            self.take()

    def accept(self, text: str) -> bool:
        """Take `text` if it comes next, after any spaces."""
        ahead = 0
        while self.peek(ahead) in SPACES:
            ahead += 1
        if self.peek(ahead) != text:
            return False
        del self._rest[-1 - ahead :]
        return True

    def argument(self) -> list[Token] | None:
        """One character or command, or what is in braces. None if there is neither."""
        self.skip_spaces()
        if self.accept("{"):
            return self._until("{", "}")
        if self.peek() in ("", "}", "$", "&", "^", "_", "\\\\", PARAGRAPH):
            return None
        token = self.take()
        if token.text.isalpha() and len(token.text) > 1:
            self.push([Token(token.text[1:], token.line)])
            return [Token(token.text[0], token.line)]
        return [token]

    def option(self) -> list[Token] | None:
        return self._until("[", "]") if self.accept("[") else None

    def up_to(self, delimiter: tuple[str, ...]) -> list[Token] | None:
        """What comes before the delimiter, outside braces. The delimiter is taken too."""
        depth = 0
        for k in range(min(len(self._rest), _LONGEST_OPTION)):
            if not depth and all(self.peek(k + j) == text for j, text in enumerate(delimiter)):
                return [self.take() for _ in range(k + len(delimiter))][:k]
            depth += (self.peek(k) == "{") - (self.peek(k) == "}")
        return None

    def word(self) -> str:
        return joined(self.argument() or []).strip()

    def _until(self, opener: str, closer: str) -> list[Token] | None:
        depth = 0
        longest = limits.EQUATION_TOKENS if opener == "{" else _LONGEST_OPTION
        for k in range(min(len(self._rest), longest)):
            text = self._rest[-1 - k].text
            if text == closer and not depth:
                inside = self._rest[len(self._rest) - k :][::-1]
                del self._rest[-1 - k :]
                return inside
            if text == PARAGRAPH and opener == "[":
                break
            depth += (text == "{") - (text == "}")
        self.push([Token(opener, self.line)])
        return None


def joined(tokens: list[Token]) -> str:
    return "".join(token.text for token in tokens)
