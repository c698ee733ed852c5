"""What may be exported, and the rule that each `X_loss` comes with an `X_loss_and_grad`."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import sympy as sp

from derive.core.batch import Batch
from derive.core.entries import Export
from derive.core.errors import DerivationError, caller
from derive.core.graph import Graph, bound_by
from derive.core.nodes import Argmax, At, Root, Slope
from derive.core.symbols import Column, Given, Index, Quantity, Var, Vector

if TYPE_CHECKING:
    from derive.core.derivation import Derivation

AND_GRAD = "_and_grad"


def checked_export(
    name: str,
    arguments: tuple[Any, ...],
    results: tuple[Any, ...],
    requires: tuple[Any, ...],
    note: str,
    constant: bool,
    graph: Graph,
) -> Export:
    for argument in arguments:
        if not _is_input(argument):
            raise DerivationError(f"the argument '{argument}' of '{name}' is not an input")
    if not results or not all(isinstance(result, Quantity) for result in results):
        raise DerivationError(f"'{name}' must return named quantities; name each with d.let")
    for item in (*arguments, *results):
        if (*arguments, *results).count(item) > 1:
            raise DerivationError(f"'{name}' lists '{item}' twice")
    if not all(isinstance(r, Batch) or getattr(r, "conditional", False) for r in requires):
        raise DerivationError("requires takes classes, and quantities that have a domain")
    needed = (item.size if isinstance(item, Batch) else item for item in requires)
    reach = graph.reach(sp.Tuple(*results, *needed, *(argument.domain for argument in arguments)))
    reached = sorted(reach, key=lambda var: var._serial)
    quantities = [var for var in reached if isinstance(var, Quantity)]
    _refuse_moved_conditions(name, quantities, graph)
    floors = {quantity.floor for quantity in quantities} - {*arguments}
    for var in filter(_is_input, reached):
        if var not in {*arguments, *floors}:
            raise DerivationError(
                f"'{name}' needs the input '{var}', which is not among its arguments"
            )
    # A condition counts even if the result no longer mentions it: |m| became m because of it.
    conditions = dict.fromkeys([*requires, *(q for q in quantities if q.conditional)])
    keywords = tuple(var for var in reached if isinstance(var, Given) and var in floors)
    return Export(name, arguments, results, keywords, tuple(conditions), note, caller(), constant)


def _is_input(var: object) -> bool:
    return isinstance(var, Given | Column | Vector) and not isinstance(var, Index)


def _refuse_moved_conditions(name: str, quantities: list[Quantity], graph: Graph) -> None:
    """Giving a symbol other values writes out the names behind it, and their guards are lost."""
    for quantity in quantities:
        for node in quantity.definition.atoms(At, Root, Argmax, sp.Integral, sp.Limit):
            moved = bound_by(node)
            for other in sp.ordered(graph.reach(node.args[0], moved) - moved):
                if getattr(other, "conditional", False) and not moved.isdisjoint(
                    graph.reach(other)
                ):
                    raise DerivationError(
                        f"'{name}' cannot be exported: '{quantity}' moves '{other}', whose domain "
                        "or floor the code could then not enforce; define it again for those values"
                    )


def gradient_input(export: Export) -> Var | None:
    """The input in which an `X_and_grad` export's second result is its first one's gradient."""
    if not export.name.endswith(AND_GRAD) or len(export.results) != 2:
        return None
    value, gradient = export.results
    slope = gradient.definition
    if value.axes or not isinstance(slope, Slope) or slope.along is not None:
        return None
    return slope.args[1] if slope.args[0] == value and slope.args[1] in export.arguments else None


def complete_exports(derivation: Derivation) -> None:
    exports: dict[str, Export] = {}
    for name, export in derivation._exports.items():
        plain, twin = name.removesuffix(AND_GRAD), name + AND_GRAD
        if gradient_input(export) is not None and plain not in derivation._exports:
            exports[plain] = replace(export, name=plain, results=export.results[:1])
        exports[name] = export
        columns = [argument for argument in export.arguments if type(argument) is Column]
        is_loss = name.endswith("_loss") and len(export.results) == 1 and not export.results[0].axes
        if is_loss and columns and twin not in derivation._exports:
            gradient = _gradient(derivation, export, columns[0])
            exports[twin] = replace(export, name=twin, results=(*export.results, gradient))
    derivation._exports = exports


def _gradient(derivation: Derivation, export: Export, column: Column) -> Quantity:
    (loss,) = export.results
    for entry in derivation._equations():
        if isinstance(entry, Quantity) and entry.definition == Slope(loss, column):
            return entry
    name = f"{loss.name}_grad"
    while name.casefold() in {taken.casefold() for taken in derivation._names}:
        name += "_"
    gradient = derivation.diff(name, loss, column)
    gradient.where, gradient.shown = export.where, False
    return gradient
