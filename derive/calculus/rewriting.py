"""Structural rewrites that respect batches and bound variables."""

import math
from collections.abc import Callable, Collection, Mapping

import sympy as sp
from sympy import Expr, S

from derive.core.errors import DerivationError
from derive.core.graph import NONE, Graph, Symbols, bound_by
from derive.core.indices import Axis, Size
from derive.core.nodes import Cases, Iverson, Mean, Reduction, Unfloored
from derive.core.symbols import Labels, Quantity
from derive.core.variable import Var


def rebuild(expr: Expr, change: Callable[[Expr], Expr]) -> Expr:
    """`expr` with `change` applied to each of its arguments."""
    args = [change(arg) for arg in expr.args]
    unchanged = all(new is old for new, old in zip(args, expr.args, strict=True))
    return expr if unchanged else expr.func(*args)


def unfold(expr: Expr, graph: Graph, symbols: Collection[Var], bound: Symbols = NONE) -> Expr:
    """Write out the named quantities that depend on `symbols`, which themselves stay folded."""
    if expr in symbols or expr in bound or graph.reach(expr, bound).isdisjoint(symbols):
        return expr
    if isinstance(expr, Quantity):
        return unfold(graph.formula(expr), graph, symbols, bound)
    if isinstance(expr, Unfloored):
        return S.One
    return rebuild(expr, lambda arg: unfold(arg, graph, symbols, bound | bound_by(expr)))


def substitute(expr: Expr, graph: Graph, values: Mapping[Var, Expr]) -> Expr:
    """Give symbols other values, behind names too."""
    return _replace(unfold(expr, graph, values.keys()), graph, values)


def _replace(expr: Expr, graph: Graph, values: Mapping[Var, Expr]) -> Expr:
    if expr in values:
        return values[expr]
    if isinstance(expr, Size):
        return _relabelled(expr, values)
    used = {var: value for var, value in values.items() if var in graph.reach(expr)}
    if not used:
        return expr
    if isinstance(expr, Reduction):
        axis = expr.range.axis
        if any(axis in graph.axes(value) - var.axes for var, value in used.items()):
            raise DerivationError("sums over pairs of samples of one batch are not supported")
    if own := bound_by(expr):
        (old,) = own
        # A fresh variable, so that neither it nor the values can be mistaken for the other.
        clash = old in used or any(old in graph.reach(value) for value in used.values())
        new = _fresh(old) if clash else old
        body = _replace(expr.args[0], graph, {**used, old: new})
        if isinstance(expr, sp.Integral):
            ends = (_replace(end, graph, used) for end in expr.limits[0][1:])
            return sp.Integral(body, (new, *ends))
        return expr.func(body, new, *(_replace(arg, graph, used) for arg in expr.args[2:]))
    return rebuild(expr, lambda arg: _replace(arg, graph, used))


def _fresh(var: Var) -> Var:
    twin = Var(f"{var.name}_prime", **var.assumptions0)
    twin.owner, twin.domain = var.owner, var.domain
    twin.tex = f"{{{var.tex}}}'" if var.tex else ""
    return twin


def _relabelled(size: Size, values: Mapping[Var, Expr]) -> Expr:
    batch = size.range.whole
    if batch.points in values:
        raise DerivationError(f"the size of a grid, '{batch.points}', cannot be given a value")
    for labels, value in size.range.conditions:
        new = values.get(labels, labels)
        sign, other = new.as_coeff_Mul()
        if not isinstance(other, Labels) or abs(sign) != 1:
            raise DerivationError(f"'{labels}' picks out a class, so it cannot be set to {new}")
        batch = batch.where(other, int(sign) * value)
    return batch.size


def for_label(expr: Expr, labels: Labels, value: int) -> Expr:
    """`expr` for one sample whose label is known. Means over the batch are not affected."""
    if expr == labels:
        return sp.Integer(value)
    if isinstance(expr, Reduction) and expr.range.axis in labels.axes:
        return expr
    return rebuild(expr, lambda arg: for_label(arg, labels, value))


def own_labels(expr: Expr, kinds: tuple[type, ...] = (Iverson, Cases)) -> list[Labels]:
    """The labels by which `expr` branches for its own sample."""
    found: set[Labels] = set()

    def visit(node: Expr, summed: frozenset[Axis]) -> None:
        if issubclass(type(node), kinds):
            deciding = node if node.is_Atom else node.args[0]
            found.update(y for y in deciding.atoms(Labels) if summed.isdisjoint(y.axes))
        if isinstance(node, Reduction):
            summed |= {node.range.axis}
        for arg in node.args:
            visit(arg, summed)

    visit(expr, frozenset())
    return sorted(found, key=lambda labels: labels.name)


def by_cases(expr: Expr, finish: Callable[[Expr], Expr]) -> Expr:
    """`expr` with one branch per class, each passed through `finish`."""
    for labels in own_labels(expr):
        branches = (by_cases(for_label(expr, labels, value), finish) for value in (1, -1))
        return Cases(labels, *branches)
    return finish(expr)


def mean_of(body: Expr, size: Size, graph: Graph) -> Expr:
    """A mean with its constant factors taken out, and 0 for a mean of deviations from itself."""
    axis = size.range.axis
    for labels, value in size.range.conditions:
        body = for_label(body, labels, value)
    if axis not in graph.axes(body):
        return body
    weight, powers = _factors(body)
    factors = [weight, *(base**power for base, power in powers.items())]
    inside = sp.Mul(*(factor for factor in factors if axis in graph.axes(factor)))
    outside = sp.Mul(*(factor for factor in factors if axis not in graph.axes(factor)))
    if inside.is_Add:
        named = {q: graph.formula(q) for q in inside.atoms(Quantity) if q.floor is None}
        means = {q: formula for q, formula in named.items() if isinstance(formula, Mean)}
        if sp.Add(*(mean_of(term, size, graph) for term in inside.args)).xreplace(means) == 0:
            return S.Zero
    return outside * Mean(inside, size)


def factored(expr: Expr) -> Expr:
    """`expr` with the factors that a sum's terms share taken out. Functions stay as they are."""
    weight, powers = _factors(expr)
    return sp.Mul(weight, *(base**power for base, power in powers.items()))


def _factors(expr: Expr) -> tuple[Expr, dict[Expr, Expr]]:
    if expr.is_Rational:
        return expr, {}
    if expr.is_Pow and expr.exp.is_Integer:
        weight, powers = _factors(expr.base)
        return weight**expr.exp, {base: power * expr.exp for base, power in powers.items()}
    if not expr.is_Add and not expr.is_Mul:
        return S.One, {expr: S.One}
    weights, parts = zip(*map(_factors, expr.args), strict=True)
    if expr.is_Mul:
        merged: dict[Expr, Expr] = {}
        for base, power in (pair for part in parts for pair in part.items()):
            merged[base] = merged.get(base, S.Zero) + power
        return sp.Mul(*weights), {base: power for base, power in merged.items() if power}
    shared = {
        base: min((part[base] for part in parts), key=abs)
        for base, power in parts[0].items()
        if all(part.get(base, 0) * power > 0 for part in parts)
    }
    content = sp.Rational(math.gcd(*(w.p for w in weights)), math.gcd(*(w.q for w in weights)))
    content *= -1 if all(weight < 0 for weight in weights) else 1
    terms = (
        sp.Mul(
            weight / content,
            *(base ** (power - shared.get(base, 0)) for base, power in part.items()),
        )
        for weight, part in zip(weights, parts, strict=True)
    )
    rest = sp.Add(*terms)
    return content, {**shared, rest: shared.get(rest, 0) + S.One}
