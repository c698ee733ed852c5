"""Formulas as plain text, for the terminal and for docstrings."""

from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from typing import Any

import sympy as sp
from sympy import Expr
from sympy.printing.precedence import PRECEDENCE
from sympy.printing.str import StrPrinter

from derive.calculus.rewriting import for_class
from derive.calculus.worksheet import Worksheet
from derive.core import chance, nodes
from derive.core.conditions import terms_of
from derive.core.entries import Claim, Equation
from derive.core.graph import free_axes
from derive.core.indices import Axis, Position, Range, Size
from derive.core.matrices import OfMatrix
from derive.core.recurrences import Recurrence, State
from derive.core.rules import RuleTable
from derive.core.summation import Summation
from derive.core.symbols import Quantity, family_of
from derive.core.variable import Var
from derive.printing.arrangement import (
    balanced,
    decimal,
    is_bracket,
    is_dot,
    ordered_terms,
    vectors_of,
)
from derive.printing.conditions import on_a_mask
from derive.printing.laws import call_of, undeclared
from derive.printing.letters import COLUMN, ROW, Letters, is_hidden
from derive.printing.matrices.display import by_entries, displayed
from derive.printing.sums import as_products, as_sums, without_sizes
from derive.printing.symbols import BetweenEnds, Bit, Operator, PartialDerivative, Written

# For our own nodes. SymPy's are left to its printer, which finds its methods by name.
PLAIN: RuleTable[str] = RuleTable("the plain printer")
_REDUCTIONS = {nodes.Total: "sum", nodes.Tally: "sum", nodes.Largest: "max"}
_INFIX = {Operator.PRODUCT: " @ ", Operator.ENTRYWISE: " * "}


class _Printer(StrPrinter):
    """Indices are written out only where one batch does not account for all of them."""

    def __init__(self, expr: Expr) -> None:
        super().__init__()
        variables = expr.atoms(Var)
        axes = {var.range.axis for var in variables if isinstance(var, Size)}
        axes = {axis for axis in axes.union(*(var.axes for var in variables)) if not axis.hidden}
        batches = [axis for axis in axes if axis.points is None]
        self.indexed = len(batches) > 1 or any(not a.of_samples or a.base is not a for a in axes)
        family = sorted({member for axis in axes for member in (axis.base, axis)})
        declared = {axis: axis.letter.lstrip("\\") for axis in family if axis.letter}
        names = frozenset(var.name for var in variables if not isinstance(var, Position))
        self.letters = Letters(declared, names).freeing(free_axes(expr))

    @contextmanager
    def _with(self, letters: Letters) -> Iterator[None]:
        outer, self.letters = self.letters, letters
        yield
        self.letters = outer

    def _print_Node(self, expr: nodes.Node) -> str:
        return PLAIN(self, expr)

    @PLAIN.rule(nodes.Argmax, nodes.Unfloored)
    def _call(self, expr: Expr) -> str:
        return self._print_Basic(expr)

    def _print_StandIn(self, var: chance.StandIn) -> str:
        return self._print_Var(var) if var.entry is None else self._print(var.entry)

    @PLAIN.rule(*chance.AVERAGES)
    def _average(self, node: chance.Statistic) -> str:
        name, parts = call_of(node)
        laws = (f" for {self._print(x)} ~ {self._print(law)}" for x, law in undeclared(node))
        return f"{name}({', '.join(map(self._print, parts))}{''.join(laws)})"

    @PLAIN.rule(Summation)
    def _sum_over_whole_numbers(self, expr: Summation) -> str:
        body, *limits = map(self._print, expr.args)
        return f"Sum({body}, ({', '.join(limits)}))"

    def _print_Var(self, var: Var) -> str:
        shown = [self.letters[axis] for axis in var.dimensions if not is_hidden(axis)]
        hidden = [self.letters[axis] for axis in var.dimensions if is_hidden(axis)]
        text = (
            f"{var.name}[{', '.join(filter(None, shown))}]"
            if any(shown) and self.indexed
            else var.name
        )
        return text + ".T" * (hidden[:1] == [ROW])

    _print_Quantity = _print_Var  # SymPy has a class of this name

    def _print_PartialDerivative(self, var: PartialDerivative) -> str:
        return self._print(var.slope)

    def _print_Index(self, var: Var) -> str:
        return self.letters[var.dimensions[0]] if self.indexed else var.name

    def _print_Position(self, position: Position) -> str:
        return self.letters[position.axis]

    @PLAIN.rule(nodes.Read)
    def _entry(self, expr: nodes.Read) -> str:
        positions = {axis: self._print(target) for axis, target in expr.moves.items()}
        with self._with(self.letters.reading(positions)):
            return self.parenthesize(expr.args[0], PRECEDENCE["Pow"])

    @PLAIN.rule(nodes.Delta)
    def _delta(self, expr: nodes.Delta) -> str:
        if is_hidden(family_of(expr.args[0])):
            return "identity"
        return f"delta({', '.join(sorted(map(self._print, expr.args), key=lambda t: (len(t), t)))})"

    def _print_Add(self, expr: Expr, order: Any = None) -> str:
        first, *rest = map(self._print, ordered_terms(expr))
        return first + "".join(f" - {t[1:]}" if t[0] == "-" else f" + {t}" for t in rest)

    def _print_Mul(self, expr: Expr) -> str:
        weight, rest = expr.as_coeff_Mul()
        if decimal(weight):
            text = self.parenthesize(rest, PRECEDENCE["Mul"], strict=True)
            return f"{self._print(weight)}{text[1:] if text[:2] == '1/' else '*' + text}"
        summed = as_sums(expr, keep_means=True)
        return super()._print_Mul(summed) if summed.is_Mul else self._print(summed)

    def _print_Rational(self, number: Expr) -> str:
        if (found := decimal(number)) is None:
            return super()._print_Rational(number)
        return "-" * bool(number < 0) + str(Decimal(f"{found[0]}e-{found[1]}")).lower()

    def _print_Relational(self, test: Any) -> str:
        if mask := on_a_mask(test):
            return f"{self._print(mask[0])} {'>' if mask[1] else '=='} -oo"
        return super()._print_Relational(balanced(test))

    def _print_Heaviside(self, expr: Expr) -> str:
        return self._print(expr.rewrite(sp.Piecewise))

    def _print_Size(self, size: Size) -> str:
        members = size.range
        if members.points is not None:
            return str(members.points.name)
        tests = [f"{labels.name} = {value:+}" for labels, value in members.conditions]
        return f"size({', '.join(tests) or members.axis.name})"

    def _tests(self, members: Range) -> list[str]:
        with self._with(self.letters.reading({members.axis.base: self.letters[members.axis]})):
            return [f"{self._print(labels)} = {value:+}" for labels, value in members.conditions]

    @PLAIN.rule(nodes.Reduction)
    def _reduction(self, expr: nodes.Reduction) -> str:
        if is_dot(expr) and isinstance(expr, nodes.Total):
            return self._dot(expr.body, expr.range.axis)
        name = _REDUCTIONS.get(type(expr), type(expr).__name__)
        axis = expr.range.axis
        with self._with(self.letters.binding(axis)):
            term, condition = (expr.body, sp.true) if type(expr) is nodes.Mean else terms_of(expr)
            body, tests = self._print(term), self._tests(expr.range)
            tests += map(self._print, sp.ordered(sp.And.make_args(condition) - {sp.true}))
            letter = self.letters[axis]
        if self.indexed:
            members = axis.name if axis.points is None else f"1..{axis.points.name}"
            scope = f" for {letter} in {members}" + "".join(f" if {test}" for test in tests)
        elif axis.points is not None:
            scope = f" | {', '.join([f'{axis.name} = 1..{axis.points.name}', *tests])}"
        else:
            scope = f" | {', '.join(tests)}" if tests else ""
        return f"{name.lower()}({body}{scope})"

    def _dot(self, body: Expr, axis: Axis) -> str:
        scalars, vectors = vectors_of(body, axis)
        with self._with(self.letters.reading({axis: COLUMN})):
            if scalars or len(vectors) != 2:
                return f"sum({self._print(body)} | features)"
            return f"dot({', '.join(map(self._print, vectors))})"

    @PLAIN.rule(nodes.Cases)
    def _cases(self, expr: Expr) -> str:
        labels, positive, negative = map(self._print, expr.args)
        return f"({positive} if {labels} = +1, else {negative})"

    @PLAIN.rule(nodes.Stopped)
    def _stopped(self, expr: Expr) -> str:
        return f"sg({self._print(expr.args[0])})"

    @PLAIN.rule(nodes.Unmasked)
    def _unmasked(self, expr: Expr) -> str:
        return f"[{self._print(expr.args[0])} > -oo]"

    @PLAIN.rule(nodes.Iverson)
    def _bracket(self, expr: Expr) -> str:
        return f"[{self._print(expr.args[0])} = {int(expr.args[1]):+}]"

    @PLAIN.rule(Bit)
    def _labels_as_bits(self, expr: Expr) -> str:
        return f"[{self._print(expr.args[0])} = +1]"

    def _print_Piecewise(self, expr: Expr) -> str:
        if is_bracket(expr):
            return f"[{self._print(expr.args[0].cond)}]"
        rows = [(self._print(value), self._print(test)) for value, test in expr.args]
        cases = [value if test == "True" else f"{value} if {test}" for value, test in rows]
        return f"({', else '.join(cases)})"

    @PLAIN.rule(nodes.Slope)
    def _derivative(self, expr: Expr) -> str:
        of, wrt = map(self._print, expr.args[:2])
        return f"d({of})/d({wrt})" + "".join(f" along {var.name}" for var in expr.args[2:])

    @PLAIN.rule(nodes.At)
    def _evaluation(self, expr: Any) -> str:
        values = ", ".join(f"{var}={self._print(value)}" for var, value in expr.values.items())
        return f"{self.parenthesize(expr.args[0], 100)}({values})"

    @PLAIN.rule(BetweenEnds)
    def _between_ends(self, expr: BetweenEnds) -> str:
        return "[{} for {} from {} to {}]".format(*map(self._print, expr.args))

    @PLAIN.rule(OfMatrix)
    def _in_matrix_notation(self, node: OfMatrix) -> str:
        return self._print(by_entries(node))

    @PLAIN.rule(Written)
    def _matrix_operator(self, node: Written) -> str:
        if node.operator is Operator.WHOLE:
            with self._with(self.letters.reading({at.axis: "" for at in node.parts[1:]})):
                return self._print(node.parts[0])
        tight = [
            f"({self._print(x)})"
            if x.is_Add or x.is_Mul or getattr(x, "operator", "") in _INFIX
            else self._print(x)
            for x in node.parts
        ]
        if node.operator in _INFIX:
            return _INFIX[node.operator].join(tight)
        if node.operator is Operator.ENTRY:
            return f"{tight[0]}[{', '.join(tight[1:])}]"
        if node.operator is Operator.BRACKETS:
            return tight[0]
        if node.operator is Operator.TRANSPOSE:
            return f"{tight[0]}.T"
        return node.operator + "".join(f"({self._print(part)})" for part in node.parts)

    def _print_State(self, state: State) -> str:
        return self._print_Var(state) if state.printed is None else self._print(state.printed)

    @PLAIN.rule(Recurrence)
    def _start_and_step(self, node: Recurrence) -> str:
        first = f"{self.letters[node.axis]} = {self._print(node.origin)}"
        return f"({self._print(node.start)} if {first}, else {self._print(node.step)})"

    @PLAIN.rule(nodes.Root)
    def _root(self, expr: Expr) -> str:
        return f"root({self._print(expr.args[0])}, {expr.args[1]})"


def plain_texts(*exprs: Expr) -> list[str]:
    """The parts of one equation, whose indices have the same letters throughout."""
    together = as_products(sp.Tuple(*displayed([nodes.without_floors(x) for x in exprs])))
    return list(map(_Printer(together).doprint, together))


def plain_text(expr: Expr) -> str:
    return plain_texts(expr)[0]


def equation_text(sheet: Worksheet, equation: Equation, form: Expr | None = None) -> str:
    """`form` takes the place of a quantity's result."""
    if not isinstance(equation, Quantity):
        claim: Claim = equation
        left, right, *values = plain_texts(claim.left, claim.right, *claim.at.values())
        at = ", ".join(f"{var} = {value}" for var, value in zip(claim.at, values, strict=True))
        return f"{left} {claim.relation} {right}" + (f" at {at}" if at else "")
    result, members = sheet.result(equation) if form is None else form, equation.within
    if isinstance(result, Recurrence):
        result = without_sizes(result.by_position(equation))
    result = for_class(result, members)
    tests = sp.Mul.make_args(nodes.membership(members)) if members and members.conditions else ()
    left, right, *conditions = plain_texts(equation, result, *tests)
    if not _Printer(sp.Tuple(equation, result)).indexed:
        left = equation.name
    return f"{left} = {right}" + "".join(f" if {test[1:-1]}" for test in conditions)
