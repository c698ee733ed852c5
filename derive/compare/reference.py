"""The export that a function is held to: its results, its test points and its true values."""

from collections.abc import Callable, Iterator
from typing import Any

from sympy import S

from derive.authoring.loading import load
from derive.core.errors import DerivationError
from derive.core.exports import AND_GRAD, gradient_input
from derive.core.policy import DEFAULT, Policy
from derive.core.symbols import Column, Given, Labels, Vector
from derive.core.variable import Var
from derive.oracle.points import Point, ends, is_valid, ordinary_point
from derive.verify.accuracy import Expected
from derive.verify.bench import Bench
from derive.verify.probes import Kind, Probe
from derive.verify.verifier import Verifier

_SEEDS = 6
# Mild enough that any right formula keeps its digits, so a miss here is a wrong formula.
_RESHAPINGS: tuple[Callable[[float], float], ...] = (
    lambda x: -x,
    lambda x: 3 * x,
    lambda x: x / 20,
    lambda x: x + 5,
    lambda x: float(round(2 * x)) / 2,
)


class Reference:
    """`spec` is WHAT.EXPORT. A loss brings its gradient along, whichever twin is named."""

    def __init__(self, spec: str, policy: Policy = DEFAULT) -> None:
        what, _, name = spec.rpartition(".")
        if not what or name == "py":
            raise DerivationError(
                f"--with takes WHAT.EXPORT, such as {spec}.NAME for one of its functions"
            )
        derivation = load(what).derivation
        exports = derivation.exports
        if name not in exports:
            listed = f"choose from: {', '.join(exports)}" if exports else "add one with d.export"
            raise DerivationError(f"{what} exports no '{name}'; {listed}")
        self.export = exports[name]
        twin = exports.get(name + AND_GRAD, self.export)
        same = twin.arguments == self.export.arguments and twin.results[:1] == self.export.results
        self._full = twin if same and gradient_input(twin) is not None else self.export
        self.results = self._full.results
        self.wrt = gradient_input(self._full)
        self.names = [result.name for result in self.results]
        if self.wrt is not None:
            self.names = ["value", "gradient"]
        self.verifier = Verifier(derivation, policy)
        self._bench = Bench(self.verifier)
        for result in self.results:
            if not self.verifier.evidence(result).holds:
                raise DerivationError(
                    f"'{result}' is not verified, so it is no reference; run: derive check {what}"
                )

    def shape(self, part: int, point: Point) -> tuple[int, ...]:
        last = self.verifier.oracle.places(self.results[part], point)[-1]
        return tuple(index + 1 for index in last.values())

    def expected(self, point: Point, parts: int) -> list[Expected]:
        """The first results' true values. Raises Undefined or Unreliable where there are none."""
        probe = Probe(Kind.EXTREME, "", point)
        self._bench.require(self._full, probe)
        found = [self._bench.expected(result, probe) for result in self.results[:parts]]
        for expected in found:
            expected.settled(range(len(expected.places)))
        return found

    def points(self, takes: Callable[[Var], bool]) -> Iterator[tuple[str | None, Point]]:
        """Each point, with what is extreme about it; None for an ordinary one.

        An optional input for which `takes` is false stays at its default.
        """
        symbols = list(self.export.arguments)
        defaults = {var: float(var.default) for var in symbols if not takes(var)}
        absent = [floor for floor in self.export.floors if not takes(floor)]
        points: list[tuple[str | None, Point]] = [(None, p) for p in _ordinary(symbols)]
        for probe in self._bench.plan(self._full).probes:
            point, extreme = probe.point, None if probe.kind is Kind.ORDINARY else probe.phrase
            if probe.kind not in (Kind.ORDINARY, Kind.EXTREME) and "constant" not in probe.phrase:
                continue
            if all(point != other for _, other in points) and point.keys().isdisjoint(absent):
                floored = not point.keys().isdisjoint(self.export.floors)
                # The author's examples tend to lie in the tails.
                where = None if floored else extreme or "the derivation's example applies"
                points.append((where, point))
        return ((extreme, {**point, **defaults}) for extreme, point in points)


def _ordinary(symbols: list[Var]) -> Iterator[Point]:
    """Irregular points, and mild changes that show a formula that is right in one region only."""
    yield from (ordinary_point(symbols, seed) for seed in range(_SEEDS))
    base = ordinary_point(symbols, 0)
    for var, value in base.items():
        changes: list[Any] = []
        if isinstance(var, Labels) or var.is_whole:
            continue
        if isinstance(var, Given) and var.domain == S.Reals:
            changes = [-7.3, -0.4, 0.3, 6.1]
        elif isinstance(var, Given):
            low, high = ends(var, base)
            changes = [round(low + share * min(high - low, 8), 6) for share in (0.02, 0.5, 0.95)]
        elif isinstance(var, Column):
            changes = [tuple(round(f(x), 6) for x in value) for f in _RESHAPINGS]
        elif isinstance(var, Vector) and not var.range:
            changes = [tuple(round(f(x), 6) for x in value) for f in _RESHAPINGS[:3]]
        yield from filter(is_valid, ({**base, var: changed} for changed in changes))
