"""What may be exported, and the rule that each `X_loss` comes with an `X_loss_and_grad`."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Any

import sympy as sp

from derive.authoring.ambiguity import refuse_labels_as_bits, refuse_other_gradient
from derive.core.chance import random_in
from derive.core.entries import Export
from derive.core.errors import DerivationError, caller
from derive.core.exports import AND_GRAD, gradient_inputs
from derive.core.graph import Graph
from derive.core.indices import Range, Size
from derive.core.matrices import ArrayRoot, Optimum
from derive.core.premises import formulas_of, mentioned, moved_conditions
from derive.core.symbols import Array, Choice, Column, Given, Index, Labels, Quantity
from derive.core.variable import WHOLE_DOMAINS, Var


def checked_export(
    name: str,
    arguments: tuple[Any, ...],
    results: tuple[Any, ...],
    requires: tuple[Any, ...],
    wrt: tuple[Any, ...],
    note: str,
    constant: bool,
    graph: Graph,
) -> Export:
    for argument in arguments:
        if not _is_input(argument):
            raise DerivationError(f"the argument '{argument}' of '{name}' is not an input")
    if not results or not all(isinstance(result, Quantity) for result in results):
        raise DerivationError(f"'{name}' must return named quantities; name each with d.let")
    for var in random_in(sp.Tuple(*results, *arguments), graph):
        raise DerivationError(
            f"'{name}' cannot be exported, since the random variable '{var}' is still in it; "
            "take an expectation, or declare a draw that the caller supplies as an input"
        )
    for item in (*arguments, *results):
        if (*arguments, *results).count(item) > 1:
            raise DerivationError(f"'{name}' lists '{item}' twice")
    for var in wrt:
        if var not in arguments or wrt.count(var) > 1:
            raise DerivationError(f"wrt lists arguments of '{name}', each once; look at '{var}'")
        if isinstance(var, Labels | Choice) or var.domain in WHOLE_DOMAINS:
            raise DerivationError(f"there is no derivative in '{var}', which is a whole number")
    if name.removesuffix(AND_GRAD).endswith("_loss"):
        _refuse_free_indices(name, results[0])
    if not all(isinstance(r, Range) or getattr(r, "conditional", False) for r in requires):
        raise DerivationError("requires takes classes, and quantities that have a domain")
    needed = (item.size if isinstance(item, Range) else item for item in requires)
    whole = sp.Tuple(*results, *needed, *(argument.domain for argument in arguments))
    reach = mentioned(whole, graph)
    reached = sorted(reach, key=lambda var: var.serial)
    quantities = [var for var in reached if isinstance(var, Quantity)]
    _refuse_moved_conditions(name, whole, graph)
    refuse_labels_as_bits(quantities)
    floors = {quantity.floor for quantity in quantities} - {*arguments}
    # Which inputs a closed form for an array needs shows only once it is found.
    searched = {q for q in quantities if isinstance(q.definition, ArrayRoot | Optimum)}
    certain = graph.reach(whole, frozenset(searched)) if searched else reach
    for var in filter(_is_input, reached):
        if var in certain and var not in {*arguments, *floors}:
            raise DerivationError(
                f"'{name}' needs the input '{var}', which is not among its arguments"
            )
    # A condition counts even if the result no longer mentions it: |m| became m because of it.
    domains = (q for q in quantities if q.conditional)
    stepped = sp.Tuple(*(formulas_of(q, graph) for q in quantities if q.steps))
    classes = (size.range.size.range for size in sp.ordered(stepped.atoms(Size)))
    conditions = dict.fromkeys([*requires, *domains, *(c for c in classes if c.conditions)])
    keywords = tuple(var for var in reached if isinstance(var, Given) and var in floors)
    where = caller()
    return Export(name, arguments, results, keywords, tuple(conditions), note, where, constant, wrt)


def _refuse_free_indices(name: str, loss: Quantity) -> None:
    """A loss is a scalar, or one number per sample."""
    for axis in loss.dimensions:
        if not axis.hidden and (axis.base is not axis or not axis.of_samples):
            raise DerivationError(
                f"the loss '{name}' must be a scalar, but '{loss}' ({loss.where}) still has the "
                f"free index {axis.position} of '{axis.name}'; take a sum or a mean over it"
            )


def _is_input(var: object) -> bool:
    return isinstance(var, Given | Array) and not isinstance(var, Index)


def _refuse_moved_conditions(name: str, whole: sp.Tuple, graph: Graph) -> None:
    """Giving a symbol other values writes out the names behind it, and their guards are lost."""
    for quantity in moved_conditions(whole, graph):
        raise DerivationError(
            f"'{name}' cannot be exported: it moves '{quantity}', whose domain "
            "or floor the code could then not enforce; define it again for those values"
        )


def with_gradients(
    exports: Mapping[str, Export],
    gradient: Callable[[Quantity, Var, str], Quantity],
    named: Collection[Quantity],
) -> dict[str, Export]:
    """The exports, with the other half of each pair `X` and `X_and_grad`.

    `named` are the quantities that the author wrote down.
    """
    exported = {result for export in exports.values() for result in export.results}
    complete: dict[str, Export] = {}
    for name, export in exports.items():
        plain, twin = name.removesuffix(AND_GRAD), name + AND_GRAD
        if gradient_inputs(export) and plain not in exports:
            complete[plain] = replace(export, name=plain, results=export.results[:1])
        complete[name] = export
        value, *others = export.results
        arrays = [argument for argument in export.arguments if type(argument) in (Column, Array)]
        wrt = export.wrt or (arrays[:1] if name.endswith("_loss") else ())
        if wrt and not others and not value.axes and twin not in exports:
            if not export.wrt:
                refuse_other_gradient(export, wrt[0], named, exported)
            gradients = (gradient(value, var, export.where) for var in wrt)
            complete[twin] = replace(export, name=twin, results=(value, *gradients))
    return complete
