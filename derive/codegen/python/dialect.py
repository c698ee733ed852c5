"""How one array library's code differs from another's."""

from collections.abc import Callable
from typing import NamedTuple

from derive.codegen.ir import Loop


class Dialect(NamedTuple):
    spell: Callable[[str], str]  # an elementary function, from the array API standard's name
    # The library, if its own functions serve where every argument is an array.
    for_arrays: str = ""
    always_spelt: tuple[str, ...] = ()  # those of its functions that do not serve
    # Whether each operation is a pass of its own, so that temporaries and signs are worth saving.
    is_frugal: bool = False
    # A function that stops a compiler from turning a / b / c into a / (b * c), which may overflow.
    barrier: str = ""
    for_numbers: tuple[tuple[str, str], ...] = ()  # kernels, and simpler ones for single numbers
    masks: bool = False  # whether shapes are static, so that a class keeps its batch's length
    members: str = "_members"  # the function that finds a class
    everyone: str = "_everyone"  # and the one for a whole batch
    finishes: bool = True  # whether a body gives its results their shapes and types, or its caller
    cheapen: Callable[[Loop], Loop] = lambda loop: loop  # a quicker form, with the same outputs
