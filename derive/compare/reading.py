"""Reads from a function, and from what it leads to, what cannot be seen by calling it."""

import contextlib
import dis
import functools
import inspect
import sys
import sysconfig
from collections.abc import Callable, Iterator
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

from derive.compare.callee import Callee

_LARGEST_EPSILON = 1e-3
_MOST_OBJECTS = 300
_LIBRARIES = {"torch": "torch", "jax": "jax", "jaxlib": "jax", "numpy": "numpy", "scipy": "numpy"}
_STANDARD = (sysconfig.get_path("stdlib"), "<frozen")
_INSTALLED = {"site-packages", "dist-packages"}
_SINGLE = {"float32", "float", "single", "FloatTensor"}


class Reading:
    """It follows names into the user's own files, but no further into a library than one file."""

    def __init__(self, callee: Callee) -> None:
        self.libraries: set[str] = set()  # the array libraries that it refers to
        self.words: set[str] = set()  # the attributes and strings that it mentions
        self._epsilons: dict[str, None] = {}
        self._edits: list[tuple[Callable[[Any], None], Any, Any]] = []  # a setter, before, after
        self._seen: dict[int, Any] = {}
        self._file = callee.file
        for root in filter(lambda root: root is not None, (callee.function, callee.maker)):
            self._visit(root)
        scope = getattr(inspect.unwrap(callee.function), "__globals__", {})
        self.nearby = set().union(*map(_libraries, scope.values()))  # those that its file imports

    @property
    def mentions_float32(self) -> bool:
        return not self.words.isdisjoint(_SINGLE)

    @property
    def epsilons(self) -> list[str]:
        """The small constants that it can reach, such as '1e-08 on line 7'."""
        return list(self._epsilons)

    @property
    def epsilon_cause(self) -> str:
        return f"{' and '.join(self.epsilons)} changes the result; with 0 there, it agrees"

    @contextlib.contextmanager
    def without_epsilons(self) -> Iterator[None]:
        """For the time being, each of them is 0."""

        def put(which: int) -> None:
            for edit in self._edits:
                with contextlib.suppress(AttributeError, TypeError):
                    edit[0](edit[which])
            if "jax" in self.libraries and "jax" in sys.modules:
                sys.modules["jax"].clear_caches()

        put(2)
        try:
            yield
        finally:
            put(1)

    def _visit(self, item: Any) -> None:
        if id(item) in self._seen or len(self._seen) > _MOST_OBJECTS:
            return
        self._seen[id(item)] = item
        self.libraries |= _libraries(item)
        if inspect.ismodule(item):
            return
        if isinstance(item, FunctionType):
            self._function(item)
        elif isinstance(item, functools.partial):
            self._values(item.keywords)
            self._visit(item.func)
        elif isinstance(item, staticmethod | classmethod) or inspect.ismethod(item):
            self._visit(item.__func__)
            self._visit(getattr(item, "__self__", None))
        elif inspect.isclass(item):
            for base in filter(self._is_followed, item.__mro__):
                self._values(vars(base), functools.partial(setattr, base))
        elif hasattr(item, "dtype") and hasattr(item, "shape"):
            self.words.add(str(item.dtype).rpartition(".")[2])
        elif self._is_followed(type(item)):
            self._visit(type(item))
            self._values(getattr(item, "__dict__", {}))
        if callable(item) and not inspect.isclass(item):
            self._visit(getattr(item, "__wrapped__", None))

    def _is_followed(self, item: FunctionType | type) -> bool:
        if isinstance(item, FunctionType):
            file = item.__code__.co_filename
        else:
            file = getattr(sys.modules.get(item.__module__), "__file__", None) or ""
        is_installed = file.startswith(_STANDARD) or not _INSTALLED.isdisjoint(Path(file).parts)
        is_own = bool(file) and not is_installed
        return is_own or file == self._file or item.__module__ == "__main__"

    def _function(self, function: FunctionType) -> None:
        if not self._is_followed(function):
            return
        code, names = function.__code__, set[str]()
        self._edits.append(
            (functools.partial(setattr, function, "__code__"), code, self._bare(code, names))
        )
        if defaults := function.__defaults__:
            named = zip(code.co_varnames[: code.co_argcount][::-1], defaults[::-1], strict=False)
            bare = [self._zeroed(value, f"{name} = {value!r}") for name, value in _floats(named)]
            if any(new is not None for new in bare):
                after = tuple(x if (y := _without(x)) is None else y for x in defaults)
                self._edits.append(
                    (functools.partial(setattr, function, "__defaults__"), defaults, after)
                )
        self._values(function.__kwdefaults__ or {})
        scope = function.__globals__
        self._values(
            {name: scope[name] for name in sorted(names & scope.keys())}, scope.__setitem__
        )
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with contextlib.suppress(ValueError):  # it is empty
                self._values({name: cell.cell_contents}, functools.partial(_fill, cell))

    def _values(self, values: Any, put: Callable[[str, Any], None] | None = None) -> None:
        for name, value in list(values.items()):
            if not isinstance(value, float):
                self._visit(value)
            elif (new := self._zeroed(value, f"{name} = {float(value)!r}")) is not None:
                self._edits.append((functools.partial(put or values.__setitem__, name), value, new))

    def _bare(self, code: CodeType, names: set[str]) -> CodeType:
        """The same code without its epsilons. The global names that it reads go into `names`."""
        for step in dis.get_instructions(code):
            if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
                names.add(step.argval)
            elif step.opname == "IMPORT_NAME":
                self.libraries |= _of_module(step.argval)
            elif step.opname in ("LOAD_ATTR", "LOAD_METHOD", "LOAD_CONST"):
                if isinstance(step.argval, str):
                    self.words.add(step.argval)
                elif isinstance(step.argval, float) and step.positions:
                    self._zeroed(step.argval, f"{step.argval!r} on line {step.positions.lineno}")
        constants = (
            self._bare(x, names) if isinstance(x, CodeType) else _without(x) for x in code.co_consts
        )
        pairs = zip(code.co_consts, constants, strict=True)
        return code.replace(co_consts=tuple(old if new is None else new for old, new in pairs))

    def _zeroed(self, value: float, text: str) -> float | None:
        if (new := _without(value)) is not None:
            self._epsilons[text if not new else f"the distance from {new:g} of {text}"] = None
        return new


def _without(value: Any) -> float | None:
    """0 for an epsilon, and 1 for the `1 - 1e-7` that Python has already worked out."""
    if isinstance(value, float):
        for whole in (0.0, 1.0, -1.0):
            if 0 < abs(value - whole) <= _LARGEST_EPSILON:
                return whole
    return None


def _floats(named: Iterator[tuple[str, Any]]) -> list[tuple[str, float]]:
    return [(name, value) for name, value in named if isinstance(value, float)]


def _fill(cell: Any, name: str, value: Any) -> None:
    cell.cell_contents = value


def _libraries(item: Any) -> set[str]:
    if inspect.ismodule(item):
        return _of_module(item.__name__)
    kinds = (item if inspect.isclass(item) else type(item)).__mro__
    homes = [kind.__module__ for kind in kinds]
    homes += [getattr(item, "__module__", "")] if inspect.isroutine(item) else []
    return set().union(*(_of_module(str(home)) for home in homes))


def _of_module(name: str) -> set[str]:
    return set(filter(None, [_LIBRARIES.get(name.partition(".")[0])]))
