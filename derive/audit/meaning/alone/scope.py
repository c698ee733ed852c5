"""What the document has said so far: definitions, domains and equations that it assumes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from derive.audit.syntax.trees import BINDERS, Node, free_letters, plain

INDEX_LETTERS = {*"ijklmnt", r"\ell", r"\iota"}
CONSTANTS = ("e", r"\pi", r"\infty")
_DENSITIES = ("p", "P", "q", r"\mathbb{P}", "Pr", r"\Pr")
_MOST_REACHED = 40
_LIFE_OF_A_LETTER = 24  # sections; by then a book has given it another meaning


@dataclass(frozen=True)
class Place:
    text: str  # for a message
    section: int
    passage: int


@dataclass(frozen=True, eq=False)
class Definition:
    """`head` is a name, a function of its parameters, or a term that is known by its form."""

    head: Node
    body: Node
    place: Place

    @cached_property
    def is_function(self) -> bool:
        return is_signature(self.head)

    @property
    def name(self) -> Node:
        return self.head.kids[0] if self.is_function else self.head

    @property
    def parameters(self) -> tuple[Node, ...]:
        return self.head.kids[1:] if self.is_function else ()

    @cached_property
    def is_value(self) -> bool:
        """An example's number, or a case such as i = j."""
        if self.is_function:
            return False
        names = {node.text for node in self.body.nodes if node.kind in ("name", "term")}
        is_a_case = self.head.is_letter and self.head.text in INDEX_LETTERS
        return names <= set(CONSTANTS) or (is_a_case and len(self.body.nodes) < 6)

    @cached_property
    def is_generic(self) -> bool:
        """Whether it holds for every value of its indices. A recurrence is used once only."""
        own = self.name.text, len(self.name.kids)
        return not any(n.kind == "name" and (n.text, len(n.kids)) == own for n in self.body.nodes)

    def is_slot(self, index: Node) -> bool:
        is_index = index.text in INDEX_LETTERS or index.text in _indices_in(self.body)
        return self.is_generic and index.is_letter and is_index


def _indices_in(node: Node) -> set[str]:
    return {k.text for n in node.nodes if n.kind == "name" for k in n.kids if k.text in "abcdrs"}


def is_signature(node: Node) -> bool:
    """As f(x, y) is. Authors use p for every density, so p(x) says nothing of p(y)."""
    if node.kind != "call" or node.mark or is_density(node):
        return False
    parameters = node.kids[1:]
    return all(p.kind == "name" for p in parameters) and len({p.form for p in parameters}) == len(
        parameters
    )


def is_density(node: Node) -> bool:
    return node.kind == "call" and node.kids[0].text in _DENSITIES


@dataclass(frozen=True)
class Domain:
    tex: str
    place: Place
    low: float | None = None
    high: float | None = None
    members: tuple[float, ...] = ()
    is_whole: bool = False
    is_free: bool = False  # the text says that it is any real number


@dataclass(frozen=True, eq=False)
class Equation:
    left: Node
    right: Node
    place: Place


@dataclass
class Scope:
    by_name: dict[str, list[Definition]] = field(default_factory=dict)  # the newest first
    by_form: dict[str, Definition] = field(default_factory=dict)
    domains: dict[str, Domain] = field(default_factory=dict)
    ranks: dict[tuple[str, int], int] = field(default_factory=dict)  # 1: a vector; 2: a matrix
    oblong: set[str] = field(default_factory=set)  # matrices that are declared not square
    symmetric: set[str] = field(default_factory=set)  # in this section
    mentions_symmetry: bool = False  # in this section
    mentions_structure: bool = False  # of other kinds, in this section
    random: set[str] = field(default_factory=set)
    equations: list[Equation] = field(default_factory=list)
    tests: list[Node] = field(default_factory=list)  # such as i ≠ j, for this passage
    integrals: dict[object, Any] = field(default_factory=dict)  # those enclosed in this section
    steps: int = 0  # of all evaluations so far

    def is_function(self, symbol: str) -> bool:
        return any(definition.is_function for definition in self.by_name.get(symbol, ()))

    def start_section(self, section: int) -> None:
        """Examples end here, and with them their values and assumptions."""
        for definition in [d for own in self.by_name.values() for d in own]:
            is_old = section - definition.place.section > _LIFE_OF_A_LETTER
            is_word = len(text := definition.name.text) > 1 and text.isalpha()
            if definition.is_value or (is_old and not is_word):
                self.remove(definition)
        self.by_form.clear()
        self.domains = {name: domain for name, domain in self.domains.items() if domain.members}
        self.mentions_symmetry = self.mentions_structure = False
        self.symmetric.clear()
        self.equations.clear()
        self.integrals.clear()

    def define(self, definition: Definition) -> None:
        self.forget(definition.head)
        if definition.name.kind == "name":
            self.by_name.setdefault(definition.name.text, []).insert(0, definition)
        else:
            self.by_form[definition.head.form] = definition
        # Solving y = 2x for x turns the definition round.
        for other in self.reach([definition.body]):
            if other is not definition and definition in self.direct(other.body, other.parameters):
                self.remove(other)

    def forget(self, head: Node) -> None:
        name = head.kids[0] if is_signature(head) else head
        self.by_form.pop(head.form, None)
        for other in list(self.by_name.get(name.text, ())):
            pairs = zip(name.kids, other.name.kids, strict=False)
            same = all(a.form == b.form or {a.text, b.text} <= INDEX_LETTERS for a, b in pairs)
            if name.kind == "name" and same and len(name.kids) == len(other.name.kids):
                if other.is_function == is_signature(head) or not other.is_function:
                    self.remove(other)

    def forget_function(self, symbol: str) -> None:
        self.by_name[symbol] = [d for d in self.by_name.get(symbol, ()) if not d.is_function]

    def forget_functions_of(self, variable: Node) -> None:
        for definition in [d for own in self.by_name.values() for d in own]:
            if any(parameter.form == variable.form for parameter in definition.parameters):
                self.remove(definition)

    def remove(self, definition: Definition) -> None:
        if definition in self.by_name.get(definition.name.text, ()):
            self.by_name[definition.name.text].remove(definition)
        elif self.by_form.get(definition.head.form) is definition:
            del self.by_form[definition.head.form]

    def candidates(self, name: Node) -> Iterator[Definition]:
        """The definitions that the name may mean, for some values of its indices."""
        for definition in self.by_name.get(name.text, ()):
            own = definition.name
            if (len(own.kids), own.mark) == (len(name.kids), name.mark) and all(
                a.form == b.form
                or (_is_numeric(b) and (definition.is_slot(a) or _may_coincide(a, b)))
                for a, b in zip(own.kids, name.kids, strict=True)
            ):
                yield definition

    def direct(self, node: Node, hidden: Iterable[Node] = ()) -> list[Definition]:
        found: list[Definition] = []
        forms = {part.form for part in hidden} | {
            n.kids[0].form for n in node.nodes if n.kind in BINDERS
        }
        for part in node.nodes:
            if (
                part.kind == "name"
                and (part.text in self.by_name or part.kids)
                and part.form not in forms
            ):
                found += self.candidates(part)
                for whole in wholes_of(part):
                    found += [d for d in self.candidates(whole) if not d.is_value]
            elif self.by_form and part.form in self.by_form:
                found.append(self.by_form[part.form])
        return found

    def reach(
        self, nodes: Iterable[Node], among: frozenset[Definition] | None = None
    ) -> list[Definition]:
        def usable(found: Iterable[Definition]) -> list[Definition]:
            return [d for d in dict.fromkeys(found) if among is None or d in among]

        found = usable(d for node in nodes for d in self.direct(node))
        for definition in found:
            if len(found) < _MOST_REACHED:
                inner = usable(self.direct(definition.body, definition.parameters))
                found += [other for other in inner if other not in found]
        return found

    def leaves(self, node: Node, used: frozenset[Definition]) -> set[str]:
        """The unknowns that are left once these definitions are applied."""
        if node.kind not in ("name", "call"):
            if (known := self.by_form.get(node.form)) in used and known:
                return self.leaves(known.body, used - {known})
            if node.kind == "term":
                return {node.text}
            found = {leaf for kid in node.kids for leaf in self.leaves(kid, used)}
            if node.kind == "at" and node.kids[1].text not in free_letters(node.kids[2]):
                return found - {plain(node.kids[1].text)}
            is_open = node.kind == "integral" and node.kids[1].kind == "none"
            return (
                found - {plain(node.kids[0].text)}
                if node.kind in BINDERS and not is_open
                else found
            )
        name, arguments = (node, ()) if node.kind == "name" else (node.kids[0], node.kids[1:])
        found = {leaf for argument in arguments for leaf in self.leaves(argument, used)}
        for definition in (self.by_form.get(node.form), *self.candidates(name)):
            if (
                definition in used
                and definition
                and (definition.is_function or definition.head.kind == node.kind)
            ):
                inside = self.leaves(definition.body, used - {definition})
                return found | (
                    inside - {plain(p.text) for p in definition.parameters if arguments}
                )
        labels = "".join(f"_{k.tex}" for k in name.kids if not _is_numeric(k))
        return (
            found
            if name.tex in CONSTANTS and not arguments
            else found | {plain(name.text) + labels + "()" * bool(arguments)}
        )


def _is_numeric(index: Node) -> bool:
    return index.kind != "label" and free_letters(index) <= INDEX_LETTERS | set("abcdrsNKTML")


def _may_coincide(a: Node, b: Node) -> bool:
    return _is_numeric(a) and not (a.kind == b.kind == "number")


def wholes_of(name: Node) -> list[Node]:
    """The vectors or matrices of which this name may be a component."""
    found = []
    for count in (1, 2):
        if len(name.kids) - name.mark >= count and all(map(_is_numeric, name.kids[-count:])):
            texts = dict.fromkeys((name.text, rf"\mathbf{{{plain(name.text)}}}"))
            found += [Node("name", text, name.kids[:-count], name.mark) for text in texts]
    return found
