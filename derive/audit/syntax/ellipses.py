"""Reads a_1 + ... + a_n as the sum that it stands for."""

from derive.audit.limits import Unreadable
from derive.audit.syntax.trees import Node, made, number

DOTS = Node("label", r"\dots")
_INDEX = Node("name", r"\iota")


def closed(kind: str, parts: list[Node]) -> Node:
    """`kind` is add or multiply. One run of the parts may be elided."""
    if DOTS not in parts:
        return made(kind, *parts)
    at = parts.index(DOTS)
    before, after = parts[:at], parts[at + 1 :]
    if before and after and DOTS not in after:
        ends: list[tuple[Node, Node]] = []
        body = _common(before[-1], after[0], ends)
        if len({(low.form, high.form) for low, high in ends}) == 1 and ends[0][0].text.isdigit():
            low, high = ends[0]
            # The term before must fit too, or the step may not be 1.
            earlier = _at(body, number(int(low.text) - 1)).form
            if body is not _INDEX or (len(before) > 1 and before[-2].form == earlier):
                run = made("sum" if kind == "add" else "product", _INDEX, low, high, body)
                return made(kind, *before[:-1], Node("group", "(", (run,)), *after[1:])
    raise Unreadable(r"the pattern at \dots is not plain")


def _common(first: Node, last: Node, ends: list[tuple[Node, Node]]) -> Node:
    if first.form == last.form:
        return first
    if first.kids and (first.kind, first.text, len(first.kids)) == (
        last.kind,
        last.text,
        len(last.kids),
    ):
        kids = tuple(_common(a, b, ends) for a, b in zip(first.kids, last.kids, strict=True))
        return Node(first.kind, first.text, kids, first.mark)
    ends.append((first, last))
    return _INDEX


def _at(node: Node, value: Node) -> Node:
    if node is _INDEX:
        return value
    return Node(node.kind, node.text, tuple(_at(kid, value) for kid in node.kids), node.mark)
