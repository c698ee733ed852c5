"""The table from which a PyTorch or JAX module's wrappers learn about its functions."""

from collections.abc import Mapping, Sequence

from derive.calculus.worksheet import Worksheet
from derive.codegen.ir import Program, ResultShape, is_batch
from derive.codegen.python.wrapping import filled
from derive.codegen.training import rules
from derive.codegen.training.private import terms_name
from derive.codegen.training.samples import SampleDependence, batches
from derive.core.entries import Export
from derive.core.exports import AND_GRAD
from derive.core.indices import Axis
from derive.core.symbols import Choice, Labels, Quantity
from derive.core.variable import Var


def kind(var: Var, program: Program) -> str:
    if var.axes or ResultShape.ELEMENTWISE in program.shapes:
        return "classes" if isinstance(var, Labels | Choice) else "values"
    return "int" if var.is_whole else "float"


def is_private(export: Export) -> bool:
    return export.name.startswith("_")


def body_name(export: Export) -> str:
    return f"_derived{export.name}" if is_private(export) else f"_compute_{export.name}"


class FormulaTable:
    """Each program comes with the worksheet that it was lowered from."""

    def __init__(self, programs: Sequence[tuple[Program, Worksheet]]) -> None:
        self.exports = [program.export for program, _ in programs]
        self._samples = {
            program.export.name: SampleDependence(sheet) for program, sheet in programs
        }

    def terms(self, export: Export) -> str:
        return terms_name(export) if terms_name(export) in self._samples else ""

    def loss_of(self, export: Export) -> str:
        """The name of the function that an X_and_grad repeats, with the same arguments."""
        alike = (x.name for x in self.exports if rules.inputs(x) == rules.inputs(export))
        return next((name for name in alike if name + AND_GRAD == export.name), "")

    def rules(self, export: Export) -> list[rules.Factor | rules.JacobianProducts]:
        return rules.rules(export, self.exports, self._samples[export.name])

    def powers(self, export: Export) -> list[int] | None:
        """For each result, p, if it is n**p times terms of one sample each, or times their sum."""
        samples, axes = self._samples[export.name], batches(export)
        is_apart = len(axes) == 1 and all(
            isinstance(item, Quantity) and samples.is_apart(item, axes[0])
            for item in export.requires
        )
        found = [samples.power(result, axes[0]) if is_apart else None for result in export.results]
        return None if None in found else [power or 0 for power in found]

    def row(self, program: Program, parts: Sequence[str], options: Mapping[str, str]) -> str:
        """The statement that enters a function, given the text of its checks, body and inputs."""
        export, found = program.export, self.rules(program.export)
        title = (export.note if is_private(export) else export.name).removesuffix(AND_GRAD)
        places = rules.inputs(export)
        likes = [None if like is None else places.index(like) for like in program.likes]
        powers = ("share" in options and self.powers(export)) or [0] * len(likes)
        results = zip(export.results, likes, powers, strict=True)
        entries = []
        for rule in found:
            maker, fields = _rule(rule, export, "share" in options)
            entries.append(
                (f"({rule.result}, {places.index(rule.argument)}): {maker}(", fields, ")")
            )
        twin = rules.twin(export, found)
        items = [
            f'"{title}"',
            *parts,
            ("[", [_slot(result, like=like, power=power) for result, like, power in results], "]"),
            ("{", entries, "}"),
            *([f'twin="{twin.name}"'] if twin else []),
            *(f"{key}={text}" for key, text in options.items()),
        ]
        return filled(f'_FORMULAS["{export.name}"] = _Formula(', items, ")")


def input_slots(program: Program) -> list[str]:
    return [_slot(var, kind=kind(var, program)) for var in rules.inputs(program.export)]


def _axis_name(axis: Axis) -> str:
    """That of a grid is its length, or the argument that gives it."""
    base = axis.base
    name = str(base.points) if base.points is not None else axis.name
    return name if base is axis else f"{name}:{axis.position}"


def _samples(var: Var) -> int | None:
    return next((k for k, axis in enumerate(var.dimensions) if is_batch(axis)), None)


def _slot(var: Var, kind: str = "values", like: int | None = None, power: int = 0) -> str:
    axes = "".join(f'"{_axis_name(axis)}", ' for axis in var.dimensions)
    items = [f'"{var.name}"']
    items += [f"({axes[:-2] if var.dimensions[1:] else axes[:-1]})"] * bool(axes)
    items += [f"samples={_samples(var)}"] * (_samples(var) is not None)
    items += [f'kind="{kind}"'] * (kind != "values") + [f"like={like}"] * (like is not None)
    items += [f"power={power}"] * bool(power)
    return f"_Slot({', '.join(items)})"


def _rule(
    rule: rules.Factor | rules.JacobianProducts, export: Export, shared: bool
) -> tuple[str, list[str]]:
    """`ranks` makes up for the averaging of gradients over processes that share a batch."""
    result, argument = export.results[rule.result], rule.argument
    ranks = shared * ((_samples(argument) is not None) - (_samples(result) is not None))
    if isinstance(rule, rules.JacobianProducts):
        sides = [f'("{x.name}", "{rules.direction(x)}")' for x in (rule.pull, rule.push)]
        return "_Product", sides + [f"ranks={ranks}"] * bool(ranks)
    summed = tuple(k for k, axis in enumerate(argument.dimensions) if axis not in result.axes)
    extras = [f"summed={summed}"] * bool(summed) + ["ranks=1"] * (ranks > 0)
    return "_Factor", [f'"{rule.function.name}"', str(rule.place), *extras]
