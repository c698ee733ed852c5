"""Breaks a formula that is too wide, at its least nested operators."""

import itertools
import re

from derive.latex.width import width

# The printer puts this between factors. It becomes a space, or a \times at a break.
FACTOR = "\x1f"

_INDENT, _TIMES = 1.1, 1.0  # in em
# In lines: the cost of a break in brackets or between factors, and of a short or an overfull line.
_NESTED, _PRODUCT, _RAGGED, _TOO_WIDE = 1.2, 0.7, 0.5, 100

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
    breaks = _cheapest_breaks(pieces, depths, room)
    for left, right in pairs:  # \left and \right cannot span a line break
        if any(left < k < right for k in breaks):
            pieces[left], pieces[right] = r"\biggl", r"\biggr"
            pieces[left - 1] = pieces[left - 1].removesuffix(r"\!")
    for k in breaks:
        pieces[k] = r"\times " if pieces[k] == FACTOR else pieces[k].lstrip()
    edges = zip([0, *breaks], [*breaks, len(pieces)], strict=True)
    return [plain("".join(pieces[first:last])).strip() for first, last in edges]


def _cheapest_breaks(pieces: list[str], depths: dict[int, int], room: float) -> list[int]:
    """Few lines, broken outside brackets and between terms where they can be."""
    places = [0, *depths, len(pieces)]
    sizes = [width(plain("".join(pieces[a:b]))) for a, b in itertools.pairwise(places)]
    best: list[tuple[float, list[int]]] = [(0.0, [])]  # for the text up to each place
    for last, place in enumerate(places[1:], 1):
        is_inner = place in depths
        toll = 1 + _NESTED * depths[place] + _PRODUCT * (pieces[place] == FACTOR) if is_inner else 0
        options: list[tuple[float, list[int]]] = []
        size = 0.0
        for first in reversed(range(last)):
            size += sizes[first]
            opening = _INDENT * bool(first) + _TIMES * (pieces[places[first]] == FACTOR)
            spare = (room - size - opening) / room
            if spare < 0 and options:
                break
            looks = _RAGGED * spare**2 if spare >= 0 else -_TOO_WIDE * spare
            options.append((best[first][0] + toll + looks, best[first][1] + [place] * is_inner))
        best.append(min(options))
    return best[-1][1]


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
