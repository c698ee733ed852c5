"""What the PyTorch and JAX wrappers know about each generated function."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

# In a formula's annotations: an array of real numbers, and one of labels or positions.
_Values: TypeAlias = Any
_Classes: TypeAlias = Any


class _Input:
    """An argument: an array of "values" or "classes" along `axes`, a "float" or an "int".

    A second index over the axis "B" is written "B:j".
    """

    def __init__(self, name: str, kind: str, *axes: str) -> None:
        self.name, self.kind, self.axes = name, kind, axes


class _Output:
    """A result, which takes the shape and dtype of the argument that it is `like`.

    A result of `power` p is n**p times terms that each depend on one sample, or times their sum.
    """

    def __init__(self, *axes: str, like: str = "", power: int | None = None) -> None:
        self.axes, self.like, self.power = axes, like, power


class _Factor(NamedTuple):
    """The derivative of a result in an argument, which `function` returns at `place`."""

    result: int
    argument: str
    function: str
    place: int


class _Product(NamedTuple):
    """The same as a linear map: `pull` gives a vector times the Jacobian, `push` the reverse."""

    result: int
    argument: str
    pull: str
    push: str


class _Formula:
    """A function's body, its arguments and results, and its derived derivatives.

    Messages call it `title`. Its `batches` are the axes of samples. Its `twin` returns its result
    and then factors of it. If it is a product, `vector` is the argument that it is linear in. The
    arguments of an `elementwise` function are broadcast, and the results of a `constant` one carry
    no gradient. For a mean, `terms` returns what it is the mean of. `unshared` says why processes
    cannot share its batch. Nothing can cancel in the terms of a `stable` one.
    """

    def __init__(
        self,
        compute: Callable[..., Any],
        inputs: Sequence[_Input],
        outputs: Sequence[_Output],
        rules: Sequence[_Factor | _Product] = (),
        title: str = "",
        batches: Sequence[str] = (),
        twin: str = "",
        vector: str = "",
        terms: str = "",
        unshared: str = "",
        elementwise: bool = False,
        constant: bool = False,
        stable: bool = False,
    ) -> None:
        self.compute, self.inputs, self.outputs = compute, inputs, outputs
        self.title = title or compute.__name__.removeprefix("_compute_")
        self.batches, self.twin, self.vector, self.terms = batches, twin, vector, terms
        self.unshared, self.elementwise, self.constant = unshared, elementwise, constant
        self.stable = stable
        self.names = [argument.name for argument in inputs]
        self.arrays = [k for k, x in enumerate(inputs) if x.kind in ("values", "classes")]
        self.values = [k for k in self.arrays if inputs[k].kind == "values"]
        self.likes = [self.names.index(x.like) if x.like else None for x in outputs]
        self.rules = {(rule.result, self.names.index(rule.argument)): rule for rule in rules}
        factors = (rule for rule in rules if isinstance(rule, _Factor))
        self.own_factors = [
            x.place for x in factors if compute.__name__ == f"_compute_{x.function}"
        ]
        self.trained = {k for _, k in self.rules}

    def run(self, arguments: Sequence[Any]) -> Sequence[Any]:
        results = self.compute(*arguments)
        return results if len(self.outputs) > 1 else [results]

    def passed_on(self, function: str, arguments: Sequence[Any], vector: Any = None) -> list[Any]:
        """The arguments of another function, from those of this one."""
        other, known = _FORMULAS[function], dict(zip(self.names, arguments, strict=True))
        if vector is not None:
            known[other.vector] = vector
        return [known[name] for name in other.names]

    def length(self, axis: str, shapes: Sequence[Any]) -> Any:
        """That of an axis, from the arguments' shapes. The body refuses wrong ones."""
        for argument, shape in zip(self.inputs, shapes, strict=True):
            for k, own in enumerate(argument.axes[: len(shape)]):
                if own.partition(":")[0] == axis.partition(":")[0]:
                    return shape[k]
        return 1

    def shape(self, result: int, shapes: Sequence[Any]) -> tuple[Any, ...]:
        like = self.likes[result]
        if like is not None:
            return tuple(shapes[like])
        return tuple(self.length(axis, shapes) for axis in self.outputs[result].axes)

    def within(self, result: int, argument: int, factor: Any) -> tuple[Any, ...]:
        """The shape in which a result lines up with its `factor` in an argument."""
        axes, own = self.inputs[argument].axes, self.outputs[result].axes
        if not axes:
            return tuple(factor.shape) if own or self.elementwise else ()
        kept = [axis in own for axis in axes] + [False]  # a column may be (n, 1)
        return tuple(length if kept[k] else 1 for k, length in enumerate(factor.shape))

    def refusal(self, result: int, argument: int, detached: str) -> NotImplementedError:
        if self.vector or (result and (0, argument) in self.rules):
            return self.last_derivative(argument)
        name = self.names[argument]
        return NotImplementedError(
            f"{self.title} has no derived gradient in {name}. To train it, list it in wrt= of "
            f"the export and build again. Only if it is a constant, pass {detached.format(name)}"
        )

    def last_derivative(self, argument: int) -> NotImplementedError:
        return NotImplementedError(
            f"{self.title.removesuffix('_and_grad')} has no derived Hessian-vector product in "
            f"{self.names[argument]}, or no derivative of one; export the next derivative, "
            "as d.diff(name, gradient, argument, along=vector)"
        )

    def reduces(self, reduction: str) -> bool:
        if reduction not in ("mean", "sum", "none"):
            raise ValueError(f'reduction must be "mean", "sum" or "none", not {reduction!r}')
        return reduction != "none"


_FORMULAS: dict[str, _Formula] = {}
