"""Holds generated code to the same text in mpmath, allowing for what rounding the inputs does."""

import random
from functools import cache

import numpy as np
from mpmath import mp, mpf

from derive.authoring.loading import load
from derive.calculus.worksheet import Worksheet
from derive.codegen.passes.lower import Lowering
from derive.codegen.python.module import module_source
from derive.commands.artifact import run_source
from derive.printing.notation import Notation

REALS, POSITIVES = "xhabc", "rkn"
_DECLARATIONS = f"""\
from sympy import *
from derive import *
d = Derivation("cancelling")
{", ".join(REALS)} = (d.given(name) for name in "{REALS}")
{", ".join(POSITIVES)} = (d.given(name, Interval.open(0, oo)) for name in "{POSITIVES}")
"""


def arguments_of(text):
    return [name for name in REALS + POSITIVES if name in compile(text, "", "eval").co_names]


class Compiled:
    """Each formula as `f_NAME_loss` and `f_NAME_loss_and_grad`, with no artifact check."""

    def __init__(self, formulas, folder, slopes=False):
        lines = [_DECLARATIONS]
        for name, text in formulas.items():
            inputs = f"[{', '.join(arguments_of(text))}]"
            value = f'[d.let("v_{name}", {text})]'
            options = f'"f_{name}_loss", {inputs}, {value}, wrt={inputs}'
            lines.append(
                f"d.export({options})" if slopes else f'd.export("f_{name}", {inputs}, {value})'
            )
        path = folder / "cancelling.py"
        path.write_text("\n".join(lines), "utf-8")
        self.sheet = Worksheet(load(str(path)).derivation)
        self.programs, self.suffix = Lowering(self.sheet).programs, "_loss_and_grad" * slopes
        self.module = cache(lambda target: run_source(self.source(target), f"c{target.suffix}"))

    def source(self, target):
        return module_source(self.programs, self.sheet, Notation(), target, "", "")

    def function(self, name, target, single=False):
        export = self.sheet.derivation.exports[f"f_{name}{self.suffix}"]
        routes = target.routes(self.module(target), export)
        return next(route.call for route in routes if route.single == single)


def _bounded(function):
    def call(x):
        if abs(x) > 1e7:
            raise OverflowError
        return function(x)

    return call


_NAMES = {
    **{name: getattr(mp, name) for name in dir(mp) if name[0] != "_"},
    **{name: _bounded(getattr(mp, name)) for name in ("sinh", "cosh", "erfc")},
    "exp": lambda x: mp.exp(x) if abs(x) < 1e120 else _bounded(mp.exp)(x),
    "E": mp.e,
    "Phi": mp.ncdf,
    "phi": mp.npdf,
}


def points(text, count, decades):
    """Magnitudes up to 10**decades either way, many of them mild, and inputs that nearly meet."""
    rng, names = random.Random(text), arguments_of(text)
    for k in range(count):
        point = {}
        for name in names:
            reach = rng.choice([decades, min(decades, 18), min(decades, 6), 1.5])
            sign = rng.choice([1, -1]) if name in REALS else 1
            point[name] = sign * 10 ** rng.uniform(-reach, reach)
        if k % 6 == 5:
            first, second = rng.choice(names), rng.choice(names)
            centre = 1 if first == second else abs(point[second])
            point[first] = centre * (1 + 10 ** rng.uniform(-min(decades, 12), -1))
        if "n" in point:  # a count
            point["n"] = float(round(max(point["n"], 1 / point["n"])))
        yield point


def reference(text, point, slopes):
    """Each result, and what one rounding of every input changes it by, as a multiple of that."""
    code, span = compile(text, "", "eval"), max(abs(mp.log10(abs(x))) for x in point.values())

    def value(at):
        result = eval(code, _NAMES, at)
        if not isinstance(result, mpf) or not mp.isfinite(result):
            raise ArithmeticError
        return result

    def moved(at, name, step):
        return at | {name: at[name] * (1 + step)}

    def results(at):
        step = mpf(10) ** -int(25 + span)
        rises = (value(moved(at, x, step)) - value(moved(at, x, -step)) for x in at if slopes)
        return [
            value(at),
            *(rise / (2 * step * x) for rise, x in zip(rises, at.values(), strict=False)),
        ]

    tails = 330 * any(20 < abs(x) < 1e5 for x in point.values()) * ("gamma" not in text)
    with mp.workdps(int(90 + (3 + len(point) + 2 * slopes) * span + tails)):
        at = {name: mpf(x) for name, x in point.items()}
        true, step = results(at), mpf(2) ** -53
        nearby = [results(moved(at, name, step)) for name in at]
        return [(x, sum(abs(other[k] - x) for other in nearby) / step) for k, x in enumerate(true)]


@cache
def references(text, count, decades, slopes, dtype):
    """At the points where the formula is defined and all its results are in range."""
    found = []
    for point in points(text, count, decades):
        point = {name: float(dtype(x)) for name, x in point.items()}
        try:
            results = reference(text, point, slopes)
        except (ArithmeticError, ValueError, TypeError):
            continue
        if all(abs(x) < float(np.finfo(dtype).max) / 1e6 for x, _ in results):
            found.append((point, results))
    assert len(found) > count // 5
    return found


def errors(function, text, count=60, decades=100, slopes=False, dtype=np.float64):
    """At each point, the worst error relative to the result and its conditioning, and its story."""
    floor = float(np.finfo(dtype).tiny / np.finfo(dtype).eps) * 1e3
    for point, results in references(text, count, decades, slopes, dtype):
        try:
            got = [
                float(x[0]) for x in function({k: np.full(2, x, dtype) for k, x in point.items()})
            ]
        except ValueError:
            got = [np.nan] * len(results)
        sizes = [
            float(abs(x - true) / (abs(true) + drift + floor)) if np.isfinite(x) else np.inf
            for x, (true, drift) in zip(got, results, strict=True)
        ]
        k = int(np.argmax(sizes))
        yield sizes[k], f"result {k} is {got[k]} for {float(results[k][0])} at {point}"
