"""Recurrences: python -m tests.benchmarks.recurrences [PART ...]"""

import tracemalloc
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from tests.benchmarks.timing import agree, duration, example, race, run, table

UNROLLS = (1, 4, 16)
rng = np.random.default_rng(0)


def chain(steps, states=8):
    emission = rng.normal(size=(steps, states)) - 2
    return emission, rng.dirichlet(np.ones(states), size=states), np.full(states, 1 / states)


def scaled_loss(log_emission, transition, prior, unroll):
    """The forward pass with a normalised state, which is quicker in JAX than one in logarithms."""
    peak = jax.lax.stop_gradient(log_emission.max(1, keepdims=True))
    emission = jnp.exp(log_emission - peak)

    def step(before, row):
        state = row * (before @ transition)
        return state / state.sum(), state.sum()

    first = prior * emission[0]
    totals = jax.lax.scan(step, first / first.sum(), emission[1:], unroll=unroll)[1]
    return -(jnp.log(totals).sum() + jnp.log(first.sum()) + peak.sum())


def hidden_markov():
    """The peer gets the best of several unrollings, and arrays that are on its device already."""
    jax.config.update("jax_enable_x64", True)
    arguments = chain(10_000)
    on_device = list(map(jnp.asarray, arguments))

    def finished(function):
        compiled = jax.jit(function)
        return lambda: jax.block_until_ready(compiled(*on_device))

    peers = {n: finished(jax.value_and_grad(partial(scaled_loss, unroll=n))) for n in UNROLLS}
    ours = {
        "Numba": partial(example("hidden_markov", "numba").chain_loss_and_grad, *arguments),
        "JAX": finished(example("hidden_markov", "jax").chain_loss_and_grad),
        "NumPy": partial(example("hidden_markov").chain_loss_and_grad, *arguments),
    }
    for call in ours.values():
        agree(call(), peers[1]())
    best = race(ours | peers, seconds=6)
    peer = min(best[n] for n in UNROLLS)
    rows = [[name, duration(best[name]), f"{peer / best[name]:.2g}"] for name in ours]
    table(["Target", "`chain_loss_and_grad`", f"`lax.scan` ({duration(peer)}) ÷ ours"], rows)


def growth():
    """Time and memory for each step, as the chain grows."""
    quick = example("hidden_markov", "numba").chain_loss_and_grad
    rows = []
    for steps in (1_000, 10_000, 100_000):
        arguments = chain(steps)
        seconds = race({"ours": partial(quick, *arguments)}, seconds=1)["ours"]
        tracemalloc.start()
        quick(*arguments)
        memory = tracemalloc.get_traced_memory()[1] / arguments[0].nbytes
        tracemalloc.stop()
        rows.append([f"{steps:,}", f"{seconds / steps * 1e9:.0f} ns", f"{memory:.1f}"])
    table(["Steps", "Numba, for each step", "Peak memory ÷ the input's"], rows)


if __name__ == "__main__":
    run(__doc__, {"hidden_markov": hidden_markov, "growth": growth})
