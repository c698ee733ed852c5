"""Finds the parts of a program that are arithmetic on single entries, and has each one mended.

Each is put in standard symbols first, so the result depends on no name and on no other formula.
"""

import math
from collections import Counter
from collections.abc import Callable

import sympy as sp
from sympy import Expr

from derive.calculus.rewriting import rebuild
from derive.codegen.passes import primitives as p
from derive.codegen.passes.accuracy.forms import parts_of
from derive.codegen.passes.accuracy.rounding import is_modelled
from derive.codegen.passes.accuracy.sampling import Domain
from derive.codegen.passes.accuracy.search import mended
from derive.codegen.passes.formulas import Formulas
from derive.codegen.passes.stable.terms import is_positive, span
from derive.core import nodes
from derive.core.indices import Size
from derive.core.memo import memoised
from derive.core.symbols import Labels, Quantity
from derive.core.variable import Var

_MOST_LEAVES, _MOST_PARTS = 7, 120
_SHIFTS = ("peak", "margin")


class Accuracy:
    """`prepare` gives a temporary's formula as it is just before this pass."""

    def __init__(self, formulas: Formulas, prepare: Callable[[Expr], Expr]) -> None:
        self.formulas, self.prepare = formulas, prepare

    def _is_arithmetic(self, node: Expr) -> bool:
        if not node.args or not isinstance(node, Expr) or not is_modelled(node):
            return False
        # A shifted exponential is at most 1, which its argument alone does not show.
        shifts = node.atoms(p.Peak, Quantity) if isinstance(node, sp.exp) else ()
        hints = self.formulas.hints
        return not any(isinstance(x, p.Peak) or hints.get(x) in _SHIFTS for x in shifts)

    @memoised
    def _open(self, expr: Expr) -> Expr:
        formulas = self.formulas
        if (
            isinstance(expr, Quantity)
            and expr not in formulas.origin
            and expr not in formulas.hints
        ):
            if self._is_arithmetic(definition := self.prepare(expr.definition)):
                if len(list(self._walk(opened := self._open(definition)))) < _MOST_PARTS / 3:
                    return opened
        return rebuild(expr, self._open) if self._is_arithmetic(expr) else expr

    def _names(self, expr: Expr) -> dict[Expr, Expr]:
        """The temporaries that were written out in it, by their formulas."""
        found: dict[Expr, Expr] = {}
        for part in self._walk(expr):
            if isinstance(part, Quantity) and self._open(part) != part:
                found |= {**self._names(self.prepare(part.definition)), self._open(part): part}
        return found

    def _walk(self, expr: Expr) -> list[Expr]:
        inner = expr.args if self._is_arithmetic(expr) else ()
        return [*(part for arg in inner for part in self._walk(arg)), expr]

    @memoised
    def __call__(self, expr: Expr) -> Expr:
        if expr.is_Relational or expr.is_number or isinstance(expr, nodes.Read):
            return expr
        if not self._is_arithmetic(expr):
            return rebuild(expr, self)
        opened = self._open(expr)
        parts = self._walk(opened)
        uses = [x for x in parts if not self._is_arithmetic(x) and not x.is_number]
        leaves = sorted(dict.fromkeys(uses), key=_seniority)
        if len(leaves) > _MOST_LEAVES or len(set(parts)) > _MOST_PARTS:
            return rebuild(expr, self)
        inner = {leaf: self(leaf) for leaf in leaves}
        symbols = {leaf: _symbol(leaf, k) for k, leaf in enumerate(leaves)}
        formula = opened.xreplace(symbols)
        if _may_fail(formula, len(uses)) and not formula.has(sp.oo, -sp.oo):
            domains = tuple((symbols[leaf], _domain(leaf)) for leaf in leaves)
            if (better := mended(formula, domains)) != formula:
                better = _sealed(better).xreplace({symbols[leaf]: leaf for leaf in leaves})
                return better.xreplace({**inner, **self._names(expr)})
        return expr.xreplace(inner)


def _may_fail(formula: Expr, uses: int) -> bool:
    """It cannot, if each input is read once and all arithmetic comes before a single call."""
    nested = (
        arg
        for part in parts_of(formula)
        if not part.is_Mul and not part.is_number
        for arg in part.args
        if not arg.is_number
    )
    return uses > len(formula.free_symbols) or any(x.has(sp.Function, sp.Pow) for x in nested)


def _seniority(leaf: Expr) -> tuple[int, ...]:
    """An order that follows the declarations."""
    variables = (var for var in leaf.atoms(Var) if not isinstance(var, Quantity))
    return int(bool(leaf.args) or isinstance(leaf, Quantity)), *sorted(x.serial for x in variables)


def _symbol(leaf: Expr, k: int) -> Expr:
    signs = {"positive": is_positive(leaf), "nonnegative": is_positive(leaf, True)}
    return sp.Symbol(f"x{k}", real=True, **{sign: True for sign, holds in signs.items() if holds})


def _domain(leaf: Expr) -> Domain:
    low, high = (float(end) for end in span(leaf)[:2])
    source = leaf.args[0] if isinstance(leaf, nodes.Read) else leaf
    if isinstance(source, Labels | sp.exp):
        return Domain(0.5, 1, False) if isinstance(source, Labels) else Domain(0, 1, False)
    if isinstance(source, Size):
        return Domain(1, math.inf, False, True)
    is_input = isinstance(source, Var) and not isinstance(source, Quantity)
    low = max(low, 0) if is_positive(leaf, True) else low
    return Domain(low, high, is_input, is_input and source.is_whole)


def _sealed(expr: Expr) -> Expr:
    """With each careful form as a function of what the plain one has computed."""
    if not isinstance(expr, p.Patched):
        return rebuild(expr, _sealed)
    known = {part for side in (expr.plain, expr.test) for part in parts_of(side, careful=False)}
    arguments: dict[Expr, Expr] = {}

    def closed(part: Expr) -> Expr:
        if part.is_Symbol or (part in known and _deserves_a_name(part)):
            return arguments.setdefault(part, sp.Symbol(f"u{len(arguments)}", real=True))
        return rebuild(part, closed)

    body, steps = _sealed(closed(expr.careful)), dict[Expr, Expr]()
    reads = Counter(arg for part in parts_of(body) for arg in part.args)

    def named(part: Expr) -> Expr:
        value = rebuild(part, named)
        if isinstance(part, p.Horner | p.Patch) or (reads[part] > 1 and _deserves_a_name(part)):
            if isinstance(value, p.Intermediate) and value.args[0].is_Symbol:
                return value.args[0]
            return steps.setdefault(value, sp.Symbol(f"v{len(steps)}", real=True))
        return value

    result = rebuild(body, named)
    pairs = sp.Tuple(*((symbol, value) for value, symbol in steps.items()))
    function = p.Closure(sp.Tuple(*arguments.values()), pairs, result, *map(str, expr.args[3:]))
    return p.Patch(_sealed(expr.plain), expr.test, function, *map(_sealed, arguments))


def _deserves_a_name(part: Expr) -> bool:
    if not isinstance(part, Expr) or part.is_number or not part.args:
        return False
    is_multiple = part.is_Mul and part.args[0].is_number and len(part.args) == 2
    return not is_multiple and not (part.is_Pow and part.exp.is_Integer)
