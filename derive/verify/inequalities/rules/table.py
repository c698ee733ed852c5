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
    Rule(cases.two_values, 0, _ANY, uses_history=True),
    Rule(signs.product, 0, uses_history=True),
    Rule(batches.termwise, 0, _ANY, uses_history=True),
    Rule(signs.terms, 0),
    Rule(cases.kinks, 0, _ANY, uses_history=True),
    Rule(signs.factors, 0, uses_history=True),
    Rule(squares.coefficients, 0),
    Rule(squares.orderings, 0),
    Rule(squares.root_count, 0),
    Rule(signs.waves, 0),
    Rule(batches.one_member, 1, uses_history=True),
    Rule(batches.attained, 1, uses_history=True),
    Rule(batches.pairs, 1, uses_history=True),
    Rule(batches.jensen, 1, uses_history=True),
    Rule(batches.signed_terms, 1, uses_history=True),
    Rule(squares.square, 1),
    Rule(inverses.roots, 1, uses_history=True),
    Rule(inverses.exponentials, 1, uses_history=True),
    Rule(cases.domains, 1),
    Rule(shapes.monotonic, 1),
    Rule(shapes.convex, 1),
    Rule(shapes.concave, 1),
    Rule(bounds.tangents, 1),
    Rule(inverses.fewer_symbols, 1),
    Rule(inverses.logarithms, 1, uses_history=True),
    Rule(cases.split, 1),
    Rule(boxes.enclosures, 2),
    Rule(boxes.carve, 2),
    Rule(cases.whole_numbers, 2),
)
