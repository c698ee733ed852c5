"""The meaning of sums, products, limits, integrals, derivatives and evaluation bars."""

import sympy as sp
from sympy import Expr

from derive.audit import limits
from derive.audit.limits import Unreadable
from derive.audit.meaning.derived import matrices, vectors
from derive.audit.meaning.derived.resolver import match_of
from derive.audit.meaning.derived.scope import EquationScope, InClass, as_relation
from derive.audit.meaning.derived.vocabulary import INDEX_SLOTS, is_index
from derive.audit.syntax import scripts
from derive.audit.syntax.fences import split
from derive.audit.syntax.trees import NONE, Tree
from derive.authoring.operators import partial
from derive.calculus.indexing import moved, rebound
from derive.calculus.order import settled
from derive.core import nodes
from derive.core.conditions import NEUTRAL, kept
from derive.core.indices import Axis, Range, Size
from derive.core.summation import Summation
from derive.core.symbols import Given, Index, Labels, Quantity, Vector
from derive.core.variable import Var, is_whole

_HIGHEST_ORDER = 3
_REDUCTIONS = {"sum": nodes.Total, "product": nodes.Product, "maximum": nodes.Largest}


def reduction(scope: EquationScope, tree: Tree) -> Expr:
    variable, _, _, body, *tests = tree.kids
    if (listed := _listed_values(scope, tree)) is not None:
        terms = []
        for value in listed:
            with scope.binding(variable, value):
                terms.append(scope.value(body))
        return vectors.add(terms, scope.graph) if tree.kind == "sum" else sp.Mul(*terms)
    ordered = _ordered_axis(scope, tree)
    if ordered is None and _is_over_numbers(scope, tree):
        return _summation(scope, tree)
    letter, batch = (variable.tex, ordered.whole) if ordered else _range(scope, tree)
    ends = list(map(scope.value, tree.kids[1:3])) if ordered else []
    with scope.summing(letter, batch.axis) as axis:
        named_a_class = scope.names_a_class
        between = ends and settled(sp.And(axis.position >= ends[0], axis.position <= ends[1]))
        others = [between] if ends else []
        for found in map(scope.condition, tests):
            labels = nodes.symbol_of(found.labels) if isinstance(found, InClass) else None
            if isinstance(labels, Labels) and scope.graph.axes(found.labels) == {axis}:
                batch = batch.where(labels, found.value)
            else:
                others.append(as_relation(found))
        scope.names_a_class = named_a_class
        inside = scope.value(body)
    if others:  # as in a sum over the j with t_j ≤ t_i
        inside = kept(inside, sp.And(*others), NEUTRAL[_REDUCTIONS[tree.kind]])
    if tree.kind != "sum":
        inside = vectors.scalar(inside, scope.graph, f"a {tree.kind}")
    node = _REDUCTIONS[tree.kind](inside, batch.on(axis).marker)
    is_first_free = batch.axis in scope.graph.axes(inside) or not isinstance(node, nodes.Reduction)
    return node if is_first_free else rebound(node, batch.axis, scope.graph)


def _ordered_axis(scope: EquationScope, tree: Tree) -> Axis | None:
    """The axis whose positions, counted from 0, the limits of a sum or a product are."""
    variable, low, high = tree.kids[:3]
    if {low.kind, high.kind} & {"none", "label"} or variable.kind != "name":
        return None
    base = scope.family(variable) or _indexed_family(scope, tree)
    for end in (node for own in (low, high) for node in own.nodes if base is None):
        size = getattr(match_of(end) and end.source.entry.target, "range", None)
        base = base or (size.axis.base if isinstance(size, Range) and not end.kids else None)
    is_from_one = low.tex == "1" and isinstance(scope.value(high), Size)
    return base if base and base.is_ordered and not is_from_one else None


def _is_over_numbers(scope: EquationScope, tree: Tree) -> bool:
    variable, low, high, _, *tests = tree.kids
    if tree.kind != "sum" or tests or {low.kind, high.kind} & {"none", "label"}:
        return False
    is_an_index = variable.kind == "tuple" or _indexed_family(scope, tree) is not None
    size, grids = scope.value(high), (own.points for own in scope.vocabulary.derivation.ranges)
    return not (is_an_index or (low.tex == "1" and (isinstance(size, Size) or size in grids)))


def _summation(scope: EquationScope, tree: Tree) -> Expr:
    variable, low, high, body = tree.kids
    ends = scope.value(low), scope.value(high)
    declared = scope.target(variable) if match_of(variable) else None
    if not (isinstance(declared, Given) and is_whole(declared)) or variable.tex in scope.bound:
        declared = scope.calculator.variable(variable.tex, is_whole=True)
    with scope.binding(variable, declared):
        return Summation(scope.value(body), declared, *ends)


def maximum(scope: EquationScope, tree: Tree) -> Expr:
    """Over an axis, or over those of its members that meet some conditions."""
    variable, place, body = tree.kids
    if tree.text != "max":
        raise Unreadable(f"{tree.text} is not read against a derivation")
    among, *rows = split(place.source, ":", ",", r"\mid")
    if among and not among[0].is_sign(r"\in"):
        raise Unreadable(f"the range of the maximum over {variable.tex} is not understood")
    low = scripts.label(among[1:]) if among else NONE
    tests = (scope.parser(row).test(row) for row in rows)
    return reduction(scope, Tree("maximum", "", (variable, low, NONE, body, *tests)))


def _listed_values(scope: EquationScope, tree: Tree) -> list[Expr] | None:
    """The values of k in k = 0 to 1, or in k \\in \\{0, 1\\}."""
    variable, low, high, _, *tests = tree.kids
    if tests or variable.kind == "tuple" or tree.kind == "maximum":
        return None
    if low.kind == "label":
        is_a_list = len(low.source) == 1 and low.source[0].text == r"\{"
        return list(map(scope.value, split(low.source[0].parts[0], ","))) if is_a_list else None
    if high.kind != "number" or (low.kind != "number" and low.free_letters) or low.kind == "none":
        return None
    start, end = scope.value(low), scope.value(high)
    if not (start.is_Integer and end.is_Integer and 0 <= end - start < limits.TERMS):
        raise Unreadable(f"the {tree.kind} is empty, or past the limit of {limits.TERMS} terms")
    return [sp.Integer(k) for k in range(start, end + 1)]


def _range(scope: EquationScope, tree: Tree) -> tuple[str, Range]:
    variable, low, high = tree.kids[:3]
    wholes, batch = scope.vocabulary.derivation.ranges, None
    if low.kind == "label":
        batch = scope.batch(low)
    elif high.kind != "none" and low.tex == "1":
        size = scope.value(high)
        batch = (
            size.range
            if isinstance(size, Size)
            else next((g for g in wholes if g.points == size), None)
        )
    elif high.kind == low.kind == "none" and is_index(variable.tex):
        plain = [own for own in wholes if own.points is None]
        family = scope.family(variable) or _indexed_family(scope, tree)
        named = [own for own in wholes if family is own.axis] or plain
        batch = named[0] if len(named) == 1 else None
    if batch is None or (letter := scope.member(variable, batch)) is None:
        raise Unreadable(
            f"the range of the {tree.kind} over {variable.tex} is not a batch of the derivation"
        )
    return letter, batch


def _indexed_family(scope: EquationScope, tree: Tree) -> Axis | None:
    """The axis along which a reduction's letter indexes a symbol."""
    for symbol in (node for node in tree.nodes if match_of(node)):
        target, slots = (
            symbol.source.entry.target,
            zip(symbol.source.slots, symbol.kids, strict=True),
        )
        axes = scope.vocabulary.axes_of(target) if isinstance(target, Var) else []
        for slot, index in slots:
            if slot in INDEX_SLOTS[: len(axes)] and index.tex == tree.kids[0].tex:
                return axes[INDEX_SLOTS.index(slot)].base
    return None


def _bind(scope: EquationScope, variable: Tree, body: Tree) -> tuple[Given, Expr]:
    """A fresh variable, since a declared symbol's domain need not hold over the range."""
    if variable.kind not in ("name", "symbol"):
        raise Unreadable(f"{variable.tex} cannot be a variable of integration or of a limit")
    is_declared = match_of(variable) and variable.tex not in scope.bound
    declared, var = (
        scope.target(variable) if is_declared else None,
        scope.calculator.variable(variable.tex),
    )
    if isinstance(declared, Var) and not declared.axes and not isinstance(declared, Size):
        scope.twins[var] = declared
    with scope.binding(variable, var):
        inside = _through_names(scope, scope.value(body), var)
    if (
        isinstance(declared, Given)
        and isinstance(inside, nodes.At)
        and inside.values == {declared: var}
        and not inside.args[0].has(declared)
    ):
        # Names depend on it, so its domain has to hold after all, and a proof may use that.
        return declared, inside.args[0].xreplace({var: declared})
    return var, inside


def _through_names(scope: EquationScope, expr: Expr, var: Expr) -> Expr:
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


def integral(scope: EquationScope, tree: Tree) -> Expr:
    variable, low, high, body = tree.kids
    if high.kind == "none":
        raise Unreadable(r"\int needs both of its limits")
    ends = scope.value(low), scope.value(high)
    var, inside = _bind(scope, variable, body)
    return sp.Integral(inside, (var, *ends))


def limit(scope: EquationScope, tree: Tree) -> Expr:
    variable, target, body = tree.kids
    point = scope.value(target)
    side = tree.text or ("+" if point.is_infinite else scope.choose("the side of the limit", "+-"))
    var, inside = _bind(scope, variable, body)
    return sp.Limit(inside, var, point, side)


def derivative(scope: EquationScope, tree: Tree) -> Expr:
    body, *variables = tree.kids
    if len(variables) > _HIGHEST_ORDER:
        raise Unreadable(f"{tree.tex} is not a derivative of order 1, 2 or 3")
    of = scope.value(body)
    for variable in variables:
        if variable.kind == "none":
            weights = [
                v for v in scope.graph.inputs(of) if isinstance(v, Vector) and v.range is None
            ]
            if len(weights) != 1:
                raise Unreadable(r"\nabla does not say in which variable")
            wrt = weights[0]
        elif (
            any(own.tex == r"\cdot" for own in variable.kids)
            or variable.kind != "symbol"
            or variable.kids
        ):
            wrt = scope.value(variable.kids[0] if variable.kind == "transpose" else variable)
        else:  # a whole array, with no index, may be a direction
            wrt = scope.bound.get(variable.tex) or scope.target(variable)
        if any(map(matrices.is_whole, scope.graph.axes(wrt))):
            is_direction = tree.mark and nodes.symbol_of(wrt) in _directions(scope)
            wrt = wrt if is_direction else _in_a_whole_array(scope, of, variable)
        var = nodes.symbol_of(wrt)
        fixed = isinstance(var, Labels | Index | Size) or (isinstance(var, Vector) and var.range)
        if not isinstance(var, Var) or fixed:
            raise Unreadable(f"a derivative cannot be taken in {variable.tex}")
        moving = _directions(scope).get(var) if tree.mark and tree.text == r"\partial" else None
        of = _slope(scope, of, wrt) if moving is None else nodes.Slope(of, moving, var)
    return of


def _in_a_whole_array(scope: EquationScope, of: Expr, variable: Tree) -> Expr:
    wrt = scope.value(variable)
    pairs = zip(matrices.sides(of, scope.graph), matrices.sides(wrt, scope.graph), strict=True)
    if any(own and other for own, other in pairs):
        raise Unreadable(f"it is not clear how the derivative in {variable.tex} is laid out")
    return wrt


def _directions(scope: EquationScope) -> dict[Expr, Var]:
    """For each direction that the derivation differentiates along, the variable that moves."""
    found: dict[Expr, Var] = {}
    for equation in scope.calculator.derivation.equations:
        for name in ("definition", "layout", "left", "right"):
            if (expr := getattr(equation, name, None)) is not None:
                found |= {
                    s.along: s.args[1] for s in expr.atoms(nodes.Slope) if s.along is not None
                }
    return found


def _slope(scope: EquationScope, of: Expr, wrt: Expr) -> Expr:
    graph, var = scope.graph, nodes.symbol_of(wrt)
    of = _through_names(scope, of, var)
    if var not in graph.reach(of):
        of = scope.calculator.in_terms_of(of, var)
    is_statistic = isinstance(var, Quantity) and graph.formula(var).has(nodes.Mean)
    if var not in graph.reach(of) and not is_statistic and of.free_symbols:
        name = scope.vocabulary.written(var)
        scope.doubts.append(f"in the derivation, what is differentiated does not depend on {name}")
    if vectors.shape(var, graph) != "scalar" and vectors.shape(of, graph) in ("row", "matrix"):
        raise Unreadable("the derivative of a row or a matrix in a vector is not supported")
    return partial(of, wrt)


def evaluated(scope: EquationScope, tree: Tree) -> Expr:
    body, variable, upper, lower = tree.kids
    if variable.kind == "none":
        raise Unreadable("the bar does not name its variable; write it as in x = 0")
    if lower.kind == "none" and (variable.kind == "symbol" or variable.tex in scope.bound):
        return nodes.At.of(scope.value(body), dict([assignment(scope, variable, upper)]))
    ends = [
        (scope.value(end), side) for end, side in ((upper, "-"), (lower, "+")) if end.kind != "none"
    ]
    var, inside = _bind(scope, variable, body)
    first, *second = (
        nodes.At.of(inside, {var: end})
        if lower.kind == "none"
        else sp.Limit(inside, var, end, side)
        for end, side in ends
    )
    return first - sum(second)


def assignment(scope: EquationScope, name: Tree, formula: Tree) -> tuple[Var, Expr]:
    """The symbol and its value, from the two sides of x = 2."""
    match, value = match_of(name), scope.value(formula)
    if match and isinstance(labels := match.entry.target, Labels):
        is_recoded = scope.in_coding(labels, labels) != labels
        return labels, sp.expand(2 * value - 1) if is_recoded else value
    var = scope.value(name)
    if any(matrices.sides(var, scope.graph)):
        var, value = matrices.together([var, value], scope.graph)
        back = {to.axis: own.position for own, to in nodes.moves_of(var).items()}
        var, value = nodes.symbol_of(var), moved(value, back, scope.graph)
    if not isinstance(var, Var) or isinstance(var, Size | Index):
        raise Unreadable(f"{name.tex} is not a symbol that is given one value")
    if vectors.shape(value, scope.graph) != vectors.shape(var, scope.graph) and value != 0:
        raise Unreadable(f"{name.tex} is given a value of another shape")
    return var, value
