"""Densities that the text does not give, as parts of one arbitrary joint law for each letter.

p(a | b) is m(a, b) / m(b), where the mass m sums a positive function over the variables that the
link integrates. So the rules of probability hold, and nothing is independent by accident. An
expectation under a density, a divergence and an entropy are integrals over those variables.
"""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from flint import arb

from derive.audit.meaning.alone import values
from derive.audit.meaning.alone.values import Opaque, Value, uniform
from derive.audit.source.signs import GREEK
from derive.audit.syntax.trees import NONE, Tree, function, made, negated, plain
from derive.audit.syntax.words import ENTROPIES, is_density, is_normal

if TYPE_CHECKING:
    from derive.audit.meaning.alone.points import Environment

_DIVERGENCE = re.compile(r"(?:mathcal|mathbb)?D?(?:text|mathrm)?KL")
_MEMBERS = 3  # values of a variable that is integrated
Variables = dict[Any, Value]


def parts(call: Tree) -> tuple[tuple[Tree, ...], tuple[Tree, ...]]:
    """The arguments before the first bar or semicolon, and those behind it."""
    count = len(re.split("[|;]", call.text)[0]) + 2
    return call.kids[1:count], call.kids[count:]


def is_divergence(node: Tree) -> bool:
    is_a_pair = node.kind == "call" and len(node.kids) == 3
    return is_a_pair and bool(_DIVERGENCE.fullmatch(re.sub(r"[^A-Za-z]", "", node.kids[0].tex)))


def is_entropy(node: Tree) -> bool:
    is_of_one = node.kind == "call" and len(node.kids) == 2 and node.kids[0].tex in ENTROPIES
    return is_of_one and (is_density(node.kids[1]) or node.kids[1].tex in ("p", "q"))


def is_whole_range(node: Tree) -> bool:
    """Whether an integral or a sum runs over every value of its variable."""
    variable, low, high, _, *tests = node.kids
    space = re.sub(r"\\math\w+|[{}\\]", "", low.text).lower()
    is_its_own = space in ("", "omega", plain(variable.text).lstrip("\\").lower())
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
            law, body = self._law(*node.kids[0].kids), node.kids[1]
            letters = {plain(part.text) for part in body.nodes}
            moves = law and any(plain(variable.text) in letters for variable in parts(law)[0])
            if not moves and letters & self._random - self._conditions:
                return None  # it depends on the variable in some way that is not written
        elif is_divergence(node):
            law, other = map(self._law, node.kids[1:])
            if not (law and other):
                return None
            body = function("log", made("divide", law, other))
        elif is_entropy(node) and (law := self._law(node.kids[1])):
            body = negated(function("log", law))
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
        if written.kind == "name":
            wanted = [variable.form for variable in variables]
            own = (call for call in self._written if call.kids[0].form == written.form)
            fitting = (c for c in own if not wanted or wanted == [v.form for v in parts(c)[0]])
            bare = Tree("call", "," * (len(variables) - 1), (written, *variables))
            return next(fitting, bare if variables and is_density(bare) else None)
        if written.kind == "call" and len(variables) == 1:
            if written.kids[1].text == r"\cdot":
                written = written.with_kid(1, variables[0])
            elif is_normal(written, 2):
                written = Tree("call", ";,", (written.kids[0], *variables, *written.kids[1:]))
        return written if is_density(written) or is_normal(written) else None

    @cached_property
    def _conditions(self) -> set[str]:
        return {plain(kid.text) for call in self._written for kid in call.nodes}

    @cached_property
    def _all(self) -> list[Tree]:
        integrals = filter(None, map(self.as_integral, self._nodes))
        return [*self._nodes, *(node for integral in integrals for node in integral.nodes)]

    @cached_property
    def _densities(self) -> list[Tree]:
        return list(filter(is_density, self._all))

    @cached_property
    def _summed(self) -> list[Tree]:
        arguments = {kid.form for call in self._densities for kid in call.kids[1:]}
        operators = (node for node in self._all if node.kind in ("integral", "sum"))
        found = (node.kids[0] for node in operators if is_whole_range(node))
        return list({own.form: own for own in found if own.form in arguments}.values())

    @cached_property
    def _twins(self) -> set[str]:
        """Letters that stand beside their own primes, as in p(s' | s), and so differ from them."""
        texts = ({plain(kid.text) for kid in call.kids[1:]} for call in self._densities)
        return {text for own in texts for text in own if text.rstrip("'") in own - {text}}

    def sums_over(self, node: Tree) -> bool:
        return any(own.form == node.kids[0].form for own in self._summed) and is_whole_range(node)

    def _identity(self, variable: Tree, env: Environment) -> Any:
        if variable.kind != "name":
            return variable.form
        text, *indices = env.key(variable)
        return plain(text) if plain(text) in self._twins else plain(text).rstrip("'"), *indices

    def members(self, variable: Tree, env: Environment) -> Iterator[tuple[Value, Value]]:
        """The weights and the values that stand for the variable's whole range."""
        name, (rows, columns) = self._identity(variable, env), values.shape(env.value(variable))
        for k in range(_MEMBERS):
            cells = [arb(uniform(name, k, j, env.point.seed)) for j in range(rows * columns)]
            yield arb(uniform(name, k)) + 0.5, values.array(rows, columns, cells)

    def _model(self, call: Tree) -> tuple[str, Sequence[Tree]]:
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

    def density(self, call: Tree, arguments: list[Value], env: Environment) -> Value:
        model, parameters = self._model(call)
        pairs = zip(
            (*call.kids[1:], *parameters), (*arguments, *map(env.value, parameters)), strict=True
        )
        known = [(self._identity(tree, env), value) for tree, value in pairs]
        if not all(isinstance(cell, arb) for _, own in known for cell in values.entries(own)):
            raise Opaque(f"{call.kids[0].tex} is not defined here")
        # It may depend on what a derivative shifts, even if that is not written.
        known += [(key, step) for key, step in env.shifts if plain(key[0]) not in self._conditions]
        given = known[len(parts(call)[0]) :]
        return self._mass(model, dict(known), env) / self._mass(model, dict(given), env)

    def _mass(self, model: str, known: Variables, env: Environment) -> Value:
        summed = {self._identity(variable, env): variable for variable in self._summed}
        seed = model, repr(sorted(map(repr, known.keys() - summed.keys()))), env.point.seed

        def phase(name: Any, value: Value) -> Value:
            return sum(3 * uniform(seed, name, j) * x for j, x in enumerate(values.entries(value)))

        start = sum(itertools.starmap(phase, known.items()), arb(6 * uniform(seed)))
        others = [
            [(weight, phase(name, value)) for weight, value in self.members(variable, env)]
            for name, variable in summed.items()
            if name not in known
        ]
        env.point.spend(2 * _MEMBERS ** len(others) + 4 * len(known))
        total = arb(0)
        for own in itertools.product(*others):
            angle = sum((x for _, x in own), start)
            total += math.prod(weight for weight, _ in own) * (angle.sin() + uniform(seed, 0)).exp()
        return total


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


def information(call: Tree, env: Environment) -> Value:
    """Each set of variables has an arbitrary entropy, from which all else follows."""
    groups: list[set[Any]] = [set()]
    for variable, mark in zip(call.kids[1:], call.text + ",", strict=True):
        groups[-1].add(env.key(variable))
        groups += [set()] if mark != "," else []
    given = groups.pop() if "|" in call.text else set()

    def entropy(*own: set[Any]) -> Value:
        union = given.union(*own)
        return env.point.draw(("H", tuple(sorted(map(repr, union))), ())) if union else arb(0)

    if call.kids[0].text == "H":
        return entropy(*groups) - entropy()
    return entropy(groups[0]) + entropy(*groups[1:]) - entropy(*groups) - entropy()
