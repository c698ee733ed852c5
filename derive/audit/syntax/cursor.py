"""A place in a row, and what an operator needs of the parser that found it."""

from abc import ABC, abstractmethod

from derive.audit.syntax.atoms import Glyph, Row
from derive.audit.syntax.trees import Tree
from derive.audit.syntax.words import Style


class Cursor(ABC):
    def __init__(self, row: Row, style: Style) -> None:
        self.row, self.style, self.at = row, style, 0

    @property
    def next(self) -> Glyph | None:
        return self.row[self.at] if self.at < len(self.row) else None

    def take(self) -> Glyph:
        self.at += 1
        return self.row[self.at - 1]

    def is_at(self, *texts: str) -> bool:
        return self.at < len(self.row) and self.row[self.at].is_sign(*texts)

    def accept(self, text: str) -> bool:
        found = self.is_at(text) and self.row[self.at].is_bare
        self.at += found
        return found

    def pass_the_term(self) -> None:
        """Move to the next plus or minus between terms."""
        while self.next and not (self.is_at("+", "-") and self.row[self.at - 1].kind != "sign"):
            self.at += 1

    @abstractmethod
    def parse(self, row: Row) -> Tree:
        """Another row, in the same style."""

    @abstractmethod
    def by_itself(self, row: Row) -> Tree:
        """Another row, in the style that it shows alone."""

    @abstractmethod
    def test(self, row: Row) -> Tree:
        """Another row, as a condition."""

    @abstractmethod
    def member(self, row: Row) -> Tree:
        """Another row, which may be a list in brackets."""

    @abstractmethod
    def raised(self, base: Tree, sup: Row | None) -> Tree: ...

    @abstractmethod
    def expression(self) -> Tree: ...

    @abstractmethod
    def signed(self) -> Tree:
        """Up to the next plus or minus."""

    @abstractmethod
    def factor(self) -> Tree: ...

    @abstractmethod
    def starts_a_factor(self) -> bool: ...
