"""The export that a function is held to: its results, its test points and its true values."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from sympy import Expr, S

from derive.accuracy.plan import Category, Probe, Region
from derive.accuracy.references import References
from derive.authoring.loading import load
from derive.core.entries import Export
from derive.core.errors import DerivationError
from derive.core.exports import AND_GRAD, gradient_inputs
from derive.core.expressions import total_over
from derive.core.nodes import Slope
from derive.core.policy import DEFAULT, Policy
from derive.core.record import Record
from derive.core.symbols import Auxiliary, Given, Quantity, Vector
from derive.core.variable import Var
from derive.oracle.copies import Copies
from derive.oracle.gaps import with_padding
from derive.oracle.points import Point, ends, is_real, is_valid, lengths, mapped, ordinary_point
from derive.oracle.special import Undefined, Unreliable
from derive.verify.verifier import Verifier

_SEEDS = 6
_LONGEST = 2_500  # hand-written code may well need a number for each pair of samples
# Mild enough that any right formula keeps its digits, so a miss here is a wrong formula.
_RESHAPINGS: tuple[Callable[[float], float], ...] = (
    lambda x: -x,
    lambda x: 3 * x,
    lambda x: x / 20,
    lambda x: x + 5,
    lambda x: float(round(2 * x)) / 2,
)


@dataclass(frozen=True)
class Results:
    """What a function may return for the export."""

    export: Export  # with every result that can be judged
    names: tuple[str, ...]
    least: int  # how many of them it must return, if autodiff does not supply the rest
    wrt: tuple[Var, ...] = ()  # if any, the results are a value and its gradients in these
    is_optional: bool = False  # the export has no gradient, so the function need have none


class Reference:
    """A loss brings its gradient along, whichever twin is named."""

    def __init__(self, derivation: Record, name: str, what: str, policy: Policy = DEFAULT) -> None:
        exports = derivation.exports
        loss = name.removesuffix("_objective") + "_loss"
        name = loss if name not in exports and loss in exports and "_objective" in name else name
        if name not in exports:
            listed = f"choose from: {', '.join(exports)}" if exports else "add one with d.export"
            raise DerivationError(f"{what} exports no '{name}'; {listed}")
        self.export = exports[name]
        twin = exports.get(name + AND_GRAD, self.export)
        same = twin.arguments == self.export.arguments and twin.results[:1] == self.export.results
        self._full = twin if same and gradient_inputs(twin) else self.export
        self.verifier = Verifier(derivation, policy)
        self._references: dict[tuple[Any, ...], References] = {}
        for result in self._full.results:
            if not self.verifier.evidence(result).holds:
                raise DerivationError(
                    f"'{result}' is not verified, so it is no reference; run: derive check {what}"
                )

    @cached_property
    def results(self) -> Results:
        export, least = self._full, len(self.export.results)
        if wrt := gradient_inputs(export):
            names = ["gradient"] if len(wrt) == 1 else [f"gradient in {var}" for var in wrt]
            return Results(export, ("value", *names), least, wrt)
        value, *others = export.results
        reals = sorted(filter(is_real, export.wrt or export.arguments), key=lambda v: not v.axes)
        oracle = self.verifier.definitions
        is_plain = not oracle.contains(value, Slope) and not oracle.is_costly(value)
        if others or export.constant or not reals or not is_plain:
            return Results(export, tuple(result.name for result in export.results), least)
        total = total_over(value, value.dimensions)
        export = replace(export, results=(value, _slope(total, reals[0])))
        gradient = "gradient of its sum" if value.axes else "gradient"
        return Results(export, (value.name, gradient), 1, (reals[0],), is_optional=True)

    @cached_property
    def objective(self) -> Results | None:
        """What a booster takes: the gradient and the Hessian's diagonal, of the summed loss."""
        wrt, loss = gradient_inputs(self._full)[:1], self._full.results[0]
        if not wrt or not wrt[0].axes or not (batch := wrt[0].dimensions[0]).of_samples:
            return None
        if batch.is_ordered:  # no objective is generated for it
            return None
        point, oracle = ordinary_point(self.export.arguments, 0), self.verifier.definitions
        doubled = {**point, batch.whole.size: Copies((2,) * lengths(point)[batch])}
        try:
            once, twice = (oracle.values(loss, at, [{}], 15)[0] for at in (point, doubled))
        except (Undefined, Unreliable):
            return None
        is_sum = abs(twice) > 1.5 * abs(once)
        gradient = _slope(loss if is_sum else batch.whole.size * loss, wrt[0])
        export = replace(self._full, results=(gradient, _slope(gradient, wrt[0])))
        return Results(export, ("gradient", "Hessian"), 2)

    def references(self, held: Point) -> References:
        if (key := tuple(held.items())) not in self._references:
            point = ordinary_point(self.export.arguments, 0, held)
            for var in held:
                if not is_valid({**ordinary_point([var], 0, {var: held[var]}), var: point[var]}):
                    raise DerivationError(f"{held[var]!r} is outside the domain of '{var}'")
            self._references[key] = References(self.verifier, Region(held, _LONGEST), alone=True)
        return self._references[key]

    def probes(self, results: Results, held: Point, takes: Callable[[Var], bool]) -> list[Probe]:
        """A floor that the function does not take stays at zero."""
        absent = [floor for floor in self.export.floors if not takes(floor) and floor not in held]
        probes = self.ordinary(held)
        known = [probe.point for probe in probes]
        for probe in self.references(held).plan(results.export).probes:
            if probe.point in known or not probe.point.keys().isdisjoint(absent):
                continue
            if probe.category is Category.ORDINARY and probe.point.keys().isdisjoint(
                self.export.floors
            ):
                # The author's examples tend to lie in the tails.
                probe = Probe(Category.EXTREME, "the derivation's example applies", probe.point)
            probes.append(probe)
        return probes

    def ordinary(self, held: Point) -> list[Probe]:
        points = list(_ordinary(list(self.export.arguments), held))
        padded = ({**with_padding(point), **held} for point in points[:2])
        points += [point for point in padded if point not in points]
        return [Probe(Category.ORDINARY, "inputs are ordinary", point) for point in points]


def named(spec: str, policy: Policy = DEFAULT) -> Reference:
    """`spec` is WHAT.EXPORT."""
    what, _, name = spec.rpartition(".")
    if not what or name == "py":
        raise DerivationError(
            f"name the export as WHAT.EXPORT, such as {spec}.NAME for one of its functions"
        )
    return Reference(load(what).derivation, name, what, policy)


def _slope(of: Expr, wrt: Var) -> Quantity:
    slope = Auxiliary(f"slope_in_{wrt}")
    slope.definition, slope.axes, slope.order = Slope(of, wrt), wrt.axes, wrt.dimensions
    return slope


def _ordinary(symbols: list[Var], held: Point) -> Iterator[Point]:
    """Irregular points, and mild changes that show a formula that is right in one region only."""
    yield from (ordinary_point(symbols, seed, held) for seed in range(_SEEDS))
    base = ordinary_point(symbols, 0, held)
    for var, value in base.items():
        changes: list[Any] = []
        if not is_real(var) or var in held:
            continue
        if isinstance(var, Given) and var.domain == S.Reals:
            changes = [-7.3, -0.4, 0.3, 6.1]
        elif isinstance(var, Given):
            low, high = ends(var, base)
            span = min(high - low, 8)
            start = low if low > -float("inf") else high - span
            changes = [round(start + share * span, 6) for share in (0.02, 0.5, 0.95)]
        elif not isinstance(var, Vector) or not var.range:
            for f in _RESHAPINGS[:3] if isinstance(var, Vector) else _RESHAPINGS:
                changes.append(mapped(value, lambda x, _, f=f: round(f(x), 6)))  # type: ignore[misc]
        yield from filter(is_valid, ({**base, var: changed} for changed in changes))
