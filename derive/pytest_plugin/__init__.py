"""A pytest plugin: one test for each equation of a derivation file or a document.

pytest loads this file in every project, so it imports nothing more until a file is asked for.
"""

import glob
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from derive.pytest_plugin.settings import setting, time_limit

_FILES = pytest.StashKey[list[Path]]()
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
    group.addoption("--derive-strict", action="store_true", help="fail on a warning")
    parser.addini("derive_strict", "fail on a warning", type="bool")


def pytest_configure(config: pytest.Config) -> None:
    asked = _matching(config.getoption("derive_files") or [], config.invocation_params.dir)
    listed = _matching(config.getini("derive_files"), config.rootpath)
    if not asked and not listed:
        return
    config.stash[_FILES] = list(dict.fromkeys(asked + listed))
    config.addinivalue_line("markers", "derive: an equation or a function checked by roll-derive")
    if setting(config, "fail_on") not in (None, "unreadable", "disagrees"):
        raise pytest.UsageError("derive_fail_on is unreadable or disagrees")
    time_limit(config)
    # Those that the settings list belong to a whole run, and not to one of chosen tests.
    is_whole = config.args_source is not pytest.Config.ArgsSource.ARGS
    chosen = [(config.invocation_params.dir / a.partition("::")[0]).resolve() for a in config.args]
    for file in dict.fromkeys(asked + listed * is_whole):
        if file not in chosen:
            config.args.append(str(file))


@pytest.hookimpl(wrapper=True)
def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> Generator[None, Any, Any]:
    found = yield
    files = parent.config.stash.get(_FILES, [])
    if not files or file_path.resolve() not in files:
        return found
    from derive.pytest_plugin.collectors import DerivationFile, Document

    if file_path.suffix != ".py":
        documents = [file for file in files if file.suffix != ".py"]
        return [*found, Document.from_parent(parent, path=file_path, together=documents)]
    others = [each for each in found if type(each) is not pytest.Module]  # it is not imported
    return [*others, DerivationFile.from_parent(parent, path=file_path)]


def _matching(patterns: list[str], root: Path) -> list[Path]:
    files: list[Path] = []
    for pattern in patterns:
        names = [pattern] if (root / pattern).is_file() else []
        names = names or sorted(glob.glob(pattern, root_dir=root, recursive=True))
        if not (own := [(root / name).resolve() for name in names if (root / name).is_file()]):
            raise pytest.UsageError(f"derive: no file matches '{pattern}'")
        files += [file for file in own if file.name not in ("__init__.py", "conftest.py")]
    return files
