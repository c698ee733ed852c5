"""`derive show`: the equations with their evidence, or one of them with its steps."""

import difflib
import re
from collections.abc import Iterator

from sympy import Expr

from derive.authoring.project import NO_PROJECT, Project
from derive.authoring.sources import Sources
from derive.calculus.work import every_step
from derive.core.entries import Equation
from derive.core.errors import DerivationError
from derive.core.policy import DEFAULT, Policy
from derive.core.symbols import Quantity
from derive.latex.typesetting import typeset_equation
from derive.latex.web import for_the_web, pieces
from derive.printing.forms import Forms
from derive.printing.notation import Notation
from derive.printing.plain import equation_text, plain_text
from derive.printing.working.equations import statement, working
from derive.printing.working.text import passages_text
from derive.verify.verifier import Verifier


def run(
    what: str,
    name: str | None,
    style: str,
    policy: Policy = DEFAULT,
    notation_file: str | None = None,
    project: Project = NO_PROJECT,
) -> int:
    """`style` is "text", "latex" or "markdown"."""
    sources = Sources([what], project, notation_file)
    derivation = sources.loaded[0].derivation
    notation = sources.notations().get(derivation.name, Notation())
    verifier, equations = Verifier(derivation, policy), list(derivation.equations)
    if name is not None:
        names = [equation.name for equation in equations]
        equations = [e for e in equations if name in (e.name, notation.label(e))]
        if not equations:
            close = difflib.get_close_matches(name, names, 1)
            hint = (
                f"did you mean '{close[0]}'?" if close else f"run 'derive show {what}' for a list"
            )
            raise DerivationError(f"{derivation.name} has no equation '{name}'; {hint}")
    forms = Forms(verifier.sheet, notation)
    for equation in equations:
        evidence = verifier.evidence(equation)
        if style == "text":
            print("\n".join(_as_text(verifier, forms, equation, name is not None)))
            continue
        own = typeset_equation(forms, equation)
        # One equation comes with its working, and a list with the results alone.
        is_worked = name is not None and evidence.holds and own.has_steps
        parts = list(pieces(own.working if is_worked else own.statement))
        if style == "latex":
            print(f"% {equation.name}: {evidence}")
            for words, formulas in parts:
                print(*[words] * bool(words), *(f"\\[\n{tex}\n\\]" for tex in formulas), sep="\n")
        else:
            print(f"<!-- {equation.name}: {str(evidence).replace('-->', '->')} -->\n")
            for words, formulas in parts:
                print(*[f"{words}\n"] * bool(words), *map(_markdown, formulas), sep="\n")
    return 0 if all(verifier.evidence(equation).holds for equation in equations) else 1


def _as_text(verifier: Verifier, forms: Forms, equation: Equation, in_full: bool) -> Iterator[str]:
    if isinstance(equation, Quantity):
        for each in (*forms.auxiliaries(equation), equation):
            yield equation_text(verifier.sheet, each, _printed(forms, each))
        if not in_full:
            yield from (f"    {line}" for line in passages_text(statement(forms, equation)[1:]))
    else:
        yield equation_text(verifier.sheet, equation)
    yield from (f"    {line}" for line in (_steps(verifier, forms, equation) if in_full else ()))
    yield f"    {equation.name}: {verifier.evidence(equation)}"


def _printed(forms: Forms, quantity: Quantity) -> Expr | None:
    """A layout is for the page. The terminal shows the result behind it."""
    is_laid_out = quantity.layout is not None or forms.is_spelled_out(quantity)
    return None if is_laid_out else forms.of(quantity)


def _markdown(tex: str) -> str:
    # GitHub's renderer refuses \operatorname.
    tex = re.sub(r"\\operatorname\*?\{(\w+)\}", r"\\mathop{\\mathrm{\1}}", for_the_web([tex]))
    return f"$$\n{tex}\n$$\n"


def _steps(verifier: Verifier, forms: Forms, equation: Equation) -> list[str]:
    work, lines = verifier.sheet.work(equation), []
    if isinstance(equation, Quantity):
        lines.append(f"given as: {plain_text(equation.definition)}")
    if not verifier.evidence(equation).holds:  # how far the calculus got
        lines += [f"{step.rule}: {plain_text(step.after)}" for step in every_step(work.steps)]
    elif (worked := working(forms, equation)) is not None:
        lines += passages_text(worked.passages)
    for duty in work.obligations:
        relation = f"{plain_text(duty.left)} {duty.relation} {plain_text(duty.right)}"
        lines.append(f"to prove, {duty.reason}: {relation}")
    if isinstance(equation, Quantity) and equation.layout is not None:
        lines.append(f"to prove, the printed layout: {plain_text(equation.layout)}")
    return lines + [f"assuming {each}" for each in verifier.evidence(equation).proof.assumptions]
