"""Tells a tree of partial derivatives: the partials, the chain rule, and then the result."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from sympy import Expr

from derive.core import nodes
from derive.core.indices import Range
from derive.core.symbols import Quantity
from derive.printing.plain import plain_text
from derive.printing.shortening.clips import as_cases
from derive.printing.symbols import PartialDerivative, slope_behind, subject_of
from derive.printing.working.lines import (
    BY_THE_CHAIN_RULE,
    CITED,
    Line,
    Passage,
    Words,
    Working,
    words,
)
from derive.printing.working.partials import Partial, in_order

_MOST_ALIKE = 3  # lines that differ only in their names' numbers, as those of layers do
_MOST_LISTED = 4


def derivative_working(slope: nodes.Slope, tree: Partial | None, result: Line) -> Working:
    """`result` is the equation alone, from its left side to its printed form."""
    if tree is None:
        return Working((Passage(_differentiating(slope), (result,)),), heading_of(slope))
    *left, last = result.sides
    middle = [tree.chain, tree.form if result.relation != "=" else None]
    shown = [side for x in middle if x is not None and (side := as_cases(x)) != last]
    uses = (*_keys(tree.uses), *map(str, tree.equal_weights))
    own = replace(result, sides=(*left, *shown, last), uses=uses)
    return Working(tuple(_Story().told(tree, own)), heading_of(slope))


def needed_by(tree: Partial | None, form: Expr) -> list[Passage]:
    """The partials that a printed form is left in, so that it can stand alone."""
    wanted, lines = form.atoms(PartialDerivative), list[Line]()
    for partial in reversed(list(in_order(tree))) if tree else ():
        if partial.symbol in wanted:
            wanted |= partial.form.atoms(PartialDerivative)
            sides = partial.symbol, as_cases(partial.form)
            lines.insert(0, Line(partial.symbol.name, sides, partial.within))
    return list(_folded(Words("where"), lines))


class _Story:
    def __init__(self) -> None:
        self._told: set[Partial] = set()

    def told(self, tree: Partial, own: Line, case: Range | None = None) -> Iterator[Passage]:
        """The passages that lead up to `own`, which is the line of the tree's root."""
        parts = self._untold(tree)
        if tree.cases:
            for each in tree.cases:
                yield from self._nested(each, is_case=True)
            cases = replace(own, uses=_keys(tree.cases))
            yield Passage(Words(f"Putting the two classes together{CITED},"), (cases,))
            return
        for part in parts:
            if part.cases and part not in self._told:
                yield from self._nested(part)
        parts = self._untold(tree)
        self._told.update(parts)
        passages = self._passages(tree, parts, own)
        yield from (replace(each, case=case, context=_entering(tree, case)) for each in passages)

    def _passages(self, tree: Partial, parts: list[Partial], own: Line) -> Iterator[Passage]:
        loss = subject_of(tree.symbol)
        outer_first = sorted(parts, key=lambda part: subject_of(part.symbol) != loss)
        leaves = [_line(part) for part in outer_first if not part.uses]
        yield from _folded(Words("Differentiating gives"), leaves)
        zeros = dict.fromkeys(zero for part in (*parts, tree) for zero in part.vanishing)
        if untold := [zero for zero in zeros if zero not in self._told]:
            self._told.update(untold)
            yield Passage(_dropping(untold), tuple(map(_line, untold)))
        for sides in tree.equal_weights:
            yield Passage(Words("Two terms will combine, because"), (Line(str(sides), sides),))
        inner = [_line(part) for part in parts if part.uses]
        yield from _folded(BY_THE_CHAIN_RULE, inner)
        if tree.uses:
            yield Passage(BY_THE_CHAIN_RULE, (own,))
        else:
            slope = tree.symbol.slope if _is_ours(tree) else tree.symbol.definition
            yield Passage(_differentiating(slope), (own,))

    def _nested(self, partial: Partial, is_case: bool = False) -> Iterator[Passage]:
        if partial not in self._told:
            yield from self.told(
                partial, _line(partial, is_case), partial.within if is_case else None
            )
            self._told.add(partial)

    def _untold(self, tree: Partial) -> list[Partial]:
        return [part for part in in_order(tree) if part is not tree and part not in self._told]


def _is_ours(partial: Partial) -> bool:
    return isinstance(partial.symbol, PartialDerivative)


def _keys(partials: list[Partial]) -> tuple[str, ...]:
    return tuple(partial.symbol.name for partial in partials)


def _line(partial: Partial, is_case: bool = False) -> Line:
    sides = [partial.symbol, partial.chain, partial.form]
    shown = tuple(dict.fromkeys(as_cases(side) for side in sides if side is not None))
    uses, is_case = _keys(partial.uses), is_case and len(shown) > 2
    return Line(partial.symbol.name, shown, partial.within, uses=uses, is_case=is_case)


def _entering(tree: Partial, case: Range | None) -> Words:
    if not (_is_ours(tree) and (case is None) < len(tree.through) <= _MOST_LISTED):
        return Words()
    of, wrt = tree.symbol.slope.args[:2]
    if not isinstance(of, Quantity) or slope_behind(of) is not None:
        return Words()
    return words("Here {} depends on {} through {}.", of, wrt, tree.through)


def _dropping(zeros: list[Partial]) -> Words:
    names = list(dict.fromkeys(zero.symbol.slope.symbol for zero in zeros))
    outer = list(dict.fromkeys(zero.symbol.slope.args[0] for zero in zeros))
    return words("The dependence of {} on {} drops out, since", outer, names)


def _differentiating(slope: nodes.Slope) -> Words:
    of, wrt = slope.args[:2]
    if slope.along is not None:
        return words("The derivative in the direction of {} is", slope.along)
    if slope_behind(of) is not None:
        return words("Differentiating once more, with respect to {},", wrt)
    if isinstance(of, Quantity) and isinstance(of.definition, nodes.Root):
        return words("Differentiating the equation that defines {} gives", of)
    return words("Differentiating with respect to {} gives", wrt)


def heading_of(slope: nodes.Slope) -> Words:
    of, subject = slope.args[0], subject_of(slope)
    if subject != of:
        is_second = subject == (slope_behind(of) or of).args[0]
        kind = "Second derivatives" if is_second else "Higher derivatives"
        return words(kind + " of {}", subject) if isinstance(subject, Quantity) else Words(kind)
    kind = "Gradient" if slope.symbol.axes and slope.along is None else "Derivative"
    if not isinstance(of, Quantity):
        return words(kind + " with respect to {}", slope.symbol)
    return words(
        ("Derivative" if of.axes else kind) + " of {} with respect to {}", of, slope.symbol
    )


def _folded(lead: Words, lines: list[Line]) -> Iterator[Passage]:
    """Of many lines that are alike, the first and the last."""
    patterns = [_pattern(line) for line in lines] if len(lines) > _MOST_ALIKE else []
    counts = Counter(patterns)
    left_out = [
        k
        for k, pattern in enumerate(patterns)
        if counts[pattern] > _MOST_ALIKE
        and pattern in patterns[:k]
        and pattern in patterns[k + 1 :]
    ]
    if not left_out:
        yield from [Passage(lead, tuple(lines))] if lines else []
        return
    first, last = (lines[k].sides[0] for k in (left_out[0], left_out[-1]))
    rest = [line for k, line in enumerate(lines) if k > left_out[0] and k not in left_out]
    yield Passage(lead, tuple(lines[: left_out[0]]))
    yield Passage(words("and likewise from {} to {}, which leads to", first, last), tuple(rest))


def _pattern(line: Line) -> str:
    """Its text, with the numbers in its names counted from the first."""
    text, number = " = ".join(map(plain_text, line.sides)), re.compile(r"(?<=[^\W\d])\d+")
    start = int(next(iter(number.findall(text)), 0))
    return number.sub(lambda found: f"<{int(found[0]) - start}>", text)
