"""A limit on work that is counted and not timed, where the outcome decides what is written."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_left: ContextVar[list[int] | None] = ContextVar("steps_left", default=None)


class OutOfSteps(BaseException):
    """Not an Exception, so that a library's broad `except` cannot swallow it."""


@contextmanager
def budget(steps: int) -> Iterator[None]:
    token = _left.set([steps])
    try:
        yield
    finally:
        _left.reset(token)


def spend(steps: int) -> None:
    if (left := _left.get()) is not None:
        left[0] -= steps
        if left[0] < 0:
            raise OutOfSteps
