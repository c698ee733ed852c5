"""Finds the fact that a link lacks, and words it as a line that the author can add."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

from derive.audit.meaning.alone import chance
from derive.audit.meaning.alone.facts import Equality, symbol_of
from derive.audit.meaning.alone.points import Interpretation
from derive.audit.meaning.alone.structures import STRUCTURES, SYMMETRIC, MatrixKind
from derive.audit.syntax.trees import Tree, letters_in, made, number, plain
from derive.audit.verdict.alone import wording
from derive.audit.verdict.alone.inquiry import Inquiry
from derive.audit.verdict.alone.link import Link

Guess = tuple[Interpretation, str, str]  # with the fact in words, and in TeX
_COUNTS = ("n", "N", "m", "M")
_SHARES = ("p", "q", "w", r"\pi", r"\alpha", r"\omega", r"\lambda", r"\theta")
_MOST_MATRICES = 4


def guessed(case: Inquiry) -> str | None:
    """Only what the letters make likely is tried."""
    link = case.link
    if not case.failed or (link.named and not link.roles.definitions and not link.roles.moments):
        return None
    guesses = *_structures(link), *_independence(link), *_totals(link)
    for reading, words, tex in guesses:
        if case.holds_under(replace(link.informed(reading), definitions=link.closest.definitions)):
            return f"it holds if {words}, which is not said; % derive: assume {tex}"
    return None


def as_usual(link: Link) -> Interpretation | None:
    """With the matrices symmetric that authors take to be so."""
    matrices = link.roles.matrices[:_MOST_MATRICES] if link.roles.may_have_arrays else []
    own = [m for m in matrices if not link.roles.structure(m) and _is_usual(SYMMETRIC, m, link)]
    structures = frozenset((symbol_of(matrix), SYMMETRIC.name) for matrix in own)
    return replace(link.closest, structures=structures, stated=True) if own else None


def _is_usual(structure: MatrixKind, matrix: Tree, link: Link) -> bool:
    inside = (node.kids[0].core for node in link.roles.nodes if node.kind == "transpose")
    turned = {(node.kids[0] if node.kind == "power" else node).form for node in inside}
    if structure is SYMMETRIC and (matrix.form in turned or len({k.tex for k in matrix.kids}) == 2):
        return False  # nobody transposes what is symmetric, and a block K_uf is not square
    if structure is SYMMETRIC:  # as in the middle of a quadratic form
        products = [node.kids for node in link.roles.nodes if node.kind == "multiply"]
        pairs = (pair for kids in products for pair in itertools.pairwise(kids))
        is_middle = any(
            a.kind in ("transpose", "prime")
            and matrix.form in (b.form, *(k.form for k in b.kids[:1]))
            for a, b in pairs
        )
        if is_middle:
            return True
    return not letters_in(matrix.text.partition("^")[0]).isdisjoint(structure.usual.split())


def _structures(link: Link) -> Iterator[Guess]:
    roles = link.roles
    matrices = (
        [m for m in roles.matrices if not roles.structure(m)] if roles.may_have_arrays else []
    )
    options = [
        (matrix, structure)
        for structure in STRUCTURES.values()
        for matrix in matrices[:_MOST_MATRICES]
        if _is_usual(structure, matrix, link)
    ]
    groups = [[option] for option in options]
    for structure in STRUCTURES.values():  # several at once, each as its letter suggests
        by_letter = {m: own for m, own in options if plain(m.text) in own.usual.split()}
        groups.append(
            list(({m: own for m, own in options if own is structure} | by_letter).items())
        )
        groups.append([option for option in options if option[1] is structure])
    for group in dict.fromkeys(tuple(own) for own in groups if own):
        reading = Interpretation(structures=frozenset((symbol_of(m), own.name) for m, own in group))
        words = wording.listed([f"{m.tex} is {own.name}" for m, own in group])
        stated = (
            own.equations[0].replace("M", f"{{{m.tex}}}" if "^" in m.tex else m.tex)
            for m, own in group
        )
        yield reading, words, ", ".join(stated)


def _independence(link: Link) -> Iterator[Guess]:
    letters = chance.unknown_variables(link.roles, link.fullest)
    # Whoever writes a covariance does not take it to be 0, unless that is the claim.
    is_general = link.left.has("derivative") or (
        link.right.tex != "0" and any(n.text == "Cov" for n in link.right.nodes)
    )
    names = list({n.form: n.tex for n in link.roles.names if plain(n.text) in letters}.values())
    if (
        1 < len(names) <= _MOST_MATRICES
        and not is_general
        and not letters <= set(link.facts.independent)
    ):
        tex = r" \perp ".join(names)
        yield Interpretation(independent=True), f"{wording.listed(names)} are independent", tex


def _totals(link: Link) -> Iterator[Guess]:
    """A count is the sum of its parts, and shares add up to 1."""
    names = {node.tex: node for node in link.roles.names}
    parts: dict[str, list[Tree]] = {}
    for node in names.values():
        if len(node.kids) == 1 and node.kids[0].text not in link.roles.indices:
            parts.setdefault(node.text, []).append(node)
    totals = (
        [(made("add", names["p"], names["q"]), number(1))] if {"p", "q"} <= names.keys() else []
    )
    for symbol, own in parts.items():
        if len(own) > 1 and (symbol in _SHARES or (symbol in _COUNTS and symbol in names)):
            totals.append((made("add", *own), names[symbol] if symbol in _COUNTS else number(1)))
    for node in (node for node in link.roles.own if node.kind == "sum"):
        own = [n for n in node.kids[3].nodes if n.kind == "name" and n.text in (*_SHARES, "y")]
        if own and [index.text for index in own[0].kids] == [node.kids[0].text]:
            totals.append((node.with_kid(3, own[0]), number(1)))
    for left, right in {left.form: (left, right) for left, right in totals}.values():
        if {left.form, right.form} != {side.form for side in link.sides}:
            tex = f"{left.tex} = {right.tex}"
            yield Interpretation(given=(Equality(left, right, link.origin),)), tex, tex
