"""Losses over indices, on every target, against PyTorch's autograd of the same formulas."""

import re
from functools import cache

import numpy as np
import pytest
from sympy import tanh

from codegen.losses import LOSSES, Inputs, derivation
from codegen.lowered import lowering_of, module_of, source_of
from derive.authoring.derivation import record_of
from derive.codegen import ir
from derive.codegen.passes.lower import Lowering
from support import need_module

# These must not visit every pair of samples.
WITHOUT_PAIRS = {"dice", "rank_boost", "gini", "cox_regression", "gram"}
# JAX compiles for a second or more each time. Between them, these use every operation.
ON_JAX = ["attention", "cox_regression", "rank_net", "network", "embeddings", "two_way_contrast"]


@cache
def case(name):
    d, *others = derivation(name)
    return record_of(d), *others


@cache
def expected(name):
    torch = need_module("torch")
    _, values, trained, vector, reference = case(name)
    tensors = {var: torch.tensor(np.asarray(value)) for var, value in values.items()}
    leaves = [tensors[var].requires_grad_() for var in trained]
    first, *others = tensors.values()
    value = reference(first, *others)
    hessian = torch.autograd.functional.hessian(lambda x: reference(x, *others), first)
    hessian = hessian.reshape(vector.size, -1).numpy()
    second = (x.reshape(vector.shape) for x in (hessian.diagonal(), hessian @ vector.ravel()))
    return value.item(), value.item(), *torch.autograd.grad(value, leaves), *second


def hold(name, module, convert=lambda array: array):
    _, values, _, vector, _ = case(name)
    given = [convert(x) if isinstance(x, np.ndarray) else x for x in values.values()]
    results = module.the_loss(*given), *module.the_loss_and_grad(*given), module.diagonal(*given)
    results += (module.product(*given, convert(vector)),)
    for got, wanted in zip(results, expected(name), strict=True):
        assert np.shape(got) == np.shape(wanted)
        np.testing.assert_allclose(np.asarray(got), np.asarray(wanted), rtol=1e-10, atol=1e-12)


@pytest.mark.thorough(every=5)
@pytest.mark.parametrize("name", LOSSES)
def test_numpy_whole_and_in_blocks(name):
    module = module_of(case(name)[0])
    hold(name, module)
    module._BLOCK = 4  # two samples at a time
    hold(name, module)


@pytest.mark.parametrize("name", LOSSES)
def test_pytorch_whole_and_in_blocks(name):
    torch, module = need_module("torch"), module_of(case(name)[0], "torch")
    hold(name, module, torch.tensor)
    module._BLOCK, module._SHORT_ROW = 2, 2
    hold(name, module, torch.tensor)


@pytest.mark.thorough
@pytest.mark.parametrize("name", ON_JAX)
def test_jax_in_blocks(name):
    jax, module = need_module("jax"), module_of(case(name)[0], "jax")
    module._block_rows = lambda *_: 3
    with jax.enable_x64(True):
        hold(name, module)


@pytest.mark.parametrize("name", ["network", "cox_regression", "attention", "rank_boost"])
def test_a_back_end_needs_no_intrinsic(name):
    record = case(name)[0]
    programs = Lowering(lowering_of(record).sheet, intrinsics=()).programs
    assert ir.INTRINSICS.isdisjoint(type(x) for p in programs for x in ir.walk(p.steps))
    hold(name, module_of(record, programs=programs))


@pytest.mark.thorough(every=3)
@pytest.mark.parametrize("name", LOSSES)
def test_pairs_exist_only_inside_loops(name):
    def has_pairs(value):
        return sum(map(ir.is_batch, value.axes)) > 1

    for program in lowering_of(case(name)[0]).programs:
        steps = ir.walk(program.steps) if name in WITHOUT_PAIRS else program.steps
        assert not any(has_pairs(value) for step in steps for value in step.targets)


@pytest.mark.parametrize("name", ["network", "attention", "two_way_contrast", "hardest_negative"])
def test_products_never_make_their_terms(name):
    for program in lowering_of(case(name)[0]).programs[:2]:
        made = [step for step in ir.walk(program.steps) if isinstance(step, ir.Map | ir.Reduce)]
        assert max(len(step.indices) for step in made) == 2


def test_thirty_layers_with_a_matrix_in_each():
    n = Inputs("layers")
    other = n.D.twin(index="b")
    n.lengths[other] = 3
    h, W = n.array("x", n.B, n.D), n.array("W", n.D, other)
    value, weights = n.values.values()
    for layer in range(30):
        h = n.let(f"h{layer}", h + tanh(other.sum(W * h[other])) / 2)
        value = value + np.tanh(value @ weights.T) / 2
    n.d.export("deep", list(n.values), [h])
    np.testing.assert_allclose(module_of(record_of(n.d)).deep(*n.values.values()), value, 1e-9)


@pytest.mark.parametrize("name", LOSSES)
def test_no_variable_is_only_numbered(name):
    code = source_of(case(name)[0]).partition("# Numerical helpers")[0]
    assert not re.findall(r"^ +\w+_\d+ = ", code, re.M)
