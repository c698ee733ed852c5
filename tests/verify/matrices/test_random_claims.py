"""Seeded random formulas. Two that have one normal form must be equal in NumPy too."""

import random
from functools import partial

import numpy as np
import pytest

from derive.calculus.worksheet import Worksheet
from derive.core.errors import DerivationError
from derive.verify.matrices.prover import restatements
from derive.verify.proof import cancels
from faults.subjects import typed
from verify.matrices.identities import MATRICES

SQUARE = ["A", "G", "P", "M", "I", "A.T", "(U @ Y)", "(U @ U.T)", "outer(e, v)", "diag(h)"]
STEPS = [
    "({0} @ {1})",
    "({1} @ {0})",
    "({0} + {1})",
    "({0} - {1})",
    "inv({0})",
    "{0}.T",
    "(k * {0})",
]
STEPS += ["(inv({1}) @ {0} @ {1})", "inv(I + {0})", "({0} * {1})"]
ENDS = ["{}", "trace({})", "det({})", "e @ {} @ v", "v @ {} @ v", "{} @ e"]


def formulas(rng):
    """A formula, and one whose last steps are the same but for one choice."""
    first = second = rng.choice(SQUARE)
    count = rng.randint(1, 3)
    changed = rng.randrange(count)
    for k in range(count):
        step, other = rng.choice(STEPS), rng.choice(SQUARE)
        first = step.format(first, other)
        second = (rng.choice(STEPS) if k == changed else step).format(second, other)
    end = rng.choice(ENDS)
    return end.format(first), end.format(second)


def in_numpy(formula):
    rng = np.random.default_rng(1)
    A, G, root, M = rng.normal(size=(4, 3, 3))
    U, Y, (e, v, h) = rng.normal(size=(3, 5)), rng.normal(size=(5, 3)), rng.normal(size=(3, 3))
    names = {"A": A, "G": G, "P": root @ root.T, "M": M + M.T, "I": np.eye(3), "U": U, "Y": Y}
    names |= {"e": e, "v": v, "h": abs(h), "k": -0.7, "det": np.linalg.det, "inv": inverted}
    return eval(formula, {"outer": np.outer, "diag": np.diag, "trace": np.trace}, names)


def inverted(matrix):
    if np.linalg.cond(matrix) > 1e6:
        raise np.linalg.LinAlgError
    return np.linalg.inv(matrix)


def is_proved(left, right):
    try:
        sheet = Worksheet(typed(f"{MATRICES}C({left}, {right})"))
    except DerivationError:  # SymPy has made 0 of A - A, which is no matrix
        return False
    duty = sheet.work(sheet.derivation.names["f"]).obligations[-1]
    equal = partial(cancels, sheet.graph, opaque=(), within=None, ties=True)
    pairs = restatements(sheet.graph, duty.left, duty.right, "=", (), equal)
    return any(equal(first, second, opaque=closed) for first, second, closed in pairs)


@pytest.mark.thorough
@pytest.mark.parametrize("seed", range(3))
def test_no_false_claim_is_proved(seed):
    rng, proved = random.Random(seed), 0
    for _ in range(40):
        left, right = formulas(rng)
        try:
            values = in_numpy(left), in_numpy(right)
        except np.linalg.LinAlgError:
            continue
        if is_proved(left, right):
            assert np.allclose(*values, atol=1e-7), f"{left} = {right}"
            proved += 1
    assert proved
