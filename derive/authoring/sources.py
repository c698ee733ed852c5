"""The derivations that a command works on: those asked for, or the project's, or the built-in."""

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

from derive.authoring.catalogue import built_in
from derive.authoring.loading import Loaded, load
from derive.authoring.project import NO_PROJECT, Project
from derive.core.errors import DerivationError
from derive.printing.notation import Notation
from derive.printing.notation_file import read_notation


class Sources:
    def __init__(
        self, whats: Sequence[str], project: Project = NO_PROJECT, notation_file: str | None = None
    ) -> None:
        self.project, self.notation_file = project, notation_file or project.notation
        self.whats = list(dict.fromkeys(_file_of(what, project) for what in whats))
        if self.whats:
            self.loaded = [load(what) for what in self.whats]
        elif "derivations" in project.places:
            self.loaded = self._others
        else:
            self.loaded = [load(what) for what in built_in()]

    @property
    def whole(self) -> list[Loaded]:
        """With the rest of the project's, since its `notation` and `only` speak of them all."""
        return [*self._others, *self.loaded] if self.whats else self.loaded

    @property
    def names(self) -> set[str]:
        return {item.derivation.name for item in self.loaded}

    def fills(self, out: str) -> bool:
        """Whether they are all that belongs in this folder, as a whole project's are in its own."""
        is_whole = not self.whats and "derivations" in self.project.places
        return is_whole and os.path.realpath(out) == os.path.realpath(self.project.out)

    def notations(self) -> Mapping[str, Notation]:
        """By the derivation's name."""
        if not self.notation_file:
            return {}
        shared = self.whole if self.notation_file == self.project.notation else self.loaded
        return read_notation(self.notation_file, [item.derivation for item in shared])

    @cached_property
    def _others(self) -> list[Loaded]:
        asked = set(map(os.path.realpath, self.whats))
        listed = self.project.derivation_files()
        return [self._listed(what) for what in listed if os.path.realpath(what) not in asked]

    def _listed(self, what: str) -> Loaded:
        try:
            return load(what)
        except DerivationError as error:
            if error.where:
                raise
            raise DerivationError(str(error), self.project.places["derivations"]) from error


def _file_of(what: str, project: Project) -> str:
    """A project's derivation may be asked for by its file's stem, or by its own name."""
    if what in built_in() or what.endswith(".py"):
        return what
    files = project.derivation_files()
    named = (file for file in files if load(file).derivation.name == what)
    return next((file for file in files if Path(file).stem == what), None) or next(named, what)
