"""`X_objective`, for each `X_loss` whose gradient and Hessian diagonal are exported."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from derive.calculus.worksheet import Worksheet
from derive.codegen.python.wrapping import wrap
from derive.codegen.training.rules import inputs
from derive.codegen.training.samples import SampleDependence, batches, unshared
from derive.core.entries import Export
from derive.core.exports import AND_GRAD, gradient_inputs
from derive.core.nodes import Slope
from derive.core.symbols import Choice, Given, Labels
from derive.core.variable import Var


@dataclass(frozen=True)
class Objective:
    loss: Export
    gradient: Export
    diagonal: Export
    scores: Var
    is_sum: bool
    coupling: str

    @property
    def name(self) -> str:
        return _name(self.loss)

    @property
    def labels(self) -> Var | None:
        """What the booster's labels stand for: classes if there are any, else the first column."""
        others = [var for var in self.loss.arguments if var != self.scores and _is_rows(var)]
        return min(others, key=lambda var: not isinstance(var, Labels | Choice), default=None)

    @property
    def fixed(self) -> list[Var]:
        """The objective's own arguments."""
        return [var for var in inputs(self.loss) if var not in (self.scores, self.labels)]

    @property
    def signature(self) -> str:
        plain = [_parameter(var) for var in self.fixed if var not in self.loss.floors]
        # All scores are equal in the first round, and a booster's scores are of order 1.
        floors = [f"{var.name}: float = 1.0" for var in self.loss.floors]
        text = f"{self.name}({', '.join(plain + (['*', *floors] if floors else []))})"
        return "\n".join(wrap("def ", text, "", " -> _Objective:"))

    @property
    def body(self) -> str:
        supplied = [self.scores, *([] if self.labels is None else [self.labels])]
        fixed = ", ".join(f"{var.name}={var.name}" for var in self.fixed)
        items = [f'"{self.name}"', self.gradient.name, self.diagonal.name]
        items += [f"_named({fixed})", *(f'"{var.name}"' for var in supplied)]
        if (place := gradient_inputs(self.gradient).index(self.scores) + 1) > 1:
            items.append(f"place={place}")
        lists = {
            "unused": [var for var in inputs(self.loss) if var not in inputs(self.diagonal)],
            "matrices": [var for var in supplied if len(var.axes) > 1],
            "transposed": [var for var in supplied if not var.dimensions[0].of_samples],
        }
        for key, members in lists.items():
            names = ", ".join(f'"{var.name}"' for var in members)
            items += [f"{key}=({names}{',' * (len(members) == 1)})"] * bool(members)
        items += ["is_sum=True"] * self.is_sum
        items += [f'coupling="{self.coupling}"'] * bool(self.coupling)
        return "\n".join(wrap("return ", f"_Objective({', '.join(items)})", "    "))


def objectives(sheet: Worksheet, exports: Sequence[Export]) -> Iterator[Objective]:
    by_name, samples = {export.name: export for export in exports}, SampleDependence(sheet)
    for loss in exports:
        gradient = by_name.get(loss.name + AND_GRAD)
        if not loss.name.endswith("_loss") or gradient is None or _name(loss) in by_name:
            continue
        if len(batches(loss)) != 1 or unshared(loss) or inputs(gradient) != inputs(loss):
            continue
        found = (
            (scores, other)
            for scores in filter(_is_rows, gradient_inputs(gradient))
            for other in exports
            if _is_diagonal(other, loss, scores) and gradient.results[:1] == loss.results
        )
        if pair := next(found, None):
            (scores, diagonal), (batch,), (value,) = pair, batches(loss), loss.results
            coupling = "pairs" if samples.has_pairs(value, batch) else "statistics"
            coupling *= not samples.is_separable(value, batch)
            is_sum = bool(samples.growth(value, batch) >= 1)
            yield Objective(loss, gradient, diagonal, scores, is_sum, coupling)


def _name(loss: Export) -> str:
    return loss.name.removesuffix("_loss") + "_objective"


def _is_rows(var: Var) -> bool:
    """Whether a booster could supply it: a number for each sample, or a row."""
    return len(var.axes) <= 2 and any(axis.of_samples for axis in var.axes)


def _is_diagonal(export: Export, loss: Export, scores: Var) -> bool:
    outer = export.results[0].definition
    if len(export.results) > 1 or not isinstance(outer, Slope) or outer.args[1:] != (scores,):
        return False
    inner = getattr(outer.args[0], "definition", outer.args[0])
    return inner == Slope(loss.results[0], scores) and set(inputs(export)) <= set(inputs(loss))


def _parameter(var: Var) -> str:
    text = f"{var.name}: {'Any' if var.axes else 'int' if var.is_whole else 'float'}"
    if isinstance(var, Given) and var.default is not None:
        text += f" = {int(var.default) if var.is_whole else float(var.default)!r}"
    return text
