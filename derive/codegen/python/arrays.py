"""How each value lies in memory as an array, and how to bring it into line with others."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from derive.codegen import ir
from derive.codegen.ir import Extent, Program, Subset
from derive.codegen.python.names import Names
from derive.core.indices import Axis
from derive.core.symbols import Choice, Labels
from derive.core.variable import Var

Layout = tuple[Axis, ...]


class Arrays:
    def __init__(self, program: Program, names: Names) -> None:
        self.program, self.names = program, names
        arguments = [var for var in program.export.arguments if var.axes]
        self.layouts: dict[Var, Layout] = {var: var.dimensions for var in arguments}
        widest = sorted(arguments, key=lambda var: -sum(not ir.is_batch(x) for x in var.axes))
        dimensions = [x.base for var in widest for x in var.dimensions if not ir.is_batch(x)]
        self._places = {axis: dimensions.index(axis) for axis in dimensions}
        self.raw = set(arguments)  # still in the caller's dtype and shape
        self.lengths: dict[Extent, str] = {}  # those that the body mentions
        self.widened: dict[str, tuple[str, str]] = {}  # for an argument, a name and its maker
        self.outer: Axis | None = None
        self._members = {
            (step.axis, step.conditions): step.target
            for step in ir.walk(program.steps)
            if isinstance(step, ir.Members)
        }

    def order(self, axes: Iterable[Axis]) -> Layout:
        """The usual layout: a loop's own axis, then batches, and the rest as in the arguments."""

        def rank(axis: Axis) -> tuple[bool, int]:
            return axis is not self.outer, self._places.get(axis.base, -1)

        return tuple(sorted(ir.in_order(frozenset(axes)), key=rank))

    def layout(self, var: Var) -> Layout:
        return self.layouts.get(var) or self.order(var.axes)

    @contextmanager
    def in_loop(self, axis: Axis) -> Iterator[None]:
        outer = self.outer, dict(self.layouts), set(self.raw)
        self.outer = axis
        yield
        self.outer, self.layouts, self.raw = outer

    def passed(self, var: Var, flat: bool) -> str:
        """What a loop is given for one of its arrays. From here on, `var` is a block of that."""
        own, wanted, text = self.layout(var), self.order(var.axes), self.names(var)
        if flat and var in self.raw and len(own) == 1 and not isinstance(var, Labels | Choice):
            text += ".reshape(-1)"
        self.layouts[var] = wanted
        self.raw.discard(var)
        return _permuted(text, own, wanted)

    def unconverted(self, var: Var, wanted: Sequence[Axis]) -> str:
        """The value with its dimensions in this order. An argument keeps the caller's dtype."""
        return _permuted(self.names(var), self.layout(var), wanted)

    def read(self, var: Var, wanted: Sequence[Axis]) -> str:
        """The value in floats, with a dimension for each wanted axis, unless it is a scalar."""
        text = self.names(var)
        if not var.axes:
            return text
        if var in self.raw:
            text = self._widened(text)
        own = self.layout(var)
        text = _permuted(text, own, [axis for axis in wanted if axis in own])
        if len(own) < len(wanted):
            text += f"[{', '.join(':' if axis in own else 'None' for axis in wanted)}]"
        return text

    def _widened(self, name: str) -> str:
        """An argument in floats. It keeps its name, unless the original is still needed."""
        if name not in self.widened:
            (argument,) = (var for var in self.program.export.arguments if var.name == name)
            own = name
            if isinstance(argument, Labels):
                own = self.names.fresh(["signs", f"{name}_signs"])
            elif argument in self.program.likes:
                own = self.names.fresh([f"wide_{name}"])
            self.widened[name] = own, "_floats" if len(argument.axes) > 1 else "_entries"
        return self.widened[name][0]

    def length(self, axis: Axis) -> str:
        base = axis.base
        if isinstance(base, Subset):
            return f"{self.names(self._members[base.members.axis, base.members.conditions])}.length"
        if base.points is not None:
            return self.names(base.points) if isinstance(base.points, Var) else str(base.points)
        return self.lengths.setdefault(self.program.extents[base], self.names.length(base))

    def is_class(self, loop: ir.Loop) -> bool:
        return any(labels and x == loop.members for (_, labels), x in self._members.items())

    def widths(self, axis: Axis, shapes: Iterable[frozenset[Axis]]) -> list[str]:
        """The sizes of the largest arrays that a loop makes for one sample."""
        rows = {tuple(sorted(a.base for a in shape - {axis})) for shape in shapes if axis in shape}
        largest = [row for row in rows if row and not any(_inside(row, other) for other in rows)]
        return sorted({" * ".join(map(self.length, row)) for row in sorted(largest)})


def _inside(row: Layout, other: Layout) -> bool:
    return row != other and all(row.count(axis) <= other.count(axis) for axis in row)


def _permuted(text: str, own: Sequence[Axis], wanted: Sequence[Axis]) -> str:
    order = [own.index(axis) for axis in wanted]
    if order == sorted(order):
        return text
    return f"{text}.T" if len(order) == 2 else f"_permuted({text}, {', '.join(map(str, order))})"


def subscripts(*layouts: Layout) -> str:
    """Einstein's notation for two factors and their product, in the axes' own letters if it can."""
    letters: dict[Axis, str] = {}
    for axis in (axis for layout in layouts for axis in layout):
        if axis not in letters:
            own = axis.letter if len(axis.letter) == 1 and axis.letter.isascii() else ""
            choices = [own] * own.isalpha() + [*"ijpq" * axis.of_samples, *"abcdefghklmnrstuvwxyz"]
            letters[axis] = next(x for x in choices if x not in letters.values())
    left, right, result = ("".join(letters[axis] for axis in layout) for layout in layouts)
    return f'"{left},{right}->{result}"'
