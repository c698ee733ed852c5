"""Which letters make a word, and which names are functions, as a statement's own use shows."""

import itertools
import re
from collections import Counter
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar

from derive.audit.source import signs
from derive.audit.syntax.atoms import Glyph, Row, show
from derive.audit.syntax.fences import split
from derive.audit.syntax.trees import Tree, plain

FUNCTIONS = {
    **{name: name for name in signs.COMMAND_FUNCTIONS},
    **{name: name for name in signs.words("erf erfc erfinv sign logit det tr sech csch sqrt")},
    **{name: name for name in signs.words("arcsinh arccosh arctanh softplus relu sigmoid abs")},
    **{
        name: name
        for name in signs.words("digamma trigamma loggamma vec diag logdet logsumexp softmax")
    },
    **{"sgn": "sign", "ierf": "erfinv", "expit": "sigmoid", "trace": "tr", "lg": "log"},
    **{"asin": "arcsin", "acos": "arccos", "atan": "arctan", "tg": "tan", "lgamma": "loggamma"},
    **{"artanh": "arctanh", "arsinh": "arcsinh", "arcosh": "arccosh", "logistic": "sigmoid"},
}
MOMENTS = {
    **dict.fromkeys(("E", r"\mathbb{E}", r"\mathbf{E}", r"\E", r"\mathcal{E}"), "E"),
    **dict.fromkeys(("Var", "var", "VAR", "Variance", r"\mathbb{V}", r"\Var", r"\var"), "Var"),
    **dict.fromkeys(("Cov", "cov", "COV", r"\Cov", r"\cov"), "Cov"),
}
PROBABILITIES = ("P", "Pr", r"\Pr", r"\mathbb{P}", r"\mathbf{P}", "Prob", "prob", r"\P")
INDICATORS = (r"\mathbb{1}", r"\mathbf{1}", r"\mathbb{I}", "I", r"\mathbf{I}", "1", r"\chi")
CONVENTIONAL = (r"\Gamma", r"\Phi", r"\varphi", r"\phi", r"\psi", r"\sigma")
ENTROPIES = ("H", "h", r"\mathbb{H}", r"\mathcal{H}")
SEPARATORS = (",", ";", r"\mid", r"\|")
OPTIMA = ("max", "min", "sup", "inf", "argmax", "argmin")

# What the notation leaves open. Each names the rarer meaning, and {} stands for a symbol.
DIVISION = "a/bc as (a/b)c"
ARGUMENT = "the reach of {} the other way"
QUOTIENT = "a quotient as the argument of {}"
POWER_AFTER = "the power after {}(…) the other way"
DERIVATIVE = "the reach of a derivative the other way"
GRADIENT = "the reach of a gradient the other way"
SHORT_SUM = "a sum as ending at the next sign"
DECIMAL_COMMA = "a decimal comma"

_USUAL_FUNCTIONS = re.compile(
    r"[fghFGHJLPQOo]|\\ell|\\math(?:cal|bb|scr).*|\\(?:hat|tilde)\{[fgF]\}"
)
_DENSITIES = ("p", "P", "q", r"\mathbb{P}", "Pr", r"\Pr")
_NORMALS = (r"\mathcal{N}", r"\mathscr{N}", "N", "Normal")
_SCRIPT_FONTS = (r"\mathcal", r"\mathscr")
_SHORT_WORDS = ("ln", "lg", "tg", "tr", "Tr", "Pr", "KL", "SD", "SE")


def is_density(node: Tree) -> bool:
    """Authors write p or q for every density, and π for a conditional one."""
    if node.kind != "call" or node.mark:
        return False
    head = node.kids[0].text.partition("^")[0]
    return head in _DENSITIES or (head == r"\pi" and "|" in node.text)


def is_normal(node: Tree, count: int = 3) -> bool:
    """As N(x; m, v) is, or with two arguments N(m, v)."""
    return node.kind == "call" and len(node.kids) == count + 1 and node.kids[0].text in _NORMALS


def rows_in(row: Row) -> Iterator[Row]:
    yield row
    for atom in row:
        for part in (*atom.parts, *filter(None, [atom.sup])):
            yield from rows_in(part)


def _runs(row: Row) -> Iterator[tuple[int, int]]:
    start = 0
    for k in range(1, len(row) + 1):
        if k == len(row) or not (
            row[k].follows and row[k - 1].is_bare and len(row[k - 1].text + row[k].text) == 2
        ):
            yield start, k
            start = k


def with_words(sides: Sequence[Row], known: Container[str]) -> list[Row]:
    """Letters typed together are a word, as in Var or RSS, unless they also occur apart.

    Nor are they if they are capitals of which two are `known`, as in AXB.
    """
    homes: dict[str, set[str]] = {}
    for row in (row for side in sides for row in rows_in(side)):
        for start, end in _runs(row):
            for atom in row[start:end]:
                homes.setdefault(atom.text, set()).add("".join(a.text for a in row[start:end]))

    def is_word(text: str) -> bool:
        if (
            text in _SHORT_WORDS
            or text.lower() in FUNCTIONS.keys() - {"tg", "lg"}
            or (text in MOMENTS and len(text) > 1)
        ):
            return True
        if text.isupper() and sum(letter in known for letter in set(text)) > 1:
            return False
        apart = sum(len(homes.get(letter, ())) > 1 for letter in set(text))
        is_differential = re.fullmatch(r"\w?(?:d[a-z])+", text)
        is_long = len(text) > 3 and bool(re.search("[aeiou].*[a-z]", text))
        return len(text) > 2 and not is_differential and apart < (len(set(text)) if is_long else 2)

    pairs = (
        p for side in sides for row in rows_in(side) for p in itertools.zip_longest(row, row[1:])
    )
    has_changes = all(b and b.kind == "name" and a.is_bare for a, b in pairs if a.text == r"\Delta")

    def joined(row: Row) -> Row:
        atoms: list[Glyph] = []
        for start, end in _runs(row) if row else ():
            text = "".join(atom.text for atom in row[start:end])
            if end > start + 1 and is_word(text):
                atoms.append(replace(row[end - 1], kind="word", text=text))
            elif row[start].kind == "word" and re.fullmatch("d[a-z]", text):
                atoms += [Glyph("name", "d"), replace(row[start], kind="name", text=text[1])]
            else:
                atoms += row[start:end]
        for k in reversed(range(len(atoms) - 1)) if has_changes else ():
            if atoms[k].text == r"\Delta":  # Δx is one name, unless Δ also stands alone
                atoms[k : k + 2] = [replace(atoms[k + 1], text=rf"\Delta {atoms[k + 1].text}")]
        return tuple(
            replace(a, parts=tuple(map(joined, a.parts)), sup=a.sup and joined(a.sup))
            if a.parts or a.sup
            else a
            for a in atoms
        )

    return [joined(side) for side in sides]


def _head(atom: Glyph) -> tuple[str, bool]:
    return atom.text, atom.sub is not None


def _is_fence(row: Row, k: int, bracket: str = "(") -> bool:
    return k < len(row) and row[k].kind == "fence" and row[k].text == bracket


def _is_one_thing(inside: Row) -> bool:
    """Nobody brackets a lone name to multiply by it."""
    is_name = bool(inside) and inside[0].kind in ("name", "word")
    return is_name and (
        len(inside) == 1
        or (len(inside) == 2 and _is_one_thing(inside[1].parts[0] if _is_fence(inside, 1) else ()))
    )


def are_arguments(inside: Row) -> bool:
    return _is_one_thing(inside) or any(atom.is_sign(*SEPARATORS) for atom in inside)


def _is_primed(atom: Glyph) -> bool:
    return atom.kind == "name" and {mark.text for mark in atom.sup or ()} == {"'"}


def is_transposition(sup: Row) -> bool:
    return len(sup) == 1 and sup[0].text in ("T", r"\top", r"\mathbf{T}") and sup[0].is_bare


def _second_points(sides: Sequence[Row], defined: Callable[[str], bool]) -> Iterator[str]:
    """Letters whose prime makes another letter, and neither transposes nor differentiates.

    So it is for an argument, as in k(x, x'), in x - x', and for a vector beside a written ^T.
    """
    rows = [row for side in sides for row in rows_in(side)]
    marks = (a.sup for row in rows for a in row if a.sup and a.kind != "sign")  # not a sum's limit
    is_spelt_out = any(is_transposition(sup[-1:]) for sup in marks)
    for row in rows:
        for k, atom in enumerate(row):
            if _is_fence(row, k + 1) and atom.kind == "name" and atom.text != "d":
                arguments = split(row[k + 1].parts[0], *SEPARATORS)
                yield from (
                    own[0].text for own in arguments if len(own) == 1 and _is_primed(own[0])
                )
            elif is_spelt_out and atom.sup and atom.sup[0].is_sign("'"):
                yield from [atom.text] * (atom.kind == "name" and not _is_fence(row, k + 1))
        lone = [term[0] for term in split(row, "+", "-", ",") if len(term) == 1]
        plain = {
            atom.text for atom in lone if atom.sup is None and not re.search("[A-Z]", atom.text)
        }
        yield from (
            a.text for a in lone if _is_primed(a) and a.text in plain and not defined(a.text)
        )


def _paired(sides: Sequence[Row]) -> set[str]:
    """The letters that end a range such as i ≠ j, and occur nowhere but in such sums."""
    ends, elsewhere = set(), set()
    for term in (term for side in sides for term in split(side, "+", "-")):
        atoms = [atom for row in rows_in(term) for atom in row]
        ranges = [a.sub for a in atoms if a.is_sign(r"\sum", r"\prod") and a.sub]
        own = {sub[2].text for sub in ranges if len(sub) == 3 and not sub[1].is_sign("=", r"\in")}
        inner = (part for atom in atoms for part in (atom, *(atom.sub or ())))
        ends |= own - {sub[0].text for sub in ranges}
        elsewhere |= {atom.text for atom in inner} - own
    return ends & set("ijkl") - elsewhere if len(sides) > 1 else set()


def is_upper_index(sup: Row) -> bool:
    """As l and l-1 may be, and 2 and T may not."""
    return bool(re.fullmatch(r"(?:[ijklLnt]|\\ell)(?:[+-]\d)?", "".join(a.text for a in sup)))


@dataclass
class Style:
    """The resolver of names that the parser asks. This one knows only the statement's own use.

    `flips` are the ambiguities that take their rarer meaning.
    """

    defined: Callable[[str], bool]  # whether the document has defined a function of this name
    applied: set[tuple[str, bool]]
    bare: Counter[tuple[str, bool]]
    flips: frozenset[str] = frozenset()
    counts_to_t: bool = False  # T is the limit of a sum, so it may be a power
    met: set[str] = field(default_factory=set)
    primed: set[str] = field(default_factory=set)  # letters whose prime makes another letter
    subscripted: set[tuple[str, bool]] = field(default_factory=set)  # as x is in x[n]
    paired: set[str] = field(default_factory=set)  # as j is, if only a sum over i ≠ j has it
    steps: Container[str] = ()  # letters that count iterations, as t does in w^{t+1} = …
    upper: set[str] = field(default_factory=set)  # symbols whose superscript is an index
    numbered: set[str] = field(default_factory=set)  # as p is by p^1, which is no power

    takes_unknowns: ClassVar[bool] = True  # whether what has no model may stand as an unknown

    @classmethod
    def of(cls, sides: Sequence[Row], defined: Callable[[str], bool]) -> "Style":
        style = cls(defined, set(), Counter(), primed=set(_second_points(sides, defined)))
        style.primed |= set(map(plain, style.primed))
        style.paired = _paired(sides)
        for row in (row for side in sides for row in rows_in(side)):
            for k, atom in enumerate(row):
                if atom.is_sign(r"\sum", r"\prod", r"\lim"):
                    style.counts_to_t |= any(part.text == "T" for part in atom.sup or ())
                    ends = (*(atom.sub or ()), *(atom.sup or ()))
                    style.primed |= {end.text for end in ends if _is_primed(end)}
                elif k and row[k - 1].text in ("d", r"\partial") and row[k - 1].is_bare:
                    style.primed |= {atom.text} if _is_primed(atom) else set()
                if atom.kind == "frac" and [a.text for a in atom.parts[1][:1]] == [r"\partial"]:
                    style.upper |= {a.text for a in atom.parts[1] if is_upper_index(a.sup or ())}
                if atom.kind not in ("name", "word"):
                    continue
                style.numbered |= {atom.text} if show(atom.sup or ()) in ("0", "1") else set()
                style.primed |= {index.text for index in atom.sub or () if _is_primed(index)}
                if _is_fence(row, k + 1):
                    style.applied |= {_head(atom)} if _is_one_thing(row[k + 1].parts[0]) else set()
                elif _is_fence(row, k + 1, "["):
                    inside = row[k + 1].parts[0]
                    is_lone = len(inside) == 1 and inside[0].kind in ("name", "number")
                    style.subscripted |= {_head(atom)} if is_lone else set()
                elif not (k and row[k - 1].text in ("d", r"\partial", r"\nabla")):
                    style.bare[_head(atom)] += 1
        return style

    def flipped(self, ambiguity: str, symbol: str = "") -> bool:
        self.met.add(ambiguity := ambiguity.replace("{}", symbol))
        return ambiguity in self.flips

    def function_name(self, atom: Glyph, following: Glyph | None) -> str | None:
        is_plain = atom.kind == "word" and (atom.sub is None or atom.text == "log")
        return FUNCTIONS.get(atom.text.lower()) if is_plain else None

    def transposes(self, base: Tree, sup: Row) -> bool:
        if not is_transposition(sup) or base.kind == "number" or base.tex == "e":
            return False
        is_matrix = any(re.search("[A-Z]|mathbf", n.text) for n in base.nodes if n.kind == "name")
        return (
            is_matrix or sup[0].text != "T" or self.flipped("^T the other way") == self.counts_to_t
        )

    def is_bare(self, head: Glyph) -> bool:
        return _head(head) in self.bare

    def is_applied(self, head: Glyph) -> bool:
        """Whether it is never seen but before a bracket, and is known to take arguments."""
        known = self.defined(head.text) or _head(head) in self.applied
        return known and not self.is_bare(head)

    def is_call(self, head: Glyph, fence: Glyph, has_power: bool) -> bool:
        """Whether f(...) applies a function, or multiplies."""
        inside, is_bare = fence.parts[0], self.is_bare(head)
        if any(atom.is_sign(*SEPARATORS) or atom.is_relation for atom in inside):
            return True
        if len(inside) == 1 and inside[0].is_sign(r"\cdot", "."):
            return True
        if head.sub and re.fullmatch("[i-n],?[i-n]", show(fence.sub or ())):
            return False  # an entry, as in w_i (A^{-1})_{ij}
        if fence.text == "[" and not is_bare:
            is_of_a_density = (
                head.text in ENTROPIES and bool(inside) and inside[0].text in _DENSITIES
            )
            if (
                _head(head) in self.subscripted
                or head.text.startswith(_SCRIPT_FONTS)
                or is_of_a_density
            ):
                return True
        if fence.text != "(":
            if head.kind != "word" and head.text not in CONVENTIONAL[:2]:
                return False
            return not is_bare
        known = self.defined(head.text) or _head(head) in self.applied
        if self.is_applied(head):
            return True
        if is_bare and not known:
            return False
        usual = (
            head.kind == "word"
            or head.text in CONVENTIONAL
            or _USUAL_FUNCTIONS.fullmatch(head.text)
        )
        is_value = len(inside) == 1 and inside[0].kind == "number"
        if is_value and not is_bare and not has_power:
            return True
        likely = _is_one_thing(inside) if is_bare else bool(usual) and not has_power
        return likely != self.flipped(
            f"{head.text}(…) as " + ("a product" if likely else "a function")
        )
