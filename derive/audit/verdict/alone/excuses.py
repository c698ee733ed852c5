"""Signs that a link which fails here may be right as its author meant it."""

import itertools
import re

from derive.audit.meaning.alone import values
from derive.audit.syntax.trees import Node, free_letters, plain
from derive.audit.verdict.alone import slips
from derive.audit.verdict.alone.link import Link
from derive.audit.verdict.alone.slips import Slip
from derive.audit.verdict.alone.trials import Trial

COMPUTED = ("derivative", "integral", "limit")
SMALL, LARGE = 7, 14  # nodes


def is_excused(slip: Slip, edited: Node, other: Node, link: Link) -> bool:
    """Whether the edit only stands in for something that the author knows."""
    if _moments(slip.side) != _moments(edited):
        has_a_law = any(plain(node.text) in link.scope.random for node in slip.old.nodes)
        if not other.has("moment") or (has_a_law and slip.kind == slips.POWER):
            return True  # the moments have values that are not known here
    if slip.side.form == other.form and slip.kind in (slips.INDEX, slips.SYMBOL):
        if any(index.kind == "number" for index in slip.old.kids):
            return True  # as in f(x_1) = f(x_2), which is an equation
    if slip.kind == slips.SYMBOL:
        return _is_another_spelling(slip, other) or any(
            node.kind == "integral" and node.kids[0].form == slip.old.form for node in edited.nodes
        )
    is_shortened = len(other.nodes) < len(edited.nodes)
    return slip.kind == slips.SIGN and is_shortened and _is_in_a_cross_term(slip.old, edited)


def _moments(side: Node) -> set[str]:
    return {node.form for node in side.nodes if node.kind == "moment"}


def _is_another_spelling(slip: Slip, other: Node) -> bool:
    """An entry of something symmetric, a component, or a symbol with its index left out."""
    if slip.old.text != slip.new.text:
        return False
    old, new = (sorted(index.form for index in name.kids) for name in (slip.old, slip.new))
    is_loose = "mathbf" in slip.old.text or len(other.nodes) < LARGE or other.has(*COMPUTED)
    return old == new or (len(old) != len(new) and is_loose)


def _is_in_a_cross_term(part: Node, side: Node) -> bool:
    """Both of a'b + b'a vanish if a and b are orthogonal, and a sign would cancel them too."""
    sums = (node.kids for node in side.nodes if node.kind == "add")
    return any(
        part in term.nodes and term.tex != twin.tex and free_letters(term) == free_letters(twin)
        for terms in sums
        for term, twin in itertools.permutations(terms, 2)
        if all(x.kind == "multiply" and x.has("transpose") for x in (term, twin))
    )


def has_no_slope(trial: Trial) -> bool:
    """A derivative that is plainly 0 is of something whose dependence was given in words."""
    if trial.first is None or trial.left.core.kind != "derivative":
        return False
    return all(x.contains(0) for x in values.entries(trial.first.left))


def is_loosely_written(link: Link) -> bool:
    """As p_{y_i} is, where y_i is no whole number here, or a formula for y that is one for ŷ."""
    names = [node for node in link.roles.nodes if node.kind == "name"]
    defined = {definition.name.text for definition in link.fullest.definitions}
    estimates = {r"\hat{y}"} - defined if "y" in defined else set()
    return any(
        name.text in estimates or any(re.match(r"[yzc][_^]", index.tex) for index in name.kids)
        for name in names
    )


def is_complex(link: Link) -> bool:
    """Whether i or j may be the imaginary unit."""
    letters = (free_letters(link.left) | free_letters(link.right)) - link.roles.wholes
    free = {name for name, domain in link.scope.domains.items() if domain.is_free}
    has_waves = any(node.text in ("e", "exp", "sin", "cos") for node in link.roles.nodes)
    return bool(letters & {"i", r"\imath", *["j"] * has_waves} - free)
