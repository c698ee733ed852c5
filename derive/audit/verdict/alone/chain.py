"""The sides of one statement as trees, each parsed once for each way of reading it."""

import re
from collections.abc import Sequence
from dataclasses import replace

from derive.audit import limits
from derive.audit.limits import Unreadable
from derive.audit.meaning.alone.facts import (
    INDEX_LETTERS,
    Facts,
)
from derive.audit.syntax.atoms import Row, show
from derive.audit.syntax.expressions import parse
from derive.audit.syntax.fences import fenced, unpunctuated
from derive.audit.syntax.trees import Tree, bold, letter
from derive.audit.syntax.words import Style, rows_in, with_words

CONSTANT = "const"
_CONSTANT = re.compile(r"(?:some |a )?(?:const(?:ants?)?|cste?|cte)\.?", re.IGNORECASE)


class ParsedChain:
    """The sides of one statement, after those of any that it goes on from, in one style."""

    def __init__(self, sides: Sequence[Row], facts: Facts) -> None:
        rows = list(map(_fenced, sides))
        known = {*facts.laws, *(own[0] for own in facts.shapes)}
        known |= {text for text, own in facts.by_name.items() if own}
        joined = iter(with_words([row for row in rows if isinstance(row, tuple)], known))
        self.rows = [next(joined) if isinstance(row, tuple) else row for row in rows]
        self.style = Style.of(
            [row for row in self.rows if isinstance(row, tuple)], facts.is_function
        )
        if isinstance(head := self.rows[0], tuple) and len(head) == 1 and head[0].kind == "name":
            facts.step_letters |= set(re.findall(r"^([kt])\+1$", show(head[0].sup or ())))
        self.style.steps = frozenset(facts.step_letters)
        atoms = (
            a for row in self.rows if isinstance(row, tuple) for own in rows_in(row) for a in own
        )
        self._blocks = {atom.text for atom in atoms if len(atom.sub or ()) == 2}
        self._trees: dict[tuple[int, frozenset[str]], Tree | Unreadable] = {}
        self.ambiguities: dict[int, set[str]] = {}

    def tree(self, k: int, flips: frozenset[str] = frozenset()) -> Tree:
        flips &= self.ambiguities.get(k, set())
        if (k, flips) not in self._trees:
            style, row = replace(self.style, flips=flips, met=set()), self.rows[k]
            try:
                self._trees[k, flips] = (
                    self._regular(parse(row, style)) if isinstance(row, tuple) else row
                )
            except Unreadable as problem:
                self._trees[k, flips] = problem
            except (*limits.SENSELESS, *limits.TOO_LARGE):
                self._trees[k, flips] = Unreadable("it cannot be parsed")
            self.ambiguities.setdefault(k, style.met)
        if isinstance(found := self._trees[k, flips], Unreadable):
            raise found
        return found

    def _regular(self, tree: Tree) -> Tree:
        """With one spelling for "const", and for a block K_uf that has lost its bold face."""
        new = {}
        for node in (node for node in tree.nodes if node.kind == "name"):
            if _CONSTANT.fullmatch(node.text):
                new[node] = letter(CONSTANT)
            elif node.text.isupper() and len(node.kids) == 2 and bold(node.text) in self._blocks:
                if not {index.text for index in node.kids} & {*INDEX_LETTERS, *"0123456789"}:
                    new[node] = replace(node, text=bold(node.text))
        return tree.replaced(new)

    def readable(self, k: int) -> Tree | None:
        try:
            return self.tree(k)
        except Unreadable:
            return None


def _fenced(side: Row) -> Row | Unreadable:
    try:
        row = unpunctuated(fenced(side))
        has_caption = len(row) > 1 and row[0].kind == "text" and row[0].text.endswith(":")
        has_remark = len(row) > 1 and row[-1].kind == "text" and row[-1].text.startswith("(")
        return row[has_caption : len(row) - has_remark]
    except Unreadable as problem:
        return problem
