"""Reads a file, hides what is not typeset, and cuts the rest into tokens."""

import codecs
import re
import unicodedata
from pathlib import Path
from typing import NamedTuple

from derive.audit import limits
from derive.core.errors import DerivationError
from derive.printing.tex_text import greek_command

PARAGRAPH = r"\par"


class Token(NamedTuple):
    """A command, a run of letters, a space or one other character."""

    text: str
    line: int


_VERBATIM = "verbatim|Verbatim|lstlisting|minted|comment|alltt|filecontents|tikzpicture"
_HIDDEN_IN_TEX = re.compile(
    rf"\\begin\{{(?P<name>(?:{_VERBATIM})\*?)\}}.*?(?:\\end\{{(?P=name)\}}|(?P<open>\Z))"
    r"|\\(?:verb\*?|lstinline)(?P<mark>[^\sA-Za-z\[{]).[^\n]{0,500}?(?P=mark)"
    r"|\\(?:url|href|lstinline)\{[^{}\n]{0,500}\}"
    r"|(?P<kept>\\.)|(?P<comment>%[^\n]*)",
    re.DOTALL,
)
_HIDDEN_IN_MARKDOWN = re.compile(
    r"(?P<kept>\\.)|(?P<comment><!--.*?(?:-->|(?P<open>\Z)))|\$`(?P<math>[^`]{1,5000})`\$"
    r"|(?P<ticks>`+)(?!`)(?:[^\n]|\n(?![ \t]*\n)){1,2000}?(?<!`)(?P=ticks)(?!`)|(?P<lone>`+)",
    re.DOTALL,
)
_FENCE = re.compile(r"[ \t]*(?:(?:[-*+]|\d+\.)[ \t]+)?(`{3,}|~{3,})[ \t]*([^`]*)")
_SKIP = re.compile(r"(?:%+|<!--)[ \t]*derive:[ \t]*skip\b", re.IGNORECASE)
_RAISED, _LOWERED = "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻ⁿᵀ", "₀₁₂₃₄₅₆₇₈₉₊₋ᵢⱼₖₙ"
_TOKEN = rf"\\[A-Za-z@]+|\\[^\n]|[A-Za-z]+|\n\s*\n|[^\S\n]+|[{_RAISED}]+|[{_LOWERED}]+|.|\n"
_SIGNS = r"""
    − -  – -  ‐ -  ‑ -  · \cdot  ⋅ \cdot  ∙ \cdot  × \times  ÷ \div  ± \pm  ∓ \mp  ∞ \infty
    ∂ \partial  ∇ \nabla  ∑ \sum  ∏ \prod  ∫ \int  ≤ \le  ≥ \ge  ≠ \ne  ≈ \approx  ≡ \equiv
    ≔ \coloneqq  ∈ \in  → \to  ⇒ \implies  ⇔ \iff  ∝ \propto  ⊤ \top  … \dots  ⋯ \dots  ∣ \mid
    ℓ \ell  ϕ \phi  φ \varphi  µ \mu  ′ '  ’ '  ＝ =
"""
_UNICODE = dict(re.findall(r"(\S) (\S+)", _SIGNS))


class Text(NamedTuple):
    tokens: list[Token]
    # Each line that a skip comment points at, and whether the comment stands above it.
    skips: list[tuple[int, bool]]
    unclosed: int | None  # the line of a code block or comment that never ends


def read(path: Path) -> str:
    try:
        if path.exists() and not path.is_file():
            raise DerivationError(f"cannot read {path}: it is not a plain file")
        with path.open("rb") as file:
            data = file.read(limits.FILE_BYTES + 1)
    except (OSError, ValueError) as error:
        raise DerivationError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from error
    if len(data) > limits.FILE_BYTES:
        raise DerivationError(f"{path} is larger than the limit of {limits.FILE_BYTES} bytes")
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError:
        text = data.removeprefix(codecs.BOM_UTF8).decode("cp1252", errors="replace")
    if "\0" in text:
        raise DerivationError(f"{path} is not a text file; give the .tex or .md source")
    return re.sub(r"\r\n?", "\n", text)


def tokenise(text: str, *, package: bool = False) -> list[Token]:
    """In a package, @ is a letter of command names."""
    tokens, line = [], 1
    for piece in re.findall(_TOKEN if package else _TOKEN.replace("@", ""), text):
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
    return [_UNICODE.get(piece) or greek_command(piece) or piece]


def prepare(text: str, *, markdown: bool, package: bool = False) -> Text:
    """The tokens that are typeset, on their own lines."""
    unclosed: int | None = None
    if markdown:
        text, unclosed = _without_fences(text)
    marks: list[int] = []

    def hide(match: re.Match[str]) -> str:
        nonlocal unclosed
        groups = match.groupdict()
        if groups["kept"] or groups.get("lone"):
            return match[0]
        if groups.get("math"):
            return f"${groups['math']}$"
        if groups["open"] is not None:
            unclosed = text.count("\n", 0, match.start()) + 1
        if groups["comment"] and _SKIP.search(match[0]):
            marks.append(match.start())
        # Not blank lines, which would end the paragraph.
        return "\u200b" + "\n\u200b" * match[0].count("\n")

    shown = (_HIDDEN_IN_MARKDOWN if markdown else _HIDDEN_IN_TEX).sub(hide, text)
    lines = [line.replace("\u200b", "").strip() for line in shown.split("\n")]
    numbers, line, start = [], 1, 0
    for mark in marks:
        line, start = line + text.count("\n", start, mark), mark
        numbers.append(line)
    if markdown:
        for k, content in enumerate(lines):
            if found := _SKIP.search(content):
                numbers.append(k + 1)
                lines[k] = content[: found.start()].strip()
    following, nearest = [], len(lines) + 1
    for k in range(len(lines), 0, -1):
        nearest = k if lines[k - 1] else nearest
        following.append(nearest)
    skips = [(following[-number], not lines[number - 1]) for number in numbers]
    return Text(tokenise(shown, package=package), skips, unclosed)


def _without_fences(text: str) -> tuple[str, int | None]:
    lines, fence, is_math, opened = [], "", False, 0
    for number, line in enumerate(text.split("\n"), 1):
        line = re.sub(r"^(?: {0,3}> ?)+", "", line)
        match = _FENCE.fullmatch(line)
        if match and not fence:
            fence, opened = match[1], number
            is_math = match[2].strip() in ("math", "{math}")
            line = r"\[" if is_math else ""
        elif match and match[1].startswith(fence) and not match[2].strip():
            fence, line = "", r"\]" if is_math else ""
        elif fence and not is_math:
            line = ""
        lines.append(line)
    return "\n".join(lines), opened if fence else None
