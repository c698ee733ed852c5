"""The parser: one side of a relation becomes a tree. A `Style` says what the names are."""

import contextlib
import itertools
import re
from dataclasses import replace

from derive.audit.limits import NoIdentity, Unreadable
from derive.audit.source import signs
from derive.audit.source.tokens import tokenise
from derive.audit.syntax import operators, scripts, words
from derive.audit.syntax.atoms import Glyph, Row, build, show
from derive.audit.syntax.cursor import Cursor
from derive.audit.syntax.ellipses import DOTS, closed
from derive.audit.syntax.fences import fenced, split
from derive.audit.syntax.numbers import values
from derive.audit.syntax.trees import BINDERS, NONE, Tree, function, letter, made, number, plain
from derive.audit.syntax.words import Style

_TIMES = {r"\cdot": r"\cdot", "*": r"\cdot", r"\odot": r"\odot", r"\circledcirc": r"\odot"}
_TIMES |= {r"\otimes": r"\otimes", r"\circ": r"\odot"}
_TESTS = (*signs.ORDERS, "=", r"\ne", r"\in", r"\notin")
_OPENERS = ("(", "[", r"\{")
_NOT_NUMBERS = {
    f"\\{name}": what
    for what, names in {
        "sets": "cup cap bigcup bigcap setminus emptyset varnothing subset subseteq supset",
        "logic": "lor vee neg lnot exists land wedge forall",
        "an assignment": "leftarrow gets",
        "an operation of its own": "star oplus perp bot",
        "remainders": "mod pmod bmod",
    }.items()
    for name in names.split()
}
_CONDITION_WORD = re.compile(r"[, .]*(?:if|for|when|whenever)?[, .]*")
_CONNECTIVES = {"or": ("or", r"\lor", r"\vee"), "and": ("and", ",", r"\land", r"\wedge")}
_PLACE = re.compile(r"(?:[a-z1-9](?:\^')?,?){1,2}")
_ARGUMENT = letter(r"\bullet")
_ENCLOSING = {"|": "abs", r"\lfloor": "floor", r"\lceil": "ceil"}
_INVERSES = {"erf": "erfinv", "logit": "sigmoid", "sigmoid": "logit"} | {
    name: f"arc{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")
}


def parse(row: Row, style: Style) -> Tree:
    return Parser(row, style).whole()


def tree_of(row: Row) -> Tree:
    """A short row, read by itself."""
    return parse(row, Style.of([row], lambda _: False))


def parsed(tex: str) -> Tree:
    return tree_of(fenced(build(tokenise(tex))))


class Parser(Cursor):
    def parse(self, row: Row) -> Tree:
        return Parser(row, self.style).whole()

    def whole(self) -> Tree:
        if not self.row:
            raise Unreadable("a part of it is empty")
        for atom in self.row:
            if atom.text in _NOT_NUMBERS:
                raise NoIdentity(f"it is about {_NOT_NUMBERS[atom.text]}")
            if atom.is_sign(",", ":", ";"):
                raise NoIdentity(f"it is a list, a set or a tuple, with {atom.text}")
        if [atom.text for atom in self.row] == [r"\dots"]:
            raise NoIdentity("a side is left out")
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
        node = self.run()
        while self.next and (self.next.text in _TIMES or self.is_at("/")):
            sign = self.take()
            if not sign.is_bare:
                raise Unreadable(f"{show((sign,))} carries a script")
            if sign.text == "/":
                node = self._over(node)
            else:
                other = self.signed() if self.is_at("-") else self.run()
                if sign.text == r"\circ" and not all(map(_may_be_an_array, (node, other))):
                    raise NoIdentity("it composes functions")
                if DOTS in (node, other) or DOTS in node.kids:
                    node = Tree("multiply", r"\cdot", (*node.flat("multiply"), other))
                else:
                    node = Tree("multiply", _TIMES[sign.text], (node, other))
        node = closed("multiply", list(node.kids)) if DOTS in node.kids else node
        return operators.evaluated(node, self.take(), self) if self.is_at("|") else node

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
        node = self.style.declared(self) or operators.operator(self) or self._primary(self.take())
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

    def _primary(self, atom: Glyph) -> Tree:
        if atom.is_sign(r"\dots"):
            return DOTS
        if atom.text == r"\infty":
            return letter(atom.text)
        if name := self.style.function_name(atom, self.next):
            return self._function(atom, name)
        if indicator := self._indicator(atom):
            return indicator
        if atom.kind in ("name", "word", "text"):
            return self._named(atom)
        if atom.kind == "fence":
            return self._fence(atom)
        if atom.sub is not None and atom.text not in ("0", "1"):
            raise Unreadable(f"{show((atom,))} has an index")
        match atom.kind:
            case "number" if atom.sub is not None:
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
        if any(a.text in (r"\dots", r"\vdots", r"\ddots") for cell in atom.parts for a in cell):
            raise NoIdentity("it lays out a matrix of no fixed size")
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
        if len(row) == 1 and row[0].kind == "fence" and row[0].is_bare and row[0].text in _OPENERS:
            return self.test(row[0].parts[0])
        for joint, spellings in _CONNECTIVES.items():
            for k, atom in enumerate(row):
                if atom.text in spellings and all(map(_is_a_test, (row[:k], row[k + 1 :]))):
                    return Tree("test", joint, (self.test(row[:k]), self.test(row[k + 1 :])))
        if not _is_a_test(row):
            raise Unreadable(f"{show(row)} is no condition that can be tested")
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

    def _entry(self, whole: Tree, place: Row) -> Tree:
        return function("entry", whole, *scripts.indices(place, self.parse, self.style))

    def _fence(self, atom: Glyph) -> Tree:
        inside, bracket = atom.parts[0], atom.text
        is_double = (
            bracket == "|" and len(inside) == 1 and inside[0].text == "|" and inside[0].is_bare
        )
        space, pieces = scripts.label(atom.sub or ()), split(inside, ",", r"\mid")
        if bracket == r"\|" or is_double:
            node = function("norm", self.parse(inside[0].parts[0] if is_double else inside), space)
        elif bracket == r"\langle" and len(pieces) <= 2:
            parts = tuple(map(self.parse, pieces))
            node = (
                function("inner", *parts, space)
                if parts[1:]
                else Tree("moment", "E", (replace(space, kids=self._law(atom.sub)), *parts))
            )
        elif atom.sub and not atom.sup and bracket in "([" and _PLACE.fullmatch(show(atom.sub)):
            node = self._entry(self.parse(inside), atom.sub)
        elif atom.sub is not None:
            if show(atom.sub) == "+":
                node = function("max", self.parse(inside), number(0))
            else:
                return operators.evaluated(self.parse(inside), atom, self)
        elif bracket == "|" and len(inside) == 1 and inside[0].text.startswith(r"\mathcal"):
            node = Tree("name", f"|{show(inside)}|")
        elif bracket in _ENCLOSING:
            node = function(_ENCLOSING[bracket], self.parse(inside))
        elif bracket == "[" and _is_a_test(inside):
            node = function("indicator", self.test(inside))
        elif bracket == r"\{" and any(a.is_sign(r"\mid", *signs.RELATIONS) for a in inside):
            raise NoIdentity("it is about sets")
        elif len(inside) == 1 and inside[0].kind == "matrix":
            node = self.parse(inside)
            if bracket == "(" and _may_be_a_binomial(node):
                is_column = self.style.flipped("a binomial as a column")
                node = node if is_column else function("binom", *node.kids)
        else:
            node = Tree("group", bracket if bracket in "([" else "(", (self.parse(inside),))
        return self.raised(node, atom.sup)

    def _function(self, atom: Glyph, name: str) -> Tree:
        sup, base = atom.sup, atom.sub
        if base is not None and name != "log":
            raise Unreadable(f"{show((atom,))} has an index")
        if sup and show(sup) == "-1":
            name, sup = _INVERSES.get(name, f"{name}^{{-1}}"), None
        extra = [self.parse(base)] if base else []
        if sup and all(mark.is_sign("'") for mark in sup):
            call = self._function(replace(atom, sup=None), name)
            if call.kind != "function":
                raise Unreadable(f"{show((atom,))} carries a power too")
            slope = Tree("derivative", "d", (call.with_kid(0, _ARGUMENT), *[_ARGUMENT] * len(sup)))
            return made("at", slope, _ARGUMENT, call.kids[0], NONE)
        fence = self.next
        if fence and fence.kind == "fence" and fence.text in _OPENERS and fence.sub is None:
            self.take()
            arguments = [self.parse(piece) for piece in split(fence.parts[0], *words.SEPARATORS)]
            if name in ("max", "min") and len(arguments) == 1:
                raise NoIdentity("it is about an optimum")
            if name == "cos" and len(arguments) == 2:  # of the angle between two vectors
                plain_space = Tree("label")
                lengths = (function("norm", own, plain_space) for own in arguments)
                node = made(
                    "divide", function("inner", *arguments, plain_space), made("multiply", *lengths)
                )
                return self.raised(self.raised(node, fence.sup), sup)
            if fence.sup and len(arguments) == 1:
                inside = name in ("log", "ln", "det", "tr")
                if self.style.flipped(words.POWER_AFTER, name) != inside:
                    argument = self.raised(Tree("group", "(", (arguments[0],)), fence.sup)
                    return self.raised(function(name, argument, *extra), sup)
            return self.raised(self.raised(function(name, *arguments, *extra), fence.sup), sup)
        return self.raised(function(name, self._bare_argument(name), *extra), sup)

    def _bare_argument(self, name: str) -> Tree:
        if self.accept("-"):
            return made("neg", self._bare_argument(name))
        factors = [self.factor()]
        while (
            self.starts_a_factor()
            and self.next
            and self.next.kind in ("name", "fence", "frac", "root")
        ):
            is_near = factors[-1].kind in ("number", "name") and self.next.kind == "name"
            is_near |= name in ("tr", "vec", r"\mathbb{E}") and self.next.text != name
            is_over = operators.is_differential(self.row, self.at) or self.next.text == name
            if is_over or is_near == self.style.flipped(words.ARGUMENT, name):
                break
            factors.append(self.factor())
        argument = made("multiply", *factors)
        if self.is_at("/") and self.style.flipped(words.QUOTIENT, name):
            self.take()
            return made("divide", argument, self.factor())
        return argument

    def _named(self, atom: Glyph) -> Tree:
        fence = self.next if self.next and self.next.kind == "fence" else None
        if fence and fence.text in _OPENERS:
            if atom.text in words.MOMENTS and (
                fence.text != "(" or not self.style.defined(atom.text)
            ):
                return self._moment(atom, self.take())
            if atom.text in words.PROBABILITIES and _is_an_event(fence.parts[0], atom.text != "P"):
                return self._opaque(replace(atom, text="P"), self.take())
            if atom.text in ("O", "o", r"\mathcal{O}") and atom.is_bare:
                raise NoIdentity("it gives an order of growth")
        elif atom.text in words.MOMENTS and len(atom.text) > 1 and self.starts_a_factor():
            under = replace(scripts.label(atom.sub or ()), kids=self._law(atom.sub))
            inside = under, self._bare_argument(atom.text)
            return self.raised(Tree("moment", words.MOMENTS[atom.text], inside), atom.sup)
        if atom.kind == "text" and " " in atom.text and not re.fullmatch(r"[\w -]+", atom.text):
            raise NoIdentity("it is partly in words")
        if (
            atom.text == "e"
            and atom.sup
            and atom.sub is None
            and not words.is_transposition(atom.sup)
        ):
            return self.raised(letter("e"), atom.sup)
        is_applied = fence is not None and fence.text == "(" and words.are_arguments(fence.parts[0])
        head, sup = scripts.name(atom, self.parse, self.style, is_applied)
        primes = next((k for k, a in enumerate(sup) if not a.is_sign("'")), len(sup))
        if (
            head.kind == "name"
            and len(head.kids) == 2
            and show(sup) == "-1"
            and "mathbf" in head.text
        ):
            if all(index.text in "ijkl" for index in head.kids):
                return function("entry", self.raised(letter(head.text), sup), *head.kids)
        is_turned = words.is_transposition(sup) and not self.style.is_applied(atom)
        if fence is None or fence.text not in _OPENERS or is_turned:
            return self.raised(head, sup)
        is_derivative = (
            primes and fence.text == "(" and not re.match(r"\\mathbf|[A-E,I-Z]", head.text)
        )
        if not (is_derivative or self.style.is_call(atom, fence, bool(sup) and show(sup) != "-1")):
            return self.raised(head, sup)
        self.take()
        if show(sup) == "-1":
            head, sup = replace(head, text=head.text + "^{-1}"), ()
        if _is_an_event(fence.parts[0], False):
            return self._opaque(atom, fence)
        marks = "".join(
            "|" if len(a.text) > 1 else a.text
            for a in fence.parts[0]
            if a.is_sign(*words.SEPARATORS)
        )
        try:
            arguments = [
                self._argument(piece) for piece in split(fence.parts[0], *words.SEPARATORS)
            ]
        except Unreadable:
            return self._opaque(atom, fence)
        node = Tree("call", marks, (head, *arguments), primes)
        if fence.sub is not None:
            is_entry = _PLACE.fullmatch(show(fence.sub)) and not fence.sup
            return (
                self._entry(node, fence.sub) if is_entry else operators.evaluated(node, fence, self)
            )
        return self.raised(self.raised(node, fence.sup), sup[primes:])

    def _argument(self, row: Row) -> Tree:
        """The dot of k(·, x) leaves a place open."""
        return scripts.label(row) if [atom.text for atom in row] == [r"\cdot"] else self.parse(row)

    def _moment(self, atom: Glyph, fence: Glyph) -> Tree:
        inside, *given = split(fence.parts[0], r"\mid")
        law = show(atom.sub or ()) + "".join(f"|{show(part)}" for part in given)
        arguments = [self.parse(piece) for piece in split(inside, ",")]
        kind = words.MOMENTS[atom.text]
        if len(arguments) > 1 + (kind == "Cov") or fence.sub is not None:
            return self._opaque(atom, fence)
        under = () if given else self._law(atom.sub)
        node = Tree("moment", kind, (Tree("label", plain(law), under, source=atom.sub), *arguments))
        return self.raised(self.raised(node, fence.sup), atom.sup)

    def _law(self, row: Row | None) -> tuple[Tree, ...]:
        """The q(z), or the q and the z of z ~ q, that an expectation is taken under."""
        *named, law = split(row or (), r"\sim")
        with contextlib.suppress(Unreadable):
            found = tree_of(law)
            variables = [self.member(own) for each in named for own in split(each, ",")]
            is_usual = found.kind == "call" or words.is_density(Tree("call", "|", (found,)))
            if is_usual or (variables and found.kind == "name"):
                return found, *(
                    x for own in variables for x in (own.kids if own.kind == "tuple" else [own])
                )
        return ()

    def _opaque(self, atom: Glyph, fence: Glyph) -> Tree:
        """Something that is known only by how it is written, such as P(X > 0)."""
        shown = (atom, replace(fence, text="(", sup=None))
        letters = {a.text for a in _atoms(shown[1].parts[0] + (atom.sub or ())) if a.kind == "name"}
        kids = tuple(map(letter, sorted(letters)))
        node = Tree("term", show(shown, whole=True), kids, source=shown)
        return self.raised(node, fence.sup)


def _is_a_test(row: Row) -> bool:
    return any(atom.is_sign(*_TESTS) for atom in row)


def _may_be_an_array(node: Tree) -> bool:
    return bool(re.search(r"mathbf|[A-E]|[V-Z]", node.tex)) and not node.has("call")


def _may_be_a_binomial(node: Tree) -> bool:
    is_pair = node.kind == "matrix" and (node.mark, len(node.kids)) == (1, 2)
    return is_pair and bool(node.kids[0].free_letters & set("nmN"))


def _atoms(row: Row) -> list[Glyph]:
    return [
        b for a in row for part in (*a.parts, a.sub or (), a.sup or ()) for b in _atoms(part)
    ] + list(row)


def _is_an_event(inside: Row, always: bool) -> bool:
    return always or any(a.is_sign(*signs.RELATIONS) or a.text in _NOT_NUMBERS for a in inside)
