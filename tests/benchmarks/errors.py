"""The error of the ROLL loss and gradient on hard batches, beside peers, as a table and a plot."""

import numpy as np

from generated import gaussian_roll
from tests.benchmarks import peers
from tests.benchmarks.timing import table
from tests.codegen.runtime import exact
from tests.codegen.runtime.batches import HARD, batch_at

SEEDS = 10
CONTENDERS = {
    "Generated": gaussian_roll.roll_loss_and_grad,
    "As printed": peers.printed_roll,
    "PyTorch autograd": lambda *batch: peers.torch_roll(*batch)(),
    "JAX": lambda *batch: peers.jax_roll(*batch)(),
}


def _errors(function, batch, reference):
    """The relative error of the value, and of the gradient against its largest entry."""
    try:
        with np.errstate(all="ignore"):
            got = function(*batch)
    except ValueError:
        return np.full(2, np.inf)
    errors = [
        np.abs(np.asarray(part) - true).max() / max(np.abs(true).max(), exact.TINY)
        for part, true in zip(got, reference, strict=False)
    ]
    return np.nan_to_num(errors, nan=np.inf, posinf=np.inf)


def report():
    rows = []
    for family, make in HARD.items():
        batches = [make(np.random.default_rng(seed)) for seed in range(SEEDS)]
        cases = [(batch, exact.gaussian("roll", *batch)) for batch in batches]
        worst = [max(_errors(f, *case).max() for case in cases) for f in CONTENDERS.values()]
        units = max(exact.units(CONTENDERS["Generated"](*batch), true) for batch, true in cases)
        cells = [f"{error:.0e}" if error < 0.5 else "no digit" for error in worst]
        rows.append([family, f"{units:.1f}", *cells])
    table(["Batch", "Generated, in units", *CONTENDERS], rows)


def plot(path):
    from matplotlib.figure import Figure

    rng, zs = np.random.default_rng(0), np.linspace(-37, 9, 231)
    batches = [(*batch_at(rng, z), 0.05) for z in zs]
    cases = [(batch, exact.gaussian("roll", *batch)) for batch in batches]
    figure = Figure(figsize=(7.5, 3.6), layout="constrained")
    axes = figure.subplots()
    for name, colour, marker in (("As printed", "#D55E00", "x"), ("Generated", "#0072B2", ".")):
        errors = np.clip([_errors(CONTENDERS[name], *case)[0] for case in cases], 1e-17, 1)
        axes.semilogy(zs, errors, marker, color=colour, markersize=4, label=name)
    axes.set(xlabel="z = (τ − μ₁) / σ₁", ylabel="Relative error of the loss Φ(z)", xlim=(-38, 10))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    axes.legend(frameon=False, loc="center left")
    figure.savefig(path, dpi=120, metadata={"Software": None})
