"""Each equation as it is stated, and with its working."""

from dataclasses import replace

import sympy as sp
from sympy import Expr, S

from derive.calculus.work import StepRule
from derive.core import nodes
from derive.core.entries import Claim, Equation
from derive.core.matrices import ArrayRoot, Optimum
from derive.core.recurrences import Recurrence
from derive.core.symbols import Auxiliary, Quantity
from derive.printing.forms import Forms
from derive.printing.matrices.working import uses_matrices
from derive.printing.symbols import is_call, slope_behind, typed_side
from derive.printing.working.algebra import Algebra, at_its_root
from derive.printing.working.derivatives import derivative_working, heading_of, needed_by
from derive.printing.working.lines import CITED, Line, Passage, Words, Working, words
from derive.printing.working.recurrences import induction_working, through_recurrences


def statement(forms: Forms, equation: Equation) -> list[Passage]:
    """The result alone, after its abbreviations and before any partials that it is left in."""
    own = Passage(Words(), (*_abbreviations(forms, equation), line_of(forms, equation)))
    if isinstance(equation, Claim):
        return [own]
    if _has_matrix_working(forms, equation):
        return [own, *forms.with_matrices(equation).needed()]
    return [own, *needed_by(forms.tree(equation), forms.of(equation))]


def working(forms: Forms, equation: Equation) -> Working | None:
    """None for a definition, which has nothing to work out."""
    is_claim, typed = isinstance(equation, Claim), typed_side(equation)
    is_averaged = forms.sheet.work(equation).has_step(StepRule.AVERAGE)
    if not (
        is_claim or equation.steps or typed.has(*nodes.INSTRUCTIONS, sp.Integral) or is_averaged
    ):
        return None
    result = line_of(forms, equation)
    if forms.sheet.work(equation).stuck:
        found = Working((Passage(Words(), (result,)),))
    elif forms.is_recurrent(equation) and (told := _of_recurrences(forms, equation, result)):
        return told
    elif _has_matrix_working(forms, equation):
        heading = (
            heading_of(typed)
            if isinstance(typed, nodes.Slope)
            else words("Solving for {}", equation)
        )
        found = Working(tuple(forms.with_matrices(equation).passages(result)), heading)
    elif isinstance(typed, nodes.Slope) and not equation.steps:
        found = _of_derivative(forms, equation, typed, result)
    else:
        found = Algebra(equation, forms.shortener(equation), forms.check).working(result)
    if abbreviations := _abbreviations(forms, equation):
        *before, last = found.passages
        short = replace(last, lead=Words("For short, write"), lines=abbreviations)
        found = replace(found, passages=(*before, short, last))
    return found


def _of_recurrences(forms: Forms, equation: Equation, result: Line) -> Working | None:
    if isinstance(equation, Claim):
        return induction_working(forms.sheet, equation, forms.shortener(equation).tidied, result)
    if not isinstance(equation.definition, nodes.Slope) or equation.steps:
        return None
    names, lines = forms.auxiliaries(equation), _abbreviations(forms, equation)
    return through_recurrences(equation.definition, names, lines, result)


def _has_matrix_working(forms: Forms, equation: Equation) -> bool:
    if forms.is_recurrent(equation):
        return False
    if isinstance(equation, Claim) or equation.steps or equation.layout is not None:
        return False
    is_worked = isinstance(equation.definition, nodes.Slope | ArrayRoot | Optimum)
    return (
        is_worked and uses_matrices(forms.sheet, equation) and not forms.sheet.work(equation).stuck
    )


def _of_derivative(forms: Forms, equation: Equation, slope: nodes.Slope, result: Line) -> Working:
    tree, form = forms.tree(equation), result.sides[-1]
    if isinstance(equation, Claim):
        if tree is None or not (tree.uses or tree.cases or equation.relation != "="):
            return Working((Passage(Words(), (result,)),))
        return derivative_working(slope, tree, result)
    named = [name for name in sp.ordered(form.atoms(Quantity)) if _is_shown_derivative(name)]
    if tree is None and named:
        own = replace(result, uses=tuple(name.name for name in named))
        passage = Passage(Words(f"By the chain rule{CITED},"), (own,))
        return replace(derivative_working(slope, None, result), passages=(passage,))
    return derivative_working(slope, tree, result)


def _is_shown_derivative(name: Quantity) -> bool:
    return slope_behind(name) is not None and not name.tex and not isinstance(name, Auxiliary)


def _abbreviations(forms: Forms, equation: Equation) -> tuple[Line, ...]:
    names = forms.auxiliaries(equation) if isinstance(equation, Quantity) else []
    return tuple(line_of(forms, name) for name in names)


def line_of(forms: Forms, equation: Equation) -> Line:
    if isinstance(equation, Claim):
        claim: Claim = equation
        sides = claim.left, claim.right
        return Line(claim.name, sides, relation=claim.relation, at=tuple(claim.at.items()))
    return Line(equation.name, _sides(forms, equation), equation.within)


def _sides(forms: Forms, quantity: Quantity) -> tuple[Expr, ...]:
    final, definition = forms.of(quantity), quantity.definition
    if isinstance(final, nodes.Root) and isinstance(definition, nodes.Root):
        return at_its_root(quantity, forms.sheet.graph)
    if isinstance(final, Recurrence):
        return quantity, final.by_position(quantity)
    if _is_deviation(final):
        return quantity**2, sp.Mul(
            *(factor.base ** (2 * factor.exp) for factor in sp.Mul.make_args(final))
        )
    return quantity, *[definition] * _is_worth_showing(quantity, final), final


def _is_deviation(form: Expr) -> bool:
    """Whether it is the root of a mean, or of a sum over its weights. Its square is printed."""
    factors = sp.Mul.make_args(form)
    if not all(factor.is_Pow and abs(factor.exp) == S.Half for factor in factors):
        return False
    kind = nodes.Total if len(factors) > 1 else nodes.Mean
    return any(isinstance(factor.base, kind) and factor.exp > 0 for factor in factors)


def _is_worth_showing(quantity: Quantity, final: Expr) -> bool:
    definition = quantity.definition
    if definition == final or definition.has(nodes.Solution):
        return False
    return not isinstance(quantity, Auxiliary) and all(map(is_call, definition.atoms(nodes.At)))
