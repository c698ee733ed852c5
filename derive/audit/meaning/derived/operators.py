"""The meaning of sums, products, limits, integrals, derivatives and evaluation bars."""

from collections.abc import Callable
from dataclasses import replace

import sympy as sp
from sympy import Expr

from derive.audit import limits
from derive.audit.limits import Unreadable
from derive.audit.meaning.derived import vectors
from derive.audit.meaning.derived.lexing import is_partial
from derive.audit.meaning.derived.scope import InClass, Scope, Summation, key_of
from derive.audit.meaning.derived.vocabulary import is_index
from derive.audit.syntax.atoms import Atom, Row, show
from derive.audit.syntax.fences import split
from derive.authoring.operators import partial
from derive.core import nodes
from derive.core.indices import Range, Size
from derive.core.symbols import Given, Index, Labels, Quantity, Vector
from derive.core.variable import Var

Body = Callable[[], Expr]
TRANSPOSES = ("T", r"\top", "t")


def reduction(scope: Scope, sign: Atom, body: Body) -> Expr:
    if sign.sub is None:
        raise Unreadable(f"{sign.text} does not say what it runs over")
    if sign.text == r"\lim":
        return _limit(scope, sign, body)
    listed = _listed_values(scope, sign)
    if listed is not None:
        terms = []
        for value in listed:
            with scope.binding(sign.sub[0], value):
                terms.append(body())
        return vectors.add(terms, scope.graph) if sign.text == r"\sum" else sp.Mul(*terms)
    letter, batch = _range(scope, sign)
    scope.sums.append(summation := Summation(batch.axis, letter))
    try:
        inside = body()
    finally:
        scope.sums.pop()
    if sign.text == r"\prod":
        return nodes.At.of(
            nodes.Product(vectors.scalar(inside, scope.graph, sign.text), batch.size),
            summation.outer,
        )
    return nodes.At.of(nodes.Total(inside, batch.size), summation.outer)


def _listed_values(scope: Scope, sign: Atom) -> list[Expr] | None:
    """The values of k in k = 0 to 1, or in k \\in \\{0, 1\\}."""
    sub = sign.sub or ()
    if len(sub) < 3 or sub[0].kind != "name" or not sub[0].is_bare:
        return None
    if sub[1].is_sign(r"\in") and len(sub) == 3 and sub[2].text == r"\{" and sign.sup is None:
        return [scope.value(item) for item in split(sub[2].parts[0], ",")]
    if not sub[1].is_sign("=") or not sign.sup or sign.sup[0].kind != "number":
        return None
    low, high = scope.value(sub[2:]), scope.value(sign.sup)
    if not (low.is_Integer and high.is_Integer):
        return None
    if not 0 <= high - low < limits.TERMS:
        raise Unreadable(f"{show((sign,))} is empty, or past the limit of {limits.TERMS} terms")
    return [sp.Integer(k) for k in range(low, high + 1)]


def _range(scope: Scope, sign: Atom) -> tuple[str, Range]:
    first, *tests = split(sign.sub or (), ":", ",", r"\mid", ";")
    wholes = scope.vocabulary.derivation.ranges
    letter, batch = None, None
    if sign.sup is not None:
        size = scope.value(sign.sup)
        if is_index(first[:1]) and show(first[1:]) == "=1":
            letter = show(first[:1])
            grids = [grid for grid in wholes if grid.points == size]
            batch = size.range if isinstance(size, Size) else grids[0] if grids else None
    elif len(sides := split(first, r"\in")) == 2:
        batch = scope.batch(sides[1])
        letter = scope.member(sides[0], batch) if batch else None
    else:
        if not is_index(first) and first and first[0].sub:
            first, tests = first[0].sub, [first, *tests]
        letter, plain = (
            show(first) if is_index(first) else None,
            [b for b in wholes if b.points is None],
        )
        named = [b for b in wholes if b.axis.letter == letter] or plain
        batch = named[0] if len(named) == 1 else None
    if letter is None or batch is None:
        raise Unreadable(f"the range of {show((sign,))} is not a batch of the derivation")
    scope.sums.append(Summation(batch.axis, letter))
    named_a_class = scope.names_a_class
    try:
        for row in tests:
            test = scope.condition(row)
            if not isinstance(test, InClass) or not isinstance(test.labels, Labels):
                raise Unreadable(f"{show(row)} does not pick a class for {sign.text}")
            batch = batch.where(test.labels, test.value)
    finally:
        scope.sums.pop()
        scope.names_a_class = named_a_class
    return letter, batch


def _bind(scope: Scope, atom: Atom, body: Body) -> tuple[Given, Expr]:
    """A fresh variable, since a declared symbol's domain need not hold over the range."""
    if atom.kind != "name" or atom.sup is not None:
        raise Unreadable(f"{show((atom,))} cannot be a variable of integration or of a limit")
    match = None if key_of(atom) in scope.bound else scope.vocabulary.whole((atom,))
    declared = scope.target(match) if match else None
    var = scope.calculator.variable(show((atom,)))
    if isinstance(declared, Var) and not declared.axes and not isinstance(declared, Size):
        scope.twins[var] = declared
    with scope.binding(atom, var):
        inside = _through_names(scope, body(), var)
    if (
        isinstance(declared, Given)
        and isinstance(inside, nodes.At)
        and inside.values == {declared: var}
        and not inside.args[0].has(declared)
    ):
        # Names depend on it, so its domain has to hold after all, and a proof may use that.
        return declared, inside.args[0].xreplace({var: declared})
    return var, inside


def _through_names(scope: Scope, expr: Expr, var: Expr) -> Expr:
    """Let a bound variable move the named quantities that depend on the symbol that it hides."""
    declared = scope.twins.get(var)
    if declared is None:
        return expr
    if isinstance(declared, Quantity):
        expr = scope.calculator.in_terms_of(expr, declared)
        behind = {
            v for v in scope.graph.reach(declared) if isinstance(v, Given) and v.default is None
        }
        if shared := behind & scope.graph.reach(expr, frozenset({declared})):
            names = ", ".join(sorted(scope.vocabulary.written(v) for v in shared))
            scope.doubts.append(f"it is not clear whether {names} moves with {var}")
    return nodes.At.of(expr, {declared: var}) if declared in scope.graph.reach(expr) else expr


def integral(scope: Scope, sign: Atom, variable: Atom, body: Body) -> Expr:
    if sign.sub is not None and sign.sup is None and show(sign.sub) == r"\mathbb{R}":
        low, high = -sp.oo, sp.oo
    elif sign.sub is None or sign.sup is None:
        raise Unreadable(r"\int needs both of its limits")
    else:
        named = (variable, Atom("sign", "="))  # as in x = 0 below the sign
        low, high = (
            scope.value(end[2:] if end[:2] == named else end) for end in (sign.sub, sign.sup)
        )
    var, inside = _bind(scope, variable, body)
    return sp.Integral(inside, (var, low, high))


def _limit(scope: Scope, sign: Atom, body: Body) -> Expr:
    sides = split(sign.sub or (), r"\to")
    if len(sides) != 2 or len(sides[0]) != 1 or not sides[1] or sign.sup is not None:
        raise Unreadable(f"{show((sign,))} is not of the form x \\to a")
    *start, last = sides[1]
    side = show(last.sup or ())
    if side in ("+", "-"):
        last = replace(last, sup=None)
    point = scope.value((*start, last))
    if side not in ("+", "-"):
        side = "+" if point.is_infinite else scope.choose("the side of the limit", ("+", "-"))
    var, inside = _bind(scope, sides[0][0], body)
    return sp.Limit(inside, var, point, side)


def derivative(scope: Scope, atoms: Row, operand: Expr | None = None) -> Expr:
    """Of `operand` if the atoms are an operator, and otherwise of what they name."""
    first = atoms[0]
    if first.kind != "frac" and operand is not None:
        return _subscripted(scope, first, operand)
    top, bottom = first.parts if first.kind == "frac" else split(atoms, "/")
    of = scope.value(top[1:]) if operand is None else operand
    starts = [k for k, atom in enumerate(bottom) if is_partial(atom)]
    variables = []
    for start, end in zip(starts, [*starts[1:], len(bottom)], strict=True):
        variables += _variables(scope, bottom[start + 1 : end])
    if len(variables) != _order(top[0]):
        raise Unreadable(f"the orders above and below differ in {show(atoms)}")
    for var in variables:
        of = _slope(scope, of, var)
    return of


def _order(atom: Atom) -> int:
    text = show(atom.sup or ()) or "1"
    if text not in ("1", "2", "3"):
        raise Unreadable(f"{show((atom,))} is not a derivative of order 1, 2 or 3")
    return int(text)


def _variables(scope: Scope, row: Row) -> list[Var]:
    """The symbol below the line, as many times as its order."""
    count = 1
    if row and row[-1].sup is not None and not scope.vocabulary.whole(row):
        count = 1 if show(row[-1].sup) in TRANSPOSES else _order(row[-1])
        row = (*row[:-1], replace(row[-1], sup=None))
    var = scope.value(row)
    stands_in = any(var in summation.outer for summation in scope.sums)
    fixed = isinstance(var, Labels | Index | Size) or (isinstance(var, Vector) and var.range)
    if not isinstance(var, Var) or fixed or stands_in:
        raise Unreadable(f"a derivative cannot be taken in {show(row)}")
    return [var] * count


def _subscripted(scope: Scope, sign: Atom, of: Expr) -> Expr:
    if sign.sub is None:
        weights = [v for v in scope.graph.inputs(of) if isinstance(v, Vector) and v.range is None]
        if len(weights) != 1:
            raise Unreadable(r"\nabla does not say in which variable")
        var = weights[0]
    else:
        var, *repeated = _variables(scope, _without_dot(sign.sub))
        if repeated:
            raise Unreadable(f"{show((sign,))} is not understood")
    wrt = _directions(scope).get(var) if sign.text == r"\partial" else None
    for _ in range(_order(sign)):
        of = _slope(scope, of, var) if wrt is None else nodes.Slope(of, wrt, var)
    return of


def _without_dot(row: Row) -> Row:
    return tuple(
        replace(
            atom,
            sub=None if show(atom.sub or ()) == r"\cdot" else atom.sub,
            parts=tuple(map(_without_dot, atom.parts)),
        )
        for atom in row
    )


def _directions(scope: Scope) -> dict[Expr, Var]:
    """For each direction that the derivation differentiates along, the variable that moves."""
    found: dict[Expr, Var] = {}
    for equation in scope.calculator.derivation.equations:
        for name in ("definition", "layout", "left", "right"):
            if (expr := getattr(equation, name, None)) is not None:
                found |= {
                    s.along: s.args[1] for s in expr.atoms(nodes.Slope) if s.along is not None
                }
    return found


def _slope(scope: Scope, of: Expr, var: Var) -> Expr:
    graph = scope.graph
    of = _through_names(scope, of, var)
    if var not in graph.reach(of):
        of = scope.calculator.in_terms_of(of, var)
    is_statistic = isinstance(var, Quantity) and graph.formula(var).has(nodes.Mean)
    if var not in graph.reach(of) and not is_statistic and of.free_symbols:
        name = scope.vocabulary.written(var)
        scope.doubts.append(f"in the derivation, what is differentiated does not depend on {name}")
    if vectors.shape(var, graph) != "scalar" and vectors.shape(of, graph) in ("row", "matrix"):
        raise Unreadable("the derivative of a row or a matrix in a vector is not supported")
    return partial(of, var)


def evaluated(scope: Scope, bar: Atom, expr: Expr) -> Expr:
    if bar.sup is not None:
        raise Unreadable(f"{show((bar,))} does not name its variable; write one bar for each end")
    values = dict(assignment(scope, *split(row, "=", r"\to")) for row in split(bar.sub or (), ","))
    return nodes.At.of(expr, values)


def assignment(scope: Scope, *sides: Row) -> tuple[Var, Expr]:
    """The symbol and its value, from the two sides of x = 2."""
    match = scope.vocabulary.whole(sides[0])
    if len(sides) == 2 and match and isinstance(labels := match.entry.target, Labels):
        value = scope.value(sides[1])
        return labels, sp.expand(2 * value - 1) if scope.in_coding(
            labels, labels
        ) != labels else value
    var = scope.value(sides[0])
    if len(sides) != 2 or not isinstance(var, Var) or isinstance(var, Size | Index):
        raise Unreadable(f"{show(sides[0])} is not a symbol that is given one value")
    value = scope.value(sides[1])
    if vectors.shape(value, scope.graph) != vectors.shape(var, scope.graph) and value != 0:
        raise Unreadable(f"{show(sides[0])} is given a value of another shape")
    return var, value
