"""Breaks the rules in some source files one at a time, and sees what a build makes of it.

A rule is a `return` statement or a lambda, so a new one is covered without being listed. Breaking
it spoils what it returns: a formula is scaled, a truth is negated, an unknown sign is positive.
To cover more files, give `campaign` their paths and subjects that use their rules.
"""

import ast
import builtins
import contextlib
import gc
import itertools
import types
from collections import Counter
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path

import sympy as sp

from derive.core.deadline import OutOfTime, deadline

HOOK = "_fault_hook"
CAUGHT, HARMLESS, MISSED, UNREACHED = "caught", "harmless", "missed", "unreached"
_SECONDS = 10  # a broken rule may go round in circles
_MOST_SUBJECTS = 3  # to try a rule on, for want of one that it harms


def spoiled(value):
    """A wrong value of the same kind, or `value` itself if it has none."""
    if isinstance(value, bool):
        return not value
    if isinstance(value, sp.Expr):
        return value * sp.Rational(1001, 1000) if value != 0 else sp.Rational(1, 1000)
    if isinstance(value, Fraction):
        return 2 * value
    if isinstance(value, float) or "float" in str(getattr(value, "dtype", "")):
        return value * 1.001
    if isinstance(value, str) and value in ("+", "0+"):
        return None if value == "+" else "+"
    if type(value) in (tuple, list, dict):
        old = list(value.values() if isinstance(value, dict) else value)
        new = list(map(spoiled, old))
        if any(a is not b for a, b in zip(old, new, strict=True)):
            return type(value)(zip(value, new, strict=True) if isinstance(value, dict) else new)
    return value


class Switch:
    """What an instrumented rule returns passes through here."""

    def __init__(self):
        self.rules, self.broken = [], None
        self.run, self.reached = set(), set()  # the second, with a value that can be spoiled

    def __call__(self, rule, value):
        if self.broken is None:
            self.run.add(rule)
            if rule not in self.reached and spoiled(value) is not value:
                self.reached.add(rule)
            return value
        return spoiled(value) if rule == self.broken else value

    @contextlib.contextmanager
    def breaking(self, rule):
        self.broken = rule
        try:
            yield
        finally:
            self.broken = None


class _Instrument(ast.NodeTransformer):
    def __init__(self, switch, name):
        self.switch, self.name, self.scope = switch, name, []
        self.counts = Counter()

    def visit_FunctionDef(self, node):
        self.scope.append(node.name)
        self.generic_visit(node)
        self.scope.pop()
        return node

    def visit_Return(self, node):
        self.generic_visit(node)
        if node.value is not None and getattr(node.value, "value", True) is not None:
            node.value = self._hooked(node.value)
        return node

    def visit_Lambda(self, node):
        self.generic_visit(node)
        node.body = self._hooked(node.body)
        return node

    def _hooked(self, value):
        scope = ".".join(self.scope) or "lambda"
        self.counts[scope] += 1
        if self.name is None and (not scope.startswith("_") or not self.scope):
            return value  # of a generated module, only the helpers, which all modules share
        rule = f"{scope} #{self.counts[scope]}"
        rule += f" ({self.name}:{value.lineno})" if self.name else ""
        self.switch.rules.append(rule)
        call = ast.Call(ast.Name(HOOK, ast.Load()), [ast.Constant(rule), value], [])
        return ast.copy_location(call, value)


def instrumented(source, name, switch):
    return ast.fix_missing_locations(_Instrument(switch, name).visit(ast.parse(source)))


def _codes(code):
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _codes(constant)


@contextlib.contextmanager
def installed(switch, paths=()):
    """The functions that were loaded from these files run instrumented code for a while."""
    replacements, caches = {}, []
    for path in paths:
        source = Path(path).read_text(encoding="utf-8")
        tree = instrumented(source, "/".join(Path(path).parts[-2:]), switch)
        old, new = (_codes(compile(each, str(path), "exec")) for each in (source, tree))
        replacements |= {(str(path), a): b for a, b in zip(old, new, strict=True)}
    originals = {}
    for thing in gc.get_objects():
        if type(thing) is types.FunctionType:
            if new := replacements.get((thing.__code__.co_filename, thing.__code__)):
                originals[thing], thing.__code__ = thing.__code__, new
        elif type(thing).__name__ == "_lru_cache_wrapper":
            if thing.__module__.startswith("derive."):
                caches.append(thing)

    def forget():
        if any(Path(path).parent.name == "functions" for path in paths):  # SymPy calls those
            sp.core.cache.clear_cache()
        for cache in caches:
            cache.cache_clear()

    setattr(builtins, HOOK, switch)
    try:
        yield forget
    finally:
        delattr(builtins, HOOK)
        for function, code in originals.items():
            function.__code__ = code
        forget()


@dataclass
class Tally:
    outcomes: dict = field(default_factory=dict)

    def rules(self, outcome):
        return [rule for rule, own in self.outcomes.items() if own == outcome]

    def __str__(self):
        counts = Counter(self.outcomes.values())
        return ", ".join(f"{counts[each]} {each}" for each in (CAUGHT, HARMLESS, MISSED, UNREACHED))


def campaign(paths, subjects, every=1, switch=None):
    """Break each rule, or one in `every`, on subjects that use it.

    A subject's `build()` gives its product, or None if a check fails. Its `is_wrong(product)` says,
    with no rule broken, whether that differs from what the first build gave. A rule whose fault
    changes a result and is not caught has been missed.
    """
    switch, users, tally = switch or Switch(), {}, Tally()
    with installed(switch, paths) as forget:
        for subject in subjects:
            forget()
            switch.reached = set()
            subject.right = subject.build()
            assert subject.right is not None, f"{subject} fails with no rule broken"
            for rule in switch.reached:
                users.setdefault(rule, []).append(subject)
        plumbing = switch.run - users.keys()
        for rule in [rule for rule in dict.fromkeys(switch.rules) if rule not in plumbing][::every]:
            outcomes = set()
            for subject in itertools.islice(users.get(rule, ()), _MOST_SUBJECTS):
                forget()
                with switch.breaking(rule):
                    try:
                        with deadline(_SECONDS):
                            product = subject.build()
                    except (Exception, OutOfTime):  # the command fails, and writes nothing
                        product = None
                forget()
                is_wrong = product is not None and subject.is_wrong(product)
                outcomes.add(CAUGHT if product is None else MISSED if is_wrong else HARMLESS)
                if outcomes != {HARMLESS}:
                    break
            ranked = (each for each in (MISSED, CAUGHT, HARMLESS) if each in outcomes)
            tally.outcomes[rule] = next(ranked, UNREACHED)
    print(f"\n{tally}")
    return tally
