"""The node that SymPy's `Sum` becomes, since SymPy would reason about its own."""

from __future__ import annotations

import sympy as sp
from sympy import Expr

from derive.core.nodes import Accumulation, Binder, Instruction

MOST_TERMS = 64  # that are written out


class Summation(Accumulation, Instruction):
    """args[0], summed as the symbol args[1] runs over the whole numbers from args[2] to args[3].

    The upper end may be oo. With no number between the ends, the sum is 0.
    """

    linear_in = (0,)
    is_open_ended = True
    evaluations = 60

    @property
    def binder(self) -> Binder:
        return Binder((self.args[1],), self.args[2:])

    def written_out(self) -> Expr | None:
        """Its terms one by one, if they are few. No name may hide the variable."""
        body, var, low, high = self.args
        if not ((count := high - low + 1).is_Integer and count <= MOST_TERMS):
            return None
        return sp.Add(*(body.xreplace({var: low + k}) for k in range(count)))

    def _eval_is_nonnegative(self) -> bool | None:
        return self.args[0].is_nonnegative or None
