"""What a derivation comes to once its author is done: all that the engine may know of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from derive.core.codec import TRANSIENT, decode, encode
from derive.core.entries import Claim, Entry, Equation, Export
from derive.core.graph import Graph
from derive.core.indices import Range
from derive.core.symbols import Quantity
from derive.core.variable import Owner, Var


@dataclass(frozen=True, eq=False)
class Record:
    owner: Owner
    strict: bool
    where: str
    names: Mapping[str, Any]  # each input, range, equation and table
    inputs: tuple[Var, ...]
    ranges: tuple[Range, ...]  # each declared batch, grid and axis, whole
    entries: tuple[Entry, ...]
    exports: Mapping[str, Export]
    examples: tuple[tuple[Equation, Mapping[Var, Any]], ...]
    graph: Graph = field(default_factory=Graph, metadata=TRANSIENT)  # of the definitions
    chosen: frozenset[str] = frozenset()  # the names that it was cut down to, if it was

    @property
    def name(self) -> str:
        return self.owner.name

    @cached_property
    def equations(self) -> tuple[Equation, ...]:
        return tuple(entry for entry in self.entries if isinstance(entry, Quantity | Claim))

    def __reduce__(self) -> tuple[Any, ...]:
        return decode, (encode(self),)
