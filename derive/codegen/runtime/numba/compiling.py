"""How kernels are compiled, cached and run. Nothing is compiled before its first call."""

import builtins  # noqa: F401  # for a kernel whose argument is called `max`
import multiprocessing
import os
import sys
import threading
import types
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

import numba
from numba.extending import register_jitable
from numba.np.ufunc import threading_layer

_Function = TypeVar("_Function", bound=Callable[..., Any])

# Tells this module's compiled code from that of any other build. Its last lines set it.
_FINGERPRINT = ""
_ENOUGH_FOR_THREADS = 50_000
_THREADS_IN_USE = threading.Lock()
_SHARING: list[Any] = []
_INNER: dict[str, Any] = {
    "error_model": "numpy",
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}


def _may_use_threads() -> bool:
    """Only if asked to, since their kernels take longer to compile, and never in a forked child.

    GNU OpenMP kills a child that uses its parent's pool.
    """
    if int(os.environ.get("NUMBA_NUM_THREADS", "1")) < 2:
        return False
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=lambda: _THREADS_IN_USE.acquire(blocking=False))
    try:  # the fork may have come before this import
        return multiprocessing.parent_process() is None or threading_layer() != "omp"
    except ValueError:  # no pool has been started
        return True


_THREADED = _may_use_threads()


def _fingerprinted(function: _Function) -> _Function:
    """Numba names cache files and symbols after this, and only looks at a source file's date."""
    # A cached kernel imports its module by name, so each name needs a cache of its own.
    function.__qualname__ = f"{__name__}.{function.__name__}_{_FINGERPRINT}"
    return function


def _inline(function: _Function) -> _Function:
    """A scalar function that becomes part of its caller's loop, which can then use SIMD."""
    return register_jitable(forceinline=True, **_INNER)(function)


def _routine(function: _Function) -> _Function:
    return register_jitable(**_INNER)(function)


def _compile_passes(*functions: Any) -> None:
    for function in functions:
        _routine(_fingerprinted(function))


def _compile_integrands(*functions: Any) -> None:
    for function in functions:
        _inline(_fingerprinted(function))


def _compile_special(*functions: Any) -> None:
    """Lets kernels call functions that were written for arrays, with one number at a time."""
    for function in functions:
        branches = {"_patched", "_repeat", "_converge", "_gauss", "range"}
        (_inline if branches.isdisjoint(function.__code__.co_names) else _routine)(function)


def _sharing(function: _Function) -> _Function:
    """A routine that shares its work out with `prange`, or calls one that does."""
    _SHARING.append(function)
    return _routine(function)


def _loops_to_share(function: Any) -> Any:
    """Numba's `parallel` option: `prange` and nothing else."""
    others = "comprehension", "reduction", "inplace_binop", "setitem", "numpy", "stencil", "fusion"
    return "prange" in function.__code__.co_names and dict.fromkeys(others, False)


@cache
def _kernel(function: Any, threaded: bool = False) -> Any:
    """What Python calls. It releases the GIL, and is cached on disk wherever that is possible."""
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    parallel = threaded and _loops_to_share(function)
    _fingerprinted(function)
    try:
        return numba.njit(function, cache=__name__ in sys.modules, parallel=parallel, **options)
    except RuntimeError:  # there is no folder to write to
        return numba.njit(function, parallel=parallel, **options)


@cache
def _for_threads(kernel: Any) -> Any:
    """The same kernel, and the routines under it, with each `prange` run by several threads."""
    space = dict(globals())

    def copy(function: Any) -> Any:
        return types.FunctionType(function.__code__, space, function.__name__)

    for function in _SHARING:
        space[function.__name__] = numba.njit(
            copy(function), parallel=_loops_to_share(function), **_INNER
        )
    twin = copy(kernel)
    twin.__name__ += "_on_threads"
    return _kernel(twin, True)


def _run(kernel: Any, *arguments: Any) -> Any:
    if _THREADED and max(getattr(x, "size", 0) for x in arguments) >= _ENOUGH_FOR_THREADS:
        # Numba's simplest pool serves one caller at a time. The others get the same result alone.
        if _THREADS_IN_USE.acquire(blocking=False):
            try:
                return _for_threads(kernel)(*arguments)
            finally:
                _THREADS_IN_USE.release()
    return _kernel(kernel)(*arguments)
