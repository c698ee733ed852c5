"""The examples that docs/frameworks.md and docs/recipes.md show."""

import re

from support import ROOT, import_file, need_module

torch = need_module("torch")


def test_the_snippets_run():
    need_module("jax")
    text, names = (ROOT / "docs/frameworks.md").read_text("utf-8"), {}
    torch.manual_seed(0)
    for snippet in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(snippet, names)
    assert names["net"].weight.grad.any() and names["gradient"].any()
    assert 0 < names["loss"] < 1
    assert 0 < names["step"](names["net"], names["rows"], names["labels"]) < 1


def test_every_recipe_finds_the_malignant_tumours():
    for name in ("jax", "xgboost", "lightgbm"):
        need_module(name)
    area = need_module("sklearn.metrics").roc_auc_score
    text, names, areas = (ROOT / "docs/recipes.md").read_text("utf-8"), {}, []
    for snippet in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(snippet, names)
        if "scores" in names:
            areas.append(area(names["y_test"], names.pop("scores")))
    assert len(areas) == 6 and min(areas) > 0.95, areas


def test_the_network_learns_with_both_losses(tmp_path, capsys):
    need_module("sklearn")
    need_module("matplotlib")
    example = import_file(ROOT / "docs/examples/train_network.py")
    example.main(["--splits=1", "--epochs=15", f"--plot={tmp_path / 'roc.png'}"])
    areas = re.findall(r"AUC ([\d.]+)", capsys.readouterr().out)
    assert len(areas) == 2 and min(map(float, areas)) > 0.95
    assert (tmp_path / "roc.png").read_bytes().startswith(b"\x89PNG")
