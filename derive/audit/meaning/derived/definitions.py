"""Names that a document defines for itself."""

import re
from collections.abc import Iterable
from dataclasses import replace

from sympy import Expr

from derive.audit.limits import Unreadable
from derive.audit.meaning.derived.calculator import DocumentQuantity
from derive.audit.meaning.derived.reader import TreeReader
from derive.audit.meaning.derived.reading import Context
from derive.audit.meaning.derived.sequences import recurrence
from derive.audit.meaning.derived.vocabulary import CLASS_LETTERS, INDEX_SLOTS, is_index
from derive.audit.meaning.functions import NAMED
from derive.audit.source import signs
from derive.audit.syntax.atoms import Glyph, Row, show
from derive.audit.syntax.fences import split
from derive.audit.syntax.words import rows_in
from derive.core.indices import Axis
from derive.core.recurrences import State
from derive.core.variable import Var

_COMMA = Glyph("sign", ",")


def is_name(context: Context, row: Row) -> bool:
    """Whether the row is a symbol, or a function of plain symbols, that is not yet taken."""
    if (
        not 0 < len(row) < 3
        or row[0].kind not in ("name", "word")
        or (row[0].sub is None and row[0].text in (*NAMED, r"\psi", r"\mathcal{N}"))
    ):
        return False
    head, vocabulary = row[0], context.vocabulary
    stem = re.sub(r"\\\w+\{|\}", "", head.text)
    if (stem.startswith("\\") and stem not in signs.GREEK) or head.text == "e":
        return False  # most likely a macro whose definition was not seen
    if head.sup is not None and not re.fullmatch(
        r"[*']|\\text\{.*\}|\\dagger|\(\d\)", show(head.sup)
    ):
        return False
    match = vocabulary.match(row)
    if match is not None and match.power is None:
        return False
    if head.sup is not None and head.sub is not None and head.sup[0].kind in ("word", "text"):
        # With another word above it, a declared symbol is more likely misspelt than new.
        return len(row) == 1 and vocabulary.match((replace(head, sup=None),)) is None
    declared = vocabulary.with_head(head)
    if len(row) == 1:
        # \mathcal{L} alone may be short for any of several declared losses.
        return not (head.is_bare and declared and head.text != stem)
    taken = vocabulary.match((head,)) or any(entry.pattern[0] == head for entry in declared)
    # A declared function that has lost its accent or its index is a slip, and not a new one.
    kin = (replace(head, text=text) for text in (stem, *(f"{a}{{{stem}}}" for a in signs.ACCENTS)))
    taken = taken or any(
        getattr(e.target, "parameters", ()) and not isinstance(e.target, DocumentQuantity)
        for atom in kin
        for e in vocabulary.with_head(atom)
    )
    arguments = split(row[1].parts[0], ",", ";") if row[1].text == "(" and row[1].is_bare else [()]
    return not taken and all(
        len(part) == 1 and part[0].kind == "name" and part[0].sup is None for part in arguments
    )


def define(context: Context, left: Row, right: Row) -> None:
    """Add the name to the vocabulary. One with a class index becomes one name per class."""

    def read(reader: TreeReader) -> tuple[Row, Expr, tuple[Var, ...]]:
        arguments = split(left[1].parts[0], ",", ";") if left[1:] else []
        parameters, pattern = [], []
        for (atom,) in arguments:
            match = context.vocabulary.whole((atom,))
            target = match.entry.target if match else None
            if isinstance(target, Var) and target.axes:
                pattern.append(
                    _with_slots(
                        atom,
                        reader,
                        {show(match.slots.get(INDEX_SLOTS[0], ())): INDEX_SLOTS[0]}
                        if match
                        else {},
                    )
                )
                continue
            if not isinstance(target, Var) or match is None or match.entry.negative is not None:
                target = reader.bound[show((atom,))] = context.calculator.variable(show((atom,)))
            parameters.append(target)
            pattern.append(Glyph("sign", f"#{len(parameters)}"))
        is_recurrent = not left[1:] and _mentions(right, left[0])
        value = _recurrence(reader, left[0], right) if is_recurrent else reader.value(right)
        if reader.only is not None or reader.doubts:
            raise Unreadable(
                reader.doubts[0] if reader.doubts else "the definition leaves out a class"
            )
        for parameter in parameters:
            if parameter not in reader.graph.reach(value):
                raise Unreadable(
                    f"{show(left)} is not in the notation, and its argument is not used"
                )
        axes = _written(reader.graph.axes(value))
        slots = {reader.free.get(a, ""): slot for a, slot in zip(axes, INDEX_SLOTS, strict=False)}
        head = _with_slots(left[0], reader, slots)
        row: Row = (head,)
        if left[1:]:
            inside = tuple(atom for part in pattern for atom in (_COMMA, part))[1:]
            row += (replace(left[1], parts=(inside,)),)
        for slot in INDEX_SLOTS:
            letter = next((letter for letter, own in slots.items() if own == slot), None)
            if (slot in show(row)) != bool(letter) and letter != "":
                raise Unreadable(f"{show(left)} and its definition do not have the same index")
        if any(letter in reader.choices and head == left[0] for letter in (*CLASS_LETTERS, r"\pm")):
            raise Unreadable(f"{show(left)} would have two values")
        return row, value, tuple(parameters)

    for pattern, value, parameters in context.each(read):
        tex = re.sub("|".join(INDEX_SLOTS), "@", show(pattern))
        context.vocabulary.add(pattern, context.calculator.local(tex, value, parameters))


def _mentions(row: Row, head: Glyph) -> bool:
    """Whether the name stands in the row with other indices."""
    atoms = (atom for own in rows_in(row) for atom in own)
    return any((a.text, a.sup) == (head.text, head.sup) and a.sub != head.sub for a in atoms)


def _recurrence(reader: TreeReader, head: Glyph, cases: Row) -> Expr:
    """Its axes are those of its indices. With an accent, it is shaped like the name under that."""
    vocabulary, stem = reader.vocabulary, re.sub(r"^\\(?:bar|dot)\{(.*)\}$", r"\1", head.text)
    under = (replace(head, text=stem, sup=None),)
    if vocabulary.whole(under):
        axes = reader.graph.axes(reader.value(under))
    else:
        letters = reader.parser((replace(head, sup=None),)).whole().kids
        pairs = ((own, reader.family(own)) for own in letters)
        axes = frozenset(reader.position(own, base).axis for own, base in pairs if base)
    state = State.along(re.sub(r"\W", "", head.text), axes, reader.calculator.derivation.owner)
    state.is_local, state.tex = True, f"{head.text}_@"
    slots = {
        reader.free.get(a, ""): slot for a, slot in zip(_written(axes), INDEX_SLOTS, strict=False)
    }
    with vocabulary.having((_with_slots(head, reader, slots),), state):
        return recurrence(reader.value(cases), state)


def _written(axes: Iterable[Axis]) -> list[Axis]:
    return [axis for axis in sorted(axes) if not axis.hidden]


def _with_slots(atom: Glyph, reader: TreeReader, slots: dict[str, str]) -> Glyph:
    """The symbol with its sample index as a slot, and its class index as this class."""

    def piece(row: Row) -> Row:
        text = show(row)
        if all(own.text in slots for own in row) and len(row) > 1:  # as in g_{ik}
            return tuple(x for own in row for x in (_COMMA, Glyph("sign", slots[own.text])))[1:]
        if is_index(text) and text in slots:
            return (Glyph("sign", slots[text]),)
        if text in CLASS_LETTERS and text in reader.choices:
            return (Glyph("number", str(int(reader.choices[text] > 0))),)
        return row

    pieces = [piece(row) for row in split(atom.sub, ",")] if atom.sub else []
    return replace(atom, sub=tuple(part for row in pieces for part in (_COMMA, *row))[1:] or None)
