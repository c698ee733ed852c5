"""Relations among letters that authors take for granted, and seldom write down."""

from collections.abc import Iterator

from derive.audit.meaning.alone.scope import Equation
from derive.audit.syntax.trees import Node, made, number
from derive.audit.verdict.alone.link import Link

_COUNTS = ("n", "N", "m", "M")
_SHARES = ("p", "q", "w", r"\pi", r"\alpha", r"\omega", r"\lambda", r"\theta")


def customary(link: Link) -> Iterator[Equation]:
    """A count is the sum of its parts, and shares add up to 1."""
    names = {node.tex: node for node in link.roles.nodes if node.kind == "name"}
    parts: dict[str, list[Node]] = {}
    for node in names.values():
        if len(node.kids) == 1 and node.kids[0].text not in link.roles.indices:
            parts.setdefault(node.text, []).append(node)
    if "p" in names and "q" in names:
        yield Equation(made("add", names["p"], names["q"]), number(1), link.place)
    for symbol, own in parts.items():
        if len(own) > 1 and symbol in _COUNTS and symbol in names:
            yield Equation(names[symbol], made("add", *own), link.place)
        elif len(own) > 1 and symbol in _SHARES:
            yield Equation(made("add", *own), number(1), link.place)
