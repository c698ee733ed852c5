"""Types, and the blocks in which a batch is read."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
# Entries per block: few enough that a block and its temporaries stay in the cache.
# A place within a block must fit in 16 bits.
_BLOCK = 2**15


def _blocks(length: int, size: int = _BLOCK) -> list[slice]:
    if length <= size:
        return [slice(0, size)]
    return [slice(start, start + size) for start in range(0, length, size)]
