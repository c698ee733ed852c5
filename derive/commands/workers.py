"""Runs independent tasks in forked processes, and hands out their results in any order asked."""

import contextlib
import gc
import multiprocessing
import pickle
import signal
import sys
from collections.abc import Callable, Collection, Iterable
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any, Self, TypeVar

from derive.core.errors import DerivationError

Result = TypeVar("Result")
Task = Callable[[], Any]

_THREADED = ("torch", "jax", "numba")  # their thread pools do not survive a fork


class Workers:
    """Formulas cannot be pickled, so workers inherit the tasks, and send only results back.

    One worker goes through the tasks in order, so that a report starts at once. The others take
    the `long` ones first. With one job, or where forking is unsafe, a task runs when asked for.
    """

    def __init__(self, tasks: Iterable[Task], long: Collection[Task], jobs: int) -> None:
        self._tasks, self._long = list(tasks), long
        can_fork = sys.platform == "linux" and not any(name in sys.modules for name in _THREADED)
        self._jobs = min(jobs, len(self._tasks)) if can_fork else 1
        self._waiting = list(self._tasks)
        self._processes: dict[Connection, BaseProcess] = {}
        self._running: dict[Connection, Task] = {}
        self._outcomes: dict[Task, bytes] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for pipe, process in self._processes.items():
            process.kill()
            process.join()
            pipe.close()

    def drop(self, tasks: Collection[Task]) -> None:
        """Their results will not be asked for."""
        self._waiting = [task for task in self._waiting if task not in tasks]

    def result(self, task: Callable[[], Result]) -> Result:
        if self._jobs < 2 or task not in self._tasks:
            return task()
        while len(self._processes) < self._jobs:
            self._start()
        while task not in self._outcomes:
            self._hand_out()
            for pipe in self._ready():
                self._collect(pipe)
        self._hand_out()
        # A task that failed runs again here, so that its error is the one that one job would give.
        return pickle.loads(self._outcomes[task]) if self._outcomes[task] else task()

    def _ready(self) -> list[Connection]:
        ready = wait(self._running)
        return [pipe for pipe in self._running if pipe in ready]

    def _hand_out(self) -> None:
        for rank, pipe in enumerate(self._processes):
            if pipe not in self._running and self._waiting:
                long = (task for task in self._waiting if rank and task in self._long)
                task = self._running[pipe] = next(long, self._waiting[0])
                self._waiting.remove(task)
                with contextlib.suppress(ConnectionError):  # the next read reports it
                    pipe.send(self._tasks.index(task))

    def _collect(self, pipe: Connection) -> None:
        try:
            self._outcomes[self._running.pop(pipe)] = pipe.recv_bytes()
        except (EOFError, ConnectionError):
            self._processes[pipe].join()
            raise DerivationError(
                f"a worker process ended with status {self._processes[pipe].exitcode}, "
                "perhaps for want of memory; try --jobs 1"
            ) from None

    def _start(self) -> None:
        context = multiprocessing.get_context("fork")
        ours, theirs = context.Pipe()
        process = context.Process(target=self._serve, args=(theirs, ours))
        # Workers inherit the mask, so Ctrl-C reaches this process alone.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        try:
            process.start()
            self._processes[ours] = process
        except OSError as error:
            raise DerivationError(f"cannot start a worker: {error}; try --jobs 1") from error
        finally:
            theirs.close()
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def _serve(self, pipe: Connection, other_end: Connection) -> None:
        for inherited in (other_end, *self._processes):  # so that it ends when its parent does
            inherited.close()
        gc.freeze()  # a collection would copy every inherited page
        with contextlib.suppress(EOFError, ConnectionError):
            while True:
                task = self._tasks[pipe.recv()]
                try:
                    outcome = pickle.dumps(task())
                except Exception:
                    outcome = b""
                pipe.send_bytes(outcome)
