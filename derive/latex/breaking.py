"""Breaks a formula that is too wide, at its least nested operator."""

import re

from derive.latex.width import width

# The printer puts this between factors. It becomes a space, or a \times at a break.
FACTOR = "\x1f"

_PIECE = re.compile(
    r"\\begin\{\w+\}|\\end\{\w+\}|\\left\b|\\right\b|\\[A-Za-z]+|\\.|[{}]| [-+] |\x1f|.", re.DOTALL
)


def plain(tex: str) -> str:
    return tex.replace(FACTOR, " ")


def lines(tex: str, room: float) -> list[str]:
    """`tex` in pieces no wider than `room`, as far as its fractions allow."""
    if width(plain(tex)) <= room:
        return [plain(tex)]
    pieces = _PIECE.findall(tex)
    depths, pairs = _structure(pieces)
    breaks: list[int] = []
    start = 0
    while width(plain("".join(pieces[start:]))) > room - bool(breaks) * 1.3:
        later = [k for k in depths if k > start]
        sizes = {k: width(plain("".join(pieces[start:k]))) for k in later}
        fitting = [k for k in later if sizes[k] <= room - bool(breaks) * 1.3] or later[:1]
        if not fitting:
            break
        roomy = [k for k in fitting if sizes[k] > room / 4] or fitting
        start = min(roomy, key=lambda k: (depths[k], pieces[k] == FACTOR, -k))
        breaks.append(start)
    for left, right in pairs:  # \left and \right cannot span a line break
        if any(left < k < right for k in breaks):
            pieces[left], pieces[right] = r"\biggl", r"\biggr"
    for k in breaks:
        pieces[k] = r"\times " if pieces[k] == FACTOR else pieces[k].lstrip()
    edges = zip([0, *breaks], [*breaks, len(pieces)], strict=True)
    return [plain("".join(pieces[first:last])).strip() for first, last in edges]


def _structure(pieces: list[str]) -> tuple[dict[int, int], list[tuple[int, int]]]:
    """The bracket depth at each possible break, and the places of each \\left and its \\right."""
    depths, pairs, opened = {}, [], []
    braces = brackets = 0
    for k, piece in enumerate(pieces):
        braces += (piece == "{" or piece.startswith(r"\begin")) - (
            piece == "}" or piece.startswith(r"\end")
        )
        if braces:
            continue
        brackets += (piece in "([") - (piece in ")]")
        if piece == r"\left":
            opened.append(k)
        elif piece == r"\right":
            pairs.append((opened.pop(), k))
        elif piece in (FACTOR, " + ", " - "):
            depths[k] = brackets
    return depths, pairs
