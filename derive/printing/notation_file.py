"""Reads an author's notation from TOML. Files of version 1 must open in every later release."""

import difflib
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import sympy as sp

from derive.core.entries import Claim, Table
from derive.core.errors import DerivationError
from derive.core.indices import Range
from derive.core.names import check_label, check_tex
from derive.core.record import Record
from derive.core.symbols import Index, Quantity
from derive.core.toml_file import read_toml
from derive.core.variable import Var
from derive.functions import PUBLIC
from derive.printing.notation import Notation

VERSION = 1
_TABLES = ("symbols", "sizes", "indices", "labels")
_FUNCTIONS = {head.__name__: record for head, record in PUBLIC.items() if record.layout is None}
_CODINGS = {"0/1": (0, 1), "-1/+1": (-1, 1), "-1/1": (-1, 1), "±1": (-1, 1), "+-1": (-1, 1)}
_QUOTES = "put TeX in single quotes, as in '\\tau'"

Section = dict[str, Any]


@dataclass(frozen=True)
class FileNotation(Notation):
    """A notation with further spellings, which an audit reads and a build never prints."""

    spellings: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    function_spellings: Mapping[str, tuple[str, ...]] = field(default_factory=dict)


def read_notation(path: str, derivations: Sequence[Record]) -> Mapping[str, Notation]:
    """The notation of each derivation, by its name."""
    document = read_toml(path, "notation file", _QUOTES).table
    try:
        return _notations(document, derivations)
    except DerivationError as error:
        raise DerivationError(str(error), path) from error


def _notations(document: Section, derivations: Sequence[Record]) -> dict[str, Notation]:
    version = document.pop("version", VERSION)
    if str(version) != str(VERSION):
        raise DerivationError(f"this release reads version = {VERSION}, not {version!r}")
    own = _table(document, "only")
    document.pop("only", None)
    names = [derivation.name for derivation in derivations]
    _check(document, derivations)
    for name in own:
        # A table for a derivation that is not in this run is fine, but a misspelt one is not.
        close = difflib.get_close_matches(name, set(names) - set(own), 1, 0.88)
        if name not in names and close:
            raise DerivationError(f"[only.{name}] names no derivation; did you mean '{close[0]}'?")
        _check(_table(own, name), [d for d in derivations if d.name == name])
    return {d.name: _notation(d, [document, own.get(d.name, {})]) for d in derivations}


def _table(section: Section, key: str) -> Section:
    table = section.get(key, {})
    if not isinstance(table, dict):
        raise DerivationError(f"'{key}' must be a table, as in [{key}]")
    return table


def _check(section: Section, derivations: Sequence[Record]) -> None:
    for key in section:
        if key not in (*_TABLES, "coding", "width"):
            known = ("coding", "width", *_TABLES, "version", "only")
            raise DerivationError(f"unknown key '{key}'{_advice(key, known)}")
    for table in _TABLES:
        known_names = {name for derivation in derivations for name in _names(derivation, table)}
        known_names |= _FUNCTIONS.keys() if table == "symbols" else set()
        for name in _table(section, table):
            if derivations and name not in known_names:
                if name in ("coding", "width", "version"):
                    raise DerivationError(f"'{name}' must come before the first [table]")
                owners = " or ".join(derivation.name for derivation in derivations)
                raise DerivationError(
                    f"[{table}] has '{name}', which is not in {owners}{_advice(name, known_names)}"
                )


def _advice(name: str, known: Collection[str]) -> str:
    if close := difflib.get_close_matches(name, sorted(known), 1):
        return f"; did you mean '{close[0]}'?"
    more = ", ..." if len(known) > 12 else ""
    return f"; the choices are {', '.join(sorted(known)[:12])}{more}" if known else ""


def _names(derivation: Record, table: str) -> dict[str, Any]:
    kinds = {"symbols": (Var, Range), "labels": (Quantity, Claim, Table)}.get(table, (Range,))
    return {
        name: item
        for name, item in derivation.names.items()
        if isinstance(item, kinds)
        and not isinstance(item, Index)
        and getattr(item, "points", None) is None
    }


def _notation(derivation: Record, sections: list[Section]) -> Notation:
    def entries(table: str) -> list[tuple[str, Any, Any]]:
        items = _names(derivation, table)
        merged = {name: value for part in sections for name, value in _table(part, table).items()}
        return [(name, items[name], value) for name, value in merged.items() if name in items]

    coding = width = None
    for section in sections:
        coding = _coding(section["coding"]) if "coding" in section else coding
        width = _width(section["width"]) if "width" in section else width
    spellings = {name: _spellings(name, item, value) for name, item, value in entries("symbols")}
    for name, batch, value in entries("sizes"):
        spellings[batch.size.name] = stems = _spellings(name, batch, value)
        for conditions, part in batch.parts.items():
            classes = ",".join(Notation(coding=coding).label_value(*pair) for pair in conditions)
            classes = classes if len(classes) == 1 else f"{{{classes}}}"
            spellings[part.size.name] = tuple(
                f"{{{stem}}}_{classes}" if "_" in stem else f"{stem}_{classes}" for stem in stems
            )
    labels = {}
    for name, _, label in entries("labels"):
        if not isinstance(label, str) or not label:
            raise DerivationError(f"the label of '{name}' must be a string, not {label!r}")
        labels[name] = check_label(label) or ""
    symbols = {name: forms[0] for name, forms in spellings.items()}
    indices = {name: _letters(name, value) for name, _, value in entries("indices")}
    # A derivation's own name comes first: `gamma` is a parameter more often than a function.
    respelled = {
        name: _function_names(name, value)
        for part in sections
        for name, value in _table(part, "symbols").items()
        if name in _FUNCTIONS and name not in _names(derivation, "symbols")
    }
    notation = FileNotation(
        symbols,
        labels,
        coding,
        spellings,
        respelled,
        indices=indices,
        functions={name: forms[0] for name, forms in respelled.items()},
        width=width,
    )
    _refuse_clashes(derivation, notation)
    return notation


def _coding(value: Any) -> tuple[int, int]:
    text = "/".join(map(str, value)) if isinstance(value, list) else str(value)
    text = text.replace(" ", "").replace("−", "-")
    if text not in _CODINGS:
        raise DerivationError(f'coding must be "0/1" or "-1/+1", not {value!r}')
    return _CODINGS[text]


def _width(value: Any) -> float:
    if isinstance(value, str) and (typed := re.fullmatch(r"\s*(\d+\.?\d*)\s*(pt)?\s*", value)):
        value = float(typed[1])  # as TeX prints a length
    if isinstance(value, bool) or not isinstance(value, int | float) or not 150 <= value <= 2000:
        raise DerivationError(f"width must be a number of points from 150 to 2000, not {value!r}")
    return float(value)


def _function_names(name: str, value: Any) -> tuple[str, ...]:
    """A built-in function's arguments always follow in brackets, so `(#1)` may be left out."""
    forms = value if isinstance(value, list) else [value]
    forms = [tex.strip().removesuffix("(#1)") if isinstance(tex, str) else tex for tex in forms]
    if any("#" in str(tex) or "@" in str(tex) for tex in forms):
        raise DerivationError(f"'{name}' is a built-in function; give its name alone, as '\\sigma'")
    return _spellings(name, None, forms)


def _letters(name: str, value: Any) -> tuple[str, ...]:
    letters = value if isinstance(value, list) else [value]
    for letter in letters or [None]:
        if not isinstance(letter, str) or not re.fullmatch(r"([A-Za-z]|\\[A-Za-z]+)'*", letter):
            raise DerivationError(f"an index of '{name}' must be one letter, not {letter!r}")
    return tuple(letters)


def _spellings(name: str, item: Var | Range | None, value: Any) -> tuple[str, ...]:
    forms = value if isinstance(value, list) else [value]
    if not forms or not all(isinstance(tex, str) and tex.strip() for tex in forms):
        raise DerivationError(f"'{name}' must be TeX in quotes, or a list of that, not {value!r}")
    count = len(getattr(item, "parameters", ()))
    for tex in forms:
        if any(ord(character) < 32 for character in tex):
            raise DerivationError(f"'{name}' holds a control character; {_QUOTES}")
        try:
            check_tex(tex)
        except DerivationError as error:
            raise DerivationError(f"'{name}': {error}") from error
        if "\\\\" in tex:
            raise DerivationError(f"'{name}' holds \\\\; in single quotes, one backslash is enough")
        is_indexed = any(not axis.hidden for axis in getattr(item, "axes", ()))
        if re.search(r"[_^][{(]*@", tex) and not is_indexed:
            raise DerivationError(f"'{name}' has no sample index, so '{tex}' cannot hold @")
        used = set(re.findall(r"(?<!\\)#(\d?)", tex))
        if used and used != {str(k + 1) for k in range(count)}:
            raise DerivationError(f"'{name}' takes {count} argument(s), which '{tex}' does not fit")
    return tuple(tex.strip() for tex in forms)


def _formulas(equation: Quantity | Claim) -> tuple[Any, ...]:
    return (
        (equation.left, equation.right) if isinstance(equation, Claim) else (equation.definition,)
    )


def _refuse_clashes(derivation: Record, notation: FileNotation) -> None:
    """Two things written alike would make the printed equations say something else."""
    written: dict[tuple[str, str], str] = {}
    renamed: list[str] = []

    def claim(kind: str, text: str, name: str, changed: Collection[str]) -> None:
        key = re.sub(r"[\s{}]", "", text)
        other = written.setdefault((kind, key), name)
        if other != name and (name in changed or other in changed):
            raise DerivationError(
                f"'{other}' and '{name}' of {derivation.name} would both have the {kind} "
                f"'{text}'; give one of them another"
            )

    batches = [batch for batch in derivation.ranges if batch.points is None]
    sizes = [part.size for batch in batches for part in (batch, *batch.parts.values())]
    for name, item in [*_names(derivation, "symbols").items(), *((n.name, n) for n in sizes)]:
        for form in notation.spellings.get(name, ("",)):
            one = Notation({**notation.symbols, name: form}, coding=notation.coding)
            if tex := one.batch(item) if isinstance(item, Range) else one.tex(item):
                claim("symbol", tex, name, notation.symbols)
    used = sp.Tuple(*(part for e in derivation.equations for part in _formulas(e)))
    for name, record in _FUNCTIONS.items():
        if used.has(record.head) and (tex := notation.functions.get(name, record.tex)):
            claim("function", tex, name, notation.functions)
    for axis, letter in notation.letters(derivation).declared.items():
        renamed += [repr(axis)] * (axis.name in notation.indices)
        claim("index", letter, repr(axis), renamed)
    for equation in derivation.equations:
        claim("label", notation.label(equation), equation.name, notation.labels)
