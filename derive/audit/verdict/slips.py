"""The single edits that would undo a slip of the pen. Both modes search among them."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from derive.audit.syntax.trees import (
    BINDERS,
    Tree,
    function,
    inverted,
    made,
    negated,
    number,
    plain,
)
from derive.audit.syntax.words import is_density

SIGN, NUMBER, POWER, BRACKET = "a sign", "a number", "a power", "a bracket"
FUNCTION, INDEX, SYMBOL, FACTOR = "a function", "an index", "a symbol", "a factor"
SHIFT, ORDER = "an offset of 1", "a transposition or the order of a product"
INVERSE = "an inverse"
KINDS = (SIGN, NUMBER, POWER, ORDER, INVERSE, BRACKET, FUNCTION, INDEX, SHIFT, SYMBOL, FACTOR)
_TWINS = {"sin": "cos", "sinh": "cosh", "min": "max", "tan": "cot", "sec": "csc", "erf": "erfc"}
_TWINS |= {b: a for a, b in _TWINS.items()}
_TOTALS = ("integral", "sum", "call", "term", "moment", "test")  # as a total probability is
_FIXED = ("e", r"\infty", "I", r"\mathbf{I}", "const")
_NAMES = ("name", "symbol")
_MOST_NAMES = 8
_LONGEST_QUOTE = 40
_ONE, _TWO = number(1), number(2)


@dataclass(frozen=True)
class Edit:
    kind: str
    side: int
    old: Tree
    new: Tree

    @property
    def text(self) -> str:
        advice = f": it would hold with {self.new.tex} for {self.old.tex}"
        if dropped := [k for k in self.old.kids if self.kind == FACTOR and k not in self.new.nodes]:
            advice = f": it would hold without {dropped[0].tex}"
        elif len(self.old.tex) > _LONGEST_QUOTE:
            advice = ""
        return f"{self.kind} is off on the {('left', 'right')[self.side]}{advice}"


def mended(sides: Sequence[Tree], *slips: Edit) -> tuple[Tree, Tree]:
    left, right = sides
    for slip in slips:
        edit = {slip.old: slip.new}
        left, right = (left, right.replaced(edit)) if slip.side else (left.replaced(edit), right)
    return left, right


class Edits:
    """`rank` says which names are arrays. `siblings` are a name's forms with another index.

    `behind` are the formulas that the sides' names stand for, which may have the right index.
    """

    def __init__(
        self,
        sides: Sequence[Tree],
        rank: Callable[[Tree], int] = lambda _: 0,
        siblings: Callable[[Tree], Iterator[Tree]] | None = None,
        behind: Sequence[Tree] = (),
    ) -> None:
        self.sides, self._rank, self._siblings = sides, rank, siblings or self._reindexed
        nodes = [node for side in sides for node in side.nodes]
        heads = {node.kids[0] for node in nodes if node.kind == "call"}
        around = [*nodes, *(node for body in behind for node in body.nodes)]
        indices = [kid for node in around if node.kind == "name" for kid in node.kids]
        names = [n for n in nodes if n.kind in _NAMES and n not in heads and n not in indices]
        self.names = list({n.form: n for n in names if n.text not in _FIXED}.values())[:_MOST_NAMES]
        self.indices = list({node.form: node for node in indices}.values())[:_MOST_NAMES]
        self.events = list({n.form: n for n in around if n.kind == "test"}.values())
        self.numbers = sorted(
            {int(n.text) for n in nodes if n.kind == "number" and n.text.isdigit()}
        )

    def of(self, side: int, kind: str) -> Iterator[Edit]:
        return (Edit(kind, side, *edit) for edit in self._within(self.sides[side], kind, ""))

    def _within(self, node: Tree, kind: str, above: str) -> Iterator[tuple[Tree, Tree]]:
        yield from ((node, new) for new in self._edits(node, kind, above))
        if node.kind in (*_NAMES, "term", "test") or (is_density(node) and kind != INDEX):
            return
        if kind in (SIGN, FACTOR) and node.kind == "optimum" and node.kids[1].text:
            return  # its range may be symmetric, or end where a factor is 1
        for k, kid in enumerate(node.kids):
            is_head = k == 0 and node.kind in (*BINDERS, *["call"] * (kind != INDEX))
            is_variable = k > 0 and node.kind == "derivative" and kind != INDEX
            is_end = k < 3 and node.kind in ("sum", "product")
            if is_end and kid.kind == "number" and kind == NUMBER:
                yield from (
                    (kid, number(int(kid.text) + step)) for step in (-1, 1) if kid.text.isdigit()
                )
            elif not (is_head or is_variable or kid.kind in ("none", "label")):
                yield from self._within(kid, kind, node.kind) if not is_end or kind == SHIFT else ()

    def _edits(self, node: Tree, kind: str, above: str) -> Iterator[Tree]:
        is_term = above not in ("multiply", "neg") and node.kind not in ("add", "group")
        if (
            kind == SIGN
            and above != "neg"
            and (is_term or (node.kind == "add" and above != "group"))
        ):
            yield negated(node)
        elif kind == NUMBER:
            edits = self._numbers(node, is_term and above != "divide")
            if above != "power" or len(node.text) < 2:  # ^{12} may name a block
                yield from (new for new in edits if (above, new.text) != ("power", "1"))
        elif kind == POWER:
            yield from _powers(node, above)
        elif kind == BRACKET:
            yield from _brackets(node)
        elif kind == FUNCTION and node.kind == "function" and node.text in _TWINS:
            yield replace(node, text=_TWINS[node.text])
        elif kind == INDEX and node.kind in _NAMES:
            yield from self._siblings(node)
        elif kind == INDEX and node.kind == "test" and above == "call":
            alike = (own for own in self.events if own.kids[0].form == node.kids[0].form)
            yield from (own for own in alike if own.form != node.form)
        elif kind == SHIFT and node.kind in _NAMES and above not in ("add", "neg", ""):
            yield from (made("add", node, step) for step in (_ONE, negated(_ONE)))
        elif kind == SHIFT and node.kind == "add" and node.kids[-1].tex in ("1", "-1") and above:
            yield made("add", *node.kids[:-1])
        elif kind == SYMBOL and node.kind in _NAMES and node.text not in _FIXED:
            yield from (other for other in self.names if not _may_be_one(node, other))
        elif kind == FACTOR:
            yield from self._factors(node, is_term and above not in ("function", "call"))
        elif kind == ORDER:
            yield from self._orders(node, above)
        elif kind == INVERSE and above != "power" and node.kind == "name":
            yield from [inverted(node)] * (self._rank(node) == 2 or node.text.isupper())

    def _reindexed(self, node: Tree) -> Iterator[Tree]:
        for k, old in enumerate(node.kids):
            alike = (new for new in self.indices if new.kind == old.kind != "label")
            yield from (node.with_kid(k, new) for new in alike if new.form != old.form)

    def _numbers(self, node: Tree, is_term: bool) -> Iterator[Tree]:
        if node.kind == "number" and node.text.isdigit():
            n = int(node.text)
            near = {1, 2, 3, 4, 6, n - 2, n - 1, n + 1, n + 2, 2 * n, n // 2, n * n}
            yield from (
                number(other) for other in sorted({*near, *self.numbers[:6]} - {n}) if other > 0
            )
        elif is_term:
            yield made("multiply", _TWO, node)
            yield from [made("divide", node, _TWO)] * (next(node.flat("multiply")).text != "2")

    def _factors(self, node: Tree, is_term: bool) -> Iterator[Tree]:
        if node.kind == "multiply":
            for k in range(len(node.kids)):
                rest = (*node.kids[:k], *node.kids[k + 1 :])
                is_a_unit = any(plain(own.text) in ("I", "norm") for own in node.kids[k].nodes)
                may_be_one = is_a_unit or node.kids[k].has(*_TOTALS)
                if not may_be_one and not self._is_a_matrix(node.kids[k]):
                    yield replace(node, kids=rest) if rest[1:] else rest[0]
        if node.kind == "divide" and not node.kids[1].has(*_TOTALS):
            yield node.kids[0]
        if is_term:
            for name in (n for n in self.names if n.form != node.form and not self._rank(n)):
                yield made("multiply", name, node)
                yield made("divide", node, name)

    def _is_a_matrix(self, factor: Tree) -> bool:
        """One may be known to be the identity, or to cancel."""
        return any(node.kind == "name" and self._rank(node) == 2 for node in factor.nodes)

    def _orders(self, node: Tree, above: str) -> Iterator[Tree]:
        if node.kind == "transpose":  # authors lay out a Jacobian either way
            yield from node.kids[: node.kids[0].core.kind != "derivative"]
        elif (
            above != "transpose"
            and (base := node.kids[0] if node.kind == "power" else node).kind == "name"
        ):
            yield from [made("transpose", node)] * (above != "power" and self._rank(base) > 0)
        elif node.kind == "multiply" and self._is_a_matrix(node):
            for k in range(len(node.kids) - 1):
                # Plain factors may be known to commute; turning a product round is often missed.
                is_turned = all(kid.kind in ("transpose", "power") for kid in node.kids[k : k + 2])
                if is_turned or node.text == r"\otimes":
                    yield node.with_kid(k, node.kids[k + 1]).with_kid(k + 1, node.kids[k])


def _may_be_one(name: Tree, other: Tree) -> bool:
    """Such are the two entries of something symmetric, and a vector with and without bold face."""
    ours, theirs = (sorted(index.form for index in own.kids) for own in (name, other))
    is_loose = len(ours) != len(theirs) and "mathbf" in name.text
    return plain(name.text) == plain(other.text) and (ours == theirs or is_loose)


def _powers(node: Tree, above: str) -> Iterator[Tree]:
    if node.kind == "power":
        base, exponent = node.kids
        if exponent.kind != "name":  # a letter there is often a dimension that is not modelled
            yield base
        if exponent.kind != "number":
            yield from (node.with_kid(1, made("add", exponent, s)) for s in (_ONE, negated(_ONE)))
    elif node.kind == "add" and len(node.kids) == 2 and node.kids[0].has("power"):
        yield from _spread(node)
    elif node.kind == "function" and node.text == "sqrt":
        yield node.kids[0]
    elif node.kind in (*_NAMES, "group", "call", "function", "moment") and above != "power":
        yield made("power", node, _TWO)
    if (above == "divide" and node.kind != "number") or node.text in ("abs", "det"):
        yield function("sqrt", node)
    if node.kind == "divide":
        yield made("divide", *node.kids[::-1])
        yield from _across_the_bar(*(list(kid.flat("multiply")) for kid in node.kids))


def _across_the_bar(above: list[Tree], below: list[Tree]) -> Iterator[Tree]:
    """With one of several factors on the other side of a fraction."""
    for source, target, way in ((above, below, 1), (below, above, -1)):
        for factor in source if source[1:] else ():
            rest = [own for own in source if own is not factor]
            joined = [own for own in (*target, factor) if own.text != "1"] or [_ONE]
            yield made("divide", *(made("multiply", *own) for own in (rest, joined)[::way]))


def _spread(node: Tree) -> Iterator[Tree]:
    """With the cross term, if the sum is a^2 + b^2 or a^2 - b^2 times a common factor."""
    terms = [list((t.kids[0] if t.kind == "neg" else t).flat("multiply")) for t in node.kids]
    common = [part for part in terms[0] if any(part.form == other.form for other in terms[1])]
    roots = []
    for term, parts in zip(node.kids, terms, strict=True):
        (own, *more) = [p for p in parts if p.form not in {c.form for c in common}] or [_ONE]
        if own.kind == "power" and own.kids[1].text == "2" and not more:
            root = own.kids[0]
        elif own.text.isdigit() and math.isqrt(int(own.text)) ** 2 == int(own.text) and not more:
            root = number(math.isqrt(int(own.text)))
        else:
            return
        roots.append(negated(root) if term.kind == "neg" else root)
    twice = made(
        "multiply",
        _TWO,
        *common,
        *(r.kids[0] if r.kind == "neg" else r for r in roots if r.text != "1"),
    )
    first, second = node.kids
    if second.kind == "neg":
        yield made("add", first, negated(twice), negated(second))
    else:
        yield made("add", first, twice, second)


def _brackets(node: Tree) -> Iterator[Tree]:
    if (node.kind in ("call", "function") and (inside := node.kids[-1].core).kind == "add") or (
        node.kind == "multiply" and (inside := node.kids[-1].core).kind == "add"
    ):
        yield made(
            "add",
            node.with_kid(len(node.kids) - 1, made("add", *inside.kids[:-1])),
            inside.kids[-1],
        )
    elif node.kind == "add":
        for k, (term, after) in enumerate(zip(node.kids, node.kids[1:], strict=False)):
            product = term.kids[0] if term.kind == "neg" else term
            if product.kind == "multiply":
                new = product.with_kid(len(product.kids) - 1, made("add", product.kids[-1], after))
                new = made("neg", new) if term.kind == "neg" else new
                yield made("add", *node.kids[:k], new, *node.kids[k + 2 :])
