"""Derive a formula once; get its evidence, its LaTeX and its code."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from derive.public import *  # noqa: F403
else:
    # SymPy loads on first use, so the command and the pytest plugin start without it.

    def __getattr__(name: str) -> object:
        # `from derive import functions` asks here first, and may do so while `public` loads.
        is_public = not name.startswith("_") and name.isidentifier()
        if name == "__all__" or (is_public and not find_spec(f"derive.{name}")):
            public = import_module("derive.public")
            if name == "__all__" or name in getattr(public, "__all__", ()):
                return getattr(public, name)
        raise AttributeError(f"module 'derive' has no attribute '{name}'")

    def __dir__() -> list[str]:
        return [*globals(), *import_module("derive.public").__all__]
