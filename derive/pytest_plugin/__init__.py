"""A pytest plugin: one test for each equation of a derivation file or a document.

pytest loads this file in every project, whatever its version. So it uses only what every pytest
has, and loads neither the collectors nor the engine until a file is asked for.
"""

from __future__ import annotations

import pytest

from derive.authoring.project import find_project
from derive.core.errors import DerivationError

_LEAST_PYTEST = (7, 2)
_SETTINGS = (
    ("against", "WHAT", "the derivation that documents are checked against"),
    ("notation", "FILE", "a TOML file of the documents' symbols and labels"),
    ("fail-on", "VERDICT", "unreadable (the default), or disagrees to skip what is unreadable"),
    ("time-limit", "SECONDS", "the processor time that each equation may take"),
)


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("derive", "symbolic checks by roll-derive")
    for flag, name, form, text in (
        ("--derive", "derive_files", "PATTERN", "derivation files and documents to check"),
        ("--derive-target", "derive_targets", "NAME", "the code to run; default: numpy"),
    ):
        group.addoption(flag, dest=name, action="append", metavar=form, help=f"{text}; repeatable")
        parser.addini(name, text, type="args")
    for name, form, text in _SETTINGS:
        group.addoption(f"--derive-{name}", metavar=form, help=text)
        parser.addini(f"derive_{name.replace('-', '_')}", text)
    group.addoption("--derive-strict", action="store_true", default=None, help="fail on a warning")
    parser.addini("derive_strict", "fail on a warning", type="bool", default=None)


def pytest_configure(config: pytest.Config) -> None:
    try:
        project = find_project()
        is_asked = config.getoption("derive_files") or config.getini("derive_files")
        if not (is_asked or project.derivations or project.documents):
            return
        if getattr(pytest, "version_tuple", (0, 0))[:2] < _LEAST_PYTEST:
            least = ".".join(map(str, _LEAST_PYTEST))
            problem = f"its tests need pytest {least} or later, and this is {pytest.__version__}"
            if is_asked:
                raise DerivationError(problem)
            warning = pytest.PytestConfigWarning(f"{project.file} is not checked: {problem}")
            return config.issue_config_time_warning(warning, stacklevel=2)
        from derive.pytest_plugin.collection import FileCollection

        config.pluginmanager.register(FileCollection(config, project))
    except DerivationError as error:
        raise pytest.UsageError(f"derive: {error}") from error
