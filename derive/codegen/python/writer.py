"""Lines of Python about a program's values, indented and wrapped."""

from collections.abc import Callable, Iterable, Sequence

from sympy import Expr

from derive.codegen import ir
from derive.codegen.ir import Program, axes_of
from derive.codegen.python.arrays import Arrays, Layout
from derive.codegen.python.dialect import Dialect
from derive.codegen.python.expressions import ExpressionPrinter
from derive.codegen.python.names import Names
from derive.codegen.python.wrapping import WIDTH, wrap
from derive.core.variable import Var

INDENT = "    "


def call(function: str, *arguments: object) -> str:
    return f"{function}({', '.join(map(str, arguments))})"


def tuple_of(items: Sequence[str]) -> str:
    return f"({', '.join(items)}{',' * (len(items) == 1)})"


def quoted(text: str) -> str:
    plain = "".join(c if c.isalnum() or c in "_@- " else "" for c in text)
    return f'"{plain}"'


class Writer:
    def __init__(self, program: Program, dialect: Dialect) -> None:
        self.program, self.dialect = program, dialect
        self.name = Names(program)
        self.arrays = Arrays(program, self.name)
        self._printer = ExpressionPrinter(self._operand, dialect, self.name.fresh)
        self._wanted: Layout = ()
        self.lines: list[str] = []
        self._indent = INDENT
        self._finished: set[Var] = set()  # arrays that are already as a result must be
        self._unnamed: dict[Var, str] = {}  # batches that are spelled out in the one pass over them
        self._read = {x for step in ir.walk(program.steps) for x in step.operands}

    def _operand(self, var: Var) -> str:
        return self.arrays.read(var, self._wanted)

    def _text(self, formula: Expr, layout: Layout = ()) -> str:
        self._wanted = layout
        return self._printer(formula)

    def _own(self, formula: Expr) -> tuple[str, Layout]:
        """A formula in the layout that it has already, or else the usual one."""
        is_array = isinstance(formula, Var)
        layout = self.arrays.layout(formula) if is_array else self.arrays.order(axes_of(formula))
        return self._text(formula, layout), layout

    def _line(self, head: str, value: str, tail: str = "") -> None:
        if self._printer.definitions and self.lines and self.lines[-1]:
            self.lines.append("")
        for depth, start, text, end in self._printer.definitions:
            self.lines += wrap(start, text, self._indent + INDENT * depth, end)
            self.lines += [""] * (start == "return ")
        self._printer.definitions.clear()
        self.lines += wrap(head, value, self._indent, tail)

    def _assign(self, target: Var, value: str, layout: Layout | None = None) -> None:
        self.arrays.layouts[target] = self.arrays.order(target.axes) if layout is None else layout
        if isinstance(target, ir.Value) and target.note and not self._printer.definitions:
            self.lines.append(f"{self._indent}# {target.note}")
        self._line(f"{self.name(target)} = " if self._is_used(target) else "", value)

    def _unpack(self, targets: Sequence[Var], value: str) -> None:
        names = [self.name(x) if self._is_used(x) else "_" for x in targets]
        head = f"{', '.join(names) if names[1:] else tuple_of(names)} = "
        if len(f"{self._indent}{head}_sweep_rows(") > WIDTH:
            inner = self._indent + INDENT
            self.lines += [self._indent + "(", *(f"{inner}{name}," for name in names)]
            head = ") = "
        self._line(head if any(map(self._is_used, targets)) else "", value)

    def _is_used(self, value: Var) -> bool:
        return value in self._read or value in self.program.results

    def _define(self, name: str, parameters: Sequence[Var], body: Callable[[], list[str]]) -> None:
        """A nested function. `body` prints its steps, and gives the items that it returns."""
        self.lines += [""] if self.lines and self.lines[-1] else []
        self._line("def ", call(name, *(f"{self.name(x)}: Any" for x in parameters)), " -> Any:")
        self._indent += INDENT
        items = body()
        self._line("return ", ", ".join(items) if items[1:] else tuple_of(items))
        self._indent = self._indent.removesuffix(INDENT)
        self.lines.append("")

    def _limits(self, limits: Iterable[tuple[str, Expr]], layout: Layout = ()) -> list[str]:
        return [f"{word}={self._text(end, layout)}" for word, end in limits]

    def _extent(self, extent: ir.Extent) -> str:
        return f"{extent.argument.name}.shape[{extent.dimension}]"
