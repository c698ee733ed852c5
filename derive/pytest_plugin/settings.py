"""The plugin's options. The command line comes before the configuration file."""

import contextlib
import math
from typing import Any

import pytest


def setting(config: pytest.Config, name: str) -> Any:
    return config.getoption(f"derive_{name}") or config.getini(f"derive_{name}") or None


def file_setting(config: pytest.Config, name: str) -> str | None:
    """In the configuration file, a path starts from that file's folder."""
    value = setting(config, name)
    if not value or (name == "against" and not value.endswith(".py")):
        return value
    is_given = config.getoption(f"derive_{name}")
    return str((config.invocation_params.dir if is_given else config.rootpath) / value)


def time_limit(config: pytest.Config) -> float | None:
    if (text := setting(config, "time_limit")) is None:
        return None
    with contextlib.suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise pytest.UsageError(f"derive_time_limit is a positive number of seconds, not '{text}'")
