"""The logistic function."""

from typing import Any

import sympy as sp
from sympy import Expr, S

from derive.functions.base import Positive, applied


class sigmoid(Positive):
    """The logistic function 1 / (1 + exp(-t))."""

    @classmethod
    def eval(cls, x: Expr) -> Expr | None:
        return {S.NegativeInfinity: S.Zero, S.Zero: S.Half, S.Infinity: S.One}.get(x)

    def fdiff(self, argindex: int = 1) -> Expr:
        return self * sigmoid(-self.args[0])

    def spelled_out(self) -> Expr:
        return 1 / (1 + sp.exp(-self.args[0]))

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        return applied(r"\theta", self, printer, exp)
