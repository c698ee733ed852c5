"""The search for a proof: goals, and rules that reduce one goal to others.

A goal says that a formula is positive, not negative or zero wherever it has a value. So no rule may
pass to a formula that lacks a value where the goal has one.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import sympy as sp
from sympy import Expr

from derive.verify.inequalities.polynomials import Factoriser, Multivariate, TooLarge
from derive.verify.inequalities.samples import SampleValues
from derive.verify.inequalities.terms import Free, nodes_of, size_of, symbols_of, without_abs
from derive.verify.inequalities.translation import Reduced, Translator

_DEEPEST = 7
_LARGEST_GOAL = 600
EFFORT = 90_000  # about the sum of the sizes of the goals that rules are tried on


@dataclass(frozen=True)
class Goal:
    """With `history`, it need hold only where the symbols have their true values: a label is -1
    or 1, and a mean is that of its terms. `history` says what has been put for earlier symbols.
    Without, it must hold on the whole of the symbols' intervals.
    """

    expr: Expr
    relation: str = ">="
    history: tuple[tuple[Expr, Expr], ...] | None = None

    @property
    def strict(self) -> bool:
        return self.relation == ">"

    def but(self, expr: Expr, relation: str | None = None) -> Goal:
        return Goal(without_abs(expr), relation or self.relation, self.history)

    def put(self, values: Mapping[Expr, Expr]) -> Goal:
        goal = self.but(self.expr.xreplace(values))
        if self.history is None:
            return goal
        history = ((old, value.xreplace(values)) for old, value in self.history)
        return replace(goal, history=(*history, *values.items()))

    def current(self, expr: Expr) -> Expr:
        """A newly translated formula, in this goal's symbols."""
        return without_abs(expr.xreplace(dict(self.history or ())))


class Rule(NamedTuple):
    name: str  # it can follow the word "by"
    apply: Callable[[ProofSearch, Goal], bool]
    cost: int  # of depth; a rule that always makes the goal smaller is free
    relations: tuple[str, ...] = (">", ">=")
    uses_history: bool = False  # so it may prove what is false for some values of the symbols


class _Exhausted(Exception):
    """Counted in work and not in time, so that every machine finds the same proofs."""


class ProofSearch:
    def __init__(
        self, translator: Translator, rules: Sequence[Rule], equal: Callable[[Expr, Expr], bool]
    ) -> None:
        self.translator, self._rules, self._equal = translator, rules, equal
        self.symbols, self.enclose = translator.symbols, translator.enclose
        self.samples, self.form = SampleValues(), Factoriser(self.enclose)
        self.memo: dict[object, Any] = {}  # for rules, of what does not depend on the depth
        self.effort = self._allowed = 0
        self._depth = 0
        self._proved: dict[Goal, tuple[Rule, ...]] = {}
        self._used: list[Rule] = []  # by the goals that are shown for the rule now being tried
        self._failed: dict[Goal, int] = {}

    def run(self, goal: Goal, effort: int) -> list[Rule] | None:
        """The rules that prove it, outermost first. Short proofs are sought first."""
        self._allowed = effort
        try:
            for depth in range(_DEEPEST + 1):
                self._depth = depth
                if self.shows(goal):
                    return self._used
        except (_Exhausted, RecursionError):
            pass
        return None

    def spend(self, effort: int) -> None:
        self.effort += effort
        if self.effort > self._allowed:
            raise _Exhausted

    def shows(self, *goals: Goal) -> bool:
        goals = tuple(map(self._plain, goals))
        if any(map(self.looks_false, goals)) or not all(map(self._shows, goals)):
            return False
        self._used += (rule for goal in goals for rule in self._proved[goal])
        return True

    def _plain(self, goal: Goal) -> Goal:
        if goal.history is None or self.reductions(goal):
            return goal
        discrete = any(symbol.step for symbol in goal.expr.free_symbols)
        return replace(goal, history=() if discrete else None)

    def fails_at_a_sample(self, goal: Goal) -> bool:
        allowed = {">": {1}, ">=": {0, 1}, "=": {0}}[goal.relation]
        return not self.samples.signs(goal.expr) <= allowed

    def looks_false(self, goal: Goal) -> bool:
        """The samples take a mean for any number, so they say nothing of a goal that has one."""
        return self.fails_at_a_sample(goal) and not self.reductions(goal)

    def _shows(self, goal: Goal) -> bool:
        if goal in self._proved:
            return True
        if self._failed.get(goal, -1) >= self._depth:
            return False
        self._failed[goal] = self._depth  # also so that no goal rests on itself
        rules = () if self._is_settled(goal) else self._follows(goal)
        if rules is not None:
            self._proved[goal] = rules
        return rules is not None

    def _is_settled(self, goal: Goal) -> bool:
        expr = goal.expr
        if expr.is_Rational:
            return bool(sp.Rel(expr, 0, goal.relation.replace(">=", "ge").replace("=", "eq")))
        if any(node in (sp.zoo, sp.nan) for node in nodes_of(expr, branches=False)):
            return True  # it has no value in this case
        if expr.has(sp.I, sp.oo, -sp.oo):
            return False
        if goal.relation != "=" and self.enclose(expr).is_above_zero(goal.strict):
            return True
        return not goal.strict and self.is_zero(expr)

    def _follows(self, goal: Goal) -> tuple[Rule, ...] | None:
        size = size_of(goal.expr)
        if size > _LARGEST_GOAL or goal.expr.has(sp.I, sp.oo, -sp.oo):
            return None
        self.spend((size + 10) * (2 if self._depth else 1))
        needs_history, depth, used = self.fails_at_a_sample(goal), self._depth, self._used
        for rule in self._rules:
            if rule.cost > depth or goal.relation not in rule.relations:
                continue
            if needs_history and not rule.uses_history:
                continue
            self._depth, self._used = depth - rule.cost, [rule]
            try:
                if rule.apply(self, goal):
                    return tuple(dict.fromkeys(self._used))
            except TooLarge:
                pass
            finally:
                self._depth, self._used = depth, used
        return None

    def is_zero(self, expr: Expr) -> bool:
        if expr == 0 or not self.samples.may_vanish(expr):
            return bool(expr == 0)
        try:
            return self.form(expr).weight == 0 or self._equal(expr, sp.S.Zero)
        except TooLarge:
            return False

    def sign(self, expr: Expr, strict: bool, within: Goal | None = None) -> int:
        """1 or -1 if that sign is proved, else 0. `within` lends its history."""
        if sign := self.enclose(expr).sign(strict):
            return sign
        goal = Goal(expr, ">" if strict else ">=", within.history if within else None)
        return next((sign for sign in (1, -1) if self.shows(goal.but(sign * expr))), 0)

    def polynomial(self, goal: Goal) -> Multivariate | None:
        """The goal's formula, if it neither factors nor has a denominator."""
        form = self.form(goal.expr)
        return form.numerator if form.is_irreducible else None

    def reductions(self, goal: Goal) -> dict[Free, Reduced]:
        """The goal's symbols that are known to be means or maxima."""
        if goal.history is None or not self.translator.reductions:
            return {}
        now = dict(goal.history)
        meanings = {now.get(s, s): meaning for s, meaning in self.translator.reductions.items()}
        return {s: meanings[s] for s in symbols_of(goal.expr) if s in meanings}
