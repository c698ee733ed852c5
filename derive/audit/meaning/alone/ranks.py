"""Which names are vectors and matrices, as far as the text and their spelling tell."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from derive.audit.meaning.alone.facts import COUNTED, symbol_of, wholes_of
from derive.audit.syntax.trees import Tree, plain
from derive.audit.syntax.words import is_normal

if TYPE_CHECKING:
    from derive.audit.meaning.alone.roles import Roles

Symbol = tuple[str, ...]
_CAPITAL = re.compile(r"(?:\\(?:hat|tilde|bar)\{)?(?:[A-Z]|\\[A-Z][a-z]+)\}?'*(?:\^.*)?")
USUAL_SCALARS = {"e", "n", "N", "c", r"\hat{\sigma}", "const"}
USUAL_SCALARS |= {r"\lambda", r"\sigma", r"\tau", r"\eta", r"\pi", r"\psi", r"\gamma", r"\rho"}
OF_SQUARES = ("tr", "det", "logdet", "cholesky")
OF_ARRAYS = ("norm", "inner", "vec", "diag", "logsumexp", *OF_SQUARES)


def symbols_in(nodes: Sequence[Tree]) -> list[Tree]:
    """The names, but for those that are only an index of another."""
    indices = {index for node in nodes if node.kind == "name" for index in node.kids}
    return [node for node in nodes if node.kind == "name" and node not in indices]


def shows_arrays(node: Tree) -> bool:
    if node.kind == "name":
        return "mathbf" in node.text
    is_of_one = node.kind == "function" and node.text in OF_ARRAYS
    return is_of_one or node.kind in ("transpose", "matrix") or node.text in (r"\otimes", r"\odot")


def may_be_a_matrix(node: Tree) -> bool:
    """A capital under a prime, between bars or beside an I, or an I in a covariance."""
    if is_normal(node) or is_normal(node, 2):
        return any(part.text == "I" for part in node.kids[-1].nodes)
    is_beside = node.kind == "add" and any(term.tex.endswith("I") for term in node.kids)
    return (node.kind == "prime" or node.text == "abs" or is_beside) and any(
        part.kind == "name" and part.text != "I" and _CAPITAL.fullmatch(part.text)
        for part in node.nodes
    )


class Ranks:
    """A first guess at the number of axes of each symbol. `Shapes` corrects it."""

    def __init__(self, roles: Roles, with_arrays: bool) -> None:
        self.roles, self.with_arrays = roles, with_arrays
        self.facts, self.wholes, self.stated = roles.facts, roles.wholes, roles.stated_shape
        nodes, names = roles.nodes, roles.names
        self._heads = {node.kids[0] for node in nodes if node.kind == "call"}
        self._symbols: dict[Tree, Symbol] = {}
        self._bound = {letter for node in nodes for letter in node.variables}
        self._counted = {(n.text, len(n.kids)) for n in names if COUNTED in self._indices(n)}
        self._written = {self.symbol(name) for name in names}
        self._is_bold = any("mathbf" in name.text for name in names)
        self.ranks: dict[Symbol, int] = {}
        self._firm: set[Symbol] = set()
        if with_arrays:
            self._guess(nodes, names)
        if with_arrays and roles.only is not None:
            self._guess_again(names)

    def _indices(self, name: Tree) -> Symbol:
        """The n and m of a matrix K_nm name a block, unless a sum runs over them."""
        is_block = len(name.kids) == 2 and re.search("[A-Z]", name.text)
        counters = [x for x in self.wholes if not is_block or x in self._bound or x in "ijkl"]
        return symbol_of(name, counters)[1:]

    def symbol(self, name: Tree) -> Symbol:
        if name not in self._symbols:
            indices = self._indices(name)
            if (name.text, len(name.kids)) in self._counted:
                indices = tuple(COUNTED if index.isdigit() else index for index in indices)
            self._symbols[name] = name.text + "()" * (name in self._heads), *indices
        return self._symbols[name]

    def _guess(self, nodes: list[Tree], names: list[Tree]) -> None:
        """What the text states, then bold face, then capitals."""
        below = (n.kids[1] for n in nodes if n.kind in ("divide", "power"))
        numbers = {own.core.text for node in below for own in node.flat("multiply")}
        for name in names:
            symbol, text = self.symbol(name), plain(name.text)
            is_entry = symbol[1:] == (COUNTED, COUNTED) or (
                "mathbf" not in name.text and [k.kind for k in name.kids] == ["number"] * 2
            )
            if name.text in self.wholes:
                continue
            if stated := self.stated(name):
                self.ranks[symbol] = min(len(stated.sizes), 2)
                self._firm.add(symbol)
            elif "mathbf" in name.text and text != "0":
                is_matrix = bool(_CAPITAL.fullmatch(text))
                self.ranks[symbol] = (1 + is_matrix) * (not (is_entry and is_matrix))
                self._firm |= set() if is_matrix else {symbol}
            elif self.is_stacked(name):
                self.ranks[symbol] = 1
            elif _CAPITAL.fullmatch(text) and not is_entry and name not in self._heads:
                if text not in numbers | USUAL_SCALARS:
                    self.ranks[symbol] = 2

    def _guess_again(self, names: list[Tree]) -> None:
        """A bold name may be a block or a component, and beside it a plain capital a number."""
        for name in (name for name in names if not self.stated(name)):
            symbol, is_bold = self.symbol(name), "mathbf" in name.text
            wholes = ((self.symbol(own), len(name.kids) - len(own.kids)) for own in wholes_of(name))
            has_a_plain_twin = is_bold and (plain(name.text), *symbol[1:]) in self._written
            if any(self.ranks.get(own) == count for own, count in wholes) or (
                has_a_plain_twin and COUNTED in symbol
            ):
                self.ranks[symbol] = 0
            elif is_bold and _CAPITAL.fullmatch(plain(name.text)):
                self.ranks[symbol] = 2
            elif self._is_bold and not is_bold:
                self.ranks.pop(symbol, None)

    def is_stacked(self, name: Tree) -> bool:
        is_a_sample = len(name.kids) == 1 and plain(name.text) in self.roles.stacks
        return is_a_sample and self.roles.stacking is not None

    def is_a_block(self, name: Tree) -> bool:
        """As K_uu is, and K_uf beside K_fu."""
        text, *labels = symbol = self.symbol(name)
        is_paired = (
            len(labels) == 2 and COUNTED not in labels and (text, *labels[::-1]) in self._written
        )
        return is_paired and self.ranks.get(symbol) == 2
