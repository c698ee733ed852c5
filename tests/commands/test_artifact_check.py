"""The artifact check finds code that is wrong only somewhere, and lets right code pass."""

import types

import numpy as np
import pytest

from derive.accuracy.references import References
from derive.authoring.loading import load
from derive.codegen.backends import target_named
from derive.codegen.backends.target import Route
from derive.commands import artifact
from derive.core.policy import Policy
from derive.verify.verifier import Verifier
from support import write_derivation


@pytest.fixture
def check(tmp_path, monkeypatch):
    """Holds a function to the export `f`, or `f_loss`, as if it had been generated."""

    def run(body, function, **policy):
        derivation = load(str(write_derivation(tmp_path, body))).derivation
        name = next(name for name in ("f", "f_loss") if name in derivation.exports)
        module = types.SimpleNamespace(**dict.fromkeys(derivation.exports, function))
        monkeypatch.setattr(artifact, "run_source", lambda source, name: module)
        artifact_check = artifact.ArtifactCheck(Verifier(derivation, Policy(**policy)))
        return next(
            v for v in artifact_check.check("", target_named("numpy")) if v.function == name
        )

    return run


def scalar(formula):
    return f'x = d.given("x")\nd.export("f", [x], [d.let("f", {formula})])'


def mean_of(term):
    return f'd.export("f", [s, y], [d.let("f", batch.mean({term}))])'


@pytest.mark.parametrize(
    ("formula", "right", "wrong"),
    [
        ("Min(x, 54321)", lambda x: min(x, 54321), lambda x: min(x, 54400)),
        (
            "Piecewise((1, Abs(x - 77) < 1e-3), (2, True))",
            lambda x: 1 if abs(x - 77) < 1e-3 else 2,
            lambda x: 2,
        ),
        (
            "Piecewise((7, Eq(x, 12345.678)), (2, True))",
            lambda x: 7 if x == 12345.678 else 2,
            lambda x: 2,
        ),
        ("Piecewise((1, x >= 3), (0, True))", lambda x: float(x >= 3), lambda x: float(x > 3)),
    ],
)
def test_each_side_of_a_branch_is_reached_wherever_it_lies(check, formula, right, wrong):
    assert check(scalar(formula), right, strict=True).failure is None
    assert "is wrong" in check(scalar(formula), wrong).failure


def test_a_branch_on_the_size_of_the_batch_is_reached(check):
    body = mean_of("Min(1, 200000 / batch.size) * s**2")
    assert "is wrong" in check(body, lambda scores, labels: np.mean(scores**2)).failure


def test_a_branch_that_no_point_reaches_is_reported(check):
    body = scalar("Piecewise((1, sin(x) + cos(x) > 1.5), (x, True))")
    assert "no test point reaches the branch" in check(body, lambda x: x).warnings[0]
    assert "no test point reaches the branch" in check(body, lambda x: x, strict=True).failure


def test_a_branch_that_the_domain_rules_out_is_not_reported(check):
    body = 'x = d.given("x", Interval(0, 1))\nd.export("f", [x], [d.let("f", Min(x, 3) ** 2)])'
    assert check(body, lambda x: x * x, strict=True).failure is None


@pytest.mark.parametrize(
    "spoilt",
    [
        lambda scores, labels: len(scores) == 1,
        lambda scores, labels: len(scores) > 1 and labels.all(),
        lambda scores, labels: len(scores) > 65536,
    ],
    ids=["one sample", "one class", "large"],
)
def test_unusual_batches_are_tried(check, spoilt):
    def f(scores, labels):
        return np.mean(np.tanh(scores) ** 2) + spoilt(scores, labels)

    assert "is wrong" in check(mean_of("tanh(y * s) ** 2"), f).failure


def test_a_tail_that_cancels_between_the_extremes_is_found(check):
    def f(x):
        return 1 - np.tanh(x) if abs(x) < 30 else 2 * np.exp(-np.logaddexp(0, 2 * x))

    assert "loses digits" in check(scalar("1 - tanh(x)"), f, strict=True).failure


def test_two_inputs_are_extreme_together(check):
    body = 'x, z = d.given("x"), d.given("z")\nd.export("f", [x, z], [d.let("f", atan(x) * z)])'
    verdict = check(body, lambda x, z: np.nan if min(x, z) > 30 else np.arctan(x) * z)
    assert verdict.failure.startswith("gives NaN where x is")


def test_infinity_is_named(check):
    def f(x):
        with np.errstate(over="ignore"):
            return np.log(np.exp(x) + 2)

    failure = check(scalar("log(exp(x) + 2)"), f).failure
    assert failure.startswith("overflows to infinity where x is 800.0: f is inf for 800")
    assert "narrow that input's domain" in failure and "by=[...]" in failure


@pytest.mark.parametrize(
    ("spoilt", "fails"),
    [
        (lambda x: x * 1.002 if x == 1e9 else x, True),
        (lambda x: x * 1.0005 if x == 1e9 else x, False),
        (lambda x: 0.002 if x == 1e-9 else x, True),
        (lambda x: 0.0 if x == 1e-9 else x, False),
    ],
)
def test_wrong_fails_and_inexact_warns(check, spoilt, fails):
    verdict = check(scalar("x + 0 * x"), spoilt)
    assert ("is wrong" in verdict.failure) if fails else verdict.failure is None
    assert fails or verdict.warnings[0].startswith("loses digits")


def test_input_beyond_1e9_is_only_warned_of(check):
    def f(scores, labels):
        with np.errstate(over="ignore"):
            return np.mean(np.cbrt(scores**3))

    verdict = check(mean_of("s"), f)
    assert verdict.failure is None and "scaled by 1e150" in verdict.warnings[0]


def test_what_rounding_the_inputs_explains_is_not_wrong(check):
    assert check(scalar("sin(1e6 * x / 3)"), lambda x: np.sin(1e6 * x / 3)).failure is None


def test_a_refusal_where_there_is_a_value_is_wrong(check):
    def f(x):
        if x == 40:
            raise ValueError("no")
        return x

    assert "it raises ValueError('no') at x = 40" in check(scalar("1 * x"), f).failure


def test_a_division_by_zero_may_be_refused(check):
    def f(x):
        if x == 0:
            raise ValueError("no")
        return np.arctan(1 / x)

    assert check(scalar("atan(1 / x)"), f, strict=True).failure is None


WEIGHTED = """
w = batch.column("w", Interval(0, oo))
d.export("f", [s, w], [d.let("f", batch.mean(w * tanh(s)))])
"""


@pytest.mark.parametrize(
    ("spoilt", "phrase"),
    [
        (lambda s, w: s.min() == -1e9 and s.max() < 9, "the padding -1e9"),
        (lambda s, w: s.max() == 1e9 and w[s.argmax()] == 0, "the padding 1e9 and its w is 0"),
        (lambda s, w: set(w) == {0, 1}, "w is 0 or 1"),
        (lambda s, w: len(s) > 3 and s[0] == s[1] and w[0] == w[1], "some samples are equal"),
    ],
)
def test_padding_zero_weights_and_ties_are_tried(check, spoilt, phrase):
    def f(scores, w):
        return np.mean(w * np.tanh(scores)) + spoilt(scores, w)

    assert phrase in check(WEIGHTED, f).failure


def test_small_numbers_inside_a_bounded_domain_are_tried(check):
    body = 'x = d.given("x", Interval.open(-1, 1))\nd.export("f", [x], [d.let("f", log(1 + x))])'
    verdict = check(body, lambda x: np.log1p(x) if abs(x) > 1e-6 else np.log(1 + x))
    assert verdict.warnings[0].startswith("loses digits where x is 1e-12")


def test_a_domain_far_from_zero_has_ordinary_points(check):
    body = 'x = d.given("x", Interval.open(10**17, oo))\nd.export("f", [x], [d.let("f", 2 * x)])'
    assert check(body, lambda x: 2 * x if x > 1e17 else np.nan, strict=True).failure is None


@pytest.mark.parametrize("widens", [True, False])
def test_a_float32_route_is_judged_in_float32(check, monkeypatch, widens):
    def routes(self, module, export):
        return [Route(lambda x: [module.f(**x)]), Route(lambda x: [module.f(**x)], "in f32", True)]

    def f(scores, labels):
        if scores.dtype == np.float32 and not widens:
            return np.mean(scores**2) - np.mean(scores) ** 2
        return np.var(scores.astype(float)).astype(scores.dtype)

    monkeypatch.setattr(type(target_named("numpy")), "routes", routes)
    failure = check(mean_of("(s - batch.mean(s))**2"), f).failure
    assert failure is None if widens else "is wrong" in failure and "in f32" in failure


def test_the_points_follow_neither_from_names_nor_from_other_exports(tmp_path):
    def points(body):
        derivation = load(str(write_derivation(tmp_path, body))).derivation
        probes = References(Verifier(derivation)).plan(derivation.exports["f"]).probes
        return [(list(probe.point.values()), probe.judged) for probe in probes]

    others = "".join(f'd.export("g{k}", [s], [d.let("g{k}", s**{k})])\n' for k in range(2, 30))
    assert points(WEIGHTED) == points(WEIGHTED.replace('"w"', '"mass"') + others)


@pytest.mark.parametrize(
    ("at_kink", "passes"), [(0, True), (0.5, True), (1, True), (np.nan, False)]
)
def test_a_kink_refutes_no_slope_but_nan(check, at_kink, passes):
    body = 'x = d.given("x")\nd.export("f", [x], [d.diff("f", d.let("g", Max(x, 2)), x)])'
    verdict = check(body, lambda x: at_kink if x == 2 else float(x > 2), strict=True)
    assert (verdict.failure is None) == passes


def test_a_point_that_runs_out_of_time_fails_a_strict_check(check):
    body = """
    x, t = d.given("x", Interval(1, 2)), d.given("t")
    d.export("f", [x], [d.let("f", Integral(exp(sin(40 * x * t)), (t, 0, 30)))])
    """
    verdict = check(body, lambda x: 0.0, strict=True, time_limit=1e-3)
    assert "more than the limit" in verdict.failure


def test_a_loss_that_ignores_its_scores_is_reported(check):
    body = 'd.export("f_loss", [s, y], [d.let("f", batch.mean(s - batch.mean(s)) + 1)])'
    assert check(body, lambda scores, labels: 1.0).warnings == ["f does not depend on scores"]


def test_a_transposed_array_cannot_pass(check):
    body = """
    rows, columns = d.axis("rows", index="a"), d.axis("columns", index="b")
    W = d.array("W", [rows, columns])
    d.export("f", [W], [d.let("f", atan(W))])
    """
    assert check(body, lambda W: np.arctan(W), strict=True).failure is None
    assert check(body, lambda W: np.arctan(W).T).failure
