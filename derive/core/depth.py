"""Room for walking a formula of many layers."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

# Each layer of a formula takes 20 to 60 frames, and Python allows 1,000 in all.
_DEEPEST = 8000

_lock = threading.Lock()
_earlier_limits: list[int] = []


@contextmanager
def deep_recursion() -> Iterator[None]:
    """The limit is the whole process's, so it goes back only when the last thread is done."""
    with _lock:
        _earlier_limits.append(sys.getrecursionlimit())
        sys.setrecursionlimit(max(_earlier_limits[-1], _DEEPEST))
    try:
        yield
    finally:
        with _lock:
            sys.setrecursionlimit(_earlier_limits.pop())
