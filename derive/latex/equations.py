"""Lays out one line of mathematics: a chain of sides, with its condition and its reasons."""

from dataclasses import replace
from typing import Any

import sympy as sp
from sympy import Expr

from derive.core import nodes
from derive.core.entries import Claim
from derive.core.indices import Range
from derive.latex.breaking import lines, plain
from derive.latex.printer import RELATIONS, Printer
from derive.latex.width import width
from derive.printing.arrangement import typed_differences
from derive.printing.forms import Forms
from derive.printing.matrices.differences import with_typed_differences
from derive.printing.matrices.display import displayed, named
from derive.printing.notation import Notation
from derive.printing.working.lines import Line, Words

# In em. The standard classes give 32.8 or more, of which an equation's number takes about 3.
_ROOM, _NUMBER = 30.0, 2.8
_RELATION, _GAP = 1.5, 1.5
_POINTS_PER_EM = 10
# A display cannot run over a page, so a taller chain goes straight to its result.
_MOST_BREAKS = 12

CITATION = "\x02"  # on both sides of an equation's name, until it is known how that is cited


def room_of(notation: Notation) -> float:
    return _ROOM if notation.width is None else notation.width / _POINTS_PER_EM - _NUMBER


def sentence(forms: Forms, words: Words) -> str:
    def show(part: Any) -> str:
        if isinstance(part, Claim):
            return f"{CITATION}{part.name}{CITATION}"
        if isinstance(part, type):
            return f"${forms.notation.function(part)}$"
        printer = Printer.of(forms.sheet.derivation, forms.notation, [part])
        return f"${plain(printer(named(part)))}$"

    return words.spelled(show)


def class_tests(members: Range | None, printer: Printer) -> list[str]:
    factors = sp.Mul.make_args(nodes.membership(members)) if members else ()
    return [printer.condition(*test.args) for test in factors if test != 1]


def line_tex(forms: Forms, line: Line) -> str:
    """Its mathematics, broken to fit the page, without an environment around it."""
    tex = _broken(forms, line)
    if tex.count(r"\\") > _MOST_BREAKS and len(line.sides) > 2 and not line.reasons:
        return _broken(forms, replace(line, sides=(line.sides[0], line.sides[-1])))
    return tex


def _broken(forms: Forms, line: Line) -> str:
    full, order = (
        room_of(forms.notation),
        getattr(forms.sheet.derivation.names.get(line.key), "order", ()),
    )
    typed = typed_differences(forms.sheet.derivation)
    sides = (with_typed_differences(side, typed) for side in displayed(line.sides, order))
    line = replace(line, sides=tuple(sides))
    printer = Printer.of(forms.sheet.derivation, forms.notation, line.sides)
    printer = replace(printer, room=full - _RELATION)
    links = _links(forms, line, printer)
    condition, left = _condition(line, printer), printer(line.sides[0])
    whole = plain(left + "".join(f" {sign} {printer(side)}" for sign, side, _ in links) + condition)
    if width(whole) <= full and not any(reason for *_, reason in links):
        return whole
    places = (True, False) if width(plain(left)) < full / 2 else (False,)
    layouts = (_stacked(left, links, condition, printer, beside) for beside in places)
    options = [(_with_reasons(rows, full), [row for row, _ in rows]) for rows in layouts]
    return min(options, key=lambda option: _awkwardness(option[0], option[1], full))[0]


def _links(forms: Forms, line: Line, printer: Printer) -> list[tuple[str, Expr, str]]:
    """(relation, side, reason) for each side after the first, unless it repeats one."""
    links, seen = list[tuple[str, Expr, str]](), {printer(line.sides[0])}
    reasons = line.reasons or [Words()] * len(line.sides)
    for count, (side, reason) in enumerate(zip(line.sides[1:], reasons, strict=False), 2):
        is_last = count == len(line.sides)
        sign = RELATIONS[line.relation] if is_last else "="
        if printer(side) not in seen or (is_last and (sign != "=" or not links)):
            why = sentence(forms, reason).replace(r"\frac", r"\tfrac")
            links.append((sign, side, why and rf"\text{{({why})}}"))
        seen.add(printer(side))
    return links


def _stacked(
    left: str, links: list[tuple[str, Expr, str]], condition: str, printer: Printer, beside: bool
) -> list[tuple[str, str]]:
    """A row or more for each right side, with its reason. The left is beside them, or above."""
    room = printer.room - (width(plain(left)) if beside else 0)
    rows = [] if beside else [(f"&{line}", "") for line in lines(left, printer.room + _RELATION)]
    for sign, side, reason in links:
        first, *more = lines(replace(printer, room=room)(side), room)
        texts = [f"{'' if rows else f'{plain(left)} '}&{sign} {first}"]
        *texts, last = texts + [rf"&\quad {line}" for line in more]
        rows += [*((text, "") for text in texts), (last, reason)]
    last, reason = rows[-1]
    if width(last.partition("&")[2] + plain(condition)) <= room + _RELATION:
        rows[-1] = last + plain(condition), reason
    elif condition:
        rows.append((f"&{plain(condition).lstrip()}", ""))
    return rows


def _with_reasons(rows: list[tuple[str, str]], full: float) -> str:
    """In a column if there is room, and otherwise each after its row or below it."""
    lefts, rights = zip(*(row.split("&", 1) for row, _ in rows), strict=True)
    room, widest = full - max(map(width, lefts)) - _GAP, max(width(why) for _, why in rows)
    environment, texts = "split", []
    if widest and max(map(width, rights)) + widest <= room:
        environment, texts = "aligned", [f"{row} && {why}" if why else row for row, why in rows]
    for (row, why), right in () if texts else zip(rows, rights, strict=True):
        if not why or width(right) + width(why) <= room:
            texts.append(rf"{row} \quad {why}" if why else row)
        else:
            texts += [row, *(rf"&\quad {piece}" for piece in _wrapped(why, room))]
    gap = " \\\\[6pt]\n" if any("cases" in text for text in texts) else " \\\\\n"
    return f"\\begin{{{environment}}}\n" + gap.join(texts) + f"\n\\end{{{environment}}}"


def _wrapped(reason: str, room: float) -> list[str]:
    """A reason in rows, broken between its words."""
    rows = [""]
    for word in reason.removeprefix(r"\text{")[:-1].split(" "):
        is_full = rows[-1].count("$") % 2 == 0 and width(f"{rows[-1]} {word}") > room
        rows[-1:] = [rows[-1], word] if is_full and rows[-1] else [f"{rows[-1]} {word}".lstrip()]
    return [rf"\text{{{row}}}" for row in rows]


def _awkwardness(text: str, rows: list[str], full: float) -> float:
    columns = zip(*(row.split("&", 1) for row in rows), strict=True)
    excess = max(0, sum(max(map(width, column)) for column in columns) - full)
    unclosed = sum(max(0, row.count("(") - row.count(")")) for row in rows)
    is_stranded = "=" not in rows[0] and width(rows[0]) < full / 5
    breaks = 1.5 * is_stranded + text.count("\\\\") + 0.3 * text.count(r"\times") + 1.2 * unclosed
    return breaks + 3 * excess


def _condition(line: Line, printer: Printer) -> str:
    word, tests = "at", [printer.assignment(var, x, "=") for var, x in map(displayed, line.at)]
    if not tests:
        word, tests = "if", class_tests(line.within, printer)
    return rf" \quad \text{{{word} }} " + r",\ ".join(tests) if tests else ""
