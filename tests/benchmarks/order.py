"""Running and discounted sums: python -m tests.benchmarks.order [PART ...]"""

from functools import partial

import numpy as np
from scipy.signal import lfilter

from tests.benchmarks.timing import agree, duration, example, race, run, table

rng = np.random.default_rng(0)


def surprises(reward, value):
    return reward + 0.99 * np.append(value[1:], 0.0) - value


def by_hand(reward, value):
    return lfilter([1.0], [1.0, -0.99 * 0.95], surprises(reward, value)[::-1])[::-1]


def advantages():
    modules = {target: example("advantages", target) for target in ("numpy", "numba")}
    rows = []
    for length in (1000, 100_000, 1_000_000):
        reward, value = rng.normal(size=(2, length))
        calls = {
            name: partial(module.advantages, reward, value, 0.99, 0.95)
            for name, module in modules.items()
        }
        for call in calls.values():
            agree([call()], [by_hand(reward, value)])
        calls["by hand"] = partial(by_hand, reward, value)
        calls["alone"] = partial(lfilter, [1.0], [1.0, -0.99 * 0.95], surprises(reward, value))
        best = race(calls)
        ratios = (f"{best['numpy'] / best[peer]:.1f}" for peer in ("by hand", "alone"))
        rows.append([f"{length:,}", *(duration(best[name]) for name in modules), *ratios])
    table(["T", "NumPy", "Numba", "NumPy ÷ by hand", "NumPy ÷ `lfilter` alone"], rows)


if __name__ == "__main__":
    run(__doc__, {"advantages": advantages})
