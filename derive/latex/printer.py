"""Prints the nodes that bind, select or differentiate: sums, integrals, cases and derivatives."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import sympy as sp
from sympy import Expr

from derive.core import nodes
from derive.core.graph import free_axes
from derive.core.indices import Axis, Range
from derive.core.matrices import OfMatrix
from derive.core.record import Record
from derive.core.recurrences import Recurrence, State
from derive.core.summation import Summation
from derive.core.symbols import Labels, Quantity, family_of
from derive.core.variable import Var
from derive.latex.algebra import LATEX, AlgebraPrinter
from derive.latex.breaking import lines, plain
from derive.latex.fences import braced, bracketed, is_tall, juxtaposed, subscript, transposed
from derive.latex.matrices import in_matrix_notation, matrix_operator
from derive.latex.width import width
from derive.printing.arrangement import (
    balanced,
    gate_of,
    interval_of,
    is_dot,
    ordered_factors,
    typed_differences,
    vectors_of,
)
from derive.printing.conditions import on_a_mask, on_labels, restriction
from derive.printing.letters import COLUMN, ROW, is_hidden
from derive.printing.notation import Notation
from derive.printing.ordered import Stretch, stretch_of, with_brackets
from derive.printing.symbols import BetweenEnds, Written, is_call, slope_behind

RELATIONS = {"=": "=", "==": "=", "!=": r"\ne", "<": "<", "<=": r"\le", ">": ">", ">=": r"\ge"}

_OR = r" \text{ or } "

LATEX.rule(Written)(matrix_operator)
LATEX.rule(OfMatrix)(in_matrix_notation)


@dataclass(frozen=True)
class Printer(AlgebraPrinter):
    @classmethod
    def of(cls, record: Record, notation: Notation, parts: Iterable[Expr] = ()) -> Self:
        """For an equation of this derivation, whose sides are `parts`."""
        free = {axis for part in parts for axis in record.graph.axes(part)}
        return cls(
            notation,
            letters=notation.letters(record).freeing(free),
            typed=typed_differences(record),
        )

    def condition(self, labels: Expr, value: int) -> str:
        """`labels` may be negated, or read at a twin."""
        sign, labels = labels.as_coeff_Mul()
        if isinstance(labels, nodes.Read):
            return self._reading(labels).condition(labels.args[0], int(sign * value))
        return f"{self.symbol(labels)} = {self.notation.label_value(labels, int(sign * value))}"

    def assignment(self, var: Var, value: Expr, sign: str) -> str:
        if isinstance(var, Labels) and value.is_Number:
            return self.condition(var, int(value)).replace("=", sign)
        if self._is_bit(var) and value == -var:
            return f"{self.symbol(var)} {sign} 1 - {self.symbol(var)}"
        return f"{self.symbol(var) if isinstance(var, Var) else self(var)} {sign} {self(value)}"

    @LATEX.rule(sp.Heaviside)
    def _step(self, expr: Expr) -> str:
        return self(expr.rewrite(sp.Piecewise))

    @LATEX.rule(sp.Abs)
    def _bars(self, expr: Expr) -> str:
        return bracketed(self(expr.args[0]), "||")

    @LATEX.rule(sp.Integral)
    def _integral(self, expr: sp.Integral) -> str:
        ((var, low, high),) = expr.limits
        ends = [braced(plain(self(end))) for end in (low, high)]
        return rf"\int_{ends[0]}^{ends[1]} {self._operand(expr.function)}\,\mathrm{{d}}{self(var)}"

    @LATEX.rule(Summation)
    def _sum_over_whole_numbers(self, expr: Summation) -> str:
        var, low, high = (plain(self(part)) for part in expr.args[1:])
        return rf"\sum_{{{var}={low}}}^{braced(high)} {self._operand(expr.args[0])}"

    @LATEX.rule(BetweenEnds)
    def _between_ends(self, expr: BetweenEnds) -> str:
        function, var, low, high = (plain(self(part)) for part in expr.args)
        if width(function) > self.room - 6:
            function = self(expr.args[0])  # where a line can break
        return rf"\left[{function}\right]_{{{var}={low}}}^{braced(high)}"

    @LATEX.rule(sp.Limit)
    def _limit(self, expr: sp.Limit) -> str:
        body, var, point, side = expr.args
        mark = "" if point.is_infinite or str(side) == "+-" else f"^{side}"
        return rf"\lim_{{{self(var)} \to {self(point)}{mark}}} {self._factor(body)}"

    def _reading(self, expr: nodes.Read) -> Self:
        positions = {axis: plain(self(target)) for axis, target in expr.moves.items()}
        return replace(self, letters=self.letters.reading(positions))

    @LATEX.rule(nodes.Read)
    def _entry(self, expr: nodes.Read) -> str:
        return self._reading(expr)(expr.args[0])

    @LATEX.rule(nodes.Delta)
    def _delta(self, expr: nodes.Delta) -> str:
        if is_hidden(family_of(expr.args[0])):
            return r"\mathbf{I}"
        first, second = sorted((plain(self(side)) for side in expr.args), key=lambda t: (len(t), t))
        if r"\delta" in self.letters.reserved:
            return f"[{first} = {second}]"
        return rf"\delta_{subscript([first, second])}"

    @LATEX.rule(nodes.Total)
    def _big_operator(self, expr: nodes.Reduction, sign: str = r"\sum") -> str:
        if is_dot(expr):
            return self._inner_product(expr.body, expr.range.axis)
        members = expr.range
        counted = bool(members.size_tex) or members.points is not None
        spare = members.axis.of_samples and not counted
        inside = replace(self, letters=self.letters.binding(members.axis, spare_first=spare))
        letter = inside.letters[members.axis]
        tests, body = restriction(expr)
        stretch = stretch_of(expr)
        if members.axis.base.is_ordered and not (stretch or tests or members.conditions):
            stretch = Stretch(sp.S.Zero, members.size - 1, body)
        if stretch:
            low, high, body = plain(self(stretch.low)), plain(self(stretch.high)), stretch.term
            is_max = sign == r"\max"
            span = rf"_{{{low} \le {letter} \le {high}}}" if is_max else f"_{{{letter}={low}}}"
            span += "" if is_max else f"^{braced(high)}"
        elif counted and not tests and sign != r"\max":
            span = rf"_{{{letter}=1}}^{braced(self(members.size))}"
        else:
            which = letter if counted else self._membership(members, letter)
            which += rf":\, {inside._conditions(tests)}" if tests else ""
            span = f"_{braced(which)}"
        return f"{sign}{span} {inside._operand(body)}"

    def _conditions(self, tests: list[Any]) -> str:
        if interval_of(both := sp.And(*tests)) or len(tests) == 1:
            return plain(self._relation(both if tests[1:] else tests[0]))
        texts = (self._relation(x) if x.is_Relational else f"({self._relation(x)})" for x in tests)
        return plain(r",\ ".join(texts))

    def _membership(self, members: Range, letter: str) -> str:
        axis = members.axis
        if not (axis.of_samples or axis.tex or axis.name in self.notation.symbols):
            return letter
        return rf"{axis.member.replace('@', braced(letter))} \in {self.notation.batch(members)}"

    @LATEX.rule(nodes.Product)
    def _big_product(self, expr: nodes.Reduction) -> str:
        return self._big_operator(expr, r"\prod")

    @LATEX.rule(nodes.Largest)
    def _maximum(self, expr: nodes.Reduction) -> str:
        return self._big_operator(expr, r"\max")

    def _inner_product(self, body: Expr, axis: Axis) -> str:
        """A sum over the hidden axis of `dot`, in matrix notation."""
        scalars, vectors = vectors_of(body, axis)
        down = replace(self, letters=self.letters.reading({axis: COLUMN}))
        along = replace(self, letters=self.letters.reading({axis: ROW}))

        def others(vector: Expr) -> list[str]:
            return [self.letters[a] for a in free_axes(vector) - {axis} if is_hidden(a)]

        vectors.sort(key=lambda vector: (others(vector) == [ROW]) - (others(vector) == [COLUMN]))
        if len(vectors) != 2:
            entries = r" \odot ".join(down._factor(vector, last=False) for vector in vectors)
            product = r"\mathbf{1}^T" + (bracketed(entries) if len(vectors) > 1 else entries)
        elif others(vectors[0]):
            product = along._factor(vectors[0], last=False) + down._factor(vectors[1])
        else:
            left = down._factor(vectors[0], last=False)
            is_symbol = isinstance(vectors[0], Var | nodes.Read) and not is_tall(left)
            left = left if is_symbol or vectors[0].is_Add else bracketed(left)
            product = transposed(left) + down._factor(vectors[1], last=False)
        front = [self._factor(scalar, last=False) for scalar in ordered_factors(scalars)]
        return juxtaposed([*front, product])

    @LATEX.rule(nodes.Stopped)
    def _stopped(self, expr: Expr) -> str:
        inner = self(expr.args[0])
        return r"\operatorname{sg}" + r"\!" * is_tall(inner) + bracketed(inner)

    @LATEX.rule(nodes.Unmasked)
    def _unmasked(self, expr: Expr) -> str:
        return bracketed(rf"{self(expr.args[0])} > -\infty", "[]")

    @LATEX.rule(nodes.Iverson)
    def _bracket(self, expr: Expr) -> str:
        return f"[{self.condition(*expr.args)}]"

    @LATEX.rule(nodes.Cases)
    def _cases_by_class(self, expr: Expr) -> str:
        tests = [rf"\text{{if }} {self.condition(expr.args[0], value)}" for value in (1, -1)]
        return self._cases(list(zip(expr.args[1:], tests, strict=True)))

    @LATEX.rule(sp.Piecewise)
    def _cases_by_condition(self, expr: Expr) -> str:
        if (gate := gate_of(expr)) and gate[0] == 1:
            return bracketed(plain(self._relation(gate[1])), "[]")
        if (product := with_brackets(expr)) != expr:
            return self._product(product)
        tests = [
            r"\text{otherwise}" if test == sp.true else rf"\text{{if }} {self._relation(test)}"
            for _, test in expr.args
        ]
        return self._cases([(pair[0], test) for pair, test in zip(expr.args, tests, strict=True)])

    def _relation(self, test: Any) -> str:
        if test.is_Relational and (mask := on_a_mask(test)):
            return rf"{self(mask[0])} {'>' if mask[1] else '='} -\infty"
        if test.is_Relational and (labels := on_labels(test)):
            return self.condition(*labels)
        if test.is_Relational:
            test = balanced(test)
            return f"{self(test.lhs)} {RELATIONS[test.rel_op]} {self(test.rhs)}"
        if isinstance(test, sp.ITE):  # SymPy's form for cases inside a condition
            when, then, otherwise = test.args
            return self._relation((when & then) | (~when & otherwise))
        if (ends := interval_of(test)) is not None:
            below, above = ends
            start = f"{self(below.lhs)} {RELATIONS[below.rel_op]}"
            return f"{start} {self(above.lhs)} {RELATIONS[above.rel_op]} {self(above.rhs)}"
        if not test.args:
            return rf"\text{{{str(test).lower()}}}"
        parts = [
            self._relation(p) if p.is_Relational or interval_of(p) else f"({self._relation(p)})"
            for p in test.args
        ]
        word = type(test).__name__.lower()
        return (
            rf"\text{{not }} {parts[0]}" if word == "not" else rf" \text{{ {word} }} ".join(parts)
        )

    def _cases(self, rows: list[tuple[Expr, str]]) -> str:
        if any(width(plain(test)) > self.room - 7 for _, test in rows):  # a row for each "or"
            rows = [(value, test.replace(_OR, r" \\ & \quad \text{or } ")) for value, test in rows]
        beside = self.room - max(width(plain(test)) for _, test in rows) - 2.4
        texts = [self._case(value, beside) + f" & {plain(test)}" for value, test in rows]
        skip = 32 if "aligned" in texts[0] else 14 if any(map(is_tall, texts)) else 0
        if (breaks := _breaks(texts)) or max(map(width, texts)) > self.room - 2:
            below = [
                self._case(value, self.room - 1.5) + rf" \\ \qquad {plain(test)}".replace("& ", "")
                for value, test in rows
            ]
            is_cramped = max(map(width, texts)) > self.room - 2 or beside < 6
            if is_cramped or _breaks(below) + len(rows) // 2 <= breaks:
                texts, skip = below, 8
        gap = f" \\\\[{skip}pt]\n" if skip else " \\\\\n"
        return f"\\begin{{cases}}\n{gap.join(texts)}\n\\end{{cases}}"

    def _case(self, value: Expr, room: float) -> str:
        first, *more = lines(replace(self, room=room + 1)(value), room)
        if more:
            continued = "".join(rf" \\[4pt] &\quad {line}" for line in more)
            return rf"\begin{{aligned}} &{first}{continued} \end{{aligned}}"
        return rf"\displaystyle {first}" if is_tall(first) else first

    @LATEX.rule(nodes.At)
    def _evaluation(self, expr: nodes.At) -> str:
        inner = expr.args[0]
        if is_call(expr):
            return self.symbol(inner, expr.values)
        moves = r",\ ".join(self.assignment(*pair, r"\to") for pair in expr.values.items())
        body = self._factor(inner, last=False)
        if width(plain(f"{body}_{{{moves}}}")) > self.room and len(expr.values) > 1:
            moves = r"\substack{" + moves.replace(r",\ ", r" \\ ") + "}"
        return rf"\left.{body}\right|_{{{plain(moves)}}}"

    @LATEX.rule(State)
    def _entry_before(self, state: State) -> str:
        return self.symbol(state) if state.printed is None else self(state.printed)

    @LATEX.rule(Recurrence)
    def _recurrence_without_a_name(self, node: Recurrence) -> str:
        parts = f"{self(node.start)};\\ {self(node.before)} \\mapsto {self(node.step)}"
        return rf"\operatorname{{scan}}_{braced(self.letters[node.axis])}{bracketed(parts)}"

    @LATEX.rule(nodes.Root)
    def _root(self, expr: Expr) -> str:
        return (
            rf"\operatorname*{{root}}_{{{self(expr.args[1])}}}{bracketed(self(expr.args[0]), '[]')}"
        )

    @LATEX.rule(nodes.Slope)
    def _derivative(self, expr: nodes.Slope) -> str:
        of, wrt, first = expr.args[0], expr.args[1], None
        inner = self._derivative_behind(of)
        if inner is not None and (inner.args[1:] == expr.args[1:] or _are_entries(inner, expr)):
            of, first = inner.args[0], inner.args[1]
        power, body = "" if first is None else "^2", self._factor(of, last=False)
        body = bracketed(body) if of.is_Mul and not body.startswith(r"\left") else body
        if expr.along is not None:
            return rf"\partial_{{{self.direction(expr.along)}}}{power} {body}"
        if _is_vector(wrt):
            return rf"\nabla_{{{self(nodes.symbol_of(wrt))}}}{power} {body}"
        below = _after_partial(self(sp.Pow(wrt, 2) if first == wrt else wrt))
        below += "" if first in (None, wrt) else rf"\,{_after_partial(self(first))}"
        if is_tall(body):
            return rf"\frac{{\partial{power}}}{{{below}}}{body}"
        return rf"\frac{{{_after_partial(body, power)}}}{{{below}}}"

    def direction(self, along: Var) -> str:
        """Without its indices, since all entries move at once."""
        if all(map(is_hidden, along.axes)):
            return self(along)
        return re.sub(r"_@$", "", self.notation.tex(along) or "").replace("@", r"{\cdot}")

    def _derivative_behind(self, expr: Expr) -> nodes.Slope | None:
        if isinstance(expr, Quantity) and self.notation.tex(expr) is None:
            expr = slope_behind(expr)
        return expr if isinstance(expr, nodes.Slope) else None


def _after_partial(tex: str, power: str = "") -> str:
    gap = r"\," if tex.lstrip("{").startswith(r"\text") else " "
    return rf"\partial{power}{gap}{tex}"


def _breaks(cases: list[str]) -> int:
    return sum(text.count(r"&\quad") for text in cases)


def _is_vector(expr: Expr) -> bool:
    return any(map(is_hidden, free_axes(expr)))


def _are_entries(*slopes: nodes.Slope) -> bool:
    """Or else they are all in one vector, which is read across in the second."""
    moved = {slope.args[1] for slope in slopes}
    vectors = set(map(nodes.symbol_of, moved))
    alike = not any(map(_is_vector, moved)) or len(vectors) == 1
    return alike and all(slope.along is None for slope in slopes)
