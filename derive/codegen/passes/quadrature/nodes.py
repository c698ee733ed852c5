"""The nodes of an integral on its way to code.

An integral is exp(height) times that of rest * exp(level - height). The height is any number near
the largest level, which the runtime chooses, so a logarithm or a ratio of integrals stays in range.
"""

import sympy as sp
from sympy import Expr, S

from derive.calculus import partials
from derive.calculus.rewriting import rebuild
from derive.codegen.passes.primitives import Weighted
from derive.core.graph import Graph
from derive.core.nodes import Binder, Node, symbol_of
from derive.core.symbols import Quantity
from derive.functions.record import Primitive, register


class Weight(Primitive):
    """exp(level - height), given those two and the variable, which keeps it inside its integral."""

    is_nonnegative = True


register(Weight, partials=lambda *args: [Weight(*args), S.Zero, S.Zero])


class OverVariable(Node):
    """It binds args[1] in args[0]. If that takes whole values, it is a sum and not an integral."""

    @property
    def binder(self) -> Binder:
        return Binder((self.args[1],), self.args[2:])


class Height(OverVariable):
    """args[0] holds the level, the rest, and any formulas that only show whether a grid is fine.

    After the variable come the two ends, the landmarks, and the name of the runtime's routine.
    """


class Quadrature(OverVariable):
    """The integral, between the two ends that follow, of a formula that is linear in a `Weight`."""


class Integrated(OverVariable):
    """The same once all derivatives are taken: of args[0], against the weight of a `Height`."""


@partials.RULES.rule(Height)
def _height_stands_still(walker: partials.Partials, node: Height) -> partials.Differential:
    return {}


@partials.RULES.rule(Quadrature)
def _under_the_same_weight(walker: partials.Partials, node: Quadrature) -> partials.Differential:
    body, x, low, high = node.args
    return walker.of_integral(body, x, low, high, lambda part: Quadrature(part, x, low, high))


def finished(node: Quadrature | Weight) -> Expr:
    """With no `Weight`, now that no derivative needs one."""
    if isinstance(node, Weight):
        return sp.exp(node.args[0] - node.args[1])
    body, x = node.args[:2]
    own = [weight for weight in body.atoms(Weight) if weight.args[2] == x]
    return Integrated(body.xreplace(dict.fromkeys(own, S.One)), x, own[0].args[1])


def vanishing(expr: Expr, graph: Graph) -> Expr:
    """An integral whose unit underflows is 0, even if rounding left no digits in that unit."""
    heights = {x for x in expr.atoms(Quantity) if isinstance(x.definition, Height)}
    if not heights:
        return expr
    expr = rebuild(expr, lambda arg: vanishing(arg, graph))
    if not expr.is_Mul:
        return expr
    units, factors = sp.sift(expr.args, lambda x: isinstance(x, sp.exp), binary=True)
    unit = sp.Add(*(x.args[0] for x in units))
    own = heights & {
        symbol_of(x) for x, weight in unit.as_coefficients_dict().items() if weight > 0
    }
    sums, others = sp.sift(factors, lambda x: bool(own & graph.reach(x)), binary=True)
    return sp.Mul(Weighted(sp.exp(unit), sp.Mul(*sums)) if sums else sp.exp(unit), *others)
