"""The route of devices other than the CPU. It is taken here on CPU tensors, and watched."""

import numpy as np
import pytest

from codegen.training import batches
from codegen.training.batches import assert_close
from support import need_module

torch = need_module("torch")
TorchDispatchMode = need_module("torch.utils._python_dispatch").TorchDispatchMode
kde = batches.module("kde_roll", "torch")
SCORES, LABELS = batches.batch(200)


class Waits(TorchDispatchMode):
    """Counts the operations whose value or shape the host needs."""

    count = 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        tags = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
        self.count += bool(tags & set(operation.tags))
        return operation(*args, **(kwargs or {}))


@pytest.fixture
def watched(monkeypatch):
    """A formula's results by the device's route, and how often the host read from the device."""

    def run(module, name, *arguments):
        arguments = [torch.tensor(x) if isinstance(x, np.ndarray) else x for x in arguments]
        with monkeypatch.context() as patch, Waits() as waits:
            for method in ("tolist", "numpy"):  # on the CPU, these are no operations

                def counted(*args, original=getattr(torch.Tensor, method), **options):  # noqa: B008
                    waits.count += 1
                    return original(*args, **options)

                patch.setattr(torch.Tensor, method, counted)
            patch.setattr(module, "_CPU_BY_NUMPY", False)
            return module._evaluate(name, arguments), waits.count

    return run


def assert_few_reads(watched, module, name, *arguments):
    for points in (3, 99, 400):
        results, reads = watched(module, name, *arguments, points)
        assert 0 < reads <= 9
        for got, wanted in zip(results, getattr(module, name)(*arguments, points), strict=True):
            assert_close(got, wanted, 1e-11)


@pytest.mark.parametrize("width", [1e-4, 0.3, 1e3])
@pytest.mark.parametrize("scores", [SCORES, SCORES.round()], ids=["distinct", "tied"])
def test_reads_do_not_grow_with_the_points(watched, scores, width, monkeypatch):
    monkeypatch.setattr(kde, "_GRID_BLOCK", 150 * len(scores))  # the largest grid takes three turns
    assert_few_reads(watched, kde, "aoc_grid_loss_and_grad", scores, LABELS, width, 0.5)


@pytest.mark.parametrize("name", ["root_loss_and_grad", "tail_loss_and_grad"])
def test_nor_do_they_for_a_user_s_loss(watched, built, name):
    assert_few_reads(watched, built("grids", "torch"), name, 3 * SCORES + 20)


def test_a_check_that_fails_at_some_point_still_raises(watched, monkeypatch):
    average = kde._average
    monkeypatch.setattr(kde, "_average", lambda at_point, points: average(at_point, points + 1))
    with pytest.raises(ValueError, match=r"cannot reach 1\.0"):
        watched(kde, "aoc_grid_loss", SCORES, LABELS, 0.3, 0.5, 9)
