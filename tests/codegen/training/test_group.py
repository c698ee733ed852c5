"""`group=`, with two gloo processes on loopback."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

from codegen.training import batches
from codegen.training.batches import assert_close
from support import ROOT, need_module

torch = need_module("torch")
ranks = need_module("codegen.training.ranks")
KINDS = need_module("codegen.training.by_hand").KINDS


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory, built):
    """For each trial, what it gave on rank 0 and on rank 1."""
    folder = tmp_path_factory.mktemp("ranks")
    environment = os.environ | {
        "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
        "PYTHONPATH": os.pathsep.join([str(ROOT), *sys.path]),
    }
    command = [sys.executable, "-m", "codegen.training.ranks"]
    files = [built(model, "torch").__file__ for model in ("columns", "indexed")]
    processes = [subprocess.Popen([*command, k, folder, *files], env=environment) for k in "01"]
    try:
        assert [process.wait(timeout=300) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()
    first, second = (json.loads((folder / f"{rank}.json").read_text()) for rank in "01")
    return {trial: (first[trial], second[trial]) for trial in first}


@pytest.mark.parametrize("split", ranks.CUTS)
def test_results_are_those_of_the_whole_batch(outcomes, split):
    for model, name in batches.FUNCTIONS:
        if name in ("sigmoid", "cross_entropy"):
            continue
        wanted = batches.expected(model, name, ranks.sorted_arguments(model, name))
        for first, second, whole in zip(*outcomes[f"{split} {model}.{name}"], wanted, strict=True):
            if np.shape(whole) == (ranks.SIZE,):
                assert_close(first + second, whole)
            else:
                assert first == second
                assert_close(first, whole)


@pytest.mark.parametrize("split", ["no positives", "mixed"])
def test_data_parallel_gradients_equal_those_of_one_process(outcomes, split):
    for model, name in batches.LOSSES:
        wanted = ranks.gradients(
            model, name, lambda net: net, lambda values: batches.converted(values, torch.tensor)
        )
        for got in outcomes[f"{split} DDP {model}.{name}"]:
            assert_close(got, wanted)


def test_bad_input_on_one_rank_raises_on_both(outcomes):
    messages = {
        "NaN": "scores must be finite",
        "huge": "scores must not exceed",
        "text": "labels must hold real numbers",
        "lengths": "differ in length",
        "labels": "labels must be bool",
        "coding": "labels must be bool",
        "bad rate": "the same numbers",
        "other rate": "the same numbers",
        "absent": "class is absent",
    }
    for trial, words in messages.items():
        assert all(words in message for message in outcomes[trial]), (trial, outcomes[trial])
    assert outcomes["NaN"][0].startswith("on rank 1 of the group")


@pytest.mark.parametrize("trial", ["afterwards", "compiled"])
def test_the_group_still_works_after_errors(outcomes, trial):
    values = ranks.sorted_arguments("gaussian_roll", "roll_loss")
    for got in outcomes[trial]:
        assert_close(got, batches.expected("gaussian_roll", "roll_loss", values))


@pytest.mark.parametrize("name", sorted(KINDS.keys() - {"divergence", "matrix_loss"}))
def test_users_losses_are_those_of_the_whole_batch(outcomes, name):
    kind = KINDS[name]
    for reduction in ("mean", "sum", "none") if kind.has_terms else ("mean",):
        given = kind.tensors()
        whole = kind.by_hand(*given)
        whole = getattr(whole, reduction)() if kind.has_terms and reduction != "none" else whole
        wanted = torch.autograd.grad(whole.square().sum(), [given[k] for k in kind.trained])
        results, *gradients = zip(*outcomes[f"{name} {reduction}"], strict=True)
        for got in [results[0] + results[1]] if whole.ndim else results:
            assert_close(got, whole.detach())
        # Both ranks count a result that they share, and DistributedDataParallel then averages.
        for parts, gradient in zip(gradients, wanted, strict=True):
            got = np.concatenate(parts) if ranks.is_shared_out(gradient) else np.add(*parts)
            assert_close(got, gradient * (1 if whole.ndim else 2))


def test_a_matrix_of_pairs_is_refused_by_name(outcomes):
    for message in outcomes["matrix_loss mean"]:
        assert "matrix_loss cannot take group=: similarities runs over a second index" in message
