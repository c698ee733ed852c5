"""A working as plain text, for the terminal."""

from collections.abc import Iterable, Iterator
from typing import Any

import sympy as sp

from derive.core import nodes
from derive.core.entries import Claim
from derive.core.indices import Range
from derive.printing.plain import plain_text, plain_texts
from derive.printing.working.lines import CITED, Line, Passage, Words


def passages_text(passages: Iterable[Passage]) -> Iterator[str]:
    case = None
    for passage in passages:
        opening = f"Case {_tests(passage.case)}. " if passage.case not in (None, case) else ""
        case = passage.case
        if words := opening + _words(passage.lead).replace(CITED, ""):
            yield words
        for line in passage.lines:
            yield from (f"    {row}" for row in _rows(line, line.within is not case))


def _rows(line: Line, with_class: bool) -> list[str]:
    left, *sides = plain_texts(*line.sides)
    signs = ["="] * (len(sides) - 1) + [line.relation]
    reasons = line.reasons or [Words()] * len(sides)
    rows: list[str] = []
    for sign, side, reason in zip(signs, sides, reasons, strict=True):
        why = f"   ({_words(reason)})" if reason else ""
        rows.append(f"{' ' * len(left) if rows else left} {sign} {side}{why}")
    rows[-1] += f" if {_tests(line.within)}" if with_class and _tests(line.within) else ""
    return rows


def _tests(members: Range | None) -> str:
    tests = sp.Mul.make_args(nodes.membership(members)) if members and members.conditions else ()
    return ", ".join(plain_text(test)[1:-1] for test in tests)


def _words(words: Words) -> str:
    def show(part: Any) -> str:
        if isinstance(part, Claim):
            return part.name
        return part.__name__ if isinstance(part, type) else plain_text(part)

    return words.spelled(show)
