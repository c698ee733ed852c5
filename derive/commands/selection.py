"""`--only`: a derivation cut down to some results, what they rest on, and the prose around them."""

import dataclasses
import difflib
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any

import sympy as sp

from derive.authoring.loading import Loaded
from derive.authoring.sources import Sources
from derive.core.entries import Claim, Entry, Export, Table, Text
from derive.core.errors import DerivationError
from derive.core.exports import AND_GRAD
from derive.core.record import Record
from derive.core.steps import Tactic
from derive.core.symbols import Quantity
from derive.printing.prose import mentions


def chosen(sources: Sources, only: Sequence[str] = ()) -> list[Loaded]:
    """The derivations, cut down to the names in `only`, or else to those in the project file."""
    project = sources.project
    if only or not project.only:
        return selected(sources.loaded, only) if only else sources.loaded
    whole = selected(sources.whole, project.only, project.places["only"])
    if not sources.whats:
        return whole
    cut = {item.derivation.owner: item for item in whole}
    return [cut.get(item.derivation.owner, item) for item in sources.loaded]


def selected(loaded: Sequence[Loaded], names: Sequence[str], where: str = "--only") -> list[Loaded]:
    """Each derivation that has one of the names, cut down. `where` they were asked for."""
    offered = [_choices(item.derivation) for item in loaded]
    for name in names:
        if not any(name in choices for choices in offered):
            close = difflib.get_close_matches(name, sorted(set().union(*offered)), 1)
            owners = " or ".join(item.derivation.name for item in loaded)
            hint = f"; did you mean '{close[0]}'?" if close else ""
            raise DerivationError(f"{owners} has no export or equation '{name}'{hint}", where)
    found = []
    for item, choices in zip(loaded, offered, strict=True):
        if own := [name for name in dict.fromkeys(names) if name in choices]:
            cut = _cut(item.derivation, own)
            found.append(dataclasses.replace(item, derivation=cut, only=tuple(own)))
    return found


def _choices(record: Record) -> set[str]:
    return {*record.exports, *(e.name for e in record.entries if not isinstance(e, Text))}


@dataclass
class _Passage:
    """A piece of prose, and the equations and tables that it leads into."""

    text: Text | None
    items: list[Entry] = field(default_factory=list)

    @property
    def goes_on(self) -> bool:
        """Whether it continues the sentence of the passage before."""
        return self.text is not None and not self.text.heading and self.text.text[:1].islower()


def _cut(record: Record, names: Sequence[str]) -> Record:
    stems = {name.removesuffix(AND_GRAD) for name in names if name in record.exports}
    exports = {n: e for n, e in record.exports.items() if n.removesuffix(AND_GRAD) in stems}
    wanted = [record.names[name] for name in names if name in record.names]
    kept = _closure(record, [*wanted, *exports.values()])
    entries: list[Entry] = []
    heading = None
    for entry in record.entries:
        is_kept = id(entry) in kept
        if isinstance(entry, Text) and entry.heading:
            heading = None if is_kept else dataclasses.replace(entry, text="")
        if is_kept and heading and getattr(entry, "shown", True):
            entries.append(heading)
            heading = None
        entries += [entry] * is_kept
    return dataclasses.replace(
        record,
        entries=tuple(entries),
        exports=MappingProxyType(exports),
        examples=tuple(example for example in record.examples if id(example[0]) in kept),
        chosen=frozenset(names),
    )


def _closure(record: Record, wanted: list[Any]) -> set[int]:
    """The ids of what is wanted, of what that rests on, and of whole sentences about it."""
    passages = [_Passage(None)]
    for entry in record.entries:
        if isinstance(entry, Text):
            passages.append(_Passage(entry))
        elif getattr(entry, "shown", True):
            passages[-1].items.append(entry)
    kept: set[int] = set()
    while wanted:
        while wanted:
            if id(item := wanted.pop()) not in kept:
                kept.add(id(item))
                wanted += _grounds(item, record)
        wanted = [item for item in _context(passages, kept) if item and id(item) not in kept]
    return kept


def _context(passages: list[_Passage], kept: set[int]) -> Iterator[Entry | None]:
    def is_kept(passage: _Passage) -> bool:
        return any(id(item) in kept for item in (passage.text, *passage.items))

    for passage in filter(is_kept, passages):
        yield passage.text
        if not any(id(item) in kept for item in passage.items):
            yield from passage.items
    for before, after in itertools.pairwise(passages):
        is_remark = not after.items and after.text is not None and not after.text.heading
        is_opening = not before.items and after.text is not None and not after.text.heading
        if is_kept(before) and (after.goes_on or is_remark):
            yield after.text
        if is_kept(after) and (after.goes_on or is_opening):
            yield from [before.text] if before.text else before.items[-1:]


def _grounds(item: Any, record: Record) -> Iterator[Any]:
    """What an entry, an export or one of their parts mentions."""
    if isinstance(item, Text | Table):
        yield from (record.names[name] for _, name in mentions(item) if name in record.names)
    if isinstance(item, Quantity):
        parts: Any = [item.definition, item.layout, item.steps, item.parameters, item.domain]
    elif isinstance(item, Claim | Table | Export):
        parts = [getattr(item, part.name) for part in dataclasses.fields(item)]
    else:
        parts = [getattr(item, "domain", None)]
    yield from _within(parts)


def _within(value: Any) -> Iterator[Any]:
    if isinstance(value, Claim):
        yield value
    elif isinstance(value, sp.Basic):
        yield from value.atoms(sp.Symbol)
    elif isinstance(value, Tactic):
        yield from _within(list(vars(value).values()))
    elif isinstance(value, dict | list | tuple):
        for part in value.items() if isinstance(value, dict) else value:
            yield from _within(part)
