"""Users' derivations. Building holds every function to the oracle; these add the derivatives."""

import importlib.util
from dataclasses import replace

import numpy as np
import pytest

from codegen.training import batches
from codegen.training.batches import assert_close
from derive.commands.artifact import ArtifactCheck
from support import ROOT, derive, import_file, need_module, write_derivation

torch, jax = need_module("torch"), need_module("jax")

BODY = """
    weights = batch.column("weights", Interval.open(0, oo))
    vector = batch.column("vector")
    t, k = d.given("t"), d.given("k", Interval(1, 3))
    positives = batch.where(y, +1)

    centre = d.root("centre", t, batch.mean(weights * tanh(s - t)), 0)
    d.export("root_loss", [s, y, weights], [d.let("robust", positives.mean((s - centre) ** 2))])

    mean = d.let("mean", batch.mean(s))
    spread = d.let("spread", sqrt(batch.mean((s - mean) ** 2)))
    skew = d.let("skew", batch.mean(((s - mean) / spread) ** 3))
    d.export("skew_loss", [s], [skew])
    d.export("skew_loss_hvp", [s, vector], [d.let("impostor", s * vector)])

    probit = d.let("probit", batch.mean(-log(Phi(k * y * s))))
    slope = d.diff("slope", probit, s)
    d.export("probit_loss_and_grad", [s, y, k], [probit, slope])
    d.export("curvature", [vector, s, y, k], [d.diff("bend", slope, s, along=vector)])

    soft = d.let("soft", log(positives.mean(exp(-k * s))) + batch.mean(Max(0, 1 - y * s)))
    d.export("soft_and_grad", [s, y, k], [soft, d.diff("soft_slope", soft, k)])

    wave = d.let("wave", sin(t) * k)
    d.export("wave_and_grad", [t, k], [wave, d.diff("wave_slope", wave, t)])
"""


@pytest.fixture(scope="module")
def modules(tmp_path_factory):
    folder = tmp_path_factory.mktemp("user")
    files = write_derivation(folder, BODY), ROOT / "docs/examples/focal.py"
    targets = ("--target=numpy", "--target=torch", "--target=jax")
    outcome = derive("build", *files, "--out", folder, *targets)
    assert outcome.status == 0, outcome.out + outcome.err
    return {path.stem: import_file(path) for path in (folder / "generated").glob("*.py")}


def torch_gradient(function, values, wrt):
    tensors = {key: torch.tensor(np.asarray(x)) for key, x in values.items()}
    point = tensors[wrt].requires_grad_()
    return torch.autograd.grad(function(**tensors).sum(), point)[0]


def jax_gradient(function, values, wrt):
    with jax.enable_x64(True):
        return np.asarray(jax.grad(lambda x: function(**values | {wrt: x}).sum())(values[wrt]))


SCORES, LABELS = batches.batch()
CASES = [
    ("focal", "focal_loss", {"scores": SCORES, "labels": LABELS, "gamma": 2.0}, "scores"),
    ("mine", "root_loss", {"scores": SCORES, "labels": LABELS, "weights": SCORES**2}, "scores"),
    ("mine", "skew_loss", {"scores": SCORES}, "scores"),
    ("mine", "probit_loss", {"scores": 9 * SCORES, "labels": LABELS, "k": 2.0}, "scores"),
    ("mine", "soft", {"scores": SCORES, "labels": LABELS, "k": 2.0}, "k"),
    ("mine", "wave", {"t": SCORES, "k": 2.0}, "t"),
]


def test_both_frameworks_get_the_derived_gradient(modules):
    for model, name, values, wrt in CASES:
        wanted = getattr(modules[model], f"{name}_and_grad")(**values)[1]
        for target, gradient in (("torch", torch_gradient), ("jax", jax_gradient)):
            function = getattr(modules[f"{model}_{target}"], name)
            assert_close(gradient(function, values, wrt), wanted)


def test_a_second_column_has_no_gradient_and_says_so(modules):
    _, name, values, _ = CASES[1]
    for target, gradient in (("torch", torch_gradient), ("jax", jax_gradient)):
        with pytest.raises(NotImplementedError, match="no derived gradient in weights"):
            gradient(getattr(modules[f"mine_{target}"], name), values, "weights")


def test_a_hessian_product_is_known_by_its_definition_and_not_by_its_name(modules):
    module, point = modules["mine_torch"], torch.tensor(SCORES, requires_grad=True)
    assert torch.autograd.gradgradcheck(lambda x: module.probit_loss(x, LABELS, 2), point)
    with pytest.raises(NotImplementedError, match="no derived Hessian-vector product"):
        torch.autograd.functional.hessian(module.skew_loss, point)


def test_a_name_that_the_runtime_imports_is_refused(tmp_path):
    path = write_derivation(tmp_path, 'd.export("partial", [s], [d.let("m", batch.mean(s))])')
    outcome = derive("build", path, "--out", tmp_path, "--target", "jax")
    assert outcome.status == 2
    assert "needs the name 'partial'" in outcome.err


@pytest.mark.parametrize("target", ["torch", "jax"])
def test_a_missing_framework_gives_the_install_command(target, tmp_path, monkeypatch):
    find = importlib.util.find_spec
    monkeypatch.setattr(
        importlib.util, "find_spec", lambda name, *rest: None if name == target else find(name)
    )
    outcome = derive("build", "--out", tmp_path, "--target", target)
    assert outcome.status == 2
    assert "pip install" in outcome.err and target in outcome.err


def test_a_derivative_that_nobody_asked_for_does_not_depend_on_strict(tmp_path, monkeypatch):
    """Its warning becomes a note, and it stays in the module."""
    check = ArtifactCheck.check

    def warning(self, *arguments):
        (verdict, *others) = check(self, *arguments)
        if verdict.function.startswith("_"):
            fault = (
                {"failure": "loses digits"} if self.verifier.strict else {"warnings": ["is off"]}
            )
            verdict = replace(verdict, **fault)
        return [verdict, *others]

    monkeypatch.setattr(ArtifactCheck, "check", warning)
    path = write_derivation(tmp_path, 'd.export("twice", [s], [d.let("double", 2 * s)])')
    outcome = derive("build", path, "--out", tmp_path, "--target=torch", "--strict", "--jobs=1")
    assert outcome.status == 0 and "_twice_slopes() is off" in outcome.out
    module = import_file(tmp_path / "generated/mine_torch.py")
    assert torch_gradient(module.twice, {"scores": SCORES}, "scores").tolist() == [2] * len(SCORES)
