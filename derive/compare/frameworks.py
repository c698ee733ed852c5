"""Arrays and autodiff in NumPy, PyTorch and JAX."""

import contextlib
import importlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from derive.core.errors import DerivationError


class NoGradient(Exception):
    """The result is cut off from the argument at position `args[0]`."""


class ArrayLibrary:
    """NumPy, and the interface of the others."""

    name = "numpy"
    has_autodiff = False

    @contextlib.contextmanager
    def default_to(self, dtype: type) -> Iterator[None]:
        """Make it the default, so that the function's own constants have the inputs' precision."""
        yield

    def array(self, value: np.ndarray) -> Any:
        return value.copy()

    def to_numpy(self, value: Any) -> np.ndarray:
        return np.asarray(value)

    def tracked(self, array: Any) -> Any:
        """An argument as it would arrive in training."""
        return array

    def gradients(self, function: Callable[..., Any], arrays: list[Any]) -> list[Any]:
        raise NotImplementedError


class _Torch(ArrayLibrary):
    name = "torch"
    has_autodiff = True

    def __init__(self) -> None:
        self._torch = _imported("torch")

    @contextlib.contextmanager
    def default_to(self, dtype: type) -> Iterator[None]:
        before = self._torch.get_default_dtype()
        self._torch.set_default_dtype(getattr(self._torch, np.dtype(dtype).name))
        try:
            with self._torch.enable_grad():
                yield
        finally:
            self._torch.set_default_dtype(before)

    def array(self, value: np.ndarray) -> Any:
        return self._torch.tensor(value)

    def to_numpy(self, value: Any) -> np.ndarray:
        return np.asarray(value.detach().cpu() if self._torch.is_tensor(value) else value)

    def tracked(self, array: Any) -> Any:
        return array.requires_grad_().clone()  # not a leaf, so it may be changed in place

    def gradients(self, function: Callable[..., Any], arrays: list[Any]) -> list[Any]:
        value = function(*map(self.tracked, arrays))
        if not getattr(value, "requires_grad", False):
            raise NoGradient(0)
        gradients = self._torch.autograd.grad(value, arrays, allow_unused=True)
        for k, gradient in enumerate(gradients):
            if gradient is None:
                raise NoGradient(k)
        return list(gradients)


class _Jax(ArrayLibrary):
    name = "jax"
    has_autodiff = True

    def __init__(self) -> None:
        self._jax = _imported("jax")

    @contextlib.contextmanager
    def default_to(self, dtype: type) -> Iterator[None]:
        before = self._jax.config.jax_enable_x64
        self._jax.config.update("jax_enable_x64", dtype is np.float64)
        try:
            yield
        finally:
            self._jax.config.update("jax_enable_x64", before)

    def array(self, value: np.ndarray) -> Any:
        return self._jax.numpy.asarray(value)

    def gradients(self, function: Callable[..., Any], arrays: list[Any]) -> list[Any]:
        return list(self._jax.grad(lambda variables: function(*variables))(arrays))


def _imported(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise DerivationError(f"{name} is not installed; run: pip install {name}") from error


def framework_named(name: str) -> ArrayLibrary:
    kinds = {"numpy": ArrayLibrary, "numba": ArrayLibrary, "torch": _Torch, "jax": _Jax}
    if name not in kinds:
        raise DerivationError(f"there is no framework {name!r}; choose from {', '.join(kinds)}")
    return kinds[name]()
