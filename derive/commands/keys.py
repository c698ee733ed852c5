"""What each result of a build depends on, as an address. All counts but what is listed here."""

import ast
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any

from derive.calculus.work import Work
from derive.core.codec import address
from derive.core.entries import Claim, Equation, Export, Table, Text
from derive.core.indices import Axis, Range
from derive.core.record import Record
from derive.core.symbols import Quantity
from derive.core.variable import Var
from derive.verify.trials import Trials
from derive.verify.verifier import Verifier

# It goes into the files by string work, at every build.
_PROSE = {
    Record: ("where",),
    Var: ("note", "where"),
    Claim: ("note", "where"),
    Export: ("note", "where"),
    Table: ("caption", "where"),
}
# No verdict depends on how a thing prints, or on the twins and classes that others have asked for.
_ASIDE = _PROSE | {
    Var: (*_PROSE[Var], "tex", "label"),
    Claim: (*_PROSE[Claim], "label"),
    Axis: ("twins",),
    Range: ("parts",),
    Work: ("seconds",),
}


class Keys:
    def __init__(self, verifier: Verifier) -> None:
        self._verifier, self._record = verifier, verifier.derivation

    def whole(self, *question: Any) -> str:
        """For what depends on all of the mathematics. Ask before the calculus adds any twin."""
        return address((self._mathematics, *question))

    def equation(self, equation: Equation) -> str:
        verifier = self._verifier
        effort = Trials(verifier.sheet, verifier.definitions, verifier.oracle).sweep_effort
        return self._with_grounds(equation, effort)

    def function(self, export: Export, target: str, source: str) -> str:
        return self._with_grounds(export, target, _code_of(export.name, source))

    def working(self) -> str:
        """What the calculus has made of all the equations."""
        return self._with_grounds(self._record.equations)

    @cached_property
    def _mathematics(self) -> str:
        entries = tuple(entry for entry in self._record.entries if not isinstance(entry, Text))
        return address((replace(self._record, entries=entries), self._verifier.policy), _PROSE)

    def _with_grounds(self, *question: Any) -> str:
        """With each equation that it leads to, as it was typed and as it was worked out.

        The typed formulas would not do: the calculus folds in names that they never mention.
        """
        options = self._verifier.policy, self._verifier.strict
        return address((options, *question), _ASIDE, self._worked_out)

    def _worked_out(self, item: Any) -> Any:
        if item not in self._equations:
            return None
        sheet, definitions = self._verifier.sheet, self._verifier.definitions.graph
        meaning = definitions.formula(item) if isinstance(item, Quantity) else None
        examples = [values for owner, values in self._record.examples if owner is item]
        return sheet.work(item), sheet.printing(item), meaning, examples

    @cached_property
    def _equations(self) -> frozenset[Equation]:
        return frozenset(self._record.equations)


def _code_of(name: str, source: str) -> list[str]:
    """A module's statements, but for the public functions that have nothing to do with this one."""
    statements = _statements(source)
    apart = {own for own, _, uses in statements if own and own != name and name not in uses}
    while used := apart & {use for own, _, uses in statements if own not in apart for use in uses}:
        apart -= used
    return [text for own, text, _ in statements if own not in apart]


@lru_cache(maxsize=1)
def _statements(source: str) -> list[tuple[str, str, set[str]]]:
    """For each: its name if it is a public function, its text, and the names that it uses."""
    lines, found, start = source.split("\n"), [], 0
    for node in ast.parse(source).body:
        is_public = isinstance(node, ast.FunctionDef) and not node.name.startswith("_")
        uses = {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}
        text, start = "\n".join(lines[start : node.end_lineno]), node.end_lineno or start
        found.append((getattr(node, "name", "") * is_public, text, uses))
    return found
