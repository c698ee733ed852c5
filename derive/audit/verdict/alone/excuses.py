"""Rules for a mend that only stands in for something that the author knows.

Each takes a slip, the side that it is on, and the other side.
"""

import itertools
import re

from derive.audit.report import CONDITION, DEFINITION, UNCHECKED
from derive.audit.syntax.trees import Tree
from derive.audit.verdict import slips
from derive.audit.verdict.alone.mends import PLAIN_KINDS, Mend
from derive.audit.verdict.rules import Decision, Rules
from derive.audit.verdict.slips import Edit

COMPUTED = ("derivative", "integral", "limit")
SMALL, LARGE = 7, 14  # nodes: as many as a + b = c d has, and twice that
EXCUSES = Rules()
excuse = EXCUSES.rule


def excused(mend: Mend) -> Decision | None:
    sides = mend.trial.sides
    found = (EXCUSES.first(mend, s, sides[s.side], sides[1 - s.side]) for s in mend.slips)
    return next(filter(None, found), None)


def _outline(node: Tree) -> str:
    """The same for two formulas that differ only in their numbers."""
    return re.sub(r"number0:[\d.]+", "", node.form)


def _differences_of_equals(side: Tree) -> int:
    """An edit that makes one, as θ - θ, only erases a term."""
    pairs = (node.kids for node in side.nodes if node.kind == "add" and len(node.kids) == 2)
    return sum(
        second.kind == "neg" and first.form == second.kids[0].form for first, second in pairs
    )


@excuse(
    DEFINITION,
    fires=r"$s = \frac{1}{n-2} \sum_i e_i^2$. Also $s = \frac{1}{n-1} \sum_i e_i^2$.",
    spares=r"$P = (u^2 + c)/2 - M/2$. Collecting terms, $P = (u^2 + c + M)/2$.",
)
def second_definition(mend: Mend, slip: Edit, edited: Tree, other: Tree) -> object:
    link, setting = mend.trial.link, mend.trial.link.setting
    earlier = link.facts.formulas_of(link.named) if link.named and not setting.is_step else []
    if link.named is None or not earlier or earlier[0].is_claim or link.premises.cited:
        return None
    first, formula = earlier[0], mend.sides[slip.side]
    is_variant = _outline(first.body) in (_outline(formula), _outline(edited))
    is_rescaled = slip.old is edited and slip.kind != slips.POWER and not first.body.has(*COMPUTED)
    is_relettered = slip.kind in (slips.SYMBOL, *[slips.INDEX] * (not setting.is_worked_out))
    is_near = first.origin.reaches(link.origin.span) and not setting.is_anew
    is_rewritten = len(formula.nodes) > (SMALL if first.body.has(*COMPUTED) else LARGE)
    is_claimed = is_near and (setting.is_worked_out or is_rewritten)
    is_second = is_variant or is_rescaled or is_relettered or not is_claimed
    return is_second and f"a new definition of {link.named.tex}, after that of {first.origin.text}"


@excuse(CONDITION, fires="$a v + c = a^2 v + c$", spares="$(a + b)^2 = a^2 + 3 a b + b^2$")
def short_equation(mend: Mend, slip: Edit, edited: Tree, other: Tree) -> object:
    trial = mend.trial
    link, sizes = trial.link, [len(side.nodes) for side in mend.sides]
    is_restated = link.named and link.facts.formulas_of(link.named) and other is link.left
    if is_restated and len(mend.slips) == 1 and mend.sides[0].form != mend.sides[1].form:
        return None
    if mend.sides[0].form == mend.sides[1].form:  # as in f(x_1) = f(x_2)
        is_numbered = slip.kind in (slips.INDEX, slips.SYMBOL) and slip.old.has("number")
        is_short = is_numbered or not link.setting.is_step or min(sizes) <= SMALL
    elif len(mend.slips) > 1:
        is_claimed = link.setting.is_step or link.named or other.has(*COMPUTED, "moment")
        is_short = min(sizes) <= SMALL or not (is_claimed or trial.roles.has_arrays)
    else:
        least = LARGE if slip.kind in (slips.FACTOR, slips.SYMBOL) else SMALL
        is_short = sum(sizes) <= least and not (link.setting.is_step or other.has(*COMPUTED))
    is_constant = any(not link.facts.leaves(side, frozenset()) for side in link.sides)
    is_posed = is_constant and not (link.setting.is_step and all(s.tex != "0" for s in link.sides))
    return (is_short or is_posed) and "an equation, and no identity"


@excuse(
    UNCHECKED,
    fires="$$V = x^2 + a y + y a = x^2$$",
    spares=r"$$v = (a + d)^T (a + d) = a^T a - 2 a^T d + d^T d$$",
)
def vanishing_terms(mend: Mend, slip: Edit, edited: Tree, other: Tree) -> object:
    def terms(side: Tree) -> set[str]:
        inside = [side.core.kids[1]] if side.core.kind == "moment" else []
        return {term.form for own in inside or [side] for term in own.flat("add")}

    fewer, more = sorted(map(terms, mend.trial.sides), key=len)
    is_shortened = len(other.nodes) < len(edited.nodes) and slip.kind == slips.SIGN
    has_a_twin = is_shortened and any(
        slip.old in term.nodes and term.tex != twin.tex and term.free_letters == twin.free_letters
        for node in edited.nodes
        if node.kind == "add"
        for term, twin in itertools.permutations(node.kids, 2)
        if term.has("transpose") and twin.has("transpose")
    )
    is_erased = _differences_of_equals(mend.sides[slip.side]) > _differences_of_equals(edited)
    return (
        fewer < more or has_a_twin or is_erased
    ) and "it drops terms, which may be known to vanish"


@excuse(
    UNCHECKED,
    fires=r"$$V = 2 c E[X^2] + c^2 + 1 = c^2 + 1 + 2 c E[X]$$",
    spares=r"$$V = E[(X - c)^2] = E[X^2] - 3 c E[X] + c^2$$",
)
def unknown_values(mend: Mend, slip: Edit, edited: Tree, other: Tree) -> object:
    """An edit inside an expectation, or of a letter, may be what a value or a substitution does."""
    trial = mend.trial
    moments = [
        {n.form for n in side.nodes if n.kind == "moment"}
        for side in (edited, mend.sides[slip.side])
    ]
    is_bound = any(n.kind == "moment" and r"\sim" in n.kids[0].text for n in edited.nodes)
    is_single = len(mend.slips) == 1 or (slip.kind == slips.SYMBOL and is_bound)
    if moments[0] != moments[1] and is_single and not trial.has_laws:
        if not other.has("moment") or slip.kind not in (slips.SIGN, slips.NUMBER):
            return "it rests on the values of its expectations, which are not given"
    left, right = trial.link.leaves(trial.reading)
    is_opaque = trial.has_unknown_terms or (trial.dependent and slip.kind != slips.INDEX)
    if len(mend.slips) == 1 and slip.kind not in PLAIN_KINDS:
        if is_opaque or trial.link.setting.has_a_reason:
            return "it rests on something outside it"
    is_computed = any(side.has(*COMPUTED) for side in trial.sides) and right.keys() <= left.keys()
    # A substitution leaves none of what it replaces.
    is_partial = slip.kind == slips.SYMBOL and any(n.form == slip.new.form for n in edited.nodes)
    is_substitution = left.keys() != right.keys() and not (
        is_computed or is_partial or trial.up_to or trial.reading.given
    )
    if slip.kind in (slips.SYMBOL, slips.FACTOR) and is_substitution and len(mend.slips) == 1:
        return f"it holds with {slip.new.tex} for {slip.old.tex}, which may be a substitution"
    return None


@excuse(
    UNCHECKED,
    fires=r"$(a + i b)^2 = a^2 + 2 i a b + b^2 i^4$",
    spares=r"$(a + i b)^2 = a^2 + 3 i a b + b^2 i^2$",
)
def imaginary_unit(mend: Mend, slip: Edit, edited: Tree, other: Tree) -> object:
    """A sign or a factor of 2 is as wrong for an imaginary letter as for a real one."""
    roles = mend.trial.roles
    has_waves = any(node.text in ("e", "exp", "sin", "cos") for node in roles.nodes)
    units = (edited.free_letters | other.free_letters) - roles.wholes & {"i", *["j"] * has_waves}
    is_exponent = any(n.kind == "power" and n.kids[1] is slip.old for n in edited.nodes)
    is_plain = slip.kind in (slips.SIGN, slips.NUMBER) and not is_exponent
    return units and not is_plain and f"{min(units)} may be the imaginary unit"
