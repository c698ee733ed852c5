"""What each letter of a link is, as its use shows: an index, a size, an array, or random."""

import re
from collections.abc import Sequence

from derive.audit.meaning.alone.scope import CONSTANTS, INDEX_LETTERS, Definition, Equation, Scope
from derive.audit.syntax.trees import BINDERS, Node, free_letters, plain

_CAPITAL = re.compile(r"(?:\\(?:hat|tilde|bar)\{)?(?:[A-Z]|\\[A-Z][a-z]+)\}?(?:\^.*)?")
_USUAL_SCALARS = {
    r"\lambda",
    r"\sigma",
    r"\tau",
    r"\eta",
    r"\pi",
    "e",
    "n",
    "N",
    "c",
    r"\hat{\sigma}",
}
_USUAL_CONSTANTS = {"a", "b", "c", "d", "t", r"\mu"}  # beside a random variable
_DIMENSIONS = set("nmdpkNDK")
_ARRAY_FUNCTIONS = ("norm", "norm1", "normmax", "tr", "det", "inner")
_ROUNDS = 4


class Roles:
    def __init__(
        self, sides: Sequence[Node], chain: Sequence[Node], scope: Scope, given: Equation | None
    ) -> None:
        self.scope, self.sides = scope, sides
        self._assumed = [given.left, given.right] if given else []
        self.definitions = scope.reach([*sides, *self._assumed])
        trees = [
            *sides,
            *self._assumed,
            *(tree for d in self.definitions for tree in (d.head, d.body)),
        ]
        self.nodes = [node for tree in trees for node in tree.nodes]
        self._own = [node for side in sides for node in side.nodes]
        self._chain = [node for side in chain for node in side.nodes]
        self.letters = {node.text for node in self.nodes if node.is_letter}
        self._find_wholes()
        self.variable = self._find_variable()
        self.ranks: dict[tuple[str, int], int] = {}
        self.labels: dict[str, tuple[int, int]] = {}
        self._shapes: dict[tuple[Node, int], tuple[bool, bool]] = {}
        self.has_arrays = any(map(self.shows_arrays, self._own))
        self.may_have_arrays = any(self.shows_arrays(n) or _may_be_a_matrix(n) for n in self.nodes)
        if self.may_have_arrays:
            self._find_ranks(trees)
        for node in self.nodes:  # as in [y = -1]
            if (
                node.kind == "test"
                and node.text == "="
                and node.kids[0].kids
                and node.kids[1].tex in ("-1", "0")
            ):
                self.labels[node.kids[0].text] = (int(node.kids[1].tex), 1)
        self.random = self._find_random()

    @property
    def may_not_commute(self) -> bool:
        """Whether it multiplies capitals, with nothing to show that they are matrices."""
        products = (node for node in self._own if node.kind == "multiply")
        return not self.ranks and any(
            sum(kid.is_letter and kid.text.isupper() for kid in node.kids) > 1 for node in products
        )

    def _find_wholes(self) -> None:
        sums = [node for node in self.nodes if node.kind in ("sum", "product")]
        self.limits = {x for node in sums for end in node.kids[1:3] for x in free_letters(end)}
        ends = (part for node in sums for part in node.kids[2].nodes)
        # As the n of n_i is, in a sum up to it.
        self.group_sizes = {(n.text, len(n.kids)) for n in ends if n.kind == "name" and n.kids}
        self.limits -= {*CONSTANTS}
        self.bound = {node.kids[0].text for node in sums}
        self.indices = set(self.bound)
        self.counts: set[str] = set()  # whole, but neither index nor limit
        incomplete = [n.kids[0] for n in self.nodes if n.kind == "call" and n.kids[0].text == "I"]
        for node in self.nodes:
            if node.kind == "name" and node not in incomplete:  # the x of I_x(a, b) is no index
                for index in node.kids:
                    letters = free_letters(index)
                    self.indices |= letters if index.kind == "add" else letters & INDEX_LETTERS
            elif node.kind == "function" and node.text in ("binom", "factorial"):
                self.counts |= {x for kid in node.kids for x in free_letters(kid) if len(x) == 1}
            elif node.kind == "function" and node.text == "entry":
                self.indices |= {x for kid in node.kids[1:] for x in free_letters(kid)}
            elif node.kind == "function" and node.text in ("sin", "cos") and r"\pi" in self.letters:
                self.counts |= free_letters(node) & set("kmn")
            elif node.kind == "power" and node.kids[0].core.kind == "neg":
                self.counts |= free_letters(node.kids[1])
        self.sizes = (self.limits - self.bound - set("ijt")) | (self.counts & set("nmNMK"))
        self.sizes |= (self.indices - self.bound) & {"n"} & self._dimension_letters()
        self.indices = (self.indices | self.limits) - self.sizes
        self.counts -= self.sizes | self.indices
        self.wholes = self.sizes | self.indices | self.counts
        in_order = (
            x for n in (*sums, *self._chain) if n.kind == "sum" for x in free_letters(n.kids[2])
        )
        self.sample_size = next((x for x in in_order if x in self.sizes), None)
        self.is_open_ended = any(node.kids[2].kind == "none" for node in sums) or any(
            node.text.startswith(r"\bar") for node in self.nodes
        )

    def _dimension_letters(self) -> set[str]:
        return {
            x
            for n in self.nodes
            if plain(n.text) in ("I", "1")
            for k in n.kids
            for x in free_letters(k)
        }

    def dimensions(self, with_arrays: bool) -> list[str]:
        """The letters that may be the length of a vector, or of a sum with no written range."""
        if not (with_arrays or self.is_open_ended):
            return []
        return sorted(self.sizes | ((self.letters & _DIMENSIONS) - self.bound))

    def _find_variable(self) -> Node | None:
        """The variable of a prime, or of a bracket with limits."""
        for node in (*self._own, *self._chain):
            if node.kind == "call" and node.mark and node.kids[1].kind == "name":
                return node.kids[1]
            if node.kind == "derivative" and node.kids[1].kind == "name":
                return node.kids[1]
        inside = [n.kids[0] for n in self._own if n.kind in ("at", "prime")] or list(self.sides)
        letters = {
            x for node in inside for x in self.scope.leaves(node, frozenset(self.definitions))
        }
        integrals = [
            n.kids[0].text for n in (*self._own, *self._chain[::-1]) if n.kind == "integral"
        ]
        usual = [x for x in (*integrals, "x", "t", "z", "u") if x in letters]
        found = usual or (list(letters) if len(letters) == 1 else [])
        return Node("name", found[0]) if found else None

    def shows_arrays(self, node: Node) -> bool:
        if node.kind == "name":
            return "mathbf" in node.text or node.family in self.scope.ranks
        return node.kind in ("transpose", "matrix") or (
            node.kind == "function" and node.text in _ARRAY_FUNCTIONS
        )

    def _find_ranks(self, trees: list[Node]) -> None:
        heads = {id(node.kids[0]) for node in self.nodes if node.kind == "call"}
        below = {n.kids[1].core.text for n in self.nodes if n.kind in ("divide", "power")}
        for node in self.nodes:
            if node.kind != "name" or id(node) in heads or node.text in self.wholes:
                continue
            is_capital = _CAPITAL.fullmatch(plain(node.text)) and node.text not in below
            is_entry = len(node.kids) - node.mark == 2 and all(
                k.text in self.indices or k.kind == "number" for k in node.kids
            )
            if node.family in self.scope.ranks:
                self.ranks[node.family] = self.scope.ranks[node.family]
            elif is_capital and not is_entry and node.text not in _USUAL_SCALARS:
                self.ranks[node.family] = 2
            elif "mathbf" in node.text and not is_entry:
                self.ranks[node.family] = 1
        for _ in range(_ROUNDS):
            known = len(self.ranks)
            # Products go first: until x is known to be a vector, Wx looks like a matrix.
            for node in sorted(self.nodes, key=lambda node: node.kind != "multiply"):
                self._infer(node)
            self._alike(self.sides)
            self._alike(self._assumed)
            for definition in self.definitions:
                self._alike([definition.head, definition.body])
            if len(self.ranks) == known:
                break

    def _shape(self, node: Node) -> tuple[bool, bool]:
        """Whether it has several rows, and several columns."""
        if (memo := (node, len(self.ranks))) not in self._shapes:
            self._shapes[memo] = False, False  # for a definition that leads back to itself
            self._shapes[memo] = self._new_shape(node)
        return self._shapes[memo]

    def _new_shape(self, node: Node) -> tuple[bool, bool]:
        kind, kids = node.kind, node.kids
        if kind in ("name", "call") and (found := self._definition(node)):
            return self._shape(found.body)
        if kind == "name":
            rank = self.ranks.get(node.family, 0)
            return rank > 0, rank > 1
        if kind in ("transpose", "prime"):
            return self._shape(kids[0])[::-1]
        if kind == "matrix":
            return len(kids) > node.mark, node.mark > 1
        if kind in ("add", "multiply"):
            shapes = [shape for kid in kids if any(shape := self._shape(kid))]
            if not shapes or (node.text == r"\cdot" and shapes == [(True, False)] * 2):
                return False, False
            return shapes[0][0], shapes[-1 if kind == "multiply" else 0][1]
        if kind in ("group", "neg", "divide", "power", "sum", "moment"):
            rows, columns = self._shape(kids[{"sum": 3, "moment": 1}.get(kind, 0)])
            return rows, columns or (rows and node.text in ("Var", "Cov"))
        if kind == "derivative":
            return max(self._shape(kids[0]), self._shape(kids[1]))
        return False, False

    def _definition(self, node: Node) -> Definition | None:
        name = node.kids[0] if node.kind == "call" else node
        return next((d for d in self.scope.candidates(name) if not d.is_value), None)

    def _alike(self, parts: Sequence[Node]) -> None:
        rank = max(sum(self._shape(part)) for part in parts) if parts else 0
        for part in parts if rank else ():
            self._want(part, rank)

    def _infer(self, node: Node) -> None:
        if node.kind == "transpose" or (node.kind == "function" and node.text in _ARRAY_FUNCTIONS):
            for kid in node.kids:
                self._want(kid, 2 if node.text in ("tr", "det") else 1)
        elif node.kind == "add":
            self._alike(node.kids)
        elif node.kind == "multiply":
            for before, after in zip(node.kids, node.kids[1:], strict=False):
                if self._shape(before)[1]:
                    self._want(after, 1)
        elif node.kind == "call" and (found := self._definition(node)):
            for pair in zip(found.parameters, node.kids[1:], strict=False):
                self._alike(pair)

    def _want(self, node: Node, rank: int) -> None:
        if node.kind == "name" and node.text not in self.wholes | _USUAL_SCALARS:
            self.ranks.setdefault(node.family, rank)
        elif any(self._shape(node)):
            return
        elif node.kind == "add":
            for kid in node.kids:
                self._want(kid, rank)
        elif node.kind in ("group", "neg", "divide", "sum", "moment"):
            self._want(node.kids[{"sum": 3, "moment": 1}.get(node.kind, 0)], rank)
        elif node.kind == "multiply" and not any(any(self._shape(kid)) for kid in node.kids):
            self._want(node.kids[-1], rank)

    def _find_random(self) -> set[str]:
        """Whatever is only ever seen inside an expectation may be random."""
        moments = [node for node in self.nodes if node.kind == "moment"]
        inside = {id(part) for node in moments for part in node.nodes}
        names = [node for node in self.nodes if node.kind == "name"]
        within = {plain(node.text) for node in names if id(node) in inside}
        outside = {plain(node.text) for node in names if id(node) not in inside}
        usual = self.scope.random | set("XYZ")
        outside |= _USUAL_CONSTANTS if within & usual else set()
        found = {x for x in within if x not in outside or x in usual}
        for node in (node for node in moments if node.text != "E"):  # or its variance would be 0
            trees = (node, *(d.body for d in self.scope.reach([node])))
            own = {plain(n.text) for tree in trees for n in tree.nodes if n.kind == "name"}
            found |= set() if own & found - self.wholes else own - _USUAL_CONSTANTS
        return found - self.wholes - {*CONSTANTS}

    def dependent(self, used: frozenset[Definition]) -> set[str]:
        """Names under a derivative that must depend on its variable, in a way that is not given."""
        found: set[str] = set()
        has_primed_group = any(n.kind == "prime" and n.kids[0].kind == "group" for n in self._own)
        trees = [*self.sides, *(definition.body for definition in used)]
        for node in (node for tree in trees for node in tree.nodes):
            if node.kind == "derivative" or (node.kind == "prime" and has_primed_group):
                variable = (
                    node.kids[1] if node.kids[1:] and node.kids[1].kind != "none" else self.variable
                )
                own = next(
                    (
                        plain(n.text)
                        for n in (variable.nodes if variable else ())
                        if n.kind == "name"
                    ),
                    "",
                )
                inner = [node.kids[0], *(d.body for d in self.scope.reach(node.kids[:1], used))]
                if own not in {plain(n.text) for tree in inner for n in tree.nodes}:
                    leaves = self.scope.leaves(node.kids[0], used)
                    found |= {re.sub(r"_.*|\(\)", "", leaf) for leaf in leaves} - self.wholes
        return found

    def symmetric(self, every: bool) -> set[str]:
        """The matrices that could be symmetric: all, or those that the chain never transposes."""
        nodes = () if every else (*self._chain, *self.nodes)
        flipped = {n.kids[0].text for n in nodes if n.kind in ("transpose", "prime")}
        used = {node.text for node in self.nodes if self.ranks.get(node.family) == 2}
        used -= {definition.name.text for definition in self.definitions} | self.scope.oblong
        seldom = ("I", "X") if self.scope.mentions_symmetry else ("I", "W", "X")
        return {text for text in used - flipped if plain(text) not in seldom}

    @property
    def has_a_jacobian(self) -> bool:
        """Only a vector's derivative in a vector is laid out in two ways by different authors."""
        below = [v for node in self.nodes if node.kind == "derivative" for v in node.kids[1:]]
        return bool(below) and all(self.ranks.get(v.family) != 2 for v in below)

    def free_indices(self) -> set[str]:
        bound = {node.kids[0].text for node in self._own if node.kind in BINDERS}
        return (self.indices & {x for side in self.sides for x in free_letters(side)}) - bound


def _may_be_a_matrix(node: Node) -> bool:
    """A capital under a prime, or between bars."""
    return (node.kind == "prime" or node.text == "abs") and any(
        part.kind == "name" and _CAPITAL.fullmatch(part.text) for part in node.nodes
    )
