"""The operations of one function, each made once, in an order in which they can be done."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from fractions import Fraction
from typing import Any

from sympy import Expr

from derive.calculus.indexing import unused
from derive.codegen import ir
from derive.codegen.ir import Kind, Operation, Subset, Value, axes_of, is_batch
from derive.core.indices import Axis, Range
from derive.core.variable import Var


def signless(expr: Expr) -> tuple[int, Expr]:
    return (-1, -expr) if expr.is_Mul and expr.args[0] == -1 else (1, expr)


def suffix(members: Range) -> str:
    return "".join(str(int(value > 0)) for _, value in members.conditions)


class OperationTable:
    """`sized` are the axes whose lengths the function's arguments give."""

    def __init__(self, sized: Collection[Axis]) -> None:
        self.sized = sized
        self.operations: dict[Value, Operation] = {}
        # Maps that go back into the formula that reads them, if only one does.
        self.optional: set[Value] = set()
        self.named: set[Value] = set()  # by the author
        self._made: dict[Any, Value] = {}
        self._subsets: dict[Range, Subset] = {}
        self._count = 0

    def value(
        self, hint: str, axes: Iterable[Axis] = (), kind: Kind = Kind.REAL, degree: Any = 0
    ) -> Value:
        self._count += 1
        value = Value(f"v{self._count:05}")
        value.hint, value.axes, value.kind = hint, frozenset(axes), kind
        value.degree = Fraction(degree)
        return value

    def add(
        self, operation: Any, hint: str, axes: Iterable[Axis], *parts: Any, **facts: Any
    ) -> Value:
        """The target of `operation(target, *parts)`."""
        key = (operation, frozenset(axes), parts)
        if key not in self._made:
            target = self._made[key] = self.value(hint, key[1], **facts)
            several = operation is ir.Moments
            self.operations[target] = operation((target,) if several else target, *parts)
        return self._made[key]

    def parameter(self, hint: str, *key: Any) -> Value:
        """A scalar that a loop gives its values: the same one for the same key."""
        if key not in self._made:
            self._made[key] = self.value(hint)
        return self._made[key]

    def shared(self, formula: Expr, hint: str = "", degree: Any = 0) -> Value:
        """A value for the formula, which lasts only if it is read twice."""
        count = self._count
        value = self.add(ir.Map, hint, axes_of(formula), formula, degree=degree)
        if self._count > count:
            self.optional.add(value)
        return value

    def pinned(self, formula: Expr, hint: str = "", degree: Any = 0) -> Var:
        """A value for the formula, which is computed on its own."""
        value = formula if isinstance(formula, Var) else self.shared(formula, hint, degree)
        self.optional.discard(value)
        if isinstance(value, Value) and not value.hint:
            value.hint = hint
        return value

    def name(self, formula: Expr, name: str, degree: Any = 0) -> Var:
        value = self.pinned(formula, name, degree)
        if isinstance(value, Value) and value not in self.named:
            value.hint = name
            self.named.add(value)
        return value

    def members(self, members: Range) -> Value:
        words = ("positives" if value > 0 else "negatives" for _, value in members.conditions)
        parts = members.axis.base, members.conditions
        hint = "_".join(words) or ("rows" if isinstance(members.axis, ir.MergedAxis) else "batch")
        return self.add(ir.Members, hint, (), *parts, kind=Kind.MEMBERS)

    def members_on(self, members: Range) -> Value | None:
        """What a fold over this range is given."""
        base = members.axis.base
        if not is_batch(base):
            return None
        return self.members(base.members if isinstance(base, Subset) else members)

    def count(self, members: Range) -> Expr:
        base = members.axis.base
        if isinstance(base, Subset):
            return self.count(base.members)
        if base.points is not None:
            return base.points
        return self.add(ir.Count, f"n{suffix(members)}", (), base, self.members_on(members))

    def subset(self, members: Range) -> Subset:
        members = members.on(members.axis.base)
        if members not in self._subsets:
            self._subsets[members] = Subset(members, "p" if members.conditions[0][1] > 0 else "n")
        return self._subsets[members]

    def position(self, axis: Axis) -> Var:
        """Where an index stands. A subset's members stand where they do in their batch."""
        if isinstance(axis.base, Subset):
            batch = axis.base.members.axis
            return self.select(self.position(batch), {batch: axis})
        return self.add(ir.Enumerate, str(axis.position), {axis}, 0)

    def select(self, formula: Expr, moves: Mapping[Axis, Axis | Var]) -> Expr:
        """The formula with its indices moved, all at once: to other indices, or to positions."""
        axes = axes_of(formula)
        moves = {axis: to for axis, to in moves.items() if axis in axes and to is not axis}
        if not moves:
            return formula
        source = self.pinned(formula)
        final = {axis: moves.get(axis, axis) for axis in ir.in_order(axes)}
        arrivals = Counter(to for axis, to in final.items() if axis not in moves)
        positions: dict[Axis, Var] = {}
        renames: dict[Axis, Axis] = {}
        for axis, to in final.items():
            if isinstance(to, Var):
                positions[axis] = to
            elif axis in moves and arrivals[to]:  # a diagonal
                positions[axis] = self.position(to)
            elif axis in moves:
                renames[axis], arrivals[to] = to, 1
        result = {*arrivals, *axes_of(*positions.values())}
        for axis in [axis for axis in positions if axis in result]:
            renames[axis] = unused(axis, {*result, *axes, *renames.values()})
            positions[renames[axis]] = positions.pop(axis)
        source = self._renamed(source, renames)
        if positions:
            source = self._selected(ir.Gather, source, result, tuple(positions.items()))
        return source

    def _renamed(self, source: Var, renames: dict[Axis, Axis]) -> Var:
        for axis, to in list(renames.items()):
            if isinstance(to.base, Subset) and to.base is not axis.base:
                members = self.members(to.base.members)
                axes = source.axes - {axis} | {to}
                source = self._selected(ir.Restrict, source, axes, axis, to, members)
                del renames[axis]
        if isinstance(earlier := self.operations.get(source), ir.Rename):
            first = {axis: dict(earlier.moves).get(axis, axis) for axis in earlier.source.axes}
            both = ((axis, renames.get(first[axis], first[axis])) for axis in sorted(first))
            source, renames = earlier.source, {old: new for old, new in both if old is not new}
        if not renames:
            return source
        axes = frozenset(renames.get(axis, axis) for axis in source.axes)
        return self._selected(ir.Rename, source, axes, tuple(renames.items()))

    def extend(self, formula: Expr, subset: Subset) -> Expr:
        if subset not in axes_of(formula):
            return formula
        source, batch = self.pinned(formula), subset.members.axis
        axes = source.axes - {subset} | {batch}
        return self._selected(ir.Extend, source, axes, batch, subset, self.members(subset.members))

    def _selected(self, operation: Any, source: Var, axes: Iterable[Axis], *parts: Any) -> Value:
        return self.add(operation, "", axes, source, *parts, degree=getattr(source, "degree", 0))


def needed(operations: Mapping[Value, Operation], roots: Iterable[Var]) -> dict[Value, Operation]:
    """The operations behind `roots`, in their order."""
    wanted = set(roots)
    for value in reversed(list(operations)):
        if value in wanted:
            wanted.update(operations[value].operands, operations[value].targets)
    return {value: operation for value, operation in operations.items() if value in wanted}
