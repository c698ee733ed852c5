"""Cuts text into TeX's tokens."""

import re
import unicodedata
from typing import NamedTuple

from derive.printing.tex_text import greek_command

PARAGRAPH = r"\par"
HIDDEN = "\u200b"  # stands for text that is not typeset, so that its line is not blank


class Token(NamedTuple):
    """A command, a run of letters, a space or one other character."""

    text: str
    line: int


_RAISED, _LOWERED = "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻ⁿᵀ", "₀₁₂₃₄₅₆₇₈₉₊₋ᵢⱼₖₙ"
_TOKEN = rf"\\[A-Za-z@]+|\\[^\n]|[A-Za-z]+|\n\s*\n|[^\S\n]+|[{_RAISED}]+|[{_LOWERED}]+|.|\n"
_SIGNS = r"""
    − -  – -  ‐ -  ‑ -  · \cdot  ⋅ \cdot  ∙ \cdot  × \times  ÷ \div  ± \pm  ∓ \mp  ∞ \infty
    ∂ \partial  ∇ \nabla  ∑ \sum  ∏ \prod  ∫ \int  ≤ \le  ≥ \ge  ≠ \ne  ≈ \approx  ≡ \equiv
    ≔ \coloneqq  ∈ \in  → \to  ⇒ \implies  ⇔ \iff  ∝ \propto  ⊤ \top  … \dots  ⋯ \dots  ∣ \mid
    ℓ \ell  ϕ \phi  φ \varphi  µ \mu  ′ '  ’ '  ＝ =  ∗ *  ‖ \|  ∼ \sim  ， ,  。 .  （ (  ） )
"""
_UNICODE = dict(re.findall(r"(\S) (\S+)", _SIGNS))


def tokenise(text: str, *, package: bool = False) -> list[Token]:
    """In a package, and after \\makeatletter, @ is a letter of command names."""
    tokens, line = [], 1
    parts = re.split(r"(\\makeatletter.*?\\makeatother)", text, flags=re.DOTALL)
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
    return [_UNICODE.get(piece) or greek_command(piece) or piece]
