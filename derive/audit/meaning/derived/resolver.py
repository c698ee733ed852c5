"""Tells the parser what the names are, from a derivation's notation."""

from collections import Counter
from dataclasses import replace

from derive.audit.limits import Unreadable
from derive.audit.meaning.derived import matrices
from derive.audit.meaning.derived.functions import is_lettered
from derive.audit.meaning.derived.vocabulary import Lexicon, SymbolMatch
from derive.audit.meaning.functions import NAMED
from derive.audit.syntax import scripts, words
from derive.audit.syntax.atoms import Glyph, Row, show
from derive.audit.syntax.expressions import Parser
from derive.audit.syntax.fences import split
from derive.audit.syntax.trees import Tree, letter
from derive.core.symbols import Quantity
from derive.core.variable import Var

_REFUSED = {
    words.DIVISION: "it is ambiguous what is under the /; add brackets",
    words.ARGUMENT: "it is ambiguous how far {} reaches; add brackets",
    words.QUOTIENT: "it is ambiguous whether {} reaches past the /",
    words.DECIMAL_COMMA: "the comma in {} is ambiguous: a decimal comma, or thousands",
}
STOP_GRADIENT = "sg"
_LOGARITHMS = ("ln", "log")


class DeclaredStyle(words.Style):
    """One reading is taken. Where another is as likely, that is refused or noted in `doubts`."""

    takes_unknowns = False

    def __init__(self, vocabulary: Lexicon, doubts: list[str]) -> None:
        super().__init__(lambda _: False, set(), Counter(), primed=set("ijklmnrs"))
        self.primed |= {own for own in vocabulary.letters.values() if len(own) == 1}
        self.vocabulary, self.doubts = vocabulary, doubts

    def flipped(self, ambiguity: str, symbol: str = "") -> bool:
        if ambiguity in _REFUSED:
            raise Unreadable(_REFUSED[ambiguity].replace("{}", symbol))
        if ambiguity in (words.DERIVATIVE, words.GRADIENT):
            self.doubts.append("it is ambiguous how far a derivative reaches")
        if is_outside := ambiguity == words.POWER_AFTER and symbol in _LOGARITHMS:
            self.doubts.append(f"the power after {symbol} may belong to its argument")
        return is_outside or ambiguity == words.SHORT_SUM

    def are_arguments(self, atom: Glyph | None) -> bool:
        """Nobody brackets a list, or one symbol alone, to multiply by it."""
        if atom is None or atom.kind != "fence" or atom.text != "(":
            return False
        inside = atom.parts[0]
        if len(split(inside, *words.SEPARATORS)) > 1:
            return True
        lone = len(inside) == 1 and inside[0].kind in ("name", "number") and inside[0].sup is None
        return atom.sup is None and (lone or self.vocabulary.whole(inside) is not None)

    def is_call(self, head: Glyph, fence: Glyph, has_power: bool) -> bool:
        is_usual = head.text in (r"\psi", r"\mathcal{N}") and fence.text == "("
        is_usual |= is_lettered((head, fence))
        return is_usual or (not has_power and self.are_arguments(fence))

    def function_name(self, atom: Glyph, following: Glyph | None) -> str | None:
        if following is not None and is_lettered((atom, following)):
            return None  # Γ(a, x) is not Γ
        respelt = {tex: name for name, tex in self.vocabulary.notation.functions.items()}
        name = respelt.get(atom.text, atom.text)
        is_applied = following is not None and following.kind == "fence" and following.text != "|"
        if name in (STOP_GRADIENT, r"\mathrm{sg}") and is_applied:
            return STOP_GRADIENT
        if name in NAMED and (atom.sub is None or name == "log") and atom.kind in ("name", "word"):
            return name if is_applied or atom.kind == "word" else None
        usual = super().function_name(atom, following)
        return usual if usual in matrices.FUNCTIONS else None

    def transposes(self, base: Tree, sup: Row) -> bool:
        """T may be the derivation's own letter."""
        is_a_mark = words.is_transposition(sup) or show(sup) == "t"
        is_free = show(sup) == r"\top" or not self.vocabulary.match(sup)
        return is_a_mark and ("mathbf" in base.tex or (is_free and show(sup) != "t"))


class DeclaredParser(Parser):
    style: DeclaredStyle

    def declared(self) -> Tree | None:
        row = self.row[self.at :]
        is_elided = any(atom.is_sign(r"\dots") for atom in self.row)
        match = self.style.vocabulary.match(row, is_elided=is_elided)
        if match is None or (match.length == 1 and _is_of_laws(row)):
            return self._of_laws() if _is_of_laws(row) else None
        if match.length == 1 and not isinstance(match.entry.target, Quantity) and is_lettered(row):
            # T_i (a + b) multiplies, if the derivation has such an input.
            if row[0].text == r"\psi" or len(split(row[1].parts[0], ",")) > 1:
                return None
        self.at += match.length
        slots = (
            letter(show(own)) if slot == "#k" or show(own) == r"\cdot" else self.parse(own)
            for slot, own in match.slots.items()
        )
        primes = show(match.head_power or ()).count("'")
        tree = Tree("symbol", show(match.entry.pattern, whole=True), tuple(slots), primes, match)
        takes = isinstance(match.entry.target, Var) and match.power is None
        if takes and row[match.length - 1].kind != "fence" and self.style.are_arguments(self.next):
            fence = self.take()
            arguments = map(scripts.label, split(fence.parts[0], *words.SEPARATORS))
            own = (tree, *arguments)
            tree = self.raised(Tree("call", "," * (len(own) - 2), own), fence.sup)
        return self.raised(self.raised(tree, None if primes else match.head_power), match.power)

    def _of_laws(self) -> Tree:
        head, fence = self.take(), self.take()
        row = head, replace(fence, sup=None)
        return self.raised(Tree("term", show(row, whole=True), source=row), fence.sup)


def _is_of_laws(row: Row) -> bool:
    """As KL(N(0, 1) || N(m, v)) and H[N(m, v)] are."""
    if len(row) < 2 or row[0].text not in ("KL", "H") or row[1].kind != "fence":
        return False
    inside = row[1].parts[0]
    return (
        len(inside) > 1
        and inside[1].text == "("
        and (inside[0].kind == "word" or "mathcal" in inside[0].text)
    )


def match_of(tree: Tree) -> SymbolMatch | None:
    return tree.source if tree.kind == "symbol" else None
