"""A Gaussian process's loss and gradient: python -m tests.benchmarks.matrices"""

import math
import tracemalloc

import numpy as np
import torch
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel

from tests.benchmarks.timing import agree, duration, example, race, run, table

SIZE, PARAMETERS = 2000, (1.3, 0.7, 0.1)


def by_autograd(x, y):
    height, length, noise = leaves = [
        torch.tensor(value, dtype=torch.float64, requires_grad=True) for value in PARAMETERS
    ]
    K = height**2 * torch.exp((x[:, None] - x) ** 2 * (-0.5 / length**2))
    K.diagonal().add_(noise**2)
    lower = torch.linalg.cholesky(K)
    white = torch.linalg.solve_triangular(lower, y[:, None], upper=False)
    loss = (white**2).sum() / 2 + lower.diagonal().log().sum() + SIZE * math.log(2 * math.pi) / 2
    return loss.detach(), *torch.autograd.grad(loss, leaves)


def process():
    x, y = np.random.default_rng(0).normal(size=(2, SIZE))
    tensors, (height, length, noise) = (torch.tensor(x), torch.tensor(y)), PARAMETERS
    kernel = ConstantKernel(height**2) * RBF(length) + WhiteKernel(noise**2)
    fitted = GaussianProcessRegressor(kernel, alpha=0, optimizer=None).fit(x[:, None], y)
    numpy, own_torch = example("gaussian_process"), example("gaussian_process", "torch")
    calls = {
        "NumPy target": lambda: numpy.process_loss_and_grad(x, y, *PARAMETERS),
        "PyTorch target": lambda: own_torch.process_loss_and_grad(*tensors, *PARAMETERS),
        "PyTorch autograd": lambda: by_autograd(*tensors),
        "scikit-learn": lambda: fitted.log_marginal_likelihood(kernel.theta, True, False),
    }
    ours, (likelihood, in_logs) = calls["NumPy target"](), calls["scikit-learn"]()
    agree(ours, [-likelihood, *(-in_logs * [2, 1, 2] / PARAMETERS)], 1e-7)
    for name in ("PyTorch target", "PyTorch autograd"):
        agree(ours, calls[name](), 1e-7)
    times = race(calls)
    rows = [
        [name, duration(time), f"{times['PyTorch autograd'] / time:.1f}"]
        for name, time in times.items()
    ]
    table([f"n = {SIZE:,}", "Time", "Autograd's time ÷ this"], rows)
    tracemalloc.start()
    calls["NumPy target"]()
    peak = tracemalloc.get_traced_memory()[1] / 8 / SIZE**2
    print(f"The NumPy target peaks at {peak:.1f} matrices.")


run(__doc__, {"process": process})
