"""Parses one side of a relation into a tree, with no declared notation."""

import re
from dataclasses import replace

from derive.audit.limits import NoIdentity, Unreadable
from derive.audit.source import signs
from derive.audit.syntax import operators, scripts, words
from derive.audit.syntax.atoms import Atom, Row, show
from derive.audit.syntax.cursor import Cursor
from derive.audit.syntax.ellipses import DOTS, closed
from derive.audit.syntax.fences import split
from derive.audit.syntax.numbers import values
from derive.audit.syntax.trees import NONE, Node, free_letters, function, made, number
from derive.audit.syntax.words import Style

_TIMES = {r"\cdot": r"\cdot", "*": r"\cdot", r"\odot": r"\odot", r"\circledcirc": r"\odot"}
_NOT_NUMBERS = {
    f"\\{name}": what
    for what, names in {
        "sets": "cup cap bigcup bigcap setminus emptyset varnothing subset subseteq supset",
        "an optimum": "arg argmax argmin sup inf",
        "logic": "lor vee neg lnot exists land wedge forall",
        "an assignment": "leftarrow gets",
        "an operation of its own": "star",
        "remainders": "mod pmod bmod",
    }.items()
    for name in names.split()
} | dict.fromkeys(("argmax", "argmin", "arg", "arg max", "arg min"), "an optimum")
_ARGUMENT = Node("name", r"\bullet")
_ENCLOSING = {"|": "abs", r"\lfloor": "floor", r"\lceil": "ceil"}
_INVERSES = {"erf": "erfinv", "logit": "sigmoid", "sigmoid": "logit"} | {
    name: f"arc{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")
}


def parse(row: Row, style: Style) -> Node:
    return Parser(row, style).whole()


class Parser(Cursor):
    def parse(self, row: Row) -> Node:
        return Parser(row, self.style).whole()

    def whole(self) -> Node:
        if not self.row:
            raise Unreadable("a part of it is empty")
        for atom in self.row:
            if atom.text in _NOT_NUMBERS:
                raise NoIdentity(f"it is about {_NOT_NUMBERS[atom.text]}")
            if atom.is_sign(",", ":", ";"):
                raise NoIdentity("it is a list, a set or a tuple")
        node = self.expression()
        if self.next:
            raise Unreadable(f"{show((self.next,))} is not expected there")
        return node

    def expression(self) -> Node:
        terms = [self.signed()]
        while self.is_at("+", "-", r"\pm", r"\mp"):
            terms.append(self.signed())
        return closed("add", operators.with_stray_terms(terms, self.style))

    def signed(self) -> Node:
        if self.is_at(r"\pm", r"\mp"):
            raise NoIdentity(r"it gives two values, with \pm")
        if self.accept("-"):
            term = self.signed()
            return term if term is DOTS else made("neg", term)
        return self.signed() if self.accept("+") else self.term()

    def term(self) -> Node:
        node = self.run()
        while self.next and (self.next.text in _TIMES or self.is_at("/")):
            sign = self.take()
            if not sign.is_bare:
                raise Unreadable(f"{show((sign,))} carries a script")
            if sign.text == "/":
                node = self._over(node)
            else:
                other = self.signed() if self.is_at("-") else self.run()
                if DOTS in (node, other) or DOTS in node.kids:
                    node = Node("multiply", r"\cdot", (*node.flat("multiply"), other))
                else:
                    node = Node("multiply", _TIMES[sign.text], (node, other))
        node = closed("multiply", list(node.kids)) if DOTS in node.kids else node
        return operators.evaluated(node, self.take(), self) if self.is_at("|") else node

    def _over(self, above: Node) -> Node:
        if self.accept("-"):
            return made("neg", self._over(above))
        first, *rest = self.factors()
        if quotient := operators.slashed(above, [first, *rest]):
            return quotient
        if rest and self.style.flipped("a/bc as (a/b)c") != (
            first.kind == "number" and rest[0].kind != "name"
        ):
            return made("multiply", made("divide", above, first), *rest)
        return made("divide", above, made("multiply", first, *rest))

    def run(self) -> Node:
        factors = self.factors()
        if [node.kind for node in factors] == ["number", "divide"] and not free_letters(factors[1]):
            whole = all(kid.kind == "number" for kid in factors[1].kids)
            if whole and self.style.flipped("a mixed number"):
                return Node("group", "(", (made("add", *factors),))
        if factors[-1] is DOTS or factors[0] is DOTS:
            return made("multiply", *factors)
        return closed("multiply", factors)

    def factors(self) -> list[Node]:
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

    def factor(self) -> Node:
        if self.next is None:
            raise Unreadable("it ends where a term should follow")
        node = operators.operator(self) or self._primary(self.take())
        while self.next:
            if self.is_at("!"):
                node = self._raised(function("factorial", node), self.take().sup)
                if self.is_at("!"):
                    raise Unreadable("!! is not known")
            elif self.next.text in (r"\%", "%"):
                self.take()
                node = made("divide", node, number(100))
            else:
                break
        return node

    def _raised(self, base: Node, sup: Row | None) -> Node:
        return scripts.raised(base, sup, self.parse, self.style)

    def _primary(self, atom: Atom) -> Node:
        if atom.is_sign(r"\dots"):
            return DOTS
        if atom.text == r"\infty":
            return Node("name", atom.text)
        if name := words.function_name(atom):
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
                node = Node("name", rf"\mathbf{{{atom.text}}}")
            case "number":
                first, *others = values(atom.text)
                if others and self.style.flipped("a decimal comma"):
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
        return self._raised(node, atom.sup)

    def _matrix(self, atom: Atom) -> Node:
        if any(a.text in (r"\dots", r"\vdots", r"\ddots") for cell in atom.parts for a in cell):
            raise NoIdentity("it lays out a matrix of no fixed size")
        kind, width = atom.text.split()
        node = Node("matrix", "", tuple(map(self.parse, atom.parts)), int(width))
        return function("det", node) if kind == "vmatrix" else node

    def test(self, row: Row) -> Node:
        """A condition. It is NONE for "otherwise"."""
        if any(
            re.search("otherwise|else|o\\.w", a.text) for a in row if a.kind in ("word", "text")
        ):
            return NONE
        row = tuple(a for a in row if a.text.strip(" ,") not in ("if", "for", "when", "", "."))
        places = [k for k, atom in enumerate(row) if atom.is_sign(*signs.ORDERS, "=", r"\ne")]
        if not places:
            raise Unreadable(f"{show(row)} is no condition that can be tested")
        ends = zip([-1, *places], [*places, len(row)], strict=True)
        sides = [self.parse(row[start + 1 : end]) for start, end in ends]
        tests = [Node("test", row[k].text, (sides[j], sides[j + 1])) for j, k in enumerate(places)]
        return tests[0] if len(tests) == 1 else Node("test", "and", tuple(tests))

    def _indicator(self, atom: Atom) -> Node | None:
        if atom.text not in words.INDICATORS:
            return None
        row = atom.sub or (self.next.parts[0] if self.next and self.next.kind == "fence" else ())
        row = row[0].parts[0] if len(row) == 1 and row[0].kind == "fence" else row
        if not any(a.is_sign(*signs.ORDERS, "=", r"\ne") for a in row):
            return None
        self.at += not atom.sub
        return function("indicator", self.test(row))

    def _fence(self, atom: Atom) -> Node:
        inside, bracket = atom.parts[0], atom.text
        is_double = (
            bracket == "|" and len(inside) == 1 and inside[0].text == "|" and inside[0].is_bare
        )
        if bracket == r"\|" or is_double:
            order = show(atom.sub or ())
            if order not in ("", "1", "2", "F", r"\infty"):
                raise Unreadable(f"the norm {order} is not known")
            name = {"1": "norm1", r"\infty": "normmax"}.get(order, "norm")
            node = function(name, self.parse(inside[0].parts[0] if is_double else inside))
        elif bracket == r"\langle" and atom.sub is not None and len(split(inside, ",")) == 1:
            node = Node("moment", "E", (Node("label", show(atom.sub)), self.parse(inside)))
        elif (
            atom.sub
            and not atom.sup
            and bracket in "(["
            and re.fullmatch(r"[a-z1-3],?[a-z1-3]?", show(atom.sub))
        ):
            place = [self.parse((a,)) for a in atom.sub if not a.is_sign(",")]
            node = function("entry", self.parse(inside), *place)
        elif atom.sub is not None:
            if show(atom.sub) == "+":
                node = function("max", self.parse(inside), number(0))
            else:
                return operators.evaluated(self.parse(inside), atom, self)
        elif bracket == "|" and len(inside) == 1 and inside[0].text.startswith(r"\mathcal"):
            node = Node("name", f"|{show(inside)}|")
        elif bracket in _ENCLOSING:
            node = function(_ENCLOSING[bracket], self.parse(inside))
        elif bracket == r"\langle" and len(pieces := split(inside, ",")) <= 2:
            parts = tuple(map(self.parse, pieces))
            node = function("inner", *parts) if parts[1:] else Node("moment", "E", (NONE, *parts))
        elif bracket == "[" and any(a.is_sign(*signs.ORDERS, "=", r"\ne") for a in inside):
            node = function("indicator", self.test(inside))
        elif bracket == r"\{" and any(a.is_sign(r"\mid", *signs.RELATIONS) for a in inside):
            raise NoIdentity("it is about sets")
        elif len(inside) == 1 and inside[0].kind == "matrix":
            node = self.parse(inside)
            if bracket == "(" and _may_be_a_binomial(node):
                is_column = self.style.flipped("a binomial as a column")
                node = node if is_column else function("binom", *node.kids)
        else:
            node = Node("group", bracket if bracket in "([" else "(", (self.parse(inside),))
        return self._raised(node, atom.sup)

    def _function(self, atom: Atom, name: str) -> Node:
        sup, base = atom.sup, atom.sub
        if base is not None and name != "log":
            what = "an optimum" if name in ("max", "min") else None
            raise (
                NoIdentity(f"it is about {what}")
                if what
                else Unreadable(f"{show((atom,))} has an index")
            )
        if sup and show(sup) == "-1" and name in _INVERSES:
            name, sup = _INVERSES[name], None
        extra = [self.parse(base)] if base else []
        if sup and all(mark.is_sign("'") for mark in sup):
            call = self._function(replace(atom, sup=None), name)
            if call.kind != "function":
                raise Unreadable(f"{show((atom,))} carries a power too")
            slope = Node("derivative", "d", (call.with_kid(0, _ARGUMENT), *[_ARGUMENT] * len(sup)))
            return made("at", slope, _ARGUMENT, call.kids[0], NONE)
        fence = self.next
        if (
            fence
            and fence.kind == "fence"
            and fence.text in ("(", "[", r"\{")
            and fence.sub is None
        ):
            self.take()
            arguments = [self.parse(piece) for piece in split(fence.parts[0], ",")]
            if name in ("max", "min") and len(arguments) == 1:
                raise NoIdentity("it is about an optimum")
            if fence.sup and len(arguments) == 1:
                inside = name in ("log", "ln", "det", "tr")
                if self.style.flipped(rf"the power after {name}(…) the other way") != inside:
                    argument = self._raised(Node("group", "(", (arguments[0],)), fence.sup)
                    return self._raised(function(name, argument, *extra), sup)
            return self._raised(self._raised(function(name, *arguments, *extra), fence.sup), sup)
        return self._raised(function(name, self._bare_argument(name), *extra), sup)

    def _bare_argument(self, name: str) -> Node:
        if self.accept("-"):
            return made("neg", self._bare_argument(name))
        factors = [self.factor()]
        while (
            self.starts_a_factor()
            and self.next
            and self.next.kind in ("name", "fence", "frac", "root")
        ):
            is_near = factors[-1].kind in ("number", "name") and self.next.kind == "name"
            if operators.is_differential(self.row, self.at) or is_near == self.style.flipped(
                f"the reach of {name} the other way"
            ):
                break
            factors.append(self.factor())
        argument = made("multiply", *factors)
        if self.is_at("/") and self.style.flipped(f"a quotient as the argument of {name}"):
            self.take()
            return made("divide", argument, self.factor())
        return argument

    def _named(self, atom: Atom) -> Node:
        fence = self.next if self.next and self.next.kind == "fence" else None
        if fence and fence.text in ("(", "[", r"\{"):
            if atom.text in words.MOMENTS and (
                fence.text != "(" or not self.style.defined(atom.text)
            ):
                return self._moment(atom, self.take())
            if atom.text in words.PROBABILITIES and _is_an_event(fence.parts[0], atom.text != "P"):
                return self._opaque(replace(atom, text="P"), self.take())
            if atom.text in ("O", "o", r"\mathcal{O}") and atom.is_bare:
                raise NoIdentity("it gives an order of growth")
        elif atom.text == r"\mathbb{E}" and self.starts_a_factor():
            law = Node("label", show(atom.sub or ()))
            return Node("moment", "E", (law, self.run()))
        if atom.kind == "text" and " " in atom.text and not re.fullmatch(r"[\w -]+", atom.text):
            raise NoIdentity("it is partly in words")
        if (
            atom.text == "e"
            and atom.sup
            and atom.sub is None
            and not words.is_transposition(atom.sup)
        ):
            return self._raised(Node("name", "e"), atom.sup)
        head, sup = scripts.name(atom, self.parse, self.style)
        primes = next((k for k, a in enumerate(sup) if not a.is_sign("'")), len(sup))
        is_turned = words.is_transposition(sup) and not self.style.is_applied(atom)
        if fence is None or fence.text not in ("(", "[", r"\{") or is_turned:
            return self._raised(head, sup)
        is_derivative = (
            primes and fence.text == "(" and not re.match(r"\\mathbf|[A-E,I-Z]", head.text)
        )
        if not (is_derivative or self.style.is_call(atom, fence, bool(sup) and show(sup) != "-1")):
            return self._raised(head, sup)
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
            arguments = [self.parse(piece) for piece in split(fence.parts[0], *words.SEPARATORS)]
        except Unreadable:
            return self._opaque(atom, fence)
        if fence.sub is not None:
            return operators.evaluated(Node("call", marks, (head, *arguments), primes), fence, self)
        node = Node("call", marks, (head, *arguments), primes)
        return self._raised(self._raised(node, fence.sup), sup[primes:])

    def _moment(self, atom: Atom, fence: Atom) -> Node:
        inside, *given = split(fence.parts[0], r"\mid")
        law = show(atom.sub or ()) + "".join(f"|{show(part)}" for part in given)
        arguments = [self.parse(piece) for piece in split(inside, ",")]
        kind = words.MOMENTS[atom.text]
        if len(arguments) > 1 + (kind == "Cov") or fence.sub is not None:
            return self._opaque(atom, fence)
        node = Node("moment", kind, (Node("label", law), *arguments))
        return self._raised(self._raised(node, fence.sup), atom.sup)

    def _opaque(self, atom: Atom, fence: Atom) -> Node:
        """Something that is known only by how it is written, such as P(X > 0)."""
        shown = (atom, replace(fence, text="(", sup=None))
        letters = {a.text for a in _atoms(shown[1].parts[0] + (atom.sub or ())) if a.kind == "name"}
        kids = tuple(Node("name", letter) for letter in sorted(letters))
        return self._raised(Node("term", show(shown, whole=True), kids), fence.sup)


def _may_be_a_binomial(node: Node) -> bool:
    is_pair = node.kind == "matrix" and (node.mark, len(node.kids)) == (1, 2)
    return is_pair and bool(free_letters(node.kids[0]) & set("nmN"))


def _atoms(row: Row) -> list[Atom]:
    return [
        b for a in row for part in (*a.parts, a.sub or (), a.sup or ()) for b in _atoms(part)
    ] + list(row)


def _is_an_event(inside: Row, always: bool) -> bool:
    return always or any(a.is_sign(*signs.RELATIONS) or a.text in _NOT_NUMBERS for a in inside)
