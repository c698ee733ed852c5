"""Lays out one equation of a derivation."""

from dataclasses import replace

import sympy as sp
from sympy import Expr, S

from derive.calculus.worksheet import Worksheet
from derive.core import nodes
from derive.core.entries import Claim, Equation
from derive.core.symbols import Auxiliary, Quantity
from derive.latex.breaking import lines, plain
from derive.latex.printer import RELATIONS, Printer, is_call
from derive.latex.width import width
from derive.printing.forms import Forms
from derive.printing.notation import Notation

# In em. The standard classes give 32.8 or more, of which an equation's number takes about 3.
_ROOM, _NUMBER = 30.0, 2.8
_RELATION = 1.5
_POINTS_PER_EM = 10


def room_of(notation: Notation) -> float:
    return _ROOM if notation.width is None else notation.width / _POINTS_PER_EM - _NUMBER


def sides(forms: Forms, equation: Equation) -> list[Expr]:
    """The expressions that the printed equation relates, from left to right."""
    if isinstance(equation, Claim):
        return [equation.left, equation.right]
    final, sheet = forms.of(equation), forms.sheet
    definition = equation.definition
    if isinstance(final, nodes.Root) and isinstance(definition, nodes.Root):
        residual, unknown = definition.args
        constant, varying = (sp.Add(*part) for part in _sift(residual, unknown, sheet))
        return [nodes.At.of(varying, {unknown: equation}), -constant]
    if final.is_Pow and final.exp == S.Half and isinstance(final.base, nodes.Mean):
        return [equation**2, final.base]
    return [equation, *([definition] if _is_worth_showing(equation, final) else []), final]


def _sift(residual: Expr, unknown: Expr, sheet: Worksheet) -> tuple[list[Expr], list[Expr]]:
    varying, constant = sp.sift(
        sp.Add.make_args(residual), lambda term: unknown in sheet.graph.reach(term), binary=True
    )
    return constant, varying


def _is_worth_showing(quantity: Quantity, final: Expr) -> bool:
    definition = quantity.definition
    if definition == final or definition.has(nodes.Root, nodes.Argmax):
        return False
    return not isinstance(quantity, Auxiliary) and all(map(is_call, definition.atoms(nodes.At)))


def typeset_all(forms: Forms, equation: Equation) -> dict[Equation, str]:
    """The equation, after the auxiliaries that it needs."""
    before = forms.auxiliaries(equation) if isinstance(equation, Quantity) else []
    return {each: typeset(forms, each) for each in (*before, equation)}


def for_the_web(rows: list[str]) -> str:
    """For MathJax and KaTeX. It is one line, since Markdown reads a leading "-" as a list."""
    text = r" \\[4pt] ".join(rows).replace("{split}", "{aligned}").replace("\n", " ")
    return rf"\begin{{gathered}} {text} \end{{gathered}}" if len(rows) > 1 else text


def typeset(forms: Forms, equation: Equation) -> str:
    """The equation's mathematics, broken to fit a line, without an environment around it."""
    parts, full = sides(forms, equation), room_of(forms.notation)
    printer = Printer.of(forms.sheet.derivation, forms.notation, parts)
    printer = replace(printer, room=full - _RELATION)
    relation = RELATIONS[equation.relation] if isinstance(equation, Claim) else "="
    texts = [printer(part) for part in parts]
    if isinstance(equation, Quantity) and len(set(texts)) < len(texts) > 2:
        del parts[1], texts[1]
    condition = _condition(equation, printer)
    whole = plain(f" {relation} ".join(texts) + condition)
    if width(whole) <= full:
        return whole
    places = (True, False) if width(plain(texts[0])) < full / 3 else (False,)
    layouts = (_stacked(parts, relation, condition, printer, beside) for beside in places)
    rows = min(layouts, key=lambda rows: _awkwardness(rows, full))
    return "\\begin{split}\n" + " \\\\\n".join(rows) + "\n\\end{split}"


def _stacked(
    parts: list[Expr], relation: str, condition: str, printer: Printer, beside: bool
) -> list[str]:
    """A line or more for each right side. The left stands beside the first, or above it."""
    left = printer(parts[0])
    room = printer.room - (width(plain(left)) if beside else 0)
    rows = [] if beside else [f"&{line}" for line in lines(left, printer.room + _RELATION)]
    for part in parts[1:]:
        first, *more = lines(replace(printer, room=room)(part), room)
        rows.append(f"&{relation} {first}" if rows else f"{plain(left)} &{relation} {first}")
        rows += [rf"&\quad {line}" for line in more]
    if width(rows[-1].partition("&")[2] + plain(condition)) <= room + _RELATION:
        rows[-1] += plain(condition)
    elif condition:
        rows.append(f"&{plain(condition).lstrip()}")
    return rows


def _awkwardness(rows: list[str], full: float) -> float:
    text = " \\\\ ".join(rows)
    columns = zip(*(row.split("&", 1) for row in rows), strict=True)
    excess = max(0, sum(max(map(width, column)) for column in columns) - full)
    unclosed = sum(max(0, row.count("(") - row.count(")")) for row in rows)
    breaks = text.count("\\\\") + 0.3 * text.count(r"\times") + 1.2 * unclosed
    return breaks + 3 * excess


def _condition(equation: Equation, printer: Printer) -> str:
    if isinstance(equation, Claim):
        claim: Claim = equation
        word, tests = "at", [printer.assignment(var, x, "=") for var, x in claim.at.items()]
    else:
        members = sp.Mul.make_args(nodes.membership(equation.within)) if equation.within else ()
        word, tests = "if", [printer.condition(*test.args) for test in members if test != 1]
    return rf" \quad \text{{{word} }} " + r",\ ".join(tests) if tests else ""
