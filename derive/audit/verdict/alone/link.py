"""Two sides of a chain, and every plausible reading of them."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from derive.audit.limits import Unreadable
from derive.audit.meaning import laws
from derive.audit.meaning.alone import joint
from derive.audit.meaning.alone.definitions import solved
from derive.audit.meaning.alone.facts import (
    Facts,
    NamedFormula,
    Origin,
    capital,
    is_a_name,
    law_of,
)
from derive.audit.meaning.alone.names import is_conventional
from derive.audit.meaning.alone.points import Interpretation
from derive.audit.meaning.alone.roles import Roles
from derive.audit.source import signs
from derive.audit.syntax.comparing import differing_parts
from derive.audit.syntax.trees import Tree, plain
from derive.audit.syntax.words import is_density
from derive.audit.verdict.alone.chain import CONSTANT, ParsedChain
from derive.audit.verdict.alone.premises import Premises
from derive.audit.verdict.alone.setting import Setting

Leaves = dict[str, Tree]
ADDED, MULTIPLIED = "a constant", "a constant factor"
_OF_COUNTS = {"factorial", "binom", "gamma", "loggamma", r"\Gamma"}  # too plain at 0 and 1
_MOST_FLIPS, _MOST_PUT_IN, _MOST_LEFT_OUT, _MOST_TIES = 5, 6, 8, 8
MOST_STRAYS = 3  # unknowns on one side only; no convention or slip accounts for more
_NEIGHBOURS = 6  # sides on either hand that tell what the letters are


class Link:
    def __init__(
        self,
        chain: ParsedChain,
        ends: tuple[int, int],
        facts: Facts,
        setting: Setting,
        origin: Origin,
    ) -> None:
        self.chain, self.ends, self.facts = chain, ends, facts
        self.setting, self.origin = setting, origin
        self.left, self.right = map(chain.tree, ends)
        self.order = signs.ORDERS.get(setting.sign)
        self.premises = Premises(self.left, self.right, facts, setting)
        self._roles: dict[object, Roles] = {}
        self._leaves: dict[object, tuple[Leaves, Leaves]] = {}
        self.up_to = MULTIPLIED if setting.sign == r"\propto" else None
        for term in (term for side in self.sides for term in side.flat("add")):
            if term.tex.lstrip("-") == rf"\mathrm{{{CONSTANT}}}":
                self.up_to = self.up_to or ADDED
            elif any(factor.text == CONSTANT for factor in term.flat("multiply")):
                self.up_to = MULTIPLIED

    @property
    def sides(self) -> tuple[Tree, Tree]:
        return self.left, self.right

    @cached_property
    def roles(self) -> Roles:
        return self.roles_under(Interpretation())

    def roles_under(self, reading: Interpretation) -> Roles:
        given = tuple(dict.fromkeys((*self.premises.assumed, *reading.given)))
        only = reading.definitions if reading.is_afresh else None
        memo = reading.flips, given, reading.structures, only, reading.stacking
        if memo not in self._roles:
            first, last = self.ends
            around = range(
                max(0, first - _NEIGHBOURS), min(len(self.chain.rows), last + _NEIGHBOURS)
            )
            near = [tree for k in around if (tree := self.chain.readable(k))]
            sides = [self.chain.tree(k, reading.flips) for k in self.ends]
            self._roles[memo] = Roles(sides, near, self.facts, self.origin.span, *memo[1:])
        return self._roles[memo]

    @cached_property
    def named(self) -> Tree | None:
        """The side that is a bare name, or a term such as p(y | x) that the link may define."""
        if (name := next(filter(is_a_name, self.sides), None)) or self.setting.is_step:
            is_result = name is self.right and any(
                n.form == self.right.form for n in self.left.nodes
            )
            is_a_size = name is self.right and self.right.tex in self.roles.sizes
            return None if (is_result and self.setting.is_step) or is_a_size else name
        head = solved(self.left.core, self.right)[0]
        parts = head.kids[1:] if head.kind in ("call", "moment") else ()
        is_term = head.kind in ("term", "moment", "call") and not head.mark
        is_plain = all(
            part.kind == "name" or not part.has("add", "sum", "multiply") for part in parts
        )
        return head if is_a_name(head) or (is_term and is_plain) else None

    @property
    def formula(self) -> Tree:
        """The side that is not the name."""
        return self.left if self.named is self.right else self.right

    @cached_property
    def head_letters(self) -> tuple[frozenset[str], frozenset[str]]:
        """The arguments of what the chain starts with, before its bar and behind it."""
        head = self.chain.readable(0)
        while head and head.kind in ("neg", "function", "group"):
            head = head.kids[0]
        if head is None or head.kind != "call":
            return frozenset(), frozenset()
        count = len(re.split("[|;]", head.text)[0]) + 1
        letters = [plain(kid.text) for kid in head.kids[1:]]
        return frozenset(filter(None, letters[:count])), frozenset(filter(None, letters[count:]))

    @cached_property
    def variables(self) -> frozenset[str]:
        """What a constant does not depend on, if the words or the chain's head tell."""
        letters = {plain(name.text) for name in self.roles.names}
        return self.facts.variables & letters or self.head_letters[0] & letters

    def leaves(self, reading: Interpretation) -> tuple[Leaves, Leaves]:
        """The unknowns of each side."""
        roles = self.roles_under(reading)

        def is_unknown(text: str, leaf: Tree) -> bool:
            is_usual = reading.conventions and (
                (leaf.kind == "call" and is_conventional(leaf))
                or leaf.text in roles.joint.letters
                or is_density(leaf)
            )
            is_usual |= reading.conventions and text == r"\delta" and len(leaf.kids) == 2
            is_fixed = text in ("I", "1", "0") and roles.may_have_arrays
            return not (is_usual or is_fixed or text in roles.indices or leaf.text == CONSTANT)

        if (memo := (roles, reading.definitions, reading.conventions)) not in self._leaves:
            found = (self.facts.leaves(side, reading.definitions) for side in roles.sides)
            left, right = ({k: v for k, v in own.items() if is_unknown(k, v)} for own in found)
            self._leaves[memo] = left, right
        return self._leaves[memo]

    def strays(self, reading: Interpretation) -> tuple[list[Tree], list[Tree]]:
        """The unknowns that each side has to itself."""
        left, right = self.leaves(reading)

        def whole(text: str, leaf: Tree) -> str:
            """As A is of a_ij, and X may be of x_i."""
            is_stacked = reading.stacking is not None and text in self.roles.stacks
            return capital(text) if is_stacked or len(leaf.kids) == 2 else text

        def lone(own: Leaves, other: Leaves) -> list[Tree]:
            wholes = {whole(*pair) for pair in other.items()}
            return [own[k] for k in own if k not in other and whole(k, own[k]) not in wholes]

        return lone(left, right), lone(right, left)

    def is_far_apart(self, reading: Interpretation) -> bool:
        """Whether each side has unknowns of its own, and too many to be worth a trial."""
        if reading.given or self.up_to or (reading.stated and self.roles.laws):
            return False
        wholes = self.roles.wholes
        counts = [sum(leaf.text not in wholes for leaf in own) for own in self.strays(reading)]
        return all(counts) and sum(counts) > MOST_STRAYS

    @property
    def is_universal(self) -> bool:
        """The text says that each of its letters is any real number."""
        domains, (left, right) = self.facts.domains, self.leaves(Interpretation())
        is_unqualified = bool(left | right) and not self.setting.is_qualified
        return is_unqualified and all(x in domains and domains[x].is_free for x in left | right)

    def is_current(self, definition: NamedFormula) -> bool:
        """An example's value lapses with its paragraph, except for working out a number."""
        if not definition.is_value or definition.origin.span.passage == self.origin.span.passage:
            return True
        return any(not self.facts.leaves(side, frozenset()) for side in self.sides)

    def _is_usable(self, definition: NamedFormula) -> bool:
        """Inside its proof, a claim serves only to compare another formula for it with."""
        span = self.origin.span
        if definition.head.tex in self.roles.sizes and definition.body.has(
            "power", "call", "transpose"
        ):
            return False  # it is another use of the letter
        if definition.is_claim and span.part == "proof":
            if definition.origin.span.section == span.section:
                is_restated = definition.head.form == self.left.form
                return is_restated and definition.body.form != self.right.form
        return not (
            definition.is_value or (self.up_to and plain(definition.name.text) in self.variables)
        )

    @cached_property
    def fullest(self) -> Interpretation:
        """With all that the document has said, but for its examples' values."""
        return self.informed(Interpretation())

    @cached_property
    def partial(self) -> list[Interpretation]:
        """With ever more of the definitions that one side has and the other lacks, newest first.

        That is what a step substitutes. An older one may be of a letter's earlier meaning.
        """
        full, facts = self.fullest, self.facts
        found = [replace(full, definitions=frozenset())]
        while len(found) <= _MOST_PUT_IN:
            used = found[-1].definitions
            trees = ([side, *(d.body for d in facts.reach([side], used))] for side in self.sides)
            left, right = ({d for tree in own for d in facts.direct(tree)} for own in trees)
            unused = (left ^ right) & (full.definitions - used)
            lone = [d for d in self.roles.definitions if d in unused]
            if not lone:
                break
            newest = max(lone, key=lambda d: (d.origin.span.passage, d.origin.line))
            found.append(replace(full, definitions=used | {newest}))
        return found

    @cached_property
    def _nearest(self) -> list[Interpretation]:
        """The readings in which the sides have most unknowns in common, the leanest first."""
        earlier = set(self.facts.formulas_of(self.named)) if self.named else None
        own = [r for r in self.partial if earlier is None or earlier & r.definitions]
        least = min(map(self._distance, (*own, self.fullest)))
        return [r for r in (*own, self.fullest) if self._distance(r) == least]

    @property
    def leanest(self) -> Interpretation:
        return self._nearest[0]

    @property
    def closest(self) -> Interpretation:
        return self._nearest[-1]

    def _distance(self, reading: Interpretation) -> int:
        return sum(map(len, self.strays(reading)))

    @property
    def variants(self) -> list[Interpretation]:
        """With a recurrence at every step, a logarithm in an arg max, or the x_i stacked in X."""
        full = self.fullest
        recurring = {d.name.text for d in full.definitions if d.is_recurrence}
        steps = {node.form for node in self.roles.own if node.text in recurring}
        found = [replace(full, unrolled=True)] * (len(steps) > len(recurring))
        if all(side.core.text.startswith("arg") for side in self.sides):
            found += [replace(self.closest, logged=own) for own in ((0,), (1,), (0, 1))]
        return found + [replace(full, stacking=axis) for axis in (0, 1) if self.roles.stacks]

    def informed(self, reading: Interpretation) -> Interpretation:
        roles, facts = self.roles_under(reading), self.facts
        texts = {plain(name.text) for name in roles.names}
        has_conventions = any(
            is_density(n) or joint.is_information(n) or (n.kind == "call" and is_conventional(n))
            for n in roles.nodes
        )
        has_conventions |= any(map(roles.joint.as_integral, roles.moments))
        has_conventions |= any(n.kind == "integral" and n.kids[2].kind == "none" for n in roles.own)
        has_conventions |= any(re.fullmatch(r"\\bar.*|\\delta|\\Sigma|K|p", x) for x in texts)
        is_stated = texts & {*facts.domains, *facts.independent, *roles.laws} or facts.restrictions
        return replace(
            reading,
            definitions=frozenset(filter(self._is_usable, roles.definitions)),
            given=tuple(dict.fromkeys((*self.premises.assumed, *reading.given))),
            conventions=has_conventions,
            stated=bool(is_stated or reading.independent) or any(map(roles.structure, roles.names)),
        )

    def layouts(self, reading: Interpretation) -> Iterator[Interpretation]:
        """As arrays or numbers, with a letter as each unknown length, termwise or in full."""
        roles = self.roles_under(reading)
        has_operators = any(
            node.kind == "integral" or (node.kind == "sum" and node.kids[2].text == r"\infty")
            for node in roles.nodes
        )
        is_open = any(node.kind == "integral" and node.kids[2].kind == "none" for node in roles.own)
        is_open |= reading.conventions and any(map(roles.joint.as_integral, roles.nodes))
        has_arrays = roles.may_have_arrays and any(roles.shapes(True).ranks.values())
        for arrays in (True,) if roles.has_arrays else (True, False) if has_arrays else (False,):
            possible = roles.possible_ties(arrays)
            pairs = itertools.combinations(possible, 2)
            apart = ((a, b) for a, b in pairs if a[0] != b[0] and a[1] is not b[1])
            ways = (True,) if is_open else (True, False) if has_operators else (False,)
            for ties in itertools.islice([(), *zip(possible), *apart], _MOST_TIES):
                yield from (replace(reading, arrays=arrays, ties=ties, termwise=w) for w in ways)

    @cached_property
    def flips(self) -> list[frozenset[str]]:
        """Each ambiguity the other way, and then all of them."""
        met = sorted(set.union(*(self.chain.ambiguities[k] for k in self.ends)))[:_MOST_FLIPS]
        options = dict.fromkeys(frozenset(own) for own in (*zip(met), met) if own)
        return [own for own in options if self._parses(own)]

    def _parses(self, flips: frozenset[str]) -> bool:
        try:
            return all(self.chain.tree(k, flips) for k in self.ends)
        except Unreadable:
            return False

    def readings(self) -> Iterator[Interpretation]:
        """The plainest first, so that an agreement names only what it needs."""
        full, bare = self.fullest, Interpretation()
        found = [bare, replace(full, conventions=False, stated=False, given=())]
        found += sorted(self.partial, key=self._distance)
        found += [replace(full, conventions=False), full]
        found += [replace(full, stated=False, given=())]
        values = [
            d for d in self.roles.definitions if d.is_value and not self.premises.is_an_update
        ]
        for own in [*zip(values), values][-4:]:
            found.append(replace(full, definitions=full.definitions | set(own)))
        for flips in self.flips:
            found += [Interpretation(flips), self.informed(Interpretation(flips))]
        if len(full.definitions) > 1 and any(side.has("derivative") for side in self.sides):
            ordered = [d for d in self.roles.definitions if d in full.definitions][:_MOST_LEFT_OUT]
            found += [replace(full, definitions=full.definitions - {d}) for d in ordered]
        texts = {node.text for node in self.roles.nodes}
        if any(map(_is_label, self.roles.nodes)) and not texts & _OF_COUNTS:
            found += [replace(full, labels=labels) for labels in ((0, 1), (-1, 1))]
        if "log" in texts:
            reaches = [frozenset(), *(f for f in self.flips if "log" in min(f) and len(f) == 1)]
            found += [replace(full, log_base=b, flips=own) for own in reaches for b in (2, 10)]
        if self._has_ambiguous_parameters():
            found.append(replace(full, other_parameters=True))
        found += self.variants
        for equation in self.premises.likely:
            given = Interpretation(given=(equation,))
            found += [given, self.informed(given)]
        core = sum(len(own.nodes) for own in differing_parts(*self.sides))
        if 2 * core < len(self.left.nodes + self.right.nodes) and not self.up_to:
            plainest = (r for r in (bare, self.partial[0], self.closest) if not r.given)
            found = [*(replace(reading, is_core=True) for reading in plainest), *found]
        return (reading for reading in dict.fromkeys(found) if not self.is_far_apart(reading))

    def _has_ambiguous_parameters(self) -> bool:
        stated = [(law.family, law.parameters) for law in self.roles.laws.values() if law.family]
        named = [law_of(node, {}) for node in self.roles.nodes if node.kind == "call"]
        return any(laws.is_ambiguous(*own) for own in (*stated, *named) if own)


def _is_label(node: Tree) -> bool:
    """As the y of y_i, or of 1 - y, may be."""
    return (node.kind == "name" and node.text in "yt" and bool(node.kids)) or node.tex == "1 - y"
