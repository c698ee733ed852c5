"""The author's names that one result may be written in."""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence

import sympy as sp
from sympy import Expr

from derive.calculus.worksheet import Worksheet
from derive.core import nodes
from derive.core.entries import Claim, Equation
from derive.core.expressions import is_arithmetic
from derive.core.graph import free_axes
from derive.core.indices import Axis, Position, Size
from derive.core.memo import memoised
from derive.core.nodes import without_floors
from derive.core.symbols import Auxiliary, Choice, Given, Labels, Quantity, family_of
from derive.core.variable import Var
from derive.functions import record_of, sigmoid
from derive.printing.arrangement import typed_differences
from derive.printing.letters import is_hidden
from derive.printing.notation import Notation
from derive.printing.shortening.regrouping import substituted
from derive.printing.shortening.samples import Known
from derive.printing.symbols import Bit, has_derivatives, slope_behind, subject_of, typed_side

_MOST_NAMES, _MOST_PARTS, _MOST_HIDDEN = 16, 12, 4
_QUOTIENTS = {sp.sinh: sp.tanh, sp.cosh: sp.tanh}

Offer = Callable[[Expr, bool], bool]


class Vocabulary:
    """For `equation`: the earlier names that need no input or assumption beyond its own.

    `offers` narrows them down, given each and whether the equation rests on it.
    """

    def __init__(
        self,
        sheet: Worksheet,
        equation: Equation,
        notation: Notation,
        offers: Offer = lambda *_: True,
    ) -> None:
        self._notation, self._graph = notation, sheet.graph
        self._readings = functools.cache(lambda name, positions: list(_readings(name, positions)))
        written, equations = sheet.derivation.graph, sheet.derivation.equations
        self.typed = typed_differences(sheet.derivation)
        typed = typed_side(equation)
        whole: Expr = sp.Tuple(typed, equation.right) if isinstance(equation, Claim) else equation
        result = sheet.result(whole) if isinstance(whole, Quantity) else whole
        self._behind = written.reach(whole) | sheet.graph.reach(whole)
        earlier = [
            other
            for other in equations[: equations.index(equation)]
            if isinstance(other, Quantity) and other.shown and not sheet.work(other).stuck
        ]
        names: list[Expr] = [q for q in earlier if self._is_relevant(q, typed)]
        if isinstance(typed, nodes.Slope):
            names += _calls(earlier)
        elif not (typed.has(nodes.Slope) or equation.steps):  # others would puzzle
            names = [name for name in names if name in self._behind]
        self._subject = subject_of(typed)
        self._names = [
            name
            for name in names
            if offers(name, name in self._behind) and self._is_free(name, sheet)
        ]
        self.has_derivatives = any(map(has_derivatives, self._names))
        may_use_sigmoid = notation.is_free(sigmoid, sheet.derivation) or any(
            form.has(sigmoid) for form in (*map(sheet.result, earlier), result)
        )
        # The exponentials that stand in a sum, as in 1 + exp(-s).
        sums = result.atoms(sp.Add) if may_use_sigmoid else ()
        self._has_odds = any(isinstance(term, sp.exp) for total in sums for term in total.args)

    def written_out(self, expr: Expr) -> Expr:
        """Without the lower derivatives that the calculus reused, if they have no symbol."""
        lower = {
            name: without_floors(self._graph.formula(name))
            for name in expr.atoms(Quantity)
            if self._notation.tex(name) is None and subject_of(name) == self._subject
        }
        return substituted(expr, lower, self._graph)

    def _is_relevant(self, name: Quantity, typed: Expr) -> bool:
        """A derivative that has no symbol explains another only as a link of the chain rule."""
        if name.definition == typed:
            return False
        if slope_behind(name) is None:
            return True
        inner, outer = subject_of(name), subject_of(typed)
        if self._notation.tex(name) is not None:  # one slope of a function says little of another
            return inner != outer or name in self._behind
        if not isinstance(typed, nodes.Slope) or not isinstance(inner, Quantity):
            return False
        # One class's derivative would make two cases look unalike, unless it is implicit.
        fits = name.within is None or self._graph.formula(inner).has(nodes.Root)
        return inner != outer and fits and not self._is_loss(inner)

    def _is_loss(self, name: Quantity) -> bool:
        """Whether it is a sum that the result does not rest on: another model's, most likely."""
        return name not in self._behind and name.definition.has(nodes.Reduction)

    def _is_free(self, name: Expr, sheet: Worksheet) -> bool:
        needed = sheet.graph.reach(name) - self._behind
        return all(
            isinstance(var, Size) or (isinstance(var, Quantity) and not var.conditional)
            for var in needed
        )

    @memoised
    def length(self, var: Var) -> float:
        if isinstance(var, Labels) and self._notation.coding_of(var) == (0, 1):
            return 3.4  # it prints as (2y - 1)
        if not isinstance(var, Quantity):
            return 1.0
        if self._notation.tex(var) is None:
            return 6.5  # it prints as a derivative
        aside = 0.2 * isinstance(var, Auxiliary)
        if var not in self._behind:  # one from an earlier topic must save more
            aside += 0.9 if var.serial < getattr(self._subject, "serial", 0) else 0.3
        if var == self._subject and _is_product(var.definition):
            aside += 2.5  # a product's slope reads better by the product rule than in itself
        elif var == self._subject and (var.definition.is_Add or var.definition.has(sp.Integral)):
            aside += 6  # 1 - L hides the term that it stands for
        elif var == self._subject and any(p.base.is_Add for p in var.definition.atoms(sp.Pow)):
            aside += 1.5 * var.definition.is_Mul  # and a quotient's own name hides its divisor
        elif var.axes and var in self._behind and _is_product(var.definition):
            aside += 2  # and a product's name hides factors that a reader looks for
        is_word = (self._notation.tex(var) or "").startswith(r"\text")
        return 1.0 + aside + 0.6 * bool(var.parameters) + 0.4 * is_word + 0.01 * len(var.tex)

    def pieces(self, expr: Expr, known: Known) -> list[Expr]:
        """What a shorter form of `expr` might be a sum of products of."""
        axes = free_axes(expr)
        parts = [part for part in dict.fromkeys(self._parts(expr)) if free_axes(part) <= axes]
        positions = [axis.position for axis in sorted(axes)]
        for read in sp.ordered(expr.atoms(nodes.Read, nodes.Delta)):
            targets = read.args[2] if isinstance(read, nodes.Read) else read.args
            positions += [p for p in targets if p not in positions and free_axes(p) <= axes]
        classes = {pair for _, conditions in known for pair in conditions}
        fitting = [
            form
            for name in self._names
            if not getattr(name, "within", None) or set(name.within.conditions) <= classes
            for form in self._readings(name, tuple(positions))
        ]
        hidden = [part for part in self._hidden(parts) if part not in parts][:_MOST_HIDDEN]
        return list(dict.fromkeys([*parts[:_MOST_PARTS], *hidden, *self._nearest(fitting, expr)]))

    def _hidden(self, parts: list[Expr]) -> list[Expr]:
        """The scalar roots and inputs inside the names among `parts`."""
        names = [var for var in sp.ordered(sp.Tuple(*parts).atoms(Quantity)) if not var.axes]
        inside = sp.Tuple(*map(self._graph.formula, names))
        roots = [
            sp.sqrt(p.base)
            for p in sp.ordered(inside.atoms(sp.Pow))
            if p.exp.is_Rational and p.exp.q == 2 and isinstance(p.base, Given)
        ]
        return list(dict.fromkeys([*roots, *sp.ordered(inside.atoms(Given))]))

    def _nearest(self, names: list[Expr], expr: Expr) -> list[Expr]:
        """The names that share most of what they rest on with `expr`."""
        own, present = self._graph.reach(expr), expr.atoms(Quantity)

        def distance(name: Expr) -> float:
            if subject_of(_symbol(name)) in present:
                return 0
            reach = self._graph.reach(name)
            return len(reach - own) + 0.1 * len(own - reach) + self.length(_symbol(name))

        if len(names) <= _MOST_NAMES:
            return names
        return sorted(names, key=distance)[:_MOST_NAMES]

    def _parts(self, expr: Expr) -> Iterator[Expr]:
        """Its factors and terms, outermost first, with their mirror images."""
        queue, seen = [expr], {expr}
        for part in queue:
            if isinstance(part, nodes.Cases | nodes.Iverson | Labels):
                labels = part.args[0] if part.args else part
                symbol = _symbol(labels)
                is_bit = isinstance(symbol, Labels) and self._notation.coding_of(symbol) == (0, 1)
                yield Bit(labels) if is_bit else labels
            if is_arithmetic(part) or isinstance(part, nodes.Cases):
                for arg in part.args:
                    if arg not in seen and not arg.is_Rational:
                        seen.add(arg)
                        queue.append(arg)
                        if arg.is_Add and not isinstance(part, nodes.Cases):
                            yield arg
            elif not part.is_Rational:
                yield part
                yield from self._relatives(part)

    def _relatives(self, call: Expr) -> Iterator[Expr]:
        record = record_of(call)
        if record is None or len(call.args) != 1:
            return
        if call.func in _QUOTIENTS:
            yield _QUOTIENTS[call.func](*call.args)
        head = sigmoid if self._has_odds and isinstance(call, sp.exp) else call.func
        if head is sigmoid or record.mirror is not None:
            (argument,) = call.args
            signs = [f for f in sp.Mul.make_args(argument) if _is_sign(f)]
            for form in dict.fromkeys((argument, argument / sp.Mul(*signs))):
                yield from (head(sign * form).as_coeff_Mul()[1] for sign in (1, -1))


def _is_product(expr: Expr) -> bool:
    is_quotient = any(factor.is_Pow and factor.exp.is_negative for factor in expr.args)
    return expr.is_Mul and not is_quotient and not expr.has(nodes.Reduction)


def _is_sign(factor: Expr) -> bool:
    symbols = factor.atoms(Var) - factor.atoms(Position)
    return bool(symbols) and all(isinstance(var, Labels) for var in symbols)


def _symbol(expr: Expr) -> Expr:
    return expr.args[0] if isinstance(expr, nodes.Read | nodes.At) else expr


def _calls(names: list[Quantity]) -> list[Expr]:
    """Named functions, at the arguments that the author gives to any of them."""
    given: list[dict[Expr, Expr]] = []
    for name in names:
        given += [at.values for at in sp.ordered(name.definition.atoms(nodes.At))]
        if isinstance(name.definition, nodes.Root):
            given.append({name.definition.args[1]: name})
    calls = (
        nodes.At.of(name, values)
        for name in names
        for values in given
        if name.parameters and values.keys() == set(name.parameters)
    )
    return list(dict.fromkeys(calls))


def _readings(name: Expr, positions: Sequence[Position | Choice]) -> Iterator[Expr]:
    """The name, with each of its indices at each of the positions that fit."""
    axes: list[Axis] = sorted(free_axes(name))
    choices = [[p for p in positions if _fits(p, axis.base)] for axis in axes]
    for targets in itertools.islice(itertools.product(*choices), 6):
        moves = {a: p for a, p in zip(axes, targets, strict=True) if p != a.position}
        if not moves:
            yield name
        elif isinstance(name, Var) and not (len(axes) > 1 and any(map(is_hidden, moves))):
            yield nodes.Read.of(name, moves)


def _fits(position: Expr, base: Axis) -> bool:
    return base.is_ordered if position.is_Number else family_of(position) is base
