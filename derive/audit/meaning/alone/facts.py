"""What the document has said so far: definitions, domains, shapes, laws and equations."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from derive.audit.meaning.laws import Family, family_of
from derive.audit.source.spans import MathSpan
from derive.audit.syntax.trees import BINDERS, Tree, bold, plain
from derive.audit.syntax.words import is_density, is_normal

INDEX_LETTERS = {x + prime for x in (*"ijklmnt", r"\ell", r"\iota") for prime in ("", "'")}
CONSTANTS = ("e", r"\pi", r"\infty")
COUNTED = "#"  # in a symbol, an index that runs over numbers
_COUNTING_LETTERS = INDEX_LETTERS | set("abcdrsNKTML")
_MOST_REACHED = 40
_LIFE_OF_A_LETTER = 24  # sections; by then a book has given it another meaning


@dataclass(frozen=True, eq=False)
class Origin:
    """Where something is said."""

    span: MathSpan
    line: int

    @property
    def text(self) -> str:
        return self.span.place(self.line)

    def reaches(self, span: MathSpan) -> bool:
        """What a theorem or an example says ends with it, and the rest at the next heading."""
        own = self.span
        return own.section == span.section or (not own.part and own.outline == span.outline)


@dataclass(frozen=True, eq=False)
class NamedFormula:
    """`head` is a name, a function of its parameters, or a term that is known by its form."""

    head: Tree
    body: Tree
    origin: Origin
    is_claim: bool = False  # a theorem states it, so its proof may not lean on it

    @cached_property
    def is_function(self) -> bool:
        return is_signature(self.head)

    @property
    def name(self) -> Tree:
        return self.head.kids[0] if self.is_function else self.head

    @property
    def parameters(self) -> tuple[Tree, ...]:
        return self.head.kids[1:] if self.is_function else ()

    @cached_property
    def is_value(self) -> bool:
        """An example's number, or a case such as i = j or P = Q."""
        if self.is_function or self.origin.span.is_assumption:
            return False
        names = {node.text for node in self.body.nodes if node.kind in ("name", "term")}
        is_a_case = self.head.is_letter and self.head.text in INDEX_LETTERS
        are_peers = self.head.is_letter and self.body.is_letter and not self.origin.span.is_display
        return names <= set(CONSTANTS) or (is_a_case and len(self.body.nodes) < 6) or are_peers

    @cached_property
    def is_recurrence(self) -> bool:
        names = (node for node in self.body.nodes if node.kind == "name")
        return any((n.text, len(n.kids)) == (self.name.text, len(self.name.kids)) for n in names)

    @cached_property
    def slots(self) -> frozenset[str]:
        """The indices for whose every value it holds. A recurrence has none: it is used once."""
        if self.is_recurrence:
            return frozenset()
        names = [node for node in self.body.nodes if node.kind == "name"]
        inner = {index.text for node in names for index in node.kids} & _COUNTING_LETTERS
        return frozenset(k.text for k in self.name.kids if k.is_letter) & (INDEX_LETTERS | inner)


def is_signature(node: Tree) -> bool:
    """As f(x, y) is. Authors use p for every density, so p(x) says nothing of p(y)."""
    if node.kind != "call" or node.mark or is_density(node):
        return False
    parameters = node.kids[1:]
    are_distinct = len({p.form for p in parameters}) == len(parameters)
    return are_distinct and all(p.kind == "name" for p in parameters)


def is_a_name(node: Tree) -> bool:
    return (node.kind == "name" and node.tex not in CONSTANTS) or is_signature(node)


def symbol_of(name: Tree, counters: Iterable[str] = INDEX_LETTERS) -> tuple[str, ...]:
    """What x_i and x_{j+1} share, and x and x_new do not."""
    counts = (k.free_letters and k.free_letters.issubset(counters) for k in name.kids)
    return name.text, *(COUNTED if own else k.tex for k, own in zip(name.kids, counts, strict=True))


@dataclass(frozen=True)
class StatedRange:
    tex: str
    origin: Origin
    low: float | None = None
    high: float | None = None
    members: tuple[float, ...] = ()
    is_whole: bool = False
    is_free: bool = False  # the text says that it is any real number


@dataclass(frozen=True, eq=False)
class Equality:
    left: Tree
    right: Tree
    origin: Origin
    is_a_slope: bool = False  # a derivative was worked out there, and may be set to 0


@dataclass(frozen=True, eq=False)
class Restriction:
    """Such as n > d, or i ≠ j."""

    test: Tree
    origin: Origin


@dataclass(frozen=True, eq=False)
class StatedShape:
    sizes: tuple[Tree, ...]  # one for each axis; NONE where the text gives only the rank
    origin: Origin


@dataclass(frozen=True, eq=False)
class StatedStructure:
    name: str  # of one in `structures`
    origin: Origin


@dataclass(frozen=True, eq=False)
class StatedLaw:
    variable: Tree
    family: Family | None  # if it is known
    parameters: tuple[Tree, ...]
    given: frozenset[str]  # the letters behind its bar
    origin: Origin


@dataclass(frozen=True, eq=False)
class Independence:
    is_identical: bool
    origin: Origin


@dataclass
class Facts:
    by_name: dict[str, list[NamedFormula]] = field(default_factory=dict)  # the newest first
    by_form: dict[str, NamedFormula] = field(default_factory=dict)
    domains: dict[str, StatedRange] = field(default_factory=dict)
    shapes: dict[tuple[str, ...], StatedShape] = field(default_factory=dict)
    structures: dict[tuple[str, ...], StatedStructure] = field(default_factory=dict)
    laws: dict[str, StatedLaw] = field(default_factory=dict)
    independent: dict[str, Independence] = field(default_factory=dict)
    equations: list[Equality] = field(default_factory=list)
    labelled: dict[str, Equality] = field(default_factory=dict)
    restrictions: list[Restriction] = field(default_factory=list)
    variables: frozenset[str] = frozenset()  # as in "as a function of t"
    step_letters: set[str] = field(default_factory=set)  # as t is, after w^{t+1} = …
    integrals: dict[object, Any] = field(default_factory=dict)  # those enclosed in this section
    steps: int = 0  # of all evaluations so far
    last_step: int | None = None  # that the link in hand is allowed

    def is_function(self, symbol: str) -> bool:
        return any(definition.is_function for definition in self.by_name.get(symbol, ()))

    def has_any_from(self, origin: Origin) -> bool:
        tables = (self.domains, self.shapes, self.structures, self.laws, self.independent)
        stated = [*self.restrictions, *(fact for table in tables for fact in table.values())]
        return any(fact.origin is origin for fact in stated)

    def start_section(self, span: MathSpan) -> None:
        """Examples end here, and with them their values. Assumptions are stated anew."""

        def is_recent(fact: Any) -> bool:
            own = fact.origin.span
            return not own.is_assumption and span.section - own.section <= _LIFE_OF_A_LETTER

        def is_near(fact: Any) -> bool:
            return not fact.origin.span.is_assumption and fact.origin.reaches(span)

        for definition in [d for own in self.by_name.values() for d in own]:
            is_word = len(text := definition.name.text) > 1 and text.isalpha()
            is_kept = is_word and not definition.origin.span.is_assumption
            if definition.is_value or not (is_recent(definition) or is_kept):
                self.remove(definition)
        self.by_form = {k: d for k, d in self.by_form.items() if is_near(d) and not d.is_value}
        self.domains = {
            k: own
            for k, own in self.domains.items()
            if (is_recent if own.members else is_near)(own)
        }
        self.shapes = {k: own for k, own in self.shapes.items() if is_recent(own)}
        self.structures = {k: own for k, own in self.structures.items() if is_recent(own)}
        self.laws = {k: own for k, own in self.laws.items() if is_near(own)}
        self.independent = {k: own for k, own in self.independent.items() if is_near(own)}
        self.restrictions, self.equations, self.variables = [], [], frozenset()
        self.integrals.clear()

    def define(self, definition: NamedFormula) -> None:
        self.forget(definition.head)
        if definition.name.kind == "name":
            self.by_name.setdefault(definition.name.text, []).insert(0, definition)
        else:
            self.by_form[definition.head.form] = definition
        # Solving y = 2x for x turns the definition round.
        for other in self.reach([definition.body]):
            if other is not definition and definition in self.direct(other.body, other.parameters):
                self.remove(other)

    def forget(self, head: Tree) -> None:
        name = head.kids[0] if is_signature(head) else head
        self.by_form.pop(head.form, None)
        for other in list(self.by_name.get(name.text, ())):
            pairs = zip(name.kids, other.name.kids, strict=False)
            same = all(a.form == b.form or {a.text, b.text} <= INDEX_LETTERS for a, b in pairs)
            if name.kind == "name" and same and len(name.kids) == len(other.name.kids):
                if is_signature(head) or not other.is_function:
                    self.remove(other)

    def forget_functions(self, *, named: str = "", of: str = "") -> None:
        for definition in [d for own in self.by_name.values() for d in own if d.is_function]:
            if definition.name.text == named or any(p.form == of for p in definition.parameters):
                self.remove(definition)

    def remove(self, definition: NamedFormula) -> None:
        if definition in self.by_name.get(definition.name.text, ()):
            self.by_name[definition.name.text].remove(definition)
        elif self.by_form.get(definition.head.form) is definition:
            del self.by_form[definition.head.form]

    def candidates(self, name: Tree) -> Iterator[NamedFormula]:
        """The definitions that the name may mean, for some values of its indices."""
        for definition in self.by_name.get(name.text, ()):
            own = definition.name
            if (len(own.kids), own.mark) == (len(name.kids), name.mark) and all(
                a.form == b.form
                or renamed(a, b)
                or (_is_numeric(b) and (a.text in definition.slots or _may_coincide(a, b)))
                for a, b in zip(own.kids, name.kids, strict=True)
            ):
                yield definition

    def direct(self, node: Tree, hidden: Iterable[Tree] = ()) -> list[NamedFormula]:
        found: list[NamedFormula] = []
        forms = {part.form for part in hidden}
        forms |= {n.kids[0].form for n in node.nodes if n.kind in BINDERS}
        heads = {n.kids[0] for n in node.nodes if n.kind == "call"}
        for part in node.nodes:
            if part.kind == "name" and part.form not in forms:
                wholes = (d for own in wholes_of(part) for d in self.candidates(own))
                own = (*self.candidates(part), *(d for d in wholes if not d.is_value))
                found += [d for d in own if d.is_function or part not in heads]
            elif self.by_form and part.form in self.by_form:
                found.append(self.by_form[part.form])
        return found

    def formulas_of(self, name: Tree) -> list[NamedFormula]:
        """The definitions of the name or the term itself, and not of its parts."""
        if name.form in self.by_form:
            return [self.by_form[name.form]]
        if name.kind == "call":
            return [d for d in self.candidates(name.kids[0]) if d.is_function]
        return list(self.candidates(name)) if name.kind == "name" else []

    def reach(
        self, nodes: Iterable[Tree], among: frozenset[NamedFormula] | None = None
    ) -> list[NamedFormula]:
        def usable(found: Iterable[NamedFormula]) -> list[NamedFormula]:
            return [d for d in dict.fromkeys(found) if among is None or d in among]

        found = usable(d for node in nodes for d in self.direct(node))
        for definition in found:
            if len(found) < _MOST_REACHED:
                inner = usable(self.direct(definition.body, definition.parameters))
                found += [other for other in inner if other not in found]
        return found

    def leaves(self, node: Tree, used: frozenset[NamedFormula]) -> dict[str, Tree]:
        """The unknowns that are left once these definitions are applied, each as it is written."""
        parts = () if node.kind in ("name", "term") else node.kids[node.kind == "call" :]
        found = {text: leaf for kid in parts for text, leaf in self.leaves(kid, used).items()}
        hidden: set[str] = set()
        for definition in self.formulas_of(node) if used else ():
            if definition in used and (definition.is_function or definition.head.kind == node.kind):
                inside = self.leaves(definition.body, used - {definition})
                hidden = {plain(p.text) for p in definition.parameters if parts}
                kept = found if definition.is_function else {}
                return kept | {text: leaf for text, leaf in inside.items() if text not in hidden}
        if node.kind in ("name", "call", "term") and node.tex not in CONSTANTS:
            name = node.kids[0] if node.kind == "call" else node
            labels = "".join(f"_{k.tex}" for k in name.kids if not _is_numeric(k))
            found[plain(name.text) + labels + "()" * (node.kind == "call")] = node
        elif node.kind == "at" and node.kids[1].text not in node.kids[2].free_letters:
            hidden = {plain(node.kids[1].text)}
        elif node.kind == "moment" and node.kids[0].kids:  # it binds the variables of its law
            law, *variables = node.kids[0].kids
            hidden = {plain(own.text) for own in variables or law.kids[1:2]}
            hidden |= {f"{law.kids[0].text}()" if law.kind == "call" else plain(law.text)}
        elif not is_indefinite(node):
            hidden = set(map(plain, node.variables))
            hidden |= self.leaves(node.kids[0], frozenset()).keys() if hidden else set()
        return {text: leaf for text, leaf in found.items() if text not in hidden}


def law_of(node: Tree, stated: dict[str, StatedLaw]) -> tuple[Family, tuple[Tree, ...]] | None:
    """The family and the parameters of Beta(x; a, b), or of p(x) where x has a stated law."""
    head, variable, *rest = node.kids
    if node.text[:1] in (";", "|") and (family := family_of(head.text, len(rest))):
        return family, tuple(rest)
    law = stated.get(plain(variable.text)) if head.tex == "p" and node.text[:1] != "," else None
    if law and law.family and law.variable.form == variable.form:
        known = law.given | {plain(n.text) for own in law.parameters for n in own.nodes}
        if law.given <= {plain(own.text) for own in rest} <= known:
            return law.family, law.parameters
    return None


def is_indefinite(node: Tree) -> bool:
    """An integral with no limits is over everything, if it has a density in it."""
    is_bare = node.kind == "integral" and node.kids[1].kind == "none"
    return is_bare and not any(is_density(part) or is_normal(part) for part in node.nodes)


def _is_numeric(index: Tree) -> bool:
    return index.kind != "label" and index.free_letters <= _COUNTING_LETTERS


def renamed(own: Tree, used: Tree) -> bool:
    """Whether one index is the other in another letter, as k + 1 is t + 1."""
    if not (own.kind == used.kind == "add" and own.kids[0].is_letter and used.kids[0].is_letter):
        return False
    return _is_numeric(used) and own.with_kid(0, used.kids[0]).form == used.form


def _may_coincide(a: Tree, b: Tree) -> bool:
    letters = a.free_letters | b.free_letters
    return a.kind != "label" and bool(letters) and letters <= INDEX_LETTERS | set("NKTML")


def capital(symbol: str) -> str:
    """The matrix whose entries this letter may be, as A is of a_ij."""
    return re.sub(r"^\\?[a-z](?=[a-z]*$)", lambda first: first[0].upper(), symbol)


def wholes_of(name: Tree) -> list[Tree]:
    """The vectors or matrices of which this name may be a component."""
    found = []
    for count in (1, 2):
        if len(name.kids) - name.mark >= count and all(map(_is_numeric, name.kids[-count:])):
            letters = (name.text, capital(name.text))[:count]
            texts = dict.fromkeys(own for text in letters for own in (text, bold(text)))
            found += [Tree("name", text, name.kids[:-count], name.mark) for text in texts]
    return found
