"""Claims about reductions with a condition, ignored choices, masked arrays and stop_gradient."""

import pytest

from derive.core.errors import DerivationError
from derive.verify.evidence import Status
from symbols import evidence_for

MASKS = """\
w = d.array("w", [K], Interval(0, 1)); V = d.array("V", [K], masked=True)
g = d.choice("g", [B], K, ignore=-100); before = L.position <= K.position
"""
SOFTMAX = 'P = d.let("P", exp(V) / K.sum(exp(V)))\n'

# Each true claim, and then a near miss.
PAIRS = [
    ("K.sum(b, where=w) + K.sum(b, where={}), K.sum(b)", "~w", "w < 1"),
    ("B.sum(s, where={}), pos.sum(s)", "y", "~y"),
    ("B.mean(s, where={}), pos.mean(s, where=s > 0)", "(s > 0) & y", "s > 0"),
    ("K.mean(b - K.mean(b, where={}), where=Eq(w, 1)), 0", "Eq(w, 1)", "None"),
    ("log(K.product(exp(b), where=w)), K.sum(b, where={})", "w", "None"),
    ("K.max(b + x, where=w), K.max(b, where={}) + x", "w", "None"),
    ("L.max(b[L], where=before), K.max(b), '{}'", "<=", ">="),
    ("L.max(b[L], where={}), b, '>='", "before", "w[L] > 0"),
    ("K.max(b, where=b < {}), 1, '<'", "1", "2"),
    ("B.sum(1, where=g.present), B.size, '{}'", "<=", ">="),
    ("K.sum(1, where=V > -oo) + K.sum(1, where={}), K.size", "Eq(V, -oo)", "V.present & (V < -9)"),
    ("exp(V), 0, '{}'", ">=", ">"),
    ("partial(x**2 * stop_gradient(x), x), {} * x**2", "2", "3"),
    ("partial(partial(x**2 * stop_gradient(x), x), x), {} * x", "2", "4"),
    ("partial(d.let('v', x * stop_gradient(x)).at({{x: 3 * k}}), k), {} * k", "9", "18"),
    ("partial(B.sum(log(s), where=s > 1), s), Piecewise((1 / s, s > {}), (0, True))", "1", "0"),
]


@pytest.mark.thorough(every=3)
@pytest.mark.parametrize(("claim", "right", "wrong"), PAIRS)
def test_a_claim_is_proved_and_its_near_miss_is_refuted(tmp_path, claim, right, wrong):
    true, false = (evidence_for(f"{MASKS}C({claim.format(x)})", tmp_path) for x in (right, wrong))
    assert true.status in (Status.PROVED, Status.GIVEN_LEMMAS), true
    assert false.status is Status.REFUTED, false


def test_a_mask_is_no_kink_of_the_gradient(tmp_path):
    code = "d.diff('f', K.sum(b**2 * exp(V), where=(w > 0) & V.present), V)"
    assert evidence_for(MASKS + code, tmp_path).status is Status.PROVED


def test_a_proof_by_slopes_takes_the_true_ones(tmp_path):
    """The bump is too narrow for any test point, and has no slope if it is held."""
    bump = "stop_gradient(exp(-10**9 * (x - 77.7)**2) - exp(-10**9 * 77.7**2))"
    assert not evidence_for(f"C({bump}, 0, by=[Differentiate(x, 0)])", tmp_path).holds


def test_a_maximum_that_is_always_over_nothing_is_named(tmp_path):
    evidence = evidence_for("d.let('f', L.max(b[L], where=L.position < K.position))", tmp_path)
    assert not evidence.holds and "a maximum over K has no term" in evidence.detail


MISTAKES = [
    ("B.sum(s, where=s == u)", "Python takes this =="),
    ("B.sum(s, where=False)", "Python has decided"),
    ("B.sum(s, where=r < 0)", "can never hold"),
    ("B.sum(s, where=Ne(y, 0))", "'y' is never 0"),
    ("B.sum(s, where=s + 1)", "takes a comparison, a mask or labels"),
    ("B.sum(s, where=g)", "you may want g.present"),
    ("B.sum(s, where=Symbol('v') > 0)", "'v' is not declared"),
    ("K.sum(log(P), where=P > 0)", "use the condition V.present"),
    ("K.sum(b, where=b.present)", "declare it with masked=True"),
    ("d.array('v', [K], Interval(0, 1), masked=True)", "no lower end"),
    ("d.choice('v', [B], K, ignore=0.5)", "ignore is a whole number"),
    ("d.root('v', x, x + stop_gradient(x)**3, k)", "stop_gradient cannot hold it"),
    ("stop_gradient('x')", "takes a formula"),
]


@pytest.mark.parametrize(("code", "message"), MISTAKES)
def test_a_mistake_is_refused_with_its_cause(tmp_path, code, message):
    error = evidence_for(MASKS + SOFTMAX + code, tmp_path)
    assert isinstance(error, DerivationError) and message in str(error), error
