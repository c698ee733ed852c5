"""Says what an equation's evidence is, how far it goes, and what it assumes."""

from collections.abc import Iterable

import sympy as sp
from sympy import Expr

from derive.calculus.worksheet import Worksheet
from derive.core.entries import Claim, Equation
from derive.core.nodes import Slope
from derive.core.symbols import Quantity
from derive.oracle.reference import DIGITS
from derive.verify.evidence import Assumed, Assumption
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


def assumptions(equation: Equation, assumed: Iterable[Assumption]) -> list[str]:
    parts, domains, moved, classes = [], [], [], False
    for each in assumed:
        if each.kind is Assumed.SIGN:
            parts.append(f"for any {each}")
        elif each.kind is Assumed.MATRIX:
            parts.append(f"assuming {each}")
        elif each.kind is Assumed.NONEMPTY:
            classes = True
        elif each.kind is Assumed.MOVED:
            moved.append(each.name)
        elif each.name == equation.name:
            parts.append(f"assumed to lie in {each.condition}")
        else:
            domains.append(each.name)
    parts += [f"assuming the domain of {', '.join(domains)}"] * bool(domains)
    parts += [f"assuming that of {', '.join(moved)} as symbols move"] * bool(moved)
    return parts + ["assuming no class is empty"] * classes


def as_typed(sheet: Worksheet, equation: Equation) -> Expr:
    return sp.Tuple(*sheet.sides(equation)) if isinstance(equation, Claim) else equation.definition
