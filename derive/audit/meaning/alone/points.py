"""A reading of a link, a test point under it, and the values bound at a place in a tree."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from flint import arb

from derive.audit import limits
from derive.audit.meaning.alone import values
from derive.audit.meaning.alone.dimensions import Dimension
from derive.audit.meaning.alone.facts import Equality, NamedFormula, StatedRange
from derive.audit.meaning.alone.roles import Roles
from derive.audit.meaning.alone.shapes import Shapes
from derive.audit.meaning.alone.values import Undecided, Value, uniform
from derive.audit.syntax.trees import Tree, bold, letter, letters_in, plain

Key = tuple[str, tuple[Any, ...], tuple[Any, ...]]  # a symbol, its upper and its lower indices
UNIT, BROAD, MIXED, SIGNED, WIDE = "unit", "broad", "mixed", "signed", "wide"
_LENGTHS = 4  # how many different ones a point has
_LONGEST_AXIS = 40
_LOOPS = ("derivative", "integral", "moment")  # which evaluate their bodies many times


@dataclass(frozen=True)
class Interpretation:
    """One way to settle all that the notation leaves open."""

    flips: frozenset[str] = frozenset()  # see Style
    definitions: frozenset[NamedFormula] = frozenset()
    given: tuple[Equality, ...] = ()
    conventions: bool = False  # σ is the logistic function, a bar is a mean, and so on
    stated: bool = False  # the domains, structures and laws that the text gives
    is_afresh: bool = False  # with other shapes, since the likeliest do not fit
    is_core: bool = False  # only the parts in which the sides differ are compared
    arrays: bool = False
    ties: tuple[tuple[str | Dimension, Dimension], ...] = ()  # letters that are lengths
    labels: tuple[float, ...] = ()  # the values of y, where the text gives none
    log_base: int | None = None
    other_parameters: bool = False  # a law has a scale for its rate
    unrolled: bool = False  # a recurrence holds at every step, and not only at the one written
    stacking: int | None = None  # the axis of X along which its x_i lie
    logged: tuple[int, ...] = ()  # the sides whose arg max is taken of the logarithm
    rounded: bool = False  # a decimal may be off in its last place
    termwise: bool = False  # integrals and series are linear maps, and no more
    positive: frozenset[str] = frozenset()
    # Guesses, which may explain a link and never confirm it.
    structures: frozenset[tuple[tuple[str, ...], str]] = frozenset()
    independent: bool = False


@dataclass
class Assignment:
    """A test point. Every unknown gets its value from a hash, when it is first asked for."""

    roles: Roles
    reading: Interpretation
    regime: str
    seed: int
    rules: Mapping[str, Callable[[Tree, Environment], Value]]
    dependent: set[str]
    marks: tuple[float, ...] = ()  # the numbers in the link, near which a kink may lie
    varied: frozenset[str] = frozenset()  # letters that take a second value
    drawn: dict[Key, Value] = field(default_factory=dict)
    pinned: dict[Key, Value] = field(default_factory=dict)
    used: dict[Any, None] = field(default_factory=dict)  # definitions, domains and conventions
    steps: int = 0
    calls_an_unknown: bool = False

    @cached_property
    def shapes(self) -> Shapes:
        return self.roles.shapes(self.reading.arrays)

    @cached_property
    def means(self) -> dict[Any, Value]:
        return {}

    @cached_property
    def lengths(self) -> dict[str | Dimension, int]:
        """Of each size and each unknown axis: unequal, and no smaller than any index."""
        roles, reading = self.roles, self.reading
        unknown = [extent for extent in self.shapes.extents if extent.size is None]
        axes: list[str | Dimension] = [*sorted(roles.sizes), *unknown]
        own = list(enumerate(axes))
        own.sort(key=lambda pair: uniform(pair[0], self.seed // 2), reverse=bool(self.seed % 2))
        is_dear = len(own) > 2 or any(node.kind in _LOOPS for node in roles.nodes)
        least = 4 if not reading.arrays else 2 if is_dear and not roles.free_indices else 3
        count = _LENGTHS if len(own) > 3 else 3
        found = {
            axis: least + (k + self.seed // 2 * (len(own) < 3)) % count
            for k, (_, axis) in enumerate(own)
        }
        if roles.has_arrays and not reading.arrays:
            found = dict.fromkeys(found, 1)
        for text, extent in reading.ties:
            found[extent] = found.setdefault(text, found[extent])
        return found

    def spend(self, steps: int) -> None:
        facts = self.roles.facts
        self.steps += steps
        facts.steps += steps
        if facts.last_step and facts.steps > facts.last_step:
            raise values.AllowanceSpent
        if self.steps > limits.STEPS:
            raise Undecided(f"it takes more than the limit of {limits.STEPS} steps to evaluate")

    def draw(self, key: Key) -> Value:
        if key not in self.drawn:
            self.drawn[key] = self.pinned[key] if key in self.pinned else arb(self._number(key))
        return self.drawn[key]

    def _number(self, key: Key) -> float:
        text, roles, reading = key[0], self.roles, self.reading
        seed = self.seed + 1000 * (text in self.varied)
        u, v = uniform(key, seed), uniform(seed, key)
        domain = roles.facts.domains.get(text) if reading.stated else None
        if key[1:] == ((), ()) and (text in roles.wholes or text in self.lengths):
            return self._whole(text, u)
        if (text, len(key[1] + key[2])) in roles.group_sizes:
            return 2 + int(3 * u)
        if text in roles.classes and key[1:] != ((), ()):
            return 1 + int(u * min([3, *self.lengths.values()]))
        if text in roles.labels:
            return roles.labels[text][u < 0.5]
        if domain and not domain.is_free:
            self.used[domain] = None
            if domain.members:
                return domain.members[int(u * len(domain.members))]
        elif reading.labels and text in ("y", "t"):
            return reading.labels[int(u * len(reading.labels))]
        if self.regime == UNIT or (self.regime == MIXED and v < 0.5):
            size = round(0.1 + 0.8 * u, 6)
        elif self.regime != WIDE:
            size = round(1.1 + 3 * u, 6) if self.regime != SIGNED else round(0.2 + 3 * u, 6)
        elif self.marks and v < 0.6:
            mark = self.marks[int(uniform(key, v) * len(self.marks))]
            size = mark * (1 + (u - 0.3) * (3, 1e-4)[self.seed % 2])
        else:
            size = 10 ** (7 * u - 3)
        if domain and not domain.is_free:
            return _within(domain, size, u)
        if text.startswith("|"):  # the size of a set
            return int(min(size, 2) * 3) + 1
        may_flip = self.regime == SIGNED or (self.regime == WIDE and self.seed % 3 == 0)
        is_negative = may_flip and (self.seed % 4 == 0 or v < 0.5)
        return -size if is_negative and text not in reading.positive else size

    def _whole(self, text: str, u: float) -> int:
        roles = self.roles
        if text in self.lengths:
            is_free = text in roles.sizes - roles.limits - dict(self.reading.ties).keys()
            is_large = self.regime == WIDE and is_free
            return self.lengths[text] * (300 if is_large else 1) + (text in self.varied)
        most, first = min([3, *self.lengths.values()]), 3 if self.reading.unrolled else 1
        if self.seed % 4 < 2:
            place = sorted(roles.wholes - roles.sizes).index(text) + (text in self.varied)
            return first + (place + self.seed + 1) % most
        return first + int(most * (u if self.seed % 4 == 3 else uniform(self.seed)))


def _within(domain: StatedRange, size: float, u: float) -> float:
    low, high = domain.low, domain.high
    if low is not None and high is not None:
        value = low + (high - low) * (0.02 + 0.96 * u)
    else:
        value = high - size if high is not None else size + (low or 0)
    return float(int(value + 1 + 3 * u * (high is None))) if domain.is_whole else value


class Environment:
    """A point, with what sums, calls, derivatives and expectations have bound on the way here."""

    def __init__(self, point: Assignment) -> None:
        self.point = point
        self.bound: dict[Key, Value] = {}
        self.shifts: tuple[tuple[Key, Value], ...] = ()  # by the derivatives around this place
        self.active: frozenset[NamedFormula] = frozenset()
        self.outcome: dict[Any, Any] = {}  # of the expectations around this place; see `chance`
        self.met: dict[Key, Tree] = {}  # the random variables that evaluation has asked for
        # A part that has none of the letters in `changed` has the value that it has in `outer`.
        self.outer: Environment | None = None
        self.changed: frozenset[str] = frozenset()
        self._values: dict[Tree, Value] = {}
        self._children: dict[Any, Environment] = {}

    def value(self, node: Tree) -> Value:
        found = self._values.get(node)
        if found is None:
            point = self.point
            if self.outer is not None:
                letters = point.roles.letters_behind(node)
                if letters is not None and letters.isdisjoint(self.changed):
                    found = self._values[node] = self.outer.value(node)
                    return found
            point.spend(1)
            by_form = point.roles.facts.by_form
            known = by_form.get(node.form) if by_form and point.reading.definitions else None
            if known and known in point.reading.definitions and known not in self.active:
                found = self.inside(known).value(known.body)
            else:
                found = point.rules[node.kind](node, self)
            self._values[node] = found
        return found

    def length(self, extent: Dimension) -> int:
        extent = extent.root
        if extent.parts:
            found = (math.prod if extent.is_product else sum)(map(self.length, extent.parts))
        elif extent.size is not None:
            found = values.whole(self.value(extent.size))
        else:
            found = self.point.lengths.get(extent, _LENGTHS)
        if not 0 < found <= _LONGEST_AXIS:
            raise values.NotReal
        return found

    def child(self, memo: Any = None) -> tuple[Environment, bool]:
        """A copy, and whether it is new. With `memo` it is kept, and so are the values in it."""
        if memo is not None and memo in self._children:
            return self._children[memo], False
        inner = Environment(self.point)
        inner.bound, inner.shifts, inner.active = self.bound, self.shifts, self.active
        inner.outcome, inner.met = self.outcome, self.met
        if memo is not None:
            self._children[memo] = inner
        return inner, True

    def inside(self, definition: NamedFormula) -> Environment:
        self.point.used[definition] = None
        inner, _ = self.child(definition)
        inner.active = self.active | {definition}
        return inner

    def at_outcome(self, outcome: dict[Any, Any], memo: Any = None) -> Environment:
        inner, _ = self.child(memo)
        inner.outcome, inner.met = self.outcome | outcome, {}
        inner.outer, inner.changed = self, self.point.roles.random_letters
        return inner

    def binding(self, key: Key, value: Value, memo: Any = None) -> Environment:
        """A vector and its components stay in step."""
        inner, is_new = self.child(None if memo is None else (key, memo))
        if is_new:
            inner.bound = bound = {**self.bound, key: value}
            text, upper, lower = key
            inner.outer, inner.changed = self, letters_in(text)
            if values.is_array(value):
                for place, cell in zip(values.places(value), value.entries(), strict=True):
                    bound[plain(text), upper, lower + place] = cell
            else:
                bound[plain(text), upper, lower] = value
            for count in (1, 2)[: len(lower)]:
                for symbol in (text, bold(text)):
                    old: Value = bound.get(outer := (symbol, upper, lower[:-count]))
                    if values.is_array(old) and lower[-count:] in values.places(old):
                        pairs = zip(values.places(old), old.entries(), strict=True)
                        cells = [value if at == lower[-count:] else cell for at, cell in pairs]
                        bound[outer] = values.array(*values.shape(old), cells)
        return inner

    def counting(self, key: Key, number: int) -> Environment:
        return self.binding(key, arb(number), number)

    def key(self, name: Tree) -> Key:
        if not name.kids:
            return name.text, (), ()
        indices = tuple(map(self.index, name.kids))
        return name.text, indices[: name.mark], indices[name.mark :]

    def index(self, node: Tree) -> Any:
        if node.kind == "name" and node.kids and node.text not in self.point.roles.classes:
            return self.key(node)
        is_bound = (node.text, (), ()) in self.bound and not self.shifts
        if node.kind == "label" or (
            node.is_letter and node.text not in self.point.roles.wholes and not is_bound
        ):
            return node.text
        value = self.value(node)
        if isinstance(value, arb) and value.is_integer():
            return int(value.unique_fmpz())
        return values.fingerprint(value)

    def span(self, fold: Tree) -> range:
        """The values of a finite sum's variable."""
        variable, low, high = fold.kids[:3]
        start = 1 if low.kind == "none" else values.whole(self.value(low))
        extent = self.point.shapes.ranges.get(variable) if high.kind == "none" else None
        return range(start, 1 + (self.length(extent) if extent else values.whole(self.value(high))))

    def size_of(self, label: str) -> int:
        """How many members a set has."""
        return values.whole(self.value(letter(f"|{label}|")))
