"""The integration steps. Each returns a new expression and records what it relies on."""

from collections.abc import Callable

import sympy as sp
from sympy import Expr, S

from derive.calculus.chain import Chain
from derive.calculus.continuity import require_continuous
from derive.calculus.indexing import rebound, unused
from derive.calculus.integrals import proposals
from derive.calculus.integrals.euler import euler_integral
from derive.calculus.integrals.gaussian import over_the_line
from derive.calculus.integrals.kinks import smooth_pieces
from derive.calculus.integrals.tidying import gathered
from derive.calculus.limits import limit
from derive.calculus.polynomials import coefficients
from derive.calculus.rewriting import factored, substitute, unfold
from derive.calculus.signs import Signs
from derive.calculus.work import StepRule, Stuck, Work
from derive.core.graph import Graph
from derive.core.nodes import Mean, Reduction
from derive.core.steps import Substitute
from derive.core.variable import Var
from derive.functions import Phi, phi, sigmoid

CONVERGES = "the integral converges"
CDF_TIMES_DENSITY = "the integral of Phi(a + b u) phi(u) is Phi(a / sqrt(1 + b**2))"

_NARROW = "narrower domains for its symbols may settle it"
_TRY = "try Substitute first, pass a function to Antiderivative, or in a claim pass numeric=True"


def each_integral(expr: Expr, change: Callable[[sp.Integral], Expr], step: str) -> Expr:
    """Changes the outermost integrals."""
    walk, outermost = sp.preorder_traversal(expr), []
    for node in walk:
        if isinstance(node, sp.Integral):
            outermost.append(node)
            walk.skip()
    changed = expr.xreplace({node: change(node) for node in dict.fromkeys(outermost)})
    if changed == expr:
        raise Stuck(f"{step} finds no integral to work on in {expr}")
    return changed


def change_variable(integral: sp.Integral, step: Substitute, graph: Graph, work: Work) -> Expr:
    ((old, low, high),) = integral.limits
    if old != step.old:
        return integral
    new, ends = step.new, (step.low, step.high)
    if new in graph.reach(integral.function, frozenset({old})) - {old}:
        raise Stuck(f"the new variable {new} already occurs in the integrand")
    value = unfold(step.value, graph, {new})
    jacobian = Chain(graph, {}, new).derivative(value)
    _require_path(value, new, ends, work)
    falling = jacobian.could_extract_minus_sign()
    work.require("the substitution is monotonic", jacobian, S.Zero, "<" if falling else ">")
    first, last = _at_ends(value, new, ends, Signs(work))
    if falling:
        first, last = last, first
    work.require("the substitution reaches the lower limit", first, low)
    work.require("the substitution reaches the upper limit", last, high)
    body = substitute(integral.function, graph, {old: value})
    return sp.Integral(body * (-jacobian if falling else jacobian), (new, *ends))


def evaluate(integral: sp.Integral, function: Expr | None, graph: Graph, work: Work) -> Expr:
    """With `function` as the antiderivative, or else with whatever is found."""
    ((var, low, high),) = integral.limits
    body, signs = unfold(integral.function, graph, {var}), Signs(work)
    work.free.add(var)
    for end in (low, high):
        work.require_inside(var, end, closure=True)
    if function is not None:
        x = _between(var, low, high, signs)
        body, function = (f.xreplace({var: x}) for f in (body, unfold(function, graph, {var})))
        return factored(_fundamental_theorem(body, function, x, (low, high), graph, signs))
    if any(var in inner.free_symbols for inner in body.atoms(sp.Integral)):
        raise Stuck(f"the integrand holds an integral that depends on {var}; write its value there")
    direction = -1 if signs.order(low, high) == -1 else 1
    total = direction * _by_members(body, var, (low, high)[::direction], graph, signs)
    tidy = gathered(total)
    if tidy != factored(total):
        work.require("the pieces of the integral add up", total, tidy)
    return tidy


def _by_members(body: Expr, var: Var, ends: tuple[Expr, ...], graph: Graph, signs: Signs) -> Expr:
    """The integral of a mean is the mean of the integrals, if each of those exists."""

    def moves(node: Expr) -> bool:
        return isinstance(node, Reduction) and var in node.free_symbols

    if not body.find(moves):
        pieces = smooth_pieces(body, var, ends[0], ends[1], signs)
        return sp.Add(*(_unaided(part, var, a, b, graph, signs) for part, a, b in pieces))
    mean, hole = next(filter(moves, sp.preorder_traversal(body))), sp.Dummy()
    polynomial = coefficients(body.xreplace({mean: hole}), hole)
    if not isinstance(mean, Mean) or polynomial is None:
        raise Stuck(f"{body} is not a polynomial in its means; {_TRY}")
    # Each factor of a power runs over an index of its own, so that all is one mean's term.
    taken, own = set(graph.axes(sp.Tuple(body, *ends))), []
    total, *weights = polynomial
    for weight in weights:
        taken.add(axis := unused(mean.range.axis, taken))
        own.append(rebound(mean, axis, graph))
        total += weight * sp.Mul(*(copy.body for copy in own))
    total = gathered(_by_members(total, var, ends, graph, signs))
    for copy in reversed(own):
        total = Mean(total, copy.args[1])
    return total


def _between(var: Var, low: Expr, high: Expr, signs: Signs) -> Var:
    """A variable for the inside of the range, if its ends are known to be in order."""
    domain = sp.Interval.open(low, high)
    if signs.order(low, high) != 1 or not isinstance(domain, sp.Interval):
        return var
    positive = var.is_positive or signs.order(S.Zero, low) == 1
    inner = Var(var.name, **({"positive": True} if positive else var.assumptions0))
    inner.domain, inner.owner, inner.tex = domain, var.owner, var.tex
    return inner


def _fundamental_theorem(
    body: Expr, function: Expr, x: Var, ends: tuple[Expr, Expr], graph: Graph, signs: Signs
) -> Expr:
    slope = Chain(graph, {}, x).derivative(function)
    signs.work.require("the antiderivative's slope is the integrand", slope, body)
    require_continuous(function, x, signs.work)
    try:
        first, last = _at_ends(function, x, ends, signs)
    except Stuck as stuck:
        raise Stuck(f"{stuck}; {_NARROW}") from stuck
    if first.is_infinite or last.is_infinite:
        raise Stuck("the integral diverges")
    integral = sp.Integral(body, (x, *ends))
    return signs.work.record(StepRule.ANTIDERIVATIVE, integral, last - first, function)


def _unaided(body: Expr, var: Var, low: Expr, high: Expr, graph: Graph, signs: Signs) -> Expr:
    """The integral of a smooth integrand."""
    if not body.has(var) and (body == 0 or not (low.is_infinite or high.is_infinite)):
        return S.Zero if body == 0 else body * (high - low)
    x, whole_line = _between(var, low, high, signs), (low, high) == (-sp.oo, sp.oo)
    body, stuck = body.xreplace({var: x}), None
    plain = proposals.opened(body, x)
    try:
        found = proposals.by_rules(plain, x, signs, upper=high == sp.oo and not whole_line)
    except Stuck as error:
        found, stuck = None, error
    if found and (whole_line or not found[1]):
        function, leftovers = found
        rest = sp.Add(*(o.weight * phi(o.u) * o.u.diff(x) * Phi(o.v) for o in leftovers))
        body -= rest
        signs.work.lemmas |= {CDF_TIMES_DENSITY} if leftovers else set()
        known = sp.Add(*(over_the_line(leftover, x, signs) for leftover in leftovers))
        if leftovers:
            signs.work.record(StepRule.STANDARD_INTEGRAL, sp.Integral(rest, (x, low, high)), known)
        return known + _fundamental_theorem(body, function, x, (low, high), graph, signs)
    if found:
        raise Stuck(f"the integral of {body} has a closed form over the whole line only; {_TRY}")
    if x is not var and (value := _standard(body, x, low, high, signs)) is not None:
        integral = sp.Integral(body, (x, low, high))
        return signs.work.record(StepRule.STANDARD_INTEGRAL, integral, value)
    if stuck is None and (function := proposals.by_sympy(body, x)) is not None:
        return _fundamental_theorem(body, function, x, (low, high), graph, signs)
    exponents = sp.Tuple(*(power.exp for power in body.atoms(sp.Pow) if power.base.has(x)))
    is_loose = any(not (s.is_positive or s.is_negative) for s in exponents.free_symbols - {x})
    advice = f"{_NARROW}, or {_TRY}" if is_loose else _TRY
    raise Stuck(f"no antiderivative of {body} was found{f': {stuck}' if stuck else ''}; {advice}")


def _standard(body: Expr, x: Var, low: Expr, high: Expr, signs: Signs) -> Expr | None:
    """A gamma or beta integral, measured from an end, or outwards from a centre."""
    if not (low.is_infinite and high.is_infinite):
        halves = [(high, -1, sp.oo)] if low.is_infinite else [(low, 1, high - low)]
        if (value := _from(body, x, halves, signs)) is not None:
            return value
    if not low.is_infinite and low != 0 and signs.order(S.Zero, low) == 1:
        whole, head = (_from(body, x, [(S.Zero, 1, end)], signs) for end in (high, low))
        if whole is not None and head is not None:
            return whole - head
    for centre in _centres(body, x):
        if signs.order(low, centre) == 1 and signs.order(centre, high) == 1:
            lengths = (sp.oo if end.is_infinite else abs(end - centre) for end in (low, high))
            halves = [(centre, side, n) for side, n in zip((-1, 1), lengths, strict=True)]
            if (value := _from(body, x, halves, signs)) is not None:
                return value
    return None


def _centres(body: Expr, x: Var) -> list[Expr]:
    lines = (power.base for power in sp.ordered(body.atoms(sp.Pow)) if power.base.has(x))
    zeros = (-e.subs(x, 0) / e.diff(x) for e in lines if e.is_polynomial(x) and e.diff(x, 2) == 0)
    return list(dict.fromkeys(zeros))


def _from(body: Expr, x: Var, halves: list[tuple[Expr, int, Expr]], signs: Signs) -> Expr | None:
    total = S.Zero
    for start, side, length in halves:
        length = sp.oo if length.has(sp.oo, -sp.oo) else length
        distance = Var(x.name, positive=True)
        distance.domain = sp.Interval.open(0, length)
        moved = body.xreplace({x: start + side * distance})
        plain = proposals.opened(moved, distance).replace(phi, lambda z: phi(z).spelled_out())
        value = euler_integral(plain, distance, length, signs, signs.work)
        if value is None:
            return None
        signs.work.require("the logarithms in the integrand split", plain, moved)
        total += value
    return total


def reflect(integral: sp.Integral, graph: Graph, work: Work) -> Expr:
    ((var, low, high),) = integral.limits
    work.require("the range is symmetric", low, -high)
    body = unfold(integral.function, graph, {var})
    if not _is_dominated(body, var):
        work.lemmas.add(CONVERGES)
    return sp.Integral((body + body.xreplace({var: -var})) / 2, (var, low, high))


def _is_dominated(body: Expr, var: Var) -> bool:
    """Whether `body` is the normal density times bounded factors."""
    factors = [factor for factor in sp.Mul.make_args(body) if factor.has(var)]
    return phi(var) in factors and all(isinstance(f, Phi | phi | sigmoid) for f in factors)


def _at_ends(function: Expr, var: Var, ends: tuple[Expr, Expr], signs: Signs) -> tuple[Expr, Expr]:
    return limit(function, var, ends[0], "+", signs), limit(function, var, ends[1], "-", signs)


def _require_path(function: Expr, var: Var, ends: tuple[Expr, Expr], work: Work) -> None:
    for end in ends:
        work.require_inside(var, end, closure=True)
    require_continuous(function, var, work)
