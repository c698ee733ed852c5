"""What the evidence for an equation adds to the page: how it was shown, and what that assumed."""

from collections.abc import Mapping

from derive.calculus.chain import IMPLICIT_FUNCTION
from derive.calculus.chance.slopes import UNDER_EXPECTATION
from derive.calculus.integration import CDF_TIMES_DENSITY
from derive.calculus.partials import AWAY_FROM_KINKS, UNDER_INTEGRAL
from derive.core.entries import Claim, Equation
from derive.core.record import Record
from derive.latex.breaking import plain
from derive.latex.glossary import domain_tex
from derive.latex.printer import RELATIONS, Printer
from derive.printing.matrices.display import named
from derive.printing.tex_text import escape
from derive.printing.working.lines import enumeration
from derive.verify.evidence import Assumed, Assumption, Evidence

# A lemma is a clause that can follow "that". These are not, or have a better wording for a paper.
_LEMMAS = {
    IMPLICIT_FUNCTION: "the implicit function theorem applies",
    UNDER_INTEGRAL: "one may differentiate under the integral sign",
    UNDER_EXPECTATION: "one may differentiate under the expectation",
    AWAY_FROM_KINKS: "derivatives are taken away from any kink",
}


def argument(equation: Equation, evidence: Evidence, in_full: bool) -> str:
    """The theorems that carried a claim, in plain text that can follow "by".

    `in_full`, an inequality that needed no theorem gets the plainer rule that proved it.
    """
    if not isinstance(equation, Claim) or not evidence.proof.deductions:
        return ""
    last = evidence.proof.deductions[-1].argument
    rules = last.theorems or (last.rules[:1] if in_full and equation.relation != "=" else ())
    others = [rule for rule in rules if rule != "convexity"]  # which comes with Jensen's inequality
    return enumeration(others) if others else "a convexity argument" * bool(rules)


def assumed(
    evidence: Evidence, record: Record, printer: Printer, matrices: Mapping[str, str]
) -> list[str]:
    """Clauses in LaTeX, each of which can follow "that". `matrices` has the TeX of those."""
    clauses = [_clause(each, record, printer, matrices) for each in evidence.proof.assumptions]
    lemmas = (x for x in evidence.lemmas if x != CDF_TIMES_DENSITY)  # its own step names that one
    return [*dict.fromkeys(clauses), *(escape(_LEMMAS.get(x, x)) for x in lemmas)]


def _clause(
    assumption: Assumption, record: Record, printer: Printer, matrices: Mapping[str, str]
) -> str:
    if assumption.kind is Assumed.MATRIX:
        tex = matrices.get(assumption.name) or plain(printer(named(record.names[assumption.name])))
        return f"${tex}$ {assumption.condition}"
    if assumption.kind is Assumed.NONEMPTY:
        classes = (part for whole in record.ranges for part in whole.parts.values())
        own = (part for part in classes if part.marker.name.strip("|") == assumption.name)
        members = next(map(printer.notation.batch, own), None)
        return f"${members}$ is not empty" if members else "no class is empty"
    name = record.names[assumption.name]
    if assumption.kind is not Assumed.SIGN:
        return f"${domain_tex(name, printer)}$"
    sign, bound = assumption.condition.split()
    return f"${plain(printer(name))} {RELATIONS[sign]} {bound}$"
