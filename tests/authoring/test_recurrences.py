"""What `d.recurrence` makes of a start and a step, and the mistakes that it names."""

import pickle

import pytest
from recurrent import FORWARD, names_in, record

from derive.calculus.worksheet import Worksheet
from derive.core.codec import address
from derive.core.errors import DerivationError


@pytest.mark.parametrize(
    ("call", "axes"),
    [
        ("R(0, lambda h: h + 1)", ["T"]),
        ("R(0, lambda h: h + X)", ["B", "T", "K"]),
        ("R(0, lambda h: J.sum(U * h[J]))", ["T", "K"]),
        ("R(0, lambda h: tanh(U @ h + X))", ["B", "T", "K"]),
        ("R(K.identity, lambda h: U @ h @ U.T)", ["T", "K", "K"]),
    ],
)
def test_the_state_has_the_axes_that_its_step_needs(call, axes):
    assert [axis.name for axis in names_in(f"h = {call}")["h"].dimensions] == axes


@pytest.mark.parametrize(
    ("call", "sign"),
    [
        ("R(w, lambda h: g * h)", (True, True)),
        ("R(w, lambda h: u * h)", (None, True)),
        ("R(w, lambda h: h - 1)", (None, None)),
        ("R(x, lambda h: h**2 + 1)", (None, None)),
        ("R(1, lambda h: log(h) + 1)", (None, None)),
    ],
)
def test_a_sign_is_known_only_if_the_start_has_it_and_the_step_keeps_it(call, sign):
    h = names_in(f"h = {call}")["h"]
    assert (h.is_positive, h.is_nonnegative) == sign


def test_a_name_in_a_step_is_declared_once():
    found = record("R(1, lambda h: d.let('z', sigmoid(h + e)) * h)")
    assert [equation.name for equation in found.equations] == ["z", "h"]


@pytest.mark.parametrize(
    ("code", "says"),
    [
        ("R(0, x)", "step is a function of the entry before"),
        ("R(0, lambda h: None)", "expected a formula, not None"),
        ("R(x, lambda h: before(h))", "cannot read it at other positions"),
        ("R((x, x), lambda h: h)", "put them in one state"),
        ("R(x, lambda h, c: h + c)", "put them in one state"),
        ("R(x, lambda h: T.sum(h))", "or sum it along them"),
        ("R(x, lambda h: h + x[L])", "along its twin"),
        ("R(x, lambda h: R(h, lambda k: k + 1, 'inner'))", "part of another one's step"),
        ("d.recurrence('h', L, start=0, step=lambda h: h)", "not along a twin"),
        ("d.recurrence('h', 3, start=0, step=lambda h: h)", "takes an axis or batch"),
        ("R(0, lambda h: h + x, floor=g)", "takes no floor="),
        ("R(0, lambda h: h + x, 'x')", "already taken"),
        (
            "z = []; R(x, lambda h: z.append(d.let('z', h + 1)) or z[-1]); d.let('f', z[-1])",
            "'z' has a value only inside the step of 'h'",
        ),
    ],
)
def test_a_mistake_is_named(code, says):
    with pytest.raises(DerivationError, match=says):
        names_in(code)


def test_an_input_cannot_be_given_a_value_for_each_position():
    found = record("d.let('f', R(x, lambda h: a * h).at({a: x}))")
    with pytest.raises(DerivationError, match="a value that varies along 'T'"):
        Worksheet(found).result(found.names["f"])


def test_a_record_with_a_recurrence_is_data():
    found = record(FORWARD)
    assert address(pickle.loads(pickle.dumps(found))) == address(found)
