"""Turns a parse tree into an expression in the derivation's symbols."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import sympy as sp
from lark import Tree
from sympy import Expr

from derive.audit.limits import Unreadable
from derive.audit.meaning.derived import functions, operators, scripted, vectors
from derive.audit.meaning.derived.ellipsis import without_ellipsis
from derive.audit.meaning.derived.lexing import Lexeme, parse
from derive.audit.meaning.derived.scope import InClass, Scope, as_relation, key_of
from derive.audit.meaning.derived.vocabulary import Match
from derive.audit.source import signs
from derive.audit.syntax.atoms import Atom, Row, show
from derive.audit.syntax.fences import split
from derive.core import nodes
from derive.core.entries import Claim
from derive.core.indices import Range
from derive.core.symbols import Given, Index, Labels, Quantity, Vector
from derive.core.variable import Var

_CONSTANTS = {"e": sp.E, r"\pi": sp.pi, r"\infty": sp.oo}
_ROUNDINGS = {"|": sp.Abs, r"\lfloor": sp.floor, r"\lceil": sp.ceiling}


class Reader(Scope):
    def value(self, row: Row) -> Expr:
        return self._sum(parse(without_ellipsis(row), self.vocabulary))

    def _signed(self, children: list[Any]) -> Iterator[tuple[Lexeme | None, int, Tree[Any]]]:
        """Each subtree, with the operator and the sign before it."""
        operator, sign = None, 1
        for child in children:
            if isinstance(child, Tree):
                yield operator, sign, child
                operator, sign = None, 1
            elif child.type != "SIGN":
                operator = child.value
            elif (text := child.value.atoms[0].text) in ("+", "-"):
                sign *= int(f"{text}1")
            else:
                sign *= self.choose(r"\pm", (1, -1)) * (1 if text == r"\pm" else -1)

    def _sum(self, tree: Tree[Any]) -> Expr:
        terms = [sign * self._term(term) for _, sign, term in self._signed(tree.children)]
        return vectors.add(terms, self.graph)

    def _term(self, tree: Any) -> Expr:
        product, *bars = tree.children
        value = self._product(product)
        for bar in bars:
            value = operators.evaluated(self, bar.value.atoms[0], value)
        return value

    def _product(self, tree: Tree[Any]) -> Expr:
        value, graph = sp.S.One, self.graph
        before: list[Any] = []
        for operator, sign, run in self._signed(tree.children):
            items = list(run.children)
            if operator is not None and operator.terminal == "SLASH":
                self._check_division(before, items)
                cut = len(items) - (len(items) > 1 and _is(items[-1], "reduction"))
                divisor = vectors.scalar(self._run(items[:cut]), graph, "a divisor")
                value = vectors.multiply([sign * value / divisor, self._run(items[cut:])], graph)
            else:
                factor = sign * self._run(items)
                if vectors.shape(value, graph) == vectors.shape(factor, graph) == "column":
                    value = vectors.inner(value, factor, graph)
                else:
                    value = vectors.multiply([value, factor], graph)
            before = items
        return value

    def _check_division(self, before: list[Any], after: list[Any]) -> None:
        if any(_is(item, "PREFIX") for item in before):
            prefix = next(item for item in before if _is(item, "PREFIX"))
            raise Unreadable(
                f"it is ambiguous whether {show(prefix.value.atoms)} reaches past the /"
            )
        factors = [item for item in after if not _is(item, "PREFIX")]
        if len(factors) > 1 and not (len(factors) == 2 and _is(factors[1], "reduction")):
            text = show(factors[1].value.atoms) if _is(factors[1], "OPERAND") else "the next factor"
            raise Unreadable(f"it is ambiguous whether {text} is under the /; add brackets")

    def _run(self, items: list[Any]) -> Expr:
        factors: list[Expr] = []
        at = 0
        while at < len(items):
            factor, end = self._factor(items, at)
            if factors and _is(items[at], "OPERAND") and items[at].value.atoms[0].text == "(":
                self._doubt_a_call(factors[-1], factor, items[at].value.atoms)
            factors.append(factor)
            at = end
        return vectors.multiply(factors, self.graph)

    def _doubt_a_call(self, head: Expr, inside: Expr, atoms: Row) -> None:
        inputs = self.graph.inputs(head) if isinstance(head, Quantity) else []
        takes_one = any(isinstance(var, Given) and var.default is None for var in inputs)
        if takes_one and all(isinstance(var, Given | Index) for var in inside.free_symbols):
            self.doubts.append(f"{show(atoms)} may be an argument, and was read as a factor")

    def _factor(self, items: list[Any], at: int) -> tuple[Expr, int]:
        """The factor that starts at `at`, and where the next one starts."""
        item = items[at]
        if _is(item, "reduction"):
            ((operator, sign, body),) = self._signed(item.children)
            assert operator is not None
            return operators.reduction(
                self, operator.atoms[0], lambda: sign * self._product(body)
            ), at + 1
        if _is(item, "integral"):
            start, *inside, differential = item.children
            # With the differential first, the integrand is what follows.
            integrand = (
                partial(self._sum, inside[0]) if inside else partial(self._run, items[at + 1 :])
            )
            value = operators.integral(
                self, start.value.atoms[0], differential.value.atoms[1], integrand
            )
            return value, at + 1 if inside else len(items)
        if not _is(item, "PREFIX"):
            return self._operand(item.value), at + 1
        atoms, text = item.value.atoms, show(item.value.atoms)
        if at + 1 == len(items):
            raise Unreadable(f"nothing follows {text}")
        operand, end = self._factor(items, at + 1)
        if item.value.role == "call":
            if end < len(items) and not _is(items[end], "PREFIX"):
                raise Unreadable(f"it is ambiguous how far {text} reaches; add brackets")
            return self._call(atoms[0], [operand]), end
        if end < len(items):
            self.doubts.append(f"it is ambiguous how far {text} reaches")
            bracketed = (
                _is(items[at + 1], "OPERAND") and items[at + 1].value.atoms[0].kind == "fence"
            )
            if atoms[0].kind == "frac" and not bracketed:
                operand, end = self._run(items[at + 1 :]), len(items)
        return operators.derivative(self, atoms, operand), end

    def _operand(self, lexeme: Lexeme) -> Expr:
        atoms, first = lexeme.atoms, lexeme.atoms[0]
        if first.kind == "name" and key_of(first) in self.bound and len(atoms) == 1:
            return self._raised(self.bound[key_of(first)], first.sup)
        if lexeme.match is not None:
            return self._symbol(lexeme.match, atoms)
        if lexeme.role == "derivative":
            return self._raised(
                operators.derivative(self, atoms), first.sup if first.kind == "frac" else None
            )
        if lexeme.role == "indicator":
            return self._raised(self._indicator(first.sub or atoms[1].parts[0]), atoms[-1].sup)
        if lexeme.role == "call":
            return self._bracketed_call(first, atoms[1])
        if lexeme.role == "scripted":
            return self._raised(self._scripted(atoms), atoms[-1].sup)
        if lexeme.role == "factorial" and atoms[-1].sub is None:
            arguments = functions.checked([self._scalar(atoms[:-1], "a factorial")])
            return self._raised(sp.factorial(*arguments), atoms[-1].sup)
        if lexeme.role in ("unknown", "factorial"):
            raise self._unknown(atoms)
        if first.kind == "fence" and first.text == r"\left.":
            return operators.evaluated(self, first, self.value(first.parts[0]))
        if first.kind == "fence" and first.text == r"\|" and show(first.sub or ()) == "2":
            first = replace(first, sub=None)
        if first.sub is not None:
            raise self._unknown((replace(first, sup=None),))
        return self._raised(self._atom(first), first.sup)

    def _scripted(self, atoms: Row) -> Expr:
        names = (x for x in self.calculator.derivation.equations if isinstance(x, Quantity))
        claims = (x for x in self.calculator.derivation.equations if isinstance(x, Claim))
        formulas = sp.Tuple(*(x.definition for x in names), *((x.left, x.right) for x in claims))
        return scripted.call(atoms, lambda row: self._scalar(row, show(atoms)), formulas)

    def _atom(self, atom: Atom) -> Expr:
        if atom.kind == "binom":
            return sp.binomial(*functions.checked([self._scalar(x, atom.text) for x in atom.parts]))
        if atom.kind == "number":
            return functions.number(atom.text)
        if atom.kind == "frac":
            return self.value(atom.parts[0]) / self._scalar(atom.parts[1], "a divisor")
        if atom.kind == "root":
            degree = self._scalar(atom.parts[1], "a root") if atom.parts[1:] else sp.Integer(2)
            return functions.power(self._scalar(atom.parts[0], "a root"), 1 / degree)
        if atom.kind == "fence":
            return self._fence(atom)
        if atom.kind == "cases":
            return self._cases(atom.parts)
        if atom.kind == "name" and atom.text in _CONSTANTS:
            return _CONSTANTS[atom.text]
        derivation = self.calculator.derivation
        for grid in derivation.ranges:
            letters = {s.letter for s in self.sums if s.axis == grid.axis} | {
                self.free.get(grid.axis, grid.axis.letter)
            }
            if grid.points is not None and atom.text in letters:
                return self.indexed(grid.index, grid, atom.text)
        weights = [
            var for var in derivation.inputs if isinstance(var, Vector) and var.range is None
        ]
        if atom.text == r"\mathbf{I}" and weights:
            return vectors.identity(weights[0].features)
        raise self._unknown((replace(atom, sup=None) if atom.text in (r"\pi", "e") else atom,))

    def _unknown(self, atoms: Row) -> Unreadable:
        entries = self.vocabulary.with_head(atoms[0]) or self.vocabulary.with_head(
            replace(atoms[0], text=rf"\mathbf{{{atoms[0].text}}}")
        )
        symbols = [e.target for e in entries if isinstance(e.target, Var) and e.negative is None]
        near = list(dict.fromkeys(self.vocabulary.written(var) for var in symbols))
        advice = (
            f"; the derivation has {', '.join(near[:3])}{', ...' * (len(near) > 3)}" if near else ""
        )
        return Unreadable(f"{show(atoms).strip()} is not in the notation{advice}")

    def _scalar(self, row: Row, what: str) -> Expr:
        return vectors.scalar(self.value(row), self.graph, what)

    def _raised(self, base: Expr, sup: Row | None) -> Expr:
        if sup is None:
            return base
        if show(sup) in operators.TRANSPOSES and (
            vectors.shape(base, self.graph) != "scalar" or show(sup) == r"\top"
        ):
            return vectors.transposed(base, self.graph)
        if (
            len(sup) == 1
            and sup[0].text == "("
            and len(sup[0].parts[0]) == 1
            and sup[0].is_bare
            and base != sp.E
        ):
            raise Unreadable(f"^{{{show(sup)}}} is ambiguous: a power or an index")
        return functions.power(
            vectors.scalar(base, self.graph, "a power"), self._scalar(sup, "an exponent")
        )

    def _fence(self, atom: Atom) -> Expr:
        inside = atom.parts[0]
        if atom.text == "[" and any(part.is_sign(*signs.RELATIONS) for part in inside):
            return self._indicator(inside)
        if atom.text == r"\langle" and len(pair := split(inside, ",")) == 2:
            return vectors.inner(self.value(pair[0]), self.value(pair[1]), self.graph)
        if atom.text == r"\langle":
            raise Unreadable(rf"{show((atom,))} is not an inner product")
        value = self.value(inside)
        if atom.text == r"\|":
            return sp.sqrt(vectors.inner(value, value, self.graph))
        if atom.text in _ROUNDINGS:
            return _ROUNDINGS[atom.text](vectors.scalar(value, self.graph, atom.text))
        return value

    def _indicator(self, row: Row) -> Expr:
        test = self.condition(row)
        if isinstance(test, InClass):
            return nodes.Iverson(test.labels, test.value)
        return sp.Piecewise((1, test), (0, True))

    def _cases(self, parts: tuple[Row, ...]) -> Expr:
        rows, tests = parts[::2], [self.condition(row) for row in parts[1::2]]
        first = tests[0]
        if not isinstance(first, InClass) or not all(
            test == sp.true or getattr(test, "labels", None) == first.labels for test in tests
        ):
            return sp.Piecewise(
                *(
                    (self.value(row), as_relation(test))
                    for row, test in zip(rows, tests, strict=True)
                )
            )
        branches: dict[int, Expr] = {}
        for value in (1, -1):
            own = [k for k, test in enumerate(tests) if test == InClass(first.labels, value)]
            own = own or [k for k, test in enumerate(tests) if test == sp.true]
            if own:  # two branches for one class must both be right
                k = own[0] if len(own) == 1 else self.choose("branch", range(1, len(rows) + 1)) - 1
                branches[value] = self.value(rows[k if k in own else own[0]])
        if len(branches) == 2:
            return nodes.Cases(first.labels, branches[1], branches[-1])
        if self.sums or self.only not in (None, first):
            raise Unreadable(r"\begin{cases} leaves out a class")
        self.only = first
        return branches[first.value]

    def _bracketed_call(self, head: Atom, bracket: Atom) -> Expr:
        if bracket.sub is not None:
            raise self._unknown((head, bracket))
        inside = bracket.parts[0]
        if head.text in ("ln", "log") and bracket.sup is not None:
            self.doubts.append(f"the power after {show((head,))} may belong to its argument")
        if any(atom.is_sign(*signs.RELATIONS) for atom in inside) and bracket.text == "[":
            raise Unreadable(f"{show((head, bracket))} is ambiguous; add round brackets")
        arguments = [self.value(part) for part in split(inside, ",", ";", r"\mid")]
        return self._raised(self._call(head, arguments), bracket.sup)

    def _call(self, head: Atom, arguments: list[Expr]) -> Expr:
        for argument in arguments:
            vectors.scalar(argument, self.graph, show((head,)))
        divisor = sp.log(self._scalar(head.sub, "a base")) if head.sub else 1
        if head.sup is None or show(head.sup) == "-1":
            return functions.apply(head, arguments) / divisor
        plain = replace(head, sup=None)
        if show(head.sup).strip("'"):
            return self._raised(functions.apply(plain, arguments) / divisor, head.sup)
        var = self.calculator.variable("t")
        return self._primed(
            functions.apply(plain, [var, *arguments[1:]]) / divisor, var, arguments[0], head.sup
        )

    def _primed(self, function: Expr, var: Var, argument: Expr, primes: Row) -> Expr:
        if len(primes) > 3:
            raise Unreadable(f"{show(primes)} is not a derivative of order 1, 2 or 3")
        for _ in primes:
            function = nodes.Slope(function, var)
        return nodes.At.of(function, {var: argument})

    def _symbol(self, match: Match, atoms: Row) -> Expr:
        target, own = self.target(match), match.entry.target
        if isinstance(target, Range):
            raise Unreadable(f"{show(atoms)} is a batch, and a number is needed here")
        values = {}
        for k, parameter in enumerate(own.parameters):
            values[parameter] = self.value(match.slots[f"#{k + 1}"])
            if vectors.shape(values[parameter], self.graph) != vectors.shape(parameter, self.graph):
                raise Unreadable(f"the argument of {show(atoms)} has the wrong shape")
        if isinstance(target, Quantity) and values:
            values = dict(zip(target.parameters, values.values(), strict=True))
        head_power = match.head_power
        if head_power is not None and "'" in show(head_power):
            if len(values) != 1:
                raise Unreadable(f"{show(atoms)} is not the derivative of a function of one number")
            value, head_power = self._primed(target, *next(iter(values.items())), head_power), None
        else:
            value = nodes.At.of(target, values)
        value = self.at_sample(value, match)
        if isinstance(own, Labels):
            value = self.in_coding(value, own)
        if len(atoms) > match.length:
            value = self._raised(self._with_arguments(value, atoms), atoms[-1].sup)
        return self._raised(self._raised(value, head_power), match.power)

    def _with_arguments(self, value: Expr, atoms: Row) -> Expr:
        """A quantity, followed by inputs that it depends on, as in L(B; alpha)."""
        problem = Unreadable(
            f"{show(atoms)} is ambiguous: a product, or a function that is not declared"
        )
        if not isinstance(value, Quantity):
            raise problem
        reach, listed, others = self.graph.reach(value), set(), []
        for row in split(atoms[-1].parts[0], ",", ";", r"\mid"):
            batch = self.batch(row)
            if batch is not None and batch.conditions:
                raise problem
            if batch is None:
                match = self.vocabulary.whole(row)
                argument = (
                    match.entry.target
                    if match and isinstance(match.entry.target, Labels)
                    else self.value(row)
                )
                argument = self.twins.get(argument, argument)
                listed.add(argument) if argument in reach else others.append(self.value(row))
        floors = {var.floor for var in reach if isinstance(var, Quantity)}
        unlisted = [var for var in reach - listed - floors if isinstance(var, Given)]
        if others and (
            len(others) != 1
            or len(unlisted) != 1
            or vectors.shape(others[0], self.graph) != "scalar"
        ):
            raise problem
        if others:
            name = self.vocabulary.written(unlisted[0])
            self.doubts.append(f"{show(atoms)} may be a product; it was read as a value of {name}")
        return nodes.At.of(value, dict(zip(unlisted, others, strict=False)))


def _is(item: Any, kind: str) -> bool:
    return bool(item.data == kind if isinstance(item, Tree) else item.type == kind)
