"""Points on both sides of every branch, clamp and kink, solved for from the definitions."""

import itertools
import math
import random
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import sympy as sp
from mpmath import mp
from sympy import Expr

from derive.core.conditions import is_selection, parts
from derive.core.expressions import KINKED
from derive.core.nodes import Node, Slope, Unmasked
from derive.core.variable import Var
from derive.oracle.copies import Copies
from derive.oracle.frame import Place
from derive.oracle.lines import SearchLine, lines
from derive.oracle.ordered import is_covered
from derive.oracle.points import Point, is_valid, nudged, ordinary_point
from derive.oracle.reference import Oracle
from derive.oracle.search import crossing, dip
from derive.oracle.special import Real
from derive.oracle.tracing import BRANCHING, BranchRecord, Switch, Way, ways_of

_STEPS = 60_000  # of the oracle's, for kinks. A branch that is not yet reached gets four times that
_KINKS = 12  # after so many, only a point that shows a new way is kept
_KINKS_PER_SWITCH = 2
_NEAR, _DEEP = 2.0**-10, 0.37
_ROUNDING = 2.0**-46
_REPORTED = KINKED


@dataclass(frozen=True)
class BranchPoint:
    point: Point
    phrase: str
    on_kink: bool = False
    focus: Place = field(default_factory=dict)  # the entry that was moved there


@dataclass(frozen=True)
class Exploration:
    points: list[BranchPoint]
    unreached: list[Way]


def explore(
    oracle: Oracle,
    expr: Expr,
    symbols: Iterable[Var],
    starts: Iterable[Point] = (),
    longest: float = math.inf,
    held: Collection[Var] = (),
) -> Exploration:
    """The points that `starts`, or else an ordinary point, leave to be tried.

    No axis gets more than `longest` members, and the inputs `held` stay as they are.
    """
    if not oracle.contains(expr, *BRANCHING):
        return Exploration([], [])
    search = _BranchSearch(oracle, expr, longest, held)
    search.run(list(starts) or [ordinary_point(symbols, 0)])
    return Exploration(search.points, search.unreached())


def differentiated(oracle: Oracle, expr: Expr, point: Point) -> set[Var]:
    """The inputs that the derivatives in `expr` move. One in a named quantity may move any."""
    slopes = oracle.graph.behind(expr).atoms(Slope)
    wrt = {slope.symbol for slope in slopes}
    return wrt if wrt <= point.keys() else set(point)


def on_kink(oracle: Oracle, expr: Expr, point: Point) -> bool:
    """Whether a branch changes within rounding of `point`, in an input that a derivative moves."""
    if not oracle.contains(expr, Slope) or not oracle.contains(expr, *BRANCHING):
        return False
    reach, moving = oracle.graph.reach, differentiated(oracle, expr, point)
    signs: dict[Any, Real] = {}
    has_copies = any(isinstance(value, Copies) for value in point.values())
    for size in (0, _ROUNDING, -_ROUNDING):
        trace = oracle.trace(expr, nudged(point, moving, size, random.Random(0), zeros=True))
        for key, margin in trace.margins.items() if trace else ():
            # No nudge parts copies, which move together, or moves an exact number.
            is_rigid = has_copies or isinstance(key[0].node, sp.Eq | sp.Ne)
            if is_rigid and not margin and not reach(key[0].node).isdisjoint(moving):
                return True
            if signs.setdefault(key, mp.sign(margin)) != mp.sign(margin):
                return True
    return False


class _BranchSearch:
    """Follows one line at a time, and goes on from each point that shows something new."""

    def __init__(self, oracle: Oracle, expr: Expr, longest: float, held: Collection[Var]) -> None:
        self._oracle, self._expr, self._longest, self._held = oracle, expr, longest, held
        self.points: list[BranchPoint] = []
        self._frontier: list[tuple[int, Iterator[SearchLine]]] = []  # each with its promise
        self._ways: set[Way] = set()
        self._seen: set[Any] = set()  # each switch with a sign, and each pattern of truths
        self._kinks: dict[Switch, int] = {}
        self._steps = 0

    def unreached(self) -> list[Way]:
        met = {way.node for way in self._ways} | {switch.node for switch in self._kinks}
        graph = self._oracle.graph
        branching = (x for x in met if isinstance(x, _REPORTED) and not is_covered(graph, x))
        every = (way for node in sp.ordered(branching) for way in ways_of(node))
        return [way for way in every if way not in self._ways and not _leaves_out(way)]

    def run(self, starts: list[Point]) -> None:
        for point in starts:
            if trace := self._trace(point):
                self._learn(trace)
        for line in self._lines(starts[0]):
            is_open = not self._kinks or any(self._is_open(s, line) for s in self._kinks)
            if is_open and not self._is_spent():
                self._follow(line)
        self._frontier.insert(0, (0, self._lines(starts[0])))
        while self._frontier and self.unreached() and not self._is_spent():
            best = max(self._frontier, key=lambda entry: entry[0])
            if following := next(best[1], None):
                self._follow(following)
            else:
                self._frontier.remove(best)

    def _lines(self, point: Point) -> Iterator[SearchLine]:
        found = lines(point, self._oracle.graph.reach(self._expr), self._longest)
        return (line for line in found if line.var not in self._held)

    def _is_spent(self) -> bool:
        return self._steps > _STEPS and (self._steps > 4 * _STEPS or not self.unreached())

    def _is_open(self, switch: Switch, line: SearchLine) -> bool:
        """Whether the line may yet find its kink."""
        if switch.node.has(Unmasked):
            return False
        reach = self._oracle.graph.reach(sp.Tuple(switch.node, *switch.calls))
        return not self._kinks[switch] and line.var in reach

    def _trace(self, point: Point) -> BranchRecord | None:
        trace = self._oracle.trace(self._expr, point) if is_valid(point) else None
        self._steps += 10 + (trace.steps if trace else 0)
        return trace

    def _learn(self, trace: BranchRecord) -> bool:
        """Whether it shows anything new."""
        signs = {(switch, margin > 0) for (switch, _), margin in trace.margins.items() if margin}
        known = len(self._ways) + len(self._seen)
        self._ways |= trace.ways
        self._seen |= signs | trace.patterns
        for switch, _ in trace.margins:
            self._kinks.setdefault(switch, 0)
        return len(self._ways) + len(self._seen) > known

    def _follow(self, line: SearchLine) -> None:
        traces: dict[Any, BranchRecord | None] = {}

        def at(t: Any) -> BranchRecord | None:
            if t not in traces:
                traces[t] = self._trace(line.point_at(t))
            return traces[t]

        def keep(t: Any, phrase: str, always: bool = False, kink: bool = False) -> None:
            if trace := at(t):
                is_new, point = self._learn(trace), line.point_at(t)
                if is_new or always:
                    self.points.append(BranchPoint(point, phrase, kink, line.focus))
                if is_new:
                    met = {switch for switch, _ in trace.margins}
                    promise = len(met) + sum(sum(truths) for _, *truths in trace.patterns)
                    self._frontier.append((promise, self._lines(point)))

        for t in line.stops:
            at(t)
        earlier = {switch for switch, count in self._kinks.items() if count}
        roots = []
        for switch, root in self._roots(line, traces, at, earlier):
            roots.append(root)
            self._kinks[switch] = self._kinks.get(switch, 0) + 1
            wanted = switch not in earlier and self._kinks[switch] <= _KINKS_PER_SWITCH
            wanted &= sum(map(bool, self._kinks.values())) <= _KINKS
            size = abs(root) or 1
            for share, sign in itertools.product((_DEEP, _NEAR), (1, -1)):
                step = (
                    max(1, round(size * share * (share == _DEEP))) if line.whole else size * share
                )
                keep(
                    root + sign * step,
                    f"{_named(switch)} is near its kink",
                    wanted and share == _NEAR,
                )
            kink = _exactly(root, switch)
            keep(kink, f"{_named(switch)} is on its kink", wanted, kink=not line.whole)
        for a, b in itertools.pairwise(sorted(roots)):  # a window may lie between two
            at((a + b) // 2 if line.whole else (a + b) / 2)
        ordered = sorted(t for t, trace in traces.items() if trace and not isinstance(t, Expr))
        home = sum(t < line.start for t in ordered)
        for _, t in sorted(enumerate(ordered), key=lambda pair: abs(pair[0] - home)):
            keep(t, "another branch is taken")

    def _roots(
        self,
        line: SearchLine,
        traces: dict[Any, BranchRecord | None],
        at: Callable[[Any], BranchRecord | None],
        earlier: set[Switch],
    ) -> Iterator[tuple[Switch, Any]]:
        """Where switches change sign. Inner ones come first, and lead to the others' windows."""
        keys = dict.fromkeys(key for trace in traces.values() if trace for key in trace.margins)
        solved: set[Switch] = set()
        for key in keys:
            switch = key[0]
            if self._is_spent():
                return
            if switch in solved or (switch in earlier and not self.unreached()):
                continue

            def margin(t: Any, key: Any = key) -> Real | None:
                return trace.margins.get(key) if (trace := at(t)) else None

            known = [(t, m) for t in sorted(traces) if (m := margin(t)) is not None]
            one_sided = not {(switch, True), (switch, False)} <= self._seen
            if one_sided and not line.whole and (t := dip(margin, known)) is not None:
                known = sorted([*known, (t, margin(t))])
            brackets = [
                (a, b)
                for (a, first), (b, second) in itertools.pairwise(known)
                if mp.sign(first) != mp.sign(second)
            ]
            brackets.sort(key=lambda ends: min(abs(t - line.start) for t in ends))
            roots: set[Any] = set()
            for a, b in brackets:
                if len(roots) == _KINKS_PER_SWITCH:
                    break
                if (root := crossing(margin, a, b, line.whole)) not in roots:
                    solved.add(switch)
                    roots.add(root)
                    yield switch, root


def _leaves_out(way: Way) -> bool:
    """Points with gaps take such a way, unless an outer condition has left the term out already."""
    return way.number == 1 and is_selection(parts(way.node)[1])


def _exactly(root: Any, switch: Switch) -> Any:
    """No float equals the 0.1 of `Eq(x, 0.1)`, but it is what the nearest one stands for."""
    if isinstance(switch.node, sp.Eq | sp.Ne) and isinstance(root, float):
        for side in switch.node.args:
            if side.is_Rational and float(side) == root and sp.Rational(root) != side:
                return side
    return root


def _named(switch: Switch) -> str:
    text = "" if switch.node.has(Node) else str(switch.node)
    return text if 0 < len(text) <= 60 else "a branch"
