"""Finds the object that `FILE.py:NAME` or `MODULE:NAME` stands for."""

import ast
import contextlib
import importlib
import inspect
import sys
import traceback
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from derive.compare.callee import Callee
from derive.core.errors import DerivationError

_MOST_LISTED = 12


class Location:
    def __init__(self, spec: str) -> None:
        self.home, _, self.name = spec.rpartition(":")
        self._path = Path(self.home) if self.home.endswith(".py") else None
        is_module = all(part.isidentifier() for part in self.home.split("."))
        if not self.name or not (self._path or is_module):
            raise DerivationError(f"expected FILE.py:NAME or MODULE:NAME, not '{spec}'")
        # The folder to import from, and the module's dotted name, if it is imported by one.
        self._root, self._module = Path.cwd(), self.home
        if self._path:
            self._root, parts = self._path.parent.resolve(), [self._path.stem]
            while (self._root / "__init__.py").is_file() or (
                len(parts) == 1 and self._imports_relatively()
            ):
                self._root, parts = self._root.parent, [self._root.name, *parts]
            self._module = ".".join(parts).removesuffix(".__init__") if len(parts) > 1 else ""

    def imported(self) -> set[str]:
        """The packages that running it is sure to bring, as far as can be told beforehand."""
        names = {self._module}
        for node in ast.walk(self._tree()):
            if isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                names.add(node.module or "")
        return {name.partition(".")[0] for name in names}

    @contextlib.contextmanager
    def surroundings(self) -> Iterator[None]:
        """It may import its neighbours and the working folder's modules, as a script could."""
        beside = [self._path.parent.resolve()] if self._path else []
        folders = [str(folder) for folder in dict.fromkeys([self._root, Path.cwd(), *beside])]
        # A package's own files must not hide the libraries that they are named after.
        first, last = folders[:1], folders[1:]
        sys.path[:] = [*first, *sys.path, *last]
        try:
            yield
        finally:
            for folder in filter(sys.path.__contains__, first):
                sys.path.remove(folder)
            for folder in filter(sys.path.__contains__, last):
                del sys.path[-1 - sys.path[::-1].index(folder)]

    def callee(self) -> Callee:
        module = self._run()
        owner: Any = None
        found: Any = module
        for part in self.name.split("."):
            if not hasattr(found, part):
                raise DerivationError(f"{self.home} has no function '{self.name}'{_offer(found)}")
            owner, found = found, getattr(found, part)
        return Callee.of(found, self.name, owner)

    def _run(self) -> types.ModuleType:
        file = self._file()
        code = None if self._module else compile(self._tree(), self.home, "exec", dont_inherit=True)
        try:
            if code is None:
                module = importlib.import_module(self._module)
            else:
                module = types.ModuleType(f"_compared_{Path(self.home).stem}")
                module.__file__, sys.modules[module.__name__] = self.home, module
                exec(code, vars(module))
        except (Exception, SystemExit) as error:
            absent = isinstance(error, ModuleNotFoundError) and error.name
            if absent and not self._path and f"{self.home}.".startswith(f"{absent}."):
                raise DerivationError(f"there is no module '{absent}' to import") from error
            problem = explained(error, str(file.resolve()) if file and self._module else self.home)
            raise DerivationError(f"running {self.home} raises {problem}") from error
        if self._path and Path(module.__file__ or "").resolve() != self._path.resolve():
            raise DerivationError(
                f"{self.home} is the module {self._module}, but {module.__file__} has that name"
            )
        return module

    def _file(self) -> Path | None:
        stem = self._root.joinpath(*self.home.split(".")) if not self._path else None
        own = [stem.with_suffix(".py"), stem / "__init__.py"] if stem else []
        return self._path or next(filter(Path.is_file, own), None)

    def _tree(self) -> ast.Module:
        if not (file := self._file()):
            return ast.Module([], [])
        try:
            return ast.parse(file.read_bytes(), str(file))
        except OSError as error:
            raise DerivationError(f"cannot read {file}: {error.strerror}") from error
        except (SyntaxError, ValueError) as error:
            where = f"{file}:{getattr(error, 'lineno', None) or 1}"
            problem = getattr(error, "msg", error)
            raise DerivationError(f"not valid Python: {problem}", where) from error

    def _imports_relatively(self) -> bool:
        return any(isinstance(n, ast.ImportFrom) and n.level for n in ast.walk(self._tree()))


def explained(error: BaseException, file: str | None) -> str:
    """An exception in one line, with the last place in `file` that it passed."""
    lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == file]
    message = str(error).strip().partition("\n")[0][:200]
    return f"{type(error).__name__}: {message}" + (f" (line {lines[-1]})" if lines else "")


def _offer(owner: Any) -> str:
    home = owner.__name__ if inspect.ismodule(owner) else getattr(owner, "__module__", None)
    names = [
        name
        for name, value in getattr(owner, "__dict__", {}).items()
        if callable(value) and name[0] != "_" and getattr(value, "__module__", None) == home
    ]
    return f"; it defines {', '.join(names)}" if 0 < len(names) <= _MOST_LISTED else ""
