"""Explains a disagreement: a small counterexample, a simple cause, and the derived form."""

import contextlib
import itertools
import re
from collections.abc import Callable, Iterator
from typing import Any

import sympy as sp
from mpmath import mp
from sympy import Expr

from derive.audit.limits import Unreadable
from derive.audit.meaning.derived.reading import Context, ReadRelation
from derive.audit.meaning.derived.vocabulary import row_of
from derive.audit.syntax.atoms import Row, show
from derive.audit.syntax.trees import Tree
from derive.audit.verdict import slips
from derive.audit.verdict.derived.proofs import Prover
from derive.audit.verdict.derived.trials import OracleTrials, Sample
from derive.audit.verdict.slips import Edits, mended
from derive.calculus.rewriting import for_label
from derive.core import nodes
from derive.core.indices import Size
from derive.core.symbols import Labels, Quantity
from derive.core.variable import Var
from derive.latex.breaking import plain
from derive.latex.printer import Printer
from derive.oracle.copies import Copies
from derive.verify.numeric import show_apart
from derive.verify.proof import proves

_DIGITS = 10
_MOST_EDITS = 120
_KINDS = (slips.INDEX, slips.SIGN, slips.POWER)
_CLASS = re.compile(r"_(?:([01])|\{([-+]?[01])\})")
_CLASS_SWAPS = {"0": "1", "1": "0", "-1": "+1", "+1": "-1"}


class Hints:
    def __init__(self, context: Context, trials: OracleTrials, prover: Prover) -> None:
        self.context, self.trials, self.prover = context, trials, prover
        self.calculator, self.notation = context.calculator, context.vocabulary.notation
        self._written = context.vocabulary.written

    def tex(self, expr: Expr) -> str:
        return " ".join(plain(Printer(self.notation, room=10**6)(expr)).split())

    def counterexample(self, reading: ReadRelation, sample: Sample) -> str:
        if sample.left is not None and sample.right is not None:
            left, right = show_apart(sample.left, sample.right)
        else:
            left, right = (
                "not a real number" if side is None else mp.nstr(side.value, 8)
                for side in (sample.left, sample.right)
            )
        parts = [
            f"{self._name(var)} = {self._shown(var, value)}"
            for var, value in sample.point.items()
            if not isinstance(var, Size)
        ]
        parts += [
            f"{int(value)} samples in all"
            for value in sample.point.values()
            if isinstance(value, Copies)
        ]
        letters = {batch.axis: batch.axis.letter for batch in self.calculator.derivation.ranges}
        letters |= {a: "row" if a.base is a else "column" for a in sample.place if a.hidden}
        letters |= reading.letters
        places = ((axis, k + (not axis.base.is_ordered)) for axis, k in sample.place.items())
        parts += [f"{letters.get(axis, 'j')} = {k}" for axis, k in places]
        given = reading.described()
        return (
            f"for {given}: " * bool(given)
            + f"left {left}, right {right}"
            + f" at {', '.join(parts)}" * bool(parts)
        )

    def _name(self, var: Var) -> str:
        return var.name if var.axes else self._written(var)

    def _shown(self, var: Var, value: Any) -> str:
        if isinstance(value, tuple):
            return f"[{', '.join(self._shown(var, entry) for entry in value)}]"
        return self.notation.label_value(var, value) if isinstance(var, Labels) else f"{value:.12g}"

    def cause(
        self,
        reading: ReadRelation,
        sides: tuple[Row, Row],
        reread: Callable[[Tree, Tree], ReadRelation],
        failed: Sample,
    ) -> str | None:
        """One small change that makes the sides equal at the test points."""
        points = list(
            itertools.islice(
                self.trials.points(reading), 2 if self.trials.is_costly(reading) else 3
            )
        )
        points += [failed.point] * (failed.point not in points)
        samples = [s for point in points for s in self.trials.samples(reading, point, _DIGITS)]
        if reading.relation != "=":
            return None
        defined = [s for s in samples if s.left is not None and s.right is not None]
        if defined and len(defined) == len(samples):
            if all(_close(s.left.value, -s.right.value) for s in defined if s.left and s.right):
                return "the sign is reversed"
            if reading.right.is_number and _is_rounded(sides[1], defined):
                return r"the right side is rounded, which \approx would say"
            if found := _constant_factor(defined):
                return found
        trees = [self.context.tree(side) for side in sides]
        edits = Edits(trees, siblings=self._in_the_other_class)
        found_slips = (own for kind in _KINDS for side in (1, 0) for own in edits.of(side, kind))
        for slip in itertools.islice(found_slips, _MOST_EDITS):
            try:
                edited = reread(*mended(trees, slip))
            except Unreadable:
                continue
            outcome = self.trials.run(
                edited, itertools.islice(self.trials.points(edited), 3), 2, _DIGITS
            )
            if outcome.held > 1 and not outcome.counterexample and edited.left != edited.right:
                return slip.text
        if len(defined) < len(samples) or len(samples) < 2:
            return None
        if all(_close(s.left.value + s.right.value, 1) for s in defined if s.left and s.right):
            return "the right side is 1 minus what it should be"
        return self._symbolic_factor(reading, defined)

    def _in_the_other_class(self, symbol: Tree) -> Iterator[Tree]:
        swapped = _CLASS.sub(
            lambda own: f"_{{{_CLASS_SWAPS[own[1] or own[2]]}}}", symbol.tex, count=1
        )
        if swapped != symbol.tex:
            with contextlib.suppress(Unreadable):
                yield self.context.tree(row_of(swapped))

    def _symbolic_factor(self, reading: ReadRelation, samples: list[Sample]) -> str | None:
        graph = self.calculator.graph
        reach = graph.reach(sp.Tuple(*reading.sides))
        known = [
            v
            for v in reach
            if not v.parameters and not v.axes - graph.axes(sp.Tuple(*reading.sides))
        ]
        known = [v for v in known if self._is_given(v, samples[0])]
        for var in sorted(known, key=lambda var: var.serial):
            if (
                any(axis.hidden for axis in var.axes)
                or self.trials.oracle.is_costly(var)
                or var in sp.Tuple(*reading.sides)
            ):
                continue
            forms = [var, var**2, sp.sqrt(var)] + [
                (var + k) / var for k in (-1, 1) if isinstance(var, Size)
            ]
            for form in (*forms, *(1 / form for form in forms)):
                values = (self.trials.values(form, s.point, [s.place], _DIGITS)[0] for s in samples)
                if all(
                    v and s.left and s.right and _close(s.left.value * v.value, s.right.value)
                    for s, v in zip(samples, values, strict=True)
                ):
                    return f"the right side is {self.tex(form)} times the left"
        return None

    def _is_given(self, var: Var, sample: Sample) -> bool:
        """Not so for a name that depends on a variable of integration."""
        needed = self.trials.symbols(ReadRelation(var, var))
        return all(v in sample.point or isinstance(v, Size) for v in needed)

    def derived(self, reading: ReadRelation) -> str | None:
        """What the derivation has for the side that names something."""
        for side in (reading.left, reading.right):
            form = self._derived(side, reading)
            if form is not None and (tex := self.tex(form)) != self.tex(side):
                return f"{self.tex(side)} = {tex}"
        return None

    def _derived(self, side: Expr, reading: ReadRelation) -> Expr | None:
        calculator = self.calculator
        name = side.base if side.is_Pow else side.args[0] if isinstance(side, nodes.At) else side
        if not isinstance(name, Quantity | nodes.Slope | sp.Integral | sp.Limit):
            return None
        form = calculator.carried_out(side)
        if form is not None and isinstance(name, Quantity) and form.has(name):
            form = form.xreplace({name: calculator.result(name)})
        for _ in range(4):
            if (
                form is None
                or not form.has(sp.Integral)
                or not (step := self.prover.integrate(form))
            ):
                break
            form = step[0]
        if form is None or form.has(nodes.Root):
            return None
        for quantity in calculator.derivation.equations:
            if (
                isinstance(quantity, Quantity)
                and quantity.layout is not None
                and _is_like(quantity, side)
            ):
                layout = calculator.carried_out(quantity.layout)
                if layout is not None and proves(
                    calculator.graph, layout, form, within=reading.within
                ):
                    form = quantity.layout
                    break
        for labels, value in reading.classes:
            form = for_label(form, labels, value)
        return nodes.without_floors(form)


def _is_like(quantity: Quantity, side: Expr) -> bool:
    definition = quantity.definition
    both_slopes = isinstance(definition, nodes.Slope) and isinstance(side, nodes.Slope)
    return bool(quantity == side or (both_slopes and definition.args[1:] == side.args[1:]))


def _close(first: Any, second: Any) -> bool:
    return bool(abs(first - second) <= 1e-9 * max(abs(first), abs(second)))


def _constant_factor(samples: list[Sample]) -> str | None:
    pairs = [(s.left.value, s.right.value) for s in samples if s.left and s.right]
    ratio = next((right / left for left, right in pairs if left and right), mp.inf)
    if not mp.isfinite(ratio) or not all(_close(left * ratio, right) for left, right in pairs):
        return None
    fault, ratio = ("large", ratio) if abs(ratio) > 1 else ("small", 1 / ratio)
    if _close(ratio, 1) or abs(ratio) > 1e6:
        return None
    for power in (0, 1, -1, 2, -2):
        square = sp.Rational(float(ratio**2 / mp.pi**power)).limit_denominator(64)
        if square.p <= 10_000 and _close(float(square) * mp.pi**power, ratio**2):
            factor = int(mp.sign(ratio)) * sp.sqrt(square * sp.pi**power)
            return f"the right side is too {fault} by a factor of {factor}"
    if len({left for left, _ in pairs}) > 1:
        return f"the right side is too {fault} by a factor of {mp.nstr(ratio, 10)}"
    return None


def _is_rounded(right: Row, samples: list[Sample]) -> bool:
    _, point, decimals = show(right).partition(".")
    step = mp.mpf(10) ** -len(decimals)
    gaps = [abs(s.left.value - s.right.value) for s in samples if s.left and s.right]
    return bool(point) and decimals.isdigit() and all(gap <= step / 2 for gap in gaps)
