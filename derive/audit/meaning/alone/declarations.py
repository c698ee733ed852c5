"""Domains, label sets and shapes, from statements such as x > 0 and from the prose."""

import contextlib
import re
from dataclasses import replace

from derive.audit.limits import Unreadable
from derive.audit.meaning.alone.scope import Domain, Place, Scope
from derive.audit.source import signs
from derive.audit.source.spans import Span
from derive.audit.syntax.atoms import Row, build, show
from derive.audit.syntax.expressions import parse
from derive.audit.syntax.fences import fenced, split
from derive.audit.syntax.statements import Statement
from derive.audit.syntax.trees import Node, plain
from derive.audit.syntax.words import Style

_KINDS = r"(?P<kind>positive|negative|real)(?: real)?(?: (?:number|constant|value|scalar)s?)?"
_BEFORE = re.compile(rf"\b(?:every|all|any|each|a|for) {_KINDS}\s*$")
_AFTER = re.compile(
    rf"\s*(?:be|is|are) (?:an? |any |arbitrary |two |all )*{_KINDS}\s*(?:[.,;]|and|then|$)"
)
_SYMMETRY = re.compile(
    r"(?<![a-z-])s[iy]mm?[eé]tri[cqs]|definite\b(?! integral)|covariance|precision matri"
    "|对称|對稱|対称|대칭|симметр"
)
_NEGATION = re.compile(r"\b(?:not|non|never|no|skew|anti|unless|whether)\b|n't", re.IGNORECASE)
_STRUCTURE = re.compile(
    r"orthonormal|orthogonal matri|unitary|diagonal|idempotent|permutation|singular value|SVD|eigen"
)
_AND = re.compile(r"[\s,]*(?:and)?\s*")
_LONGEST_LIST = 24  # tokens


def _tree(row: Row) -> Node:
    return parse(fenced(row), Style.of([], lambda _: False))


def _constant(row: Row) -> float | None:
    text = show(fenced(row)).replace(r"\infty", "inf")
    return float(text) if re.fullmatch(r"[+-]?(?:\d+\.?\d*|inf)", text) else None


def from_words(spans: list[Span], place: Place, scope: Scope) -> None:
    """As in "for every real number x", or "let a and b be positive"."""
    run: list[Span] = []
    for span in spans:
        scope.mentions_symmetry |= bool(_SYMMETRY.search(f"{span.before} {span.after}"))
        scope.mentions_structure |= bool(_STRUCTURE.search(f"{span.before} {span.after}"))
        clauses = re.split(r"[.;]", span.before)[-1], re.split(r"[.;]", span.after)[0]
        if any(_SYMMETRY.search(words) and not _NEGATION.search(words) for words in clauses):
            with contextlib.suppress(Unreadable):
                pieces = split(split(build(span.tokens[:_LONGEST_LIST]), *signs.RELATIONS)[0], ",")
                scope.symmetric |= {piece[0].text for piece in pieces if len(piece) == 1}
        run = [*run, span] if run and _AND.fullmatch(span.before) else [span]
        said = _BEFORE.search(run[0].before) or _AFTER.match(span.after)
        for own in run if said else ():
            with contextlib.suppress(Unreadable):
                for piece in split(build(own.tokens[:_LONGEST_LIST]), ","):
                    if said and (name := _tree(piece)).is_letter:
                        _declare(name, said["kind"], place, scope)


def _declare(name: Node, kind: str, place: Place, scope: Scope) -> None:
    scope.forget(name)
    tex = name.tex + {"positive": " > 0", "negative": " < 0", "real": ""}[kind]
    low, high = (0 if kind == own else None for own in ("positive", "negative"))
    scope.domains[plain(name.text)] = Domain(tex, place, low, high, is_free=kind == "real")


def from_statement(statement: Statement, place: Place, scope: Scope) -> None:
    for k, relation in enumerate(statement.relations):
        left, right = statement.sides[k : k + 2]
        with contextlib.suppress(Unreadable):
            if relation.text == r"\in":
                _member(_tree(left), right, place, scope)
            elif relation.text == r"\sim":
                scope.random.add(plain(_tree(left).text))
            elif relation.text in (*signs.ORDERS, r"\ne"):
                _order(left, relation.text, right, place, scope)


def _member(name: Node, row: Row, place: Place, scope: Scope) -> None:
    row = tuple(atom for atom in row if not atom.is_sign("&", r"\quad"))
    if name.kind != "name" or not row:
        return
    text, first, tex = plain(name.text), row[0], f"{name.tex} \\in {show(row)}"
    scripts = show((first.sub or ()) + (first.sup or ()))
    if first.text in (r"\mathbb{R}", r"\R", r"\mathbf{R}", r"\Re", "R"):
        if "+" in scripts or ">" in scripts:
            scope.domains[text] = Domain(tex, place, low=0)
        elif first.sup:
            rank = 1 + any(atom.is_sign(r"\cdot") for atom in first.sup)
            if len({show(side) for side in split(first.sup, r"\cdot")}) > 1:
                scope.oblong.add(name.text)
            scope.ranks[name.family] = rank - (rank == 2 and first.sup[-1].text == "1")
        else:
            scope.ranks.pop(name.family, None)
            scope.domains[text] = Domain(tex, place, is_free=True)
    elif first.text in (r"\mathbb{N}", r"\mathbb{Z}"):
        scope.domains[text] = Domain(tex, place, low=0, is_whole=True)
    elif first.is_sign(r"\{", "(", "[") and row[-1].is_bare:
        pieces = split(row[1:-1], ",")
        if first.text == r"\{" and show(row[1:-1]) == r"\pm 1":
            scope.domains[text] = Domain(tex, place, members=(-1, 1))
        numbers = [value for piece in pieces if (value := _constant(piece)) is not None]
        if len(numbers) == len(pieces) > 1 and first.text == r"\{":
            scope.domains[text] = Domain(tex, place, members=tuple(numbers))
        elif len(numbers) == len(pieces) == 2:
            low, high = (x if abs(x) < float("inf") else None for x in numbers)
            scope.domains[text] = Domain(tex, place, low, high)


def _order(left: Row, relation: str, right: Row, place: Place, scope: Scope) -> None:
    trees = _tree(left), _tree(right)
    for name, other, is_above in ((trees[0], right, ">"), (trees[1], left, "<")):
        bound = _constant(other)
        if name.kind == "name" and bound is not None:
            if relation == r"\ne" or abs(bound) == float("inf"):
                return
            tex, old = (
                f"{trees[0].tex} {relation} {trees[1].tex}",
                scope.domains.get(plain(name.text)),
            )
            if signs.ORDERS[relation][0] == is_above:
                new = Domain(tex, place, low=bound)
            else:
                new = Domain(tex, place, high=bound)
                if old and old.place == place and old.low is not None and old.low < bound:
                    new = replace(new, tex=f"{old.tex}, {tex}", low=old.low)
            if old and old.place != place and _are_apart(old, new):
                scope.forget_functions_of(name)  # their formulas were for the other range
            if not (old and old.members):
                scope.domains[plain(name.text)] = new
            return
    if all(tree.kind == "name" for tree in trees):
        scope.tests.append(Node("test", relation, trees))


def _are_apart(first: Domain, second: Domain) -> bool:
    pairs = (first.high, second.low), (second.high, first.low)
    return any(high is not None and low is not None and high <= low for high, low in pairs)
