"""The sides of one statement as trees, each parsed once for each way of reading it."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from derive.audit import limits
from derive.audit.limits import Unreadable
from derive.audit.meaning.alone import joint
from derive.audit.meaning.alone.facts import INDEX_LETTERS, Facts, is_a_name
from derive.audit.syntax.atoms import Row, show
from derive.audit.syntax.expressions import parse, parsed
from derive.audit.syntax.fences import fenced, unpunctuated
from derive.audit.syntax.trees import Tree, bold, function, letter, letters_in, made, plain
from derive.audit.syntax.words import Style, are_arguments, is_density, rows_in, with_words
from derive.audit.verdict.alone.kernels import REPRODUCING, ReproducingKernel, kernel_of

CONSTANT = "const"
_PLACE = letter(r"\bullet")  # the variable of a law that is written without one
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
                    self._reproduced(self._regular(parse(row, style), k), style)
                    if isinstance(row, tuple)
                    else row
                )
            except Unreadable as problem:
                self._trees[k, flips] = problem
            except (*limits.SENSELESS, *limits.TOO_LARGE):
                self._trees[k, flips] = Unreadable("it cannot be parsed")
            self.ambiguities.setdefault(k, style.met)
        if isinstance(found := self._trees[k, flips], Unreadable):
            raise found
        return found

    @cached_property
    def _kernel(self) -> ReproducingKernel | None:
        sides = []
        for row in (row for row in self.rows if isinstance(row, tuple)):
            with limits.leniently():
                if r"\cdot" in show(row, whole=True):
                    sides.append(parse(row, replace(self.style, met=set())))
        return kernel_of(sides)

    def _reproduced(self, tree: Tree, style: Style) -> Tree:
        if self._kernel and (new := self._kernel.as_products(tree)):
            if style.flipped(f"{self._kernel.name.tex} {REPRODUCING}"):
                return tree.replaced(new)
        return tree

    def _regular(self, tree: Tree, k: int) -> Tree:
        """With one spelling for a constant, for a density, and for a name that lost its bold."""
        new = {node: own for node in tree.nodes if (own := joint.as_a_density(node))}
        for node in tree.nodes:
            if joint.is_divergence(node):
                new |= {law: joint.at(law, _PLACE) for law in node.kids[1:]}
            elif node.kind in ("integral", "derivative"):
                variable, body = node.kids[:2][::-1] if node.kind != "integral" else node.kids[::3]
                texts = {part.text for part in body.nodes}
                if variable.is_letter and texts & {variable.text, bold(variable.text)} == {
                    bold(variable.text)
                }:
                    new[variable] = letter(bold(variable.text))
                if node.kind == "derivative" and (point := _iterate_of(variable, body)):
                    new[variable] = replace(point)
            elif node.kind == "name" and node.text == "Id":
                new[node] = replace(node, text="I")
            elif node.text == "norm" and node.kids[1].text.endswith("^{-1}"):  # Mahalanobis
                x, metric = self._regular(node.kids[0], 0), parsed(node.kids[1].text)
                new[node] = function("sqrt", made("multiply", made("transpose", x), metric, x))
            elif node.kind == "name" and _CONSTANT.fullmatch(node.text):
                new[node] = letter(CONSTANT)
            elif node.kind == "name" and len(node.kids) == 2 and bold(node.text) in self._blocks:
                indices = {index.text for index in node.kids}
                if node.text.isupper() and indices.isdisjoint({*INDEX_LETTERS, *"0123456789"}):
                    new[node] = replace(node, text=bold(node.text))
        head = self.readable(0) if k else None
        if head and is_density(head) and head.text[:1] != ",":
            tree = joint.at(tree, head.kids[1])
        elif head and head.text in ("ln", "log") and is_density(head.kids[0].core):
            last = tree.kids[-1] if tree.kind == "add" else tree
            new |= {last: letter(CONSTANT)} if re.fullmatch(r"[Cc]'*(_\d)?", last.tex) else {}
        return tree.replaced(new)

    @property
    def subject(self) -> str | None:
        """What the first link may define: a name, or a function such as (f ∘ g)(x, y)."""
        if (tree := self.readable(0) or self.readable(1)) and is_a_name(tree):
            return tree.tex
        row = self.rows[0] if isinstance(self.rows[0], tuple) and not self.readable(0) else ()
        is_applied = row[1:] and all(atom.text == "(" and atom.is_bare for atom in row[1:])
        return show(row) if is_applied and are_arguments(row[-1].parts[0]) else None

    def readable(self, k: int) -> Tree | None:
        try:
            return self.tree(k)
        except Unreadable:
            return None


def _iterate_of(variable: Tree, body: Tree) -> Tree | None:
    """The θ^(t) at which the gradient in θ of f(θ^(t)) is taken. Read as it stands, it is 0."""
    call = body.kids[0].core if body.text in ("ln", "log") else body.core
    if call.kind != "call" or not variable.is_letter or variable.text in call.free_letters:
        return None
    points = [
        own
        for own in call.kids[1:]
        if own.kind == "name" and plain(variable.text) in letters_in(own.text)
        if own.mark or own.free_letters - {own.text} <= {"t", "k"}
    ]
    return points[0] if len({own.form for own in points}) == 1 else None


def _fenced(side: Row) -> Row | Unreadable:
    try:
        row = unpunctuated(fenced(side))
        has_caption = len(row) > 1 and row[0].kind == "text" and row[0].text.endswith(":")
        has_remark = len(row) > 1 and row[-1].kind == "text" and row[-1].text[0] in "(["
        return row[has_caption : len(row) - has_remark]
    except Unreadable as problem:
        return problem
