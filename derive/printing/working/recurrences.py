"""Tells what rests on a recurrence: its definition, its derivatives, and proofs by induction."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

import sympy as sp
from sympy import Expr

from derive.calculus.indexing import moved
from derive.calculus.order import settled
from derive.calculus.recurrences import ADJOINT, DerivedState, under_one_test
from derive.calculus.rewriting import rebuild
from derive.calculus.worksheet import Worksheet
from derive.core import nodes
from derive.core.conditions import kept
from derive.core.entries import Claim
from derive.core.recurrences import Recurrence
from derive.core.symbols import Auxiliary, Quantity
from derive.printing.notation import Notation
from derive.printing.sums import without_sizes
from derive.printing.symbols import subject_of
from derive.printing.working.derivatives import heading_of
from derive.printing.working.lines import CITED, Line, Passage, Words, Working, words
from derive.verify.proof import by_induction


def as_told(expr: Expr, tidied: Callable[[Expr], Expr]) -> Expr:
    """With one bracket for terms that share a test of positions, and no size that cancels."""
    if isinstance(expr, Recurrence):
        return rebuild(expr, lambda part: as_told(part, tidied) if part.args else part)
    return tidied(kept(*under_one_test(without_sizes(expr))))


def in_authors_names(form: Expr) -> Expr:
    """The parts of a step have the names that they were given there."""
    return form.xreplace({x: x.alias for x in form.atoms(Auxiliary) if x.alias is not None})


def derived_state(name: Quantity) -> DerivedState | None:
    """If it is an adjoint or a tangent."""
    before = name.definition.before if isinstance(name.definition, Recurrence) else None
    return before if isinstance(before, DerivedState) else None


def derived_tex(name: Quantity, earlier: Sequence[Quantity], notation: Notation) -> str | None:
    """An adjoint is its recurrence's letter with a bar, and a tangent with a dot."""
    if (state := derived_state(name)) is None:
        return None
    stem, rest = re.split(r"(?=_\{?[^_]*@)|$", notation.tex(state.source) or "h_@", maxsplit=1)
    is_letter = re.fullmatch(r"\\?[A-Za-z]+", stem)
    accent = "dot" if state.role != ADJOINT else "bar" if is_letter else "overline"
    others = (other for other in map(derived_state, earlier) if other is not None)
    count = sum((other.source, other.role) == (state.source, state.role) for other in others)
    return rf"\{accent}{{{stem}}}" + f"^{{({count + 1})}}" * bool(count) + rest


def through_recurrences(
    slope: nodes.Slope, names: Sequence[Quantity], lines: Sequence[Line], result: Line
) -> Working:
    """`names` are the auxiliaries that the result needs, and `lines` define them."""
    passages: list[Passage] = []
    for name, line in zip(names, lines, strict=True):
        lead = _introducing(name, slope)
        if passages and passages[-1].lead == lead:
            passages[-1] = replace(passages[-1], lines=(*passages[-1].lines, line))
        else:
            passages.append(Passage(lead, (line,)))
    own = replace(result, uses=tuple(line.key for line in lines))
    passages.append(Passage(Words(f"By the chain rule{CITED},"), (own,)))
    return Working(tuple(passages), heading_of(slope))


def _introducing(name: Quantity, slope: nodes.Slope) -> Words:
    if (state := derived_state(name)) is None:
        return Words("For short, write")
    of, is_plain = slope.args[0], subject_of(slope) == slope.args[0] and slope.along is None
    way = "forwards" if name.definition.direction > 0 else "backwards"
    if state.role != ADJOINT:
        meaning = words("Let {} be the derivative of {} in {}.", name, state.source, slope.symbol)
    else:
        text = "Let {} be the derivative of {} in {}, through all the steps that follow it."
        meaning = words(text, name, of, state.source)
    if not is_plain or name.axes != state.source.axes:
        return words(f"The {state.role} recurrence of {{}} runs {way}:", state.source)
    return meaning + Words(f"It follows the {state.role} recurrence, which runs {way}:")


def induction_working(
    sheet: Worksheet, claim: Claim, tidied: Callable[[Expr], Expr], result: Line
) -> Working | None:
    """The base and the step, if the claim was proved by induction in the author's own names."""
    duty = sheet.work(claim).obligations[-1]
    if claim.steps or claim.at or claim.for_all:
        return None
    found = by_induction(sheet.graph, duty.left, duty.right, duty.relation)
    if found is None or found.base is None or found.step is None:
        return None
    if (way := found.along) is None or found.step.has(Auxiliary):
        return None
    order = 1 if claim.relation in ("=", ">", ">=") else -1  # the prover has the larger side first
    typed = (
        sp.Tuple(claim.left, claim.right)
        if found.statement is None
        else sp.Tuple(*found.statement[::order])
    )
    position, relation = way.axis.position, claim.relation
    first = settled(moved(typed, {way.axis: way.origin}, sheet.graph))
    steps = [typed, *(pair[::order] for pair in (found.step, found.assumed) if pair is not None)]
    between = "by the hypothesis" * (found.assumed is None)
    base = _chain([first, found.base[::order]], ["by the start"], "", relation, tidied)
    step = _chain(steps, ["by the step", "by the hypothesis"], between, relation, tidied)
    opening = words("We use induction on {}.", position)
    for other in found.companions:
        sign = "positive" if relation in ("<", ">") else "not negative"
        opening += words(f"It also shows that {{}} is {sign}.", other)
    passages = (
        (
            opening + words("At the position {},", way.origin),
            replace(base, key=f"{claim.name} base"),
        ),
        (
            words("At any other, if it holds at {}, then", position - way.direction),
            replace(step, key=f"{claim.name} step"),
        ),
        (Words("Hence" if found.statement is None else "At the end of the axis, this is"), result),
    )
    return Working(tuple(Passage(lead, (line,)) for lead, line in passages))


def _chain(
    pairs: Sequence[Sequence[Expr]],
    reasons: Sequence[str],
    between: str,
    relation: str,
    tidied: Callable[[Expr], Expr],
) -> Line:
    """Down the left sides of these forms of a claim, and then back up the right ones."""
    lefts, rights = zip(*(map(tidied, pair) for pair in pairs), strict=True)
    links = _distinct(lefts, reasons)
    up = [side for side, _ in reversed(_distinct(rights, reasons))]
    up = up if relation == "=" else up[-1:]
    links += zip(up, (Words(between), *[Words()] * len(up)), strict=False)
    sides, whys = zip(*links, strict=True)
    return Line("", sides, relation=relation, reasons=whys[1:])


def _distinct(sides: Sequence[Expr], reasons: Sequence[str]) -> list[tuple[Expr, Words]]:
    """Each side that differs from the one before, with the reason that leads to it."""
    links = zip(sides, (None, *sides), ("", *reasons), strict=False)
    return [(side, Words(why)) for side, previous, why in links if side != previous]
