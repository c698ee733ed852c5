import pytest
from sympy import log

from derive import Derivation, DerivationError, sigmoid
from support import ROOT, need_module


def test_a_derivation_and_its_parts_display_as_mathematics():
    d = Derivation("shown")
    batch = d.batch("B")
    s = batch.column("s")
    p = d.let("p", sigmoid(s))
    assert p._repr_latex_() == r"$\displaystyle p_i = \theta(s_i)$"
    assert s._repr_latex_() == r"$\displaystyle s_i$"
    loss = d.let("loss", batch.mean(-log(p)), tex="L")
    assert r"\frac{\partial L}{\partial s_i} = " in d.diff("grad", loss, s)._repr_latex_()
    assert r"\sum_{j \in B}" in (1 + batch.mean(p))._repr_latex_()
    assert "claim" in d.claim("false", p, 2)._repr_latex_()
    assert d._repr_latex_().count("&") == 4


def test_check_returns_the_report_and_leaves_the_derivation_as_it_was(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    d = Derivation("checked")
    batch = d.batch("B")
    s = batch.column("s")
    loss = d.let("loss", batch.mean(s**2))
    d.export("my_loss", [s], [loss])
    report = d.check()
    assert report and report.ok and report.equations["loss_grad"].status == "proved"
    assert [each.function for each in report.functions] == ["my_loss", "my_loss_and_grad"]
    assert str(report).endswith("All hold") and not list(tmp_path.iterdir())
    d.diff("loss_grad", loss, s)
    d.claim("wrong", loss, batch.mean(s) ** 2)
    report = d.check(strict=True, time_limit=5)
    assert not report and not report.functions
    assert report.equations["wrong"].status == "refuted" and "FAIL wrong" in str(report)


@pytest.mark.parametrize("options", [{"targets": ["os"]}, {"time_limit": 0}, {"time_limit": "1"}])
def test_check_refuses_bad_options(options):
    d = Derivation("checked")
    d.let("one", 1)
    with pytest.raises(DerivationError, match=r"target|time_limit"):
        d.check(**options)


CELL = """
from derive import *
d = Derivation("in_a_kernel")
x = d.given("x")
p = d.let("p", sigmoid(x))
d.diff("slope", p, x)
d.claim("too_large", p, 2)
d.check()
"""


def test_a_real_kernel_shows_the_report_typeset(tmp_path, monkeypatch):
    need_module("ipykernel")
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    # With no folders to search, the kernel is this interpreter's own.
    specs = need_module("jupyter_client.kernelspec").KernelSpecManager(kernel_dirs=[])
    manager = need_module("jupyter_client").KernelManager(kernel_spec_manager=specs)
    manager.start_kernel(cwd=str(ROOT))
    client, messages = manager.client(), []
    try:
        client.start_channels()
        client.wait_for_ready(120)
        client.execute_interactive(CELL, timeout=120, output_hook=messages.append)
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    (shown,) = (m["content"]["data"] for m in messages if m["msg_type"] == "execute_result")
    assert r"$\displaystyle p = \theta(x)$" in shown["text/markdown"]
    assert "**FAIL** `too_large`: refuted" in shown["text/markdown"]
    assert shown["text/plain"].endswith("1 failed")
