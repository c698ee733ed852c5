"""Assembles a generated module for one target."""

import builtins
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from derive.calculus.worksheet import Worksheet
from derive.codegen.backends.target import Target
from derive.codegen.ir import Integrate, Program, ResultShape, walk
from derive.codegen.python.body import Body
from derive.codegen.python.bundling import bundle
from derive.codegen.python.docstrings import (
    Formulas,
    argument_list,
    as_text,
    description,
    formulas_of,
    paragraph,
)
from derive.codegen.python.function import FunctionText
from derive.codegen.python.names import RESERVED, class_name
from derive.codegen.python.requirements import requirements
from derive.codegen.python.wrapping import wrap
from derive.codegen.training.objectives import objectives
from derive.codegen.training.table import FormulaTable, is_private
from derive.core.entries import Export
from derive.core.errors import DerivationError
from derive.core.exports import AND_GRAD
from derive.core.record import Record
from derive.core.symbols import Given
from derive.core.variable import Var
from derive.printing.notation import Notation
from derive.printing.rendering import render

_GAP = "<prose of {}>"
_TYPE_NAMES = ("ArrayLike", "Callable", "Decimal", "Fraction", "NamedTuple", "NormalDist", "Tensor")


@dataclass(frozen=True)
class ModuleCode:
    """A module with a gap for each piece of prose, which can be filled without any calculus."""

    source: str
    formulas: dict[str, Formulas]  # for each public function's docstring

    def documented(self, record: Record, notation: Notation, header: str, summary: str) -> str:
        opening = paragraph(as_text(summary.split("\n\n")[0]) or record.name, "")
        prose = {
            "_header": header.replace("\n", "\n# "),
            "_summary": "\n".join(opening) + "\n" * (len(opening) > 1),
        }
        for name, formulas in self.formulas.items():
            prose[name] = description(record.exports[name], formulas, record, notation)
            prose[f"{name}'s arguments"] = argument_list(record.exports[name])
        return re.sub(_GAP.format("(.+?)"), lambda gap: prose[gap[1]], self.source)


def module_source(
    programs: list[Program],
    sheet: Worksheet,
    notation: Notation,
    target: Target,
    header: str,
    summary: str,
    private: Sequence[tuple[Program, Worksheet]] = (),
) -> str:
    code = module_code(programs, sheet, target, private)
    return code.documented(sheet.derivation, notation, header, summary)


def module_code(
    programs: list[Program],
    sheet: Worksheet,
    target: Target,
    private: Sequence[tuple[Program, Worksheet]] = (),
) -> ModuleCode:
    """It reads no note. Each `private` program comes with the worksheet it was lowered from."""
    everything = [*((program, sheet) for program in programs), *private]
    functions, table = [], FormulaTable(everything)
    for program, own in everything:
        try:
            functions.append(_function(program, own, target, table))
        except DerivationError as error:
            export = program.export
            message = str(error).replace("the target", f"the {target.name} target")
            raise DerivationError(f"'{export.name}': {message}", export.where) from error
    public = [function for function in functions if function.is_public]
    exports = [program.export for program in programs]
    boosted = [] if target.differentiates else list(objectives(sheet, exports))
    code = render(target.template, functions=functions, target=target, table=table)
    code = (code + render("objectives.py.jinja", objectives=boosted)).strip()
    footer = target.footer(sheet.derivation.name, functions, table)
    entry = "_call" * bool(private)  # through which a private function is checked
    integrates = any(
        isinstance(x, Integrate) for program, _ in everything for x in walk(program.steps)
    )
    files = (*target.runtime, "boosting.py", *["unsettled.py"] * integrates)
    needs = bundle(files, f"{code}\n{footer}\n{entry}")
    names = sorted(f.record for f in public if f.record)
    names += sorted([*(f.name for f in public), *(objective.name for objective in boosted)])
    source = render(
        "module.py.jinja",
        header=_GAP.format("_header"),
        needs=requirements(needs, target.python),
        summary=_GAP.format("_summary"),
        imports=needs.imports,
        names="\n".join(wrap("__all__ = ", f"[{', '.join(map(_quoted, names))}]", "")),
        code=code,
        helpers=f"{needs.helpers}\n\n\n{footer}".strip(),
    )
    return ModuleCode(source, {f.name: formulas_of(f.program.export, sheet) for f in public})


def _quoted(name: str) -> str:
    return f'"{name}"'


def _function(
    program: Program, sheet: Worksheet, target: Target, table: FormulaTable
) -> FunctionText:
    export = program.export
    for name in (export.name, *(var.name for var in (*export.arguments, *export.floors))):
        if name in RESERVED or (name == export.name and target.shadows(name)):
            raise DerivationError(f"generated code needs the name '{name}' itself; choose another")
    body = Body(program, target.dialect(program))
    checks, steps, results = body.checks, body.steps, body.results
    if program.shapes == (ResultShape.ARRAY,) and results[0].isidentifier():
        results = [target.as_array(results[0])]
    types = [target.result_types[shape] for shape in program.shapes]
    value, returns, record = ", ".join(results), types[0], None
    if len(results) > 1 and (export.name.endswith(AND_GRAD) or is_private(export)):
        returns = f"tuple[{', '.join(types)}]"
    elif len(results) > 1:
        record = returns = _record_name(export, list(sheet.derivation.exports))
        value = f"{record}({value})"
    elementwise = ResultShape.ELEMENTWISE in program.shapes
    parameters = [_parameter(var, target, elementwise) for var in export.arguments]
    for earlier, later in pairwise(parameters):
        if " = " in earlier and " = " not in later and not is_private(export):
            raise DerivationError("an argument with a default must come after those without one")
    keywords = [_parameter(var, target, False) for var in export.floors]
    keywords += target.keywords(program, table)
    return FunctionText(
        program,
        export.name,
        parameters + (["*", *keywords] if keywords else []),
        returns,
        _GAP.format(export.name),
        _GAP.format(f"{export.name}'s arguments"),
        "\n".join(checks),
        "\n".join(steps),
        results,
        "\n".join(wrap("return ", value, "    ")),
        record,
    )


def _record_name(export: Export, exports: list[str]) -> str:
    """`fit` returns a `Fit`, unless that name could mean something else."""
    title, place = class_name(export.name), exports.index(export.name)
    arguments = (var.name for var in (*export.arguments, *export.floors))
    taken = title in (*exports, *arguments, *RESERVED, *dir(builtins), *_TYPE_NAMES)
    taken |= [*map(class_name, exports)].count(title) > 1
    return f"{title}Result{place}" if taken or not title.isidentifier() else title


def _parameter(var: Var, target: Target, elementwise: bool) -> str:
    kind = "int" if var.is_whole and not var.axes else target.scalar_type
    text = f"{var.name}: {target.array_type if var.axes or elementwise else kind}"
    if isinstance(var, Given) and var.default is not None:
        text += f" = {int(var.default) if var.is_whole else float(var.default)!r}"
    return text
