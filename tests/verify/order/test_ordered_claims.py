"""Claims along an ordered axis are proved for all lengths, and slips at the ends are refuted."""

import itertools
import random
from collections import defaultdict
from fractions import Fraction

import pytest

from derive.core.symbols import Quantity
from derive.oracle.ordered import telling_points
from derive.oracle.points import ordinary_point
from derive.verify.algebra import add, number, scale, single
from derive.verify.order.integers import contradictory
from derive.verify.proof import cancels
from derive.verify.verifier import Verifier
from verify.order.ordered_claims import CLAIMS, record_with


def evidence(left, relation, right):
    record = record_with(left, relation, right)
    return Verifier(record).evidence(record.names["claim"])


def is_zero(left, right):
    verifier = Verifier(record := record_with(left, "=", right))
    duty = verifier.sheet.work(record.names["claim"]).obligations[-1]
    return cancels(verifier.graph, duty.left, duty.right, opaque=(), within=None, ties=True)


@pytest.mark.thorough(every=3)
@pytest.mark.parametrize("name", CLAIMS)
def test_a_claim_is_proved_and_its_near_miss_is_refuted(name):
    left, relation, right, wrong = CLAIMS[name]
    proved = evidence(left, relation, right)
    assert proved.status == "proved", proved.detail
    assert "no test point" not in proved.detail
    assert evidence(left, relation, wrong).status == "refuted"
    assert relation != "=" or not is_zero(left, wrong)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ("T.sum(up(v), where=Eq(t, 0)) + v[T.last]", "T.sum(v, where=Eq(t, 1) | Eq(t, n - 1))"),
        ("T.sum(1, where=t < 1) + T.sum(1, where=t >= 2)", "n - 1"),
        ("T.sum(up(1, 3))", "n - 3"),
        ("T.sum(up(v, 40))", "0"),
        ("let(up(let(up(up(v, 2), 2), 'first')), 'second')", "0"),
    ],
)
def test_a_claim_that_fails_only_at_some_lengths_is_refuted(left, right):
    assert evidence(left, "=", right).status == "refuted"
    assert not is_zero(left, right)


def test_wholeness_closes_the_gaps_between_numbers():
    x, y = single(0), single(1)
    between = [add(scale(x, 2), number(-1)), add(scale(x, -2), number(Fraction(3, 2)))]
    assert contradictory(between)
    assert contradictory([add(x, scale(y, -1), number(-1)), add(y, scale(x, -1))])
    assert not contradictory([add(x, scale(y, -1)), add(y, scale(x, -1))])


def random_sum(rng):
    def by():
        return rng.choice((-2, -1, -1, 1, 1, 2))

    def test(own, other):
        return f"{own} {rng.choice(('<', '<=', '>', '>='))} {other} + {rng.randint(-1, 1)}"

    def factor(name):
        inner = f"L.sum({name}[L], where={test('l', 't')})"
        return rng.choice((name, f"up({name}, {by()})", f"up(up({name}, {by()}), {by()})", inner))

    where = rng.choice(("t >= 0", "t >= 0", test("t", 1), test("t", "n - 2")))
    return f"T.sum({factor('v')} * {factor('w')}, where={where})"


@pytest.mark.thorough
def test_random_sums_are_proved_equal_exactly_where_they_are():
    rng, alike = random.Random(0), defaultdict(list)
    for formula in sorted({random_sum(rng) for _ in range(70)}):
        record = record_with(f"let({formula})", "=", "0")
        name, oracle = record.names["it"], Verifier(record).oracle
        symbols = [var for var in oracle.graph.reach(name) if not isinstance(var, Quantity)]
        size = next(var for var in symbols if not var.axes)
        points = (ordinary_point(symbols, 0, {size: n}) for n in (1, 2, 3, 7))
        values = tuple(round(float(oracle.values(name, at, [{}], 15)[0]), 9) for at in points)
        alike[values[2]].append((formula, values))
    pairs = [pair for group in alike.values() for pair in itertools.pairwise(group)]
    verdicts = [(is_zero(a, b), first == second) for (a, first), (b, second) in pairs]
    assert set(verdicts) == {(True, True), (False, False)}


def test_points_are_no_evidence_of_what_turns_on_a_greater_length():
    found = evidence("T.sum(v, where=t < 500)", "=", "T.sum(v)")
    assert found.status == "undecided"
    assert "no numeric evidence: no test point has T.size > 500" in found.detail


def test_an_ignored_value_is_no_length_to_test():
    record = record_with("T.sum(t, where=d.choice('k', [T], B, ignore=-100).present)", "=", "0")
    total = record.names["claim"].left
    found = telling_points(record.graph, total, list(record.graph.reach(total)), {})
    assert [length for _, length, _ in found] == [1, 2, 7]
