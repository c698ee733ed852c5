"""The error for bad input, and the place in the author's file that it points to."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent.parent


class DerivationError(Exception):
    """A mistake in what the user gave us. The command prints it and exits with status 2."""

    def __init__(self, message: str, where: str | None = None) -> None:
        super().__init__(f"{where}: {message}" if where else message)
        self.where = where


@contextmanager
def blaming(name: str, where: str, work: str) -> Iterator[None]:
    """Names the entry in which a mistake shows. `work` continues "too deeply to be"."""
    try:
        yield
    except DerivationError as error:
        raise DerivationError(f"'{name}': {error}", where) from error
    except RecursionError as error:
        raise DerivationError(f"'{name}' is nested too deeply to be {work}", where) from error


def caller() -> str:
    """`file:line` of the nearest caller outside the engine."""
    frame = inspect.currentframe()
    while frame is not None:
        path = Path(frame.f_code.co_filename)
        if _PACKAGE not in path.parents or path.parent.name == "models":
            return f"{path}:{frame.f_lineno}"
        frame = frame.f_back
    return ""
