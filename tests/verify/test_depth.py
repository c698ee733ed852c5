"""A proof's cost follows the number of names, not what they would be if written out."""

import pytest

from symbols import evidence_for

LAYERS = """
def layers(name, step):
    found = [s]
    for depth in range(30):
        found.append(d.let(f"{name}{depth}", found[-1] + step(found[-1])))
    return found
h = layers("h", lambda v: tanh(v) / 2)
loss = d.let("loss", B.mean(h[30]**2))
"""


@pytest.mark.thorough(every=5)
@pytest.mark.parametrize(
    "code",
    [
        "C(h[30], h[29] + sigmoid(2 * h[29]) - 1 / 2)",
        "C(h[30], layers('g', lambda v: sigmoid(2 * v) - 1 / 2)[30])",
        "C(h[30] - s, sum(tanh(v) for v in h[:30]) / 2)",
        "C(loss, B.mean(J.mean(h[30] * h[30][J] + (h[30] - h[30][J])**2 / 2)))",
        "d.let('f', loss.at({s: k * u}))",
    ],
)
def test_thirty_layers(tmp_path, code):
    assert evidence_for(LAYERS + code, tmp_path).status == "proved"


def test_a_slip_in_the_last_of_them(tmp_path):
    assert evidence_for(LAYERS + "C(h[30], h[29] + tanh(h[28]) / 2)", tmp_path).status == "refuted"
