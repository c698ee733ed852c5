"""Losses over classes and pairs: python -m tests.benchmarks.indices [PART ...]"""

import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import torch
from sklearn._loss import HalfMultinomialLoss
from torch.nn.functional import cross_entropy

from tests.benchmarks.peers import on_one_thread
from tests.benchmarks.timing import batch, duration, example, race, run, table
from tests.codegen.memory import peak_bytes

LAYERS = """\
from sympy import tanh
from derive import Derivation
d = Derivation("layers")
batch = d.batch("B")
s = h = batch.column("scores")
for layer in range({}):
    h = d.let(f"h{{layer}}", h + tanh(h) / 2)
d.export("deep_loss", [s], [d.let("loss", batch.mean(h**2))])
"""
rng = np.random.default_rng(0)


def build(path):
    options = ["--out", path.parent, "--jobs", "1", "--no-cache"]
    subprocess.run(
        [sys.executable, "-m", "derive", "build", path, *options], check=True, capture_output=True
    )


def processor_time(call):
    """With that of the processes that it starts."""
    start = time.process_time() + sum(os.times()[2:4])
    call()
    return time.process_time() + sum(os.times()[2:4]) - start


def softmax():
    module, rows = example("softmax"), []
    for samples, classes in ((256, 10), (100_000, 10), (4096, 1000)):
        logits, targets = (
            3 * rng.normal(size=(samples, classes)),
            rng.integers(classes, size=samples),
        )
        peer = HalfMultinomialLoss(n_classes=classes)
        ours = partial(module.softmax_loss_and_grad, logits, targets)
        best = race({"ours": ours, "peer": partial(peer.loss_gradient, targets * 1.0, logits)})
        ratio = f"{best['peer'] / best['ours']:.1f}"
        rows.append([f"{samples:,} × {classes:,}", duration(best["ours"]), ratio])
    table(["Samples × classes", "`softmax_loss_and_grad`", "scikit-learn ÷ ours"], rows)


def tokens():
    softmax_loss = example("softmax", "torch").softmax_loss
    token_loss = example("token_cross_entropy", "torch").token_loss
    losses = {
        "`token_loss`": token_loss,
        "`softmax_loss`": lambda z, y: softmax_loss(z.flatten(0, 1), y.flatten().clamp(0)),
        "`cross_entropy`": lambda z, y: cross_entropy(z.flatten(0, 1), y.flatten()),
    }
    rows = []
    for shape in ((4, 64, 32_000), (1, 256, 32_000), (64, 128, 256)):
        logits = (3 * torch.randn(shape)).requires_grad_()
        targets = torch.randint(shape[-1], shape[:-1])
        targets[:, -16:] = -100
        steps = {name: partial(step, loss, logits, targets) for name, loss in losses.items()}
        best = race({name: on_one_thread(call) for name, call in steps.items()})
        peaks = {name: peak_bytes(call) / logits.nbytes for name, call in steps.items()}
        cells = (f"{duration(best[name])}, {peaks[name]:.2f}" for name in steps)
        rows.append([" × ".join(f"{length:,}" for length in shape), *cells])
    table(["Logits", *losses], rows)


def step(loss, logits, targets):
    loss(logits, targets).backward()
    logits.grad = None


def pairs():
    auc, cox, nce = map(example, ("pairwise_auc", "cox", "info_nce"))

    def survival(n):
        return rng.normal(size=n), rng.exponential(size=n), rng.random(n) < 0.7

    def embeddings(n):
        return *rng.normal(size=(2, n, 32)), 8.0

    rows = []
    for function, arguments, n in [
        (auc.sigmoid_loss_and_grad, batch, 20_000),
        (nce.nce_loss_and_grad, embeddings, 20_000),
        (auc.square_loss_and_grad, batch, 10**6),
        (auc.hinge_loss_and_grad, batch, 10**6),
        (cox.cox_loss_and_grad, survival, 10**6),
    ]:
        calls = {size: partial(function, *arguments(size)) for size in (n // 10, n)}
        best = {size: min(processor_time(call) for _ in range(2)) for size, call in calls.items()}
        tracemalloc.start()
        calls[n]()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        cells = duration(best[n]), f"{best[n] / best[n // 10]:.0f}", f"{peak / 1e6:.0f} MB"
        rows.append([f"`{function.__name__}`", f"{n:,}", *cells])
    table(["Function", "n", "Time", "÷ the time at n/10", "Peak memory"], rows)


def layers():
    cells, counts = [], (12, 30)
    for count in counts:
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "layers.py")).write_text(LAYERS.format(count), "utf-8")
            cells.append(duration(processor_time(partial(build, path))))
    table(["Residual layers", *map(str, counts)], [["`derive build`", *cells]])


if __name__ == "__main__":
    run(__doc__, {part.__name__: part for part in (softmax, tokens, pairs, layers)})
