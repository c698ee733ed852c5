"""Two sides of a chain, and every plausible reading of them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from derive.audit.limits import Unreadable
from derive.audit.meaning.alone.functions import CONVENTIONS
from derive.audit.meaning.alone.roles import Roles
from derive.audit.meaning.alone.scope import INDEX_LETTERS, Definition, Equation, Place, Scope
from derive.audit.meaning.alone.world import Reading
from derive.audit.syntax.atoms import Row
from derive.audit.syntax.expressions import parse
from derive.audit.syntax.trees import Node, free_letters, plain
from derive.audit.syntax.words import Style, with_words

_CONVENTIONAL = {symbol for symbol, _, _ in CONVENTIONS}
_OF_COUNTS = {"factorial", "binom", "gamma", "loggamma", r"\Gamma"}  # too plain at 0 and 1
_MOST_FLIPS = 5
_MOST_LEFT_OUT = 8
_NEIGHBOURS = 6  # sides on either hand that tell what the letters are
_RECENT_EQUATIONS = 3


class Chain:
    """The sides of one statement, parsed in one style."""

    def __init__(self, rows: Sequence[Row | Unreadable], scope: Scope) -> None:
        joined = iter(with_words([row for row in rows if isinstance(row, tuple)]))
        self.rows = [next(joined) if isinstance(row, tuple) else row for row in rows]
        self.style = Style.of(
            [row for row in self.rows if isinstance(row, tuple)], scope.is_function
        )
        self._trees: dict[tuple[int, frozenset[str]], Node | Unreadable] = {}
        self.ambiguities: dict[int, set[str]] = {}

    def tree(self, k: int, flips: frozenset[str] = frozenset()) -> Node:
        flips &= self.ambiguities.get(k, set())
        if (k, flips) not in self._trees:
            style, row = replace(self.style, flips=flips, met=set()), self.rows[k]
            try:
                self._trees[k, flips] = parse(row, style) if isinstance(row, tuple) else row
            except Unreadable as problem:
                self._trees[k, flips] = problem
            self.ambiguities.setdefault(k, style.met)
        if isinstance(found := self._trees[k, flips], Unreadable):
            raise found
        return found

    def readable(self, k: int) -> Node | None:
        try:
            return self.tree(k)
        except Unreadable:
            return None


class Link:
    def __init__(self, chain: Chain, first: int, second: int, scope: Scope, place: Place) -> None:
        self.chain, self.ends, self.scope, self.place = chain, (first, second), scope, place
        self.left, self.right = chain.tree(first), chain.tree(second)
        near = range(max(0, first - _NEIGHBOURS), min(len(chain.rows), second + _NEIGHBOURS))
        self._near = [tree for k in near if (tree := chain.readable(k))]
        self._roles: dict[object, Roles] = {}
        self.roles = self.roles_under(Reading())

    def roles_under(self, reading: Reading) -> Roles:
        memo = reading.flips, reading.given
        if memo not in self._roles:
            sides = [self.chain.tree(k, reading.flips) for k in self.ends]
            self._roles[memo] = Roles(sides, self._near, self.scope, reading.given)
        return self._roles[memo]

    def leaves(self, reading: Reading) -> tuple[set[str], set[str]]:
        roles = self.roles_under(reading)
        left, right = (
            self.scope.leaves(s, reading.definitions) - roles.indices for s in roles.sides
        )
        known = {f"{symbol}()" for symbol, _, _ in CONVENTIONS if reading.conventions}
        return left - known, right - known

    @property
    def is_universal(self) -> bool:
        """The text says that each of its letters is any real number."""
        domains, letters = self.scope.domains, set.union(*self.leaves(Reading()))
        return bool(letters) and all(x in domains and domains[x].is_free for x in letters)

    def is_current(self, definition: Definition) -> bool:
        """An example's value lapses with its paragraph, except for working out a number."""
        if not definition.is_value or definition.place.passage == self.place.passage:
            return True
        return any(not self.scope.leaves(side, frozenset()) for side in (self.left, self.right))

    @cached_property
    def fullest(self) -> Reading:
        """With all that the document has said, but for its examples' values."""
        return self._informed(Reading())[-1]

    def _informed(self, reading: Reading) -> list[Reading]:
        roles = self.roles_under(reading)
        formulas = frozenset(d for d in roles.definitions if not d.is_value)
        symbols = {plain(node.text) for node in roles.nodes if node.kind == "name"}
        has_conventions = any(x in _CONVENTIONAL or x.startswith(r"\bar") for x in symbols)
        has_domains = bool(self.scope.tests or symbols & set(self.scope.domains))
        full = replace(reading, definitions=formulas, conventions=has_conventions)
        steps = [
            reading,
            replace(full, conventions=False),
            replace(full, definitions=frozenset()),
            full,
        ]
        if has_domains:
            steps += [replace(reading, domains=True), replace(full, domains=True)]
        return list(dict.fromkeys(steps[::-1]))[::-1]

    def layouts(self, reading: Reading) -> Iterator[Reading]:
        """As arrays or numbers, with each size as the length, termwise or in full."""
        roles = self.roles_under(reading)
        has_operators = any(
            node.kind == "integral" or (node.kind == "sum" and node.kids[2].text == r"\infty")
            for node in roles.nodes
        )
        for arrays in (True, False) if roles.ranks or roles.has_arrays else (False,):
            sizes = roles.dimensions(arrays or roles.has_arrays)[:4]
            ties = [frozenset(sizes)] if roles.has_arrays and not arrays else [frozenset[str]()]
            ties += [frozenset([size]) for size in sizes] + [frozenset(sizes)]
            symmetries = [frozenset[str]()]
            symmetries += [frozenset(roles.symmetric(every)) for every in (False, True) if arrays]
            for symmetric in dict.fromkeys(symmetries):
                for tied in dict.fromkeys(ties):
                    for termwise in (True, False) if has_operators else (False,):
                        yield replace(
                            reading,
                            arrays=arrays,
                            symmetric=symmetric,
                            tied=tied,
                            termwise=termwise,
                            length=_length(roles) if arrays else None,
                        )

    def readings(self) -> Iterator[Reading]:
        """The plainest first."""
        full = self.fullest
        found = self._informed(Reading())
        found += self._with_values(full)
        ambiguities = sorted(set.union(*(self.chain.ambiguities[k] for k in self.ends)))[
            :_MOST_FLIPS
        ]
        for flips in [*({one} for one in ambiguities), set(ambiguities)]:
            try:
                informed = self._informed(Reading(frozenset(flips)))
            except Unreadable:
                continue
            found += [informed[0], informed[-1]]
        if len(full.definitions) > 1:
            ordered = [d for d in self.roles.definitions if d in full.definitions][:_MOST_LEFT_OUT]
            found += [replace(full, definitions=full.definitions - {d}) for d in ordered]
        texts = {node.text for node in self.roles.nodes}
        if any(map(_is_label, self.roles.nodes)) and not texts & _OF_COUNTS:
            found += [replace(full, labels=labels) for labels in ((0, 1), (-1, 1))]
        if "log" in texts:
            reaches = [frozenset(), *(frozenset([one]) for one in ambiguities if "log" in one)]
            found += [replace(full, log_base=b, flips=own) for own in reaches for b in (2, 10)]
        for equation in self.equations():
            given = self._informed(Reading(given=equation))
            found += [given[0], given[-1]]
        for reading in dict.fromkeys(found):
            yield from self.layouts(reading)

    def _with_values(self, full: Reading) -> list[Reading]:
        examples = frozenset(d for d in self.roles.definitions if d.is_value)
        options = [*(frozenset([d]) for d in self.roles.definitions if d.is_value), examples]
        return [replace(full, definitions=full.definitions | own) for own in options[-4:]]

    def equations(self) -> list[Equation]:
        """The latest ones that share an unknown with the link."""
        own = {plain(node.text) for node in self.roles.nodes if node.kind == "name"}
        if self.left.kind == "name" and any(n.form == self.left.form for n in self.right.nodes):
            return []  # an update, which would hold at its own fixed point
        related = []
        for equation in self.scope.equations[-12:]:
            sides = equation.left, equation.right
            theirs = {plain(n.text) for side in sides for n in side.nodes if n.kind == "name"}
            is_finite = not any(
                side.has("integral", "limit") or r"\infty" in side.tex for side in sides
            )
            is_real = "i" not in free_letters(sides[0]) | free_letters(sides[1]) or any(
                n.kind == "name" and n.kids for side in sides for n in side.nodes
            )
            if (
                is_finite
                and is_real
                and theirs & own - self.roles.wholes
                and len(theirs - own - INDEX_LETTERS) < 2
            ):
                related.append(equation)
        return related[::-1][:_RECENT_EQUATIONS]


def _is_label(node: Node) -> bool:
    """As the y of y_i, or of 1 - y, may be."""
    return (node.kind == "name" and node.text in "yt" and bool(node.kids)) or node.tex == "1 - y"


def _length(roles: Roles) -> int | None:
    """A matrix that is written out fixes the length of the vectors beside it."""
    written = [max(n.mark, len(n.kids) // n.mark) for n in roles.nodes if n.kind == "matrix"]
    return max(written, default=None)
