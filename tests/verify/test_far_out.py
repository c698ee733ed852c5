"""Seeded claims that are true at small values and false at large ones."""

import random

import pytest

from derive.verify import verifier
from derive.verify.evidence import Argument
from symbols import evidence_for

# Each grows without bound, and is below 100 at the ordinary test points.
GROWING = {
    "reals": ["r", "r + t", "r * t", "x**2", "Abs(x) + a", "1 / p", "sqrt(r**2 + x**2)"],
    "integers": ["n", "n + m", "n * m", "Abs(whole) + 1", "n**2", "2 * n + m**2"],
    "sizes": ["B.size", "pos.size", "pos.size * neg.size", "pos.size + n", "B.sum(1 + s**2)"],
    "steps": ["(floor(r) + 1) * (floor(t) + 1)", "ceiling(r) + ceiling(t)", "floor(a) + sign(r)"],
}
FORMS = [
    "C({g}, {T}, '<')",
    "C(1 / (1 + {g}), 1 / {T}, '>')",
    "C({T} / (1 + {g}), 1, '>=')",
    "C(Min({g}, {T}), {g})",
    "C(Min(1, {T} / (1 + {g})), 1)",
    "C(Max({T} / (1 + {g}) - 1, 0), {T} / (1 + {g}) - 1)",
    "C(Abs({T} - ({g})), {T} - ({g}))",
    "C(sqrt(({T} - ({g}))**2), {T} - ({g}))",
    "C(sign(1 / (1 + {g}) - 1 / {T}), 1)",
    "C(Heaviside({g} - {T}), 0)",
    "C(floor(({g}) / {T}), 0)",
    "C(Piecewise((k, {g} < {T}), (0, True)), k)",
    "C(log({T}) - log(1 + {g}), 0, '>')",
    "C(exp(-({g}) / {T}), 1 / 3, '>')",
]


def claim(seed):
    rng = random.Random(seed)
    growing = rng.choice(GROWING[list(GROWING)[seed % len(GROWING)]])
    return rng.choice(FORMS).format(g=growing, T=rng.choice((300, 1000, 4321, 10**5, 10**6)))


def seeds(quick, thorough):
    return [*range(quick), *(pytest.param(k, marks=pytest.mark.thorough) for k in thorough)]


@pytest.mark.parametrize("seed", seeds(8, range(8, 45)))
def test_none_is_proved_or_passes_as_numeric(tmp_path, seed):
    code = claim(seed)[:-1] + ", numeric=True)"
    assert evidence_for(code, tmp_path).status == "refuted", code


@pytest.mark.parametrize("seed", seeds(12, range(45, 75)))
def test_none_would_pass_if_the_prover_proved_everything(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(verifier, "prove", lambda *sides, **options: Argument(("fiat",)))
    assert evidence_for(claim(seed), tmp_path).status == "refuted", claim(seed)
