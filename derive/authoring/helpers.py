"""The modules that a derivation file imports from its own folder."""

import contextlib
import importlib
import os
import sys
from collections.abc import Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from typing import Any


class _Uncached(SourceFileLoader):
    """Python would take old bytecode for an edit of the same length within the same second."""

    def path_stats(self, path: str) -> Any:
        raise OSError


class Helpers:
    def __init__(self, folder: Path) -> None:
        self._place = os.path.abspath(folder)
        self.files: dict[str, str] = {}  # of those that were imported, with their top-level names

    def find_spec(self, name: str, path: Sequence[str] | None, target: Any = None) -> Any:
        top = name.partition(".")[0]
        stem = os.path.join(self._place, top)
        if top in sys.builtin_module_names or not any(map(os.path.exists, (stem, f"{stem}.py"))):
            return None
        spec: ModuleSpec | None = PathFinder.find_spec(name, path)
        places = [spec.origin or "", *(spec.submodule_search_locations or ())] if spec else []
        if not spec or not any(x == f"{stem}.py" or Path(x).is_relative_to(stem) for x in places):
            return None
        if isinstance(spec.loader, SourceFileLoader):
            spec.loader = _Uncached(name, spec.loader.path)
        self.files[spec.origin or stem] = top
        return spec

    @contextlib.contextmanager
    def importable(self) -> Iterator[None]:
        """They are forgotten afterwards, since the next file may have others of the same names."""
        before = set(sys.modules)
        sys.path.insert(0, self._place)
        sys.meta_path.insert(0, self)
        importlib.invalidate_caches()
        try:
            yield
        finally:
            sys.meta_path.remove(self)
            sys.path.remove(self._place)
            helpers = set(self.files.values()) - before
            for name in sys.modules.keys() - before:
                if name.partition(".")[0] in helpers:
                    del sys.modules[name]
