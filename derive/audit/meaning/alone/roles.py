"""What each letter of a link is, as its use shows: an index, a size, an array, or random."""

import re
from collections.abc import Sequence
from functools import cached_property

from derive.audit.meaning.alone.dimensions import Dimension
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
from derive.audit.meaning.alone.joint import JointLaws
from derive.audit.meaning.alone.ranks import may_be_a_matrix, shows_arrays, symbols_in
from derive.audit.meaning.alone.shapes import Shapes
from derive.audit.meaning.alone.structures import STRUCTURES, MatrixKind
from derive.audit.meaning.laws import BINOMIAL
from derive.audit.source.spans import MathSpan
from derive.audit.syntax.trees import Tree, letter, letters_in, plain
from derive.audit.syntax.words import is_density

_USUAL_CONSTANTS = {"a", "b", "c", "d", "t", r"\mu"}  # beside a random variable
_USUAL_VARIABLES = set("XYZ")
_IMPLICIT = ("term", "moment", "derivative", "prime", "at")
_USUAL_SIZES = set("nmdpkNDKMT")


class Roles:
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
        self._shapes: dict[bool, Shapes] = {}
        self._behind: dict[Tree, frozenset[str] | None] = {}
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

    def letters_behind(self, node: Tree) -> frozenset[str] | None:
        """All that a part's value may change with, or None if that is not plain to see."""
        if node not in self._behind:
            self._behind[node] = None  # also for a definition that leads back to itself
            if node.kind not in _IMPLICIT and not (
                is_density(node) or (node.mark and node.kind == "call")
            ):
                own = self.facts.direct(node) if node.kind in ("name", "call") else ()
                parts = (*node.kids, *(d.body for d in own))
                found = [own for own in map(self.letters_behind, parts) if own is not None]
                if len(found) == len(parts):
                    is_named = node.kind in ("name", "label")
                    self._behind[node] = letters_in(node.text * is_named).union(*found)
        return self._behind[node]

    @cached_property
    def random_letters(self) -> frozenset[str]:
        return frozenset().union(*map(letters_in, self.random))

    @cached_property
    def joint(self) -> JointLaws:
        known = (node for d in reversed(self.facts.by_form.values()) for node in d.head.nodes)
        return JointLaws(self.nodes, [*self._near, *known], self.random)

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

    def shapes(self, with_arrays: bool) -> Shapes:
        if with_arrays not in self._shapes:
            self._shapes[with_arrays] = Shapes(self, with_arrays)
        return self._shapes[with_arrays]

    def rank(self, name: Tree) -> int:
        shapes = self.shapes(self.may_have_arrays)
        return shapes.ranks.get(shapes.symbol(name), 0)

    @cached_property
    def matrices(self) -> list[Tree]:
        """Those that have no definition, each once."""
        own = (name for name in self.names if self.rank(name) == 2 and plain(name.text) != "I")
        defined = {d.name.form for d in self.definitions}
        return list({symbol_of(n): n for n in own if n.form not in defined}.values())

    @cached_property
    def stacks(self) -> dict[str, Tree]:
        """The X that each x_i may be a row or a column of, and each x_ij an entry of."""
        wholes = {plain(name.text): name for name in self.names if not name.kids}
        indexed = (n for n in self.names if n.kids and n.free_letters & self.indices)
        pairs = ((plain(name.text), capital(plain(name.text))) for name in indexed)
        return {text: wholes[own] for text, own in pairs if own != text and own in wholes}

    @property
    def may_not_commute(self) -> bool:
        """Whether it multiplies capitals, with nothing to show that they are matrices."""
        products = (node for node in self.own if node.kind == "multiply")
        return not self.may_have_arrays and any(
            sum(kid.is_letter and kid.text.isupper() for kid in node.kids) > 1 for node in products
        )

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

    def possible_ties(self, with_arrays: bool) -> list[tuple[str | Dimension, Dimension]]:
        """A letter such as N that may be the length of a vector, or of a sum with no limits; and
        the axes that an I with no size of its own may share.
        """
        extents = self.shapes(with_arrays).extents
        taken = {x for extent in extents if extent.size for x in extent.size.free_letters}
        letters = sorted((self.letters & _USUAL_SIZES) - self.indices - taken)
        unknown = [extent for extent in extents if extent.size is None]
        loose = [
            (e, own) for own in unknown if not own.name for e in extents if e.name and not e.size
        ]
        return [*loose, *((x, extent) for x in letters for extent in unknown)]

    @cached_property
    def variable(self) -> Tree | None:
        """The variable of a prime, or of a bracket with limits."""
        for node in (*self.own, *self._near):
            is_slope = node.kind == "derivative" or (node.kind == "call" and node.mark)
            if is_slope and node.kids[1].kind == "name":
                return node.kids[1]
        inside = [n.kids[0] for n in self.own if n.kind in ("at", "prime")] or list(self.sides)
        used = frozenset(self.definitions)
        letters = {x for node in inside for x in self.facts.leaves(node, used)}
        integrals = [n.kids[0].text for n in (*self.own, *self._near[::-1]) if n.kind == "integral"]
        weights = (r"\theta", "w", r"\beta") * any(n.text == r"\nabla" for n in self.own)
        usual = [x for x in (*weights, *integrals, "x", "t", "z", "u") if x in letters]
        found = usual or (list(letters) if len(letters) == 1 else [])
        return letter(found[0]) if found else None

    @cached_property
    def moments(self) -> list[Tree]:
        return [node for node in self.nodes if node.kind == "moment"]

    @cached_property
    def conditioners(self) -> list[str]:
        """The letters that stand behind the bar of an expectation."""
        givens = (node.kids[0].text.partition("|")[2].split(",") for node in self.moments)
        return sorted(
            {x for own in givens if all(re.fullmatch(r"\\?[A-Za-z]+", x) for x in own) for x in own}
        )

    @cached_property
    def random(self) -> set[str]:
        """What has a law, and whatever is only ever seen inside an expectation."""

        def letters(nodes: Sequence[Tree]) -> set[str]:
            """With those of its definitions. A function is random only through its arguments."""
            reached = (part for d in self._reach(nodes) for part in d.body.nodes)
            own = [*nodes, *reached]
            heads = {node.kids[0] for node in own if node.kind == "call"}
            return {plain(n.text) for n in own if n.kind == "name" and n not in heads}

        if not self.moments:
            return set()
        inside = {part for node in self.moments for part in node.nodes}
        within = letters([node for node in self.nodes if node in inside])
        outside = {
            plain(node.text) for node in self.own if node.kind == "name" and node not in inside
        }
        parameters = [n for law in self.laws.values() for own in law.parameters for n in own.nodes]
        usual = {*self.laws, *self.conditioners, *self.facts.independent}
        names_a_law = self.laws or all(node.kids[0].kids for node in self.moments)
        usual |= _USUAL_VARIABLES - outside if names_a_law else _USUAL_VARIABLES
        outside |= letters(parameters) | (_USUAL_CONSTANTS if within & usual else set())
        outside |= {plain(d.name.text) for d in self.definitions if d.body.has("moment")}
        written = {plain(node.text) for node in self.own if node in inside}
        if (within - written) & self.laws.keys():  # a model, in which all chance is in the noise
            within &= {*written, *self.laws, *self.facts.independent}
        found = {x for x in within if x not in outside or x in usual} | {*self.conditioners}
        for node in (node for node in self.moments if node.text != "E"):  # or its variance is 0
            own = letters(node.nodes) - self.wholes
            found |= set() if own & found else own - _USUAL_CONSTANTS
        return found - self.wholes - {*CONSTANTS, "I"}

    def dependent(self, used: frozenset[NamedFormula]) -> set[str]:
        """Names under a derivative that must depend on its variable, in a way that is not given."""
        found: set[str] = set()
        has_primed_group = any(n.kind == "prime" and n.kids[0].kind == "group" for n in self.own)
        trees = [*self.sides, *(definition.body for definition in used)]
        for node in (node for tree in trees for node in tree.nodes):
            if node.kind == "derivative" or (node.kind == "prime" and has_primed_group):
                is_written = node.kids[1:] and node.kids[1].kind != "none"
                if node.text == r"\nabla" and not is_written and node.kids[0].kind == "call":
                    continue
                variable = node.kids[1] if is_written else self.variable
                parts = variable.nodes if variable else ()
                own = next((plain(n.text) for n in parts if n.kind == "name"), "")
                inner = [node.kids[0], *(d.body for d in self.facts.reach(node.kids[:1], used))]
                if own not in {
                    plain(n.text) for tree in inner for n in tree.nodes if n.kind == "name"
                }:
                    leaves = self.facts.leaves(node.kids[0], used)
                    found |= {re.sub(r"_.*|\(\)", "", leaf) for leaf in leaves} - self.wholes
        return found

    def held(self, used: frozenset[NamedFormula]) -> set[str]:
        """Where only a matrix's derivative is written out, the vectors beside it are data."""
        slopes = (n.kids[0].core for n in self.own if n.kind == "derivative")
        shown = [n for n in slopes if n.kind == "name" and not self.facts.formulas_of(n)]
        if not shown or any(self.rank(name) != 2 for name in shown):
            return set()
        return self.dependent(used) - {plain(matrix.text) for matrix in self.matrices}

    @cached_property
    def free_indices(self) -> set[str]:
        return self.indices & {x for side in self.sides for x in side.free_letters}
