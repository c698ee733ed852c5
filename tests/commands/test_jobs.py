"""Several processes give what one gives, and none of them ends in a traceback."""

import os
import signal
import subprocess
import sys
import time

import pytest

from support import ROOT, write_derivation

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks workers")

COMMAND = [sys.executable, "-m", "derive"]
LOSS = """
m = d.let("m", batch.mean(s), layout=partial(batch.sum(s**2), s) * 0 + batch.sum(s) / batch.size)
d.export("my_loss", [s], [d.let("loss", batch.mean(log(1 + exp(s - m))))])
"""


def run(*arguments):
    done = subprocess.run([*COMMAND, *arguments], cwd=ROOT, capture_output=True, text=True)
    return done.returncode, done.stdout, done.stderr


def python(program):
    done = subprocess.run([sys.executable, "-c", program], cwd=ROOT, capture_output=True, text=True)
    return done.returncode, done.stdout, done.stderr


def test_the_bytes_and_the_report_do_not_depend_on_the_jobs(tmp_path):
    file = write_derivation(tmp_path, LOSS)
    status, one, _ = run("build", file, "--out", tmp_path, "--jobs", "1")
    assert status == 0
    status, three, _ = run("check", file, "--out", tmp_path, "--jobs", "3")
    assert status == 0 and one.splitlines()[:-1] == three.splitlines()[:-1]


@pytest.mark.thorough
@pytest.mark.parametrize(
    "slip", ["d.claim('c', m, 0)\nd.let('n', m + 1)", "d.let('n', besselj(m, m))\nd.let('o', m)"]
)
def test_failures_and_errors_do_not_either(tmp_path, slip):
    file = write_derivation(tmp_path, LOSS + slip)
    one, three = (run("check", file, "--jobs", jobs) for jobs in "13")
    assert one == three and one[0] != 0 and "Traceback" not in one[2]


def test_tasks_run_at_the_same_time_and_a_lost_worker_is_named():
    _, out, err = python(
        "import multiprocessing, os\n"
        "from derive.commands.workers import Workers\n"
        "both = multiprocessing.Barrier(2, timeout=60)\n"
        "tasks = [lambda: both.wait(), lambda: both.wait()]\n"
        "with Workers(tasks, [], 2) as workers: print(sorted(map(workers.result, tasks)))\n"
        "tasks = [lambda: os._exit(9), lambda: 0]\n"
        "with Workers(tasks, [], 2) as workers: workers.result(tasks[0])"
    )
    assert out == "[0, 1]\n" and "a worker process ended with status 9" in err


def test_an_interrupt_while_sympy_loads():
    status, _, err = python(
        "import os, sys\n"
        "from derive.cli import main\n"
        "assert 'sympy' not in sys.modules\n"
        "def hook(event, details):\n"
        "    if event == 'import' and details[0] == 'sympy.polys': os.kill(os.getpid(), 2)\n"
        "import signal; signal.signal(2, signal.default_int_handler)\n"
        "sys.addaudithook(hook); sys.argv[1:] = ['check']; main()"
    )
    assert (status, err) == (130, "derive: interrupted\n")


def test_an_interrupt_ends_the_workers_too():
    with subprocess.Popen(
        [*COMMAND, "check", "kde_roll", "--jobs", "2"],
        cwd=ROOT,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        process_group=0,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert process.stdout.readline() == b"kde_roll\n" and process.stdout.readline()
        os.killpg(process.pid, signal.SIGINT)
        assert process.communicate()[1] == b"derive: interrupted\n" and process.returncode == 130
    time.sleep(0.05)
    with pytest.raises(ProcessLookupError):
        os.killpg(process.pid, 0)


def test_a_fault_of_our_own_is_one_line_that_names_the_equation(tmp_path):
    file = write_derivation(tmp_path, LOSS)
    status, _, err = python(
        "import sys\n"
        "from derive.cli import main\n"
        "from derive.verify.trials import Trials\n"
        f"Trials.first = None; sys.argv[1:] = ['check', '{file}']; sys.exit(main())"
    )
    assert status == 2 and err.count("\n") == 1
    assert "internal error: TypeError" in err and "mine.py:7" in err
