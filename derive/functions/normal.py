"""Special functions that SymPy must not rewrite: its erfc(-x) = 2 - erfc(x) ruins the tails."""

from typing import Any

import sympy as sp
from sympy import Expr, S

from derive.functions.base import Positive, applied


class Phi(Positive):
    """The standard normal CDF."""

    @classmethod
    def eval(cls, x: Expr) -> Expr | None:
        if isinstance(x, Phi_inv):
            return x.args[0]
        return {S.NegativeInfinity: S.Zero, S.Zero: S.Half, S.Infinity: S.One}.get(x)

    def fdiff(self, argindex: int = 1) -> Expr:
        return phi(self.args[0])

    def spelled_out(self) -> Expr:
        return (1 + sp.erf(self.args[0] / sp.sqrt(2))) / 2

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        return applied(r"\Phi", self, printer, exp)


class phi(Positive):
    """The standard normal density."""

    @classmethod
    def eval(cls, x: Expr) -> Expr | None:
        return S.Zero if x in (S.Infinity, S.NegativeInfinity) else None

    def fdiff(self, argindex: int = 1) -> Expr:
        return -self.args[0] * self

    def spelled_out(self) -> Expr:
        return sp.exp(-(self.args[0] ** 2) / 2) / sp.sqrt(2 * sp.pi)

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        return applied(r"\varphi", self, printer, exp)


class Phi_inv(sp.Function):
    """The standard normal quantile function."""

    nargs = 1

    @classmethod
    def eval(cls, p: Expr) -> Expr | None:
        if isinstance(p, Phi):
            return p.args[0]
        return {S.Zero: S.NegativeInfinity, S.Half: S.Zero, S.One: S.Infinity}.get(p)

    def fdiff(self, argindex: int = 1) -> Expr:
        return 1 / phi(self)

    def _eval_is_real(self) -> bool:
        return True

    def _eval_evalf(self, prec: int) -> Expr:
        return self.spelled_out()._eval_evalf(prec) if self.is_number else None

    def spelled_out(self) -> Expr:
        return sp.sqrt(2) * sp.erfinv(2 * self.args[0] - 1)

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        return applied(r"\Phi^{-1}", self, printer, exp)
