"""Prints the tables of docs/performance.md. From the project's root: python -m tests.benchmarks"""

import argparse
import os
import platform
from importlib.metadata import version

from tests.benchmarks import errors, speed

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--plot", metavar="FILE.png", help="also draw the error against z")
options = parser.parse_args()

libraries = [f"{name} {version(name)}" for name in ("numpy", "torch", "jax", "scikit-learn")]
print(f"{os.cpu_count()} {platform.machine()} cores, Python {platform.python_version()},", end=" ")
print(", ".join(libraries), end="\n\n")
errors.report()
if options.plot:
    errors.plot(options.plot)
speed.report()
