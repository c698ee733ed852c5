"""Slips that the ordinary test points cannot see, so that only the rules stand in the way."""

import numpy as np
import pytest

from support import derive, import_file, write_derivation

SYMBOLS = """
x, k = d.given("x"), d.given("k")
r, t = d.given("r", Interval.open(0, oo)), d.given("t", Interval.open(0, oo))
a, whole = d.given("a", Interval(0, oo)), d.given("whole", S.Integers)
"""
FALSE = {
    "a limit that depends on an exponent": "d.let('f', Limit(t**r / (t**r + t**6), t, oo))",
    "a limit that differs at a = 0": "d.let('f', Limit(t / (a + t), t, 0))",
    "an integral that differs at a = 0": (
        "d.let('f', Integral(a / (1 + a*t)**2, (t, 0, oo)), by=[Antiderivative(-1 / (1 + a*t))])"
    ),
    "a maximum over whole numbers": "d.argmax('f', whole, -(whole - k)**2, [whole])",
    "a maximum beside a jump": "d.argmax('f', x, 10**6 * Heaviside(x - 100) - (x - k)**2, [x])",
    "a maximum outside the domain": (
        "m = d.given('m', Interval(-5, oo))\n"
        "d.argmax('f', r, -batch.mean((s - m)**2) / r - log(r), [m, r])"
    ),
    "a root of an equation that jumps": "d.root('f', x, x + x**3 + sign(x), k + 9)",
    "equal at infinity": "d.claim('f', x + 1e-30, x, by=[Differentiate(x, oo)])",
    "equal at a pole": "d.claim('f', 1 / t + 1e-30, 1 / t, by=[Differentiate(t, 0)])",
    "equal diagonals only": (
        "d.claim('f', 1 + batch.mean(s) / 10**30, 1 + s / batch.size / 10**30,"
        " by=[Differentiate(s, 0)])"
    ),
    "a layout with no two-sided limit": "d.let('f', 1, layout=Limit(Abs(x) / x, x, 0, '+-'))",
    "a name that a step rewrote away": (
        "v = d.let('v', k**2 + 1)\nd.diff('f', d.let('z', 2 * v, by=[2 * k**2 + 2]), v)"
    ),
    "a jump inside an integral, left out": (
        "d.claim('f', partial(Integral(Heaviside(k - x), (x, 5, 10)), k), 0)"
    ),
    "endless jumps inside an integral": "d.diff('f', Integral(floor(k - x), (x, 5, 10)), k)",
    "a condition that at() would lose": (
        "m = d.let('m', batch.mean(s) + 5, domain=Interval.open(0, oo))\n"
        "d.export('f', [s], [d.let('f', d.let('size', Abs(m)).at({s: -s}))])"
    ),
}


@pytest.mark.parametrize("slip", FALSE)
def test_is_not_verified(tmp_path, slip):
    outcome = derive("build", write_derivation(tmp_path, SYMBOLS + FALSE[slip]), "--out", tmp_path)
    assert "FAIL f " in outcome.out or "'f'" in outcome.err, outcome
    assert outcome.status != 0


def built(folder, body):
    outcome = derive("build", write_derivation(folder, body), "--out", folder)
    assert outcome.status == 0, outcome
    return import_file(folder / "generated/mine.py")


def test_a_claim_names_the_conditions_that_it_assumes(tmp_path):
    body = "m = d.let('m', 5 + batch.mean(s), domain=Interval(0, oo))\nd.claim('c', Abs(m), m)"
    assert "assuming the domain of m" in derive("show", write_derivation(tmp_path, body), "c").out


def test_a_condition_is_enforced_after_the_result_stops_mentioning_it(tmp_path):
    module = built(
        tmp_path,
        """
        m = d.let("m", batch.mean(s) + 5, domain=Interval.open(0, oo))
        each = d.let("each", s + 5, domain=Interval.open(0, oo))
        d.export("slope", [s], [d.diff("g", Abs(m), s)])
        d.export("each_slope", [s], [d.diff("h", batch.mean(Abs(each)), s)])
        """,
    )
    assert module.slope([1, 2]).tolist() == module.each_slope([1, 2]).tolist() == [0.5, 0.5]
    with pytest.raises(ValueError, match="m must be above 0"):
        module.slope([-10, -20])
    with pytest.raises(ValueError, match="each must be above 0"):
        module.each_slope([-10, 20])


def test_what_only_a_step_assumes_is_enforced(tmp_path):
    module = built(
        tmp_path,
        """
        k, z = d.given("k"), d.given("z")
        v = d.let("v", k, domain=Interval.open(0, oo))
        size = Integral(Abs(k) * exp(-z), (z, 0, oo))
        d.export("size", [k], [d.let("f", size, by=[Antiderivative(), v, k])])
        d.export("gate", [k], [d.let("g", Piecewise((k, v > 0), (0, True)))])
        mean, count = batch.mean(s), batch.where(y, 1).size
        d.export("mean", [s, y], [d.let("h", mean, by=[mean * sign(count), mean])])
        """,
    )
    assert module.size(2.0) == module.gate(2.0) == module.mean([1, 3], [1, 0]) == 2
    for function in (module.size, module.gate):
        with pytest.raises(ValueError, match="v must be above 0"):
            function(-1.0)
    with pytest.raises(ValueError, match="labels"):
        module.mean([1, 3], [0, 0])


def test_a_scalar_at_other_scores_is_still_a_scalar(tmp_path):
    module = built(
        tmp_path,
        """
        T = d.given("T", Interval.open(0, oo))
        tempered = d.let("tempered", d.let("L", batch.mean(s**2)).at({s: s / T}))
        d.export("tempered_loss", [s, T], [tempered])
        """,
    )
    loss, grad = module.tempered_loss_and_grad([2, 4], 2)
    assert (loss, grad.tolist()) == (2.5, [0.5, 1])


def test_each_gradient_is_shaped_like_its_own_column(tmp_path):
    module = built(
        tmp_path,
        """
        t = batch.column("t")
        loss = d.let("loss", batch.mean(sin(s * t)))
        both = [d.diff("in_s", loss, s), d.diff("in_t", loss, t)]
        d.export("value_error", [s, t], both)
        d.export("value__error", [s, t], both[::-1])
        d.export("step", [s], [d.let("step", Heaviside(s - 3, 1))])
        """,
    )
    scores, other = np.ones((2, 1), np.float16), np.ones(2)
    for result in (module.value_error(scores, other), module.value__error(scores, other)):
        assert (result.in_s.shape, result.in_s.dtype) == ((2, 1), np.float16)
        assert (result.in_t.shape, result.in_t.dtype) == ((2,), np.float64)
    with pytest.raises(ValueError, match="length"):
        module.value_error([1], [1, 2])
    assert module.step([2, 3]).tolist() == [0, 1]


def test_a_hessian_that_is_an_outer_product(tmp_path):
    module = built(
        tmp_path,
        """
        w, X = d.vector("w"), batch.rows("X")
        gradient = d.diff("gradient", batch.mean(dot(w, X)) ** 2, w)
        d.export("hessian", [w, X], [d.diff("hessian", gradient, w)])
        """,
    )
    assert module.hessian([1, 1], [[0, 2], [2, 4]]).tolist() == [[2, 6], [6, 18]]


def test_classes_of_different_labels_print_differently(tmp_path):
    body = """
        g = batch.labels("g")
        d.let("gap", batch.where(y, 1).mean(s) - batch.where(g, 1).mean(s))
    """
    printed = derive("show", write_derivation(tmp_path, body), "--latex").out
    assert "B_{g=+1}" in printed and r"B_{\text{labels}=+1}" in printed
