"""The single edits that would undo a slip of the pen."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from derive.audit.meaning.alone.roles import Roles
from derive.audit.meaning.alone.scope import is_density
from derive.audit.syntax.trees import BINDERS, Node, function, made, negated, number

SIGN, NUMBER, POWER, BRACKET = "a sign", "a number", "a power", "a bracket"
FUNCTION, INDEX, SYMBOL, FACTOR = "a function", "an index", "a symbol", "a factor"
SHIFT, ORDER = "an offset of 1", "a transposition or the order of a product"
KINDS = (SIGN, NUMBER, POWER, BRACKET, FUNCTION, INDEX, SHIFT, SYMBOL, FACTOR, ORDER)
_TWINS = {"sin": "cos", "sinh": "cosh", "min": "max", "tan": "cot", "sec": "csc", "erf": "erfc"}
_TWINS |= {b: a for a, b in _TWINS.items()}
_MAY_BE_ONE = ("integral", "sum", "call", "term", "moment", "test")  # as a total probability is
_FIXED = ("e", r"\infty", "I", r"\mathbf{I}")
_MOST_NAMES = 8
_LONGEST_QUOTE = 32
_ONE, _TWO = number(1), number(2)


@dataclass(frozen=True)
class Slip:
    kind: str
    old: Node
    new: Node
    side: Node  # with the edit made

    @property
    def advice(self) -> str:
        is_short = len(self.old.tex) <= _LONGEST_QUOTE
        return f": it would hold with {self.new.tex} for {self.old.tex}" * is_short


class Slips:
    def __init__(self, roles: Roles) -> None:
        self.roles = roles
        nodes = [node for side in roles.sides for node in side.nodes]
        heads = {id(node.kids[0]) for node in nodes if node.kind == "call"}
        indices = {id(kid) for node in nodes if node.kind == "name" for kid in node.kids}
        names = [n for n in nodes if n.kind == "name" and id(n) not in heads | indices]
        self.names = list({n.form: n for n in names if n.text not in _FIXED}.values())[:_MOST_NAMES]
        inner = [
            n for n in nodes if id(n) in indices and (n.kind == "number" or n.text in roles.wholes)
        ]
        self.indices = list({node.form: node for node in inner}.values())[:_MOST_NAMES]
        self.numbers = sorted(
            {int(n.text) for n in nodes if n.kind == "number" and n.text.isdigit()}
        )

    def of(self, side: Node, kind: str) -> Iterator[Slip]:
        for old, new, edited in self._within(side, kind, None):
            yield Slip(kind, old, new, edited)

    def _within(
        self, node: Node, kind: str, parent: Node | None
    ) -> Iterator[tuple[Node, Node, Node]]:
        for new in self._edits(node, kind, parent):
            yield node, new, new
        if node.kind in ("name", "term", "test") or is_density(node):
            return
        for k, kid in enumerate(node.kids):
            is_head = k == 0 and node.kind in (*BINDERS, "call")
            is_variable = k > 0 and node.kind == "derivative" and kind != INDEX
            is_end = k < 3 and node.kind in ("sum", "product") and kind not in (NUMBER, SHIFT)
            if not (is_head or is_end or is_variable or kid.kind in ("none", "label")):
                is_limit = k < 3 and node.kind in ("sum", "product") and kid.kind == "number"
                for old, new, edited in self._within(kid, kind, node):
                    if not is_limit or (new.kind == "number" and _are_neighbours(old, new)):
                        yield old, new, node.with_kid(k, edited)

    def _edits(self, node: Node, kind: str, parent: Node | None) -> Iterator[Node]:
        above = parent.kind if parent else ""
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
        elif kind == INDEX and node.kind == "name":
            for k, old in enumerate(node.kids):
                alike = (new for new in self.indices if new.kind == old.kind)
                yield from (node.with_kid(k, new) for new in alike if new.form != old.form)
        elif kind == SHIFT and node.kind == "name" and above not in ("add", "neg", ""):
            yield from (made("add", node, step) for step in (_ONE, negated(_ONE)))
        elif kind == SHIFT and node.kind == "add" and node.kids[-1].tex in ("1", "-1") and parent:
            yield made("add", *node.kids[:-1])
        elif kind == SYMBOL and node.kind == "name" and node.text not in _FIXED:
            yield from (other for other in self.names if other.form != node.form)
        elif kind == FACTOR:
            yield from self._factors(node, is_term and above not in ("function", "call"))
        elif kind == ORDER:
            yield from self._orders(node, above)

    def _numbers(self, node: Node, is_term: bool) -> Iterator[Node]:
        if node.kind == "number" and node.text.isdigit():
            n = int(node.text)
            near = {
                1,
                2,
                3,
                4,
                6,
                n - 2,
                n - 1,
                n + 1,
                n + 2,
                2 * n,
                n // 2,
                n * n,
                *self.numbers[:6],
            }
            yield from (number(other) for other in sorted(near - {n}) if other > 0)
        elif is_term:
            yield made("multiply", _TWO, node)
            yield made("divide", node, _TWO)

    def _factors(self, node: Node, is_term: bool) -> Iterator[Node]:
        if node.kind == "multiply":
            for k in range(len(node.kids)):
                rest = (*node.kids[:k], *node.kids[k + 1 :])
                if not node.kids[k].has(*_MAY_BE_ONE):
                    yield replace(node, kids=rest) if rest[1:] else rest[0]
        if node.kind == "divide" and not node.kids[1].has(*_MAY_BE_ONE):
            yield node.kids[0]
        if is_term:
            for name in (name for name in self.names if name.form != node.form):
                yield made("multiply", name, node)
                yield made("divide", node, name)

    def _orders(self, node: Node, above: str) -> Iterator[Node]:
        if node.kind == "transpose":
            yield node.kids[0]
        elif node.kind == "name" and node.family in self.roles.ranks and above != "transpose":
            yield made("transpose", node)
        elif node.kind == "multiply" and self.roles.ranks:
            for k in range(len(node.kids) - 1):
                # Plain factors may be known to commute; turning a product round is often missed.
                if all(kid.kind in ("transpose", "power") for kid in node.kids[k : k + 2]):
                    yield node.with_kid(k, node.kids[k + 1]).with_kid(k + 1, node.kids[k])


def _are_neighbours(first: Node, second: Node) -> bool:
    return abs(float(first.text) - float(second.text)) == 1


def _powers(node: Node, above: str) -> Iterator[Node]:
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
    elif node.kind in ("name", "group", "call", "function", "moment") and above != "power":
        yield made("power", node, _TWO)
    if above == "divide" and node.kind != "number":
        yield function("sqrt", node)
    if node.kind == "divide":
        yield made("divide", *node.kids[::-1])


def _spread(node: Node) -> Iterator[Node]:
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


def _brackets(node: Node) -> Iterator[Node]:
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
