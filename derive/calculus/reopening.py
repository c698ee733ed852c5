"""What must be proved again when a symbol moves.

A proof may have used a name's formula, or a domain that ends at the symbol: with hi in [a, oo),
|hi - a| is hi - a. Neither need hold once the name or `a` has another value.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import sympy as sp
from sympy import Expr

from derive.calculus.signs import Signs
from derive.calculus.work import Obligation, Work
from derive.core.entries import Claim, Equation
from derive.core.graph import Graph, Symbols
from derive.core.nodes import At
from derive.core.premises import formulas_of, mentioned
from derive.core.symbols import Quantity, bounds
from derive.core.variable import Var

Values = Mapping[Var, Expr]


class Reopener:
    """`typed` and `results` say what names stand for, before and after they are worked out."""

    def __init__(self, typed: Graph, results: Graph, works: Mapping[Equation, Work]) -> None:
        self._typed, self._results, self._works = typed, results, works

    def free(self, var: Var, expr: Expr, work: Work, claims: Iterable[Claim] = ()) -> None:
        """The steps behind `expr`, and those of `claims`, must hold for any value of `var`."""
        stop = frozenset({var})
        behind = self._results.reach(expr, stop) | self._typed.reach(expr, stop)
        names = (name for name in sp.ordered(behind - stop) if name in self._works)
        for equation in (*names, *claims):
            work.obligations += self._again(var, equation)

    def move(
        self,
        var: Var,
        expr: Expr,
        work: Work,
        since: int,
        reached: Sequence[Values] = (),
        *,
        closure: bool = False,
        claims: Sequence[Claim] = (),
    ) -> None:
        """For a step that gives `var` other values in `expr`, whose own obligations start at
        `since`. It goes no further than the values `reached`, if there are any. With `closure`,
        it only comes near those.
        """
        if not isinstance(var, Quantity):
            sides = (side for duty in work.obligations[since:] for side in (duty.left, duty.right))
            whole = sp.Tuple(expr, *sides, *(formulas_of(claim, self._typed) for claim in claims))
            bounded = self._bounded_by(var, mentioned(whole, self._typed))
            if not bounded or (reached and _stay_inside(bounded, var, reached, closure, work)):
                return
        own = work.obligations[since:]
        work.obligations[since:] = (replace(duty, free=duty.free | {var}) for duty in own)
        self.free(var, expr, work, claims)

    def _bounded_by(self, var: Var, symbols: Symbols) -> list[Var]:
        """Those whose domains end at something that depends on `var`."""
        ends = ((x, sp.Tuple(*x.domain.free_symbols)) for x in sp.ordered(symbols))
        return [x for x, end in ends if var in self._typed.reach(end)]

    def _again(self, var: Var, equation: Equation) -> list[Obligation]:
        earlier = self._works[equation]
        if isinstance(equation, Claim):
            free = frozenset(equation.for_all)
            typed = At.of(formulas_of(equation, self._typed), dict.fromkeys(equation.for_all, 0))
        else:
            free = frozenset()
            typed = sp.Tuple(equation, *earlier.forms) if equation.steps else equation
        if var not in mentioned(typed, self._typed):
            return []
        reason = f"the steps of {equation.name} hold for any {var}"
        free |= {var, *earlier.free}
        again = [replace(o, reason=reason, free=free | o.free) for o in earlier.obligations]
        return again + [duty for used in earlier.uses for duty in self._again(var, used)]


def _stay_inside(
    bounded: list[Var], var: Var, reached: Sequence[Values], closure: bool, work: Work
) -> bool:
    """Whether these seem to stay in their domains, which is then left to be proved."""
    signs = Signs(Work())
    for x in bounded:
        low, high, low_open, high_open = bounds(x.domain)
        for end, side, is_open in ((low, 1, low_open), (high, -1, high_open)):
            if end.has(Quantity) or (closure and not _is_affine(end, var)):
                return False
            strict = is_open and not closure
            for values in reached if end.has(var) else ():
                gap = side * (x - end).xreplace(values)
                if gap.has(sp.oo, -sp.oo, sp.nan) or signs(gap, strict) not in (1, int(strict)):
                    return False
    work.obligations += signs.work.obligations
    return True


def _is_affine(expr: Expr, var: Var) -> bool:
    """Then what holds at two values of `var` holds between them."""
    varying = expr.as_independent(var, as_Add=True)[1]
    return varying == 0 or varying.as_independent(var, as_Add=False)[1] == var
