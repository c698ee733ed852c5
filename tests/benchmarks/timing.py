"""Times calls side by side, and prints Markdown tables."""

import argparse
import time
from pathlib import Path

import numpy as np

from derive.authoring.loading import load
from tests.benchmarks.peers import on_one_thread
from tests.codegen.lowered import module_of

EXAMPLES = Path(__file__).parents[2] / "docs/examples"


def run(description, parts):
    """Runs the parts that the command line names, or all of them."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    names = parser.parse_args().parts or list(parts)
    if unknown := [name for name in names if name not in parts]:
        parser.error(f"{unknown[0]} is not one of {', '.join(parts)}")
    for name in names:
        parts[name]()


def example(name, target="numpy"):
    """The module of a derivation in the docs. It skips a build's checks, which are slow."""
    return module_of(load(str(EXAMPLES / f"{name}.py")).derivation, target)


def batch(size):
    """Float64 scores and bool labels, 20% of them positive, in random order."""
    rng = np.random.default_rng(0)
    labels = rng.permutation(size) < size // 5
    return rng.normal(size=size) + 1.5 * labels, labels


def _seconds(call, repeats=1):
    start = time.perf_counter()
    for _ in range(repeats):
        call()
    return (time.perf_counter() - start) / repeats


def race(calls, seconds=2.5):
    """Each call's best time. They take turns, so that a busy spell slows them all."""
    for call in calls.values():
        call()  # compiles it, or warms the caches
    repeats = {name: max(1, int(0.02 / _seconds(call))) for name, call in calls.items()}
    times = {name: [] for name in calls}
    end = time.perf_counter() + seconds
    while time.perf_counter() < end or min(map(len, times.values())) < 5:
        for name, call in calls.items():
            time.sleep(0.01)  # so that one library's idle threads stop spinning first
            times[name].append(_seconds(call, repeats[name]))
    return {name: min(found) for name, found in times.items()}


def race_with_torch(calls, seconds):
    """PyTorch gets the better of its default threads and one."""
    times = race(calls | {"alone": on_one_thread(calls["torch"])}, seconds)
    return times | {"torch": min(times["torch"], times["alone"])}


def agree(ours, theirs, tolerance=1e-9):
    """A race counts only if both compute the same thing."""
    for own, other in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(other, own, rtol=0, atol=tolerance * np.abs(own).max())


def duration(seconds):
    unit, factor = ("µs", 1e6) if seconds < 1e-3 else ("ms", 1e3) if seconds < 1 else ("s", 1)
    return f"{float(f'{seconds * factor:.3g}'):g} {unit}"


def table(heading, rows):
    lines = [heading, ["---"] * len(heading), *rows]
    print("\n".join(f"| {' | '.join(line)} |" for line in lines), end="\n\n", flush=True)
