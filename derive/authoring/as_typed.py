"""Stops SymPy from making of a formula something other than what its author typed."""

import functools
from collections.abc import Iterator
from typing import Any

import sympy as sp

from derive.core.errors import DerivationError, caller
from derive.core.graph import Graph
from derive.core.nodes import symbol_of
from derive.core.premises import is_condition
from derive.core.symbols import Labels, Quantity, is_masked, unmasked
from derive.core.variable import Var

# SymPy's operations that would hold a name constant, and what to write in their place.
_INSTEAD = {
    "diff": "d.diff or partial",
    "subs": "name.at({symbol: value})",
    "integrate": "Integral",
    "limit": "Limit",
    "solve": "d.root",
    "solveset": "d.root",
    "series": "its formula",
}
_DECIDED_BY_SIGNS = (sp.sign, sp.Heaviside, sp.Max, sp.Min, sp.Rel, sp.Piecewise)
_KINDS = (sp.S.Zero, -sp.oo)  # of an entry: finite, or masked
_ONE_VARIABLE = ("subs", "limit", "series")  # what follows it is a value


def guarded(cautions: list[DerivationError], function: Any) -> Any:
    """What a derivation file calls in place of `function`. It may add to `cautions`."""
    if isinstance(function, type) and issubclass(function, _DECIDED_BY_SIGNS):
        return functools.partial(keeping_conditions, function)
    is_sympys = str(getattr(function, "__module__", "")).startswith("sympy.")
    if is_sympys and getattr(function, "__name__", None) in _INSTEAD:
        return functools.partial(_through_names, cautions, function)
    return function


def keeping_conditions(head: Any, /, *args: Any, **options: Any) -> Any:
    """SymPy makes sign(v) 1 if v's domain is positive, and nothing would then show that it is."""
    call = head(*args, **options)
    if isinstance(call, head) and len(call.args) == len(args):
        return call
    if head in (sp.Eq, sp.Ne) and 0 in args:
        for labels in (side for side in args if isinstance(symbol_of(side), Labels)):
            raise DerivationError(
                f"'{symbol_of(labels)}' is never 0: labels are -1 or +1 in formulas, "
                "whatever their coding"
            )
    graph = Graph()
    lost = graph.reach(sp.Tuple(*args)) - graph.reach(call)
    if issubclass(head, sp.Rel | sp.sign | sp.Heaviside):
        for var in sp.ordered(filter(is_masked, lost)):
            return _of_masked(head, args, var)
    return head(*args, evaluate=False) if any(map(is_condition, lost)) else call


def _of_masked(head: Any, args: tuple[Any, ...], var: Var) -> Any:
    """A test that SymPy has decided, though it may go the other way at a masked entry."""
    if issubclass(head, sp.Rel) and -sp.oo in (sides := tuple(map(sp.sympify, args[:2]))):
        (formula,) = (side for side in sides if side != -sp.oo)
        at_finite, at_masked = (head(*(x if s == formula else s for s in sides)) for x in _KINDS)
        return (at_finite & unmasked(formula)) | (at_masked & ~unmasked(formula))
    raise DerivationError(
        f"SymPy would decide this as if '{var}' had no masked entry; "
        f"use the condition {var}.present"
    )


def _through_names(
    cautions: list[DerivationError], function: Any, /, *args: Any, **options: Any
) -> Any:
    """To SymPy a name is a symbol like any other, so its derivative is 0. That may be meant."""
    given = [function.__self__, *args] if hasattr(function, "__self__") else list(args)
    if given and isinstance(given[0], sp.Basic | sp.MatrixBase):
        formula, *rest = given
        moved = set(_variables(rest[:1] if function.__name__ in _ONE_VARIABLE else rest))
        graph = Graph()
        for name in sp.ordered(formula.atoms(Quantity) - moved):
            for var in sp.ordered(graph.reach(name, frozenset(moved)) & moved):
                message = (
                    f"SymPy's {function.__name__} cannot see that '{name}' depends on '{var}', "
                    f"and holds it constant; you may want {_INSTEAD[function.__name__]}"
                )
                cautions.append(DerivationError(message, caller()))
    return function(*args, **options)


def _variables(argument: Any) -> Iterator[Var]:
    """Those of `x`, `(x, 0, 1)`, `{x: 1}` and lists of them."""
    if isinstance(argument, Var):
        yield argument
    elif isinstance(argument, tuple):
        yield from _variables(list(argument[:1]))
    elif isinstance(argument, list | dict):
        for part in argument:
            yield from _variables(part)
