"""Says what an equation's evidence is, how far it goes, and what it assumes."""

import sympy as sp
from sympy import Expr

from derive.calculus.worksheet import Worksheet
from derive.core.entries import Claim, Equation
from derive.core.indices import Size
from derive.core.nodes import Slope
from derive.core.symbols import Quantity, interval_text
from derive.oracle.reference import DIGITS
from derive.verify.numeric import Trial


def points(count: int) -> str:
    return f"{count} point{'s' * (count != 1)}"


def method(sheet: Worksheet, equation: Equation, trial: Trial) -> list[str]:
    if isinstance(equation, Quantity) and sheet.result(equation) == equation.definition:
        return ["by definition"]
    agreement = f"to {DIGITS} digits at {points(trial.held)}"
    if as_typed(sheet, equation).has(Slope):
        # Nothing proves the chain rule's answer. Only the oracle stands behind it.
        return [f"by the chain rule, confirmed by finite differences {agreement}"]
    return [f"confirmed {agreement}"]


def limits(trial: Trial, unreached: list[str]) -> list[str]:
    parts = [f"no verdict at {points(len(trial.doubts))}"] if trial.doubts else []
    return parts + [f"no test point has {', or '.join(unreached)}"] * bool(unreached)


def assumptions(sheet: Worksheet, equation: Equation) -> list[str]:
    typed, parts = as_typed(sheet, equation), []
    conditions = set(sheet.work(equation).conditions)
    if isinstance(equation, Claim):
        behind = sheet.derivation.graph.reach(typed)
        conditions |= {var for var in behind if isinstance(var, Quantity)}
        for name in equation.for_all:
            if not name.conditional and name.is_nonnegative:
                parts.append(f"for any {name} {'>' if name.is_positive else '>='} 0")
    else:
        behind = typed.atoms(Size)
        if equation.conditional:
            parts.append(f"assumed to lie in {interval_text(equation.domain)}")
    if names := sorted(name.name for name in conditions if name.conditional):
        parts.append(f"assuming the domain of {', '.join(names)}")
    if any(isinstance(var, Size) and var.range.conditions for var in behind):
        parts.append("assuming no class is empty")
    return parts


def as_typed(sheet: Worksheet, equation: Equation) -> Expr:
    return sp.Tuple(*sheet.sides(equation)) if isinstance(equation, Claim) else equation.definition
