"""What a working is made of. The LaTeX, the terminal and a notebook each print it their own way."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from sympy import Expr

from derive.core.indices import Range
from derive.core.variable import Var


@dataclass(frozen=True)
class Words:
    """Plain words, with a {} for each part: a formula, a claim to cite, or a class of samples."""

    text: str = ""
    parts: tuple[Any, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.text)

    def __add__(self, other: "Words") -> "Words":
        return Words(f"{self.text} {other.text}".strip(), self.parts + other.parts)

    def spelled(self, show: Callable[[Any], str]) -> str:
        return self.text.format(*map(show, self.parts))


def words(text: str, *parts: Any) -> Words:
    """A part that is a list reads as "a, b and c"."""
    groups = [part if isinstance(part, list) else [part] for part in parts]
    slots = (enumeration(["{}"] * len(group)) for group in groups)
    return Words(text.format(*slots), tuple(part for group in groups for part in group))


def enumeration(items: Sequence[str]) -> str:
    *first, last = items
    return f"{', '.join(first)} and {last}" if first else last


@dataclass(frozen=True)
class Line:
    """A chain of equal sides, but that the last two stand in `relation`.

    Lines with one key say the same, so a section prints the first and cites it after that.
    """

    key: str
    sides: tuple[Expr, ...]
    within: Range | None = None  # the class that it holds for
    relation: str = "="
    reasons: tuple[Words, ...] = ()  # if there are any, one for each side after the first
    uses: tuple[str, ...] = ()  # the keys of the lines that it is put together from
    at: tuple[tuple[Var, Expr], ...] = ()  # the values that a claim is made for
    is_case: bool = False  # whether the result repeats its last side


@dataclass(frozen=True)
class Passage:
    """Lines, and the words that lead into them. A line that is cited goes where `CITED` is."""

    lead: Words
    lines: tuple[Line, ...]
    case: Range | None = None  # the class that the whole passage is about
    context: Words = Words()  # a sentence for the first passage of the case that is printed


CITED = "\x01"
BY_THE_CHAIN_RULE = Words(f"By the chain rule{CITED},")


@dataclass(frozen=True)
class Working:
    """The last line of the last passage is the equation itself."""

    passages: tuple[Passage, ...]
    heading: Words = Words()
    # Joins the other lines on after the equation, where the author's own words lead into that.
    joint: Words = Words("where")
