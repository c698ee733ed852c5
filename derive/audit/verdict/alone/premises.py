"""The earlier equations that a link may follow from."""

import itertools
import re
from dataclasses import replace
from functools import cached_property

from derive.audit.meaning.alone.facts import INDEX_LETTERS, Equality, Facts
from derive.audit.meaning.alone.letters import symbols_in
from derive.audit.syntax.trees import Tree, plain
from derive.audit.verdict.alone.setting import Setting

_RECENT_EQUATIONS = 3
_LONGEST_EQUATION = 80  # nodes, in one that test points are made to meet


class Premises:
    def __init__(self, left: Tree, right: Tree, facts: Facts, setting: Setting) -> None:
        self.left, self.right = self.sides = left, right
        self.facts, self.setting = facts, setting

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
    def is_an_update(self) -> bool:
        """It would hold at its own fixed point, which shows nothing."""
        return self.left.kind == "name" and any(n.form == self.left.form for n in self.right.nodes)

    @cached_property
    def likely(self) -> list[Equality]:
        """Those that it cites, and the latest ones that share an unknown with it."""
        if self.is_an_update:
            return []
        is_solved_for = not (self.setting.is_step or self.setting.item.is_conditional)
        recent = (
            self._in_its_letters(own)
            for own in self.facts.equations[:-13:-1]
            if not own.origin.span.is_assumption and (is_solved_for or not own.is_a_slope)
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
    return replace(name, text=text, kids=tuple(k for k in name.kids if k.text in INDEX_LETTERS))


def _is_solvable(equation: Equality) -> bool:
    """Not so with an integral, a limit or an imaginary unit in it."""
    nodes = (*equation.left.nodes, *equation.right.nodes)
    is_finite = not any(
        n.kind in ("integral", "limit", "optimum") or n.text == r"\infty" for n in nodes
    )
    is_finite = is_finite and len(nodes) <= _LONGEST_EQUATION
    is_real = "i" not in equation.left.free_letters | equation.right.free_letters
    return is_finite and (is_real or any(n.kind == "name" and n.kids for n in nodes))
