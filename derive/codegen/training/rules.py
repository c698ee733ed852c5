"""Which functions give the derivatives of which. They are known by definition, never by name."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sympy import Expr

from derive.codegen.training.samples import SampleDependence
from derive.core.entries import Export
from derive.core.nodes import Slope, Total
from derive.core.symbols import Choice, Labels, Quantity
from derive.core.variable import Var


@dataclass(frozen=True)
class Factor:
    """The derivative of a result in an argument, as one result of `function`."""

    result: int
    argument: Var
    function: Export
    place: int


@dataclass(frozen=True)
class JacobianProducts:
    """The same as a linear map, by its products with a vector on the left and on the right."""

    result: int
    argument: Var
    pull: Export
    push: Export


def inputs(export: Export) -> tuple[Var, ...]:
    return (*export.arguments, *export.floors)


def is_real(var: Var) -> bool:
    return not (isinstance(var, Labels | Choice) or var.is_whole)


def direction(export: Export) -> Var | None:
    """The vector, if the export is a Jacobian's product with one."""
    slope = export.results[0].definition
    if len(export.results) > 1 or export.constant or not isinstance(slope, Slope):
        return None
    if export.name.startswith("_") and slope.along is None:
        return export.arguments[-1] if export.arguments[-1].name.startswith("_") else None
    return slope.along if slope.along in export.arguments else None


def pulled(result: Quantity, argument: Var, vector: Var) -> Expr:
    """The vector times the Jacobian."""
    total = vector * result
    for axis in result.dimensions:
        total = Total(total, axis.whole.marker)
    return Slope(total, argument)


def is_gradient(result: Quantity, argument: Var, samples: SampleDependence) -> bool:
    """Then its Jacobian in that argument is a Hessian, which is symmetric."""
    slope = result.definition
    if not isinstance(slope, Slope) or slope.args[1:] != (argument,):
        return False
    return not samples.sheet.derivation.graph.axes(slope.args[0])


def has_factor(result: Quantity, argument: Var, samples: SampleDependence) -> bool:
    """Whether the derivative entry by entry is the whole Jacobian, and no larger than either."""
    if not (argument.axes and result.axes):
        return True
    kept = tuple(axis for axis in argument.dimensions if axis in result.axes)
    return kept == result.dimensions and samples.is_local(result, argument)


def rules(
    export: Export, exports: Sequence[Export], samples: SampleDependence
) -> list[Factor | JacobianProducts]:
    """The first way that `exports` offer to each derivative of this one."""
    found = (
        next(_ways(export, k, argument, exports, samples), None)
        for k in range(0 if export.constant else len(export.results))
        for argument in filter(is_real, inputs(export))
    )
    return [rule for rule in found if rule is not None]


def twin(export: Export, found: Sequence[Factor | JacobianProducts]) -> Export | None:
    """A function that returns this one's result and then some of its factors."""
    functions = (rule.function for rule in found if isinstance(rule, Factor))
    return next((other for other in functions if _extends(other, export)), None)


def _extends(other: Export, export: Export) -> bool:
    same = other.results[:1] == export.results and inputs(other) == inputs(export)
    return same and other is not export and set(other.requires) == set(export.requires)


def _ways(
    export: Export, k: int, argument: Var, exports: Sequence[Export], samples: SampleDependence
) -> Iterator[Factor | JacobianProducts]:
    result, given = export.results[k], set(inputs(export))
    slope = result.definition
    if argument == direction(export):
        of = slope.args[0]
        is_linear = argument not in samples.sheet.graph.reach(of)
        if isinstance(of, Quantity) and is_gradient(of, slope.args[1], samples) and is_linear:
            yield JacobianProducts(k, argument, export, export)
        return
    usable = [other for other in exports if not other.constant]
    usable.sort(key=lambda other: (other is not export, not _extends(other, export)))
    pull = push = None
    for other in usable:
        vector, definitions = direction(other), [x.definition for x in other.results]
        if vector in given or not set(inputs(other)) - {vector} <= given:
            continue
        if vector is None:
            if Slope(result, argument) in definitions and has_factor(result, argument, samples):
                yield Factor(k, argument, other, definitions.index(Slope(result, argument)))
        elif definitions == [Slope(result, argument, vector)]:
            push = push or other
        elif definitions == [pulled(result, argument, vector)]:
            pull = pull or other
    pull = push if is_gradient(result, argument, samples) else pull
    if pull and push:
        yield JacobianProducts(k, argument, pull, push)
