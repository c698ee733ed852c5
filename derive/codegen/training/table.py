"""The table from which a PyTorch or JAX module's wrappers learn about its functions."""

from collections.abc import Iterator, Sequence

from derive.calculus.worksheet import Worksheet
from derive.codegen.ir import Program, Shape
from derive.codegen.python.wrapping import wrap
from derive.codegen.training import rules
from derive.codegen.training.precision import suits_float32
from derive.codegen.training.private import terms_name
from derive.codegen.training.samples import Samples, batches, unshared
from derive.core.entries import Export
from derive.core.indices import Axis
from derive.core.symbols import Choice, Labels, Quantity
from derive.core.variable import Var


def kind(var: Var, program: Program) -> str:
    if var.axes or Shape.ELEMENTWISE in program.shapes:
        return "classes" if isinstance(var, Labels | Choice) else "values"
    return "int" if var.is_whole else "float"


def body_name(export: Export) -> str:
    return f"_compute_{export.name}"


def is_private(export: Export) -> bool:
    return export.name.startswith("_")


class Table:
    """Each program comes with the worksheet that it was lowered from."""

    def __init__(self, programs: Sequence[tuple[Program, Worksheet]]) -> None:
        self.exports = [program.export for program, _ in programs]
        self._samples = {program.export.name: Samples(sheet) for program, sheet in programs}

    def terms(self, export: Export) -> str:
        return terms_name(export) if terms_name(export) in self._samples else ""

    def rules(self, export: Export) -> list[rules.Factor | rules.Product]:
        return rules.rules(export, self.exports, self._samples[export.name])

    def row(self, program: Program) -> str:
        """The statement that enters a function in the table."""
        export = program.export
        found = self.rules(export)
        twin, vector = rules.twin(export, found), rules.direction(export)
        texts = {
            "title": export.note if is_private(export) else "",
            "twin": twin.name if twin else "",
            "vector": vector.name if vector else "",
            "terms": self.terms(export),
            "unshared": unshared(export),
        }
        flags = {"elementwise": Shape.ELEMENTWISE in program.shapes, "constant": export.constant}
        flags["stable"] = suits_float32(program)
        items = [
            body_name(export),
            _list([_input(var, program) for var in rules.inputs(export)]),
            _list(list(self._outputs(program))),
            *([_list([_rule(rule) for rule in found])] if found else []),
            *([f"batches={_list(_names(batches(export)))}"] if batches(export) else []),
            *(f'{key}="{text}"' for key, text in texts.items() if text),
            *(f"{key}=True" for key, holds in flags.items() if holds),
        ]
        formula = f"_Formula({', '.join(items)})"
        return "\n".join(wrap(f'_FORMULAS["{export.name}"] = ', formula, ""))

    def _outputs(self, program: Program) -> Iterator[str]:
        export = program.export
        samples, axes = self._samples[export.name], batches(export)
        is_apart = len(axes) == 1 and all(
            isinstance(item, Quantity) and samples.is_apart(item, axes[0])
            for item in export.requires
        )
        for result, like in zip(export.results, program.likes, strict=True):
            items = _names(result.dimensions) + [f'like="{like}"'] * (like is not None)
            if is_apart and (power := samples.power(result, axes[0])) is not None:
                items.append(f"power={power}")
            yield f"_Output({', '.join(items)})"


def _list(items: Sequence[str]) -> str:
    return f"[{', '.join(items)}]"


def _names(axes: Sequence[Axis]) -> list[str]:
    plain = (axis.name if axis.base is axis else f"{axis.name}:{axis.position}" for axis in axes)
    return [f'"{name}"' for name in plain]


def _input(var: Var, program: Program) -> str:
    items = [f'"{var.name}"', f'"{kind(var, program)}"', *_names(var.dimensions)]
    return f"_Input({', '.join(items)})"


def _rule(rule: rules.Factor | rules.Product) -> str:
    start = f'{rule.result}, "{rule.argument.name}"'
    if isinstance(rule, rules.Factor):
        return f'_Factor({start}, "{rule.function.name}", {rule.place})'
    return f'_Product({start}, "{rule.pull.name}", "{rule.push.name}")'
