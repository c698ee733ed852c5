"""Runs the user's file, and reads from it what cannot be seen by calling the function."""

import ast
import contextlib
import inspect
import sys
import traceback
import types
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from derive.core.errors import DerivationError

_LARGEST_EPSILON = 1e-3
_LIBRARIES = {"torch": "torch", "jax": "jax", "jaxlib": "jax", "numpy": "numpy", "scipy": "numpy"}


class Source:
    """`spec` is FILE.py:FUNCTION."""

    def __init__(self, spec: str) -> None:
        file, _, self.name = spec.rpartition(":")
        if not file.endswith(".py") or not self.name:
            raise DerivationError(f"expected FILE.py:FUNCTION, not '{spec}'")
        self.path = Path(file)
        try:
            self._text = self.path.read_bytes()
            self._tree = ast.parse(self._text, file)
        except OSError as error:
            raise DerivationError(f"cannot read {file}: {error.strerror}") from error
        except (SyntaxError, ValueError) as error:
            where = f"{file}:{getattr(error, 'lineno', None) or 1}"
            problem = getattr(error, "msg", error)
            raise DerivationError(f"not valid Python: {problem}", where) from error

    @contextlib.contextmanager
    def surroundings(self) -> Iterator[None]:
        """The file may import its neighbours, and what it prints stays out of the report."""
        folder = str(self.path.parent.resolve())
        sys.path.insert(0, folder)
        try:
            with contextlib.redirect_stdout(sys.stderr):
                yield
        finally:
            sys.path.remove(folder)

    def function(self, without_epsilons: bool = False) -> Callable[..., Any]:
        tree = ast.parse(self._text)
        for constant in self._epsilons(tree) if without_epsilons else ():
            constant.value = 0.0
        found: Any = types.ModuleType(f"_compared_{self.path.stem}")
        found.__file__ = str(self.path)
        sys.modules[found.__name__] = found
        try:
            exec(compile(tree, str(self.path), "exec", dont_inherit=True), vars(found))
        except (Exception, SystemExit) as error:
            raise DerivationError(f"running {self.path} raises {self.explain(error)}") from error
        for part in self.name.split("."):
            if not hasattr(found, part):
                names = [n.name for n in self._tree.body if isinstance(n, ast.FunctionDef)]
                listed = f"; it defines {', '.join(names)}" if names else ""
                raise DerivationError(f"{self.path} has no function '{self.name}'{listed}")
            found = getattr(found, part)
        if inspect.isclass(found) or not callable(found):
            raise DerivationError(
                f"'{self.name}' is not a function; name a function, or an instance that is callable"
            )
        return found

    def explain(self, error: BaseException) -> str:
        """An exception in one line, with the last place in this file that it passed."""
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(self.path)]
        message = str(error).strip().partition("\n")[0][:200]
        return f"{type(error).__name__}: {message}" + (f" (line {lines[-1]})" if lines else "")

    def imported(self) -> list[str]:
        """The array libraries that the file imports, with NumPy last."""
        names = set()
        for node in ast.walk(self._tree):
            if isinstance(node, ast.Import):
                names |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                names.add((node.module or "").partition(".")[0])
        return [*(name for name in ("torch", "jax") if name in names), "numpy"]

    def libraries_of(self, function: Callable[..., Any]) -> set[str]:
        """The array libraries that the function, or what it calls in this file, refers to."""
        scope = vars(sys.modules[f"_compared_{self.path.stem}"])
        names = {node.id for node in self._nodes(self._tree) if isinstance(node, ast.Name)}
        homes = (
            item.__name__ if inspect.ismodule(item) else getattr(item, "__module__", None)
            for item in (function, *(scope[name] for name in names & scope.keys()))
        )
        roots = {str(home).partition(".")[0] for home in homes}
        return {_LIBRARIES[root] for root in roots & _LIBRARIES.keys()}

    def mentions_float32(self) -> bool:
        words = {
            str(getattr(node, "attr", None) or getattr(node, "value", None))
            for node in self._nodes(self._tree)
            if isinstance(node, ast.Attribute | ast.Constant)
        }
        return not words.isdisjoint({"float32", "float", "single", "FloatTensor"})

    def epsilons(self) -> list[str]:
        """The small constants that the function can reach, such as '1e-08 on line 7'."""
        found = sorted((node.lineno, node.value) for node in self._epsilons(self._tree))
        return [f"{value!r} on line {line}" for line, value in dict.fromkeys(found)]

    def _epsilons(self, tree: ast.Module) -> list[ast.Constant]:
        return [
            node
            for node in self._nodes(tree)
            if isinstance(node, ast.Constant)
            and isinstance(node.value, float)
            and 0 < node.value <= _LARGEST_EPSILON
        ]

    def _nodes(self, tree: ast.Module) -> list[ast.AST]:
        """The syntax of the function, and of each top-level definition that it leads to."""
        wanted, left = {self.name.partition(".")[0]}, list(tree.body)
        nodes: list[ast.AST] = []
        while reached := [statement for statement in left if _defines(statement) & wanted]:
            left = [statement for statement in left if statement not in reached]
            nodes += [node for statement in reached for node in ast.walk(statement)]
            wanted |= {node.id for node in nodes if isinstance(node, ast.Name)}
        return nodes


def _defines(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return {statement.name}
    if not isinstance(statement, ast.Assign | ast.AnnAssign):
        return set()
    names = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
    return {name.id for name in names if isinstance(name.ctx, ast.Store)}
