"""The prover's rule for each node.

The zero test and the search for inequalities each read a formula into terms of their own. A rule
says what a node is in the few notions that both have, or that it is opaque to them.
"""

from collections.abc import Callable
from functools import lru_cache, wraps
from typing import Any, Protocol

import sympy as sp
from sympy import Expr, S

from derive.core import nodes
from derive.core.chance import Expectation, Statistic
from derive.core.conditions import kept
from derive.core.indices import Position
from derive.core.matrices import OfMatrix
from derive.core.recurrences import Recurrence, State, sign_of
from derive.core.rules import RuleTable
from derive.core.summation import MOST_TERMS, Summation
from derive.core.variable import Var
from derive.verify.expectations import over_levels
from derive.verify.whole import least


class Unknown(Exception):
    """The expression holds something that the prover cannot represent."""


class NodeReader(Protocol):
    """`place` says where each index stands."""

    def __call__(self, expr: Expr, place: Any) -> Any: ...
    def symbol(self, var: Var, place: Any) -> Any: ...
    def operation(self, expr: Expr, place: Any) -> Any: ...
    def by_condition(self, cases: sp.Piecewise, place: Any) -> Any: ...
    def by_label(self, cases: nodes.Cases, place: Any) -> Any: ...
    def entry(self, read: nodes.Read, place: Any) -> Any: ...
    def coincidence(self, delta: nodes.Delta, place: Any) -> Any: ...
    def mean(self, node: nodes.Reduction, place: Any) -> Any: ...
    def total(self, node: nodes.Reduction, place: Any) -> Any: ...
    def largest(self, node: nodes.Reduction, place: Any) -> Any: ...
    def integral(self, integral: sp.Integral, place: Any) -> Any: ...
    def summation(self, total: Summation, place: Any) -> Any: ...
    def root(self, root: nodes.Root, place: Any) -> Any: ...
    def opaque(self, node: Expr, place: Any) -> Any: ...


_OPERATIONS = (sp.Add, sp.Mul, sp.Pow, sp.Function, sp.Max, sp.Min)
# The calculus works these out first, unless it is stuck.
_NOT_WORKED_OUT = (nodes.At, nodes.Slope, nodes.Argmax, nodes.Product)
_THRESHOLD = Var("threshold")

RULES: RuleTable[Any] = RuleTable("the prover", Unknown)
RULES.refuse(sp.Basic, because="{} is no formula that the prover knows")


def _notion(method: Callable[..., Any], *kinds: type) -> None:
    """These nodes are one of the readers' own notions, and are handed over as they are."""

    @RULES.rule(*kinds)
    @wraps(method)
    def handed_over(reader: NodeReader, node: Expr, place: Any) -> Any:
        return getattr(reader, method.__name__)(node, place)


_notion(NodeReader.symbol, Var)
_notion(NodeReader.operation, sp.Rational, sp.NumberSymbol, *_OPERATIONS)
_notion(NodeReader.by_condition, sp.Piecewise)
_notion(NodeReader.by_label, nodes.Cases)
_notion(NodeReader.entry, nodes.Read)
_notion(NodeReader.coincidence, nodes.Delta)
_notion(NodeReader.mean, nodes.Mean)
_notion(NodeReader.total, nodes.Total)
_notion(NodeReader.largest, nodes.Largest)
_notion(NodeReader.integral, sp.Integral)
_notion(NodeReader.root, nodes.Root)
_notion(NodeReader.opaque, OfMatrix, Statistic, *_NOT_WORKED_OUT)


@RULES.rule(nodes.Iverson)
def _indicator_from_its_label(reader: NodeReader, node: nodes.Iverson, place: Any) -> Any:
    label, value = node.args
    return reader((1 + label * value) / 2, place)


@RULES.rule(nodes.Unfloored)
def _floor_out_of_reach(reader: NodeReader, node: nodes.Unfloored, place: Any) -> Any:
    return reader(S.One, place)


@RULES.rule(nodes.Stopped)
def _value_behind_a_stop(reader: NodeReader, node: nodes.Stopped, place: Any) -> Any:
    """Derivatives have been worked out by now."""
    return reader(node.args[0], place)


@RULES.rule(nodes.Unmasked)
def _above_a_threshold(reader: NodeReader, node: nodes.Unmasked, place: Any) -> Any:
    """What holds for any threshold holds as masked entries sink below one that the rest pass."""
    return reader(kept(1, sp.Gt(node.args[0], _THRESHOLD, evaluate=False)), place)


@RULES.rule(nodes.LogSum)
def _logarithm_of_a_sum(reader: NodeReader, node: nodes.LogSum, place: Any) -> Any:
    return reader(sp.log(nodes.Total(sp.exp(node.body), node.args[1])), place)


@RULES.rule(Summation)
def _sum_over_whole_numbers(reader: NodeReader, total: Summation, place: Any) -> Any:
    """Its last terms are split off, so that the sums up to n and to n + 1 share an atom."""
    body, var, low, high = total.args
    spare = min(least(high - low + 1) or 0, MOST_TERMS)
    if (high - low).is_Integer and (few := total.written_out()) is not None:
        return reader(few, place)
    if spare <= 0 or (high - low).is_Integer:
        return reader.summation(total, place)
    last = Summation(body, var, high - spare + 1, high).written_out()
    return reader(Summation(body, var, low, high - spare) + last, place)


@RULES.rule(Expectation)
def _integral_of_quantiles(reader: NodeReader, node: Expectation, place: Any) -> Any:
    return reader(over_levels(node), place)


@RULES.rule(Recurrence)
def _some_array(reader: NodeReader, node: Recurrence, place: Any) -> Any:
    """Only an induction looks into it. Under an integral or in a search, it is not one array."""
    if any(isinstance(key, Var) and not isinstance(key, Position) for key in place):
        return reader.opaque(node, place)
    return reader(_array_for(node), place)


@lru_cache(maxsize=1024)
def _array_for(node: Recurrence) -> Var:
    return State.along("recurrence", node.before.axes, node.before.owner, sign_of(node))
