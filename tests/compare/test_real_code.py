"""Code is called as its users call it, and right code raises no alarm."""

import doctest
import functools
import re
import shlex
import sys
import textwrap

import numpy as np
import pytest

from derive import DerivationError
from derive.authoring.loading import load
from derive.compare.command import compare as compare_objects
from derive.compare.reference import Reference
from derive.compare.signature import Wishes
from derive.testing import assert_agrees
from support import ROOT, derive, need_module, write_derivation

BODY = """
    delta = d.given("delta", Interval.open(0, 3))
    weights = batch.column("weights", Interval.open(0, 2))
    classes = d.axis("classes", index="k")
    z, c = d.array("logits", [batch, classes]), batch.choice("targets", classes)
    a, b = d.given("a", Interval(0, 1)), d.given("b", Interval(0, 1))
    u, v = batch.column("u"), batch.column("v")

    def export(name, arguments, formula, **options):
        d.export(name + "_loss", arguments, [d.let(name, formula)], **options)

    export("square", [s, y], batch.mean((s - y) ** 2))
    export("weighted", [s, y, weights], batch.mean(weights * (s - y) ** 2))
    export("shifted", [s, y, delta], batch.mean((s - delta * y) ** 2))
    export("excess", [s], batch.mean(Max(0, s - 1)))
    export("far", [s], batch.mean(Min(s**2, 10000)))
    export("softplus", [s], batch.mean(Max(0, s) + log(1 + exp(-Abs(s)))))
    export("softmax", [z, c], batch.mean(log(classes.sum(exp(z))) - z[c]))
    export("blend", [s, a, b], batch.mean(a * s**2 + b * s))
    export("product", [u, v], batch.mean(u * v**2), wrt=[u, v])
    export("entropy", [s, y], batch.mean(-log(y.cases(sigmoid(s), 1 - sigmoid(s)))))
"""


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return write_derivation(tmp_path_factory.mktemp("losses"), BODY)


@pytest.fixture(scope="module")
def check(path):
    derivation = load(str(path)).derivation
    reference = functools.cache(lambda name: Reference(derivation, f"{name}_loss", "mine"))
    return lambda f, name, **wishes: compare_objects(f, reference(name), wishes=Wishes(**wishes))


def shifted(x, y, delta):
    return np.mean((x - delta * y) ** 2)


class Shifted:
    def __init__(self, reduction="mean", delta=1.0):
        self.delta = delta

    def __call__(self, x, y):
        return shifted(x, y, self.delta)

    def method(self, x, y):
        return self(x, y)

    @staticmethod
    def static(x, y, delta):
        return shifted(x, y, delta)


class Model:
    def __init__(self, endog):
        self.y = endog

    def loss(self, x, delta):
        return shifted(x, self.y, delta)


@pytest.mark.parametrize(
    ("function", "wishes", "call"),
    [
        (Shifted, {}, "Shifted(delta)(x=scores, y=labels)"),
        (Shifted.method, {}, "Shifted(delta).method(x=scores, y=labels)"),
        (Shifted.static, {}, "Shifted.static(x=scores, y=labels, delta)"),
        (Shifted(delta=2.0).method, {}, "delta held at 2"),
        (Model.loss, {}, "Model(endog=labels).loss(x=scores, delta)"),
        (lambda width=1.0: lambda x, y: shifted(x, y, width), {}, "(width=delta)(x=scores"),
        (lambda a, b, eps=1e-8, k=1.0, labels=None: shifted(a, b, k), {}, "b=labels, k=delta"),
        (lambda x, y: shifted(x, y, 2), {"fixed": {"delta": 2}}, "delta held at 2"),
        (lambda how, x, y, delta: how(x, y, delta), {"fixed": {"how": shifted}}, "x=scores"),
        (lambda *a: shifted(*a[::-1]), {"bind": {"1": "delta", "2": "labels"}}, "(delta, labels"),
    ],
)
def test_what_is_called_and_how(check, function, wishes, call):
    report = check(function, "shifted", **wishes)
    assert report.verdict == "agrees" and call in report.call


def test_a_wrong_guess_at_the_order_is_named(check):
    def f(a, b, c):
        return shifted(b, a, c)

    (cause,) = check(f, "shifted").causes
    bind = dict(re.findall(r"--bind (\w+)=(\w+)", cause))
    assert bind and check(f, "shifted", bind=bind).verdict == "agrees"


@pytest.mark.parametrize(
    ("wishes", "words"),
    [
        ({"bind": {"x": "absent"}}, "no input 'absent'"),
        ({"bind": {"absent": "scores"}}, "no parameter 'absent'"),
        ({"fixed": {"delta": 7}}, "outside the domain"),
        ({"fixed": {"delta": "wide"}}, "takes a number"),
    ],
)
def test_a_bad_wish_is_refused(check, wishes, words):
    with pytest.raises(DerivationError, match=words):
        check(shifted, "shifted", **wishes)


def test_modules_and_files_in_packages(path, tmp_path, monkeypatch):
    (tmp_path / "own_losses").mkdir()
    for name, text in {
        "__init__": "",
        "parts": "def square(x): return x * x",
        "top": "from .parts import square\ndef f(y, x, k): return k * square(x - y).mean()",
    }.items():
        (tmp_path / f"own_losses/{name}.py").write_text(text)
    monkeypatch.chdir(tmp_path)
    before = list(sys.path)
    for name in ("own_losses.top:f", "own_losses/top.py:f"):
        options = "--set", "k=1", "--bind", "x=scores"
        assert derive("compare", name, "--with", f"{path}.square_loss", *options).status == 0
    assert "no module 'absent'" in derive("compare", "absent:f", "--with", f"{path}.far_loss").err
    assert sys.path == before


def native(preds, dtrain):
    w = dtrain.get_weight()
    return 2 * w * (preds - (2 * dtrain.get_label() - 1)), 2 * w


def scikit_style(y_true, y_pred, sample_weight=None):
    return 2 * sample_weight * (y_pred - (2 * y_true - 1)), 2 * sample_weight


@pytest.mark.parametrize("objective", [native, scikit_style])
def test_an_objective_is_held_to_the_summed_loss(check, objective):
    report = check(objective, "weighted")
    assert report.verdict == "agrees" and "Hessian of the summed loss" in report.detail


def excess_with(slope):
    return lambda s: (np.maximum(s - 1, 0).mean(), np.where(s == 1, slope, s > 1) / len(s))


@pytest.mark.thorough(every=5)
@pytest.mark.parametrize(
    ("slope", "verdict"),
    [(0, "agrees"), (0.3, "agrees"), (1, "agrees"), (2, "disagrees"), (np.nan, "returns NaN")],
)
def test_on_a_kink_any_subgradient_is_right(check, slope, verdict):
    report = check(excess_with(slope), "excess")
    assert (report.verdict, report.warnings) == (verdict, [])


def test_a_wrong_slope_is_caught_where_the_kinks_of_a_smooth_loss_cancel(check):
    def f(s):
        slope = (s > 0) - np.sign(s) / (1 + np.exp(np.abs(s)))
        return np.logaddexp(0, s).mean(), slope / len(s)

    assert "is 0, and should be 0.07" in check(f, "softplus").detail


def test_a_branch_far_from_the_ordinary_points_is_tried(check):
    assert check(lambda s: np.mean(s**2), "far").verdict == "disagrees"


def test_one_class_and_overflow_are_warnings_that_fail_a_strict_check(check):
    def f(s, y):
        return np.mean((s - y) ** 2) if len(set(y)) > 1 else 0.0

    report = check(f, "square")
    assert report.passes(strict=False) and not report.passes(strict=True)
    assert any("is wrong where all labels are of the" in line for line in report.warnings)
    warnings = check(lambda s: np.log1p(np.exp(s)).mean(), "softplus").warnings
    assert warnings[0].startswith("overflows to infinity where")


def test_nan_in_float32_alone_is_found(check):
    def f(s, y):
        p = np.clip(np.exp(-np.logaddexp(0, -s)), 1e-15, 1 - 1e-15)
        return -np.mean(y * np.log(p) + (1 - y) * np.log(1 - p))

    assert any(" in float32 where" in line for line in check(f, "entropy").warnings)


def softmax(z, c, axis=1):
    return np.mean(-(z - np.log(np.exp(z).sum(axis, keepdims=True)))[np.arange(len(c)), c])


def logistic(y, s):
    p = 1 / (1 + np.exp(-s))
    return p - y, p * (1 - p), p


@pytest.mark.parametrize(
    ("function", "name", "cause"),
    [
        (lambda z, c: softmax(z, c, 0), "softmax", "over the samples, not over classes"),
        (lambda z, c: softmax(z, c) / np.log(2), "softmax", "logarithms to base 2"),
        (lambda s, a, b: np.mean(b * s**2 + a * s), "blend", "a and b are exchanged"),
        (lambda s, a, b: np.mean(a * s**2 + b * s) + 0.25, "blend", "the constant 0.25"),
        (lambda s, a, b: a * s**2 + b * s, "blend", "the mean of these is the value"),
        (
            lambda u, v: (np.mean(u * v**2), v**2 / len(u), u * v / len(u)),
            "product",
            "the gradient in v is too small by a factor of 2",
        ),
        (lambda y, s: (2 * (s - y), 1 + 0 * s), "square", "Hessian is too small by a factor of 2"),
        (
            lambda y, s: (logistic(y, s)[0], -logistic(y, s)[1]),
            "entropy",
            "the Hessian's sign is reversed",
        ),
        (lambda y, s: [x / len(s) for x in logistic(y, s)[:2]], "entropy", "divided by n"),
        (
            lambda y, s: (logistic(y, s)[0] / logistic(y, s)[1], (logistic(y, s)[2] + y - 1) ** -2),
            "entropy",
            "taken in the probability",
        ),
    ],
)
def test_causes(check, function, name, cause):
    (found,) = check(function, name).causes
    assert cause in found


def test_an_epsilon_in_a_callable_is_named_and_put_back(check):
    def f(s, y):
        return np.mean((s - y) ** 2) + 1e-7

    assert "1e-07 on line" in check(f, "square").warnings[0]
    assert f(np.ones(1), 1) == 1e-7


@pytest.mark.parametrize("uses_incoming", [True, False])
def test_a_backward_pass_must_use_the_incoming_gradient(check, uses_incoming):
    torch = need_module("torch")

    class Square(torch.autograd.Function):
        @staticmethod
        def forward(ctx, s, y):
            ctx.save_for_backward(s - y)
            return ((s - y) ** 2).mean()

        @staticmethod
        def backward(ctx, incoming):
            (r,) = ctx.saved_tensors
            return 2 * r / len(r) * (incoming if uses_incoming else 1), None

    for function in (Square, Square.apply):
        report = check(function, "square")
        assert (report.verdict == "agrees") == uses_incoming
        assert report.causes == ["the backward pass ignores the incoming gradient"][uses_incoming:]


def test_autodiff_gives_every_gradient(check):
    torch = need_module("torch")
    assert check(lambda u, v: torch.mean(u * v**2), "product").verdict == "agrees"
    report = check(lambda u, v: torch.mean(u * v * v.detach()), "product")
    assert "gradient in v" in report.detail and report.verdict == "disagrees"


def test_assert_agrees_fails_with_the_counterexample_and_cause(path):
    with pytest.raises(AssertionError, match=r"(?s)at scores = \[.*cause: a sum is taken"):
        assert_agrees(lambda s, y: np.sum((s - y) ** 2), f"{path}.square_loss")


def test_the_python_manual():
    page = (ROOT / "docs/python.md").read_text("utf-8")
    session = doctest.DocTestParser().get_doctest(textwrap.dedent(page), {}, "python.md", None, 0)
    outcome = doctest.DocTestRunner().run(session)
    assert outcome.attempted and not outcome.failed


LIBRARIES = re.findall(
    r"^\| `(\S+:\S+)` \| `(\w+)` \|", (ROOT / "docs/compare.md").read_text("utf-8"), re.M
)


@pytest.mark.parametrize(
    ("function", "export"),
    [
        pytest.param(*row, marks=[] if "hinge" in row[1] else pytest.mark.thorough)
        for row in LIBRARIES
    ],
)
def test_the_libraries_in_the_manual_agree(function, export):
    need_module(re.split(r"[.:]", function)[0])
    command = f"compare {function} --with {ROOT}/docs/examples/compare/libraries.py.{export}"
    outcome = derive(*shlex.split(command))
    assert outcome.status == 0, outcome.out + outcome.err
