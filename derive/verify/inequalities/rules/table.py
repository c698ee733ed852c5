"""The rules, in the order in which they are tried."""

from derive.verify.inequalities.rules import (
    batches,
    bounds,
    boxes,
    cases,
    inverses,
    shapes,
    signs,
    squares,
)
from derive.verify.inequalities.search import Rule

_ANY = (">", ">=", "=")

RULES = (
    Rule("cases on a label", cases.two_values, 0, _ANY, uses_history=True),
    Rule("the signs of the factors", signs.product, 0, uses_history=True),
    Rule("the same for each term", batches.termwise, 0, _ANY, uses_history=True),
    Rule("the signs of the terms", signs.terms, 0),
    Rule("cases at each kink", cases.kinks, 0, _ANY, uses_history=True),
    Rule("factoring", signs.factors, 0, uses_history=True),
    Rule("the signs of the coefficients", squares.coefficients, 0),
    Rule("cases on the order of the variables", squares.orderings, 0),
    Rule("Sturm's theorem", squares.root_count, 0),
    Rule("the signs of sine and cosine", signs.waves, 0),
    Rule("keeping a single term", batches.one_member, 1, uses_history=True),
    Rule("taking the largest term", batches.attained, 1, uses_history=True),
    Rule("comparing the terms in pairs", batches.pairs, 1, uses_history=True),
    Rule("Jensen's inequality", batches.jensen, 1, uses_history=True),
    Rule("the common sign of the terms", batches.signed_terms, 1, uses_history=True),
    Rule("completing the square", squares.square, 1),
    Rule("raising both sides to a power", inverses.roots, 1, uses_history=True),
    Rule("taking exponentials", inverses.exponentials, 1, uses_history=True),
    Rule("cases at the edge of a domain", cases.domains, 1),
    Rule("monotonicity", shapes.monotonic, 1),
    Rule("convexity", shapes.convex, 1),
    Rule("concavity", shapes.concave, 1),
    Rule("a standard bound on one function", bounds.tangents, 1),
    Rule("a change of variable", inverses.fewer_symbols, 1),
    Rule("taking logarithms", inverses.logarithms, 1, uses_history=True),
    Rule("cases on a sign", cases.split, 1),
    Rule("interval arithmetic", boxes.enclosures, 2),
    Rule("splitting the range", boxes.carve, 2),
    Rule("cases on a whole number", cases.whole_numbers, 2),
)
