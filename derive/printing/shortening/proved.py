"""Runs the search for one result, and admits what it finds only with a proof."""

import math
from collections.abc import Iterator

import numpy as np
import sympy as sp
from sympy import Expr, S

from derive.calculus.rewriting import rebuild
from derive.calculus.work import Stuck, Work
from derive.calculus.worksheet import Worksheet
from derive.core.budget import OutOfSteps, budget
from derive.core.errors import DerivationError
from derive.core.expressions import is_power
from derive.core.indices import Position
from derive.core.memo import memoised
from derive.core.nodes import Cases, Iverson, Mean, Total, without_floors
from derive.core.symbols import Indexed, Quantity
from derive.functions import record_of
from derive.printing.arrangement import gate_of, is_bracket
from derive.printing.shortening import regrouping
from derive.printing.shortening.length import Length
from derive.printing.shortening.samples import Known, Samples
from derive.printing.shortening.search import Search
from derive.printing.shortening.signs import with_fewer_signs
from derive.printing.shortening.spans import ratio
from derive.printing.shortening.vocabulary import Vocabulary
from derive.printing.symbols import without_bits
from derive.verify.proof import cancels

_LONGEST = 400  # symbols
_STEPS = 120  # formulas whose neighbours are looked at; a count, so that every machine agrees
_PROOF_STEPS = 150_000  # products of two terms
_SINGLE_STEPS = 10  # that are proved one by one, if the search as a whole has no proof


class ProvedSearch:
    """For `result` and its parts. Without `ties`, no argument sits exactly on a kink."""

    def __init__(
        self, sheet: Worksheet, samples: Samples, words: Vocabulary, result: Expr, ties: bool
    ) -> None:
        self._sheet, self._samples, self._words, self._ties = sheet, samples, words, ties
        risks = list(self._risks(result))
        totals = (regrouping.with_totals(risk) for risk in risks if risk.has(Mean))
        risks += [factor.as_base_exp()[0] for total in totals for factor in sp.Mul.make_args(total)]
        self._old_risks = list(dict.fromkeys(risks))
        self.length = Length(self._words.length)

    @np.errstate(all="ignore")
    def shortest(self, expr: Expr, known: Known = frozenset(), share: int = 1) -> Expr:
        """A form that is proved equal to `expr`, and is defined wherever the result is.

        `share` formulas divide one allowance, so that a deep network costs no more than a loss.
        """
        if self.length(expr) > _LONGEST / math.sqrt(share):
            return ungated(expr)
        start = self._without_zeros(expr)
        if self.length(merged := regrouping.with_one_distinction(start)) < 1.3 * self.length(start):
            start = merged
        if not self._ties:
            start = start.replace(sp.Heaviside, lambda x, *_: sp.Piecewise((1, x > 0), (0, True)))
        start = regrouping.with_powers_apart(ungated(start))
        tries = iter(range(_SINGLE_STEPS))

        def is_proved(old: Expr, new: Expr, known: Known) -> bool:
            return next(tries, None) is not None and self._proves(old, new, known, _SINGLE_STEPS)

        for admits in (lambda *_: True, is_proved)[: 2 if share < 3 else 1]:
            search = Search(self._samples, self._words, self._may_divide, admits, _STEPS // share)
            found = search.shortest(start, known)
            form = with_fewer_signs(regrouping.with_powers_joined(found), self._words.typed)
            if self.is_equal(expr, form, known, share):
                return form
        return expr

    @np.errstate(all="ignore")
    def is_equal(self, old: Expr, new: Expr, known: Known, share: int = 1) -> bool:
        return self._samples.agree(old, new, known) and self._proves(old, new, known, share)

    def _without_zeros(self, expr: Expr) -> Expr:
        """With each sum that vanishes as 0, before a search spreads it."""
        zeros = (x for x in expr.atoms(Mean, Total) if not self._samples.values(x).any())
        return expr.xreplace(dict.fromkeys(zeros, S.Zero))

    def _may_divide(self, piece: Expr) -> bool:
        """h / g for the tanh that g was multiplied by is shorter, and nobody would write it."""
        is_factor = isinstance(piece, Quantity) and piece.axes and piece not in self._old_risks
        return not is_factor and self._divides(piece)

    @memoised
    def _divides(self, piece: Expr) -> bool:
        """As far as is known, or else the result itself is undefined there."""
        if isinstance(piece, Quantity) and not piece.is_positive:
            formula = self._sheet.graph.formula(piece)
            bases = [factor.as_base_exp()[0] for factor in sp.Mul.make_args(formula)]
            if bases != [formula] and all(map(self._divides, bases)):
                return True
        values = self._samples.values(piece)
        is_old = (ratio(values, self._samples.values(risk)) is not None for risk in self._old_risks)
        return bool(piece.is_positive or piece.is_negative or any(is_old))

    def _risks(self, expr: Expr) -> Iterator[Expr]:
        return (risk for formula in self._sheet.graph.behind(expr) for risk in _own_risks(formula))

    def _proves(self, old: Expr, new: Expr, known: Known, share: int = 1) -> bool:
        return self.is_safe(new) and self.cancels(old, new, known, share)

    @np.errstate(all="ignore")
    def is_safe(self, form: Expr) -> bool:
        """Whether it is defined wherever the result is."""
        return all(self._divides(x) for x in self._risks(form) if x not in self._old_risks)

    def cancels(self, old: Expr, new: Expr, known: Known, share: int = 1) -> bool:
        """Whether they are proved equal, wherever both are defined."""
        if len(known) > 1:
            return False
        within = None
        for axis, conditions in known:
            within = axis.whole
            for labels, value in conditions:
                within = within.where(labels, value)
        work, graph = Work(), self._sheet.graph
        try:
            with budget(_PROOF_STEPS // share):
                bare = map(without_bits, (old, new))
                sides = [without_floors(self._sheet.resolve(side, work)) for side in bare]
                if _has_plain_kinks(old):  # so that a bracket can meet the kink that it came from
                    sides = [side.replace(_is_ramp, _as_cases) for side in sides]
                sides = list(map(regrouping.with_powers_apart, sides))
                opaque = list(filter(self._samples.is_opaque, graph.names(sp.Tuple(*sides))))
                return cancels(graph, *sides, within=within, opaque=opaque, ties=self._ties)
        except (Stuck, DerivationError, OutOfSteps):
            return False


def _has_plain_kinks(expr: Expr) -> bool:
    """SymPy takes minutes over cases within a condition."""
    tests = [pair.cond for cases in expr.atoms(sp.Piecewise) for pair in cases.args]
    inner = [arg for ramp in expr.atoms(sp.Max, sp.Min) for arg in ramp.args]
    return bool(tests) and not sp.Tuple(*tests, *inner).has(sp.Max, sp.Min, sp.Piecewise)


def _is_ramp(expr: Expr) -> bool:
    return isinstance(expr, sp.Max | sp.Min) and len(expr.args) == 2


def _as_cases(ramp: Expr) -> Expr:
    low, high = ramp.args if isinstance(ramp, sp.Max) else reversed(ramp.args)
    return sp.Piecewise((ramp.args[1], high - low > 0), (ramp.args[0], True))


def _own_risks(formula: Expr) -> Iterator[Expr]:
    """What it divides by, or takes a root or a logarithm of."""
    for node in sp.ordered(formula.atoms(sp.Pow, sp.Function)):
        record = record_of(node)
        if node.is_Pow and not is_power(node):
            yield from (factor.as_base_exp()[0] for factor in sp.Mul.make_args(node.base))
        elif record is not None and record.domain[-1] != S.Reals:
            yield node.args[-1]


def _is_count(expr: Expr) -> bool:
    """A mean with a condition divides by one, and is refused where it is 0."""
    return isinstance(expr, Mean | Total) and (is_bracket(expr.body) or _is_count(expr.body))


def _subjects(expr: Expr) -> set[Expr]:
    return expr.atoms(Indexed) | {x for x in expr.atoms(Position) if x.axis.base.is_ordered}


def ungated(expr: Expr) -> Expr:
    """A formula that holds or else is 0, as a product with a bracket.

    A factor that the condition may be keeping defined stays under the condition.
    """
    expr = rebuild(expr, ungated)
    if isinstance(expr, Cases) and 0 in expr.args[1:]:
        labels, positive, negative = expr.args
        return Iverson(labels, 1 if negative == 0 else -1) * (positive + negative)
    if (gate := gate_of(expr)) is None:
        return expr
    value, test = gate

    def is_guarded(factor: Expr) -> bool:
        risks = (risk for risk in _own_risks(factor) if not (risk.is_positive or _is_count(risk)))
        return any(_subjects(risk) & _subjects(test) for risk in risks)

    guarded, free = sp.sift(sp.Mul.make_args(value), is_guarded, binary=True)
    return sp.Mul(*free, sp.Piecewise((sp.Mul(*guarded), test), (0, True)))
