"""A stage's rules, looked up by the kind of node, so that a forgotten node is an error."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from sympy import Basic

from derive.core.errors import DerivationError
from derive.core.nodes import Node

Result = TypeVar("Result")
Function = TypeVar("Function", bound=Callable[..., Any])


class MissingRule(Exception):
    """A fault of the toolkit, and never a verdict: a stage met a node that it does not list."""


@dataclass(frozen=True)
class NodeRule(Generic[Result]):
    name: str
    apply: Callable[..., Result]
    is_refusal: bool = False


class RuleTable(Generic[Result]):
    """Each rule takes the stage's walker, a node, and whatever else the stage passes along.

    A rule for a class covers its subclasses, so list a family such as `Reduction` only if the rule
    is right for any member. A rule for one of SymPy's base classes never covers a `Node`.
    `refusal` makes the exception by which this stage says that it cannot go on.
    """

    def __init__(self, stage: str, refusal: Callable[[str], Exception] = DerivationError) -> None:
        self.stage, self._refusal = stage, refusal
        self.rules: dict[type, NodeRule[Result]] = {}
        self._inherited: dict[type, NodeRule[Result] | None] = {}

    def rule(self, *kinds: type) -> Callable[[Function], Function]:
        """Enters a function or a method, under its own name, as the rule for these kinds."""

        def enter(function: Function) -> Function:
            self._enter(kinds, NodeRule(function.__name__.strip("_").replace("_", " "), function))
            return function

        return enter

    def refuse(self, *kinds: type, because: str) -> None:
        """In `because`, {} stands for the kind's name."""

        def refuse(walker: Any, node: Basic, *context: Any) -> Result:
            raise self._refusal(because.format(type(node).__name__))

        self._enter(kinds, NodeRule(because, refuse, is_refusal=True))

    def _enter(self, kinds: tuple[type, ...], rule: NodeRule[Result]) -> None:
        for kind in kinds:
            if kind in self.rules or kind is Node:
                raise ValueError(f"{self.stage} cannot take another rule for {kind.__name__}")
            self.rules[kind] = rule
        self._inherited.clear()

    def rule_for(self, kind: type) -> NodeRule[Result] | None:
        if kind not in self._inherited:
            line = kind.__mro__
            line = line[: line.index(Node)] if Node in line else line
            self._inherited[kind] = next(filter(None, map(self.rules.get, line)), None)
        return self._inherited[kind]

    def __call__(self, walker: Any, node: Basic, *context: Any) -> Result:
        if (rule := self.rule_for(type(node))) is None:
            raise MissingRule(f"{self.stage} has no rule for {type(node).__name__}")
        return rule.apply(walker, node, *context)
