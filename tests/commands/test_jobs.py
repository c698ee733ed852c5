"""Several processes give what one gives, and none of them ends in a traceback."""

import os
import signal
import subprocess
import sys
import time

import pytest

from support import ROOT, derive, write_derivation

METHODS = ["spawn", *["fork"] * (sys.platform == "linux")]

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


# Only tasks that a worker has run count, so this process is not allowed to take any.
ONLY_IN_WORKERS = """
import multiprocessing, sys, time
from derive.cli import main
from derive.commands.workers import Workers

def result(self, task):
    while task not in self._taken and multiprocessing.active_children():
        time.sleep(0.01)
    return self._taken[task].result()

multiprocessing.set_start_method({method!r})
Workers.result = result
sys.exit(main({arguments!r}))
"""


@pytest.mark.thorough(every=2)
@pytest.mark.parametrize("method", METHODS)
def test_the_bytes_and_the_report_do_not_depend_on_the_jobs(tmp_path, method):
    file = write_derivation(tmp_path, LOSS)
    status, one, _ = derive("build", file, "--out", tmp_path, "--jobs", "1")
    assert status == 0
    arguments = ["check", str(file), "--out", str(tmp_path), "--jobs", "2"]
    status, two, err = python(ONLY_IN_WORKERS.format(method=method, arguments=arguments))
    assert (status, err) == (0, "") and one.splitlines()[:-1] == two.splitlines()[:-1]


@pytest.mark.thorough
@pytest.mark.parametrize(
    "slip", ["d.claim('c', m, 0)\nd.let('n', m + 1)", "d.let('n', besselj(m, m))\nd.let('o', m)"]
)
def test_failures_and_errors_do_not_either(tmp_path, slip):
    file = write_derivation(tmp_path, LOSS + slip)
    one, three = (run("check", file, "--jobs", jobs) for jobs in "13")
    assert one == three and one[0] != 0 and "Traceback" not in one[2]


SUBJECT = """
import multiprocessing, os, pathlib, sys, time
from derive.commands.workers import Task, Workers

class Subject:
    def state(self):
        return str(os.getpid()) if sys.argv[2] == "differs" else ""

    def meet(self, own, other):
        pathlib.Path(own).touch()
        for _ in range(3000):
            if os.path.exists(other) or not os.path.exists(own + ".waits"):
                return os.getpid()
            time.sleep(0.02)

    def die(self):
        pathlib.Path("b").touch()
        return os._exit(9) if multiprocessing.parent_process() else "here"

    def outlive(self):
        while multiprocessing.active_children():
            time.sleep(0.02)

if __name__ == "__main__":
    multiprocessing.set_start_method(sys.argv[1])
    subject, case = Subject(), sys.argv[2]
    pathlib.Path("a.waits").touch()
    here = Task(subject.outlive) if case == "differs" else Task(subject.meet, ("a", "b"))
    there = Task(subject.die) if case == "dies" else Task(subject.meet, ("b", "a"))
    with Workers([subject], 2) as workers:
        workers.start([there, here])
        first, second = workers.result(here), workers.result(there)
    print({os.getpid(): "here", "here": "here"}.get(second, "there"), first == os.getpid())
"""


@pytest.mark.parametrize(
    ("method", "case", "printed"),
    [
        *((method, "meets", "there True") for method in METHODS),
        *((method, "dies", "here True") for method in METHODS),
        ("spawn", "differs", "here False"),
    ],
)
def test_tasks_run_side_by_side_and_a_worker_that_fails_costs_only_time(
    tmp_path, method, case, printed
):
    (tmp_path / "tasks.py").write_text(SUBJECT)
    done = subprocess.run(
        [sys.executable, "tasks.py", method, case], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.stdout, done.stderr) == (f"{printed}\n", "")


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


@pytest.mark.skipif(os.name != "posix", reason="it needs process groups")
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
