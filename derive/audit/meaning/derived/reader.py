"""Turns a tree into an expression in the derivation's symbols, by a rule for each kind of node."""

from collections.abc import Callable
from fractions import Fraction

import sympy as sp
from sympy import Expr

from derive.audit.limits import Unreadable
from derive.audit.meaning.derived import chance, functions, matrices, operators, sequences, vectors
from derive.audit.meaning.derived.resolver import STOP_GRADIENT, match_of
from derive.audit.meaning.derived.scope import EquationScope, InClass, as_relation
from derive.audit.meaning.derived.vocabulary import is_index
from derive.audit.meaning.functions import Rule
from derive.audit.syntax.atoms import Glyph, Row
from derive.audit.syntax.trees import Tree, bold, letter
from derive.calculus.indexing import moved
from derive.core import nodes
from derive.core.conditions import kept
from derive.core.entries import Claim
from derive.core.indices import Range
from derive.core.symbols import Given, Index, Labels, Quantity, Vector
from derive.core.variable import Var

_CONSTANTS = {"e": sp.E, r"\pi": sp.pi, r"\infty": sp.oo}
_SIZELESS = {"I": matrices.IDENTITY, r"\mathbf{I}": matrices.IDENTITY, r"\mathbf{1}": matrices.ONES}


class TreeReader(EquationScope):
    def value(self, tree: Tree | Row) -> Expr:
        tree = tree if isinstance(tree, Tree) else self.parser(tree).whole()
        if tree.kind in ("name", "symbol") and tree.tex in self.bound:
            return self.bound[tree.tex]
        return _RULES.get(tree.kind, TreeReader._unknown)(self, tree)

    def _scalar(self, tree: Tree | Row, what: str, entrywise: bool = False) -> Expr:
        return vectors.scalar(self.value(tree), self.graph, what, entrywise)

    def _unknown(self, tree: Tree) -> Expr:
        head = tree.kids[0].text if tree.kind == "call" else tree.text
        spellings = (self.vocabulary.with_head(Glyph("name", own)) for own in (head, bold(head)))
        entries = next(filter(None, spellings), [])
        symbols = [e.target for e in entries if isinstance(e.target, Var) and e.negative is None]
        near = list(dict.fromkeys(map(self.vocabulary.written, symbols)))
        advice = f"; the derivation has {', '.join(near[:3])}{', ...' * (len(near) > 3)}"
        raise Unreadable(f"{tree.tex} is not in the notation" + advice * bool(near))

    def _name(self, tree: Tree) -> Expr:
        derivation = self.calculator.derivation
        if tree.tex in _CONSTANTS:
            return _CONSTANTS[tree.tex]
        if tree.text in self.bound and tree.kids:  # an entry of the ξ of ξ ~ Dirichlet(α)
            return self._entry(Tree("function", "entry", (letter(tree.text), *tree.kids)))
        if tree.text == r"\delta" and len(tree.kids) == 2:
            sides = [self.parser(x.source).whole() if x.kind == "label" else x for x in tree.kids]
            if base := self.family(sides[0]) or self.family(sides[1]):
                return nodes.Delta(*(self.position(index, base) for index in sides))
        for grid in derivation.ranges:
            if grid.points is not None and self.family(tree) is grid.axis:
                return moved(grid.index, {grid.axis: self.position(tree, grid.axis)}, self.graph)
        if is_index(tree.tex) and (base := self.family(tree)) and base.is_ordered:
            return self.position(tree, base)
        weights = [
            var for var in derivation.inputs if isinstance(var, Vector) and var.range is None
        ]
        if tree.tex in _SIZELESS and any(matrices.is_whole(own.axis) for own in derivation.ranges):
            return _SIZELESS[tree.tex]
        if tree.text == r"\mathbf{I}" and weights:
            return vectors.identity(weights[0].features)
        return self._unknown(tree)

    def _symbol(self, tree: Tree) -> Expr:
        target, own = self.target(tree), tree.source.entry.target
        if isinstance(target, Range):
            raise Unreadable(f"{tree.tex} is a batch, and a number is needed here")
        slots, values = dict(zip(tree.source.slots, tree.kids, strict=True)), {}
        for k, parameter in enumerate(own.parameters):
            values[parameter] = self.value(slots[f"#{k + 1}"])
            if vectors.shape(values[parameter], self.graph) != vectors.shape(parameter, self.graph):
                raise Unreadable(f"the argument of {tree.tex} has the wrong shape")
        if isinstance(target, Quantity) and values:
            values = dict(zip(target.parameters, values.values(), strict=True))
        if tree.mark and (len(values) != 1 or tree.mark > 3):
            raise Unreadable(f"{tree.tex} has primes, and is no function of one number")
        for _ in range(tree.mark):
            target = nodes.Slope(target, *values)
        target = sequences.with_entries_before(target, self.graph)
        value = nodes.At.of(self.at_its_indices(target, tree), values)
        return self.in_coding(value, own) if isinstance(own, Labels) else value

    def _multiply(self, tree: Tree) -> Expr:
        graph, factors = self.graph, list(map(self.value, tree.kids))
        for head, inside, written in zip(factors, factors[1:], tree.kids[1:], strict=False):
            inputs = graph.inputs(head) if isinstance(head, Quantity) and not tree.text else []
            takes_one = any(isinstance(var, Given) and var.default is None for var in inputs)
            is_plain = all(isinstance(var, Given | Index) for var in inside.free_symbols)
            if takes_one and is_plain and written.kind == "group":
                self.doubts.append(f"{written.tex} may be an argument, and was read as a factor")
        if tree.text == r"\odot":
            return sp.Mul(*matrices.together(factors, graph))
        if tree.text not in ("", r"\cdot"):
            raise Unreadable(f"{tree.text} is not read against a derivation")
        if tree.text and [vectors.shape(factor, graph) for factor in factors] == ["column"] * 2:
            return vectors.inner(factors[0], factors[1], graph)
        factors, gate = sequences.gated(factors)
        return kept(vectors.multiply(factors, graph), gate)

    def _power(self, tree: Tree) -> Expr:
        base, exponent = tree.kids
        rows, columns = matrices.sides(value := self.value(base), self.graph)
        if (rows or columns) and exponent.tex == "T":  # which is also the derivation's letter
            return matrices.transposed(value, self.graph)
        if columns and exponent.tex.replace(" ", "") in ("-T", r"-\top"):
            return matrices.power(matrices.transposed(value, self.graph), -sp.S.One, self.graph)
        if columns:
            return matrices.power(value, self._scalar(exponent, "an exponent"), self.graph)
        if exponent.kind == "group" and len(exponent.nodes) == 2 and base.tex != "e":
            raise Unreadable(f"^{{{exponent.tex}}} is ambiguous: a power or an index")
        return functions.power(*(self._scalar(own, "a power", entrywise=True) for own in tree.kids))

    def _function(self, tree: Tree) -> Expr:
        name, graph = tree.text, self.graph
        if name == "indicator":
            test = self.condition(tree.kids[0])
            if isinstance(test, InClass):
                return nodes.Iverson(test.labels, test.value)
            return sp.Piecewise((1, test), (0, True))
        if name in ("inner", "norm") and tree.kids[-1].text in ("", "2"):
            product = vectors.inner(self.value(tree.kids[0]), self.value(tree.kids[-2]), graph)
            return product if name == "inner" else sp.sqrt(product)
        if name in ("inner", "norm"):
            return self._unknown(tree)
        if name == STOP_GRADIENT and len(tree.kids) == 1:
            return nodes.Stopped(self.value(tree.kids[0]))
        if name == "entry":
            return self._entry(tree)
        if name in matrices.FUNCTIONS and len(tree.kids) == 1:
            return matrices.apply(name, self.value(tree.kids[0]), graph)
        if name == "abs" and all(matrices.sides(self.value(tree.kids[0]), graph)):
            return matrices.apply("det", self.value(tree.kids[0]), graph)
        first, *rest = arguments = [self._scalar(kid, name, True) for kid in tree.kids]
        if name == "log" and rest:
            return sp.log(first) / functions.apply(name, rest)
        if name in ("sqrt", "root"):
            return functions.power(first, 1 / (rest or [sp.Integer(2)])[0])
        return functions.apply(name, arguments)

    def _entry(self, tree: Tree) -> Expr:
        whole, *indices = tree.kids
        value = self.value(whole)
        axes = [axis for axis in matrices.sides(value, self.graph) if axis]
        if len(axes) != len(indices):
            raise Unreadable(f"{whole.tex} does not have {len(indices)} indices")
        pairs = zip(axes, indices, strict=True)
        return moved(value, {a: self.position(index, a.base) for a, index in pairs}, self.graph)

    def _lettered(self, call: Tree) -> tuple[Rule, list[Expr]]:
        equations = self.calculator.derivation.equations
        names = (x.definition for x in equations if isinstance(x, Quantity))
        claims = ((x.left, x.right) for x in equations if isinstance(x, Claim))
        try:
            rule, trees = functions.lettered(call, sp.Tuple(*names, *claims))
        except LookupError:
            return self._unknown(call)
        own = [
            self._scalar(tree.source if tree.kind == "label" else tree, call.tex, entrywise=True)
            for tree in trees
        ]
        return rule, functions.checked(own)

    def _call(self, tree: Tree) -> Expr:
        if match_of(tree.kids[0]):
            return self._with_arguments(tree)
        if tree.mark:
            return self._unknown(tree)
        rule, arguments = self._lettered(tree)
        return rule(*arguments)

    def _derivative(self, tree: Tree) -> Expr:
        places: list[str] = []
        while tree.kind == "derivative" and tree.kids[1].kind == "number":
            tree, places = tree.kids[0], places + [place.text for place in tree.kids[1:]]
        if not places:
            return operators.derivative(self, tree)
        rule, arguments = self._lettered(tree) if tree.kind == "call" else self._unknown(tree)
        return functions.in_a_shape(rule, places, arguments)

    def _cases(self, tree: Tree) -> Expr:
        rows, tests = tree.kids[::2], list(map(self.condition, tree.kids[1::2]))
        first = tests[0]
        if not isinstance(first, InClass) or not all(
            test == sp.true or getattr(test, "labels", None) == first.labels for test in tests
        ):
            return sp.Piecewise(*zip(map(self.value, rows), map(as_relation, tests), strict=True))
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

    def _with_arguments(self, call: Tree) -> Expr:
        """A quantity, followed by inputs that it depends on, as in L(B; alpha)."""
        value = self.value(call.kids[0])
        problem = Unreadable(
            f"{call.tex} is ambiguous: a product, or a function that is not declared"
        )
        if not isinstance(value, Quantity):
            raise problem
        reach, listed, others = self.graph.reach(value), set(), []
        for label in call.kids[1:]:
            if (batch := self.batch(label)) is not None and batch.conditions:
                raise problem
            if batch is None:
                match = self.vocabulary.whole(label.source)
                is_labels = match and isinstance(match.entry.target, Labels)
                argument = match.entry.target if match and is_labels else self.value(label.source)
                argument = self.twins.get(argument, argument)
                listed.add(argument) if argument in reach else others.append(
                    self.value(label.source)
                )
        floors = {var.floor for var in reach if isinstance(var, Quantity)}
        unlisted = [var for var in reach - listed - floors if isinstance(var, Given)]
        if others:
            if (
                len(others) != 1
                or len(unlisted) != 1
                or vectors.shape(others[0], self.graph) != "scalar"
            ):
                raise problem
            name = self.vocabulary.written(unlisted[0])
            self.doubts.append(f"{call.tex} may be a product; it was read as a value of {name}")
        return nodes.At.of(value, dict(zip(unlisted, others, strict=False)))

    def _either(self, tree: Tree) -> Expr:
        sign = self.choose(r"\pm", (1, -1)) * (1 if tree.text == r"\pm" else -1)
        return sign * self.value(tree.kids[0])


_RULES: dict[str, Callable[[TreeReader, Tree], Expr]] = {
    "number": lambda _, tree: sp.Rational(*Fraction(tree.text).as_integer_ratio()),
    "name": TreeReader._name,
    "symbol": TreeReader._symbol,
    "group": lambda own, tree: own.value(tree.kids[0]),
    "neg": lambda own, tree: -own.value(tree.kids[0]),
    "either": TreeReader._either,
    "add": lambda own, tree: vectors.add(list(map(own.value, tree.kids)), own.graph),
    "multiply": TreeReader._multiply,
    "divide": lambda own, tree: own.value(tree.kids[0]) / own._scalar(tree.kids[1], "a divisor"),
    "power": TreeReader._power,
    "transpose": lambda own, tree: vectors.transposed(own.value(tree.kids[0]), own.graph),
    "function": TreeReader._function,
    "call": TreeReader._call,
    "cases": TreeReader._cases,
    "derivative": TreeReader._derivative,
    "sum": operators.reduction,
    "product": operators.reduction,
    "optimum": operators.maximum,
    "moment": chance.moment,
    "term": chance.term,
    "integral": operators.integral,
    "limit": operators.limit,
    "at": operators.evaluated,
}
