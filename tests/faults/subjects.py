"""Small derivations for faults to act on, each with its own judge of whether a result changed."""

import ast
import itertools
import warnings
from functools import cache

import numpy as np
import sympy as sp

from derive.accuracy.arrays import arguments_at
from derive.authoring.derivation import record_of
from derive.codegen.backends import target_named
from derive.codegen.passes.lower import Lowering
from derive.codegen.python.module import module_source
from derive.commands.artifact import ArtifactCheck, run_source
from derive.core.symbols import Quantity
from derive.oracle.points import is_real, is_valid, mapped, ordinary_point
from derive.printing.notation import Notation
from derive.verify.proof import cancels
from derive.verify.trials import inputs_of
from derive.verify.verifier import Verifier
from faults.injection import instrumented
from symbols import SYMBOLS

_SCALES = (1, -1, 0.03, 4.7, -11.3, 61.0, -900.0)


def typed(code):
    names = {}
    exec(SYMBOLS + code, names)
    return record_of(names["d"])


def far_and_near(symbols, seeds=(101, 102)):
    """Points that no check uses."""
    for seed, scale in itertools.product(seeds, _SCALES):
        point = ordinary_point(symbols, seed)
        for var in filter(is_real, point):
            moved = {**point, var: mapped(point[var], lambda x, _, scale=scale: x * scale)}
            point = moved if is_valid(moved) else point
        yield point


class Equations:
    """Equations that hold."""

    right = None

    def __init__(self, code):
        self.code, self.record = code, typed(code)

    def __repr__(self):
        return self.code

    def build(self):
        verifier = Verifier(self.record)
        if self.right and self._working(verifier) == self._working(self.right):
            return self.right
        return verifier if all(verifier.evidence(e).holds for e in self.record.equations) else None

    def _working(self, verifier):
        works = map(verifier.sheet.work, self.record.equations)
        return [(work.steps, work.obligations, work.stuck) for work in works]

    def is_wrong(self, verifier):
        return any(
            self._differs(equation, verifier)
            for equation in self.record.equations
            if isinstance(equation, Quantity)
        )

    def _differs(self, quantity, verifier):
        if verifier.sheet.result(quantity) == self.right.sheet.result(quantity):
            return False
        symbols = inputs_of(self.right.oracle, sp.Tuple(quantity, quantity.definition))
        for point in far_and_near(symbols):
            places = self.right.oracle.places(quantity, point)
            try:
                got, wanted = (
                    each.oracle.estimates(quantity, point, places)
                    for each in (verifier, self.right)
                )
            except ArithmeticError:
                continue
            if any(a.agrees(b) is False for a, b in zip(got, wanted, strict=True)):
                return True
        return False


class Claims(Equations):
    """A true claim `f`, and a twin that is false only far from the ordinary test points."""

    def build(self):
        verifier, names = Verifier(self.record), self.record.names
        true, false = (self._is_proved(verifier, names[name]) for name in ("f", "false"))
        if false:  # only the numeric check stands in the way now
            return ["false"] if verifier.evidence(names["false"]).holds else None
        return [] if true else None

    def is_wrong(self, passed):
        return bool(passed)

    @staticmethod
    def _is_proved(verifier, claim):
        duties = [duty for duty in verifier.sheet.work(claim).obligations if duty.relation == "="]
        options = {"opaque": (), "within": None, "ties": True}
        return all(cancels(verifier.graph, duty.left, duty.right, **options) for duty in duties)


@cache
def _bench(code):
    return ArtifactCheck(Verifier(typed(code)))


class Code:
    """A derivation's exports. A new warning counts as a failure, as it does in a strict build."""

    right = None

    def __init__(self, code, target="numpy"):
        self.code, self.bench, self.target = code, _bench(code), target_named(target)
        self.verifier, self.record = self.bench.verifier, self.bench.verifier.derivation
        self._sound, self._warnings = None, set()

    def __repr__(self):
        return self.code

    def source(self):
        sheet = self.verifier.sheet
        return module_source(Lowering(sheet).programs, sheet, Notation(), self.target, "", "")

    def build(self):
        source = self.source()
        if source == self._sound:
            return self.right
        self._sound = self._sound or source
        return self._judged(source)

    def _judged(self, source):
        outputs = self._outputs(source)
        if self.right is not None and not self.is_wrong(outputs):
            return outputs
        for verdict in self.bench.check(source, self.target):
            if self.right is None:
                self._warnings.update(verdict.warnings)
            if verdict.failure or not self._warnings.issuperset(verdict.warnings):
                return None
        return outputs

    def _outputs(self, source):
        module, outputs = run_source(source, "outputs"), []
        for export in self.record.exports.values():
            function = self.target.routes(module, export)[0].call
            for point in far_and_near(export.arguments):
                try:
                    with warnings.catch_warnings(action="ignore"):
                        outputs += map(np.asarray, function(arguments_at(export, point)))
                except ValueError:
                    outputs += [np.array(np.nan)] * len(export.results)
        return outputs

    def is_wrong(self, outputs):
        """By more than a digit or two of rounding could explain."""
        return not all(
            np.allclose(got, wanted, rtol=0, atol=1e-7 * np.abs(wanted).max())
            for got, wanted in zip(outputs, self.right, strict=True)
            if np.isfinite(wanted).all()
        )


class Runtime(Code):
    """The rules are those of the helpers that a generated module carries."""

    def __init__(self, code, switch, target="numpy"):
        super().__init__(code, target)
        self._source = ast.unparse(instrumented(super().source(), None, switch))

    def build(self):
        return self._judged(self._source)
