"""Checks the formulas, values and steps that an author passes."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import sympy as sp
from sympy import Expr, S

from derive.authoring.exact import without_floats
from derive.authoring.shapes import Arranged, plain, shape_of
from derive.authoring.summation import with_summations
from derive.core.entries import Claim
from derive.core.errors import DerivationError
from derive.core.steps import Differentiate, Substitute, Tactic, Using
from derive.core.variable import Owner, Var


def as_formula(value: Any, lead: str) -> Expr:
    """`lead` starts the message that refuses anything else."""
    try:
        expr = sp.sympify(value, strict=True)
    except sp.SympifyError:
        expr = None
    if not isinstance(expr, Expr):
        raise DerivationError(f"{lead} a formula, not {value!r}")
    return expr


class Checker:
    def __init__(self, owner: Owner) -> None:
        self._owner = owner
        self.confined: dict[Var, str] = {}  # to the step of the recurrence with this name

    def expression(self, value: Any) -> Expr:
        """`value` as an exact SymPy expression in this derivation's symbols."""
        expr = as_formula(value, "expected")
        for symbol in sorted(expr.atoms(sp.Symbol), key=str):
            directions = {limit.args[3] for limit in expr.atoms(sp.Limit)}
            is_bound = symbol in directions or getattr(symbol, "is_local", False)
            if getattr(symbol, "owner", None) is not self._owner and not is_bound:
                raise DerivationError(
                    f"the symbol '{symbol}' is not declared in '{self._owner.name}'; "
                    "declare it with d.given or batch.column"
                )
            if symbol in self.confined:
                name = self.confined[symbol]
                raise DerivationError(
                    f"'{symbol}' has a value only inside the step of '{name}'; outside it, write "
                    f"the formula again with shift({name}, ...) for the entry before"
                )
        if expr.has(S.ComplexInfinity):  # 1 / shift(p, ..., fill=0) has no value at that end
            expr = expr.replace(_ends_in_a_pole, lambda cases: sp.Piecewise(*cases.args[:-1]))
        if expr.has(S.NaN, S.ComplexInfinity, S.ImaginaryUnit):
            raise DerivationError(f"{expr} is not a real number")
        for integral in expr.atoms(sp.Integral):
            if len(integral.limits) != 1 or len(integral.limits[0]) != 3:
                raise DerivationError(
                    "an integral takes one variable and both of its limits, and cannot be nested"
                )
            _need_scalar(integral.limits[0][0])
        if expr.has(Arranged) or any(shape_of(var).is_stated for var in expr.atoms(Var)):
            shape_of(expr)  # it refuses matrices that do not match
        return with_summations(without_floats(plain(expr)))

    def constraint(self, equality: Any) -> Expr:
        """The formula that it sets to 0."""
        if not isinstance(equality, sp.Eq):
            raise DerivationError(f"subject_to takes equations such as Eq(a, b), not {equality!r}")
        return self.expression(equality.lhs - equality.rhs)

    def assignments(self, values: Mapping[Var, Any]) -> dict[Var, Any]:
        checked = {}
        for symbol, value in values.items():
            if not isinstance(self.expression(symbol), Var):
                raise DerivationError(f"only a symbol can be given a value, not {symbol!r}")
            checked[symbol] = self._value(value)
        return checked

    def _value(self, value: Any) -> Any:
        is_list = isinstance(value, list | tuple)
        return sp.Tuple(*map(self._value, value)) if is_list else self.expression(value)

    def steps(self, steps: Sequence[Any]) -> tuple[Any, ...]:
        return tuple(map(self._step, listed(steps)))

    def _step(self, step: Any) -> Any:
        if not isinstance(step, Tactic):
            return self.expression(step)
        if isinstance(step, Using):
            claim = step.claim
            if not isinstance(claim, Claim) or claim.owner is not self._owner:
                raise DerivationError("Using takes what d.claim returned")
            if claim.relation != "=" or claim.at:
                raise DerivationError("Using takes an equality that has no at={...}")
            return step
        checked: dict[str, Any] = {}
        for name, value in vars(step).items():
            if isinstance(step, Differentiate) and name in ("slope", "start"):
                checked[name] = self.steps(value)
            elif value is not None:
                checked[name] = self.expression(value)
        if isinstance(step, Substitute):
            _need_scalar(checked["new"])
        return dataclasses.replace(step, **checked)


def _ends_in_a_pole(expr: Expr) -> bool:
    return isinstance(expr, sp.Piecewise) and expr.args[-1].expr is S.ComplexInfinity


def _need_scalar(variable: Expr) -> None:
    if not isinstance(variable, Var):
        raise DerivationError(f"the variable of an integral is a symbol, not {variable}")
    if variable.axes:
        raise DerivationError(
            f"an integral runs over one number, but '{variable}' has one for each index; "
            "declare its variable with d.given"
        )


def listed(items: Any) -> tuple[Any, ...]:
    return tuple(items) if isinstance(items, list | tuple) else (items,)
