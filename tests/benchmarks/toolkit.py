"""The toolkit's own speed, and that of the NumPy modules' Φ.

Run from the project's root:  python -m tests.benchmarks.toolkit
"""

import subprocess
import sys
from functools import partial

import numpy as np
from scipy.special import ndtr

from derive.codegen.runtime.numpy.kernels import _Phi
from tests.benchmarks.timing import duration, race, table

SIZES = {"100": 100, "1,000": 1000, "1e4": 10**4, "1e6": 10**6}


def python(*arguments):
    return partial(subprocess.run, [sys.executable, *arguments], check=True, capture_output=True)


def commands():
    check = ["-m", "derive", "check", "gaussian_roll"]
    calls = {"`derive check gaussian_roll`": python(*check)}
    calls["The same with `--jobs 1`"] = python(*check, "--jobs=1")
    times = race(calls | {"import": python("-c", "import sympy")}, 0)
    rows = [[k, duration(times[k]), f"{times[k] / times['import']:.0f}"] for k in calls]
    table(["Command", "Time", "÷ `import sympy`"], rows)


def normal_cdf():
    ratios = []
    for size in SIZES.values():
        z = np.random.default_rng(0).normal(size=size)
        np.testing.assert_allclose(_Phi(z), ndtr(z), rtol=1e-14)
        times = race({"ours": partial(_Phi, z), "scipy": partial(ndtr, z)}, 1)
        ratios.append(f"{times['scipy'] / times['ours']:.2g}")
    table(["n", *SIZES], [["`scipy.special.ndtr` ÷ our Φ", *ratios]])


if __name__ == "__main__":
    normal_cdf()
    commands()
