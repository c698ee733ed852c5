"""The printed parts of one generated function."""

from dataclasses import dataclass

from derive.codegen.ir import Program
from derive.codegen.python.wrapping import wrap
from derive.codegen.training.table import is_private


@dataclass
class FunctionText:
    """For a target's template to arrange."""

    program: Program
    name: str
    parameters: list[str]
    returns: str
    description: str
    argument_list: str
    checks: str
    steps: str
    results: list[str]
    result: str  # the statement that returns them
    record: str | None  # the named tuple that it returns, if it returns several things

    @property
    def is_public(self) -> bool:
        return not is_private(self.program.export)

    @property
    def docstring(self) -> str:
        return f'    """{self.description}{self.argument_list}\n    """' if self.is_public else ""

    @property
    def signature(self) -> str:
        text = f"{self.name}({', '.join(self.parameters)})"
        return "\n".join(wrap("def ", text, "", f" -> {self.returns}:"))
