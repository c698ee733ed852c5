"""Signs that a link which fails here may be right as its author meant it."""

import itertools
import re

from derive.audit.meaning.alone import values
from derive.audit.syntax.trees import Node, free_letters, plain
from derive.audit.syntax.words import MOMENTS
from derive.audit.verdict.alone import slips
from derive.audit.verdict.alone.link import Link
from derive.audit.verdict.alone.slips import Slip
from derive.audit.verdict.alone.trials import Trial

COMPUTED = ("derivative", "integral", "limit")
SMALL, LARGE = 7, 14  # nodes
_NESTED = re.compile(r"(?:[yzc]|\\pi|\\sigma)[_^(]")
_EXPECTATION = re.compile(r"E|\\\w+\{E\}")
_OFTEN_SPECIAL = {*"HPQUV", r"\Gamma", r"\Lambda"}


def is_excused(slip: Slip, edited: Node, other: Node, trial: Trial) -> bool:
    """Whether the edit only stands in for something that the author knows."""
    link = trial.link
    if slip.kind not in (slips.SIGN, slips.NUMBER) and _may_be_special(slip, trial):
        return True
    if free_letters(slip.old) & trial.reading.tied and slip.kind == slips.SHIFT:
        return True  # a vector may have d + 1 entries
    is_flat = trial.roles.has_arrays and not trial.reading.arrays and trial.reading.tied
    if is_flat and slip.kind != slips.SIGN:
        return True  # every sum has one term here
    if slip.kind == slips.ORDER and any(n.text == "entry" for n in edited.nodes):
        return True  # W_ij may be W_ji
    if slip.kind == slips.SIGN and slip.old is edited and other.has("derivative"):
        direct = link.scope.direct(other)
        if any(definition.place.section != link.place.section for definition in direct):
            return True  # a likelihood becomes a loss by a few words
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


def _may_be_special(slip: Slip, trial: Trial) -> bool:
    """Whether the matrices may be orthogonal, diagonal or the like, which test points are not."""
    matrices = {plain(text) for (text, _), rank in trial.roles.ranks.items() if rank == 2}
    touched = {plain(node.text) for part in (slip.old, slip.new) for node in part.nodes}
    if slip.kind != slips.FACTOR and trial.reading.arrays and not touched & matrices:
        return False
    scope = trial.link.scope
    is_said = scope.mentions_structure or scope.mentions_symmetry
    return bool(matrices & _OFTEN_SPECIAL or (matrices and (is_said or not trial.reading.arrays)))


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
    """Whether it has notation that test points do not model.

    Such are p_{y_i}, a formula for y that is one for ŷ, Var X, E_t x, and E[E[Y | X]].
    """
    nodes = link.roles.nodes
    defined = {definition.name.text for definition in link.fullest.definitions}
    odd = {r"\hat{y}"} - defined if "y" in defined else set()
    odd |= {word for word in MOMENTS if len(word) > 1 and word.isalpha()}
    factors = (kid for node in nodes if node.kind == "multiply" for kid in node.kids[:-1])
    if any(kid.kind == "name" and kid.kids and _EXPECTATION.fullmatch(kid.text) for kid in factors):
        return True
    inner = (part for node in nodes if node.kind == "moment" for part in node.nodes[1:])
    return any(part.kind == "moment" and "|" in part.kids[0].text for part in inner) or any(
        node.text in odd or any(_NESTED.match(index.tex) for index in node.kids)
        for node in nodes
        if node.kind == "name"
    )


def is_complex(link: Link) -> bool:
    """Whether i or j may be the imaginary unit."""
    letters = (free_letters(link.left) | free_letters(link.right)) - link.roles.wholes
    free = {name for name, domain in link.scope.domains.items() if domain.is_free}
    has_waves = any(node.text in ("e", "exp", "sin", "cos") for node in link.roles.nodes)
    return bool(letters & {"i", r"\imath", *["j"] * has_waves} - free)
