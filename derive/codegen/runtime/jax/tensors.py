"""Products as XLA does them best."""

from typing import Any


def _matmul(left: Any, right: Any) -> Any:
    """With a vector it is a plain sum, which XLA fuses with its neighbours and adds in pairs."""
    if right.shape[-1] == 1:
        return (left * right.mT).sum(-1, keepdims=True)
    if left.shape[-2] == 1:
        return (left.mT * right).sum(-2, keepdims=True)
    return left @ right
