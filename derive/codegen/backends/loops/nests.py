"""Fuses the operations that run over the same indices into one nest of loops."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from sympy import Expr

from derive.codegen import ir
from derive.core.indices import Axis
from derive.core.variable import Var


@dataclass(frozen=True, eq=False)
class Increment(ir.Operation):
    """target += formula."""

    target: ir.Value
    formula: Expr


@dataclass(frozen=True, eq=False)
class Exponentials(ir.Map):
    """target = exp(formula) for a formula that is at most 0, taken over all entries in one run."""

    results: tuple[ir.Value, ...]  # those of its pass


@dataclass(frozen=True, eq=False)
class MatrixProduct(ir.Contract):
    """Its factors are arrays that lie as stacks of matrices."""


ENTRYWISE = (ir.Map, ir.Enumerate, ir.Fold, ir.Select, ir.Require, ir.Overwrite, Increment)
# These take a whole array, index memory by data, or may leave the loop, so they have no neighbours.
_IRREGULAR = (Exponentials, MatrixProduct, ir.Select, ir.Scatter, ir.Require)


@dataclass
class Nest:
    axes: frozenset[Axis]
    is_regular: bool
    steps: list[ir.Operation] = field(default_factory=list)

    def order(self, outermost: Axis | None, layouts: Mapping[Var, Sequence[Axis]]) -> list[Axis]:
        """The innermost loop is the one along which most of the largest arrays lie in memory."""
        axes = sorted(ir.in_order(self.axes), key=lambda axis: axis is not outermost)
        touched = {var for step in self.steps for var in (*step.operands, *step.targets)}
        lying = [layouts[var] for var in touched if layouts.get(var)]
        inner = [axis for axis in axes if axis is not outermost]
        if inner:
            last = max(
                reversed(inner),
                key=lambda a: sorted((len(x) for x in lying if x[-1] is a), reverse=True),
            )
            axes.append(axes.pop(axes.index(last)))
        return axes


def _space(step: ir.Operation) -> frozenset[Axis]:
    if isinstance(step, ir.Scatter):
        return step.indices - {step.onto}
    if isinstance(step, ir.Extend):
        return step.indices - {step.axis} | {step.subset}
    return step.indices


def fused(steps: Iterable[ir.Operation]) -> list[Nest]:
    """Each step joins the last nest over its indices, if what it reads is complete by then."""
    nests: list[Nest] = []
    earliest: dict[Var, tuple[int, bool]] = {}  # its nest, and whether it can be read in there
    for step in steps:
        axes, regular = _space(step), not isinstance(step, _IRREGULAR)
        made = (earliest[var] for var in step.operands if var in earliest)
        first = max((k + (not (at_once and regular)) for k, at_once in made), default=0)
        fitting = (k for k in range(first, len(nests)) if nests[k].is_regular and regular)
        k = max((k for k in fitting if nests[k].axes == axes), default=len(nests))
        if k == len(nests):
            nests.append(Nest(axes, regular))
        nests[k].steps.append(step)
        earliest[step.targets[0]] = k, not isinstance(step, ir.Fold | ir.Overwrite)
    return nests


def passing(nests: Sequence[Nest], needed_later: Iterable[Var]) -> set[Var]:
    """The values that only their own nest reads, so that no array need hold them."""
    home = {step.targets[0]: nest for nest in nests for step in nest.steps}
    local = {s.targets[0] for n in nests for s in n.steps if isinstance(s, ir.Map | ir.Enumerate)}
    for nest in nests:
        local -= {v for step in nest.steps for v in step.operands if home.get(v) is not nest}
    return local - set(needed_later)
