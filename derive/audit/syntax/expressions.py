"""The parser: one side of a relation becomes a tree. A `Style` says what the names are."""

import itertools
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from derive.audit.limits import NoIdentity, Unmodelled, Unreadable
from derive.audit.source import signs
from derive.audit.source.tokens import tokenise
from derive.audit.syntax import calls, operators, scripts, words
from derive.audit.syntax.atoms import Glyph, Row, show
from derive.audit.syntax.builder import build
from derive.audit.syntax.cursor import Cursor
from derive.audit.syntax.ellipses import DOTS, closed
from derive.audit.syntax.fences import fenced, split
from derive.audit.syntax.numbers import values
from derive.audit.syntax.trees import BINDERS, NONE, Tree, function, letter, made, number
from derive.audit.syntax.words import Style

_TIMES = {r"\cdot": r"\cdot", "*": r"\cdot", r"\odot": r"\odot", r"\circledcirc": r"\odot"}
_TIMES |= {r"\otimes": r"\otimes", r"\circ": r"\odot"}
_TESTS = (*signs.ORDERS, "=", r"\ne", r"\in", r"\notin")
_CONDITION_WORD = re.compile(r"[, .]*(?:if|for|when|whenever)?[, .]*")
_CONNECTIVES = {"or": ("or", r"\lor", r"\vee"), "and": ("and", ",", r"\land", r"\wedge")}
_ENCLOSING = {"|": "abs", r"\lfloor": "floor", r"\lceil": "ceil"}


def parse(row: Row, style: Style) -> Tree:
    return Parser(row, style).whole()


def tree_of(row: Row) -> Tree:
    """A short row, read by itself."""
    return parse(row, Style.of([row], lambda _: False))


def parsed(tex: str) -> Tree:
    return tree_of(fenced(build(tokenise(tex))))


class Parser(Cursor):
    def parse(self, row: Row) -> Tree:
        return type(self)(row, self.style).whole()

    def by_itself(self, row: Row) -> Tree:
        return tree_of(row)

    def declared(self) -> Tree | None:
        """The symbol that starts here, if the notation is declared."""
        return None

    def _or_unknown(self, start: int, read: Callable[[], Tree]) -> Tree:
        """What has no model is an unknown that depends on its letters."""
        try:
            return read()
        except Unmodelled:
            if not self.style.takes_unknowns:
                raise
        if operators.starts(self.row[start]):
            self.at = start + 1
            self.pass_the_term()
        elif self.next and self.next.text == "(" and words.are_arguments(self.next.parts[0]):
            self.take()  # as in (f | y)(x)
        return scripts.term(self.row[start : self.at])

    def whole(self) -> Tree:
        if not self.row:
            raise Unreadable("a part of it is empty")
        for atom in self.row:
            if atom.text in signs.FOREIGN:
                raise NoIdentity(f"it is about {signs.FOREIGN[atom.text]}")
            if atom.is_sign(",", ":", ";"):
                raise NoIdentity("it is a list, a set or a tuple")
        texts = [atom.text for atom in self.row]
        if texts == [r"\dots"]:
            raise NoIdentity("a side is left out")
        if texts in ([r"\cdot"], ["."]):  # as in ‖·‖
            return letter(r"\cdot")
        if texts[1:2] == [r"\mid"] and self.row[0].kind == "name":
            raise NoIdentity("it says what a variable is conditioned on")
        node = self.expression()
        if self.next:
            raise Unreadable(f"{show((self.next,))} is not expected there")
        return node

    def expression(self) -> Tree:
        terms = [self.signed()]
        while self.is_at("+", "-", r"\pm", r"\mp"):
            terms.append(self.signed())
        return closed("add", operators.with_stray_terms(terms, self.style))

    def signed(self) -> Tree:
        if self.is_at(r"\pm", r"\mp"):
            return Tree("either", self.take().text, (self.signed(),))
        if self.accept("-"):
            term = self.signed()
            return term if term is DOTS else made("neg", term)
        return self.signed() if self.accept("+") else self.term()

    def term(self) -> Tree:
        start, node = self.at, self.run()
        while self.next and (self.next.text in _TIMES or self.is_at("/", "|")):
            sign = self.take()
            if sign.text == "|":
                node = self._or_unknown(start, partial(operators.evaluated, node, sign, self))
                node = made("multiply", node, self.run()) if self.starts_a_factor() else node
            elif not sign.is_bare:
                raise NoIdentity(f"{show((sign,))} is an operation of its own")
            elif sign.text == "/":
                node = self._over(node)
            else:
                other = self.signed() if self.is_at("-") else self.run()
                if sign.text == r"\circ" and not all(map(_may_be_an_array, (node, other))):
                    raise NoIdentity("it composes functions")
                if DOTS in (node, other) or DOTS in node.kids:
                    node = Tree("multiply", r"\cdot", (*node.flat("multiply"), other))
                else:
                    node = Tree("multiply", _TIMES[sign.text], (node, other))
        return closed("multiply", list(node.kids)) if DOTS in node.kids else node

    def _over(self, above: Tree) -> Tree:
        if self.accept("-"):
            return made("neg", self._over(above))
        first, *rest = self.factors()
        if quotient := operators.slashed(above, [first, *rest]):
            return quotient
        if rest and (
            rest[0].kind in BINDERS
            or self.style.flipped(words.DIVISION)
            != (first.kind == "number" and rest[0].kind != "name")
        ):
            return made("multiply", made("divide", above, first), *rest)
        return made("divide", above, made("multiply", first, *rest))

    def run(self) -> Tree:
        factors = self.factors()
        if [node.kind for node in factors] == ["number", "divide"] and not factors[1].free_letters:
            whole = all(kid.kind == "number" for kid in factors[1].kids)
            if whole and self.style.flipped("a mixed number"):
                return Tree("group", "(", (made("add", *factors),))
        if factors[-1] is DOTS or factors[0] is DOTS:
            return made("multiply", *factors)
        return closed("multiply", factors)

    def factors(self) -> list[Tree]:
        found = [self.factor()]
        while self.starts_a_factor():
            if self.next and self.next.kind == "number" == found[-1].kind:
                raise Unreadable("two numbers stand side by side")
            found.append(self.factor())
        return found

    def starts_a_factor(self) -> bool:
        atom = self.next
        if atom is None or atom.text in _TIMES:
            return False
        return atom.kind != "sign" or atom.is_sign(*operators.SIGNS, r"\dots")

    def factor(self) -> Tree:
        if self.next is None:
            raise Unreadable(f"nothing follows {show(self.row[-1:])}")
        node = self._or_unknown(
            self.at, lambda: self.declared() or operators.operator(self) or self._primary()
        )
        while self.next:
            if self.is_at("!"):
                node = self.raised(function("factorial", node), self.take().sup)
                if self.is_at("!"):
                    raise Unreadable("!! is not known")
            elif self.next.text in (r"\%", "%"):
                self.take()
                node = made("divide", node, number(100))
            else:
                break
        return node

    def raised(self, base: Tree, sup: Row | None) -> Tree:
        return scripts.raised(base, sup, self.parse, self.style)

    def _primary(self) -> Tree:
        atom = self.take()
        if atom.is_sign(r"\dots"):
            return DOTS
        if atom.text == r"\infty":
            return letter(atom.text)
        if name := self.style.function_name(atom, self.next):
            return calls.built_in(self, atom, name)
        if indicator := self._indicator(atom):
            return indicator
        if atom.kind in ("name", "word", "text"):
            return calls.named(self, atom)
        if atom.kind == "fence":
            return self._fence(atom)
        if atom.sub is not None and atom.text not in ("0", "1") and atom.kind != "sign":
            raise Unmodelled(f"{show((atom,))} has an index")
        match atom.kind:
            case "number" if atom.sub is not None or (
                atom.text in "01" and show(atom.sup or ()) == r"\top"
            ):
                node = Tree("name", rf"\mathbf{{{atom.text}}}")
            case "number":
                first, *others = values(atom.text)
                if others and self.style.flipped(words.DECIMAL_COMMA, atom.text):
                    first = others[0]
                text = atom.text.rstrip(".")
                is_grouped = (
                    "," in text and first == int(text.split(".")[0].replace(",", "")) + first % 1
                )
                node = number(text.replace(",", "" if is_grouped else "."))
            case "frac":
                node = made("divide", *map(self.parse, atom.parts))
            case "binom":
                node = function("binom", *map(self.parse, atom.parts))
            case "root" if len(atom.parts) == 1:
                node = function("sqrt", self.parse(atom.parts[0]))
            case "root":
                node = function("root", *map(self.parse, atom.parts))
            case "cases":
                parts = [self.test(p) if k % 2 else self.parse(p) for k, p in enumerate(atom.parts)]
                node = made("cases", *parts)
            case "matrix":
                node = self._matrix(atom)
            case _:
                raise Unreadable(f"{show((atom,))} is not expected there")
        return self.raised(node, atom.sup)

    def _matrix(self, atom: Glyph) -> Tree:
        if any(a.text in signs.DOTS for cell in atom.parts for a in cell):
            raise NoIdentity("it lays out a matrix of no fixed size")
        if not all(atom.parts):
            raise Unmodelled("a matrix has blank cells")
        kind, width = atom.text.split()
        node = Tree("matrix", "", tuple(map(self.parse, atom.parts)), int(width))
        return function("det", node) if kind == "vmatrix" else node

    def test(self, row: Row) -> Tree:
        """A condition. It is NONE for "otherwise"."""
        said = " ".join(atom.text for atom in row if atom.kind in ("word", "text"))
        if re.search(r"otherwise|else|o\.w", said):
            return NONE
        while row and (row[0].is_sign(",") or _CONDITION_WORD.fullmatch(row[0].text)):
            row = row[1:]
        if (
            len(row) == 1
            and row[0].kind == "fence"
            and row[0].is_bare
            and row[0].text in calls.OPENERS
        ):
            return self.test(row[0].parts[0])
        for joint, spellings in _CONNECTIVES.items():
            for k, atom in enumerate(row):
                if atom.text in spellings and all(map(_is_a_test, (row[:k], row[k + 1 :]))):
                    return Tree("test", joint, (self.test(row[:k]), self.test(row[k + 1 :])))
        if not (_is_a_test(row) and all(split(row, *_TESTS))):
            raise Unmodelled(f"{show(row) or 'a blank'} is no condition that can be tested")
        relations, rows = [a.text for a in row if a.is_sign(*_TESTS)], split(row, *_TESTS)
        if relations in ([r"\in"], [r"\notin"]):
            return Tree("test", relations[0], (self.member(rows[0]), scripts.label(rows[1])))
        pairs = itertools.pairwise(map(self.parse, rows))
        tests = [Tree("test", sign, pair) for sign, pair in zip(relations, pairs, strict=True)]
        return tests[0] if len(tests) == 1 else Tree("test", "and", tuple(tests))

    def member(self, row: Row) -> Tree:
        if len(row) == 1 and row[0].kind == "fence" and len(own := split(row[0].parts[0], ",")) > 1:
            return Tree("tuple", row[0].text, tuple(map(self.parse, own)))
        return self.parse(row)

    def _indicator(self, atom: Glyph) -> Tree | None:
        if atom.text not in words.INDICATORS:
            return None
        row = atom.sub or (self.next.parts[0] if self.next and self.next.kind == "fence" else ())
        if not _is_a_test(row[0].parts[0] if len(row) == 1 and row[0].kind == "fence" else row):
            return None
        return self.raised(
            function("indicator", self.test(row)), (atom if atom.sub else self.take()).sup
        )

    def _fence(self, atom: Glyph) -> Tree:
        inside, bracket = atom.parts[0], atom.text
        is_double = (
            bracket == "|" and len(inside) == 1 and inside[0].text == "|" and inside[0].is_bare
        )
        space, pieces = scripts.label(atom.sub or ()), split(inside, ",", r"\mid")
        if bracket == r"\|" or is_double:
            node = function("norm", self.parse(inside[0].parts[0] if is_double else inside), space)
        elif bracket == r"\langle" and show(pieces[0]) == r"\nabla":
            raise Unmodelled("a divergence is not evaluated")
        elif bracket == r"\langle" and len(pieces) <= 2:
            parts = tuple(map(self.parse, pieces))
            node = (
                function("inner", *parts, space)
                if parts[1:]
                else Tree("moment", "E", (replace(space, kids=calls.law(self, atom.sub)), *parts))
            )
        elif (
            atom.sub and not atom.sup and bracket in "([" and calls.PLACE.fullmatch(show(atom.sub))
        ):
            node = calls.entry(self, self.parse(inside), atom.sub)
        elif atom.sub is not None:
            if show(atom.sub) == "+":
                node = function("max", self.parse(inside), number(0))
            elif bracket == r"\{" or (bracket == "(" and any(a.is_sign(r"\in") for a in atom.sub)):
                raise NoIdentity("it is about a set or a sequence")
            else:
                return operators.evaluated(self.parse(inside), atom, self)
        elif bracket == "|" and len(inside) == 1 and inside[0].text.startswith(r"\mathcal"):
            node = Tree("name", f"|{show(inside)}|")
        elif bracket == "|" and any(a.text == r"\{" or a.text in signs.FOREIGN for a in inside):
            raise Unmodelled(f"the size {show((atom,))} is not known")
        elif bracket in "([" and any(a.is_sign(r"\mid") for a in inside) and not _is_a_test(inside):
            raise Unmodelled(f"{show((atom,))} is conditioned on something")
        elif bracket in _ENCLOSING:
            node = function(_ENCLOSING[bracket], self.parse(inside))
        elif bracket == "[" and _is_a_test(inside):
            node = function("indicator", self.test(inside))
        elif bracket == r"\{" and (
            not inside or any(a.is_sign(r"\mid") or a.is_relation for a in inside)
        ):
            raise NoIdentity("it is about sets")
        elif len(inside) == 1 and inside[0].kind == "matrix":
            node = self.parse(inside)
            if bracket == "(" and _may_be_a_binomial(node):
                is_column = self.style.flipped("a binomial as a column")
                node = node if is_column else function("binom", *node.kids)
        else:
            node = Tree("group", bracket if bracket in "([" else "(", (self.parse(inside),))
        return self.raised(node, atom.sup)


def _is_a_test(row: Row) -> bool:
    return any(atom.is_sign(*_TESTS) for atom in row)


def _may_be_an_array(node: Tree) -> bool:
    return bool(re.search(r"mathbf|[A-E]|[V-Z]", node.tex)) and not node.has("call")


def _may_be_a_binomial(node: Tree) -> bool:
    is_pair = node.kind == "matrix" and (node.mark, len(node.kids)) == (1, 2)
    return is_pair and bool(node.kids[0].free_letters & set("nmN"))
