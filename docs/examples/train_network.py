"""Train a small network with cross-entropy and with ROLL, and compare them on held-out data.

The task is to tell eights from other digits, among the 1797 images that scikit-learn ships.
Run from the project's root:  python -m docs.examples.train_network [--splits N] [--plot FILE]
"""

import argparse

import numpy as np
import torch
from matplotlib.figure import Figure
from sklearn.datasets import load_digits
from sklearn.metrics import roc_auc_score, roc_curve
from sklearn.model_selection import StratifiedKFold, train_test_split

from generated.gaussian_roll_torch import roll_loss

FPR = 0.02
LOSSES = {
    "cross-entropy": torch.nn.functional.binary_cross_entropy_with_logits,
    "ROLL": lambda scores, labels: roll_loss(scores, labels, FPR, sigma_floor=1e-6),
}


def train(loss, images, labels, seed, epochs):
    torch.manual_seed(seed)  # both losses start from the same weights
    net = torch.nn.Sequential(torch.nn.Linear(64, 32), torch.nn.ReLU(), torch.nn.Linear(32, 1))
    optimiser = torch.optim.Adam(net.parameters(), lr=0.01)
    # Stratified batches: each has both classes, in the proportions of the whole.
    batches = StratifiedKFold(4, shuffle=True, random_state=np.random.RandomState(seed))
    for _ in range(epochs):
        for _, batch in batches.split(images, labels):
            optimiser.zero_grad()
            loss(net(images[batch])[:, 0], labels[batch]).backward()
            optimiser.step()
    return net


def held_out(loss, seed, epochs):
    """The ROC curve on half of the images, after training on the other half, and its area."""
    images, digits = load_digits(return_X_y=True)
    halves = train_test_split(
        images / 16, digits == 8, test_size=0.5, stratify=digits == 8, random_state=seed
    )
    seen, unseen, labels, truth = (torch.tensor(half, dtype=torch.float32) for half in halves)
    scores = train(loss, seen, labels, seed, epochs)(unseen).detach()[:, 0]
    return roc_curve(truth, scores, drop_intermediate=False)[:2], roc_auc_score(truth, scores)


def tpr_at(curve, rates):
    fpr, tpr = curve
    return tpr[np.searchsorted(fpr, rates, side="right") - 1]


def plot(curves, path):
    figure, rates = Figure(figsize=(6, 4), layout="constrained"), np.geomspace(1e-3, 1, 400)
    axes = figure.subplots()
    for name, splits in curves.items():
        tprs = np.array([tpr_at(curve, rates) for curve in splits])
        axes.plot(rates, tprs.mean(0), label=name)
        axes.fill_between(rates, tprs.min(0), tprs.max(0), alpha=0.15)
    axes.axvline(FPR, color="grey", linestyle="--", label=f"target FPR, {FPR:.0%}")
    axes.set(xscale="log", xlabel="False-positive rate", ylabel="True-positive rate")
    axes.set_title(f"Eights against other digits, held out: mean and range of {len(tprs)} splits")
    axes.title.set_fontsize(10)
    axes.legend(loc="lower right")
    figure.savefig(path, dpi=110)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--splits", type=int, default=10)
    parser.add_argument("--epochs", type=int, default=60)
    parser.add_argument("--plot", default="roc.png")
    options = parser.parse_args(arguments)
    curves, tprs = {}, {}
    for name, loss in LOSSES.items():
        runs = [held_out(loss, seed, options.epochs) for seed in range(options.splits)]
        curves[name], areas = zip(*runs, strict=True)
        tpr = tprs[name] = np.array([tpr_at(curve, FPR) for curve in curves[name]])
        print(f"{name:14} TPR {tpr.mean():.3f} (sd {tpr.std():.3f})  AUC {np.mean(areas):.4f}")
    lead = tprs["ROLL"] - tprs["cross-entropy"]
    print(f"ROLL is ahead on {sum(lead > 0)} splits, and behind on {sum(lead < 0)}")
    plot(curves, options.plot)


if __name__ == "__main__":
    main()
