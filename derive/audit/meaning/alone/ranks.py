"""Which names are vectors and matrices, as far as the text and their spelling tell."""

import re

from derive.audit.meaning.alone.facts import COUNTED, symbol_of, wholes_of
from derive.audit.meaning.alone.letters import CAPITAL, LinkLetters
from derive.audit.syntax.trees import Tree, plain

Symbol = tuple[str, ...]
USUAL_SCALARS = {"e", "n", "N", "c", r"\hat{\sigma}", "const"}
USUAL_SCALARS |= {r"\lambda", r"\sigma", r"\tau", r"\eta", r"\pi", r"\psi", r"\gamma", r"\rho"}


class Ranks:
    """A first guess at the number of axes of each symbol. `Shapes` corrects it."""

    def __init__(self, letters: LinkLetters, with_arrays: bool) -> None:
        self.letters, self.with_arrays = letters, with_arrays
        self.facts, self.wholes, self.stated = letters.facts, letters.wholes, letters.stated_shape
        nodes, names = letters.nodes, letters.names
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
        if with_arrays and letters.only is not None:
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
                is_matrix = bool(CAPITAL.fullmatch(text))
                self.ranks[symbol] = (1 + is_matrix) * (not (is_entry and is_matrix))
                self._firm |= set() if is_matrix else {symbol}
            elif self.is_stacked(name):
                self.ranks[symbol] = 1
            elif CAPITAL.fullmatch(text) and not is_entry and name not in self._heads:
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
            elif is_bold and CAPITAL.fullmatch(plain(name.text)):
                self.ranks[symbol] = 2
            elif self._is_bold and not is_bold:
                self.ranks.pop(symbol, None)

    def is_stacked(self, name: Tree) -> bool:
        is_a_sample = len(name.kids) == 1 and plain(name.text) in self.letters.stacks
        return is_a_sample and self.letters.stacking is not None

    def is_a_block(self, name: Tree) -> bool:
        """As K_uu is, and K_uf beside K_fu."""
        text, *labels = symbol = self.symbol(name)
        is_paired = (
            len(labels) == 2 and COUNTED not in labels and (text, *labels[::-1]) in self._written
        )
        return is_paired and self.ranks.get(symbol) == 2
