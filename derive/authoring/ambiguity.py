"""Exports that are well formed, but likely to mean something other than what their author did."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

import sympy as sp
from sympy import Expr, S

from derive.core.entries import Export
from derive.core.errors import DerivationError
from derive.core.nodes import Slope, is_linear
from derive.core.symbols import Labels, Quantity
from derive.core.variable import Var


class _Weight(NamedTuple):
    """`size` times the labels, or times 1 less the labels."""

    labels: Labels
    is_complement: bool
    size: Expr


def refuse_labels_as_bits(quantities: Iterable[Quantity]) -> None:
    """y a + (1 - y) b is how textbooks choose a or b, but for labels that are 0 and 1."""
    for quantity in quantities:
        for node in sp.ordered(quantity.definition.atoms(sp.Add, sp.Mul)):
            parts = node.args if node.is_Add else [x.exp for x in node.args if x.is_Pow]
            if (y := _chosen_by(parts)) is not None:
                raise DerivationError(
                    f"'{quantity}' weights one term by {y} and another by 1 - {y}, but in a "
                    f"formula labels are -1 and +1, however they are printed or passed. "
                    f"Write {y}.cases(positive, negative), or weight by {y}.indicator(1) and "
                    f"{y}.indicator(-1)",
                    quantity.where,
                )


def _chosen_by(terms: Iterable[Expr]) -> Labels | None:
    found = [(k, weight) for k, term in enumerate(terms) for weight in _weights(term)]
    for k, plain in found:
        for other, complement in found:
            is_pair = complement.is_complement and not plain.is_complement and k != other
            # (1 - y)/2 is the negative class's indicator, unless the other term is halved too.
            is_meant = complement.size == S.Half and plain.size != S.Half
            if is_pair and plain.labels == complement.labels and not is_meant:
                return plain.labels
    return None


def _weights(term: Expr) -> set[_Weight]:
    """The labels that a term is in proportion to, or that a part of it is."""
    size, rest = term.as_coeff_Mul()
    if isinstance(rest, Labels):
        return {_Weight(rest, False, abs(size))}
    constant, varying = rest.as_coeff_Add()
    slope, labels = varying.as_coeff_Mul()
    if isinstance(labels, Labels):
        return {_Weight(labels, True, abs(size * slope))} if constant == -slope else set()
    if isinstance(rest, Quantity):
        parts = [] if rest.definition.has(Slope) else [rest.definition]
    elif is_linear(rest):
        parts = [rest.args[k] for k in rest.linear_in]
    else:
        parts = list(rest.args) if rest.is_Mul else []
    return {x._replace(size=x.size * abs(size)) for part in parts for x in _weights(part)}


def refuse_other_gradient(
    export: Export, default: Var, quantities: Iterable[Quantity], exported: Collection[Quantity]
) -> None:
    """The gradient that an export gets by default must not be one that its author passed over."""
    loss, place = export.results[0], export.arguments.index
    named = {
        var: quantity
        for quantity in quantities
        for var in export.arguments
        if quantity.definition == Slope(loss, var)
    }
    # One that has an export of its own, and is in a later argument, is there to train that too.
    others = [x for x in named if named[x] not in exported or place(x) < place(default)]
    if others and default not in named:
        raise DerivationError(
            f"'{export.name}_and_grad' would return the gradient in '{default}', but the one that "
            f"you named, '{named[others[0]]}', is in '{others[0]}'. Say which you want, with "
            f"wrt=[{others[0]}] or wrt=[{default}]",
            export.where,
        )
