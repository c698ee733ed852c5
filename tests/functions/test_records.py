"""Each record, held to the oracle, which shares nothing with it."""

import re

import numpy as np
import pytest
import sympy as sp
from mpmath import mp, mpf

from derive.codegen.runtime.numpy import kernels
from derive.functions import PUBLIC, slope_of
from derive.oracle.special import FUNCTIONS
from support import ROOT

HEADS = sorted(PUBLIC, key=lambda head: head.__name__)
SMOOTH = [head for head in HEADS if PUBLIC[head].smoothness == "smooth"]


def value(expr, point):
    if expr in point:
        return point[expr]
    if not expr.has(sp.Function, sp.Symbol):
        return mpf(str(expr.evalf(50)))
    parts = [value(arg, point) for arg in expr.args]
    arithmetic = {sp.Add: mp.fsum, sp.Mul: mp.fprod, sp.Pow: lambda pair: mp.power(*pair)}
    return arithmetic[expr.func](parts) if expr.func in arithmetic else FUNCTIONS[expr.func](*parts)


def ordinary_call(head):
    """Whole arguments are 1, and the others are symbols with values inside their domains."""
    args, point = [], {}
    for k, domain in enumerate(PUBLIC[head].domain):
        args.append(sp.S.One if domain in (sp.S.Naturals, sp.S.Naturals0) else sp.Symbol(f"x{k}"))
        if args[-1].is_Symbol:
            point[args[-1]] = mpf(3 + k) / 10 + (not domain.contains(0.5))
    return head(*args), point


def assert_close(first, second):
    assert abs(first - second) < 1e-18 * abs(second)


def test_every_function_has_an_oracle_entry():
    assert set(PUBLIC) == set(FUNCTIONS)


@pytest.mark.parametrize("head", SMOOTH, ids=lambda head: head.__name__)
@mp.workdps(40)
def test_the_partials_and_identities_hold(head):
    record, (call, point) = PUBLIC[head], ordinary_call(head)
    here, h = value(call, point), mpf(10) ** -12
    for k, x in enumerate(call.args):
        if x in point and (head, k) != (sp.besseli, 0):
            ahead, behind = (value(call, {**point, x: point[x] + step}) for step in (h, -h))
            assert_close(value(slope_of(call, k), point), (ahead - behind) / (2 * h))
    for rule in filter(None, (record.expansion, record.closed_form, record.reflection)):
        assert_close(value(rule(*call.args), point), here)
    for k, step in record.steps.items():
        moved = {**point, call.args[k]: point[call.args[k]] + 1}
        assert_close(value(step(call, *call.args), point), value(call, moved))
    for side in (1, -1) if record.recurrence else ():
        assert_close(value(record.recurrence(side, *call.args), point), here)
    last, y = call.args[-1], sp.Symbol("y")
    if record.mirror:
        assert_close(value(record.mirror(call), point), value(call, {**point, last: -point[last]}))
    if record.inverse:
        assert_close(value(record.inverse(*call.args[:-1], y), {**point, y: here}), point[last])


@np.errstate(all="ignore")
def test_the_normal_cdf_and_erf_of_a_long_array_keep_their_digits():
    z = np.random.default_rng(0).uniform(-37, 9, 400)
    small = z * np.logspace(-20, -1, 400)
    with mp.workdps(25):
        cdfs, erfs = np.array(
            [[mp.ncdf(x), mp.erf(y)] for x, y in zip(z, small, strict=True)], float
        ).T
    assert (abs(kernels._Phi(z) / cdfs - 1) < 5e-16 * (1 + z * z)).all()
    np.testing.assert_allclose(kernels._erf(small), erfs, rtol=1e-15)
    ends = kernels._Phi(np.resize([-np.inf, np.inf, np.nan], 300))
    np.testing.assert_array_equal(ends[:3], [0, 1, np.nan])


def test_no_helper_of_a_target_hides_a_kernel_by_accident():
    def defined(paths):
        names = set()
        for text in (path.read_text("utf-8") for path in paths):
            wrapped = re.findall(r"import (_\w+) as _host\1$", text, re.M)  # on purpose
            names |= {*re.findall(r"^(?:def )?(_\w+)", text, re.M)} - {*wrapped}
        return names

    runtime = ROOT / "derive/codegen/runtime"
    overrides = ("special", "kernels", "scipy_special", "elementary")
    others = (x for x in runtime.rglob("*.py") if not {x.parent.name, x.stem} & {*overrides})
    assert not defined(runtime.glob("special/*.py")) & defined(others)
