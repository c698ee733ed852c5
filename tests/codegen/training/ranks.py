"""One of two gloo processes. Run as: python -m frameworks.ranks RANK FOLDER MODULE..."""

import json
import sys
from datetime import timedelta
from pathlib import Path

import numpy as np
import torch
import torch.distributed as dist

from codegen.training import batches, by_hand
from support import import_file

SIZE = 24
# Where rank 1's share starts. The labels are sorted, so that it has no positives.
CUTS = {"no positives": 17, "mixed": 5, "empty": SIZE}


def sorted_arguments(model, name):
    values = batches.arguments(model, name, SIZE)
    if "labels" in values:
        values["labels"] = np.r_[0, np.ones(8, int), np.zeros(SIZE - 9, int)]
    return values


def share(values, rank, cut):
    rows = slice(cut, None) if rank else slice(cut)
    return batches.converted(values, lambda x: torch.tensor(x[rows] if len(x) == SIZE else x))


def network():
    torch.manual_seed(0)
    layers = torch.nn.Linear(3, 4), torch.nn.Tanh(), torch.nn.Linear(4, 1)
    return torch.nn.Sequential(*layers).double()


class Weights(torch.nn.Linear):
    def forward(self, rows):
        return self.weight[0] * 1


def gradients(model, name, wrap, take, **options):
    """The parameters' gradients after one step. `take` picks this process's samples."""
    values = take(sorted_arguments(model, name))
    rows = take(batches.arguments("logistic_regression", "signal", SIZE))["X"]
    net = network()
    if "w" in values:
        net = Weights(3, 1, bias=False).double()
    wrapped = wrap(net)
    values[next(iter(values))] = wrapped(rows)
    getattr(batches.module(model, "torch"), name)(**values, **options).backward()
    return torch.cat([parameter.grad.flatten() for parameter in net.parameters()]).tolist()


def outcome(call):
    try:
        return [part.tolist() for part in batches.parts(call())]
    except (ValueError, TypeError) as error:
        return str(error)


def trials(rank, group):
    """Each trial's name, and what it gave on this rank."""
    for split, cut in CUTS.items():
        for model, name in batches.FUNCTIONS:
            values = share(sorted_arguments(model, name), rank, cut)
            if "scores" in values or "X" in values:
                function = getattr(batches.module(model, "torch"), name)
                result = function(**values, group=group)
                yield f"{split} {model}.{name}", [x.tolist() for x in batches.parts(result)]
            if (model, name) in batches.LOSSES and split != "empty":
                wrap = torch.nn.parallel.DistributedDataParallel
                found = gradients(
                    model, name, wrap, lambda x, cut=cut: share(x, rank, cut), group=group
                )
                yield f"{split} DDP {model}.{name}", found

    loss = batches.module("gaussian_roll", "torch").roll_loss
    good = share(sorted_arguments("gaussian_roll", "roll_loss"), rank, 17)
    scores, labels = good["scores"], good["labels"]
    on_rank_1 = {
        "NaN": {"scores": scores * np.nan},
        "huge": {"scores": scores * 1e307},
        "text": {"labels": ["yes"] * len(labels)},
        "lengths": {"labels": labels[1:]},
        "labels": {"labels": labels + 2},
        "coding": {"labels": 2 * labels - 1},
        "bad rate": {"fpr": 2},
        "other rate": {"fpr": 0.2},
    }
    for case, change in on_rank_1.items():
        yield case, outcome(lambda x=good | (change if rank else {}): loss(**x, group=group))
    yield "absent", outcome(lambda: loss(scores, 0 * labels, 0.1, group=group))
    yield "afterwards", outcome(lambda: loss(**good, group=group))
    compiled = torch.compile(lambda x: 2 * loss(x, labels, 0.1, group=group), backend="eager")
    yield "compiled", outcome(lambda: compiled(scores) / 2)


def is_shared_out(value):
    return value.shape[:1] in ((by_hand.SIZE,), (7,))


def users_trials(rank, group, modules):
    """Each loss's result and the gradients of its square, with 4 samples on rank 0."""
    rows = slice(4, None) if rank else slice(4)
    for name, kind in by_hand.KINDS.items():
        for reduction in ("mean", "sum", "none") if kind.has_terms else ("mean",):
            if name == "divergence":  # it is elementwise, and has no batch
                continue
            given = [x[rows] if is_shared_out(x) else x for x in kind.tensors()]
            options = {"reduction": reduction} if kind.has_terms else {}
            try:
                result = getattr(modules[kind.model], name)(*given, **options, group=group)
            except NotImplementedError as error:
                yield f"{name} {reduction}", str(error)
                continue
            found = torch.autograd.grad(result.square().sum(), [given[k] for k in kind.trained])
            yield f"{name} {reduction}", [x.tolist() for x in (result, *found)]


def main(rank, folder, paths):
    torch.set_num_threads(1)
    store = dist.FileStore(str(folder / "store"), 2)
    # The backend is left to default, where a GPU does not make that NCCL.
    backend = "gloo" if torch.cuda.is_available() else None
    timeout = timedelta(seconds=120)
    dist.init_process_group(backend, store=store, rank=rank, world_size=2, timeout=timeout)
    modules = {path.stem.removesuffix("_torch"): import_file(path) for path in paths}
    found = dict(trials(rank, dist.group.WORLD))
    found |= dict(users_trials(rank, dist.group.WORLD, modules))
    (folder / f"{rank}.json").write_text(json.dumps(found))
    dist.destroy_process_group()


if __name__ == "__main__":
    main(int(sys.argv[1]), Path(sys.argv[2]), map(Path, sys.argv[3:]))
