"""The differential of an expectation with no closed form."""

import sympy as sp

from derive.calculus.chance.terms import JUMPS, standardised
from derive.calculus.partials import RULES, Differential, Partials, summed
from derive.core.chance import Expectation, Statistic
from derive.core.errors import DerivationError

UNDER_EXPECTATION = "differentiation under the expectation"

RULES.refuse(Statistic, because="{} cannot be differentiated until it is an expectation")


@RULES.rule(Expectation)
def _under_the_expectation(partials: Partials, node: Expectation) -> Differential:
    """A location or a scale moves the variable, which is the reparameterisation trick. Any other
    parameter moves the density, which is the score function. So do all where the body jumps.
    """
    partials.lemmas.add(UNDER_EXPECTATION)
    of, graph, parts = partials.of, partials.graph, []
    x, law, body = node.variable, node.law, node.body
    jumps = [jump for jump in body.atoms(*JUMPS) if jump.has(x)]
    if not jumps:
        z, value, law = standardised(law, body)
        x, body = (x, body) if law == node.law else (z, body.xreplace({x: value}))
    for jump in jumps:
        switches = [case.cond for case in jump.args] if jump.is_Piecewise else jump.args
        sides = (side for test in sp.Tuple(*switches).atoms(sp.Rel) for side in test.args)
        if any(map(of, sides if jump.is_Piecewise else switches)):
            raise DerivationError("an expectation of a jump that moves cannot be differentiated")
    if any(of(end) for end in law.support):
        raise DerivationError(f"this expectation cannot be differentiated in the ends of {law}")
    for factor, inside in ((1, body), (body, law.log_density(x))):
        weights = {}
        for port, weight in of(inside).items():
            if x in graph.reach(port):
                raise DerivationError("an expectation of a mean or a root cannot be differentiated")
            constant, varying = (factor * weight).as_independent(x, as_Add=False)
            weights[port] = constant * Expectation(varying, x, law) if varying != 1 else constant
        parts.append(weights)
    return summed(parts)
