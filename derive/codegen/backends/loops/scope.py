"""The variables of one kernel: their names, where each value is kept, and each axis's length."""

import builtins
import keyword
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from derive.codegen import ir
from derive.codegen.python.names import Names, class_name
from derive.core.indices import Axis
from derive.core.symbols import Choice, Labels
from derive.core.variable import Var

_AVOIDED = {
    "np",
    "math",
    "numba",
    "builtins",
    "prange",
    "l",
    "I",
    "O",
    *dir(builtins),
    *keyword.kwlist,
}


@dataclass(frozen=True)
class Store:
    """A variable, which is an array if it has axes."""

    name: str
    axes: tuple[Axis, ...] = ()
    is_block: bool = False  # whether it holds only the samples of the block in hand
    lead: str = ""  # an index that comes before those of the axes
    is_double: bool = True

    def entry(self, indices: Mapping[Axis, str]) -> str:
        parts = [*filter(None, [self.lead]), *(indices[axis] for axis in self.axes)]
        return f"{self.name}[{', '.join(parts)}]" if parts else self.name


@dataclass(frozen=True)
class Block:
    """The samples in hand, in a pass over `axis`."""

    axis: Axis
    members: ir.Value | None  # the class whose samples they all are
    count: str
    row: str  # where the sample at the block's own index is in the whole batch


class Scope:
    def __init__(self, program: ir.Program) -> None:
        export = program.export
        arguments = (*export.arguments, *export.floors)
        self.stores: dict[Var, Store] = {
            var: Store(var.name, var.dimensions, is_double=not var.axes) for var in arguments
        }
        self.layouts: dict[Var, tuple[Axis, ...]] = {}  # for values that may not lie as usual
        accepted = (check for check in program.checks if isinstance(check, ir.Accept))
        scans = {check.argument: check.limits for check in accepted if check.scan}
        self.checked = set(scans)  # no result is returned if they hold NaN
        # A pass that alone reads an array can test it as it goes, which saves a trip to memory.
        self.untested = {x for x in scans if not scans[x] and _has_one_reader(x, program.steps)}
        self.classes = {s.target: s for s in ir.walk(program.steps) if isinstance(s, ir.Members)}
        # Each message that a kernel can ask for, as a statement that raises it from `fault`.
        self.faults: list[str] = []
        self.room: list[str] | None = None  # in a scan's body: what is made before its loop
        self.watched: set[Var] = set()  # their unfit entries are counted as they are met
        steps = list(ir.walk(program.steps))
        self.restricted = {s.members for s in steps if isinstance(s, ir.Restrict | ir.Extend)}
        self.counts = [step.target for step in steps if isinstance(step, ir.Count)]
        moments = (s for s in steps if isinstance(s, ir.Moments))
        self.measured = {c: m for s in moments for c, m in zip(s.outputs, s.classes, strict=True)}
        self._made = {target for step in steps for target in step.targets}
        self._made |= {x for step in steps for x in getattr(step, "parameters", ())}
        self._extents = program.extents
        self._arguments = {var.name for var in arguments}
        self._taken = {*_AVOIDED, *self._arguments, class_name(program.export.name)}
        self._names: dict[object, str] = {}
        self._described = Names(program)

    def name(self, key: object, hint: str) -> str:
        """The same identifier for the same key, and for no other."""
        if key not in self._names:
            hint = re.sub(r"\W+", "_", hint).strip("_")
            name = hint = hint if hint.isidentifier() else "value"
            count = 1
            while name in self._taken:
                count += 1
                name = f"{hint}{'_' * hint[-1].isdigit()}{count}"
            self._taken.add(name)
            self._names[key] = name
        return self._names[key]

    def layout(self, value: Var, block: Block | None) -> tuple[Axis, ...]:
        """How it lies, or will once it has room."""
        if value in self.stores:
            return self.stores[value].axes
        usual = sorted(ir.in_order(value.axes), key=lambda a: not (block and a is block.axis))
        return self.layouts.get(value, tuple(usual))

    def read(self, var: Var, places: Mapping[Axis, str]) -> str:
        """One entry of an array, as a float64."""
        store = self.stores[var]
        if store.is_double:
            return store.entry(places)
        return f"{'_signed' if isinstance(var, Labels) else 'np.float64'}({store.entry(places)})"

    def holds(self, name: str) -> bool:
        return name in self._arguments or name in self._names.values()

    def positives(self, labels: Var) -> str:
        return self.name((labels, "positives"), f"{labels.name}_count")

    def own(self, word: str) -> str:
        """A variable of the loops themselves."""
        return self.name(word, word)

    def named(self, value: Var) -> str:
        return self.name(value, self.word(value))

    def word(self, value: Var) -> str:
        """What the array back end calls it."""
        is_described = value in self._made or not isinstance(value, ir.Value)
        return self._described(value) if is_described else value.hint

    def letter(self, axis: Axis) -> str:
        letters = (axis.letter, *("ijpq" if axis.of_samples else "kcdefh"))
        free = (x for x in letters if x.isalpha() and x not in self._taken | {"n"})
        return self.name(axis, next(free, "index"))

    def length(self, axis: Axis) -> str:
        base = axis.base
        if isinstance(base, ir.Subset):
            return f"{self.stores[self.members_of(base)].name}[2]"
        if base.points is not None:
            return f"int({base.points.name})" if isinstance(base.points, Var) else str(base.points)
        return self.extent(self._extents[base])

    def extent(self, extent: ir.Extent) -> str:
        argument, dimension = extent
        return f"{argument.name}.shape[{dimension}]" if dimension else f"len({argument.name})"

    def members_of(self, subset: Axis) -> ir.Value:
        assert isinstance(subset.base, ir.Subset)
        conditions = set(subset.base.members.conditions)
        return next(v for v, step in self.classes.items() if set(step.conditions) == conditions)

    def is_class(self, members: ir.Value | None) -> bool:
        return members is not None and bool(self.classes[members].conditions)

    def members(self, members: ir.Value) -> str:
        """As the runtime takes them: (labels, wanted, count)."""
        if self.is_class(members):
            return self.stores[members].name
        return f"(None, True, {self.length(self.classes[members].axis)})"

    def count(self, axis: Axis, members: ir.Value | None) -> str:
        if members is not None and self.is_class(members):
            return f"{self.stores[members].name}[2]"
        return self.length(axis)

    def fault(self, statement: str) -> int:
        statement = statement.replace("fault[", f"{self.own('fault')}[")
        if statement not in self.faults:
            self.faults.append(statement)
        return self.faults.index(statement) + 1


def _has_one_reader(var: Var, steps: Iterable[ir.Operation]) -> bool:
    readers = [step for step in steps if any(var in x.operands for x in ir.walk([step]))]
    return not isinstance(var, Labels | Choice) and [*map(type, readers)] == [ir.Loop]


def shape(lengths: Iterable[str]) -> str:
    first, *others = lengths
    return f"({', '.join([first, *others])})" if others else first


def indented(lines: Iterable[str], depth: int = 1) -> list[str]:
    return ["    " * depth + line for line in lines]
