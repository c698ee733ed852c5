"""The letters of a link and of its definitions: what is said of them, and which are whole."""

import re
from collections.abc import Sequence
from functools import cached_property

from derive.audit.meaning.alone.facts import (
    CONSTANTS,
    INDEX_LETTERS,
    Equality,
    Facts,
    NamedFormula,
    Origin,
    StatedShape,
    capital,
    symbol_of,
)
from derive.audit.meaning.alone.structures import STRUCTURES, MatrixKind
from derive.audit.meaning.laws import BINOMIAL
from derive.audit.source.spans import MathSpan
from derive.audit.syntax.trees import Tree, plain
from derive.audit.syntax.words import is_normal

CAPITAL = re.compile(r"(?:\\(?:hat|tilde|bar)\{)?(?:[A-Z]|\\[A-Z][a-z]+)\}?'*(?:\^.*)?")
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
        part.kind == "name" and part.text != "I" and CAPITAL.fullmatch(part.text)
        for part in node.nodes
    )


class LinkLetters:
    """`near` are the neighbouring sides of the chain.

    `guessed` are structures that the text does not state, by the matrix's symbol. With `only`,
    the letters are read afresh: no other definition bears on them, and no other section. `stacking`
    is the axis of X along which its x_i lie.
    """

    def __init__(
        self,
        sides: Sequence[Tree],
        near: Sequence[Tree],
        facts: Facts,
        span: MathSpan,
        given: Sequence[Equality] = (),
        guessed: frozenset[tuple[tuple[str, ...], str]] = frozenset(),
        only: frozenset[NamedFormula] | None = None,
        stacking: int | None = None,
    ) -> None:
        self.facts, self.sides, self.span, self.only = facts, sides, span, only
        self._guessed, self.stacking = dict(guessed), stacking
        groups = [sides, *((own.left, own.right) for own in given)]
        self.definitions = self._reach([tree for group in groups for tree in group])
        self.own = [node for side in sides for node in side.nodes]
        self._near = [node for side in near for node in side.nodes]
        trees = [*(tree for group in groups for tree in group), *(d.body for d in self.definitions)]
        texts = {plain(node.text) for tree in trees for node in tree.nodes if node.kind == "name"}
        has_chance = any(n.kind == "moment" or n.text == "p" for tree in trees for n in tree.nodes)
        self.laws = {x: facts.laws[x] for x in sorted(texts) if x in facts.laws and has_chance}
        for law in (law for law in self.laws.values() if law.family):
            groups += [(law.variable, law.parameters[0]), *([own] for own in law.parameters)]
            self.definitions += [
                d for d in self._reach(law.parameters) if d not in self.definitions
            ]
        groups += [[tree] for d in self.definitions for tree in (d.head, d.body)]
        self.groups = groups
        self.nodes = [node for group in groups for tree in group for node in tree.nodes]
        self.names = symbols_in(self.nodes)
        self.letters = {node.text for node in self.nodes if node.is_letter}
        self._find_wholes()
        self.has_arrays = any(map(self.shows_arrays, self.own))
        self.may_have_arrays = any(self.shows_arrays(n) or may_be_a_matrix(n) for n in self.nodes)
        self.labels = {  # as in [y = -1]
            node.kids[0].text: (int(node.kids[1].tex), 1)
            for node in self.nodes
            if (node.kind, node.text) == ("test", "=")
            if node.kids[0].kids and node.kids[1].tex in ("-1", "0")
        }

    def _reach(self, trees: Sequence[Tree]) -> list[NamedFormula]:
        return self.facts.reach(trees, self.only)

    def _bears(self, origin: Origin) -> bool:
        return self.only is None or origin.reaches(self.span)

    def stated_shape(self, name: Tree) -> StatedShape | None:
        stated = self.facts.shapes.get(symbol_of(name))
        return stated if stated and self._bears(stated.origin) else None

    def structure(self, name: Tree) -> MatrixKind | None:
        if guess := self._guessed.get(symbol := symbol_of(name)):
            return STRUCTURES[guess]
        stated = self.facts.structures.get(symbol)
        return STRUCTURES[stated.name] if stated and self._bears(stated.origin) else None

    def shows_arrays(self, node: Tree) -> bool:
        stated = self.stated_shape(node) if node.kind == "name" and self.facts.shapes else None
        return bool(stated.sizes) if stated else shows_arrays(node)

    @cached_property
    def stacks(self) -> dict[str, Tree]:
        """The X that each x_i may be a row or a column of, and each x_ij an entry of."""
        wholes = {plain(name.text): name for name in self.names if not name.kids}
        indexed = (n for n in self.names if n.kids and n.free_letters & self.indices)
        pairs = ((plain(name.text), capital(plain(name.text))) for name in indexed)
        return {text: wholes[own] for text, own in pairs if own != text and own in wholes}

    def _find_wholes(self) -> None:
        sums = [node for node in self.nodes if node.kind in ("sum", "product")]
        self.limits = {x for node in sums for end in node.kids[1:3] for x in end.free_letters}
        ends = (part for node in sums for part in node.kids[2].nodes)
        # As the n of n_i is, in a sum up to it.
        self.group_sizes = {(n.text, len(n.kids)) for n in ends if n.kind == "name" and n.kids}
        self.bound = {x for node in sums for x in node.variables if "mathbf" not in x}
        self.indices, counts = set(self.bound), set[str]()
        incomplete = [n.kids[0] for n in self.nodes if n.kind == "call" and n.kids[0].text == "I"]
        for node in self.nodes:
            if node.kind == "name" and node not in incomplete:  # the x of I_x(a, b) is no index
                stated = self.stated_shape(node) if self.facts.shapes else None
                sizes = (
                    node.kids if plain(node.text) in ("I", "1") else stated.sizes if stated else ()
                )
                self.limits |= {x for size in sizes for x in size.free_letters} - set("ij")
                self.group_sizes |= {
                    (n.text, len(n.kids)) for n in sizes if n.kind == "name" and n.kids
                }
                for index in node.kids:
                    letters = index.free_letters
                    self.indices |= letters if index.kind == "add" else letters & INDEX_LETTERS
            elif node.kind == "function" and node.text in ("binom", "factorial"):
                counts |= {x for kid in node.kids for x in kid.free_letters if len(x) == 1}
            elif node.kind == "function" and node.text == "entry":
                self.indices |= {x for kid in node.kids[1:] for x in kid.free_letters}
            elif node.kind == "function" and node.text in ("sin", "cos") and r"\pi" in self.letters:
                counts |= node.free_letters & set("kmn")
            elif node.kind == "power" and node.kids[0].core.kind == "neg":
                counts |= node.kids[1].free_letters
        trials = (law.parameters[0] for law in self.laws.values() if law.family is BINOMIAL)
        self.limits = (self.limits | {x for own in trials for x in own.free_letters}) - {*CONSTANTS}
        self.sizes = (self.limits - self.bound - set("ijt")) | (counts & set("nmNMK"))
        self.indices = (self.indices | self.limits) - self.sizes
        self.wholes = self.sizes | self.indices | counts
        tests = (n.kids for n in self.nodes if n.kind == "test" and n.text in ("=", r"\ne"))
        self.classes = {  # as y_n is, in [y_n = k]
            own.text for pair in tests for own, k in (pair, pair[::-1]) if k.tex in self.indices
        } - self.wholes
