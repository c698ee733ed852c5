"""Domains, shapes, structures and laws, from statements such as x > 0 and from the prose."""

import re
from collections.abc import Iterator

from derive.audit.limits import leniently
from derive.audit.meaning import laws
from derive.audit.meaning.alone.facts import (
    INDEX_LETTERS,
    Facts,
    Independence,
    Origin,
    Restriction,
    StatedLaw,
    StatedRange,
    StatedShape,
    StatedStructure,
    symbol_of,
)
from derive.audit.meaning.alone.letters import symbols_in
from derive.audit.meaning.alone.structures import STRUCTURES, SYMMETRIC
from derive.audit.source import signs
from derive.audit.source.spans import MathSpan
from derive.audit.syntax.atoms import Row, show
from derive.audit.syntax.builder import build
from derive.audit.syntax.expressions import parsed, tree_of
from derive.audit.syntax.fences import fenced, split, unpunctuated
from derive.audit.syntax.statements import Statement
from derive.audit.syntax.trees import NONE, Tree, plain
from derive.audit.syntax.words import is_normal

_KINDS = (
    r"(?P<kind>positive|non-?negative|negative|real)(?: real)?"
    r"(?: (?:number|constant|value|scalar|weight|parameter)s?)?"
)
_SIGN_BEFORE = re.compile(rf"\b(?:every|all|any|each|a|for|with|some) {_KINDS}\s*$")
_SIGN_AFTER = re.compile(
    rf"\s*(?:be|is|are) (?:an? |any |arbitrary |two |all )*{_KINDS}\s*(?:[.,;]|and|then|$)"
)
# The words that describe a symbol: "a symmetric matrix $A$", or "$A$ is a symmetric matrix".
_WORDS_BEFORE = re.compile(r"(?:\b(?!(?:of|and|with|in|to|by|is|then)\b)[\w-]+,? +){1,5}$")
_WORDS_AFTER = re.compile(
    r"\s*(?:be|is|are|denotes?|has|have|an?) "
    r"(?:(?!(?:of|with|in|to|by|then|where|if)\b)[\w,-]+\b ?){1,7}"
)
_NEGATION = re.compile(r"\b(?:not|non|never|no|skew|anti|unless|whether)\b|n't", re.IGNORECASE)
_RANKS = {1: re.compile(r"\bvectors?\W*$"), 2: re.compile(r"\bmatri(?:x|ces)\W*$")}
_INDEPENDENT = re.compile(
    r"(?<!linearly )(?<!conditionally )\b(?:independent(?:ly)?(?! of| variable)|i\.?i\.?d)", re.I
)
_IDENTICAL = re.compile(r"identical|i\.?i\.?d", re.IGNORECASE)
_AS_A_FUNCTION = re.compile(
    r"(?:as (?:a )?functions? of|depend\w* on|involv\w+|(?:constants?|terms) in)\s*$",
    re.IGNORECASE,
)
_AND = re.compile(r"[\s,]*(?:and)?\s*")
_REALS = (r"\mathbb{R}", r"\R", r"\mathbf{R}", r"\Re", "R", r"\mathcal{R}")
_LONGEST_LIST = 60  # tokens


def _constant(row: Row) -> float | None:
    text = show(fenced(row)).replace(r"\infty", "inf")
    return float(text) if re.fullmatch(r"[+-]?(?:\d+\.?\d*|inf)", text) else None


def _names(row: Row) -> Iterator[Tree]:
    """The names in a list, such as x_1, ..., x_n."""
    for piece in split(fenced(row), ","):
        with leniently():
            if (name := tree_of(piece)).kind == "name":
                yield name


def _subject(span: MathSpan) -> list[Tree]:
    """The names that a span starts with."""
    with leniently():
        if len(span.tokens) < _LONGEST_LIST:
            return list(_names(split(build(span.tokens), *signs.RELATIONS)[0]))
    return []


def from_words(spans: list[MathSpan], facts: Facts) -> None:
    """As in "for every real number x", or "let A and B be symmetric"."""
    runs: list[list[MathSpan]] = []
    for span in spans:
        if runs and _AND.fullmatch(span.before):
            runs[-1].append(span)
        elif not span.is_assumption:
            runs.append([span])
    for run in runs:
        before, after = run[0].before, run[-1].after
        described = (_WORDS_BEFORE.search(before), _WORDS_AFTER.match(after))
        phrases = [own[0] for own in described if own and not _NEGATION.search(own[0])]
        sign = _SIGN_BEFORE.search(before) or _SIGN_AFTER.match(after)
        if _AS_A_FUNCTION.search(before):
            facts.variables = frozenset(plain(name.text) for span in run for name in _subject(span))
        for span in run if phrases or sign else ():
            origin = Origin(span, span.line)
            for name in _subject(span):
                if sign and name.is_letter:
                    _declare_a_sign(name, sign["kind"], origin, facts)
                for phrase in phrases:
                    _describe(name, phrase, origin, facts)


def _declare_a_sign(name: Tree, kind: str, origin: Origin, facts: Facts) -> None:
    facts.forget(name)
    low, high = (None, None) if kind == "real" else (None, 0) if kind == "negative" else (0, None)
    tex = name.tex + " > 0" * (low == 0) + " < 0" * (high == 0)
    facts.domains[plain(name.text)] = StatedRange(tex, origin, low, high, is_free=kind == "real")


def _describe(name: Tree, phrase: str, origin: Origin, facts: Facts) -> None:
    symbol = symbol_of(name)
    for rank, pattern in _RANKS.items():
        if pattern.search(phrase) and len(getattr(facts.shapes.get(symbol), "sizes", ())) != rank:
            facts.shapes[symbol] = StatedShape((NONE,) * rank, origin)
    for structure in STRUCTURES.values():
        is_a_cross_block = len({index.tex for index in name.kids}) == 2 and structure is SYMMETRIC
        if structure.said.search(phrase) and not is_a_cross_block:
            facts.structures[symbol] = StatedStructure(structure.name, origin)
    if _INDEPENDENT.search(phrase):
        facts.independent[plain(name.text)] = Independence(bool(_IDENTICAL.search(phrase)), origin)


def from_statement(statement: Statement, origin: Origin, facts: Facts) -> None:
    for k, relation in enumerate(statement.relations):
        rows = [*statement.others * (not k), statement.sides[k]]
        right = statement.sides[k + 1]
        with leniently():
            if relation.text == r"\sim":
                _law(rows, relation.note, right, origin, facts)
            elif relation.text in (*signs.ORDERS, r"\ne"):
                for row in rows[::-1]:
                    _order(row, relation.text, right, origin, facts)
            elif relation.text in (r"\in", r"\succ", r"\succeq", r"\perp"):
                for name in (name for row in rows for name in _names(row)):
                    if relation.text == r"\in":
                        _member(name, unpunctuated(fenced(right)), origin, facts)
                    elif relation.text != r"\perp":
                        facts.structures[symbol_of(name)] = StatedStructure(SYMMETRIC.name, origin)
                    else:
                        for own in (name, *_names(right)):
                            facts.independent[plain(own.text)] = Independence(False, origin)


def as_structure(left: Tree, right: Tree, origin: Origin, facts: Facts) -> bool:
    """Whether the equation says what kind a matrix is, as M = Mᵀ does. If so, that is noted."""
    names = [n for side in (left, right) for n in side.nodes if n.kind == "name"]
    matrix = next((name for name in names if plain(name.text) != "I"), None)
    if matrix is None or not re.search("[A-Z]", matrix.text):
        return False
    short = {
        n: parsed("I" if plain(n.text) == "I" else "M")
        for n in names
        if plain(n.text) == "I" or n.form == matrix.form
    }
    forms = {side.replaced(short).form for side in (left, right)}
    for structure in STRUCTURES.values():
        if any(forms == {parsed(x).form for x in own.split("=")} for own in structure.equations):
            known = facts.structures.get(symbol_of(matrix))
            if not (known and (known.name, structure.name) == ("orthogonal", "orthonormal")):
                facts.structures[symbol_of(matrix)] = StatedStructure(structure.name, origin)
            return True
    return False


def _law(rows: list[Row], note: str, right: Row, origin: Origin, facts: Facts) -> None:
    subject, *given = split(fenced(rows[-1]), r"\mid")
    letters = frozenset(plain(name.text) for row in given for name in _names(row))
    family = None
    parameters: tuple[Tree, ...] = ()
    with leniently():
        row = unpunctuated(fenced(right))
        if len(row) > 1 and row[-1].kind == "fence":
            parameters = tuple(map(tree_of, split(row[-1].parts[0], ",")))
            spelling = "".join(atom.text for atom in row[:-1])
            family = laws.family_of(spelling, len(parameters)) if not row[0].sup else None
    for name in (name for row in (*rows[:-1], subject) for name in _names(row)):
        text = plain(name.text)
        facts.forget(name)
        facts.laws[text] = StatedLaw(name, family, parameters if family else (), letters, origin)
        if _INDEPENDENT.search(note) or note.startswith("ind"):
            facts.independent[text] = Independence(note.startswith("iid"), origin)
    if family is laws.NORMAL:
        _covariance(parameters[1], origin, facts)


def from_densities(side: Tree, origin: Origin, facts: Facts) -> None:
    for node in side.nodes:
        if is_normal(node) or is_normal(node, 2):
            _covariance(node.kids[-1], origin, facts)


def _covariance(spread: Tree, origin: Origin, facts: Facts) -> None:
    """K is symmetric if a normal law has K, its inverse, or c K + σ² I as its covariance."""
    names = [node for node in symbols_in(spread.nodes) if re.search("[A-Z]", node.text)]
    matrices = [name for name in names if plain(name.text) != "I"]
    if len(matrices) == 1 and not spread.has("transpose", "call", "function", "prime"):
        if symbol_of(matrices[0]) not in facts.structures:
            facts.structures[symbol_of(matrices[0])] = StatedStructure(SYMMETRIC.name, origin)


def _member(name: Tree, row: Row, origin: Origin, facts: Facts) -> None:
    if len(row) != 1:
        return
    text, (own,), tex = plain(name.text), row, f"{name.tex} \\in {show(row)}"
    is_positive = re.search(r"[>]|\\ge|^\++$", show(own.sub or ())) or show(own.sup or ()) == "+"
    if own.text in _REALS:
        if is_positive:
            facts.domains[text] = StatedRange(tex, origin, low=0)
        if own.sup and show(own.sup) != "+":
            sizes = tuple(map(_size, split(own.sup, r"\cdot")))
            facts.shapes[symbol_of(name)] = StatedShape(sizes, origin)
        else:
            facts.shapes[symbol_of(name)] = StatedShape((), origin)
            facts.domains.update(
                {} if is_positive else {text: StatedRange(tex, origin, is_free=True)}
            )
        stated = facts.structures.get(symbol_of(name))
        if stated and stated.origin.span.passage != origin.span.passage:
            del facts.structures[symbol_of(name)]  # it is a new matrix
    elif own.text in (r"\mathbb{N}", r"\mathbb{Z}"):
        facts.domains[text] = StatedRange(tex, origin, low=0, is_whole=True)
    elif own.kind == "fence" and own.is_bare:
        pieces = split(own.parts[0], ",")
        if show(row) == r"\{\pm1\}":
            facts.domains[text] = StatedRange(tex, origin, members=(-1, 1))
        numbers = [value for piece in pieces if (value := _constant(piece)) is not None]
        if len(numbers) == len(pieces) > 1 and own.text == r"\{":
            facts.domains[text] = StatedRange(tex, origin, members=tuple(numbers))
        elif len(numbers) == len(pieces) == 2:
            low, high = (x if abs(x) < float("inf") else None for x in numbers)
            facts.domains[text] = StatedRange(tex, origin, low, high)


def _size(row: Row) -> Tree:
    """The θ of a size D_θ is a label, and no index."""
    size = tree_of(row).core
    is_labelled = size.kind == "name" and size.kids and not size.free_letters <= INDEX_LETTERS
    return Tree("label", size.tex) if is_labelled else size


def _order(left: Row, relation: str, right: Row, origin: Origin, facts: Facts) -> None:
    trees = tree_of(fenced(left)), tree_of(unpunctuated(fenced(right)))
    for name, other, is_above in ((trees[0], right, ">"), (trees[1], left, "<")):
        bound = _constant(unpunctuated(other))
        if name.kind == "name" and bound is not None:
            if relation == r"\ne" or abs(bound) == float("inf"):
                return
            tex = f"{trees[0].tex} {relation} {trees[1].tex}"
            old = facts.domains.get(plain(name.text))
            is_low = signs.ORDERS[relation][0] == is_above
            new = (
                StatedRange(tex, origin, low=bound)
                if is_low
                else StatedRange(tex, origin, high=bound)
            )
            if old and _are_apart(old, new):
                facts.forget_functions(of=name.form)  # their formulas were for the other range
            elif old and old.origin.span is origin.span and not old.is_free:
                low, high = (new.low, old.high) if is_low else (old.low, new.high)
                new = StatedRange(
                    old.tex if tex in old.tex else f"{old.tex}, {tex}", origin, low, high
                )
            if not (old and old.members):
                facts.domains[plain(name.text)] = new
            return
    if not origin.span.is_display:
        test = Tree("test", relation, trees)
        others = [r for r in facts.restrictions if r.test.free_letters != test.free_letters]
        facts.restrictions = [*others, Restriction(test, origin)]


def _are_apart(first: StatedRange, second: StatedRange) -> bool:
    pairs = (first.high, second.low), (second.high, first.low)
    return any(high is not None and low is not None and high <= low for high, low in pairs)
