"""The prover's rule for each node.

The zero test and the search for inequalities each read a formula into terms of their own. A rule
says what a node is in the few notions that both have, or that it is opaque to them.
"""

from typing import Any, Protocol

import sympy as sp
from sympy import Expr, S

from derive.core import nodes
from derive.core.matrices import OfMatrix
from derive.core.rules import RuleTable
from derive.core.variable import Var


class Unknown(Exception):
    """The expression holds something that the prover cannot represent."""


class Reading(Protocol):
    """`place` says where each index stands."""

    def __call__(self, expr: Expr, place: Any) -> Any: ...
    def symbol(self, var: Var, place: Any) -> Any: ...
    def operation(self, expr: Expr, place: Any) -> Any: ...
    def by_condition(self, cases: sp.Piecewise, place: Any) -> Any: ...
    def by_label(self, label: Expr, positive: Expr, negative: Expr, place: Any) -> Any: ...
    def entry(self, read: nodes.Read, place: Any) -> Any: ...
    def coincidence(self, first: Expr, second: Expr, place: Any) -> Any: ...
    def mean(self, node: nodes.Reduction, place: Any) -> Any: ...
    def total(self, node: nodes.Reduction, place: Any) -> Any: ...
    def largest(self, node: nodes.Reduction, place: Any) -> Any: ...
    def integral(self, integral: sp.Integral, place: Any) -> Any: ...
    def root(self, root: nodes.Root, place: Any) -> Any: ...
    def opaque(self, node: Expr, place: Any) -> Any: ...


RULES: RuleTable[Any] = RuleTable("the prover", Unknown)
RULES.refuse(sp.Basic, because="{} is no formula that the prover knows")


@RULES.rule(Var)
def _symbol(reading: Reading, var: Var, place: Any) -> Any:
    return reading.symbol(var, place)


@RULES.rule(sp.Rational, sp.NumberSymbol, sp.Add, sp.Mul, sp.Pow, sp.Function, sp.Max, sp.Min)
def _operation(reading: Reading, expr: Expr, place: Any) -> Any:
    return reading.operation(expr, place)


@RULES.rule(sp.Piecewise)
def _cases_by_condition(reading: Reading, cases: sp.Piecewise, place: Any) -> Any:
    return reading.by_condition(cases, place)


@RULES.rule(nodes.Cases)
def _cases_by_label(reading: Reading, cases: nodes.Cases, place: Any) -> Any:
    label, positive, negative = cases.args
    return reading.by_label(label, positive, negative, place)


@RULES.rule(nodes.Iverson)
def _indicator_from_its_label(reading: Reading, node: nodes.Iverson, place: Any) -> Any:
    label, value = node.args
    return reading((1 + label * value) / 2, place)


@RULES.rule(nodes.Unfloored)
def _floor_out_of_reach(reading: Reading, node: nodes.Unfloored, place: Any) -> Any:
    return reading(S.One, place)


@RULES.rule(nodes.Read)
def _entry(reading: Reading, read: nodes.Read, place: Any) -> Any:
    return reading.entry(read, place)


@RULES.rule(nodes.Delta)
def _delta(reading: Reading, node: nodes.Delta, place: Any) -> Any:
    first, second = node.args
    return reading.coincidence(first, second, place)


@RULES.rule(nodes.Mean)
def _mean(reading: Reading, node: nodes.Mean, place: Any) -> Any:
    return reading.mean(node, place)


@RULES.rule(nodes.Total)
def _total(reading: Reading, node: nodes.Total, place: Any) -> Any:
    return reading.total(node, place)


@RULES.rule(nodes.Largest)
def _largest(reading: Reading, node: nodes.Largest, place: Any) -> Any:
    return reading.largest(node, place)


@RULES.rule(nodes.LogSum)
def _logarithm_of_a_sum(reading: Reading, node: nodes.LogSum, place: Any) -> Any:
    return reading(sp.log(nodes.Total(sp.exp(node.body), node.args[1])), place)


@RULES.rule(sp.Integral)
def _integral(reading: Reading, integral: sp.Integral, place: Any) -> Any:
    return reading.integral(integral, place)


@RULES.rule(nodes.Root)
def _root(reading: Reading, root: nodes.Root, place: Any) -> Any:
    return reading.root(root, place)


@RULES.rule(OfMatrix, nodes.At, nodes.Slope, nodes.Argmax, nodes.Product)
def _some_number(reading: Reading, node: Expr, place: Any) -> Any:
    """The calculus or the matrix algebra works these out first, unless it is stuck."""
    return reading.opaque(node, place)
