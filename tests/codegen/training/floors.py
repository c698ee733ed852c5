"""Runs generated modules on the oldest packages that their headers allow.

    python tests/codegen/training/floors.py record FOLDER      with the project installed
    OLD/python tests/codegen/training/floors.py TARGET FOLDER  with only those packages

The first saves the NumPy modules' results. The second holds a target's modules to them.
"""

import ast
import functools
import importlib
import importlib.metadata
import inspect
import platform
import re
import shutil
import sys
import warnings
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[3]
SMALL, LARGE = 24, 40_000  # the larger is read in blocks


def known_arguments(size):
    rng = np.random.RandomState(0)  # its numbers are the same in every version
    columns = dict(zip(("scores", "s", "vector", "times"), rng.normal(size=(4, size)), strict=True))
    shapes = {"X": (size, 3), "keys": (size, 3), "logits": (size, 4), "similarities": (5, 5)}
    shapes |= {"w": 3, "W": (3, 4), "b": 4}
    return {
        **columns,
        **{name: rng.normal(size=shape) for name, shape in shapes.items()},
        **{"labels": rng.rand(size) < 0.4, "targets": rng.randint(4, size=size)},
        **{"p": rng.rand(size), "q": rng.rand(size), "points": 3, "T": 0.5},
        **{"fpr": 0.1, "tpr": 0.8, "fpr_min": 0.01, "fpr_max": 0.3},
        **{"bandwidth0": 0.3, "bandwidth1": 0.5},
    }


def modules(folder, target):
    for path in sorted(folder.glob("generated/[!_]*.py")):
        model, own = re.fullmatch(r"(\w+?)(?:_(torch|jax|numba))?", path.stem).groups("numpy")
        if own == target:
            yield model, importlib.import_module(f"generated.{path.stem}")


def calls(folder, target, sizes):
    for size in sizes:
        known = known_arguments(size)
        for model, module in modules(folder, target):
            for name in module.__all__:
                is_quadratic = size == LARGE and name.startswith(("pair", "nce"))
                if name.islower() and not name.endswith("_objective") and not is_quadratic:
                    names = inspect.signature(getattr(module, name)).parameters
                    given = {key: known[key] for key in names if key in known}
                    yield f"{model}.{name}.{size}", getattr(module, name), given


def flat(result):
    parts = result if isinstance(result, tuple) else [result]
    return np.concatenate([np.ravel(np.asarray(part)) for part in parts])


def record(folder):
    from derive.cli import main

    shutil.copytree(ROOT / "generated", folder / "generated")
    assert not main(
        ["build", str(ROOT / "tests/codegen/training/losses/indexed.py"), f"--out={folder}"]
    )
    results = {key: flat(f(**given)) for key, f, given in calls(folder, "numpy", (SMALL, LARGE))}
    np.savez(folder / "results.npz", **results)


def require_the_floors(module):
    needs = re.search(r"^# Needs (.*)", inspect.getsource(module), re.MULTILINE)[1]
    for name, least in re.findall(r"(\w+)>=(\d+\.\d+)", needs):
        found = platform.python_version() if name == "Python" else importlib.metadata.version(name)
        assert found.startswith(f"{least}."), f"{name} is {found}, and the floor is {least}"


def require_all_that_the_runtime_names():
    """Users' modules reach parts of it that these do not."""
    packages = {"np": np, "math": importlib.import_module("math")}
    for pattern in ("*.py", "shared/*.py", "numpy/*.py", "special/*.py"):
        for path in (ROOT / "derive/codegen/runtime").glob(pattern):
            for node in ast.walk(ast.parse(path.read_text("utf-8"))):
                name = ast.unparse(node) if isinstance(node, ast.Attribute) else ""
                if re.fullmatch(r"(np|_xp|math)(\.\w+)+", name):
                    first, *others = name.replace("_xp.", "np.").split(".")
                    functools.reduce(getattr, others, packages[first])


def value_and_gradient(target, function, given):
    (_, first), *others = given.items()
    if target == "jax":
        jax = importlib.import_module("jax")
        return jax.jit(jax.value_and_grad(lambda x: function(x, **dict(others))))(first)
    point = importlib.import_module("torch").tensor(first, requires_grad=True)
    value = function(point, **dict(others))
    value.backward()
    return value.detach(), point.grad


def replay(target, folder):
    for _, module in modules(folder, target):
        require_the_floors(module)
    if target == "numpy":
        require_all_that_the_runtime_names()
        warnings.simplefilter("error")
    if target == "jax":
        importlib.import_module("jax").config.update("jax_enable_x64", True)
    saved, count = np.load(folder / "results.npz"), 0
    for key, function, given in calls(folder, target, (SMALL, LARGE)[: 1 + (target != "jax")]):
        twin = ".".join(key.split(".")[:2]) + "_and_grad." + key.split(".")[2]
        if target in ("torch", "jax") and twin in saved:
            got, wanted = flat(value_and_gradient(target, function, given)), saved[twin]
        elif target == "jax" and "_and_grad" in key:
            continue  # it has just run, and each run is a compilation
        else:
            got, wanted = flat(function(**given)), saved[key]
        assert np.abs(got - wanted).max() <= 1e-11 * np.abs(wanted).max(), key
        count += 1
    assert count
    print(f"{count} calls of the {target} modules agree on the oldest packages")


if __name__ == "__main__":
    action, place = sys.argv[1], Path(sys.argv[2]).resolve()
    sys.path.insert(0, str(place))
    record(place) if action == "record" else replay(action, place)
