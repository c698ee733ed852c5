"""What the PyTorch and JAX wrappers know about each generated function."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np


class _Slot(NamedTuple):
    """An argument or a result. A second index over the axis "B" is written "B:j"."""

    name: str
    axes: tuple[str, ...] = ()
    samples: int | None = None  # the dimension that runs over a batch
    kind: str = "values"  # or "classes", such as labels; or a single "float" or "int"
    like: int | None = None  # the argument whose shape and dtype a result takes
    power: int = 0  # a pooled result is n**power times terms of one sample each, or their sum


class _Formula(NamedTuple):
    """A function's checks and body, its arguments and results, and its derived derivatives."""

    title: str
    check: Callable[..., Any]
    compute: Any
    inputs: list[_Slot]
    outputs: list[_Slot]
    rules: dict[tuple[int, int], Any]  # by result and argument
    twin: str = ""  # the function that returns this one's result and then its derivatives
    float32: str = ""  # where that is enough: for the "arrays", or for "all" that it computes
    share: Any = None  # how processes that each hold some samples get the results for all

    @property
    def real_arrays(self) -> list[int]:
        return [k for k, own in enumerate(self.inputs) if own.kind == "values"]

    @property
    def likes(self) -> list[int | None]:
        return [own.like for own in self.outputs]

    @property
    def elementwise(self) -> bool:
        return any(own.kind == "values" and not own.axes for own in self.inputs)

    def rule(self, result: int, argument: int, detached: str = "{}.detach()") -> Any:
        if (result, argument) in self.rules:
            return self.rules[result, argument]
        constant = detached.format(name := self.inputs[argument].name)
        missing = "Hessian-vector product" if (0, argument) in self.rules else "gradient"
        raise NotImplementedError(
            f"{self.title} has no derived {missing} in {name}. Export that derivative "
            f"(wrt= gives a first one), and build again. If it is a constant, pass {constant}"
        )

    def batch_size(self, arguments: Sequence[Any]) -> Any:
        pairs = zip(self.inputs, arguments, strict=True)
        return max([np.shape(x)[own.samples] for own, x in pairs if own.samples is not None])


_FORMULAS: dict[str, _Formula] = {}
