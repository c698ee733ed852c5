"""Claims that are false, or true, by a point of logic that ordinary test points do not show."""

import pytest

from derive.core.graph import Graph
from derive.verify.proof import proves
from symbols import SYMBOLS, evidence_for

FALSE = {
    "a saddle": "d.argmax('f', x, -(x - k)**2 + z**2, [x, z])",
    "a higher peak far away": (
        "d.argmax('f', x, -(x - k)**2 - z**2 + 10**4 * exp(-(z - 50)**2) * x, [x, z])"
    ),
    "a step that holds for one value of a freed name": (
        "v = d.let('v', k - 5); C(d.let('w', v + 5, by=[k]), k, for_all=[v])"
    ),
    "an integral over a whole number": "C(Integral(sin(pi * whole)**2, (whole, 0, 1)), 0)",
    "any root at the edge of a domain": "d.root('f', x, a * x, a)",
    "a class's size is not the batch's": (
        "C(B.mean(s**2), B.mean(s)**2, at={pos.size: 1}, numeric=True)"
    ),
    "a slope on a kink": "C(partial(Abs(x), x), 0, at={x: 0})",
    "a named slope on a kink": "d.let('f', d.diff('g', Abs(x - k), x).at({x: k}))",
    "a tie with the chosen entry": (
        "C(partial(Abs(x), x) + K.sum(Heaviside(Z - Z[c], 1)),"
        " sign(x) + K.sum(Heaviside(Z - Z[c], 0)))"
    ),
    "a term below the search's digits": "C(x + 1e-300, x, numeric=True)",
    "a bound that is passed far out": "C(sigmoid(x), 1 - 1e-300, '<', numeric=True)",
    "the diagonal of a pair sum": "C(B.sum(J.sum(1 - delta(B, J))), 0, '>')",
    "a batch may have no positive": "C(B.max(y), 1, numeric=True)",
    "a batch may have no negative": "C(B.mean(y), 1, '<', numeric=True)",
    "a coin's likelihood with a weight of either sign": (
        "d.argmax('f', p, x * log(p) + t * log(1 - p), [p])"
    ),
    "a coin's least likely bias": "d.argmax('f', p, -r * log(p) - t * log(1 - p), [p])",
    "a root in a bracket that moves": (
        "w = d.given('w', Interval.open(pi * n, pi * n + pi)); h = d.root('h', w, cos(w), 0)\n"
        "C(h.at({n: n + 1}), h)"
    ),
    "0 log 0 is not below 0": (
        "w = d.given('w', Interval(3, 4)); C((w - pi)**2 * log((w - pi)**2), 0, '<')"
    ),
    "a strict claim, through a step with a pole": (
        "C((x - pi)**2, 0, '>', by=[((x - pi)**3 + (x - pi)**4) / (x - pi) / (1 + x - pi)])"
    ),
}
GAP = "hi = d.given('hi', Interval(a, oo)); gap = d.let('gap', Abs(hi - a), by=[hi - a]); "
TRUE = {
    "an end that moves the safe way": GAP + "C(gap, hi, at={a: 0})",
    "an end that moves as far as it may": (
        GAP + "C(Integral(gap, (a, 0, hi)), hi**2 / 2, by=[Antiderivative()])"
    ),
    "a whole part is whole": "C(floor(x + floor(k)) + sin(pi * ceiling(z)), floor(x) + floor(k))",
    "a diffusion model's posterior": (
        "N = lambda x, mean, v: phi((x - mean) / sqrt(v)) / sqrt(v); v = 1 - p * q\n"
        "C(N(z, sqrt(p) * k, 1 - p) * N(k, sqrt(q) * x, 1 - q) / N(z, sqrt(p * q) * x, v),"
        " N(k, (sqrt(q) * (1 - p) * x + sqrt(p) * (1 - q) * z) / v, (1 - p) * (1 - q) / v))"
    ),
    "a coin's most likely bias": (
        "C(d.argmax('best', p, r * log(p) + t * log(1 - p), [p]), r / (r + t))"
    ),
    "a class that is named is not empty": "C(pos.sum(exp(s)), 0, '>')",
    "coupled unknowns": "d.argmax('f', x, -(x - z)**2 - (z - k)**2, [x, z])",
    "an index that moves beside a bound one": (
        "v = d.let('v', exp(B.sum(Z))); C(L.sum(delta(K, L) * v[L]), v)"
    ),
    "a batch of two": "C(B.sum(s), 2 * B.mean(s), at={B.size: 2})",
    "a class of two": "C(pos.sum(s), 2 * pos.mean(s), at={pos.size: 2, B.size: 5})",
    "a slope where two pieces meet smoothly": (
        "C(partial(Piecewise((x**2 / 2, x <= 1), (x - 1 / 2, True)), x), 1, at={x: 1})"
    ),
}


@pytest.mark.parametrize("kind", FALSE)
def test_a_false_one_does_not_hold(tmp_path, kind):
    assert not evidence_for(FALSE[kind], tmp_path).holds


@pytest.mark.parametrize("kind", TRUE)
def test_a_true_one_does(tmp_path, kind):
    assert evidence_for(TRUE[kind], tmp_path).holds


def test_the_prover_sees_an_index_that_is_free_beside_a_bound_one():
    names = {}
    exec(SYMBOLS + "sides = [axis.sum(delta(K, L) * B.max(Z)) for axis in (K, L)]", names)
    assert not proves(Graph(None), *names["sides"])


def test_the_assumption_that_no_class_is_empty_is_named(tmp_path):
    assert (
        "assuming no class is empty" in evidence_for("C(pos.size, B.size, '<=')", tmp_path).detail
    )


def test_a_condition_that_must_hold_at_other_values_is_named(tmp_path):
    code = "C(Abs(d.let('v', k + 100, domain=r.domain)), x + 100, at={k: x})"
    assert "assuming that of v as symbols move" in evidence_for(code, tmp_path).detail


def test_a_pole_that_a_step_brings_in_is_named(tmp_path):
    code = "d.let('f', Integral(exp(k * z), (z, 0, 1)), by=[Antiderivative(exp(k * z) / k)])"
    assert evidence_for(code, tmp_path).lemmas == ("k is not 0",)


def test_a_proof_names_the_theorems_that_carried_it(tmp_path):
    proof = evidence_for("C(log(B.mean(exp(s))), B.mean(s), '>=')", tmp_path).proof
    assert proof.argument[0] == "Jensen's inequality"
    assert not evidence_for("C(x**2 + r, 0, '>')", tmp_path).proof.argument
