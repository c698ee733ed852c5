"""What our own special functions share."""

from typing import Any

import sympy as sp
from sympy import Expr


class Positive(sp.Function):
    """A smooth function of one real argument whose values are positive."""

    nargs = 1

    def _eval_is_positive(self) -> bool | None:
        return True if self.args[0].is_real else None

    def _eval_is_real(self) -> bool | None:
        return True if self.args[0].is_extended_real else None

    def _eval_evalf(self, prec: int) -> Expr:
        return self.spelled_out()._eval_evalf(prec) if self.is_number else None

    def spelled_out(self) -> Expr:
        raise NotImplementedError


def applied(name: str, call: Expr, printer: Any, exp: str | None) -> str:
    """For SymPy's own printer, which a notebook uses on loose expressions."""
    text = rf"{name}\left({printer._print(call.args[0])}\right)"
    return f"{text}^{{{exp}}}" if exp else text
