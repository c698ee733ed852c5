"""Products of matrices go to BLAS, however their factors lie."""

import numpy as np
import pytest
from sympy import exp, log, tanh

from codegen.losses import Inputs
from codegen.lowered import module_of, source_of
from derive.authoring.derivation import record_of
from support import need_module

need_module("numba")


def contrast(n):
    q, k = n.array("q", n.B, n.D), n.array("k", n.B, n.D)
    return n.B.mean(log(n.J.sum(exp(n.D.sum(q * k[n.J]))))), k


def layer_of_a_class(n):
    x, w = n.array("x", n.B, n.D), n.array("w", n.H, n.D)
    return n.B.where(n.labels(), 1).mean(log(n.H.sum(exp(n.D.sum(w * x))))), w


def a_matrix_for_each_sample(n):
    a, b = n.array("a", n.B, n.K, n.D), n.array("b", n.B, n.D, n.H)
    return n.B.mean(n.K.sum(n.H.sum(tanh(n.D.sum(a * b))))), b


def without_samples(n):
    a, b = n.array("a", n.D, n.K), n.array("b", n.D, n.H)
    return n.K.sum(n.H.sum(tanh(n.D.sum(a * b)))), a


@pytest.mark.thorough
@pytest.mark.parametrize(
    "loss", [contrast, layer_of_a_class, a_matrix_for_each_sample, without_samples]
)
def test_the_same_as_numpy_small_and_in_many_blocks(loss):
    n = Inputs(loss.__name__)
    formula, trained = loss(n)
    value = n.let("loss", formula)
    n.d.export("both", list(n.values), [value, n.d.diff("grad", value, trained)])
    record = record_of(n.d)
    assert "_matrix(" in source_of(record, "numba").partition("# Numerical helpers")[0]
    ours, plain = (module_of(record, target).both for target in ("numba", "numpy"))
    for lengths in ({}, {7: 700, 3: 11, 4: 40, 5: 9}):
        shapes = [[lengths.get(k, k) for k in x.shape] for x in n.values.values()]
        given = [n.rng.normal(size=shape) for shape in shapes]
        given = [  # sorted labels leave some blocks with no member
            np.sort(x) > 0 if old.dtype == bool else x
            for x, old in zip(given, n.values.values(), strict=True)
        ]
        for got, wanted in zip(ours(*given), plain(*given), strict=True):
            np.testing.assert_allclose(got, wanted, rtol=0, atol=1e-12 * np.abs(wanted).max())
