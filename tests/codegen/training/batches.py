"""Inputs for every built-in function, and the NumPy module's answers to hold the others to."""

import importlib
import inspect

import numpy as np

MODELS = ("gaussian_roll", "kde_roll", "logistic_regression")
NUMBERS = {
    "fpr": 0.1,
    "tpr": 0.8,
    "fpr_min": 0.01,
    "fpr_max": 0.3,
    "bandwidth0": 0.3,
    "bandwidth1": 0.5,
    "points": 7,
}


def module(model, target="numpy"):
    suffix = "" if target == "numpy" else f"_{target}"
    return importlib.import_module(f"generated.{model}{suffix}")


FUNCTIONS = [
    (model, name)
    for model in MODELS
    for name in module(model).__all__
    if name.islower() and not name.endswith("_objective")
]
LOSSES = [(model, name) for model, name in FUNCTIONS if (model, f"{name}_and_grad") in FUNCTIONS]


def batch(size=24, seed=0):
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.arange(size) < size // 3).astype(np.int64)
    return rng.normal(size=size) + labels, labels


def arguments(model, name, size=24, seed=0):
    """Ordinary arguments by name, in order. A loss's gradient is in the first."""
    rng = np.random.default_rng(seed + 1)
    scores, labels = batch(size, seed)
    known = NUMBERS | {
        "scores": scores,
        "labels": labels,
        "s": scores,
        "vector": rng.normal(size=size),
        "w": rng.normal(size=3),
        "X": rng.normal(size=(size, 3)),
        "p": rng.random(size),
        "q": rng.random(size),
    }
    parameters = inspect.signature(getattr(module(model), name)).parameters
    return {key: known[key] for key in parameters if key in known}


def converted(values, convert):
    return {key: convert(x) if isinstance(x, np.ndarray) else x for key, x in values.items()}


def parts(result):
    return list(result) if isinstance(result, tuple) else [result]


def expected(model, name, values):
    return parts(getattr(module(model), name)(**values))


def assert_close(got, wanted, tolerance=1e-12):
    """Relative to the largest entry. Shapes must agree, and NaN fails."""
    got, wanted = np.asarray(got, np.float64), np.asarray(wanted, np.float64)
    assert got.shape == wanted.shape
    assert np.abs(got - wanted).max(initial=0) <= tolerance * np.abs(wanted).max(initial=0)


def bad_values():
    """By name: what replaces ordinary arguments of roll_loss, and a word of the message."""
    scores, labels = batch()
    first = np.arange(len(scores)) == np.argmin(labels)
    return {
        "NaN": ({"scores": np.where(first, np.nan, scores)}, "scores must be finite"),
        "infinity": ({"scores": np.where(first, -np.inf, scores)}, "scores must be finite"),
        "swapped": ({"scores": labels, "labels": scores}, "labels must be"),
        "labels 1/2": ({"labels": labels + 1}, "labels must be"),
        "three labels": ({"labels": np.where(first, -1, labels)}, "labels must be"),
        "label 255": ({"labels": np.where(labels, 1, 255).astype(np.uint8)}, "labels must be"),
        "no positives": ({"labels": 0 * labels}, "class is absent"),
        "one positive": ({"labels": first}, "sigma_floor"),
        "constant class": ({"scores": np.where(labels, 0.1, scores)}, "sigma_floor"),
        "rate 0": ({"fpr": 0.0}, "fpr must be"),
        "rate 1": ({"fpr": 1.0}, "fpr must be"),
        "rate NaN": ({"fpr": np.nan}, "fpr must be"),
        "negative floor": ({"sigma_floor": -1.0}, "sigma_floor must be"),
    }


def bad_forms():
    """The same, for what shows in a shape or a type."""
    scores, labels = batch()
    return {
        "complex": ({"scores": scores + 1j}, "scores must be real"),
        "two columns": ({"scores": np.c_[scores, scores]}, "scores must have shape"),
        "one score": ({"scores": np.array(1.0)}, "scores must have shape"),
        "empty": ({"scores": scores[:0], "labels": labels[:0]}, "scores is empty"),
        "lengths": ({"labels": labels[1:]}, "differ in length"),
        "text": ({"labels": ["yes"] * len(labels)}, "labels must hold real numbers"),
        "two rates": ({"fpr": np.array([0.1, 0.2])}, "fpr must be a single number"),
    }


def other_forms():
    """Legitimate ways to pass the ordinary batch."""
    scores, labels = batch()
    return {
        "bool labels": {"labels": labels == 1},
        "signed labels": {"labels": 2 * labels - 1},
        "uint8 labels": {"labels": labels.astype(np.uint8)},
        "float labels": {"labels": labels.astype(np.float32)},
        "list of labels": {"labels": labels.tolist()},
        "column of labels": {"labels": labels[:, None]},
        "column of scores": {"scores": scores[:, None]},
        "integer scores": {"scores": (10 * scores).astype(np.int32)},
        "rate as an array": {"fpr": np.array(0.1)},
        "floor": {"scores": np.where(labels, 0.1, scores), "sigma_floor": 0.25},
    }
