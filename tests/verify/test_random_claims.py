"""Whatever the prover accepts of seeded near-identities over indices, the oracle must bear out."""

import contextlib
import random
import re

import pytest
import sympy as sp

from derive.core.budget import OutOfSteps, budget
from derive.core.graph import Graph
from derive.oracle.points import mapped, ordinary_point
from derive.oracle.reference import Oracle
from derive.verify.numeric import Relation, Side, Standard, attempt
from derive.verify.proof import cancels
from derive.verify.trials import inputs_of
from symbols import SYMBOLS

# The words of one row can stand in for each other, which may or may not change a formula's value.
ALIKE = [
    ["s", "s[J]", "u", "u[J]"],
    ["y", "y[J]", "y.indicator(1)"],
    ["b", "b[L]", "b[c]"],
    ["Z", "Z[L]", "Z[c]", "Z[J]"],
    ["W", "W[L, K]", "W[K, K]"],
    ["delta(B, J)", "delta(K, L)", "delta(K, c)", "delta(L, c)", "delta(c, c[J])"],
    ["k", "r", "B.size", "pos.size"],
]
OVER = [["B", "J", "pos", "J.where(y, 1)", "neg"], ["K", "L"]]
UNARY = ["exp({})", "({})**2", "Abs({})", "Max({}, 0)", "Heaviside({}, 1)", "1 / (1 + exp({}))"]
BINARY = ["({} + {})", "({} - {})", "{} * {}", "{} * {}", "Piecewise(({}, s > s[J]), ({}, True))"]


def formula(rng, depth):
    """A template, with the rows that its holes are filled from."""
    kind = rng.random()
    if not depth or kind < 0.1:
        return f"<{rng.choice(rng.choice(ALIKE))}>"
    if kind < 0.25:
        return rng.choice(UNARY).format(formula(rng, depth - 1))
    if kind < 0.6:
        return rng.choice(BINARY).format(formula(rng, depth - 1), formula(rng, depth - 1))
    reduction = rng.choice(["sum", "sum", "sum", "mean", "max"])
    return f"<{rng.choice(rng.choice(OVER))}>.{reduction}({formula(rng, depth - 1)})"


def variant(rng, template):
    """With some words exchanged for ones like them, at one place or throughout."""
    words = re.findall("<([^<>]*)>", template)
    swaps = {}
    for word in rng.sample(words, min(len(words), rng.choice((1, 2, 3)))):
        other = rng.choice(next(row for row in ALIKE + OVER if word in row))
        swaps |= {word: other, other: word}
    share = rng.choice((0.5, 1))
    return re.sub(
        "<([^<>]*)>",
        lambda word: swaps.get(word[1], word[1]) if rng.random() < share else word[1],
        template,
    )


def accepted(seeds):
    """Each pair that differs as typed and cancels, with its trial at ordinary and tied points."""
    names = {}
    exec(SYMBOLS, names)
    graph, oracle = Graph(None), Oracle(None)
    for seed in seeds:
        rng = random.Random(seed)
        template = formula(rng, rng.choice((1, 2, 3)))
        for _ in range(rng.choice((0, 1, 2, 3))):
            template = f"<{rng.choice(rng.choice(OVER))}>.sum({template})"
        left = eval(re.sub("<([^<>]*)>", r"\1", template), names)
        for right in dict.fromkeys(eval(variant(rng, template), names) for _ in range(6)):
            if left != right and _cancels(graph, left, right):
                relation = Relation(Side("left", left, oracle), Side("right", right, oracle))
                symbols = inputs_of(oracle, relation.both)
                point = ordinary_point(symbols, 0, {names["y"]: (1, -1, -1, 1)})
                tied = {
                    v: mapped(x, lambda x, _: round(x)) if v.axes else x for v, x in point.items()
                }
                yield seed, relation, attempt(relation, [point, tied], Standard())


def _cancels(graph, left, right):
    with contextlib.suppress(OutOfSteps), budget(20_000):
        return cancels(graph, left, right, opaque=(), within=None, ties=True)
    return False


@pytest.mark.thorough
@pytest.mark.parametrize(
    "seeds", [range(100), pytest.param(range(100, 500), marks=pytest.mark.thorough)]
)
def test_what_cancels_has_no_counterexample(seeds):
    found = list(accepted(seeds))
    assert sum(trial.held for _, _, trial in found) > 20
    assert not [(seed, trial) for seed, _, trial in found if trial.counterexample]


# Factors that are positive, negative, 0 at an end of a domain, or of either sign.
FACTORS = ["p", "1 - p", "p * q - 1", "1 - 2 * p", "a", "r + t", "x", "x - k", "1 - p * r", "n - 1"]
FACTORS += ["n - 2", "1 - Phi(x)", "exp(x) - 1", "p - q", "1 + x**2", "Abs(x)", "1 - sqrt(p)"]


def split_and_joined(rng):
    """A root or a logarithm of a product, and the same taken factor by factor, rightly or not."""
    parts = [
        (rng.choice(FACTORS), rng.choice((1, 1, 2, -1, -2))) for _ in range(rng.choice((1, 2, 3)))
    ]
    product = " * ".join(f"({factor})**{power}" for factor, power in parts)
    product = f"{rng.choice(('', 'expand', 'together'))}({product})"
    sides = [(rng.choice(("({})", "({})", "(-({}))", "Abs({})")).format(f), k) for f, k in parts]
    if rng.random() < 0.3:
        return f"Abs({product})", " * ".join(f"{factor}**{power}" for factor, power in sides)
    if rng.random() < 0.3:
        return f"log({product})", " + ".join(f"{power} * log({factor})" for factor, power in sides)
    return f"sqrt({product})", " * ".join(f"{factor}**(S({power}) / 2)" for factor, power in sides)


@pytest.mark.parametrize(
    "seeds", [range(120), pytest.param(range(120, 600), marks=pytest.mark.thorough)]
)
def test_roots_and_logarithms_split_only_where_they_may(seeds):
    names = {}
    exec(SYMBOLS, names)
    graph, oracle, held = Graph(None), Oracle(None), 0
    for seed in seeds:
        left, right = (eval(side, names) for side in split_and_joined(random.Random(seed)))
        if left != right and not right.has(sp.I) and _cancels(graph, left, right):
            relation = Relation(Side("left", left, oracle), Side("right", right, oracle))
            points = [ordinary_point(inputs_of(oracle, relation.both), k) for k in range(8)]
            trial = attempt(relation, points, Standard())
            assert not trial.counterexample, (left, right)
            held += bool(trial.held)
    assert held > 10
