"""When kernels are compiled, where they are kept, and how they use threads."""

import importlib.util
import os
import shutil
import subprocess
import sys

import pytest

from codegen.lowered import source_of
from derive import Derivation
from derive.authoring.derivation import record_of
from support import ROOT, derive, need_module

CALL = """
import numpy as np, logistic_regression_numba as m
assert m._kernel.cache_info().currsize == 0
rng = np.random.default_rng(0)
loss, grad = m.logistic_loss_and_grad(rng.normal(size=300_000), rng.random(300_000) < 0.3)
kernel = (m._for_threads if m._THREADED else m._kernel)(m._logistic_loss_and_grad_kernel)
assert kernel.signatures and kernel.targetoptions["nogil"]
print(loss.hex(), grad.sum().hex(), len(kernel.stats.cache_hits))
"""
EVERY_KIND = """
import hashlib, numpy as np
from generated import gaussian_roll_numba, kde_roll_numba, logistic_regression_numba
rng = np.random.default_rng(0)
s, y = rng.normal(size=300_000), rng.random(300_000) < 0.3
for loss, grad in (
    gaussian_roll_numba.roll_loss_and_grad(s, y, 0.05),
    kde_roll_numba.roll_loss_and_grad(s, y, 0.05, 0.2, 0.3),
    logistic_regression_numba.logistic_loss_and_grad(s, y),
):
    print(loss.hex(), hashlib.sha256(grad).hexdigest())
"""


def run(folder, **environment):
    need_module("numba")
    if not (folder / "logistic_regression_numba.py").exists():
        shutil.copy(ROOT / "generated" / "logistic_regression_numba.py", folder)
    own = {key: value for key, value in os.environ.items() if not key.startswith("NUMBA_")}
    command = [sys.executable, "-W", "error", "-c", CALL]
    done = subprocess.run(
        command, cwd=folder, env=own | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    *result, hits = done.stdout.split()
    return result, int(hits)


def test_a_second_process_finds_the_kernel_on_disk(tmp_path):
    (first, none), (second, one) = run(tmp_path), run(tmp_path)
    assert (first, none, one) == (second, 0, 1)


def test_with_nowhere_to_write_it_still_works(tmp_path):
    blocked = tmp_path / "__pycache__"
    blocked.touch()  # a file in the folder's place stops any user, where permissions do not
    run(tmp_path, HOME=str(blocked), XDG_CACHE_HOME=str(blocked))
    assert not list(tmp_path.rglob("*.nbi"))


@pytest.mark.thorough
def test_neither_the_number_of_threads_nor_the_cache_changes_a_bit(tmp_path):
    need_module("numba")
    command = [sys.executable, "-c", EVERY_KIND]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    alone, *others = (
        subprocess.check_output(command, cwd=ROOT, env=environment | {"NUMBA_NUM_THREADS": count})
        for count in "1312"  # the last two are loaded from disk
    )
    assert others == [alone] * 3 and len(alone.splitlines()) == 3


def test_a_module_that_is_rebuilt_before_its_first_call_leaves_no_old_kernel(tmp_path):
    need_module("numba")
    for weight in (3, 5):
        d = Derivation("weighted")
        batch = d.batch("B")
        s = batch.column("s")
        d.export("total", [s], [d.let("f", batch.sum(weight * s**2 + s))])
        (tmp_path / f"{weight}.txt").write_text(source_of(record_of(d), "numba"), "utf-8")
    program = """
import importlib, shutil, numpy as np
shutil.copy("3.txt", "mine.py")
import mine
shutil.copy("5.txt", "mine.py")
print(mine.total(np.ones(1)), importlib.reload(mine).total(np.ones(1)))"""
    printed = subprocess.check_output([sys.executable, "-B", "-c", program], cwd=tmp_path)
    assert printed.split() == [b"4.0", b"6.0"]


@pytest.mark.thorough
@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system does not fork")
def test_a_child_that_is_forked_after_threads_ran_still_answers():
    need_module("numba")
    program = """
import os, numpy as np
from generated.logistic_regression_numba import logistic_loss
arguments = np.ones(10**5), np.ones(10**5, bool)
wanted = logistic_loss(*arguments)
if not os.fork():
    os._exit(logistic_loss(*arguments) != wanted)
assert os.wait()[1] == 0"""
    environment = os.environ | {"NUMBA_NUM_THREADS": "2"}
    subprocess.run([sys.executable, "-c", program], cwd=ROOT, env=environment, check=True)


def test_without_numba_the_target_says_what_to_install(monkeypatch, tmp_path):
    find = importlib.util.find_spec
    monkeypatch.setattr(importlib.util, "find_spec", lambda n: None if n == "numba" else find(n))
    done = derive("build", "logistic_regression", "--target", "numba", "--out", tmp_path)
    assert done.status == 2 and "pip install numba" in done.err
