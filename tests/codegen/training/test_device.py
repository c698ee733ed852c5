"""What matters on a device other than the CPU. It is watched here on CPU tensors and fake ones."""

from unittest.mock import patch

import numpy as np
import pytest

from codegen.training import batches
from codegen.training.batches import assert_close
from support import need_module

torch = need_module("torch")
TorchDispatchMode = need_module("torch.utils._python_dispatch").TorchDispatchMode
KINDS = need_module("codegen.training.by_hand").KINDS
kde = batches.module("kde_roll", "torch")
SCORES, LABELS = batches.batch(200)


def reads(function, *arguments):
    """A function's result, and how often the host needed a tensor's value or a shape from one."""
    arguments = [torch.tensor(x) if isinstance(x, np.ndarray) else x for x in arguments]
    listed, tolist = [], torch.Tensor.tolist  # on the CPU, that is no operation
    counted = patch.object(torch.Tensor, "tolist", lambda x: listed.append(1) or tolist(x))
    with torch.profiler.profile() as profile, counted:
        result = function(*arguments)
    waits = ("aten::_local_scalar_dense", "aten::nonzero")
    return result, len(listed) + sum(event.name in waits for event in profile.events())


@pytest.mark.parametrize("name", [name for name, kind in KINDS.items() if kind.has_terms])
def test_a_per_sample_loss_makes_one_read(name, built):
    function = getattr(built(KINDS[name].model, "torch"), name)
    loss, count = reads(function, *KINDS[name].tensors())
    # These two take one gradient from another export, which runs in the backward pass.
    assert (count, reads(loss.backward)[1]) == (1, name in ("heads_loss", "linear_loss"))


def test_so_does_gaussian_roll_where_reading_costs_time(monkeypatch):
    module = batches.module("gaussian_roll", "torch")
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)
    assert reads(module.roll_loss_and_grad, SCORES, LABELS, torch.tensor(0.1))[1] == 1


def assert_reads_do_not_grow(function, plain, *arguments):
    counts = []
    for points in (3, 400):
        results, count = reads(function, *arguments, points)
        counts.append(count)
        for got, wanted in zip(results, plain(*arguments, points), strict=True):
            assert_close(got, wanted, 1e-11)
    assert counts[1] < 3 * counts[0]  # the slowest root among more may take more steps


@pytest.mark.parametrize("width", [1e-4, 0.3, 1e3])
@pytest.mark.parametrize("scores", [SCORES, SCORES.round()], ids=["distinct", "tied"])
def test_the_points_of_a_grid_share_their_reads(scores, width):
    plain = batches.module("kde_roll").aoc_grid_loss_and_grad
    assert_reads_do_not_grow(kde.aoc_grid_loss_and_grad, plain, scores, LABELS, width, 0.5)


@pytest.mark.parametrize("name", ["root_loss_and_grad", "tail_loss_and_grad"])
def test_so_do_those_of_a_user_s_loss(built, name):
    functions = (getattr(built("grids", target), name) for target in ("torch", "numpy"))
    assert_reads_do_not_grow(*functions, 3 * SCORES + 20)


def test_a_large_grid_is_taken_in_turns(monkeypatch):
    monkeypatch.setattr(kde, "_GRID_BLOCK", 4 * len(SCORES))
    got = kde.aoc_grid_loss_and_grad(SCORES, LABELS, 0.3, 0.5, 9)[1]
    assert_close(
        got, batches.module("kde_roll").aoc_grid_loss_and_grad(SCORES, LABELS, 0.3, 0.5, 9)[1]
    )


def test_a_check_that_fails_at_some_point_still_raises(monkeypatch):
    average = kde._average
    monkeypatch.setattr(kde, "_average", lambda at_point, points: average(at_point, points + 1))
    with pytest.raises(ValueError, match="between 0 and 1"):
        kde.aoc_grid_loss(SCORES, LABELS, 0.3, 0.5, 9)


class Places(TorchDispatchMode):
    """Notes the device and dtype of every tensor that is made."""

    def __init__(self):
        super().__init__()
        self.seen = set()

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **(kwargs or {}))
        if torch.is_tensor(result):
            self.seen.add((result.device.type, result.dtype))
        return result


@pytest.mark.parametrize(("model", "name"), batches.LOSSES)
def test_a_device_without_float64_is_never_given_any(model, name, monkeypatch):
    """The meta device stands in for it. Inside FakeTensorMode, data may leave that for the CPU."""
    module = batches.module(model, "torch")
    monkeypatch.setattr(module, "_WITHOUT_FLOAT64", (torch.device("meta"),))
    with need_module("torch._subclasses.fake_tensor").FakeTensorMode():
        values = batches.converted(
            batches.arguments(model, name), lambda x: torch.empty(x.shape, device="meta")
        )
        with Places() as places:
            loss, gradient = getattr(module, f"{name}_and_grad")(**values)
    assert {(x.device.type, x.dtype) for x in (loss, gradient)} == {("meta", torch.float32)}
    assert ("meta", torch.float64) not in places.seen
    assert (("cpu", torch.float64) not in places.seen) == (
        name in ("logistic_loss", "squared_error_loss")
    )
