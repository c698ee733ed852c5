"""Classes of a batch."""

import math
from typing import Any, NamedTuple

from torch import Tensor

from derive.codegen.runtime.shared.indexed import _upright
from derive.codegen.runtime.torch.batches import _as_numbers
from derive.codegen.runtime.torch.numbers import _single
from derive.codegen.runtime.torch.primitives import _among, _where


class _Members(NamedTuple):
    """The `size` samples at which `mask` is true. Shapes are fixed, so no row is ever dropped."""

    mask: Tensor
    size: Tensor

    @property
    def length(self) -> int:
        return self.mask.shape[0]

    def only(self, terms: Any, otherwise: Any = 0.0) -> Tensor:
        return _where(_upright(self.mask, getattr(terms, "ndim", 0)), terms, otherwise)

    def take(self, array: Tensor) -> Tensor:
        """A member stands in for each other sample, so that formulas see only members' values."""
        return self.only(array, array.index_select(0, self.mask.byte().argmax()[None]))

    def put(self, values: Tensor) -> Tensor:
        return self.only(values)

    def apply(self, terms: Any, arrays: Any, block: Any, kinds: Any) -> list[Any]:
        own = _Members(self.mask[block], self.size)
        results = _among(own.mask, terms, *(_as_numbers(x[block]) for x in arrays))
        return [
            map(own.only, x) if callable(kind) else own.only(x, -math.inf if kind == "max" else 0)
            for kind, x in zip(kinds, results, strict=True)
        ]


def _selected(labels: Tensor, wanted: bool) -> _Members:
    mask = labels if wanted else ~labels
    return _Members(mask, _single(mask.count_nonzero()))


def _take(array: Tensor, members: Any) -> Tensor:
    return members.take(array)


def _put(values: Tensor, members: Any) -> Tensor:
    return members.put(values)
