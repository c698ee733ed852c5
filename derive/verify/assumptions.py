"""What an equation's evidence assumes."""

import sympy as sp

from derive.calculus.matrices.definiteness import conditions_on_matrices
from derive.calculus.matrices.forms import Form, text
from derive.calculus.matrices.solving import HAS_AN_INVERSE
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
    for form, condition in matrix_conditions(sheet, equation):
        found.add(Assumption(Assumed.MATRIX, text(form), condition))
    return tuple(sorted(found | {_assumption(var) for var in symbols if is_condition(var)}))


def matrix_conditions(sheet: Worksheet, equation: Equation) -> list[tuple[Form, str]]:
    """The matrices that are inverted behind it, or in solving for it, with what each needs."""
    graph = sheet.derivation.graph
    typed = formulas_of(equation, graph) if isinstance(equation, Claim) else equation
    names = [var for var in mentioned(typed, graph) if isinstance(var, Quantity)]
    formulas = [typed, *(formulas_of(name, graph) for name in names), *map(sheet.result, names)]
    duties = (duty for each in (equation, *names) for duty in sheet.work(each).obligations)
    formulas += [duty.left for duty in duties if duty.reason == HAS_AN_INVERSE]
    return conditions_on_matrices(sp.Tuple(*formulas), sheet.graph)


def _assumption(var: Quantity | Size) -> Assumption:
    if isinstance(var, Size):
        return Assumption(Assumed.NONEMPTY, var.name.strip("|"))
    if var.structure:
        return Assumption(Assumed.MATRIX, var.name, f"is {var.structure.value}")
    return Assumption(Assumed.DOMAIN, var.name, interval_text(var.domain))
