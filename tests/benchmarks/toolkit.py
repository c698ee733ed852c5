"""The toolkit's own speed, and that of the NumPy modules' Φ.

Run from the project's root:  python -m tests.benchmarks.toolkit
"""

import itertools
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from scipy.special import ndtr

from derive.authoring.catalogue import source_of
from derive.codegen.runtime.numpy.kernels import _Phi
from tests.benchmarks.timing import duration, race, table

SIZES = {"100": 100, "1,000": 1000, "1e4": 10**4, "1e6": 10**6}


def python(*arguments, **options):
    command = [sys.executable, *arguments]
    return partial(subprocess.run, command, check=True, capture_output=True, **options)


def commands():
    """On a copy of Gaussian ROLL. Every edit is new, so no build finds it in the cache."""
    with tempfile.TemporaryDirectory() as folder:
        file, edits = Path(folder, "roll.py"), itertools.count(2)
        original = source_of("gaussian_roll").read_text("utf-8")
        own = {"env": os.environ | {"DERIVE_CACHE_DIR": str(Path(folder, "cache"))}}
        build, check = (
            ["-m", "derive", name, file, "--out", folder] for name in ("build", "check")
        )

        def after(line):
            file.write_text(f"{original}\n{line.format(next(edits))}\n", "utf-8")
            python(*build, **own)()

        after("")
        peer = {"import": python("-c", "import sympy")}
        afresh = {
            "`derive check`": python(*check),
            "The same with `--jobs 1`": python(*check, "--jobs=1"),
        }
        again = {
            "`derive build` after an edit to prose": partial(after, 'd.text("Edit {}.")'),
            "After an edit to one equation": partial(after, 'd.let("edited", {} * tau)'),
        }
        rows = []
        for calls in (afresh, again):
            times = race(calls | peer, 0)
            rows += [[k, duration(times[k]), f"{times[k] / times['import']:.2g}"] for k in calls]
    table(["Gaussian ROLL", "Time", "÷ `import sympy`"], rows)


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
