"""What stands for an intrinsic in a back end that has no routine of its own for it.

`Polynomials`, `Running` and `Overwrite` need nothing here: their formulas are left as they are.
"""

from dataclasses import dataclass

import sympy as sp
from sympy import Expr, S
from sympy.core.symbol import Str

from derive.codegen import ir
from derive.codegen.ir import How, Kind, Value
from derive.codegen.passes.table import OperationTable, suffix
from derive.core.indices import Range
from derive.core.variable import Var
from derive.functions import sigmoid


@dataclass(frozen=True)
class Centre:
    """A number held as pivot + rest."""

    pivot: Expr
    rest: Expr
    std: Expr = S.NaN

    @property
    def value(self) -> Expr:
        return self.pivot + self.rest

    mean = value


def moments(table: OperationTable, column: Var, members: Range) -> Centre:
    """Deviations are taken in units of the largest, so that their squares stay in range."""

    def over(how: How, formula: Expr, hint: str, degree: int = 1) -> Value:
        parts = members.axis, table.members(members), how, formula
        return table.add(ir.Reduce, hint + suffix(members), (), *parts, degree=degree)

    rough = over(How.MEAN, column, "rough")
    # A second step lands on the value of a constant class, which then has no spread at all.
    pivot = table.pinned(rough + over(How.MEAN, column - rough, "miss"), "pivot", 1)
    rest = over(How.MEAN, column - pivot, "rest")
    deviation = gap(table, column, Centre(pivot, rest))
    largest = over(How.MAX, sp.Abs(deviation), "largest")
    unit = table.pinned(sp.Piecewise((largest, largest > 0), (1, True)), "unit", 1)
    variance = over(How.MEAN, table.pinned(deviation / unit, "scaled") ** 2, "variance", 0)
    return Centre(pivot, rest, table.pinned(unit * sp.sqrt(variance), "std", 1))


def quantile(
    table: OperationTable,
    hint: str,
    column: Var,
    members: Range,
    width: Expr,
    level: Expr,
    side: int,
) -> Centre:
    """The general solver, on the equation as it stands."""
    unknown = table.parameter("unknown", column, members, width, level, side)
    margin = table.pinned(side * table.pinned(column - unknown, "gap", 1) / width, "margin")
    mass, density = (
        table.add(ir.Reduce, name, (), members.axis, table.members(members), How.MEAN, formula)
        for name, formula in (
            ("mass", sigmoid(margin)),
            ("density", sigmoid(margin) * sigmoid(-margin)),
        )
    )
    equation = mass - level, -side * density / width
    root = table.add(ir.Solve, hint, (), unknown, *equation, -sp.oo, sp.oo, degree=1)
    return Centre(root, S.Zero)


def others(table: OperationTable, weights: Expr, members: Range) -> Expr:
    """The whole parts count the largest weights, and the fractions are the rest."""

    def total(formula: Expr, hint: str) -> Value:
        parts = members.axis, table.members_on(members), How.SUM, formula
        return table.add(ir.Reduce, hint, ir.axes_of(formula) - {members.axis}, *parts)

    top = table.pinned(sp.floor(weights), "is_top")
    return table.pinned(total(top, "tops") - 1, "ties") + total(weights - top, "fractions")


def gap(table: OperationTable, first: Expr | Centre, second: Expr | Centre) -> Expr:
    """first - second: the difference of the pivots, and then that of the rests."""
    one, other = map(_as_centre, (first, second))
    return table.pinned(one.pivot - other.pivot, "offset", 1) + one.rest - other.rest


def _as_centre(side: Expr | Centre) -> Centre:
    if isinstance(side, Centre):
        return side
    if getattr(side, "kind", None) is Kind.CENTRE:
        return Centre(ir.Field(side, Str("pivot")), ir.Field(side, Str("rest")))
    return Centre(side, S.Zero)
