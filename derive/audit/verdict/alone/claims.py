"""Rules for a link that claims nothing, and for one that holds. They come before all others."""

from flint import arb

from derive.audit.meaning.alone import values
from derive.audit.meaning.alone.joint import is_information
from derive.audit.meaning.alone.names import is_conventional
from derive.audit.report import AGREES, CONDITION, DEFINITION, UNCHECKED
from derive.audit.syntax.trees import Tree
from derive.audit.syntax.words import is_density
from derive.audit.verdict.alone import wording
from derive.audit.verdict.alone.inquiry import Inquiry
from derive.audit.verdict.rules import Rules

CLAIMS = Rules()
rule = CLAIMS.rule


def definition_of(name: Tree, body: Tree) -> str:
    if any(part.form == name.form for part in body.nodes):
        return f"an update of {name.tex}, or an equation for it"
    return f"{'a definition' if body.has('name') else 'a value'} of {name.tex}"


@rule(CONDITION, fires="$$x > 0$$", spares=r"$$x^2 + 1 > 2 x$$")
def bound_on_a_name(case: Inquiry) -> str | None:
    link = case.link
    if link.order and not case.setting.is_step and min(len(side.nodes) for side in link.sides) < 3:
        return None if case.facts.reach(link.sides) else "a bound"
    return None


@rule(DEFINITION, fires="$y = a x + b$", spares="$y = a x$, so $y = x a$")
def new_name(case: Inquiry) -> str | None:
    """A name that nothing has mentioned yet can only be defined."""
    link, facts = case.link, case.facts
    name = link.named
    if link.order or name is None or name.kind in ("moment", "term"):
        return None
    if name is link.right and case.setting.is_step:
        return None
    if any(part.form == name.form for part in link.formula.nodes):
        return None
    symbol = next(part.text for part in name.nodes if part.kind == "name")
    trees = [d.body for d in facts.reach([link.formula])]
    trees += [
        side
        for own in (*link.premises.assumed, *link.premises.likely)
        for side in (own.left, own.right)
    ]
    earlier = facts.direct(name)
    is_known = earlier or any(node.text == symbol for tree in trees for node in tree.nodes)
    is_usual = name.kind == "call" and (
        is_conventional(name) or (symbol == "p" and bool(facts.laws))
    )
    is_usual |= is_density(name) and any(map(is_density, link.formula.nodes))
    is_usual |= is_information(name) and any(map(is_information, link.formula.nodes))
    is_usual = is_usual and symbol not in (r"\sigma", r"\phi", r"\varphi", r"\Psi")
    is_value = link.formula.kind == "number" and any(d.is_value for d in earlier)
    is_own = any(
        d.origin.span is link.origin.span and link.formula in d.body.nodes for d in earlier
    )
    return (
        definition_of(name, link.formula)
        if is_value or is_own or not (is_known or is_usual)
        else None
    )


@rule(DEFINITION, fires="$y = a x$. Again, $y = a x$.", spares="$y = 2 a x$, so $y = x a + a x$.")
def repeated(case: Inquiry) -> str | None:
    link = case.link
    if link.left.tex == link.right.tex:
        return "both sides are the same"
    forms = {link.left.form, link.right.form}
    pairs = [(d.head, d.body, d.origin) for d in link.roles.definitions if not d.is_claim]
    pairs += [(e.left, e.right, e.origin) for e in (*link.premises.assumed, *link.premises.likely)]
    earlier = (at for a, b, at in pairs if {a.form, b.form} == forms and not link.order)
    return next((f"it repeats {origin.text}" for origin in earlier), None)


@rule(UNCHECKED, fires="$dx / x = 2 dy$", spares="$d x / x = 2 y$")
def differentials(case: Inquiry) -> str | None:
    def has_one(side: Tree) -> bool:
        products = (node.kids for node in side.nodes if node.kind == "multiply")
        return any(
            kids[-2].tex in ("d", r"\partial") and kids[-1].kind == "name" for kids in products
        )

    return "it relates differentials" if all(map(has_one, case.link.sides)) else None


@rule(UNCHECKED, fires="$A B + c = B A + c$", spares="$a b + c = c + b a$")
def reordered_capitals(case: Inquiry) -> str | None:
    if case.link.roles.may_not_commute and sorted(case.link.left.tex) == sorted(
        case.link.right.tex
    ):
        return "it reorders what may be matrices"
    return None


@rule(AGREES, fires="$(a + b)^2 = a^2 + 2 a b + b^2$", spares="$(a + b)^2 = a^2 + b^2$")
def equal_at_test_points(case: Inquiry) -> str | None:
    return wording.evidence(case.agreement) if case.agreement else None


@rule(AGREES, fires="$2/3 = 0.67$", spares="$2/3 = 0.75$")
def equal_to_the_digits_shown(case: Inquiry) -> str | None:
    for trial in case.failed.values():
        sample = trial.first
        if not (sample and sample.env) or sample.env.point.drawn or values.is_array(sample.left):
            continue
        for side in trial.sides[::-1]:
            figure = side.kids[0] if side.kind == "neg" else side
            is_percent = figure.kind == "divide" and figure.kids[1].text == "100"
            figure = figure.kids[0] if is_percent else figure
            if figure.kind == "number" and "." in figure.text:
                unit = arb(10) ** -(len(figure.text.partition(".")[2]) + 2 * is_percent)
                unit /= 1 + (len(figure.text.lstrip("0.")) < 2)  # one digit is not cut off
                is_current = all(map(case.link.is_current, trial.reading.definitions))
                if abs(sample.left - sample.right) < unit and is_current:
                    return wording.evidence(trial, "numeric, to the digits shown")
    return None


@rule(
    UNCHECKED,
    fires="$$(x+1)^2 - 1 = x^2 + 2x = x(x + 3) = 2x + x x$$",
    spares="$$(x+1)^2 - 1 = x^2 + 2x = x(x + 3) = 3x + x x$$",
)
def sound_again(case: Inquiry) -> str | None:
    """One wrong row gives one alarm."""
    is_mended = case.bridge is not None and case.bridge.agreement is not None
    return "its left side disagrees above; its right side is sound again" if is_mended else None
