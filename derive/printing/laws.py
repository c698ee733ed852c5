"""What both printers need to know of laws and events."""

from collections.abc import Collection
from typing import Any

from sympy import Expr, Tuple

from derive.core import chance
from derive.core.graph import Graph, free_axes
from derive.core.indices import Axis
from derive.core.nodes import symbol_of
from derive.core.variable import Var
from derive.distributions import Law, OverAnAxis, VectorLaw
from derive.printing.matrices.display import as_whole, by_entries


def shown_parameters(law: Law) -> list[Expr]:
    """A vector or a matrix goes by its name."""
    if not isinstance(law, OverAnAxis):
        return [by_entries(x) if x.args else x for x in law.shown]
    pairs = zip(law.parameters, law.ranks, strict=True)
    return [_whole(parameter, law.indices[:rank]) for parameter, rank in pairs]


def drawn(var: Expr, law: Law) -> Expr:
    """What has the law: an entry, or a whole vector."""
    return _whole(var, law.indices[:1]) if isinstance(law, VectorLaw) else var


def _whole(expr: Expr, axes: tuple[Axis, ...]) -> Expr:
    return expr if free_axes(expr).isdisjoint(axes) else as_whole(expr, *axes)


def spare_letter(var: Var, taken: Collection[str]) -> str:
    """For a bound variable whose own letter means something else in the derivation."""
    is_standard = isinstance(var, chance.StandIn)
    letters = (r"\varepsilon", r"\zeta", r"\eta") if is_standard else (r"\xi", r"\chi", r"\omega")
    return next((letter for letter in letters if letter not in taken), rf"\tilde{{{var.name}}}")


def declared_in(var: Expr) -> Expr | None:
    """The author's random variable that a bound one is, or stands for."""
    own = getattr(var, "entry", None) or var
    return own if getattr(own, "law", None) is not None and not own.is_local else None


def undeclared(node: chance.Statistic) -> chance.Chain:
    """The variables whose laws a reader has not been told."""
    chain = () if isinstance(node, chance.Entropy | chance.Divergence) else node.chain
    return tuple((x, law) for x, law in chain if getattr(declared_in(x), "law", None) != law)


def call_of(node: chance.Statistic) -> tuple[str, tuple[Any, ...]]:
    """The name of the call that an author makes for it, and the arguments."""
    first, *others = node.parts
    if isinstance(node, chance.Entropy | chance.Divergence):
        return "kl" if others else "entropy", (node.chain[0][1], *others)
    if isinstance(node, chance.Covariance):
        return "covariance" if others else "variance", node.parts
    is_event = first.is_Piecewise and [case.expr for case in first.args] == [1, 0]
    return ("probability", (first.args[0].cond,)) if is_event else ("expectation", (first,))


def variables_in(whole: Expr) -> list[Expr]:
    """The declared random variables that a formula shows, and those that their laws mention."""
    shown = (symbol_of(getattr(var, "entry", None) or var) for var in whole.atoms(Var))
    own = Tuple(*filter(declared_in, shown))
    return [var for var, _ in chance.chain_of(own, Graph())]
