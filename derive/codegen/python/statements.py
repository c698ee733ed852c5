"""Prints the steps of a program as Python, and names its variables."""

import builtins
import keyword
from collections.abc import Callable, Collection

from derive.codegen.ir import Assign, Call, Local, Program, Step
from derive.codegen.python.expressions import ExpressionPrinter
from derive.codegen.python.wrapping import wrap
from derive.core.variable import Var

# What the body of a generated function may mention, so no argument can be called this.
RESERVED = frozenset({"np", "jnp", "jax", "torch", "math", "len", "Any", "Array", "group"})
_AVOIDED = RESERVED | {*dir(builtins), *keyword.kwlist}
_RETURN_TUPLES = ("_moments", "_sweep", "_average")


class Body:
    """Prints one program. Asking for the same variable twice gives the same identifier."""

    def __init__(self, program: Program, spell: Callable[[str], str], barrier: str = "") -> None:
        arguments = (*program.export.arguments, *program.export.floors)
        self._names = {argument: argument.name for argument in arguments}
        self.expression = ExpressionPrinter(self._name, spell, barrier)

    def _name(self, var: Var) -> str:
        if var not in self._names:
            hint = var.hint if isinstance(var, Local) else var.name
            hint = "index" if hint in ("l", "I", "O") else hint
            self._names[var] = _unused(hint, {*self._names.values(), *_AVOIDED})
        return self._names[var]

    def lines(self, steps: list[Step], indent: str = "    ") -> list[str]:
        lines: list[str] = []
        for step in steps:
            if isinstance(step, Assign):
                value = self.expression(step.value)
                lines += wrap(self._targets(step), value, indent)
                continue
            parameters = ", ".join(f"{self._name(var)}: Any" for var in step.parameters)
            lines += [""] if lines and lines[-1] else []
            lines += wrap("def ", f"{self._name(step.name)}({parameters})", indent, " -> Any:")
            outer = dict(self._names)
            lines += self.lines(step.steps, indent + "    ")
            results = ", ".join(map(self.expression, step.results))
            lines += wrap(
                "return ", results if step.results[1:] else f"({results},)", indent + "    "
            )
            lines.append("")
            self._names = outer  # its locals' names are free again
        return lines

    def _targets(self, step: Assign) -> str:
        names = ", ".join(map(self._name, step.targets))
        unpacks = isinstance(step.value, Call) and step.value.args[0].name in _RETURN_TUPLES
        if unpacks and len(step.targets) == 1:
            return f"({names},) = "
        return f"{names} = " if names else ""


def _unused(hint: str, taken: Collection[str]) -> str:
    name, count = hint, 1
    while name in taken:
        count += 1
        name = f"{hint}_{count}"
    return name
