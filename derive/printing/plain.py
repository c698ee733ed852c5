"""Formulas as plain text, for the terminal and for docstrings."""

from typing import Any

from sympy import Expr
from sympy.printing.str import StrPrinter

from derive.calculus.rewriting import for_label
from derive.calculus.worksheet import Worksheet
from derive.core.entries import Claim, Equation
from derive.core.nodes import without_floors
from derive.core.symbols import Quantity
from derive.printing.arrangement import ordered_terms


class _Printer(StrPrinter):
    def _print_Add(self, expr: Expr, order: Any = None) -> str:
        first, *rest = map(self._print, ordered_terms(expr))
        return first + "".join(f" - {t[1:]}" if t[0] == "-" else f" + {t}" for t in rest)

    def _print_Size(self, size: Any) -> str:
        batch = size.range
        if batch.points is not None:
            return str(batch.points.name)
        return f"size({self._who(batch)})" if batch.conditions else f"size({batch.axis})"

    def _who(self, batch: Any) -> str:
        return ", ".join(f"{labels.name} = {value:+}" for labels, value in batch.conditions)

    def _print_Reduction(self, expr: Any) -> str:
        name = {"Total": "sum"}.get(type(expr).__name__, type(expr).__name__.lower())
        batch = expr.range
        scope = f" | {self._who(batch)}" if batch.conditions else ""
        if batch.points is not None:
            scope = f" | {batch.axis} = 1..{batch.points.name}"
        return f"{name}({self._print(expr.body)}{scope})"

    def _print_Cases(self, expr: Expr) -> str:
        labels, positive, negative = map(self._print, expr.args)
        return f"({positive} if {labels} = +1, else {negative})"

    def _print_Iverson(self, expr: Expr) -> str:
        return f"[{self._print(expr.args[0])} = {int(expr.args[1]):+}]"

    def _print_Slope(self, expr: Expr) -> str:
        of, wrt, *along = map(self._print, expr.args)
        return f"d({of})/d({wrt})" + "".join(f" along {direction}" for direction in along)

    def _print_At(self, expr: Any) -> str:
        values = ", ".join(f"{var}={self._print(value)}" for var, value in expr.values.items())
        return f"{self.parenthesize(expr.args[0], 100)}({values})"

    def _print_Root(self, expr: Expr) -> str:
        return f"root({self._print(expr.args[0])}, {expr.args[1]})"

    def _print_Dot(self, expr: Expr) -> str:
        return f"dot({expr.args[0]}, {expr.args[1]})"

    def _print_Transposed(self, expr: Expr) -> str:
        return f"{expr.args[0]}.T"

    def _print_Identity(self, expr: Expr) -> str:
        return "identity"


def plain_text(expr: Expr) -> str:
    return _Printer().doprint(without_floors(expr))


def equation_text(sheet: Worksheet, equation: Equation) -> str:
    if not isinstance(equation, Quantity):
        claim: Claim = equation
        at = ", ".join(f"{var} = {plain_text(value)}" for var, value in claim.at.items())
        text = f"{plain_text(equation.left)} {equation.relation} {plain_text(equation.right)}"
        return f"{text} at {at}" if at else text
    result, condition = sheet.result(equation), ""
    for labels, value in equation.within.conditions if equation.within else ():
        result = for_label(result, labels, value)
        condition += f" if {labels.name} = {value:+}"
    return f"{equation.name} = {plain_text(result)}{condition}"
