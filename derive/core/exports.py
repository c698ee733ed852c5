"""The rule that each `X_loss` comes with an `X_loss_and_grad`, whichever the author exported."""

from dataclasses import replace

from derive.core.derivation import Derivation
from derive.core.entries import Export
from derive.core.nodes import Slope
from derive.core.symbols import Column, Quantity, Var

AND_GRAD = "_and_grad"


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
