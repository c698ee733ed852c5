"""A place in a row, and what an operator needs of the parser that found it."""

from abc import ABC, abstractmethod

from derive.audit.syntax.atoms import Atom, Row
from derive.audit.syntax.trees import Node
from derive.audit.syntax.words import Style


class Cursor(ABC):
    def __init__(self, row: Row, style: Style) -> None:
        self.row, self.style, self.at = row, style, 0

    @property
    def next(self) -> Atom | None:
        return self.row[self.at] if self.at < len(self.row) else None

    def take(self) -> Atom:
        self.at += 1
        return self.row[self.at - 1]

    def is_at(self, *texts: str) -> bool:
        return self.at < len(self.row) and self.row[self.at].is_sign(*texts)

    def accept(self, text: str) -> bool:
        found = self.is_at(text) and self.row[self.at].is_bare
        self.at += found
        return found

    @abstractmethod
    def parse(self, row: Row) -> Node:
        """Another row, in the same style."""

    @abstractmethod
    def test(self, row: Row) -> Node:
        """Another row, as a condition."""

    @abstractmethod
    def signed(self) -> Node:
        """Up to the next plus or minus."""

    @abstractmethod
    def factor(self) -> Node: ...

    @abstractmethod
    def starts_a_factor(self) -> bool: ...
