"""Records, formulas and results as JSON data, and the address that their content gives them.

No class is listed here. A formula is its class and its arguments, and any other object of ours is
its class and its attributes, so a new node or field is encoded with no edit. What cannot be
encoded raises `NotData`; only a field that is declared `TRANSIENT` is ever passed over.

Nothing of the process gets in. Objects are numbered as they are met, sets are sorted, and of the
symbols' serial numbers only the order is kept. Decoding calls no code but our own and SymPy's.
"""

import dataclasses
import hashlib
import json
from collections.abc import Callable, Collection, Mapping
from enum import Enum
from fractions import Fraction
from functools import cache, cached_property
from importlib import import_module
from types import MappingProxyType
from typing import Any

import sympy as sp

Data = Any  # what JSON can hold. A list starts with a tag that says what it stands for.
Omissions = Mapping[type, Collection[str]]

# The metadata of a field that holds no content, such as a memo. It needs a default.
TRANSIENT = MappingProxyType({"transient": True})

_NONE: Omissions = MappingProxyType({})
_SCALARS = (type(None), bool, int, float, str)
_COLLECTIONS = {kind.__name__: kind for kind in (tuple, list, set, frozenset)}
_MAPPINGS = {kind.__name__: kind for kind in (dict, MappingProxyType)}


class NotData(Exception):
    """The value holds something that has no encoding, such as a user's own class."""


def encode(value: Any) -> Data:
    return _Encoder(_NONE, None).whole(value)


def address(
    value: Any, without: Omissions = _NONE, about: Callable[[Any], Any] | None = None
) -> str:
    """The same in any process for the same content, and otherwise different.

    `without` has the attributes that do not count, by class. `about` gives further content for
    each symbol or other shared object that is reached.
    """
    text = json.dumps(_Encoder(without, about).whole(value), separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()


def decode(data: Data) -> Any:
    """A copy with the same address. Its symbols are its own, as those of a second load are."""
    return _Decoder(data).whole()


class _Encoder:
    def __init__(self, without: Omissions, about: Callable[[Any], Any] | None) -> None:
        self._without, self._about = without, about
        # What has an identity is written once, and after what refers to it, so circles end.
        self._shared: list[Any] = []
        self._numbers: dict[Any, int] = {}
        self._formulas: list[Data] = []

    def whole(self, value: Any) -> Data:
        try:
            root = self._data(value)
            objects = [self._object(each) for each in self._shared]  # the list grows meanwhile
        except RecursionError as error:
            raise NotData("it is nested too deeply") from error
        symbols = [k for k, each in enumerate(self._shared) if isinstance(each, sp.Symbol)]
        symbols.sort(key=lambda k: _age(self._shared[k]))
        return {"root": root, "objects": objects, "formulas": self._formulas, "symbols": symbols}

    def _data(self, value: Any) -> Data:
        kind: Any = type(value)
        if kind in _SCALARS:
            return value
        if isinstance(value, sp.Symbol):
            return self._reference(value)
        if isinstance(value, sp.Basic):
            return self._formula(value)
        if kind in _COLLECTIONS.values():
            members = sorted(value, key=_place) if isinstance(value, set | frozenset) else value
            return [kind.__name__, *map(self._data, members)]
        if kind in _MAPPINGS.values():
            return [kind.__name__, *(self._data(part) for pair in value.items() for part in pair)]
        if kind is Fraction:
            return ["fraction", hex(value.numerator), hex(value.denominator)]
        if isinstance(value, Enum):
            return ["member", _name_of(kind), value.name]
        if isinstance(value, tuple) and hasattr(kind, "_fields"):
            return ["named tuple", _name_of(kind), *map(self._data, value)]
        if kind.__hash__ is object.__hash__:
            return self._reference(value)
        if dataclasses.is_dataclass(value):
            return ["value", _name_of(kind), self._attributes(value)]
        raise NotData(f"a {kind.__name__} is not data")

    def _reference(self, value: Any) -> Data:
        if value not in self._numbers:
            self._numbers[value] = len(self._shared)
            self._shared.append(value)
        return ["object", self._numbers[value]]

    def _formula(self, formula: sp.Basic) -> Data:
        if isinstance(formula, sp.Rational):
            return ["rational", hex(formula.p), hex(formula.q)]
        key = type(formula), formula  # Reals equals the interval from -oo to oo
        if key not in self._numbers:
            if formula._hashable_content() != formula.args:
                raise NotData(f"a {type(formula).__name__} is more than its arguments")
            self._formulas.append([_name_of(formula.__class__), *map(self._data, formula.args)])
            self._numbers[key] = len(self._formulas) - 1
        return ["formula", self._numbers[key]]

    def _object(self, value: Any) -> Data:
        row = {"class": _name_of(value.__class__), "attributes": self._attributes(value)}
        if isinstance(value, sp.Symbol):
            row |= {"name": value.name, "facts": dict(sorted(value._assumptions_orig.items()))}
        if self._about:
            row["about"] = self._data(self._about(value))
        return row

    def _attributes(self, value: Any) -> dict[str, Data]:
        omitted = (names for kind, names in self._without.items() if isinstance(value, kind))
        passed_over = _without_content(value.__class__).union(*omitted)
        state = getattr(value, "__dict__", {})
        return {name: self._data(part) for name, part in state.items() if name not in passed_over}


class _Decoder:
    def __init__(self, data: Data) -> None:
        self._data = data
        self._formulas: dict[int, sp.Basic] = {}
        self._objects: dict[int, Any] = {}

    def whole(self) -> Any:
        rows = self._data["objects"]
        for k in self._data["symbols"]:
            kind = _class_named(rows[k]["class"], sp.Symbol)
            self._objects[k] = kind(rows[k]["name"], **rows[k]["facts"])
        for k, row in enumerate(rows):
            if k not in self._objects:
                self._objects[k] = _blank(row["class"])
        # A node looks at its symbols as it is made, so formulas come last, as they were declared.
        for formulas in (False, True):
            for k, value in self._objects.items():
                for name, data in rows[k]["attributes"].items():
                    if _has_formula(data) is formulas:
                        vars(value)[name] = self._value(data)
        for k, value in self._objects.items():
            for name in rows[k]["attributes"]:  # back in their own order
                vars(value)[name] = vars(value).pop(name)
        return self._value(self._data["root"])

    def _value(self, data: Data) -> Any:
        match data:
            case ["object", k]:
                return self._objects[k]
            case ["formula", k]:
                return self._formula(k)
            case ["rational", above, below]:
                return sp.Rational(int(above, 16), int(below, 16))
            case ["fraction", above, below]:
                return Fraction(int(above, 16), int(below, 16))
            case ["member", kind, name]:
                return _class_named(kind, Enum)[name]
            case ["named tuple", kind, *parts]:
                return _class_named(kind, tuple)._make(map(self._value, parts))
            case ["value", kind, attributes]:
                value = _blank(kind)
                vars(value).update({name: self._value(part) for name, part in attributes.items()})
                return value
            case [tag, *parts] if tag in _MAPPINGS:
                values = list(map(self._value, parts))
                return _MAPPINGS[tag](dict(zip(values[::2], values[1::2], strict=True)))
            case [tag, *parts]:
                return _COLLECTIONS[tag](map(self._value, parts))
        return data

    def _formula(self, k: int) -> sp.Basic:
        if k not in self._formulas:
            name, *parts = self._data["formulas"][k]
            kind, args = _class_named(name, sp.Basic), tuple(map(self._value, parts))
            if not all(isinstance(arg, sp.Basic) for arg in args):  # SymPy would run a string
                raise NotData(f"an argument of {name} is not a formula")
            formula = kind(*args)
            if (type(formula), formula.args) != (kind, args):  # it had been left unevaluated
                with sp.evaluate(False):
                    formula = kind(*args)
            if (type(formula), formula.args) != (kind, args):
                raise NotData(f"a {name} cannot be made again as it was")
            self._formulas[k] = formula
        return self._formulas[k]


def _age(symbol: sp.Symbol) -> tuple[int, int]:
    """Symbols of one name are put in the order in which they were made."""
    return getattr(symbol, "dummy_index", 0), getattr(symbol, "serial", 0)


def _place(member: Any) -> tuple[str, list[tuple[int, int]]]:
    symbols = sp.preorder_traversal(member) if isinstance(member, sp.Basic) else ()
    return repr(member), [_age(each) for each in symbols if isinstance(each, sp.Symbol)]


def _has_formula(data: Data) -> bool:
    if isinstance(data, list):
        return data[0] == "formula" or any(map(_has_formula, data))
    return isinstance(data, dict) and any(map(_has_formula, data.values()))


def _transient_fields(kind: Any) -> list[dataclasses.Field[Any]]:
    fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
    return [field for field in fields if field.metadata == TRANSIENT]


@cache
def _without_content(kind: type) -> frozenset[str]:
    """The attributes that say nothing. Raises unless all the others stand in an object's `vars`."""
    is_symbol = issubclass(kind, sp.Symbol)
    if not is_symbol and (not _is_ours(kind) or getattr(kind, "__slots__", False)):
        raise NotData(f"a {kind.__name__} is not data")
    memos = (name for name in dir(kind) if isinstance(getattr(kind, name, None), cached_property))
    own = ["serial"] * is_symbol  # the order of the symbols stands for it
    return frozenset({*memos, *own, *(field.name for field in _transient_fields(kind))})


def _blank(name: str) -> Any:
    kind = _class_named(name, object)
    if not _is_ours(kind):
        raise NotData(f"{name} is not one of our classes")
    value = object.__new__(kind)
    for field in _transient_fields(kind):
        make = field.default_factory
        vars(value)[field.name] = field.default if make is dataclasses.MISSING else make()
    return value


def _is_ours(kind: type) -> bool:
    return kind.__module__.startswith("derive.")


@cache
def _name_of(kind: type) -> str:
    name = f"{kind.__module__}:{kind.__qualname__}"
    if _class_named(name, object) is not kind:
        raise NotData(f"{name} cannot be found by its name")
    return name


@cache
def _class_named(name: str, base: type) -> Any:
    module, _, path = name.partition(":")
    if module.startswith(("derive.", "sympy.")) and "__main__" not in module:
        found = getattr(import_module(module), path, None)
        if isinstance(found, type) and issubclass(found, base):
            return found
    raise NotData(f"{name} is not a class of ours or of SymPy's")
