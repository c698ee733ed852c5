"""Which densities a link has, which variables it integrates, and what stands for such an integral.

That is an expectation under a density, a divergence or an entropy.
"""

import contextlib
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from derive.audit.limits import Unreadable
from derive.audit.meaning.laws import family_of
from derive.audit.source.signs import GREEK
from derive.audit.syntax.expressions import tree_of
from derive.audit.syntax.fences import split
from derive.audit.syntax.trees import NONE, Tree, function, made, negated, plain
from derive.audit.syntax.words import ENTROPIES, is_density, is_normal

_SEPARATORS = (",", ";", r"\mid")
_SPACES = ("", "omega", "lambda", "mu", "nu")  # or the measures that stand for them
_DIVERGENCE = re.compile(r"(?:mathcal|mathbb)?[Dd]?(?:text|mathrm)?KL")


def parts(call: Tree) -> tuple[tuple[Tree, ...], tuple[Tree, ...]]:
    """The arguments before the first bar or semicolon, and those behind it."""
    count = len(re.split("[|;]", call.text)[0]) + 2
    return call.kids[1:count], call.kids[count:]


def as_a_density(term: Tree) -> Tree | None:
    """P(z = k | x) is the density of z at k, if each event in it gives a variable a value."""
    if term.kind != "term" or not term.source:
        return None
    atom, fence = term.source
    marks = [own.text for own in fence.parts[0] if own.is_sign(*_SEPARATORS)]
    with contextlib.suppress(Unreadable):
        pieces = split(fence.parts[0], *_SEPARATORS)
        events = [tuple(map(tree_of, split(piece, "="))) for piece in pieces]
        if all(len(own) < 3 and own[0].kind == "name" for own in events):
            kids = (Tree("test", "=", own) if own[1:] else own[0] for own in events)
            text = "".join(marks).replace(r"\mid", "|")
            call = Tree("call", text, (tree_of((atom,)), *kids))
            return call if is_density(call) else None
    return None


def at(law: Tree, variable: Tree) -> Tree:
    """N(m, v) as the density N(x; m, v). Anything else stays as it is."""
    is_a_law = law.kind == "call" and family_of(law.kids[0].text, len(law.kids) - 1)
    if not is_a_law or set(law.text) - {","}:
        return law
    return Tree("call", ";" + law.text, (law.kids[0], variable, *law.kids[1:]))


def is_divergence(node: Tree) -> bool:
    is_a_pair = node.kind == "call" and len(node.kids) == 3
    return is_a_pair and bool(_DIVERGENCE.fullmatch(re.sub(r"[^A-Za-z]", "", node.kids[0].tex)))


def is_entropy(node: Tree) -> bool:
    """As H(p) is, and the cross-entropy H(p, q)."""
    is_named = node.kind == "call" and node.text in ("", ",") and node.kids[0].tex in ENTROPIES
    return is_named and all(is_density(own) or own.tex in ("p", "q") for own in node.kids[1:])


def is_whole_range(node: Tree) -> bool:
    """Whether an integral or a sum runs over every value of its variable."""
    variable, low, high, _, *tests = node.kids
    space = re.sub(r"\\math\w+|[{}\\]", "", low.text).lower()
    is_its_own = space in (*_SPACES, plain(variable.text).lstrip("\\").lower())
    is_unbounded = (low.tex, high.tex) == (r"-\infty", r"\infty")
    is_named = high.kind == "none" and (is_its_own or low.text.startswith(r"\mathbb{R}"))
    return not tests and (is_unbounded or is_named)


class JointLaws:
    """`nodes` are those of a link and of its definitions. `near` may say what a bare q is of."""

    def __init__(self, nodes: Sequence[Tree], near: Sequence[Tree], random: set[str]) -> None:
        self._nodes, self._random = nodes, random
        self._written = [node for node in (*nodes, *near) if is_density(node)]
        self._integrals: dict[Tree, Tree | None] = {}

    def as_integral(self, node: Tree) -> Tree | None:
        """What an expectation under a density, a divergence or an entropy stands for."""
        if node not in self._integrals:
            self._integrals[node] = self._spelt_out(node)
        return self._integrals[node]

    def _spelt_out(self, node: Tree) -> Tree | None:
        if node.kind == "moment" and node.text == "E" and node.kids[0].kids:
            (written, *variables), body = node.kids[0].kids, node.kids[1]
            if variables[1:] and len({own.tex.rstrip("'") for own in variables}) == 1:
                # As in x, x' ~ P, which draws each by itself.
                inner = node.with_kid(0, replace(node.kids[0], kids=(written, *variables[1:])))
                variables, body = variables[:1], self.as_integral(inner) or inner
            law = self._law(written, *variables)
            letters = {plain(part.text) for part in body.nodes}
            moves = law and any(plain(variable.text) in letters for variable in parts(law)[0])
            if not moves and letters & self._random - self.conditions:
                return None  # it depends on the variable in some way that is not written
        elif is_divergence(node):
            law, other = map(self._law, node.kids[1:])
            if not (law and other):
                return None
            body = function("log", made("divide", law, other))
        elif is_entropy(node) and (other := self._law(node.kids[-1])):
            law, body = self._law(node.kids[1]), negated(function("log", other))
        else:
            return None
        if law is None or any(variable.kind != "name" for variable in parts(law)[0]):
            return None
        body = made("multiply", law, body)
        for variable in parts(law)[0]:
            body = made("integral", variable, NONE, NONE, body)
        return body

    def _law(self, written: Tree, *variables: Tree) -> Tree | None:
        """The density that q(z | x), z ~ q, z ~ N(m, v) or a bare q means."""
        if written.kind == "name" and variables and not is_density(Tree("call", "|", (written,))):
            written = Tree("name", "p", (Tree("label", written.tex),))  # as in (x, y) ~ D
        if written.kind == "name":
            wanted = [variable.form for variable in variables]
            own = [call for call in self._written if call.kids[0].form == written.form]
            own = own or [call for call in self._written if call.kids[0].text == written.tex]
            fitting = (c for c in own if not wanted or wanted == [v.form for v in parts(c)[0]])
            bare = Tree("call", "," * (len(variables) - 1), (written, *variables))
            return next(fitting, bare if variables and is_density(bare) else None)
        if written.kind == "call" and len(variables) == 1:
            if written.kids[1].text == r"\cdot":
                written = written.with_kid(1, variables[0])
            elif is_normal(written, 2):
                written = at(written, variables[0])
        return written if is_density(written) or is_normal(written) else None

    @cached_property
    def letters(self) -> set[str]:
        """The q of each q(z), which may also stand bare."""
        return {call.kids[0].text for call in self._written if call in self._nodes}

    @cached_property
    def conditions(self) -> set[str]:
        return {plain(kid.text) for call in self._written for kid in call.nodes}

    @cached_property
    def _all(self) -> list[Tree]:
        integrals = filter(None, map(self.as_integral, self._nodes))
        return [*self._nodes, *(node for integral in integrals for node in integral.nodes)]

    @cached_property
    def _densities(self) -> list[Tree]:
        return list(filter(is_density, self._all))

    @cached_property
    def summed(self) -> list[Tree]:
        arguments = {kid.form for call in self._densities for kid in call.kids[1:]}
        operators = (node for node in self._all if node.kind in ("integral", "sum"))
        found = (node.kids[0] for node in operators if is_whole_range(node))
        return list({own.form: own for own in found if own.form in arguments}.values())

    @cached_property
    def enumerated(self) -> dict[Tree, Tree]:
        """The z of each p(z = k), with the sum that takes k through all its values."""
        events = [kid.kids for call in self._densities for kid in call.kids if kid.kind == "test"]
        sums = (n for n in self._all if n.kind == "sum" and not n.kids[4:])
        return {
            variable: node
            for node in sums
            if node.kids[1].tex in ("", "0", "1") and re.fullmatch("[A-Z]?", node.kids[2].tex)
            for variable, value in events
            if value.form == node.kids[0].form and value in node.nodes
        }

    @cached_property
    def twins(self) -> set[str]:
        """Letters that stand beside their own primes, as in p(s' | s), and so differ from them."""
        texts = ({plain(kid.text) for kid in call.kids[1:]} for call in self._densities)
        return {text for own in texts for text in own if text.rstrip("'") in own - {text}}

    def sums_over(self, node: Tree) -> bool:
        return any(own.form == node.kids[0].form for own in self.summed) and is_whole_range(node)

    def model(self, call: Tree) -> tuple[str, Sequence[Tree]]:
        """The name of a density's law, and its parameters: p_θ(x) is p(x | θ).

        Beside it, a bare p(z) is of the same law, unless p_θ(z) is written too.
        """
        head = call.kids[0]
        marks = {own.kids[0].form: own for own in self._densities if own.kids[0].text == head.text}
        marked = [own.kids[0] for own in marks.values() if own.kids[0].kids]
        if not head.kids and len(marked) == 1 and _has_parameters(marked[0]):
            if all(own.form != call.with_kid(0, marked[0]).form for own in self._densities):
                head = marked[0]
        if _has_parameters(head):
            return head.text, head.kids
        spelt = (
            re.findall("[a-z]", "".join(k.tex for k in own.kids[n:]).lower())
            for own, n in ((head, 0), (call, 1))
        )
        return head.text if next(spelt) == next(spelt) else head.form, ()  # as in p_X(x)


def _has_parameters(head: Tree) -> bool:
    return bool(head.kids) and all(index.is_letter and index.text in GREEK for index in head.kids)


def is_information(node: Tree) -> bool:
    """As H(X | Y) and I(X; Y) are, and beside them H(X) and H(X, Y)."""
    if node.kind != "call" or node.mark or node.kids[0].tex not in ("H", "I"):
        return False
    is_of_variables = all(
        k.kind == "name" and re.match("[A-OR-Z]", plain(k.text)) for k in node.kids[1:]
    )
    return is_of_variables and (";" in node.text) == (node.kids[0].text == "I")
