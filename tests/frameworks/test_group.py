"""`group=`, with two gloo processes on loopback."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
from frameworks import batches
from frameworks.batches import assert_close

from support import ROOT, need_module

torch = need_module("torch")
ranks = need_module("frameworks.ranks")


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    """For each trial, what it gave on rank 0 and on rank 1."""
    folder = tmp_path_factory.mktemp("ranks")
    environment = os.environ | {
        "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
        "PYTHONPATH": os.pathsep.join([str(ROOT), *sys.path]),
    }
    command = [sys.executable, "-m", "frameworks.ranks"]
    processes = [subprocess.Popen([*command, rank, folder], env=environment) for rank in "01"]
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
