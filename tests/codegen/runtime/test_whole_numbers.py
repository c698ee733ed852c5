"""Ids and timestamps are used exactly, or refused."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

from codegen.lowered import module_of
from derive import Derivation
from derive.authoring.derivation import record_of
from support import need_module

NANOSECONDS = 17 * 10**17
pytestmark = pytest.mark.parametrize("target", ["numpy", "jax", "numba"])


@cache
def module(target):
    need_module(target)
    d = Derivation("spans")
    batch = d.batch("B")
    start, end, now = batch.column("start"), batch.column("end"), d.given("now")
    d.export(
        "span", [start, end, now], [d.let("mean", batch.mean(abs(end - start) + abs(end - now)))]
    )
    return module_of(record_of(d), target)


@pytest.mark.parametrize("offset", [20240100, 2**53 - 8, NANOSECONDS])
def test_what_float64_holds_is_used_exactly(target, offset):
    step = 256 if offset == NANOSECONDS else 1
    start = offset + step * np.arange(2)
    for form in (np.asarray, np.ndarray.tolist, np.float64):
        assert module(target).span(form(start), form(start + step), offset) == 2.5 * step


@pytest.mark.parametrize(
    "end",
    [
        np.array([NANOSECONDS, NANOSECONDS + 1]),
        np.array([0, -NANOSECONDS - 1]),
        np.array([0, 2**63 - 1]),
        np.array([0, 2**64 - 1], np.uint64),
        [0.5, NANOSECONDS + 1],
        [0, 10**30 + 1],
        pd.Series([0, NANOSECONDS + 1], dtype="Int64"),
    ],
)
def test_what_it_would_round_is_refused(target, end):
    with pytest.raises(ValueError, match="end holds whole numbers that float64 would round"):
        module(target).span([0.0, 0.0], end, 0.0)


def test_a_single_number_too(target):
    with pytest.raises(ValueError, match="now holds whole numbers"):
        module(target).span([0.0], [0.0], NANOSECONDS + 1)
