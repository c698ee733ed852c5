"""Holds a printed line of working to the oracle, as an equation is held to it."""

from sympy import Expr

from derive.calculus.worksheet import Worksheet
from derive.core.indices import Range
from derive.core.variable import Var
from derive.oracle.points import ordinary_point
from derive.oracle.reference import Oracle
from derive.verify.definitions import Definitions
from derive.verify.numeric import Relation, Side, Standard, attempt
from derive.verify.trials import inputs_of

_SEEDS = 4  # points that are tried, until one lies in every domain


class LineCheck:
    def __init__(self, sheet: Worksheet) -> None:
        self._definitions, self._results = Oracle(Definitions(sheet).meaning), Oracle(sheet.result)

    def confirms(
        self, typed: Expr, worked: Expr, within: Range | None = None, free: tuple[Var, ...] = ()
    ) -> bool:
        """Whether the two are equal at a test point. `typed` is read from the definitions alone.

        The named quantities in `free` count as variables.
        """
        sides = Side("typed", typed, self._definitions), Side("worked", worked, self._results)
        relation = Relation(*sides, within=within, free=free)
        symbols = {var for side in sides for var in inputs_of(side.oracle, side.expr, free)}
        symbols.update(dict(within.conditions) if within else ())
        for seed in range(_SEEDS):
            point = ordinary_point(sorted(symbols, key=lambda var: var.serial), seed)
            trial = attempt(relation, [point], Standard(every_entry=False))
            if trial.held or trial.counterexample:
                return not trial.counterexample
        return False
