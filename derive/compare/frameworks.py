"""Arrays and autodiff in NumPy, PyTorch and JAX."""

import contextlib
import importlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from derive.core.errors import DerivationError


class NoGradient(Exception):
    """The result is cut off from the argument."""


class Framework:
    """NumPy, and the interface of the others."""

    name = "numpy"
    has_autodiff = False

    @contextlib.contextmanager
    def in_float64(self) -> Iterator[None]:
        """Make float64 the default, so that a formula is not judged by float32's rounding."""
        yield

    def array(self, value: np.ndarray) -> Any:
        return value.copy()

    def to_numpy(self, value: Any) -> np.ndarray:
        return np.asarray(value)

    def tracked(self, array: Any) -> Any:
        """An argument as it would arrive in training."""
        return array

    def gradient(self, function: Callable[[Any], Any], array: Any) -> Any:
        raise NotImplementedError


class _Torch(Framework):
    name = "torch"
    has_autodiff = True

    def __init__(self) -> None:
        self._torch = _imported("torch")

    @contextlib.contextmanager
    def in_float64(self) -> Iterator[None]:
        before = self._torch.get_default_dtype()
        self._torch.set_default_dtype(self._torch.float64)
        try:
            yield
        finally:
            self._torch.set_default_dtype(before)

    def array(self, value: np.ndarray) -> Any:
        return self._torch.tensor(value)

    def to_numpy(self, value: Any) -> np.ndarray:
        return np.asarray(value.detach().cpu() if self._torch.is_tensor(value) else value)

    def tracked(self, array: Any) -> Any:
        return array.requires_grad_().clone()  # not a leaf, so it may be changed in place

    def gradient(self, function: Callable[[Any], Any], array: Any) -> Any:
        value = function(self.tracked(array))
        if getattr(value, "requires_grad", False):
            (gradient,) = self._torch.autograd.grad(value.sum(), array, allow_unused=True)
            if gradient is not None:
                return gradient
        raise NoGradient


class _Jax(Framework):
    name = "jax"
    has_autodiff = True

    def __init__(self) -> None:
        self._jax = _imported("jax")

    @contextlib.contextmanager
    def in_float64(self) -> Iterator[None]:
        before = self._jax.config.jax_enable_x64
        self._jax.config.update("jax_enable_x64", True)
        try:
            yield
        finally:
            self._jax.config.update("jax_enable_x64", before)

    def array(self, value: np.ndarray) -> Any:
        return self._jax.numpy.asarray(value)

    def gradient(self, function: Callable[[Any], Any], array: Any) -> Any:
        return self._jax.grad(lambda x: self._jax.numpy.sum(function(x)))(array)


def _imported(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise DerivationError(f"{name} is not installed; run: pip install {name}") from error


def framework_named(name: str) -> Framework:
    return {"numpy": Framework, "torch": _Torch, "jax": _Jax}[name]()
