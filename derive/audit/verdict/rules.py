"""Every verdict is given by a named rule. The tests run each rule's two examples."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from derive.audit.report import AGREES, DISAGREES, UNCHECKED, UNREADABLE


@dataclass(frozen=True)
class Decision:
    rule: "VerdictRule"
    detail: str
    wrong_side: int | None = None  # 0 or 1, if a disagreement can be laid at one side's door


@dataclass(frozen=True)
class VerdictRule:
    """`outcome` is a verdict, or the kind of a skipped row.

    `fires` and `spares` are documents. The rule decides the last row of the first, and not that of
    the second.
    """

    name: str
    outcome: str
    fires: str
    spares: str
    is_derived: bool = False  # whether the examples are audited against a derivation

    def __post_init__(self) -> None:
        RULES.append(self)

    def __call__(self, detail: str, wrong_side: int | None = None) -> Decision:
        return Decision(self, detail, wrong_side)

    @property
    def is_open(self) -> bool:
        """Whether the link may be a definition or an assumption, for what follows it."""
        return self.outcome not in (AGREES, DISAGREES)


Test = TypeVar("Test", bound=Callable[..., Any])


class Rules(list[tuple[VerdictRule, Callable[..., Any]]]):
    """Rules in the order in which they are tried, each named after its test.

    A test that fires gives the detail, alone or with the side that is wrong.
    """

    def rule(self, outcome: str, *, fires: str, spares: str) -> Callable[[Test], Test]:
        def enter(test: Test) -> Test:
            name = test.__name__.replace("_", "-")
            self.append((VerdictRule(name, outcome, fires, spares), test))
            return test

        return enter

    def first(self, *case: object) -> Decision | None:
        for rule, test in self:
            if found := test(*case):
                return rule(found) if isinstance(found, str) else rule(*found)
        return None


RULES: list[VerdictRule] = []

# These serve both modes.
MARKED = VerdictRule("marked", UNCHECKED, "$1 = 2$ <!-- derive: skip -->", "$1 = 2$")
NOTATION = VerdictRule("unknown-notation", UNREADABLE, r"$2 \oops = x + 1$", r"$2 \xi = x + 1$")
UNDECIDED = VerdictRule(
    "undecided", UNREADABLE, r"$\ln(-x^2) + 1 = 2 \ln(-x^2)$", r"$\ln(x^2) + 1 = 2 \ln(x^2)$"
)
