"""A formula as a tree, and the tree as TeX again."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from derive.audit.source import signs

BINDERS = ("sum", "product", "integral", "limit")
OPERATORS = (*BINDERS, "derivative", "at")


@dataclass(frozen=True, eq=False)
class Node:
    """Nodes are told apart by identity, so that a value can be kept for each.

    kind         text                 kids                             mark
    number       its digits
    name         the symbol           upper indices, then lower        how many are upper
    label        an index, as text
    add, neg, divide, power, transpose, prime
    multiply     "" or \\cdot          factors
    group        its opening bracket  the inside
    function     a built-in's name    arguments
    call         the separators       the name, then arguments         primes
    term         opaque TeX           the names in it
    moment       E, Var or Cov        a label for the law, arguments
    derivative   d, \\partial, \\nabla  the body, then variables
    at                                body, variable, value, lower end
    sum, product                      variable, from, to, body, tests
    integral                          variable, from, to, body
    limit        "", + or -           variable, target, body
    test         a relation or "and"  its sides
    cases                             a value, its test, and so on
    matrix                            cells                            width
    none                              (a part that is not written)
    """

    kind: str
    text: str = ""
    kids: tuple[Node, ...] = ()
    mark: int = 0

    @cached_property
    def nodes(self) -> tuple[Node, ...]:
        return (self, *(node for kid in self.kids for node in kid.nodes))

    @cached_property
    def tex(self) -> str:
        return _tex(self)

    @cached_property
    def form(self) -> str:
        """The same for two trees that differ only in brackets and in the order of terms."""
        if self.kind == "group":
            return self.kids[0].form
        if self.kind in ("add", "multiply"):
            return f"{self.kind}({','.join(sorted(part.form for part in self.flat(self.kind)))})"
        text = "" if self.kind == "derivative" else self.text
        return f"{self.kind}{self.mark}:{text}({','.join(kid.form for kid in self.kids)})"

    @property
    def core(self) -> Node:
        return self.kids[0].core if self.kind == "group" else self

    @property
    def family(self) -> tuple[str, int]:
        """What x_i and x_j share, and x does not."""
        return self.text, len(self.kids) - self.mark

    @property
    def is_letter(self) -> bool:
        return self.kind == "name" and not self.kids

    def has(self, *kinds: str) -> bool:
        return any(node.kind in kinds for node in self.nodes)

    def flat(self, kind: str) -> Iterator[Node]:
        if self.core.kind == kind:
            for kid in self.core.kids:
                yield from kid.flat(kind)
        else:
            yield self

    def with_kid(self, k: int, kid: Node) -> Node:
        return replace(self, kids=(*self.kids[:k], kid, *self.kids[k + 1 :]))


NONE = Node("none")


def number(value: object) -> Node:
    return Node("number", str(value))


def made(kind: str, *kids: Node) -> Node:
    return kids[0] if kind in ("add", "multiply") and len(kids) == 1 else Node(kind, "", kids)


def function(name: str, *arguments: Node) -> Node:
    return Node("function", name, arguments)


def negated(node: Node) -> Node:
    return node.kids[0] if node.kind == "neg" else made("neg", node)


def free_letters(node: Node) -> set[str]:
    if node.is_letter:
        return {node.text}
    found = {letter for kid in node.kids for letter in free_letters(kid)}
    return found - {node.kids[0].text} if node.kind in BINDERS else found


def plain(symbol: str) -> str:
    """Without its bold face, as a vector's components are written."""
    return re.sub(r"\\mathbf\{(\\?\w+)\}", r"\1", symbol) if "mathbf" in symbol else symbol


def _wrapped(node: Node, *loose: str) -> str:
    return f"({node.tex})" if node.kind in ("add", "neg", *loose) else node.tex


def _script(mark: str, text: str) -> str:
    return "" if not text else mark + (text if len(text) == 1 else f"{{{text}}}")


def _name(node: Node) -> str:
    upper, lower = (
        [k.tex for k in part] for part in (node.kids[: node.mark], node.kids[node.mark :])
    )
    comma = "," * any(len(index) > 1 for index in lower)
    symbol = rf"\mathrm{{{node.text}}}" if re.fullmatch(r"\w\w[\w ]*", node.text) else node.text
    return symbol + _script("_", comma.join(lower)) + f"^{{({','.join(upper)})}}" * bool(upper)


def _function(name: str, arguments: list[str]) -> str:
    shapes = {
        "sqrt": r"\sqrt{%s}",
        "abs": "|%s|",
        "norm": r"\|%s\|",
        "factorial": "(%s)!" if len(arguments[0]) > 1 else "%s!",
        "binom": r"\binom{%s}{%s}",
        "floor": r"\lfloor %s \rfloor",
        "ceil": r"\lceil %s \rceil",
        "inner": r"\langle %s, %s \rangle",
        "indicator": "[%s]",
    }
    if name == "entry":
        return f"[{arguments[0]}]_{{{','.join(arguments[1:])}}}"
    if name in shapes and shapes[name].count("%s") == len(arguments):
        return shapes[name] % tuple(arguments)
    head = f"\\{name}" if name in signs.COMMAND_FUNCTIONS else rf"\operatorname{{{name}}}"
    return f"{head}({', '.join(arguments)})"


def _tex(node: Node) -> str:
    kind, text, kids = node.kind, node.text, node.kids
    parts = [kid.tex for kid in kids]
    match kind:
        case "name":
            return _name(node)
        case "add":
            return parts[0] + "".join(
                f" - {p[1:]}" if p[:1] == "-" else f" + {p}" for p in parts[1:]
            )
        case "neg":
            return f"-{_wrapped(kids[0])}"
        case "multiply":
            dotted = text or any(part[:1].isdigit() for part in parts[1:])
            return (r" \cdot " if dotted else " ").join(map(_wrapped, kids))
        case "divide":
            return rf"\frac{{{kids[0].core.tex}}}{{{kids[1].core.tex}}}"
        case "power" | "transpose" | "prime":
            base = _wrapped(kids[0], "multiply", "divide", "power", *OPERATORS)
            return base + {"transpose": r"^\top", "prime": "'"}.get(kind, _script("^", parts[-1]))
        case "group":
            return text + parts[0] + signs.PAIRS[text]
        case "function":
            return _function(text, [kid.core.tex for kid in kids])
        case "call":
            inside = "".join(
                p + f"{s} " * (s != ")") for p, s in zip(parts[1:], text + ")", strict=True)
            )
            return parts[0] + "'" * node.mark + f"({inside})"
        case "moment":
            return rf"\mathrm{{{text}}}{_script('_', parts[0])}[{', '.join(parts[1:])}]"
        case "derivative" if text == r"\nabla":
            return rf"\nabla{_script('_', parts[1])}{'^2' * (len(kids) - 2)} {_wrapped(kids[0])}"
        case "derivative":
            below = " ".join(f"{text} {part}" for part in parts[1:])
            order = f"^{len(kids) - 1}" * (len(kids) > 2)
            return rf"\frac{{{text}{order}}}{{{below}}} {_wrapped(kids[0])}"
        case "at":
            lower, upper = (parts[3], parts[2]) if parts[3] else (parts[2], "")
            named = f"{parts[1]}=" * bool(parts[1])
            return f"[{parts[0]}]{_script('_', named + lower)}{_script('^', upper)}"
        case "sum" | "product":
            sign = r" \in " if kids[1].kind == "label" else "=" * bool(parts[1])
            below = ", ".join([parts[0] + sign + parts[1], *parts[4:]])
            head = r"\sum" if kind == "sum" else r"\prod"
            return f"{head}{_script('_', below)}{_script('^', parts[2])} {_wrapped(kids[3])}"
        case "integral":
            ends = _script("_", parts[1]) + _script("^", parts[2])
            return rf"\int{ends} {_wrapped(kids[3])} \, d{parts[0]}"
        case "limit":
            return rf"\lim_{{{parts[0]} \to {parts[1]}{_script('^', text)}}} {_wrapped(kids[2])}"
        case "test":
            return f" {text} ".join(parts)
        case "cases" | "matrix":
            width, name = node.mark or 2, "cases" if kind == "cases" else "bmatrix"
            lines = (" & ".join(parts[k : k + width]) for k in range(0, len(parts), width))
            return rf"\begin{{{name}}} " + r" \\ ".join(lines) + rf" \end{{{name}}}"
    return text
