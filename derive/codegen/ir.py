"""The lowered form of an export: typed operations on values that are typed by their indices.

A value has one number for each combination of its `axes`, and no order among them: how it lies in
memory is the back end's choice. The export's arguments are values too, laid out as their
`dimensions` say. Each operation defines its `targets` for every combination of their indices.

A *formula* is a SymPy expression that is taken entry by entry. Its leaves are numbers and values.
Its nodes are arithmetic, functions with a record or a `runtime` name, `Piecewise` with its
conditions, `Cases`, `Iverson` and `Delta`, and `Field` and `Above` from this file.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, fields, replace
from enum import Enum, auto
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple, Self

import sympy as sp
from sympy import Expr

from derive.core.entries import Export
from derive.core.indices import Axis, Range
from derive.core.nodes import Node
from derive.core.variable import Var

# Values and their indices


class Kind(Enum):
    REAL = auto()  # labels count as -1 and +1, and positions and sizes as the numbers they are
    MEMBERS = auto()  # some of a batch's samples
    CENTRE = auto()  # a number held as pivot + rest, which only an intrinsic makes
    RANKING = auto()  # what `Sort` makes
    FACTORS = auto()  # of a matrix or a stack of them, which only a `Routine` makes and reads


class Value(Var):
    """What an operation defines."""

    kind: Kind = Kind.REAL
    hint: str = ""  # a name for it, which a back end makes unique
    note: str = ""  # a comment on the form in which it is computed
    degree: Fraction = Fraction(0)  # the power of the scores' scale that it carries


class Subset(Axis):
    """An index over a class of samples, in their order. Sums over pairs of classes use these."""

    def __init__(self, members: Range, letter: str) -> None:
        super().__init__(members.axis.name, letter, of_samples=True)
        self.members = members


class MergedAxis(Axis):
    """An index over every combination of `parts`, the last of which runs fastest."""

    def __init__(self, parts: tuple[Axis, ...]) -> None:
        super().__init__("rows", "r", of_samples=True)
        self.parts = parts


def is_batch(axis: Axis) -> bool:
    """Whether it runs over samples, of which there may be millions."""
    return axis.of_samples and axis.points is None


def in_order(axes: frozenset[Axis] | set[Axis]) -> tuple[Axis, ...]:
    """From the outermost index to the innermost: classes, batches, and then the rest."""
    return tuple(sorted(axes, key=lambda a: (not isinstance(a.base, Subset), not is_batch(a), a)))


def axes_of(*formulas: Expr) -> frozenset[Axis]:
    return frozenset(axis for x in formulas for var in x.atoms(Var) for axis in var.axes)


def value_for(formula: Expr, hint: str) -> Value:
    """A new value that can hold it."""
    value = Value(hint)
    value.hint, value.axes = hint, axes_of(formula)
    return value


class Field(Node):
    """A centre's "pivot" or "rest"; its "mean" or "std" (`Moments`); its "value" (`Quantile`)."""


class Above(sp.Function):
    """1 where args[0] > args[1], and 0 elsewhere."""

    runtime = "_above"
    is_real = True


# Operations


@dataclass(frozen=True, eq=False)
class Operation:
    @property
    def targets(self) -> tuple[Value, ...]:
        own = vars(self)
        return own["outputs"] if "outputs" in own else (own["target"],)

    @cached_property
    def operands(self) -> tuple[Var, ...]:
        """What it reads, in order of definition. That leaves out what only its `body` reads."""
        found = {var for part in self.formulas_read for var in part.atoms(Var)}
        return tuple(sorted(found, key=lambda var: var.serial))

    @property
    def formulas_read(self) -> Iterator[Expr]:
        return _leaves(self._inputs.values())

    @property
    def indices(self) -> frozenset[Axis]:
        """The axes of its targets, and the one that it reduces."""
        own = frozenset(axis for target in self.targets for axis in target.axes)
        return own | {self.axis} if isinstance(self, Fold) else own

    def rewritten(self, change: Callable[[Expr], Expr]) -> Self:
        """This operation with each formula that it reads changed."""
        return replace(self, **{key: _changed(x, change) for key, x in self._inputs.items()})

    @property
    def _inputs(self) -> dict[str, Any]:
        names = (field.name for field in fields(self))
        return {key: getattr(self, key) for key in names if key not in _NOT_READ}


_NOT_READ = ("target", "outputs", "parameter", "parameters", "results", "body")


def _leaves(parts: Any) -> Iterator[Expr]:
    for part in parts:
        if isinstance(part, sp.Basic):
            yield part
        elif isinstance(part, tuple):
            yield from _leaves(part)


def _changed(part: Any, change: Callable[[Expr], Expr]) -> Any:
    if isinstance(part, tuple):
        return getattr(part, "_make", tuple)(_changed(x, change) for x in part)
    return change(part) if isinstance(part, sp.Basic) else part


@dataclass(frozen=True, eq=False)
class Map(Operation):
    """target = formula. The target may have axes that the formula lacks."""

    target: Value
    formula: Expr


@dataclass(frozen=True, eq=False)
class Members(Operation):
    """The samples of a batch whose labels have these values (-1 or +1). There must be one."""

    target: Value
    axis: Axis
    conditions: tuple[tuple[Var, int], ...]


@dataclass(frozen=True, eq=False)
class Count(Operation):
    """The number of `members`, or with None there, the length of the axis."""

    target: Value
    axis: Axis
    members: Value | None


@dataclass(frozen=True, eq=False)
class Enumerate(Operation):
    """target = start, start + 1, ... along its one axis, which is not a `Subset`."""

    target: Value
    start: int


@dataclass(frozen=True, eq=False)
class Fold(Operation):
    """The base of the operations that run over `axis`.

    An axis of samples comes with `members`. They restrict a batch only if the target has no axis
    of samples. For a `Subset` or its twin, they are what it runs over.
    """

    target: Value
    axis: Axis
    members: Value | None


class How(Enum):
    SUM = "sum"
    MEAN = "mean"
    MAX = "max"


@dataclass(frozen=True, eq=False)
class Reduce(Fold):
    """The sum, mean or largest value of a formula. A NaN in it must reach the target."""

    how: How
    formula: Expr


@dataclass(frozen=True, eq=False)
class Contract(Fold):
    """The sum of left * right, where one side has an axis that the other lacks."""

    left: Expr
    right: Expr


@dataclass(frozen=True, eq=False)
class Scatter(Fold):
    """The sum of a formula, in which each sample adds only at its `position` on the axis `onto`."""

    formula: Expr
    position: Var
    onto: Axis


@dataclass(frozen=True, eq=False)
class Select(Operation):
    """The base of the operations that read `source` somewhere else, and compute nothing."""

    target: Value
    source: Var


@dataclass(frozen=True, eq=False)
class Rename(Select):
    """The same array under other indices: each pair is (the source's, the target's)."""

    moves: tuple[tuple[Axis, Axis], ...]


@dataclass(frozen=True, eq=False)
class Gather(Select):
    """The source with each of these axes at a position, which is a value. The target lacks them."""

    positions: tuple[tuple[Axis, Var], ...]


@dataclass(frozen=True, eq=False)
class Restrict(Select):
    """The members' entries: the source's batch `axis` becomes the target's `subset`."""

    axis: Axis
    subset: Axis
    members: Value


@dataclass(frozen=True, eq=False)
class Extend(Select):
    """The reverse of `Restrict`. The other samples get 0."""

    axis: Axis
    subset: Axis
    members: Value


class Condition(Enum):
    """What `Require` asks, and what its `limits` then hold."""

    WITHIN = auto()  # ("above" | "at_least" | "below" | "at_most", bound) for each end
    FLOORED = auto()  # one (name, floor). The target is max(formula, floor), and must be positive
    NONZERO = auto()  # nothing. `name` is the column whose spread this is
    FINITE = auto()  # nothing
    ZERO = auto()  # nothing. It counts failures, and `name` is the whole message


@dataclass(frozen=True, eq=False)
class Require(Operation):
    """target = formula, or a ValueError that mentions `name`."""

    target: Value
    formula: Expr
    condition: Condition
    name: str
    limits: tuple[tuple[str, Expr], ...] = ()


class Laid(NamedTuple):
    """A value, with its dimensions in this order."""

    value: Var
    layout: tuple[Axis, ...]


@dataclass(frozen=True, eq=False)
class Routine(Operation):
    """target = function(*arguments, *options), on whole arrays. Every runtime has the function.

    The result's dimensions are `layout`. If the function can refuse, `refusal` is the message.
    """

    target: Value
    function: str
    arguments: tuple[Laid, ...]
    layout: tuple[Axis, ...]
    options: tuple[str, ...]
    refusal: str


# Loops. Their bodies may read whatever was defined before them.


@dataclass(frozen=True, eq=False)
class Loop(Operation):
    """One pass over `members`, along `axis`. It means what its body would mean without it.

    In the body, a value that has `axis` is needed for one sample at a time, and every other target
    is a `Fold` over `axis`, which nothing in the body reads. `outputs` outlive the loop: those
    folds, and the values with `axis` that must be kept. A loop that keeps any is over all of its
    axis. Every fold over samples lies in a loop. Outside loops, and in `outputs`, a value has at
    most one axis of samples, unless a result has two or a formula has three.
    """

    outputs: tuple[Value, ...]
    axis: Axis
    members: Value
    body: tuple[Operation, ...]


@dataclass(frozen=True, eq=False)
class Average(Operation):
    """The means of `formulas`, as the scalar `parameter` takes the values 1, 2, ..., points."""

    outputs: tuple[Value, ...]
    parameter: Value
    points: Expr
    formulas: tuple[Expr, ...]
    body: tuple[Operation, ...] = ()


@dataclass(frozen=True, eq=False)
class Solve(Operation):
    """The scalar `parameter` between `low` and `high` at which a monotonic residual is zero."""

    target: Value
    parameter: Value
    residual: Expr
    slope: Expr
    low: Expr
    high: Expr
    body: tuple[Operation, ...] = ()


@dataclass(frozen=True, eq=False)
class Integrate(Operation):
    """For each entry, integrals or series between two `ends`, by a `routine` of every runtime.

    The body makes `results` from `parameters` alone, entry by entry: an anchor and an offset, whose
    sum is the variable, and one for each argument. The first result is the log of a weight, and the
    others are integrated against that. The first output is the log of the unit that the others are
    in, and they are NaN if they were not found. `marks` are places and widths to guide the routine.
    """

    outputs: tuple[Value, ...]
    routine: str
    arguments: tuple[Var, ...]
    ends: tuple[Expr, ...]
    marks: tuple[Expr, ...]
    parameters: tuple[Value, ...]
    results: tuple[Value, ...]
    body: tuple[Map, ...]


@dataclass(frozen=True, eq=False)
class Scan(Operation):
    """Along `axis`, the target is `start` and then `step` at each position, or the other way round.

    The `parameters` are the target at the position before, and then each of `arrays` at the current
    one. They lack the axis, as `start`, `step` and all in the body do.
    """

    target: Value
    axis: Axis
    reverse: bool
    start: Var
    step: Var
    arrays: tuple[Var, ...]
    parameters: tuple[Value, ...]
    body: tuple[Operation, ...] = ()


# Intrinsics. A back end names those that it has a routine for, and never sees the others:
# passes/expansions.py writes them out in the operations above.


@dataclass(frozen=True, eq=False)
class Moments(Operation):
    """A centre for each class: the column's mean and standard deviation (divisor n) there.

    `Gap(a, b)` in a formula is a - b for a centre b, and a centre or a column a.
    """

    outputs: tuple[Value, ...]
    column: Var
    classes: tuple[Value, ...]


@dataclass(frozen=True, eq=False)
class Quantile(Operation):
    """The centre t at which the members' mean of sigmoid(side * (column - t) / width) is level."""

    target: Value
    column: Var
    members: Value
    width: Expr
    level: Expr
    side: int


class Piece(NamedTuple):
    """weight * sum(coefficients[k] * t**k), where t = (column - the moments' mean) / scale."""

    moments: Value
    scale: Expr
    weight: Expr
    coefficients: tuple[Expr, ...]


@dataclass(frozen=True, eq=False)
class Polynomials(Operation):
    """A result that is one piece in each class, and 0 where that piece's weight is."""

    target: Value
    column: Var
    pieces: tuple[Piece, ...]


@dataclass(frozen=True, eq=False)
class Sort(Operation):
    """For each bound, which keys lie above it, or with `ties`, not below it.

    Each of the two has one axis, of samples. The target has none.
    """

    target: Value
    keys: Var
    bounds: Var
    ties: bool


class Power(NamedTuple):
    """(outer + inner) ** exponent, where the first belongs to a bound and the second to a key."""

    outer: Expr
    inner: Expr
    exponent: int


@dataclass(frozen=True, eq=False)
class Running(Operation):
    """For each bound of a ranking, a fold over the keys that it reaches, which run along `axis`.

    Without `values` it is the largest of `logs`, or -inf. Without `logs` it is the sum of `values`.
    With both it is the sum of values * exp(logs - that largest). Each term of a sum is multiplied
    by `power`, if there is one.
    """

    target: Value
    axis: Axis
    ranking: Value
    values: Expr | None
    logs: Expr | None
    power: Power | None


@dataclass(frozen=True, eq=False)
class Others(Fold):
    """The sum of weights whose largest is 1, without that 1, so that a tiny rest keeps its digits.

    It never runs along the axis of a loop.
    """

    weights: Expr


@dataclass(frozen=True, eq=False)
class Overwrite(Operation):
    """For each row, the formula along `axis`, but with `entry` at that row's `position`."""

    target: Value
    formula: Expr
    axis: Axis
    position: Var
    entry: Expr


@dataclass(frozen=True, eq=False)
class Merge(Select):
    """The source, with the parts of `rows` as that one axis. Only loops over it read the target."""

    rows: MergedAxis


@dataclass(frozen=True, eq=False)
class Unmerge(Select):
    """The reverse of `Merge`."""

    rows: MergedAxis


INTRINSICS: frozenset[type[Operation]] = frozenset(
    {Moments, Quantile, Polynomials, Running, Others, Overwrite, Merge}
)

# Programs


class ArgumentForm(Enum):
    """What an argument must be. All but whole numbers and labels must be finite, or masked."""

    NUMBER = auto()
    WHOLE_NUMBER = auto()
    ELEMENTWISE = auto()  # any shape, as long as all the arguments broadcast
    COLUMN = auto()  # (n,) or (n, 1)
    LABELS = auto()  # a column of bool, 0/1 or -1/+1
    CHOICE = auto()  # a column of positions on the argument's axis `among`
    VECTOR = auto()  # (d,) or (d, 1)
    ROWS = auto()  # (n, d)
    ARRAY = auto()  # a dimension for each of its axes
    MASKED = auto()  # an array or a column whose entries may be -inf
    CHOICES = auto()  # an array or a column of positions, which may be the argument's `ignore`


class Accept(NamedTuple):
    """A check of one argument. Without `scan`, `Moments` looks for NaN as it reads the column."""

    argument: Var
    form: ArgumentForm
    limits: tuple[tuple[str, Expr], ...] = ()  # as for Condition.WITHIN
    scan: bool = True


class Extent(NamedTuple):
    """The length of an argument along one of its dimensions."""

    argument: Var
    dimension: int


class Agree(NamedTuple):
    """A check that two arguments are equally long on an axis."""

    axis: Axis
    first: Extent
    second: Extent


class ResultShape(Enum):
    SCALAR = auto()
    ARRAY = auto()
    ELEMENTWISE = auto()  # that of the arguments, broadcast


@dataclass
class Program:
    """One function. A result that holds NaN is a ValueError."""

    export: Export
    checks: list[Accept | Agree]
    steps: list[Operation]
    results: tuple[Var, ...]  # returned as new arrays, laid out as export.results[k].dimensions
    shapes: tuple[ResultShape, ...]
    likes: tuple[Var | None, ...]  # for each result, the argument whose shape and dtype it takes
    # By base axis, but for a grid, which has `axis.points`, and a `Subset`, which has members.
    extents: Mapping[Axis, Extent]


def walk(steps: tuple[Operation, ...] | list[Operation]) -> Iterator[Operation]:
    """Every operation, each after those in its body."""
    for step in steps:
        yield from walk(getattr(step, "body", ()))
        yield step
