"""The toolkit's own speed, and that of the NumPy modules' Φ.

Run from the project's root:  python -m tests.benchmarks.toolkit
"""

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


def python(*arguments, **variables):
    """The processor time of a new interpreter, which a busy machine changes little."""
    before, environment = os.times(), os.environ | variables
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True, env=environment)
    after = os.times()
    return sum(after[2:4]) - sum(before[2:4])


def commands():
    """On a copy of Gaussian ROLL, with a cache of its own. Every edit is a new one."""
    with tempfile.TemporaryDirectory() as folder:
        file, original = Path(folder, "roll.py"), source_of("gaussian_roll").read_text("utf-8")

        def run(command, line=""):
            file.write_text(f"{original}\n{line}\n", "utf-8")
            arguments = [command, file, "--out", folder, "--jobs=1"]
            return python("-m", "derive", *arguments, DERIVE_CACHE_DIR=str(Path(folder, "cache")))

        times = {"The first `derive build`": run("build"), "`derive check`": run("check")}
        turns = [(run("build", f'd.text("{k}.")'), python("-c", "import sympy")) for k in range(5)]
        times["A build after an edit to prose"], peer = map(min, zip(*turns, strict=True))
        times["A build with one new equation"] = run("build", 'd.let("edited", 2 * tau)')
    rows = [[name, duration(time), f"{time / peer:.3g}"] for name, time in times.items()]
    table(["Gaussian ROLL, with `--jobs 1`", "Processor time", "÷ `import sympy`"], rows)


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
