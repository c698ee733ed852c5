"""Brackets, braces and the spaces between factors."""

import re

from derive.latex.breaking import FACTOR

_TALL = re.compile(r"\\frac|\\sum|\\prod|\\int|\\begin|\\lim|\\left|\\max_")
_WORD = re.compile(r"\{?(\\text|\\mathrm|[A-Za-z]{2})")
_SPACED = (r"\varphi", r"\theta", r"\Phi", r"\partial", r"\frac")


def is_tall(tex: str) -> bool:
    return bool(_TALL.search(tex))


def bracketed(tex: str, pair: str = "()") -> str:
    return rf"\left{pair[0]}{tex}\right{pair[1]}" if is_tall(tex) else f"{pair[0]}{tex}{pair[1]}"


def braced(tex: str) -> str:
    return tex if len(tex) == 1 else f"{{{tex}}}"


def subscript(indices: list[str]) -> str:
    """`ik` for plain letters, and `i,y_i` where one of them is more than a letter."""
    simple = all(re.fullmatch(r"[A-Za-z]'*", index) for index in indices)
    return braced(("" if simple else ",").join(indices))


def transposed(tex: str) -> str:
    return f"{{{tex}}}^T" if "^" in tex and not tex.endswith(")") else f"{tex}^T"


def juxtaposed(texts: list[str]) -> str:
    joined, previous = "", ""
    for text in texts:
        if joined and text[0].isdigit():
            joined += r" \cdot "
        elif joined:
            words = _WORD.match(text) or _WORD.match(previous)
            spaced = words or text.startswith(_SPACED) or joined.endswith("|")
            joined += (r"\," if spaced else "") + FACTOR
        joined, previous = joined + text, text
    return joined
