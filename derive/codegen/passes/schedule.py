"""Orders the operations, and gathers those that run over samples into loops.

A value with an axis of samples is transient if it can be: each loop that reads it makes it again,
a few samples at a time. Folds that are ready together share a loop.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from derive.codegen import ir
from derive.codegen.ir import Operation, Value, in_order, is_batch
from derive.codegen.passes.table import OperationTable, needed
from derive.core.indices import Axis
from derive.core.variable import Var

_WHOLE = (
    ir.Scan,
    ir.Integrate,
    ir.Routine,
    ir.Enumerate,
    ir.Restrict,
    ir.Extend,
    ir.Running,
    ir.Polynomials,
    ir.Average,
)
_FIRST = (ir.Members, ir.Moments, ir.Count, ir.Require)


def _batches(axes: Iterable[Axis]) -> list[Axis]:
    return [axis for axis in in_order(frozenset(axes)) if is_batch(axis)]


def _home(operation: Operation) -> Axis | None:
    """The axis of the loop that it can be done in."""
    if isinstance(operation, (*_WHOLE, ir.Merge, ir.Unmerge)):
        return None
    if isinstance(operation, ir.Rename) and any(is_batch(old) for old, _ in operation.moves):
        return None
    if isinstance(operation, ir.Scatter):
        return operation.axis
    return next(iter(_batches(operation.indices)), None)


class Scheduler:
    def __init__(self, table: OperationTable, operations: Mapping[Value, Operation]) -> None:
        self.table, self.operations = table, operations
        self.homes = {value: _home(operation) for value, operation in operations.items()}
        self.parameters = self._find_parameters()
        self.stored = self._find_stored()

    def _find_parameters(self) -> dict[Var, frozenset[Var]]:
        """For each value, the parameters of loops that it depends on."""
        found: dict[Var, frozenset[Var]] = {}
        for value, operation in self.operations.items():
            own = frozenset[Var]().union(
                *(found.get(x, {x}) for x in operation.operands if isinstance(x, Value))
            )
            found[value] = own - {getattr(operation, "parameter", None)}
            found[value] -= {*getattr(operation, "parameters", ())}
        return found

    def _find_stored(self) -> set[Var]:
        """The values that something reads whole."""
        stored: set[Var] = set()
        for value in reversed(list(self.operations)):
            operation, home = self.operations[value], self.homes[value]
            is_large = self._has_pairs(value) or isinstance(home, ir.MergedAxis)
            if value in stored and not is_large and home in value.axes:
                home = self.homes[value] = None  # it is small, so it needs no loop
            if not isinstance(operation, ir.Solve | ir.Average):
                stored.update(x for x in operation.operands if home not in x.axes)
        return stored

    def _has_pairs(self, value: Value) -> bool:
        operation = self.operations[value]
        indices = operation.indices
        if isinstance(operation, ir.Gather) and self.homes[value] in operation.source.axes:
            indices |= operation.source.axes  # a diagonal
        return len(_batches(indices)) > 1

    def steps(
        self,
        roots: Collection[Var],
        results: Collection[Var],
        done: set[Var],
        bound: frozenset[Var] = frozenset(),
    ) -> list[Operation]:
        """What `roots` need beyond what is `done`, to which it is added."""
        undone = {value: x for value, x in self.operations.items() if value not in done}
        wanted = needed(undone, roots)
        pending = [
            value
            for value in wanted
            if self.parameters[value] <= bound
            and (self.homes[value] not in value.axes or value in self.stored or value in results)
        ]
        steps: list[Operation] = []
        while pending:
            waits = self._waits(wanted, set(pending), done)
            ready = [value for value in pending if not waits[value]]
            first = min(ready, key=self._urgency)
            operation = self.operations[first]
            if self.homes[first] is not None:
                operation = self._loop(first, pending, waits, done)
                if self._is_needless(operation):
                    steps += operation.body[:-1]
                    done.update(x for step in operation.body for x in step.targets)
                    operation = operation.body[-1]
            elif isinstance(operation, ir.Moments):
                operation = self._moments(operation, pending)
            elif isinstance(operation, ir.Solve | ir.Average):
                inner = bound | {operation.parameter}
                body = self.steps(operation.operands, operation.operands, set(done), inner)
                operation = replace(operation, body=tuple(body))
            elif isinstance(operation, ir.Scan):
                inner, last = bound | {*operation.parameters}, [operation.step]
                operation = replace(operation, body=tuple(self.steps(last, last, set(done), inner)))
            steps.append(operation)
            done.update(operation.targets)
            pending = [value for value in pending if value not in done]
        return steps

    def _waits(
        self, wanted: Mapping[Value, Operation], pending: set[Value], done: set[Var]
    ) -> dict[Var, set[Var]]:
        """The pending values that each value reads, directly or through transient ones."""
        waits: dict[Var, set[Var]] = {}
        for value, operation in wanted.items():
            if value not in done:
                through = ({x} if x in pending else waits.get(x, ()) for x in operation.operands)
                waits[value] = set().union(*through)
        return waits

    def _urgency(self, value: Value) -> tuple[int, str]:
        """Classes, moments, sizes and guards, and then formulas. Loops wait, so as to fuse."""
        kind = type(self.operations[value])
        if self.homes[value] is not None:
            return len(_FIRST) + 1 + isinstance(self.homes[value], ir.MergedAxis), ""
        return (_FIRST.index(kind), value.hint) if kind in _FIRST else (len(_FIRST), "")

    def _moments(self, first: ir.Moments, pending: list[Value]) -> ir.Moments:
        """One pass gives every class's."""
        alike = (self.operations[value] for value in sorted(pending, key=lambda x: x.hint))
        group = [x for x in alike if isinstance(x, ir.Moments) and x.column == first.column]
        classes = tuple(x.classes[0] for x in group)
        return ir.Moments(tuple(x.outputs[0] for x in group), first.column, classes)

    def _range(self, value: Value) -> tuple[Axis, Value]:
        home, operation = self.homes[value], self.operations[value]
        assert home is not None
        members = self.table.members_on(home.whole)
        if isinstance(operation, ir.Fold) and operation.axis is home:
            members = operation.members
        assert members is not None
        return home, members

    def _loop(
        self, first: Value, pending: list[Value], waits: Mapping[Var, set[Var]], done: set[Var]
    ) -> ir.Loop:
        axis, members = own = self._range(first)
        outputs: list[Value] = []
        for value in pending:
            if self.homes[value] is not None and self._range(value) == own:
                if all(x in outputs and axis in x.axes for x in waits[value]):
                    outputs.append(value)
        undone = {value: x for value, x in self.operations.items() if value not in done}
        body = needed(undone, outputs)
        if members == self.table.members_on(axis.whole):
            others = {value: x for value, x in undone.items() if value not in outputs}
            later = needed(others, [value for value in pending if value not in outputs])
            early = [x for x in later if self._fits_in(x, body, axis) and not waits[x]]
            outputs += self._worth_keeping(needed(undone, [*outputs, *early]), later, outputs)
            body = needed(undone, outputs)
        return ir.Loop(tuple(outputs), axis, members, tuple(body.values()))

    def _fits_in(self, value: Value, body: Mapping[Value, Operation], axis: Axis) -> bool:
        """Whether it is a sum along each row of pairs that a loop makes anyway."""
        if _batches(value.axes) != [axis] or not self._has_pairs(value):
            return False
        return any(x in body and self._has_pairs(x) for x in needed(self.operations, [value]))

    def _is_needless(self, loop: ir.Loop) -> bool:
        """Whether it only puts a last touch to arrays that are whole already."""
        if len(loop.body) > 2 or not all(isinstance(step, ir.Map) for step in loop.body):
            return False
        if isinstance(loop.axis, ir.MergedAxis):
            return False
        made = {x for step in loop.body for x in step.targets}
        read = {x for step in loop.body for x in step.operands} - made
        shapes = {x.axes for x in read if isinstance(x, Value) and loop.axis in x.axes}
        return all(x.axes in shapes for x in made)

    def _worth_keeping(
        self, body: Mapping[Value, Operation], later: Mapping[Value, Operation], kept: list[Value]
    ) -> list[Value]:
        """The products and sums over pairs that a later loop would have to make again."""
        heavy = [
            value
            for value, operation in body.items()
            if value in later and value not in kept and len(_batches(value.axes)) == 1
            if isinstance(operation, ir.Contract) or self._has_pairs(value)
        ]
        # One that is only read on the way to another need not be kept itself.
        beyond = {value: x for value, x in later.items() if value not in heavy}
        read = {x for operation in beyond.values() for x in operation.operands}
        return [value for value in heavy if value in read]


def schedule(
    table: OperationTable,
    operations: dict[Value, Operation],
    roots: list[Var],
    results: Collection[Var],
) -> list[Operation]:
    """The steps that compute `roots`."""
    scheduler = Scheduler(table, operations)
    batches = {home for home in scheduler.homes.values() if home is not None}
    everyone = [table.members_on(axis.whole) for axis in in_order(batches)]
    missing = {x: table.operations[x] for x in everyone if x is not None and x not in operations}
    steps = scheduler.steps(roots, results, set(missing))
    used = {x for step in ir.walk(steps) for x in step.operands}
    first = [step for value, step in missing.items() if value in used]
    return [*first, *steps]
