"""What an equation's evidence assumes."""

import sympy as sp

from derive.calculus.matrices.definiteness import conditions_on_matrices
from derive.calculus.matrices.forms import text
from derive.calculus.worksheet import Worksheet
from derive.core.entries import Claim, Equation
from derive.core.indices import Size
from derive.core.premises import formulas_of, is_condition, mentioned, moved_conditions
from derive.core.symbols import Quantity, interval_text
from derive.verify.evidence import Assumed, Assumption


def assumptions_of(sheet: Worksheet, equation: Equation) -> tuple[Assumption, ...]:
    graph = sheet.derivation.graph
    if isinstance(equation, Claim):
        typed = [formulas_of(equation, graph), *sheet.sizes(equation)]
        free = (name for name in equation.for_all if not name.conditional and name.is_nonnegative)
        found = {Assumption(Assumed.SIGN, x.name, "> 0" if x.is_positive else ">= 0") for x in free}
    else:
        typed, found = [equation, equation.layout or sp.S.Zero], set()
    symbols = mentioned(sp.Tuple(*typed), graph) | sheet.work(equation).conditions
    moved = moved_conditions(sp.Tuple(*typed), graph)
    found |= {Assumption(Assumed.MOVED, q.name, interval_text(q.domain)) for q in moved}
    names = [var for var in symbols if isinstance(var, Quantity)]
    formulas = (*(formulas_of(name, graph) for name in names), *map(sheet.result, names))
    formulas += tuple(duty.left for duty in sheet.work(equation).obligations)
    for form, condition in conditions_on_matrices(sp.Tuple(*typed, *formulas), sheet.graph):
        found.add(Assumption(Assumed.MATRIX, text(form), condition))
    return tuple(sorted(found | {_assumption(var) for var in symbols if is_condition(var)}))


def _assumption(var: Quantity | Size) -> Assumption:
    if isinstance(var, Size):
        return Assumption(Assumed.NONEMPTY, var.name.strip("|"))
    if var.structure:
        return Assumption(Assumed.MATRIX, var.name, f"is {var.structure.value}")
    return Assumption(Assumed.DOMAIN, var.name, interval_text(var.domain))
