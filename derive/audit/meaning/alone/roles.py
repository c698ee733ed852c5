"""What the letters of a link do, as its use of them shows: arrays, variables, or random."""

import re
from collections.abc import Sequence
from functools import cached_property

from derive.audit.meaning.alone.dimensions import Dimension
from derive.audit.meaning.alone.facts import (
    CONSTANTS,
    NamedFormula,
    symbol_of,
)
from derive.audit.meaning.alone.joint import JointLaws
from derive.audit.meaning.alone.letters import LinkLetters
from derive.audit.meaning.alone.shapes import Shapes
from derive.audit.syntax.trees import Tree, letter, letters_in, plain
from derive.audit.syntax.words import is_density

_USUAL_CONSTANTS = {*"abcdtABC", r"\mu"}  # beside a random variable
_USUAL_VARIABLES = set("XYZ")
_IMPLICIT = ("term", "moment", "derivative", "prime", "at")
_USUAL_SIZES = set("nmdpkNDKMT")


class Roles(LinkLetters):
    @cached_property
    def _shapes(self) -> dict[bool, Shapes]:
        return {}

    @cached_property
    def _behind(self) -> dict[Tree, frozenset[str] | None]:
        return {}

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

    @property
    def may_not_commute(self) -> bool:
        """Whether it multiplies capitals, with nothing to show that they are matrices."""
        products = (node for node in self.own if node.kind == "multiply")
        return not self.may_have_arrays and any(
            sum(kid.is_letter and kid.text.isupper() for kid in node.kids) > 1 for node in products
        )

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
        letters = {x: own for node in inside for x, own in self.facts.leaves(node, used).items()}
        integrals = [n.kids[0].text for n in (*self.own, *self._near[::-1]) if n.kind == "integral"]
        weights = (r"\theta", "w", r"\beta") * any(n.text == r"\nabla" for n in self.own)
        usual = [x for x in (*weights, *integrals, "x", "t", "z", "u") if x in letters]
        found = usual or (list(letters) if len(letters) == 1 else [])
        return next((letters[x] if letters[x].is_letter else letter(x) for x in found), None)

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
