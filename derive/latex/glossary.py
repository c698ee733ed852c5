"""What a section with no prose has to tell its reader: the meaning of our symbols, and domains."""

import re
from collections.abc import Iterator, Sequence

import sympy as sp
from sympy import Expr

from derive.core import nodes
from derive.core.conditions import parts
from derive.core.graph import bound_by
from derive.core.indices import Position, Size
from derive.core.symbols import Array, Choice, Given, Index, Labels, bounds, family_of, is_masked
from derive.core.variable import Var
from derive.functions import Phi, Phi_inv, phi
from derive.latex.breaking import plain
from derive.latex.chance import law_clauses
from derive.latex.printer import Printer
from derive.printing.arrangement import is_bracket
from derive.printing.forms import Forms
from derive.printing.matrices.display import named
from derive.printing.ordered import counts_positions
from derive.printing.symbols import slope_behind

_FUNCTIONS = {
    Phi: "the standard normal CDF",
    Phi_inv: "the standard normal quantile function",
    phi: "the standard normal density",
    sp.erfinv: "the inverse error function",
}


def terms_in(forms: Forms, sides: Sequence[Expr], tex: str) -> tuple[str, ...]:
    """Clauses that can follow "where". `tex` is how the sides were printed."""
    printer = Printer.of(forms.sheet.derivation, forms.notation)
    return tuple(dict.fromkeys(_terms(sp.Tuple(*sides), printer, tex)))


def laws_in(forms: Forms, sides: Sequence[Expr]) -> tuple[str, ...]:
    """Such clauses too. No expectation can be read without them, so prose never replaces them."""
    record = forms.sheet.derivation
    return tuple(law_clauses(Printer.of(record, forms.notation), sp.Tuple(*sides), record.graph))


def _terms(whole: Expr, printer: Printer, tex: str) -> Iterator[str]:
    bound = {var for node in whole.atoms(*nodes.ACCUMULATIONS) for var in bound_by(node)}
    bound |= {var for var in whole.atoms(Var) if var.is_local or var.law is not None}
    symbols = sorted(whole.atoms(Var) - bound, key=lambda var: var.serial)
    classes = [var.range for var in symbols if isinstance(var, Size)]
    for var in (*symbols, *(labels for members in classes for labels, _ in members.conditions)):
        is_input = isinstance(var, Given | Array) and not isinstance(var, Choice | Index)
        if isinstance(var, Labels):
            values = (printer.notation.label_value(var, value) for value in (-1, 1))
            yield rf"${printer.symbol(var)} \in \{{{', '.join(values)}\}}$"
        elif isinstance(var, Choice) and var.ignore is not None:
            yield f"${printer.symbol(var)}$ is ${var.ignore}$ for an entry that is ignored"
        elif is_masked(var):
            yield rf"${printer.symbol(var)}$ is $-\infty$ for an entry that is masked"
        elif is_input and var.structure:
            yield f"${plain(printer(named(var)))}$ is {var.structure.value}"
        elif is_input and var.domain != sp.S.Reals:
            yield f"${domain_tex(var, printer)}$"
    for members in classes:
        if len(members.conditions) == len(members.axis.base.labels) == 1:
            ((labels, value),) = members.conditions
            test = printer.condition(labels, value)
            clause = f"${printer.notation.batch(members)}$ holds the samples with ${test}$"
            yield re.sub(r"[-+]1(?=\}?\$)", r"\\pm 1", clause)
    for head, meaning in _FUNCTIONS.items():
        if whole.has(head) and (letter := printer.notation.function(head)):
            yield f"${letter}$ is {meaning}"
    if any(call.args[0] == 0 for call in whole.atoms(sp.polygamma)) and r"\psi" in tex:
        yield r"$\psi$ is the digamma function"
    if whole.has(nodes.Stopped):
        yield r"$\operatorname{sg}$ leaves its argument as it is, and has the derivative 0"
    slopes = (*sp.ordered(whole.atoms(nodes.Slope)), *filter(None, map(slope_behind, symbols)))
    for along in (slope.along for slope in slopes if slope.along is not None):
        if (sign := rf"\partial_{{{printer.direction(along)}}}") in tex:
            yield f"${sign}$ is the derivative in the direction ${printer.direction(along)}$"
    if any(not family_of(delta.args[0]).hidden for delta in whole.atoms(nodes.Delta)):
        yield from [r"$\delta$ is the Kronecker delta"] * (r"\delta_" in tex)
    for axis in sorted({var.axis.base for var in symbols if isinstance(var, Position)}):
        if axis.is_ordered:
            yield f"${printer.letters[axis]}$ counts from 0 to ${printer(axis.whole.size - 1)}$"
    cases = whole.atoms(sp.Piecewise)
    if re.search(r"\[[^]]*(<|\\ge)", tex) and any(counts_positions(parts(x)[1]) for x in cases):
        yield "a condition in square brackets is 1 if it holds, and else makes its product 0"
    elif "[" in tex and (whole.has(nodes.Iverson) or any(map(is_bracket, cases))):
        yield "a condition in square brackets is 1 if it holds and 0 otherwise"


def domain_tex(var: Var, printer: Printer) -> str:
    """That it lies in its domain."""
    low, high, low_open, high_open = bounds(var.domain)
    name, first, last = (plain(printer(part)) for part in (var, low, high))
    if var.is_whole:
        counted = rf"\{{{first}, {low + 1}, \dots\}}"
        return rf"{name} \in " + (r"\mathbb{Z}" if low.is_infinite else counted)
    below, above = ("<" if is_open else r"\le" for is_open in (low_open, high_open))
    if high.is_infinite:
        return f"{name} > {first}" if low_open else rf"{name} \ge {first}"
    return f"{'' if low.is_infinite else f'{first} {below} '}{name} {above} {last}"
