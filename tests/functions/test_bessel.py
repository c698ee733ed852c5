import numpy as np
import pytest
from mpmath import mp

from derive.codegen.runtime.special import bessel
from support import derive, import_file, need_module, write_derivation
from symbols import evidence_for

RATIO = "A = besseli(a + 1, r) / besseli(a, r); "


@pytest.mark.parametrize("order", [-0.3, 0, 1, 2.3, 29, 31, 383])
@mp.workdps(90)
def test_the_kernels_keep_their_digits_on_both_sides_of_each_switch(order):
    for x in (1e-30, 0.5, 14, 22, 29.9, 30.1, 900, 1e15):
        n, value = mp.mpf(order), mp.besseli(order, x)
        ratio = mp.besseli(n + 1, x) / value
        exact = {
            bessel._log_bessel: mp.log(value),
            bessel._log_scaled_bessel: mp.log(value) - x,
            bessel._log_reduced_bessel: mp.log(value / mp.mpf(x) ** n),
            bessel._bessel_ratio: ratio,
            bessel._bessel_shortfall: 1 - ratio,
            bessel._bessel_ratio_slope: 1 - ratio**2 - (2 * n + 1) * ratio / x,
        }
        with np.errstate(all="ignore"):
            found = [kernel(order, x) for kernel in exact]
        np.testing.assert_allclose(found, np.array([*exact.values()], float), rtol=2e-13)


@pytest.mark.parametrize(
    ("code", "status"),
    [
        (RATIO + "C(partial(A, r), 1 - A**2 - (2 * a + 1) * A / r)", "proved"),
        (RATIO + "C(partial(A, r), 1 - A**2 - 2 * a * A / r)", "refuted"),
        ("C(besseli(S(3) / 2, r) / besseli(S.Half, r), coth(r) - 1 / r)", "proved"),
        ("C(besseli(0, r), 0, '>')", "proved"),
        ("C(besseli(1, x), 0, '>=')", "refuted"),
    ],
)
def test_claims(code, status, tmp_path):
    assert evidence_for(code, tmp_path).status == status


@pytest.mark.parametrize(
    "target", ["numpy", pytest.param("numba", marks=pytest.mark.thorough)], ids=str
)
def test_a_result_may_have_the_name_of_the_class_that_holds_it(target, tmp_path):
    need_module(target)
    body = """
    k = d.given("k", Interval.open(0, oo))
    A = d.let("A", besseli(1, k) / besseli(0, k))
    d.export("a", [k], [A, d.let("L", log(besseli(0, k)))])
    """
    path = write_derivation(tmp_path, body)
    outcome = derive("build", path, "--out", tmp_path, "--target", target)
    assert outcome.status == 0 and "warn" not in outcome.out, outcome
    (module,) = (tmp_path / "generated").glob("mine*.py" if target == "numpy" else "mine_*.py")
    assert pytest.approx(1 - 0.5e-9, abs=1e-15) == import_file(module).a(1e9).A
