"""Shares tasks between this process and a pool of others. A task that fails there runs here.

So a worker that cannot start, or is lost, costs only time, and errors are those of a single job.
It imports nothing of the engine, since a spawned worker holds up its parent while it loads this.
"""

import contextlib
import gc
import multiprocessing
import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, Protocol, Self, TypeVar

Result = TypeVar("Result")

_THREADED = ("torch", "jax", "numba")  # their thread pools do not survive a fork


class Workload(Protocol):
    def state(self) -> str:
        """Does the work that all its tasks build on, and says what came of that."""


@dataclass(frozen=True, eq=False)
class Task(Generic[Result]):
    """A method of a subject, with arguments and a result that are plain data."""

    method: Callable[..., Result]
    arguments: tuple[Any, ...] = ()

    def __call__(self) -> Result:
        return self.method(*self.arguments)


class Workers:
    """This process is one of the `jobs`. It runs tasks as they are asked for, so a report starts
    at once, and it never waits for a worker to start.

    A forked worker inherits the subjects. A spawned one gets copies of them as they were here.
    """

    def __init__(self, subjects: Sequence[Workload], jobs: int) -> None:
        self._subjects, self._helpers = list(subjects), jobs - 1
        self._copies: bytes | None = None
        if self._helpers and not _can_fork():
            try:
                self._copies = pickle.dumps(self._subjects)
            except Exception:  # a formula holds a class of the user's own
                self._helpers = 0
        self._lock = threading.Lock()
        self._waiting: list[Task[Any]] = []
        self._taken: dict[Task[Any], Future[Any]] = {}
        self._pool: ProcessPoolExecutor | None = None
        self._strangers = set(multiprocessing.active_children())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.drop(self._waiting)
        if self._pool:
            for process in set(multiprocessing.active_children()) - self._strangers:
                process.kill()
            self._pool.shutdown()

    def start(self, tasks: Sequence[Task[Any]]) -> None:
        """Workers take them in this order."""
        count = min(self._helpers, len(tasks) - 1)
        if count < 1:
            return
        context = multiprocessing.get_context("spawn" if self._copies else "fork")
        with contextlib.suppress(Exception):  # if none can start, this process does it all
            given: Any = self._subjects
            if self._copies:
                given = self._copies, [subject.state() for subject in self._subjects]
            self._pool = ProcessPoolExecutor(count, context, _begin, (given, gc.get_threshold()))
            with _interrupts_held():
                starts = [self._pool.submit(os.getpid) for _ in range(count)]
                self._waiting = list(tasks)
                for start in starts:
                    threading.Thread(target=self._hand_out, args=(self._pool, start)).start()

    def drop(self, tasks: Collection[Task[Any]]) -> None:
        """Their results will not be asked for."""
        with self._lock:
            self._waiting = [task for task in self._waiting if task not in tasks]

    def result(self, task: Task[Result]) -> Result:
        self.drop([task])
        if (outcome := self._taken.get(task)) is None:
            return task()
        while not outcome.done() and (other := self._take()):
            self._settle(other, other)
        return task() if outcome.exception() else outcome.result()

    def _hand_out(self, pool: ProcessPoolExecutor, start: Future[int]) -> None:
        """One task at a time, so that any process that is free can have the next."""
        while not start.exception() and (task := self._take()):
            self._settle(task, partial(self._run_in, pool, task))

    def _run_in(self, pool: ProcessPoolExecutor, task: Task[Any]) -> Any:
        subject = self._subjects.index(task.method.__self__)  # type: ignore[attr-defined]
        return pool.submit(_run, subject, task.method.__name__, task.arguments).result()

    def _take(self) -> Task[Any] | None:
        with self._lock:
            if not self._waiting:
                return None
            self._taken[task := self._waiting.pop(0)] = Future()
            return task

    def _settle(self, task: Task[Any], run: Callable[[], Any]) -> None:
        try:
            self._taken[task].set_result(run())
        except Exception as error:
            self._taken[task].set_exception(error)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _can_fork() -> bool:
    is_allowed = multiprocessing.get_start_method(allow_none=True) in (None, "fork")
    return sys.platform == "linux" and is_allowed and sys.modules.keys().isdisjoint(_THREADED)


@contextlib.contextmanager
def _interrupts_held() -> Iterator[None]:
    """Processes and threads inherit the mask, so Ctrl-C reaches none while it starts."""
    if sys.platform == "win32":
        yield
        return
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


# The rest runs in a worker.

_subjects: list[Workload] = []


def _begin(given: Any, thresholds: tuple[int, int, int]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    gc.set_threshold(*thresholds)
    if isinstance(given, list):
        gc.freeze()  # a collection would copy every inherited page
        _subjects[:] = given
        return
    # A time limit may have ended a step in one process and not in another. Then this one would
    # verify results that are not those to be written, so it leaves.
    with contextlib.suppress(Exception):
        _subjects[:] = pickle.loads(given[0])
        if [subject.state() for subject in _subjects] == given[1]:
            return
    os._exit(1)


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _run(subject: int, method: str, arguments: tuple[Any, ...]) -> Any:
    return getattr(_subjects[subject], method)(*arguments)
