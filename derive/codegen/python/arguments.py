"""Prints the checks of a function's arguments."""

from derive.codegen import ir
from derive.codegen.ir import ArgumentForm, ResultShape
from derive.codegen.python.writer import Writer, call, quoted, tuple_of
from derive.core.symbols import Choice, Column

_CHECKS = {
    ArgumentForm.NUMBER: "_number",
    ArgumentForm.WHOLE_NUMBER: "_whole_number",
    ArgumentForm.ELEMENTWISE: "_array",
    ArgumentForm.COLUMN: "_column",
    ArgumentForm.LABELS: "_labels",
    ArgumentForm.CHOICE: "_choice",
    ArgumentForm.VECTOR: "_vector",
    ArgumentForm.ROWS: "_rows",
    ArgumentForm.ARRAY: "_tensor",
    ArgumentForm.MASKED: "_masked",
    ArgumentForm.CHOICES: "_choices",
}


class Checks(Writer):
    def write(self) -> list[str]:
        for check in self.program.checks:
            if isinstance(check, ir.Accept):
                self._accept(check)
            else:
                self._agree(check)
        arguments = self.program.export.arguments
        if ResultShape.ELEMENTWISE in self.program.shapes and arguments[1:]:
            self._line("", call("_broadcastable", *(f'("{x.name}", {x.name})' for x in arguments)))
        return self.lines

    def _accept(self, check: ir.Accept) -> None:
        var, extras = check.argument, self._limits(check.limits)
        if isinstance(var, Choice):
            known = self.program.extents.get(var.among)
            extras = [quoted(var.among.name), self._extent(known) if known else "None"]
            extras += [] if var.ignore is None else [f"ignore={var.ignore}"]
        if check.form in (ArgumentForm.ARRAY, ArgumentForm.MASKED, ArgumentForm.CHOICES):
            axes = () if isinstance(var, Column) else var.dimensions
            extras.insert(0, tuple_of([quoted(axis.name) for axis in axes]))
        extras += [] if check.scan else ["scan=False"]
        self._line(f"{var.name} = ", call(_CHECKS[check.form], quoted(var.name), var, *extras))

    def _agree(self, check: ir.Agree) -> None:
        sides = check.first, check.second
        if check.axis.of_samples and not any(side.dimension for side in sides):
            pairs = (f'"{x.argument.name}", {x.argument.name}' for x in sides)
            self._line("", call("_same_length", *pairs))
        else:
            along = quoted("the features" if check.axis.hidden else check.axis.name)
            pairs = (f'"{x.argument.name}", {self._extent(x)}' for x in sides)
            self._line("", call("_same_size", along, *pairs))
