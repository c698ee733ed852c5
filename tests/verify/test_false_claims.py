"""Seeded false claims of each kind that was once proved. The prover alone must turn them away."""

import random

import pytest

from derive.verify.numeric import Trial
from derive.verify.trials import Trials
from symbols import evidence_for


def whole_parts(rng):
    """SymPy takes these for whole numbers, and then reasons wrongly about them."""
    first, second = (
        rng.choice(("(floor({}) + 1)", "ceiling({})", "(floor({} / 2) + 1 + sign(a))")).format(x)
        for x in "rt"
    )
    room = f"(10**6 / ({first} {rng.choice('*+')} {second}) - 1)"
    step = rng.choice(("floor(a)", "ceiling(a)", "sign(a)", "Piecewise((1, x < 999), (0, True))"))
    return rng.choice(
        (
            f"C(Max({room}, 0), {room})",
            f"C(Abs({room}), {room})",
            f"C({room}, 0, '>')",
            f"C(sign(atan({step})), 1)",
            f"C(atan({step}), 0, '>')",
        )
    )


def oscillations(rng):
    """None has a limit: it is 1 wherever the wave is 0, and near 0 elsewhere."""
    far, point = rng.choice((("r", "oo"), ("(1 / r)", "0"), ("r**2", "oo")))
    wave = rng.choice(("sin({})**2", "(1 + cos({}))", "Abs(sin({}))", "({0} - floor({0}))"))
    shape = rng.choice(("1 / (1 + {})", "exp(-{})", "1 - tanh({})"))
    return f"C(Limit({shape.format(f'{far} * {wave.format(far)}')}, r, {point}), 0)"


def moved_ends(rng):
    """`gap` is hi - x only while x stays below hi."""
    start = rng.choice(
        (
            "hi = d.given('hi', Interval(x, oo))",
            "hi = d.given('hi', Interval.open(d.given('mid', Interval(x, oo)), oo))",
            "hi = d.given('hi', Interval(d.let('end', x + 1), oo))",
        )
    )
    gap = rng.choice(("Abs(hi - x)", "Max(hi - x, 0)", "Max(hi, x) - Min(hi, x)"))
    claim = rng.choice(
        (
            "C(gap, hi - k, at={x: k})",
            "C(d.let('twice', 2 * gap).at({x: hi + r}), -2 * r)",
            "C(Integral(gap, (x, 0, t)), hi * t - t**2 / 2, by=[Antiderivative()])",
            "C(Limit(gap / x, x, oo), -1)",
            "C(d.root('v', x, gap, k), hi - k)",
            "C(d.argmax('v', x, gap - x**2, [x]), -1 / 2)",
        )
    )
    return f"{start}; gap = d.let('gap', {gap}, by=[hi - x]); {claim}"


def narrowed(rng):
    """The step's formula has a value only where the claim is true."""
    u = rng.choice(("(k + 10**9)", "(10**9 - r)", "(10**9 + s)"))
    form = rng.choice(
        ("(sqrt({0}) + 1)**2 - 2 * sqrt({0}) - 1", "sqrt({0}) * (sqrt({0}) + 1) - sqrt({0})")
    )
    return rng.choice(("C({}, 0, '>=', by=[{}])", "C(d.let('v', {}, by=[{}]), 0, '>=')")).format(
        u, form.format(u)
    )


def borrowed(rng):
    """True only where k > 0, which nothing but the domain of v says."""
    return "v = d.let('v', k, domain=Interval.open(0, oo)); " + rng.choice(
        (
            "C(Abs(k), k, by=[v])",
            "C(d.let('w', Abs(k), by=[v, k]), k)",
            "C(Integral(phi(k * z), (z, -oo, oo)), 1 / k, by=[Antiderivative(Phi(v * z) / v)])",
            "area = Integral(Abs(k), (z, 0, 1))\n"
            "g = C(area, k, by=[Antiderivative(), v], name='g');"
            "C(2 * area, 2 * k, by=[Using(g)])",
            "d.let('f', k, layout=Abs(v))",
            "C(Abs(x), k, at={x: v})",
            "C(sign(v) * k, Abs(k))",
            "C(Piecewise((1, v > 0), (0, True)), 1)",
            "C(Min(v, 0) + Heaviside(v), 1)",
        )
    )


SEEDS = [*range(6), *(pytest.param(k, marks=pytest.mark.thorough) for k in range(6, 24))]


@pytest.fixture(autouse=True)
def no_numeric_check(monkeypatch):
    monkeypatch.setattr(Trials, "first", lambda *_: (Trial(held=1), []))
    monkeypatch.setattr(Trials, "sweep", lambda *_: Trial())
    monkeypatch.setattr(Trials, "refute", lambda *_, **__: Trial())


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", [whole_parts, oscillations, moved_ends, narrowed])
def test_it_is_not_proved(tmp_path, monkeypatch, kind, seed):
    monkeypatch.setattr("derive.verify.inequalities.prover.EFFORT", 2000)
    code = kind(random.Random(seed))
    assert evidence_for(code, tmp_path).status == "undecided", code


@pytest.mark.parametrize("seed", SEEDS)
def test_a_borrowed_condition_is_named(tmp_path, seed):
    code = borrowed(random.Random(seed))
    evidence = evidence_for(code, tmp_path)
    assert "assuming the domain of v" in evidence.detail, code
    assert "v lies in (0, inf)" in map(str, evidence.proof.assumptions)
