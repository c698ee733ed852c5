"""The declared notation, as patterns that a row of atoms is matched against."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from derive.audit.limits import Unreadable
from derive.audit.meaning.derived.matrices import is_whole
from derive.audit.source import signs
from derive.audit.source.tokens import Token, tokenise
from derive.audit.syntax.atoms import Glyph, Row, show
from derive.audit.syntax.builder import build
from derive.audit.syntax.fences import fenced, split
from derive.core.indices import Axis, Range, Size
from derive.core.record import Record
from derive.core.symbols import Choice, Column, Index, Labels
from derive.core.variable import Var
from derive.printing.notation import Notation
from derive.printing.tex_text import without_indices

# Other letters could as well be names, as in \mu_p for the positives.
CLASS_LETTERS = ("k", "c", r"\kappa")
INDEX_SLOTS = ("#i", "#j", "#m")
_CLASS_SLOT = Glyph("sign", "#k")
_COMMA = Glyph("sign", ",")


def row_of(tex: str) -> Row:
    return fenced(build(tokenise(tex)))


@dataclass(frozen=True)
class Spelling:
    """`target` is a symbol or a batch. With `negative`, the pattern has a slot for the class."""

    pattern: Row
    target: Any
    negative: Any = None
    looseness: int = 0
    drops_arguments: bool = False


@dataclass
class SymbolMatch:
    entry: Spelling
    looseness: int
    is_elided: bool = False  # beside dots, where an index may be a number or a size
    slots: dict[str, Row] = field(default_factory=dict)
    power: Row | None = None  # a superscript at the end that is not part of the name
    head_power: Row | None = None  # the same before the arguments, as in F'(x)

    @property
    def length(self) -> int:
        return len(self.entry.pattern)


class Lexicon:
    def __init__(
        self,
        derivation: Record,
        notation: Notation,
        expand: Callable[[list[Token]], list[Token]] = lambda tokens: tokens,
    ) -> None:
        self.derivation, self.notation = derivation, notation
        self.labels = [var for var in derivation.inputs if isinstance(var, Labels)]
        self.letters = notation.letters(derivation).declared
        self._entries: dict[str, list[Spelling]] = {}
        self._halves: dict[tuple[Row, str], Spelling] = {}
        for labels in self.labels:
            for value in (-1, 1):
                labels.range.where(labels, value)
        batches = [b for whole in derivation.ranges for b in (whole, *whole.parts.values())]
        batches = [batch for batch in batches if batch.points is None]
        symbols = [
            v for v in derivation.names.values() if isinstance(v, Var) and not isinstance(v, Index)
        ]
        items: list[Any] = [*symbols, *batches, *(batch.size for batch in batches)]
        for item in items:
            name = item.axis.name if isinstance(item, Range) else item.name
            for form in getattr(notation, "spellings", {}).get(name, ("",)):
                own = Notation(
                    {**notation.symbols, name: form} if form else notation.symbols,
                    coding=notation.coding,
                )
                for tex, target in self._spellings(item, own):
                    try:
                        tokens = tokenise(tex)
                        self.add(fenced(build(expand(tokens) if form else tokens)), target)
                    except Unreadable:
                        continue  # an equation that uses it is then unreadable, which is safe

    def _spellings(self, item: Var | Range, notation: Notation) -> list[tuple[str, Any]]:
        if isinstance(item, Range):
            return [(notation.batch(item), item)]
        tex = notation.tex(item)
        if tex is None:
            return []
        slots = ",".join(INDEX_SLOTS[: len(self.axes_of(item))])
        found: list[tuple[str, Any]] = [(tex.replace("@", f"{{{slots}}}") if slots else tex, item)]
        for count in range(max(len(axes := self.axes_of(item)) - 2, 0), len(axes)):
            if sum(map(is_whole, axes)) >= len(axes) - count:  # a row, or a matrix of a stack
                fewer = tex.replace("@", f"{{{','.join(INDEX_SLOTS[:count])}}}")
                found.append((fewer if count else without_indices(tex), item))
        if isinstance(item, Size):
            found += [(form % notation.batch(item.range), item) for form in ("|%s|", r"\#%s")]
        if (
            isinstance(item, Column)
            and item.range.axis.member != "@"
            and item.range.axis.member in tex
        ):
            found.append(
                (tex.replace(item.range.axis.member, notation.batch(item.range)), item.range)
            )
        return found

    def axes_of(self, var: Var) -> list[Axis]:
        """Those that are written as indices, in their order."""
        return [
            axis for axis in getattr(var, "dimensions", None) or sorted(var.axes) if not axis.hidden
        ]

    def written(self, var: Var) -> str:
        """The symbol as a message shows it."""
        tex = self.notation.tex(var) or var.name
        tex = tex.replace("@", ",".join(self.letters.get(axis, "j") for axis in self.axes_of(var)))
        for k, parameter in enumerate(var.parameters):
            tex = tex.replace(f"#{k + 1}", self.written(parameter))
        return tex

    def add(self, pattern: Row, target: Any) -> None:
        """A later entry hides an earlier one that is spelt the same."""
        if not pattern:
            return
        pattern = _spelt(pattern)
        entries = [Spelling(pattern, target)]
        is_call = len(pattern) == 2 and pattern[1].kind == "fence" and pattern[0].text != "e"
        if is_call and isinstance(target, Var) and not target.parameters:
            entries.append(Spelling(pattern[:1], target, looseness=2, drops_arguments=True))
        indices = split(pattern[0].sub or (), ",")
        if getattr(target, "is_local", False) and show(indices[-1]) in INDEX_SLOTS[1:]:
            if is_whole(self.axes_of(target)[-1]):  # without its last index, it is a vector
                row = replace(pattern[0], sub=(pattern[0].sub or ())[:-2])
                entries.append(Spelling((row, *pattern[1:]), target))
        for entry in entries:
            self._store(entry)
            for pair in (("0", "1"), ("-1", "+1")):
                self._pair_up(entry, pair)

    @contextmanager
    def having(self, pattern: Row, target: Any) -> Iterator[None]:
        """With one more symbol, for a while."""
        before = list(self.with_head(pattern[0]))
        self.add(pattern, target)
        try:
            yield
        finally:
            self._entries[pattern[0].text] = before

    def _store(self, entry: Spelling) -> None:
        entries = self._entries.setdefault(entry.pattern[0].text, [])
        if getattr(entry.target, "is_local", False) or getattr(entry.negative, "is_local", False):
            entries[:] = [other for other in entries if other.pattern != entry.pattern]
        if entry not in entries:
            entries.append(entry)

    def _pair_up(self, entry: Spelling, pair: tuple[str, str]) -> None:
        """Symbols that differ only in their class also make one symbol with a class index."""
        for text in pair:
            general = _with_class_slot(entry.pattern, text)
            if general != entry.pattern:
                self._halves[general, text] = entry
                negative, positive = (self._halves.get((general, half)) for half in pair)
                if negative and positive:
                    self._store(
                        replace(
                            positive,
                            pattern=general,
                            negative=negative.target,
                            looseness=entry.looseness + 1,
                        )
                    )

    def match(
        self, row: Row, start: int = 0, is_elided: bool = False, as_batch: bool = False
    ) -> SymbolMatch | None:
        """The longest and closest declared symbol at `start`. An axis may be spelt as its size."""
        entries = self._entries.get(row[start].text, ()) if start < len(row) else ()
        if not entries:
            return None
        ahead = row[start : start + max(len(entry.pattern) for entry in entries) + 1]
        found = [match for entry in entries if (match := self._try(entry, ahead, is_elided))]
        longest = [own for own in found if own.length == max(other.length for other in found)]
        found = [
            own for own in longest if isinstance(own.entry.target, Range) == as_batch
        ] or longest
        found.sort(
            key=lambda match: (
                match.power is not None,
                match.head_power is not None,
                match.looseness,
            )
        )
        if len(found) > 1:
            first, second = found[:2]
            same = (first.length, first.looseness, first.power) == (
                second.length,
                second.looseness,
                second.power,
            )
            if (
                same
                and first.head_power == second.head_power
                and first.entry.target is not second.entry.target
            ):
                names = " or ".join(_name(match.entry.target) for match in (first, second))
                raise Unreadable(f"{show(row[start : start + first.length])} could be {names}")
        return found[0] if found else None

    def whole(self, row: Row, as_batch: bool = False) -> SymbolMatch | None:
        """The match if the row is one declared symbol and nothing more."""
        match = self.match(row, as_batch=as_batch)
        return (
            match
            if match
            and match.length == len(row)
            and match.power is None
            and match.head_power is None
            else None
        )

    def with_head(self, atom: Glyph) -> list[Spelling]:
        return self._entries.get(atom.text, [])

    def _try(self, entry: Spelling, row: Row, is_elided: bool) -> SymbolMatch | None:
        pattern, match = entry.pattern, SymbolMatch(entry, entry.looseness, is_elided)
        if len(row) < len(pattern) or (entry.drops_arguments and row[1:] and row[1].text == "("):
            return None
        for k, (wanted, atom) in enumerate(zip(pattern, row, strict=False)):
            if wanted.sup is None and atom.sup is not None:
                if k == len(pattern) - 1:
                    match.power = atom.sup
                elif len(pattern) == 2 and re.fullmatch(r"'+|[2-9]", show(atom.sup)):
                    match.head_power = atom.sup
                else:
                    return None
                atom = replace(atom, sup=None)
            if not self._same_atom(wanted, atom, match):
                return None
        return match

    def _same_atom(self, wanted: Glyph, atom: Glyph, match: SymbolMatch) -> bool:
        if wanted.text != atom.text or len(wanted.parts) != len(atom.parts):
            return False
        if (
            atom.sub is None
            and wanted.sub
            and all(a.is_sign(*INDEX_SLOTS, ",") for a in wanted.sub)
        ):
            wanted, match.looseness = replace(wanted, sub=None), match.looseness + 1
        if atom.sup is None and wanted.sub and wanted.sup and _is_word(wanted.sup):
            wanted, match.looseness = replace(wanted, sup=None), match.looseness + 1
        pairs = zip(
            (wanted.sub, wanted.sup, *wanted.parts),
            (atom.sub and _letters(atom.sub), atom.sup and _letters(atom.sup), *atom.parts),
            strict=True,
        )
        return all(
            a is b if a is None or b is None else self._same_row(a, b, match) for a, b in pairs
        )

    def _same_row(self, pattern: Row, row: Row, match: SymbolMatch) -> bool:
        at = 0
        for k, wanted in enumerate(pattern):
            if wanted.kind == "sign" and wanted.text.startswith("#"):
                stop = pattern[k + 1].text if k + 1 < len(pattern) else None
                end = next((j for j in range(at, len(row)) if row[j].text == stop), len(row))
                is_a_formula = any(atom.is_sign("+", "-") for atom in row[at:end])
                end = at + 1 if wanted.text in INDEX_SLOTS and not is_a_formula else end
                value, at = row[at:end], end
                if (
                    not self._fits(wanted.text, value, match)
                    or match.slots.setdefault(wanted.text, value) != value
                ):
                    return False
            elif at < len(row) and self._same_atom(wanted, row[at], match):
                at += 1
            elif not (wanted.is_sign(",") and pattern[k - 1].text in INDEX_SLOTS):  # as in z_{ik}
                return False
        return at == len(row)

    def _fits(self, slot: str, value: Row, match: SymbolMatch) -> bool:
        if slot in INDEX_SLOTS:
            own, text = self.axes_of(match.entry.target)[INDEX_SLOTS.index(slot)], show(value)
            foreign = {x for axis, x in self.letters.items() if axis.base is not own.base}
            if is_index(text) or text == r"\cdot":
                return text not in foreign or own.points is None
            if text in signs.GREEK:  # as the ξ of ξ ~ Categorical(p) is
                match.looseness += 3
                return True
            if own.base.is_ordered and (
                text.isdigit() or any(a.is_sign("+", "-") for a in value[1:])
            ):
                return True
            choice = self.whole(value) if value else None
            is_a_choice = choice is not None and isinstance(choice.entry.target, Choice)
            return is_a_choice or (match.is_elided and bool(re.fullmatch("[1-9A-Z]", text)))
        if slot == _CLASS_SLOT.text:
            text, sized = show(value), isinstance(match.entry.target, Range | Size)
            if text.removeprefix("1-") in CLASS_LETTERS or (sized and text in ("1", "+", "-")):
                return True
            label = self.whole(value)
            return bool(label and isinstance(label.entry.target, Labels))
        return bool(value) and not any(atom.is_sign(",", ";", r"\mid") for atom in value)


def is_index(text: str) -> bool:
    return bool(re.fullmatch(r"([a-z]|\\ell)\^?'*", text))


def _name(target: Any) -> str:
    return f"the batch {target.axis}" if isinstance(target, Range) else f"'{target.name}'"


def _is_word(row: Row) -> bool:
    return (
        len(row) > 2
        and all(len(a.text) == 1 and a.is_bare and not a.parts for a in row)
        and sum(a.text.isalpha() for a in row) > 2
    )


def _spelt(row: Row) -> Row:
    """With the words in scripts as letters, so that E_{in} is E_{\\text{in}}."""
    return tuple(
        replace(
            atom,
            parts=tuple(map(_spelt, atom.parts)) if atom.kind == "fence" else atom.parts,
            sub=atom.sub and _letters(atom.sub),
            sup=atom.sup and _letters(atom.sup),
        )
        if atom.parts or not atom.is_bare
        else atom
        for atom in row
    )


def _letters(script: Row) -> Row:
    if not all(atom.is_bare and not atom.parts for atom in script):
        return script
    letters: list[Glyph] = []
    for atom in script:
        is_word = atom.kind in ("word", "text")
        spelt = re.sub(r"[ \\]", "", atom.text)
        letters += [replace(atom, kind="name", text=c) for c in spelt] if is_word else [atom]
    if _is_word(tuple(letters)):
        letters = [replace(atom, text=atom.text.lower()) for atom in letters]
    return tuple(letters)


def _with_class_slot(row: Row, text: str) -> Row:
    def script(sub: Row) -> Row:
        pieces = [(_CLASS_SLOT,) if show(piece) == text else piece for piece in split(sub, ",")]
        return tuple(atom for piece in pieces for atom in (_COMMA, *piece))[1:]

    return tuple(
        replace(
            atom,
            parts=tuple(_with_class_slot(part, text) for part in atom.parts),
            sub=atom.sub and script(atom.sub),
        )
        for atom in row
    )
