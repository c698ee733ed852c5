"""What the targets with automatic differentiation have in common."""

from collections.abc import Mapping, Sequence
from types import ModuleType
from typing import Any

from derive.codegen.backends.target import Target
from derive.codegen.ir import Program
from derive.codegen.python.bundling import bundle
from derive.codegen.python.docstrings import as_text, paragraph
from derive.codegen.python.wrapping import wrap
from derive.codegen.training.rules import inputs
from derive.codegen.training.table import Table, body_name, is_private, kind
from derive.core.entries import Export
from derive.core.nodes import Slope

_ANNOTATIONS = {"values": "_Values", "classes": "_Classes", "float": "float", "int": "int"}
_REDUCTION = 'reduction: "mean", "sum", or "none" for the term of each sample.'


class Framework(Target):
    """Each export is a public wrapper, a private body, and a row in a table of formulas."""

    template = "framework.py.jinja"
    array_type = "ArrayLike"
    tolerance = 1000
    differentiates = True
    python = "3.11"

    def shadows(self, name: str) -> bool:
        return super().shadows(name) or bool(bundle(self.runtime, name).imports)

    def context(self, program: Program) -> list[str]:
        """What a wrapper passes on ahead of the formula's own arguments."""
        return []

    def keywords(self, program: Program, table: Table) -> list[str]:
        return ['reduction: str = "mean"'] * bool(table.terms(program.export))

    def keyword_notes(self, program: Program, table: Table) -> list[str]:
        return [_REDUCTION] * bool(table.terms(program.export))

    def docstring(self, program: Program, text: str, table: Table) -> str:
        lines = text.splitlines()[:-1]
        for note in self.keyword_notes(program, table):
            lines += paragraph(note, " " * 8, "    ")
        found = table.rules(program.export)
        if trained := dict.fromkeys(f"`{rule.argument}`" for rule in found if not rule.result):
            lines += ["", *paragraph(f"Differentiable in {', '.join(trained)}.", "    ")]
        return "\n".join([*lines, '    """'])

    def wrapper(self, program: Program, record: str | None, table: Table) -> str:
        """The body of the public function."""
        export = program.export
        items = ", ".join([*self.context(program), *(var.name for var in inputs(export))])
        if table.terms(export):
            call = f'_reduced("{export.name}", reduction, {items})'
            return "\n".join(wrap("return ", call, "    "))
        each = ", ".join(f"results[{k}]" for k in range(len(export.results)))
        lines = wrap("results = ", f'_call("{export.name}", {items})', "    ")
        return "\n".join(lines + wrap("return ", f"{record}(*results)" if record else each, "    "))

    def private_signature(self, program: Program) -> str:
        export = program.export
        parameters = (f"{var.name}: {_ANNOTATIONS[kind(var, program)]}" for var in inputs(export))
        text = f"{body_name(export)}({', '.join(parameters)})"
        return "\n".join(wrap("def ", text, "", " -> Any:"))

    def private_docstring(self, program: Program) -> str:
        export = program.export
        slopes = [x.definition for x in export.results if isinstance(x.definition, Slope)]
        names = ", ".join(f"`{slope.args[1]}`" for slope in slopes)
        what = f"A derivative in {names} for" if slopes else "The terms of"
        text = "\n".join(paragraph(as_text(f"{what} `{export.note}`."), "    "))
        return f'    """{text.lstrip()}"""'

    def footer(self, name: str, programs: Sequence[Program], table: Table, bodies: str) -> str:
        return "\n".join(map(table.row, programs))

    def results(self, module: ModuleType, export: Export, arguments: Mapping[str, Any]) -> Any:
        """A function's results in a sequence. A private one has no wrapper to call."""
        if not is_private(export):
            results = getattr(module, export.name)(**arguments)
            return results if len(export.results) > 1 else [results]
        given = (arguments.get(var.name, 0.0) for var in inputs(export))  # a floor defaults to 0
        return self.private_results(vars(module)["_call"], export.name, *given)

    def private_results(self, call: Any, name: str, *arguments: Any) -> Any:
        return call(name, *arguments)
