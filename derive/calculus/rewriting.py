"""Structural rewrites that respect batches and bound variables."""

import math
from collections.abc import Callable, Collection, Mapping

import sympy as sp
from sympy import Expr, S

from derive.calculus.indexing import moved, rebound, reindexed, unused, with_first_index
from derive.core.errors import DerivationError
from derive.core.graph import NONE, Graph, Symbols, bound_by
from derive.core.indices import Axis, Range, Size
from derive.core.matrices import OfMatrix
from derive.core.nodes import Cases, Delta, Iverson, Mean, Read, Unfloored, bound_axes, membership
from derive.core.recurrences import Recurrence
from derive.core.symbols import Labels, Quantity
from derive.core.variable import Var

_LONG = 400  # nodes in a name, written out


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
    if isinstance(expr, Read):
        return moved(unfold(expr.args[0], graph, symbols, bound), expr.moves, graph)
    return rebuild(expr, lambda arg: unfold(arg, graph, symbols, bound | bound_by(expr)))


def with_names_open(expr: Expr, graph: Graph, is_due: Callable[[Quantity], bool]) -> Expr:
    """Write out these names, and such names behind them, but not where a symbol is bound."""
    if isinstance(expr, Quantity):
        return with_names_open(graph.formula(expr), graph, is_due) if is_due(expr) else expr
    if isinstance(expr, Read):
        return moved(with_names_open(expr.args[0], graph, is_due), expr.moves, graph)
    return expr if bound_by(expr) else rebuild(expr, lambda x: with_names_open(x, graph, is_due))


def substitute(expr: Expr, graph: Graph, values: Mapping[Var, Expr]) -> Expr:
    """Give symbols other values, behind names too. A long name's new value gets a name as well."""
    values, moved_symbols = dict(values), frozenset(values)
    for name, length in open_lengths(graph, expr, moved_symbols).items():
        is_long = length > _LONG or isinstance(graph.formula(name), Recurrence)
        if is_long and not moved_symbols.isdisjoint(graph.reach(name)):
            formula = _replace(unfold(graph.formula(name), graph, values.keys()), graph, values)
            values[name] = graph.auxiliary(formula, name.name) if formula.args else formula
    return _replace(unfold(expr, graph, values.keys()), graph, values)


def open_lengths(graph: Graph, expr: Expr, stop: Collection[Var] = ()) -> dict[Quantity, int]:
    """The nodes that each name behind `expr` would have if it were written out, shortest first."""
    counts: dict[Expr, int] = {}

    def count(node: Expr) -> int:
        if node not in counts:
            is_open = isinstance(node, Quantity) and node not in stop
            counts[node] = 1 + sum(map(count, [graph.formula(node)] if is_open else node.args))
        return counts[node]

    count(expr)
    names = [node for node in counts if isinstance(node, Quantity) and node not in stop]
    return {name: counts[name] for name in sorted(names, key=lambda q: (counts[q], q.serial))}


def _replace(expr: Expr, graph: Graph, values: Mapping[Var, Expr]) -> Expr:
    if expr in values:
        return values[expr]
    if isinstance(expr, Size):
        return _relabelled(expr, values)
    used = {var: value for var, value in values.items() if var in graph.reach(expr)}
    if not used:
        return expr
    brought = {axis for var, value in used.items() for axis in graph.axes(value) - var.axes}
    if brought and isinstance(expr, Recurrence):
        raise DerivationError(
            f"an input of a recurrence cannot be given a value that varies along "
            f"'{min(brought).name}'; declare the input as an array"
        )
    if not brought.isdisjoint(bound_axes(expr)):
        if isinstance(expr, OfMatrix):
            return _replace(reindexed(expr, brought, graph, {}), graph, used)
        expr = rebound(expr, unused(expr.range.axis, brought | graph.axes(expr)), graph)
    if isinstance(expr, Read):
        moves = {axis: _replace(to, graph, used) for axis, to in expr.moves.items()}
        inner = expr.args[0]
        return moved(_replace(inner, graph, used), moves, graph)
    if own := bound_by(expr):
        (old,) = own
        # A fresh variable, so that neither it nor the values can be mistaken for the other.
        clash = old in used or any(old in graph.reach(value) for value in used.values())
        ends = {var: substitute(var, graph, values) for var in old.domain.free_symbols}
        domain = old.domain.xreplace(ends)
        new = _fresh(old, domain) if clash or domain != old.domain else old
        body = _replace(expr.args[0], graph, {**used, old: new})
        if isinstance(expr, sp.Integral):
            limits = (_replace(end, graph, used) for end in expr.limits[0][1:])
            return sp.Integral(body, (new, *limits))
        return expr.func(body, new, *(_replace(arg, graph, used) for arg in expr.args[2:]))
    return rebuild(expr, lambda arg: _replace(arg, graph, used))


def _fresh(var: Var, domain: sp.Set) -> Var:
    twin = Var(f"{var.name}_prime", **var.assumptions0)
    twin.owner, twin.domain = var.owner, domain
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
    return batch.marker


def for_label(expr: Expr, labels: Expr, value: int) -> Expr:
    """`expr` for one sample whose label is known. Means over the batch are not affected."""
    if expr == labels:
        return sp.Integer(value)
    if isinstance(expr, Read) or _binds(expr, labels):
        return expr
    return rebuild(expr, lambda arg: for_label(arg, labels, value))


def for_class(expr: Expr, members: Range | None) -> Expr:
    """`expr` for one sample among these members."""
    for labels, value in members.conditions if members else ():
        expr = for_label(expr, labels, value)
    return expr


def _binds(expr: Expr, labels: Expr) -> bool:
    """Whether `labels`, a symbol or one read elsewhere, means another sample in there."""
    positions = labels.args[2] if isinstance(labels, Read) else labels
    return any(axis in var.axes for axis in bound_axes(expr) for var in positions.atoms(Var))


def own_labels(expr: Expr, kinds: tuple[type, ...] = (Iverson, Cases)) -> list[Labels]:
    """The labels by which `expr` branches for its own sample."""
    found: set[Labels] = set()

    def visit(node: Expr, summed: frozenset[Axis]) -> None:
        if isinstance(node, Read):
            return
        if issubclass(type(node), kinds):
            deciding = node if node.is_Atom else node.args[0]
            deciding = deciding.xreplace(dict.fromkeys(deciding.atoms(Read), S.One))
            found.update(y for y in deciding.atoms(Labels) if summed.isdisjoint(y.axes))
        for arg in node.args:
            visit(arg, summed.union(bound_axes(node)))

    visit(expr, frozenset())
    return sorted(found, key=lambda labels: labels.name)


def by_cases(expr: Expr, finish: Callable[[Expr], Expr]) -> Expr:
    """`expr` with one branch per class, each passed through `finish`."""
    for labels in own_labels(expr):
        branches = (by_cases(for_label(expr, labels, value), finish) for value in (1, -1))
        return Cases(labels, *branches)
    return finish(expr)


def mean_of(body: Expr, size: Size, graph: Graph) -> Expr:
    """A mean with its constant factors taken out, its delta contracted and a standard index.

    A mean of deviations from itself is 0.
    """
    members, axis = size.range, size.range.axis
    for labels, value in members.conditions:
        body = for_label(body, Read.of(labels, {axis.base: axis.position}), value)
    if axis not in graph.axes(body):
        return body
    weight, powers = _factors(body)
    factors = [weight, *(base**power for base, power in powers.items())]
    inside = sp.Mul(*(factor for factor in factors if axis in graph.axes(factor)))
    outside = sp.Mul(*(factor for factor in factors if axis not in graph.axes(factor)))
    for factor in sp.Mul.make_args(inside):
        if isinstance(factor, Delta) and axis.position in factor.args:
            (other,) = (side for side in factor.args if side != axis.position)
            if axis not in graph.axes(other):
                picked = moved(inside / factor, {axis: other}, graph)
                return outside * membership(members, other) * picked / members.size
    if inside.is_Add:
        named = {q: graph.formula(q) for q in inside.atoms(Quantity) if q.floor is None}
        means = {q: formula for q, formula in named.items() if isinstance(formula, Mean)}
        if sp.Add(*(mean_of(term, size, graph) for term in inside.args)).xreplace(means) == 0:
            return S.Zero
    return outside * with_first_index(Mean(inside, size), graph)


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
