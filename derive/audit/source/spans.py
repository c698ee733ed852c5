"""One piece of mathematics, and where it stands in the prose."""

from dataclasses import dataclass, field

from derive.audit.source.tokens import Token

ASSUMPTION = "assume"  # the opener of what a comment states


@dataclass
class MathSpan:
    file: str
    line: int
    end_line: int
    tokens: list[Token]
    opener: str  # a delimiter, or an environment's name
    before: str = ""  # the last of the prose since the previous span
    after: str = ""  # the first of the prose up to the next span
    passage: int = 0  # a paragraph, with the displays and the "where" clauses that belong to it
    section: int = 0  # what a heading, an example or a theorem starts
    cell: int | None = None  # in a notebook, where lines count from each cell's first
    outline: tuple[int, ...] = ()  # the headings that it is under, each by its `section`
    heading: str = ""  # the words of the last of them
    part: str = ""  # "theorem", "proof" or "example", inside one
    cites: list[str] = field(default_factory=list)  # labels referred to, in it or just before it
    in_heading: bool = False
    problem: str | None = None
    skips: list[tuple[int, bool]] = field(default_factory=list)

    @property
    def is_display(self) -> bool:
        return self.opener not in ("$", r"\(", "math", ASSUMPTION)

    @property
    def is_assumption(self) -> bool:
        return self.opener == ASSUMPTION

    def is_under(self, outline: tuple[int, ...]) -> bool:
        """Whether it is in that section. What precedes the first heading is a section too."""
        return self.outline[: len(outline) or None] == outline

    def place(self, line: int) -> str:
        """A line of it, for a message."""
        return f"line {line}" if self.cell is None else f"cell {self.cell}, line {line}"
