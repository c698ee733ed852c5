"""A limit on the processor time of pure-Python work, so that a busy machine changes no verdict."""

import ctypes
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass


class OutOfTime(BaseException):
    """Not an Exception, so that a library's broad `except` cannot swallow it."""


@dataclass(frozen=True)
class Deadline:
    end: float

    @property
    def has_passed(self) -> bool:
        """Tells an inner deadline from an outer one."""
        return time.process_time() >= self.end


@contextmanager
def deadline(seconds: float) -> Iterator[Deadline]:
    """Raise OutOfTime in the body once this process has computed for `seconds` more."""
    thread = ctypes.c_ulong(threading.get_ident())
    finished, lock = threading.Event(), threading.Lock()
    end = time.process_time() + seconds

    def watch() -> None:
        wait = seconds
        while not finished.wait(min(wait, threading.TIMEOUT_MAX)):
            if (wait := end - time.process_time()) > 0:
                wait = max(wait, 0.01)
                continue
            with lock:
                if not finished.is_set():
                    ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ctypes.py_object(OutOfTime))
            wait = 1.0  # in case a bare `except` did swallow it

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield Deadline(end)
    finally:
        with lock:
            finished.set()
