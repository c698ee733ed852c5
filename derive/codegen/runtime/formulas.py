"""What the PyTorch and JAX wrappers know about each generated function."""

from collections.abc import Callable, Sequence
from typing import Any, Self, TypeAlias

# A formula's annotations say what each argument is: one of these two, a float or an int.
_Values: TypeAlias = Any
_Classes: TypeAlias = Any


class _Formula:
    """A function's body, the shapes of its results, and its derived derivatives.

    A shape is the name of the argument that the result is like, or (argument, axis) for each of
    its axes, or `...` for the arguments' broadcast shape. `twin` names the function that adds the
    gradient. That one has the gradient's argument `wrt`, which is `per_sample` or shared, and
    perhaps `hvp`, the name of its Hessian-vector product, which in turn has a `vector`. The
    results of a `constant` function carry no gradient.
    """

    def __init__(
        self,
        compute: Callable[..., Any],
        shapes: list[Any],
        twin: str = "",
        wrt: str = "",
        per_sample: bool = True,
        hvp: str = "",
        vector: str = "",
        constant: bool = False,
    ) -> None:
        self.compute, self.shapes, self.constant = compute, shapes, constant
        self.twin, self.per_sample, self.hvp = twin, per_sample, hvp
        kinds = {name: kind for name, kind in compute.__annotations__.items() if name != "return"}
        self.names, self.kinds = list(kinds), list(kinds.values())
        self.wrt = self.names.index(wrt) if wrt else None
        self.vector = self.names.index(vector) if vector else None
        self.arrays = [k for k, kind in enumerate(self.kinds) if kind in ("_Values", "_Classes")]
        self.values = [k for k in self.arrays if self.kinds[k] == "_Values"]
        self.likes = [self.names.index(like) if isinstance(like, str) else None for like in shapes]

    def run(self, arguments: Sequence[Any]) -> Sequence[Any]:
        results = self.compute(*arguments)
        return results if len(self.shapes) > 1 else [results]

    def along(self, other: Self, arguments: Sequence[Any], vector: Any) -> list[Any]:
        """This Hessian-vector product's arguments, from those of the `other` function."""
        known = dict(zip(other.names, arguments, strict=True))
        return [known.get(name, vector) for name in self.names]


_FORMULAS: dict[str, _Formula] = {}
