"""Formulas whose steps depend on their data: solvers, grids, sorted sums and sums over pairs.

A tracer could only unroll them for one input. It sees one operator instead, inside which the same
kind of tensor code runs, and the host may read what it needs to steer it.
"""

from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any, NamedTuple

import torch
from torch import Tensor

from derive.codegen.runtime.formulas import _FORMULAS
from derive.codegen.runtime.shared.batches import _members
from derive.codegen.runtime.torch.batches import _as_numbers
from derive.codegen.runtime.torch.evaluation import _checked
from derive.codegen.runtime.torch.primitives import _OPERATORS, _RUN, _floats, _Run
from derive.codegen.runtime.torch.tensors import _positions

# Entries of an array that holds a batch for several points of a grid.
_GRID_BLOCK = 2**22
_LARGEST_ARGUMENT: ContextVar[int] = ContextVar("largest argument")


class _Opaque(NamedTuple):
    """The body of the formula `name`, behind the operator."""

    name: str
    body: Callable[..., Any]

    def __call__(self, *arguments: Any) -> list[Tensor]:
        run = _RUN.get()
        (one,) = _checked(run, lambda: [1])  # the arguments are judged first
        blanks = [one.to(run.returned).expand(shape) for shape in self._shapes(arguments)]
        tensors = [x for x in arguments if isinstance(x, Tensor)]
        wholes = [x for x in arguments if not isinstance(x, Tensor)]
        run.conditions.clear()
        return _OPERATORS["opaque"](self.name, tensors, wholes, blanks)

    def _shapes(self, arguments: Any) -> list[Any]:
        """Those of the results. The axis of a grid is named after its length."""
        formula, lengths = _FORMULAS[self.name], dict[str, Any]()
        if formula.elementwise:
            return [torch.broadcast_tensors(*arguments)[0].shape] * len(formula.outputs)
        for own, x in zip(formula.inputs, arguments, strict=True):
            axes = (axis.partition(":")[0] for axis in own.axes)
            lengths |= dict(zip(axes, x.shape, strict=False)) if own.axes else {own.name: x}
        bases = ([axis.partition(":")[0] for axis in own.axes] for own in formula.outputs)
        return [[int(x) if x.isdigit() else lengths[x] for x in axes] for axes in bases]


def _register_opaque(operator: str) -> None:
    def kernel(name: str, tensors: Any, wholes: Any, blanks: Any) -> list[Tensor]:
        formula: Any = _FORMULAS[name]
        _LARGEST_ARGUMENT.set(max([1, *(x.numel() for x in tensors)]))
        tensors, wholes = iter(tensors), iter(wholes)
        arguments = [next(wholes if own.kind == "int" else tensors) for own in formula.inputs]
        run = _Run(blanks[0].device, torch.float64, torch.float64, blanks[0].dtype, [])
        results = _checked(run, lambda: formula.compute.body(*arguments))
        pairs = zip(results, fake(name, tensors, wholes, blanks), strict=True)
        return [result.copy_(x.reshape(result.shape)) for x, result in pairs]

    def fake(name: str, tensors: Any, wholes: Any, blanks: Any) -> list[Tensor]:
        return [x.new_empty(x.shape) for x in blanks]

    def batched(info: Any, places: Any, name: str, tensors: Any, wholes: Any, blanks: Any) -> Any:
        """Each batch in turn, since each has its own classes and roots."""
        pairs, rows = list(zip(tensors, places[1], strict=True)), []
        for k in range(info.batch_size):
            own = [x if place is None else x.select(place, k) for x, place in pairs]
            rows.append(_OPERATORS["opaque"](name, own, wholes, blanks))
        return [torch.stack(parts) for parts in zip(*rows, strict=True)], [0] * len(blanks)

    if not hasattr(torch.ops.roll_derive, operator):
        name = f"roll_derive::{operator}"
        schema = "(str name, Tensor[] tensors, int[] wholes, Tensor[] blanks) -> Tensor[]"
        torch.library.define(name, schema, tags=[torch.Tag.cudagraph_unsafe])
        torch.library.impl(name, "default", kernel)
        torch.library.register_fake(name, fake)
        torch.library.register_vmap(name, batched)
    _OPERATORS["opaque"] = getattr(torch.ops.roll_derive, operator)


class _Listed(NamedTuple):
    """A class, with the `places` of its samples, so that a pass reads no others."""

    mask: Tensor
    size: Tensor
    places: Tensor

    @property
    def length(self) -> int:
        return len(self.places)

    def take(self, array: Tensor) -> Tensor:
        return array.index_select(0, self.places)

    def put(self, values: Tensor) -> Tensor:
        blank = values.new_zeros((len(self.mask), *values.shape[1:]))
        return blank.index_copy(0, self.places, values)

    def apply(self, terms: Any, arrays: Any, block: Any, kinds: Any) -> Any:
        return terms(*(_as_numbers(x.index_select(0, self.places[block])) for x in arrays))


def _listed_members(*conditions: tuple[str, Tensor, int]) -> _Listed:
    members = _members(*conditions)
    places = members.mask.nonzero()[:, 0]
    if not len(places):
        _checked(_RUN.get(), list)  # which refuses the absent class
    return _Listed(members.mask, members.size, places)


def _average(at_point: Callable[[Any], Any], points: int) -> list[Any]:
    """The means of a function's results at 1, 2, ..., points, many of which are taken at once."""
    run, messages = _RUN.get(), list[str]()

    def checked(index: Tensor) -> Any:
        token = _RUN.set(own := run._replace(conditions=[]))
        try:
            results = list(map(_floats, at_point(index)))
        finally:
            _RUN.reset(token)
        messages[:] = [message for _, message in own.conditions]
        return results, [holds.all() for holds, _ in own.conditions]

    def batches(indices: Tensor) -> Iterator[Any]:
        try:
            results, verdicts = torch.vmap(checked)(indices)
        except RuntimeError:  # the memory ran out, or a dispatch mode has turned vmap off
            yield from map(checked, indices)
        else:
            yield [result.sum(0) for result in results], verdicts

    totals: list[Any] = []
    for indices in _positions(points, 1).split(max(1, _GRID_BLOCK // _LARGEST_ARGUMENT.get())):
        for results, verdicts in batches(indices):
            run.conditions.extend(zip(verdicts, messages, strict=True))
            totals = list(map(torch.add, totals, results)) if totals else results
    return [total / points for total in totals]
