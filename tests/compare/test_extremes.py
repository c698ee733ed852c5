"""A wrong result away from the ordinary points disagrees, and an inexact one only warns."""

import functools
import math

import numpy as np
import pytest

from derive.authoring.loading import load
from derive.compare.command import compare
from derive.compare.reference import Reference
from support import write_derivation

BODY = """
    t, w = batch.column("targets"), batch.column("w", Interval(0, oo))
    a, x, delta = batch.column("a", Interval(-5, 5)), d.given("x"), d.given("delta", Interval(1, 2))

    def export(name, arguments, formula, **options):
        d.export(name + "_loss", arguments, [d.let(name, formula)], **options)

    r, m = s - t, batch.mean(s)
    linear = delta * (Abs(r) - delta / 2)
    export("margin", [s], -batch.sum(log(sigmoid(s))))
    export("pooled", [a, w], log(batch.sum(w * exp(a))), wrt=[w])
    huber = Piecewise((r**2 / 2, Abs(r) <= delta), (linear, True))
    export("huber", [s, t, delta], batch.mean(huber))
    export("spread", [s], sqrt(batch.mean((s - m) ** 2)))
    p = batch.column("p", Interval.open(0, 1))
    export("surprise", [p], -batch.mean(log(p)))
    export("square", [s], batch.mean(s**2))
    export("squash", [s], batch.sum(log(1 - tanh(s) ** 2)))
    export("decay", [x, delta], x * exp(-delta) + delta**3, wrt=[x, delta])
    export("rest", [x], exp(x) - 1 - x, wrt=[x])
    export("tail", [x], log(erfc(exp(-x / 2) / sqrt(2))), wrt=[x])
"""


@pytest.fixture(scope="module")
def check(tmp_path_factory):
    derivation = load(str(write_derivation(tmp_path_factory.mktemp("far"), BODY))).derivation
    reference = functools.cache(lambda name: Reference(derivation, f"{name}_loss", "mine"))
    return lambda function, name: compare(function, reference(name))


def softplus(s):
    return np.logaddexp(0, -s)


def turned(s):
    slope = -np.exp(-np.logaddexp(0, s))
    return softplus(s).sum(), np.where(s > 20, -slope, slope)


def skips_zero_weights(a, w):
    kept = np.where(w != 0, np.exp(a), 0)
    return np.log(w @ kept), kept / (w @ kept)


def wrong_huber(s, t, delta):
    return np.where(abs(s - t) <= delta, (s - t) ** 2 / 2, delta * np.log(abs(s - t) + 1)).mean()


def decay(x, delta):
    return x * np.exp(-delta) + delta**3, np.exp(-delta), 3 * delta**2 - x * np.exp(-delta)


@pytest.mark.thorough(every=3)
@pytest.mark.parametrize(
    ("function", "name", "words"),
    [
        (turned, "margin", "wrong formula begins where scores reaches 20"),
        (lambda s: np.where(s < -30, -s / 2, softplus(s)).sum(), "margin", "scores reaches -30"),
        (wrong_huber, "huber", "wrong formula begins where scores - targets reaches"),
        (skips_zero_weights, "pooled", "is 0, and should be"),
        (lambda s: np.mean(np.unique(s) ** 2), "square", "should be"),
        (lambda s: np.mean(np.clip(s, -2, 2) ** 2), "square", "cause: a clip begins"),
        (lambda s: np.log(1 - np.tanh(s) ** 2 + 1e-6).sum(), "squash", "cause: 1e-06 on line"),
        (
            lambda x, delta: decay(x, delta)[::-1],
            "decay",
            "order: (gradient in delta, gradient in x",
        ),
        (lambda s: (2 * s / len(s), np.mean(s**2)), "square", "order: (gradient, value)"),
        (lambda x: np.log(math.erfc(math.exp(-x / 2) / 2**0.5)), "tail", "cause: underflow: erfc"),
    ],
)
def test_what_rounding_cannot_explain_fails_and_is_named(check, function, name, words):
    report = check(function, name)
    assert not report.passes(strict=False) and words in str(report)


@pytest.mark.parametrize(
    ("function", "name", "words"),
    [
        (
            lambda s: softplus(np.clip(s, -30, 30)).sum(),
            "margin",
            "clip begins where scores reaches -30",
        ),
        (lambda s: np.log1p(np.exp(-s)).sum(), "margin", "stable form: value = -sum(log_sigmoid("),
        (lambda s: (softplus(s).sum(), 1 / (1 + np.exp(-s)) - 1), "margin", "loses digits"),
        (lambda s: np.sqrt(np.mean(s**2) - np.mean(s) ** 2), "spread", "loses digits"),
        (lambda p: -np.log(np.maximum(p, 1e-15)).mean(), "surprise", "where p reaches 1e-15"),
        (lambda x: np.exp(x) - 1 - x, "rest", "stable form: value = where(Abs(x) <"),
    ],
)
def test_a_clip_overflow_and_lost_digits_only_warn(check, function, name, words):
    report = check(function, name)
    assert report.verdict == "agrees" and words in str(report)
