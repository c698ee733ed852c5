"""Right functions in the forms that people write them, functions that misbehave, and bad usage."""

import re
import shlex

import pytest

from support import ROOT, derive, need_module, write_derivation

LOGISTIC = "logistic_regression.logistic_loss"
NUMPY_ROLL = """
def f(scores, labels, fpr):
    neg, pos = scores[labels == 0], scores[labels == 1]
    z = (neg.mean() - neg.std() * NormalDist().inv_cdf(fpr) - pos.mean()) / pos.std()
    return math.erfc(-z / math.sqrt(2)) / 2
"""
RIGHT = {
    "bool labels": (
        "numpy",
        "def f(s, y): return np.logaddexp(0, np.r_[-s[y], s[~y]]).mean()",
        "bools",
    ),
    "signs": ("numpy", "def f(s, y): return np.logaddexp(0, -y * s).mean()", "-1/+1"),
    "labels first": (
        "numpy",
        "def f(y_true, y_pred): return np.mean(np.logaddexp(0, y_pred) - y_true * y_pred)",
        "y_true=labels, y_pred=scores",
    ),
    "keywords": (
        "numpy",
        "def f(x, reduce=True, *, labels): return np.logaddexp(0, -labels * x).mean()",
        "f(x=scores, labels)",
    ),
    "any arguments": ("numpy", "def f(*a): return np.logaddexp(0, -a[0] * a[1]).mean()", "numpy"),
    "prints and changes its input": (
        "numpy",
        "print('hello')\ndef f(s, y):\n print(s)\n s *= -y\n return np.logaddexp(0, s).mean()",
        "numpy",
    ),
    "a module": ("torch", "f = torch.nn.BCEWithLogitsLoss()", "0/1 floats"),
    "its own autograd": (
        "torch",
        "def f(s, y):\n v = torch.nn.functional.softplus(-y * s).mean()\n"
        " return v, torch.autograd.grad(v, s)[0]",
        "torch",
    ),
    "numpy beside torch": (
        "torch",
        "import numpy as np\ndef f(s, y): return np.logaddexp(0, -y * s).mean()",
        "numpy",
    ),
    "jit": ("jax", "@jax.jit\ndef f(s, y): return jax.nn.softplus(-y * s).mean()", "jax float64"),
    "value_and_grad": (
        "jax",
        "f = jax.value_and_grad(lambda s, y: jax.nn.softplus(-y * s).mean())",
        "jax float64",
    ),
}


@pytest.mark.thorough(every=4)
@pytest.mark.parametrize("form", RIGHT)
def test_right_functions_agree(compare, form):
    library, body, call = RIGHT[form]
    report = compare(body, LOGISTIC, library=library)
    assert (report["status"], report["verdict"]) == (0, "agrees")
    assert call in report["call"]


@pytest.mark.thorough
def test_an_unchecked_gradient_is_said_so(compare):
    assert "none was checked" in compare(NUMPY_ROLL)["detail"]
    report = compare(NUMPY_ROLL, "gaussian_roll.roll_loss_and_grad")
    assert (report["status"], report["verdict"]) == (1, "wrong shape")


def test_lost_digits_are_a_warning_that_says_where(compare):
    report = compare(
        NUMPY_ROLL.replace("math.erfc(-z", "(1 + math.erf(z").replace(") / 2", ")) / 2")
    )
    assert report["status"] == 0
    assert any("loses digits where scores separate" in line for line in report["warnings"])


@pytest.mark.thorough(every=5)
@pytest.mark.parametrize(
    "export",
    [
        "gaussian_roll.roll_loss_and_grad",
        "gaussian_roll.aoc_loss_hvp",
        "kde_roll.threshold",
        "logistic_regression.in_sample_error_hessian",
        "logistic_regression.cross_entropy",
    ],
)
def test_generated_functions_agree_without_a_warning(compare, export):
    module, name = export.split(".")
    report = compare(f"from generated.{module} import {name} as f", export)
    assert (report["status"], report["warnings"]) == (0, [])


def test_a_rate_may_have_to_be_a_tensor(compare):
    body = """
    def f(scores, y, alpha):
        neg, pos = (Normal(scores[y == k].mean(), scores[y == k].std(False)) for k in (0, 1))
        return pos.cdf(neg.icdf(1 - alpha))
    """
    report = compare(body, library="torch")
    assert report["status"] == 0 and "0-d arrays" in report["call"]
    assert need_module("torch").get_default_dtype().itemsize == 4


def test_float32_is_a_warning(compare):
    body = "def f(s, y): return torch.nn.functional.softplus(-y.float() * s.float()).mean()"
    report = compare(body, LOGISTIC, library="torch")
    assert report["status"] == 0 and "float32" in report["warnings"][0]


@pytest.mark.parametrize(("epsilon", "status"), [("1e-08", 0), ("0.001", 1)])
def test_an_epsilon_is_named(compare, epsilon, status):
    report = compare(f"EPS = {epsilon}" + NUMPY_ROLL.replace("pos.std()", "(pos.std() + EPS)"))
    assert report["status"] == status
    assert f"EPS = {epsilon}" in (report["causes"] or report["warnings"])[0]


def test_float32_does_not_hide_an_epsilon(compare):
    body = NUMPY_ROLL.replace("pos.std()", "math.sqrt(pos.astype('float32').var() + 1e-6)")
    report = compare(body)
    assert report["status"] == 0 and "1e-06 on line" in report["warnings"][0]


@pytest.mark.thorough
def test_an_optional_input_keeps_its_default(compare):
    body = NUMPY_ROLL.replace("def f", "def roll") + (
        "def f(s, y, unused=3): return np.mean([roll(s, y, k / 100) for k in range(1, 100)])"
    )
    assert compare(body, "gaussian_roll.aoc_grid_loss")["status"] == 0


@pytest.mark.parametrize(
    ("library", "result", "verdict", "detail"),
    [
        ("numpy", "s[100]", "raises", "IndexError"),
        ("numpy", "exit(0)", "raises", "SystemExit"),
        ("numpy", "float('nan')", "returns NaN", "nan"),
        ("numpy", "np.logaddexp(0, -y * s).mean(), s * np.nan", "returns NaN", "gradient"),
        ("numpy", "np.logaddexp(0, -y * s)", "wrong shape", "(7,)"),
        ("numpy", "np.logaddexp(0, -y * s).mean(), s[1:]", "wrong shape", "(6,)"),
        ("numpy", "None", "wrong shape", "NoneType"),
        ("numpy", "1j", "wrong shape", "complex"),
        ("torch", "torch.log1p(torch.exp(-y * s)).mean().detach()", "no gradient", "autodiff"),
        ("jax", "float(jax.nn.softplus(-y * s).mean())", "raises", "line 4"),
    ],
)
def test_misbehaviour_is_reported_as_such(compare, library, result, verdict, detail):
    report = compare(f"def f(s, y): return {result}", LOGISTIC, library=library)
    assert (report["status"], report["verdict"]) == (1, verdict)
    assert detail in report["detail"]


@pytest.mark.parametrize(
    ("body", "export", "words"),
    [
        ("def g(s, y): pass", LOGISTIC, "it defines g"),
        ("def f(s, y)", LOGISTIC, "not valid Python"),
        ("import absent_module", LOGISTIC, "ModuleNotFoundError"),
        ("f = 3", LOGISTIC, "not a function"),
        ("def f(s): pass", LOGISTIC, "nothing takes 'labels'"),
        ("def f(s, y, weights): pass", LOGISTIC, "nothing is given for 'weights'"),
        ("def f(s, y): pass", "logistic_regression", "WHAT.EXPORT"),
        ("def f(s, y): pass", "logistic_regression.loss", "logistic_loss"),
        ("def f(s, y): pass", "absent.loss", "unknown derivation"),
    ],
)
def test_bad_usage_is_one_line(compare, body, export, words):
    report = compare(body, export)
    assert report["status"] == 2
    assert words in report["err"] and report["err"].count("\n") == 1


def test_an_unverified_result_is_no_reference(compare, tmp_path):
    derivation = write_derivation(
        tmp_path, 'd.export("m", [s], [d.let("m", batch.mean(s), by=[batch.mean(2 * s)])])'
    )
    report = compare("def f(s): return 2 * s.mean()", f"{derivation}.m")
    assert report["status"] == 2 and "not verified" in report["err"]


@pytest.mark.thorough
def test_the_manual_shows_real_output(monkeypatch):
    monkeypatch.chdir(ROOT)
    manual = (ROOT / "docs/compare.md").read_text(encoding="utf-8")
    sessions = re.findall(r"```console\n\$ derive (.*?)\n(.*?)```", manual, re.S)
    assert len(sessions) == 2

    def outline(text):  # the digits that rounding spoils vary between machines
        return re.sub(r"(is|least) \d[\d.e+-]*", "", text)

    for command, shown in sessions:
        assert outline(derive(*shlex.split(command)).out) == outline(shown)
