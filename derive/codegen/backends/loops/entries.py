"""Prints a nest of loops, one entry at a time."""

import json
from collections.abc import Callable, Collection, Mapping
from typing import Any

from derive.codegen import ir
from derive.codegen.backends.loops.arguments import COMPARISONS
from derive.codegen.backends.loops.formulas import FormulaPrinter
from derive.codegen.backends.loops.nests import Exponentials, Increment, MatrixProduct, Nest
from derive.codegen.backends.loops.products import product_lines
from derive.codegen.backends.loops.scope import Block, Scope, Store, indented
from derive.codegen.passes.primitives import Patch
from derive.core.indices import Axis
from derive.core.symbols import is_masked
from derive.core.variable import Var

Leave = Callable[[int | str, list[str]], list[str]]


def how_of(step: ir.Fold) -> ir.How:
    return step.how if isinstance(step, ir.Reduce) else ir.How.SUM


def start_of(step: ir.Operation) -> str:
    """What a target holds before any term reaches it."""
    return "-math.inf" if isinstance(step, ir.Reduce) and step.how is ir.How.MAX else "0.0"


def divisor_of(step: ir.Fold, scope: Scope) -> str | None:
    """What makes a mean of the sum. Over samples, its terms are scaled so as not to overflow."""
    if how_of(step) is not ir.How.MEAN:
        return None
    count = scope.count(step.axis, step.members)
    return f"({count} * _headroom({count}))" if step.axis.of_samples else count


class NestPrinter:
    """`leave` gives the statements that report a fault, from its code and its numbers."""

    def __init__(
        self,
        nest: Nest,
        scope: Scope,
        block: Block | None,
        leave: Leave,
    ) -> None:
        self.nest, self.scope, self.block, self.leave = nest, scope, block, leave
        layouts = {var: store.axes for var, store in scope.stores.items()}
        self.axes = nest.order(block.axis if block else None, layouts)
        # The statements before and after the next loop, at each depth.
        self._before: list[list[str]] = [[] for _ in range(len(self.axes) + 1)]
        self._after: list[list[str]] = [[] for _ in range(len(self.axes) + 1)]
        self._entries: dict[Var, str] = {}
        self._formula = FormulaPrinter(self._entry, scope.counts)

    def lines(self) -> list[str]:
        for step in self.nest.steps:
            if isinstance(step, MatrixProduct):  # it is alone in its nest
                return product_lines(step, self.scope, self.block, self._length)
            self._step(step)
        lines = self._before[-1]
        for depth, axis in reversed(list(enumerate(self.axes))):
            loop = f"for {self.scope.letter(axis)} in range({self._length(axis)}):"
            lines = [*self._before[depth], loop, *indented(lines), *self._after[depth]]
        return lines

    def _length(self, axis: Axis) -> str:
        in_block = self.block is not None and axis is self.block.axis
        return self.block.count if self.block and in_block else self.scope.length(axis)

    def _row(self, axis: Axis) -> str:
        """Where the index stands on the whole of its axis."""
        return self.block.row if self.block and axis is self.block.axis else self.scope.letter(axis)

    def _place(self, store: Store, moves: Mapping[Axis, str] | None = None) -> str:
        return store.entry(self._indices(store, moves))

    def _indices(self, store: Store, moves: Mapping[Axis, str] | None) -> dict[Axis, str]:
        own = self.scope.letter if store.is_block else self._row
        return {a: (moves or {}).get(a) or own(a) for a in store.axes}

    def _read(self, var: Var, moves: Mapping[Axis, str] | None = None) -> str:
        return self.scope.read(var, self._indices(self.scope.stores[var], moves))

    def _entry(self, var: Var) -> str:
        """A variable that holds the entry, read in the outermost loop that can."""
        if var not in self._entries:
            store = self.scope.stores[var]
            if not store.axes:
                return store.name
            name = self._entries[var] = self._entry_name(var)
            lines = self._before[self._depth(store.axes)]
            lines.append(f"{name} = {self._read(var)}")
            meets_all = self.block and not self.block.members and self.block.axis in store.axes
            if meets_all and var in self.scope.untested - self.scope.watched:
                self.scope.watched.add(var)
                is_fit = f"{name} < math.inf" if is_masked(var) else f"math.isfinite({name})"
                lines.append(f"{self.scope.own('undefined')} += not {is_fit}")
        return self._entries[var]

    def _entry_name(self, var: Var) -> str:
        store = self.scope.stores[var]
        letters = "".join(map(self.scope.letter, store.axes))
        return self.scope.name((var, "entry"), f"{self.scope.word(var)}_{letters}")

    def _depth(self, axes: Collection[Axis]) -> int:
        return max((self.axes.index(axis) + 1 for axis in axes), default=0)

    def _step(self, step: Any) -> None:
        if isinstance(step, ir.Map) and step.target.note:
            self._before[-1].append(f"# {step.target.note}")
        if isinstance(step, ir.Fold):
            self._fold(step)
        elif isinstance(step, ir.Require):
            self._require(step)
        elif isinstance(step, ir.Extend):
            target, row = self.scope.stores[step.target], self._member(step.subset)
            self._before[0].append(f"_fill({target.name}, 0.0)")
            place = self._place(target, {step.axis: row})
            self._before[-1].append(f"{place} = {self._read(step.source)}")
        elif isinstance(step, Increment):
            value = self._formula(step.formula)
            self._before[-1].append(f"{self._place(self.scope.stores[step.target])} += {value}")
        elif isinstance(step, Exponentials):
            self._exponentials(step)
        elif isinstance(step, ir.Overwrite):
            self._overwrite(step)
        elif isinstance(step, ir.Map) and isinstance(step.formula, Patch):
            self._patch(step.target, *step.formula.args)
        else:
            self._assign(step.target, self._value(step))

    def _exponentials(self, step: Exponentials) -> None:
        """While they are taken, the next block is fetched, and the room for this one's results."""
        self._assign(step.target, self._value(step))
        scope, store = self.scope, self.scope.stores[step.target]
        start, count = scope.own("start"), self._length(store.axes[0])
        whole = {
            v: x.name for v, x in scope.stores.items() if x.axes == store.axes and not x.is_block
        }
        read = [f"{whole[v]}[{start} + {count} :]" for v in step.operands if v in whole]
        written = [f"{whole[v]}[{start}:]" for v in step.results if v in whole]
        size = " * ".join(map(self._length, store.axes))
        ahead = ", ".join([*arrays, store.name][0] for arrays in (read, written))
        self._after[0].append(f"_exponentiate({store.name}, {size}, {ahead})")

    def _overwrite(self, step: ir.Overwrite) -> None:
        """The entry is put in after its row, if the row is the innermost loop."""
        formula, position, entry = map(
            self._formula.real, (step.formula, step.position, step.entry)
        )
        if self.axes[-1] is not step.axis:
            here = f"{position} == {self._row(step.axis)}"
            return self._assign(step.target, f"_where({here}, {entry}, {formula})")
        self._assign(step.target, formula)
        place = self._place(self.scope.stores[step.target], {step.axis: f"int({position})"})
        if step.target in self.scope.watched:
            change = f"math.isnan({entry}) - math.isnan({place})"
            self._after[-2].append(f"{self.scope.own('undefined')} += {change}")
        self._after[-2].append(f"{place} = {entry}")

    def _patch(self, target: ir.Value, plain: Any, test: Any, function: Any, *args: Any) -> None:
        """A branch, since the careful form may be dear."""
        name = self.scope.name((target, "patched"), "entry")
        first, condition, second = map(self._formula.real, (plain, test, function.applied(*args)))
        self._before[-1] += [f"{name} = {first}", f"if {condition}:", f"    {name} = {second}"]
        self._assign(target, name)

    def _value(self, step: Any) -> str:
        if isinstance(step, ir.Enumerate):
            (axis,) = step.target.axes
            return f"{self._row(axis)} + {float(step.start)}"
        if isinstance(step, ir.Rename):
            return self._read(step.source, {old: self._row(new) for old, new in step.moves})
        if isinstance(step, ir.Gather):
            return self._read(step.source, {a: f"int({self._entry(p)})" for a, p in step.positions})
        if isinstance(step, ir.Restrict):
            return self._read(step.source, {step.axis: self._member(step.subset)})
        return self._formula.real(step.formula)

    def _member(self, subset: Axis) -> str:
        """Where a class's member is in its batch."""
        members = self.scope.members_of(subset)
        return f"{self.scope.name((members, 'rows'), 'rows')}[{self._row(subset)}]"

    def _assign(self, target: ir.Value, value: str) -> None:
        store, body = self.scope.stores.get(target), self._before[-1]
        if store is None or not store.axes:
            self._entries[target] = self.scope.named(target) if store is None else store.name
            body.append(f"{self._entries[target]} = {value}")
        elif target in self.scope.watched or any(target in s.operands for s in self.nest.steps):
            name = self._entries[target] = self._entry_name(target)
            body += [f"{name} = {value}", f"{self._place(store)} = {name}"]
            if target in self.scope.watched:
                body.append(f"{self.scope.own('undefined')} += math.isnan({name})")
        else:
            body.append(f"{self._place(store)} = {value}")

    def _term(self, step: Any) -> str:
        scope = self.scope
        if isinstance(step, ir.Contract):  # each side by itself, so that one can leave the loop
            sides = {side: self._formula(side) for side in (step.left, step.right)}
            sides = {side: x if x.isidentifier() else f"({x})" for side, x in sides.items()}
            term = f"{sides[step.left]} * {sides[step.right]}"
        else:
            term = self._formula.real(step.formula)
        if how_of(step) is ir.How.MEAN and step.axis.of_samples:
            count = scope.count(step.axis, step.members)
            room = scope.name((count, "room"), "headroom")
            if (line := f"{room} = _headroom({count})") not in self._before[0]:
                self._before[0].append(line)
            term = f"{room} * ({term})" if step.formula.is_Add else f"{term} * {room}"
        picked = self.block and self.block.axis is step.axis and self.block.members == step.members
        if scope.is_class(step.members) and not (picked or isinstance(step.axis.base, ir.Subset)):
            members = scope.members(step.members)
            test = f"_is_member({members}[0], {members}[1], {self._row(step.axis)})"
            term = f"_where({test}, {term}, {start_of(step)})"
        return term

    def _fold(self, step: Any) -> None:
        store, term = self.scope.stores[step.target], self._term(step)
        largest, divisor = how_of(step) is ir.How.MAX, divisor_of(step, self.scope)
        scatters = isinstance(step, ir.Scatter)
        moves = {step.onto: f"int({self._entry(step.position)})"} if scatters else {}
        place = self._place(store, moves)
        # A fold over the pass's own axis goes on in the next block, and is finished after the last.
        goes_on = self.block is not None and step.axis is self.block.axis

        def taken_in(value: str) -> str:
            return f"{place} = _maximum({place}, {value})" if largest else f"{place} += {value}"

        if self.axes[-1] is step.axis and not scatters:
            hint = f"{self.scope.word(step.target)}_so_far"
            total = self.scope.name((step.target, "so far"), hint)
            if largest and step.formula in self.scope.checked:
                self._before[-2].append(f"{total} = -math.inf")
                self._before[-1].append(f"{total} = _larger({total}, {term})")
            elif largest:
                self._before[-2].append(f"{total} = _order(-math.inf)")
                self._before[-1].append(f"{total} = max({total}, _order({term}))")
                total = f"_from_order({total})"
            else:
                self._before[-2].append(f"{total} = 0.0")
                self._before[-1].append(f"{total} = _accumulate({total}, {term})")
            whole = f"{total} / {divisor}" if divisor else total
            self._after[-2].append(taken_in(total) if goes_on else f"{place} = {whole}")
            return
        self._before[-1].append(taken_in(term))
        if not goes_on:
            self._before[0] += self._filling(store, start_of(step))
            self._after[0] += [f"_divide({store.name}, {divisor})"] if divisor else []

    def _filling(self, store: Store, value: str) -> list[str]:
        """In each turn of a scan, a call would cost more than a short loop does."""
        if self.scope.room is None or len(store.axes) != 1 or self.block is not None:
            return [f"_fill({store.name}, {value})"]
        loop = f"for {self.scope.letter(store.axes[0])} in range(len({store.name})):"
        return [loop, f"    {self._place(store)} = {value}"]

    def _require(self, step: ir.Require) -> None:
        name = self.scope.name((step.target, "raw"), f"unchecked_{self.scope.word(step.target)}")
        body = self._before[-1]
        limits = {word: self._formula.real(limit) for word, limit in step.limits}
        value, quoted = name, f'"{step.name}"'
        if step.condition is ir.Condition.WITHIN:
            test = " and ".join(
                f"{name} {COMPARISONS[word]} {limit}" for word, limit in limits.items()
            )
            keywords = (f"{word}=fault[{k}]" for k, word in enumerate(limits, 2))
            statement = f"_within({quoted}, fault[1], {', '.join(keywords)})"
        elif step.condition is ir.Condition.FLOORED:
            ((word, floor),) = limits.items()
            test, value = (
                f"{name} > {floor} or {floor} > 0",
                f"{name} if {name} > {floor} else {floor}",
            )
            statement = f'_floored({quoted}, fault[1], fault[2], "{word}")'
        elif step.condition is ir.Condition.NONZERO:
            test, statement = f"{name} != 0", f"_nonzero(fault[1], {quoted})"
        elif step.condition is ir.Condition.ZERO:
            test, statement = f"{name} == 0", f"raise ValueError({json.dumps(step.name)})"
        else:
            test, statement = (f"math.isfinite({name})", f"_finite({quoted}, fault[1])")
        body.append(f"{name} = {self._formula.real(step.formula)}")
        leave = self.leave(self.scope.fault(statement), [name, *limits.values()])
        body += [f"if not ({test}):", *indented(leave)]
        self._assign(step.target, value)
