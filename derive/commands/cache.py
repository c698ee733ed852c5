"""What earlier builds found, in the user's cache folder. Whatever is wrong with it costs only time.

An entry is a JSON file with the codec's data. Its name is a hash of the question, the toolkit's
source and the environment, and its checksum covers that name, so no entry can answer for another.
"""

import contextlib
import hashlib
import json
import os
import platform
import re
import stat
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from derive.authoring.catalogue import MODELS
from derive.core.codec import NotData, decode, encode

MOST_BYTES = 64 * 2**20
_BLOCK = 4096  # what the smallest file takes
_OWN_FILE = re.compile(r"[0-9a-f]{64}\.json(\.\w+\.tmp)?")
# Variables that change what our libraries compute.
_SWITCHES = ("JAX_", "MPMATH_", "NPY_", "NUMBA_", "PYTORCH_", "SCIPY_", "SYMPY_", "TORCH", "XLA_")


@dataclass(frozen=True)
class Entry:
    file: Path | None

    def read(self) -> Any:
        """None if nothing is there that can be trusted."""
        if (file := self.file) is None:
            return None
        try:
            status = file.stat()
            is_ours = stat.S_ISREG(status.st_mode) and status.st_uid == _user()
            if not is_ours or status.st_size > MOST_BYTES:
                return None
            entry = json.loads(file.read_bytes())
            if entry["checksum"] != _digest(file.name, json.dumps(entry["value"])):
                return None
            with contextlib.suppress(OSError):
                os.utime(file)
            return decode(entry["value"])
        except (OSError, ValueError, TypeError, KeyError, RecursionError, NotData):
            return None

    def write(self, value: Any) -> None:
        """It is written aside and renamed, so builds may run side by side."""
        if (file := self.file) is None:
            return
        with contextlib.suppress(OSError, NotData):
            data = encode(value)
            entry = {"checksum": _digest(file.name, json.dumps(data)), "value": data}
            handle, aside = tempfile.mkstemp(".tmp", f"{file.name}.", file.parent)
            try:
                with open(handle, "w", encoding="ascii") as stream:
                    stream.write(json.dumps(entry))
                os.replace(aside, file)
            finally:
                Path(aside).unlink(missing_ok=True)


@dataclass(frozen=True)
class Cache:
    """Without a folder, it remembers nothing."""

    folder: Path | None = None
    setting: str = ""  # all that a result depends on beside its key

    @classmethod
    def of_user(cls) -> "Cache":
        from platformdirs import user_cache_dir

        try:
            chosen = os.environ.get("DERIVE_CACHE_DIR")
            folder = Path(chosen or user_cache_dir("roll-derive", appauthor=False))
            folder = folder.expanduser().absolute()
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            return cls(folder, _digest(*_toolkit(), *_environment()))
        except (OSError, RuntimeError):  # the second, where there is no home folder
            return cls()

    def entry(self, key: Callable[[], str]) -> Entry:
        """The key is worked out only if there is a cache. What has no address is not kept."""
        try:
            return Entry(self.folder and self.folder / f"{_digest(self.setting, key())}.json")
        except NotData:
            return Entry(None)

    def trim(self) -> None:
        """Remove what has gone unused for longest, down to `MOST_BYTES`. Other files stay."""
        entries, room = [], MOST_BYTES
        for file in self.folder.glob("*.json*") if self.folder else ():
            with contextlib.suppress(OSError):
                entries += [(file.lstat(), file)] if _OWN_FILE.fullmatch(file.name) else []
        for status, file in sorted(entries, key=lambda entry: -entry[0].st_mtime):
            room -= max(status.st_size, _BLOCK)
            if room < 0:
                with contextlib.suppress(OSError):
                    file.unlink()


NO_CACHE = Cache()


def _toolkit() -> Iterator[str | bytes]:
    """Its source. A built-in model counts through its record, as a user's file does."""
    for folder, folders, names in os.walk(MODELS.parent):
        folders[:] = sorted(
            name for name in folders if name != "__pycache__" and Path(folder, name) != MODELS
        )
        for file in (Path(folder, name) for name in sorted(names) if not name.startswith(".")):
            yield file.relative_to(MODELS.parent).as_posix()
            yield file.read_bytes()


def _environment() -> Iterator[str]:
    """Every installed package counts, so that none can be forgotten."""
    yield from (sys.version, sys.platform, platform.machine(), str(_user()))
    yield from sorted(f"{k}={text}" for k, text in os.environ.items() if k.startswith(_SWITCHES))
    for folder in sys.path:
        with contextlib.suppress(OSError):
            names = os.listdir(folder or ".")
            yield from sorted(name for name in names if name.endswith((".dist-info", ".egg-info")))


def _user() -> int:
    """Windows gives 0 as the owner of every file, and guards a user's folders itself."""
    return os.geteuid() if sys.platform != "win32" else 0


def _digest(*parts: str | bytes) -> str:
    digest = hashlib.sha256()
    for part in parts:
        data = part if isinstance(part, bytes) else part.encode(errors="backslashreplace")
        digest.update(b"%d:%b" % (len(data), data))
    return digest.hexdigest()
