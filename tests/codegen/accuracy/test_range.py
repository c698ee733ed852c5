"""Sound formulas in which a part leaves the range of floats, or a logarithm meets a zero."""

import numpy as np
import pytest
from mpmath import mp
from numpy.testing import assert_allclose

from codegen.lowered import module_of
from derive.authoring.loading import load
from derive.codegen.passes import limits
from support import derive, write_derivation


@pytest.fixture
def module(tmp_path):
    return lambda body: module_of(load(str(write_derivation(tmp_path, body))).derivation)


def slopes(f, point):
    """Its value, and its slope in each argument."""
    orders = np.eye(len(point), dtype=int).tolist()
    return np.array(
        [f(*map(mp.mpf, point)), *(mp.diff(f, point, n, h=1e-15) for n in orders)], float
    )


@pytest.mark.parametrize("order", [1, pytest.param(2, marks=pytest.mark.thorough)])
@mp.workdps(40)
def test_a_bessel_function_times_an_exponential(module, order):
    code = module(f"""
        x = d.given("x")
        f = d.let("f", besseli({order}, x) * exp(-x))
        d.export("f", [x], [f, g := d.diff("g", f, x), d.diff("h", g, x)])
        """).f
    for x in (0, 1e-9, -3, 800):
        wanted = mp.diffs(lambda x: mp.besseli(order, x) * mp.exp(-x), x, 2)
        assert_allclose(code(x), np.array([*wanted], float), rtol=1e-8, atol=1e-30)


@pytest.mark.thorough(every=3)
@pytest.mark.parametrize(
    ("curve", "gap"), [("sigmoid", "exp(u)"), ("sigmoid", "log(1 + exp(u))"), ("Phi", "exp(u)")]
)
@mp.workdps(400)
def test_a_cumulative_link(module, curve, gap):
    code = module(f"""
        K = d.axis("K")
        u, c, j = d.array("u", [K]), batch.choice("c", K), K.twin()
        cut = d.let("cut", j.sum(d.let("gap", {gap})[j], where=j.position <= K.position))
        F = d.let("F", Piecewise(({curve}(cut - s), K.position < K.size - 1), (1, True)))
        p = d.let("p", F - shift(F, K, -1, fill=0))
        d.export("f_loss", [s, u, c], [d.let("loss", -batch.mean(log(p[c])))], wrt=[s, u])
        """).f_loss_and_grad
    cdf, far = (mp.sigmoid, 800) if curve == "sigmoid" else (mp.ncdf, 30)
    step = mp.exp if gap == "exp(u)" else lambda u: mp.log1p(mp.exp(u))

    def loss(s, u0, u1):
        ends = [0, cdf(step(u0) - s), cdf(step(u0) + step(u1) - s), 1]
        return -mp.log(ends[level + 1] - ends[level])

    for level, *point in ((1, -far, 0.5, 1), (2, -far, 0.5, 1), (0, far, 0, 1), (1, 3, 0.5, -800)):
        value, in_s, in_u = code(point[:1], [*point[1:], 0], [level])
        assert_allclose([value, *in_s, *in_u[:2]], slopes(loss, point), rtol=1e-11, atol=1e-300)


@pytest.mark.thorough(every=2)
@pytest.mark.parametrize(
    ("residual", "down"), [("sinh(s - t)", 1), ("exp(s - t) - exp(2 * (t - s))", 2)]
)
def test_a_root_whose_residual_overflows_both_ways(module, residual, down):
    code = module(f"""
        t = d.given("t")
        d.export("root_loss", [s], [d.root("root", t, batch.mean({residual}), 0)])
        """).root_loss_and_grad
    for size in (1.5, 900, 1e9):
        s = np.array([3 * size, -size, 0.25])
        up, low = np.logaddexp.reduce(s), np.logaddexp.reduce(-down * s)
        grad = (np.exp(s - up) + down * np.exp(-down * s - low)) / (1 + down)
        assert_allclose(code(s)[0], (up - low) / (1 + down), rtol=1e-13)
        assert_allclose(code(s)[1], grad, rtol=1e-14 * (size + 10))


@pytest.mark.thorough
def test_a_component_that_is_too_narrow_to_count(module):
    code = module("""
        K = d.axis("K")
        mu, scale = d.array("mu", [K]), d.array("scale", [K])
        loss = d.let("loss", -batch.mean(log(K.sum(laws.Normal(mu, exp(scale)).pdf(s)))))
        d.export("f_loss", [mu, scale, s], [loss], wrt=[mu, scale])
        """).f_loss_and_grad
    value, *grads = code([1, 5], [0, -800], [3])
    assert_allclose(value, 2 + np.log(2 * np.pi) / 2)
    assert_allclose(grads, [[-2, 0], [-3, 0]])


@pytest.mark.thorough
def test_a_factor_that_underflows_on_its_own(module):
    code = module("""
        m, k = d.given("m"), d.given("k", Interval.open(0, oo))
        rate, hazard = log(1 + exp(-m)) * exp(m), (3 / exp(m)) ** k
        d.export("f", [m, k], [d.let("rate", rate), d.let("hazard", hazard)])
        """).f
    assert_allclose(code(800, 1e-3), [1, np.exp((np.log(3) - 800) / 1000)], rtol=1e-13)


@pytest.mark.thorough
def test_code_that_raises_at_a_masked_entry_fails_the_build(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "_may_be_log_of_0", lambda expr: False)
    body = """
        z = d.array("z", [K := d.axis("K")], masked=True)
        d.export("f", [z], [d.let("value", K.sum(exp(z) * z))])
        """
    outcome = derive("build", write_derivation(tmp_path, body), "--out", tmp_path, "--jobs", "1")
    assert outcome.status == 1 and "masked" in outcome.out, outcome.out
