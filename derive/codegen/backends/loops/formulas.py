"""Prints a formula for one entry, in the functions that keep a loop fit for SIMD."""

from collections.abc import Callable, Collection
from functools import reduce
from typing import Any

import sympy as sp
from sympy import Expr

from derive.codegen.ir import Field, Kind
from derive.codegen.passes.primitives import Closure, Gap, Hypot
from derive.codegen.python.dialect import Dialect
from derive.codegen.python.expressions import ExpressionPrinter
from derive.core import nodes
from derive.core.variable import Var

_OURS = ("exp", "expm1", "log", "log1p", "tanh", "maximum", "minimum")
# A centre is the tuple (pivot, rest, std).
_FIELDS = {"pivot": "{0}[0]", "rest": "{0}[1]", "std": "{0}[2]"}


def spell(function: str) -> str:
    return f"_{function}" if function in _OURS else f"np.{function}"


class FormulaPrinter(ExpressionPrinter):
    def __init__(self, name: Callable[[Var], str], counts: Collection[Var] = ()) -> None:
        super().__init__(name, Dialect(spell))
        self._counts = counts

    def _product(self, expr: Expr) -> str:
        """A count's reciprocal leaves the loop, and is never out of range."""
        text = super()._product(expr)
        for count in (var for var in self._counts if expr.has(var) and expr != 1 / var):
            if text.endswith(end := f" / {self.name(count)}"):
                return f"{text.removesuffix(end)} * (1{end})"
        return text

    def real(self, formula: Expr) -> str:
        """As a float even if it is a whole number, since a variable keeps its first type."""
        return repr(float(formula)) if formula.is_Integer else self(formula)

    def _patch(self, plain: Expr, test: Any, function: Closure, *arguments: Expr) -> str:
        careful = function.applied(*arguments)
        return f"_where({self(test)}, {self.real(careful)}, {self(plain)})"

    def _call(self, expr: Any) -> str:
        args = expr.args
        if isinstance(expr, Field):
            return _FIELDS.get(args[1].name, "({0}[0] + {0}[1])").format(self(args[0]))
        if isinstance(expr, Gap):
            of_centres = getattr(args[0], "kind", None) is Kind.CENTRE
            function = "_between_centres" if of_centres else "_from_centre"
            return f"{function}({self(args[0])}, {self(args[1])})"
        if isinstance(expr, Hypot):
            return reduce("_hypot({}, {})".format, map(self.real, args))
        if isinstance(expr, nodes.Delta):
            return f"_where({self(args[0])} == {self(args[1])}, 1.0, 0.0)"
        if isinstance(expr, sp.Not):
            return f"not ({self(args[0])})"
        return super()._call(expr)
