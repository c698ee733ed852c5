"""Compares two sides at test points, under one reading."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property

from flint import arb

from derive.audit.meaning.alone import chance, values
from derive.audit.meaning.alone.evaluation import RULES
from derive.audit.meaning.alone.facts import StatedRange, is_indefinite
from derive.audit.meaning.alone.functions import KINKED
from derive.audit.meaning.alone.points import (
    BROAD,
    MIXED,
    SIGNED,
    UNIT,
    WIDE,
    Assignment,
    Environment,
    Interpretation,
    Key,
)
from derive.audit.meaning.alone.values import NotReal, Value
from derive.audit.syntax.comparing import differing_parts
from derive.audit.syntax.trees import Tree
from derive.audit.verdict.alone.link import ADDED, Link
from derive.audit.verdict.alone.solving import pinned
from derive.balls.formula import NoEnclosure

Sides = tuple[Tree, Tree]
_MAIN = [((UNIT, BROAD, MIXED, MIXED, BROAD)[seed % 5], seed) for seed in range(24)]
_NEEDED, _NEEDED_IF_LONG, _NEEDED_IF_COSTLY = 6, 4, 3  # points at which the sides are equal
_LONG = 600  # steps at one point
_MOST_MOVERS = 60
_SIGN_PATTERNS = 32
_NO_VALUE = (NotReal, NoEnclosure, ZeroDivisionError)


class Match(Enum):
    EQUAL = auto()
    DIFFERENT = auto()
    UNCLEAR = auto()  # the difference may be an error of the evaluation
    ONE_SIDED = auto()  # only one side is a real number
    UNDEFINED = auto()


@dataclass(frozen=True)
class Observation:
    """Up to a constant, `left` and `right` are the changes from `env` to `second`.

    For a factor, they are the changes of the logarithms.
    """

    match: Match
    env: Environment | None = None
    left: Value = None
    right: Value = None
    second: Environment | None = None

    @property
    def place(self) -> tuple[str, int]:
        assert self.env is not None
        return self.env.point.regime, self.env.point.seed

    @property
    def is_zero(self) -> bool:
        return all(cell.contains(0) for cell in values.entries(self.left))


class LinkTrial:
    """With `up_to`, the sides may differ by what does not change with the letters in `varied`."""

    def __init__(
        self,
        link: Link,
        reading: Interpretation,
        up_to: str | None = None,
        varied: frozenset[str] = frozenset(),
    ) -> None:
        self.link, self.reading, self.up_to, self.varied = link, reading, up_to, varied
        self.roles = link.roles_under(reading)
        whole = self.roles.sides[0], self.roles.sides[1]
        self.left, self.right = self.sides = differing_parts(*whole) if reading.is_core else whole
        trees = [*self.sides, *(d.body for d in reading.definitions)]
        self.nodes = [node for tree in trees for node in tree.nodes]
        kinds = {node.kind for node in self.nodes}
        self.has_derivative = bool(kinds & {"derivative", "prime"})
        self.held = self.roles.held(reading.definitions) if self.has_derivative else set()
        self.dependent = self.roles.dependent(reading.definitions) if self.has_derivative else set()
        self.dependent -= self.held
        self.has_laws = "moment" in kinds and chance.has_laws(self.roles, reading)
        self.has_unknown_terms = "term" in kinds or ("moment" in kinds and not self.has_laws)
        self.is_costly = self.has_laws or (not reading.termwise and "integral" in kinds)
        self.antiderivative = _antiderivative(*self.sides) if "integral" in kinds else None
        self.used: dict[object, None] = {}
        self.is_partly_undefined = False
        self._most_steps = 0
        self._envs: dict[object, Environment | None] = {}

    def under(self, reading: Interpretation) -> "LinkTrial":
        return LinkTrial(self.link, reading, self.up_to, self.varied)

    @cached_property
    def _marks(self) -> tuple[float, ...]:
        return tuple(float(n.text) for n in self.nodes if n.kind == "number" and float(n.text))

    def environment(
        self, regime: str, seed: int, varied: frozenset[str] = frozenset()
    ) -> Environment | None:
        if (memo := (regime, seed, varied)) not in self._envs:
            reading = self.reading
            point = Assignment(
                self.roles, reading, regime, seed, RULES, self.dependent, self._marks, varied
            )
            solved = pinned(point, reading.given) if reading.given else point
            env = Environment(replace(solved, used=self.used)) if solved else None
            self._envs[memo] = env if env and self._meets_the_restrictions(env) else None
        return self._envs[memo]

    def _meets_the_restrictions(self, env: Environment) -> bool:
        letters = self.roles.letters | self.roles.sizes
        for restriction in self.link.facts.restrictions if self.reading.stated else ():
            test = restriction.test
            is_own = restriction.origin.span is self.link.origin.span
            if (
                test.free_letters <= letters
                and not test.has("call", "moment", "term")
                and not is_own
            ):
                self.used[test] = None
                try:
                    if values.scalar(env.value(test)).is_zero():
                        return False
                except (*_NO_VALUE, values.Undecided):
                    return False
        return True

    def _value(self, side: Tree, envs: list[Environment]) -> Value | None:
        if self.antiderivative:
            side = Tree("derivative", "d", (side, self.antiderivative))
        try:
            value, *second = (env.value(side) for env in envs)
            if second and self.up_to == ADDED:
                value = values.add(second[0], -value)
            elif second:
                value = abs(values.scalar(second[0]) / values.scalar(value)).log()
        except _NO_VALUE:
            return None
        return value if all(cell.is_finite() for cell in values.entries(value)) else None

    def sample(self, regime: str, seed: int, sides: Sides | None = None) -> Observation:
        wanted = [frozenset(), self.varied][: 1 + bool(self.up_to)]
        envs = [env for varied in wanted if (env := self.environment(regime, seed, varied))]
        if len(envs) < len(wanted):
            return Observation(Match.UNDEFINED)
        for env in envs:
            env.point.steps = 0
        left, right = (self._value(side, envs) for side in sides or self.sides)
        self._most_steps = max(self._most_steps, envs[0].point.steps)
        if left is None or right is None:
            return Observation(Match.UNDEFINED if left is right else Match.ONE_SIDED)
        if self.has_derivative and values.shape(left) != values.shape(right):
            right = values.transposed(right)  # a gradient is a row for some, a column for others
        match = _compared(left, right)
        if match is Match.DIFFERENT and self._has_a_jacobian and values.is_array(right):
            if right.nrows() == right.ncols() and _compared(left, right.transpose()) is Match.EQUAL:
                match = Match.EQUAL
        return Observation(match, envs[0], left, right, *envs[1:])

    @cached_property
    def _has_a_jacobian(self) -> bool:
        """Only a vector's derivative in a vector is laid out in two ways by different authors."""
        below = [v for node in self.nodes if node.kind == "derivative" for v in node.kids[1:]]
        return bool(below) and all(v.kind != "name" or self.roles.rank(v) != 2 for v in below)

    def samples(self, sides: Sides | None = None) -> Iterator[Observation]:
        """At the main points where both sides have a value."""
        misses = 0
        for regime, seed in _MAIN:
            sample = self.sample(regime, seed, sides)
            if sample.match in (Match.EQUAL, Match.DIFFERENT):
                yield sample
                continue
            misses += 1
            self.is_partly_undefined |= sides is None and sample.match is Match.ONE_SIDED
            if misses > (3 if self.is_costly or self.reading.given else 18):
                return

    @cached_property
    def first(self) -> Observation | None:
        return next(self.samples(), None)

    @cached_property
    def counterexample(self) -> Observation | None:
        near = zip(self.samples(), range(self.needed), strict=False)
        return next((sample for sample, _ in near if sample.match is Match.DIFFERENT), None)

    def count(self, sides: Sides | None = None) -> int:
        """At how many main points in a row the sides are equal; 0 if they differ at one."""
        equal = 0
        for sample in self.samples(sides):
            if sample.match is Match.DIFFERENT:
                return 0
            if (equal := equal + 1) >= self.needed:
                break
        return equal

    def holds(self, sides: Sides | None = None) -> bool:
        return self.count(sides) >= min(self.needed, _NEEDED_IF_LONG)

    @property
    def needed(self) -> int:
        if not self.is_costly:
            return (_NEEDED_IF_LONG if self._is_long else _NEEDED) + 4 * (
                len(self.roles.free_indices) > 1 or self.is_kinked
            )
        return (
            _NEEDED_IF_COSTLY if self.first and self.first.env and self.first.env.point.drawn else 1
        )

    @property
    def _is_long(self) -> bool:
        return self._most_steps > _LONG

    @cached_property
    def is_kinked(self) -> bool:
        own = (
            n
            for n in self.nodes
            if n.kind == "cases" or (n.kind == "function" and n.text in KINKED)
        )
        return any(n.text != "abs" or not self.reading.arrays for n in own)

    @property
    def has_labels(self) -> bool:
        is_declared = any(isinstance(item, StatedRange) and item.members for item in self.used)
        return bool(is_declared or self.reading.labels or self.roles.labels)

    @property
    def is_vacuous(self) -> bool:
        """Whether two formulas are equal only because this reading makes both vanish."""
        reading, facts = self.reading, self.link.facts
        has_leaves = all(facts.leaves(side, frozenset()) for side in self.sides)
        may_be = self.up_to or (
            has_leaves
            and (self.has_derivative or reading.definitions or reading.ties or reading.given)
        )
        return bool(may_be) and all(
            s.is_zero for s, _ in zip(self.samples(), range(4), strict=False)
        )

    def movers(self, side: Tree) -> set[Key]:
        """The unknowns that a side's value changes with, at the first point."""
        assert self.first is not None and self.first.env is not None
        point = replace(self.first.env.point, drawn={}, used={}, steps=0)
        usual, found = Environment(point).value(side), set()
        unknowns = [key for key in point.drawn if key[0] not in self.roles.wholes]
        if self.is_costly or len(unknowns) > _MOST_MOVERS:
            return set(unknowns)
        for key in unknowns:
            moved = {**point.pinned, key: point.drawn[key] * arb(1.01)}
            try:
                value = Environment(replace(point, drawn={}, pinned=moved, steps=0)).value(side)
                found |= {key} if _compared(usual, value) is not Match.EQUAL else set()
            except _NO_VALUE:
                found.add(key)
        return found

    def holds_somewhere(self) -> bool:
        bars = [sum(node.text == "abs" for node in side.nodes) for side in self.sides]
        if bars[0] != bars[1] and not self.is_costly:  # the signs between them may be known
            if self.is_kinked and self.breaks(SIGNED, _SIGN_PATTERNS, Match.EQUAL):
                return True
        may_vary = (
            self.is_kinked
            or self.roles.free_indices
            or any(n.text in ("sqrt", "root") or n.kind == "either" for n in self.nodes)
        )
        near = zip(self.samples(), range(8 if may_vary and not self.is_costly else 0), strict=False)
        equal = [sample.match is Match.EQUAL for sample, _ in near]
        return sum(equal) * 4 >= max(len(equal), 1)

    def far_samples(self, regime: str, count: int) -> Iterator[Observation]:
        for seed in range(100, 100 + count):
            try:
                yield self.sample(regime, seed)
            except values.Undecided:  # such as an integral that diverges there
                self.is_partly_undefined = True

    def breaks(self, regime: str, count: int, *matches: Match) -> Observation | None:
        return next((own for own in self.far_samples(regime, count) if own.match in matches), None)

    def settled(self) -> "LinkTrial | Observation | None":
        """The trial that holds, with the signs that it needs, or a point where none does.

        It is None if too few points have a value.
        """
        if not self.holds():
            return self.counterexample
        if self.is_costly and self.needed == 1:
            return self
        signs = 1 if self.is_costly else 2 if self._is_long and not self.is_kinked else 6
        is_strict = not (self.is_costly or self.reading.arrays)
        bad = (Match.DIFFERENT, Match.ONE_SIDED) if is_strict else (Match.DIFFERENT,)
        trial = self
        if self.breaks(SIGNED, signs, *bad):
            trial = self._with_signs(signs, bad)
            if found := trial.breaks(SIGNED, signs, Match.DIFFERENT):
                return found
        sweeps = 0 if self.is_costly else 24 if self.is_kinked else 1 if self._is_long else 3
        return trial.breaks(WIDE, sweeps, Match.DIFFERENT) or trial

    def _unsigned(self) -> set[str]:
        """The unknowns whose sign and size the text leaves open."""
        drawn = {key[0] for env in self._envs.values() if env for key in env.point.drawn}
        free = {name for name, domain in self.link.facts.domains.items() if domain.is_free}
        return drawn - free - self.roles.wholes

    def _with_signs(self, count: int, bad: tuple[Match, ...]) -> "LinkTrial":
        needed = frozenset(self._unsigned())
        for name in sorted(needed)[:12]:
            other = self.under(replace(self.reading, positive=needed - {name}))
            needed -= {name} if not other.breaks(SIGNED, count, *bad) else set()
        trial = self.under(replace(self.reading, positive=needed))
        trial.used, trial.is_partly_undefined = self.used, self.is_partly_undefined
        return trial


def _antiderivative(left: Tree, right: Tree) -> Tree | None:
    """The variable, if an integral with no limits is said to be a function of it."""
    integrals = [n for side in (left, right) for n in side.nodes if n.kind == "integral"]
    if integrals and all(
        is_indefinite(n) and n.kids[0].form == integrals[0].kids[0].form for n in integrals
    ):
        variable = integrals[0].kids[0]
        if variable.text in left.free_letters | right.free_letters:
            return variable
    return None


def _compared(left: Value, right: Value) -> Match:
    if values.shape(left) != values.shape(right):
        if not any(isinstance(side, arb) and side.is_zero() for side in (left, right)):
            raise values.Misshapen
        matrix = left if values.is_array(left) else right
        left, right = matrix, matrix * 0
    pairs = list(zip(values.entries(left), values.entries(right), strict=True))
    size = max(max(a.abs_upper(), b.abs_upper()) for a, b in pairs)
    gaps = [a - b for a, b in pairs]
    if any(gap.abs_lower() > 1000 * gap.rad() + size * 1e-10 for gap in gaps):
        return Match.DIFFERENT
    is_tight = all(gap.rad() <= size * 1e-9 or gap.rad() < 1e-11 for gap in gaps)
    return Match.EQUAL if is_tight and all(gap.contains(0) for gap in gaps) else Match.UNCLEAR
