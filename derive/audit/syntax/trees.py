"""A formula as a tree, and the tree as TeX again."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

from derive.audit.source import signs

BINDERS = ("sum", "product", "integral", "limit", "optimum")
OPERATORS = (*BINDERS, "derivative", "at")


@dataclass(frozen=True, eq=False)
class Tree:
    """Trees are told apart by identity, so that a value can be kept for each.

    kind         text                 kids                             mark
    number       its digits
    name         the symbol           upper indices, then lower        how many are upper
    symbol       a declared pattern   what fills the pattern's slots
    label        an index or a set, as text
    add, neg, either (for ±), divide, power, transpose, prime
    multiply     "" or its sign       factors
    group        its opening bracket  the inside
    tuple        its opening bracket  items
    function     a built-in's name    arguments                        1 if for k(x, y)
    call         the separators       the name, then arguments         primes
    term         opaque TeX           the names in it
    moment       E, Var or Cov        a label for the law, arguments
    derivative   d, \\partial, \\nabla  the body, then variables         1 if as a subscript
    at                                body, variable, value, lower end
    sum, product                      variable, from, to, body, tests
    integral                          variable, from, to, body
    limit        "", + or -           variable, target, body
    optimum      max, argmin, ...     variable, a label for its range, body
    test         a relation, and, or  its sides
    cases                             a value, its test, and so on
    matrix                            cells                            width
    none                              (a part that is not written)
    """

    kind: str
    text: str = ""
    kids: tuple[Tree, ...] = ()
    mark: int = 0
    source: Any = (
        None  # a symbol's match with the declared notation; a label's atoms, or an event's
    )

    @cached_property
    def nodes(self) -> tuple[Tree, ...]:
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
            parts = [part.form for part in self.flat(self.kind)]
            may_be_matrices = self.kind == "multiply" and re.search("[A-Z]|mathbf", "".join(parts))
            return f"{self.kind}({','.join(parts if may_be_matrices else sorted(parts))})"
        own = "" if self.kind == "derivative" else f"{self.mark}:{self.text}"
        return f"{self.kind}{own}({','.join(kid.form for kid in self.kids)})"

    @cached_property
    def free_letters(self) -> frozenset[str]:
        if self.is_letter:
            return frozenset([self.text])
        found = frozenset().union(*(kid.free_letters for kid in self.kids))
        return found - self.variables

    @property
    def variables(self) -> set[str]:
        """The letters that a sum, an integral or the like binds."""
        if self.kind not in BINDERS:
            return set()
        first = self.kids[0]
        return {own.text for own in (first.kids if first.kind == "tuple" else (first,))}

    @property
    def core(self) -> Tree:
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

    def flat(self, kind: str) -> Iterator[Tree]:
        if self.core.kind == kind and not self.core.text.startswith(r"\o"):
            for kid in self.core.kids:
                yield from kid.flat(kind)
        elif self.kind == kind:  # ⊗ and ⊙ do not mix with other products
            yield from (*self.kids[:1], Tree("label", self.text), *self.kids[1:])
        else:
            yield self

    def with_kid(self, k: int, kid: Tree) -> Tree:
        return replace(self, kids=(*self.kids[:k], kid, *self.kids[k + 1 :]))

    def replaced(self, new: Mapping[Tree, Tree]) -> Tree:
        """Parts that do not change stay the same objects, and so keep their values."""
        if self in new:
            return new[self]
        kids = tuple(kid.replaced(new) for kid in self.kids)
        return self if kids == self.kids else replace(self, kids=kids)


NONE = Tree("none")


def number(value: object) -> Tree:
    return Tree("number", str(value))


def letter(text: str) -> Tree:
    return Tree("name", text)


def made(kind: str, *kids: Tree) -> Tree:
    return kids[0] if kind in ("add", "multiply") and len(kids) == 1 else Tree(kind, "", kids)


def function(name: str, *arguments: Tree) -> Tree:
    return Tree("function", name, arguments)


def negated(node: Tree) -> Tree:
    return node.kids[0] if node.kind == "neg" else made("neg", node)


def inverted(node: Tree) -> Tree:
    return made("power", node, made("neg", number(1)))


@lru_cache(maxsize=4096)
def plain(symbol: str) -> str:
    """Without its bold face, as a vector's components are written."""
    if "mathbf" not in symbol:
        return symbol
    return re.sub(r"\\mathbf\{((?:[^{}]|\{[^{}]*\})+)\}", r"\1", symbol)


@lru_cache(maxsize=4096)
def letters_in(symbol: str) -> frozenset[str]:
    """Those of a name or a label, and its accents."""
    return frozenset(re.findall(r"\\[A-Za-z]+|[^\W\d_]", plain(symbol)))


@lru_cache(maxsize=4096)
def bold(symbol: str) -> str:
    """With its letter in bold face, under any accent or mark."""
    return re.sub(
        r"\\?[A-Za-z]+\b(?!\{)", lambda own: rf"\mathbf{{{own[0]}}}", plain(symbol), count=1
    )


def _wrapped(node: Tree, *loose: str) -> str:
    return f"({node.tex})" if node.kind in ("add", "neg", *loose) else node.tex


def _script(mark: str, text: str) -> str:
    return "" if not text else mark + (text if len(text) == 1 else f"{{{text}}}")


def _name(node: Tree) -> str:
    upper, lower = (
        [k.tex for k in part] for part in (node.kids[: node.mark], node.kids[node.mark :])
    )
    comma = "," * any(len(index) > 1 for index in lower)
    symbol = rf"\mathrm{{{node.text}}}" if re.fullmatch(r"\w\w[\w ]*", node.text) else node.text
    return symbol + _script("_", comma.join(lower)) + f"^{{({','.join(upper)})}}" * bool(upper)


_FENCED = {
    "sqrt": r"\sqrt{%s}",
    "abs": "|%s|",
    "norm": r"\|%s\|_{%s}",
    "binom": r"\binom{%s}{%s}",
    "floor": r"\lfloor %s \rfloor",
    "ceil": r"\lceil %s \rceil",
    "inner": r"\langle %s, %s \rangle_{%s}",
    "indicator": "[%s]",
}


def _function(name: str, arguments: list[str]) -> str:
    if name == "entry":
        return f"[{arguments[0]}]_{{{','.join(arguments[1:])}}}"
    if name == "factorial":
        return ("(%s)!" if len(arguments[0]) > 1 else "%s!") % arguments[0]
    if _FENCED.get(name, "").count("%s") == len(arguments):
        return (_FENCED[name] % tuple(arguments)).removesuffix("_{}")
    head = f"\\{name}" if name in signs.COMMAND_FUNCTIONS else rf"\operatorname{{{name}}}"
    return f"{name if name.startswith(chr(92)) else head}({', '.join(arguments)})"


def _tex(node: Tree) -> str:
    kind, text, kids = node.kind, node.text, node.kids
    parts = [kid.tex for kid in kids]
    match kind:
        case "name":
            return _name(node)
        case "symbol":
            slots = dict(zip(node.source.slots, parts, strict=True))
            return re.sub(r"#\w", lambda slot: slots.get(slot[0], ""), text).replace("_{}", "")
        case "add":
            return parts[0] + "".join(
                f" - {p[1:]}" if p[:1] == "-" else f" {'+ ' * (kid.kind != 'either')}{p}"
                for kid, p in zip(kids[1:], parts[1:], strict=True)
            )
        case "neg" | "either":
            return ("-" if kind == "neg" else f"{text} ") + _wrapped(kids[0])
        case "multiply":
            sign = text or r"\cdot" * any(part[:1].isdigit() for part in parts[1:])
            return (f" {sign} " if sign else " ").join(map(_wrapped, kids))
        case "divide":
            return rf"\frac{{{kids[0].core.tex}}}{{{kids[1].core.tex}}}"
        case "transpose" if kids[0].kind == "power" and kids[0].kids[1].tex == "-1":
            return parts[0].removesuffix("{-1}") + r"{-\top}"
        case "power" | "transpose" | "prime":
            base = _wrapped(kids[0], "multiply", "divide", "power", "transpose", *OPERATORS)
            base = f"{{{base}}}" if kids[0].kind == "name" and "^" in base else base
            return base + {"transpose": r"^\top", "prime": "'"}.get(kind, _script("^", parts[-1]))
        case "group" | "tuple":
            return text + ", ".join(parts) + signs.PAIRS[text]
        case "function" if node.mark and [kid.kind for kid in kids[:2]] == ["call", "call"]:
            return kids[0].with_kid(1, kids[0].kids[2]).with_kid(2, kids[1].kids[2]).tex
        case "function" if node.mark and [kid.kind for kid in kids[:2]] == ["name", "call"]:
            return made("call", kids[0], kids[1].kids[2]).tex
        case "function":
            return _function(text, [kid.core.tex for kid in kids])
        case "call":
            inside = "".join(
                p + f"{s} " * (s != ")") for p, s in zip(parts[1:], text + ")", strict=True)
            )
            return parts[0] + "'" * node.mark + f"({inside})"
        case "moment":
            law, bar, given = parts[0].partition("|")
            head = r"\mathbb{E}" if text == "E" else rf"\mathrm{{{text}}}"
            return f"{head}{_script('_', law)}[{', '.join(parts[1:])}{f' | {given}' * bool(bar)}]"
        case "derivative" if node.mark:
            return rf"{text}{_script('_', parts[1])}{'^2' * (len(kids) - 2)} {_wrapped(kids[0])}"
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
        case "optimum":
            return rf"\operatorname{{{text}}}_{{{parts[0]} {parts[1]}}} {_wrapped(kids[2])}"
        case "test":
            return (rf" \text{{ {text} }} " if text.isalpha() else f" {text} ").join(parts)
        case "cases" | "matrix":
            width, name = node.mark or 2, "cases" if kind == "cases" else "bmatrix"
            lines = (" & ".join(parts[k : k + width]) for k in range(0, len(parts), width))
            return rf"\begin{{{name}}} " + r" \\ ".join(lines) + rf" \end{{{name}}}"
    return text
