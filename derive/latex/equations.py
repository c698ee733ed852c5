"""Lays out one equation of a derivation."""

from dataclasses import replace

import sympy as sp
from sympy import Expr, S

from derive.calculus.rewriting import for_label
from derive.calculus.worksheet import Worksheet
from derive.core import nodes
from derive.core.entries import Claim, Equation
from derive.core.symbols import Quantity
from derive.latex.breaking import lines, plain
from derive.latex.printer import RELATIONS, Printer, is_call
from derive.latex.width import width
from derive.printing.notation import Notation

# In em. The standard classes give 32.8 or more, of which an equation's number takes about 3.
ROOM = 30.0


def sides(sheet: Worksheet, equation: Equation) -> list[Expr]:
    """The expressions that the printed equation relates, from left to right."""
    if isinstance(equation, Claim):
        return [equation.left, equation.right]
    final = equation.layout
    if final is None:
        final = nodes.without_floors(sheet.result(equation))
        for labels, value in equation.within.conditions if equation.within else ():
            final = for_label(final, labels, value)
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
    return all(map(is_call, definition.atoms(nodes.At)))


def typeset(sheet: Worksheet, equation: Equation, notation: Notation) -> str:
    """The equation's mathematics, broken to fit a line, without an environment around it."""
    parts = sides(sheet, equation)
    printer = replace(Printer.of(sheet.derivation, notation, parts), room=ROOM - 1.5)
    relation = RELATIONS[equation.relation] if isinstance(equation, Claim) else "="
    texts = [printer(part) for part in parts]
    if isinstance(equation, Quantity):
        texts = list(dict.fromkeys(texts)) if len(set(texts)) > 1 else texts[:2]
    condition = _condition(equation, printer)
    whole = plain(f" {relation} ".join(texts) + condition)
    if width(whole) <= ROOM:
        return whole
    left, *rights = texts
    if len(rights) > 1 and width(plain(f"{left} = {rights[0]}")) < ROOM / 2:
        beside = width(plain(left)) < ROOM / 4
    else:
        beside = width(plain(left)) < ROOM / 5 and "cases" not in whole
    room = ROOM - 2.5 - (width(plain(left)) if beside else 0)
    rows = [] if beside else [f"&{line}" for line in lines(left, ROOM)]
    if beside:
        narrow = replace(printer, room=room)
        rights = [narrow(part) for part in parts[-len(rights) :]]
    for k, right in enumerate(rights):
        first, *more = lines(right + (condition if k == len(rights) - 1 else ""), room)
        rows.append(
            f"{plain(left)} &{relation} {first}" if beside and not k else f"&{relation} {first}"
        )
        rows += [rf"&\qquad {line}" for line in more]
    return "\\begin{split}\n" + " \\\\\n".join(rows) + "\n\\end{split}"


def _condition(equation: Equation, printer: Printer) -> str:
    if isinstance(equation, Claim):
        claim: Claim = equation
        word, tests = "at", [printer.assignment(var, x, "=") for var, x in claim.at.items()]
    else:
        members = sp.Mul.make_args(nodes.membership(equation.within)) if equation.within else ()
        word, tests = "if", [printer.condition(*test.args) for test in members if test != 1]
    return rf" \quad \text{{{word} }} " + r",\ ".join(tests) if tests else ""
