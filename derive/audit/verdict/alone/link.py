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
    Equality,
    Facts,
    NamedFormula,
    Origin,
    is_a_name,
    law_of,
)
from derive.audit.meaning.alone.names import is_conventional
from derive.audit.meaning.alone.points import Interpretation
from derive.audit.meaning.alone.roles import Roles
from derive.audit.meaning.alone.shapes import symbols_in
from derive.audit.source import signs
from derive.audit.syntax.comparing import differing_parts
from derive.audit.syntax.trees import Tree, plain
from derive.audit.syntax.words import is_density
from derive.audit.verdict.alone.chain import CONSTANT, ParsedChain
from derive.audit.verdict.alone.setting import Setting

Leaves = dict[str, Tree]
ADDED, MULTIPLIED = "a constant", "a constant factor"
_OF_COUNTS = {"factorial", "binom", "gamma", "loggamma", r"\Gamma"}  # too plain at 0 and 1
_MOST_FLIPS, _MOST_PUT_IN, _MOST_LEFT_OUT, _MOST_TIES = 5, 6, 8, 8
MOST_STRAYS = 3  # unknowns on one side only; no convention or slip accounts for more
_NEIGHBOURS = 6  # sides on either hand that tell what the letters are
_RECENT_EQUATIONS = 3
_LONGEST_EQUATION = 80  # nodes, in one that test points are made to meet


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
        given = tuple(dict.fromkeys((*self.assumed, *reading.given)))
        only = reading.definitions if reading.is_afresh else None
        memo = reading.flips, given, reading.structures, only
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
        return [left[k] for k in left if k not in right], [right[k] for k in right if k not in left]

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
            left, right = (
                {
                    d
                    for tree in (side, *(d.body for d in facts.reach([side], used)))
                    for d in facts.direct(tree)
                }
                for side in self.sides
            )
            lone = [
                d for d in self.roles.definitions if d in (left ^ right) & full.definitions - used
            ]
            if not lone:
                break
            newest = max(lone, key=lambda d: (d.origin.span.passage, d.origin.line))
            found.append(replace(full, definitions=used | {newest}))
        return found

    @cached_property
    def closest(self) -> Interpretation:
        """The fullest reading among those in which the sides have most unknowns in common."""
        if self.named and not self.facts.formulas_of(self.named):
            return self.fullest
        own = [
            r
            for r in self.partial
            if not self.named or {*self.facts.formulas_of(self.named)} & r.definitions
        ]
        return min([self.fullest, *own[::-1]], key=lambda own: sum(map(len, self.strays(own))))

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
            given=tuple(dict.fromkeys((*self.assumed, *reading.given))),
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
            pairs = (
                pair
                for pair in itertools.combinations(possible, 2)
                if pair[0][0] != pair[1][0] and pair[0][1] is not pair[1][1]
            )
            for ties in itertools.islice([(), *zip(possible), *pairs], _MOST_TIES):
                for termwise in (
                    (True,) if is_open else (True, False) if has_operators else (False,)
                ):
                    yield replace(reading, arrays=arrays, ties=ties, termwise=termwise)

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
        found += [*self.partial, replace(full, conventions=False), full]
        found += [replace(full, stated=False, given=())]
        values = [d for d in self.roles.definitions if d.is_value and not self._is_an_update]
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
            reaches = [
                frozenset(),
                *(own for own in self.flips if "log" in min(own) and len(own) == 1),
            ]
            found += [replace(full, log_base=b, flips=own) for own in reaches for b in (2, 10)]
        if self._has_ambiguous_parameters():
            found.append(replace(full, other_parameters=True))
        if all(side.core.text.startswith("arg") for side in self.sides):
            found += [replace(self.closest, logged=own) for own in ((0,), (1,), (0, 1))]
        for equation in self.equations:
            given = Interpretation(given=(equation,))
            found += [given, self.informed(given)]
        core = differing_parts(*self.sides)
        if (
            2 * sum(len(own.nodes) for own in core) < len(self.left.nodes + self.right.nodes)
            and not self.up_to
        ):
            plainest = (r for r in (bare, self.partial[0], self.closest) if not r.given)
            found = [*(replace(reading, is_core=True) for reading in plainest), *found]
        return (reading for reading in dict.fromkeys(found) if not self.is_far_apart(reading))

    def _has_ambiguous_parameters(self) -> bool:
        stated = [(law.family, law.parameters) for law in self.roles.laws.values() if law.family]
        named = [law_of(node, {}) for node in self.roles.nodes if node.kind == "call"]
        return any(laws.is_ambiguous(*own) for own in (*stated, *named) if own)

    def _shares_an_unknown(self, equation: Equality, most_others: int) -> bool:
        trees = [*self.sides, *(d.body for d in self.facts.reach(self.sides))]
        own, theirs = (
            {plain(n.text) for n in symbols_in([node for tree in group for node in tree.nodes])}
            - {x for tree in group for node in tree.nodes for x in node.variables}
            for group in (trees, (equation.left, equation.right))
        )
        return bool(theirs & own - {"I"}) and len(theirs - own) <= most_others

    def _in_its_letters(self, equation: Equality) -> Equality:
        """An equation for w is solved by a ŵ, a w* or a w_ML."""
        ours, theirs = (
            {name.form: name for side in sides for name in symbols_in(side.nodes)}
            for sides in (self.sides, (equation.left, equation.right))
        )
        marked = {_unmarked(ours[form]).form: ours[form] for form in sorted(ours.keys() - theirs)}
        nodes = (*equation.left.nodes, *equation.right.nodes)
        new = {n: marked[n.form] for n in nodes if n.form in marked and n.form not in ours}
        left, right = equation.left.replaced(new), equation.right.replaced(new)
        return replace(equation, left=left, right=right) if new else equation

    @cached_property
    def assumed(self) -> tuple[Equality, ...]:
        """The equations that a comment states, and that bear on the link."""
        stated = (own for own in self.facts.equations if own.origin.span.is_assumption)
        return tuple(
            own
            for own in stated
            if self._shares_an_unknown(own, len(own.left.nodes + own.right.nodes))
        )

    @cached_property
    def cited(self) -> list[Equality]:
        labelled = self.facts.labelled
        cites = self.setting.item.cites
        return [self._in_its_letters(labelled[label]) for label in cites if label in labelled]

    @property
    def _is_an_update(self) -> bool:
        """It would hold at its own fixed point, which shows nothing."""
        return self.left.kind == "name" and any(n.form == self.left.form for n in self.right.nodes)

    @cached_property
    def equations(self) -> list[Equality]:
        """Those that it cites, and the latest ones that share an unknown with it."""
        if self._is_an_update:
            return []
        recent = (
            self._in_its_letters(own)
            for own in self.facts.equations[:-13:-1]
            if not (own.origin.span.is_assumption or (own.is_a_slope and self.setting.is_step))
        )
        related = (
            own
            for own in dict.fromkeys((*self.cited, *recent))
            if _is_solvable(own) and self._shares_an_unknown(own, 1 + 2 * (own in self.cited))
            if own.right is not self.left
        )
        return list(itertools.islice(related, _RECENT_EQUATIONS))


def _unmarked(name: Tree) -> Tree:
    text = re.sub(r"\\hat\{(.*)\}|\^\{.*\}$", lambda mark: mark[1] or "", name.text)
    return replace(name, text=text, kids=tuple(k for k in name.kids if k.kind != "label"))


def _is_solvable(equation: Equality) -> bool:
    """Not so with an integral, a limit or an imaginary unit in it."""
    nodes = (*equation.left.nodes, *equation.right.nodes)
    is_finite = not any(
        n.kind in ("integral", "limit", "optimum") or n.text == r"\infty" for n in nodes
    )
    is_finite = is_finite and len(nodes) <= _LONGEST_EQUATION
    is_real = "i" not in equation.left.free_letters | equation.right.free_letters
    return is_finite and (is_real or any(n.kind == "name" and n.kids for n in nodes))


def _is_label(node: Tree) -> bool:
    """As the y of y_i, or of 1 - y, may be."""
    return (node.kind == "name" and node.text in "yt" and bool(node.kids)) or node.tex == "1 - y"
