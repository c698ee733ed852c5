"""What the targets with automatic differentiation have in common."""

import re
from collections.abc import Mapping, Sequence
from types import ModuleType
from typing import Any

from derive.codegen.backends.target import Target
from derive.codegen.ir import Program
from derive.codegen.python.bundling import bundle
from derive.codegen.python.docstrings import as_text, paragraph
from derive.codegen.python.function import FunctionText
from derive.codegen.python.wrapping import filled, wrap
from derive.codegen.training.rules import inputs
from derive.codegen.training.table import FormulaTable, body_name, input_slots, is_private
from derive.core.entries import Export
from derive.core.nodes import Slope

_REDUCTION = 'reduction: "mean", "sum", or "none" for the term of each sample.'


class Framework(Target):
    """Each export is a public wrapper, its checks, a private body, and a row in a table."""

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

    def keywords(self, program: Program, table: FormulaTable) -> list[str]:
        return ['reduction: str = "mean"'] * bool(table.terms(program.export))

    def keyword_notes(self, program: Program, table: FormulaTable) -> list[str]:
        return [_REDUCTION] * bool(table.terms(program.export))

    def signature(self, function: FunctionText) -> str:
        return filled(f"def {function.name}(", function.parameters, f") -> {function.returns}:")

    def docstring(self, function: FunctionText, table: FormulaTable) -> str:
        export, lines = function.program.export, function.docstring.splitlines()[:-1]
        for note in self.keyword_notes(function.program, table):
            lines += paragraph(note, " " * 8, "    ")
        notes = []
        if loss := table.loss_of(export):
            lines, notes = (
                [f'    """{function.description}'],
                [f"`{loss}` describes the arguments."],
            )
        if trained := dict.fromkeys(f"`{x.argument}`" for x in table.rules(export) if not x.result):
            subject = (
                "The first result is differentiable" if export.results[1:] else "Differentiable"
            )
            notes.append(f"{subject} in {', '.join(trained)}.")
        lines += ["", *paragraph(" ".join(notes), "    ")] if notes else []
        return "\n".join([*lines, '    """'])

    def wrapper(self, program: Program, record: str | None, table: FormulaTable) -> str:
        """The body of the public function."""
        export = program.export
        given = ", ".join(var.name for var in inputs(export))
        items = ", ".join(
            [*self.context(program), f"*_detached({given})" if export.constant else given]
        )
        text = f'_call("{export.name}", {items})'
        if terms := table.terms(export):
            text = f'_reduced("{export.name}", "{terms}", reduction, {items})'
        elif record:
            text = f"{record}(*{text})"
        elif not export.results[1:]:
            text += "[0]"
        if record or not export.results[1:]:
            return "\n".join(wrap("return ", self.result(program, text, table), "    "))
        each = ", ".join(f"results[{k}]" for k in range(len(export.results)))
        return "\n".join(wrap("results = ", text, "    ") + wrap("return ", each, "    "))

    def result(self, program: Program, call: str, table: FormulaTable) -> str:
        """What the public function makes of its one result."""
        return call

    def checker(self, function: FunctionText, functions: Sequence[FunctionText]) -> FunctionText:
        """The first function whose arguments are checked alike. They share its checks."""
        own = function.checks, input_slots(function.program)
        return next(x for x in functions if (x.checks, input_slots(x.program)) == own)

    def checks(self, function: FunctionText) -> str:
        export = function.program.export
        names = [var.name for var in inputs(export)]
        lines = [_definition(_checks_name(export), export), function.checks]
        lines += wrap("return ", ", ".join(names) if names[1:] else f"({''.join(names)},)", "    ")
        return "\n".join(filter(None, lines))

    def body(self, function: FunctionText) -> str:
        export = function.program.export
        lines = [_definition(body_name(export), export)]
        if is_private(export):
            slopes = [x.definition for x in export.results if isinstance(x.definition, Slope)]
            names = ", ".join(f"`{slope.args[1]}`" for slope in slopes)
            what = f"A derivative in {names} for" if slopes else "The terms of"
            text = "\n".join(paragraph(as_text(f"{what} `{export.note}`."), "    "))
            lines.append(f'    """{text.lstrip()}"""')
        results = ", ".join(function.results) if export.results[1:] else f"({function.results[0]},)"
        steps, last = (
            function.steps,
            rf"(?m)^    {re.escape(results)} = (_sweep\(.*(\n    [ )].*)*)\Z",
        )
        if swept := re.search(last, steps):  # it is returned at once
            results = re.sub(r"(?<=,)\n *(?=[^ )])", " ", swept[1])
            steps, results = (
                steps[: swept.start()].removesuffix("\n"),
                re.sub(r",?\n *", "", results),
            )
        return "\n".join(filter(None, [*lines, steps, *wrap("return ", results, "    ")]))

    def footer(self, name: str, functions: Sequence[FunctionText], table: FormulaTable) -> str:
        lines = []
        for function in functions:
            first = self.checker(function, functions).program
            slots = _checks_name(first.export).replace("_checks", "_inputs", 1)
            if first is function.program:
                lines.append(filled(f"{slots} = [", input_slots(first), "]"))
            parts = _checks_name(first.export), self.compute(function.program), slots
            lines.append(table.row(function.program, parts, self.options(function.program, table)))
        return "\n".join(lines)

    def compute(self, program: Program) -> str:
        """What the table holds as the function's body."""
        return body_name(program.export)

    def options(self, program: Program, table: FormulaTable) -> dict[str, str]:
        """What this target adds to the function's row."""
        return {}

    def results(self, module: ModuleType, export: Export, arguments: Mapping[str, Any]) -> Any:
        """A function's results in a sequence. A private one has no wrapper to call."""
        if not is_private(export):
            results = getattr(module, export.name)(**arguments)
            return results if len(export.results) > 1 else [results]
        given = (arguments.get(var.name, 0.0) for var in inputs(export))  # a floor defaults to 0
        return self.private_results(vars(module)["_call"], export.name, *given)

    def private_results(self, call: Any, name: str, *arguments: Any) -> Any:
        return call(name, *arguments)


def _checks_name(export: Export) -> str:
    return f"_checks_for{export.name}" if is_private(export) else f"_checks_of_{export.name}"


def _definition(name: str, export: Export) -> str:
    parameters = ", ".join(f"{var.name}: Any" for var in inputs(export))
    return "\n".join(wrap("def ", f"{name}({parameters})", "", " -> Any:"))
