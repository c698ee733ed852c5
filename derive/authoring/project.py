"""The project file, which holds the options that flags would otherwise give.

pytest looks for one in every run, so this module loads neither SymPy nor the engine.
"""

import difflib
import glob
import json
import os
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from derive.authoring.catalogue import built_in
from derive.codegen.backends import NAMES
from derive.core.errors import DerivationError
from derive.core.toml_file import read_toml

_OWN, _SHARED = "derive.toml", "pyproject.toml"
_SLASHES = "write paths with /"
# Each key, with a value of the type that it takes.
_EXAMPLES: dict[str, Any] = {
    "derivations": ["focal.py"],
    "targets": ["numpy", "torch"],
    "out": "build",
    "notation": "notation.toml",
    "only": ["focal_loss"],
    "strict": True,
    "documents": ["paper/main.tex"],
}
_TYPES = {list: "a list of strings", str: "a string", bool: "true or false"}
_HELPERS = re.compile(r"(_.*|conftest)\.py")


@dataclass(frozen=True)
class Project:
    """`out` and `notation` lead from the working folder, as do the files that the methods give."""

    file: str = ""
    derivations: tuple[str, ...] = ()
    targets: tuple[str, ...] = ()
    out: str = "."
    notation: str | None = None
    only: tuple[str, ...] = ()
    strict: bool = False
    documents: tuple[str, ...] = ()
    places: Mapping[str, str] = field(default_factory=dict)  # `file:line`, by key

    def derivation_files(self) -> list[str]:
        """A built-in derivation stays a name."""
        found = (
            [entry] if entry in built_in() else self._files("derivations", entry)
            for entry in self.derivations
        )
        return list(dict.fromkeys(what for each in found for what in each))

    def document_files(self) -> list[str]:
        found = (self._files("documents", entry) for entry in self.documents)
        return list(dict.fromkeys(file for each in found for file in each))

    def _files(self, key: str, pattern: str) -> list[str]:
        if files := matching(_portable(pattern), Path(self.file).parent):
            return [_short(file) for file in files]
        if (Path(self.file).parent / pattern).is_dir():
            wanted = f"{pattern.rstrip('/')}/*.{'py' if key == 'derivations' else 'tex'}"
            raise DerivationError(f"'{pattern}' is a folder; write '{wanted}'", self.places[key])
        near = [file.name for file in Path(self.file).parent.iterdir()]
        close = difflib.get_close_matches(pattern, near + built_in() * (key == "derivations"), 1)
        hint = f"; did you mean '{close[0]}'?" if close and close[0] != pattern else ""
        raise DerivationError(f"no file matches '{pattern}'{hint}", self.places[key])


NO_PROJECT = Project()


def matching(pattern: str, folder: Path) -> list[Path]:
    """The file of that name, or else those that the glob pattern matches."""
    if os.path.isfile(folder / pattern):
        return [folder / pattern]
    found = (folder / name for name in sorted(glob.glob(pattern, root_dir=folder, recursive=True)))
    return [file for file in found if file.is_file() and not _HELPERS.fullmatch(file.name)]


def find_project() -> Project:
    """The nearest, from the working folder upwards. In one folder, derive.toml comes first."""
    try:
        depth = len(Path.cwd().parents)
    except OSError:  # the working folder has been removed
        return NO_PROJECT
    for folder in (Path(*[os.pardir] * steps) for steps in range(depth + 1)):
        for name in (_OWN, _SHARED):
            if _is_ours(folder / name) and (project := _read(folder / name)):
                return project
    return NO_PROJECT


def _is_ours(file: Path) -> bool:
    """A pyproject.toml that is about other tools alone is none of our business, even if broken."""
    if file.name == _OWN:
        return os.path.lexists(file)
    try:
        text = file.read_bytes().replace(b"\0", b"") if file.is_file() else b""
    except OSError:
        return False
    return bool(re.search(rb"tool\W+derive\b|\[\s*tool\s*\]", text))


def _read(file: Path) -> Project | None:
    table, lines = read_toml(str(file), "project file", _SLASHES)
    tools, start = table.get("tool", {}), 0
    has_section = isinstance(tools, dict) and "derive" in tools
    if has_section and (file.name == _SHARED or table == {"tool": {"derive": tools["derive"]}}):
        table = tools["derive"]
        start = next((k for k, line in enumerate(lines) if re.search(r"tool\W+derive\b", line)), 0)
    elif file.name == _SHARED:
        return None

    def place(key: str) -> str:
        sets_it = re.compile(rf"""(^|[\[.{{,])\s*["']?{re.escape(key)}["']?\s*[=.\]]""")
        found = (k for k in range(start, len(lines)) if sets_it.search(lines[k].partition("#")[0]))
        return f"{file}:{next(found, start) + 1}"

    if not isinstance(table, dict):
        raise DerivationError("tool.derive must be a table, as in [tool.derive]", place("derive"))
    values = {key: _checked(key, value, place) for key, value in table.items()}
    values.setdefault("out", ".")
    for key in values.keys() & {"out", "notation"}:
        values[key] = _short(file.parent / _portable(values[key]))
    return Project(str(file), places={key: place(key) for key in table}, **values)


def _checked(key: str, value: Any, place: Callable[[str], str]) -> Any:
    if key not in _EXAMPLES:
        raise DerivationError(f"unknown key '{key}'; {_nearest(key, _EXAMPLES)}", place(key))
    kind = type(_EXAMPLES[key])
    texts = {list: value, str: [value], bool: []}[kind]
    if type(value) is not kind or not all(isinstance(text, str) for text in texts):
        example = [value] if kind is list and isinstance(value, str) else _EXAMPLES[key]
        raise DerivationError(
            f"'{key}' must be {_TYPES[kind]}, as in {key} = {_toml(example)}, not {_toml(value)}",
            place(key),
        )
    if key == "targets" and not value:
        raise DerivationError(f"'targets' is empty; the choices are {', '.join(NAMES)}", place(key))
    for text in texts:
        if not text.strip():
            raise DerivationError(f"'{key}' holds an empty string", place(key))
        if any(character < " " for character in text):
            raise DerivationError(f"'{key}' holds a control character; {_SLASHES}", place(key))
        if key == "targets" and text not in NAMES:
            raise DerivationError(f"unknown target '{text}'; {_nearest(text, NAMES)}", place(key))
    return tuple(value) if kind is list else value


def _nearest(word: str, known: Collection[str]) -> str:
    close = difflib.get_close_matches(word.strip().lower(), known, 1, 0.5)
    return f"did you mean '{close[0]}'?" if close else f"the choices are {', '.join(known)}"


def _toml(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def _portable(path: str) -> str:
    """A project is shared between systems, so Windows' separator works on all of them."""
    return os.path.expanduser(path.replace("\\", "/"))


def _short(path: Path) -> str:
    return str(path) if path.is_absolute() else os.path.relpath(path)
