"""A compiled module has the NumPy module's functions, results and messages."""

import importlib
import inspect
import tracemalloc

import numpy as np
import pytest

from generated import gaussian_roll, kde_roll, logistic_regression
from support import derive, import_file, need_module, write_derivation

need_module("numba")
COMPILED = {
    module: need_module(f"{module.__name__}_numba")
    for module in (gaussian_roll, kde_roll, logistic_regression)
}
CALLS = {
    "roll": (gaussian_roll, "roll_loss_and_grad", (0.05,)),
    "kde": (kde_roll, "roll_loss_and_grad", (0.05, 0.3, 0.2)),
    "logistic": (logistic_regression, "logistic_loss_and_grad", ()),
}


def batch(size):
    rng = np.random.default_rng(size)
    labels = rng.permutation(size) < max(2, size // 4)
    return rng.normal(size=size) + labels, labels


S, Y = batch(23)
FIRST = np.arange(23) == 0
INPUTS = {
    "lists": (S.tolist(), Y.tolist()),
    "columns": (S[:, None], Y[:, None]),
    "strided": (np.repeat(S, 2)[::2], np.repeat(Y, 2)[::2]),
    "swapped bytes": (S.astype(">f8"), Y.astype(">i4")),
    "half precision": (S.astype(np.float16), Y),
    "whole scores": (np.round(10 * S).astype(int), Y),
    "offset": (S + 1e12, Y),
    "tiny": (S * 1e-200, Y),
    "several shares": batch(70_001),
    "NaN": (np.where(FIRST, np.nan, S), Y),
    "infinite": (np.where(FIRST, -np.inf, S), Y),
    "too large": (np.where(FIRST, 1e308, S), Y),
    "complex": (S + 1j, Y),
    "matrix": (np.c_[S, S], Y),
    "empty": (S[:0], Y[:0]),
    "lengths": (S, Y[1:]),
    "NaN and lengths": (S * np.nan, Y[1:]),
    "labels 1 and 2": (S, Y.astype(np.int16) + 1),
    "text": (S, np.where(Y, "yes", "no")),
    "one class": (S, Y & False),
    "one positive": (S, FIRST),
    "constant class": (np.where(Y, 0.1, S), Y),
}


def outcome(function, *arguments):
    try:
        return function(*arguments)
    except (ValueError, TypeError) as error:
        return error


def assert_alike(found, wanted):
    assert type(found) is type(wanted) or type(found).__name__ == type(wanted).__name__, found
    if isinstance(wanted, Exception):
        assert str(found) == str(wanted)
    elif isinstance(wanted, tuple):
        for pair in zip(found, wanted, strict=True):
            assert_alike(*pair)
    else:
        found, wanted = np.asarray(found), np.asarray(wanted)
        assert (found.shape, found.dtype) == (wanted.shape, wanted.dtype)
        room = max(1e-12, np.finfo(wanted.dtype).eps) * np.abs(wanted).max(initial=0)
        np.testing.assert_allclose(found, wanted, rtol=0, atol=room)


@pytest.mark.parametrize("module", COMPILED, ids=lambda module: module.__name__)
def test_the_same_names_and_signatures(module):
    assert COMPILED[module].__all__ == module.__all__
    for name in filter(str.islower, module.__all__):
        ours, theirs = (getattr(m, name) for m in (COMPILED[module], module))
        assert (inspect.signature(ours), ours.__doc__) == (
            inspect.signature(theirs),
            theirs.__doc__,
        )


@pytest.mark.parametrize("kind", INPUTS)
@pytest.mark.parametrize("call", CALLS)
def test_the_same_result_or_message(call, kind):
    module, name, rest = CALLS[call]
    pair = (outcome(getattr(m, name), *INPUTS[kind], *rest) for m in (COMPILED[module], module))
    assert_alike(*pair)


@pytest.mark.parametrize("fpr", [0, 1.0, np.nan, True, "0.1", np.float32(0.25), [0.1], 10**400])
def test_the_same_rules_for_a_number(fpr):
    modules = COMPILED[gaussian_roll], gaussian_roll
    assert_alike(*(outcome(module.roll_loss_and_grad, S, Y, fpr) for module in modules))


def test_float32_and_labels_that_the_kernel_reads_itself():
    modules = COMPILED[logistic_regression], logistic_regression
    for labels in (Y * 1, Y * 2 - 1, Y + 1, np.where(FIRST, -1, Y & ~FIRST)):
        arguments = S.astype(np.float32), labels
        assert_alike(*(outcome(m.logistic_loss_and_grad, *arguments) for m in modules))


def test_one_negative_at_a_rate_of_one_half():
    modules, arguments = (COMPILED[kde_roll], kde_roll), (S, ~FIRST, 0.5, 0.3, 0.2)
    assert_alike(*(module.roll_loss_and_grad(*arguments) for module in modules))


def test_elementwise_functions_broadcast():
    modules = COMPILED[logistic_regression], logistic_regression
    for p, q in [(0.2, 0.4), ([[0.1], [1.0]], [0.5, 0.2]), ([0.3], 0.5), (2, 0.5), ([], 0.5)]:
        assert_alike(*(outcome(module.cross_entropy, p, q) for module in modules))


@pytest.mark.parametrize("call", ["roll", "logistic"])
def test_little_memory_beyond_the_gradient(call):
    module, name, rest = CALLS[call]
    function, arguments = getattr(COMPILED[module], name), (*batch(200_000), *rest)
    function(*arguments)
    tracemalloc.start()
    _, grad = function(*arguments)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert grad.nbytes <= peak <= 1.1 * grad.nbytes


@pytest.mark.thorough
def test_a_users_axes_pairs_orders_roots_and_conditions(tmp_path):
    path = write_derivation(
        tmp_path,
        """
        classes, other = d.axis("classes"), batch.twin(index="j")
        z, chosen = d.array("logits", [batch, classes]), batch.choice("chosen", classes)
        soft = d.let("soft", batch.mean(log(classes.sum(exp(z))) - z[chosen]))
        d.export("soft_loss", [z, chosen], [soft])
        pair = batch.where(y, 1).mean(other.where(y, -1).mean(sigmoid(s[other] - s)))
        d.export("pairs", [s, y], [d.diff("pair_grad", pair, s)])
        later = d.let("later", other.sum(Piecewise((exp(s[other]), s[other] >= s), (0, True))))
        d.export("ordered", [s], [later])
        top, span = d.given("max"), d.given("range")
        d.export("clipped", [s, top, span], [d.let("clip", batch.mean(Min(s, top) * span))])
        t = d.given("t")
        centre = d.root("centre", t, batch.mean(asinh(s - t) + s - t), 0)
        gap = d.let("gap", centre + 3, domain=Interval.open(0, oo))
        d.export("located", [s], [centre, d.let("spread", loggamma(gap))])
        """,
    )
    done = derive("build", path, "--out", tmp_path, "--target", "numba", "--target", "numpy")
    assert done.status == 0, done.out + done.err
    modules = [import_file(tmp_path / "generated" / f"mine{end}.py") for end in ("_numba", "")]
    logits = np.random.default_rng(0).normal(size=(23, 3))
    for name, *arguments in [
        ("soft_loss", logits, Y * 3),
        ("soft_loss", logits, Y * 0.5),
        ("soft_loss", logits, Y * 2.0),
        ("soft_loss", logits[0], Y * 1),
        ("located", S - 9),
    ]:
        assert_alike(*(outcome(getattr(module, name), *arguments) for module in modules))


def test_a_residual_that_overflows_both_ways_brackets_no_root():
    search = importlib.import_module("derive.codegen.runtime.numba.search")
    state = search._search(-np.inf, np.inf)
    while state[search._STAGE] <= search._WIDENING:
        x = state[search._NEXT]
        search._advance(state, np.nan if abs(x) < 90 else -np.sign(x) * np.inf, np.nan)
    assert state[search._STAGE] == search._NO_ROOT
