"""Estimates how wide a formula sets, in em, so that lines can be broken without running TeX."""

import re
from collections.abc import Iterator

_TOKEN = re.compile(r"\\(?:begin|end)\{\w+\}|\\\\(?:\[\w+\])?|\\[A-Za-z]+|\\.|\S")
_SCRIPT = 0.76
_WIDTHS = {
    **dict.fromkeys(("+", "-", r"\times"), 1.23),
    **dict.fromkeys(("=", "<", ">", r"\le", r"\ge", r"\ne", r"\to", r"\in"), 1.34),
    **dict.fromkeys("()[]|", 0.39),
    **dict.fromkeys((r"\left", r"\right", r"\biggl", r"\biggr"), 0.42),
    **dict.fromkeys((r"\displaystyle", r"\hat", r"\!", "&", r"\mathrm", r"\operatorname"), 0.0),
    **dict.fromkeys((r"\mathcal", r"\mathbf", r"\text"), 0.08),
    **dict.fromkeys((r"\exp", r"\log", r"\lim", r"\max", r"\min", r"\sin", r"\cos"), 1.7),
    r"\,": 0.17,
    r"\quad": 1.0,
    r"\qquad": 2.0,
    r"\sqrt": 1.0,
    r"\int": 1.2,
    r"\infty": 1.0,
    r"\tanh": 2.2,
    r"\ln": 1.1,
}


def width(tex: str) -> float:
    return _sequence(iter(_TOKEN.findall(tex)))


def _sequence(tokens: Iterator[str]) -> float:
    """The widest row up to the end of the current group."""
    widest = total = script = 0.0
    overlap = 0.0  # a big operator's limits sit over it and not beside it
    for token in tokens:
        if token == "}" or token.startswith(r"\end"):
            break
        if token.startswith("\\\\"):
            widest, total, script = max(widest, total), 0.0, 0.0
        elif token in "_^":
            size = _SCRIPT * _item(next(tokens), tokens) - overlap
            total, script = total + max(size - script, 0), max(script, size)
        else:
            big = token in (r"\sum", r"\prod")
            total += 1.65 if big else _item(token, tokens)
            script, overlap = 0.0, 1.45 if big else 0.0
    return max(widest, total)


def _item(token: str, tokens: Iterator[str]) -> float:
    if token == "{":
        return _sequence(tokens)
    if token.startswith(r"\begin"):
        return _sequence(tokens) + (2.1 if "cases" in token else 0)
    if token in (r"\frac", r"\dfrac", r"\tfrac"):
        return max(_item(next(tokens), tokens) for _ in range(2)) + 0.25
    return _WIDTHS.get(token, 0.76 if token.isupper() else 0.6 if len(token) > 1 else 0.52)
