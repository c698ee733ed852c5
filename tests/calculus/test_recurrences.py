"""Derivatives through recurrences are recurrences, which finite differences confirm."""

import pytest
from recurrent import FORWARD, record

from derive.calculus.recurrences import ADJOINT, TANGENT
from derive.calculus.worksheet import Worksheet
from derive.core.recurrences import recurrence_of
from derive.verify.verifier import Verifier

CURVE = "h = R(x, lambda h: tanh(a * h + x)); S = d.let('S', T.sum(h**2))\n"
DERIVATIVES = {
    "the backward pass": FORWARD + "d.diff('f', -log(Z), e)",
    "in a scalar": CURVE + "d.diff('f', S, a)",
    "a tangent": CURVE + "d.diff('f', h, a); d.diff('v', h, x, along=u)",
    "in the transitions": FORWARD + "d.diff('f', log(Z), A); d.diff('v', log(Z), prior)",
    "a Jacobian": CURVE + "d.diff('f', h, x[L]); d.diff('v', h, x)",
    "a second derivative": CURVE + "d.diff('f', d.diff('v', S, x), x, along=u)",
    "at two values at once": CURVE + "d.diff('f', S * S.at({a: a * g}), a)",
    "backwards, with a shift": "h = R(x, lambda h: sin(h) * shift(x, T, 1, fill=0), reverse=True)\n"
    "d.diff('f', T.sum(before(h) * w) + h[T.first], x)",
    "each sample's own": "h = R(X, lambda h: sin(h) * X)\n"
    "d.diff('f', d.let('v', K.sum(h[T.last])), X)",
    "names in a step": "def cell(h):\n"
    "    z = d.let('z', sigmoid(e + J.sum(U * h[J])))\n"
    "    return z * h + (1 - z) * e\n"
    "d.diff('f', K.sum(R(0, cell)[T.last]), U)",
    "one after another": "p = R(w, lambda p: p / (p + 1) + g, 'p')\n"
    "d.diff('f', T.sum(R(x, lambda h: h + p * (x - h))**2), g)",
    "truncated": "h = R(x, lambda h: sin(stop_gradient(h)) + a * h * x)\nd.diff('f', T.sum(h), x)",
    "through a root": "v = d.given('v', positive)\n"
    "d.diff('f', d.root('r', v, R(v * w, lambda h: v * (w + h), reverse=True)[T.first], 1), w)",
}


@pytest.mark.thorough(every=4)
@pytest.mark.parametrize("name", DERIVATIVES)
def test_a_derivative_is_confirmed(name):
    found = record(DERIVATIVES[name])
    verifier = Verifier(found)
    for equation in found.equations:
        assert verifier.evidence(equation).holds, verifier.evidence(equation)


def derived(sheet, name):
    """The adjoints and tangents behind a result."""
    behind = sheet.graph.reach(sheet.result(sheet.derivation.names[name]))
    nodes = filter(None, (recurrence_of(var, sheet.graph) for var in behind))
    return {node for node in nodes if hasattr(node.before, "role")}


def test_all_gradients_of_a_loss_share_one_adjoint_that_runs_backwards():
    code = (
        CURVE + "M = d.let('M', S + log(1 + S) + h[T.last]); d.diff('f', M, a); d.diff('v', M, x)"
    )
    sheet = Worksheet(record(code))
    (adjoint,) = derived(sheet, "f") | derived(sheet, "v")
    assert (adjoint.before.role, adjoint.direction) == (ADJOINT, -1)


def test_a_derivative_of_every_entry_runs_forwards_with_no_second_index():
    (tangent,) = derived(Worksheet(record(DERIVATIVES["a tangent"])), "f")
    assert (tangent.before.role, tangent.direction, len(tangent.before.axes)) == (TANGENT, 1, 1)


def test_a_samples_own_loss_needs_no_pairs_of_samples():
    sheet = Worksheet(record(DERIVATIVES["each sample's own"]))
    (adjoint,) = derived(sheet, "f")
    assert adjoint.before.axes == sheet.derivation.names["X"].axes
