"""Adds the files that were asked for to a run of pytest."""

from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from derive.authoring.project import Project
from derive.pytest_plugin.settings import Settings


class FileCollection:
    def __init__(self, config: pytest.Config, project: Project) -> None:
        self._settings = settings = Settings(config, project)
        config.addinivalue_line("markers", "derive: an equation or function checked by roll-derive")
        # Those that are listed belong to a whole run, and not to one of chosen tests.
        is_whole = config.args_source is not pytest.Config.ArgsSource.ARGS
        start = config.invocation_params.dir
        chosen = [(start / argument.partition("::")[0]).resolve() for argument in config.args]
        for file in settings.files if is_whole else dict.fromkeys(settings.asked):
            if file not in chosen:
                config.args.append(str(file))

    @pytest.hookimpl(hookwrapper=True)  # the newer kind of wrapper needs pluggy 1.1
    def pytest_collect_file(
        self, file_path: Path, parent: pytest.Collector
    ) -> Generator[None, Any, None]:
        outcome = yield
        if outcome.excinfo or file_path.resolve() not in self._settings.files:
            return
        from derive.pytest_plugin.collectors import DerivationFile, Document

        kind = DerivationFile if file_path.suffix == ".py" else Document
        own = kind.from_parent(parent, path=file_path, settings=self._settings)
        # A derivation is not imported as a module of tests.
        others = [each for each in outcome.get_result() if type(each) is not pytest.Module]
        outcome.force_result([*others, own])

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        """pytest 7 collects a file twice if its folder is collected too."""
        first = {item.nodeid: item for item in reversed(items) if item.get_closest_marker("derive")}
        items[:] = [item for item in items if first.get(item.nodeid, item) is item]
