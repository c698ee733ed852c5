"""Shifts, running sums and their gradients are right at every length, and make no pairs."""

from functools import cache

import numpy as np
import pytest
from scipy.signal import lfilter
from sympy import S

from codegen.lowered import lowering_of, module_of
from codegen.ordered_formulas import FORMULAS, record_with
from derive import Derivation, DerivationError, shift
from derive.accuracy.arrays import arguments_at
from derive.authoring.derivation import record_of
from derive.codegen import ir
from derive.codegen.backends import target_named
from derive.codegen.training.samples import SampleDependence, unshared
from derive.oracle.points import ordinary_point
from derive.oracle.reference import Oracle
from support import need_module

LONG = 1_000_000
rng = np.random.default_rng(0)


@cache
def record_for(name, over_samples=False):
    return record_with(*FORMULAS[name], over_samples)


def holds_to_the_definitions(
    record, target="numpy", lengths=(1, 2, 6), names=("values", "weighted_loss_and_grad")
):
    module, oracle = module_of(record, target), Oracle(lambda name: name.definition)
    time = record.names["v"].dimensions[0]
    for export in map(record.exports.get, names):
        call = target_named(target).routes(module, export)[0].call
        for length in lengths:
            point = ordinary_point(export.arguments, length, {time.whole.size: length})
            for got, result in zip(call(arguments_at(export, point)), export.results, strict=True):
                wanted = oracle.values(result, point, oracle.places(result, point), 15)
                np.testing.assert_allclose(np.ravel(got), np.float64(wanted), 1e-11, 1e-12)


@pytest.mark.thorough(every=5)
@pytest.mark.parametrize("name", FORMULAS)
def test_values_and_gradients(name):
    record = record_for(name)
    holds_to_the_definitions(record)
    time = record.names["v"].dimensions[0]
    steps = (step for program in lowering_of(record).programs for step in ir.walk(program.steps))
    assert max(sum(axis.base is time for axis in step.indices) for step in steps) == 1


@pytest.mark.thorough(every=3)
@pytest.mark.parametrize("over_samples", [False, True])
@pytest.mark.parametrize("inner", ["sum", "product"])
def test_a_reduction_between_two_summed_positions(inner, over_samples):
    formula = f"L.sum(U.{inner}(p[U], where=(u >= t) & (u < l)) * v[L], where=l >= t)"
    holds_to_the_definitions(record_with(formula, "p", over_samples), lengths=(4,))


@pytest.mark.thorough
@pytest.mark.parametrize("name", ["ends", "log-sum-exp", "moving average"])
def test_along_a_batch(name):
    holds_to_the_definitions(record_for(name, over_samples=True))


@pytest.mark.thorough
@pytest.mark.parametrize("target", ["torch", "jax", "numba"])
def test_every_routine_on_another_target(target):
    need_module(target)
    parts = ("shift by an input", "log-sum-exp", "a rate for each channel", "discounted")
    formula = " + ".join(FORMULAS[name][0] for name in parts) + " + L.sum(v[L], where=l < t)"
    holds_to_the_definitions(record_with(formula, "v"), target, (5,), ["values"])


def test_a_long_discounted_sum():
    v, u = rng.normal(size=(2, LONG))
    module = module_of(record_for("discounted"))
    _, grad, slope = module.weighted_loss_and_grad(u=u, v=v, g=0.999)
    np.testing.assert_allclose(grad, lfilter([1], [1, -0.999], u), atol=1e-10)
    np.testing.assert_allclose(slope, v @ lfilter([0, 1], [1, -1.998, 0.999**2], u), rtol=1e-7)


def test_discounts_that_undo_each_other_do_not_underflow():
    module, ones = module_of(record_for("discounted from the start")), np.ones(5000)
    _, grad, slope = module.weighted_loss_and_grad(u=ones, v=ones, g=0.5)
    assert (grad[-1], slope) == pytest.approx((2, 4 * 4997))


def test_a_discount_of_0_keeps_the_first_term():
    module = module_of(record_for("any discount"))
    found = module.weighted_loss_and_grad(u=[1.0, 2.0, 3.0], v=[4.0, 5.0, 6.0], r=0.0)
    assert (found[0], list(found[1]), found[2]) == (32, [1, 2, 3], 2 * 4 + 3 * 5)


def test_a_long_log_sum_exp_does_not_overflow():
    v = np.cumsum(rng.normal(size=LONG)) * 30
    module = module_of(record_for("log-sum-exp"))
    np.testing.assert_allclose(module.values(v), np.logaddexp.accumulate(v[::-1])[::-1], atol=1e-9)
    grad = module.weighted_loss_and_grad(u=np.ones(LONG), v=v)[1]
    assert grad.min() >= 0
    assert grad.sum() == pytest.approx(LONG)


def test_a_log_sum_exp_keeps_a_tiny_rest():
    assert module_of(record_for("log-sum-exp")).values([0.0, -50.0])[0] == pytest.approx(
        np.exp(-50), rel=1e-14, abs=0
    )


def test_late_times_that_are_close_keep_their_digits():
    times = 1e9 + np.array([0, 0.25, 1.5])
    found = module_of(record_for("decay in time")).values(p=times, g=0.3)
    wanted = [0, np.exp(-0.3 * 0.25), np.exp(-0.3 * 1.5) + np.exp(-0.3 * 1.25)]
    np.testing.assert_allclose(found, wanted, rtol=1e-14)


def test_tied_maxima_share_the_gradient():
    module = module_of(record_for("running maximum"))
    grad = module.weighted_loss_and_grad(u=[1.0, 1.0, 4.0, 8.0], v=[2.0, 1.0, 2.0, 3.0])[1]
    assert list(grad) == [4, 0, 2, 8]


def test_samples_that_have_an_order_are_neither_shared_nor_taken_apart():
    record = record_for("shifts", over_samples=True)
    samples, loss = SampleDependence(lowering_of(record).sheet), record.names["loss"]
    assert "have an order" in unshared(record.exports["weighted_loss"])
    assert samples.terms(loss, record.names["v"].dimensions[0]) is None
    assert not samples.is_local(record.names["f"], record.names["v"])


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("shift(v, T, 0.5, fill=0)", "one whole number"),
        ("shift(v, T, T.position, fill=0)", "one whole number"),
        ("shift(v, T.twin(), 1, fill=0)", "read it at that index first"),
        ("shift(v, 1, 1, fill=0)", "takes an axis"),
        ("v[T.position + 1]", "shift for a neighbour"),
        ("v[0]", "axis.first"),
        ("v[B.last]", "cannot be read at"),
        ("B.where(B.labels('y'), 1).position", "not a class"),
    ],
)
def test_what_is_no_position_is_refused(typed, message):
    d = Derivation("refused")
    names = {"T": (time := d.axis("T")), "B": d.batch("B"), "v": d.array("v", [time])}
    with pytest.raises(DerivationError, match=message):
        eval(typed, {"shift": shift, **names})


def test_an_end_of_a_matrix_and_a_shift_that_may_go_either_way():
    d = Derivation("ends")
    rows, columns = d.axis("rows"), d.axis("columns")
    x, by = d.array("x", [rows, columns]), d.given("by", S.Integers)
    d.export("f", [x, by], [d.let("y", shift(x[rows.last], columns, by, fill=-1))])
    f = module_of(record_of(d)).f
    found = [list(f([[1.0, 2, 3], [4, 5, 6]], by)) for by in (-1, 0, 2, 7)]
    assert found == [[-1, 4, 5], [4, 5, 6], [6, -1, -1], [-1, -1, -1]]
