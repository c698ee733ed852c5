"""The plugin's options: the command line, or else pytest's settings, or else the project file."""

import contextlib
import math
from pathlib import Path
from typing import Any

import pytest

from derive.authoring.catalogue import source_of
from derive.authoring.project import Project, matching
from derive.core.errors import DerivationError
from derive.core.policy import Policy


class Settings:
    def __init__(self, config: pytest.Config, project: Project) -> None:
        self._config, self.project = config, project
        self.asked = _files(config.getoption("derive_files") or [], config.invocation_params.dir)
        self.listed = _files(config.getini("derive_files"), config.rootpath)
        if not self.listed and not self.asked:
            self.listed = _project_files(project)
        self.files = list(dict.fromkeys(self.asked + self.listed))
        self.targets = list(dict.fromkeys(self._get("targets") or project.targets or ["numpy"]))
        self.against, self.notation = self._file("against"), self._file("notation")
        self.fail_on = self._get("fail_on") or "unreadable"
        if self.fail_on not in ("unreadable", "disagrees"):
            raise DerivationError("derive_fail_on is unreadable or disagrees")
        strict = self._get("strict")  # where it is unset, older pytests give a list
        strict = strict if isinstance(strict, bool) else project.strict
        self.policy = Policy(strict, self._time_limit())

    def _get(self, name: str) -> Any:
        return self._config.getoption(f"derive_{name}") or self._config.getini(f"derive_{name}")

    def _file(self, name: str) -> str | None:
        """In pytest's settings, a path starts from their file's folder."""
        value, config = self._get(name), self._config
        if not value or (name == "against" and not value.endswith(".py")):
            return value or None
        is_given = config.getoption(f"derive_{name}")
        return str((config.invocation_params.dir if is_given else config.rootpath) / value)

    def _time_limit(self) -> float | None:
        if not (text := self._get("time_limit")):
            return None
        with contextlib.suppress(ValueError):
            if 0 < float(text) < math.inf:
                return float(text)
        raise DerivationError(f"derive_time_limit is a positive number of seconds, not '{text}'")


def _files(patterns: list[str], folder: Path) -> list[Path]:
    files: list[Path] = []
    for pattern in patterns:
        if not (own := matching(pattern, folder)):
            raise DerivationError(f"no file matches '{pattern}'")
        files += [file.resolve() for file in own]
    return files


def _project_files(project: Project) -> list[Path]:
    found = (*map(source_of, project.derivation_files()), *map(Path, project.document_files()))
    return [file.resolve() for file in found]
